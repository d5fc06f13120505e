"""Refuses a tile that is surely too short for the parallel loop that indexes it."""

from collections.abc import Iterator, Sequence

from tilefold.language._builder import Builder
from tilefold.language._diagnostics import error
from tilefold.language._ir import Block
from tilefold.language._memory import Access, AccessLog, Load
from tilefold.language._terms import InductionVar, walk


def _find_overruns(
    access: Access, ivs: Sequence[InductionVar]
) -> Iterator[tuple[InductionVar, int]]:
    """Give each of `ivs` that is an index and passes a static extent, with that extent."""
    for index, extent in zip(access.indices or (), access.array.extents, strict=False):
        for iv in ivs:
            if index is iv and isinstance(extent, int) and (iv.count or 0) > extent:
                yield iv, extent


def _is_kept(load: Access, iv: InductionVar, extent: int, accesses: Sequence[Access]) -> bool:
    """Whether what it finds past the extent may be written anywhere."""
    for write in (each for each in accesses if each.writes and each.number > load.number):
        conditions = [each.term for each in write.get_conditions(load.block)]
        inputs = walk([write.value.term, *(write.indices or ()), *conditions])
        is_dropped = any(end <= extent for _, end in _find_overruns(write, [iv]))
        if not is_dropped and any(term is load.value.term for term in inputs):
            return True
    return False


def _is_guarded(access: Access, body: Block, iv: InductionVar, extent: int) -> bool:
    """A mask in memory may guard a tile, but none would pick out its one element."""
    conditions = (each.term for each in access.get_conditions(body, with_speculated=True))
    return any(
        term is iv for term in walk(conditions, lambda t: extent > 1 or not isinstance(t, Load))
    )


def check_overruns(
    builder: Builder, body: Block, ivs: Sequence[InductionVar], accesses: Sequence[Access]
) -> None:
    for access in accesses:
        array = access.array
        for iv, extent in _find_overruns(access, ivs) if array.space != "global" else ():
            if _is_guarded(access, body, iv, extent):
                continue
            if access.writes:
                is_mistake = extent == 1 and array.space == "fragment"
            else:
                is_mistake = (array.space == "fragment" or extent == 1) and (
                    array.get_safe_value(builder) is None and _is_kept(access, iv, extent, accesses)
                )
            if is_mistake and AccessLog.keep_used([access], body):
                raise error(
                    f"{array!r} has {extent} element(s) where this loop indexes it with "
                    f"{iv.count}; give both one extent, guard it with a condition, or index "
                    "it with 0 to use one element in every iteration",
                    access.location,
                )
