"""Branches, and expressions that choose: an operand has its effects only where it is chosen."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any, TypeAlias

from tilefold.language._arithmetic import bitwise_and, bitwise_or, logical_and, select, to_condition
from tilefold.language._builder import Builder, Key, find_builder, get_launch_builder
from tilefold.language._diagnostics import error, get_user_frame
from tilefold.language._dtypes import boolean
from tilefold.language._effects import only_traces
from tilefold.language._ir import Block, Condition, Op, Part
from tilefold.language._memory import AccessLog
from tilefold.language._roles import give_to_block
from tilefold.language._scalars import (
    Expr,
    Operand,
    Scalar,
    get_common_dtype,
    get_operand_types,
    hold_as,
    is_scalar,
    read,
)
from tilefold.language._static import (
    StaticInt,
    derive,
    derive_negation,
    is_moving,
    is_size,
    is_written_negative,
)
from tilefold.language._terms import Term, walk

Deferred: TypeAlias = Callable[[], Any]


def _open_arm(builder: Builder, condition: Expr, first: Block | None = None) -> Block:
    arm = builder.open("branch", first)
    arm.conditions.append(Condition(condition.term, first is None))
    return arm


class Branch:
    """An `if`. A condition that Python can decide picks one arm; otherwise both are traced."""

    def __init__(self, builder: Builder, test: Any) -> None:
        self._builder, self._condition = builder, to_condition(test)
        self._arms: list[Block] = []
        if not isinstance(self._condition, bool):
            if builder.is_kernel and not builder.root.owner.probes:
                get_launch_builder("a run-time 'if'")
            self._location = builder.locate()
            self._parts: list[Part] = builder.resolve("scf.if ", self._condition, " ")

    def enter_then(self) -> bool:
        if isinstance(self._condition, bool):
            return self._condition
        self._arms.append(_open_arm(self._builder, self._condition))
        return True

    def enter_else(self) -> bool:
        if isinstance(self._condition, bool):
            return not self._condition
        self._builder.close(self._arms[0])
        self._arms.append(_open_arm(self._builder, self._condition, self._arms[0]))
        return True

    def end(self) -> None:
        if isinstance(self._condition, bool):
            return
        builder = self._builder
        builder.close(self._arms[-1])
        if (taken := give_to_block(builder, self._condition.term, self._arms)) is not None:
            for arm in taken:
                parts = builder.resolve("scf.if ", hold_as(True, boolean), " ", arm)
                builder.append(Op(parts, self._location))
            return
        arms: list[Part] = [part for arm in self._arms for part in (" else ", arm)]
        builder.append(Op(self._parts + arms[1:], self._location))


def choose(
    builder: Builder,
    test: Any,
    then: Deferred,
    otherwise: Deferred,
    callees: Sequence[Deferred] = (list, list),
) -> Any:
    """The result has the operands' common type, also where Python can decide the test."""
    condition = to_condition(test)
    if not isinstance(condition, bool):
        arms, values = _trace_arms(builder, condition, then, otherwise)
        if all(arm.kind == "speculated" for arm in arms):
            return select(condition, *values)
        return _branch_for(builder, condition, arms, values)
    chosen, other = (then(), otherwise) if condition else (otherwise(), then)
    unchosen = _peek(builder, other, callees[condition]) if is_scalar(chosen) else None
    if unchosen is None:
        is_typed = isinstance(test, Operand) and is_scalar(chosen)
        return select(test, chosen, chosen) if is_typed else chosen
    return select(test, *((chosen, unchosen) if condition else (unchosen, chosen)))


def connect(builder: Builder, condition: Expr, is_and: bool, get_rest: Deferred) -> Any:
    """`condition and rest`, or `condition or rest`."""
    operands = (lambda: logical_and(get_rest()), lambda: not is_and)
    arms, values = _trace_arms(builder, condition, *operands[:: 1 if is_and else -1])
    if all(arm.kind == "speculated" for arm in arms):
        # Python never enters `if x[i] > 0 and bias is not None` without a bias.
        if values[not is_and] is (not is_and):
            return hold_as(not is_and, boolean)
        return hold_as(
            bitwise_and(condition, values[0]) if is_and else bitwise_or(condition, values[1]),
            boolean,
        )
    return _branch_for(builder, condition, arms, values)


def connect_size(
    builder: Builder, size: Expr | StaticInt, is_and: bool, get_rest: Deferred, callees: Deferred
) -> Any:
    """Python's `size and rest`, or `size or rest`, in the common type of the two."""
    condition = to_condition(size)
    if not isinstance(condition, bool):
        return _connect_dynamic_size(builder, size, condition, is_and, get_rest)
    is_decided = condition != is_and
    rest = _peek(builder, get_rest, callees) if is_decided else get_rest()
    chosen = size if is_decided else rest
    if isinstance(size, Operand) or isinstance(rest, Operand):
        if not is_scalar(rest):
            return chosen
        rest = read(rest)
        result, is_negated = select(is_decided, size, rest), _is_negated(size, is_and, rest)
        if is_decided and isinstance(size, int) and (result.is_index or result.dtype is boolean):
            kind = result.dtype, result.is_index, is_negated, result.is_moving
            return StaticInt(size, *kind, is_size=result.is_size)
        # An operand that Python would not evaluate must not put an `if` off to run time.
        result.is_constant = getattr(size if is_decided else rest, "is_constant", True)
        result.is_negated = is_negated
        return result
    if not isinstance(rest, int) or type(chosen) not in (int, StaticInt):
        return chosen
    if get_common_dtype(size, rest) is boolean:
        return StaticInt(int(chosen), boolean, is_index=False, is_size=is_size(rest))
    number = derive("select", int(chosen), size, rest)
    if isinstance(number, StaticInt):
        return number.replace(is_negated=_is_negated(size, is_and, rest))
    return number


def _connect_dynamic_size(
    builder: Builder, size: Scalar, condition: Expr, is_and: bool, get_rest: Deferred
) -> Any:
    def get_scalar() -> Any:
        rest = get_rest()
        # As the bound of a slice, no number stands for it.
        if rest is None and not is_and and all(op.is_pure for op in builder.block.ops):
            raise error("a dynamic size cannot choose None; write 'x[: x.shape[0] - n]'")
        return rest if is_scalar(rest) else bool(rest)

    operands = (get_scalar, lambda: size)
    arms, values = _trace_arms(builder, condition, *operands[:: 1 if is_and else -1])
    rest = values[not is_and]
    if all(arm.kind == "speculated" for arm in arms):
        truth = (bitwise_and if is_and else bitwise_or)(condition, logical_and(rest))
        if get_common_dtype(*values) is boolean:
            return truth
        result = select(condition, *values)
        result.truth = truth
    else:
        result = _branch_for(builder, condition, arms, values)
    result.is_negated = _is_negated(size, is_and, rest)
    return result


def _is_negated(size: Scalar, is_and: bool, rest: Scalar) -> bool:
    """`n or -1` counts from the end, as in Python. `and` gives its left operand only if it is 0."""
    if get_common_dtype(size, rest) is boolean:
        return False
    return is_written_negative(rest) or (not is_and and is_written_negative(size))


def _trace_arms(
    builder: Builder, condition: Expr, *operands: Deferred
) -> tuple[list[Block], list[Any]]:
    """One without effects is computed whatever the condition: reads are safe anywhere."""
    arms: list[Block] = []
    values = []
    for operand in operands:
        arm = _open_arm(builder, condition, arms[0] if arms else None)
        value = operand()
        values.append(None if value is None else read(value))
        builder.close(arm)
        arms.append(arm)
        if all(op.is_pure for op in arm.ops):
            builder.dissolve(arm, "speculated")
    return arms, values


def _branch_for(builder: Builder, condition: Expr, arms: list[Block], values: list[Any]) -> Any:
    arms = [arm if arm.kind == "branch" else Block("branch", builder.block) for arm in arms]
    if any(value is None for value in values):
        builder.perform("scf.if ", condition, " ", arms[0], " else ", arms[1])
        return None
    held_as, dtype = get_operand_types("select", *values)
    result = Term(held_as)
    result.operands = (condition.term,)
    for arm, value in zip(arms, values, strict=True):
        with builder.reopen(arm):
            converted = hold_as(value, held_as, dtype)
            builder.perform("scf.yield ", converted, f" : {result.type}")
        result.operands += (converted.term,)
    parts = "scf.if ", condition, f" -> {result.type} ", arms[0], " else ", arms[1]
    builder.perform(*parts, result=result)
    chosen = Expr(result, dtype)
    chosen.is_negated, chosen.is_moving = derive_negation("select", *values), is_moving(*values)
    chosen.is_size = is_size(condition, *values)
    return chosen


def _peek(builder: Builder, operand: Deferred, get_callees: Deferred) -> Any:
    """Trace an operand that is not chosen, for its type. Return None if it has none."""
    log = builder.get_state(AccessLog)
    accesses, outside = len(log), builder.block
    builder.open("branch")
    value = None
    # Python would not have evaluated it, so it need not be valid.
    with contextlib.suppress(Exception):
        if all(map(only_traces, get_callees())):
            value = read(operand())
    while builder.block is not outside:
        builder.close(builder.block)
    del log[accesses:]
    return value


class AtomicCalls(dict[Key, dict[FrameType, int]]):
    """For the old value that each atomic gave, the instruction that each frame was running."""

    def __init__(self, _: Builder) -> None:
        super().__init__()

    def add(self, old: Expr) -> None:
        self[old.key] = {frame: frame.f_lasti for frame in _walk_stack()}

    def is_in_operand(self, *values: Any) -> bool:
        """Whether one was called within the brackets of the user's current call."""
        frame = get_user_frame()
        positions = list(frame.f_code.co_positions())

        def get_span(instruction: int) -> tuple[Any, Any]:
            line, end_line, column, end_column = positions[instruction // 2]
            return (line, column or 0), (end_line, end_column or 0)

        start, end = get_span(frame.f_lasti)
        terms = walk(value.term for value in values if isinstance(value, Expr))
        calls = (self.get(term.key, {}).get(frame) for term in terms)
        return any(start < get_span(at)[0] < end for at in calls if at is not None)


def _walk_stack() -> Iterator[FrameType]:
    frame: FrameType | None = get_user_frame()
    while frame:
        yield frame
        frame = frame.f_back


def if_then_else(cond: Scalar, t: Scalar, f: Scalar) -> Any:
    """`t` where `cond` holds, else `f`, in their common type."""
    builder = find_builder()
    if builder and (calls := builder.get_state(AtomicCalls)) and calls.is_in_operand(t, f):
        raise error(
            "Python has already run this atomic, whichever operand is chosen; decorate the "
            "function with @T.macro, and call T.if_then_else by that name with three arguments"
        )
    if not isinstance(cond, Operand) and not (is_scalar(t) and is_scalar(f)):
        return t if cond else f
    return select(cond, t, f)
