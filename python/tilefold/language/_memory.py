"""Arrays, their elements and their slices, and the record of each access to them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, TypeAlias, TypeVar

from tilefold._arrays import MAX_RANK
from tilefold.language._builder import Builder, Key, Node, get_launch_builder, intern
from tilefold.language._diagnostics import Location, error
from tilefold.language._dtypes import DType
from tilefold.language._history import History, find_between
from tilefold.language._indices import (
    is_same,
    is_unit,
    list_indices,
    show_extents,
    to_index,
    to_term,
)
from tilefold.language._ir import Block, Condition, Op, find_used, quote
from tilefold.language._scalars import Expr, Index, Operand, Scalar, hold_as, is_scalar
from tilefold.language._terms import Term, walk

Space: TypeAlias = Literal["global", "shared", "local", "fragment"]
AccessKind: TypeAlias = Literal["load", "store", "atomic", "accumulate"]
_ADDRESS_SPACES = {"shared": "workgroup", "local": "private"}


def _spell(index: Index | None) -> str:
    """Write an extent, a stride or an offset as a type does."""
    return str(index) if isinstance(index, int) else "?"


def get_dense_strides(shape: Sequence[Index]) -> tuple[Index, ...]:
    return tuple(to_index(math.prod(shape[dim + 1 :])) for dim in range(len(shape)))


class _Tile:
    """Keeps Python from giving a constant for what NumPy would do to each element."""

    extents: tuple[Index, ...]
    __hash__ = object.__hash__

    @property
    def shape(self) -> tuple[Index, ...]:
        return show_extents(self.extents)

    def __eq__(self, other: object) -> bool:
        if is_scalar(other) or isinstance(other, _Tile | list | tuple):
            raise error(
                f"cannot compare all of {self!r} at once; compare its elements in T.Parallel, or "
                "test which buffer it is with 'is'"
            )
        return NotImplemented

    def __bool__(self) -> bool:
        raise error(
            f"{self!r} is not a condition; test an element, T.any_of or T.all_of, or whether it "
            "'is not None'"
        )

    def __iter__(self) -> Iterator[Any]:
        raise error(f"cannot iterate over {self!r}; loop over its indices")


class Array(_Tile, Node):
    """Memory with a shape: an argument, an allocation, or a view of one."""

    #: Whether ops can take it whole. Otherwise only its elements can be loaded and stored.
    is_operand = True
    #: Whether neighbours share a byte, and so are only stored together.
    is_paired = False

    def __init__(
        self, extents: Sequence[Index], dtype: DType, space: Space, source: "Array | None" = None
    ) -> None:
        # The parser would refuse the type, and it knows no line of the user's.
        if space == "fragment" and not 1 <= len(extents) <= MAX_RANK:
            raise error(f"a fragment has 1 to {MAX_RANK} dimensions, but found {len(extents)}")
        self.key = Key()
        self.extents = tuple(map(to_index, extents))
        self.dtype = dtype
        self.space = space
        #: The array that this one views.
        self.source = source
        #: The one that owns the memory.
        self.root: Array = source.root if source is not None else self
        #: The strides and the offset, unless it is dense.
        self.strided: tuple[Sequence[Index | None], Index | None] | None = None
        #: For a fragment, the layout that the user gave it.
        self.layout: str | None = None
        #: For one from `T.alloc_reducer`, its kind.
        self.reducer: str | None = None
        #: How many statements have written a root.
        self.version = 0
        self._safe_values = History("the safe value of this buffer")
        #: Of a variable, what was stored last, and where.
        self._held: tuple[Term, Block] | None = None

    def get_strides(self) -> tuple[Index | None, ...]:
        return tuple(self.strided[0]) if self.strided else get_dense_strides(self.extents)

    def get_type(self) -> str:
        fields = ["x".join([*map(_spell, self.extents), self.dtype.element_type])]
        if self.space == "fragment":
            return f"!tile.fragment<{', '.join(fields + ([self.layout] if self.layout else []))}>"
        if self.strided:
            strides, offset = self.strided
            fields.append(f"strided<[{', '.join(map(_spell, strides))}], offset: {_spell(offset)}>")
        if self.space in _ADDRESS_SPACES:
            fields.append(f"#gpu.address_space<{_ADDRESS_SPACES[self.space]}>")
        return f"memref<{', '.join(fields)}>"

    def _get_safe_values(self, builder: Builder) -> History:
        if self._safe_values.is_empty():
            self._safe_values.restart(None, builder.root, 0)
        return self._safe_values

    def get_safe_value(self, builder: Builder) -> Scalar:
        """Return what a read outside it gives, or None for 0."""
        value = self._get_safe_values(builder).read(builder.block)
        if value is None and self.source is not None:
            return self.source.get_safe_value(builder)
        return value

    def set_safe_value(self, builder: Builder, value: Scalar) -> None:
        self._get_safe_values(builder).write(value, builder.block, builder.locate().line)

    def load(self, indices: Sequence[Index], pad: Scalar = None) -> "Element":
        builder = get_launch_builder(f"a read of {self!r}")
        terms = tuple(map(to_term, indices))
        if held := self._find_held(builder, terms):
            return Element(held, self, indices)
        pad = self.get_safe_value(builder) if pad is None else pad
        padding: list[Any] = [] if pad is None else [" pad ", hold_as(pad, self.dtype)]
        place = intern(self.key, *(term.key for term in terms), *(p.key for p in padding[1:]))
        load = builder.loads.get(place)
        if load is None or not builder.find(load):
            load = builder.loads[place] = Load(self, terms)
            parts = ["tile.load ", self, *list_indices(terms), *padding, " : ", self.get_type]
            builder.define(load, builder.compute(*parts))
        element = Element(load, self, indices)
        self.record(builder, "load", terms, element)
        return element

    def is_variable(self, terms: Sequence[Term] = ()) -> bool:
        is_single = self.space == "local" and self.root is self and all(map(is_unit, self.extents))
        return is_single and all(term.get_number() == 0 for term in terms)

    def _find_held(self, builder: Builder, terms: Sequence[Term]) -> Term | None:
        """An index that passes through a variable can then be proved as one that does not."""
        if not (self._held and self.is_variable(terms)):
            return None
        term, block = self._held
        is_current = block.is_open and not find_between(builder.block, block, "loop", "parallel")
        return term if is_current else None

    def store(self, indices: Sequence[Index], value: Scalar) -> None:
        builder = get_launch_builder(f"a write to {self!r}")
        terms, element = tuple(map(to_term, indices)), hold_as(value, self.dtype)
        parts = ["tile.store ", element, ", ", self, *list_indices(terms), " : ", self.get_type]
        self.record(builder, "store", terms, element, builder.perform(*parts))
        if self.is_variable(terms):
            self._held = element.term, builder.block

    def encode(self, value: Scalar) -> Expr:
        """For one that `is_paired`. Return the bits of an element, in a byte."""
        raise NotImplementedError

    def store_pair(self, indices: Sequence[Index], first: Expr, second: Expr) -> None:
        """Store two encoded elements. The last index is even."""
        raise NotImplementedError

    def store_half(self, indices: Sequence[Index], code: Expr) -> None:
        """Store one encoded element, by reading and writing its byte."""
        raise NotImplementedError

    def record(
        self,
        builder: Builder,
        kind: AccessKind,
        indices: tuple[Term, ...] | None,
        value: Expr,
        op: Op | None = None,
    ) -> None:
        log = builder.get_state(AccessLog)
        location = op.location if op else builder.locate()
        access = Access(self, kind, indices, value, op, builder.block, location, len(log))
        access.version = self.root.version
        log.append(access)
        if kind != "load":
            self.root.version += 1
            self.root._held = None

    def __repr__(self) -> str:
        return f"'{self.name or self.root.name or 'buffer'}'"


_Array = TypeVar("_Array", bound=Array)


def allocate(builder: Builder, array: _Array) -> _Array:
    def get_text() -> str:
        return f"tile.alloc {quote(array.name or array.space)} : {array.get_type()}"

    builder.perform(get_text, result=array)
    return array


class Load(Term):
    def __init__(self, array: Array, indices: tuple[Term, ...]) -> None:
        super().__init__(array.dtype)
        self.array, self.operands = array, indices


class ThreadValue(Term):
    """What an atomic gives, which differs from thread to thread."""


class WarpValue(ThreadValue):
    """What a reduction over a warp gives."""


@dataclass(eq=False)
class Access:
    array: Array
    kind: AccessKind
    #: None for an op that takes a tile.
    indices: tuple[Term, ...] | None
    #: What it loads or stores.
    value: Expr
    #: None for the load of an element, which stays only if its value is used.
    op: Op | None
    block: Block
    location: Location
    #: Its place in the log.
    number: int
    #: That of the array, before it.
    version: int = 0
    #: Whether it is to one half of a byte, so that two iterations share its index by design.
    is_half: bool = False

    @property
    def writes(self) -> bool:
        return self.kind != "load"

    def get_conditions(self, within: Block, with_speculated: bool = False) -> list[Condition]:
        """Return what decides whether it runs, each time that `within` does."""
        return [
            condition
            for block in self.block.walk_outwards()
            if block.is_inside(within) and (with_speculated or block.kind != "speculated")
            for condition in block.conditions
            if condition.since <= self.number
        ]


class AccessLog(list[Access]):
    """Every access of a trace, in the order in which it is written."""

    def __init__(self, _: Builder) -> None:
        super().__init__()

    @staticmethod
    def keep_used(accesses: Sequence[Access], block: Block) -> list[Access]:
        """Leave out the loads that nothing in the block needs, such as one that names an origin."""
        used = find_used(block) if accesses else set()
        return [each for each in accesses if each.op or each.value.term.definition in used]

    @staticmethod
    def keep_written(accesses: Sequence[Access], block: Block) -> list[Access]:
        """Also keep the loads that stores are written with, so that `y[k] *= 0` is an update."""
        stored = (each.value for each in accesses if each.kind == "store")
        written = {load.key for load in list_reads(*stored)}
        used = set(AccessLog.keep_used(accesses, block))
        return [each for each in accesses if each in used or each.value.key in written]


class Element(Expr):
    """A value that was read from an array. It also names the place, as an origin or a target."""

    def __init__(self, term: Term, array: Array, indices: Sequence[Index]) -> None:
        super().__init__(term)
        self.array, self.indices = array, tuple(map(to_index, indices))
        self.version, self.is_moving = array.root.version, True


def list_reads(*values: Expr) -> list[Load]:
    """Return the loads that the values are written with, even those that a fold has dropped."""
    parts, seen = list(values), set(map(id, values))
    for part in parts:
        for operand in part.operands:
            if id(operand) not in seen:
                seen.add(id(operand))
                parts.append(operand)
    return [term for term in walk(part.term for part in parts) if isinstance(term, Load)]


class Region(_Tile):
    """A slice of an array. It has the array's rank: a single index leaves an extent of 1."""

    def __init__(
        self,
        array: Array,
        origin: Sequence[Index],
        extents: Sequence[Index],
        points: tuple[int, ...] = (),
    ) -> None:
        self.array, self.dtype = array, array.dtype
        self.origin, self.extents = tuple(map(to_index, origin)), tuple(map(to_index, extents))
        #: The dimensions that were given a single index.
        self.points = points

    def is_whole(self) -> bool:
        whole = (0,) * len(self.extents) + self.array.extents
        return all(map(is_same, (*self.origin, *self.extents), whole))

    def is_single(self) -> bool:
        return all(map(is_unit, self.extents))

    @property
    def data(self) -> NoReturn:
        raise error(f"a slice has no 'data'; take that of {self.array!r} itself")

    def __getitem__(self, subscript: object) -> NoReturn:
        raise error(f"a slice cannot be indexed; index {self.array!r} itself")

    def __repr__(self) -> str:
        return repr(self.array) if self.is_whole() else f"the slice of {self.array!r}"


class Ref(Operand):
    """A variable: reading its name loads it, and assigning to its name stores it.

    `T.alloc_var` gives one. A macro's parameter annotated `T.Ref` makes one of its argument.
    """

    def __init__(self, array: Array, indices: tuple[Index, ...]) -> None:
        self.array, self.indices = array, indices
        self.dtype = array.dtype

    def read(self) -> Element:
        return self.array.load(self.indices)

    def write(self, value: Scalar) -> None:
        self.array.store(self.indices, value)

    def __getitem__(self, index: Scalar) -> Element:
        self._check_index(index)
        return self.read()

    def __setitem__(self, index: Scalar, value: Scalar) -> None:
        self._check_index(index)
        self.write(value)

    def _check_index(self, index: Scalar) -> None:
        if not is_same(index, 0):
            raise error(f"the variable {self.array!r} has only the element 0")


class VectorBuffer:
    """A buffer whose elements are of a `VectorType`."""

    def fill(self, value: Any) -> None:
        raise NotImplementedError


def to_region(operand: object, construct: str) -> Region:
    """Take a buffer, a slice or one element as a slice."""
    if isinstance(operand, Region):
        return operand
    if isinstance(operand, Array):
        return Region(operand, (0,) * len(operand.extents), operand.extents)
    if isinstance(operand, Element | Ref):
        rank = len(operand.indices)
        return Region(operand.array, operand.indices, (1,) * rank, tuple(range(rank)))
    if isinstance(operand, VectorBuffer):
        raise error(f"{construct} does not take {operand!r}; give it a T.view of that as scalars")
    raise error(f"{construct} takes a buffer or a slice of one, but found {operand!r}")


def read_buffer_map(given: object, construct: str) -> list[tuple[Array, Any]]:
    if not isinstance(given, Mapping) or not all(isinstance(key, Array) for key in given):
        raise error(f"{construct} takes a dict whose keys are whole buffers, but found {given!r}")
    return list(given.items())


def check_current(source: object, construct: str) -> None:
    """Refuse an element that is read again as a tile, if it may no longer hold that value."""
    if isinstance(source, Element) and source.version != source.array.root.version:
        raise error(
            f"this element was read before {source.array!r} was last written, and {construct} "
            "would read it again; assign the value itself, or index the buffer here"
        )
