"""A tile that goes through a staging buffer is copied as any other: pads, edges, types and all."""

import numpy as np
import pytest

import tilefold
from arrays import assert_guards_intact, guarded_copy, on_backend

TYPES = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}

# Blocks step through the array past its end, and note all that they read.
PROGRAM = """
!array = memref<?x{width}x{type}>
!seen = memref<?x{rows}x{columns}xi64>
!tile = !tile.fragment<{rows}x{columns}xi64>
func.func @f(%x: !array, %y: !array, %seen: !seen) {{
  %c0 = arith.constant 0 : index
  %across = arith.constant {across} : index
  %rows = arith.constant {rows} : index
  %columns = arith.constant {columns} : index
  %pad = arith.constant {pad} : {type}
  %blocks = memref.dim %seen, %c0 : !seen
  tile.launch blocks(%block) in (%blocks) threads({threads}) {{
    %i = arith.divui %block, %across : index
    %j = arith.remui %block, %across : index
    %top = arith.muli %i, %rows : index
    %left = arith.muli %j, %columns : index
    %tile = tile.alloc : !tile
    tile.copy %x[%top, {left}] to %tile pad %pad : !array, !tile
    tile.copy %tile to %y[%top, {left}] : !tile, !array
    tile.copy %tile to %seen[%block, %c0, %c0] : !tile, !seen
  }}
  return
}}"""


@pytest.mark.parametrize("seed", range(24))
def test_random_tiles(backend, seed):
    random = np.random.default_rng(seed)
    name = list(TYPES)[seed % 4]
    elements = int(random.integers(2100, 5000)) // np.dtype(TYPES[name]).itemsize
    if seed % 3:
        columns = width = int(random.integers(1, 60)) * 2 + 1
        rows, across = -(-elements // width), 1
    else:
        rows, columns, width = 1, elements, int(random.integers(elements, 3 * elements)) | 1
        across = width // columns + 2
    pad, threads = int(random.choice([0, -7])), int(random.choice([20, 32, 96, 128]))
    settings = {"rows": rows, "columns": columns, "width": width, "across": across}
    left = "%c0" if across == 1 else "%left"
    program = PROGRAM.format(type=name, pad=pad, threads=threads, left=left, **settings)
    kernel = tilefold.compile(program, backend=backend)
    assert all(name in kernel.get_mlir() for name in ("x_staging", "y_staging"))

    height = int(random.integers(1, 4 * rows + 1))
    down = height // rows + 2
    x = guarded_copy(random.integers(-100, 100, (height, width)).astype(TYPES[name]))
    y, seen = guarded_copy(~x), guarded_copy(np.ones((down * across, rows, columns), np.int64))
    with on_backend(backend, x, y, seen) as moved:
        kernel(*moved)

    padded = np.full((down * rows, across * columns), pad)
    padded[:height, :width] = x
    tiles = padded.reshape(down, rows, across, columns).swapaxes(1, 2)
    np.testing.assert_array_equal(seen, tiles.reshape(seen.shape))
    np.testing.assert_array_equal(y, x)
    assert_guards_intact(y)
    assert_guards_intact(seen)
