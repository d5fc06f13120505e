"""Reductions and softmaxes of rows of which only the first `lengths` elements count."""

import math
from typing import Any

from tilefold.formula import TracedArray
from tilefold.formula._arithmetic import convert
from tilefold.formula._array import autocast
from tilefold.formula._graph import broadcast, check, make_literal, make_positions
from tilefold.formula._views import regroup
from tilefold.language._dtypes import DType, get_limits, widen
from tilefold.ops._checks import (
    choose_float_dtype,
    read_array,
    read_axis,
    read_correction,
    read_flag,
    read_indices,
    spread_over_rows,
)
from tilefold.ops._dispatch import Array, op
from tilefold.ops._elementwise import maximum, where
from tilefold.ops._kinds import choose_dtype, reduce, take_root


def read_lengths(name: str, x: TracedArray, lengths: Any, axis: int) -> tuple[Any, Any]:
    """Return them with extent 1 along `axis`, and which elements count."""
    given = read_indices(name, "lengths", lengths).node
    counts = TracedArray(spread_over_rows(name, "lengths", given, x.node.dims, axis))
    holds = (counts >= 0) & (counts <= x.shape[axis])
    message = f"{name}: lengths must lie from 0 to the length of a row"
    counts = TracedArray(check(counts.node, holds.node, message))
    return counts, TracedArray(make_positions(x.node.dims, axis)) < counts


def fill_rest(x: TracedArray, counts: TracedArray, filler: float) -> TracedArray:
    held = widen(x.node.dtype)
    kept = where(
        counts, TracedArray(convert(x.node, held)), TracedArray(make_literal(filler, held))
    )
    return x.view_as(kept.node)


def _get_filler(name: str, dtype: DType) -> float:
    """Return an element that changes no result."""
    lowest, highest = (-math.inf, math.inf) if dtype.is_float else get_limits(dtype)
    fillers = {"prod": 1, "all": 1, "amax": lowest, "argmax": lowest, "logsumexp": lowest}
    return {**fillers, "amin": highest, "argmin": highest}.get(name, 0)


def _take_moments(
    x: TracedArray, name: str, dtype: Any, axis: int, lengths: Any, correction: Any
) -> list[TracedArray]:
    result = DType(choose_float_dtype(name, str(x.element_type), dtype))
    held = widen(x.element_type if x.element_type == "float64" else result)
    counts, mask = read_lengths(name, x, lengths, axis)
    x, counts = fill_rest(x.astype(held), mask, 0), counts.astype(held)
    found = [mean := reduce(x, "sum", None, axis, keepdim=True)[0] / counts]
    if name != "mean":
        squares = reduce(fill_rest(x - mean, mask, 0), "sum_square", None, axis, keepdim=True)[0]
        variance = squares / maximum(counts - read_correction(name, correction), 0)
        found = {
            "var": [variance],
            "std": [TracedArray(take_root(variance.node))],
            "var_mean": [variance, mean],
        }[name]
    return [TracedArray(convert(each.node, widen(result)), result) for each in found]


def _reduce(x: TracedArray, name: str, dtype: Any, axis: int, lengths: Any) -> TracedArray:
    if name == "logsumexp" and not x.element_type.is_float:
        x = x.astype(widen(choose_dtype(name, x, dtype)))
    counts, mask = read_lengths(name, x, lengths, axis)
    filler = _get_filler(name, x.element_type)
    if x.shape[axis] or name not in ("amax", "amin", "argmax", "argmin"):
        x = fill_rest(x, mask, filler)
    else:
        x = x.view_as(broadcast(make_literal(filler, widen(x.element_type)), counts.node.dims))
    (result,) = reduce(x, name, dtype, axis, keepdim=True)
    return where(counts > 0, result, -1) if name.startswith("arg") else result


@op
def reduce_with_lengths(
    x: Array, lengths: Array, name: str, dim: Any, keepdim: Any, correction: Any, dtype: Any
) -> list[Array]:
    (x,) = autocast(name, read_array(name, "x", x))
    dims = dim if isinstance(dim, tuple) else (-1 if dim is None else dim,)
    if len(dims) != 1:
        raise ValueError(f"{name}: expected one dim with lengths, found {dim}")
    axis = read_axis(name, dims[0], x.ndim)
    if name in ("mean", "var", "std", "var_mean"):
        results = _take_moments(x, name, dtype, axis, lengths, correction)
    else:
        results = [_reduce(x, name, dtype, axis, lengths)]
    if read_flag(name, "keepdim", keepdim):
        return results
    rows = [dim for at, dim in enumerate(x.node.dims) if at != axis]
    return [each.view_as(regroup(each.node, rows)) for each in results]
