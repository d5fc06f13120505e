"""Sorts and selections, of tiles and of whole tensors."""

from tilefold.language._assertions import device_assert
from tilefold.language._builder import get_kernel_builder
from tilefold.language._diagnostics import error
from tilefold.language._fusions import select_whole
from tilefold.language._indices import to_static
from tilefold.language._memory import to_region
from tilefold.language._operands import (
    fit_results,
    fit_sources,
    list_operands,
    list_types,
    skip_points,
    to_sources,
)


def _sort(
    construct: str, src: object, values: object, positions: object, dim: int, *, descending: bool
) -> None:
    builder = get_kernel_builder(construct)
    sources = to_sources([src], construct)
    dests = [to_region(each, construct) for each in (values, positions) if each is not None]
    rank, dim = len(sources[0].extents), to_static(dim, "dim")
    if not -rank <= dim < rank:
        raise error(f"{construct}: dim {dim} is out of range for rank {rank}")
    (source,), outline = fit_sources(sources, skip_points(sources[0], [dim]), dests, False)
    rank, (dim,) = len(source.extents), outline.dims
    with fit_results(dests, outline.list_shapes(is_reduced=False)) as outputs:
        if any(len(each.extents) != rank for each in outputs):
            raise error(f"{construct} needs destinations of its source's rank, {rank}")
        length, count = source.extents[dim], outputs[0].extents[dim]
        if (
            construct == "T.sort"
            and isinstance(length, int)
            and isinstance(count, int)
            and count != length
        ):
            raise error(f"T.sort of {length} elements needs room for as many, but found {count}")
        if builder.get_enclosing("launch") is None:
            select_whole(construct, source, outputs, dim % rank, descending=descending)
            return
        if construct == "T.topk" and not (isinstance(length, int) and isinstance(count, int)):
            device_assert(count <= length, "T.topk: k is larger than the length of a row")
        builder.perform(
            *("tile.sort ", source, " into ", *list_operands(outputs), f" dim {dim}"),
            *(" descending" * descending, " : ", *list_types([source, *outputs])),
        )


def sort(
    src: object,
    dst: object = None,
    positions: object = None,
    dim: int = -1,
    descending: bool = False,
) -> None:
    """Sort along a dimension, in place unless there is a `dst`. Equal elements keep their order."""
    _sort("T.sort", src, src if dst is None else dst, positions, dim, descending=bool(descending))


def topk(
    src: object, values: object, positions: object = None, dim: int = -1, largest: bool = True
) -> None:
    """Take the largest elements along a dimension, in order: as many as `values` has room for."""
    if values is None:
        raise error("T.topk takes a buffer or a slice of one for the values, but found None")
    _sort("T.topk", src, values, positions, dim, descending=bool(largest))
