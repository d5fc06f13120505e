"""Python's statements, at compile time and at run time."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tracing import call, refused

import tilefold
import tilefold.language as T
from arrays import integers


def run_each(backend, macro, values):
    """Gives what a macro returns for each value, each in a thread of its own."""

    @tilefold.jit
    def apply(x):
        x: T.Tensor(len(values), T.int32)
        y = T.empty(len(values), dtype=T.int32)
        with T.Kernel(1, threads=32):
            for i in T.Parallel(len(values)):
                y[i] = macro(x[i])
        return y

    return call(backend, apply, np.int32(values)).tolist()


def branches(x, variable):
    result = variable(0)
    step = 1
    if x < 0:
        step = -5
        result = step
    elif 2 < x <= 5 and x != 4:
        result = x * step
    elif not x or x == 1:
        result = 100 if x else 200
    else:
        result = min(x, 7) + max([x, 8])
    return result


def collatz(x, variable):
    value, steps = variable(abs(x) + 1), variable(0)
    while value != 1:
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        steps += 1
    return steps


def ranges(x, variable):
    total = variable(0)
    for i in range(x):
        total += i
    for i in range(x, 20, 3):
        total += i * 10
    for i in range(9, x, -2):
        total = total * 2 + i
    for i in range(0, 12, abs(x) + 1):
        total ^= i
    return total


def jumps(x, variable):
    total = variable(0)
    for i in range(10):
        if i == x:
            continue
        for j in range(i):
            if j > x + 2:
                break
            total += j
        if total > 30:
            if i % 2:
                break
            total += 1
        total += 2
    return total


def endless(x, variable):
    count = variable(0)
    while True:
        count += 1
        if count % 2:
            continue
        if count * count > x * 5:
            break
    return count


def swaps(x, variable):
    a, b = variable(x), variable(1)
    for _ in range(5):
        a, b = b, a + b
    before = a
    a += 1000
    return before - a + b


def compile_time(x, variable):
    total, n = x, 3
    for k, (first, *rest) in enumerate([(1, 2, 3), (4, 5), (6,), (7, 8)]):
        if not rest:
            continue
        if first == 7:
            break
        total = total * first + sum(x * each for each in rest) + k
    else:
        total = 0
    while n:
        n -= 1
        total += (twice := n * 2) + twice
    return total


@pytest.mark.parametrize(
    "function", [branches, collatz, ranges, jumps, endless, swaps, compile_time]
)
def test_means_what_it_does_in_python(backend, function):
    values, macro = list(range(-2, 10)), T.macro(function)
    found = run_each(backend, lambda x: macro(x, lambda first: T.alloc_var(T.int32, first)), values)
    assert found == [function(x, int) for x in values]


def test_references_and_closures(backend):
    @T.macro
    def increase(place: T.Ref, amount):
        amount += 1
        place += amount

    @T.macro
    def body(x):
        total, pair = T.alloc_var(T.int32, init=x), T.alloc_local(2, T.int32)

        @T.macro
        def double():
            nonlocal total
            total *= 2

        pair[0], pair[1] = 1, 2
        increase(total, total)
        increase(pair[1], x)
        double()
        total[0] -= 1
        return total * 100 + pair[1]

    assert run_each(backend, body, [0, 3]) == [103, 1306]


def test_plain_helpers_keep_pythons_order(backend):
    def swap(buffer, a, b):
        first = buffer[a]
        buffer[a] = buffer[b]
        buffer[b] = first

    def reverse(buffer):
        for i in T.Parallel(len(x) // 2):
            swap(buffer, i, len(x) - 1 - i)

    x = np.arange(10, dtype=np.float32)

    @T.prim_func
    def kernel(A: T.Tensor(10)):
        with T.Kernel(1):
            reverse(A)

    call(backend, kernel, x)
    assert_array_equal(x, np.arange(10)[::-1])


def test_a_block_leaves_a_loop_of_reductions_together(backend):
    @tilefold.jit
    def halve_until_small(x):
        x: T.Tensor(100, T.float32)
        with T.Kernel(1):
            tile, largest = T.alloc_fragment(100, T.float32), T.alloc_fragment(1, T.float32)
            T.copy(x, tile)
            for _ in T.Pipelined(50, num_stages=2):
                T.reduce_max(tile, largest)
                if largest[0] < 10:
                    T.loop_break()
                for i in T.Parallel(100):
                    tile[i] /= 2
            T.copy(tile, x)

    x = np.arange(100, dtype=np.float32)
    call(backend, halve_until_small, x)
    assert_array_equal(x, np.arange(100) / 16)


def test_kinds_of_serial_loop(backend):
    @tilefold.jit
    def kernel(out):
        out: T.Tensor((2, 3, 4), T.int32)
        with T.Kernel(2, threads=1) as (block,):
            for i, j in T.grid(3, 4):
                out[block, i, j] = i
            for i in T.unroll(1, 3):
                for j in T.vectorized(4):
                    out[block, i, j] += j * 10
            for j in T.unroll(block, 4, unroll_factor=2):
                out[block, 0, j] = -1
            for j in T.unroll(2, explicit=True):
                out[block, 2, j] += [0, 100][j]

    out = np.zeros((2, 3, 4), np.int32)
    call(backend, kernel, out)
    rest = [[1, 11, 21, 31], [2, 112, 22, 32]]
    assert out.tolist() == [[[-1, -1, -1, -1], *rest], [[0, -1, -1, -1], *rest]]


def test_threads_and_blocks_in_three_dimensions(backend):
    @tilefold.jit
    def kernel(out):
        out: T.Tensor((3, 2, 2, 3, 5), T.int32)
        with T.Kernel(2, 3, threads=(5, 3, 2)) as (bx, by):
            x, y, z = T.get_thread_bindings()
            block = by * T.get_block_extent(0) + T.get_block_binding(0)
            T.sync_threads()
            out[by, bx, z, y, x] = block * 30 + T.get_warp_idx() * 32 + T.get_lane_idx()

    out = np.zeros((3, 2, 2, 3, 5), np.int32)
    call(backend, kernel, out)
    assert_array_equal(out.ravel(), np.arange(180))


def test_launches_run_in_order(backend):
    @tilefold.jit
    def kernel(x):
        n = T.dynamic("n")
        x: T.Tensor(n)
        y = T.empty(n)
        last = n - 1
        with T.Kernel(n, threads=1) as i:
            x[i] += 1
        with T.Kernel(n, threads=1) as i:
            y[i] = x[last - i]
        return y

    assert call(backend, kernel, np.float32([1, 2, 3])).tolist() == [4, 3, 2]


def test_perfect_nests_of_parallel_loops_merge(backend):
    @T.prim_func
    def kernel(x: T.Tensor((3, 4, 5)), scale: T.Tensor(3)):
        with T.Kernel(1):
            for i in T.Parallel(3):
                factor = scale[i] + 1
                for j in T.Parallel(4):
                    for k in T.Parallel(5):
                        x[i, j, k] *= factor

    assert "in (3, 4, 5)" in kernel.to_mlir()
    x, scale = integers((3, 4, 5)), integers(3, seed=1)
    expected = x * (scale + 1)[:, None, None]
    call(backend, kernel, x, scale)
    assert_array_equal(x, expected)


def test_other_nests_run_their_inner_loops_in_order(backend):
    @T.prim_func
    def kernel(x: T.Tensor((4, 6)), out: T.Tensor((3, 4))):
        with T.Kernel(1):
            for i in T.Parallel(4):
                for j in T.Parallel(6):
                    out[0, i] += x[i, j]
                out[1, i] = out[0, i] * 2
            for i in T.Parallel(4):
                for j in T.Parallel(i + 1):
                    out[2, i] += x[i, j]
            for i in T.Parallel(4):
                first = x[i, 0]
                for j in T.Parallel(6):
                    x[i, j] -= first

    x, out = integers((4, 6)), np.zeros((3, 4), np.float32)
    expected = x - x[:, :1], [x.sum(1), x.sum(1) * 2, np.tril(x).sum(1)]
    call(backend, kernel, x, out)
    assert_array_equal(x, expected[0])
    assert_array_equal(out, expected[1])


def test_an_assertion_before_the_launch_guards_each_call():
    @tilefold.jit
    def kernel(x):
        n = T.dynamic("n")
        x: T.Tensor(n)
        assert n % 4 == 0, 'needs "whole" quads'
        with T.Kernel(n // 4, threads=4) as quad:
            x[quad * 4 + T.get_thread_binding()] = 1

    x = np.zeros(8, np.float32)
    with pytest.raises(ValueError, match='needs "whole" quads'):
        kernel(x[:7])
    assert not x.any()
    kernel(x)
    assert x.all()


def carried_without_a_variable(x):
    total = 0
    for i in range(4):
        total = total + x * i  # here
    return total


def assigned_under_a_condition(x):
    sign = 1
    if x < 0:
        sign = -1
    return sign  # here


def assigned_in_the_other_arm(x):
    if x < 0:
        _ = size = 3
    else:
        T.alloc_local(size, T.int32)  # here
    return x


def index_after_its_loop(x):
    for i in range(4):  # noqa: B007
        pass
    return x * T.float32(i)  # here


def early_return(x):
    if x < 0:
        return 0  # here
    return x


def python_loop_left_at_run_time(x):
    for i in [1, 2]:
        if x == i:
            break  # here
    return x


def parallel_loop_left(x):
    for _ in T.Parallel(4):
        break  # here
    return x


def enumerated_at_run_time(x):
    for count, _ in enumerate(T.serial(4)):  # here
        x += count
    return x


def python_list_indexed_at_run_time(x):
    return [1, 2][x]  # here


def condition_in_a_plain_helper(x):
    def relu(value):
        return value if value > 0 else 0  # here

    return relu(x)


def run_time_assertion(x):
    assert x > 0  # here


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (carried_without_a_variable, "'total' is read and then assigned in a run-time loop"),
        (assigned_under_a_condition, "'sign' is assigned on line"),
        (assigned_in_the_other_arm, "'size' is only assigned in the other arm"),
        (index_after_its_loop, "'i' belongs to a loop"),
        (early_return, "'return' in a run-time loop or branch"),
        (python_loop_left_at_run_time, "this loop runs at compile time"),
        (enumerated_at_run_time, "enumerate and zip run at compile time"),
        (parallel_loop_left, "cannot 'break'"),
        (python_list_indexed_at_run_time, "known at compile time"),
        (condition_in_a_plain_helper, "@T.macro"),
        (run_time_assertion, "a run-time 'assert' in T.Kernel"),
    ],
)
def test_refuses_what_would_silently_differ_from_python(function, message):
    with refused(message):
        run_each("sim", T.macro(function), [1])
