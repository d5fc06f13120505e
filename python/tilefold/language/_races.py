"""The one rule for `T.Parallel`: no two iterations race.

Accesses that are not proved apart become reductions or atomics where they are updates. Otherwise
the iterations that may meet run in order, or the loop is refused if they surely do.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence

from tilefold.language import _affine
from tilefold.language._builder import Builder, Key, suspend
from tilefold.language._diagnostics import error, warn
from tilefold.language._disjointness import Agents, Place, cover, find_loose
from tilefold.language._dtypes import int32
from tilefold.language._enumeration import find_race
from tilefold.language._folds import FOLDS
from tilefold.language._ir import Op, Value, find_used, replace_ops
from tilefold.language._memory import Access, Array, Load, allocate
from tilefold.language._nests import Nest, Split, emit_parallel
from tilefold.language._scalars import Expr, hold_as
from tilefold.language._sharing import Sharing, get_places, is_update
from tilefold.language._terms import Affine, Counter, Term, as_term, walk
from tilefold.language._updates import Update, emit_accumulate, emit_atomic, recognize

#: Past so many pairs of accesses to one buffer, the proof is given up.
_MOST_PAIRS = 2000


class RaceRemover:
    """Rewrites the accesses of one outermost parallel loop, before it is emitted."""

    def __init__(self, builder: Builder, nest: Nest, accesses: Sequence[Access]) -> None:
        self._builder, self._nest = builder, nest
        self._by_root: dict[Key, list[Access]] = {}
        for access in accesses:
            self._by_root.setdefault(access.array.root.key, []).append(access)
        self._written = {access.array.root.key for access in accesses if access.writes}
        self._agents = Agents(nest.counters, self._varies)
        self._replacements: dict[Op, list[Op]] = {}
        #: What has to be emitted after the loop.
        self.epilogue: list[Callable[[], None]] = []

    def _varies(self, leaf: Term) -> bool | None:
        if not (leaf.definition and leaf.definition.block.is_inside(self._nest.body)):
            return False
        is_stable = isinstance(leaf, Load) and leaf.array.root.key not in self._written
        return None if is_stable else True

    def run(self) -> None:
        for accesses in self._by_root.values():
            if accesses[0].array.space != "local" and any(each.writes for each in accesses):
                self._settle(accesses)
        replace_ops(self._nest.body, self._replacements)

    def _settle(self, accesses: list[Access]) -> None:
        stores = [each for each in accesses if each.kind == "store"]
        with suspend():
            loose = self._find_loose(accesses, get_places(accesses), self._agents)
            updated = [store for store in stores if is_update(store, self._nest.body)]
            sharings = (Sharing(store) for store in updated)
            sharing = next((each for each in sharings if each.is_possible), None)
        if not loose and not sharing:
            return
        updates = self._recognize_all(accesses, stores)
        if sharing:
            sharing.check(updates[0] if updates else None, self._is_scattered(sharing.store))
        if updates and loose and self._reduce(updates, is_shared=bool(sharing)):
            return
        is_scattered = any(map(self._is_scattered, stores))
        prefers_atomics = sharing or is_scattered or not accesses[0].array.dtype.is_float
        if updates and prefers_atomics and self._make_atomic(updates):
            return
        if loose:
            self._order(accesses, loose, is_reduction=bool(updates))

    def _find_loose(
        self, accesses: Sequence[Access], places: Sequence[Place], agents: Agents
    ) -> set[Key]:
        """Return the counters in which iterations that conflict may differ."""
        whole = cover(places)
        if not find_loose(whole, whole, agents):
            return set()
        distinct = {
            (access.kind, _describe(place)): (access, place)
            for access, place in zip(accesses, places, strict=True)
        }
        pairs = (
            (ours[1], theirs[1])
            for ours, theirs in itertools.combinations_with_replacement(distinct.values(), 2)
            if self._conflict(ours[0], theirs[0], accesses)
        )
        loose: set[Key] = set()
        for number, (a, b) in enumerate(pairs):
            if number > _MOST_PAIRS or len(loose) == len(agents.counters):
                return {counter.key for counter in find_loose(whole, whole, agents)}
            found = {counter.key for counter in find_loose(a, b, agents)}
            if found - loose and find_race(a, b, agents) is not False:
                loose |= found
        return loose

    def _conflict(self, a: Access, b: Access, accesses: Sequence[Access]) -> bool:
        if a.kind != "store" and a.kind == b.kind:
            return False
        if a.kind == b.kind and all(each.kind == "store" for each in accesses):
            # Where an index that is read from memory repeats, one of the values is kept.
            is_scatter = self._is_scattered(a) or self._is_scattered(b)
            is_flag = a.value.key is b.value.key and not self._agents.find_sources([a.value.term])
            return not is_scatter and not is_flag
        return True

    def _is_scattered(self, access: Access) -> bool:
        """Whether its index depends on data that differs between iterations."""
        leaves = walk(access.indices or (), lambda term: not isinstance(term, Load))
        loaded = [leaf for leaf in leaves if leaf.definition and not isinstance(leaf, Counter)]
        return bool(self._agents.find_sources(loaded))

    def _recognize_all(self, accesses: Sequence[Access], stores: Sequence[Access]) -> list[Update]:
        """Return the stores as updates of one kind, if the loop does nothing else to the buffer."""
        updates = [update for store in stores if (update := recognize(store))]
        if len(updates) < len(stores) or len({update.kind for update in updates}) != 1:
            return []
        if any(each.kind == "atomic" or each.array is not stores[0].array for each in accesses):
            return []
        ops = {store.op: store.op.parts for store in stores if store.op}
        for op in ops:
            op.parts = []
        used = find_used(self._nest.body)
        for op, parts in ops.items():
            op.parts = parts
        needed = {term.key for update in updates for term in walk(update.list_terms())}
        loads = [each.value.term for each in accesses if each.kind == "load"]
        return [] if any(x.definition in used or x.key in needed for x in loads) else updates

    # Reductions

    def _reduce(self, updates: list[Update], is_shared: bool) -> bool:
        """Compile the updates as reductions, whose order is fixed, if their outputs are known."""
        with suspend():
            forms = [tuple(map(_affine.add, update.store.indices or ())) for update in updates]
            split, counters = self._find_split(forms), self._nest.counters
            if split:
                forms = [tuple(map(split.rewrite, form)) for form in forms]
                counters = [c for c in counters if c is not split.counter]
                counters += split.group, split.member
            agents = Agents(counters, self._varies)
            axes = [self._find_axes(form, agents) for form in forms]
        if None in axes and (is_shared or not split):
            return False
        if is_shared and not updates[0].get_atomic(updates[0].store.array.dtype):
            is_shared = False
        if split and split is not self._nest.split:
            self._nest.split = split
            for counter in (split.group, split.member):
                self._builder.define(counter, Value(self._nest.body))
        if None in axes:
            with suspend():
                stores = [update.store for update in updates]
                self._nest.ordered |= self._find_loose(stores * 2, [*map(Place, forms)] * 2, agents)
            return True
        for update, form, outputs in zip(updates, forms, axes, strict=True):
            self._accumulate(update, form, outputs if is_shared else None)
        return True

    def _find_split(self, forms: Iterable[tuple[Affine, ...]]) -> Split | None:
        """Find a counter that an index divides into groups, as in `j // 32` or `j % 4`."""
        atoms = (a for form in forms for index in form for a, _ in _affine.get_multiples(index)[0])
        for atom in atoms:
            if not atom.division or (size := atom.division.divisor.get_number() or 0) < 1:
                continue
            for counter in self._nest.counters:
                shift = _affine.subtract(atom.division.dividend, counter)
                if isinstance(shift, int) and 0 <= shift < size:
                    return self._nest.split or Split(counter, size, shift)
        return None

    def _find_axes(self, form: tuple[Affine, ...], agents: Agents) -> list[Counter] | None:
        """Return the counters of the outputs, if `tile.accumulate` can know them exactly."""
        axes: dict[Key, Counter] = {}
        for atom, _ in (multiple for index in form for multiple in _affine.get_multiples(index)[0]):
            if isinstance(atom, Counter) and agents.find_sources([atom]):
                axes[atom.key] = atom
            elif any(self._varies(term) is not False for term in walk([atom]) if term.definition):
                return None
        outputs, place = list(axes.values()), Place(form)
        if any(axis.count is None for axis in outputs):
            return None
        return None if find_loose(place, place, Agents(outputs, self._varies)) else outputs

    def _accumulate(
        self, update: Update, form: tuple[Affine, ...], shared_axes: list[Counter] | None
    ) -> None:
        """With `shared_axes`, other blocks may update the outputs, so the totals go by atomics."""
        builder, array, indices = self._builder, update.store.array, list(map(as_term, form))
        if shared_axes is not None:
            array = self._add_totals(update, form, shared_axes)
            indices = [*shared_axes] or [as_term(0)]
        self._replace(
            update, lambda value: emit_accumulate(builder, update.kind, value, array, indices)
        )

    def _add_totals(self, update: Update, form: tuple[Affine, ...], axes: list[Counter]) -> Array:
        builder, array = self._builder, update.store.array
        extents = [axis.high + 1 for axis in axes] or [1]
        totals = allocate(builder, Array(extents, array.dtype, "fragment"))
        identity = FOLDS[update.kind].get_identity(array.dtype)
        builder.perform("tile.fill ", totals, " with ", identity, " : ", totals.get_type)

        def add_to_outputs() -> None:
            with emit_parallel(builder, extents) as counters:
                renamed = {axis.key: new for axis, new in zip(axes, counters, strict=False)}
                indices = [as_term(_affine.substitute(index, renamed)) for index in form]
                total = totals.load([Expr(counter) for counter in counters])
                emit_atomic(builder, update.get_atomic(array.dtype) or "", total, array, indices)

        self.epilogue.append(add_to_outputs)
        return totals

    def _replace(self, update: Update, emit: Callable[[Expr], object]) -> None:
        store = update.store
        assert store.op is not None
        with self._builder.rewrite(store.op, store.block) as ops:
            emit(update.compute_value())
        self._replacements[store.op] = ops

    # Atomics

    def _make_atomic(self, updates: list[Update]) -> bool:
        builder, array = self._builder, updates[0].store.array
        can_widen = array.space != "global" and not array.dtype.is_float and array.dtype.bits < 32
        dtype = int32 if can_widen else array.dtype
        kind = updates[0].get_atomic(dtype)
        if kind is None:
            return False
        target = array
        if array.space == "fragment" or can_widen:
            target = allocate(builder, Array(array.extents, dtype, "shared"))
            target.name = array.name
            self._copy(array, target)
            self.epilogue.append(lambda: self._copy(target, array))

        for update in updates:
            indices = update.store.indices or ()
            self._replace(
                update,
                lambda value, at=indices: emit_atomic(  # type: ignore[misc]
                    builder, kind, hold_as(value, array.dtype), target, at
                ),
            )
        return True

    def _copy(self, source: Array, dest: Array) -> None:
        types = " : ", source.get_type, ", ", dest.get_type
        self._builder.perform("tile.copy ", source, " to ", dest, *types)

    # The rest

    def _order(self, accesses: Sequence[Access], loose: set[Key], is_reduction: bool) -> None:
        writes = [each for each in accesses if each.writes]
        array = writes[0].array
        for store in writes if not is_reduction else ():
            if store.kind == "store" and self._ignores_a_counter(store, loose):
                raise error(
                    f"several iterations update the same element of {array!r}, which is a race "
                    "unless the loop only combines values into it, by a sum, a product, T.max, "
                    "T.min, &, | or ^ in the buffer's own type; otherwise use T.serial",
                    store.location,
                )
        self._nest.ordered |= loose
        if not is_reduction or len(loose) == len(self._nest.counters):
            warn(
                f"iterations of this T.Parallel may touch the same element of {array!r}, so they "
                "run in order, which is slow; write to another buffer, or use atomics",
                writes[0].location,
            )

    def _ignores_a_counter(self, store: Access, loose: set[Key]) -> bool:
        conditions = [each.term for each in store.get_conditions(self._nest.body)]
        sources = self._agents.find_sources([*(store.indices or ()), *conditions])
        if conditions or not all(isinstance(source, Counter) for source in sources):
            return False
        ignored = loose - {source.key for source in sources}
        return any(each.key in ignored and each.high > each.low for each in self._nest.counters)


def _describe(place: Place) -> object:
    indices = tuple(index if isinstance(index, int) else index.key for index in place.indices)
    return indices, tuple((each.term.key, each.truth) for each in place.conditions)
