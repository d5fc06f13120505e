"""The formulas of PyTorch's operators for segments and for scans with a function of the user's."""

from collections.abc import Callable, Sequence
from typing import Any

from tilefold import ops
from tilefold.formula import TracedArray
from tilefold.formula._arithmetic import bitwise_or, convert, select
from tilefold.formula._extents import make_dim
from tilefold.formula._folds import expand_all, record
from tilefold.formula._graph import Node, Reduction, check, make_literal, make_positions
from tilefold.formula._reducers import write_reducer
from tilefold.formula._segments import Segments
from tilefold.language._dtypes import DType, boolean, widen
from tilefold.ops._checks import read_offsets
from tilefold.ops._manipulation import pick

_JOIN_INITIAL = {"sum": ops.add, "prod": ops.multiply, "max": ops.maximum, "min": ops.minimum}


def _get_offsets(x: Any, lengths: Any, offsets: Any, *, checks_total: bool) -> Any:
    if offsets is not None:
        return offsets
    count = lengths.shape[0]
    positions = TracedArray(make_positions([make_dim(count + 1)], 0))
    ends = ops.where(positions > 0, pick(ops.cumsum(lengths), 0, positions - 1), 0)
    if not checks_total:
        return ends
    holds = (positions < count) | (ends == x.shape[0])
    return TracedArray(
        check(ends.node, holds.node, "segment_reduce: lengths must add up to the data's")
    )


def segment_reduce(
    _: DType,
    x: Any,
    kind: str,
    *,
    lengths: Any = None,
    offsets: Any = None,
    unsafe: bool = False,
    initial: float | None = None,
    **__: Any,
) -> Any:
    offsets = _get_offsets(x, lengths, offsets, checks_total=not unsafe)
    x = x.astype(widen(x.element_type))
    if initial is None:
        return ops.segment_reduce(x, offsets, kind)
    if kind != "mean":
        return _JOIN_INITIAL[kind](ops.segment_reduce(x, offsets, kind), initial)
    sums = ops.segment_reduce(x, offsets)
    numbers = TracedArray(make_positions(sums.node.dims[:1], 0))
    counts = pick(offsets, 0, numbers + 1) - pick(offsets, 0, numbers)
    return (sums + initial) / ops.maximum(counts, 1)[(..., *[None] * (x.ndim - 1))]


def segment_reduce_backward(
    _: DType,
    gradient: Any,
    __: Any,
    x: Any,
    kind: str,
    *,
    lengths: Any = None,
    offsets: Any = None,
    **___: Any,
) -> Any:
    """Of a sum or a mean."""
    offsets = _get_offsets(x, lengths, offsets, checks_total=False)
    segments = Segments(read_offsets("segment_reduce", offsets), x.node.dims, 0)
    shares = TracedArray(segments.spread(convert(gradient.node, widen(gradient.element_type))))
    return shares if kind == "sum" else shares / ops.maximum(TracedArray(segments.get_lengths()), 1)


def associative_scan(
    _: DType, combine: Callable[..., list[Any]], xs: Sequence[Any], numbers: Sequence[Any]
) -> list[Any]:
    """Along dimension 0. PyTorch names no identity, so a state first says whether it is empty."""
    dtypes = [each.element_type for each in xs]
    sources = expand_all([convert(each.node, widen(each.element_type)) for each in xs])
    held, count = [each.dtype for each in sources], len(xs) + 1

    def join(*parts: Node) -> list[Node]:
        (has_earlier, *earlier), (has_later, *later) = parts[:count], parts[count:]
        results = combine(*map(TracedArray, earlier + later), *numbers)
        joined = [
            select(has_earlier, select(has_later, convert(both.node, a.dtype), a), b)
            for both, a, b in zip(results, earlier, later, strict=True)
        ]
        return [bitwise_or(has_earlier, has_later), *joined]

    reducer = write_reducer(
        held,
        identity=lambda: [make_literal(0, each) for each in (boolean, *held)],
        map=lambda *elements: [make_literal(1, boolean), *elements],
        combine=join,
        finish=lambda _, *parts: parts,
    )
    reduction = Reduction("prefix", "combine", (0,), tuple(held), sources=len(xs), reducer=reducer)
    return list(map(TracedArray, record(reduction, sources, sources[0].dims), dtypes))
