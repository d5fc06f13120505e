"""The operator `tilefold::matmul_reduce`. Its backward pass takes PyTorch's products."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch

from tilefold import ops
from tilefold._torch import Context
from tilefold.formula import fuse
from tilefold.formula._libraries import ArrayType
from tilefold.formula._plan import Call
from tilefold.ops._dispatch import find_call
from tilefold.ops._matmul import check_operands, prepare_launch

_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": ops.sum,
    "mean": ops.mean,
    "prod": ops.prod,
    "abssum": ops.l1_norm,
    "sumsquare": ops.sum_square,
    "l2": ops.l2_norm,
    "logsum": ops.log_sum,
    "logsumexp": ops.logsumexp,
    "max": ops.amax,
    "min": ops.amin,
    "absmax": lambda x, dim: ops.amax(abs(x), dim),
}


def _launch(a: Any, b: Any, bias: Any, kinds: list[str]) -> tuple[Any, Any]:
    product, statistics = find_call(prepare_launch, a, (b, bias), *kinds)(a, b, bias)
    return product, torch.stack(statistics) if kinds else _make_statistics(a, kinds)


def _make_statistics(a: Any, kinds: Sequence[str]) -> Any:
    return a.new_empty((len(kinds), a.shape[0]), dtype=torch.float32)


_MATMUL_REDUCE = torch.library.custom_op(
    "tilefold::matmul_reduce",
    lambda a, b, bias, kinds: _launch(a, b, bias, kinds.split()),
    mutates_args=(),
    schema="(Tensor a, Tensor b, Tensor? bias, str kinds) -> (Tensor, Tensor)",
)
_MATMUL_REDUCE.register_fake(
    lambda a, b, bias, kinds: (
        a.new_empty((a.shape[0], b.shape[1])),
        _make_statistics(a, kinds.split()),
    )
)


@fuse
def _weigh_statistics(product: Any, weights: Any, kinds: tuple[str, ...]) -> Any:
    return sum(_REDUCTIONS[kind](product, 1) * weights[at] for at, kind in enumerate(kinds))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.kinds = tuple(inputs[3].split())
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:3])


def _pull_back_statistics(a: Any, b: Any, bias: Any, weights: Any, kinds: tuple[str, ...]) -> Any:
    """They are those of the product before it is rounded, so that is computed again."""
    wide = torch.mm(a, b, out_dtype=torch.float32) if a.is_cuda else a.float() @ b.float()
    wide = wide if bias is None else wide + bias.float()
    is_recorded = torch.is_grad_enabled()
    with torch.enable_grad():
        wide = wide if wide.requires_grad else wide.requires_grad_()
        rows = _weigh_statistics(wide, weights, kinds)
        return torch.autograd.grad(rows, wide, torch.ones_like(rows), create_graph=is_recorded)[0]


def _backward(ctx: Any, of_product: Any, of_statistics: Any) -> tuple[Any, ...]:
    (a, b, bias), gradient = ctx.saved_tensors, of_product
    with torch.autocast(a.device.type, enabled=False):
        if of_statistics is not None and ctx.kinds:
            share = _pull_back_statistics(a, b, bias, of_statistics, ctx.kinds)
            gradient = share if gradient is None else gradient + share
        if gradient is None:
            return None, None, None, None
        needs, narrow = ctx.needs_input_grad, gradient.to(a.dtype)
        return (
            narrow @ b.T if needs[0] else None,
            a.T @ narrow if needs[1] else None,
            ops.sum(gradient, 0, dtype=bias.dtype) if needs[2] else None,
            None,
        )


_MATMUL_REDUCE.register_autograd(_backward, setup_context=_save)


def prepare_watched(types: tuple[ArrayType, ArrayType, ArrayType | None], *kinds: str) -> Call:
    """Under autocast, the operands are first converted as those of PyTorch's products are."""
    a, b, bias = types
    if any(each and Context.SHARDED in each.context for each in types):
        raise TypeError("matmul_reduce: it takes no DTensor; pass its to_local() or full_tensor()")

    def call(a: Any, b: Any, bias: Any) -> Any:
        if torch.is_autocast_enabled(a.device.type):
            a, b = (each.to(torch.get_autocast_dtype(a.device.type)) for each in (a, b))
        if a.dtype != b.dtype or a.dtype not in (torch.float16, torch.bfloat16):
            check_operands(*types, kinds)
        product, statistics = _MATMUL_REDUCE(a, b, bias, " ".join(kinds))
        return product, statistics.unbind()

    if Context.AUTOCAST in a.context and {a.dtype, b.dtype} <= {"float16", "bfloat16", "float32"}:
        a, b = (dataclasses.replace(each, dtype="float16") for each in (a, b))
    check_operands(a, b, bias, kinds)
    return call
