"""Fits buffers and slices to the ops that take whole tiles."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from tilefold.language._allocation import alloc_fragment
from tilefold.language._copies import copy
from tilefold.language._diagnostics import error
from tilefold.language._ir import separate
from tilefold.language._memory import Array, Region, check_current, to_region
from tilefold.language._views import emit_slice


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


@contextlib.contextmanager
def fit_results(
    regions: Sequence[Region], ranks: Sequence[int], is_read: bool, is_written: bool = True
) -> Iterator[list[Array]]:
    """Give slices as operands of one of the `ranks`, by dropping dimensions with a single index."""
    operands: list[Array] = []
    staged = []
    for region in regions:
        if is_written:
            check_result_type(region)
        rank = len(region.extents)
        excess = 0 if rank in ranks and not region.points else rank - max(min(ranks), 1)
        dropped = region.points[:excess] if 0 < excess <= len(region.points) else ()
        shape = [extent for dim, extent in enumerate(region.extents) if dim not in dropped]
        if dropped and region.array.space == "fragment":
            operands.append(alloc_fragment(shape, region.dtype))
            operands[-1].name = region.array.name
            staged.append((operands[-1], region))
            if is_read:
                copy(region, operands[-1])
        else:
            operands.append(emit_slice(region, dropped))
    yield operands
    for region in regions if is_written else ():
        region.array.root.version += 1
    for operand, region in staged if is_written else ():
        copy(operand, region)


def fit_sources(
    sources: Sequence[Region], dims: list[int], dests: Sequence[Region], lost: int
) -> tuple[list[Array], list[int]]:
    """Give slices as operands, less the single indices that the destination has no room for.

    A result has `lost` fewer dimensions than its source. Also return `dims`, counted again.
    """
    rank = len(sources[0].extents)
    reduced = {dim % rank for dim in dims if -rank <= dim < rank}
    spare = [
        dim
        for dim in range(rank)
        if dim not in reduced and all(dim in each.points for each in sources)
    ]
    excess = rank - lost - len(dests[0].extents) if dests else 0
    can_drop = len(reduced) == len(dims) and all(each.array.space != "fragment" for each in sources)
    dropped = spare[:excess] if can_drop and excess > 0 else []
    if dropped:
        dims = [dim % rank - sum(each < dim % rank for each in dropped) for dim in dims]
    return [emit_slice(source, dropped) for source in sources], dims
