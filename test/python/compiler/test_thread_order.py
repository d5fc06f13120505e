"""Statements take effect in order, also inside control flow that differs by thread."""

import numpy as np
import pytest
from divergent import SIZE, Program
from numpy.testing import assert_array_equal

import tilefold
import tilefold.language as T
from arrays import integers, run
from one_block import fragment, run_block, shared


def launch(body, size, threads, scope="shared", dtype="int32"):
    """A kernel that runs the macro `body(s, thread, n)` on a buffer that starts and ends as x."""

    @T.prim_func
    def kernel(x: T.Tensor(size, dtype), n: T.int32):
        with T.Kernel(1, threads=threads):
            if scope == "global":
                body(x, T.get_thread_binding(), n)
            else:
                s = (T.alloc_shared if scope == "shared" else T.alloc_fragment)(size, dtype)
                T.copy(x, s)
                body(s, T.get_thread_binding(), n)
                T.copy(s, x)

    return kernel


def apply(backend, body, x, threads, scope="shared", n=0):
    y = x.copy()
    run(launch(body, len(x), threads, scope, x.dtype.name).to_mlir(), backend, y, n)
    return y


each_scope = pytest.mark.parametrize("scope", ["shared", "global", "fragment"])
X = integers(256, np.int32, 0, 1000)


@each_scope
@pytest.mark.parametrize("limit", [128, 20])
def test_a_read_comes_before_another_threads_write(backend, scope, limit):
    @T.macro
    def shift(s, thread, n):
        if thread < limit:
            s[thread] = s[thread + 1]

    assert_array_equal(apply(backend, shift, X, 256, scope), [*X[1 : limit + 1], *X[limit:]])


@each_scope
def test_a_write_comes_before_another_threads_read_and_write(backend, scope):
    @T.macro
    def body(s, thread, n):
        if thread < n:
            s[thread] = thread
            s[thread + 128] = s[n - 1 - thread]
            s[thread + 1] = -thread

    expected = X.copy()
    expected[:101], expected[128:228] = [0, *range(0, -100, -1)], range(99, -1, -1)
    assert_array_equal(apply(backend, body, X, 200, scope, n=100), expected)


@each_scope
def test_the_first_side_of_a_branch_comes_first(backend, scope):
    @T.macro
    def body(s, thread, n):
        if s[thread] % 2 == 0:
            s[thread] = -1
        else:
            s[thread] = s[255 - thread]

    first = np.where(X % 2 == 0, -1, X)
    assert_array_equal(apply(backend, body, X, 256, scope), np.where(X % 2, first[::-1], -1))


@pytest.mark.parametrize("threads", [32, 64, 100])
def test_a_warp_synchronous_tree(backend, threads):
    @T.macro
    def body(s, thread, n):
        if thread < 32:
            for level in T.serial(6):
                s[thread] += s[thread + (32 >> level)]
                T.sync_warp()

    assert apply(backend, body, X, threads)[0] == X[:64].sum()


def test_a_scan_by_doubling_in_a_while_loop(backend):
    @T.macro
    def body(s, thread, n):
        distance = T.alloc_var(T.int32, 1)
        while distance <= thread:
            s[thread] += s[thread - distance]
            distance *= 2

    assert_array_equal(apply(backend, body, X[:70], 70), X[:70].cumsum())


@each_scope
def test_threads_make_the_trips_of_a_loop_together(backend, scope):
    @T.macro
    def body(s, thread, n):
        for _ in T.serial(thread % n):
            s[thread] = s[thread + 1] + 1

    expected = X.copy()
    for trip in range(4):
        (active,) = np.nonzero(np.arange(90) % 5 > trip)
        expected[active] = expected[active + 1] + 1
    assert_array_equal(apply(backend, body, X, 90, scope, n=5), expected)


def test_a_loop_that_no_thread_enters_does_not_run(backend):
    body = """
        %t = tile.thread_id
        %next = arith.addi %t, %c1 : index
        %enters = arith.cmpi sgt, %t, %n : index
        scf.if %enters {
          scf.for %i = %c0 to %n step %c1 {
            %theirs = tile.load %y[%next] : !y
            tile.store %theirs, %y[%t] : !y
          }
        }
    """
    y = X.copy()
    run_block(backend, body, y=y, n=1 << 50)
    assert_array_equal(y, X)


def test_a_branch_that_is_split_accumulates_once_for_each_thread(backend):
    body = """
        %t = tile.thread_id
        %next = arith.addi %t, %c1 : index
        %enters = arith.cmpi slt, %t, %c40 : index
        scf.if %enters {
          scf.for %i = %c0 to %c2 step %c1 {
            %theirs = tile.load %y[%next] : !y
            tile.store %theirs, %y[%t] : !y
            tile.accumulate sum %theirs into %sums[%i] : i32, !sums
          }
        }
    """
    sums = np.zeros(2, np.int32)
    run_block(backend, body, 50, y=X.copy(), sums=sums)
    assert sums.tolist() == [X[1:41].sum(), X[2:41].sum() + X[40]]


def test_a_thread_can_wait_for_an_atomic_of_another(backend):
    body = """
        %t = tile.thread_id
        %zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %waits = arith.cmpi slt, %t, %c32 : index
        scf.if %waits {
          scf.while : () -> () {
            %seen = tile.atomic add %zero, %y[%c0] : !y
            %is_early = arith.cmpi eq, %seen, %zero : i32
            scf.condition(%is_early)
          } do {
            scf.yield
          }
        } else {
          %old = tile.atomic add %one, %y[%c0] : !y
        }
    """
    y = np.zeros(1, np.int32)
    run_block(backend, body, 64, y=y)
    assert y == 32


@pytest.mark.parametrize("scope", ["shared", "global"])
@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_no_update_of_a_common_element_is_lost(backend, scope, dtype):
    @T.macro
    def body(s, thread, n):
        s[200 + T.cast(s[thread], T.int32) % 7] += 1
        for i in T.serial(thread, n, 64):
            s[255] -= s[i]

    expected = X.astype(dtype)
    expected[200:207] += np.bincount(X[:64] % 7).astype(dtype)
    expected[255] -= X[:150].sum()
    assert_array_equal(apply(backend, body, X.astype(dtype), 64, scope, n=150), expected)


def test_threads_raise_a_common_maximum(backend):
    body = """
        %t = tile.thread_id
        %mine = tile.load %x[%t] : !x
        %old = tile.load %y[%c0] : !y
        %new = arith.maxsi %old, %mine : i32
        tile.store %new, %y[%c0] : !y
    """
    y = np.zeros(1, np.int32)
    run_block(backend, body, 50, x=X.copy(), y=y)
    assert y == X[:50].max()


@T.macro
def _store_to_one_element(s, thread, n):
    if thread >= 3:
        s[n] = s[thread]


@T.macro
def _multiply_one_element(s, thread, n):
    if s[thread] > n:
        s[0] *= 2


@pytest.mark.parametrize("body", [_store_to_one_element, _multiply_one_element])
def test_a_store_that_loses_a_value_is_refused(body):
    message = r"test_thread_order.py:\d+.*threads \d and \d store to the same element of 's'"
    with pytest.raises(tilefold.CompileError, match=message):
        tilefold.compile(launch(body, 256, 64)).get_kernel_source()


@T.macro
def _grid_stride(s, thread, n):
    for i in T.serial(thread, n, 64):
        s[i] = s[i] * 2 + 1


@T.macro
def _own_run(s, thread, n):
    if thread < n:
        for i in T.serial(1, 4):
            s[n + thread * 4 + i] += s[n + thread * 4 + i - 1]


@T.macro
def _one_level_of_a_tree(s, thread, n):
    if thread < n:
        s[thread] += s[thread + n]


@T.macro
def _partners(s, thread, n):
    if thread % 2 == 0:
        s[thread] += s[thread ^ 1]


@T.macro
def _one_thread(s, thread, n):
    if thread == n:
        for i in T.serial(1, 256):
            s[i] += s[i - 1]


@pytest.mark.parametrize(
    "body", [_grid_stride, _own_run, _one_level_of_a_tree, _partners, _one_thread]
)
def test_threads_that_keep_apart_need_no_barrier_and_no_atomic(body):
    ptx = tilefold.compile(launch(body, 256, 64, "global")).get_ptx()
    assert "st.global" in ptx
    assert not any(word in ptx for word in ("bar.sync", "barrier", "atom.", "red."))


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(backend, seed):
    threads = [7, 32, 50, 96][seed % 4]
    program, start = Program(seed, threads), integers(SIZE, np.int64, 0, 99, seed)
    lines = [f"tile.copy %y to %{name} : !y, !{name}" for name in "sf"] + program.lines
    lines += [f"tile.copy %{name} to %{name}_out : !{name}, !y" for name in "sf"]
    arrays = {name: start.copy() for name in ("y", "s_out", "f_out")}
    buffers = {"s": shared(f"{SIZE}xi64"), "f": fragment(f"{SIZE}xi64")}
    run_block(backend, "\n".join(lines), threads, n=seed % 23, **arrays, **buffers)
    for name, expected in program.predict(seed % 23, start).items():
        assert_array_equal(arrays[name if name == "y" else f"{name}_out"], expected, name)
