"""`T.Parallel`. The dialect's parallel loops do not nest, so a nest is merged or made serial."""

from collections.abc import Iterator, Sequence
from typing import Any

from tilefold.language import _affine
from tilefold.language._buffers import Buffer, read_shape
from tilefold.language._builder import Builder, get_launch_builder
from tilefold.language._diagnostics import error
from tilefold.language._expr import Counter, Expr, Index, Scalar
from tilefold.language._ir import Argument, Block, Op, Part, Value, separate
from tilefold.language._layouts import Fragment
from tilefold.language._loops import Loop, spell_for
from tilefold.language._updates import Update


class ParallelLoop(Loop):
    def __init__(self, extents: Sequence[Index], layout: object = None) -> None:
        self._extents = list(extents)
        self._layout = layout
        #: Stores in the nest that may turn out to be reductions.
        self.updates: list[Update] = []
        #: A parallel loop in the body that can merge with this one, if it stays its last effect.
        self._inner: ParallelLoop | None = None

    def begin(self) -> Any:
        builder = get_launch_builder("T.Parallel")
        around = builder.get_enclosing("parallel")
        self._outer: ParallelLoop | None = around.owner if around else None
        self._first_access = len(builder.accesses)
        self._counters = [Counter(0, extent) for extent in self._extents]
        self.open_body(builder, "parallel")
        self._values = [builder.define(counter, Value(self.body)) for counter in self._counters]
        return self._counters[0] if len(self._counters) == 1 else tuple(self._counters)

    def carries(self, buffer: Buffer) -> bool:
        """Whether what a local buffer holds here can be from before this iteration of the nest."""
        if self._outer:
            return self._outer.carries(buffer)
        allocation = self.builder.find(buffer.root)
        if allocation is None or allocation.block.is_inside(self.body):
            return False
        return (buffer.root, True) not in self.builder.accesses[self._first_access :]

    def jump(self, is_break: bool) -> None:
        if is_break:
            raise error("the iterations of T.Parallel have no order, so it cannot 'break'")
        super().jump(is_break)

    def end(self) -> None:
        self.close_body()
        if self._outer is None:
            return self._end_outermost()
        self._outer.updates += self.updates
        if self._can_join(self._outer):
            self._outer._inner = self
        self._as_serial = self.builder.append(self._make_serial())
        return None

    def _can_join(self, outer: "ParallelLoop") -> bool:
        """Every iteration would repeat what comes before this loop, so that must only compute."""
        if self.builder.block is not outer.body or not all(op.is_pure for op in outer.body.ops):
            return False
        accesses = self.builder.accesses
        read_before = {root for root, _ in accesses[outer._first_access : self._first_access]}
        return not any(
            writes and root in read_before for root, writes in accesses[self._first_access :]
        )

    def _make_serial(self) -> Op:
        body = self.body
        for value, extent in zip(self._values[::-1], self._extents[::-1], strict=True):
            bounds = self.builder.resolve(*map(_affine.as_operand, (0, extent, 1)))
            op = Op(spell_for(value, bounds, body), self.location)
            body = Block("loop", ops=[op])
        return op

    def _merge_inner_loops(self) -> None:
        while inner := self._inner:
            ops = self.body.ops
            effects = [op for op in ops if not op.is_pure]
            if effects != [inner._as_serial] or not all(
                _is_visible(self.builder, extent) for extent in inner._extents
            ):
                return
            ops[ops.index(inner._as_serial) :] = inner.body.ops
            self._extents += inner._extents
            self._counters += inner._counters
            self._values += inner._values
            self._inner = inner._inner

    def _end_outermost(self) -> None:
        self._merge_inner_loops()
        for update in self.updates:
            update.settle(self._counters, self.body)
        extents = separate(
            [str(extent) if isinstance(extent, int) else _affine.show_bound(extent)]
            for extent in self._extents
        )
        indices = separate([Argument(value)] for value in self._values)
        parts: list[Part] = self.builder.resolve("tile.parallel (", *indices, ") in (", *extents)
        self.builder.append(Op([*parts, ") ", self._spell_layout(), self.body], self.location))

    def _spell_layout(self) -> str:
        layout = self._layout.fit(self._extents) if isinstance(self._layout, Fragment) else None
        return f"layout {layout} " if layout else ""


def _is_visible(builder: Builder, value: Index) -> bool:
    """Whether the current block can compute it."""
    if not isinstance(value, Expr) or builder.find(value):
        return True
    is_computed = bool(value.op) or isinstance(value, _affine.Sum)
    return is_computed and all(_is_visible(builder, operand) for operand in value.operands)


def Parallel(  # noqa: N802
    *extents: Scalar,
    coalesced_width: int | None = None,
    loop_layout: object = None,
    prefer_async: bool | None = None,
    annotations: object = None,
) -> ParallelLoop:
    """A loop over a box of indices, whose iterations the block's threads share."""
    if not extents:
        raise error("T.Parallel needs at least one extent")
    return ParallelLoop(read_shape(extents), loop_layout)


def parallel(start: Scalar, stop: Scalar = None, *, annotations: object = None) -> Iterator[Index]:
    """`T.Parallel` over `range(start, stop)`."""
    first, last = (0, start) if stop is None else (start, stop)
    for offset in Parallel(last - first):
        yield first + offset
