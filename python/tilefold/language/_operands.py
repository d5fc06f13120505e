"""Fits buffers and slices to the ops that take whole tiles."""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from tilefold.language._allocation import alloc_fragment
from tilefold.language._arithmetic import maximum, select
from tilefold.language._assertions import device_assert
from tilefold.language._builder import get_kernel_builder
from tilefold.language._copies import copy
from tilefold.language._diagnostics import error
from tilefold.language._indices import is_at_most, is_unit
from tilefold.language._ir import separate
from tilefold.language._memory import Array, Region, check_current, to_region
from tilefold.language._scalars import Index
from tilefold.language._views import clip_length, emit_slice

#: None stands for any extent.
_Shape: TypeAlias = Sequence[Index | None]


def to_regions(operands: object, construct: str) -> list[Region]:
    listed = operands if isinstance(operands, tuple | list) else [operands]
    if not listed:
        raise error(f"{construct} needs at least one buffer")
    return [to_region(operand, construct) for operand in listed]


def to_sources(operands: object, construct: str) -> list[Region]:
    for operand in operands if isinstance(operands, tuple | list) else [operands]:
        check_current(operand, construct)
    return to_regions(operands, construct)


def skip_points(source: Region, dims: list[int]) -> list[int]:
    """A dimension that was given a single index is counted again as NumPy does, without those."""
    rank = len(source.extents)
    sliced = [dim for dim in range(rank) if dim not in source.points]
    if len(dims) == 1 and -len(sliced) <= dims[0] < len(sliced) and dims[0] % rank in source.points:
        return [sliced[dims[0]]]
    return dims


def list_operands(buffers: Sequence[Array]) -> list[Any]:
    return separate([buffer] for buffer in buffers)


def list_types(buffers: Sequence[Array]) -> list[Any]:
    return separate([buffer.get_type] for buffer in buffers)


def check_result_type(region: Region) -> None:
    """An op would write it as the wider type that holds it, and not round."""
    if region.dtype.holder is not region.dtype:
        raise error(
            f"{region!r} is of {region.dtype}, which is only stored; T.copy the result to it"
        )


class Outline(NamedTuple):
    """What the results of an op are fitted to: its source's extents, and those it runs along."""

    extents: Sequence[Index]
    dims: list[int]

    def list_shapes(self, is_reduced: bool) -> list[_Shape]:
        """A reduction drops those dimensions or keeps them. Their extents are the op's to check."""
        rank = len(self.extents)
        along = {dim % rank for dim in self.dims if -rank <= dim < rank}
        kept = [None if dim in along else n for dim, n in enumerate(self.extents)]
        return [[n for n in kept if n is not None] or [1], kept] if is_reduced else [kept]


class _StandIn(NamedTuple):
    #: The fragment that holds a copy of a slice, if the slice itself will not do.
    staged: Array | None
    operand: Array


def _leave_out(extents: Sequence[Index], dropped: Collection[int]) -> list[Index]:
    return [extent for dim, extent in enumerate(extents) if dim not in dropped]


def _agrees(extents: Sequence[Index], shapes: Sequence[_Shape]) -> bool:
    """Whether one of the shapes has its extents of 1 in the same places."""
    return any(
        all(b is None or is_unit(a) == is_unit(b) for a, b in zip(extents, shape, strict=True))
        for shape in shapes
        if len(shape) == len(extents)
    )


def _list_droppings(region: Region, shapes: Sequence[_Shape]) -> Iterator[Sequence[int]]:
    """The extents of 1 that a result may do without. Leading single indices are the first to go."""
    rank, ranks = len(region.extents), [len(shape) for shape in shapes]
    excess = 0 if rank in ranks and not region.points else rank - min(ranks)
    yield region.points[:excess] if 0 < excess <= len(region.points) else ()
    units = [dim for dim, extent in enumerate(region.extents) if is_unit(extent)]
    for kept in ranks:
        yield from itertools.combinations(units, max(rank - kept, 0))


def _find_dropping(region: Region, shapes: Sequence[_Shape]) -> Sequence[int] | None:
    droppings = _list_droppings(region, shapes)
    return next((d for d in droppings if _agrees(_leave_out(region.extents, d), shapes)), None)


def _check_room(region: Region, extents: Sequence[Index], shapes: Sequence[_Shape]) -> None:
    """The op sees a slice cut to its buffer, and would only write what there is room for."""
    shape = next((each for each in shapes if len(each) == len(extents)), ())
    for room, count in zip(extents, shape, strict=False):
        if count is None or not is_unit(room) or is_at_most(count, 1):
            continue
        message = f"{region!r} has room for one result where there are several"
        if isinstance(count, int) and not region.is_whole():
            raise error(f"{message}; give a slice of {count} there")
        if not isinstance(count, int) and get_kernel_builder("an op").get_enclosing("launch"):
            device_assert(count <= 1, message)


def _stage(region: Region, dropped: Collection[int], added: Sequence[int] = ()) -> _StandIn:
    """For a fragment's slice that must drop extents of 1, or any slice that must gain some."""
    array = region.array
    # A bound of 1 would be taken for an extent to drop.
    pairs = zip(region.extents, array.extents, strict=True)
    bounds = _leave_out([n if isinstance(n, int) else maximum(m, 2) for n, m in pairs], dropped)
    lengths = list(map(clip_length, region.origin, region.extents, array.extents))
    extents = _leave_out(lengths, dropped)
    for dim in dropped:
        extents[0] = select(lengths[dim] > 0, extents[0], 0)
    for dim in added:
        bounds.insert(dim, 1)
        extents.insert(dim, 1)
    staged = alloc_fragment(bounds, region.dtype)
    staged.name = array.name
    # Also for a result, of which the op may write only a part.
    copy(region, staged)
    return _StandIn(staged, emit_slice(Region(staged, [0] * len(extents), extents)))


def _fit_result(region: Region, shapes: Sequence[_Shape]) -> _StandIn:
    dropped = _find_dropping(region, shapes)
    if dropped is None:
        units = [dim for dim, extent in enumerate(region.extents) if is_unit(extent)]
        long = _leave_out(region.extents, units)
        for shape in shapes if long and get_kernel_builder("an op").get_enclosing("launch") else ():
            added = [dim for dim, n in enumerate(shape) if n is not None and is_unit(n)]
            if added and all(n is not None for n in shape) and len(shape) - len(added) == len(long):
                return _stage(region, units, added)
        dropped = next(_list_droppings(region, shapes))
        _check_room(region, _leave_out(region.extents, dropped), shapes)
    return _drop(region, dropped)


def _drop(region: Region, dropped: Collection[int]) -> _StandIn:
    if dropped and region.array.space == "fragment":
        return _stage(region, dropped)
    return _StandIn(None, emit_slice(region, dropped))


@contextlib.contextmanager
def fit_results(
    regions: Sequence[Region], shapes: Sequence[_Shape], is_written: bool = True
) -> Iterator[list[Array]]:
    """Give slices as operands of one of the `shapes`, which may have other extents of 1."""
    for region in regions if is_written else ():
        check_result_type(region)
    fitted = [_fit_result(region, shapes) for region in regions]
    yield [each.operand for each in fitted]
    for region, (staged, _) in zip(regions, fitted, strict=True) if is_written else ():
        region.array.root.version += 1
        if staged is not None:
            copy(staged, region)


def fit_sources(
    sources: Sequence[Region], dims: list[int], dests: Sequence[Region], is_reduced: bool
) -> tuple[list[Array], Outline]:
    """Give slices as operands, less the extents of 1 that the destination has no place for."""
    extents = sources[0].extents
    rank = len(extents)
    along = {dim % rank for dim in dims if -rank <= dim < rank}
    if not dests or len(along) != len(dims) or any(len(each.extents) != rank for each in sources):
        return [emit_slice(source) for source in sources], Outline(extents, dims)

    def outline(dropped: Sequence[int]) -> Outline:
        counted = [dim % rank - sum(each < dim % rank for each in dropped) for dim in dims]
        return Outline(_leave_out(extents, dropped), counted if dropped else dims)

    def fits(dropped: Sequence[int]) -> bool:
        return _find_dropping(dests[0], outline(dropped).list_shapes(is_reduced)) is not None

    others = [dim for dim in range(rank) if dim not in along]
    units = [dim for dim in others if all(is_unit(each.extents[dim]) for each in sources)]
    points = [dim for dim in units if all(dim in each.points for each in sources)]
    excess = max(rank - len(dims) * is_reduced - len(dests[0].extents), 0)
    usual = [] if any(each.array.space == "fragment" for each in sources) else points[:excess]
    dropped = units if not fits(usual) and fits(units) else usual
    return [_drop(source, dropped).operand for source in sources], outline(dropped)
