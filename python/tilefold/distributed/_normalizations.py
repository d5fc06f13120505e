"""The softmaxes and the norms. Each rank gets its shard of the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tilefold import ops
from tilefold.distributed._exchange import Exchange
from tilefold.distributed._operation import Operation, Tensors
from tilefold.distributed._states import (
    States,
    as_gradient,
    fold,
    fold_exponentials,
    fold_moments,
    get_first,
    merge,
    merge_exponentials,
    merge_moments,
    widened,
)
from tilefold.language._dtypes import DType, float32, float64
from tilefold.ops._checks import read_array, read_axis
from tilefold.ops._dispatch import Array, op
from tilefold.ops._normalizations import _read_norm, _scale_and_shift


@dataclass(frozen=True)
class Softmax(Operation):
    gathers_backward = True

    def forward(self, exchange: Exchange, x: Any) -> tuple[Tensors, Tensors]:
        statistics = self._merge(exchange.gather(self._summarize, x))
        y = self._apply(x, *statistics)
        # As in PyTorch, a softmax's gradient reads its result, unless that has another type.
        return [y], [y] if self.name == "softmax" and y.dtype == x.dtype else [x, *statistics]

    def _summarize(self, x: Array) -> list[Array]:
        dtype = float64 if float64 in (x.element_type, DType(self.dtype)) else float32
        return fold_exponentials(x, self.dims, dtype)

    @op
    def _merge(self, states: States) -> list[Array]:
        return merge_exponentials(*states.open())

    def _get_shares(self, x: Array, *statistics: Array) -> Array:
        if not statistics:
            return widened(x)
        largest, total = statistics
        return ops.exp(x.astype(largest.element_type) - largest) * (1 / total)

    @op
    def _apply(self, x: Array, largest: Array, total: Array) -> Array:
        if self.name == "softmax":
            return self._get_shares(x, largest, total).astype(self.dtype)
        return (x.astype(largest.element_type) - largest - ops.log(total)).astype(self.dtype)

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        sums = exchange.gather(self._summarize_back, *gradients, *saved)
        return [self._apply_back(self._merge_back(sums), *gradients, *saved)]

    def _summarize_back(self, g: Array, *saved: Array) -> list[Array]:
        shares = self._get_shares(*saved)
        g = g.astype(shares.element_type)
        return [fold("sum", g * shares if self.name == "softmax" else g, self.dims)]

    @op
    def _merge_back(self, states: States) -> Array:
        return merge("sum", *states.open())

    @op
    def _apply_back(self, total: Array, g: Array, *saved: Array) -> Array:
        shares, g = self._get_shares(*saved), g.astype(total.element_type)
        terms = shares * (g - total) if self.name == "softmax" else g - shares * total
        return as_gradient(terms, saved[0])


@dataclass(frozen=True)
class Norm(Operation):
    """Its weight and its bias broadcast against the shard."""

    eps: float

    gathers_backward = True

    def forward(
        self, exchange: Exchange, x: Any, weight: Any, bias: Any, residual: Any
    ) -> tuple[Tensors, Tensors]:
        statistics = self._merge(exchange.gather(self._summarize, x, residual))
        results = self._apply(x, weight, bias, residual, statistics)
        return results, [x if residual is None else results[1], weight, bias, *statistics]

    def _add(self, x: Array, residual: Array | None) -> Array:
        """The sum is a result, and so is rounded before it is used."""
        return x if residual is None else (total := x + residual).astype(total.element_type)

    def _summarize(self, x: Array, residual: Array | None) -> list[Array]:
        total = self._add(x, residual)
        if self.name == "rms_norm":
            return [fold("sumsquare", widened(total), self.dims)]
        # A large mean has too few bits to tell how the shards differ. Distances have enough.
        pivot = widened(get_first(x, self.dims))
        if residual is not None:
            pivot = pivot + widened(get_first(residual, self.dims))
        distances = widened(total) - pivot
        return [pivot, *fold_moments(distances, self.dims, distances.element_type)]

    @op
    def _merge(self, states: States) -> list[Array]:
        """Return the scale, and any mean as two terms."""
        parts, lengths = states.open(), states.get_lengths()
        dtype = parts[0].element_type
        if self.name == "rms_norm":
            mean = merge("sum", *parts) / merge("sum", lengths).astype(dtype)
            return [ops.rsqrt(mean + self.eps)]
        count, mean, squares = merge_moments(lengths, *parts)
        scale = ops.rsqrt(squares / count + self.eps)
        return [each.astype(dtype) for each in (scale, mean, mean - mean.astype(dtype))]

    def _normalize(self, x: Array, scale: Array, *mean: Array) -> Array:
        return (widened(x) - mean[0] - mean[1] if mean else widened(x)) * scale

    @op
    def _apply(
        self, x: Array, weight: Any, bias: Any, residual: Any, statistics: list[Array]
    ) -> list[Array]:
        total = self._add(x, residual)
        y = _scale_and_shift(self._normalize(total, *statistics), weight, bias).astype(self.dtype)
        return [y] if residual is None else [y, total]

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        means = None
        if needs[0] or needs[3]:
            means = self._merge_back(exchange.gather(self._summarize_back, gradients[0], *saved))
        of_x, of_weight, of_bias = self._apply_back(tuple(needs), means, gradients, *saved)
        return [of_x if needs[0] else None, of_weight, of_bias, of_x if needs[3] else None]

    def _summarize_back(
        self, g: Array, x: Array, weight: Any, bias: Any, *statistics: Array
    ) -> list[Array]:
        unit = self._normalize(x, *statistics)
        g = _scale_and_shift(g.astype(unit.element_type), weight, None)
        terms = [g * unit] if self.name == "rms_norm" else [g * unit, g]
        return [fold("sum", each, self.dims) for each in terms]

    @op
    def _merge_back(self, states: States) -> list[Array]:
        count = merge("sum", states.get_lengths())
        return [merge("sum", each) / count.astype(each.element_type) for each in states.open()]

    @op
    def _apply_back(
        self,
        needs: Sequence[bool],
        means: list[Array] | None,
        gradients: Tensors,
        x: Array,
        weight: Any,
        bias: Any,
        *statistics: Array,
    ) -> list[Array]:
        unit, of_x = self._normalize(x, *statistics), None
        g = gradients[0].astype(unit.element_type)
        if means:
            rest = _scale_and_shift(g, weight, None) - unit * means[0]
            rest = (rest if self.name == "rms_norm" else rest - means[1]) * statistics[0]
            of_x = as_gradient(rest + widened(gradients[1]) if gradients[1:] else rest, x)
        of_weight = as_gradient(g * unit, weight) if needs[1] else None
        return [of_x, of_weight, as_gradient(g, bias) if needs[2] else None]


@dataclass(frozen=True)
class GroupNorm(Norm):
    """Its arrays have the channels split into groups. The ranks cut the dimensions after those."""

    channels: int

    def forward(self, exchange: Exchange, *arrays: Any) -> tuple[Tensors, Tensors]:
        (y,), saved = super().forward(exchange, *arrays)
        return [y.flatten(1, 2)], saved

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        split = gradients[0].unflatten(1, saved[0].shape[1:3])
        return super().backward(exchange, needs, [split], saved)


@op
def _read_softmax(x: Array, name: str, dim: Any, dtype: Any) -> tuple[Any, ...]:
    axis = read_axis(name, dim, read_array(name, "x", x).ndim)
    return name, (axis,), str(getattr(ops, name)(x, dim, dtype).element_type)


def prepare_softmax(name: str, x: Any, dim: Any, dtype: Any) -> tuple[Operation, Tensors]:
    return Softmax(*_read_softmax(x, name, dim, dtype)), [x]


@op
def _read_rows(name: str, x: Array, weight: Any, bias: Any, residual: Any, eps: Any) -> Any:
    dims = tuple(_read_norm(name, x, weight, bias, residual)[1])
    return dims, str(getattr(ops, name)(x, eps=eps).element_type)


def prepare_norm(
    name: str, x: Any, eps: Any, weight: Any = None, bias: Any = None, residual: Any = None
) -> tuple[Operation, Tensors]:
    dims, dtype = _read_rows(name, x, weight, bias, residual, eps)
    return Norm(name, dims, dtype, float(eps)), [x, weight, bias, residual]


@op
def _read_groups(x: Array, groups: Any, weight: Any, bias: Any, eps: Any) -> str:
    return str(ops.group_norm(x, groups, weight, bias, eps).element_type)


def prepare_group_norm(
    name: str, x: Any, groups: Any, weight: Any, bias: Any, eps: Any
) -> tuple[Operation, Tensors]:
    dtype = _read_groups(x, groups, weight, bias, eps)
    split, space = (int(groups), int(x.shape[1] // groups)), x.ndim - 2
    vectors = [v if v is None else v.reshape(*split, *[1] * space) for v in (weight, bias)]
    operation = GroupNorm(name, tuple(range(2, x.ndim + 1)), dtype, float(eps), int(x.shape[1]))
    return operation, [x.unflatten(1, split), *vectors, None]
