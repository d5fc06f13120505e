"""No two iterations of `T.Parallel` race: they are proved apart, combined, ordered or refused."""

import operator
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tracing import call, each_size, refused, run

import tilefold.language as T
from arrays import integers, random

pytestmark = pytest.mark.filterwarnings("error")
SPACES = {"global": None, "shared": T.alloc_shared, "fragment": T.alloc_fragment}


def expect_order():
    return pytest.warns(UserWarning, match="so they run in order")


def in_space(space, update):
    """Gives a body that makes the update on a copy of `y` in that space."""
    macro = T.macro(update)

    def body(x, y):
        tile = SPACES[space](y.shape, y.dtype) if SPACES[space] else y
        if tile is not y:
            T.copy(y, tile)
        macro(x, tile)
        if tile is not y:
            T.copy(tile, y)

    return body


@each_size
@pytest.mark.parametrize("is_guarded", [False, True])
@pytest.mark.parametrize("dtype", [np.int32, np.float32])
@pytest.mark.parametrize("items", [33, 514])
def test_a_histogram(backend, is_dynamic, is_guarded, dtype, items):
    def body(x, h):
        for i in T.Parallel(x.shape[0]):
            if not is_guarded or x[i] > 1:
                h[x[i]] += 1

    x = integers(items, np.int32, 0, 9)
    expected = np.bincount(x[x > 1] if is_guarded else x, minlength=33)
    assert_array_equal(run(backend, body, x, np.zeros(33, dtype), is_dynamic=is_dynamic), expected)


@pytest.mark.parametrize("space", ["shared", "fragment"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64, np.float16, np.bool_])
@pytest.mark.parametrize(("ours", "numpys"), [(operator.add, np.add), (T.max, np.maximum)])
def test_updates_by_data_on_chip(backend, space, dtype, ours, numpys):
    def update(x, h):
        for i in T.Parallel(300):
            h[x[i, 0]] = ours(h[x[i, 0]], x[i, 1].astype(h.dtype))

    x, h = integers((300, 2), np.int32, 0, 7), np.arange(8).astype(dtype)
    found = run(backend, in_space(space, update), x, h)
    numpys.at(h, x[:, 0], x[:, 1].astype(dtype))
    assert_array_equal(found, h)


def test_a_histogram_of_several_blocks(backend):
    def body(x, h):
        for i in T.Parallel(100):
            h[x[T.get_block_binding() * 100 + i]] += 1

    x = integers(500, np.int32, 0, 9)
    assert_array_equal(run(backend, body, x, np.zeros(9, np.int64), blocks=5), np.bincount(x))


GROUPS = {
    "j & 3": lambda j: j & 3,
    "j % 4": lambda j: j % 4,
    "j // 32": lambda j: j // 32,
    "j >> 5": lambda j: j >> 5,
    "(j + 1) // 32": lambda j: (j + 1) // 32,
    "(j + 5) % 3 * 2": lambda j: (j + 5) % 3 * 2,
}


@pytest.mark.parametrize("name", GROUPS)
@pytest.mark.parametrize(
    ("space", "is_dynamic"), [*((space, False) for space in SPACES), ("global", True)]
)
def test_grouped_sums_repeat_their_bits(backend, name, space, is_dynamic):
    def update(x, g):
        for j in T.Parallel(x.shape[0]):
            g[GROUPS[name](j)] += x[j]

    body, x, g = in_space(space, update), random(250, np.float32), np.ones(8, np.float32)
    found = run(backend, body, x, g, is_dynamic=is_dynamic)
    assert found == run("sim", body, x, g, is_dynamic=is_dynamic)
    expected = 1 + np.bincount(GROUPS[name](np.arange(250)), x, 8)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    "place", [lambda i, j: i + j, lambda i, j: i * 4 + j // 2, lambda i, j: i * 6 + j * j % 7]
)
@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_outputs_that_overlap(backend, place, dtype):
    def update(x, acc):
        for i, j in T.Parallel(4, 8):
            acc[place(i, j)] -= x[i, j]

    x, acc = integers((4, 8), dtype), integers(32, dtype)
    with warnings.catch_warnings(action="ignore"):
        found = run(backend, in_space("fragment", update), x, acc)
    np.subtract.at(acc, place(*np.indices((4, 8))), x)
    assert_array_equal(found, acc)


@each_size
@pytest.mark.parametrize("form", ["guarded", "looped"])
def test_a_fused_multiply_add_is_a_sum(backend, is_dynamic, form):
    def body(x, acc):
        for i, j in T.Parallel(x.shape[0], 70):
            if form == "guarded" and x[i, j] > 0:
                acc[i] = T.fma(x[i, j], 2, acc[i])
            for _ in range(2 * (form == "looped")):
                acc[i] = T.fma(T.max(x[i, j], 0), 1, acc[i])

    x = integers((5, 70))
    found = run(backend, body, x, np.ones(5, np.float32), is_dynamic=is_dynamic)
    assert_array_equal(found, 1 + 2 * x.clip(0).sum(1))


def test_a_reducer_takes_any_index(backend):
    def body(x, y):
        groups, peaks = T.alloc_reducer(9, T.int32), T.alloc_reducer(9, T.int32, "absmax")
        T.reducer_init(groups)
        T.reducer_init(peaks)
        for i in T.Parallel(70):
            T.reducer_update(groups[i // 8], x[i])
            T.reducer_update(peaks[x[i]], -i)
        T.finalize_reducer(groups, y[0, :])
        T.finalize_reducer(peaks, y[1, :])

    x = np.arange(70, dtype=np.int32) % 9
    expected = [np.bincount(np.arange(70) // 8, x), [63, 64, 65, 66, 67, 68, 69, 61, 62]]
    assert_array_equal(run(backend, body, x, np.zeros((2, 9), np.int32)), expected)


def test_unsigned_values_are_taken_from_a_signed_sum(backend):
    def body(x, acc):
        for j in T.Parallel(4):
            acc[0] -= x[j]

    assert run(backend, body, np.uint32([1, 2, 4, 8]), np.int32([5])) == [-10]


@pytest.mark.parametrize("space", SPACES)
def test_a_maximum_by_a_branch_runs_in_order(backend, space):
    def update(x, m):
        for i, j in T.Parallel(5, 70):
            if x[i, j] > m[i]:
                m[i] = x[i, j]

    x = integers((5, 70), low=0, high=999)
    with expect_order():
        found = run(backend, in_space(space, update), x, np.zeros(5, np.float32))
    assert_array_equal(found, x.max(1))


def shifted(x, y):
    for i in T.Parallel(y.shape[0] - 1):
        y[i + 1] = y[i] + x[i]


def scaled_by_data(x, y):
    for i in T.Parallel(x.shape[0]):
        y[x[i]] = y[x[i]] * 2 + 1


def ranked(x, y):
    for i in T.Parallel(x.shape[0]):
        rank = y[x[i]]
        y[x[i]] = rank + 1
        y[20 + i % 10] = rank


def last_match(x, y):
    for i in T.Parallel(x.shape[0]):
        if x[i] == 3:
            y[0] = i


def overlapping_rows(x, y):
    for i in T.Parallel(x.shape[0] // 10):
        for j in T.Parallel(8):
            y[i * 4 + j] = x[i] + j


def added_to_the_first(x, y):
    for i in T.Parallel(y.shape[0]):
        y[i] += y[0]


@each_size
@pytest.mark.parametrize(
    "body", [shifted, scaled_by_data, ranked, last_match, overlapping_rows, added_to_the_first]
)
def test_iterations_that_may_meet_run_in_order(backend, monkeypatch, is_dynamic, body):
    x, y = integers(70, np.int32, 0, 9), integers(70, np.int32, 1, 5, seed=1)
    with expect_order():
        found = run(backend, body, x, y, is_dynamic=is_dynamic)
    monkeypatch.setattr(T, "Parallel", range)
    body(x, y)
    assert found == y.tolist()


def test_blocks_that_may_share_a_row_add_their_totals_atomically(backend):
    def body(x, y):
        block = T.get_block_binding()
        label = T.int32(x[block, 0])
        for i, j in T.Parallel(4, 20):
            y[label, i] += x[block, i * 20 + j]
        for i in T.Parallel(4):
            y[label + 3, i] += x[block, i]

    x, expected = integers((6, 80), low=0, high=3), np.zeros((6, 4), np.float32)
    found = run(backend, body, x, expected, blocks=6)
    np.add.at(expected, x[:, 0].astype(int), x.reshape(6, 4, 20).sum(2))
    np.add.at(expected, x[:, 0].astype(int) + 3, x[:, :4])
    assert_array_equal(found, expected)


def test_blocks_whose_updates_meet(backend):
    def body(x, y):
        block = T.get_block_binding()
        for i in T.Parallel(4):
            y[block * 4 + i] += x[i]
            y[block * 4 + i + 1] += x[i] * 10
        y[9 + block] += 1
        y[10 + block] += 2

    found = run(backend, body, np.int32([1, 2, 3, 4]), np.zeros(12, np.int32), blocks=2)
    assert found == [1, 12, 23, 34, 41, 12, 23, 34, 40, 1, 3, 2]


def test_integers_that_all_blocks_update(backend):
    def body(x, y):
        block, thread = T.get_block_binding(), T.get_thread_binding()
        y[0] += x[block, 0]
        if thread == 3:
            y[1] = T.max(y[1], x[block, 1])
        for j in T.Parallel(64):
            y[2] += x[block, j]
        y[3 + x[block, thread]] += 1

    x = integers((5, 64), np.int32, 0, 9)
    expected = [x[:, 0].sum(), x[:, 1].max(), x.sum(), *np.bincount(x.ravel())]
    assert run(backend, body, x, np.zeros(12, np.int32), blocks=5) == expected


@pytest.mark.parametrize("space", [*SPACES, "local"])
@pytest.mark.parametrize("shift", [1, -1])
@pytest.mark.parametrize("is_known", [False, True])
def test_a_copy_reads_before_it_writes(backend, monkeypatch, space, shift, is_known):
    monkeypatch.setitem(SPACES, "local", T.alloc_local)
    length = 3000 if space == "global" else 200

    def update(x, s):
        n = length if is_known else x[0]
        if shift > 0:
            s[1:n] = s[0 : n - 1]
        else:
            s[0 : n - 1] = s[1:n]

    y = np.arange(length, dtype=np.int32)
    threads = 1 if space == "local" else 64
    found = run(backend, in_space(space, update), np.int32([length]), y, threads=threads)
    assert_array_equal(found, [0, *y[:-1]] if shift > 0 else [*y[1:], y[-1]])


def test_a_row_is_copied_to_a_column_that_crosses_it(backend):
    def body(x, y):
        y[:, 3] = y[1, :]
        y[1:, 1:] = y[:-1, :-1]

    y = integers((40, 40), low=0, high=999)
    found = run(backend, body, y, y)
    y[:, 3] = y[1, :].copy()
    y[1:, 1:] = y[:-1, :-1].copy()
    assert_array_equal(found, y)


def summed_in_a_variable(x, y):
    total = T.alloc_var(T.int32)
    for i in T.Parallel(256):
        total += x[i]  # here
    y[0] = total


def best_in_a_variable(x, y):
    best = T.alloc_var(T.int32)
    for i in T.Parallel(256):
        if x[i] > best:  # here
            best = x[i]


def found_in_a_variable(x, y):
    found = T.alloc_var(T.int32)
    for i in T.Parallel(256):
        if x[i] == 7:
            found = i
    y[0] = found  # here


def kept_from_an_earlier_iteration(x, y):
    pair = T.alloc_local(2, T.int32)
    T.clear(pair)
    for i in T.Parallel(256):
        pair[0] = x[i]
        y[i] = pair[1]  # here
        pair[1] = pair[0]


def written_by_data(x, y):
    table = T.alloc_local(8, T.int32)
    T.clear(table)
    for i in T.Parallel(256):
        table[x[i]] = i
        y[i] = table[3]  # here


def narrowed_on_the_way(x, y):
    for i in T.Parallel(256):
        y[0] = T.cast(y[0] + x[i], "uint8")  # here


def rounded_on_the_way(x, y):
    total = T.alloc_fragment(1, T.float32)
    T.clear(total)
    for i in T.Parallel(256):
        total[0] = T.float16(total[0] + x[i])  # here


def read_before_the_loop(x, y):
    old = y[0]
    for i in T.Parallel(256):
        y[0] = old + x[i]  # here


def overrun(x, y):
    one = T.alloc_fragment(1, T.int32)
    T.fill(one, 3)
    for i in T.Parallel(64):
        if x[i] > 0:
            y[i] = x[i] * one[i]  # here


def overrun_by_half(x, y):
    half = T.alloc_fragment(32, T.int32)
    T.fill(half, 3)
    for i in T.Parallel(64):
        y[i] = half[i]  # here


def updated_by_every_thread(x, y):
    y[T.get_warp_idx()] += T.warp_reduce_sum(x[T.get_thread_binding()])  # here


REFUSALS = {
    summed_in_a_variable: "'total' may hold what another iteration of T.Parallel wrote",
    best_in_a_variable: "'best' may hold what another iteration",
    found_in_a_variable: "'found' may hold what another iteration",
    kept_from_an_earlier_iteration: "'pair' may hold what another iteration",
    written_by_data: "'table' may hold what another iteration",
    narrowed_on_the_way: "several iterations update the same element of 'Y'",
    rounded_on_the_way: "several iterations update the same element of 'total'",
    read_before_the_loop: "several iterations update the same element of 'Y'",
    overrun: "'one' has 1 element(s) where this loop indexes it with 64",
    overrun_by_half: "'half' has 32 element(s) where this loop indexes it with 64",
    updated_by_every_thread: "several threads make this same update to one element of 'Y'",
}


@pytest.mark.parametrize("body", REFUSALS)
def test_a_sure_race_is_refused(body):
    with refused(REFUSALS[body]):
        run("sim", body, *np.zeros((2, 256), np.int32))


def float_sum_of_all_blocks(x, y):
    for j in T.Parallel(4):
        y[j] += x[T.get_block_binding(), j]  # here


def maximum_by_a_branch(x, y):
    for j in T.Parallel(4):
        if x[T.get_block_binding(), j] > y[0]:
            y[0] = x[T.get_block_binding(), j]  # here


def shifted_across_blocks(x, y):
    for j in T.Parallel(1):
        y[T.get_block_binding() + j] = y[T.get_block_binding() + j + 1]  # here


def product_by_data(x, y):
    for j in T.Parallel(4):
        y[T.int32(x[T.get_block_binding(), j])] *= 2  # here


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (float_sum_of_all_blocks, "the blocks of the grid all update the same elements of 'Y'"),
        (maximum_by_a_branch, "the blocks of the grid all update"),
        (shifted_across_blocks, "one block writes an element of 'Y' that another reads"),
        (product_by_data, "no atomic does this update"),
    ],
)
def test_what_blocks_cannot_share_is_refused(body, message):
    with refused(message):
        run("sim", body, integers((3, 4)), integers(4), blocks=3)


@each_size
@pytest.mark.parametrize("strides", [None, (100, 4, 1)])
@pytest.mark.parametrize("is_view_written", [False, True])
def test_blocks_do_not_meet_past_the_end_of_a_row(backend, is_view_written, strides, is_dynamic):
    def body(x, y):
        row, thread = T.get_block_binding(), T.get_thread_binding()
        fours = T.view(y, (y.shape[0], 25, 4), strides=strides)
        for k in T.vectorized(4):
            if is_view_written:
                fours[row, thread, k] = y[row, thread * 4 + k] * 2
            else:
                y[row, thread * 4 + k] = fours[row, thread, k] * 2

    y = integers((2, 100))
    assert run(backend, body, y, y, threads=32, blocks=2, is_dynamic=is_dynamic) == (2 * y).tolist()


def test_blocks_do_not_meet_outside_a_buffer(backend):
    def body(x, y):
        for j in T.Parallel(1):
            y[T.get_block_binding() * 4 + j] = y[T.get_block_binding() * 3 + j + 4] + 1

    assert run(backend, body, integers(4), integers(4), blocks=2)[0] == 1


def test_blocks_that_meet_through_a_reshape_are_refused():
    def body(x, y):
        row = T.get_block_binding()
        for j in T.Parallel(128):
            y[row, j] = T.reshape(y, 200)[row * 100 + j + 1]  # here

    with pytest.warns(match="run in order"), refused("one block writes an element of 'Y'"):
        run("sim", body, integers(4), integers((2, 100)), blocks=2)


@pytest.mark.parametrize("is_break", [False, True])
def test_threads_that_skip_a_part_of_a_loop_make_their_own_updates(backend, is_break):
    def body(x, y):
        thread = T.get_thread_binding()
        for k in T.serial(2):
            y[thread + k] += 1
            if thread < 7:
                if is_break:
                    break
                continue
            y[thread + k] += 1

    first = [(t, k) for t in range(32) for k in range(1 if is_break and t < 7 else 2)]
    expected = np.bincount([t + k for t, k in first for _ in range(1 + (t >= 7))])
    assert run(backend, body, *np.zeros((2, 33), np.float32), threads=32) == expected.tolist()


def test_scratch_that_each_iteration_sets_first_is_its_own(backend):
    @T.prim_func
    def kernel(x: T.Tensor((50, 3), T.int32), y: T.Tensor(50, T.int32)):
        with T.Kernel(1):
            sign, row = T.alloc_var(T.int32), T.alloc_local(4, T.int32)
            row[3] = 100
            for i in T.Parallel(50):
                if x[i, 0] < 0:  # noqa: SIM108
                    sign = -1
                else:
                    sign = 1
                for k in range(3):
                    row[k] = x[i, k]
                y[i] = sign * (row[1] + row[2]) + row[3]
            sign = 5
            y[0] = sign

    x, y = integers((50, 3), np.int32), np.zeros(50, np.int32)
    call(backend, kernel, x, y)
    assert_array_equal(y, [5, *(np.where(x[:, 0] < 0, -1, 1) * x[:, 1:].sum(1) + 100)[1:]])
