"""Copies and fills of whole tiles."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilefold.compat._hints import takes_hints
from tilefold.language._arithmetic import ceildiv, logical_and, logical_or, minimum, select
from tilefold.language._assertions import device_assert
from tilefold.language._builder import Builder, get_launch_builder
from tilefold.language._diagnostics import error
from tilefold.language._indices import (
    format_shape,
    is_at_most,
    is_nonnegative,
    is_same,
    is_unit,
    keep_past_the_end,
    list_indices,
    to_index,
    to_term,
)
from tilefold.language._ir import Op
from tilefold.language._loops import grid
from tilefold.language._memory import (
    Array,
    Element,
    Load,
    Ref,
    Region,
    VectorBuffer,
    allocate,
    check_current,
    to_region,
)
from tilefold.language._parallel import ParallelLoop
from tilefold.language._scalars import Expr, Index, Scalar, hold_as, read

#: How many elements of a copy that may overlap itself wait in registers at once.
_STAGED_ELEMENTS = 1024


class _Axis(NamedTuple):
    """A dimension of a tile, and those that it runs along in the operands."""

    source_dim: int
    dest_dim: int


def _find_long_dims(shape: Sequence[Index]) -> list[int]:
    return [dim for dim, extent in enumerate(shape) if not is_unit(extent)]


def _lay_at_origin(tile: Sequence[Index], rank: int) -> dict[int, int] | None:
    """Map a tile's long dimensions to a buffer's trailing ones, as `tile.copy` does."""
    dims = list(range(len(tile)))
    for unit in [dim for dim in dims if is_unit(tile[dim])][: max(len(tile) - rank, 0)]:
        dims.remove(unit)
    if len(dims) > rank:
        return None
    return {dim: rank - len(dims) + n for n, dim in enumerate(dims) if not is_unit(tile[dim])}


def _grow_origin(origin: Region, tile: Region) -> Region:
    places = _lay_at_origin(tile.extents, len(origin.extents))
    if places is None:
        raise error(
            f"{tile!r} is {format_shape(tile.extents)}, which has too many dimensions to lie in "
            f"{origin.array!r}"
        )
    starts, extents = list(origin.origin), list(origin.extents)
    for dim, place in places.items():
        starts[place] = keep_past_the_end(starts[place], origin.array.extents[place])
        extents[place] = tile.extents[dim]
    return Region(origin.array, starts, extents)


def _pair_dims(source: Region, dest: Region) -> tuple[list[int], list[int]]:
    """Extents of 1 are left out. If one side then has more, slices pair as in NumPy."""
    ours, theirs = ([d for d in range(len(r.extents)) if d not in r.points] for r in (source, dest))
    long_dims = _find_long_dims(source.extents), _find_long_dims(dest.extents)
    if len(long_dims[0]) == len(long_dims[1]):
        return long_dims
    if len(ours) == len(theirs):
        pairs = [
            (a, b)
            for a, b in zip(ours, theirs, strict=True)
            if a in long_dims[0] or b in long_dims[1]
        ]
        return [a for a, _ in pairs], [b for _, b in pairs]
    if len(source.extents) == len(dest.extents):
        return (sorted({*long_dims[0], *long_dims[1]}),) * 2
    return long_dims


@dataclass
class Transfer:
    """Two slices whose elements are paired."""

    source: Region
    dest: Region
    axes: list[_Axis]

    @classmethod
    def pair(cls, src: object, dst: object, construct: str) -> "Transfer":
        """An element stands for the origin of a tile with the other operand's shape."""
        source, dest = to_region(src, construct), to_region(dst, construct)
        is_cut = isinstance(src, Region) and len(src.points) < len(src.extents)
        if isinstance(src, Element | Ref):
            source = _grow_origin(source, dest)
        elif isinstance(dst, Element | Ref):
            dest = _grow_origin(dest, source)
        ours, theirs = _pair_dims(source, dest)
        transfer = cls(source, dest, list(map(_Axis, ours, theirs)))
        is_sliced = is_cut or isinstance(dst, Region)
        if len(ours) != len(theirs) or any(
            a != b and not (is_sliced and transfer._has_lengths(axis, is_cut))
            for axis, (a, b) in zip(transfer.axes, transfer.get_extents(), strict=True)
            if isinstance(a, int) and isinstance(b, int)
        ):
            raise error(
                f"{construct} cannot pair {source!r}, which is {format_shape(source.extents)}, "
                f"with {dest!r}, which is {format_shape(dest.extents)}; for a part of a buffer, "
                "give a slice or the element at its origin"
            )
        return transfer

    def _has_lengths(self, axis: _Axis, is_cut: bool) -> bool:
        """Whether neither side has a single index there, nor is a whole source broadcast."""
        if axis.source_dim in self.source.points or axis.dest_dim in self.dest.points:
            return False
        return is_cut or not is_unit(self.source.array.extents[axis.source_dim])

    def get_extents(self) -> list[tuple[Index, Index]]:
        return [(self.source.extents[a], self.dest.extents[b]) for a, b in self.axes]

    def locate(self, indices: Sequence[Index]) -> tuple[list[Index], list[Index]]:
        """Return where an element of the tile is, in the source and in the destination."""
        source, dest = list(self.source.origin), list(self.dest.origin)
        for axis, index in zip(self.axes, indices, strict=True):
            source[axis.source_dim] += index
            dest[axis.dest_dim] += index
        return source, dest

    def is_shift(self) -> bool:
        """Whether both slices lie the same way in one array."""
        return self.source.array is self.dest.array and all(a == b for a, b in self.axes)

    def may_overlap(self) -> bool:
        """Whether an element may be written before it is read for another."""
        source, dest = self.source, self.dest
        if source.array.root is not dest.array.root or not self.axes:
            return False
        if source.array is not dest.array:
            return True
        # The source is read for the destination's length.
        reach = list(source.extents)
        for axis in self.axes:
            reach[axis.source_dim] = dest.extents[axis.dest_dim]
        sides = zip(source.origin, reach, dest.origin, dest.extents, strict=True)
        if any(is_at_most(a + m, b) or is_at_most(b + n, a) for a, m, b, n in sides):
            return False
        return not (self.is_shift() and all(map(is_same, source.origin, dest.origin)))


def is_inside(indices: Sequence[Index], shape: Sequence[Index]) -> Any:
    conditions = []
    for index, extent in zip(indices, shape, strict=True):
        conditions.append(is_nonnegative(index) or to_index(index) >= 0)
        conditions.append(is_at_most(index + 1, extent) or to_index(index) < extent)
    return logical_and(*conditions)


def _is_per_thread(*regions: Region) -> bool:
    is_local = any(region.array.space == "local" for region in regions)
    return is_local or bool(get_launch_builder("a loop").get_enclosing("parallel"))


def walk(
    extents: Sequence[Index], *regions: Region, by_digits: bool = False
) -> Iterator[Sequence[Index]]:
    """Trace a loop that the block shares, or that each thread runs whole for its own buffer."""
    if not extents and _is_per_thread(*regions):
        yield ()
        return
    is_local = any(region.array.space == "local" for region in regions)
    shared = ParallelLoop(extents or [1], is_users=False, by_digits=by_digits)
    for indices in grid(*extents) if is_local else shared:
        yield (indices if isinstance(indices, tuple) else (indices,))[: len(extents)]


def walk_region(region: Region) -> Iterator[list[Index]]:
    axes = [_Axis(dim, dim) for dim in _find_long_dims(region.extents)]
    transfer = Transfer(region, region, axes)
    for indices in walk([extent for extent, _ in transfer.get_extents()], region):
        yield transfer.locate(indices)[0]


def walk_in_order(region: Region) -> Iterator[list[Index]]:
    """Trace serial loops over all of a slice, which each thread runs whole."""
    for steps in grid(*region.extents):
        listed = steps if isinstance(steps, tuple) else (steps,)
        yield [start + step for start, step in zip(region.origin, listed, strict=True)]


def _has_own_op(*regions: Region) -> bool:
    builder = get_launch_builder("a copy or a fill")
    return all(each.array.is_operand for each in regions) and not builder.get_enclosing("parallel")


def _spell_copy(transfer: Transfer) -> list[Any] | None:
    """Return the operands of a `tile.copy` that does the transfer, if one can."""
    source, dest = transfer.source, transfer.dest
    is_in_order = transfer.axes == sorted(transfer.axes, key=lambda axis: axis.dest_dim)
    if not is_in_order or not all(is_same(a, b) for a, b in transfer.get_extents()):
        return None
    is_whole = [
        region.is_whole() and len(_find_long_dims(region.extents)) == len(transfer.axes)
        for region in (source, dest)
    ]
    if all(is_whole):
        return [source.array, " to ", dest.array] if _pairs_whole_buffers(transfer) else None
    tile = dest if is_whole[1] else source
    # The op drops the same extents of 1 for both operands: enough for the one of lower rank.
    room = min(len(source.extents), len(dest.extents))
    places = _lay_at_origin(tile.extents, room)
    parts: list[Any] = []
    for side, region in enumerate((source, dest)):
        parts += [" to "] * side + [region.array]
        if is_whole[side]:
            continue
        if places is None or not region.extents:
            return None
        dims = [place + len(region.extents) - room for place in places.values()]
        if dims != [axis[side] for axis in transfer.axes]:
            return None
        parts += list_indices(region.origin)
    if not any(is_whole):
        if not all(isinstance(extent, int) for extent in tile.extents):
            return None
        parts.append(f" shape {list(tile.extents)}")
    return parts


def _pairs_whole_buffers(transfer: Transfer) -> bool:
    """Whether `tile.copy` would. It may pair a run-time extent with a 1, as in `1 x n`, `n x 1`."""
    shapes = transfer.source.extents, transfer.dest.extents
    if all(isinstance(extent, int) for shape in shapes for extent in shape):
        return True
    layings = [_lay_at_origin(shape, min(map(len, shapes))) or {} for shape in shapes]
    return list(layings[0].values()) == list(layings[1].values())


def check_even_ends(transfer: Transfer, lengths: Sequence[Index]) -> None:
    """Refuse a slice of an array that `is_paired` unless it is whole bytes."""
    dest = transfer.dest
    if not transfer.axes or transfer.axes[-1].dest_dim != len(dest.extents) - 1:
        raise error(
            f"two elements of {dest.array!r} share a byte, so write an even number of a row"
        )
    is_aligned = logical_and(dest.origin[-1] % 2 == 0, lengths[-1] % 2 == 0)
    message = f"two elements of {dest.array!r} share a byte, so a slice must have even ends"
    if is_aligned is False:
        raise error(message)
    device_assert(is_aligned, message)


def store_pairs(
    transfer: Transfer, lengths: Sequence[Index], get_code: Callable[[list[Any]], Expr]
) -> None:
    """Fill a slice of an array that `is_paired`, from the bits of each element."""
    check_even_ends(transfer, lengths)
    _store_whole_bytes(transfer, lengths, get_code)


def _store_whole_bytes(
    transfer: Transfer, lengths: Sequence[Index], get_code: Callable[[list[Any]], Expr]
) -> None:
    dest = transfer.dest
    for *outer, pair in walk(
        [*lengths[:-1], lengths[-1] // 2], transfer.source, dest, by_digits=True
    ):
        first, second = ([*outer, 2 * pair + half] for half in (0, 1))
        dest.array.store_pair(transfer.locate(first)[1], get_code(first), get_code(second))


class _Copy:
    """One `T.copy`. What lies outside the source is `pad`, in the destination's type."""

    def __init__(self, builder: Builder, transfer: Transfer, pad: Scalar) -> None:
        self._builder, self._transfer = builder, transfer
        self._source, self._dest = transfer.source.array, transfer.dest.array
        if pad is None and (safe := self._source.get_safe_value(builder)) is not None:
            pad = hold_as(safe, self._source.dtype)
        self._pad = hold_as(0 if pad is None else pad, self._dest.dtype)
        #: The same in the source's type, which the dialect's ops take, if it survives that.
        self._source_pad = None if pad is None else self._narrow(read(pad))
        self._needs_select = pad is not None and self._source_pad is None

    def _narrow(self, pad: Any) -> Expr | None:
        if isinstance(pad, Expr) and pad.term.dtype is self._source.dtype:
            return pad
        narrowed = hold_as(self._pad, self._source.dtype)
        return narrowed if hold_as(narrowed, self._dest.dtype).key is self._pad.key else None

    def emit(self) -> None:
        transfer = self._transfer
        if self._dest.is_paired and not transfer.may_overlap():
            lengths = self._get_lengths()
            store_pairs(transfer, lengths, lambda at: self._dest.encode(self._load(at, lengths)))
            return
        dtype = self._dest.dtype
        converts = dtype is self._source.dtype or dtype is dtype.holder
        has_op = converts and not self._needs_select and _has_own_op(transfer.source, transfer.dest)
        if has_op and (operands := _spell_copy(transfer)):
            padding = [] if self._source_pad is None else [" pad ", self._source_pad]
            types = [" : ", self._source.get_type, ", ", self._dest.get_type]
            self._record(self._builder.perform("tile.copy ", *operands, *padding, *types))
        elif transfer.may_overlap():
            self._move(self._get_lengths())
        else:
            lengths = self._get_lengths()
            for indices in walk(lengths, transfer.source, transfer.dest):
                self._dest.store(transfer.locate(indices)[1], self._load(indices, lengths))

    def _record(self, op: Op) -> None:
        origins = tuple(map(to_term, (*self._transfer.source.origin, *self._transfer.dest.origin)))
        moved = Expr(Load(self._source, (*origins, self._pad.term)))
        self._source.record(self._builder, "load", None, moved, op)
        self._dest.record(self._builder, "store", None, moved, op)

    def _get_lengths(self) -> list[Index]:
        transfer, lengths = self._transfer, []
        for axis, (ours, theirs) in zip(transfer.axes, transfer.get_extents(), strict=True):
            # A fragment bounds the loop, which lets it stay in registers.
            if self._source.space == "fragment" and self._dest.space != "fragment":
                theirs = theirs if is_at_most(theirs, ours) else minimum(theirs, ours)
            room = self._dest.extents[axis.dest_dim]
            # So does a small buffer, whose slices may have to wait in registers.
            is_staged = isinstance(room, int) and not transfer.is_shift() and transfer.may_overlap()
            is_bounding = self._dest.space == "fragment" or is_staged
            if is_bounding and is_nonnegative(transfer.dest.origin[axis.dest_dim]):
                theirs = theirs if is_at_most(theirs, room) else minimum(theirs, room)
            lengths.append(to_index(theirs))
        return lengths

    def _load(self, indices: Sequence[Index], lengths: Sequence[Index]) -> Expr:
        place = self._transfer.locate(indices)[0]
        limits = zip(indices, lengths, self._transfer.get_extents(), strict=True)
        is_real = logical_and(
            *(is_at_most(length, ours) or index < ours for index, length, (ours, _) in limits),
            not self._needs_select or is_inside(place, self._source.extents),
        )
        value = hold_as(self._source.load(place, self._source_pad), self._dest.dtype)
        return hold_as(select(is_real, value, self._pad), self._dest.dtype)

    def _move(self, lengths: list[Index]) -> None:
        """Copy slices that may overlap, so that every element is read before it is overwritten."""
        transfer = self._transfer
        bounds = [max(to_term(length).high, 1) for length in lengths]
        # The fewest elements that can be stored.
        unit = 1
        if self._dest.is_paired:
            check_even_ends(transfer, lengths)
            unit, bounds[-1] = 2, bounds[-1] + bounds[-1] % 2
        is_per_thread = _is_per_thread(transfer.source, transfer.dest)
        if transfer.is_shift() and (is_per_thread or math.prod(bounds) > _STAGED_ELEMENTS):
            chunk = unit if is_per_thread else min(bounds[-1], _STAGED_ELEMENTS)
            return self._shift(lengths, chunk)
        if math.prod(bounds) >= 2**31:
            raise error(
                f"these slices of {self._dest!r} may overlap, and their size has no bound; copy "
                "through another buffer"
            )
        return self._stage([0] * len(lengths), lengths, bounds, lengths)

    def _shift(self, lengths: list[Index], chunk: int) -> None:
        """Go through the slices a piece at a time, starting at the end that is overwritten last."""
        runs_forwards: Any = True
        origins = zip(self._transfer.source.origin, self._transfer.dest.origin, strict=True)
        for ours, theirs in reversed(list(origins)):
            runs_forwards = logical_or(theirs < ours, logical_and(theirs == ours, runs_forwards))
        counts = [*lengths[:-1], to_index(ceildiv(lengths[-1], chunk))]
        for steps in grid(*counts):
            listed = steps if isinstance(steps, tuple) else (steps,)
            starts = [
                select(runs_forwards, k, n - 1 - k) for k, n in zip(listed, counts, strict=True)
            ]
            starts[-1] *= chunk
            ones = [1] * (len(lengths) - 1)
            piece = [*ones, 1 if chunk == 1 else minimum(lengths[-1] - starts[-1], chunk)]
            self._stage(starts, piece, [*ones, chunk], lengths)

    def _stage(
        self, starts: list[Any], piece: list[Any], bounds: list[int], lengths: list[Index]
    ) -> None:
        transfer = self._transfer
        space = "local" if _is_per_thread(transfer.source, transfer.dest) else "fragment"
        staged = allocate(self._builder, Array(bounds, self._dest.dtype, space))  # type: ignore[arg-type]
        staged.name, region = self._dest.root.name, to_region(staged, "T.copy")
        for indices in walk(piece, region):
            shifted = [start + index for start, index in zip(starts, indices, strict=True)]
            staged.store(indices, self._load(shifted, lengths))
        if self._dest.is_paired:
            part = Region(self._dest, transfer.locate(starts)[1], transfer.dest.extents)
            axes = [_Axis(dim, axis.dest_dim) for dim, axis in enumerate(transfer.axes)]
            back = Transfer(region, part, axes)
            _store_whole_bytes(back, piece, lambda at: self._dest.encode(staged.load(at)))
            return
        for indices in walk(piece, region):
            shifted = [start + index for start, index in zip(starts, indices, strict=True)]
            self._dest.store(transfer.locate(shifted)[1], staged.load(indices))


@takes_hints("copy")
def copy(src: object, dst: object, *, pad: Scalar = None) -> None:
    """Copy a tile and convert its type. An operand is a buffer, a slice, or the tile's origin.

    What lies outside the source gives `pad`, or else 0, and nothing is written outside the
    destination.
    """
    builder = get_launch_builder("T.copy")
    if isinstance(src, Element | Ref) and isinstance(dst, Element | Ref):
        value = hold_as(src, dst.dtype)
        if pad is not None:
            is_real = is_inside(src.indices, src.array.extents)
            value = select(is_real, value, hold_as(pad, dst.dtype))
        dst.array.store(dst.indices, value)
        return
    transfer = Transfer.pair(src, dst, "T.copy")
    if transfer.dest.is_single():
        check_current(src, "T.copy")
    _Copy(builder, transfer, pad).emit()


@takes_hints("transpose")
def transpose(src: object, dst: object) -> None:
    """Copy a buffer or a slice, with its last two dimensions exchanged."""
    builder = get_launch_builder("T.transpose")
    source, dest = to_region(src, "T.transpose"), to_region(dst, "T.transpose")
    ours, theirs = ([d for d in range(len(r.extents)) if d not in r.points] for r in (source, dest))
    theirs[-2:] = theirs[:-3:-1]
    transfer = Transfer(source, dest, list(map(_Axis, ours, theirs)))
    differs = (
        isinstance(a, int) and isinstance(b, int) and a != b for a, b in transfer.get_extents()
    )
    if not 2 <= len(ours) == len(theirs) or any(differs):
        raise error(
            f"T.transpose cannot turn {source!r}, which is {format_shape(source.extents)}, into "
            f"{dest!r}, which is {format_shape(dest.extents)}"
        )
    _Copy(builder, transfer, None).emit()


@takes_hints("fill")
def fill(buffer: object, value: Scalar) -> None:
    """Set every element of a buffer or a slice."""
    builder = get_launch_builder("T.fill")
    if isinstance(buffer, VectorBuffer):
        buffer.fill(value)
        return
    region = to_region(buffer, "T.fill")
    element, array = hold_as(value, region.dtype), region.array
    if region.is_whole() and _has_own_op(region):
        op = builder.perform("tile.fill ", array, " with ", element, " : ", array.get_type)
        array.record(builder, "store", None, element, op)
        return
    if array.is_paired:
        transfer = Transfer.pair(region, region, "T.fill")
        code = array.encode(element)
        store_pairs(transfer, [extent for extent, _ in transfer.get_extents()], lambda _: code)
        return
    for place in walk_region(region):
        array.store(place, element)


@takes_hints("clear")
def clear(buffer: object) -> None:
    """Set every element of a buffer or a slice to 0."""
    fill(buffer, 0)
