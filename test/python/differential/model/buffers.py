"""Buffers, their elements and slices, and what copies, reductions and scans do to them."""

import itertools
from typing import NamedTuple

import numpy as np

from generator.elements import convert
from generator.reference import UnpredictableError
from generator.rounding import sum_prefixes

from .scalars import FLOAT32, FLOAT64, TYPES, Scalar, as_scalar, extent

_COMBINES = {
    "sum": np.add,
    "max": np.fmax,
    "min": np.fmin,
    "bitand": np.bitwise_and,
    "bitor": np.bitwise_or,
    "bitxor": np.bitwise_xor,
}


class Buffer:
    def __init__(self, run, array, is_fragment=False):
        self.run, self.array, self.is_fragment = run, array, is_fragment
        self.type = TYPES[array.dtype.name]
        self.shape = tuple(map(extent, array.shape))
        self.safe_value = Scalar(0)
        self._skipped_arms = run.skipped_arms

    def holds(self, indices):
        return all(0 <= at < size for at, size in zip(indices, self.array.shape, strict=True))

    def load(self, indices):
        value = self.array[indices] if self.holds(indices) else self.safe_value.to(self.type)
        return Scalar(value, self.type, is_moving=True, place=Variable(self, indices))

    def store(self, indices, value):
        # An arm that is not chosen runs for its type alone, and changes only what it allocates.
        if self._skipped_arms < self.run.skipped_arms:
            self.run.reached.add(("at run time", "an effect that is not chosen"))
        elif self.holds(indices):
            self.array[indices] = as_scalar(value).to(self.type)

    def __getitem__(self, subscript):
        place = self._read_subscript(subscript)
        return place if isinstance(place, Slice) else self.load(place)

    def __setitem__(self, subscript, value):
        place = self._read_subscript(subscript)
        if not isinstance(place, Slice):
            self.store(place, value)
        elif isinstance(value, Buffer | Slice):
            copy(value, place)
        else:
            fill(place, value)

    def _read_subscript(self, subscript):
        items = subscript if isinstance(subscript, tuple) else (subscript,)
        places = [self._read_item(*pair) for pair in zip(items, self.array.shape, strict=True)]
        return Slice(self, places) if range in map(type, places) else tuple(places)

    def _read_item(self, item, size):
        if not isinstance(item, slice):
            return self._read_position(item, size)
        start = 0 if item.start is None else self._read_position(item.start, size, True)
        stop = size if item.stop is None else self._read_position(item.stop, size, True)
        return range(start, stop)

    def _read_position(self, given, size, is_bound=False):
        given, what = as_scalar(given), "a bound" if is_bound else "an index"
        at = int(given.as_signed() if given.is_negative else given)
        if at < 0 and given.is_negative:
            self.run.reached.add(("at run time", f"{what} from the end"))
            return max(at + size, 0) if is_bound else at + size
        if not 0 <= at < size + is_bound:
            where = "before the start" if at < 0 else "past the end"
            self.run.reached.add(("at run time", f"{what} {where}"))
        return at


class Variable(NamedTuple):
    """What `T.alloc_var` gives, or an element that a macro takes as a `T.Ref`."""

    buffer: Buffer
    indices: tuple

    def load(self):
        return self.buffer.load(self.indices)

    def store(self, value):
        self.buffer.store(self.indices, value)


class Slice(NamedTuple):
    buffer: Buffer
    #: A range or one index for each dimension.
    items: list

    def get_lengths(self):
        return [len(item) for item in self.items if isinstance(item, range)]

    def locate(self, offsets):
        steps = iter(offsets)
        return tuple(at.start + next(steps) if isinstance(at, range) else at for at in self.items)

    def clip(self):
        """A view with the buffer's rank. It is empty if it starts before the buffer does."""
        spans = [at if isinstance(at, range) else range(at, at + 1) for at in self.items]
        cuts = [slice(at.start, at.stop) if at and at.start >= 0 else slice(0) for at in spans]
        return self.buffer.array[tuple(cuts)]


def _as_slice(operand, lengths=()):
    """An element is the origin of a tile with these lengths, along the trailing dimensions."""
    if isinstance(operand, Buffer):
        return Slice(operand, list(map(range, operand.array.shape)))
    if isinstance(operand, Slice):
        return operand
    buffer, origin = operand.place
    lead = len(origin) - len(lengths)
    spans = [range(at, at + length) for at, length in zip(origin[lead:], lengths, strict=True)]
    return Slice(buffer, [*origin[:lead], *spans])


def _list_offsets(lengths):
    return list(itertools.product(*map(range, lengths)))


def _drop_units(lengths):
    return [length for length in lengths if length != 1]


def copy(src, dst, pad=None):
    source = _as_slice(src, _as_slice(dst).get_lengths())
    dest = _as_slice(dst, source.get_lengths())
    available, lengths = source.get_lengths(), dest.get_lengths()
    if available != lengths and _drop_units(available) == _drop_units(lengths):
        raise UnpredictableError("a row pairs with a column where both lengths are static")
    if source.buffer.is_fragment and not dest.buffer.is_fragment:
        lengths = list(map(min, available, lengths))

    def read(offsets):
        at = source.locate(offsets)
        if all(map(int.__lt__, offsets, available)) and source.buffer.holds(at):
            return source.buffer.load(at)
        return source.buffer.type(source.buffer.safe_value) if pad is None else pad

    values = {dest.locate(offsets): read(offsets) for offsets in _list_offsets(lengths)}
    for at, value in values.items():
        dest.buffer.store(at, value)


def fill(buffer, value):
    dest = _as_slice(buffer)
    for offsets in _list_offsets(dest.get_lengths()):
        dest.buffer.store(dest.locate(offsets), value)


def _get_identity(kind, type):
    if kind in ("max", "min"):
        lowest, highest = (-np.inf, np.inf) if type.is_float else type.element.limits
        return lowest if kind == "max" else highest
    return Scalar(-1 if kind == "bitand" else 0).to(type)


def _combine_prefixes(kind, rows, types, first=None):
    """The reductions of each row's first 0, 1, 2... elements, in the type of the destination."""
    type = types[-1]
    if any(each.is_float for each in types):
        type = FLOAT64 if FLOAT64 in types else FLOAT32
    shape = (*rows.shape[:-1], 1)
    first = np.full(shape, _get_identity(kind, type), type.dtype) if first is None else first
    terms = np.concatenate([convert(a, type.element) for a in (first.reshape(shape), rows)], -1)
    if kind == "sum" and type.is_float and terms.size:
        flat = terms.reshape(-1, terms.shape[-1]).astype(np.float64)
        if sum_prefixes(flat, type.element)[1].any():
            raise UnpredictableError("a sum that depends on its order")
    return convert(_COMBINES[kind].accumulate(terms, -1, type.dtype), types[-1].element)


def reduce(kind, buffer, out, dim=-1, clear=True):
    source, dest = _as_slice(buffer), _as_slice(out)
    rows, results = np.moveaxis(source.clip(), int(dim), -1), dest.clip()
    types = source.buffer.type, dest.buffer.type
    prefixes = _combine_prefixes(kind, rows, types, None if clear else results)
    results[...] = prefixes[..., -1].reshape(results.shape)


def scan(kind, src, dst=None, dim=None, reverse=False, exclusive=False):
    source, dest = _as_slice(src), _as_slice(src if dst is None else dst)
    if dim is None:
        dim = list(map(type, source.items)).index(range)
    step = -1 if reverse else 1
    rows, results = (np.moveaxis(each.clip(), int(dim), -1)[..., ::step] for each in (source, dest))
    prefixes = _combine_prefixes(kind, rows, (source.buffer.type, dest.buffer.type))
    results[...] = prefixes[..., :-1] if exclusive else prefixes[..., 1:]
