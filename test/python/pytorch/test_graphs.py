"""Ops, formulas and kernels in the graphs of Dynamo, of export and of other tracers."""

import collections
import subprocess
import sys

import pytest
import torch
from kernels import add_into, scale_rows, square, square_backward
from samples import SAMPLES
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses import FakeTensorMode
from torch.nn import functional
from torch.testing import assert_close

import tilefold
import tilefold.language as T
import tilefold.torch
from programs import ROW_SUM
from tilefold import ops

SCALE = 2.0


def compile_whole(function, backend="aot_eager", **options):
    return torch.compile(function, backend=backend, fullgraph=True, **options)


class Head(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.linear = torch.nn.Parameter(torch.randn(8)), torch.nn.Linear(8, 5)
        self.temperature = 1.5

    @tilefold.fuse
    def cool(self, x):
        return (x - ops.sum(x, -1, keepdim=True) / x.shape[-1]) / self.temperature

    def forward(self, x, labels):
        logits = self.cool(self.linear(ops.rms_norm(x, self.weight)))
        return ops.cross_entropy(logits.flatten(0, 1), labels.flatten())

    def compute_plainly(self, x, labels):
        logits = self.linear(functional.rms_norm(x, (8,), self.weight, 1e-5)) / self.temperature
        return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


def make_batch(device, rows, length):
    return torch.randn(rows, length, 8, device=device), torch.randint(
        5, (rows, length), device=device
    )


def assert_trains_alike(function, model, batch, parameters=None):
    actual, expected = function(*batch), model.compute_plainly(*batch)
    assert_close(actual, expected)
    assert_close(
        torch.autograd.grad(actual, list(parameters or model.parameters())),
        torch.autograd.grad(expected, list(model.parameters())),
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_fake_and_meta_tensors_get_the_real_types(name):
    sample = SAMPLES[name]

    def describe(device):
        inputs = sample.make_inputs(device, torch.bfloat16)
        results = sample.ours(*inputs)
        results = results if isinstance(results, tuple) else (results,)
        gradients = torch.autograd.grad(sum(each.sum() for each in results), inputs)
        return [(each.shape, each.dtype, each.stride()) for each in (*results, *gradients)]

    with FakeTensorMode():
        fake = describe("cpu")
    assert fake == describe("meta")
    assert [each[0] for each in fake[-len(sample.shapes) :]] == list(sample.shapes)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_one_graph_serves_all_sizes(device, backend):
    model, counter = Head().to(device), CompileCounterWithBackend(backend)
    compiled = compile_whole(model, counter, dynamic=True)
    for rows, length in [(2, 3), (4, 7), (6, 6)]:
        assert_trains_alike(compiled, model, make_batch(device, rows, length))
    assert counter.frame_count == 1


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["inductor", "tilefold"])
def test_with_inductor(device, backend):
    model = Head().to(device)
    assert_trains_alike(compile_whole(model, backend), model, make_batch(device, 2, 3))


@pytest.mark.parametrize(
    "name", ["layer_norm", "softmax", "mean 1", "var 1", "cumsum", "amax 1", "sum 1"]
)
def test_a_row_length_stays_dynamic(name):
    sample, counter = SAMPLES[name], CompileCounterWithBackend("aot_eager")
    compiled = compile_whole(lambda *x: sample.ours(*x), counter, dynamic=True)
    for shape in [(3, 5, 4), (2, 300, 4), (4, 7, 4)]:
        inputs = sample._replace(shapes=(shape, *sample.shapes[1:])).make_inputs("cpu")
        results = [function(*inputs) for function in (compiled, sample.theirs)]
        assert_close(*([y, *torch.autograd.grad(y.square().sum(), inputs)] for y in results))
    assert counter.frame_count == 1


def test_numbers_stay_dynamic():
    @tilefold.fuse
    def attend(x, scale, shift):
        positions = ops.arange(x.shape[0])
        scores = ops.where(positions[:, None] >= positions, x * scale + shift, 0)
        return ops.sum(scores, 1) * x.shape[1] ** -0.5 / (x.shape[1] - 1), x.shape[0]

    counter = CompileCounterWithBackend("aot_eager")
    compiled = compile_whole(lambda *args: attend(*args), counter, dynamic=True)
    for n in range(3, 13):
        x = torch.randn(n, n, requires_grad=True)
        actual, count = compiled(x, n / 7, 2 * n + 1)
        expected = (x * (n / 7) + 2 * n + 1).tril().sum(1) * n**-0.5 / (n - 1)
        assert_close(*([y, *torch.autograd.grad(y.sum(), x)] for y in (actual, expected)))
        assert count == n
    assert counter.frame_count == 1


def test_a_float_stays_dynamic_beside_static_sizes():
    scaled, counter = (
        tilefold.fuse(lambda x, k: ops.sum(x * k)),
        CompileCounterWithBackend("aot_eager"),
    )
    compiled = compile_whole(lambda x, k: scaled(x, k), counter)
    assert [compiled(torch.ones(2), k + 0.5).item() for k in range(10)] == list(range(1, 21, 2))
    assert counter.frame_count == 2


def test_a_float_that_a_later_call_fixes():
    scaled = tilefold.fuse(lambda x, k: x * k)
    compiled = compile_whole(lambda x, k: ops.rms_norm(scaled(x, k), eps=k))
    for k in (1.0, 2.0, 3.0):
        assert_close(compiled(torch.ones(2), k), torch.full([2], k / (k * k + k) ** 0.5))


def test_control_flow_on_a_size_is_guarded():
    formula = tilefold.fuse(
        lambda x: ops.sum(x) if x.shape[0] > 4 else ops.amax(x) + x.shape[0] ** 0.5
    )
    compiled = compile_whole(lambda x: formula(x), dynamic=True)
    assert [compiled(torch.ones(n)).item() for n in (9, 4, 6)] == [9, 3, 6]


def test_a_slice_of_a_dynamic_size_is_guarded():
    formula = tilefold.fuse(lambda x: ops.sum(x[:5]) + x[-1])
    compiled = compile_whole(lambda x: formula(x), dynamic=True)
    assert [compiled(torch.arange(float(n))).item() for n in (5, 4, 400, 300)] == [14, 9, 409, 309]


def test_a_changed_attribute_or_global_is_noticed(monkeypatch):
    model, batch = Head(), make_batch("cpu", 2, 3)
    compiled = compile_whole(model)
    for model.temperature in (1.5, 0.5):
        assert_trains_alike(compiled, model, batch)

    scaled = tilefold.fuse(lambda x: x * SCALE)
    compiled = compile_whole(lambda x: scaled(x))
    assert compiled(torch.ones(())) == 2
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 3.0)
    assert compiled(torch.ones(())) == 3


@pytest.mark.parametrize("place", ["attribute", "entry", "global"])
def test_a_change_by_the_compiled_code_is_noticed(monkeypatch, place):
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 1.0)
    model, settings = Head(), {"scale": 1.0}
    model.temperature = 1.0
    scaled = tilefold.fuse(lambda x: x * SCALE * settings["scale"] * model.temperature)

    def step(x):
        global SCALE
        if place == "attribute":
            model.temperature = 4.0
        elif place == "entry":
            settings["scale"] = 4.0
        else:
            SCALE = 4.0
        return scaled(x + 1)

    assert torch.compile(step, backend="aot_eager")(torch.zeros(())) == 4


Pair = collections.namedtuple("Pair", "low high")


def test_nested_arguments_and_results():
    @tilefold.fuse
    def spread(arrays, *, options):
        x = arrays[0] + arrays[1]
        return {"range": Pair(ops.amin(x), ops.amax(x)), "rest": [x.astype(options["to"]), None, 3]}

    def step(x):
        found = spread([x, x], options={"to": torch.int32})
        return found["range"].high - found["range"].low, found["rest"]

    width, (doubled, nothing, three) = compile_whole(step)(torch.arange(4.0))
    assert (width, doubled.tolist(), nothing, three) == (6, [0, 2, 4, 6], None, 3)


def test_out_and_matmul_reduce(device):
    def step(a, b):
        product, (means,) = ops.matmul_reduce(a, b, ["mean"])
        return ops.cumsum(means, out=torch.empty_like(means)), product

    a, b = torch.ones(2, 16, 16, device=device, dtype=torch.float16)
    assert compile_whole(step)(a, b)[0].tolist() == list(range(16, 257, 16))


def test_a_wrong_call_raises_its_own_error():
    def step(x):
        return ops.sum(x + 1, 3)

    with pytest.raises(ValueError, match="dim 3 is out of range"):
        torch.compile(step, backend="eager")(torch.ones(2))
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.Unsupported, match="dim 3 is out of range"):
        compile_whole(step)(torch.ones(2))


def test_dynamo_reads_no_internals():
    graphs = []
    compile_whole(Head(), lambda module, _: graphs.append(module.graph) or module)(
        *make_batch("cpu", 2, 3)
    )
    (graph,) = graphs
    assert [x.name.rstrip("_0123456789") for x in graph.nodes].count("tilefold_call") == 3


@pytest.mark.parametrize("strict", [False, True])
def test_export(device, strict):
    model, dynamic = Head().to(device), {0: torch.export.Dim("rows"), 1: torch.export.Dim("length")}
    program = torch.export.export(
        model, make_batch(device, 2, 3), dynamic_shapes=[dynamic] * 2, strict=strict
    )
    assert (
        len(program.graph.find_nodes(op="call_function", target=torch.ops.tilefold.formula.default))
        == 3
    )
    module = program.module()
    for rows, length in [(2, 3), (5, 4), (1, 1)]:
        assert_trains_alike(module, model, make_batch(device, rows, length), module.parameters())


class Mixed(torch.nn.Module):
    def forward(self, x):
        return ops.softmax(scale_rows(x, 0.5))


@pytest.mark.slow
def test_an_exported_program_runs_in_another_process(tmp_path):
    rows = {0: torch.export.Dim("rows")}
    torch.export.save(
        torch.export.export(Mixed(), (torch.ones(2, 4),), dynamic_shapes=[rows]), tmp_path / "a.pt2"
    )
    script = """if True:
        import sys, torch, tilefold.torch
        x = torch.randn(7, 4)
        torch.testing.assert_close(torch.export.load(sys.argv[1]).module()(x), (x / 2).softmax(1))
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.pt2"], check=True)


def test_no_gradient_passes_an_exported_kernel_unnoticed():
    module = torch.export.export(Mixed(), (torch.ones(2, 4),)).module()
    with pytest.raises(RuntimeError, match="has no gradients"):
        module(torch.ones(2, 4, requires_grad=True)).sum().backward()


# Kernels


@pytest.mark.parametrize(
    "backend", ["eager", "aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]
)
def test_kernels_need_no_glue(device, backend):
    row_sum, counter = (
        tilefold.compile(ROW_SUM.program(8), out_idx=1),
        CompileCounterWithBackend(backend),
    )

    def step(x, total):
        sums = row_sum(scale_rows(x, x.shape[0], power=2))
        add_into(sums[:2], total)
        return sums

    compiled, total = compile_whole(step, counter, dynamic=True), torch.zeros(2, device=device)
    for rows in (3, 5):
        assert (
            compiled(torch.full((rows, 8), 2.0, device=device), total).tolist()
            == [32 * rows] * rows
        )
    assert total.tolist() == [256, 256]
    assert counter.frame_count == 1


def test_a_kernel_passes_opcheck():
    from torch.fx.experimental.proxy_tensor import make_fx

    x, total = torch.ones(2, 4)
    graph = make_fx(lambda x, total: add_into(x, total))(x, total).graph
    (node,) = graph.find_nodes(op="call_function", target=torch.ops.tilefold.kernel.default)
    torch.library.opcheck(node.target, (node.args[0], [x.clone()], [total.clone()], []))


def test_a_kernel_in_a_graph_refuses_a_gradient():
    with pytest.raises(ValueError, match=r"no gradients.*custom_op"):
        torch.compile(lambda x: square(x + 1), backend="aot_eager")(
            torch.ones(4, requires_grad=True)
        )


BACKWARDS = {
    "kernel": square_backward,
    "formula": tilefold.fuse(lambda gradient, x: 2 * gradient * x),
    "function of the output": lambda gradient, x, y: 2 * gradient * y / x,
}


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("backward", BACKWARDS)
def test_custom_op(device, backward, is_compiled):
    op = tilefold.torch.custom_op(square, BACKWARDS[backward])

    def step(x):
        return op(x * 3).sum()

    x = torch.tensor([1.0, 2, -3], device=device, requires_grad=True)
    loss = (compile_whole(step) if is_compiled else step)(x)
    loss.backward()
    assert (loss.item(), x.grad.tolist()) == (126, [18, 36, -54])
    assert op(x.detach()).tolist() == [1, 4, 9]


def test_custom_op_with_numbers_and_settings():
    op = tilefold.torch.custom_op(scale_rows, lambda gradient, x, factor: 2 * factor * gradient * x)
    x = torch.ones(2, 4, requires_grad=True)
    op(x, 5.0, power=2).sum().backward()
    assert (x.grad == 10).all()


def test_custom_op_refuses_what_it_cannot_differentiate():
    x = torch.ones(4, requires_grad=True)
    with pytest.raises(ValueError, match="no gradients"):
        tilefold.torch.custom_op(square)(x)
    with pytest.raises(TypeError, match="write no input"):
        tilefold.torch.custom_op(add_into, lambda gradient: gradient)(x, torch.ones(4))
    with pytest.raises(TypeError, match="each of the 1 tensors"):
        tilefold.torch.custom_op(square, lambda gradient: (gradient, gradient))(x).sum().backward()
    with pytest.raises(ValueError, match="no gradients"):
        torch.autograd.grad(
            tilefold.torch.custom_op(square, square_backward)(x).sum(), x, create_graph=True
        )


@tilefold.jit
def scale(x, factor: T.float32 = 3.0, threads=32):
    x: T.Tensor(4)
    y = T.empty(4)
    with T.Kernel(1, threads=threads):
        for j in T.Parallel(4):
            y[j] = x[j] * factor
    return y


@pytest.mark.parametrize("kernel", [scale, lambda x, factor=3.0, *, threads=1: scale(x, factor)])
def test_backward_gets_the_inputs_however_they_are_given(kernel):
    op = tilefold.torch.custom_op(kernel, lambda gradient, x, factor: gradient * factor)
    x = torch.arange(4.0, requires_grad=True)
    results = [op(x, 2.0), op(x, factor=5.0), op(x), op(factor=7.0, x=x, threads=64)]
    assert [torch.autograd.grad(y.sum(), x)[0].unique().item() for y in results] == [2, 5, 3, 7]
