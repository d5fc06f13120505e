"""Buffers as a kernel sees them: what their subscripts mean."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tilefold.language import _affine
from tilefold.language._arithmetic import maximum, select
from tilefold.language._builder import get_builder
from tilefold.language._copies import copy, fill
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import DType
from tilefold.language._indices import (
    format_shape,
    is_at_most,
    is_nonnegative,
    is_same,
    keep_past_the_end,
    to_affine,
    to_index,
)
from tilefold.language._memory import Array, Region, read_buffer_map
from tilefold.language._scalars import Expr, Index, Scalar, cast, read
from tilefold.language._static import StaticInt, is_written_negative


class Memory(NamedTuple):
    """A buffer's `data`. All that takes it is `T.Tensor`, to give another view."""

    buffer: "Buffer"


class Buffer(Array):
    """An array in a kernel: an argument, or one that the kernel allocates."""

    @property
    def strides(self) -> tuple[Index | None, ...]:
        return tuple(StaticInt(s) if isinstance(s, int) else s for s in self.get_strides())

    @property
    def data(self) -> Memory:
        return Memory(self)

    def scope(self) -> str:
        return "local.fragment" if self.space == "fragment" else self.space

    def __getitem__(self, subscript: Any) -> Any:
        place = self._read_subscript(subscript)
        return place if isinstance(place, Region) else self.load(place)

    def __setitem__(self, subscript: Any, value: Any) -> None:
        place = self._read_subscript(subscript)
        if not isinstance(place, Region):
            self.store(place, value)
        elif isinstance(value, Array | Region):
            copy(value, place)
        else:
            fill(place, value)

    def _read_subscript(self, subscript: Any) -> "Region | tuple[Index, ...]":
        items = list(subscript) if isinstance(subscript, tuple | list) else [subscript]
        rank = len(self.extents)
        for position, item in enumerate(items):
            if item is Ellipsis:
                items[position : position + 1] = [slice(None)] * (rank - len(items) + 1)
                break
        if len(items) != rank:
            raise error(
                f"{self!r} is {format_shape(self.extents)}, so it takes {rank} "
                f"{'index' if rank == 1 else 'indices'}, but found {len(items)}"
            )
        bounds = list(map(_read_item, items, self.extents))
        origin = tuple(start for start, _ in bounds)
        if not any(isinstance(item, slice) for item in items):
            return origin
        points = [dim for dim, item in enumerate(items) if not isinstance(item, slice)]
        return Region(self, origin, [extent for _, extent in bounds], tuple(points))


def _read_position(given: Scalar, extent: Index, is_bound: bool = False) -> Index:
    """`-1`, `-k` and `-1 - i` count from the end. `i - 1` never does, whatever `i` is."""
    value = read(given)
    if not is_written_negative(value):
        index = to_index(value)
        return keep_past_the_end(value, extent) if isinstance(index, int) else index
    if isinstance(value, Expr) and value.dtype.kind == "uint":
        value = cast(value, DType(value.dtype.removeprefix("u")))
    index = to_index(value)
    if is_nonnegative(index):
        return index
    from_end = index + extent
    if is_bound and not is_nonnegative(from_end):
        from_end = maximum(from_end, 0)
    return to_index(from_end if is_at_most(index, -1) else select(index < 0, from_end, index))


def _read_item(item: Any, extent: Index) -> tuple[Index, Index]:
    """Return the start and the length of one item of a subscript."""
    if not isinstance(item, slice):
        return _read_position(item, extent), 1
    if item.step is not None and not is_same(item.step, 1):
        raise unsupported("a slice with a step")
    # One element lies before the start as well as it would not be there, so it keeps its extent.
    for is_bound in (False, True):
        start = 0 if item.start is None else _read_position(item.start, extent, is_bound)
        stop = extent if item.stop is None else _read_position(item.stop, extent, is_bound)
        length = _measure(start, stop)
        if is_same(length, 1) and not (isinstance(start, int) and start < 0):
            break
    start = keep_past_the_end(start, extent)
    if isinstance(length, int):
        return start, max(length, 0)
    return start, _measure(start, keep_past_the_end(stop, extent))


def _measure(start: Index, stop: Index) -> Index:
    """`x[s : s + 8]` has 8 elements, also where `s + 8` would wrap."""
    difference = _affine.ignore_wrapping(_affine.subtract(to_affine(stop), to_affine(start)))
    return difference if isinstance(difference, int) else to_index(stop - start)


def annotate_safe_value(safe_value_map: Mapping[Buffer, Any]) -> None:
    """Set what later reads outside each buffer and its views give, in place of 0."""
    for buffer, value in read_buffer_map(safe_value_map, "T.annotate_safe_value"):
        buffer.set_safe_value(get_builder("T.annotate_safe_value"), read(value))
