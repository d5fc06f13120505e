"""Iterations of `T.Parallel` that touch different elements are proved to, and stay parallel."""

import numpy as np
import pytest
from tracing import each_size, run

import tilefold
import tilefold.language as T
from arrays import integers

pytestmark = pytest.mark.filterwarnings("error")


def mirrored(x, y):
    n = y.shape[0]
    for i in T.Parallel(n // 2):
        y[i], y[n - 1 - i] = y[n - 1 - i], y[i]


def summed_as_a_tree(x, y):
    for level in range(6):
        stride = 32 >> level
        for i in T.Parallel(64):
            if i < stride:
                y[i] += y[i + stride]


def sorted_as_a_network(x, y):
    for level in range(6):
        for i in T.Parallel(64):
            partner = i ^ (1 << level)
            if partner <= i:
                continue
            y[i], y[partner] = min(y[i], y[partner]), max(y[i], y[partner])


def sorted_by_swaps(x, y):
    for stage in range(6):
        for step in range(stage + 1):
            for i in T.Parallel(64):
                j = i ^ (1 << (stage - step))
                if i < j:
                    y[i], y[j] = min(y[i], y[j]), max(y[i], y[j])


def paired(x, y):
    for i in T.Parallel(y.shape[0] // 2):
        y[2 * i], y[2 * i + 1] = y[2 * i + 1] * 3, y[2 * i] - 1


def flattened(x, y):
    width = x.shape[0] // 10
    for i in T.Parallel(8):
        for j in T.Parallel(width):
            y[i * width + j] = y[i * width + j] * 2 + j


def through_a_variable(x, y):
    for i in T.Parallel(y.shape[0]):
        place = T.alloc_var(T.int32, (i + 3) % y.shape[0])
        y[place] = y[place] * 2 + 1


def flattened_by_data(x, y):
    width = x[1]
    for i in T.Parallel(7):
        for j in T.Parallel(width):
            y[i * width + j] = y[i * width + j] * 2 + j


def from_a_pivot(x, y):
    pivot = x[0]
    for i in T.Parallel(y.shape[0]):
        if i != pivot:
            y[i] = y[i] * 2 - y[pivot]


def transposed(x, y):
    width = y.shape[0] // 10
    for i in T.Parallel(width * 10):
        y[i % width * 10 + i // width] = x[i]


def flagged(x, y):
    for i in T.Parallel(x.shape[0]):
        if x[i] > 5:
            y[0] = 1


def stored_again(x, y):
    for i in T.Parallel(7):
        for _ in T.Parallel(x.shape[0]):
            y[i] = x[i]


def marked(x, y):
    for i in T.Parallel(x.shape[0]):
        y[x[i]] = -1


def scanned_down_flat_columns(x, y):
    width = y.shape[0] // 10
    for j in T.Parallel(width):
        for row in range(1, 10):
            y[row * width + j] += y[(row - 1) * width + j]


def by_the_first_iteration(x, y):
    for i in T.Parallel(y.shape[0]):
        if i < 1:
            y[5] = y[5] * 2 + i


def by_one_iteration(x, y):
    for i in T.Parallel(y.shape[0]):
        if i == x[0]:
            y[0] = y[0] * 2 + i


@each_size
@pytest.mark.parametrize(
    "body",
    [
        mirrored,
        summed_as_a_tree,
        sorted_as_a_network,
        sorted_by_swaps,
        paired,
        flattened,
        through_a_variable,
        flattened_by_data,
        from_a_pivot,
        transposed,
        flagged,
        stored_again,
        marked,
        scanned_down_flat_columns,
        by_the_first_iteration,
        by_one_iteration,
    ],
)
def test_iterations_that_are_apart_stay_parallel(backend, monkeypatch, is_dynamic, body):
    x, y = integers(70, np.int32, 0, 9), integers(70, np.int32, 1, 99, seed=1)
    found = run(backend, body, x, y, is_dynamic=is_dynamic)
    monkeypatch.setattr(T, "Parallel", range)
    monkeypatch.setattr(T, "alloc_var", lambda _, value: value)
    body(x, y)
    assert found == y.tolist()


def test_halves_of_a_double_buffer_are_apart(backend):
    def body(x, y, steps):
        for step in range(steps):
            for i in T.Parallel(8):
                y[(step + 1) % 2, i] = y[step % 2, i] + y[step % 2, i - 1]

    y = np.eye(2, 8, dtype=np.int32)
    assert run(backend, body, y, y, 4)[0] == [1, 4, 6, 4, 1, 0, 0, 0]


def test_tiles_of_a_flat_grid_are_apart():
    @tilefold.jit
    def kernel(y):
        m, n = T.dynamic("m, n")
        y: T.Tensor((m, n))
        across = T.ceildiv(n, 32)
        with T.Kernel(8) as block:
            for tile in T.serial(block, T.ceildiv(m, 4) * across, 8):
                for i, j in T.Parallel(4, 32):
                    y[tile // across * 4 + i, tile % across * 32 + j] += 1

    assert "tile.atomic" not in kernel.get_tir().to_mlir()
