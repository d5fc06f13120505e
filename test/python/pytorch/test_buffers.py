"""The memory of a compiled graph: what it saves, allocates, overwrites and pads."""

import gc
import itertools
import weakref

import pytest
import torch
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import tilefold.ops
import tilefold.torch
from pytorch.compiling import SIMULATE, compile_it, draw, explain, run

pytestmark = pytest.mark.slow


def measure_peak(device, function):
    """Gives the most bytes that the call holds, beyond what was held before it."""
    if device == "cuda":
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        function()
        return torch.cuda.max_memory_allocated() - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as found:
        function()
    events = sorted(found.profiler.kineto_results.events(), key=lambda x: x.start_ns())
    return max(itertools.accumulate(x.nbytes() for x in events if x.name() == "[memory]"))


def measure_step(device, function, inputs):
    run(function, inputs)
    return measure_peak(device, lambda: run(function, inputs))


def make_loss(device):
    labels = torch.arange(64, device=device) * 7
    return lambda x, head: functional.cross_entropy(x @ head, labels)


def test_the_gradient_of_a_loss_replaces_the_logits(device):
    loss, inputs = make_loss(device), draw(device, (64, 4), (4, 1024))
    compiled = compile_it(loss)
    assert_close(run(compiled, inputs), run(loss, inputs))
    assert 1 <= measure_step(device, compiled, inputs) / (64 * 1024 * 4) < 1.5


def test_the_gradient_of_logits_that_must_be_kept_is_a_region(device):
    labels, (logits,) = torch.arange(64, device=device), draw(device, (64, 1024))
    _, backward = explain(functional.cross_entropy, logits, labels).regions
    assert backward.strategies == ("elementwise",)
    assert "aten.exp.default" in backward.ops


def test_narrow_logits_get_no_wide_copy(device, monkeypatch):
    # On CPUs with bfloat16 instructions, oneDNN's products take scratch as large as the logits.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    labels = torch.arange(64, device=device).view(4, 16)

    def loss(x, head):
        return functional.cross_entropy((x @ head).float().flatten(0, 1), labels.flatten())

    inputs = draw(device, (4, 16, 4), (4, 1024), dtype=torch.bfloat16)
    assert measure_step(device, compile_it(loss), inputs) < 64 * 1024 * 4


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_a_loss_with_options_has_its_gradient(device, smoothing):
    def loss(x, head, labels, weight):
        return functional.cross_entropy(x @ head, labels, weight, label_smoothing=smoothing)

    compiled = compile_it(loss)
    for rows, classes in [(5, 9), (6, 11), (7, 12)]:
        labels, weight = torch.arange(rows, device=device), torch.rand(classes, device=device)
        labels[1] = -100
        inputs = *draw(device, (rows, 4), (4, classes)), labels, weight
        assert_close(run(compiled, inputs), run(loss, inputs))


@pytest.mark.parametrize("padded", [[0], [1], [0, 1]], ids=str)
def test_matrix_products_share_one_padded_array(device, padded):
    def products(x, a, b):
        y = x.softmax(1) * 3
        if 0 in padded:
            first = functional.pad(y, (0, 3, 0, 0)) @ functional.pad(a, (0, 0, 0, 3))
        else:
            first = y @ a
        second = (functional.pad(y.T, (0, 0, 0, 3)) @ b)[:-3] if 1 in padded else y.T @ b
        return first, second

    inputs = [each.detach() for each in draw(device, (64, 1021), (1021, 2), (64, 2))]
    options = {"shape_padding": False, **SIMULATE}
    compiled = torch.compile(products, backend="tilefold", options=options)
    assert_close(compiled(*inputs), products(*inputs))
    assert measure_peak(device, lambda: compiled(*inputs)) < 1.5 * inputs[0].nbytes
    (region,) = tilefold.torch.explain(products, *inputs, options=options).regions
    assert (region.ops[-1], len(region.strategies)) == ("aten.constant_pad_nd.default", 1)


def test_padding_is_zeros_in_a_buffer_that_held_other_values(device):
    def widen(x, matrix):
        first = functional.pad((x @ matrix).softmax(1)[:, :5], (0, 3)) @ matrix
        return functional.pad(first.exp()[:, :6].cumsum(1), (0, 2)) @ matrix

    compiled = compile_it(widen)
    for rows in (4, 1, 3, 7):
        inputs = draw(device, (rows, 8), (8, 8))
        assert_close(run(compiled, inputs), run(widen, inputs), rtol=1e-4, atol=1e-4)


def test_what_is_still_needed_is_not_overwritten(device):
    loss, inputs = make_loss(device), draw(device, (64, 4), (4, 1024))
    # With its own cache, autograd refuses to retain a graph that overwrites what it saved.
    with torch._functorch.config.patch(enable_autograd_cache=False):
        run(compile_it(loss), inputs)
        torch.compiler.reset()
        result = compile_it(loss)(*inputs)
        first, second = (torch.autograd.grad(result, inputs, retain_graph=True) for _ in range(2))
    assert_close(second, first, rtol=0, atol=0)

    labels, (logits,) = torch.arange(64, device=device), draw(device, (64, 1024))
    original = logits.detach().clone()
    compile_it(functional.cross_entropy)(logits, labels).backward()
    assert torch.equal(logits, original)


def test_a_stack_of_norms_holds_no_more_than_inductors(device):
    def stack(x, matrix, *weights):
        for weight in weights:
            x = functional.layer_norm(x @ matrix, (64,), weight)
        return x.sum()

    inputs = draw(device, (512, 64), (64, 64), *[(64,)] * 6)
    ours, theirs = (
        measure_step(device, f, inputs) for f in (compile_it(stack), torch.compile(stack))
    )
    assert ours < theirs + inputs[0].nbytes / 2


class ProductStrides(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    @classmethod
    def ignore_compile_internals(cls):
        return True

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.overloadpacket is torch.ops.aten.mm:
            self.seen.append(args[0].stride())
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("is_returned", [False, True])
def test_odd_rows_are_padded_for_a_matrix_product(device, is_returned):
    def attend(scores, values):
        shares = scores.flatten(0, 1).softmax(-1)
        return shares @ values, shares if is_returned else None

    inputs = [each.detach() for each in draw(device, (2, 3, 1031), (1031, 8))]
    options = {"disable_padding_cpu": False, "shape_padding": False, **SIMULATE}
    compiled = torch.compile(attend, backend="tilefold", options=options)
    assert_close(compiled(*inputs), attend(*inputs), check_stride=True)
    with ProductStrides() as strides:
        compiled(*inputs)
    assert strides.seen == [(1031 if is_returned else 1056, 1)]


def test_padded_rows_are_saved_for_the_backward_pass(device):
    def attend(scores, values):
        return scores.softmax(-1) @ values

    options = {"disable_padding_cpu": False, **SIMULATE}
    compiled = torch.compile(attend, backend="tilefold", options=options)
    for batch in (2, 3, 4):
        inputs = draw(device, (batch, 3, 1031), (1031, 8))
        assert_close(run(compiled, inputs), run(attend, inputs))


def test_a_result_of_which_only_the_shape_is_needed(device):
    def spread(x, gradient, places):
        y = x.softmax(-1)
        pooling = [2, 2], [2, 2], [0, 0], [1, 1], False
        return x.amax(-1), torch.ops.aten.max_pool2d_with_indices_backward(
            gradient, y, *pooling, places
        )

    x = torch.randn(1, 2, 4, 4, device=device)
    inputs = x, *functional.max_pool2d(x, 2, return_indices=True)
    assert_close(compile_it(spread)(*inputs), spread(*inputs))


def normalize(x, weight, bias):
    return functional.batch_norm(x, None, None, weight, bias, training=True).relu()


def draw_images(device, *shape):
    x, weight, bias = draw(device, shape, shape[-1:], shape[-1:])
    return x.detach().movedim(-1, 1).requires_grad_(), weight, bias


def test_a_relu_after_a_norm_saves_no_mask(device):
    inputs = draw_images(device, 4, 6, 6, 8)
    compiled = compile_it(normalize)
    assert_close(run(compiled, inputs), run(normalize, inputs), rtol=1e-4, atol=1e-4)
    result = compiled(*inputs)
    large = [each for each in result.grad_fn.saved_tensors if each.shape == result.shape]
    assert [each.data_ptr() for each in large] == [inputs[0].data_ptr()]


def test_a_pass_that_cannot_share_a_launch_stays_with_inductor(device):
    inputs = draw_images(device, 8, 64, 64, 8)
    actual = run(compile_it(normalize), inputs)
    assert_close(
        actual,
        run(normalize, [each.double() for each in inputs]),
        rtol=1e-3,
        atol=1e-3,
        check_dtype=False,
    )
    assert [len(each.strategies) for each in explain(normalize, *inputs).regions] == [1, 1]


@pytest.mark.parametrize("needs_gradient", [False, True])
@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_first_call_leaves_no_tensor_to_the_garbage_collector(is_compiled, needs_gradient):
    """Python may not collect a cycle for many steps."""
    seen = []

    def call(function, x):
        seen.append(weakref.ref(x))
        result = function(x)
        if needs_gradient:
            seen.append(weakref.ref(gradient := torch.ones(length)))
            result.backward(gradient)

    length = 71 + 2 * is_compiled + needs_gradient
    function = compile_it(lambda x: x.softmax(0)) if is_compiled else tilefold.ops.softmax
    if is_compiled:
        run(function, [torch.ones(length, requires_grad=needs_gradient)])
        tilefold.ops._dispatch._find_call.cache_clear()
        tilefold.ops._dispatch.TENSOR_CALLS.clear()
    gc.disable()
    try:
        call(function, torch.ones(length, requires_grad=needs_gradient))
        assert all(each() is None for each in seen)
    finally:
        gc.enable()
