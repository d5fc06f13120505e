"""Reductions, scans, accumulators and atomics, as Python spells them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tracing import call, refused

import tilefold
import tilefold.language as T
from arrays import assert_guards_intact, guarded_copy, integers, random
from kinds import FLOAT_KINDS


def run_on_tiles(backend, function, x, *outputs, allocate=T.alloc_fragment):
    """Calls `function` on tiles that hold `x` and up to three outputs, and copies these back."""
    a, b, c = [*outputs, *(np.zeros(1) for _ in range(3 - len(outputs)))]

    @T.prim_func
    def kernel(
        X: T.Tensor(x.shape, x.dtype),
        A: T.Tensor(a.shape, a.dtype),
        B: T.Tensor(b.shape, b.dtype),
        C: T.Tensor(c.shape, c.dtype),
    ):
        with T.Kernel(1, threads=64):
            arrays = [X, A, B, C][: 1 + len(outputs)]
            tiles = [allocate(array.shape, array.dtype) for array in arrays]
            for array, tile in zip(arrays, tiles, strict=True):
                T.copy(array, tile)
            function(*tiles)
            for array, tile in zip(arrays, tiles, strict=True):
                T.copy(tile, array)

    call(backend, kernel, x, a, b, c)
    return kernel


INTEGER_KINDS = {
    **{name: getattr(np, name) for name in ["any", "all", "argmax", "argmin"]},
    **{f"bit{name}": getattr(np, f"bitwise_{name}").reduce for name in ["and", "or", "xor"]},
}


@pytest.mark.parametrize("kind", FLOAT_KINDS)
def test_kinds_on_floats(backend, kind):
    x, out = random((3, 20), np.float32) + 1, np.zeros(3, np.float32)
    run_on_tiles(backend, getattr(T, f"reduce_{kind}"), x, out)
    assert_allclose(out, FLOAT_KINDS[kind](x.astype(np.float64), -1), rtol=1e-5)


@pytest.mark.parametrize("kind", INTEGER_KINDS)
def test_kinds_on_integers(backend, kind):
    x, out = (
        integers((3, 40), np.int32, 0, 4) * integers(40, np.int32, 0, 3),
        np.zeros(40, np.int32),
    )
    run_on_tiles(backend, lambda x, out: getattr(T, f"reduce_{kind}")(x, out, 0), x, out)
    assert_array_equal(out, INTEGER_KINDS[kind](x, 0))


@pytest.mark.parametrize("function", [T.reduce_welford, T.reduce_moments])
def test_mean_and_variance(backend, function):
    x, (mean, var), count = integers((3, 4, 5)), np.zeros((2, 4), np.float32), np.zeros(4, np.int32)
    run_on_tiles(backend, lambda x, m, v, n: function(x, m, v, (0, 2), 1, n), x, mean, var, count)
    assert_allclose([mean, var], [x.mean((0, 2)), x.var((0, 2), ddof=1)], rtol=1e-5, atol=1e-6)
    assert_array_equal(count, 15)


@pytest.mark.parametrize("allocate", [T.alloc_fragment, T.alloc_shared])
def test_options(backend, allocate):
    def reduce(x, skipped, propagated, total):
        T.reduce_max(x, skipped, 1, False, 2, annotations={"hint": 1})
        T.reduce_min(x, propagated, nan_propagate=True)
        T.reduce(x[:, 1:], total, "sum", dim=1, clear=False, accum_dtype=T.float64)

    x = np.float32([[np.nan, 2**30, 1, -(2**30)], [1, 2, 3, 4]])
    skipped, propagated, total = (
        np.float32([5, 5]),
        np.zeros((2, 1), np.float32),
        np.float32([1, 1]),
    )
    run_on_tiles(backend, reduce, x, skipped, propagated, total, allocate=allocate)
    assert_array_equal([skipped, propagated[:, 0], total], [[2**30, 5], [np.nan, 1], [2, 10]])


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_slices_end_where_their_buffers_do(backend, is_dynamic):
    """No padding enters: every element is negative, so a zero would win."""
    M, N = T.dynamic("M, N") if is_dynamic else (7, 50)

    @T.prim_func
    def kernel(x: T.Tensor((M, N)), y: T.Tensor((2, M)), z: T.Tensor((M, N))):
        with T.Kernel(T.ceildiv(M, 4), 3) as (bx, by):
            rows, columns = slice(bx * 4, bx * 4 + 4), slice(by * 32, by * 32 + 32)
            T.reduce_max(x[rows, columns], y[by, rows])
            T.cummax(x[rows, columns], z[rows, columns], dim=1)

    x = integers((7, 50), low=-999, high=0)
    y, z = guarded_copy(np.zeros((2, 7), np.float32)), guarded_copy(np.zeros_like(x))
    call(backend, kernel, x, y, z)
    halves = x[:, :32], x[:, 32:]
    assert_array_equal(y, [half.max(1) for half in halves])
    assert_array_equal(z, np.hstack([np.maximum.accumulate(half, 1) for half in halves]))
    assert_guards_intact(y)
    assert_guards_intact(z)


def test_slices_of_fragments(backend):
    def reduce(x, out):
        for length in T.serial(1, 5):
            T.reduce_max(x[:, :length], out[length - 1, :])
        T.reduce_sum(x[1, 2:], out[4, 0])
        T.reduce_sum(x[2, 9:12], out[4, 1])

    x, out = integers((3, 6), low=-99, high=0), np.ones((5, 3), np.float32)
    run_on_tiles(backend, reduce, x, out)
    assert_array_equal(out, [*np.maximum.accumulate(x, 1).T[:4], [x[1, 2:].sum(), 0, 1]])


SCANS = {
    "cumsum": (np.add, 0),
    "cumprod": (np.multiply, 1),
    "cummax": (np.maximum, -np.inf),
    "cummin": (np.minimum, np.inf),
    "logcumsumexp": (np.logaddexp, -np.inf),
}


@pytest.mark.parametrize("name", SCANS)
def test_scans(backend, name):
    def scan(x, backwards):
        getattr(T, name)(x, backwards, 1, True, exclusive=True)
        getattr(T, name)(x)

    x, backwards = abs(random((5, 9), np.float32)) + 0.5, np.zeros((5, 9), np.float32)
    combine, identity = SCANS[name]
    shifted = np.column_stack([np.full(5, identity), x[:, :0:-1]])
    expected = combine.accumulate(x.astype(np.float64)), combine.accumulate(shifted, 1)[:, ::-1]
    run_on_tiles(backend, scan, x, backwards)
    assert_allclose([x, backwards], expected, rtol=1e-5)


def test_a_reducer_with_map_position_and_finish(backend):
    centre = T.Reducer(
        (0, 0),
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
        map=lambda weight, position: (weight * position, weight),
        finish=lambda state: state[0] / state[1],
        commutative=True,
        with_position=True,
    )
    x, out = integers((3, 70), np.float16, 1), np.zeros(3, np.float32)
    run_on_tiles(backend, lambda x, out: T.reduce(x, out, centre), x, out)
    assert_allclose(out, (x * np.arange(70)).sum(1) / x.sum(1, np.float64), rtol=1e-6)


def test_a_reducer_keeps_the_order_and_may_branch(backend):
    @T.macro
    def last_nonzero(earlier, later):
        return later if later != 0 else earlier

    x = integers((2, 100), np.uint8, 0, 256) * (integers((2, 100), seed=1) > 5)
    out = np.zeros((2, 100), np.int64)
    reducer = T.Reducer(T.uint8(0), last_nonzero)
    run_on_tiles(backend, lambda x, out: T.scan(x, out, reducer, dim=1), x, out)
    latest = np.maximum.accumulate(np.where(x, np.arange(100), 0), 1)
    assert_array_equal(out, np.take_along_axis(x, latest, 1))


def test_a_reducer_cannot_touch_buffers():
    def reduce(x, out):
        T.reduce(x, out, T.Reducer(0.0, lambda a, b: a + b * x[0]))  # here

    with refused("cannot be part of a reducer"):
        run_on_tiles("sim", reduce, integers(4), integers(1))


def test_a_reducer_cannot_use_the_kernels_values():
    def reduce(x, out):
        first = x[0]
        T.reduce(x, out, T.Reducer(0.0, lambda a, b: a + b * first))  # here

    with refused("a reducer cannot use this value, which is not one of its arguments"):
        run_on_tiles("sim", reduce, integers(4), integers(1))


@pytest.mark.parametrize("kind", ["argmin", "own"])
def test_carried_state(backend, kind):
    def pick(a, b):
        return tuple(T.if_then_else(b[0] < a[0], *pair) for pair in zip(b, a, strict=True))

    own = T.Reducer((np.inf, T.int32(0)), pick, with_position=True, finish=lambda state: state[1])

    @tilefold.jit
    def find_least(x):
        n = T.dynamic("n")
        x: T.Tensor((3, n))
        where = T.empty(3, dtype=T.int32)
        with T.Kernel(1):
            state = T.reduce_begin(own if kind == "own" else kind, dim=1)
            for start in T.serial(0, n, 64):
                T.reduce_update(state, x[:, start : start + 64], position=start)
            T.reduce_finish(state, where)
        return where

    x = integers((3, 200), low=1, high=90)
    assert_array_equal(call(backend, find_least, x), x.argmin(1))


UPDATES = {
    "sum": (lambda acc, x: acc + x * 2, lambda acc, x: acc + x.sum(1) * 2),
    "flipped": (lambda acc, x: x + acc, lambda acc, x: acc + x.sum(1)),
    "chain": (lambda acc, x: 1 + (acc - x) - 3, lambda acc, x: acc - x.sum(1) - 2 * x.shape[1]),
    "prod": (lambda acc, x: acc * (x % 2 * 2 - 1), lambda acc, x: acc * (x % 2 * 2 - 1).prod(1)),
    "max": (T.max, lambda acc, x: np.maximum(acc, x.max(1))),
    "min": (
        lambda acc, x: T.min(x, acc, -8),
        lambda acc, x: np.minimum(acc, x.min(1).clip(max=-8)),
    ),
}


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("name", UPDATES)
def test_an_update_that_leaves_out_an_index_is_a_reduction(backend, name, dtype):
    def update(x, acc):
        for i, j in T.Parallel(*x.shape):
            acc[i] = UPDATES[name][0](acc[i], x[i, j])

    x, acc = integers((5, 70), dtype), integers(5, dtype, -20, 20, seed=1)
    expected = UPDATES[name][1](acc, x)
    assert "tile.accumulate" in run_on_tiles(backend, update, x, acc).to_mlir()
    assert_array_equal(acc, expected)


@pytest.mark.parametrize("allocate", [T.alloc_fragment, T.alloc_shared])
def test_updates_in_nests_and_under_conditions(backend, allocate):
    @T.macro
    def update(x, columns, count, bits):
        for i in T.Parallel(5):
            for j in T.Parallel(70):
                columns[j] += x[i, j]
                bits[i] ^= j * T.int32(x[i, j])
                if x[i, j] > 0:
                    count[0] += 1

    x = integers((5, 70), np.float16)
    columns, count, bits = np.ones(70, np.float32), np.int64([3]), np.zeros(5, np.int32)
    run_on_tiles(backend, update, x, columns, count, bits, allocate=allocate)
    assert_array_equal(columns, 1 + x.sum(0))
    assert count == 3 + (x > 0).sum()
    assert_array_equal(bits, np.bitwise_xor.reduce(np.arange(70) * x.astype(int), 1))


@pytest.mark.parametrize(
    ("combine", "x", "acc", "expected"),
    [
        (T.max, np.int32([-5, 3]), np.uint8([1]), 3),
        (T.max, np.int64([-(2**40), -7]), np.int32([-9]), -7),
        (T.min, np.int64([2**63 - 1, 3]), np.int32([9]), 3),
    ],
)
def test_a_wider_term_that_loses_does_not_wrap(backend, combine, x, acc, expected):
    def update(x, acc):
        for j in T.Parallel(2):
            acc[0] = combine(acc[0], x[j])

    acc = acc.copy()
    run_on_tiles(backend, update, x, acc)
    assert acc == expected


def test_an_update_by_loop_indices_is_a_reduction(backend):
    def update(acc):
        for i, j in T.Parallel(3, 70):
            acc[i] += i + j

    acc = np.int32([5, 6, 7])
    run_on_tiles(backend, update, acc)
    assert acc.tolist() == [5 + i + 70 * i + sum(range(70)) for i in range(3)]


def test_an_update_of_its_own_element_is_a_plain_store(backend):
    def update(x, y):
        for _, j in T.Parallel(1, 12):
            y[j // 4, j % 4] += x[j]
            x[j] = y[j // 4, j % 4]

    x, y = integers(12), np.ones((3, 4), np.float32)
    expected = x + 1
    assert "tile.accumulate" not in run_on_tiles(backend, update, x, y).to_mlir()
    assert_array_equal([x, y.ravel()], [expected, expected])


@pytest.mark.filterwarnings("error")
def test_a_variable_that_each_iteration_sets_first_carries_nothing(backend):
    def update(x):
        outer = T.alloc_var(T.float32)
        for j in T.Parallel(4):
            inner = T.alloc_var(T.float32, x[j])
            outer[0] = 1
            for _ in T.Parallel(3):
                inner[0] += 2
                outer[0] *= 2
            x[j] = inner + outer

    x = np.float32([1, 2, 3, 4])
    run_on_tiles(backend, update, x)
    assert x.tolist() == [15, 16, 17, 18]


@pytest.mark.filterwarnings("ignore:.*are dropped")
def test_updates_through_a_permutation(backend):
    def scatter(order, y):
        for i, j in T.Parallel(6, 8):
            y[i, order[j]] += j

    order, y = np.int32([3, 7, 0, 1, 6, 2, 5, 4]), np.ones((4, 8), np.float32)
    run_on_tiles(backend, scatter, order, y)
    assert_array_equal(y[:, order], [np.arange(1, 9)] * 4)


def test_an_update_that_is_no_reduction_is_refused():
    def update(x, acc):
        for i, j in T.Parallel(4, 8):
            acc[i] = acc[i] * 0.5 + x[i, j]  # here

    with refused("several iterations update the same element"):
        run_on_tiles("sim", update, integers((4, 8)), integers(4))


@pytest.mark.parametrize(
    ("op", "init"), [("sum", 100), ("max", None), ("min", None), ("bitand", None)]
)
def test_reducer_buffers(backend, op, init):
    def reduce(x, out):
        acc = T.alloc_reducer(3, T.int32, op)
        T.reducer_init(acc, init)
        for half in T.serial(2):
            for i, j in T.Parallel(3, 20):
                T.reducer_update(acc[i], x[i, half * 20 + j])
        T.finalize_reducer(acc, out)

    x, out = integers((3, 40), np.int32, -99, -64), np.zeros(3, np.int32)
    run_on_tiles(backend, reduce, x, out)
    assert_array_equal(out, (FLOAT_KINDS | INTEGER_KINDS)[op](x, 1) + (init or 0))


@pytest.mark.parametrize(("op", "expected"), [("absmax", 5), ("abssum", 8)])
def test_magnitudes_into_an_unsigned_reducer(backend, op, expected):
    def reduce(x, out):
        acc = T.alloc_reducer(1, T.uint32, op)
        T.reducer_init(acc)
        for j in T.Parallel(2):
            T.reducer_update(acc[0], x[j])
        T.finalize_reducer(acc, out)

    out = np.zeros(1, np.uint32)
    run_on_tiles(backend, reduce, np.int32([-5, 3]), out)
    assert out == expected


def test_reductions_in_a_thread_and_across_a_warp(backend):
    @tilefold.jit
    def kernel(x):
        x: T.Tensor((64, 2, 3), T.int32)
        out = T.empty((4, 64), T.int32)
        with T.Kernel(1, threads=64):
            me = T.get_thread_binding()
            mine, pair = T.alloc_local((2, 3), T.int32), T.alloc_local(2, T.int32)
            total = T.alloc_var(T.int32, 5)
            T.copy(x[me, 0, 0], mine)
            T.reduce_absmax(mine, pair)
            T.reduce_sum(pair, total, clear=False)
            out[0, me] = T.warp_reduce_sum(total)
            out[1, me] = T.warp_reduce_max(total)
            out[2, me] = T.warp_reduce_min(T.uint32(mine[0, 0]))
            out[3, me] = T.warp_reduce_bitor(total)
        return out

    x = integers((64, 2, 3), np.int32, -99, 99)
    totals = (abs(x).max(2).sum(1) + 5).reshape(2, 32)
    least = x[:, 0, 0].astype(np.uint32).reshape(2, 32).min(1)
    expected = [totals.sum(1), totals.max(1), least, np.bitwise_or.reduce(totals, 1)]
    assert_array_equal(call(backend, kernel, x), np.repeat(expected, 32, axis=1))


@pytest.mark.parametrize("allocate", [T.alloc_fragment, T.alloc_local])
@pytest.mark.parametrize(
    ("kind", "x", "part", "expected", "options"),
    [
        ("max", np.float32([-1, -2, -3, -4]), slice(2, 9), np.float32(-3), {}),
        ("prod", np.int32([2, 3, 4]), slice(1, 5), np.int32(12), {}),
        ("abssum", np.int32([5, -3]), slice(None), np.uint32(8), {}),
        ("absmax", np.int8([5, -128]), slice(None), np.int32(128), {}),
        ("sumsquare", np.int8([100, -3]), slice(None), np.int32(10_009), {}),
        ("min", np.float32([1, np.nan]), slice(None), np.float32(1), {}),
        ("min", np.float32([1, np.nan]), slice(None), np.float32("nan"), {"nan_propagate": True}),
    ],
)
def test_a_thread_reduces_as_a_block_does(backend, allocate, kind, x, part, expected, options):
    @T.prim_func
    def kernel(X: T.Tensor(x.shape, x.dtype), Y: T.Tensor(1, expected.dtype)):
        with T.Kernel(1, threads=1):
            tile, result = allocate(x.shape, x.dtype), allocate(1, Y.dtype)
            T.copy(X, tile)
            T.reduce(tile[part], result, kind, **options)
            Y[0] = result[0]

    y = np.zeros(1, expected.dtype)
    call(backend, kernel, x, y)
    assert_array_equal(y, expected)


@pytest.mark.parametrize("option", ["nan_propagate", "accum_type"])
def test_a_thread_refuses_an_option_of_another_kind(option):
    def reduce(x, out):
        T.reduce_sum(x, out, **{option: True})  # here

    with refused(f"'sum' has no option '{option}'"):
        run_on_tiles("sim", reduce, integers(4), integers(1), allocate=T.alloc_local)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
@pytest.mark.parametrize("negate", [lambda x, _: -x, lambda x, _: x * -1, lambda x, zero: zero - x])
def test_extrema_of_negated_integers(backend, dtype, negate):
    """ptxas drops a plain negation when it fuses two of these."""

    @tilefold.jit
    def kernel(x):
        x: T.Tensor((64, 128), dtype)
        high, low = T.empty(64, dtype), T.empty(64, dtype)
        with T.Kernel(1, threads=64):
            tile = T.alloc_fragment((64, 128), dtype)
            T.clear(tile)
            for i, j in T.Parallel(64, 128):
                tile[i, j] = negate(x[i, j], tile[i, j])
            T.reduce_max(tile, high)
            T.reduce_min(tile, low)
        return high, low

    x = integers((64, 128), dtype, -50, 127)
    assert_array_equal(call(backend, kernel, x), [-x.min(1), -x.max(1)])


def test_atomics_on_elements(backend):
    @T.prim_func
    def kernel(
        x: T.Tensor((3, 50), T.int32),
        counts: T.Tensor(10, T.int32),
        ranks: T.Tensor((3, 50), T.int32),
    ):
        with T.Kernel(3) as row:
            for j in T.Parallel(50):
                ranks[row, j] = T.atomic_add(counts[x[row, j]], 1, return_prev=True)

    x, counts, ranks = (
        integers((3, 50), np.int32, 0),
        np.zeros(10, np.int32),
        np.zeros((3, 50), np.int32),
    )
    call(backend, kernel, x, counts, ranks)
    assert_array_equal(counts, np.bincount(x.ravel()))
    for value, count in enumerate(counts):
        assert sorted(ranks[x == value]) == list(range(count))


def test_atomics_on_tiles(backend):
    @T.prim_func
    def kernel(x: T.Tensor((5, 40)), out: T.Tensor((6, 40))):
        with T.Kernel(5) as row:
            tile = T.alloc_fragment(40, T.float32)
            T.copy(x[row, :], tile)
            T.atomic_add(out[0, 0], tile, memory_order="relaxed")
            T.atomic_max(out[1, :], x[row, :])
            T.atomic_min(out[2, :], tile)
            T.atomic_add(out[3, :], x[row, 7])
            T.atomic_add(out[4, :], x[row, 7:8])
            mine = T.alloc_local(40, T.float32)
            T.fill(mine, 0.5)
            T.atomic_add(out[5, :], mine)

    x, out = integers((5, 40)), np.zeros((6, 40), np.float32)
    call(backend, kernel, x, out)
    assert_array_equal(out[:3], [x.sum(0), x.max(0).clip(0), x.min(0).clip(max=0)])
    assert_array_equal(out[3:5], x[:, 7].sum())
    assert_array_equal(out[5], 2.5)
