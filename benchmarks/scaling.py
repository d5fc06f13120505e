"""Prints how the time and the memory to compile a kernel grow with its size. It needs no GPU."""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import tilefold
import tilefold.language as T

ROWS, WIDTH, THREADS = 4096, 1024, 128
#: Given a size, the input, the output and the block's row, it traces the body of a launch.
Body = Callable[[int, Any, Any, Any], None]


def _load(x: Any, row: Any, width: int = WIDTH) -> Any:
    tile = T.alloc_fragment(width, "float32")
    T.copy(x[row, :width], tile)
    return tile


def statements(count: int, x: Any, y: Any, row: Any) -> None:
    for j in T.Parallel(WIDTH):
        value = x[row, j]
        for step in range(count):
            value = T.max(value * value, step) - value
        y[row, j] = value


def loops(count: int, x: Any, y: Any, row: Any) -> None:
    tile = _load(x, row)
    for step in range(count):
        for j in T.Parallel(WIDTH):
            tile[j] = tile[j] * tile[j] + step
    T.copy(tile, y[row, :WIDTH])


def fragments(count: int, x: Any, y: Any, row: Any) -> None:
    for step in range(count):
        T.copy(_load(x, row * count + step), y[row * count + step, :WIDTH])


def reductions(count: int, x: Any, y: Any, row: Any) -> None:
    tile, total = _load(x, row), T.alloc_fragment(1, "float32")
    for _ in range(count):
        T.reduce_sum(tile, total)
        for j in T.Parallel(WIDTH):
            tile[j] -= total[0]
    T.copy(tile, y[row, :WIDTH])


def scans(count: int, x: Any, y: Any, row: Any) -> None:
    tile = _load(x, row)
    for _ in range(count):
        T.cumsum(tile)
    T.copy(tile, y[row, :WIDTH])


def elements(count: int, x: Any, y: Any, row: Any) -> None:
    tile, total = _load(x, row, count * THREADS), T.alloc_fragment(1, "float32")
    T.reduce_sum(tile, total)
    for j in T.Parallel(count * THREADS):
        y[row, j] = tile[j] - total[0]


def trips(count: int, x: Any, y: Any, row: Any) -> None:
    for j in T.Parallel(THREADS):
        for step in T.unroll(count):
            y[row, step * THREADS + j] = x[row, step * THREADS + j] + 1


def nesting(depth: int, x: Any, y: Any, row: Any) -> None:
    for indices in T.grid(*[row] * depth):
        T.copy(_load(x, indices[-1]), y[row, :WIDTH])


#: How many of each a usual kernel has.
USUAL_SIZES: dict[Body, int] = {
    statements: 20,
    loops: 4,
    fragments: 4,
    reductions: 2,
    scans: 2,
    elements: 16,
    trips: 32,
    nesting: 4,
}


def trace(body: Body, size: int) -> Any:
    array = T.Tensor((ROWS, 1024 * THREADS), "float32")

    @T.prim_func
    def kernel(x: array, y: array):  # type: ignore
        with T.Kernel(16, threads=THREADS) as row:
            body(size, x, y, row)

    return kernel


class Cost(NamedTuple):
    """Milliseconds of CPU, and megabytes at the peak."""

    trace: float
    lower: float
    cuda: float
    ptx: float
    memory: float


def measure(body: Body, size: int) -> Cost:
    """Runs in a process of its own, whose first kernel pays for what is set up once."""
    tilefold.disable_cache()
    tilefold.compile(trace(reductions, 1), arch="sm_90").get_ptx()
    times = []

    def timed(step: Callable[[], Any]) -> Any:
        start = time.process_time()
        result = step()
        times.append(1000 * (time.process_time() - start))
        return result

    program = timed(lambda: trace(body, size))
    kernel = timed(lambda: tilefold.compile(program, arch="sm_90"))
    timed(kernel.get_kernel_source)
    timed(kernel.get_ptx)
    return Cost._make([*times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024])


def main() -> None:
    bodies = {body.__name__: body for body in USUAL_SIZES}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--grow", nargs="+", choices=bodies, default=list(bodies))
    parser.add_argument("--factors", nargs="+", type=int, default=[1, 10, 30])
    parser.add_argument("--repeats", type=int, default=3, help="the least of so many runs counts")
    options = parser.parse_args()

    print("| What grows | Count | Trace, ms | Lower, ms | CUDA C, ms | PTX, ms | Peak, MB |")
    print("|---|" + "--:|" * 6)
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        for name in options.grow:
            for size in (USUAL_SIZES[bodies[name]] * factor for factor in options.factors):
                runs = [pool.apply(measure, (bodies[name], size)) for _ in range(options.repeats)]
                cells = [f"{min(column):,.0f}" for column in zip(*runs, strict=True)]
                print(f"| {name} | {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
