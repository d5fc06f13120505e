"""Shuffles, votes, barriers, early returns and printing."""

import ctypes

import numpy as np
import pytest
from tracing import call, refused, run

import tilefold
import tilefold.language as T
from arrays import evaluate, integers, random

THREADS = np.arange(64)
LANES = THREADS % 32


def each_thread(compute, dtype="int32", result=None, threads=64):
    @T.prim_func
    def main(x: T.Tensor(threads, dtype)):
        y = T.empty(threads, dtype=result or dtype)
        with T.Kernel(1, threads=threads):
            thread = T.get_thread_binding()
            y[thread] = compute(x[thread], thread)
        return y

    return main


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int8", "uint64", "bool"])
def test_a_shuffle_of_any_type(backend, dtype):
    x = (THREADS % 7 if dtype == "bool" else THREADS * 1.5).astype(dtype)
    program = each_thread(lambda value, thread: T.shfl_sync(value, thread * 5 + 1), dtype)
    assert (
        evaluate(program, backend, x).tolist()
        == x[THREADS - LANES + (THREADS * 5 + 1) % 32].tolist()
    )


@pytest.mark.parametrize("width", [32, 8])
@pytest.mark.parametrize(
    ("shuffle", "find"),
    [
        (T.shfl_sync, lambda lane, first, width: first + 11 % width),
        (
            T.shfl_xor,
            lambda lane, first, width: np.where(lane ^ 11 < first + width, lane ^ 11, lane),
        ),
        (
            T.shfl_down,
            lambda lane, first, width: np.where(lane + 11 < first + width, lane + 11, lane),
        ),
        (T.shfl_up, lambda lane, first, width: np.where(lane - 11 >= first, lane - 11, lane)),
    ],
)
def test_each_shuffle(backend, shuffle, find, width):
    program = each_thread(lambda value, _: shuffle(value, 11, width))
    expected = THREADS - LANES + find(LANES, LANES // width * width, width)
    assert evaluate(program, backend, THREADS.astype(np.int32)).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("vote", "first", "second"),
    [
        (lambda x: T.ballot(x % 5 == 0), 0x42108421, 0x10842108),
        (lambda x: T.ballot_sync(x % 5 == 0, 0xFF), 0x21, 0x08),
        (lambda x: T.call_extern("uint32", "__ballot_sync", 0xFF, x % 5 == 0), 0x21, 0x08),
        (lambda x: T.any_sync(x == 40), 0, 1),
        (lambda x: T.all_sync(x != 40), 1, 0),
        (lambda x: T.all_sync(x != 40, 0xFF), 1, 1),
        (lambda x: T.match_all_sync(x // 40), 0xFFFFFFFF, 0),
        (lambda x: T.syncthreads_count(x % 5 == 0), 13, 13),
        (lambda x: T.syncthreads_and(x != 40), 0, 0),
        (lambda x: T.syncthreads_or(x == 40), 1, 1),
    ],
)
def test_votes(backend, vote, first, second):
    program = each_thread(lambda value, _: vote(value), result="uint64")
    assert (
        evaluate(program, backend, THREADS.astype(np.int32)).tolist()
        == [first] * 32 + [second] * 32
    )


def test_lanes_that_match(backend):
    x = (THREADS % 3).astype(np.float32)
    program = each_thread(lambda value, _: T.match_any_sync(value), "float32", "uint32")
    expected = [sum(1 << k for k in range(32) if x[t - t % 32 + k] == x[t]) for t in THREADS]
    assert evaluate(program, backend, x).tolist() == expected


def test_a_short_warp_counts_only_its_threads(backend):
    program = each_thread(
        lambda value, _: T.activemask() + T.shfl_down(value, 0), "uint64", threads=5
    )
    assert evaluate(program, backend, np.arange(5, dtype=np.uint64)).tolist() == [
        31,
        32,
        33,
        34,
        35,
    ]


def test_lanes_work_together_where_only_some_arrive(backend):
    @T.prim_func
    def main(x: T.Tensor(64, "int32")):
        y = T.empty((3, 64), dtype="int32")
        with T.Kernel(1, threads=64):
            thread = T.get_thread_binding()
            total = T.alloc_var("int32")
            if thread % 32 < 5:
                y[0, thread] = T.warp_reduce_sum(x[thread])
                y[1, thread] = T.shfl_sync(x[thread], 4 - thread % 32)
            for trip in T.serial(thread // 32 + 1):
                total += T.shfl_xor(x[thread], trip + 1)
            y[2, thread] = total
        return y

    y = evaluate(main, backend, THREADS.astype(np.int32))
    np.testing.assert_array_equal(y[0], (LANES < 5) * np.where(THREADS < 32, 10, 170))
    np.testing.assert_array_equal(y[1], (LANES < 5) * (THREADS - 2 * LANES + 4))
    np.testing.assert_array_equal(y[2], (THREADS ^ 1) + (THREADS >= 32) * (THREADS ^ 2))


def reverse_among(first, count):
    @T.prim_func
    def main(x: T.Tensor(128, "int32")):
        y = T.empty(128, dtype="int32")
        with T.Kernel(1, threads=128):
            thread, staged = T.get_thread_binding(), T.alloc_shared(128, "int32")
            if thread >= first:
                staged[thread] = x[thread]
                T.sync_threads(1, count)
                y[thread] = staged[127 + first - thread]
        return y

    return main


def test_a_barrier_among_a_part_of_the_block(backend):
    y = evaluate(reverse_among(64, 64), backend, np.arange(128, dtype=np.int32))
    assert y.tolist() == [0] * 64 + list(range(127, 63, -1))


def test_a_barrier_that_needs_threads_from_elsewhere_fails():
    with pytest.raises(tilefold.DeviceAssertionError, match="among 128 threads"):
        evaluate(reverse_among(64, 128), "sim", np.arange(128, dtype=np.int32))


def test_barriers_on_both_sides_are_refused():
    @T.prim_func
    def main(x: T.Tensor(1, "int32")):
        with T.Kernel(1, threads=64):
            if T.get_thread_binding() < 32:
                T.sync_threads()
            else:
                T.sync_threads()

    with pytest.raises(tilefold.CompileError, match="both sides"):
        tilefold.compile(main)


def shuffle_on_both_sides(split, apart, else_shuffles=True):
    @T.prim_func
    def main(x: T.Tensor(64, "int32")):
        y = T.empty(64, dtype="int32")
        with T.Kernel(1, threads=64):
            thread = T.get_thread_binding()
            if thread < split:
                y[thread] = T.shfl_xor(x[thread], apart)
            else:
                y[thread] = T.shfl_xor(x[thread], apart) if else_shuffles else 0
        return y

    return main


@pytest.mark.parametrize(("split", "apart"), [(32, 16), (16, 8)])
def test_each_side_of_a_branch_shuffles_within_itself(backend, split, apart):
    y = evaluate(shuffle_on_both_sides(split, apart), backend, THREADS.astype(np.int32))
    assert y.tolist() == (THREADS ^ apart).tolist()


def test_a_shuffle_from_a_lane_that_is_not_there_is_reported():
    with pytest.raises(tilefold.DeviceAssertionError, match="a lane that does not reach it"):
        evaluate(shuffle_on_both_sides(16, 16), "sim", THREADS.astype(np.int32))
    with pytest.raises(tilefold.SimulationError, match="absent_lane"):
        evaluate(shuffle_on_both_sides(16, 16, False), "sim", THREADS.astype(np.int32))


def test_threads_return_from_within_loops(backend):
    @T.prim_func
    def main(limits: T.Tensor(64, "int32")):
        counts = T.empty(64, dtype="int32")
        with T.Kernel(1, threads=64):
            thread = T.get_thread_binding()
            for outer in T.serial(3):
                inner = T.alloc_var("int32")
                while inner < 4:
                    if outer * 4 + inner == limits[thread]:
                        T.thread_return()
                    counts[thread] += 1
                    inner += 1
            counts[thread] += 100
        return counts

    expected = np.where(THREADS < 12, THREADS, 112)
    np.testing.assert_array_equal(evaluate(main, backend, THREADS.astype(np.int32)), expected)


def test_a_block_returns_before_its_reduction(backend):
    @T.prim_func
    def main(x: T.Tensor((4, 100), "float32")):
        y = T.empty(4)
        with T.Kernel(4) as row:
            if x[row, 0] < 0:
                T.thread_return()
            T.reduce_max(x[row, :], y[row : row + 1])
        return y

    x = random((4, 100), np.float32)
    x[:, 0] = [1, -1, -1, 1]
    np.testing.assert_array_equal(evaluate(main, backend, x), x.max(1) * (x[:, 0] > 0))


def test_printing(backend, capfd):
    @T.prim_func
    def main(x: T.Tensor(2, "float16"), large: T.Tensor(1, "uint64")):
        y = T.empty(1)
        with T.Kernel(1, threads=64):
            tile = T.alloc_fragment(2, "float16")
            T.copy(x, tile)
            T.print(msg='100%s "é"')
            T.print(tile)
            T.print(large[0], "large")
            for i in T.Parallel(1):
                T.print(i - 3)
            if T.get_thread_binding() == 5:
                T.print(T.get_thread_binding(), "thread")
        return y

    evaluate(main, backend, np.float16([0.5, -np.inf]), np.uint64([2**64 - 1]))
    ctypes.CDLL(None).fflush(None)
    lines = [
        '100%s "é"',
        "tile[0] = 0.5",
        "tile[1] = -inf",
        f"large = {2**64 - 1}",
        "-3",
        "thread = 5",
    ]
    assert sorted(capfd.readouterr().out.splitlines()) == sorted(f"block (0): {x}" for x in lines)


def test_warps_take_roles(backend):
    @T.prim_func
    def main(x: T.Tensor((3, 100), "float32")):
        y = T.empty(4)
        with T.Kernel(1, threads=96):
            thread = T.get_thread_binding()
            if thread < 32:
                total = T.alloc_fragment(1, "float32")
                T.reduce_sum(x[0, :], total)
                total[0] += 1
                T.copy(total, y[0:1])
            elif thread < 96:
                T.reduce_max(x[1, :], y[1])
                if thread < 32:
                    T.reduce_max(x[2, :], y[2])
            else:
                T.reduce_max(x[2, :], y[3])
        return y

    x = integers((3, 100), low=1)
    assert evaluate(main, backend, x).tolist() == [x[0].sum() + 1, x[1].max(), 0, 0]


@pytest.mark.parametrize(
    "statement",
    [
        lambda y, variable: y.__setitem__(T.get_thread_binding(), 1),
        lambda y, variable: T.atomic_add(y[0], 1),
        lambda y, variable: variable.write(1),
        lambda y, variable: T.thread_return(),
        lambda y, variable: T.sync_threads(1, 32),
    ],
)
def test_a_role_that_could_tell_its_threads_is_refused(statement):
    @T.prim_func
    def main(x: T.Tensor(100), y: T.Tensor(64)):
        with T.Kernel(1, threads=64):
            variables = [T.alloc_var("int32")]
            if T.get_thread_binding() < 32:
                T.reduce_max(x, y[63])
                statement(y, *variables)

    with pytest.raises(tilefold.CompileError, match="differs by thread"):
        tilefold.compile(main)


def test_thread_binding_is_a_value_or_a_loop(backend):
    def body(x, y):
        column = T.thread_binding(0, 32, thread="threadIdx.x")
        for row in T.thread_binding(2, thread="threadIdx.y"):
            y[row, column] = x[row, column] + 100 * row + column

    x = np.arange(64, dtype=np.int32).reshape(2, 32)
    expected = x + 100 * np.arange(2)[:, None] + np.arange(32)
    assert run(backend, body, x, 0 * x, threads=(32, 2)) == expected.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 32, "threadIdx.x"), "from 0 to 64 in this T.Kernel, but T.thread_binding has 0 to 32"),
        ((1, 64, "threadIdx.x"), "T.thread_binding has 1 to 64"),
        ((0, 64, "threadIdx.y"), "threadIdx.y runs from 0 to 1"),
        ((0, 1, "blockIdx.x"), "but found 'blockIdx.x'"),
    ],
)
def test_thread_binding_must_match_the_block(arguments, message):
    def body(x, y):
        y[T.thread_binding(*arguments)] = 1  # here

    with refused(message):
        run("sim", body, THREADS, THREADS)


def test_a_boolean_is_shuffled_under_a_branch(backend):
    @T.prim_func
    def kernel(x: T.Tensor(32, "bool"), y: T.Tensor(32, "bool")):
        with T.Kernel(1, threads=32):
            thread = T.get_thread_binding()
            if thread < 16:
                y[thread] = T.shfl_xor(x[thread], 1)

    y = np.zeros(32, bool)
    call(backend, kernel, np.arange(32) % 2 == 0, y)
    assert y.tolist() == [False, True] * 8 + [False] * 16
