"""Rewrites a graph in which a node has more dimensions than a kernel takes.

Every node is held flat, and its op splits it into the fewest dimensions that the op needs. The
compiler gives a kernel the splits of all its ops, so where those may be too many, the ops gather
by computed offsets instead.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from tilefold._arrays import MAX_RANK
from tilefold.formula._arithmetic import add, convert, multiply
from tilefold.formula._extents import Dim, Extent, make_static
from tilefold.formula._graph import (
    Kind,
    Node,
    make_literal,
    make_map,
    make_positions,
    make_scalar,
    sort_nodes,
)
from tilefold.formula._views import permute, reshape
from tilefold.language._dtypes import int64

_Key = TypeVar("_Key")


def _make_dims(shape: Sequence[int]) -> list[Dim]:
    return [() if size == 1 else (Extent(size, is_static=True),) for size in shape]


def _flatten(x: Node) -> Node:
    return reshape(x, [math.prod(x.shape)])


def _get_strides(shape: Sequence[int], rank: int) -> list[int]:
    """Those of a dense array that is broadcast to `rank`."""
    own = [math.prod(shape[at + 1 :]) * (size > 1) for at, size in enumerate(shape)]
    return [0] * (rank - len(shape)) + own


def _merge_alike(shape: Sequence[int], key: Callable[[int], _Key]) -> list[tuple[int, _Key]]:
    """Return the size and the key of each run of dimensions with one key."""
    runs = itertools.groupby(range(len(shape)), key)
    return [(math.prod(shape[at] for at in run), found) for found, run in runs]


def _merge_strided(shape: Sequence[int], strides: Sequence[int]) -> list[tuple[int, int]]:
    """Return the size and the stride of each run of dimensions that steps evenly."""
    runs: list[tuple[int, int]] = []
    for size, stride in zip(shape, strides, strict=True):
        if runs and runs[-1][1] == size * stride:
            runs[-1] = runs[-1][0] * size, stride
        elif size > 1:
            runs.append((size, stride))
    return runs


def _scale(x: Node, factor: int) -> Node:
    return multiply(x, make_literal(factor, int64))


def _compute_offsets(shape: Sequence[int], strides: Sequence[int], start: int = 0) -> Node:
    """Return, flat, where each element of a strided view lies."""
    inner = math.prod(shape)
    positions, offsets = make_positions(_make_dims([inner]), 0), make_literal(start, int64)
    for size, stride in _merge_strided(shape, strides):
        inner //= size
        if stride:
            steps = make_map("arith.divsi", positions, make_literal(inner, int64))
            steps = make_map("arith.remsi", steps, make_literal(size, int64))
            offsets = add(offsets, _scale(steps, stride))
    return offsets


def _gather(x: Node, offsets: Node, dims: Sequence[Dim]) -> Node:
    # A 0 that each call passes keeps the compiler from reading the offsets as a reshape.
    return Node(Kind.GATHER, x.dtype, dims, (_flatten(x), add(offsets, make_scalar(0, int64))))


def _take(x: Node, offsets: Node, shape: Sequence[int]) -> Node:
    return _gather(x, offsets, _make_dims([math.prod(shape)]))


def _spread(x: Node, own_shape: Sequence[int], shape: Sequence[int]) -> Node:
    """Return, flat, `x` of `own_shape` broadcast to `shape`. One element stays, as it fits any."""
    if math.prod(own_shape) in (1, math.prod(shape)):
        return x
    return _take(x, _compute_offsets(shape, _get_strides(own_shape, len(shape))), shape)


def _rewrite_slice(node: Node, source: Node) -> Node:
    dense = _get_strides(node.operands[0].shape, len(node.dims))
    pairs = list(zip(node.detail, dense, strict=True))
    start = sum(first * stride for (first, _), stride in pairs)
    strides = [step * stride for (_, step), stride in pairs]
    return _take(source, _compute_offsets(node.shape, strides, start), node.shape)


def _rewrite_gather(node: Node, source: Node, indices: list[Node]) -> Node:
    rank, own_shape = len(node.dims), node.operands[0].shape
    strides, terms = [0] * rank, []
    steps = _get_strides(own_shape, len(own_shape))
    for index, old, step in zip(indices, node.operands[1:], steps, strict=True):
        if old.kind is Kind.POSITION:
            strides[rank - len(old.dims)] += step * (old.shape[0] > 1)
        else:
            terms.append(_scale(convert(_spread(index, old.shape, node.shape), int64), step))
    offsets = functools.reduce(add, terms, _compute_offsets(node.shape, strides))
    return _take(source, offsets, node.shape)


class _Rewriter:
    """Its nodes have rank 1, or rank 0 for a number."""

    def __init__(self, *, gathers: bool) -> None:
        self._gathers = gathers
        self._splits: set[tuple[int, ...]] = set()

    @property
    def rank(self) -> int:
        """The most dimensions that a kernel can come to have."""
        return 1 + sum(len(each) - 1 for each in self._splits if each)

    def _note_split(self, shape: Sequence[int]) -> None:
        self._splits.add(tuple(size for size in shape if size > 1))

    def _split(self, x: Node, shape: Sequence[int]) -> Node:
        self._note_split(shape)
        if not self._gathers:
            return reshape(x, shape)
        dims, strides = _make_dims(shape), _get_strides(shape, len(shape))
        terms = [_scale(make_positions(dims, at), step) for at, step in enumerate(strides)]
        return _gather(x, functools.reduce(add, terms), dims)

    def _join(self, x: Node) -> Node:
        if self._gathers and len(x.dims) > 1:
            return _take(x, make_positions(_make_dims([math.prod(x.shape)]), 0), x.shape)
        return _flatten(x) if x.dims else x

    def _rewrite_elementwise(self, node: Node, operands: list[Node]) -> Node:
        shape = [math.prod(node.shape)] if node.dims else []
        if self._gathers:
            pairs = zip(operands, node.operands, strict=True)
            operands = [_spread(x, old.shape, node.shape) for x, old in pairs]
        elif node.dims:
            strides = [_get_strides(each.shape, len(node.dims)) for each in node.operands]
            varying = [at for at, size in enumerate(node.shape) if size > 1]
            sizes = [node.shape[at] for at in varying]
            runs = _merge_alike(sizes, lambda at: [each[varying[at]] > 0 for each in strides])
            shape = [size for size, _ in runs]
            self._note_split(shape)
            operands = [
                self._split(x, [size if spans[at] else 1 for size, spans in runs]) if x.dims else x
                for at, x in enumerate(operands)
            ]
        else:
            operands = [reshape(x, ()) for x in operands]
        return self._join(Node(node.kind, node.dtype, _make_dims(shape), operands, node.detail))

    def _rewrite_permute(self, node: Node, source: Node) -> Node:
        dense = _get_strides(node.operands[0].shape, len(node.dims))
        strides = [dense[at] for at in node.detail]
        if self._gathers:
            return _take(source, _compute_offsets(node.shape, strides), node.shape)
        runs = _merge_strided(node.shape, strides)
        stored = sorted(runs, key=lambda run: -run[1])
        source = self._split(source, [size for size, _ in stored])
        return self._join(permute(source, [stored.index(run) for run in runs]))

    def _rewrite_reduction(self, node: Node, operands: list[Node]) -> Node:
        reduction = node.detail
        runs = _merge_alike(node.operands[0].shape, lambda at: at in reduction.dims)
        sizes = [size for size, _ in runs]
        sources = [self._split(each, sizes) for each in operands[: reduction.sources]]
        along = tuple(at for at, (_, is_along) in enumerate(runs) if is_along)
        others = operands[reduction.sources :]
        if reduction.op in ("fold", "cutoff"):
            sizes = [size for size, is_along in runs if not is_along]
            others = [self._split(each, sizes) for each in others]
        elif not reduction.is_scan:
            sizes[along[0]] = node.shape[reduction.dims[0]]
        detail = reduction._replace(dims=along)
        return Node(node.kind, node.dtype, _make_dims(sizes), sources + others, detail)

    def _rewrite_dot(self, node: Node, operands: list[Node]) -> Node:
        batch = math.prod(node.operands[1].shape[:-2])
        a, b = (
            self._split(x, [batch, math.prod(old.shape[:-1]) // batch, old.shape[-1]])
            for x, old in zip(operands, node.operands, strict=True)
        )
        return self._join(Node(node.kind, node.dtype, [*a.dims[:2], b.dims[1]], (a, b)))

    def _rewrite(self, node: Node, operands: list[Node]) -> Node:
        match node.kind:
            case Kind.LITERAL | Kind.SCALAR:
                return node
            case Kind.ARGUMENT:
                self._note_split(node.shape)
                return self._join(node)
            case Kind.POSITION:
                return make_positions(node.dims[:1], 0)
            case Kind.RESHAPE:
                return operands[0]
            case Kind.PERMUTE:
                return self._rewrite_permute(node, operands[0])
            case Kind.SLICE:
                return _rewrite_slice(node, operands[0])
            case Kind.GATHER:
                return _rewrite_gather(node, operands[0], operands[1:])
            case Kind.REDUCTION:
                return self._rewrite_reduction(node, operands)
            case Kind.DOT:
                return self._rewrite_dot(node, operands)
            case Kind.LOCATE:
                return Node(node.kind, node.dtype, _make_dims(node.shape), operands, node.detail)
            case Kind.RESULT:
                result = Node(node.kind, node.dtype, operands[0].dims, operands, node.detail)
                return self._join(result)
        return self._rewrite_elementwise(node, operands)

    def run(self, results: Sequence[Node]) -> list[Node]:
        rewritten: dict[Node, Node] = {}
        for node in sort_nodes(results):
            make_static(extent for dim in node.dims for extent in dim)
            new = rewritten[node] = self._rewrite(node, [rewritten[x] for x in node.operands])
            new.location = new.location or node.location
        return [rewritten[each] for each in results]


def limit_ranks(results: list[Node]) -> list[Node]:
    """Return the same elements, flat if the graph had to be rewritten."""
    if all(len(node.dims) <= MAX_RANK for node in sort_nodes(results)):
        return results
    rewriter = _Rewriter(gathers=False)
    merged = rewriter.run(results)
    return merged if rewriter.rank <= MAX_RANK else _Rewriter(gathers=True).run(results)
