"""The one rule for `T.Parallel`: no two iterations race.

Accesses that are not proved apart become reductions or atomics where they are updates. Otherwise
the iterations that may meet run in order, or the loop is refused if they surely do.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from tilefold._arrays import MAX_RANK
from tilefold.language import _affine
from tilefold.language._arithmetic import logical_and, select
from tilefold.language._builder import Builder, Key, suspend
from tilefold.language._conflicts import Conflicts
from tilefold.language._diagnostics import error, warn
from tilefold.language._digits import view_by_digits
from tilefold.language._disjointness import Agents, Place, find_loose
from tilefold.language._dtypes import int32
from tilefold.language._folds import FOLDS
from tilefold.language._ir import Block, Op, find_used, replace_ops
from tilefold.language._launch import get_launch
from tilefold.language._memory import Access, Array, allocate
from tilefold.language._nests import Nest, Split, emit_nest, find_split
from tilefold.language._scalars import Expr, hold_as
from tilefold.language._sharing import Sharing, get_places, is_update
from tilefold.language._terms import Affine, InductionVar, Term, as_term, walk
from tilefold.language._updates import Update, emit_accumulate, emit_atomic, is_read_of, recognize

#: Of a reduction over several splits, for each thread.
_MOST_OUTPUTS = 128
#: Of the elements that a loop's updates offer their values to.
_MOST_CHOICES = 32


def _divides(index: Affine, ivs: Sequence[InductionVar]) -> bool:
    """Whether it sums a quotient or a remainder of one of `ivs`, such as `(j + 1) // 4`."""
    return any(
        isinstance(_affine.subtract(atom.division.dividend, iv), int) and find_split([atom], [iv])
        for atom, _ in _affine.get_multiples(index)[0]
        if atom.division
        for iv in ivs
    )


def _are_nested(form: Sequence[Affine], axes: Sequence[InductionVar]) -> bool:
    """Whether each axis steps over all that the smaller ones of its first index reach."""
    pending = {axis.key: axis for axis in axes if axis.low < axis.high}
    for index in form:
        multiples = _affine.get_multiples(index)[0]
        own = [(pending.pop(atom.key), abs(k)) for atom, k in multiples if atom.key in pending]
        reach = 0
        for axis, factor in sorted(own, key=lambda each: each[0].step * each[1]):
            if axis.step * factor <= reach:
                return False
            reach += (axis.high - axis.low) * factor
    return len(axes) <= MAX_RANK


class RaceRemover:
    """Rewrites the accesses of one outermost parallel loop, before it is emitted."""

    def __init__(self, builder: Builder, nest: Nest, accesses: Sequence[Access]) -> None:
        self._builder, self._nest = builder, nest
        self._by_root: dict[Key, list[Access]] = {}
        for access in accesses:
            self._by_root.setdefault(access.array.root.key, []).append(access)
        self._conflicts = Conflicts(nest, accesses)
        self._replacements: dict[Op, list[Op]] = {}
        #: The indices of the updates that have become reductions.
        self._reduced: list[Sequence[Affine]] = []
        #: What has to be emitted after the loop.
        self.epilogue: list[Callable[[], None]] = []

    @property
    def has_reductions(self) -> bool:
        return bool(self._reduced)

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
        nest = self._nest
        with suspend():
            places = [update.store.indices or () for update in updates]
            splits, axes = self._find_splits(places)
        if axes is None and self._reduce_by_choice(updates):
            return True
        # A split that leaves outputs in common still lets the groups run side by side.
        if axes is None and (is_shared or not splits):
            return False
        if is_shared and not updates[0].get_atomic(updates[0].store.array.dtype):
            is_shared = False
        for split in splits[len(nest.splits) :]:
            nest.add_split(self._builder, split)
        with suspend():
            forms = [nest.rewrite(place) for place in places]
            if axes is None:
                stores = [replace(update.store, kind="load") for update in updates]
                stores += [update.store for update in updates]
                agents = Agents(nest.list_digits(), self._conflicts.varies)
                nest.ordered |= self._conflicts.find_loose(stores, [*map(Place, forms)] * 2, agents)
                return True
        self._reduced += forms
        for update, form, outputs in zip(updates, forms, axes, strict=True):
            self._accumulate(update, form, outputs if is_shared else None)
        return True

    def _reduce_by_choice(self, updates: list[Update]) -> bool:
        """Offer each value to every element of a small buffer, and let its index choose one."""
        array = updates[0].store.array
        # Integers take atomics, whose order changes nothing.
        if array.space == "global" or not array.dtype.is_float:
            return False
        if len(updates) * math.prod(map(int, array.extents)) > _MOST_CHOICES:
            return False
        for update in updates:
            self._reduced.append(())
            self._replace(update, functools.partial(self._offer, update))
        return True

    def _offer(self, update: Update, value: Expr) -> None:
        array, indices = update.store.array, update.store.indices or ()
        with emit_nest(self._builder, "loop", list(map(int, array.extents))) as ivs:
            matches = (Expr(index) == Expr(iv) for index, iv in zip(indices, ivs, strict=True))
            identity = FOLDS[update.kind].get_identity(value.dtype)
            offered = select(logical_and(*matches), value, identity)
            emit_accumulate(self._builder, update.kind, offered, array, ivs)

    def _find_splits(
        self, places: Sequence[Sequence[Term]]
    ) -> tuple[list[Split], list[list[InductionVar]] | None]:
        """Split the nest until every place has its axes. Failing that, give the first split."""
        nest = replace(self._nest, splits=list(self._nest.splits))
        while True:
            forms, ivs = [nest.rewrite(place) for place in places], nest.list_digits()
            agents = Agents(ivs, self._conflicts.varies)
            axes = [each for form in forms if (each := self._find_axes(form, agents)) is not None]
            if len(axes) == len(forms):
                if len(nest.splits) <= 1 or all(map(self._can_hold, axes)):
                    return nest.splits, axes
                break
            split = find_split(itertools.chain(*forms), ivs)
            if not split or len(ivs) >= MAX_RANK:
                break
            nest.splits.append(split)
            # A ragged split adds iterations, whose outputs may fall among an earlier reduction's.
            agents = Agents(nest.list_digits(), self._conflicts.varies)
            if any(self._find_axes(nest.rewrite(at), agents) is None for at in self._reduced):
                nest.splits.pop()
                break
        if not any(_divides(index, self._nest.ivs) for index in itertools.chain(*places)):
            return [], None
        return self._nest.splits or nest.splits[:1], None

    def _can_hold(self, axes: Sequence[InductionVar]) -> bool:
        most = _MOST_OUTPUTS * get_launch(self._builder).thread_count
        return math.prod(axis.high + 1 for axis in axes) <= most

    def _find_axes(self, form: tuple[Affine, ...], agents: Agents) -> list[InductionVar] | None:
        """Return the outputs' induction variables, if `tile.accumulate` can know them exactly."""
        axes: dict[Key, InductionVar] = {}
        for atom, _ in (multiple for index in form for multiple in _affine.get_multiples(index)[0]):
            if isinstance(atom, InductionVar) and agents.find_sources([atom]):
                axes[atom.key] = atom
            elif any(map(self._moves, walk([atom]))):
                return None
        outputs, place = list(axes.values()), Place(form)
        if any(axis.count is None for axis in outputs) or not _are_nested(form, outputs):
            return None
        return (
            None if find_loose(place, place, Agents(outputs, self._conflicts.varies)) else outputs
        )

    def _moves(self, term: Term) -> bool:
        if term.definition:
            return self._conflicts.varies(term) is not False
        # The digits of a split are defined only once it is chosen.
        return isinstance(term, InductionVar)

    def _accumulate(
        self, update: Update, form: tuple[Affine, ...], shared_axes: list[InductionVar] | None
    ) -> None:
        """With `shared_axes`, other blocks may update the outputs, so the totals go by atomics."""
        builder, array = self._builder, update.store.array
        place: Sequence[Affine] = form
        if shared_axes is not None:
            array = self._add_totals(update, form, shared_axes)
            place = [*shared_axes] or [0]
        elif self._nest.splits:
            array, place = view_by_digits(builder, array, form)
        indices = list(map(as_term, place))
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
            with emit_nest(builder, "parallel", extents) as ivs:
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
            if store.kind == "store" and not store.is_half and self._surely_races(store, loose):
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
