"""The scans. A rank scans its shard from a carry, the merged state of the ranks before it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tilefold import ops
from tilefold.distributed._exchange import Exchange
from tilefold.distributed._operation import Operation, Tensors
from tilefold.distributed._states import (
    Monoid,
    States,
    as_gradient,
    fold,
    get_ends,
    get_positions,
    list_keywords,
    widened,
)
from tilefold.formula import TracedArray, _folds
from tilefold.language._dtypes import DType, float64, widen
from tilefold.ops._checks import read_array, read_axis, read_flag
from tilefold.ops._dispatch import Array, op
from tilefold.ops._kinds import _choose_operands

#: Each scan's kind, and how a carry joins a shard's own prefix.
_KINDS = {
    "cumsum": ("sum", ops.add),
    "cumprod": ("prod", ops.multiply),
    "logcumsumexp": ("logsumexp", ops.logaddexp),
}


def _compose(*parts: Array) -> list[Array]:
    return list(map(TracedArray, _folds._compose_steps(*(each.node for each in parts))))


#: Steps of h = a * h + b.
_STEPS = Monoid((1, 0), _compose)
_as_gradient = op(as_gradient)


def _make_steps(a: Array, b: Array) -> list[Array]:
    return list(map(TracedArray, _folds._start_step(*_folds.expand_all([a.node, b.node]))))


def _advance(state: Array, steps: Sequence[Array]) -> Array:
    return _compose(ops.ones_like(state), state, *steps)[1]


def _accumulate(kind: str, x: Array, axis: int, dtype: DType, **flags: bool) -> Array:
    return TracedArray(_folds.scan(x.node, kind, [axis], dtype, list_keywords(**flags)))


@dataclass(frozen=True)
class Scan(Operation):
    reverse: bool
    exclusive: bool

    gathers_backward = True

    @property
    def axis(self) -> int:
        return self.dims[0]


@dataclass(frozen=True)
class _Recurrent(Scan):
    """A scan whose gradient is a linear recurrence that runs the other way."""

    def _get_steps(self, g: Array, *saved: Array) -> tuple[Array, Array]:
        """Return each element's factor, and the gradient of its result."""
        raise NotImplementedError

    def _derive(self, needs: Sequence[bool], adjoint: Array, *saved: Array) -> list[Array]:
        """`adjoint` is the gradient of the state after each element."""
        raise NotImplementedError

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        return self._carry_back(exchange, needs, *gradients, *saved)[0]

    def _carry_back(
        self, exchange: Exchange, needs: Sequence[bool], *arrays: Any
    ) -> tuple[Tensors, Any]:
        """Also return the gradient of the state that this shard starts from."""
        carries, passed = self._merge_back(exchange.gather(self._summarize_back, *arrays))
        rank = exchange.ranks.rank
        return self._apply_back(tuple(needs), carries[rank], *arrays), passed[rank]

    def _make_steps_back(self, *arrays: Array) -> list[Array]:
        a, g = self._get_steps(*arrays)
        return _make_steps(a, g if self.exclusive else a * g)

    def _summarize_back(self, *arrays: Array) -> list[Array]:
        return _STEPS.fold(self._make_steps_back(*arrays), self.axis, reverse=not self.reverse)

    @op
    def _merge_back(self, states: States) -> tuple[Array, Array]:
        steps = states.open()
        carries = _STEPS.scan(steps, 0, reverse=not self.reverse, exclusive=True)[1]
        return carries, _advance(carries, steps)

    @op
    def _apply_back(self, needs: Sequence[bool], carry: Array, *arrays: Array) -> list[Array]:
        steps = self._make_steps_back(*arrays)
        later = _STEPS.scan(steps, self.axis, reverse=not self.reverse, exclusive=True)
        adjoint = _advance(carry, later)
        adjoint = adjoint if self.exclusive else adjoint + self._get_steps(*arrays)[1]
        return self._derive(needs, adjoint, *arrays[1:])


@dataclass(frozen=True)
class _Running(Scan):
    """Its state is one value."""

    def forward(self, exchange: Exchange, x: Any) -> tuple[Tensors, Tensors]:
        states, rank = exchange.gather(self._summarize, x), exchange.ranks.rank
        totals, before = self._merge(states), rank + 1 if self.reverse else rank - 1
        carry = totals[before] if 0 <= before < len(totals) else None
        bounds = [totals[rank], states.parts[1][rank]] if len(states.parts) > 1 else []
        return [self._apply(x, carry, *bounds)], [x, carry]

    def _read(self, x: Array) -> tuple[Array, DType]:
        """Return the elements, and the type that they combine in."""
        source, combined, *_ = _choose_operands(x, self.name, self.dtype)
        is_wide = combined.is_float and source.dtype is float64
        return TracedArray(source), float64 if is_wide else combined

    def _summarize(self, x: Array) -> list[Array]:
        source, dtype = self._read(x)
        return [fold(_KINDS[self.name][0], source, self.dims, dtype)]

    @op
    def _merge(self, states: States) -> Array:
        kind, totals = _KINDS[self.name][0], states.open()[0]
        return _accumulate(
            kind, totals, 0, totals.node.dtype, reverse=self.reverse, exclusive=False
        )

    def _scan(self, x: Array, carry: Array | None, *, exclusive: bool) -> Array:
        (kind, join), (source, dtype) = _KINDS[self.name], self._read(x)
        own = _accumulate(kind, source, self.axis, dtype, reverse=self.reverse, exclusive=exclusive)
        return own if carry is None else join(carry, own)

    @op
    def _apply(self, x: Array, carry: Array | None, *bounds: Array) -> Array:
        y = self._scan(x, carry, exclusive=self.exclusive)
        if bounds:
            # The next carry is added up in another order. Rounding must not take this sum past it.
            total, least = bounds
            y = ops.where((least >= 0) & (y > total), total, y)
        return y.astype(self.dtype)


@dataclass(frozen=True)
class RunningSum(_Running):
    def forward(self, exchange: Exchange, x: Any) -> tuple[Tensors, Tensors]:
        # The gradient takes only the type, so an element is enough to keep.
        return super().forward(exchange, x)[0], [x.new_empty(())]

    def _summarize(self, x: Array) -> list[Array]:
        source, dtype = self._read(x)
        return super()._summarize(x) + [fold("min", source, self.dims)] * dtype.is_float

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        dtype = str(saved[0].dtype).removeprefix("torch.")
        back = RunningSum(self.name, self.dims, dtype, not self.reverse, self.exclusive)
        return back.forward(exchange, *gradients)[0]


@dataclass(frozen=True)
class RunningProduct(_Running, _Recurrent):
    def _get_steps(self, g: Array, *saved: Array) -> tuple[Array, Array]:
        dtype = self._read(saved[0])[1]
        return saved[0].astype(dtype), g.astype(dtype)

    def _derive(self, needs: Sequence[bool], adjoint: Array, *saved: Array) -> list[Array]:
        x, carry = saved
        return [as_gradient(adjoint * self._scan(x, carry, exclusive=True), x)]


@dataclass(frozen=True)
class RunningExponentials(_Running):
    """In its gradient, the positive and the negative terms are each added up as logarithms."""

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        carries = self._merge_back(exchange.gather(self._summarize_back, *gradients, *saved))
        return [self._apply_back([x[exchange.ranks.rank] for x in carries], *gradients, *saved)]

    def _list_terms(self, g: Array, x: Array, carry: Array | None) -> list[Array]:
        y = self._scan(x, carry, exclusive=self.exclusive)
        parts = g.astype(y.element_type), -g.astype(y.element_type)
        return [ops.where((p <= 0) | (y == -math.inf), -math.inf, ops.log(p) - y) for p in parts]

    def _scan_back(self, terms: Array, axis: int, *, exclusive: bool) -> Array:
        flags = {"reverse": not self.reverse, "exclusive": exclusive}
        return _accumulate("logsumexp", terms, axis, terms.node.dtype, **flags)

    def _summarize_back(self, *arrays: Array) -> list[Array]:
        return [fold("logsumexp", each, self.dims) for each in self._list_terms(*arrays)]

    @op
    def _merge_back(self, states: States) -> list[Array]:
        return [self._scan_back(each, 0, exclusive=True) for each in states.open()]

    @op
    def _apply_back(self, carries: list[Array], g: Array, x: Array, carry: Array | None) -> Array:
        def add_up(terms: Array, later: Array) -> Array:
            own = self._scan_back(terms, self.axis, exclusive=self.exclusive)
            return ops.exp(x.astype(own.element_type) + ops.logaddexp(later, own))

        positive, negative = map(add_up, self._list_terms(g, x, carry), carries)
        return as_gradient(positive - negative, x)


@dataclass(frozen=True)
class RunningExtreme(_Recurrent):
    """`cummax` and `cummin`. Its state is a value, and its position or else -1."""

    def forward(self, exchange: Exchange, x: Any) -> tuple[Tensors, Tensors]:
        merged = self._merge(exchange.gather(self._summarize, x))
        carried = [each[exchange.ranks.rank] for each in merged]
        return self._apply(x, *carried), [x, carried[0]]

    def _beats(self, later: Array, earlier: Array) -> Array:
        return (later >= earlier if self.name == "cummax" else later <= earlier) | (later != later)

    def _combine(self, *parts: Array) -> list[Array]:
        earlier, later = parts[:2], parts[2:]
        wins = (later[1] >= 0) & self._beats(later[0], earlier[0])
        return [ops.where(wins, b, a) for a, b in zip(earlier, later, strict=True)]

    def _get_monoid(self, x: Array) -> Monoid:
        return Monoid((get_ends(widen(x.element_type))[self.name == "cummin"], -1), self._combine)

    def _summarize(self, x: Array) -> list[Array]:
        elements = widened(x), get_positions(x, self.axis)
        return self._get_monoid(x).fold(elements, self.axis, reverse=self.reverse)

    @op
    def _merge(self, states: States) -> list[Array]:
        (values, positions), starts = states.open(), states.get_starts()
        placed = values, ops.where(positions < 0, -1, positions + starts)
        monoid = self._get_monoid(values)
        return [*monoid.scan(placed, 0, reverse=self.reverse, exclusive=True), starts]

    @op
    def _apply(self, x: Array, value: Array, position: Array, start: Array) -> list[Array]:
        elements = widened(x), get_positions(x, self.axis) + start
        flags = {"reverse": self.reverse, "exclusive": self.exclusive}
        own = self._get_monoid(x).scan(elements, self.axis, **flags)
        values, positions = self._combine(value, position, *own)
        return [values.astype(self.dtype), positions]

    def _find_records(self, x: Array, carry: Array) -> Array:
        so_far = getattr(ops, self.name)(widened(x), self.axis, self.reverse)[0]
        return self._beats(widened(x), so_far) & self._beats(widened(x), carry)

    def _get_steps(self, g: Array, *saved: Array) -> tuple[Array, Array]:
        dtype = widen(saved[0].element_type)
        return (~self._find_records(*saved)).astype(dtype), g.astype(dtype)

    def _derive(self, needs: Sequence[bool], adjoint: Array, *saved: Array) -> list[Array]:
        return [as_gradient(ops.where(self._find_records(*saved), adjoint, 0), saved[0])]


@dataclass(frozen=True)
class Recurrence(_Recurrent):
    """`linear_recurrence`. Its `initial` broadcasts against a state."""

    def get_shape(self, arrays: Tensors) -> Sequence[int]:
        return torch.broadcast_shapes(arrays[0].shape, arrays[1].shape)  # type: ignore[no-any-return]

    def forward(self, exchange: Exchange, a: Any, b: Any, initial: Any) -> tuple[Tensors, Tensors]:
        carry = self._merge(exchange.gather(self._summarize, a, b), initial)[exchange.ranks.rank]
        return [self._apply(a, b, carry)], [a, b, carry, initial]

    def _read(self, a: Array, b: Array) -> list[Array]:
        return _make_steps(*(each.astype(widen(DType(self.dtype))) for each in (a, b)))

    def _summarize(self, a: Array, b: Array) -> list[Array]:
        return _STEPS.fold(self._read(a, b), self.axis, reverse=self.reverse)

    @op
    def _merge(self, states: States, initial: Array | None) -> Array:
        steps = _STEPS.scan(states.open(), 0, reverse=self.reverse, exclusive=True)
        if initial is None:
            return steps[1]
        return _advance(initial.astype(steps[1].element_type), steps)

    def _scan(self, a: Array, b: Array, carry: Array, *, exclusive: bool) -> Array:
        own = _STEPS.scan(self._read(a, b), self.axis, reverse=self.reverse, exclusive=exclusive)
        return _advance(carry, own)

    @op
    def _apply(self, a: Array, b: Array, carry: Array) -> Array:
        return self._scan(a, b, carry, exclusive=False).astype(self.dtype)

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        *arrays, initial = saved
        found, passed = self._carry_back(exchange, needs, *gradients, *arrays)
        if not needs[2]:
            return [*found, None]
        is_first = exchange.ranks.rank == (exchange.ranks.size - 1 if self.reverse else 0)
        return [*found, _as_gradient(passed, initial) if is_first else torch.zeros_like(initial)]

    def _get_steps(self, g: Array, *saved: Array) -> tuple[Array, Array]:
        return saved[0].astype(widen(g.element_type)), widened(g)

    def _derive(self, needs: Sequence[bool], adjoint: Array, *saved: Array) -> list[Array]:
        a, b, carry = saved
        of_a = (
            as_gradient(adjoint * self._scan(a, b, carry, exclusive=True), a) if needs[0] else None
        )
        return [of_a, as_gradient(adjoint, b) if needs[1] else None]


_CLASSES = {
    "cumsum": RunningSum,
    "cumprod": RunningProduct,
    "logcumsumexp": RunningExponentials,
    "cummax": RunningExtreme,
    "cummin": RunningExtreme,
}


@op
def _read_scan(x: Array, name: str, dtype: Any, dim: Any, *flags: Any) -> tuple[Any, ...]:
    """Return the fields of a `Scan`."""
    axis = read_axis(name, dim, read_array(name, "x", x).ndim)
    dtype = str(_choose_operands(x, name, dtype).dtype)
    return name, (axis,), dtype, *map(read_flag, [name] * 2, ["reverse", "exclusive"], flags)


def prepare_scan(
    name: str, x: Any, dim: Any, reverse: Any, exclusive: Any, dtype: Any
) -> tuple[Operation, Tensors]:
    return _CLASSES[name](*_read_scan(x, name, dtype, dim, reverse, exclusive)), [x]


@op
def _read_recurrence(a: Any, b: Any, dim: Any, initial: Any, reverse: Any) -> tuple[int, int, str]:
    h = ops.linear_recurrence(a, b, dim, initial=initial, reverse=reverse)
    return read_axis("linear_recurrence", dim, h.ndim), h.ndim, str(h.element_type)


def prepare_recurrence(
    name: str, a: Any, b: Any, dim: Any, initial: Any, reverse: Any
) -> tuple[Operation, Tensors]:
    axis, rank, dtype = _read_recurrence(a, b, dim, initial, reverse)
    model, wide = a if torch.is_tensor(a) else b, getattr(torch, widen(DType(dtype)))
    a, b, initial = (
        x if x is None or torch.is_tensor(x) else model.new_full((), x, dtype=wide)
        for x in (a, b, initial)
    )
    if initial is not None and 0 < initial.ndim < rank:
        initial = initial[(None,) * (rank - 1 - initial.ndim)].unsqueeze(axis)
    return Recurrence(name, (axis,), dtype, bool(reverse), exclusive=False), [a, b, initial]
