"""Updates whose indices divide those of `T.Parallel` by constants."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilefold.language as T
from arrays import integers, run

SPACES = {"global": None, "shared": T.alloc_shared, "fragment": T.alloc_fragment}
KINDS = {
    "sum": (lambda a, b: a + b, np.add),
    "max": (T.max, np.maximum),
    "absmax": (lambda a, b: T.max(a, T.abs(b)), np.maximum),
}


def combine(kind, start, place, values):
    """What the loop gives in NumPy. An index outside the buffer updates nothing."""
    *place, values = np.broadcast_arrays(*place, values)
    inside = np.all([(at >= 0) & (at < n) for at, n in zip(place, start.shape, strict=True)], 0)
    result, values = start.astype(np.float64), values[inside].astype(np.float64)
    values = np.abs(values) if kind == "absmax" else values
    KINDS[kind][1].at(result, tuple(at[inside] for at in place), values)
    return result


def hold(array, space):
    if not SPACES[space]:
        return array
    tile = SPACES[space](array.shape, array.dtype)
    T.copy(array, tile)
    return tile


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_blocks_of_a_fragment_are_reduced_in_registers(backend, seed):
    pick = random.Random(seed).choice
    dtype, width = pick([("bfloat16", 8), ("float32", 4)])
    a, b, kind = pick([32, 64, 128]), pick([32, 64, 128]), pick(["max", "absmax"])
    rows, columns = a * pick([1, 2]), pick([size for size in (64, 128) if size >= b])
    c = 128 * width // columns
    shape = rows // a, columns // b, c * b // width

    def place(i, j):
        return i // a, j // b, (i % c * b + j % b) // width

    def get_thread(i, j):
        return (i * columns + j) // width % 128

    @T.prim_func
    def main(x: T.Tensor((rows, columns), dtype), y: T.Tensor(shape, dtype)):
        with T.Kernel(1, threads=128):
            tile, peaks = T.alloc_fragment((rows, columns), dtype), hold(y, "fragment")
            if seed % 2:
                T.annotate_layout({tile: T.Fragment(tile.shape, forward_thread_fn=get_thread)})
            T.copy(x, tile)
            for i, j in T.Parallel(rows, columns):
                peaks[place(i, j)] = KINDS[kind][0](peaks[place(i, j)], tile[i, j])
            T.copy(peaks, y)

    rng, element = np.random.default_rng(seed), T.dtype(dtype).as_numpy()
    x, y = (rng.normal(size=size).astype(element) for size in ((rows, columns), shape))
    expected = combine(kind, y, place(*np.indices(x.shape)), x)
    kernel = run(main, backend, x, y)
    assert_array_equal(y.astype(np.float64), expected)
    assert '_shared"' not in kernel.get_mlir()


def draw_place(pick):
    a, b, c, v = (pick([1, 2, 2, 3, 4, 4, 6, 8]) for _ in range(4))
    shift = pick([0, 0, 0, 1, 5, -2])
    return pick(
        [
            lambda i, j: (i // a, j // b, (i % c * b + j % b) // v),
            lambda i, j: (i // a, (j + shift) // b, 0),
            lambda i, j: (i % a, j // (b * v), j % b),
            lambda i, j: (0, (j + shift) // b % c, i // a // v),
            lambda i, j: (j % (b * v) // v, 1, i % a * c + j % c),
            lambda i, j: (0, (i * 24 + j) // (b * v), (i * 24 + j) % v),
            lambda i, j: (i // a + j // b, j % c, 0),
            lambda i, j: (i // a * 2 + j % b * 3, i // a, 0),
            lambda i, j: (c - i // a + shift, (j * v + shift) % (b * v), 0),
            lambda i, j: (i, (23 - j) // b, j % c),
            lambda i, j: (i, j, 0),
            lambda i, j: (0, i * 22 + j, 0),
            lambda i, j: (0, j, i % a),
        ]
    )


@pytest.mark.filterwarnings("ignore:.*so they run in order", "ignore:.*are dropped")
@pytest.mark.parametrize("seed", range(60))
def test_any_divisors_give_numpys_values(backend, seed):
    pick = random.Random(seed).choice
    rows, columns = pick([1, 7, 8, 12, 16]), pick([8, 16, 22, 24, 48])
    places, kinds = [draw_place(pick) for _ in range(2)], [pick(list(KINDS)) for _ in range(2)]
    spaces = [pick(["fragment", *SPACES]) for _ in range(3)]
    dtype, count, threads = pick(["int32", "float32"]), pick([1, 1, 2]), pick([32, 64, 96])
    is_guarded, is_dynamic, is_nested = (pick([False, False, True]) for _ in range(3))
    trips, shape = pick([1, 1, 3]), (pick([8, 12]), pick([12, 24]), pick([4, 8, 12]))

    @T.macro
    def step(tile, totals, i, j):
        if not is_guarded or tile[i, j] % 3 != 0:
            for n in T.unroll(count, explicit=True):
                total, at = totals[n], places[n](i, j)
                total[at] = KINDS[kinds[n]][0](total[at], tile[i, j])
        tile[i, j] += 1

    @T.prim_func
    def main(
        x: T.Tensor((rows, columns), dtype),
        y: T.Tensor(shape, dtype),
        z: T.Tensor(shape, dtype),
        length: T.int32,
    ):
        with T.Kernel(1, threads=threads):
            tile, *totals = map(hold, (x, y, z), spaces)
            stop = T.min(length, columns) if is_dynamic else columns
            for _ in T.serial(trips):
                if is_nested:
                    for i in T.Parallel(rows):
                        for j in T.Parallel(stop):
                            step(tile, totals, i, j)
                else:
                    for i, j in T.Parallel(rows, stop):
                        step(tile, totals, i, j)
            for source, dest in zip((tile, *totals), (x, y, z), strict=True):
                if source is not dest:
                    T.copy(source, dest)

    length = columns - 3 * is_dynamic
    x = integers((rows, columns), dtype, -50, 50)
    outputs = [integers(shape, dtype, -60, 10) for _ in range(2)]
    values, expected = x.copy(), [each.copy() for each in outputs]
    for _ in range(trips):
        i, j = np.nonzero((values[:, :length] % 3 != 0) | (not is_guarded))
        for n in range(count):
            expected[n] = combine(kinds[n], expected[n], places[n](i, j), values[i, j])
        values[:, :length] += 1
    run(main, backend, x, *outputs, length)
    assert_array_equal(x, values)
    assert_array_equal(outputs, expected)


@pytest.mark.filterwarnings("error")
def test_blocks_of_the_grid_share_the_outputs(backend):
    @T.prim_func
    def main(x: T.Tensor((3, 12, 20), "int32"), y: T.Tensor((3, 4), "int32")):
        with T.Kernel(3) as block:
            for i, j in T.Parallel(12, 20):
                y[i // 4, j % 8 // 2] += x[block, i, j]

    x, y = integers((3, 12, 20), np.int32), integers((3, 4), np.int32)
    _, i, j = np.indices(x.shape)
    expected = combine("sum", y, (i // 4, j % 8 // 2), x)
    run(main, backend, x, y)
    assert_array_equal(y, expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_magnitude_is_not_rounded_on_its_way_to_float32(backend, dtype):
    @T.prim_func
    def main(x: T.Tensor(2**16, dtype), y: T.Tensor(2**16, "float32")):
        with T.Kernel(256) as block:
            for i in T.Parallel(256):
                y[block * 256 + i] = T.abs(x[block * 256 + i])

    x = np.arange(2**16, dtype=np.uint16).view(T.dtype(dtype).as_numpy())
    y = np.zeros(x.shape, np.float32)
    assert "arith.truncf" not in run(main, backend, x, y).get_mlir()
    assert_array_equal(y, np.abs(x.astype(np.float32)))


@pytest.mark.filterwarnings("error")
def test_more_outputs_than_registers_hold(backend):
    @T.prim_func
    def main(x: T.Tensor((512, 512), "float32"), y: T.Tensor((256, 256), "float32")):
        with T.Kernel(1, threads=32):
            for i, j in T.Parallel(512, 512):
                y[i // 2, j // 2] += x[i, j]

    x, y = integers((512, 512), np.float32), np.zeros((256, 256), np.float32)
    run(main, backend, x, y)
    assert_array_equal(y, x.reshape(256, 2, 256, 2).sum((1, 3)))


CHOICES = {
    "clamped": lambda i, j, key, low: (i % 2, low(2, j // 4)),
    "by data": lambda i, j, key, low: (i, key),
    "both by data": lambda i, j, key, low: (key // 2, key),
    "a sum of quotients": lambda i, j, key, low: (1, i // 2 + j // 8),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("space", ["shared", "fragment"])
@pytest.mark.parametrize("name", CHOICES)
def test_any_index_into_a_few_floats_is_a_reduction(backend, name, space, kind):
    @T.prim_func
    def main(x: T.Tensor((4, 24)), keys: T.Tensor((4, 24), "int32"), y: T.Tensor((4, 4))):
        with T.Kernel(1, threads=64):
            totals = hold(y, space)
            for i, j in T.Parallel(4, 24):
                place = CHOICES[name](i, j, keys[i, j], T.min)
                totals[place] = KINDS[kind][0](totals[place], x[i, j])
            T.copy(totals, y)

    x, y = integers((4, 24), np.float32), integers((4, 4), np.float32)
    keys = np.random.default_rng(0).integers(-1, 6, x.shape, np.int32)
    expected = combine(kind, y, CHOICES[name](*np.indices(x.shape), keys, np.minimum), x)
    assert "tile.rmw" not in run(main, backend, x, keys, y).get_mlir()
    assert_array_equal(y, expected)


@pytest.mark.parametrize("kind", ["sum", "max"])
@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("by_index", [False, True])
def test_an_element_that_nothing_updates_keeps_its_bits(backend, by_index, space, kind):
    @T.prim_func
    def main(x: T.Tensor((4, 32)), keys: T.Tensor(4, "int32"), y: T.Tensor(4)):
        with T.Kernel(1, threads=32):
            totals = hold(y, space)
            for i, j in T.Parallel(4, 32):
                if by_index or keys[i] == i:
                    place = keys[i] if by_index else i
                    totals[place] = KINDS[kind][0](totals[place], x[i, j])
            if space != "global":
                T.copy(totals, y)

    y = np.float32([np.nan, 1, -0.0, 2])
    run(main, backend, np.full((4, 32), 3, np.float32), np.int32([9, 1, 9, 3]), y)
    assert np.isnan(y[0])
    assert (
        y[1:].tobytes() == np.float32([97, -0.0, 98] if kind == "sum" else [3, -0.0, 3]).tobytes()
    )
