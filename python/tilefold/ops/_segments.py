"""Reductions, scans and softmaxes of the segments that offsets give, and linear recurrences."""

from typing import Any

from tilefold.formula import FusedFunction, TracedArray
from tilefold.formula._arithmetic import bitwise_and, convert
from tilefold.formula._array import Rule, autocast, promote
from tilefold.formula._folds import expand_all, fold_segments, solve_recurrence
from tilefold.formula._graph import Node, make_positions, make_scalar, with_rule
from tilefold.formula._segments import Segments
from tilefold.language import Reducer
from tilefold.language._dtypes import int64, widen
from tilefold.ops._checks import (
    broadcast_exactly,
    read_array,
    read_axis,
    read_flag,
    read_floats,
    read_offsets,
    spread_over_rows,
)
from tilefold.ops._dispatch import Array, op
from tilefold.ops._elementwise import exp, where
from tilefold.ops._kinds import REDUCTIONS, reduce_segments

#: The dialect's names for reductions of `ops`, and PyTorch's.
_OTHER_NAMES = {
    "max": "amax",
    "min": "amin",
    "abssum": "l1_norm",
    "l2": "l2_norm",
    "sumsquare": "sum_square",
    "logsum": "log_sum",
}


def _read_segments(name: str, x: TracedArray, offsets: Any, dim: Any) -> Segments:
    return Segments(read_offsets(name, offsets), x.node.dims, read_axis(name, dim, x.ndim))


def _unpack(results: list[TracedArray]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


@op
def _reduce_by_kind(
    x: Array, offsets: Array, kind: Any, dim: Any, dtype: Any, correction: Any
) -> Any:
    name = _OTHER_NAMES.get(kind, kind) if isinstance(kind, str) else None
    if name not in REDUCTIONS:
        kinds = ", ".join(REDUCTIONS)
        error = ValueError if isinstance(kind, str) else TypeError
        raise error(
            f"segment_reduce: expected a T.Reducer or one of {kinds} for kind, found {kind!r}"
        )
    x = read_array("segment_reduce", "x", x)
    segments = _read_segments("segment_reduce", x, offsets, dim)
    return _unpack(reduce_segments(x, segments, name, dtype, correction))


# Unlike an op, it notices a change to what the reducer's functions read.
@FusedFunction
def _reduce_by_reducer(x: Any, offsets: Array, kind: Reducer, dim: Any, dtype: Any) -> Any:
    arrays = [read_array("segment_reduce", "x", each) for each in (x if type(x) is tuple else [x])]
    sources = expand_all([each.node for each in arrays])
    segments = _read_segments("segment_reduce", TracedArray(sources[0]), offsets, dim)
    text, dtypes = kind.write([each.dtype for each in sources])
    results = fold_segments(sources, segments, "reducer", dtypes, reducer=text)
    return _unpack(
        [TracedArray(y) if dtype is None else TracedArray(y).astype(dtype) for y in results]
    )


def segment_reduce(
    x: Array,
    offsets: Array,
    kind: str | Reducer = "sum",
    *,
    dim: int = 0,
    dtype: Any = None,
    correction: int = 1,
) -> Any:
    """Reduce each `x[offsets[s] : offsets[s + 1]]`, by the name of a reduction or a `T.Reducer`."""
    if isinstance(kind, Reducer):
        return _reduce_by_reducer(tuple(x) if type(x) is list else x, offsets, kind, dim, dtype)
    return _reduce_by_kind(x, offsets, kind, dim, dtype, correction)


@op
def segment_softmax(x: Array, offsets: Array, *, dim: int = 0) -> Array:
    """The softmax of each segment. An element that lies in none gives 0."""
    (x,) = autocast("softmax", read_floats("segment_softmax", "x", x))
    segments, dtype = _read_segments("segment_softmax", x, offsets, dim), widen(x.element_type)
    wide = convert(x.node, dtype)
    statistics = fold_segments([wide], segments, "logsumexp", [dtype] * 3)
    largest, total = (TracedArray(segments.spread(each)) for each in statistics[1:])
    # A largest element that is not finite leaves NaN in all of its segment.
    shares = exp(TracedArray(wide) - largest) / (total + (largest - largest))
    shares = where(TracedArray(segments.get_inside()), shares, 0)
    rule = "segment_softmax", segments.axis
    return x.view_as(with_rule(shares.node, rule, wide, segments.offsets))


def _add_initial(
    a: Node, b: Node, initial: Node, axis: int, offsets: Node | None, *, reverse: bool
) -> Node:
    """Return `b`, with the state that the first step of each sequence meets."""
    name, dims = "linear_recurrence", b.dims
    if offsets is None:
        count = TracedArray(make_scalar(b.shape[axis], int64))
        starts = (TracedArray(make_positions(dims, axis)) == (count - 1 if reverse else 0)).node
    else:
        segments = Segments(offsets, dims, axis)
        starts = bitwise_and(segments.get_starts(reverse=reverse), segments.get_inside())
    if offsets is not None and len(initial.dims) == len(dims):
        initial = broadcast_exactly(name, "initial", initial, segments.get_result_dims())
        initial = segments.spread(initial, starts)
    elif initial.dims:
        initial = spread_over_rows(name, "initial", initial, dims, axis)
    step = TracedArray(a) * TracedArray(initial) + TracedArray(b)
    return where(TracedArray(starts), step, TracedArray(b)).node  # type: ignore[no-any-return]


@op
def linear_recurrence(
    a: Array,
    b: Array,
    dim: int = -1,
    *,
    initial: Array | None = None,
    reverse: bool = False,
    offsets: Array | None = None,
) -> Array:
    """`h[t] = a[t] * h[t - 1] + b[t]` along `dim`, from `initial` or 0 in each sequence."""
    name = "linear_recurrence"
    nodes, dtype = promote(Rule.FLOAT, [a, b])
    factors, terms = expand_all(nodes)
    axis, reverse = read_axis(name, dim, len(terms.dims)), read_flag(name, "reverse", reverse)
    bounds = None if offsets is None else read_offsets(name, offsets)
    if initial is not None:
        start = convert(promote(Rule.FLOAT, [TracedArray(terms), initial])[0][1], terms.dtype)
        terms = _add_initial(factors, terms, start, axis, bounds, reverse=reverse)
    return TracedArray(solve_recurrence(factors, terms, axis, ["reverse"] * reverse, bounds), dtype)
