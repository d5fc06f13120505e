"""The workloads in PyTorch and float64, with gradients from autograd. They run on any device."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.reference import WrongResultError, as_tuple
from benchmarks.workloads.cases import Operand, Shape, Workload
from benchmarks.workloads.formulas import GROUPS, IGNORED, LARGEST_FP8, SCALE_BLOCK

# What f32 arithmetic may lose to cancellation, as a share of a result's root mean square.
_CANCELLATION = 2**-15
_BFLOAT16_ROUNDOFF = 2**-8


def make_inputs(workload: Workload, shape: Shape, device: str) -> list[Tensor]:
    random = {"device": device, "generator": torch.Generator(device).manual_seed(0)}

    def make(operand: Operand) -> Tensor:
        if operand.holds == "normal":
            return torch.randn(operand.shape, dtype=getattr(torch, operand.dtype), **random)
        if operand.holds == "lower triangle":
            return torch.ones(operand.shape, dtype=torch.bool, device=device).tril()
        chosen = torch.randint(shape[-1], operand.shape, **random)
        if operand.holds == "labels":
            chosen[::97] = IGNORED
        return chosen

    return [make(operand) for operand in workload.list_operands(shape)]


def _rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-6)


def _layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias)


def _modulated_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:]) * (1 + scale[:, None]) + shift[:, None]


def _batch_norm_relu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    rows = functional.batch_norm(x.flatten(0, -2), None, None, weight, bias, training=True)
    return rows.relu().reshape(x.shape)


def _logprob_entropy(logits: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
    logp = logits.log_softmax(-1)
    return logp.gather(-1, tokens[:, None])[:, 0], -(logp.exp() * logp).sum(-1)


def _distill(student: Tensor, teacher: Tensor) -> Tensor:
    logq, logp = student.log_softmax(-1), teacher.log_softmax(-1)
    return functional.kl_div(logq, logp, reduction="batchmean", log_target=True)


def _quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.abs().amax(-1, keepdim=True).clamp(min=1e-4) / LARGEST_FP8
    return x / scale, scale


def _swiglu_quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    gate, up = x.chunk(2, -1)
    return _quantize((functional.silu(gate) * up).unflatten(-1, (-1, SCALE_BLOCK)))


def _differentiate(function: Callable[..., Tensor], dy: Tensor, *inputs: Tensor) -> Any:
    leaves = [each.detach().requires_grad_() for each in inputs]
    return torch.autograd.grad(function(*leaves), leaves, dy)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "rms_norm": _rms_norm,
    "add_rms_norm": lambda x, residual, weight: (_rms_norm(x + residual, weight), x + residual),
    "layer_norm": _layer_norm,
    "modulated_norm": _modulated_norm,
    "group_norm_silu": lambda x, *rest: functional.silu(functional.group_norm(x, GROUPS, *rest)),
    "batch_norm_relu": _batch_norm_relu,
    "bias_gelu": lambda x, bias: functional.gelu(x + bias, approximate="tanh"),
    "cross_entropy": functional.cross_entropy,
    "masked_softmax": lambda x, keep: (x * 0.125).masked_fill(~keep, -torch.inf).softmax(-1),
    "logprob_entropy": _logprob_entropy,
    "distill": _distill,
    "norm_quantize": lambda x, weight: _quantize(_rms_norm(x, weight)),
    "swiglu_quantize": _swiglu_quantize,
    "rms_norm_backward": lambda dy, x, weight: _differentiate(_rms_norm, dy, x, weight),
    "layer_norm_backward": lambda dy, x, weight: _differentiate(
        _layer_norm, dy, x, weight, torch.zeros_like(weight)
    ),
    "cross_entropy_backward": lambda dloss, logits, target: _differentiate(
        lambda x: functional.cross_entropy(x, target), dloss, logits
    ),
}


def check_values(workload: Workload, inputs: Sequence[Tensor], results: Any) -> None:
    wide = [each.double() if each.is_floating_point() else each for each in inputs]
    expected = as_tuple(_FUNCTIONS[workload.formula.__name__](*wide))
    del wide
    for index, (actual, exact) in enumerate(zip(as_tuple(results), expected, strict=True)):
        if actual.shape != exact.shape:
            raise WrongResultError(f"result {index} has shape {list(actual.shape)}")
        limits = torch.finfo(actual.dtype)
        growth = (1 + limits.eps / 2) * (1 + _BFLOAT16_ROUNDOFF) ** workload.roundings - 1
        allowed = exact.abs().mul_(growth)
        allowed += _CANCELLATION * exact.square().mean().sqrt()
        allowed += limits.smallest_normal * limits.eps
        wrong = ~(actual.double().sub_(exact).abs_() <= allowed).reshape(-1)
        if wrong.any():
            first = int(wrong.byte().argmax())
            raise WrongResultError(
                f"{int(wrong.sum())} values of result {index} are wrong; element {first} is "
                f"{actual.reshape(-1)[first].item()}, not {exact.reshape(-1)[first].item()}"
            )
