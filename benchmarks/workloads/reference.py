"""The workloads in PyTorch and float64, with gradients from autograd. They run on any device."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from benchmarks.reference import WrongResultError, as_tuple
from benchmarks.workloads import functions
from benchmarks.workloads.cases import Operand, Shape, Workload
from benchmarks.workloads.formulas import IGNORED

# What f32 arithmetic may lose to cancellation, as a share of a result's root mean square.
_CANCELLATION = 2**-15
_BFLOAT16_ROUNDOFF = 2**-8


def make_inputs(workload: Workload, shape: Shape, device: str) -> list[Tensor]:
    return make_operands(workload.list_operands(shape), shape, device)


def make_operands(operands: Sequence[Operand], shape: Shape, device: str) -> list[Tensor]:
    generator = None if device == "meta" else torch.Generator(device).manual_seed(0)
    random = {"device": device, "generator": generator}

    def make(operand: Operand) -> Tensor:
        if operand.holds == "normal":
            return torch.randn(operand.shape, dtype=getattr(torch, operand.dtype), **random)
        if operand.holds == "lower triangle":
            return torch.ones(operand.shape, dtype=torch.bool, device=device).tril()
        chosen = torch.randint(shape[-1], operand.shape, **random)
        if operand.holds == "labels":
            chosen[::97] = IGNORED
        return chosen

    return [make(operand) for operand in operands]


def widen(inputs: Sequence[Tensor]) -> list[Tensor]:
    return [each.double() if each.is_floating_point() else each for each in inputs]


def _batch_norm_relu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The formula's channels are its last dimension."""
    return functions.batch_norm_relu(x.movedim(-1, 1), weight, bias).movedim(1, -1)


def _differentiate(function: Callable[..., Tensor], dy: Tensor, *inputs: Tensor) -> Any:
    leaves = [each.detach().requires_grad_() for each in inputs]
    return torch.autograd.grad(function(*leaves), leaves, dy)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **functions.FUNCTIONS,
    "batch_norm_relu": _batch_norm_relu,
    "rms_norm_backward": lambda dy, x, weight: _differentiate(functions.rms_norm, dy, x, weight),
    "layer_norm_backward": lambda dy, x, weight: _differentiate(
        functions.layer_norm, dy, x, weight, torch.zeros_like(weight)
    ),
    "cross_entropy_backward": lambda dloss, logits, target: _differentiate(
        lambda x: functions.cross_entropy(x, target), dloss, logits
    ),
}


def check_values(workload: Workload, inputs: Sequence[Tensor], results: Any) -> None:
    expected = as_tuple(_FUNCTIONS[workload.formula.__name__](*widen(inputs)))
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
