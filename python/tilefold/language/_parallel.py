"""`T.Parallel`. The dialect's parallel loops do not nest, so a nest is merged or made serial."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tilefold.compat._hints import takes_hints
from tilefold.language import _affine
from tilefold.language._builder import Builder, get_launch_builder
from tilefold.language._diagnostics import error
from tilefold.language._digits import redirect_accesses, split_for_fragments
from tilefold.language._indices import read_shape, to_affine, to_index, to_term
from tilefold.language._ir import Condition, Value
from tilefold.language._layouts import Fragment
from tilefold.language._loops import Loop, SerialLoop
from tilefold.language._memory import Access, AccessLog
from tilefold.language._nests import Nest, make_serial
from tilefold.language._overruns import Overruns
from tilefold.language._races import RaceRemover
from tilefold.language._scalars import Index, LoopIndex, Scalar
from tilefold.language._terms import Affine, InductionVar, as_term, walk


class ParallelLoop(Loop):
    def __init__(
        self,
        extents: Sequence[Index],
        layout: object = None,
        is_users: bool = True,
        by_digits: bool = False,
    ) -> None:
        """One that is not the user's walks a tile, and is known to be free of races."""
        self._extents, self._layout, self._is_users = list(extents), layout, is_users
        #: A parallel loop in the body that can merge with this one, if it stays its last effect.
        self._inner: ParallelLoop | None = None
        #: Whether it is inside another, and has not merged with it.
        self.is_serial = False
        #: Whether its indices are digits of its fragments', as in `x[2 * pair + 1]`.
        self._by_digits = by_digits
        #: What may rewrite its body, given its accesses, before its races are removed.
        self.amendments: list[Callable[[Nest, Sequence[Access]], None]] = []
        #: What to trace after it.
        self.epilogue: list[Callable[[], None]] = []

    def number_iteration(self) -> tuple[Any, Any]:
        """Return the place of the iteration in row-major order, and how many there are."""
        number: Any = 0
        for iv, extent in zip(self._ivs, self._extents, strict=True):
            number = number * extent + LoopIndex(iv)
        return number, math.prod(self._extents)

    def find_tile(self, indices: Sequence[Index]) -> tuple[list[Index], list[Index]] | None:
        """Return the origin and the extents of the box that these indices fill, in order."""
        ivs = list(zip(self._ivs, self._extents, strict=True))
        origin: list[Index] = []
        extents: list[Index] = []
        for index in indices:
            start = to_affine(index)
            extent: Index = 1
            if ivs and any(each is ivs[0][0] for each in walk([start])):
                iv, extent = ivs.pop(0)
                start = _affine.subtract(start, iv)
            if any(
                each.definition and each.definition.block.is_inside(self.body)
                for each in walk([start])
            ):
                return None
            origin.append(to_index(LoopIndex(as_term(start))))
            extents.append(extent)
        return None if ivs else (origin, extents)

    def begin(self) -> Any:
        builder = get_launch_builder("T.Parallel")
        around = builder.get_enclosing("parallel")
        self._outer: ParallelLoop | None = around.owner if around else None
        self._log = builder.get_state(AccessLog)
        self._first_access = len(self._log)
        self._ivs = [InductionVar(0, to_affine(extent)) for extent in self._extents]
        self.open_body(builder, "parallel")
        for iv in self._ivs:
            builder.define(iv, Value(self.body))
            if self._outer and not iv.count:
                self.body.conditions.append(Condition(iv, None))
        indices = tuple(map(LoopIndex, self._ivs))
        return indices[0] if len(indices) == 1 else indices

    def jump(self, is_break: bool) -> None:
        if is_break:
            raise error("the iterations of T.Parallel have no order, so it cannot 'break'")
        super().jump(is_break)

    def end(self) -> None:
        self.close_body()
        if self._is_users:
            accesses = self._log[self._first_access :]
            self.builder.get_state(Overruns).check_loop(self.body, self._ivs, accesses)
        if self._outer is None:
            return self._end_outermost()
        self.is_serial = True
        if self._can_join(self._outer):
            self._outer._inner = self
        self._as_serial = self.builder.append(make_serial(self.builder, self._ivs, self.body))
        return None

    def _can_join(self, outer: "ParallelLoop") -> bool:
        """Every iteration would repeat what comes before this loop, so that must not write."""
        is_repeatable = all(op.is_pure or op.is_check for op in outer.body.ops)
        if self.builder.block is not outer.body or not is_repeatable:
            return False
        before = self._log[outer._first_access : self._first_access]
        roots = {access.array.root.key for access in before}
        own = self._log[self._first_access :]
        return not any(access.writes and access.array.root.key in roots for access in own)

    def _merge_inner_loops(self) -> None:
        while inner := self._inner:
            ops = self.body.ops
            effects = [op for op in ops if not op.is_pure]
            # An empty loop would skip the checks before it.
            if all(iv.count for iv in inner._ivs):
                effects = list(itertools.dropwhile(lambda op: op.is_check, effects))
            if effects != [inner._as_serial] or not all(
                _is_visible(self.builder, iv.stop) for iv in inner._ivs
            ):
                return
            ops[ops.index(inner._as_serial) :] = inner.body.ops
            inner.body.conditions = [each for each in inner.body.conditions if each.since]
            inner.is_serial = False
            self._extents += inner._extents
            self._ivs += inner._ivs
            self._inner = inner._inner

    def _end_outermost(self) -> None:
        self._merge_inner_loops()
        builder, nest = self.builder, Nest(self.body, self._ivs)
        with builder.at(self.location):
            for amend in self.amendments:
                amend(nest, self._list_accesses())
        accesses = self._list_accesses()
        remover = RaceRemover(builder, nest, accesses if self._is_users else [])
        with builder.at(self.location):
            remover.run()
            if self._is_users and not (
                nest.is_reshaped() or remover.has_reductions or self._layout
            ):
                split_for_fragments(builder, nest, accesses)
            if self._by_digits or (self._is_users and not nest.ordered):
                redirect_accesses(builder, nest, accesses)
            nest.emit(builder, "" if nest.is_reshaped() else self._spell_layout())
            for emit in (*remover.epilogue, *self.epilogue):
                emit()

    def _list_accesses(self) -> list[Access]:
        own = [each for each in self._log[self._first_access :] if each.block.is_inside(self.body)]
        return self._log.keep_written(own, self.body)

    def _spell_layout(self) -> str:
        layout = self._layout.fit(self._extents) if isinstance(self._layout, Fragment) else None
        return f"layout {layout} " if layout else ""


def _is_visible(builder: Builder, value: Affine) -> bool:
    """Whether the current block can compute it."""
    if isinstance(value, int) or builder.find(value):
        return True
    return not value.definition and all(_is_visible(builder, each) for each in value.operands)


@takes_hints("Parallel")
def Parallel(*extents: Scalar, loop_layout: object = None) -> ParallelLoop:  # noqa: N802
    """A loop over a box of indices, whose iterations the block's threads share."""
    if not extents:
        raise error("T.Parallel needs at least one extent")
    return ParallelLoop(read_shape(extents), loop_layout)


@takes_hints("loop")
def parallel(start: Scalar, stop: Scalar = None) -> Iterator[Index]:
    """`T.Parallel` over `range(start, stop)`."""
    first, last = map(to_index, (0, start) if stop is None else (start, stop))
    length = last - first
    for offset in Parallel(max(length, 0) if isinstance(length, int) else length):
        index = LoopIndex(to_term(first + offset))
        index.is_negated = SerialLoop(start, stop, None).is_negated
        yield index
