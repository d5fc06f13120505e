"""What the formulas that make and merge states share."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tilefold import ops
from tilefold.formula import TracedArray, _folds
from tilefold.formula._arithmetic import convert
from tilefold.formula._extents import broadcast_dims, make_static
from tilefold.formula._graph import (
    Node,
    Reduction,
    broadcast,
    check,
    make_literal,
    make_positions,
    make_scalar,
)
from tilefold.formula._reducers import write_reducer
from tilefold.formula._views import regroup
from tilefold.language._dtypes import DType, get_limits, int64, widen
from tilefold.ops._dispatch import Array, op
from tilefold.ops._manipulation import pick
from tilefold.torch.gradients._shapes import expand, sum_to

_DISAGREE = (
    "the ranks disagree on an op, a shape, a type or the lengths of their shards; "
    "if the lengths of only some shards change between calls, pass shard_lengths"
)


def spread(x: Array, model: Array) -> Array:
    """Give a value for each rank the shape of a part."""
    column = regroup(x.node, [*x.node.dims, *[()] * (model.ndim - 1)])
    return ops.broadcast_to(TracedArray(column), model.shape)


def require(x: Array, holds: Array, message: str) -> Array:
    return x.view_as(check(x.node, holds.node, message))


@op
def check_seals(seals: Array) -> Array:
    return require(seals, seals == get_first(seals, [0]), _DISAGREE)


class States(NamedTuple):
    """Those of all ranks. Each array's first dimension counts the ranks."""

    seals: Array
    lengths: Array
    parts: list[Array]

    def open(self) -> list[Array]:
        """In a formula, return the parts. Reading the first asserts that the ranks agree."""
        first, *rest = self.parts
        agrees = spread(self.seals == get_first(self.seals, [0]), first)
        return [require(first, agrees, _DISAGREE), *rest]

    def get_lengths(self) -> Array:
        """In the shape of a part, so that a sum of them fuses with the merge."""
        return spread(self.lengths, self.parts[0])

    def get_starts(self) -> Array:
        """The position of each shard's first element, in the shape of a part."""
        return ops.cumsum(self.get_lengths(), 0, exclusive=True)


def get_ends(dtype: DType) -> tuple[float, float]:
    return (-math.inf, math.inf) if dtype.is_float else get_limits(dtype)


def _get_identity(kind: str, dtype: DType) -> float:
    lowest, highest = get_ends(dtype)
    identities = {"prod": 1, "all": 1, "bitand": -1, "logsumexp": lowest}
    return {**identities, "max": lowest, "min": highest}.get(kind, 0)


def fill_state(x: Array, axes: Sequence[int], number: float, dtype: DType) -> Array:
    dims = [() if at in axes else dim for at, dim in enumerate(x.node.dims)]
    return TracedArray(broadcast(make_literal(number, dtype), dims))


def is_empty(x: Array, axes: Sequence[int]) -> bool:
    return any(x.shape[at] == 0 for at in axes)


def widened(x: Array) -> Array:
    return x.astype(widen(x.element_type))


def fold(kind: str, x: Array, axes: Sequence[int], dtype: DType | None = None) -> Array:
    """The axes stay, with extent 1. No elements give the identity."""
    dtype = dtype or x.node.dtype
    if is_empty(x, axes):
        return fill_state(x, axes, _get_identity(kind, widen(dtype)), widen(dtype))
    keeps_nan = ["nan_propagate"] * (kind in ("max", "min") and dtype.is_float)
    (result,) = _folds.fold(x.node, kind, axes, dtype, keepdim=True, attributes=keeps_nan)
    return widened(TracedArray(result))


def merge(kind: str, part: Array) -> Array:
    """Combine the ranks' values."""
    return drop(fold(kind, part, [0]), [0])


def drop(x: Array, axes: Sequence[int]) -> Array:
    """Leave out dimensions of extent 1."""
    make_static(extent for at in axes for extent in x.node.dims[at])
    return x.view_as(regroup(x.node, [d for at, d in enumerate(x.node.dims) if at not in axes]))


def get_first(x: Array, axes: Sequence[int]) -> Array:
    """The first element of each row, or 0 if there is none."""
    for axis in axes:
        x = pick(x, axis, TracedArray(make_literal(0, int64)))
    return x


def get_positions(x: Array, axis: int) -> Array:
    return TracedArray(make_positions(x.node.dims, axis))


def as_scalar(number: int) -> Array:
    """A plain number could equal one that the code spells, and be compiled in."""
    return TracedArray(make_scalar(number, int64))


def as_gradient(terms: Array, x: Array) -> Array:
    """Add up over the dimensions along which `x` was broadcast, and give the sum its type."""
    whole = broadcast(terms.node, broadcast_dims([terms.node.dims, x.node.dims]))
    make_static(extent for dim in whole.dims for extent in dim if extent.size == 1)
    return expand(sum_to(terms, whole, x.node), x.node).astype(x.element_type)


def fold_exponentials(x: Array, axes: Sequence[int], dtype: DType) -> list[Array]:
    """Return the largest element, and the sum of the exponentials of the distances from it."""
    results = _folds.fold(x.node, "logsumexp", axes, dtype, keepdim=True, count=3)
    return list(map(TracedArray, results[1:]))


def merge_exponentials(largest: Array, totals: Array) -> list[Array]:
    """The sum is NaN or 0 unless the largest element is finite."""
    top = fold("max", largest, [0])
    # A shard that is empty or masked adds nothing.
    terms = ops.where(largest == -math.inf, 0, totals * ops.exp(largest - top))
    return [drop(top, [0]), merge("sum", terms)]


def fold_moments(x: Array, axes: Sequence[int], dtype: DType) -> list[Array]:
    """Return the mean, and the mean of the squared distances from it."""
    results = _folds.fold(
        x.node, "welford", axes, dtype, keepdim=True, count=2, attributes=["correction = 0"]
    )
    return list(map(TracedArray, results))


def merge_moments(lengths: Array, *parts: Array) -> list[Array]:
    """Return the count, the mean and the sum of the squared distances from it, in float64.

    The parts are each shard's pivot, and the moments of its distances from that.
    """
    counts, pivots, distances, variances = (x.astype("float64") for x in (lengths, *parts))
    means = pivots + distances

    def add_up(values: Array) -> Array:
        return fold("sum", ops.where(counts > 0, counts * values, 0), [0])

    # Counted from one of the means, equal elements keep their value as the mean.
    pivot = fold("max", ops.where((counts > 0) & ops.isfinite(means), means, -math.inf), [0])
    pivot, count = ops.where(ops.isfinite(pivot), pivot, 0), fold("sum", counts, [0])
    mean = pivot + add_up(means - pivot) / count
    return [drop(x, [0]) for x in (count, mean, add_up(variances + ops.square(means - mean)))]


def run_reducer(
    text: str,
    dtypes: Sequence[DType],
    sources: Sequence[Array],
    axis: int,
    keywords: Sequence[str] | None = None,
) -> list[Array]:
    """Scan with these keywords, or without any fold to extent 1."""
    nodes = _folds.expand_all([each.node for each in sources])
    dims = nodes[0].dims
    if not nodes[0].shape[axis]:
        # Nothing reads an empty node.
        nodes = [broadcast(convert(make_literal(0, int64), x.dtype), dims) for x in nodes]
    kind = "fold" if keywords is None else "prefix"
    reduction = Reduction(
        kind, "reducer", (axis,), tuple(dtypes), tuple(keywords or ()), (), len(nodes), text
    )
    if keywords is not None:
        return list(map(TracedArray, _folds.record(reduction, nodes, dims)))
    results = _folds.record(reduction, nodes, [*dims[:axis], *dims[axis + 1 :]])
    return [TracedArray(regroup(x, [*dims[:axis], (), *dims[axis + 1 :]])) for x in results]


def list_keywords(*, reverse: bool, exclusive: bool) -> list[str]:
    return ["exclusive"] * exclusive + ["reverse"] * reverse


class Monoid(NamedTuple):
    """A reducer whose elements are states, and whose `combine` also serves on whole arrays."""

    identity: Sequence[float]
    #: Takes the parts of two states, the earlier first.
    combine: Callable[..., Sequence[Array]]

    def _write(self, parts: Sequence[Array], *, swapped: bool) -> tuple[str, list[DType]]:
        dtypes, count = [each.node.dtype for each in parts], len(parts)

        def combine(*nodes: Node) -> list[Node]:
            nodes = nodes[count:] + nodes[:count] if swapped else nodes
            return [each.node for each in self.combine(*map(TracedArray, nodes))]

        def keep(*nodes: Node) -> Any:
            return nodes

        def start() -> list[Node]:
            return list(map(make_literal, self.identity, dtypes))

        return write_reducer(dtypes, identity=start, map=keep, combine=combine, finish=keep), dtypes

    def fold(self, parts: Sequence[Array], axis: int, *, reverse: bool) -> list[Array]:
        return run_reducer(*self._write(parts, swapped=reverse), parts, axis)

    def scan(
        self, parts: Sequence[Array], axis: int, *, reverse: bool, exclusive: bool
    ) -> list[Array]:
        keywords = list_keywords(reverse=reverse, exclusive=exclusive)
        return run_reducer(*self._write(parts, swapped=False), parts, axis, keywords)
