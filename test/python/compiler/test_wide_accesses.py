"""Rows that start anywhere move in wide accesses, and nothing around them is touched."""

import re

import numpy as np
import pytest

import tilefold
import tilefold.language as T
from arrays import assert_guards_intact, guarded, run
from tilefold import ops

TYPES = {"i8": np.int8, "i16": np.int16, "i32": np.int32}

# The loop indexes the arrays itself, and its blocks step past their edges.
PROGRAM = """
!array = memref<?x?x{type}, strided<[?, 1]>>
func.func @f(%x: !array, %y: !array, %z: !array, %down: index, %across: index, %taken: index) {{
  %rows = arith.constant {rows} : index
  %columns = arith.constant {columns} : index
  %pad = arith.constant {pad} : {type}
  %length = arith.minui %taken, %columns : index
  tile.launch blocks(%a, %b) in (%down, %across) threads({threads}) {cluster} {{
    %top = arith.muli %a, %rows : index
    %left = arith.muli %b, %columns : index
    tile.parallel (%i, %j) in ({rows}, %length) {{
      %row = arith.addi %top, %i : index
      %column = arith.addi %left, %j : index
      %first = tile.load %x[%row, %column] pad %pad : !array
      %second = tile.load %y[%row, %column] : !array
      %sum = arith.addi %first, %second : {type}
      tile.store %sum, %z[%row, %column] : !array
    }}
  }}
  return
}}"""


@pytest.mark.parametrize("seed", range(18))
def test_random_loops(backend, seed):
    random = np.random.default_rng(seed)
    name = list(TYPES)[seed % 3]
    blocks, rows = [(1, 1), (1, 3), (2, 1)][seed // 3 % 3]
    size = np.dtype(TYPES[name]).itemsize
    columns = blocks * int(random.integers(4096, 6000)) // size
    height, width = int(random.integers(2, 6)), int(random.integers(columns // 2, 2 * columns))

    def draw(height, width):
        pitch, offset = (width + int(random.integers(9))) | 1, int(random.integers(16))
        array = guarded((height, pitch), TYPES[name], offset)[:, :width]
        array[...] = random.integers(-50, 50, array.shape)
        return array

    x, y, z = (
        draw(height - 1, width - int(random.integers(40))),
        *(draw(height, width) for _ in "yz"),
    )
    pad, taken = int(random.choice([0, -7])), columns - int(random.choice([0, 1, 300, columns - 3]))
    padded = np.full(z.shape, pad, z.dtype)
    padded[: x.shape[0], : x.shape[1]] = x
    expected = np.where(np.arange(width) % columns < taken, padded + y, z)

    settings = {"rows": rows, "columns": columns, "threads": int(random.choice([96, 128, 256]))}
    cluster = f"cluster({blocks})" if blocks > 1 else ""
    program = PROGRAM.format(type=name, pad=pad, cluster=cluster, **settings)
    arguments = x, y, z, height // rows + 1, width // columns + 2, taken
    run(program, backend, *arguments)
    np.testing.assert_array_equal(z, expected)
    assert_guards_intact(z)
    lowered = tilefold.compile(program).get_mlir(*arguments)
    assert {"x", "y", "z"} == set(re.findall(r"(\w)_staging", lowered))


@pytest.mark.parametrize("shape", [(9, 50_257), (5000, 349), (9, 4096)], ids=str)
def test_a_softmax_of_a_misaligned_array(shape):
    ptx = tilefold.fuse(ops.softmax).get_ptx(guarded(shape, np.float16, offset=1))
    assert re.search(r"cp\.async\.cg.*, 16", ptx)
    assert re.search(r"st\.global\.(v4\.b32|v2\.b64)", ptx)


def make_guarded_kernel(width, limit):
    @T.prim_func
    def halve(x: T.Tensor((3, width), "int16"), y: T.Tensor((3, width), "int16")):
        with T.Kernel(3, 2, threads=128) as (row, part):
            for j in T.Parallel(4096):
                if part * 4096 + j < (width if limit is None else limit):
                    y[row, part * 4096 + j] = x[row, part * 4096 + j] >> 1

    return halve


@pytest.mark.parametrize("limit", [None, 5000])
@pytest.mark.parametrize("width", [5003, 5008, T.dynamic("width")], ids=str)
def test_a_branch_that_checks_the_bounds(backend, width, limit):
    x, y = (guarded((3, width if isinstance(width, int) else 5003), np.int16) for _ in "xy")
    x[...], y[...] = np.arange(x.size).reshape(x.shape), -1
    program = make_guarded_kernel(width, limit)
    run(program, backend, x, y)
    is_taken = np.arange(x.shape[1]) < (limit or x.shape[1])
    np.testing.assert_array_equal(y, np.where(is_taken, x >> 1, -1))
    assert_guards_intact(y)
    is_wide = "vector<8xi16>" in tilefold.compile(program).get_mlir(x, y)
    assert is_wide == (limit is None)
