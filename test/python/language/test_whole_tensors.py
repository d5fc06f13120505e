"""Reductions and scans outside `T.Kernel`, for which the compiler chooses the kernel."""

import numpy as np
from numpy.testing import assert_array_equal
from tracing import call, refused

import tilefold
import tilefold.language as T
from arrays import integers


def test_a_scan_of_ones_own_across_blocks(backend):
    compose = T.Reducer(
        (1, 0), lambda f, g: (f[0] * g[0], g[0] * f[1] + g[1]), finish=lambda f: f[1]
    )

    @tilefold.jit
    def recurrence(a, b):
        n = T.dynamic("n")
        a: T.Tensor(n, T.int32)
        b: T.Tensor(n, T.int32)
        h = T.empty(n, dtype=T.int32)
        T.scan((a, b), h, compose)
        return h

    a, b = integers(40_000, np.int32, 0, 2) * 2 - 1, integers(40_000, np.int32, seed=1)
    signs = a.cumprod()
    assert_array_equal(call(backend, recurrence, a, b), signs * (signs * b).cumsum())
    assert recurrence.compile(a, b).get_workspace_bytes(a, b) > 0


def test_slices_and_a_launch_between(backend):
    @tilefold.jit
    def program(x, skipped: T.int32):
        x: T.Tensor((T.dynamic("rows"), 40), T.float32)
        sums, largest = T.empty(37), T.empty(2)
        T.reduce_sum(x[skipped:, 3:], sums, dim=0)
        with T.Kernel(1):
            for i in T.Parallel(37):
                sums[i] += i
        T.reduce_max(sums, largest[:1])
        T.reduce_max(x[1, :], largest[1:])
        return sums, largest

    x = integers((900, 40))
    sums, largest = call(backend, program, x, 5)
    assert_array_equal(sums, x[5:, 3:].sum(0) + np.arange(37))
    assert largest.tolist() == [sums.max(), x[1].max()]


def test_a_reshape_needs_a_launch():
    @T.prim_func
    def program(x: T.Tensor(12), y: T.Tensor(3)):
        T.reduce_sum(T.reshape(x, (3, 4)), y)  # here

    with refused("must be inside"):
        tilefold.compile(program)


def test_a_wrong_shape_is_refused_at_its_line():
    @T.prim_func
    def program(x: T.Tensor((3, 4)), y: T.Tensor(4)):
        T.reduce_sum(x, y)  # here

    with refused("reducing 3x4 along dim 1 gives shape 3 or 3x1, but 'y' is 4"):
        tilefold.compile(program)
