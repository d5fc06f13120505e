"""`torch.compile(backend="tilefold")`. On the host, its regions run on the simulator."""

import copy
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch._dynamo.utils import counters
from torch.nn import functional
from torch.testing import assert_close

import tilefold.torch
from pytorch.compiling import SIMULATE, compile_it, draw, explain, run


def rms_norm(x, weight):
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def entropy(logits):
    logp = logits.log_softmax(-1)
    return -(logp.exp() * logp).sum(-1)


def loss(logits):
    labels = torch.arange(len(logits), device=logits.device) * 7 - 100 * (logits[:, 0] > 1)
    return functional.cross_entropy(logits, torch.where(labels < 0, -100, labels))


def log_probabilities(logits):
    tokens = torch.arange(len(logits), device=logits.device)[:, None] * 3
    return logits.log_softmax(-1).gather(-1, tokens)


def both_ways(x):
    y = 2 * x + 0.25
    return y.amax(1), y.sum(0)


#: A function, the shapes of its arguments, and the launches of its two passes.
FUNCTIONS = {
    "rms_norm": (rms_norm, [(2, 9, 40), (40,)], (1, 1)),
    "residual": (lambda x, r, w: (rms_norm(x + r, w), x + r), [(9, 40), (9, 40), (40,)], (1, 1)),
    "layer_norm": (
        lambda x, w, b: functional.layer_norm(x, (40,), w, b),
        [(2, 9, 40), (40,), (40,)],
        (1, 1),
    ),
    "softmax": (lambda x: (x * 0.125).masked_fill(x < -1, -1e9).softmax(0), [(9, 40)], (1, 1)),
    "entropy": (entropy, [(3, 5000)], (1, 1)),
    "cross_entropy": (loss, [(6, 50)], (1, 1)),
    "log_probabilities": (log_probabilities, [(6, 50)], (1, 1)),
    "rows and columns": (both_ways, [(37, 53)], None),
    "group_norm": (
        lambda x, w: functional.silu(functional.group_norm(x, 2, w, w)),
        [(2, 6, 5, 4), (6,)],
        None,
    ),
    "scans": (
        lambda x: (x.exp().cumsum(1) / x.exp().sum(1, True), x.logcumsumexp(0)),
        [(5, 70)],
        None,
    ),
    "statistics": (lambda x: (*torch.std_mean(x, (0, 2)), *x.max(1), x.prod(2)), [(3, 4, 5)], None),
    "halves": (
        lambda x: (lambda a, b: (a.sigmoid() * b).norm(dim=1))(*x.chunk(2, 1)),
        [(5, 12)],
        None,
    ),
    "joined halves": (lambda a, b: torch.cat([a, 2 * b], 1).softmax(1), [(5, 8), (5, 8)], None),
    "joined parts": (lambda a, b: torch.cat([a, 2 * b], 1).softmax(1), [(5, 9), (5, 7)], None),
}


@pytest.mark.parametrize(
    "name",
    [
        name if at < 2 else pytest.param(name, marks=pytest.mark.slow)
        for at, name in enumerate(FUNCTIONS)
    ],
)
def test_both_passes_are_taken_and_right(device, name):
    function, shapes, launches = FUNCTIONS[name]
    inputs = draw(device, *shapes)
    compiled = compile_it(function)
    actual = run(compiled, inputs)
    assert_close(actual, run(function, inputs), rtol=1e-4, atol=1e-5)
    assert_close(run(compiled, inputs), actual, rtol=0, atol=0)

    found = explain(function, *inputs)
    assert not found.skipped
    counts = [
        sum(len(x.strategies) for x in found.regions if x.graph == graph)
        for graph in ("forward", "backward")
    ]
    assert tuple(counts) == launches if launches else counts[0] > 0


@pytest.mark.slow
def test_a_rotation_of_halves_joins_its_norm(device):
    angles = torch.randn(5, 16, device=device)

    def rotate(x, weight):
        y = rms_norm(x, weight).transpose(1, 2)
        return y * angles.cos() + torch.cat([-y[..., 8:], y[..., :8]], -1) * angles.sin()

    inputs = draw(device, (2, 5, 3, 16), (16,))
    forward, backward = explain(rotate, *inputs).regions
    assert "aten.cat.default" in forward.ops
    assert "aten.slice_scatter.default" in backward.ops
    for region in (forward, backward):
        assert len(region.strategies) == 1
        assert "aten.cos.default" not in region.ops

    compiled = compile_it(rotate)
    for batch in (2, 3, 4):
        inputs = draw(device, (batch, 5, 3, 16), (16,))
        assert_close(run(compiled, inputs), run(rotate, inputs), rtol=1e-4, atol=1e-5)


@pytest.mark.slow
def test_a_sum_whose_halves_are_rotated_is_a_region_of_its_own(device):
    def rotate(x):
        y = x.sum(1)
        z = y + torch.cat([-y[..., 8:], y[..., :8]], -1)
        return z / z.square().sum(-1, keepdim=True)

    x = torch.randn(3, 2, 5, 16, device=device)
    assert_close(compile_it(rotate)(x), rotate(x))
    assert [len(each.strategies) for each in explain(rotate, x).regions] == [1, 1]


def test_narrow_floats_round_as_in_eager_code(device):
    def ties(a, b):
        quotient = a / b
        return quotient == quotient.amax(1, keepdim=True), (quotient > 0.1).sum(1)

    a, b = (each.detach() for each in draw(device, (50, 40), (50, 40), dtype=torch.bfloat16))
    a[0, 0], b[0, 0] = 0.1, 1
    assert_close(compile_it(ties)(a, b), ties(a, b))


def test_numbers_mean_what_they_do_in_eager_code(device):
    def count(x, small):
        whole = (x.sum(1) / 41 == 1).all()
        return whole, (small != -100).sum(), (small < 256).sum(), (x > 0).any((0, 1))

    x, small = torch.ones(3, 41), torch.tensor([156, 1], dtype=torch.uint8)
    assert_close(
        compile_it(count)(x.to(device), small.to(device)), count(x, small), check_device=False
    )
    assert not explain(count, x.to(device), small.to(device)).skipped


@pytest.mark.parametrize("label", [-1, 50])
def test_a_label_out_of_range_is_an_error(label):
    compiled = compile_it(functional.cross_entropy)
    with pytest.raises(IndexError, match="out of range"):
        compiled(torch.ones(2, 50), torch.tensor([0, label]))


@pytest.mark.slow
def test_dynamic_shapes_take_one_graph(device):
    def block(x, weight, matrix):
        return functional.layer_norm(x + x @ matrix, (8,), weight).mean(1)

    counters.clear()
    compiled = compile_it(block, dynamic=True)
    for shape in [(2, 3, 8), (5, 300, 8), (4, 4, 8)]:
        inputs = draw(device, shape, (8,), (8, 8))
        assert_close(run(compiled, inputs), run(block, inputs), rtol=1e-4, atol=1e-4)
    assert counters["stats"]["unique_graphs"] == 1


def make_images_model():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Conv2d(8, 4, 1),
        nn.GroupNorm(2, 4),
    )


@pytest.mark.slow
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_batch_norm_updates_its_buffers(device, layout, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    model = make_images_model().to(device, memory_format=layout)
    twin = copy.deepcopy(model)
    compiled = compile_it(model)
    for _ in range(2):
        x = torch.randn(2, 3, 6, 6, device=device).contiguous(memory_format=layout)
        actual, expected = run(compiled, [x], model.parameters()), run(twin, [x], twin.parameters())
        assert_close(actual, expected, rtol=1e-3, atol=1e-4)
    assert_close(model.state_dict(), twin.state_dict())


def test_channels_last_stays_so(device):
    def normalize(x):
        return x / x.square().sum((0, 2, 3), keepdim=True)

    x = torch.randn(2, 3, 4, 5, device=device).contiguous(memory_format=torch.channels_last)
    assert_close(compile_it(normalize)(x), normalize(x), check_stride=True)
    (region,) = explain(normalize, x).regions
    assert len(region.strategies) == 1


@pytest.mark.slow
def test_an_argument_that_is_changed_in_place(device):
    def step(x, total):
        y = x * total.sum()
        total.add_(x.sum(0))
        return y.sum(1) + total.amax()

    x, total = torch.randn(5, 4, device=device), torch.randn(4, device=device)
    twin = total.clone()
    assert_close((compile_it(step)(x, total), total), (step(x, twin), twin))


@pytest.mark.slow
def test_dropout_has_inductors_mask(device):
    def block(x, weight):
        return functional.layer_norm(x + functional.dropout(x.sin(), 0.3), (40,), weight)

    inputs, results = draw(device, (9, 40), (40,)), []
    for compiled in (compile_it(block), torch.compile(block)):
        torch.manual_seed(3)
        results.append(run(compiled, inputs))
    assert_close(*results, rtol=1e-4, atol=1e-5)
    assert len(explain(block, *inputs).regions) == 2


@pytest.mark.slow
def test_a_transformer_trains_under_autocast_and_checkpoints(device):
    from torch.utils.checkpoint import checkpoint

    layer = nn.TransformerEncoderLayer(
        16, 2, 32, 0.0, "gelu", batch_first=True, norm_first=True
    ).to(device)

    def step(x):
        with torch.autocast(device, torch.bfloat16):
            return checkpoint(layer, x, use_reentrant=False).square().mean()

    inputs = draw(device, (2, 5, 16))
    actual, expected = (run(each, inputs, layer.parameters()) for each in (compile_it(step), step))
    assert_close(actual, expected, rtol=0.05, atol=0.005)


@pytest.mark.slow
def test_distributed_data_parallel():
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    try:
        model = nn.Sequential(
            *(layer for _ in range(2) for layer in (nn.Linear(600, 600), nn.LayerNorm(600)))
        )
        twin, x = copy.deepcopy(model), torch.randn(5, 600)
        parallel = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
        torch.compile(parallel, backend="tilefold", options=SIMULATE)(x).amax(1).sum().backward()
        twin(x).amax(1).sum().backward()
        assert_close(*([each.grad for each in m.parameters()] for m in (model, twin)))
    finally:
        torch.distributed.destroy_process_group()


def test_reduce_overhead(cupy):
    counters.clear()
    compiled = torch.compile(rms_norm, backend="tilefold", mode="reduce-overhead")
    for _ in range(4):
        inputs = draw("cuda", (600, 512), (512,))
        assert_close(run(compiled, inputs), run(rms_norm, inputs), rtol=1e-4, atol=1e-4)
    assert not counters["inductor"]["cudagraph_skips"]


@pytest.mark.slow
def test_inductors_cache_serves_another_process(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    script = """if True:
        import torch
        from torch._dynamo.utils import counters
        x = torch.randn(5, 8, requires_grad=True)
        compiled = torch.compile(torch.softmax, backend="tilefold", options={"simulate": True})
        results = [f(x, 1) for f in (compiled, torch.softmax)]
        torch.testing.assert_close(*([y, *torch.autograd.grad(y, x, x.detach())] for y in results))
        print(counters["inductor"]["fxgraph_cache_hit"])
    """
    command = [sys.executable, "-c", script]
    assert [int(subprocess.check_output(command)) for _ in range(2)] == [0, 2]


@pytest.mark.slow
def test_what_cannot_be_taken_stays_with_inductor():
    def mixed(x):
        return x.median(1)[0].sum(0), x[:0].sum(1), x[x > 0].sum()

    x = torch.randn(3, 9)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_close(compile_it(mixed)(x), mixed(x))
        found = explain(mixed, x)
    assert [each.reductions for each in found.regions] == [("aten.sum.dim_IntList",)]
    assert [each.reason for each in found.skipped] == [
        "aten.median.dim has no formula",
        "a tensor is empty",
        "a size depends on data",
    ]
    assert found.skipped[0].source.startswith(__file__)
    assert "a tensor is empty" in str(found)


@pytest.mark.slow
def test_host_tensors_stay_with_inductor():
    found = tilefold.torch.explain(torch.sum, torch.ones(9))
    assert (found.regions, [each.reason for each in found.skipped]) == (
        [],
        ["its tensors are on cpu, not on a GPU"],
    )


@pytest.mark.slow
def test_a_region_that_the_compiler_refuses_stays_with_inductor(monkeypatch):
    def refuse(*_):
        raise tilefold.CompileError("too hard")

    monkeypatch.setattr("tilefold.torch.compiler._trials.make_plan", refuse)
    x = torch.randn(4, 11)
    assert_close(compile_it(entropy)(x), entropy(x))
    assert {each.reason for each in explain(entropy, x).skipped} == {"CompileError: too hard"}


@pytest.mark.slow
def test_a_wrapper_in_cpp_leaves_all_to_inductor():
    x, options = torch.randn(4, 11), {"cpp_wrapper": True, **SIMULATE}
    assert_close(torch.compile(entropy, backend="tilefold", options=options)(x), entropy(x))
    found = tilefold.torch.explain(entropy, x, options=options)
    assert {each.reason for each in found.skipped} == {"Inductor's option 'cpp_wrapper' is set"}


@pytest.mark.parametrize("name", ["post_grad_custom_post_pass", "joint_custom_post_pass"])
def test_inductors_options_and_the_users_pass_still_hold(name):
    seen = []
    options = {name: seen.append, **SIMULATE}
    assert torch.compile(torch.sum, backend="tilefold", options=options)(torch.ones(9)) == 9
    assert len(seen) == 1
    with pytest.raises(RuntimeError, match="Unexpected optimization option simulat"):
        torch.compile(torch.mean, backend="tilefold", options={"simulat": True})(torch.ones(9))
