"""What a kernel means follows from how it is written, and never from what is known about it."""

import math

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tracing import call, each_size, refused, run

import tilefold
import tilefold.language as T

X = np.int32([1, 2, 4, 8])


def zeros(shape, dtype=np.int32):
    return np.zeros(shape, dtype)


LOOPS = {
    "serial": T.serial,
    "unrolled": T.unroll,
    "explicit": lambda *bounds: T.unroll(*bounds, explicit=True),
    "list": lambda *bounds: list(range(*bounds)),
    "backwards": lambda stop: T.serial(stop - 1, -1, -1),
    "parallel": T.Parallel,
}


@pytest.mark.parametrize("threads", [32, 64])
def test_the_warp_before_the_first_is_outside(backend, threads):
    def body(x, y):
        if T.get_thread_binding() == 0:
            y[0] = x[T.get_warp_idx() - 1]
            y[T.get_warp_idx() - 1] = 9

    assert run(backend, body, X, X, threads=threads) == [0, 2, 4, 8]


@pytest.mark.parametrize("loop", LOOPS)
def test_the_element_before_the_first_is_outside(backend, loop):
    def body(x, y):
        for i in LOOPS[loop](4):
            before = i - 1
            y[i] = x[i] - x[before] + x[-1 - i] * 100

    assert run(backend, body, X, zeros(4)) == [801, 401, 202, 104]


def test_a_plain_helper_takes_an_unrolled_index_as_a_loops(backend):
    def differ(x, y):
        for i in T.unroll(4, explicit=True):
            y[i] = x[i] - x[-1 + i] + x[~i] * 100

    def body(x, y):
        differ(x, y)

    assert run(backend, body, X, zeros(4)) == [801, 401, 202, 104]


@pytest.mark.parametrize("size", [T.const, T.dynamic, lambda _: 4])
def test_a_size_less_than_is_taken_from_it_is_before_the_start(backend, size):
    @tilefold.jit
    def kernel(x):
        n = size("n")
        x: T.Tensor(n, T.int32)
        y = T.empty(6, T.int32)
        with T.Kernel(1):
            y[4], y[5] = x[-n + 2], (x[3] << (32 - x.shape[0])) >> (32 - x.shape[0])
            y[0], y[1], y[2], y[3] = x[n - 5], x[x.shape[0] - 6], x[-n], x[-(n - 1)]
        return y

    assert call(backend, kernel, X).tolist() == [0, 0, 1, 2, 4, -8]


@pytest.mark.parametrize("loop", ["serial", "explicit", "list"])
@pytest.mark.parametrize("bounds", [(-3, 0), (-1, -4, -1)])
def test_a_loop_over_negative_numbers_counts_from_the_end(backend, loop, bounds):
    def body(x, y):
        for i in LOOPS[loop](*bounds):
            y[i] = x[i] + x[0 + i] * 100

    assert run(backend, body, X, zeros(4)) == [0, 2, 4, 8]


@each_size
@pytest.mark.parametrize("start", [0, 1])
def test_a_negative_form_counts_from_the_end_after_any_start(backend, is_dynamic, start):
    def body(x, y, first):
        for i in T.serial(first, 4):
            y[i] = x[-1 - i]

    expected = [0] * start + [8, 4, 2, 1][start:]
    assert run(backend, body, X, zeros(4), start, is_dynamic=is_dynamic) == expected


@each_size
@pytest.mark.parametrize("k", [0, 1, 2, 9])
@pytest.mark.parametrize("dtype", [T.int32, T.uint8, T.uint32, None])
def test_bounds_count_from_the_end_as_pythons_do(backend, is_dynamic, k, dtype):
    def body(x, y, given):
        count = dtype(given) if dtype else k
        T.reduce_sum(x[-count:], y[0])
        T.reduce_sum(x[-8:], y[1])
        T.reduce_sum(x[:-count], y[2])
        y[3] = x[-count]

    expected = [X[-k:].sum(), 15, X[:-k].sum(), X[-k] if k <= 4 else 0]
    assert run(backend, body, X, zeros(4), k, is_dynamic=is_dynamic) == expected


@pytest.mark.parametrize("trips", [1, 32, 64])
def test_a_result_that_is_known_is_still_typed(backend, trips):
    def body(x, y):
        for i in T.Parallel(trips):
            y[i] = (i // 32).astype(T.float32) + (i - i).astype(T.int8) + (i < i).astype(T.int32)

    assert run(backend, body, X, zeros(trips)) == [i // 32 for i in range(trips)]


@pytest.mark.parametrize("loop", ["serial", "explicit", "parallel"])
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_product_wraps_whatever_it_meets_next(backend, loop, is_constant):
    def body(x, y, given):
        key = T.int32(60000) if is_constant else given
        m = key * 40503
        for i in LOOPS[loop](2):
            y[i, 0], y[i, 1], y[i, 2] = T.max(m, i), m + i, key * (i + 40503)

    wrapped = 60000 * 40503 - 2**32
    expected = [[i, wrapped + i, 60000 * (i + 40503)] for i in range(2)]
    assert run(backend, body, X, zeros((2, 3), np.int64), 60000) == expected


@pytest.mark.parametrize("loop", ["serial", "explicit"])
def test_indices_wrap_at_64_bits_and_casts_at_their_own(backend, loop):
    def body(x, y):
        for i in LOOPS[loop](4):
            y[i, 0] = (i * 6364136223846793005 + 1) % 1000
            y[i, 1] = T.cast(i * 2**30, T.int32)
            y[i, 2] = x[T.cast(i + 128, "int8") + 128]

    mixed = np.arange(4) * 6364136223846793005 + 1
    expected = np.transpose([mixed % 1000, (np.arange(4) << 30).astype(np.int32), X])
    assert run(backend, body, X, zeros((4, 3), np.int64)) == expected.tolist()


def test_python_computes_exactly_on_a_static_size(backend):
    def body(x, y):
        y[0] = ((1 << x.shape[0] * 16) - 1).bit_length()

    assert run(backend, body, X, zeros(1)) == [64]


def test_a_narrowed_index_is_not_widened_back(backend):
    def body(lut, y):
        for i in T.Parallel(200):
            y[i] = lut[T.cast(i, "int8") + 128]

    assert run(backend, body, np.arange(400, dtype=np.int32), zeros(200))[130] == 2


@pytest.mark.parametrize("other", ["int8", "int32", "uint8", "uint32"])
def test_an_extent_keeps_its_high_bits_beside_a_narrow_value(backend, other):
    @tilefold.jit
    def kernel(empty, x):
        n = T.dynamic("n")
        empty: T.Tensor((n, 0), T.int8)
        x: T.Tensor(1, other)
        y = T.empty(5, T.int64)
        with T.Kernel(1):
            y[0] = T.if_then_else(x[0] > 0, n - 1, x[0])
            y[1], y[2], y[3], y[4] = T.max(n, x[0]), n // x[0], n % x[0], n > x[0]
        return y

    n = 2**32 + 3
    found = call(backend, kernel, zeros((n, 0), np.int8), np.array([7], other))
    assert found.tolist() == [n - 1, n, n // 7, n % 7, 1]


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
def test_rounding_up_does_not_overflow(backend, dtype):
    def body(x, y):
        for _ in T.serial(T.ceildiv(x[0], 2**28 if dtype != "int64" else 2**60)):
            y[0] += 1
        y[1] = T.ceildiv(x[0], x[0])

    n = {"int32": 2 * 10**9, "uint32": 2**32 - 1, "int64": 2**63 - 1}[dtype]
    assert run(backend, body, np.array([n], dtype), zeros(2)) == [8 + 8 * (dtype == "uint32"), 1]


FUNCTIONS = {
    "product": lambda a, b: a * b,
    "max": T.max,
    "min": T.min,
    "clamp": lambda a, b: T.clamp(a, b, 400),
    "floordiv": T.floordiv,
    "floormod": T.floormod,
    "ceildiv": T.ceildiv,
    "power": lambda a, b: T.pow(a, 2) + b,
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", [T.float8_e4m3fn, T.float32, float])
def test_constants_give_what_run_time_values_do(backend, name, dtype):
    pairs = [(32.0, 32.0), (math.nan, 1.0), (1.0, math.nan), (0.0, -0.0), (-0.0, 0.0), (-7.0, 2.0)]

    def body(x, y):
        for row, (a, b) in enumerate(pairs):
            y[0, row] = FUNCTIONS[name](x[row, 0], x[row, 1])
            y[1, row] = FUNCTIONS[name](dtype(a), dtype(b))

    x = np.array(pairs, T.dtype(dtype).as_numpy())
    found = np.float32(run(backend, body, x, zeros((2, len(pairs)), ml_dtypes.float8_e4m3fn)))
    assert_array_equal(found[0], found[1])
    assert_array_equal(*(np.signbit(np.nan_to_num(row)) for row in found))
    assert name != "product" or found[1, 0] == 448


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_divide_as_in_python(backend, dtype):
    def body(x, y):
        for i in T.Parallel(x.shape[0]):
            y[i, 0], y[i, 1] = x[i, 0] // x[i, 1], x[i, 0] % x[i, 1]

    values = [1.0, 0.1, -0.1, 0.3, 6, -3, 0.0, -0.0, np.inf, -np.inf]
    x = np.array([(a, b) for a in values for b in values], dtype)
    with np.errstate(all="ignore"):
        expected = np.transpose(np.divmod(x[:, 0], x[:, 1]))
    found = np.array(run(backend, body, x, np.zeros_like(x)), dtype)
    assert_array_equal(found, expected)
    assert_array_equal(*(np.signbit(np.nan_to_num(each)) for each in (found, expected)))
    assert dtype is np.float16 or found[1, 0] == 9


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32, np.int64])
def test_shifts_and_divisions_at_the_edges(backend, dtype):
    def body(x, y):
        for i in T.Parallel(x.shape[0]):
            a, b = x[i, 0], x[i, 1]
            y[i, 0], y[i, 1], y[i, 2], y[i, 3] = a << b, a >> b, a // b, a % b

    limits = np.iinfo(dtype)
    values = np.array([limits.min, -1, 1, 7, 8, 31, 32, 64, 100]).astype(dtype)
    x = np.array([(a, b) for a in values for b in values if b], dtype)
    a, b = x.T
    with np.errstate(all="ignore"):
        expected = np.transpose([a << b, a >> b, a // b, a % b])
    assert_array_equal(run(backend, body, x, np.zeros_like(expected)), expected)


def test_an_annotation_converts(backend):
    @T.macro
    def square(value: T.float32):
        return value * value

    def body(x, y):
        a: T.float32 = x[0]
        b: np.int8 = 200
        c: float = x[0]
        d: T.float32
        d = x[0]
        y[0], y[1], y[2], y[3], y[4] = a * a, b, c * c, d * d, square(x[0])

    found = run(backend, body, np.float16([300]), zeros(5, np.float32))
    assert found == [90000, -56, np.inf, 90000, 90000]


@pytest.mark.parametrize("loop", ["serial", "explicit"])
def test_a_choice_has_the_common_type_whoever_makes_it(backend, loop):
    def body(x, y):
        for i in LOOPS[loop](2):
            first = x[0] if i == 0 else T.float32(x[0])
            second = T.if_then_else(i == 0, x[0], 1.0)
            y[i, 0], y[i, 1], y[i, 2] = first * first, second * second, i > 0 and x[0]
            y[i, 3] = x[i if i > 0 else -1] + ~(i > 0)

    found = run(backend, body, np.float16([300, 5]), zeros((2, 4), np.float32))
    assert found == [[90000, 90000, 0, 1], [90000, 1, 1, 5]]


@pytest.mark.parametrize("loop", ["serial", "explicit"])
def test_a_call_that_is_not_chosen_gives_only_its_type(backend, loop):
    def widen(value):
        return T.int64(value)

    @T.macro
    def bump(count: T.Ref):
        count += 1
        return widen(count)

    def body(x, y):
        count = T.alloc_var("int32", 0)
        for i in LOOPS[loop](1):
            y[0] = T.uint32(x[0]) - (7 if i == 0 else widen(x[1]))
            y[1] = T.uint32(x[0]) - (7 if i == 0 else bump(count))
        y[2] = count

    assert run(backend, body, X, zeros(3, np.int64)) == [-6, -6, 0]


@each_size
@pytest.mark.parametrize("allocate", [T.alloc_fragment, T.alloc_shared])
@pytest.mark.parametrize(("dtype", "pad"), [("uint8", -1), ("int32", 0.5), ("float16", -1e30)])
def test_a_pad_has_the_destinations_type(backend, is_dynamic, allocate, dtype, pad):
    def body(x, y, given):
        tile = allocate(6, T.float32)
        T.copy(x[0], tile, pad=pad)
        T.copy(tile, y[0, :])
        T.copy(x[: given + 1], tile, pad=given - 3)
        T.copy(tile, y[1, :])
        T.copy(x[4], y[1, 5], pad=pad)

    pad = float(np.float32(pad))
    found = run(backend, body, X.astype(dtype), zeros((2, 6), np.float32), 2, is_dynamic=is_dynamic)
    assert found == [[1, 2, 4, 8, pad, pad], [1, 2, 4, -1, -1, pad]]


@each_size
def test_views_keep_a_safe_value(backend, is_dynamic):
    def body(x, y):
        earlier = T.reshape(x, (1, x.shape[0]))
        T.annotate_safe_value({x: 9})
        y[0], y[1], y[2] = (
            earlier[1, 0],
            T.reshape(earlier, x.shape)[4],
            T.view(x, None, "uint32")[4],
        )
        T.copy(earlier[0, 3], y[3:5])

    assert run(backend, body, X, zeros(5), is_dynamic=is_dynamic) == [9, 9, 9, 8, 9]


def test_a_safe_value_under_a_condition_is_refused_after_it():
    def body(x, y):
        if x[0] > 5:
            T.annotate_safe_value({x: 9})
        y[0] = x[7]  # here

    with refused("the safe value of this buffer is assigned on line"):
        run("sim", body, X, X)


def test_an_element_keeps_the_value_that_was_read(backend):
    def body(x, y):
        v = y[0]
        y[0] = 50
        T.copy(v, y[1])

    assert run(backend, body, X, X) == [50, 1, 4, 8]


@pytest.mark.parametrize("use", [T.copy, T.reduce_sum, T.cumsum])
def test_an_element_that_is_out_of_date_is_not_read_again(use):
    def body(x, y):
        v = y[0]
        y[0] = 50
        use(v, y[1:2])  # here

    with refused("this element was read before 'Y' was last written"):
        run("sim", body, X, X)


@each_size
def test_single_indices_drop_out_and_may_lie_outside(backend, is_dynamic):
    def body(x, y):
        T.reduce_sum(x[:, 1, :], y[:2, 0, 0])
        T.reduce_sum(x[7, 0, :], y[0, 0, 1])
        T.reduce_sum(x[1, 0, :], y[7, 0, 1])
        T.reduce_sum(x[1, 0, 3 : x[0, 0, 0]], y[1, 0, 1])
        T.cumsum(x[1, 1, :], y[2, 0, 1:4])

    x = np.arange(12, dtype=np.int32).reshape(2, 2, 3)
    found = run(backend, body, x, np.full((3, 1, 4), -1, np.int32), is_dynamic=is_dynamic)
    assert found == [[[12, 0, -1, -1]], [[30, 0, -1, -1]], [[-1, 9, 19, 30]]]


@each_size
@pytest.mark.parametrize("row", [0, -1])
def test_a_row_is_scanned_and_reduced_along_itself(backend, is_dynamic, row):
    def body(x, y):
        T.cumsum(x[row, :], y[0, :])
        T.cummax(x[row, :], y[1, :], dim=0, reverse=True)
        T.reduce_sum(x[:, 1], y[2, 0])
        T.reduce_sum(x[row, :], y[2, 1])
        T.reduce_sum(x[row, :], y[2, 2:3])
        T.reduce_max(x, y[-1, :], dim=0)

    x = np.int32([[1, 2, 4], [8, 32, 16]])
    peaks = np.maximum.accumulate(x[row, ::-1])[::-1]
    expected = [x[row].cumsum(), peaks, [34, x[row].sum(), x[row].sum()], x.max(0)]
    assert_array_equal(run(backend, body, x, zeros((4, 3)), is_dynamic=is_dynamic), expected)


@each_size
@pytest.mark.parametrize("is_constant", [False, True])
def test_the_largest_uint64_is_past_the_end(backend, is_dynamic, is_constant):
    def body(x, y, given):
        far = T.uint64(0 if is_constant else given) - 1
        T.copy(x[far], y[0, :], pad=7)
        T.copy(x[far:], y[1, :], pad=7)
        T.copy(x[:far], y[2, :], pad=7)
        T.copy(x, y[3, far])

    found = run(backend, body, X, zeros((4, 4)), 0, is_dynamic=is_dynamic)
    assert found == [[7] * 4, [7] * 4, X.tolist(), [0] * 4]


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_row_outside_the_buffer_takes_no_results(backend, is_constant):
    def body(x, y, given):
        T.reduce_sum(x, y[5 if is_constant else given, :], dim=0)
        for i in T.serial(-1, 0, -2):
            T.reduce_sum(x[i:, :], y[i % 2, :], dim=0)

    assert run(backend, body, X.reshape(2, 2), zeros((2, 2)), 5) == [[0, 0], [0, 0]]


@pytest.mark.parametrize("is_constant", [False, True])
def test_an_update_stays_one_where_its_old_value_folds_away(backend, is_constant):
    def body(x, y, given):
        zero = 0 if is_constant else given
        tile = T.alloc_fragment(4, T.uint16)
        T.fill(tile, 3)
        for i in T.Parallel(4):
            tile[x[i] & 3] *= zero
        T.copy(tile, y[0, :])
        for i in T.Parallel(4):
            y[1, x[i] & 3] = y[1, x[i] & 3] * zero + i

    with pytest.warns(UserWarning, match="run in order"):
        assert run(backend, body, X, zeros((2, 4)), 0) == [[0, 0, 0, 3], [3, 0, 1, 0]]


@pytest.mark.parametrize("dtype", [T.int8, T.int16, T.int32])
def test_a_fragment_fits_whatever_the_type_of_a_loops_count(backend, dtype):
    def body(x, y, given):
        filled, stored = T.alloc_fragment(33, T.int64), T.alloc_fragment(33, T.int64)
        T.clear(filled)
        T.clear(stored)
        filled[: dtype(given)] = 1
        for i in T.Parallel(dtype(given)):
            stored[i] = 2
        for i in T.Parallel(33):
            y[i] = filled[i] + stored[i]

    assert run(backend, body, X, zeros(33), 4) == [3] * 4 + [0] * 29
