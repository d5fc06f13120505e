"""PyTorch's tensors in and out, and PyTorch's rules for types and shapes."""

import numpy as np
import pytest
from calls import choosing
from expected import OPS, along, assert_close, compute, make_input

from tilefold import ops


@pytest.fixture
def device(torch, backend):
    with choosing(backend):
        yield "cpu" if backend == "sim" else "cuda"


@pytest.mark.parametrize("name", OPS)
def test_tensors_in_and_out(torch, device, name):
    values = make_input(name, (5, 203))
    x = torch.from_numpy(values).to(device)
    results, expected = getattr(ops, name)(x, **along(name)), compute(name, values, **along(name))
    for pair in (
        zip(results, expected, strict=True) if name == "var_mean" else [(results, expected)]
    ):
        assert pair[0].device == x.device
        assert_close(pair[0].cpu().numpy(), pair[1])


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "bfloat16"])
@pytest.mark.parametrize("name", ["sum", "prod", "amax", "logsumexp", "cumsum"])
def test_types_are_pytorchs(torch, device, name, dtype):
    x = torch.tensor([[1, 2, 3], [4, 0, 2]], device=device).to(getattr(torch, dtype))
    torch.testing.assert_close(getattr(ops, name)(x, 1), getattr(torch, name)(x, 1))


@pytest.mark.parametrize("name", ["sum", "cumsum", "softmax"])
def test_views_and_empty_tensors(torch, device, name):
    x = torch.from_numpy(make_input(name, (6, 40))).to(device)
    negated = torch.complex(x, x).conj().imag
    assert negated.is_neg()
    for view in [x.T, x[1:, 3::2], x[:1].expand(4, 40), negated, x[:0], x[0, 0]]:
        expected = getattr(torch, name)(view, -1, dtype=torch.float64)
        torch.testing.assert_close(getattr(ops, name)(view, -1, dtype=torch.float64), expected)


def test_parameters_without_grad_mode(torch, device):
    x, layer = torch.randn(5, 40, device=device), torch.nn.LayerNorm(40, device=device)
    for mode in [torch.no_grad, torch.enable_grad, torch.inference_mode]:
        with mode():
            y = ops.layer_norm(x, layer.weight, layer.bias)
            torch.testing.assert_close(y, layer(x))
            assert y.requires_grad == (mode is torch.enable_grad)


def test_autograd_notices_a_write_to_out(torch, device):
    weight = torch.ones(5, device=device, requires_grad=True)
    saved = torch.ones(5, device=device)
    loss = (weight * saved).sum()
    assert ops.sum(torch.ones(5, 40, device=device), 1, out=saved) is saved
    assert saved.tolist() == [40] * 5
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_libraries_do_not_mix(torch):
    with pytest.raises(TypeError, match="one library, found NumPy and PyTorch"):
        ops.rms_norm(torch.ones(2, 3), np.ones(3, np.float32))


def test_devices_do_not_mix(torch, cupy):
    with pytest.raises(ValueError, match="weight"):
        ops.rms_norm(torch.ones(2, 3, device="cuda"), torch.ones(3))


def test_a_remembered_call_is_only_for_its_own_arguments(torch, device, monkeypatch):
    x = torch.arange(16.0, device=device).reshape(4, 4)
    for view, dim in 3 * [(x, 1), (x, 0), (x.T, 1), (x[:3], 1), (x.int(), 1), (x._neg_view(), 1)]:
        torch.testing.assert_close(ops.sum(view, dim), view.sum(dim))
    with pytest.raises(TypeError, match="expected an integer for dim, found True"):
        ops.sum(x, True)
    with pytest.raises(TypeError, match=r"expected an integer for dim, found \[1\]"):
        ops.cumsum(x, [1])
    monkeypatch.setenv("TILEFOLD_BACKEND", "ptx")
    with pytest.raises(ValueError, match="TILEFOLD_BACKEND"):
        ops.sum(x, 1)
