"""Reductions and scans of nodes."""

import math
from collections.abc import Sequence

from tilefold._arrays import MAX_RANK
from tilefold.formula._graph import (
    Kind,
    Node,
    Reduction,
    broadcast,
    make_literal,
    with_zero_gradient,
)
from tilefold.formula._views import permute, regroup, reshape
from tilefold.language._dtypes import DType

#: Each kind's results for no elements.
_OF_NOTHING: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(["sum", "abssum", "sumsquare", "l2", "any"], (0,)),
    **dict.fromkeys(["prod", "all"], (1,)),
    **dict.fromkeys(["mean", "welford"], (math.nan, math.nan)),
    **dict.fromkeys(["max", "logsum", "logsumexp"], (-math.inf, -math.inf, 0)),
}


def _record(x: Node, reduction: Reduction, dtype: DType) -> list[Node]:
    dims = [dim for at, dim in enumerate(x.dims) if reduction.is_scan or at not in reduction.dims]
    node = Node(Kind.REDUCTION, dtype, dims, (x,), reduction)
    return [Node(Kind.RESULT, dtype, dims, (node,), n) for n in range(reduction.results)]


def _run(x: Node, reduction: Reduction, dtype: DType) -> list[Node]:
    """For the ranks that the dialect lacks, it runs along the middle one of three dimensions."""
    shape, dims = x.shape, reduction.dims
    if dims and len(shape) <= MAX_RANK:
        return _record(x, reduction, dtype)
    first = min(dims, default=0)
    groups = (range(first), dims, [at for at in range(first, len(shape)) if at not in dims])
    x = permute(x, [at for group in groups for at in group])
    x = reshape(x, [math.prod(shape[at] for at in group) for group in groups])
    kept = [size for at, size in enumerate(shape) if reduction.is_scan or at not in dims]
    return [reshape(each, kept) for each in _record(x, reduction._replace(dims=(1,)), dtype)]


def fold(
    x: Node,
    kind: str,
    dims: Sequence[int],
    dtype: DType,
    *,
    keepdim: bool,
    count: int = 1,
    attributes: Sequence[str] = (),
) -> list[Node]:
    """Return the first `count` results of a kind of `tile.reduce`."""
    if any(x.shape[at] == 0 for at in dims):
        kept = [dim for at, dim in enumerate(x.dims) if at not in dims]
        fills = [broadcast(make_literal(each, dtype), kept) for each in _OF_NOTHING[kind][:count]]
        results = [with_zero_gradient(each, x) for each in fills]
    else:
        results = _run(x, Reduction(kind, tuple(dims), False, count, (), tuple(attributes)), dtype)
    if not keepdim:
        return results
    with_ones = [() if at in dims else dim for at, dim in enumerate(x.dims)]
    return [regroup(each, with_ones) for each in results]


def scan(
    x: Node,
    kind: str,
    dims: Sequence[int],
    dtype: DType,
    keywords: Sequence[str] = (),
    attributes: Sequence[str] = (),
) -> Node:
    return _run(
        x, Reduction(kind, tuple(dims), True, 1, tuple(keywords), tuple(attributes)), dtype
    )[0]
