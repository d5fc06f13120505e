"""Recognises a store that combines a value into what it overwrites, as `acc[i] += x[i, j]` does."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from tilefold.language._builder import Builder
from tilefold.language._dtypes import DType, boolean, get_limits, widen
from tilefold.language._history import find_between
from tilefold.language._indices import list_indices
from tilefold.language._ir import Op
from tilefold.language._memory import Access, Array, Element, Load, ThreadValue, list_reads
from tilefold.language._scalars import Expr, Scalar, get_dtype, hold_as, operate, read
from tilefold.language._terms import Term

_KINDS = {
    **dict.fromkeys(["add", "sub", "math.fma"], "sum"),
    **{"mul": "prod", "max": "max", "min": "min"},
    **{"and_": "bitand", "or_": "bitor", "xor": "bitxor"},
}
_OPERATORS = {kind: op for op, kind in reversed(_KINDS.items())}
#: What a boolean that is stored as "not 0" makes of an operator.
_ON_BOOLEANS = {"sum": "bitor", "max": "bitor", "prod": "bitand", "min": "bitand"}
_ATOMICS = {
    "sum": "add",
    "max": "max",
    "min": "min",
    "bitand": "and",
    "bitor": "or",
    "bitxor": "xor",
}
#: How far into an expression the accumulator is looked for.
_MAX_DEPTH = 32


class _Step(NamedTuple):
    """An operation, and its operands other than the accumulator."""

    op: str
    others: tuple[Expr, ...]


class Update(NamedTuple):
    store: Access
    kind: str
    steps: list[_Step]

    def list_terms(self) -> list[Term]:
        """Return all that it reads, but for the accumulator."""
        others = [other.term for step in self.steps for other in step.others]
        return [*others, *(self.store.indices or ())]

    def compute_value(self) -> Expr:
        """Emit the one value that it combines in."""
        dtype = self.store.array.dtype
        values = [_compute_step(step, self.kind, dtype) for step in self.steps]
        # A 16-bit magnitude would be widened, rounded back and widened again.
        if dtype.is_float and (len(values) > 1 or values[0].term.op == "math.absf"):
            values = [hold_as(value, widen(value.dtype)) for value in values]
        total = functools.reduce(functools.partial(operate, _OPERATORS[self.kind]), values)
        return _keep_from_wrapping(self.kind, total, dtype)

    def get_atomic(self, dtype: DType) -> str | None:
        """Return the kind of `tile.atomic` that does it on this type, if there is one."""
        return _ATOMICS.get(self.kind) if dtype.bits >= (16 if dtype.is_float else 32) else None


def _compute_step(step: _Step, kind: str, dtype: DType) -> Expr:
    value = operate("mul", *step.others) if step.op == "math.fma" else step.others[0]
    if not dtype.is_float and (dtype is boolean or kind not in ("max", "min")):
        value = hold_as(value, dtype)
    return -value if step.op == "sub" else value


def _keep_from_wrapping(kind: str, value: Expr, dtype: DType) -> Expr:
    """A value that loses to all of a narrower type must still lose once it is converted."""
    if dtype.is_float:
        return value
    lowest, highest = get_limits(dtype)
    if kind == "max" and value.term.low < lowest:
        return operate("max", value, lowest)
    if kind == "min" and value.term.high > highest:
        return operate("min", value, highest)
    return value


def is_read_of(term: Term, store: Access) -> bool:
    return (
        isinstance(term, Load)
        and term.array is store.array
        and all(a.key is b.key for a, b in zip(term.operands, store.indices or (), strict=True))
    )


def _is_accumulator(value: Expr, store: Access) -> bool:
    """Whether it is what the store overwrites, with no write or repetition between them."""
    if not (isinstance(value, Element) and is_read_of(value.term, store)):
        return False
    assert value.term.definition is not None
    repeats = find_between(store.block, value.term.definition.block, "loop", "parallel")
    return value.version == store.version and not repeats


def _can_carry(held_as: DType, kind: str, dtype: DType) -> bool:
    """Whether an accumulator that passes through a type still combines as in its own."""
    if dtype.is_float or held_as.is_float:
        is_wider = held_as.is_float and dtype.is_float and held_as.bits > dtype.bits
        return is_wider or held_as is dtype
    if kind in ("max", "min"):
        (lowest, highest), (least, most) = get_limits(dtype), get_limits(held_as)
        return bool(least <= lowest and highest <= most)
    return held_as.bits >= dtype.bits


def _find_steps(value: Expr, store: Access, depth: int) -> tuple[list[_Step], set[DType]] | None:
    """Return the operations from the accumulator to the value, and the types on the way."""
    if _is_accumulator(value, store):
        return [], set()
    if not depth or (value.op != "cast" and value.op not in _KINDS):
        return None
    operands = value.operands
    sides = {"cast": [0], "sub": [0], "math.fma": [2]}.get(value.op, [0, 1])
    for side in sides:
        if not any(is_read_of(term, store) for term in list_reads(operands[side])):
            continue
        if found := _find_steps(operands[side], store, depth - 1):
            others = operands[:side] + operands[side + 1 :]
            steps = [_Step(value.op, others)] if others else []
            return found[0] + steps, found[1] | {value.term.dtype}
        break
    return None


def recognize(store: Access) -> Update | None:
    dtype = store.array.dtype
    steps, types = _find_steps(store.value, store, _MAX_DEPTH) or ([], set())
    kinds = {_KINDS[step.op] for step in steps}
    if len(kinds) != 1:
        return None
    (kind,) = kinds
    if not all(_can_carry(held_as, kind, dtype) for held_as in types):
        return None
    if dtype is boolean:
        others = [other.term for step in steps for other in step.others]
        adds_only = kind in ("sum", "max") and all(step.op != "sub" for step in steps)
        is_plain = all(term.low >= 0 and (term.high <= 1 or adds_only) for term in others)
        if kind != "bitor" and not (is_plain and (adds_only or kind != "sum")):
            return None
        kind = _ON_BOOLEANS.get(kind, kind)
    return Update(store, kind, steps)


def emit_accumulate(
    builder: Builder, kind: str, value: Scalar, array: Array, indices: Sequence[Term]
) -> Op:
    dtype = get_dtype(read(value))
    # A magnitude must be taken before a conversion that could lose the sign.
    keeps_type = array.dtype.is_float if dtype.is_float else kind.startswith("abs")
    dtype = dtype if keeps_type else array.dtype
    place = [array, *list_indices(indices), f" : {dtype.element_type}, ", array.get_type]
    return builder.perform(f"tile.accumulate {kind} ", hold_as(value, dtype), " into ", *place)


def emit_atomic(
    builder: Builder, kind: str, value: Scalar, array: Array, indices: Sequence[Term]
) -> tuple[Op, Expr]:
    """Return the op, and the old value. Its ordering may follow `kind`."""
    old, element = ThreadValue(array.dtype), hold_as(value, array.dtype)
    old.operands = (element.term,)
    parts = [
        element,
        ", ",
        array,
        *list_indices(indices),
        " : ",
        array.get_type,
    ]
    result = Expr(old)
    result.is_moving = True
    return builder.perform(f"tile.atomic {kind} ", *parts, result=old), result
