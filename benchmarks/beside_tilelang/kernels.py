"""Kernels that both compilers take. Each is traced with `T`, the language module of either."""

# To mypy, the annotations of a kernel are not types.
# mypy: disable-error-code="valid-type, untyped-decorator"

from dataclasses import dataclass
from typing import Any

from benchmarks.cases import SCAN_ROUNDS, TOP_K, Case

_EPSILON = 1e-5
_LARGEST_FP8 = 448.0


@dataclass(frozen=True)
class Tiling:
    """What a block takes at a time. The tile divides the array."""

    shape: tuple[int, int]
    threads: int
    #: Of a scan's tile: "fragment", "shared", or "tma" for shared memory that TileLang may copy
    #: with the tensor memory accelerator.
    scope: str = "fragment"
    #: Of the pipeline that loads a scan's chunks.
    stages: int = 0

    def __str__(self) -> str:
        scope = "" if self.scope == "fragment" else f", {self.scope}"
        stages = f", {self.stages} stages" if self.stages else ""
        return f"{self.shape[0]}x{self.shape[1]}, {self.threads}{scope}{stages}"


def softmax(T: Any, case: Case, tiling: Tiling) -> Any:
    shape, dtype, (rows, width) = case.shape, case.dtype, tiling.shape

    @T.prim_func
    def main(x: T.Tensor(shape, dtype), y: T.Tensor(shape, dtype)) -> None:
        with T.Kernel(shape[0] // rows, threads=tiling.threads) as block:
            tile = T.alloc_fragment((rows, width), "float32")
            largest = T.alloc_fragment((rows,), "float32")
            scale = T.alloc_fragment((rows,), "float32")

            T.copy(x[block * rows, 0], tile)
            T.reduce_max(tile, largest, dim=1)
            for i, j in T.Parallel(rows, width):
                tile[i, j] = T.exp(tile[i, j] - largest[i])
            T.reduce_sum(tile, scale, dim=1)
            for i in T.Parallel(rows):
                scale[i] = 1 / scale[i]
            for i, j in T.Parallel(rows, width):
                tile[i, j] *= scale[i]
            T.copy(tile, y[block * rows, 0])

    return main


def rms_norm(T: Any, case: Case, tiling: Tiling) -> Any:
    shape, dtype, (rows, width) = case.shape, case.dtype, tiling.shape

    @T.prim_func
    def main(
        x: T.Tensor(shape, dtype), weight: T.Tensor((width,), dtype), y: T.Tensor(shape, dtype)
    ) -> None:
        with T.Kernel(shape[0] // rows, threads=tiling.threads) as block:
            tile = T.alloc_fragment((rows, width), "float32")
            squares = T.alloc_fragment((rows, width), "float32")
            scale = T.alloc_fragment((rows,), "float32")

            T.copy(x[block * rows, 0], tile)
            for i, j in T.Parallel(rows, width):
                squares[i, j] = tile[i, j] * tile[i, j]
            T.reduce_sum(squares, scale, dim=1)
            for i in T.Parallel(rows):
                scale[i] = T.rsqrt(scale[i] / width + _EPSILON)
            for i, j in T.Parallel(rows, width):
                tile[i, j] *= scale[i] * weight[j]
            T.copy(tile, y[block * rows, 0])

    return main


def layer_norm(T: Any, case: Case, tiling: Tiling) -> Any:
    shape, dtype, (rows, width) = case.shape, case.dtype, tiling.shape

    @T.prim_func
    def main(
        x: T.Tensor(shape, dtype),
        weight: T.Tensor((width,), dtype),
        bias: T.Tensor((width,), dtype),
        y: T.Tensor(shape, dtype),
    ) -> None:
        with T.Kernel(shape[0] // rows, threads=tiling.threads) as block:
            tile = T.alloc_fragment((rows, width), "float32")
            squares = T.alloc_fragment((rows, width), "float32")
            total = T.alloc_fragment((rows,), "float32")
            scale = T.alloc_fragment((rows,), "float32")

            T.copy(x[block * rows, 0], tile)
            T.reduce_sum(tile, total, dim=1)
            for i, j in T.Parallel(rows, width):
                tile[i, j] -= total[i] / width
                squares[i, j] = tile[i, j] * tile[i, j]
            T.reduce_sum(squares, scale, dim=1)
            for i in T.Parallel(rows):
                scale[i] = T.rsqrt(scale[i] / width + _EPSILON)
            for i, j in T.Parallel(rows, width):
                tile[i, j] = tile[i, j] * scale[i] * weight[j] + bias[j]
            T.copy(tile, y[block * rows, 0])

    return main


def quantize_fp8(T: Any, case: Case, tiling: Tiling) -> Any:
    """Scales each row so that its largest magnitude is that of fp8."""
    shape, dtype, (rows, width) = case.shape, case.dtype, tiling.shape

    @T.prim_func
    def main(
        x: T.Tensor(shape, dtype),
        y: T.Tensor(shape, "float8_e4m3fn"),
        scales: T.Tensor(shape[:1], "float32"),
    ) -> None:
        with T.Kernel(shape[0] // rows, threads=tiling.threads) as block:
            tile = T.alloc_fragment((rows, width), "float32")
            scale = T.alloc_fragment((rows,), "float32")
            inverse = T.alloc_fragment((rows,), "float32")

            T.copy(x[block * rows, 0], tile)
            T.reduce_absmax(tile, scale, dim=1)
            for i in T.Parallel(rows):
                scale[i] = T.max(scale[i], _EPSILON) * (1 / _LARGEST_FP8)
                inverse[i] = 1 / scale[i]
            for i, j in T.Parallel(rows, width):
                tile[i, j] *= inverse[i]
            T.copy(tile, y[block * rows, 0])
            T.copy(scale, scales[block * rows])

    return main


def top_k(T: Any, case: Case, tiling: Tiling) -> Any:
    """Takes the largest value out of each row, again and again. Among equals, the first wins."""
    shape, dtype, (rows, width) = case.shape, case.dtype, tiling.shape

    @T.prim_func
    def main(
        x: T.Tensor(shape, dtype),
        values: T.Tensor((shape[0], TOP_K), dtype),
        positions: T.Tensor((shape[0], TOP_K), "int32"),
    ) -> None:
        with T.Kernel(shape[0] // rows, threads=tiling.threads) as block:
            tile = T.alloc_fragment((rows, width), "float32")
            candidates = T.alloc_fragment((rows, width), "int32")
            best = T.alloc_fragment((rows,), "float32")
            where = T.alloc_fragment((rows,), "int32")

            T.copy(x[block * rows, 0], tile)
            for rank in T.serial(TOP_K):
                T.reduce_max(tile, best, dim=1)
                for i, j in T.Parallel(rows, width):
                    candidates[i, j] = T.if_then_else(tile[i, j] == best[i], j, width)
                T.reduce_min(candidates, where, dim=1)
                for i, j in T.Parallel(rows, width):
                    tile[i, j] = T.if_then_else(j == where[i], -T.infinity("float32"), tile[i, j])
                for i in T.Parallel(rows):
                    values[block * rows + i, rank] = best[i]
                    positions[block * rows + i, rank] = where[i]

    return main


def _orient(case: Case, line: Any, step: Any) -> tuple[Any, Any]:
    """The indices of an element, from the line that it is in and its place along the scan."""
    return (step, line) if case.dim == 0 else (line, step)


def _cumsum_at_once(T: Any, case: Case, tiling: Tiling) -> Any:
    shape, dtype, (rows, columns) = case.shape, case.dtype, tiling.shape
    lines = tiling.shape[case.dim + 1]
    allocate = T.alloc_fragment if tiling.scope == "fragment" else T.alloc_shared

    @T.prim_func
    def main(x: T.Tensor(shape, dtype), y: T.Tensor(shape, dtype)) -> None:
        with T.Kernel(shape[case.dim + 1] // lines, threads=tiling.threads) as block:
            origin = _orient(case, block * lines, 0)
            tile = allocate((rows, columns), "float32")

            T.copy(x[origin], tile)
            T.cumsum(tile, dim=case.dim)
            T.copy(tile, y[origin])

    return main


def _cumsum_in_chunks(T: Any, case: Case, tiling: Tiling) -> Any:
    """The tile is in shared memory, where TileLang lets any thread read its last elements."""
    shape, dtype, (rows, columns) = case.shape, case.dtype, tiling.shape
    lines, chunk = tiling.shape[case.dim + 1], tiling.shape[case.dim]

    @T.prim_func
    def main(x: T.Tensor(shape, dtype), y: T.Tensor(shape, dtype)) -> None:
        with T.Kernel(shape[case.dim + 1] // lines, threads=tiling.threads) as block:
            fetched = T.alloc_shared((rows, columns), dtype)
            tile = T.alloc_shared((rows, columns), "float32")
            carry = T.alloc_shared((lines,), "float32")

            T.clear(carry)
            for k in T.Pipelined(case.length // chunk, num_stages=tiling.stages):
                top, left = _orient(case, block * lines, k * chunk)
                if tiling.stages:
                    # TileLang cannot scan a buffer that has stages.
                    T.copy(x[top, left], fetched)
                    T.copy(fetched, tile)
                else:
                    T.copy(x[top, left], tile)
                T.cumsum(tile, dim=case.dim)
                for i, j in T.Parallel(rows, columns):
                    y[top + i, left + j] = tile[i, j] + carry[_orient(case, i, j)[0]]
                for line in T.Parallel(lines):
                    carry[line] += tile[_orient(case, line, chunk - 1)]

    return main


def cumsum(T: Any, case: Case, tiling: Tiling) -> Any:
    fits = tiling.shape[case.dim] == case.length
    return (_cumsum_at_once if fits else _cumsum_in_chunks)(T, case, tiling)


def iterated_cumsum(T: Any, case: Case, tiling: Tiling) -> Any:
    """Iterates y = x + cumsum(y) / length on chip, so that the scans set the time, not memory."""
    shape, dtype, (rows, columns) = case.shape, case.dtype, tiling.shape
    lines = tiling.shape[case.dim + 1]
    allocate = T.alloc_fragment if tiling.scope == "fragment" else T.alloc_shared

    @T.prim_func
    def main(x: T.Tensor(shape, dtype), y: T.Tensor(shape, dtype)) -> None:
        with T.Kernel(shape[case.dim + 1] // lines, threads=tiling.threads) as block:
            origin = _orient(case, block * lines, 0)
            given = T.alloc_fragment((rows, columns), "float32")
            tile = allocate((rows, columns), "float32")

            T.copy(x[origin], given)
            T.copy(given, tile)
            for _ in T.serial(SCAN_ROUNDS):
                T.cumsum(tile, dim=case.dim)
                for i, j in T.Parallel(rows, columns):
                    tile[i, j] = given[i, j] + tile[i, j] * (1 / case.length)
            T.copy(tile, y[origin])

    return main


def trace(T: Any, case: Case, tiling: Tiling) -> tuple[Any, list[int]]:
    """Return the case's program, and the positions of its outputs."""
    kernels = (softmax, rms_norm, layer_norm, quantize_fp8, top_k, cumsum, iterated_cumsum)
    kernel = next(each for each in kernels if each.__name__ == case.op)
    return kernel(T, case, tiling), [-2, -1] if kernel in (quantize_fp8, top_k) else [-1]
