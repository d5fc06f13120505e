"""Branches that give tile statements to some of the threads, as in `if thread < 32: ...`.

Here the whole block runs those statements. So it takes the sides of such a branch one after the
other, provided that nothing in them could tell which threads do.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tilefold.language._affine import evaluate
from tilefold.language._builder import Builder
from tilefold.language._enumeration import find_ivs
from tilefold.language._ir import Block, Op
from tilefold.language._jumps import FLAG_TYPE
from tilefold.language._memory import AccessLog, Array, Load, ThreadValue
from tilefold.language._terms import InductionVar, Term, walk

_TILE_STATEMENTS = ("tile.parallel", "tile.reduce", "tile.scan", "tile.gemm")
#: Each thread runs these on its own, or the sides may wait for each other at them.
_THREAD_STATEMENTS = (
    *("tile.atomic", "tile.shuffle", "tile.warp_reduce"),
    *("tile.barrier", "tile.assert", "gpu.printf"),
)


def _spell(op: Op) -> str:
    return "".join(part for part in op.parts if isinstance(part, str))


def _list_statements(block: Block) -> Iterator[str]:
    """The text of each op outside parallel loops."""
    for op in block.ops:
        yield (text := _spell(op))
        for inner in () if text.startswith("tile.parallel") else op.get_blocks():
            yield from _list_statements(inner)


def _sees_threads(builder: Builder, side: Block, thread: Term) -> bool:
    def is_threads_own(array: Array) -> bool:
        home = array.root.definition
        return array.space == "local" and not (home and home.block.is_inside(side))

    def varies(term: Term) -> bool:
        if isinstance(term, ThreadValue):
            return not (term.definition and term.definition.block.is_inside(side))
        return term is thread or (isinstance(term, Load) and is_threads_own(term.array))

    if any(x.startswith(_THREAD_STATEMENTS) or FLAG_TYPE in x for x in _list_statements(side)):
        return True
    for access in builder.get_state(AccessLog):
        if access.block.is_inside(side):
            guards = (each for each in access.get_conditions(side) if each not in side.conditions)
            terms = [access.value.term, *(access.indices or ()), *(each.term for each in guards)]
            if is_threads_own(access.array) or any(map(varies, walk(terms))):
                return True
    return False


def _is_reached(side: Block, thread: InductionVar) -> bool:
    threads = np.arange(thread.high + 1)
    reached = np.ones(threads.shape, bool)
    for block in side.walk_outwards():
        for term, truth, _ in block.conditions:
            if truth is not None and find_ivs(term, {}) == [thread]:
                reached &= (evaluate(term, {thread.key: threads}) != 0) == truth
    return bool(reached.any())


def give_to_block(builder: Builder, condition: Term, sides: Sequence[Block]) -> list[Block] | None:
    """For such a branch, return the sides that any thread takes, free of its condition."""
    launch = builder.get_enclosing("launch")
    if launch is None or builder.get_enclosing("parallel"):
        return None
    thread = launch.owner.thread.term
    if (
        find_ivs(condition, {}) != [thread]
        or not any(x.startswith(_TILE_STATEMENTS) for side in sides for x in _list_statements(side))
        or any(_sees_threads(builder, side, thread) for side in sides)
    ):
        return None
    taken = [side for side in sides if _is_reached(side, thread)]
    for side in sides:
        side.conditions.clear()
    return taken
