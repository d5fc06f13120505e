"""Refuses a variable or a local buffer that carries a value across iterations of `T.Parallel`.

Each thread has its own, so what it holds would depend on which thread ran which iterations.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tilefold.language._affine import add, evaluate, is_at_most, is_same
from tilefold.language._builder import Key
from tilefold.language._diagnostics import error
from tilefold.language._enumeration import find_ivs, lay_out
from tilefold.language._history import find_between
from tilefold.language._ir import Block
from tilefold.language._memory import Access
from tilefold.language._terms import InductionVar, Term

_Conditions = frozenset[tuple[Key, bool | None]]


def _find_nest(access: Access) -> Block | None:
    """Return the outermost parallel loop around it, if its buffer outlives an iteration of that."""
    definition = access.array.root.definition
    nests = [block for block in access.block.walk_outwards() if block.kind == "parallel"]
    return nests[-1] if nests and definition and not definition.block.is_inside(nests[-1]) else None


def _list_ranges(a: Access, b: Access) -> list[tuple[range, range, bool]]:
    """For each dimension, the indices that each may take in it, and whether they are the same."""
    if a.array is not b.array or a.indices is None or b.indices is None:
        return []
    return [
        (_get_range(x, int(extent)), _get_range(y, int(extent)), x.key is y.key)
        for x, y, extent in zip(a.indices, b.indices, a.array.extents, strict=True)
    ]


def _get_range(index: Term, extent: int) -> range:
    return range(max(index.low, 0), min(index.high + 1, extent))


def _may_overlap(a: Access, b: Access) -> bool:
    ranges = _list_ranges(a, b)
    return all(max(x.start, y.start) < min(x.stop, y.stop) for x, y, _ in ranges)


def _get_conditions(access: Access, launch: Block, is_array: bool) -> _Conditions:
    # A loop that fills an array is taken to reach what a later one reads.
    conditions = access.get_conditions(launch, with_speculated=True)
    return frozenset(
        (c.term.key, c.truth) for c in conditions if c.truth is not None or not is_array
    )


def _is_implied(cases: set[_Conditions], given: _Conditions) -> bool:
    """Whether one of the cases holds, where the two arms of an `if` make up for each other."""
    if any(case <= given for case in cases):
        return True
    keys = {key for case in cases for key, truth in case - given if truth is not None}
    key = next(
        (k for k in keys if all(any((k, t) in c for c in cases) for t in (True, False))), None
    )
    if key is None:
        return False
    return all(
        _is_implied(
            {case for case in cases if (key, not truth) not in case}, given | {(key, truth)}
        )
        for truth in (True, False)
    )


def _is_covered(read: Access, writes: Sequence[Access], launch: Block) -> bool:
    """Whether the writes surely set what is read."""
    is_array = any(int(extent) > 1 for extent in read.array.root.extents)
    given = _get_conditions(read, launch, is_array)
    usable = [write for write in writes if _may_overlap(read, write)]
    if not _is_implied({_get_conditions(write, launch, is_array) for write in usable}, given):
        return False
    views = [write for write in usable if write.indices is not None]
    if len(views) < len(usable) or any(write.array is not read.array for write in views):
        return True
    for dim, extent in enumerate(read.array.extents):
        written = [(write.indices or ())[dim] for write in views]
        index = read.indices[dim] if read.indices is not None else InductionVar(0, int(extent))
        needed = _list_values(index) or set(_get_range(index, int(extent)))
        reached = {value for each in written for value in _list_values(each)}
        is_reached = needed & set(range(int(extent))) <= reached
        if not is_reached and not any(_is_reached(index, each) for each in written):
            return False
    return True


def _is_reached(a: Term, b: Term) -> bool:
    """Whether `b`, which is written, reaches what `a` does."""
    if isinstance(b, InductionVar) and b.step == 1 and _is_serial(b):
        return a is b or (is_at_most(b.low, a) and is_at_most(add(a, 1), b.stop))
    if isinstance(a, InductionVar) and isinstance(b, InductionVar) and _is_serial(b):
        return (a.low, a.step) == (b.low, b.step) and is_same(a.stop, b.stop)
    return a.key is b.key


def _list_values(index: Term) -> set[int]:
    """Return all that an index takes as its serial loops run, or none if they are not known."""
    ivs = find_ivs(index, {})
    if ivs is None or not all(_is_serial(c) and c.count is not None for c in ivs):
        return set()
    return set(np.ravel(evaluate(index, lay_out(ivs, {}))).tolist())


def _is_serial(iv: InductionVar) -> bool:
    # A parallel loop inside another runs in order, if it is not merged with it.
    block = iv.definition.block if iv.definition else None
    return (
        block is None
        or block.kind == "loop"
        or (block.kind == "parallel" and block.owner.is_serial)
    )


def _is_scratch(read: Access, writes: Sequence[Access], nest: Block) -> bool:
    """An array that starts undefined has nothing to carry, if each iteration writes it first."""
    is_array = any(int(extent) > 1 for extent in read.array.root.extents)
    return (
        is_array
        and writes[0].number < read.number
        and all(_find_nest(each) for each in writes if each.number < read.number)
        and any(each.block.is_inside(nest) and each.number < read.number for each in writes)
    )


def _find_carried(accesses: Sequence[Access], launch: Block) -> Iterator[tuple[Access, Access]]:
    """Give the reads that may get what another iteration wrote, each with such a write."""
    writes = [each for each in accesses if each.writes]
    nests: dict[Block, list[Access]] = {}
    for write in writes:
        if nest := _find_nest(write):
            nests.setdefault(nest, []).append(write)
    home = accesses[0].array.root.definition
    for nest, inside in nests.items():
        loops = find_between(nest, home.block, "loop") if home else []
        for read in (each for each in accesses if not each.writes):
            culprit = next((each for each in inside if _may_overlap(read, each)), None)
            earlier = [each for each in writes if each.number < read.number]
            if read.block.is_inside(nest) and _is_scratch(read, writes, nest):
                continue
            if read.block.is_inside(nest):
                earlier = [each for each in earlier if each.block.is_inside(nest)]
            elif read.number > inside[0].number:
                earlier = [each for each in earlier if each.number > inside[-1].number]
            elif loop := next((each for each in loops if read.block.is_inside(each)), None):
                earlier = [each for each in earlier if each.block.is_inside(loop)]
            else:
                continue
            if culprit and not _is_covered(read, earlier, launch):
                yield read, culprit


def check_private_buffers(launch: Block, accesses: Sequence[Access]) -> None:
    by_root: dict[Key, list[Access]] = {}
    for access in accesses:
        if access.array.space == "local":
            by_root.setdefault(access.array.root.key, []).append(access)
    for listed in by_root.values():
        for read, write in _find_carried(listed, launch):
            raise error(
                f"{read.array!r} may hold what another iteration of T.Parallel wrote, on line "
                f"{write.location.line}, but each thread has its own and runs only some of the "
                "iterations; update a fragment instead, or use T.serial",
                read.location,
            )
