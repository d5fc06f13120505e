"""Lengthens, refuses or warns of a tile that is too short for the parallel loop that indexes it."""

from collections.abc import Iterator, Sequence

from tilefold.language._builder import Builder
from tilefold.language._diagnostics import error, warn
from tilefold.language._ir import Block
from tilefold.language._memory import Access, AccessLog, Array, Load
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


def _find_mistakes(
    builder: Builder, body: Block, ivs: Sequence[InductionVar], accesses: Sequence[Access]
) -> Iterator[tuple[Array, Exception]]:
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
                message = (
                    f"{array!r} has {extent} element(s) where this loop indexes it with "
                    f"{iv.count}; give both one extent, guard it with a condition, or index "
                    "it with 0 to use one element in every iteration"
                )
                yield array, error(message, access.location)


def _find_dropped(
    body: Block, ivs: Sequence[InductionVar], accesses: Sequence[Access]
) -> Iterator[tuple[Access, str]]:
    """Give the stores that surely pass the end of a fragment, each with its warning."""
    for access in (each for each in accesses if each.writes and each.array.space == "fragment"):
        for iv, extent in _find_overruns(access, ivs):
            if not _is_guarded(access, body, iv, extent):
                message = (
                    f"{access.array!r} has {extent} element(s) where this loop indexes it with "
                    f"{iv.count}, so the stores past its end are dropped; give both one extent, or "
                    "guard the store with a condition"
                )
                yield access, message


class Overruns:
    """A fragment that only holds a value for each iteration of loops of one length has that length.

    Nothing can tell what its own extent was. Any other that is too short is refused if such a loop
    reads it, and otherwise keeps its extent.
    """

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        #: Of the user's parallel loops, by index.
        self._bodies: dict[InductionVar, Block] = {}
        #: Each fragment that is too short, with its error in case it cannot be lengthened.
        self._short: dict[Array, Exception] = {}
        #: The stores past a fragment's end, with their warnings in case it keeps its extent.
        self._dropped: list[tuple[Access, str]] = []

    def check_loop(
        self, body: Block, ivs: Sequence[InductionVar], accesses: Sequence[Access]
    ) -> None:
        self._bodies |= dict.fromkeys(ivs, body)
        self._dropped += _find_dropped(body, ivs, accesses)
        for array, refusal in _find_mistakes(self._builder, body, ivs, accesses):
            is_plain = array.root is array and not array.reducer and len(array.extents) == 1
            if array.space != "fragment" or not is_plain:
                raise refusal
            self._short.setdefault(array, refusal)

    def settle(self, launch: Block, accesses: Sequence[Access]) -> None:
        for array, refusal in self._short.items():
            length = self._find_length(array, launch, accesses)
            if length is None:
                raise refusal
            array.extents = (length,)
        for store, message in self._dropped:
            if store.array not in self._short:
                warn(message, store.location)
        self._short.clear()
        self._dropped.clear()

    def _find_length(self, array: Array, launch: Block, accesses: Sequence[Access]) -> int | None:
        own = [each for each in accesses if each.array is array]
        if array.layout or not own or not own[0].writes or not _are_all_uses(own, launch):
            return None
        lengths = set()
        for access in own:
            (iv,) = access.indices or (None,)
            if not isinstance(iv, InductionVar) or iv not in self._bodies:
                return None
            if access.writes and not self._fills(access, iv, accesses):
                return None
            lengths.add(iv.count)
        return lengths.pop() if len(lengths) == 1 else None

    def _fills(self, write: Access, iv: InductionVar, accesses: Sequence[Access]) -> bool:
        """Whether every iteration stores, and none reads past a tile that stays short."""
        reads = (each for each in accesses if not each.writes and each.array.space != "global")
        return (
            write.kind == "store"
            and write.block is self._bodies[iv]
            and all(each.array in self._short for each in reads if any(_find_overruns(each, [iv])))
        )


def _are_all_uses(accesses: Sequence[Access], launch: Block) -> bool:
    """Whether no op but these takes their array, as a copy, a view or a reduction would."""
    stores = {each.op for each in accesses}
    loads = {each.value.term.definition for each in accesses if not each.writes}
    value = accesses[0].array.definition
    assert value
    users = (op for op in launch.walk_ops() if any(part is value for part in op.parts))
    return all(op in stores or loads.intersection(op.results) for op in users)
