"""Updates outside `T.Parallel` that several blocks or threads make to one element."""

from collections.abc import Iterable, Sequence

from tilefold.language import _lowering
from tilefold.language._affine import widen
from tilefold.language._builder import Builder, Key, suspend
from tilefold.language._diagnostics import error
from tilefold.language._disjointness import Agents, Place, find_loose
from tilefold.language._enumeration import find_race
from tilefold.language._ir import Block, Op, replace_ops
from tilefold.language._memory import Access, Load, ThreadValue, WarpValue
from tilefold.language._sharing import Sharing, get_touched_places, is_update
from tilefold.language._terms import InductionVar, Term, as_term, walk
from tilefold.language._updates import Update, emit_atomic, recognize


def _is_parallel(access: Access) -> bool:
    return any(block.kind == "parallel" for block in access.block.walk_outwards())


class _Divergence:
    """What differs from thread to thread, as the compiler will find it."""

    def __init__(self, launch: Block, thread: InductionVar, accesses: Sequence[Access]) -> None:
        self._launch, self._thread = launch, thread
        self._private: set[Key] = set()
        writes = [each for each in accesses if each.writes and each.array.space == "local"]
        while found := {
            each.array.root.key
            for each in writes
            if each.array.root.key not in self._private
            and (_is_parallel(each) or self.reaches(each))
        }:
            self._private |= found

    def reaches(self, access: Access) -> bool:
        conditions = [each.term for each in access.get_conditions(self._launch)]
        return self._differ([access.value.term, *(access.indices or ()), *conditions])

    def _differ(self, terms: Iterable[Term]) -> bool:
        return any(self._is_source(term) for term in walk(terms))

    def _is_source(self, term: Term) -> bool:
        is_private = isinstance(term, Load) and term.array.root.key in self._private
        return is_private or term is self._thread or isinstance(term, ThreadValue)

    def varies(self, leaf: Term) -> bool | None:
        if isinstance(leaf, InductionVar) and leaf is not self._thread and leaf.definition:
            # Threads that skip a part of a trip still take the trips together.
            return self._differ([as_term(leaf.stop)])
        return self._is_source(leaf) or None


def settle_thread_updates(
    builder: Builder, launch: Block, thread: InductionVar, accesses: Sequence[Access]
) -> None:
    """Make atomics of those that blocks may share. The compiler does that for threads."""
    stores = [
        each
        for each in accesses
        if each.kind == "store" and each.indices is not None and each.array.space != "local"
        if not _is_parallel(each) and is_update(each, launch)
    ]
    if not stores:
        return
    divergence = _Divergence(launch, thread, accesses)
    replacements: dict[Op, list[Op]] = {}
    for store in stores:
        update, is_per_thread = recognize(store), divergence.reaches(store)
        with suspend():
            sharing = Sharing(store, stores)
            if update and is_per_thread and update.kind in ("sum", "prod", "bitxor"):
                _check_repeats(update, Agents([thread], divergence.varies))
        if not sharing.is_possible:
            continue
        sharing.check(update, is_scattered=False)
        if update and update.get_atomic(store.array.dtype) and store.op:
            replacements[store.op] = _make_atomic(
                builder, update, None if is_per_thread else thread
            )
    replace_ops(launch, replacements)


def _is_arithmetic(term: Term) -> bool:
    return not any(
        isinstance(each, Load | ThreadValue) or each.dtype.is_float for each in walk([term])
    )


def _check_repeats(update: Update, agents: Agents) -> None:
    """Refuse `s[warp] += total`, which counts once in a block of one warp, and else 32 times."""
    (place,) = get_touched_places([update.store], {})
    inputs = list(walk(update.list_terms(), lambda term: not _is_arithmetic(term)))
    if any(
        isinstance(each, Load | ThreadValue)
        and not isinstance(each, WarpValue)
        and agents.varies(each)
        for each in inputs
    ):
        return
    varying = [each for each in inputs if _is_arithmetic(each) and agents.find_sources([each])]
    conditions = [each for each in place.conditions if agents.find_sources([each.term])]
    place = Place((*place.indices, *map(widen, varying)), conditions)
    if find_loose(place, place, agents) and find_race(place, place, agents, {}):
        raise error(
            f"several threads make this same update to one element of {update.store.array!r}; let "
            "one thread make it, or use T.atomic_add to count it once for each",
            update.store.location,
        )


def _make_atomic(builder: Builder, update: Update, thread: InductionVar | None) -> list[Op]:
    """With `thread`, the update is the block's, so only its first thread makes it."""
    store = update.store
    assert store.op is not None
    store.kind = "atomic"
    with builder.rewrite(store.op, store.block) as ops:
        kind = update.get_atomic(store.array.dtype) or ""
        atomic, _ = emit_atomic(
            builder, kind, update.compute_value(), store.array, store.indices or ()
        )
        if thread:
            ops.remove(atomic)
            is_first = _lowering.compare("eq", thread, as_term(0))
            builder.perform("scf.if ", is_first, " ", Block("branch", ops=[atomic]))
    return ops
