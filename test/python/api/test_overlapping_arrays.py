"""An output may overlap an input at other indices, as it may in NumPy."""

import numpy as np
import pytest

import tilefold
import tilefold.language as T
from arrays import run

N = T.dynamic("n")


@T.prim_func
def double(x: T.Tensor(N), y: T.Tensor(N)):
    with T.Kernel(T.ceildiv(N, 128), threads=64) as block:
        for i in T.Parallel(128):
            y[block * 128 + i] = 2 * x[block * 128 + i]


@T.prim_func
def double_in_order(x: T.Tensor(N), y: T.Tensor(N), blocks: T.int32):
    with T.Kernel(blocks, threads=32) as block:
        for i in T.serial(block, N, blocks):
            y[i] = 2 * x[i]


@pytest.mark.parametrize("length", [100, 5000])
@pytest.mark.parametrize("shift", [1, -3, 64])
def test_the_input_is_read_before_the_output_is_written(backend, length, shift):
    storage = np.arange(length + abs(shift), dtype=np.float32)
    x, y = (storage[:length], storage[-length:])[:: np.sign(shift)]
    expected = 2 * x
    run(double, backend, x, y)
    np.testing.assert_array_equal(y, expected)


def test_only_an_overlap_in_part_takes_a_copy():
    kernel, storage = tilefold.compile(double), np.zeros(1000, np.float32)
    assert kernel.get_workspace_bytes(storage, storage) == 0
    assert kernel.get_workspace_bytes(storage[:500], storage[500:]) == 0
    assert kernel.get_workspace_bytes(storage[:-1], storage[1:]) >= 999 * 4


def test_one_block_reads_what_it_has_written(backend):
    storage = np.ones(5, np.float32)
    run(double_in_order, backend, storage[:-1], storage[1:], 1)
    assert storage.tolist() == [1, 2, 4, 8, 16]


def test_several_blocks_that_would_race_are_stopped(backend):
    storage = np.ones(9, np.float32)
    error = tilefold.SimulationError if backend == "sim" else ValueError
    with pytest.raises(error, match=r"data race|pass a copy of 'x'"):
        run(double_in_order, backend, storage[:-1], storage[1:], 2)
