"""A serial loop has a barrier between trips only if they may meet in memory."""

import numpy as np
import pytest
from tracing import call

import tilefold
import tilefold.language as T

# The elements that iteration `i` of a trip writes and reads, and whether trips then meet.
PLACES = {
    "rows": (lambda t, i, n: (t, i), lambda t, i, n: (t, i), False),
    "tiles": (lambda t, i, n: (0, t * 64 + i), lambda t, i, n: (0, t * 64 + i), False),
    "backwards": (lambda t, i, n: (3 - t, 63 - i), lambda t, i, n: (3 - t, 63 - i), False),
    "moved": (lambda t, i, n: (t + n, i), lambda t, i, n: (t + n, i), False),
    "overlapping": (lambda t, i, n: (0, t * 63 + i), lambda t, i, n: (0, t * 63 + i), True),
    "the last row": (lambda t, i, n: (t + 1, i), lambda t, i, n: (t, 63 - i), True),
    "a row unknown": (lambda t, i, n: (t + n, i), lambda t, i, n: (t, 127 - i), True),
    "in turn": (lambda t, i, n: (t % 2, t + i), lambda t, i, n: (t % 2, t + i), True),
}


@pytest.mark.filterwarnings("ignore:iterations of this T.Parallel")
@pytest.mark.parametrize("name", PLACES)
def test_trips_that_update_an_array(backend, name):
    written, read, meet = PLACES[name]

    @T.prim_func
    def kernel(y: T.Tensor((5, 256), T.int32), n: T.int32):
        with T.Kernel(1, threads=64):
            for trip in T.serial(4):
                for i in T.Parallel(64):
                    y[written(trip, i, n)] = y[read(trip, i, n)] ^ y[read(trip, i, n)] >> 1

    y = np.arange(5 * 256, dtype=np.int32).reshape(5, 256)
    expected, i = y.copy(), np.arange(64)
    for trip in range(4):
        old = expected[read(trip, i, 1)]
        expected[written(trip, i, 1)] = old ^ old >> 1
    call(backend, kernel, y, 1)
    np.testing.assert_array_equal(y, expected)
    assert ("gpu.barrier" in tilefold.compile(kernel).get_mlir()) == meet


def test_trips_meet_through_arrays_that_overlap(backend):
    @T.prim_func
    def kernel(x: T.Tensor((4, 64), T.int32), y: T.Tensor((4, 64), T.int32)):
        with T.Kernel(1, threads=64):
            for trip in T.serial(4):
                for i in T.Parallel(64):
                    y[trip, i] = x[trip, 63 - i] + 1

    rows = np.arange(5 * 64, dtype=np.int32).reshape(5, 64)
    expected = rows.copy()
    for trip in range(4):
        expected[trip + 1] = expected[trip, ::-1] + 1
    call(backend, kernel, rows[:4], rows[1:])
    np.testing.assert_array_equal(rows, expected)


def test_an_outer_loop_still_orders_its_own_trips(backend):
    @T.prim_func
    def kernel(y: T.Tensor((4, 128), T.int32)):
        with T.Kernel(1, threads=64):
            for shift in T.serial(3):
                for row in T.serial(4):
                    for i in T.Parallel(64):
                        y[row, shift * 31 + i] += 1

    y = np.zeros((4, 128), np.int32)
    call(backend, kernel, y)
    assert (y == sum(np.roll(np.arange(128) < 64, shift * 31) for shift in range(3))).all()
    assert tilefold.compile(kernel).get_mlir().count("gpu.barrier") == 1
