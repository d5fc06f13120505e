"""An argument of 4-bit floats holds what one of float32 would, though neighbours share a byte."""

import ml_dtypes
import numpy as np
import pytest
from tracing import call, refused

import tilefold.language as T

pytestmark = pytest.mark.filterwarnings("ignore:.*run in order")

FLOAT4 = ml_dtypes.float4_e2m1fn
VALUES = np.arange(16, dtype=np.uint8).view(FLOAT4).astype(np.float32)


def pack(values):
    codes = values.astype(FLOAT4).view(np.uint8)
    return codes[..., ::2] | codes[..., 1::2] << 4


def trace(body, shape, dtype=T.float4_e2m1fn):
    macro = T.macro(body)

    @T.prim_func
    def main(x: T.Tensor(shape), y: T.Tensor(shape, dtype), two: T.int32):
        with T.Kernel(1, threads=32):
            macro(x, y, two)

    return main


def check(backend, body, shape=(4, 64)):
    x, expected = np.random.default_rng(0).choice(VALUES, (2, *shape))
    y = pack(expected)
    call(backend, trace(body, shape), x, y, 2)
    call("sim", trace(body, shape, T.float32), x, expected, 2)
    np.testing.assert_array_equal(y, pack(expected))


def shifted(x, y, two):
    for i, j in T.Parallel(4, 62):
        y[i, j + 2] = y[i, j]


def shifted_at_run_time(x, y, two):
    for i, j in T.Parallel(4, 62):
        y[i, j + two] = y[i, j + 1]


def shifted_down(x, y, two):
    for i, j in T.Parallel(3, 64):
        y[i + 1, j] = y[i, j]


def mirrored(x, y, two):
    for i, j in T.Parallel(4, 64):
        y[i, j] = y[i, 63 - j]


def stored_twice(x, y, two):
    for i, j in T.Parallel(4, 32):
        y[i, j] = x[i, j]
        y[i, j + 2] = 6


def read_back(x, y, two):
    for j in T.Parallel(64):
        y[0, j] = x[0, j]
        y[1, j] = -y[0, j]


def within_one_byte(x, y, two):
    for j in T.Parallel(2):
        y[0, j] = y[0, 1 - j]


def filled_after(x, y, two):
    for j in T.Parallel(64):
        y[0, j] = x[0, j]
        if j < 8:
            continue
        T.fill(y[0, 4:12], 3)


def read_through_a_reshape(x, y, two):
    flat = T.reshape(y, 256)
    for j in T.Parallel(64):
        y[1, j] = flat[63 + j]


LOOPS = [shifted, shifted_at_run_time, shifted_down, mirrored, stored_twice, read_back]


@pytest.mark.parametrize("body", [*LOOPS, within_one_byte, filled_after, read_through_a_reshape])
def test_iterations_that_meet_run_in_order(backend, body):
    with pytest.warns(UserWarning, match="run in order"):
        trace(body, (4, 64))
    check(backend, body)


def test_they_fill_an_output_that_starts_undefined(backend):
    @T.prim_func
    def main(x: T.Tensor(6)):
        y = T.empty(8, dtype=T.float4_e2m1fn)
        with T.Kernel(1):
            for j in T.Parallel(6):
                y[j] = x[j]
                y[j + 2] = 6
        return y

    y = call(backend, main, VALUES[:6].copy())
    np.testing.assert_array_equal(y, pack(np.float32([*VALUES[:6], 6, 6])))


def test_they_carry_values_along_a_cleared_output(backend):
    @T.prim_func
    def main(x: T.Tensor(2)):
        y = T.empty(8, dtype=T.float4_e2m1fn)
        with T.Kernel(1):
            T.clear(y)
            T.copy(x, y[0:2])
            for j in T.Parallel(6):
                y[j + 2] = y[j]
        return y

    y = call(backend, main, VALUES[1:3].copy())
    np.testing.assert_array_equal(y, pack(np.tile(VALUES[1:3], 4)))


def negated(x, y, two):
    for i, j in T.Parallel(4, 64):
        y[i, j] = -y[i, j]


def in_halves(x, y, two):
    for i, j in T.Parallel(4, 32):
        y[i, j] = y[i, j + 32]
        y[i, j + 32] = x[i, j]


def reshaped(x, y, two):
    tall = T.reshape(y, (32, 8))
    for i, j in T.Parallel(32, 8):
        tall[i, j] = x[i // 8, i % 8 * 8 + j]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("body", [negated, in_halves, reshaped])
def test_iterations_that_keep_apart_run_together(backend, body):
    check(backend, body)


@pytest.mark.parametrize("width", [64, 1500])
@pytest.mark.parametrize(("source", "dest"), [(0, 2), (2, 0), (1, 2), (3, 2)])
@pytest.mark.parametrize("form", ["static", "dynamic", "by_rows", "reshaped"])
def test_a_copy_may_overlap_itself(backend, form, source, dest, width):
    length = width - 4

    def body(x, y, two):
        if form == "static":
            T.copy(y[:, source : source + length], y[:, dest : dest + length])
        elif form == "dynamic":
            T.copy(y[:, source : source + length - two], y[:, dest : dest + length - two])
        elif form == "by_rows":
            for i in T.Parallel(2):
                T.copy(y[i, source : source + length], y[i, dest : dest + length])
        else:
            T.copy(T.reshape(y, 2 * width)[source : source + length], y[0, dest : dest + length])

    check(backend, body, (2, width))


def test_other_views_give_the_same_bits(backend):
    @T.prim_func
    def main(x: T.Tensor(12, T.float4_e2m1fn), raw: T.Tensor(6, T.uint8)):
        y = T.empty((4, 12))
        with T.Kernel(1):
            tile = T.alloc_shared(12, T.float4_e2m1fn)
            T.copy(raw, T.view(tile, 6, T.uint8))
            for j in T.Parallel(12):
                y[0, j] = T.reshape(x, (4, 3))[j // 3, j % 3]
                y[1, j] = T.view(raw, 12, T.float4_e2m1fn)[j]
                y[2, j] = tile[j]
                y[3, j] = T.view(x, 3, T.uint16)[j // 4] >> j % 4 * 4 & 15
        return y

    values = VALUES[3:15]
    y = call(backend, main, pack(values), pack(values))
    np.testing.assert_array_equal(y, [values, values, values, range(3, 15)])


def nested(x, y, two):
    for i in T.Parallel(4):
        for j in T.Parallel(64):
            y[i, j] = 1  # here


def under_a_condition(x, y, two):
    for j in T.Parallel(64):
        if j < two:
            y[0, j] = 1  # here


def in_reverse(x, y, two):
    for i, j in T.Parallel(4, 64):
        y[3 - i, j] = 1  # here


def of_run_time_length(x, y, two):
    for j in T.Parallel(two):
        y[0, j] = 1  # here


def in_order_at_an_odd_index(x, y, two):
    for j in T.Parallel(8):  # here
        y[0, j + 1] = y[0, j]


def overlapping_at_an_odd_index(x, y, two):
    T.copy(y[0, 0:8], y[0, 1:9])  # here


def in_rows_of_odd_length(x, y, two):
    for j in T.Parallel(256):
        T.reshape(y, (256, 1))[j, 0] = 1  # here


REFUSALS = {
    nested: "in a single T.Parallel, such as T.Parallel(m, n)",
    under_a_condition: "not in a branch or an inner loop",
    in_reverse: "neither scaled nor reversed",
    of_run_time_length: "whose extents are known at compile time",
    in_order_at_an_odd_index: "must have even ends",
    overlapping_at_an_odd_index: "must have even ends",
    in_rows_of_odd_length: "so it can only be read",
}


@pytest.mark.parametrize("body", REFUSALS)
def test_a_refusal_gives_the_rule_that_is_broken(body):
    with refused(REFUSALS[body]):
        trace(body, (4, 64))
