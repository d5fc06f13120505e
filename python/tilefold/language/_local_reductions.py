"""Reductions that each thread does alone, in a serial loop."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilefold.language._accumulators import FOLDS
from tilefold.language._allocation import alloc_var
from tilefold.language._arithmetic import if_then_else, logical_and, logical_or
from tilefold.language._buffers import Region, format_shape, to_region
from tilefold.language._casts import to_element
from tilefold.language._copies import walk
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import DType, promote, widen
from tilefold.language._loops import grid


def _test_each(construct: str, operand: object, start: bool, join: Callable[..., Any]) -> Any:
    region = to_region(operand, construct)
    result = alloc_var("bool", start)
    for offsets in grid(*region.shape):
        listed = offsets if isinstance(offsets, tuple) else (offsets,)
        result.write(
            join(result, region.buffer.load(list(map(operator.add, region.corner, listed))))
        )
    return result.read()


def any_of(buffer: object) -> Any:
    """Whether any element is not 0. Each thread reads them all, so keep it to a few."""
    return _test_each("T.any_of", buffer, False, logical_or)


def all_of(buffer: object) -> Any:
    """Whether no element is 0. Each thread reads them all, so keep it to a few."""
    return _test_each("T.all_of", buffer, True, logical_and)


def reduce_in_thread(
    sources: Sequence[Region],
    dests: Sequence[Region],
    kind: object,
    dims: list[int],
    clear: bool,
    options: Mapping[str, Any],
) -> None:
    """Reduce a thread's own buffer into another, by a serial loop."""
    if not isinstance(kind, str) or kind not in FOLDS or len(sources) + len(dests) != 2:
        raise unsupported(f"reductions of local buffers, other than {', '.join(FOLDS)}")
    (source,), (dest,), fold = sources, dests, FOLDS[kind]
    if source.buffer.space != "local" or dest.buffer.space != "local":
        raise error("a local buffer can only be reduced into another local buffer or a variable")
    rank = len(source.shape)
    if not all(-rank <= dim < rank for dim in dims):
        raise error(f"dim {dims} is out of range for shape {format_shape(source.shape)}")
    reduced = sorted({dim % rank for dim in dims})
    kept = [dim for dim in range(rank) if dim not in reduced]
    dest_dims = kept if len(dest.shape) == rank else list(range(len(kept)))
    expected = [1] * max(len(dest.shape), len(kept))
    for dim, dest_dim in zip(kept, dest_dims, strict=True):
        expected[dest_dim] = int(source.shape[dim])
    if expected != list(map(int, dest.shape)):
        raise error(
            f"reducing {format_shape(source.shape)} along dim {dims} gives shape "
            f"{format_shape(expected)}, but {dest!r} is {format_shape(dest.shape)}"
        )

    dtype = widen(promote(source.dtype, dest.dtype)) if source.dtype.is_float else widen(dest.dtype)
    dtype = DType(options.get("accum_dtype") or dtype)
    for outer in walk([source.shape[dim] for dim in kept], source):
        place = list(dest.corner)
        for dest_dim, index in zip(dest_dims, outer, strict=True):
            place[dest_dim] += index
        total = alloc_var(dtype, fold.get_identity(dtype) if clear else dest.buffer.load(place))
        for inner in walk([source.shape[dim] for dim in reduced], source):
            offsets = dict(zip(kept + reduced, (*outer, *inner), strict=True))
            element = source.buffer.load([source.corner[dim] + offsets[dim] for dim in range(rank)])
            value, old = fold.map(to_element(element, dtype)), total.read()
            result = fold.combine(old, value)
            if options.get("nan_propagate") and dtype.is_float:
                result = if_then_else((old != old) | (value != value), old + value, result)
            total.write(result)
        dest.buffer.store(place, total)
