"""Fusions with slots, under schedules whose small tiles reach every border."""

import itertools

import numpy as np
import pytest
from fusion_text import each_of
from numpy.testing import assert_array_equal

import tilefold
from arrays import assert_guards_intact, guarded, guarded_copy, integers, on_backend
from orders import argsort, take_first

X, Y = "memref<?x?xi32>", "memref<?x?xi64>"


def compile_fusion(backend, body, schedule, bound=0):
    """Over rows `%i` of `x`, its columns `%j` and those of `y`, `%s`. `%e` is an element."""
    text = f"""
    func.func @f(%x: {X} {{tile.dims = ["m", "n"], tile.extent_bounds = array<i64: 0, {bound}>}},
                 %offsets: memref<?xi64>, %y: {Y} {{tile.dims = ["m", "k"]}}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %m = memref.dim %x, %c0 : {X}
      %n = memref.dim %x, %c1 : {X}
      %k = memref.dim %y, %c1 : {Y}
      tile.fusion (%i, %s, %j) in (%m, %k, %n) {{
        %e = tile.load %x[%i, %j] : {X}
        {body}
        tile.store %result, %y[%i, %s] : {Y}
      }} {{tile.schedule = #tile.schedule<{schedule}, threads = 32>}}
      return
    }}"""
    kernel = tilefold.compile(text, backend=backend)

    def call(x, offsets, count):
        y = guarded((len(x), count), np.int64)
        with on_backend(backend, guarded_copy(x), guarded_copy(np.int64(offsets)), y) as moved:
            kernel(*moved)
        assert_guards_intact(y)
        return y

    return call


SUM = "%result = tile.segment sum %e dim 2 by %offsets[%s] : memref<?xi64>, i32 -> i64"
SEGMENTED = {
    "looped": "looped, tile = [2, 1, 4]",
    "single elements": "split, tile = [1, 1, 1], split = 2, most_blocks = 9",
    "a tile a part": "split, tile = [2, 1, 4], split = 2, most_blocks = 99",
    "long parts": "split, tile = [4, 1, 3], split = 2, most_blocks = 3",
}


@each_of(SEGMENTED)
def test_segments(backend, schedule):
    call, rng = compile_fusion(backend, SUM, schedule), np.random.default_rng(0)
    for length, count in itertools.product([0, 1, 12, 25], [0, 1, 3, 7, 90]):
        for _ in range(3):
            x, offsets = (
                integers((3, length), np.int32),
                np.sort(rng.integers(0, length + 1, count + 1)),
            )
            totals = np.pad(x, [(0, 0), (1, 0)]).cumsum(1)
            assert_array_equal(call(x, offsets, count), np.diff(totals[:, offsets]))


@each_of(SEGMENTED)
def test_any_bad_offset_is_found(schedule):
    call, rng = compile_fusion("sim", SUM, schedule), np.random.default_rng(0)
    for count in [1, 4, 70, 200] * 25:
        offsets = np.sort(rng.integers(0, 26, count + 1))
        where = rng.integers(count + 1, size=rng.choice([1, 1, count]))
        offsets[where] = rng.integers(-3, 29, len(where))
        if np.any(np.diff(np.r_[0, offsets, 25]) < 0):
            with pytest.raises(tilefold.DeviceAssertionError, match="offsets must"):
                call(integers((3, 25), np.int32), offsets, count)


def test_a_result_for_each_segment():
    with pytest.raises(ValueError, match="one more offset than there are segments"):
        compile_fusion("sim", SUM, SEGMENTED["looped"])(integers((1, 5), np.int32), [0, 2, 5], 3)


SELECT = "%value, %result = tile.select %s of %e dim 2 descending : i32 -> i32, i64"
SELECTING = {
    "persistent": "persistent, tile = [2, 1, 100]",
    "radix select": "radix_select, tile = [1, 1, 8]",
    "in parts": "radix_select, tile = [1, 1, 8], split = 2, most_blocks = 15, bundle = 4",
    "merge sort": "merge_sort, tile = [1, 1, 7]",
}


@each_of(SELECTING)
def test_selection(backend, schedule):
    call = compile_fusion(backend, SELECT, schedule, bound=100)
    for length in [0, 1, 7, 8, 14, 15, 28, 29, 57, 100]:
        for k in {0, 1, 3, length // 2, length} & {*range(length + 1)}:
            x = integers((3, length), np.int32, seed=k)
            assert_array_equal(call(x, [0], k), take_first(x, k, descending=True)[1])
    with pytest.raises(ValueError, match="k is larger than the length of a row"):
        call(integers((1, 5), np.int32), [0], 6)


@pytest.mark.parametrize(
    ("body", "schedule", "message"),
    [
        (SUM, "persistent, tile = [1, 1, 100]", "segments need 'looped', or 'split'"),
        (SUM, "looped, tile = [1, 2, 8]", "the tile has 1 for the slots"),
        (SELECT, "looped, tile = [1, 1, 8]", "a selection needs 'persistent'"),
        (SELECT, "persistent, tile = [1, 1, 8]", "the tile must span rows that stay on chip"),
        (SELECT, "merge_sort, tile = [2, 1, 8]", "and have one row otherwise"),
    ],
)
def test_a_schedule_that_does_not_fit(body, schedule, message):
    with pytest.raises(tilefold.CompileError, match=message):
        compile_fusion("sim", body, schedule, bound=100)


def test_a_cutoff_is_the_kth_largest(backend):
    text = """
    func.func @f(%x: memref<5x40xi8>, %counts: memref<5xi64>, %y: memref<5xi64>) {
      tile.fusion (%i, %j) in (5, 40) {
        %e = tile.load %x[%i, %j] : memref<5x40xi8>
        %k = tile.load %counts[%i] : memref<5xi64>
        %value, %position = tile.cutoff %e at %k dim 1 : i8, i64 -> i8, i64
        tile.store %position, %y[%i] : memref<5xi64>
      }
      return
    }"""
    x, counts, y = integers((5, 40), np.int8), np.array([-3, 1, 17, 40, 99]), np.zeros(5, np.int64)
    with on_backend(backend, x, counts, y) as moved:
        tilefold.compile(text, backend=backend)(*moved)
    assert_array_equal(y, argsort(x, descending=True)[range(5), [0, 0, 16, 39, 39]])
