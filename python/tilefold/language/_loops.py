"""Loops whose iterations run in order."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tilefold.compat._hints import takes_hints
from tilefold.language._arithmetic import ceildiv, minimum
from tilefold.language._builder import Builder, find_builder, get_launch_builder
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType, int32, int64
from tilefold.language._indices import is_same, to_affine, to_index, to_static, to_term
from tilefold.language._ir import Block, Condition, Op, Part, Value
from tilefold.language._jumps import Skippable
from tilefold.language._nests import spell_for
from tilefold.language._scalars import Index, LoopIndex, Scalar, get_dtype, read
from tilefold.language._static import StaticInt, is_written_negative
from tilefold.language._terms import InductionVar, Term, as_term
from tilefold.language._unrolling import Unrolling

_MOST_STAGES = 16


class Loop(Skippable):
    """A loop of the kernel. Iterating over it traces its body, once."""

    def __iter__(self) -> Iterator[Any]:
        yield self.begin()
        self.end()

    def begin(self) -> Any:
        """Open the body, and return the loop's index or indices."""
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError


class SerialLoop(Loop):
    def __init__(self, start: Scalar, stop: Scalar, step: Scalar, attributes: str = "") -> None:
        if stop is None:
            start, stop = 0, start
        self.start, self.stop = to_index(start), to_index(stop)
        self.step = 1 if step is None else to_index(step)
        if is_same(self.step, 0):
            raise error("a loop's step cannot be 0")
        is_wide = any(
            get_dtype(read(each)).bits == 64 for each in (start, step) if each is not None
        )
        #: Whether every value of its index is written negative, as in `range(-1, -4, -1)`.
        self.is_negated = is_written_negative(start) and (
            is_written_negative(step)
            or is_written_negative(stop)
            or (type(stop) is int and stop == 0)
        )
        #: That of its index, by name.
        self.dtype: DType = int64 if is_wide else int32
        self._attributes = attributes

    def has_static_count(self) -> bool:
        return isinstance(to_index(self.stop - self.start), int) and isinstance(self.step, int)

    def begin(self) -> Index:
        builder = get_launch_builder("a run-time loop")
        start, stop, step = self.start, self.stop, self.step
        # Counting from 0 keeps a static number of trips visible, and serves any step.
        if isinstance(start, int) and isinstance(step, int) and step > 0:
            iv, origin, scale = InductionVar(start, to_affine(stop), step), 0, 1
        else:
            iv = InductionVar(0, to_affine(ceildiv(stop - start, step)))
            origin, scale = start, step  # type: ignore[assignment]
        bounds = list(map(as_term, (iv.low, iv.stop, iv.step)))
        self._bounds = builder.resolve(*bounds)
        self.open_body(builder, "loop")
        self._iv = builder.define(iv, Value(self.body))
        if not iv.count:
            self.body.conditions.append(Condition(bounds[1], None))
        index = LoopIndex(to_term(origin + LoopIndex(iv) * scale), self.dtype)
        index.is_negated = self.is_negated
        return index

    def end(self) -> None:
        self.close_body()
        if self.is_looping:
            self.body.ops = self.guard(self.is_looping, self.body.ops)
        parts = spell_for(self._iv, self._bounds, self.body)
        self.builder.append(Op([*parts, self._attributes], self.location))


class WhileLoop(Loop):
    def __init__(self, builder: Builder, test: Block, condition: Term) -> None:
        """`test` is the current block, which computes the condition."""
        self._test, self._condition = test, builder.use(condition)
        builder.close(test)
        self.open_body(builder, "loop")
        self.body.conditions.append(Condition(condition, None))
        # The test repeats with the body, so what it reads is read in the loop.
        test.parent = self.body

    def end(self) -> None:
        self.close_body()
        condition = self._condition
        if self.is_looping:
            condition = self._test_only_while_looping(self.is_looping)
        self._test.ops.append(Op(["scf.condition(", condition, ")"], self.location))
        self.body.ops.append(Op(["scf.yield"], self.location))
        self.builder.append(
            Op(["scf.while : () -> () ", self._test, " do ", self.body], self.location)
        )

    def _test_only_while_looping(self, flag: Value) -> Value:
        def finish(ops: list[Op], result: Value) -> Block:
            return Block("branch", ops=[*ops, Op(["scf.yield ", result, " : i1"], self.location)])

        load, _ = self.guard(flag, [])
        is_set, condition = load.results[0], Value(self._test)
        tested, skipped = finish(self._test.ops, self._condition), finish([], is_set)
        parts: list[Part] = ["scf.if ", is_set, " -> i1 ", tested, " else ", skipped]
        self._test.ops = [load, Op(parts, self.location, (condition,))]
        return condition


@takes_hints("loop")
def serial(start: Scalar, stop: Scalar = None, step: Scalar = None) -> SerialLoop:
    """A loop over `range(start, stop, step)` whose iterations run in order."""
    return SerialLoop(start, stop, step)


@takes_hints("Pipelined")
def Pipelined(start: Scalar, stop: Scalar = None, num_stages: int = 0) -> SerialLoop:  # noqa: N802
    """A serial loop that fetches its shared tiles `num_stages - 1` iterations ahead."""
    stages = to_static(num_stages, "num_stages")
    if not 0 <= stages <= _MOST_STAGES:
        raise error(f"num_stages must be from 0 to {_MOST_STAGES}, but it is {stages}")
    return SerialLoop(start, stop, None, f" {{tile.stages = {stages}}}" if stages else "")


@takes_hints("loop")
def unroll(
    start: Scalar,
    stop: Scalar = None,
    step: Scalar = None,
    *,
    explicit: bool = False,
    unroll_factor: int | None = None,
) -> Iterable[Any]:
    """A serial loop that is unrolled `unroll_factor` times, or whole if its length is static.

    An `explicit` one runs at compile time, so its index is also a Python integer.
    """
    if explicit:
        loop = SerialLoop(start, stop, step)
        bounds = loop.start, loop.stop, loop.step
        trips = range(*(to_static(bound, "the bounds of an explicit T.unroll") for bound in bounds))
        if builder := find_builder():
            builder.get_state(Unrolling).check(len(trips[: 2**62]))
        return [StaticInt(number, loop.dtype, True, loop.is_negated, True) for number in trips]
    if unroll_factor is not None:
        factor = to_static(unroll_factor, "unroll_factor")
        return SerialLoop(start, stop, step, f" {{tile.unroll = {factor}}}")
    loop = SerialLoop(start, stop, step, " {tile.unroll}")
    return loop if loop.has_static_count() else SerialLoop(start, stop, step)


@takes_hints("loop")
def vectorized(start: Scalar, stop: Scalar = None) -> Iterable[Any]:
    """An unrolled loop. The compiler chooses vector widths itself."""
    return unroll(start, stop)


def grid(*extents: Scalar) -> Iterator[Any]:
    """A nest of serial loops, which gives a tuple of indices."""
    loops = [SerialLoop(extent, None, None) for extent in extents]
    indices = tuple(loop.begin() for loop in loops)
    yield indices[0] if len(indices) == 1 else indices
    for loop in reversed(loops):
        loop.end()


def index_to_coordinates(index: Scalar, shape: Sequence[Scalar]) -> list[Any]:
    """Return the place that is `index`th in row-major order."""
    coordinates = []
    for extent in shape[:0:-1]:
        coordinates.append(index % extent)
        index //= extent
    return [index, *coordinates[::-1]]


def Persistent(  # noqa: N802
    domain: Sequence[Scalar], wave_size: Scalar, index: Scalar, group_size: Scalar = 8
) -> Iterator[Any]:
    """A serial loop over every `wave_size`th tile of a box, from tile `index` on.

    The last dimension is gone through in strips of `group_size`, so that the tiles of a wave
    share their operands in L2.
    """
    *outer, last = map(to_index, domain)
    rows = math.prod(outer)
    for tile in SerialLoop(index, rows * last, wave_size):
        if not outer:
            yield tile
            continue
        strip = last if group_size is None else group_size
        first, place = tile // (rows * strip) * strip, tile % (rows * strip)
        width = minimum(strip, last - first)
        yield (*index_to_coordinates(place // width, outer), first + place % width)


def loop_break() -> None:
    """Leave the innermost run-time loop."""
    builder = get_launch_builder("T.loop_break")
    body = builder.get_enclosing("loop", "parallel")
    if body is None:
        raise error("T.loop_break must be inside a run-time loop")
    if builder.get_state(Unrolling).is_innermost(body):
        raise error(
            "the loop around this T.loop_break runs at compile time; leave it with 'break', or "
            "loop over T.serial"
        )
    body.owner.jump(is_break=True)
