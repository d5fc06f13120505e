"""Serial loops of code that is written by thread move vectors, and keep their order."""

import numpy as np
import pytest
from tracing import call, each_size, run

import tilefold
import tilefold.language as T


def make_scaling(length, run_length, shift=0):
    @T.prim_func
    def scale(x: T.Tensor((5, length), T.float16), y: T.Tensor((5, length), T.float16)):
        with T.Kernel(1, threads=32):
            start = T.get_thread_binding() * run_length + shift
            for row in T.serial(6):
                for step in T.vectorized(run_length):
                    y[row, start + step] = x[row, start + step] * 2

    return scale


@pytest.mark.parametrize("shift", [0, 1, 4])
@pytest.mark.parametrize("run_length", [2, 3, 8, 16])
@pytest.mark.parametrize("length", [96, 100, 101])
def test_runs_that_pass_the_edges(backend, length, run_length, shift):
    x = np.arange(5 * length, dtype=np.float16).reshape(5, length)
    y, expected = np.zeros_like(x), np.zeros_like(x)
    covered = slice(shift, shift + 32 * run_length)
    expected[:, covered] = 2 * x[:, covered]
    call(backend, make_scaling(length, run_length, shift), x, y)
    np.testing.assert_array_equal(y, expected)


def test_aligned_runs_take_one_access_and_no_barrier():
    ptx = tilefold.compile(make_scaling(256, 8)).get_ptx()
    assert "ld.global.nc.v4.b32" in ptx
    assert "st.global.v4.b32" in ptx
    assert "bar.sync" not in ptx


@each_size
def test_an_iteration_reads_what_the_last_one_wrote(backend, is_dynamic):
    def body(x, y):
        start = T.get_thread_binding() * 8
        for step in T.vectorized(4):
            y[start + step + 1] = y[start + step] + x[start + step]

    x = np.ones(512, np.int32)
    assert run(backend, body, x, 0 * x, is_dynamic=is_dynamic) == [0, 1, 2, 3, 4, 0, 0, 0] * 64


def test_threads_that_meet_stay_in_step(backend):
    def body(x, y):
        thread = T.get_thread_binding()
        for step in T.vectorized(4):
            y[thread * 2 + step] = x[thread]

    x = np.arange(64, dtype=np.int32)
    expected = [0, 0, *np.repeat(x, 2)]
    assert run(backend, body, x, np.zeros(130, np.int32)) == expected


def test_a_small_local_buffer_that_each_thread_reads_elsewhere(backend):
    @T.prim_func
    def rotate(x: T.Tensor((64, 4), T.int32), y: T.Tensor((64, 4), T.int32)):
        with T.Kernel(1, threads=64):
            thread, row = T.get_thread_binding(), T.alloc_local(4, T.int32)
            for step in T.unroll(4):
                row[step] = x[thread, step]
            for step in T.unroll(4):
                y[thread, step] = row[(step + thread) % 4]

    x = np.arange(256, dtype=np.int32).reshape(64, 4)
    y = np.zeros_like(x)
    call(backend, rotate, x, y)
    np.testing.assert_array_equal(y, [np.roll(row, -n) for n, row in enumerate(x)])
    assert ".local" not in tilefold.compile(rotate).get_ptx()


@pytest.mark.parametrize(("stride", "barriers"), [(4, 1), (3, 2)])
def test_threads_that_fill_their_own_slots_in_any_order_need_no_barrier(backend, stride, barriers):
    @T.prim_func
    def kernel(y: T.Tensor(256, T.int32)):
        with T.Kernel(1, threads=64):
            slots, thread = T.alloc_shared(256, T.int32), T.get_thread_binding()
            if stride < 4:
                T.clear(slots)
            for step in T.serial(4):
                slots[thread * stride + (step + thread // 8 * (stride // 4)) % 4] = step
            T.copy(slots, y)

    y, expected = np.zeros(256, np.int32), np.zeros(256, np.int32)
    threads = np.arange(64)
    for step in range(4):
        expected[threads * stride + (step + threads // 8 * (stride // 4)) % 4] = step
    call(backend, kernel, y)
    np.testing.assert_array_equal(y, expected)
    assert tilefold.compile(kernel).get_mlir().count("gpu.barrier") == barriers


def test_a_local_buffer_stays_in_registers_in_long_serial_loops():
    @T.prim_func
    def kernel(rows: T.Tensor(32, T.int32), x: T.Tensor((999, 32, 8)), y: T.Tensor(32)):
        with T.Kernel(1, threads=32):
            lane, chosen = T.get_lane_idx(), T.alloc_local(32, T.int32)
            total = T.alloc_var(T.float32)
            for i in T.serial(32):
                chosen[i] = T.shfl_sync(rows[lane], i)
            for i in T.serial(32):
                if chosen[i] >= 0:
                    for j in T.vectorized(8):
                        total += T.exp(x[chosen[i], lane, j])
            y[lane] = total

    assert ".local" not in tilefold.compile(kernel).get_ptx()
