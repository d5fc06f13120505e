"""Reductions across the lanes of a warp."""

from tilefold.language._builder import get_launch_builder
from tilefold.language._dtypes import index_type, int64
from tilefold.language._memory import WarpValue
from tilefold.language._scalars import Expr, Scalar, get_dtype, hold_as, is_index, read


def _reduce_across_warp(kind: str, value: Scalar) -> Expr:
    builder = get_launch_builder(f"T.warp_reduce_{kind}")
    value = read(value)
    mine = hold_as(value, int64 if is_index(value) else get_dtype(value))
    total = WarpValue(mine.dtype)
    suffix = f" : {mine.dtype.element_type}"
    builder.perform(f"tile.warp_reduce {kind} ", mine, suffix, result=total)
    return hold_as(Expr(total), index_type, get_dtype(value)) if is_index(value) else Expr(total)


def warp_reduce_sum(value: Scalar) -> Expr:
    """Give every thread the sum of the values in its warp."""
    return _reduce_across_warp("sum", value)


def warp_reduce_max(value: Scalar) -> Expr:
    return _reduce_across_warp("max", value)


def warp_reduce_min(value: Scalar) -> Expr:
    return _reduce_across_warp("min", value)


def warp_reduce_bitand(value: Scalar) -> Expr:
    return _reduce_across_warp("bitand", value)


def warp_reduce_bitor(value: Scalar) -> Expr:
    return _reduce_across_warp("bitor", value)


def warp_reduce_bitxor(value: Scalar) -> Expr:
    return _reduce_across_warp("bitxor", value)
