"""Chooses which extents a kernel is compiled for. The rest come with each call."""

import math
from collections.abc import Container, Sequence

from tilefold.formula._declarations import sort_by_stride
from tilefold.formula._extents import Dim, Extent, find_counts, make_static
from tilefold.formula._graph import Kind, Node, list_all_extents
from tilefold.formula._libraries import ArrayType

#: Rows up to this long share a warp, and their exact length decides how.
MAX_SHORT_EXTENT = 256
#: So few rows take as long as a launch does, even if each is padded to twice that length.
_FEW_ROWS = 4096


def _get_roots(dims: Sequence[Dim]) -> set[Extent]:
    return {extent.root for dim in dims for extent in dim}


def _list_inner_dims(node: Node, array: ArrayType, reduced: Sequence[set[Extent]]) -> list[Dim]:
    """Leave out those that count rows, such as the first two of (batch, tokens, width)."""
    along = [[at for at, dim in enumerate(node.dims) if _get_roots([dim]) & s] for s in reduced]
    if array.is_contiguous:
        first = max((dims[0] for dims in along if dims), default=len(node.dims) - 1)
        return list(node.dims[max(first, 1) :])
    outer = sort_by_stride(array)[-1:] + ([] if any(0 in dims for dims in along) else [0])
    return [dim for at, dim in enumerate(node.dims) if at not in outer]


def _has_few_rows(argument: Node, array: ArrayType, inner: set[Extent]) -> bool:
    """Whether its only inner extent is the length of its rows, and those are few.

    A square would be padded along both sides.
    """
    return (
        array.is_contiguous
        and inner == _get_roots(argument.dims[-1:])
        and inner.isdisjoint(_get_roots(argument.dims[:-1]))
        and math.prod(array.shape[:-1]) <= _FEW_ROWS
    )


def choose_static_extents(
    nodes: Sequence[Node],
    arguments: Sequence[Node],
    types: Sequence[ArrayType],
    steady: Container[int],
) -> None:
    """Besides those that views have fixed, these are those of no argument, and some inner ones.

    An inner one is fixed if it is short, or one of the sizes that the caller knows to be `steady`.
    """
    spans = [_get_roots(argument.dims) for argument in arguments]
    given = set().union(*spans)
    spans = [{extent for extent in span if extent.size != 1} for span in spans]
    given |= find_counts(list_all_extents(nodes), given).keys()
    for node in nodes:
        make_static(_get_roots(node.dims) - given)

    reductions = [node for node in nodes if node.kind is Kind.REDUCTION]
    reduced = [_get_roots([n.operands[0].dims[at] for at in n.detail.dims]) for n in reductions]
    is_flat = all(each.is_contiguous for each in types) and all(
        node.dims == () or node.shape == arguments[0].shape for node in nodes
    )
    if is_flat and not reductions:
        return
    for argument, array, span in zip(arguments, types, spans, strict=True):
        # An array that is broadcast, as labels and weights are, does not tell what counts rows.
        if not any(span < other for other in spans):
            inner = _get_roots(_list_inner_dims(argument, array, reduced))
            make_static(extent for extent in inner if extent.size in steady)
            if _has_few_rows(argument, array, inner):
                continue
            make_static(extent for extent in inner if extent.size <= MAX_SHORT_EXTENT)
