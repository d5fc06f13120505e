"""Leaving a body early. The dialect has no jumps, so flags guard the rest of it."""

from tilefold.language._builder import Builder, get_launch_builder
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import boolean
from tilefold.language._history import find_between
from tilefold.language._ir import Block, BlockKind, Condition, Op, Value
from tilefold.language._memory import AccessLog
from tilefold.language._scalars import make_constant

FLAG_TYPE = "memref<i1, #gpu.address_space<private>>"


class Skippable:
    """A loop or a launch."""

    builder: Builder
    body: Block

    def open_body(self, builder: Builder, kind: BlockKind) -> None:
        self.builder = builder
        self.location = builder.locate()
        self.body = builder.open(kind, self)
        self._jumps: set[Op] = set()
        #: Flags that `break` clears, and that both `break` and `continue` clear.
        self.is_looping: Value | None = None
        self._is_iterating = Value(self.body, "is_iterating")

    def jump(self, is_break: bool) -> None:
        self._note_jump(self._clear_flags(is_break), is_break)

    def _clear_flags(self, is_break: bool) -> Op:
        if is_break:
            self.is_looping = self.is_looping or Value(self.body, "is_looping")
            self.builder.append(self._store(self.is_looping, False))
        return self.builder.append(self._store(self._is_iterating, False))

    def _note_jump(self, op: Op, is_break: bool) -> None:
        """What follows a jump runs only if its conditions fail. A `break` ends later trips too."""
        self._jumps.add(op)
        now = len(self.builder.get_state(AccessLog))
        branches = find_between(self.builder.block, self.body, "branch")
        conditions = [each for branch in branches for each in branch.conditions]
        is_simple = len(conditions) == 1 and not find_between(self.builder.block, self.body, "loop")
        if is_simple:
            self.body.conditions.append(Condition(conditions[0].term, not conditions[0].truth, now))
        if is_break or not is_simple:
            since = 0 if is_break else now
            self.body.conditions += [Condition(each.term, None, since) for each in conditions]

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
            Op(["tile.load ", flag, f"[] : {FLAG_TYPE}"], self.location, (is_set,)),
            Op(["scf.if ", is_set, " ", Block("branch", ops=ops)], self.location),
        ]

    def _guard_after_jumps(self, block: Block) -> bool:
        for position, op in enumerate(block.ops, 1):
            inner_jumps = [self._guard_after_jumps(inner) for inner in op.get_blocks()]
            if op in self._jumps or any(inner_jumps):
                end = len(block.ops) - (block.ops[-1].parts[0] == "scf.yield")
                rest = Block("branch", ops=block.ops[position:end])
                if rest.ops:
                    self._guard_after_jumps(rest)
                    block.ops[position:end] = self.guard(self._is_iterating, rest.ops)
                return True
        return False

    def _allocate(self, flag: Value) -> list[Op]:
        return [Op([f"tile.alloc : {FLAG_TYPE}"], self.location, (flag,)), self._store(flag, True)]

    def _store(self, flag: Value, truth: bool) -> Op:
        value = self.builder.use(make_constant(truth, boolean))
        return Op(["tile.store ", value, ", ", flag, f"[] : {FLAG_TYPE}"], self.location)


def thread_return() -> None:
    """Skip the rest of the launch, in each thread that gets here."""
    builder = get_launch_builder("T.thread_return")
    if builder.get_enclosing("parallel"):
        raise error("the iterations of T.Parallel are no threads, so use 'continue' in one")
    left = [each for each in builder.block.walk_outwards() if each.kind in ("loop", "launch")]
    # Whatever follows the jump is skipped, so it comes after all the flags.
    *_, jump = [each.owner._clear_flags(each.kind == "loop") for each in left]
    for each in left:
        each.owner._note_jump(jump, each.kind == "loop")
    if builder.block is left[-1]:
        left[-1].owner.last_op = left[-1].owner.last_op or jump
