"""Reductions that each thread does alone, in a serial loop."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilefold.language._allocation import alloc_var
from tilefold.language._arithmetic import logical_and, logical_or, select
from tilefold.language._copies import walk, walk_in_order
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import DType, promote, widen
from tilefold.language._folds import FOLDS
from tilefold.language._indices import format_shape
from tilefold.language._memory import Region, to_region
from tilefold.language._views import clip_length


def _test_each(construct: str, operand: object, start: bool, join: Callable[..., Any]) -> Any:
    region = to_region(operand, construct)
    result = alloc_var("bool", start)
    for place in walk_in_order(region):
        result.write(join(result, region.array.load(place)))
    return result.read()


def any_of(buffer: object) -> Any:
    """Whether any element is not 0. Each thread reads them all, so keep it to a few."""
    return _test_each("T.any_of", buffer, False, logical_or)


def all_of(buffer: object) -> Any:
    """Whether no element is 0. Each thread reads them all, so keep it to a few."""
    return _test_each("T.all_of", buffer, True, logical_and)


def _check_options(kind: str, options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        fits = name == "nan_propagate" and (not value or kind in ("max", "min", "absmax"))
        if not fits and name != "accum_dtype":
            raise error(f"'{kind}' has no option '{name}'")


def _match_kept_dims(source: Region, dest: Region, dims: list[int]) -> dict[int, int]:
    """Map each dimension of the source that is not reduced to that of the destination."""
    rank = len(source.extents)
    if not all(-rank <= dim < rank for dim in dims):
        raise error(f"dim {dims} is out of range for shape {format_shape(source.extents)}")
    kept = [dim for dim in range(rank) if dim not in dims and dim - rank not in dims]
    places = {dim: dim if len(dest.extents) == rank else n for n, dim in enumerate(kept)}
    expected = [1] * max(len(dest.extents), len(kept))
    for dim, dest_dim in places.items():
        expected[dest_dim] = int(source.extents[dim])
    if expected != list(map(int, dest.extents)):
        raise error(
            f"reducing {format_shape(source.extents)} along dim {dims} gives shape "
            f"{format_shape(expected)}, but {dest!r} is {format_shape(dest.extents)}"
        )
    return places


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
    if source.array.space != "local" or dest.array.space != "local":
        raise error("a local buffer can only be reduced into another local buffer or a variable")
    _check_options(kind, options)
    kept, rank = _match_kept_dims(source, dest, dims), len(source.extents)
    lengths = {
        dim: clip_length(source.origin[dim], source.extents[dim], source.array.extents[dim])
        for dim in range(rank)
        if dim not in kept
    }

    dtype = widen(promote(source.dtype, dest.dtype)) if source.dtype.is_float else widen(dest.dtype)
    dtype = DType(options.get("accum_dtype") or dtype)
    for outer in walk([source.extents[dim] for dim in kept], source):
        place = list(dest.origin)
        for dest_dim, index in zip(kept.values(), outer, strict=True):
            place[dest_dim] += index
        total = alloc_var(dtype, fold.get_identity(dtype) if clear else dest.array.load(place))
        for inner in walk(list(lengths.values()), source):
            offsets = dict(zip((*kept, *lengths), (*outer, *inner), strict=True))
            element = source.array.load([source.origin[dim] + offsets[dim] for dim in range(rank)])
            value, old = fold.map(element, dtype), total.read()
            result = fold.combine(old, value)
            if options.get("nan_propagate") and dtype.is_float:
                result = select((old != old) | (value != value), old + value, result)
            total.write(result)
        dest.array.store(place, total)
