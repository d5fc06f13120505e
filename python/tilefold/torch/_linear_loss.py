"""The gradients of `linear_cross_entropy`, made from a few rows of logits at a time.

The gradient of a mean or a sum is known but for a factor, so the forward pass can make it from the
logits that it has. That saves one of four products. Otherwise the backward pass makes them again.
"""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn

import torch

import tilefold
import tilefold.language as T
from tilefold import ops
from tilefold.formula._array import choose_product_type
from tilefold.formula._fuse import Op
from tilefold.ops import _linear_loss as loss
from tilefold.ops._checks import read_indices
from tilefold.torch._library import needs_gradient

#: Each chunk rounds the head's gradient once more, so there are few.
_CHUNKS = 5
#: Products of whole tiles leave few multiprocessors idle.
_CHUNK_UNIT = 256
_BLOCK = 8192
_SCALING_BLOCKS = 1024
_OPTIONS = "Tensor? weight, int ignored, float smoothing"


@Op
def _describe(x: Any, head: Any, target: Any, weight: Any) -> str:
    loss.check_arguments(x, head, target, weight)
    return str(choose_product_type(x, head))


@Op
def _measure(x: Any, head: Any, labels: Any, weight: Any, ignored: int, smoothing: float) -> Any:
    return loss.measure_rows(x, head, labels, weight, ignored, smoothing).loss.reshape(-1)


@Op
def _measure_and_keep(
    x: Any, head: Any, labels: Any, weight: Any, ignored: int, smoothing: float
) -> Any:
    logits, *others = loss.measure_rows(x, head, labels, weight, ignored, smoothing)
    return logits, *(each.reshape(-1) for each in others)


@Op
def _weigh(
    labels: Any, scales: Any, weight: Any, classes: int, ignored: int, smoothing: float
) -> Any:
    """A row's gradient is a multiple of its softmax, less multiples of its label and `weight`."""
    labels = read_indices(loss.NAME, "target", labels)
    scales = ops.where(labels != ignored, scales, 0)
    of_label = scales * loss.weigh_labels(labels, classes, weight, ignored)[1] * (1 - smoothing)
    of_each = scales * (smoothing / classes)
    return of_label + of_each * (classes if weight is None else ops.sum(weight)), of_label, of_each


@functools.cache
def _get_gradient_kernel(dtype: str, wide: str, has_weight: bool) -> Any:
    """It replaces the logits, which a formula cannot do."""
    rows, classes = T.dynamic("rows", "int64"), T.dynamic("classes", "int64")
    blocks = T.ceildiv(classes, _BLOCK)

    def logits_gradient(logits: Any, labels: Any, numbers: Any, weight: Any) -> None:
        with T.Kernel(rows * blocks, threads=256) as block:
            row, first = block // blocks, block % blocks * _BLOCK
            largest, log_total, of_all, of_label, of_each = (numbers[n, row] for n in range(5))
            label = labels[row]
            for j in T.Parallel(_BLOCK):
                logit = T.cast(logits[row, first + j], wide)
                gradient = T.exp(logit - largest - log_total) * of_all
                gradient = T.if_then_else(of_all == 0, 0, gradient)
                gradient -= T.if_then_else(first + j == label, of_label, 0)
                logits[row, first + j] = gradient - (
                    of_each * weight[first + j] if has_weight else of_each
                )

    logits_gradient.__annotations__ = {
        "logits": T.Tensor((rows, classes), dtype),
        "labels": T.Tensor((rows,), "int64"),
        "numbers": T.Tensor((5, rows), wide),
        "weight": T.Tensor((classes,) if has_weight else (5, rows), wide),
    }
    return tilefold.compile(T.prim_func(logits_gradient))


@functools.cache
def _get_scaling_kernel(dtype: str, wide: str) -> Any:
    """A loss's own gradient is most often 1, which only the GPU knows."""
    count = T.dynamic("count", "int64")

    def scale_gradient(values: Any, factor: Any) -> None:
        with T.Kernel(_SCALING_BLOCKS, threads=256) as block:
            if factor[0] != 1:
                for first in T.serial(block * _BLOCK, count, _SCALING_BLOCKS * _BLOCK):
                    for j in T.Parallel(_BLOCK):
                        values[first + j] *= factor[0]

    scale_gradient.__annotations__ = {
        "values": T.Tensor((count,), dtype),
        "factor": T.Tensor((1,), wide),
    }
    return tilefold.compile(T.prim_func(scale_gradient))


def _scale(values: Any, factor: Any) -> Any:
    kernel = _get_scaling_kernel(_get_name(values.dtype), _get_name(factor.dtype))
    kernel(values.view(-1), factor.reshape(1))
    return values


def _get_wide_type(x: Any) -> Any:
    return torch.promote_types(x.dtype, torch.float32)


def _get_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _allocate_results(x: Any, head: Any, needs: Sequence[bool]) -> tuple[Any, Any, Any]:
    dx, dhead = (
        each.new_empty(each.shape if n else 0) for each, n in zip((x, head), needs, strict=True)
    )
    return x.new_empty(x.shape[0], dtype=_get_wide_type(x)), dx, dhead


def _differentiate(
    x: Any,
    head: Any,
    labels: Any,
    scales: Any,
    needs: Sequence[bool],
    weight: Any,
    ignored: int,
    smoothing: float,
) -> tuple[Any, Any, Any]:
    """Return the rows' losses, and the gradients of their sum under these `scales`."""
    losses, dx, dhead = _allocate_results(x, head, needs)
    if not (len(x) and len(head)):
        return _measure(x, head, labels, weight, ignored, smoothing), dx.zero_(), dhead.zero_()
    wide, labels = losses.dtype, labels.long().contiguous()
    weight = None if weight is None else weight.to(wide).contiguous()
    kernel = _get_gradient_kernel(_get_name(x.dtype), _get_name(wide), weight is not None)
    factors = _weigh(labels, scales.expand(len(x)), weight, len(head), ignored, smoothing)
    step = -(-len(x) // (_CHUNKS * _CHUNK_UNIT)) * _CHUNK_UNIT
    for first in range(0, len(x), step):
        rows = slice(first, first + step)
        logits, losses[rows], *numbers = _measure_and_keep(
            x[rows], head, labels[rows], weight, ignored, smoothing
        )
        stacked = torch.stack([*numbers, *(each[rows] for each in factors)])
        kernel(logits, labels[rows], stacked, stacked if weight is None else weight)
        if needs[0]:
            torch.mm(logits, head, out=dx[rows])
        if needs[1]:
            dhead.addmm_(logits.T, x[rows], beta=1 if first else 0)
        del logits
    return losses, dx, dhead


def _without_autocast(function: Any) -> Any:
    def run(x: Any, *others: Any) -> Any:
        with torch.autocast(x.device.type, enabled=False):
            return function(x, *others)

    return run


_LOSSES = torch.library.custom_op(
    "tilefold::linear_losses",
    _without_autocast(_measure),
    mutates_args=(),
    schema=f"(Tensor x, Tensor head, Tensor labels, {_OPTIONS}) -> Tensor",
)
_LOSSES.register_fake(lambda x, head, *_: _allocate_results(x, head, (False, False))[0])
_GRADIENTS = torch.library.custom_op(
    "tilefold::linear_loss_gradients",
    _without_autocast(_differentiate),
    mutates_args=(),
    schema=f"(Tensor x, Tensor head, Tensor labels, Tensor scales, bool[] needs, {_OPTIONS})"
    " -> (Tensor, Tensor, Tensor)",
)
_GRADIENTS.register_fake(
    lambda x, head, labels, scales, needs, *_: _allocate_results(x, head, needs)
)


def _refuse_second_derivative(*_: Any) -> NoReturn:
    raise RuntimeError(f"{loss.NAME} has no second derivative")


_GRADIENTS.register_autograd(_refuse_second_derivative)


def _keep_needed(gradients: Sequence[Any], needs: Sequence[bool]) -> list[Any]:
    return [each if n else None for each, n in zip(gradients, needs, strict=True)]


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any = None) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.options = inputs[4:]


def _backward(ctx: Any, scales: Any) -> tuple[Any, ...]:
    (x, head, labels, weight), needs = ctx.saved_tensors, ctx.needs_input_grad[:2]
    _, *gradients = _GRADIENTS(x, head, labels, scales, needs, weight, *ctx.options)
    return *_keep_needed(gradients, needs), None, None, None, None


_LOSSES.register_autograd(_backward, setup_context=_save)


class _Total(torch.autograd.Function):  # type: ignore[misc]
    """The sum of the rows' losses, times a `scale`."""

    @staticmethod
    def forward(ctx: Any, x: Any, head: Any, scale: Any, labels: Any, *options: Any) -> Any:
        ctx.needs, ctx.options = ctx.needs_input_grad[:2], options[1:]
        ctx.save_for_backward(x, head, scale, labels, options[0])
        losses, *ctx.gradients = _GRADIENTS(x, head, labels, scale, ctx.needs, *options)
        return ops.sum(losses) * scale

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
        x, head, scale, labels, weight = ctx.saved_tensors
        if ctx.gradients and not torch.is_grad_enabled():
            # They are given away, so a second pass makes them again.
            gradients, ctx.gradients = [_scale(each, gradient) for each in ctx.gradients], None
        else:
            _, *gradients = _GRADIENTS(
                x, head, labels, scale * gradient, ctx.needs, weight, *ctx.options
            )
        return *_keep_needed(gradients, ctx.needs), None, None, None, None, None


_count = Op(loss.count_labels)


def compute(
    x: Any, head: Any, target: Any, weight: Any, ignored: int, reduction: str, smoothing: float
) -> Any:
    if weight is not None and needs_gradient([weight]):
        raise TypeError(f"{loss.NAME}: weight takes no gradient")
    dtype = getattr(torch, _describe(x, head, target, weight))
    x, head, labels = (
        x.to(dtype).flatten(0, -2) if x.ndim > 1 else x.to(dtype)[None],
        head.to(dtype),
        target.flatten(),
    )
    wide, options = _get_wide_type(x), (weight, ignored, smoothing)
    scale = (
        1 / _count(labels, weight, ignored).to(wide)
        if reduction == "mean"
        else x.new_ones((), dtype=wide)
    )
    # Float16 needs the factor first, which keeps its small gradients from underflowing.
    if reduction == "none" or dtype is torch.float16 or torch.compiler.is_compiling():
        result = _LOSSES(x, head, labels, *options)
        result = result.view(target.shape) if reduction == "none" else result.sum() * scale
    else:
        result = _Total.apply(x, head, scale, labels, *options)
    return result if torch.is_autocast_enabled(x.device.type) else result.to(dtype)
