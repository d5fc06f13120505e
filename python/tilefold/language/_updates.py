"""Recognises reductions that are written as updates, such as `acc[i] += x[i, j]`."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tilefold.language import _affine
from tilefold.language._arithmetic import maximum, minimum
from tilefold.language._buffers import Buffer, Element, list_indices
from tilefold.language._builder import Builder, Key, get_launch_builder
from tilefold.language._casts import get_dtype, read, to_element
from tilefold.language._diagnostics import error, warn
from tilefold.language._dtypes import DType, boolean, get_limits, widen
from tilefold.language._expr import Constant, Counter, Expr, Index, Scalar, apply
from tilefold.language._ir import Block, Op, Part

_KINDS = {
    **dict.fromkeys(["arith.addf", "arith.addi", "arith.subf", "arith.subi"], "sum"),
    **dict.fromkeys(["arith.mulf", "arith.muli"], "prod"),
    **dict.fromkeys(["arith.maxnumf", "arith.maxsi", "arith.maxui"], "max"),
    **dict.fromkeys(["arith.minnumf", "arith.minsi", "arith.minui"], "min"),
    "arith.andi": "bitand",
    "arith.ori": "bitor",
    "arith.xori": "bitxor",
}
_WIDTH_CASTS = (
    *("arith.extf", "arith.truncf", "arith.extsi", "arith.extui", "arith.trunci"),
    *("arith.index_cast", "arith.index_castui"),
)
#: How far into an expression the accumulator is looked for.
_MAX_DEPTH = 32


def spell_accumulate(
    builder: Builder, kind: str, value: Scalar, buffer: Buffer, indices: Sequence[Index]
) -> list[Part]:
    dtype = get_dtype(read(value))
    # A magnitude must be taken before a conversion that could lose the sign.
    keeps_type = buffer.dtype.is_float if dtype.is_float else kind.startswith("abs")
    dtype = dtype if keeps_type else buffer.dtype
    place = [buffer, *list_indices(indices), f" : {dtype.element_type}, ", buffer.get_type]
    return builder.resolve(f"tile.accumulate {kind} ", to_element(value, dtype), " into ", *place)


@dataclass
class Update:
    """A store in a parallel loop, of a value that depends on what it overwrites."""

    store: Op
    target: Element
    #: The same as a `tile.accumulate`, if it has the form of one.
    as_reduction: list[Part] | None

    def settle(self, counters: Sequence[Counter], body: Block) -> None:
        """Make it a reduction if several iterations update one element."""
        indices, is_unconditional = self.target.indices, self.store in body.ops
        is_shared = not all(each.high < 1 or _tells_apart(indices, each) for each in counters)
        if is_unconditional and not is_shared:
            is_shared = _outnumber_places(self.target, counters) or any(
                _can_cancel(indices, *pair) for pair in itertools.combinations(counters, 2)
            )
        if not is_shared:
            return
        if self.as_reduction:
            self.store.parts = self.as_reduction
        elif is_unconditional:
            raise error(
                f"several iterations update the same element of {self.target.buffer!r}, which "
                "is a race unless the update is a sum, a product, T.max, T.min, &, | or ^, of "
                "floats for a buffer of floats and of integers otherwise",
                self.store.location,
            )


def _tells_apart(indices: Sequence[Index], counter: Counter) -> bool:
    """False if the indices ignore the counter, or keep only its quotient or its remainder."""
    parts = set()
    for index in indices:
        for atom, _ in _affine.get_terms(index)[0]:
            if counter.key not in atom.counters:
                continue
            if atom.op not in ("arith.divui", "arith.remui") or not _is_lossy(atom, counter):
                return True
            parts.add(atom.op)
    return len(parts) == 2


def _can_cancel(indices: Sequence[Index], a: Counter, b: Counter) -> bool:
    """Whether steps of one counter surely make up for steps of the other, as in `y[i + j]`."""
    uses = [
        (dim, atom, factor)
        for dim, index in enumerate(indices)
        for atom, factor in _affine.get_terms(index)[0]
        if a.key in atom.counters or b.key in atom.counters
    ]
    factors = {atom.key: abs(factor) for dim, atom, factor in uses if dim == uses[0][0]}
    if len(uses) != 2 or factors.keys() != {a.key, b.key}:
        return False
    meeting = math.lcm(*factors.values())
    return all(isinstance(c.stop, int) and meeting // factors[c.key] < c.stop for c in (a, b))


def _outnumber_places(target: Element, counters: Sequence[Counter]) -> bool:
    """Whether indices that are read from memory must repeat, as a histogram's do."""
    extents, direct = [], set[Key]()
    for index, extent in zip(target.indices, target.buffer.shape, strict=True):
        if isinstance(index, Expr) and any(True for _ in _find_reads(index)):
            extents.append(extent)
        elif isinstance(index, Expr):
            direct |= index.counters
    places = [extent for extent in extents if isinstance(extent, int)]
    trips = [c.stop for c in counters if c.key not in direct and isinstance(c.stop, int)]
    return 0 < len(places) == len(extents) and math.prod(trips) > math.prod(places)


def _is_lossy(division: Expr, counter: Counter) -> bool:
    dividend, divisor = division.operands
    return dividend.key is counter.key and isinstance(divisor, Constant)


def assign(buffer: Buffer, indices: tuple[Index, ...], value: Scalar) -> None:
    builder = get_launch_builder(f"a write to {buffer!r}")
    value = read(value)
    body = builder.get_enclosing("parallel")
    target = None
    if body and isinstance(value, Expr):
        target = next((each for each in _find_reads(value) if _is_at(each, buffer, indices)), None)
    if body is None or target is None or not isinstance(value, Expr):
        buffer.store(indices, value)
        return
    if buffer.space == "local":
        if body.owner.carries(buffer):
            warn(
                f"each thread has its own {buffer!r}, and an iteration of T.Parallel may run in "
                "several threads or in a spare one; to count each once, update a fragment"
            )
        buffer.store(indices, value)
        return
    split = _split(value, target.place, _MAX_DEPTH)
    reduction = None
    if split and not any(each.place is target.place for each in _find_reads(split[1])):
        kind = _adapt_kind(split[0], buffer.dtype)
        term = _keep_from_wrapping(kind, split[1], buffer.dtype)
        reduction = spell_accumulate(builder, kind, term, buffer, indices)
    if store := buffer.store(indices, value):
        body.owner.updates.append(Update(store, target, reduction))


def _adapt_kind(kind: str, dtype: DType) -> str:
    return "bitor" if dtype is boolean and kind == "sum" else kind


def _keep_from_wrapping(kind: str, term: Expr, dtype: DType) -> Any:
    """A term that loses to every value of a narrower type must still lose once it is converted."""
    if term.dtype.is_float or dtype.is_float:
        return term
    (lowest, highest), (least, most) = get_limits(dtype), get_limits(term.dtype)
    if kind == "max" and max(least, term.low) < lowest:
        return maximum(term, lowest)
    if kind == "min" and min(most, term.high) > highest:
        return minimum(term, highest)
    return term


def _is_at(element: Element, buffer: Buffer, indices: Sequence[Index]) -> bool:
    return element.buffer is buffer and all(map(_affine.is_same, element.indices, indices))


def _find_reads(value: Expr) -> Iterator[Element]:
    seen: set[Key] = set()
    pending = [value]
    while pending:
        node = pending.pop()
        if node.key not in seen:
            seen.add(node.key)
            pending += node.operands
            if isinstance(node, Element):
                yield node


def _strip_casts(value: Expr) -> Expr:
    while value.op in _WIDTH_CASTS:
        value = value.operands[0]
    return value


def _is_read_of(value: Expr, place: Key) -> bool:
    value = _strip_casts(value)
    return isinstance(value, Element) and value.place is place


def _split(value: Expr, place: Key, depth: int) -> tuple[str, Expr] | None:
    """Return the kind and the x for which the value is `kind(what is at place, x)`."""
    value = _strip_casts(value)
    if isinstance(value, _affine.Sum):
        for atom, factor in value.terms:
            if factor == 1 and _is_read_of(atom, place):
                return "sum", _affine.as_operand(value - atom)
    if value.op not in _KINDS or depth == 0:
        return None
    kind, subtracts = _KINDS[value.op], value.op.startswith("arith.sub")
    for side in (0,) if subtracts else (0, 1):
        inner, other = value.operands[side], value.operands[1 - side]
        if _is_read_of(inner, place):
            return kind, -other if subtracts else other
        if not any(each.place is place for each in _find_reads(inner)):
            continue
        found = _split(inner, place, depth - 1)
        if found and found[0] == kind:
            dtype = widen(value.dtype)
            return kind, apply(value.op, to_element(found[1], dtype), to_element(other, dtype))
    return None
