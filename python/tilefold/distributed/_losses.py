"""`cross_entropy` of logits whose classes are sharded.

A row's loss is the sum over the classes of -weight * share * log(probability). A label gives its
class a share of 1, and smoothing spreads some of that over all classes.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tilefold import ops
from tilefold.distributed._exchange import Exchange
from tilefold.distributed._operation import Operation, Tensors
from tilefold.distributed._states import (
    States,
    as_gradient,
    as_scalar,
    drop,
    fold,
    fold_exponentials,
    get_first,
    get_positions,
    merge,
    merge_exponentials,
    require,
    widened,
)
from tilefold.language._dtypes import widen
from tilefold.ops._checks import read_floats, read_indices
from tilefold.ops._dispatch import Array, op
from tilefold.ops._manipulation import check_indices, pick

#: A `reduction` that gives the sum and what a mean divides it by, for rows that are sharded too.
UNDIVIDED = "undivided"


@dataclass(frozen=True)
class CrossEntropy(Operation):
    ignore_index: int
    reduction: str
    label_smoothing: float
    #: The first class of this shard, and the classes of all.
    start: int = field(default=0, repr=False)
    classes: int = field(default=0, repr=False)

    def needs_lengths(self) -> bool:
        return True

    def locate(
        self, lengths: Sequence[int], rank: int, arrays: Tensors
    ) -> tuple[Operation, Tensors]:
        (x, target, weight), start, classes = arrays, sum(lengths[:rank]), sum(lengths)
        if weight is not None and weight.shape != (lengths[rank],):
            if weight.shape != (classes,):
                raise ValueError(
                    f"{self.name}: expected a weight of shape {(classes,)}, or {(lengths[rank],)} "
                    f"for this shard alone, found {tuple(weight.shape)}"
                )
            weight = weight.narrow(0, start, lengths[rank])
        return dataclasses.replace(self, start=start, classes=classes), [x, target, weight]

    def forward(
        self, exchange: Exchange, x: Any, target: Any, weight: Any
    ) -> tuple[Tensors, Tensors]:
        states = exchange.gather(self._summarize, x, target, weight)
        has_labels, is_weighted = not target.is_floating_point(), weight is not None
        results, statistics = self._merge(states, has_labels=has_labels, is_weighted=is_weighted)
        return results, [x, target, weight, *statistics]

    def _read_labels(self, labels: Array) -> Array:
        """They keep the dimension of the classes."""
        (axis,), rows = self.dims, labels.shape
        return read_indices(self.name, "target", labels).reshape(*rows[:axis], 1, *rows[axis:])

    def _read_weight(self, weight: Array | None, x: Array) -> Array:
        """Return it along the classes of `x`, or 1."""
        if weight is None:
            return 1
        shape = [size if at in self.dims else 1 for at, size in enumerate(x.shape)]
        return weight.astype(widen(x.element_type)).reshape(shape)

    def _get_even_share(self) -> float:
        return self.label_smoothing / max(self.classes, 1)

    def _smooth(self, shares: Array) -> Array:
        smoothing = self.label_smoothing
        return shares * (1 - smoothing) + self._get_even_share() if smoothing else shares

    def _summarize(self, x: Array, target: Array, weight: Array | None) -> list[Array]:
        (axis,), dtype, weights = self.dims, widen(x.element_type), self._read_weight(weight, x)
        state = fold_exponentials(x, self.dims, dtype)
        if target.element_type.is_float:
            terms = self._smooth(target.astype(dtype)) * weights
            return state + self._sum_distances(x, state[0], terms)
        state.append(labels := self._read_labels(target))
        index = labels - as_scalar(self.start)
        is_own = (index >= 0) & (index < as_scalar(x.shape[axis]))
        index = ops.where(is_own, index, as_scalar(x.shape[axis] // 2))
        picked = [widened(pick(each, axis, index)) for each in [x, weights][: 2 - (weight is None)]]
        state += [ops.where(is_own, each, 0) for each in picked]
        if not self.label_smoothing:
            return state
        # Unlike the largest logit, these are known before the pass. Of two, one is seldom masked.
        pivot = ops.maximum(picked[0], widened(get_first(x, self.dims)))
        return state + self._sum_distances(x, pivot, ops.ones_like(x, dtype) * weights)

    def _sum_distances(self, x: Array, pivot: Array, terms: Array) -> list[Array]:
        """The logits' own weighted sum would lose their differences beside a large mean."""
        pivot = ops.where(ops.isfinite(pivot), pivot, 0)
        distances = fold("sum", terms * (pivot - widened(x)), self.dims)
        return [pivot, distances, fold("sum", terms, self.dims)]

    @op
    def _merge(
        self, states: States, *, has_labels: bool, is_weighted: bool
    ) -> tuple[list[Array], list[Array]]:
        parts = states.open()
        largest, total = merge_exponentials(*parts[:2])
        log_total = ops.where(ops.isinf(largest), math.nan, ops.log(total))
        if not has_labels or self.label_smoothing:
            pivots, distances, masses = parts[-3:]
            loss = merge("sum", distances + (largest - pivots + log_total) * masses)
            mass = merge("sum", masses)
        if not has_labels:
            count = ops.sum(ops.ones_like(loss))
        else:
            of_each, message = parts.pop(2), f"{self.name}: the ranks have different labels"
            labels = merge("max", require(of_each, of_each == get_first(of_each, [0]), message))
            is_ignored, what = labels == self.ignore_index, f"{self.name}: a label"
            labels = check_indices(labels, as_scalar(self.classes), what, is_ignored)
            share = merge("sum", parts[3]) if is_weighted else ops.ones_like(largest)
            of_label = (largest - merge("sum", parts[2]) + log_total) * share
            if self.label_smoothing:
                kept, even = 1 - self.label_smoothing, self._get_even_share()
                loss, mass = of_label * kept + loss * even, share * kept + mass * even
            else:
                loss, mass = of_label, share
            loss, share = (ops.where(labels == self.ignore_index, 0, x) for x in (loss, share))
            count = ops.sum(share)
        statistics = [largest, log_total, mass]
        if self.reduction == "none":
            return [drop(loss, self.dims).astype(self.dtype)], statistics
        if self.reduction == UNDIVIDED:
            return [ops.sum(loss), count], statistics
        if self.reduction == "sum":
            return [ops.sum(loss).astype(self.dtype)], statistics
        total = ops.sum(loss)
        return [(total / count).astype(self.dtype)], [*statistics, total, count]

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        return self._derive(tuple(needs), gradients, *saved)  # type: ignore[no-any-return]

    def _split_gradient(self, gradients: Tensors, *sums: Array) -> tuple[Array, Array]:
        """Return that of each row's loss, and that of what a mean divides by."""
        g, *of_count = map(widened, gradients)
        if self.reduction == "mean":
            total, count = sums
            return g / count, -g * (total / count / count)
        if self.reduction == "none":
            return ops.expand_dims(g, self.dims[0]), 0
        return g, of_count[0] if of_count else 0

    @op
    def _derive(
        self,
        needs: Sequence[bool],
        gradients: Tensors,
        x: Array,
        target: Array,
        weight: Array | None,
        *statistics: Array,
    ) -> list[Array]:
        largest, log_total, mass, *sums = statistics
        g, of_count = self._split_gradient(gradients, *sums)
        logs, weights = widened(x) - largest - log_total, self._read_weight(weight, x)
        if target.element_type.is_float:
            shares, of_count = target.astype(logs.element_type), 0
        else:
            labels = self._read_labels(target)
            is_label = get_positions(x, self.dims[0]) == labels - as_scalar(self.start)
            counts, shares = labels != self.ignore_index, is_label.astype(logs.element_type)
            g, of_count = ops.where(counts, g, 0), ops.where(counts & is_label, of_count, 0)
        shares = self._smooth(shares)
        found: list[Array] = [None] * 3
        if needs[0]:
            found[0] = as_gradient(g * (mass * ops.exp(logs) - shares * weights), x)
        if needs[1]:
            found[1] = as_gradient(-g * (1 - self.label_smoothing) * weights * logs, target)
        if needs[2] and weight is not None:
            # A masked class has no share, and an infinite logarithm.
            terms = of_count - ops.where(g * shares == 0, 0, g * shares * logs)
            found[2] = as_gradient(terms, weights).reshape(weight.shape).astype(weight.element_type)
        return found


@op
def _read(logits: Array, target: Array, weight: Any, **options: Any) -> str:
    if weight is not None:
        read_floats("cross_entropy", "weight", weight)
    return str(ops.cross_entropy(logits, target, **options).element_type)


def prepare_cross_entropy(
    name: str, logits: Any, target: Any, weight: Any, **options: Any
) -> tuple[CrossEntropy, Tensors]:
    dtype, axis = _read(logits, target, weight, **options), min(1, logits.ndim - 1)
    ignored, smoothing = int(options["ignore_index"]), float(options["label_smoothing"])
    operation = CrossEntropy(name, (axis,), dtype, ignored, options["reduction"], smoothing)
    return operation, [logits, target, weight]
