"""Tracks which extents of a trace are equal in every call, and which must be compiled in."""

import math
from collections.abc import Container, Iterable, Sequence
from typing import TypeAlias


class Extent:
    """A size. Those that the formula needs to be equal form a union-find class.

    Under PyTorch's tracers a size may be symbolic. Comparing it then guards the graph, and
    `int` or `range` fixes it.
    """

    __slots__ = ("_parent", "is_static", "offsets", "size")

    def __init__(self, size: int, *, is_static: bool = False) -> None:
        self.size = size
        self._parent = self
        #: Of a class, this is kept in its root.
        self.is_static = is_static or bool(size == 0)
        #: If it counts segments, the extent of their offsets, which is one more.
        self.offsets: Extent | None = None

    @property
    def root(self) -> "Extent":
        root = self._parent
        while root._parent is not root:
            root = root._parent
        self._parent = root
        return root

    def unite(self, other: "Extent") -> None:
        root, other = self.root, other.root
        other._parent = root
        root.is_static |= other.is_static


#: A dimension is a product of extents, outermost first: several after a reshape, and none for
#: a 1 that is the same in every call.
Dim: TypeAlias = tuple[Extent, ...]


def make_dim(size: int) -> Dim:
    """It is dynamic only if it comes to equal an argument's."""
    return () if size == 1 else (Extent(size),)


def count_segments(offsets: Dim) -> Dim:
    """It is dynamic if the offsets' extent is."""
    counted = make_dim(get_size(offsets) - 1)
    if counted and len(offsets) == 1:
        counted[0].offsets = offsets[0]
    else:
        make_static(offsets + counted)
    return counted


def find_counts(extents: Iterable[Extent], given: Container[Extent]) -> dict[Extent, Extent]:
    """Return the classes that count segments, each with the given or earlier one of its offsets."""
    counts: dict[Extent, Extent] = {}
    for extent in extents:
        source = extent.offsets and extent.offsets.root
        if source and extent.root not in given and (source in given or source in counts):
            counts.setdefault(extent.root, source)
    return counts


def make_argument_dims(shape: Sequence[int]) -> list[Dim]:
    """A 1 may count rows, and then needs no kernel of its own."""
    return [make_dim(n) if 0 < at == len(shape) - 1 else (Extent(n),) for at, n in enumerate(shape)]


def get_size(dim: Dim) -> int:
    return math.prod(extent.size for extent in dim)


def make_static(extents: Iterable[Extent]) -> None:
    for extent in extents:
        extent.root.is_static = True


def is_dynamic(dim: Dim) -> bool:
    return not all(extent.root.is_static for extent in dim)


def equate(first: Dim, second: Dim) -> None:
    """Record that two dimensions of one size are equal."""
    if [each.size for each in first] != [each.size for each in second]:
        make_static(first + second)
        return
    for a, b in zip(first, second, strict=True):
        a.unite(b)


def broadcast_dims(operands: Sequence[Sequence[Dim]]) -> tuple[Dim, ...]:
    dims: list[Dim] = [()] * max(map(len, operands), default=0)
    for operand in operands:
        for at, dim in enumerate(operand, len(dims) - len(operand)):
            smaller, larger = sorted(
                [dims[at], dim], key=lambda d: (bool(get_size(d) != 1), len(d))
            )
            if smaller and get_size(smaller) == get_size(larger):
                equate(smaller, larger)
            elif get_size(smaller) == 1:
                make_static(smaller)
            else:
                shapes = [str(tuple(map(get_size, each))) for each in operands if each]
                raise ValueError(f"shapes {' and '.join(shapes)} do not broadcast")
            dims[at] = larger
    return tuple(dims)
