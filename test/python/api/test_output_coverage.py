"""What a program leaves of an output is zeros, and one that it writes whole costs nothing."""

import random

import numpy as np
import pytest

import tilefold
import tilefold.language as T
from programs import ROOT
from tilefold import ops
from tilefold._arrays import get_numpy_dtype

pytestmark = pytest.mark.usefixtures("dirty_memory")


def in_tiles(body, grid=lambda m, n: (T.ceildiv(n, 32), m)):
    m, n = T.dynamic("m, n")

    @T.prim_func
    def kernel(x: T.Tensor((m, n)), y: T.Tensor((m, n))):
        with T.Kernel(*grid(m, n), threads=32) as (bx, by):
            body(x, y, bx, by, m, n)

    return tilefold.compile(kernel, -1)


@T.macro
def by_elements(x, y, bx, by, m, n):
    for j in T.Parallel(32):
        y[by, bx * 32 + j] = 1.0


@T.macro
def by_guarded_threads(x, y, bx, by, m, n):
    j = bx * 32 + T.get_thread_binding()
    if j < n and by < m:
        y[by, j] = 1.0


@T.macro
def by_slices(x, y, bx, by, m, n):
    T.fill(y[by, bx * 32 : bx * 32 + 32], 1.0)


@T.macro
def by_copies(x, y, bx, by, m, n):
    T.copy(x[by, bx * 32 : bx * 32 + 32], y[by, bx * 32 : bx * 32 + 32])


@T.macro
def by_either_branch(x, y, bx, by, m, n):
    for j in T.Parallel(32):
        if x[by, bx * 32 + j] > 0:
            y[by, bx * 32 + j] = 1.0
        else:
            y[by, bx * 32 + j] = 2.0


@T.macro
def backwards(x, y, bx, by, m, n):
    for j in T.Parallel(32):
        if bx * 32 + j < n:
            y[m - 1 - by, n - 1 - (bx * 32 + j)] = 1.0


@T.macro
def by_a_flat_index(x, y, bx, by, m, n):
    for j in T.Parallel(32):
        flat = (by * T.ceildiv(n, 32) + bx) * 32 + j
        if flat < m * n:
            y[flat // n, flat % n] = 1.0


@T.macro
def by_one_block(x, y, bx, by, m, n):
    if bx == 0:
        for j in T.serial(T.get_thread_binding(), n, 32):
            y[by, j] = 1.0


@T.macro
def cleared_and_updated(x, y, bx, by, m, n):
    for j in T.Parallel(32):
        y[by, bx * 32 + j] = 0.0
        y[by, bx * 32 + j] += 1.0


@T.macro
def in_two_parts(x, y, bx, by, m, n):
    if bx == 0:
        y[by, 0] = 1.0
    for j in T.Parallel(32):
        y[by, bx * 32 + j + 1] = 1.0


WHOLE = [
    *(by_elements, by_guarded_threads, by_slices, by_copies, by_either_branch, backwards),
    *(by_a_flat_index, by_one_block, cleared_and_updated, in_two_parts),
]
SHAPES = [(1, 1), (3, 32), (2, 70)]


@pytest.mark.parametrize("body", WHOLE)
def test_whole_writes_need_no_preset(body):
    kernel = in_tiles(body)
    for shape in SHAPES:
        x = np.ones(shape, np.float32)
        assert (kernel(x) == 1).all()
        assert kernel.get_preset_bytes(x) == 0


@pytest.mark.parametrize("body", WHOLE)
@pytest.mark.parametrize(
    "grid", [lambda m, n: (n // 32, m), lambda m, n: (T.ceildiv(n, 32), m - 1)], ids=["n", "m"]
)
def test_what_a_short_grid_misses_is_zero(body, grid):
    kernel = in_tiles(body, grid)
    for shape in SHAPES:
        assert set(kernel(np.ones(shape, np.float32)).flat) <= {0, 1}


@T.macro
def with_gaps(x, y, bx, by, m, n):
    for j in T.Parallel(16):
        y[by, bx * 32 + 2 * j] = 1.0


@T.macro
def with_short_tiles(x, y, bx, by, m, n):
    T.fill(y[by, bx * 32 : bx * 32 + 31], 1.0)


@T.macro
def on_the_diagonal(x, y, bx, by, m, n):
    if bx == 0:
        y[by, by] = 1.0


@T.macro
def below_the_diagonal(x, y, bx, by, m, n):
    for j in T.Parallel(32):
        if bx * 32 + j <= by:
            y[by, bx * 32 + j] = 1.0


@T.macro
def where_the_data_says(x, y, bx, by, m, n):
    for j in T.Parallel(32):
        if x[by, bx * 32 + j] > 1:
            y[by, bx * 32 + j] = 1.0


@T.macro
def from_the_second(x, y, bx, by, m, n):
    for j in T.Parallel(32):
        if bx * 32 + j > 0:
            y[by, bx * 32 + j] = 1.0


@T.macro
def in_a_loop_of_no_trips(x, y, bx, by, m, n):
    for _ in T.serial(m - 40):
        T.fill(y[by, bx * 32 : bx * 32 + 32], 1.0)


@pytest.mark.parametrize(
    "body",
    [
        *(with_gaps, with_short_tiles, on_the_diagonal, below_the_diagonal),
        *(where_the_data_says, from_the_second, in_a_loop_of_no_trips),
    ],
)
def test_unwritten_elements_are_zeros(body):
    y = in_tiles(body)(np.ones((40, 40), np.float32))
    assert 0 in y
    assert set(y.flat) <= {0, 1}


@pytest.mark.parametrize("case", (ROOT / "benchmarks/cases.csv").read_text().split()[1:])
def test_the_benchmarks_need_no_preset(monkeypatch, case):
    name, dtype, shape, dim = case.split(",")
    # Nothing touches its pages, or those of the result.
    monkeypatch.setattr(np, "empty", np.zeros)
    x = np.zeros([int(n) for n in shape.split("x")], get_numpy_dtype(dtype))
    found = []

    def measure(kernel, *arguments):
        found.append(kernel.get_preset_bytes(*arguments))
        return [x, x]

    monkeypatch.setattr("tilefold._kernel._LazyKernel.__call__", measure)
    getattr(ops, name)(
        x, **({} if name.endswith("_norm") and name != "l2_norm" else {"dim": int(dim)})
    )
    assert found == [0]


class NearMiss:
    """Loops that write all of an m by n array, but for some random slips."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.depth = [], 0

    def op(self, name, *operands):
        operands = [self.number(each) if isinstance(each, int) else each for each in operands]
        result = f"%v{len(self.lines)}"
        self.lines.append(f"{result} = arith.{name} {', '.join(operands)} : index")
        return result

    def number(self, value):
        return self.op("constant", str(value))

    def slip(self, value):
        if self.random.random() > 0.07:
            return self.op("addi", value, 0)
        return self.op(*self.random.choice(self.get_slips(value)))

    def get_slips(self, value):
        names = ("addi", "subi", "muli", "divsi", "remsi", "minsi", "maxsi", "andi", "shrsi")
        return [(name, value, self.random.randint(1, 3)) for name in names]

    def loop(self, end, start=0, step=1):
        start, end, step = self.slip(start), self.slip(end), self.op("addi", step, 0)
        iv = f"%i{len(self.lines)}"
        self.enter(f"scf.for {iv} = {start} to {end} step {step}")
        return iv

    def enter(self, head):
        self.lines.append(head + " {")
        self.depth += 1

    def guard(self, index, extent):
        predicate = self.random.choice(["slt", "ult"] * 6 + ["sle", "sge", "eq", "ne"])
        self.enter("scf.if " + self.op(f"cmpi {predicate},", self.slip(index), self.slip(extent)))

    def span(self, extent):
        """An index that should take every value below `extent`."""
        tile = self.random.randint(1, 4)
        match self.random.randrange(5):
            case 0:
                index = self.loop(extent)
            case 1:
                start = self.op(
                    "muli", self.loop(self.op("ceildivsi", extent, tile)), self.slip(tile)
                )
                index = self.op("addi", start, self.loop(tile))
            case 2:
                start = self.loop(extent, step=tile)
                length = self.op("minsi", self.op("subi", extent, start), tile)
                index = self.op("addi", start, self.loop(length))
            case 3:
                index = self.loop(extent, self.loop(tile), tile)
            case _:
                start = self.loop(tile)
                trips = self.op(
                    "divsi", self.op("addi", self.op("subi", extent, start), tile - 1), tile
                )
                index = self.op("addi", start, self.op("muli", self.loop(trips), tile))
        if self.random.random() < 0.4:
            self.guard(index, extent)
        if self.random.random() < 0.2:
            index = self.op("subi", self.op("subi", extent, 1), index)
        return self.slip(index)

    def write(self):
        if self.random.random() < 0.2:
            self.guard(self.loop(2), 1)
        if self.random.random() < 0.3:
            flat = self.span(self.op("muli", "%m", "%n"))
            width = self.op("maxsi", self.slip("%n"), 1) if self.random.random() < 0.2 else "%n"
            row, column = self.op("divsi", flat, width), self.op("remsi", flat, width)
        else:
            row, column = self.span("%m"), self.span("%n")
        self.lines.append(f"tile.store %one, %y[{row}, {column}] : !array" + "}" * self.depth)
        self.depth = 0

    def to_mlir(self):
        for _ in range(self.random.randint(1, 2)):
            self.write()
        body = "\n".join(self.lines)
        return f"""
            !array = memref<?x?xi8>
            func.func @f(%x: !array {{tile.dims = ["m", "n"]}},
                         %y: !array {{tile.dims = ["m", "n"]}}) {{
              %c0 = arith.constant 0 : index
              %c1 = arith.constant 1 : index
              %one = arith.constant 1 : i8
              %m = memref.dim %x, %c0 : !array
              %n = memref.dim %x, %c1 : !array
              tile.launch blocks(%block) in (%c1) threads(1) {{
                {body}
              }}
              return
            }}"""


def test_no_near_miss_shows_old_memory():
    proved = missed = 0
    for seed in range(150):
        kernel = tilefold.compile(NearMiss(seed).to_mlir(), -1)
        for shape in [(1, 1), (2, 3), (4, 4), (7, 5)]:
            x = np.zeros(shape, np.int8)
            y = kernel(x)
            assert set(y.flat) <= {0, 1}, (seed, shape)
            proved += kernel.get_preset_bytes(x) == 0
            missed += 0 in y
    assert min(proved, missed) > 100
