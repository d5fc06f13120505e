"""Reductions, scans and selections of nodes."""

import functools
import math
from collections.abc import Sequence

from tilefold._arrays import MAX_RANK
from tilefold.formula import _arithmetic
from tilefold.formula._extents import Dim, broadcast_dims, make_static
from tilefold.formula._graph import (
    Kind,
    Node,
    Reduction,
    broadcast,
    make_literal,
    make_map,
    with_zero_gradient,
)
from tilefold.formula._reducers import write_reducer
from tilefold.formula._segments import Segments
from tilefold.formula._views import permute, regroup, reshape
from tilefold.language._dtypes import DType, int64

#: Each kind's results for no elements.
_OF_NOTHING: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(["sum", "abssum", "sumsquare", "l2", "any"], (0,)),
    **dict.fromkeys(["prod", "all"], (1,)),
    **dict.fromkeys(["mean", "welford"], (math.nan, math.nan)),
    **dict.fromkeys(["max", "logsum", "logsumexp"], (-math.inf, -math.inf, 0)),
}
#: The compiler selects from a longer row only if it knows the length.
_LONGEST_DYNAMIC_ROW = 2**31 - 1


def record(reduction: Reduction, operands: Sequence[Node], dims: Sequence[Dim]) -> list[Node]:
    """Return its results, which have these dimensions."""
    node = Node(Kind.REDUCTION, DType(reduction.dtypes[0]), dims, operands, reduction)
    results = enumerate(reduction.dtypes)
    return [Node(Kind.RESULT, DType(dtype), dims, (node,), n) for n, dtype in results]


def _record(x: Node, reduction: Reduction) -> list[Node]:
    dims = [dim for at, dim in enumerate(x.dims) if reduction.is_scan or at not in reduction.dims]
    return record(reduction, (x,), dims)


def _run(x: Node, reduction: Reduction) -> list[Node]:
    """For the ranks that the dialect lacks, it runs along the middle one of three dimensions."""
    shape, dims = x.shape, reduction.dims
    if dims and len(shape) <= MAX_RANK:
        return _record(x, reduction)
    first = min(dims, default=0)
    groups = (range(first), dims, [at for at in range(first, len(shape)) if at not in dims])
    x = permute(x, [at for group in groups for at in group])
    x = reshape(x, [math.prod(shape[at] for at in group) for group in groups])
    kept = [size for at, size in enumerate(shape) if reduction.is_scan or at not in dims]
    return [reshape(each, kept) for each in _record(x, reduction._replace(dims=(1,)))]


def expand_all(nodes: Sequence[Node]) -> list[Node]:
    """Broadcast them against each other."""
    dims = broadcast_dims([each.dims for each in nodes])
    shape = broadcast(nodes[0], dims).shape
    return [
        x if len(x.dims) == len(dims) and x.shape == shape else broadcast(x, dims) for x in nodes
    ]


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
        reduction = Reduction("fold", kind, tuple(dims), (dtype,) * count, (), tuple(attributes))
        results = _run(x, reduction)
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
    offsets: Node | None = None,
) -> Node:
    reduction = Reduction("prefix", kind, tuple(dims), (dtype,), tuple(keywords), tuple(attributes))
    return (_run(x, reduction) if offsets is None else record(reduction, (x, offsets), x.dims))[0]


def fold_segments(
    sources: Sequence[Node],
    segments: Segments,
    kind: str,
    dtypes: Sequence[DType],
    attributes: Sequence[str] = (),
    reducer: str = "",
) -> list[Node]:
    # Nothing reads an empty node.
    operands = [
        with_zero_gradient(broadcast(_make_zero(x.dtype), x.dims), x) if 0 in x.shape else x
        for x in sources
    ]
    reduction = Reduction(
        "segment",
        kind,
        (segments.axis,),
        tuple(dtypes),
        (),
        tuple(attributes),
        len(sources),
        reducer,
    )
    return record(reduction, (*operands, segments.offsets), segments.get_result_dims())


def _make_zero(dtype: DType) -> Node:
    return _arithmetic.convert(make_literal(0, int64), dtype)


def _start_step(a: Node, b: Node) -> list[Node]:
    """A factor that is NaN shows in the state, whatever it multiplies."""
    return [a, _arithmetic.select(_arithmetic.not_equal(a, a), a, b)]


def _compose_steps(a0: Node, b0: Node, a1: Node, b1: Node) -> list[Node]:
    """A product of factors may leave the range where no step does. 0 and infinity outlast that."""
    zero, one = make_literal(0, a0.dtype), make_literal(1, a0.dtype)
    product = _arithmetic.multiply(a0, a1)
    is_zero_or_infinite = _arithmetic.equal(_arithmetic.add(b0, b0), b0)
    factor = _arithmetic.select(is_zero_or_infinite, make_map("math.copysign", one, a1), a1)
    return [
        _arithmetic.select(_arithmetic.not_equal(product, product), zero, product),
        make_map("math.fma", factor, b0, b1),
    ]


@functools.cache
def _write_recurrence(dtype: DType) -> str:
    return write_reducer(
        [dtype, dtype],
        identity=lambda: [make_literal(1, dtype), make_literal(0, dtype)],
        map=_start_step,
        combine=_compose_steps,
        finish=lambda _, b: [b],
    )


def solve_recurrence(
    a: Node, b: Node, axis: int, keywords: Sequence[str], offsets: Node | None
) -> Node:
    """h = a * h + b along `axis`, from 0."""
    sources, reducer = expand_all([a, b]), _write_recurrence(a.dtype)
    reduction = Reduction(
        "prefix", "recurrence", (axis,), (a.dtype,), tuple(keywords), (), 2, reducer
    )
    operands = sources if offsets is None else [*sources, offsets]
    return record(reduction, operands, sources[0].dims)[0]


def _bound_row(x: Node, axis: int) -> None:
    if x.shape[axis] > _LONGEST_DYNAMIC_ROW:
        make_static(x.dims[axis])


def select(x: Node, axis: int, slots: Dim, *, descending: bool) -> list[Node]:
    """Return the first elements in sorted order, and their positions."""
    _bound_row(x, axis)
    reduction = Reduction("select", "", (axis,), (x.dtype, int64), ("descending",) * descending)
    return record(reduction, (x,), [slots if at == axis else d for at, d in enumerate(x.dims)])


def find_cutoff(x: Node, target: Node, weights: Node | None = None) -> list[Node]:
    """Return a `tile.cutoff` along the last axis. That has extent 1 in it and in the target."""
    axis, sources = len(x.dims) - 1, [x] if weights is None else [x, weights]
    _bound_row(x, axis)
    rows = x.dims[:axis]
    target = regroup(broadcast(target, [*rows, ()]), rows)
    reduction = Reduction("cutoff", "", (axis,), (x.dtype, int64), sources=len(sources))
    return [regroup(each, [*rows, ()]) for each in record(reduction, (*sources, target), rows)]
