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


def make_gather(is_written):
    """Adds up the rows of `x` that each warp names, or a 1 for each that it does not."""

    @T.prim_func
    def kernel(rows: T.Tensor((2, 8), T.int32), x: T.Tensor((9, 64)), y: T.Tensor((2, 64))):
        with T.Kernel(1, threads=64):
            warp, lane = T.get_warp_idx(), T.get_lane_idx()
            total = T.alloc_local(2, T.float32)
            T.clear(total)
            for i in T.serial(8):
                row = rows[warp, i]
                if row < 0:
                    total[0] += 1
                else:
                    for j in T.vectorized(2):
                        total[j] += x[row, warp * 32 + lane % 16 * 2 + j]
                        if is_written and lane < 16:
                            x[row, warp * 32 + lane * 2 + j] = 0
            if lane < 16:
                for j in T.vectorized(2):
                    y[warp, warp * 32 + lane * 2 + j] = total[j]

    return kernel


@pytest.mark.parametrize("is_written", [False, True])
def test_a_gather_loads_ahead_unless_it_writes_what_it_reads(backend, is_written):
    rows = np.int32([[3, -1, 3, 8, 9, 0, -7, 2**30], [-1] * 7 + [5]])
    x = np.arange(9 * 64, dtype=np.float32).reshape(9, 64)
    y, expected, left = np.zeros((2, 64), np.float32), np.zeros((2, 64), np.float32), x.copy()
    for (warp, _), row in np.ndenumerate(rows):
        own = slice(warp * 32, warp * 32 + 32)
        expected[warp, own][::2] += row < 0
        if 0 <= row < 9:
            expected[warp, own] += left[row, own]
            left[row, own] *= not is_written
    kernel = make_gather(is_written)
    call(backend, kernel, rows, x, y)
    np.testing.assert_array_equal(y, expected)
    assert ("x_early" in tilefold.compile(kernel).get_kernel_source()) != is_written


@pytest.mark.parametrize("start", [0, 1, 17, -3, 2**31 - 9])
@pytest.mark.parametrize("rows", [0, 15, 16, 17, 32, 40])
def test_rows_that_may_pass_an_edge(backend, rows, start):
    @T.prim_func
    def kernel(x: T.Tensor((T.dynamic("m"), 30)), y: T.Tensor((T.dynamic("n"), 31)), at: T.int32):
        with T.Kernel(1, threads=64):
            for i in T.serial(16):
                row = T.int64(at) + T.get_warp_idx() * 16 + i
                y[row, T.get_lane_idx()] = x[row, T.get_lane_idx()] + 1

    x = np.arange(rows * 30, dtype=np.float32).reshape(rows, 30)
    y, expected = np.zeros((rows + 3, 31), np.float32), np.zeros((rows + 3, 31), np.float32)
    covered = slice(max(start, 0), start + 32)
    expected[covered] = 1 + np.pad(x, ((0, 3), (0, 1)))[covered]
    call(backend, kernel, x, y, start)
    np.testing.assert_array_equal(y, expected)
    assert "bool whole" in tilefold.compile(kernel).get_kernel_source()


@pytest.mark.parametrize("shift", [0, 1, 3])
@pytest.mark.parametrize("length", [90, 91, 92])
def test_runs_of_three_share_a_guard_only_if_no_edge_splits_one(backend, length, shift):
    def body(x, y):
        for j in T.unroll(3):
            y[T.get_thread_binding() * 3 + j + shift] = x[0] + j

    expected = [0] * shift + [7, 8, 9] * 64
    assert run(backend, body, np.int32([7]), np.zeros(length, np.int32)) == expected[:length]


def test_a_variable_in_a_loop_brings_no_barrier():
    @T.prim_func
    def kernel(x: T.Tensor((4, 64)), y: T.Tensor((4, 64))):
        with T.Kernel(1, threads=64):
            for i in T.serial(4):
                value = T.alloc_var(T.float32)
                value = x[i, T.get_thread_binding()]
                y[i, T.get_thread_binding()] = value * value

    assert "gpu.barrier" not in tilefold.compile(kernel).get_mlir()


@pytest.mark.parametrize("dtype", [T.float8_e4m3fn, T.float8_e5m2])
def test_eight_bit_floats_convert_in_pairs(backend, dtype):
    @T.prim_func
    def kernel(x: T.Tensor(256, dtype), y: T.Tensor(256, dtype)):
        with T.Kernel(1, threads=32):
            start, held = T.get_thread_binding() * 8, T.alloc_local(8, dtype)
            for j in T.vectorized(8):
                held[j] = T.float32(x[start + j]) * 0.5
            for j in T.vectorized(8):
                y[start + j] = held[j]

    x = np.random.default_rng(0).permutation(256).astype(np.uint8).view(dtype.as_numpy())
    x[~np.isfinite(x)] = 3
    y = np.zeros_like(x)
    call(backend, kernel, x, y)
    assert y.tobytes() == (x.astype(np.float32) * 0.5).astype(x.dtype).tobytes()
    ptx = tilefold.compile(kernel, arch="sm_90").get_ptx()
    assert ptx.count("cvt.rn.f16x2.e") == ptx.count("cvt.rn.satfinite.e") == 4


@pytest.mark.parametrize("loop", [T.serial, T.vectorized])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "uint64", "bool"])
def test_runs_of_types_that_are_stored_as_others(backend, dtype, loop):
    def body(x, y):
        start = T.get_thread_binding() * 4
        for step in loop(4):
            if step != 2:
                y[start + step] = x[start + step]
        for step in loop(4):
            y[start + step] |= x[start + step]

    x = (np.arange(256) * -77).astype(dtype)
    assert run(backend, body, x, np.zeros_like(x)) == x.tolist()
