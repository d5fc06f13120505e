"""Buffers, their elements and their slices."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NoReturn, TypeAlias

from tilefold._arrays import MAX_RANK
from tilefold.language import _affine
from tilefold.language._builder import Key, Node, find_builder, get_launch_builder, intern
from tilefold.language._casts import to_element, to_index
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import DType
from tilefold.language._expr import Expr, Index, Operand, Scalar
from tilefold.language._ir import Op, separate

Space: TypeAlias = Literal["global", "shared", "local", "fragment"]
_ADDRESS_SPACES = {"shared": "workgroup", "local": "private"}


def spell(index: Index | None) -> str:
    """Write an extent, a stride or an offset as a type does."""
    return str(index) if isinstance(index, int) else "?"


def format_shape(shape: Sequence[Index]) -> str:
    return "x".join(map(repr, shape)) or "()"


def read_shape(shape: Any) -> tuple[Index, ...]:
    extents = tuple(map(to_index, shape if isinstance(shape, Sequence) else [shape]))
    if any(isinstance(extent, int) and extent < 0 for extent in extents):
        raise error(f"an extent cannot be negative, but found {format_shape(extents)}")
    return extents


def get_dense_strides(shape: Sequence[Index]) -> tuple[Index, ...]:
    return tuple(math.prod(shape[dim + 1 :]) for dim in range(len(shape)))


def list_indices(indices: Sequence[Index]) -> list[Any]:
    return ["[", *separate([_affine.as_operand(index)] for index in indices), "]"]


class Buffer(Node):
    """An array in a kernel: an argument, or one that the kernel allocates."""

    def __init__(
        self, shape: Sequence[Index], dtype: DType, space: Space, root: "Buffer | None" = None
    ) -> None:
        # The parser would refuse the type, and it knows no line of the user's.
        if space == "fragment" and not 1 <= len(shape) <= MAX_RANK:
            raise error(f"a fragment has 1 to {MAX_RANK} dimensions, but found {len(shape)}")
        self.key = Key()
        self.shape = tuple(shape)
        self.dtype = dtype
        self.space = space
        #: The buffer whose memory this one views, or itself.
        self.root: Buffer = root or self
        #: The strides and the offset, unless it is dense.
        self.strided: tuple[Sequence[Index | None], Index | None] | None = None
        #: For a fragment, the layout that the user gave it.
        self.layout: str | None = None
        #: What a read outside it gives, unless that is 0.
        self.pad: Scalar = None
        #: For one from `T.alloc_reducer`, its kind.
        self.reducer: str | None = None

    @property
    def strides(self) -> tuple[Index | None, ...]:
        return tuple(self.strided[0]) if self.strided else get_dense_strides(self.shape)

    def scope(self) -> str:
        return "local.fragment" if self.space == "fragment" else self.space

    def get_type(self) -> str:
        fields = ["x".join([*map(spell, self.shape), self.dtype.element_type])]
        if self.space == "fragment":
            return f"!tile.fragment<{', '.join(fields + ([self.layout] if self.layout else []))}>"
        if self.strided:
            strides, offset = self.strided
            fields.append(f"strided<[{', '.join(map(spell, strides))}], offset: {spell(offset)}>")
        if self.space in _ADDRESS_SPACES:
            fields.append(f"#gpu.address_space<{_ADDRESS_SPACES[self.space]}>")
        return f"memref<{', '.join(fields)}>"

    def note_access(self, is_write: bool) -> None:
        get_launch_builder(f"a use of {self!r}").accesses.append((self.root, is_write))

    def load(self, indices: Sequence[Index], pad: Scalar = None) -> "Element":
        builder = get_launch_builder(f"a read of {self!r}")
        pad = self.pad if pad is None else pad
        padding = [] if pad is None else [" pad ", to_element(pad, self.dtype)]
        place = intern(self.key, *(_affine.as_operand(index).key for index in indices))
        self.note_access(is_write=False)
        if not padding and place in builder.loads:
            known: Element = builder.loads[place]
            return known
        element = Element(self, tuple(indices), place)
        parts = ["tile.load ", self, *list_indices(indices), *padding, " : ", self.get_type]
        builder.define(element, builder.compute(*parts))
        if not padding:
            builder.loads[place] = element
        return element

    def store(self, indices: Sequence[Index], value: Scalar) -> Op | None:
        self.note_access(is_write=True)
        parts = [to_element(value, self.dtype), ", ", self, *list_indices(indices)]
        builder = get_launch_builder(f"a write to {self!r}")
        return builder.perform("tile.store ", *parts, " : ", self.get_type)

    def __getitem__(self, subscript: Any) -> Any:
        place = self._read_subscript(subscript)
        return place if isinstance(place, Region) else self.load(place)

    def __setitem__(self, subscript: Any, value: Any) -> None:
        # Both are built on buffers, so the imports wait until here.
        from tilefold.language._copies import copy, fill
        from tilefold.language._updates import assign

        place = self._read_subscript(subscript)
        if not isinstance(place, Region):
            assign(self, place, value)
        elif isinstance(value, Buffer | Region):
            copy(value, place)
        else:
            fill(place, value)

    def _read_subscript(self, subscript: Any) -> "Region | tuple[Index, ...]":
        items = list(subscript) if isinstance(subscript, tuple | list) else [subscript]
        for position, item in enumerate(items):
            if item is Ellipsis:
                items[position : position + 1] = [slice(None)] * (len(self.shape) - len(items) + 1)
                break
        if len(items) != len(self.shape):
            raise error(
                f"{self!r} is {format_shape(self.shape)}, so it takes {len(self.shape)} "
                f"{'index' if len(self.shape) == 1 else 'indices'}, but found {len(items)}"
            )
        bounds = [_read_item(item, extent) for item, extent in zip(items, self.shape, strict=True)]
        corner = tuple(start for start, _ in bounds)
        if not any(isinstance(item, slice) for item in items):
            return corner
        points = [dim for dim, item in enumerate(items) if not isinstance(item, slice)]
        return Region(self, corner, tuple(extent for _, extent in bounds), tuple(points))

    def __iter__(self) -> Iterator[Any]:
        raise error(f"cannot iterate over {self!r}; loop over its indices")

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"'{self.name or self.root.name or 'buffer'}'"


def _read_position(given: Scalar, extent: Index) -> Index:
    """`-1` and `-1 - i` count from the end. `i - 1` never does, however few values `i` takes."""
    index = to_index(given)
    terms, offset = _affine.get_terms(index)
    is_negative = offset < 0 and all(factor < 0 <= atom.low for atom, factor in terms)
    return index + extent if is_negative else index


def _read_item(item: Any, extent: Index) -> tuple[Index, Index]:
    """Return the start and the length of one item of a subscript."""
    if not isinstance(item, slice):
        return _read_position(item, extent), 1
    if item.step is not None and not _affine.is_same(to_index(item.step), 1):
        raise unsupported("a slice with a step")
    start = 0 if item.start is None else _read_position(item.start, extent)
    stop = extent if item.stop is None else _read_position(item.stop, extent)
    length = stop - start
    return start, max(length, 0) if isinstance(length, int) else length


class Element(Expr):
    """A value that was read from a buffer. It also names the place, as a corner or a target."""

    def __init__(self, buffer: Buffer, indices: tuple[Index, ...], place: Key) -> None:
        super().__init__(buffer.dtype)
        self.buffer, self.indices, self.place = buffer, indices, place
        self.depend_on(tuple(index for index in indices if isinstance(index, Expr)))


class Region:
    """A slice of a buffer. It has the buffer's rank: a single index leaves an extent of 1."""

    def __init__(
        self,
        buffer: Buffer,
        corner: tuple[Index, ...],
        shape: tuple[Index, ...],
        points: tuple[int, ...] = (),
    ) -> None:
        self.buffer, self.corner, self.shape = buffer, corner, shape
        self.dtype = buffer.dtype
        #: The dimensions that were given a single index.
        self.points = points

    def is_whole(self) -> bool:
        pairs = zip((*self.corner, *self.shape), self._get_whole(), strict=True)
        return all(_affine.is_same(a, b) for a, b in pairs)

    def _get_whole(self) -> tuple[Index, ...]:
        return (0,) * len(self.shape) + self.buffer.shape

    def __getitem__(self, subscript: object) -> NoReturn:
        raise error(f"a slice cannot be indexed; index {self.buffer!r} itself")

    def __repr__(self) -> str:
        return repr(self.buffer) if self.is_whole() else f"the slice of {self.buffer!r}"


class Ref(Operand):
    """A variable: reading its name loads it, and assigning to its name stores it.

    `T.alloc_var` gives one. A macro's parameter annotated `T.Ref` makes one of its argument.
    """

    def __init__(self, buffer: Buffer, indices: tuple[Index, ...]) -> None:
        self.buffer, self.indices = buffer, indices
        self.dtype = buffer.dtype

    def read(self) -> Element:
        return self.buffer.load(self.indices)

    def write(self, value: Scalar) -> None:
        self.buffer[self.indices] = value

    def __getitem__(self, index: Scalar) -> Element:
        self._check_index(index)
        return self.read()

    def __setitem__(self, index: Scalar, value: Scalar) -> None:
        self._check_index(index)
        self.write(value)

    def _check_index(self, index: Scalar) -> None:
        if not _affine.is_same(to_index(index), 0):
            raise error(f"the variable {self.buffer!r} has only the element 0")


def to_region(operand: object, construct: str) -> Region:
    """Take a buffer, a slice or one element as a slice."""
    if isinstance(operand, Region):
        return operand
    if isinstance(operand, Buffer):
        return Region(operand, (0,) * len(operand.shape), operand.shape)
    if isinstance(operand, Element | Ref):
        rank = len(operand.indices)
        return Region(operand.buffer, operand.indices, (1,) * rank, tuple(range(rank)))
    raise error(f"{construct} takes a buffer or a slice of one, but found {operand!r}")


def read_buffer_map(given: object, construct: str) -> list[tuple[Buffer, Any]]:
    if not isinstance(given, Mapping) or not all(isinstance(key, Buffer) for key in given):
        raise error(f"{construct} takes a dict whose keys are whole buffers, but found {given!r}")
    return list(given.items())


def annotate_safe_value(safe_value_map: Mapping[Buffer, Any]) -> None:
    """Set what later reads outside each buffer give, in place of 0."""
    for buffer, value in read_buffer_map(safe_value_map, "T.annotate_safe_value"):
        buffer.pad = value


def give_name(value: object, name: str) -> None:
    """Let diagnostics and generated code call a value by the first name that it is given."""
    node = value.buffer if isinstance(value, Ref) else value
    builder = find_builder()
    if not isinstance(node, Node) or node.name or name == "_" or builder is None:
        return
    node.name = name
    if (emitted := builder.find(node)) and not (isinstance(node, Expr) and node.low == node.high):
        emitted.name = emitted.name or name
