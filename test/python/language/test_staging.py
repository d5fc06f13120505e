"""Fragments that stay in registers however they are indexed, and room for those that cannot."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tracing import call

import tilefold
import tilefold.language as T
from arrays import integers

pytestmark = pytest.mark.filterwarnings("error")


def get_shared_bytes(kernel):
    (launch,) = tilefold.compile(kernel).report()["kernels"]
    return launch["shared_bytes"]


def check(backend, body, expect, shape=(16, 128), threads=128):
    """`body(tile, result)` takes two fragments of that shape, and needs no shared memory."""
    macro = T.macro(body)

    @T.prim_func
    def kernel(x: T.Tensor(shape), y: T.Tensor(shape)):
        with T.Kernel(1, threads=threads):
            tile, result = T.alloc_fragment(shape, T.float32), T.alloc_fragment(shape, T.float32)
            T.copy(x, tile)
            macro(tile, result)
            T.copy(result, y)

    x, y = integers(shape, np.float32), np.zeros(shape, np.float32)
    call(backend, kernel, x, y)
    assert_array_equal(y, expect(x))
    assert get_shared_bytes(kernel) == 0


@pytest.mark.parametrize("shape", [(4, 1024), (3, 100), (2, 32768)])
def test_a_serial_loop_over_rows(backend, shape):
    def body(tile, result):
        for row in T.serial(tile.shape[0]):
            for j in T.Parallel(tile.shape[1]):
                result[row, j] = tile[row, j] + row

    check(backend, body, lambda x: x + np.arange(len(x))[:, None], shape, threads=512)


def test_each_row_reads_the_one_before(backend):
    def body(tile, result):
        T.copy(tile, result)
        for row in T.serial(15):
            for j in T.Parallel(128):
                result[row + 1, j] += result[row, j]

    check(backend, body, lambda x: x.cumsum(0))


def test_digits_of_parallel_and_of_serial_indices(backend):
    def body(tile, result):
        for member in T.serial(4):
            for group, j in T.Parallel(4, 128):
                result[group * 4 + member, j] = tile[group * 4 + member, j] * member + group

    rows = np.arange(16)[:, None]
    check(backend, body, lambda x: x * (rows % 4) + rows // 4)


def test_neighbours_change_places(backend):
    def body(tile, result):
        for i, pair in T.Parallel(16, 64):
            result[i, 2 * pair], result[i, 2 * pair + 1] = tile[i, 2 * pair + 1], tile[i, 2 * pair]

    check(backend, body, lambda x: x.reshape(16, 64, 2)[..., ::-1].reshape(16, 128))


@pytest.mark.parametrize("size", [2, 32, 64])
def test_each_group_reads_its_own_scale(backend, size):
    def body(tile, result):
        peaks = T.alloc_fragment((16, 128 // size), T.float32)
        T.reduce_max(T.reshape(tile, (16, 128 // size, size)), peaks)
        for i, j in T.Parallel(16, 128):
            result[i, j] = tile[i, j] - peaks[i, j // size] + j

    def expect(x):
        return x - x.reshape(16, -1, size).max(-1).repeat(size, 1) + np.arange(128)

    check(backend, body, expect)


def test_each_row_reads_all_of_its_group(backend):
    def body(tile, result):
        T.clear(result)
        groups = T.reshape(tile, (4, 4, 128))
        for i, j in T.Parallel(16, 128):
            for member in T.serial(4):
                result[i, j] += groups[i // 4, member, j] * (i + member)

    def expect(x):
        weights = np.arange(16)[:, None] + np.arange(4)
        return np.einsum("imj,im->ij", x.reshape(4, 4, 128).repeat(4, 0), weights)

    check(backend, body, expect, threads=32)


def make_crowded(carried):
    """Its own buffers leave no room for the 32 KB that the reversal goes through."""
    shape = (64, 128)

    @T.prim_func
    def kernel(x: T.Tensor((3, *shape)), y: T.Tensor((3, *shape))):
        with T.Kernel(1, threads=256):
            buffers = [T.alloc_shared(shape, T.float32) for _ in range(7)]
            tile, flipped = T.alloc_fragment(shape, T.float32), T.alloc_fragment(shape, T.float32)
            for each in buffers[:carried]:
                T.clear(each)
            for step in T.serial(3):
                for number, each in enumerate(buffers):
                    for i, j in T.Parallel(*shape):
                        each[i, j] = x[step, i, j] + (each[i, j] if number < carried else number)
                for i, j in T.Parallel(*shape):
                    tile[i, j] = sum(each[63 - i, j] for each in buffers)
                for i, j in T.Parallel(*shape):
                    flipped[i, j] = tile[63 - i, 127 - j]
                T.copy(flipped, y[step, :, :])

    return kernel


@pytest.mark.parametrize("carried", [0, 6])
def test_staging_takes_the_memory_of_a_buffer_that_each_trip_overwrites(backend, carried):
    x, y = integers((3, 64, 128), np.float32), np.zeros((3, 64, 128), np.float32)
    call(backend, make_crowded(carried), x, y)
    expected = carried * x.cumsum(0) + (7 - carried) * x + sum(range(carried, 7))
    assert_array_equal(y, expected[..., ::-1])


def test_but_not_of_one_that_a_later_trip_reads():
    with pytest.raises(tilefold.CompileError, match="a block needs 262144 bytes"):
        tilefold.compile(make_crowded(7))


@pytest.mark.parametrize("change", [None, "tile", "fragment", "past the end"])
def test_a_fragment_is_read_again_from_the_tile_that_it_copies(backend, change):
    shift = int(change == "past the end")
    by_rows = T.Fragment((32, 32), forward_fn=lambda i, j: (i, j))

    @T.prim_func
    def kernel(x: T.Tensor((32, 40), T.float16), y: T.Tensor((32, 32))):
        with T.Kernel(1, threads=32):
            tile = T.alloc_shared((32, 40), T.float16)
            halves, held = (T.alloc_fragment((32, 32), each) for each in (T.float16, T.float32))
            turned = T.alloc_fragment((32, 32), T.float32)
            T.annotate_layout({held: by_rows, turned: by_rows})
            T.copy(x, tile)
            T.copy(tile[0, 4], halves)
            T.copy(halves, held)
            if change == "tile":
                T.clear(tile)
            if change == "fragment":
                for i, j in T.Parallel(32, 32):
                    held[i, j] += 1
            for i, j in T.Parallel(32, 32):
                turned[i, j] = held[i, j] + held[j, i + shift]
            T.copy(turned, y)

    x, y = np.arange(32 * 40, dtype=np.float16).reshape(32, 40), np.zeros((32, 32), np.float32)
    held = x[:, 4:36].astype(np.float32) + (change == "fragment")
    call(backend, kernel, x, y)
    np.testing.assert_array_equal(y, held + np.pad(held, ((0, 0), (0, 1)))[:, shift:][:, :32].T)
    assert ("held_shared" in tilefold.compile(kernel).get_kernel_source()) == bool(change)


def test_a_tile_is_not_kept_for_reading_again_while_another_needs_its_room(backend):
    @T.prim_func
    def kernel(x: T.Tensor((192, 64)), y: T.Tensor((64, 64)), z: T.Tensor((192, 64))):
        with T.Kernel(1, threads=256):
            tile, large = T.alloc_shared((64, 64), T.float32), T.alloc_shared((192, 64), T.float32)
            held = T.alloc_fragment((64, 64), T.float32)
            T.copy(x[0, 0], tile)
            T.copy(tile, held)
            T.copy(x, large)
            T.copy(large, z)
            for i, j in T.Parallel(64, 64):
                y[i, j] = held[i, j] + held[j, i]

    x = integers((192, 64), np.float32)
    y, z = np.zeros_like(x[:64]), np.zeros_like(x)
    call(backend, kernel, x, y, z)
    assert_array_equal(y, x[:64] + x[:64].T)
    assert f"tile.shared_bytes = {z.nbytes} " in tilefold.compile(kernel).get_mlir()
