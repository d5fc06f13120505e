"""`T.sort`, `T.topk`, and reductions and scans by offsets."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tracing import call, refused

import tilefold
import tilefold.language as T
from arrays import assert_same_bits, integers
from assertions import assert_fails
from orders import take_first


@pytest.mark.parametrize("allocate", [T.alloc_fragment, T.alloc_shared])
@pytest.mark.parametrize(
    ("shape", "k", "dim", "threads"),
    [((1, 1), 1, 1, 32), ((3, 37), 5, 1, 5), ((100, 6), 100, 0, 128), ((1, 5003), 70, -1, 256)],
    ids=str,
)
def test_topk_of_a_tile(backend, allocate, shape, k, dim, threads):
    x, taken = integers(shape, high=99), np.take(np.empty(shape), range(k), dim).shape
    x.flat[::7] = np.nan

    @tilefold.jit
    def top(x):
        x: T.Tensor(shape, T.float32)
        values, positions = T.empty(taken), T.empty(taken, T.int32)
        with T.Kernel(1, threads=threads):
            tile, best = allocate(shape, T.float32), allocate(taken, T.float32)
            T.copy(x, tile)
            T.topk(tile, best, positions, dim)
            T.copy(best, values)
        return values, positions

    for actual, expected in zip(call(backend, top, x), take_first(x, k, dim, True), strict=True):
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16])
def test_sort_of_a_slice_in_place_in_a_loop(backend, dtype):
    @tilefold.jit
    def sort_heads(x, lengths):
        x: T.Tensor((4, 50), dtype)
        lengths: T.Tensor(4, T.int32)
        with T.Kernel(2, threads=64) as block:
            tile = T.alloc_fragment(50, dtype)
            for row in T.serial(2 * block, 2 * block + 2):
                T.copy(x[row, :], tile)
                T.sort(tile[: lengths[row]])
                T.copy(tile, x[row, :])

    x, lengths = integers((4, 50), dtype, low=0, high=250), np.int32([0, 1, 23, 50])
    expected = x.copy()
    for row, length in zip(expected, lengths, strict=True):
        row[:length].sort()
    call(backend, sort_heads, x, lengths)
    assert_same_bits(x, expected)


def test_rows_of_global_memory_in_a_cluster(backend):
    @tilefold.jit
    def sort_rows(x):
        x: T.Tensor((3, 700), T.int32)
        y, order = T.empty((3, 700), T.float32), T.empty((3, 700), T.int16)
        with T.ClusterKernel(3, cluster_dims=2, threads=64) as row:
            T.sort(x[row, :], y[row, :], order[row, :], descending=True)
        return y, order

    x = integers((3, 700), np.int32)
    for actual, expected in zip(
        call(backend, sort_rows, x), take_first(x, 700, 1, True), strict=True
    ):
        assert_array_equal(actual, expected)


def test_k_beyond_a_run_time_length(backend):
    @T.prim_func
    def top(x: T.Tensor(9, T.float32), y: T.Tensor(4, T.float32), n: T.int32):
        with T.Kernel(1):
            T.topk(x[:n], y)

    message = "T.topk: k is larger than the length of a row"
    assert_fails(message, top, backend, integers(9), integers(4), 3)


@pytest.mark.parametrize(
    ("source", "values", "positions", "message"),
    [
        (8, 9, (9, "int32"), "k is 9, the extent of 'best', but there are only 8 elements"),
        (8, 4, (5, "int32"), "expected the positions to have the values' shape"),
        (8, 4, (4, "float32"), "positions need an integer destination"),
        (129, 4, (4, "int8"), "cannot hold the positions of 129 elements"),
        (40_000, 4, (4, "int32"), "sort the whole tensor, outside the launch"),
    ],
)
def test_refusals(source, values, positions, message):
    @T.prim_func
    def top(x: T.Tensor(source, T.float32), y: T.Tensor(values, T.float32)):
        with T.Kernel(1):
            best, where = T.alloc_fragment(values, T.float32), T.alloc_fragment(*positions)
            T.topk(x, best, where)  # here
            T.copy(best, y)

    with refused(message):
        tilefold.compile(top)


@pytest.mark.parametrize("length", [300, 10_000])
def test_whole_tensors(backend, length):
    @tilefold.jit
    def both(x):
        rows, n = T.dynamic("rows, n")
        x: T.Tensor((rows, n), T.uint16)
        best, where, ordered = (
            T.empty((rows, 3)),
            T.empty((rows, 3), T.int32),
            T.empty((rows, n), T.uint16),
        )
        T.topk(x, best, where)
        T.sort(x, ordered)
        T.sort(x[:, 1:], descending=True)
        return best, where, ordered

    x = integers((2, length), np.uint16, low=0, high=65_000)
    before = x.copy()
    best, where, ordered = call(backend, both, x)
    assert_array_equal([best, where], take_first(before, 3, 1, descending=True))
    assert_array_equal(ordered, np.sort(before))
    assert_array_equal(x, np.c_[before[:, :1], np.sort(before[:, 1:])[:, ::-1]])


def test_k_beyond_a_whole_tensors_length():
    @tilefold.jit
    def top(x):
        n = T.dynamic("n")
        x: T.Tensor(n, T.float32)
        y = T.empty(4)
        T.topk(x, y)
        return y

    with pytest.raises(ValueError, match="k is larger than the length of a row"):
        top(integers(3))


LAST_OF_THE_LARGEST = T.Reducer(
    (-np.inf, T.int64(-1)),
    lambda a, b: (T.max(a[0], b[0]), T.if_then_else(T.all(b[0] >= a[0], b[1] >= 0), b[1], a[1])),
    map=lambda x, position: (x, position),
    finish=lambda state: state[1],
    with_position=True,
)


@pytest.mark.parametrize("length", [20, 9000])
def test_segments(backend, dirty_memory, length):
    @tilefold.jit
    def segments(x, offsets):
        n, count = T.dynamic("n, count")
        x: T.Tensor((n, 4), T.float32)
        offsets: T.Tensor(count, T.uint32)
        mean, variance = T.empty((count - 1, 4)), T.empty((count - 1, 4))
        last, suffixes = T.empty((count - 1, 4), T.int32), T.empty((n, 4))
        T.reduce_welford(x, mean, variance, dim=0, offsets=offsets)
        T.reduce(x, last, LAST_OF_THE_LARGEST, dim=0, offsets=offsets)
        T.cumsum(x, suffixes, reverse=True, exclusive=True, offsets=offsets)
        T.cummax(x, offsets=offsets)
        return mean, variance, last, suffixes

    x, offsets = integers((length, 4)), np.uint32([0, 1, 7, 7, length])
    before = x.copy()
    mean, variance, last, suffixes = call(backend, segments, x, offsets)
    assert np.isnan(mean[2]).all()
    assert (last[2] == -1).all()
    for at, (begin, end) in enumerate(itertools.pairwise(offsets)):
        if len(part := before[begin:end].astype(np.float64)):
            assert_allclose([mean[at], variance[at]], [part.mean(0), part.var(0)], 1e-5, 1e-6)
            assert_array_equal(last[at], end - 1 - part[::-1].argmax(0))
            assert_array_equal(suffixes[begin:end], part.sum(0) - part.cumsum(0))
            assert_array_equal(x[begin:end], np.maximum.accumulate(part))


def test_a_result_for_each_segment():
    @T.prim_func
    def sums(x: T.Tensor(9, T.float32), offsets: T.Tensor(4, T.int32), y: T.Tensor(3, T.float32)):
        T.reduce_sum(x, y, offsets=offsets)

    y = np.zeros(3, np.float32)
    tilefold.compile(sums)(np.ones(9, np.float32), np.int32([0, 2, 2, 9]), y)
    assert y.tolist() == [2, 0, 7]

    with refused("expected 'y' to have shape 3"):

        @T.prim_func
        def _(x: T.Tensor(9, T.float32), offsets: T.Tensor(4, T.int32), y: T.Tensor(4, T.float32)):
            T.reduce_sum(x, y, offsets=offsets)  # here


def test_offsets_are_for_whole_tensors():
    with refused("this must be outside T.Kernel"):

        @T.prim_func
        def _(x: T.Tensor(9, T.float32), offsets: T.Tensor(4, T.int32)):
            with T.Kernel(1):
                T.cumsum(x, offsets=offsets)  # here
