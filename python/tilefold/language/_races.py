"""The one rule for `T.Parallel`: no two iterations race.

Accesses that are not proved apart become reductions or atomics where they are updates. Otherwise
the iterations that may meet run in order, or the loop is refused if they surely do.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tilefold.language import _affine
from tilefold.language._arithmetic import logical_and
from tilefold.language._builder import Builder, Key, suspend
from tilefold.language._conflicts import Conflicts
from tilefold.language._diagnostics import error, warn
from tilefold.language._disjointness import Agents, Place, find_loose
from tilefold.language._dtypes import int32
from tilefold.language._folds import FOLDS
from tilefold.language._ir import Block, Op, Value, find_used, replace_ops
from tilefold.language._memory import Access, Array, allocate
from tilefold.language._nests import Nest, Split, emit_parallel
from tilefold.language._scalars import Expr, hold_as
from tilefold.language._sharing import Sharing, get_places, is_update
from tilefold.language._terms import Affine, InductionVar, as_term, walk
from tilefold.language._updates import Update, emit_accumulate, emit_atomic, is_read_of, recognize


class RaceRemover:
    """Rewrites the accesses of one outermost parallel loop, before it is emitted."""

    def __init__(self, builder: Builder, nest: Nest, accesses: Sequence[Access]) -> None:
        self._builder, self._nest = builder, nest
        self._by_root: dict[Key, list[Access]] = {}
        for access in accesses:
            self._by_root.setdefault(access.array.root.key, []).append(access)
        self._conflicts = Conflicts(nest, accesses)
        self._replacements: dict[Op, list[Op]] = {}
        #: What has to be emitted after the loop.
        self.epilogue: list[Callable[[], None]] = []

    def run(self) -> None:
        for accesses in self._by_root.values():
            if accesses[0].array.space != "local" and any(each.writes for each in accesses):
                self._settle(accesses)
        replace_ops(self._nest.body, self._replacements)

    def _settle(self, accesses: list[Access]) -> None:
        stores = [each for each in accesses if each.kind == "store"]
        with suspend():
            loose = self._conflicts.find_loose(
                accesses, get_places(accesses), self._conflicts.agents
            )
            updated = [store for store in stores if is_update(store, self._nest.body)]
            sharings = (Sharing(store, updated) for store in updated)
            sharing = next((each for each in sharings if each.is_possible), None)
        if len(accesses) == len(stores) == 1 and self._store_once(stores[0], loose):
            return
        if not loose and not sharing:
            return
        updates = self._recognize_all(accesses, stores)
        if sharing:
            sharing.check(
                updates[0] if updates else None, self._conflicts.is_scattered(sharing.store)
            )
        if updates and loose and self._reduce(updates, is_shared=bool(sharing)):
            return
        is_scattered = any(map(self._conflicts.is_scattered, stores))
        prefers_atomics = sharing or is_scattered or not accesses[0].array.dtype.is_float
        if updates and prefers_atomics and self._make_atomic(updates):
            return
        if loose:
            self._order(accesses, loose, is_reduction=bool(updates))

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
            split, ivs = self._find_split(forms), self._nest.ivs
            if split:
                forms = [tuple(map(split.rewrite, form)) for form in forms]
                ivs = [c for c in ivs if c is not split.iv]
                ivs += split.group, split.member
            agents = Agents(ivs, self._conflicts.varies)
            axes = [self._find_axes(form, agents) for form in forms]
        if None in axes and (is_shared or not split):
            return False
        if is_shared and not updates[0].get_atomic(updates[0].store.array.dtype):
            is_shared = False
        if split and split is not self._nest.split:
            self._nest.split = split
            for iv in (split.group, split.member):
                self._builder.define(iv, Value(self._nest.body))
        if None in axes:
            with suspend():
                stores = [replace(update.store, kind="load") for update in updates]
                stores += [update.store for update in updates]
                self._nest.ordered |= self._conflicts.find_loose(
                    stores, [*map(Place, forms)] * 2, agents
                )
            return True
        for update, form, outputs in zip(updates, forms, axes, strict=True):
            self._accumulate(update, form, outputs if is_shared else None)
        return True

    def _find_split(self, forms: Iterable[tuple[Affine, ...]]) -> Split | None:
        """Find an induction variable that an index divides into groups, as `j // 32` does."""
        atoms = (a for form in forms for index in form for a, _ in _affine.get_multiples(index)[0])
        for atom in atoms:
            if not atom.division or (size := atom.division.divisor.get_number() or 0) < 1:
                continue
            for iv in self._nest.ivs:
                shift = _affine.subtract(atom.division.dividend, iv)
                if isinstance(shift, int) and 0 <= shift < size:
                    return self._nest.split or Split(iv, size, shift)
        return None

    def _find_axes(self, form: tuple[Affine, ...], agents: Agents) -> list[InductionVar] | None:
        """Return the outputs' induction variables, if `tile.accumulate` can know them exactly."""
        axes: dict[Key, InductionVar] = {}
        for atom, _ in (multiple for index in form for multiple in _affine.get_multiples(index)[0]):
            if isinstance(atom, InductionVar) and agents.find_sources([atom]):
                axes[atom.key] = atom
            elif any(
                self._conflicts.varies(term) is not False
                for term in walk([atom])
                if term.definition
            ):
                return None
        outputs, place = list(axes.values()), Place(form)
        if any(axis.count is None for axis in outputs):
            return None
        return (
            None if find_loose(place, place, Agents(outputs, self._conflicts.varies)) else outputs
        )

    def _accumulate(
        self, update: Update, form: tuple[Affine, ...], shared_axes: list[InductionVar] | None
    ) -> None:
        """With `shared_axes`, other blocks may update the outputs, so the totals go by atomics."""
        builder, array, indices = self._builder, update.store.array, list(map(as_term, form))
        if shared_axes is not None:
            array = self._add_totals(update, form, shared_axes)
            indices = [*shared_axes] or [as_term(0)]
        self._replace(
            update, lambda value: emit_accumulate(builder, update.kind, value, array, indices)
        )

    def _add_totals(
        self, update: Update, form: tuple[Affine, ...], axes: list[InductionVar]
    ) -> Array:
        builder, array = self._builder, update.store.array
        extents = [axis.high + 1 for axis in axes] or [1]
        totals = allocate(builder, Array(extents, array.dtype, "fragment"))
        identity = FOLDS[update.kind].get_identity(array.dtype)
        builder.perform("tile.fill ", totals, " with ", identity, " : ", totals.get_type)

        def add_to_outputs() -> None:
            with emit_parallel(builder, extents) as ivs:
                renamed = {axis.key: new for axis, new in zip(axes, ivs, strict=False)}
                indices = [as_term(_affine.substitute(index, renamed)) for index in form]
                total = totals.load([Expr(iv) for iv in ivs])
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
            indices, update.store.kind = update.store.indices or (), "atomic"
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

    def _store_once(self, store: Access, loose: set[Key]) -> bool:
        """Settle the only access to a buffer, where iterations that meet all store one value."""
        builder, array, indices = self._builder, store.array, store.indices or ()
        conditions = [each.term for each in store.get_conditions(self._nest.body)]
        if not loose and self._conflicts.is_scattered(store):
            loose = {iv.key for iv in self._nest.ivs}
        if not loose or loose & self._conflicts.find_used([store.value.term]):
            return False
        is_repeated = not loose & self._conflicts.find_used([*indices, *conditions])
        if not is_repeated and (array.space == "fragment" or array.dtype.bits < 32):
            return False
        assert store.op is not None
        with builder.rewrite(store.op, store.block) as ops:
            if is_repeated:
                ivs = [Expr(each) for each in self._nest.ivs if each.key in loose]
                is_first = logical_and(*(iv == 0 for iv in ivs))
                copy = Op(store.op.parts, store.location)
                builder.perform("scf.if ", is_first, " ", Block("branch", ops=[copy]))
            else:
                emit_atomic(builder, "exchange", store.value, array, indices)
        self._replacements[store.op] = ops
        return True

    def _order(self, accesses: Sequence[Access], loose: set[Key], is_reduction: bool) -> None:
        writes = [each for each in accesses if each.writes]
        array = writes[0].array
        for store in writes:
            if store.kind == "store" and self._surely_races(store, loose):
                raise error(
                    f"several iterations update the same element of {array!r}, which is a race "
                    "unless the update is a sum, a product, T.max, T.min, &, | or ^, in the "
                    "buffer's own type or a wider one; otherwise use T.serial",
                    store.location,
                )
        self._nest.ordered |= loose
        if not is_reduction or len(loose) == len(self._nest.ivs):
            warn(
                f"iterations of this T.Parallel may touch the same element of {array!r}, so they "
                "run in order, which is slow; write to another buffer, or use atomics",
                writes[0].location,
            )

    def _surely_races(self, store: Access, loose: set[Key]) -> bool:
        """Whether its index leaves out an induction variable, and the order decides the result."""
        may_keep = store.value.op == "select" and any(
            is_read_of(arm.term, store) for arm in store.value.operands
        )
        if may_keep or store.get_conditions(self._nest.body) or recognize(store):
            return False
        ignored = loose - self._conflicts.find_used(store.indices or ())
        return any(each.key in ignored and each.high > each.low for each in self._nest.ivs)
