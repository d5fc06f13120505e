"""Updates outside `T.Parallel` that threads or blocks may make to one element at once."""

from collections.abc import Iterable, Sequence

from tilefold.language import _lowering
from tilefold.language._builder import Builder, Key, suspend
from tilefold.language._diagnostics import error
from tilefold.language._disjointness import Agents, find_loose
from tilefold.language._enumeration import find_race
from tilefold.language._ir import Block, Op, replace_ops
from tilefold.language._memory import Access, Load, ThreadValue
from tilefold.language._sharing import Sharing, get_places, is_update
from tilefold.language._terms import Counter, Term, as_term, walk
from tilefold.language._updates import Update, emit_atomic, recognize


def _is_parallel(access: Access) -> bool:
    return any(block.kind == "parallel" for block in access.block.walk_outwards())


class _Divergence:
    """What differs from thread to thread, as the compiler will find it."""

    def __init__(self, launch: Block, thread: Counter, accesses: Sequence[Access]) -> None:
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
        if isinstance(leaf, Counter) and leaf is not self._thread and leaf.definition:
            return self._differ(each.term for each in leaf.definition.block.conditions)
        return self._is_source(leaf) or None


def settle_thread_updates(
    builder: Builder, launch: Block, thread: Counter, accesses: Sequence[Access]
) -> None:
    """Make atomics of those that may race, and refuse those that surely do."""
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
            sharing = Sharing(store)
            may_race = is_per_thread and _check_threads(store, update, thread, divergence)
        if sharing.is_possible:
            sharing.check(update, is_scattered=False)
        if (may_race or sharing.is_possible) and update and _has_atomic(update) and store.op:
            replacements[store.op] = _make_atomic(
                builder, update, None if is_per_thread else thread
            )
    replace_ops(launch, replacements)


def _has_atomic(update: Update) -> bool:
    array = update.store.array
    return array.space != "fragment" and bool(update.get_atomic(array.dtype))


def _check_threads(
    store: Access, update: Update | None, thread: Counter, divergence: _Divergence
) -> bool:
    """Return whether two threads may update one element."""
    (place,), agents = get_places([store]), Agents([thread], divergence.varies)
    # What is the same for every thread cannot keep two apart.
    place = place._replace(
        conditions=[c for c in place.conditions if agents.find_sources([c.term])]
    )
    if not find_loose(place, place, agents) or (race := find_race(place, place, agents)) is False:
        return False
    is_histogram = update and update.kind == "sum" and not _has_atomic(update)
    if race or (is_histogram and any(isinstance(term, Load) for term in walk(place.indices))):
        raise error(
            f"several threads update the same element of {store.array!r} at once; let one thread "
            "do it, use T.atomic_add or its kin, or make the update in T.Parallel",
            store.location,
        )
    return True


def _make_atomic(builder: Builder, update: Update, thread: Counter | None) -> list[Op]:
    """With `thread`, the update is the block's, so only its first thread makes it."""
    store = update.store
    assert store.op is not None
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
