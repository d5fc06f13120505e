"""`linear_cross_entropy` and its gradients, beside the plain formula in float64."""

from unittest import mock

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from tilefold import ops
from tilefold.torch import _linear_loss

TOKENS, WIDTH, CLASSES = 300, 16, 203


def plain(x, head, target, **options):
    losses = functional.cross_entropy((x @ head.T).flatten(0, -2), target.flatten(), **options)
    return losses.view(target.shape) if losses.ndim else losses


def draw(device, dtype, tokens=TOKENS):
    x, head = torch.randn(2, tokens // 2, WIDTH), torch.randn(CLASSES, WIDTH) / 2
    target = torch.randint(CLASSES, (2, tokens // 2))
    target[0, ::5] = -100
    return x.to(device, dtype), head.to(device, dtype), target.to(device)


def differentiate(function, x, head, target, **options):
    inputs = [each.detach().requires_grad_() for each in (x, head)]
    loss = function(*inputs, target, **options)
    given = torch.arange(3, 3 + loss.numel()).remainder(7).view(loss.shape).to(loss)
    return loss, *torch.autograd.grad(loss, inputs, given)


def check(function, x, head, target, weight=None, **options):
    found = differentiate(function, x, head, target, weight=weight, **options)
    weight = None if weight is None else weight.double()
    wanted = differentiate(plain, x.double(), head.double(), target, weight=weight, **options)
    for actual, expected in zip(found, wanted, strict=True):
        assert actual.dtype == x.dtype
        # The logits are rounded, and reach 8.
        bound = 8 * torch.finfo(x.dtype).eps * expected.abs().max().item()
        assert_close(actual.double(), expected, rtol=0, atol=bound)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_gradients(device, dtype, reduction):
    check(ops.linear_cross_entropy, *draw(device, dtype), reduction=reduction)


@pytest.mark.parametrize("smoothing", [0, 0.2])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_weights_and_smoothing(device, dtype, smoothing):
    weight = torch.linspace(0.5, 2, CLASSES, device=device)
    check(ops.linear_cross_entropy, *draw(device, dtype, 40), weight, label_smoothing=smoothing)


@pytest.mark.parametrize("compiler", ["aot_eager", "tilefold"])
def test_under_torch_compile(device, compiler):
    function = torch.compile(ops.linear_cross_entropy, backend=compiler, fullgraph=True)
    check(function, *draw(device, torch.bfloat16, 40))


def test_a_second_backward_pass_and_a_frozen_head(device):
    x, head, target = draw(device, torch.float32, 40)
    loss = ops.linear_cross_entropy(x.requires_grad_(), head, target)
    (expected,) = torch.autograd.grad(plain(x, head, target), x)
    for factor in (2, 3):
        assert_close(torch.autograd.grad(loss * factor, x, retain_graph=True)[0], expected * factor)


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("large", [16.0625, 257, 259])
def test_a_logit_that_rounds_keeps_its_probability(device, large, reduction):
    x = torch.ones(1, 2, device=device, dtype=torch.bfloat16)
    head = x.new_tensor([[large // 16 * 16, large % 16], [0, 0]]).requires_grad_()
    target = torch.ones(1, device=device, dtype=torch.int64)
    ops.linear_cross_entropy(x, head, target, reduction=reduction).sum().backward()
    assert head.grad.tolist() == [[1, 1], [-1, -1]]


def test_every_label_ignored(device):
    x, head, target = draw(device, torch.float32, 40)
    found, wanted = (
        differentiate(each, x, head, target.fill_(-100))
        for each in (ops.linear_cross_entropy, plain)
    )
    assert_close(found, wanted, equal_nan=True)


def test_autocast(device):
    arrays = draw(device, torch.float32, 40)
    with torch.autocast(device, torch.bfloat16):
        found, wanted = (differentiate(each, *arrays) for each in (ops.linear_cross_entropy, plain))
    assert_close(found, wanted, rtol=2e-2, atol=2e-2)


def test_a_second_derivative_is_refused():
    x, head, target = draw("cpu", torch.float32, 4)
    loss = ops.linear_cross_entropy(x.requires_grad_(), head, target)
    (gradient,) = torch.autograd.grad(loss, x, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        gradient.sum().backward()


def test_no_array_holds_a_quarter_of_the_logits():
    sizes = []

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            sizes.extend(each.numel() for each in args if isinstance(each, torch.Tensor))
            return operator(*args, **(kwargs or {}))

    x, head, target = (each.to("meta") for each in draw("cpu", torch.bfloat16, 8192))
    rows = x.flatten(0, 1), head, target.flatten()
    with Sizes(), mock.patch.object(_linear_loss, "_get_gradient_kernel"):
        _linear_loss._differentiate(*rows, x.new_ones(()), (True, True), None, -100, 0.0)
    assert 0 < max(sizes) < 8192 * CLASSES / 4


def test_a_chunk_of_logits_is_written_once():
    x, head = (torch.empty(shape, dtype=torch.bfloat16) for shape in [(1024, 512), (20_000, 512)])
    arguments = x, head, torch.zeros(1024, dtype=torch.int64), None, -100, 0.0
    launches = _linear_loss._measure_and_keep.report(*arguments)["kernels"]
    assert max(each["workspace_bytes"] for each in launches) < 1024 * 20_000 // 16
