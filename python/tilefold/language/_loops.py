"""Loops whose iterations run in order, and `break` and `continue` in any loop."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tilefold.language import _affine
from tilefold.language._arithmetic import ceildiv
from tilefold.language._builder import Builder, find_builder, get_launch_builder
from tilefold.language._casts import make_constant, to_index, to_static
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import boolean
from tilefold.language._expr import Counter, Index, Scalar
from tilefold.language._ir import Argument, Block, BlockKind, Op, Part, Value

_FLAG_TYPE = "memref<i1, #gpu.address_space<private>>"
_MOST_STAGES = 16


class Loop:
    """A loop of the kernel. Iterating over it traces its body, once."""

    builder: Builder
    body: Block

    def __iter__(self) -> Iterator[Any]:
        yield self.begin()
        self.end()

    def begin(self) -> Any:
        """Open the body, and return the loop's index or indices."""
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError

    def open_body(self, builder: Builder, kind: BlockKind) -> None:
        self.builder = builder
        self.location = builder.locate()
        self.body = builder.open(kind, self)
        self._jumps: set[Op] = set()
        #: Flags that `break` clears, and that both `break` and `continue` clear.
        self.is_looping: Value | None = None
        self._is_iterating = Value(self.body, "is_iterating")

    def jump(self, is_break: bool) -> None:
        """The dialect has no jumps, so clear flags that will guard the rest of the body."""
        if is_break:
            self.is_looping = self.is_looping or Value(self.body, "is_looping")
            self.builder.append(self._store(self.is_looping, False))
        self._jumps.add(self.builder.append(self._store(self._is_iterating, False)))

    def close_body(self) -> None:
        self.builder.close(self.body)
        if self._guard_after_jumps(self.body):
            self.body.ops[:0] = self._allocate(self._is_iterating)
        if self.is_looping:
            self.builder.block.ops += self._allocate(self.is_looping)

    def guard(self, flag: Value, ops: list[Op]) -> list[Op]:
        """Return ops that run `ops` if the flag is set."""
        is_set = Value(self.body)
        return [
            Op(["tile.load ", flag, f"[] : {_FLAG_TYPE}"], self.location, (is_set,)),
            Op(["scf.if ", is_set, " ", Block("branch", ops=ops)], self.location),
        ]

    def _guard_after_jumps(self, block: Block) -> bool:
        for position, op in enumerate(block.ops, 1):
            inner_jumps = [self._guard_after_jumps(inner) for inner in op.get_blocks()]
            if op in self._jumps or any(inner_jumps):
                rest = Block("branch", ops=block.ops[position:])
                if rest.ops:
                    self._guard_after_jumps(rest)
                    block.ops[position:] = self.guard(self._is_iterating, rest.ops)
                return True
        return False

    def _allocate(self, flag: Value) -> list[Op]:
        return [Op([f"tile.alloc : {_FLAG_TYPE}"], self.location, (flag,)), self._store(flag, True)]

    def _store(self, flag: Value, truth: bool) -> Op:
        value = self.builder.use(make_constant(truth, boolean))
        return Op(["tile.store ", value, ", ", flag, f"[] : {_FLAG_TYPE}"], self.location)


def spell_for(counter: Value, bounds: list[Part], body: Block) -> list[Part]:
    start, stop, step = bounds
    return [
        "scf.for ",
        Argument(counter, None),
        " = ",
        start,
        " to ",
        stop,
        " step ",
        step,
        " ",
        body,
    ]


class SerialLoop(Loop):
    def __init__(self, start: Scalar, stop: Scalar, step: Scalar, attributes: str = "") -> None:
        if stop is None:
            start, stop = 0, start
        self.start, self.stop = to_index(start), to_index(stop)
        self.step = 1 if step is None else to_index(step)
        if _affine.is_same(self.step, 0):
            raise error("a loop's step cannot be 0")
        self._attributes = attributes

    def has_static_count(self) -> bool:
        return isinstance(self.stop - self.start, int) and isinstance(self.step, int)

    def begin(self) -> Index:
        builder = get_launch_builder("a run-time loop")
        start, stop, step = self.start, self.stop, self.step
        # Counting from 0 keeps a static number of trips visible, and serves any step.
        counts_trips = not isinstance(step, int) or step < 0 or not isinstance(start, int)
        if counts_trips:
            start, stop, step = 0, ceildiv(stop - start, step), 1
        self._bounds = builder.resolve(*map(_affine.as_operand, (start, stop, step)))
        if isinstance(start, int) and isinstance(stop, int) and stop > start:
            stop = range(start, stop, step)[-1] + 1
        counter = Counter(start, stop)
        self.open_body(builder, "loop")
        self._counter = builder.define(counter, Value(self.body))
        return self.start + counter * self.step if counts_trips else counter

    def end(self) -> None:
        self.close_body()
        if self.is_looping:
            self.body.ops = self.guard(self.is_looping, self.body.ops)
        parts = spell_for(self._counter, self._bounds, self.body)
        self.builder.append(Op([*parts, self._attributes], self.location))


class WhileLoop(Loop):
    def __init__(self, builder: Builder, test: Block, condition: Value) -> None:
        """`test` is a closed block that computes the condition."""
        self._test, self._condition = test, condition
        self.open_body(builder, "loop")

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


def serial(
    start: Scalar, stop: Scalar = None, step: Scalar = None, *, annotations: object = None
) -> SerialLoop:
    """A loop over `range(start, stop, step)` whose iterations run in order."""
    return SerialLoop(start, stop, step)


def Pipelined(  # noqa: N802
    start: Scalar,
    stop: Scalar = None,
    num_stages: int = 0,
    order: object = None,
    stage: object = None,
    annotations: object = None,
) -> SerialLoop:
    """A serial loop that fetches its shared tiles `num_stages - 1` iterations ahead.

    The arguments after `num_stages` are hints.
    """
    stages = to_static(num_stages, "num_stages")
    if not 0 <= stages <= _MOST_STAGES:
        raise error(f"num_stages must be from 0 to {_MOST_STAGES}, but it is {stages}")
    return SerialLoop(start, stop, None, f" {{tile.stages = {stages}}}" if stages else "")


def unroll(
    start: Scalar,
    stop: Scalar = None,
    step: Scalar = None,
    *,
    explicit: bool = False,
    unroll_factor: int | None = None,
    annotations: Mapping[str, Any] | None = None,
) -> Iterable[Any]:
    """A serial loop that is unrolled `unroll_factor` times, or whole if its length is static.

    An `explicit` one runs at compile time, so its index is a Python number.
    """
    if explicit:
        loop = SerialLoop(start, stop, step)
        bounds = loop.start, loop.stop, loop.step
        trips = range(*(to_static(bound, "the bounds of an explicit T.unroll") for bound in bounds))
        if builder := find_builder():
            builder.check_unrolled(trips)
        return trips
    if unroll_factor is not None:
        factor = to_static(unroll_factor, "unroll_factor")
        return SerialLoop(start, stop, step, f" {{tile.unroll = {factor}}}")
    loop = SerialLoop(start, stop, step, " {tile.unroll}")
    return loop if loop.has_static_count() else SerialLoop(start, stop, step)


def vectorized(start: Scalar, stop: Scalar = None, *, annotations: object = None) -> Iterable[Any]:
    """An unrolled loop. The compiler chooses vector widths itself."""
    return unroll(start, stop)


def grid(*extents: Scalar) -> Iterator[Any]:
    """A nest of serial loops, which gives a tuple of indices."""
    loops = [SerialLoop(extent, None, None) for extent in extents]
    indices = tuple(loop.begin() for loop in loops)
    yield indices[0] if len(indices) == 1 else indices
    for loop in reversed(loops):
        loop.end()


def loop_break() -> None:
    """Leave the innermost run-time loop."""
    body = get_launch_builder("T.loop_break").get_enclosing("loop", "parallel")
    if body is None:
        raise error("T.loop_break must be inside a loop")
    body.owner.jump(is_break=True)
