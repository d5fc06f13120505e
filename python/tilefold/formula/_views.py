"""Reshapes, transpositions and indexing of nodes."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from tilefold._torch import is_symbolic
from tilefold.formula import _arithmetic
from tilefold.formula._extents import (
    Dim,
    Extent,
    broadcast_dims,
    get_size,
    make_dim,
    make_static,
)
from tilefold.formula._graph import Kind, Node, make_literal, make_positions, make_scalar, with_rule
from tilefold.formula._shapes import MAX_SHORT_EXTENT
from tilefold.language._dtypes import int64


def permute(x: Node, order: Sequence[int]) -> Node:
    if list(order) == sorted(order):
        return x
    return Node(Kind.PERMUTE, x.dtype, [x.dims[dim] for dim in order], (x,), tuple(order))


# Reshapes


def regroup(x: Node, dims: Sequence[Dim]) -> Node:
    """Only merge dimensions or only split them, those of extent 1 included."""
    return x if len(dims) == len(x.dims) else Node(Kind.RESHAPE, x.dtype, dims, (x,))


def _cut(dims: Sequence[Dim], sizes: Sequence[int]) -> list[list[Dim]] | None:
    """Return, for each size, the pieces of `dims` that make it up, if there are such pieces."""
    stack = [list(dim) for dim in dims]
    groups: list[list[Dim]] = []
    for size in reversed(sizes):
        pieces: list[Dim] = []
        while size > 1:
            extents, piece = stack[-1], list[Extent]()
            while extents and size > 1:
                extent = extents.pop()
                if size % extent.size:
                    if extent.size % size:
                        return None
                    make_static([extent])
                    extents.append(Extent(extent.size // size, is_static=True))
                    extent = Extent(size, is_static=True)
                piece.insert(0, extent)
                size //= extent.size
            pieces.insert(0, tuple(piece))
            if not extents:
                stack.pop()
        groups.insert(0, pieces)
    return groups


def _merge_changed_dims(x: Node, sizes: Sequence[int]) -> Node:
    """For a reshape such as (n, 6, 4) to (n, 4, 6), which no cuts and merges of extents give."""
    first = next(dim for dim, size in enumerate(sizes) if x.shape[dim] != size)
    make_static(extent for dim in x.dims[first:] for extent in dim)
    merged = (Extent(math.prod(x.shape[first:]), is_static=True),)
    return Node(Kind.RESHAPE, x.dtype, [*x.dims[:first], merged], (x,))


def reshape(x: Node, shape: Sequence[int]) -> Node:
    if len(shape) == len(x.shape) and tuple(shape) == x.shape:
        return x
    if 0 in shape:
        # Nothing reads an empty node.
        return Node(Kind.RESHAPE, x.dtype, map(make_dim, shape), (x,))
    make_static(extent for dim in x.dims for extent in dim if extent.size == 1)
    x = regroup(x, [dim for dim in x.dims if get_size(dim) != 1])
    sizes = [size for size in shape if size != 1]
    while (groups := _cut(x.dims, sizes)) is None:
        x = _merge_changed_dims(x, sizes)
    x = regroup(x, [piece for group in groups for piece in group])
    x = regroup(x, [sum(group, ()) for group in groups])
    dims = iter(x.dims)
    return regroup(x, [() if size == 1 else next(dims) for size in shape])


def read_shape(source: tuple[int, ...], given: Any) -> tuple[int, ...]:
    """Return the shape that a reshape names, with its -1 worked out."""
    sizes = given if isinstance(given, tuple | list) else [given]
    shape = tuple(size if is_symbolic(size) else read_index(size) for size in sizes)
    total, known = math.prod(source), math.prod(size for size in shape if size != -1)
    found = shape
    if shape.count(-1) == 1 and known:
        found = tuple(total // known if size == -1 else size for size in shape)
    if math.prod(found) != total or any(size < 0 for size in found):
        raise ValueError(f"an array of shape {source} cannot be reshaped to {shape}")
    return found


# Indexing


def read_index(value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"expected an integer, found {value!r}")
    return operator.index(value)


def gather(x: Node, axis: int, indices: Node) -> Node:
    """`indices` has the rank of `x`, or rank 0. One that is out of range gives any value."""
    others = [() if dim == axis else each for dim, each in enumerate(x.dims)]
    dims = broadcast_dims([others, indices.dims])
    operands = [
        indices if dim == axis else make_positions(x.dims, dim) if each else make_literal(0, int64)
        for dim, each in enumerate(x.dims)
    ]
    return Node(Kind.GATHER, x.dtype, dims, (x, *operands))


def _take_range(x: Node, axis: int, taken: range) -> Node:
    size = x.shape[axis]
    if taken == range(size):
        return x
    dims = list(x.dims)
    dims[axis] = dims[axis] if len(taken) == size else make_dim(len(taken))
    # A slice needs a static extent, which is worth avoiding for one element of a long row.
    if len(taken) == 1 and size > MAX_SHORT_EXTENT:
        return gather(x, axis, make_scalar(taken[0], int64))
    if len(taken) > 1 and taken.step < 0:
        steps = _arithmetic.multiply(make_positions(dims, axis), make_literal(taken.step, int64))
        picked = gather(x, axis, _arithmetic.add(steps, make_scalar(taken[0], int64)))
        return with_rule(picked, ("slice", axis, taken.start, taken.step), x)
    make_static(x.dims[axis] + dims[axis])
    windows = [(0, 1)] * len(dims)
    windows[axis] = taken.start, taken.step if len(taken) != 1 else 1
    return Node(Kind.SLICE, x.dtype, dims, (x,), tuple(windows))


def _expand_ellipsis(key: Any, rank: int) -> list[Any]:
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [at for at, item in enumerate(items) if item is Ellipsis]
    count = sum(item is not None for item in items) - len(ellipses)
    if len(ellipses) > 1:
        raise IndexError("an index can have only one ellipsis")
    if count > rank:
        raise IndexError(f"{count} indices are too many for an array of rank {rank}")
    at = ellipses[0] if ellipses else len(items)
    return [*items[:at], *[slice(None)] * (rank - count), *items[at + 1 :]]


def index(x: Node, key: Any) -> Node:
    """NumPy's basic indexing."""
    shape, axis = [], 0
    for item in _expand_ellipsis(key, len(x.dims)):
        if item is None:
            shape.append(1)
            continue
        size = get_size(x.dims[axis])
        if item == slice(None):
            shape.append(size)
            axis += 1
            continue
        if isinstance(item, slice):
            taken = range(size)[item]
            shape.append(len(taken))
        elif -size <= (position := read_index(item)) < size:
            taken = range(position % size, position % size + 1)
        else:
            raise IndexError(f"index {position} is out of range for dim {axis} of extent {size}")
        x = _take_range(x, axis, taken)
        axis += 1
    return reshape(x, shape)
