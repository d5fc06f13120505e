"""The gradients of broadcasts, views and gathers."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tilefold import ops
from tilefold.formula import TracedArray
from tilefold.formula._extents import get_size
from tilefold.formula._folds import fold
from tilefold.formula._graph import Kind, Node, broadcast, make_literal, make_positions
from tilefold.formula._views import gather, permute, regroup
from tilefold.language._dtypes import int64

#: Gives one operand's share of a gradient. None stands for a share of zero.
Pullback: TypeAlias = Callable[[], TracedArray] | None


def expand(gradient: TracedArray, value: Node) -> TracedArray:
    """Give a gradient the whole shape of its value."""
    node = gradient.node
    is_whole = len(node.shape) == len(value.shape) and node.shape == value.shape
    return gradient if is_whole else TracedArray(broadcast(node, value.dims))


def add_up(terms: TracedArray, dims: Sequence[int]) -> TracedArray:
    """The sum along dimensions that stay, with extent 1."""
    if not dims:
        return terms
    return TracedArray(fold(terms.node, "sum", dims, terms.node.dtype, keepdim=True)[0])


def sum_to(gradient: TracedArray, value: Node, source: Node) -> TracedArray:
    """Add up over the dimensions along which `source` is broadcast to `value`."""
    extra = len(value.shape) - len(source.shape)
    padded = (1,) * extra + source.shape
    dims = [at for at, size in enumerate(value.shape) if size != 1 and padded[at] == 1]
    if not dims and gradient.ndim <= len(source.shape):
        return gradient
    total = add_up(expand(gradient, value), dims).node
    return TracedArray(regroup(total, total.dims[extra:]))


def pad(gradient: TracedArray, source: Node, axis: int, start: int, step: int) -> Any:
    """Undo a slice along one axis, with zeros for what it left out."""
    count = gradient.shape[axis]
    if not count:
        return TracedArray(make_literal(0, gradient.node.dtype))
    dims = [source.dims[at] if at == axis else dim for at, dim in enumerate(gradient.node.dims)]
    distance = TracedArray(make_positions(dims, axis)) - start
    distance = distance if step > 0 else -distance
    is_taken = (distance >= 0) & (distance < count * abs(step))
    if abs(step) > 1:
        is_taken, distance = is_taken & (distance % abs(step) == 0), distance // abs(step)
    if count == 1:
        return ops.where(is_taken, gradient, 0)
    return ops.where(is_taken, TracedArray(gather(gradient.node, axis, distance.node)), 0)


def _is_identity(index: Node, at: int, rank: int) -> bool:
    return index.kind is Kind.POSITION and len(index.dims) == rank - at


def scatter(
    gradient: TracedArray, source: Node, indices: Sequence[Node], *, are_distinct: bool = False
) -> TracedArray:
    """Undo a gather. `gradient` has its whole shape, and there is an index for each dimension."""
    rank, dtype = len(source.dims), gradient.node.dtype
    if 0 in gradient.shape or 0 in source.shape:
        return TracedArray(make_literal(0, dtype))
    axes = [
        at
        for at, x in enumerate(indices)
        if not _is_identity(x, at, rank) and source.shape[at] != 1
    ]
    if any(gradient.shape[at] != 1 for at in axes):
        return TracedArray(
            Node(Kind.SCATTER, dtype, source.dims, (gradient.node, *indices), are_distinct)
        )
    # With one element from each row, a comparison finds it.
    for axis in axes:
        index = indices[axis].operands[0] if indices[axis].kind is Kind.CHECKED else indices[axis]
        is_picked = TracedArray(make_positions(source.dims, axis)) == TracedArray(index)
        gradient = ops.where(is_picked, gradient, 0)
    dims = [at for at in range(rank) if source.shape[at] == 1 and gradient.shape[at] != 1]
    return add_up(gradient, dims)


def scatter_along(
    gradient: TracedArray, source: Node, axis: int, index: Node, *, are_distinct: bool = False
) -> TracedArray:
    indices = [
        index
        if at == axis
        else make_positions(source.dims, at)
        if get_size(dim) != 1
        else make_literal(0, int64)
        for at, dim in enumerate(source.dims)
    ]
    return scatter(gradient, source, indices, are_distinct=are_distinct)


def derive_view(node: Node, gradient: TracedArray) -> TracedArray:
    source = node.operands[0]
    if node.kind in (Kind.BROADCAST, Kind.CHECKED) or (
        not gradient.ndim and node.kind in (Kind.RESHAPE, Kind.PERMUTE)
    ):
        return gradient
    gradient = expand(gradient, node)
    match node.kind:
        case Kind.RESHAPE:
            return TracedArray(
                Node(Kind.RESHAPE, gradient.node.dtype, source.dims, (gradient.node,))
            )
        case Kind.PERMUTE:
            order = [node.detail.index(at) for at in range(len(node.dims))]
            return TracedArray(permute(gradient.node, order))
        case Kind.SLICE:
            for axis, (start, step) in enumerate(node.detail):
                if node.shape[axis] != source.shape[axis]:
                    gradient = pad(gradient, source, axis, start, step)
            return gradient
    return scatter(gradient, source, node.operands[1:])
