"""Reductions across the lanes of a warp."""

from tilefold.language._builder import get_launch_builder
from tilefold.language._casts import get_dtype, read, to_element
from tilefold.language._expr import Expr, Scalar


def _reduce_across_warp(kind: str, value: Scalar) -> Expr:
    builder = get_launch_builder(f"T.warp_reduce_{kind}")
    value = read(value)
    mine = to_element(value, get_dtype(value))
    total = Expr(mine.dtype)
    builder.perform(
        f"tile.warp_reduce {kind} ", mine, f" : {mine.dtype.element_type}", result=total
    )
    return total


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
