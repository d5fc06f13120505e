"""The gradients of ops and formulas in eager PyTorch."""

import math

import pytest
import torch
from samples import SAMPLES
from torch.nn import functional
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import tilefold
from tilefold import ops

each_sample = pytest.mark.parametrize("name", SAMPLES)
ONCE_DIFFERENTIABLE = ("prod", "cumprod", "logcumsumexp")


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def run(function, inputs):
    """Gives the results, and the gradients for random ones of theirs."""
    results = as_tuple(function(*inputs))
    generator = torch.Generator().manual_seed(1)
    floats = [each for each in results if each.requires_grad]
    given = [torch.randn(x.shape, generator=generator).bfloat16().to(x) for x in floats]
    return results, torch.autograd.grad(floats, inputs, given, materialize_grads=True)


def assert_same_gradients(ours, theirs, *inputs):
    inputs = [each.detach().requires_grad_() for each in inputs]
    assert_close(run(ours, inputs), run(theirs, inputs), equal_nan=True)


class Calls(TorchDispatchMode):
    """Lists the calls of Tilefold's operators, and the names of all others."""

    def __init__(self):
        super().__init__()
        self.ours, self.others, self.results = [], [], []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        results = operator(*args, **(kwargs or {}))
        if operator.namespace == "tilefold":
            self.ours.append((operator, args))
        else:
            self.others.append(operator.__name__)
        self.results += [each for each in as_tuple(results) if isinstance(each, torch.Tensor)]
        return results


def test_every_op_has_a_sample():
    tests = "equal not_equal less less_equal greater greater_equal isnan isinf isfinite signbit"
    others = "any all argmax argmin arange full_like ones_like zeros_like nextafter matmul_reduce"
    others += " sample linear_cross_entropy"
    expected = {name for name in ops.__all__ if not name.startswith(("bitwise", "logical"))}
    assert expected - {name.split()[0] for name in SAMPLES} == {*tests.split(), *others.split()}


@each_sample
def test_against_pytorch(device, name):
    sample = SAMPLES[name]
    assert_same_gradients(sample.ours, sample.theirs, *sample.make_inputs(device))


@pytest.mark.slow
@each_sample
def test_in_bfloat16(device, name):
    sample = SAMPLES[name]
    inputs = sample.make_inputs(device, torch.bfloat16)
    _, expected = run(sample.theirs, [each.detach().double().requires_grad_() for each in inputs])
    for actual, exact in zip(run(sample.ours, inputs)[1], expected, strict=True):
        assert actual.dtype == torch.bfloat16
        assert_close(actual.double(), exact, rtol=2**-7, atol=2**-7 * float(exact.abs().max()))


@pytest.mark.slow
@each_sample
def test_gradcheck(device, name):
    sample = SAMPLES[name]
    inputs = sample.make_inputs(device)
    assert torch.autograd.gradcheck(sample.ours, inputs, fast_mode=True)
    if set(name.split()).isdisjoint(ONCE_DIFFERENTIABLE):
        assert torch.autograd.gradgradcheck(sample.ours, inputs, fast_mode=True)
        return
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.gradgradcheck(sample.ours, inputs, fast_mode=True)


@pytest.mark.slow
@each_sample
def test_opcheck(device, name):
    sample = SAMPLES[name]
    with Calls() as calls:
        sample.ours(*sample.make_inputs(device, torch.float32))
    assert calls.ours
    for operator, (text, arrays) in calls.ours:
        leaves = [each.detach().requires_grad_(each.is_floating_point()) for each in arrays]
        torch.library.opcheck(operator, (text, leaves))


SPECIAL = [[0.0, 2, 0, 2], [3, 0, -1, 3], [-1, -1, -1, -1], [0, 0, 0, 0], [1, 2, 3, 0]]


@pytest.mark.parametrize(
    "name",
    [
        *(
            "abs",
            "sign",
            "asinh",
            "sqrt",
            "prod",
            "cumprod",
            "cumprod reverse",
            "cumprod exclusive",
        ),
        *("cummax", "cummin reverse", "amax 1", "amin 1", "l1_norm 1", "l2_norm 1", "std 1"),
        *("softmax", "log_softmax", "logcumsumexp", "clip to numbers"),
    ],
)
def test_ties_and_zeros(device, name):
    x = torch.tensor(SPECIAL, dtype=torch.float64, device=device)
    assert_same_gradients(SAMPLES[name].ours, SAMPLES[name].theirs, x)


@pytest.mark.parametrize(
    "name", ["maximum", "minimum", "pow", "copysign", "logaddexp", "atan2", "hypot", "remainder"]
)
def test_equal_and_zero_operands(device, name):
    a = torch.tensor([0.0, 2, 0, 2, -2, 4], dtype=torch.float64, device=device)
    b = torch.tensor([0.0, 2, 2, 0, 2, -2], dtype=torch.float64, device=device)
    assert_same_gradients(SAMPLES[name].ours, SAMPLES[name].theirs, a, b)


@pytest.mark.parametrize(
    "name", ["sigmoid", "tanh", "asinh", "softmax", "log_softmax", "logsumexp 1"]
)
def test_large_elements(device, name):
    x = torch.tensor([[-1000.0, 1000, 0], [-math.inf, 1, 2], [-1e18, -1e18, -1e18]], device=device)
    assert_same_gradients(SAMPLES[name].ours, SAMPLES[name].theirs, x)


def test_nextafter_follows_its_first_operand(device):
    a, b = torch.tensor([[1.0, 2, 3], [1, 5, 0]], device=device)
    ops.nextafter(a.requires_grad_(), b.requires_grad_()).sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([0, 1, 1], [0, 0, 0])


FORMULAS = {
    "slices": lambda x: x[1:, ::2] * x[:-1, 1::2] + x[0, 3],
    "merged": lambda x: (x * x).reshape(-1),
    "split": lambda x: x.reshape(2, 2, 3, 2)[:, 1] * x.reshape(4, 3, 2)[:2],
    "transposed": lambda x: x.T * x[:, 0],
    "twice": lambda x: (x, x, x * 2),
    "constant": lambda x: x**0 + x**3 + x.shape[0] * x,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_views_in_a_formula(device, name):
    x = torch.randn(4, 6, dtype=torch.float64, device=device)
    assert_same_gradients(tilefold.fuse(FORMULAS[name]), FORMULAS[name], x)


def test_a_reversal_and_one_element_of_a_long_row(device):
    x = torch.randn(2, 300, dtype=torch.float64, device=device)
    ours = tilefold.fuse(lambda x: x[:, 250::-3] * x[:, 7:8])
    assert_same_gradients(ours, lambda x: x[:, :251].flip(1)[:, ::3] * x[:, 7:8], x)


@pytest.mark.parametrize(
    "shape", [(0, 4), (1, 4), (3, 1), (1, 1), (2, 1, 1, 1, 1, 2, 1, 1, 1, 4)], ids=str
)
def test_degenerate_shapes(device, shape):
    x, weight = (
        torch.randn(each, dtype=torch.float64, device=device) for each in (shape, shape[-1:])
    )
    assert_same_gradients(
        ops.rms_norm, lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5), x, weight
    )
    assert_same_gradients(lambda x: ops.sum(x, 0), lambda x: x.sum(0), x)


def test_a_number(device):
    x = torch.tensor(0.5, device=device)
    for name in ("sum", "cumsum", "amax", "softmax", "cummax"):
        assert_same_gradients(
            lambda x, n=name: as_tuple(getattr(ops, n)(x, 0))[0],
            lambda x, n=name: as_tuple(getattr(torch, n)(x, 0))[0],
            x,
        )


def test_a_gradient_of_stride_0(device):
    layer = torch.nn.RMSNorm(40, 1e-5, device=device)
    x = torch.randn(2, 3, 40, device=device, requires_grad=True)
    inputs = x, layer.weight
    actual = torch.autograd.grad(ops.rms_norm(*inputs).sum(), inputs)
    assert_close(actual, torch.autograd.grad(layer(x).sum(), inputs))


def test_most_labels_are_ignored(device):
    labels = torch.tensor([7, 7, 2, 7, 7, 7], device=device)
    options = {"ignore_index": 7, "reduction": "none"}
    assert_same_gradients(
        lambda x: ops.cross_entropy(x, labels, **options),
        lambda x: functional.cross_entropy(x, labels, **options),
        torch.randn(6, 5, device=device),
    )


def test_a_rounded_value_ties_with_its_maximum(device):
    a, b = (torch.randn(8, 50, device=device).bfloat16().requires_grad_() for _ in range(2))
    tilefold.fuse(lambda a, b: ops.amax(a / b, 1))(a, b).sum().backward()
    assert (a.grad != 0).sum(1).tolist() == [1] * 8
    assert a.grad.isfinite().all()


def test_only_what_is_asked_for_is_computed(device):
    x, unused = torch.randn(2, 3, 5, device=device).unbind()
    weight = torch.randn(5, device=device, requires_grad=True)
    y, where = tilefold.fuse(lambda x, w, _: (x * w, ops.argmax(x * w, 1)))(
        x, weight, unused.requires_grad_()
    )
    assert not where.requires_grad
    with Calls() as calls:
        y.sum().backward()
    assert_close(weight.grad, x.sum(0))
    assert unused.grad is None
    assert len(calls.ours) == 1


def test_what_gets_a_gradient_is_as_in_pytorch():
    def formula(data, x, mask, flat, empty):
        return data * 2, ops.sum(ops.where(mask > 0, x, 0) + flat**0) + ops.sum(empty)

    leaves = [torch.ones(size, requires_grad=True) for size in (3, 3, 3, 0)]
    constant, total = tilefold.fuse(formula)(torch.ones(3), *leaves)
    assert not constant.requires_grad
    total.backward()
    gradients = [None if each.grad is None else each.grad.tolist() for each in leaves]
    assert gradients == [[1, 1, 1], None, [0, 0, 0], []]


@pytest.mark.parametrize("norm", [ops.layer_norm, ops.rms_norm])
def test_a_norm_without_a_weight(norm):
    x = torch.randn(3, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: norm(x).relu_(), [x], fast_mode=True)


def test_cross_entropy_makes_nothing_large_but_the_gradient(device):
    logits = torch.randn(8, 3000, device=device).bfloat16().requires_grad_()
    labels = torch.arange(8, device=device)
    with torch.autocast(device, torch.bfloat16), Calls() as calls:
        loss = ops.cross_entropy(logits, labels)
        (gradient,) = torch.autograd.grad(loss, logits)
    assert loss.dtype == torch.float32
    assert {each.data_ptr() for each in calls.results if each.numel() > 100} == {
        gradient.data_ptr()
    }


def test_a_backward_pass_sees_the_values_of_its_forward_pass():
    settings = {"scale": 2.0}
    scaled = tilefold.fuse(lambda x: ops.sum(x * settings["scale"]))
    x = torch.ones(3, requires_grad=True)
    first = scaled(x)
    settings["scale"] = 5.0
    second = scaled(x)
    assert [torch.autograd.grad(y, x)[0].tolist() for y in (first, second)] == [[2] * 3, [5] * 3]


def test_autograd_notices_a_change_to_what_was_saved():
    x = torch.randn(3, 5, requires_grad=True) * 1
    y = ops.rms_norm(x)
    y += 1
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_result_may_be_changed_in_place():
    x = torch.randn(6, 4, requires_grad=True)
    ops.reshape(x, (-1,)).mul_(3).sum().backward()
    assert (x.grad == 3).all()


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(device, use_reentrant):
    def block(x, weight):
        return ops.softmax(ops.layer_norm(x, weight) * 2)

    inputs = [torch.randn(each, device=device, requires_grad=True) for each in [(3, 40), (40,)]]
    given, gradients = torch.randn(3, 40, device=device), []
    for function in (block, lambda *x: checkpoint(block, *x, use_reentrant=use_reentrant)):
        function(*inputs).backward(given)
        gradients.append([each.grad for each in inputs])
        for each in inputs:
            each.grad = None
    assert_close(*gradients, rtol=0, atol=0)


@pytest.mark.parametrize("needs_gradient", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "exp",
        "sigmoid",
        "hypot",
        "pow",
        "sum 1",
        "mean 1",
        "l2_norm 1",
        "std 1",
        "prod",
        "cumsum",
        "softmax",
        "layer_norm",
        "rms_norm",
        "group_norm",
        "cross_entropy",
    ],
)
def test_autocast_gives_pytorchs_types(device, name, needs_gradient):
    sample = SAMPLES[name]
    inputs = [x.requires_grad_(needs_gradient) for x in sample.make_inputs(device, torch.bfloat16)]
    assert sample.ours(*inputs).dtype == torch.bfloat16
    with torch.autocast(device, torch.bfloat16):
        assert sample.ours(*inputs).dtype == sample.theirs(*inputs).dtype


def test_out_has_no_gradient():
    with pytest.raises(ValueError, match="out has no gradients"):
        ops.sum(torch.ones(2, 3, requires_grad=True), 1, out=torch.empty(2))


def test_explain_takes_parameters():
    formula = tilefold.fuse(lambda x: ops.sum(x * x))
    assert len(formula.report(torch.nn.Parameter(torch.ones(5)))["kernels"]) == 1


def test_matmul_reduce(device):
    kinds = ("mean", "logsumexp", "absmax")

    def ours(a, b, bias):
        product, statistics = ops.matmul_reduce(a, b, kinds, bias)
        return product, *statistics

    def theirs(a, b, bias):
        y = a.float() @ b.float() + bias
        return y.half(), y.mean(1), y.logsumexp(1), y.abs().amax(1)

    a, b, bias = (torch.randn(each, device=device) for each in [(16, 32), (32, 24), (24,)])
    inputs = [each.requires_grad_() for each in (a.half(), b.half(), bias)]
    assert_close(run(ours, inputs), run(theirs, inputs), rtol=2e-3, atol=2e-2)
    with torch.autocast(device, torch.float16):
        assert ours(a, b, bias)[0].equal(ours(*inputs)[0])


def test_a_cuda_graph_holds_both_passes(cupy):
    x, weight = (
        torch.randn(each, device="cuda", requires_grad=True) for each in [(600, 512), (512,)]
    )

    def step():
        return torch.autograd.grad(ops.sum_square(ops.layer_norm(x, weight)), (x, weight))

    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    x.data.normal_()
    graph.replay()
    assert_close(captured, step(), rtol=0, atol=0)
