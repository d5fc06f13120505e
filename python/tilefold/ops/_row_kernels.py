"""The kernels that take a formula over the rows of an array, for any rank, axis and strides."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import tilefold.language as T
from tilefold.ops._declarations import Declaration, read_sizes
from tilefold.ops._formulas import NORMS, SOFTMAXES, Formula, Rows
from tilefold.ops._row_tiling import RowTiling


class RowOp(NamedTuple):
    """All that a kernel depends on."""

    name: str
    x: Declaration
    axis: int
    dtype: str
    compute_dtype: str
    tiling: RowTiling
    #: The types of a norm's weight and bias, or None for one that it lacks.
    vectors: tuple[str | None, ...]


def _replace(items: Sequence[Any], dim: int, item: Any) -> tuple[Any, ...]:
    return (*items[:dim], item, *items[dim + 1 :])


def _find_corner(block: Any, counts: Sequence[Any], tile: Sequence[int]) -> tuple[Any, ...]:
    """The first element of a block's tile. The blocks go through the tiles in row-major order."""
    corner: list[Any] = [0] * len(tile)
    cut = [dim for dim, count in enumerate(counts) if not (isinstance(count, int) and count == 1)]
    for dim in reversed(cut):
        corner[dim] = (block if dim == cut[0] else block % counts[dim]) * tile[dim]
        block = block // counts[dim]
    return tuple(corner)


def _launch(op: RowOp, formula: Formula, x: Any, y: Any, found: Sequence[Any] = ()) -> None:
    """`found` has an array for each statistic, unless the rows are resident."""
    (is_resident, shape, threads, cluster), axis = op.tiling, op.axis
    counts = [T.ceildiv(extent, n) for extent, n in zip(x.shape, shape, strict=True)]
    if is_resident:
        counts[axis] = 1

    with T.ClusterKernel(math.prod(counts), threads=threads, cluster_dims=cluster) as block:
        if op.tiling.risks_running_alone:
            T.annotate_min_blocks_per_sm(2)
        corner = _find_corner(block, counts, shape)
        rows = Rows(T.alloc_fragment(shape, op.compute_dtype), axis, x, corner)
        if is_resident:
            T.copy(x[corner], rows.tile, pad=formula.neutral or 0)
            formula.normalize(rows)
        else:
            T.copy(x[corner], rows.tile)
            statistics = found[: len(formula.statistics)]
            formula.apply(rows, [rows.load_statistic(array) for array in statistics])
        T.copy(rows.tile, y[corner])


def write_program(op: RowOp) -> Any:
    """The arguments are the input, any statistics, a norm's weight, bias and eps, and the result.

    A call passes the input for a vector that it lacks, and a lone statistic twice.
    """

    def make_norm(x: Any, vectors: Sequence[Any], eps: Any) -> Formula:
        weight, bias = (v if dtype else None for v, dtype in zip(vectors, op.vectors, strict=True))
        return NORMS[op.name](x.shape[op.axis], weight, bias, eps)

    def softmax(x: Any, y: Any) -> None:
        _launch(op, SOFTMAXES[op.name](op.dtype), x, y)

    def apply_softmax(x: Any, logsumexp: Any, largest: Any, total: Any, y: Any) -> None:
        _launch(op, SOFTMAXES[op.name](op.dtype), x, y, (logsumexp, largest, total))

    def norm(x: Any, weight: Any, bias: Any, eps: Any, y: Any) -> None:
        _launch(op, make_norm(x, (weight, bias), eps), x, y)

    def apply_norm(x: Any, first: Any, last: Any, weight: Any, bias: Any, eps: Any, y: Any) -> None:
        _launch(op, make_norm(x, (weight, bias), eps), x, y, (first, last))

    kernels: tuple[Any, Any] = (norm, apply_norm) if op.name in NORMS else (softmax, apply_softmax)
    kernel = kernels[not op.tiling.is_resident]

    shape, x = read_sizes(op.x.shape), op.x.annotate()
    types = {"x": x, "y": T.Tensor(shape, op.dtype), "eps": T.dtype(op.compute_dtype)}
    for name, dtype in zip(("weight", "bias"), op.vectors, strict=False):
        types[name] = T.Tensor((shape[op.axis],), dtype) if dtype else x
    statistic = T.Tensor(_replace(shape, op.axis, 1), op.compute_dtype)
    kernel.__annotations__ = {name: types.get(name, statistic) for name in kernel.__annotations__}
    return T.prim_func(kernel)
