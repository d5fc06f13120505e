"""The kernel of a matrix product whose rows are reduced while they are in registers."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import tilefold.language as T
from tilefold.formula._declarations import Declaration
from tilefold.ops._matmul_tiling import MAX_GRID_EXTENT, Tiling

_EXTREMA = ("max", "min", "absmax")
#: Those with one float for a result.
KINDS = ("sum", "mean", "prod", "abssum", "sumsquare", "l2", "logsum", "logsumexp", *_EXTREMA)


class Operand(NamedTuple):
    """A matrix, or else its transpose."""

    array: Declaration
    is_transposed: bool = False

    def orient(self, row: Any, column: Any) -> tuple[Any, Any]:
        return (column, row) if self.is_transposed else (row, column)


class Matmul(NamedTuple):
    """All that a kernel depends on."""

    a: Operand
    b: Operand
    n: int
    k: int
    bias_dtype: str | None
    kinds: tuple[str, ...]
    tiling: Tiling


class Share(NamedTuple):
    """A block's arrays, and its `count` tiles of the product, from the corner (`top`, `left`)."""

    a: Any
    b: Any
    product: Any
    top: Any
    left: Any
    count: Any


#: Completes and reduces a tile of the product, given its first column.
Finish: TypeAlias = Callable[[Any, Any], None]


def _begin(kind: str, length: int) -> Any:
    if kind == "mean":
        # The length is known, so no registers go to counting it.
        mean = T.Reducer(0.0, operator.add, finish=lambda total: total / length, commutative=True)
        return T.reduce_begin(mean)
    return T.reduce_begin(kind, nan_propagate=kind in _EXTREMA)


def _multiply_in_steps(op: Matmul, share: Share, finish: Finish) -> None:
    """For each tile, a pipeline along K fetches both factors."""
    (rows, columns, depth), (a, b, product, top, first, count) = op.tiling[:3], share
    a_tile = T.alloc_shared(op.a.orient(rows, depth), a.dtype)
    b_tile = T.alloc_shared(op.b.orient(depth, columns), b.dtype)
    tile = T.alloc_fragment((rows, columns), T.float32)
    for number in T.serial(count) if op.tiling.tiles > 1 else [0]:
        left = first + number * columns
        T.clear(tile)
        for step in T.Pipelined(T.ceildiv(op.k, depth), num_stages=op.tiling.stages):
            T.copy(a[op.a.orient(top, step * depth)], a_tile)
            T.copy(b[op.b.orient(step * depth, left)], b_tile)
            T.gemm(a_tile, b_tile, tile, op.a.is_transposed, op.b.is_transposed)
        finish(tile, left)
        T.copy(tile, product[top, left])


def _keep_rows(op: Matmul, share: Share, starts: range) -> list[Any]:
    """Load the block's rows of `a` into a fragment for each step along K."""
    shape = op.a.orient(op.tiling.rows, op.tiling.depth)
    staged = [T.alloc_shared(shape, share.a.dtype) for _ in starts]
    kept = [T.alloc_fragment(shape, share.a.dtype) for _ in starts]
    for start, tile in zip(starts, staged, strict=True):
        T.copy(share.a[op.a.orient(share.top, start)], tile)
    for tile, fragment in zip(staged, kept, strict=True):
        T.copy(tile, fragment)
    return kept


@T.macro
def _multiply_from_registers(op: Matmul, share: Share, finish: Finish) -> None:
    """Each warp keeps its rows of `a` whole, and a pipeline along N fetches only `b`."""
    (rows, columns, depth), (a, b, product, top, first, count) = op.tiling[:3], share
    starts = range(0, op.k, depth)
    a_tiles = _keep_rows(op, share, starts)
    b_tiles = [T.alloc_shared(op.b.orient(depth, columns), b.dtype) for _ in starts]
    tile = T.alloc_fragment((rows, columns), T.float32)
    done = T.alloc_shared(tile.shape, product.dtype)
    slab = 16 * T.ceildiv(rows, 16 * len(starts))
    flips = op.a.is_transposed, op.b.is_transposed

    T.clear(done)
    for number in T.Pipelined(count, num_stages=op.tiling.stages):
        left = first + number * columns
        for start, b_tile in zip(starts, b_tiles, strict=True):
            T.copy(b[op.b.orient(start, left)], b_tile)
        # A burst of stores would stall the block, so a tile leaves in slabs during the next.
        # Before the first, they go past the last row, which is cheaper than a branch.
        below = T.if_then_else(number > 0, top, product.shape[0])
        for step, factors in enumerate(zip(a_tiles, b_tiles, strict=True)):
            part = done[step * slab : min(step * slab + slab, rows), :]
            T.copy(part, product[below + step * slab, left - columns])
            T.gemm(*factors, tile, *flips, T.GemmWarpPolicy.FullRow, clear_accum=step == 0)
        finish(tile, left)
        T.copy(tile, done)
        # All blocks end at about one time, and their successors would all wait for memory.
        quarter = number - (count - 4)
        if op.tiling.ahead and quarter >= 0:
            later = top + op.tiling.ahead * rows + quarter * (rows // 4)
            T.prefetch(a[op.a.orient(slice(later, later + rows // 4), slice(None))])
    T.copy(done, product[top, first + (count - 1) * columns])


def write_program(op: Matmul) -> Any:
    """A call passes `b` for a bias that it lacks."""
    tiling, m = op.tiling, T.dynamic("m", "int64")
    in_row = max(T.ceildiv(op.n, tiling.columns), 1)
    multiply = _multiply_from_registers if tiling.keeps_a else _multiply_in_steps

    def matmul_reduce(a: Any, b: Any, bias: Any, product: Any, statistics: Any) -> None:
        bands = T.ceildiv(m, tiling.rows)
        groups = T.min(T.max(T.ceildiv(bands, tiling.group), 1), MAX_GRID_EXTENT)
        grid = T.ceildiv(bands, groups), T.ceildiv(in_row, tiling.tiles), groups
        with T.Kernel(*grid, threads=tiling.threads) as (band, part, group):
            top = (group * grid[0] + band) * tiling.rows
            states = [_begin(kind, op.n) for kind in op.kinds]

            def finish_tile(tile: Any, left: Any) -> None:
                if op.bias_dtype:
                    for i, j in T.Parallel(*tile.shape):
                        tile[i, j] += T.float32(bias[left + j])
                real = tile[:, : op.n - left] if op.n % tiling.columns else tile
                for state in states:
                    T.reduce_update(state, real)

            first = part * tiling.tiles
            count = T.min(tiling.tiles, in_row - first) if in_row % tiling.tiles else tiling.tiles
            if top < m:
                multiply(op, Share(a, b, product, top, first * tiling.columns, count), finish_tile)
            for row, state in enumerate(states):
                T.reduce_finish(state, statistics[row, top : top + tiling.rows], across=part)

    a, b = op.a.array.annotate(), op.b.array.annotate()
    matmul_reduce.__annotations__ = {
        "a": a,
        "b": b,
        "bias": T.Tensor((op.n,), op.bias_dtype) if op.bias_dtype else b,
        "product": T.Tensor((m, op.n), op.a.array.dtype),
        "statistics": T.Tensor((len(op.kinds), m), T.float32),
    }
    return T.prim_func(matmul_reduce)
