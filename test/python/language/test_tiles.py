"""Copies, slices, views and layouts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tracing import call, refused, run

import tilefold
import tilefold.language as T
from arrays import assert_guards_intact, evaluate, guarded_copy, integers

each_scope = pytest.mark.parametrize(
    "allocate", [T.alloc_fragment, T.alloc_shared], ids=["fragment", "shared"]
)


@each_scope
@pytest.mark.parametrize("by_origin", [True, False])
@pytest.mark.parametrize("is_dynamic", [True, False])
def test_ragged_tiles(backend, allocate, by_origin, is_dynamic):
    M, N = T.dynamic("M N") if is_dynamic else (7, 50)

    @T.prim_func
    def kernel(
        x: T.Tensor((M, N), T.float16), y: T.Tensor((M, N), T.int32), padded: T.Tensor((8, 64))
    ):
        with T.Kernel(T.ceildiv(M, 4), T.ceildiv(N, 32)) as (bx, by):
            tile = allocate((4, 32), T.float32)
            place = (
                (bx * 4, by * 32)
                if by_origin
                else np.s_[bx * 4 : (bx + 1) * 4, by * 32 : by * 32 + 32]
            )
            T.copy(x[place], tile, pad=-1)
            T.copy(tile, y[place])
            T.copy(tile, padded[place])

    assert kernel.to_mlir().count("tile.copy") == 3
    x, y = integers((7, 50), np.float16), guarded_copy(np.zeros((7, 50), np.int32))
    padded = np.zeros((8, 64), np.float32)
    call(backend, kernel, x, y, padded)
    assert_array_equal(y, x)
    assert_guards_intact(y)
    assert_array_equal(padded, np.pad(x, [(0, 1), (0, 14)], constant_values=-1))


@pytest.mark.parametrize(
    ("source", "dest"),
    [
        (np.s_[1, :, 2, :], np.s_[0, :, :, 3]),
        (np.s_[:, 1, 1, 1], np.s_[1, 2, 0:4, 0]),
        (np.s_[1:3, 0, 1:4, 2], np.s_[0, 0, 2:4, 0:3]),
        (np.s_[2, 3, 1:, :], np.s_[1, 1, :3, :]),
        (np.s_[-1, ..., -2], np.s_[..., 0, 0]),
        (np.s_[1, 2, 3, 0], np.s_[0, 0, 0, 1]),
    ],
)
def test_slices_pair_as_in_numpy(backend, source, dest):
    @T.prim_func
    def kernel(x: T.Tensor((4, 4, 4, 4)), y: T.Tensor((4, 4, 4, 4))):
        with T.Kernel(1):
            T.copy(x[source], y[dest])

    x, y = integers((4, 4, 4, 4), low=1, high=999), np.zeros((4, 4, 4, 4), np.float32)
    expected = y.copy()
    expected[dest] = x[source]
    call(backend, kernel, x, y)
    assert_array_equal(y, expected)


@each_scope
def test_slices_of_run_time_length(backend, allocate):
    @T.prim_func
    def kernel(
        packed: T.Tensor(9), starts: T.Tensor(5, T.int32), rows: T.Tensor((4, 8)), back: T.Tensor(9)
    ):
        with T.Kernel(4) as row:
            tile = allocate(8, T.float32)
            span = slice(starts[row], starts[row + 1])
            T.copy(packed[span], tile, pad=-1)
            rows[row, :] = tile
            back[span] = tile

    packed, starts = np.arange(9, dtype=np.float32), np.int32([0, 2, 2, 8, 9])
    rows, back = np.zeros((4, 8), np.float32), np.zeros(9, np.float32)
    call(backend, kernel, packed, starts, rows, back)
    pieces = np.split(packed, starts[1:-1])
    assert_array_equal(
        rows, [np.pad(each, (0, 8 - len(each)), constant_values=-1) for each in pieces]
    )
    assert_array_equal(back, packed)


def test_a_slice_at_a_loaded_offset_has_a_static_length():
    @T.prim_func
    def kernel(x: T.Tensor(64), starts: T.Tensor(2, T.int32)):
        with T.Kernel(2) as b:
            assert x[starts[b] * 2 : (starts[b] + 4) * 2].shape == (8,)
            T.copy(x[starts[b] : starts[b] + 8], T.alloc_fragment(8, T.float32))

    assert "tile.copy" in kernel.to_mlir()


def test_fills(backend):
    @T.prim_func
    def kernel(out: T.Tensor((3, 10), T.int32)):
        with T.Kernel(1):
            tile = T.alloc_fragment((3, 10), T.int32)
            T.fill(tile, 7)
            T.clear(tile[1, 2:5])
            tile[2, 9] = 1
            T.copy(tile, out)
            out[0, 8:20] = -1

    out, expected = guarded_copy(np.zeros((3, 10), np.int32)), np.full((3, 10), 7)
    expected[1, 2:5], expected[2, 9], expected[0, 8:] = 0, 1, -1
    call(backend, kernel, out)
    assert_array_equal(out, expected)
    assert_guards_intact(out)


def test_each_thread_copies_for_itself(backend):
    @T.prim_func
    def kernel(x: T.Tensor((32, 4)), y: T.Tensor((4, 32)), z: T.Tensor((32, 4))):
        with T.Kernel(1, threads=32):
            me, mine = T.get_thread_binding(), T.alloc_local(4, T.float32)
            T.copy(x[me, 0], mine)
            T.copy(mine, y[:, me])
            for i in T.Parallel(32):
                T.copy(x[31 - i, :], z[i, :])

    x, y, z = integers((32, 4)), np.zeros((4, 32), np.float32), np.zeros((32, 4), np.float32)
    call(backend, kernel, x, y, z)
    assert_array_equal(y, x.T)
    assert_array_equal(z, x[::-1])


def test_safe_value(backend):
    @T.prim_func
    def kernel(x: T.Tensor(3), y: T.Tensor(5)):
        with T.Kernel(1):
            T.annotate_safe_value({x: 9})
            for i in T.parallel(-1, 4):
                y[i + 1] = x[i]

    y = np.zeros(5, np.float32)
    call(backend, kernel, np.float32([1, 2, 3]), y)
    assert y.tolist() == [9, 1, 2, 3, 9]


def test_only_a_negative_form_counts_from_the_end(backend):
    @T.prim_func
    def kernel(x: T.Tensor(3), y: T.Tensor(3)):
        with T.Kernel(1) as i:
            y[0], y[1], y[2] = x[-2], x[-1 - i], x[i - 1]

    y = np.ones(3, np.float32)
    call(backend, kernel, np.float32([1, 2, 3]), y)
    assert y.tolist() == [2, 3, 0]


def test_any_of_and_all_of(backend):
    @T.prim_func
    def kernel(mask: T.Tensor((3, 2), T.bool), y: T.Tensor(3, T.int32)):
        with T.Kernel(3) as row:
            y[row] = T.any_of(mask[row, :]) * 10 + T.all_of(mask[row, :])

    y = np.ones(3, np.int32)
    call(backend, kernel, np.bool_([[0, 0], [0, 1], [1, 1]]), y)
    assert y.tolist() == [0, 10, 11]


@pytest.mark.parametrize("name", [T.const, T.dynamic])
def test_strided_tensors(backend, name):
    @tilefold.jit
    def gather(x):
        rows, pitch, step = name("rows, pitch, step")
        x: T.StridedTensor((rows, 5), (pitch, step), T.float32)
        y = T.empty((rows, 6))
        with T.Kernel(rows) as row:
            T.copy(x[row, :], y[row, :5])
            T.reduce_sum(x[row, :], y[row, 5])
            y[row, 0] = pitch * 100 + step
        return y

    x = integers((4, 20))[::2, 1:16:3]
    expected = np.column_stack([np.full(2, 4003), x[:, 1:], x.sum(1)])
    assert_array_equal(call(backend, gather, x), expected)


@each_scope
def test_reshape(backend, allocate):
    @T.prim_func
    def kernel(x: T.Tensor(768), y: T.Tensor(6)):
        matrix = T.reshape(x, (2, 384))
        with T.Kernel(1):
            tile, sums = allocate((2, 384), T.float32), allocate((2, 3), T.float32)
            T.copy(matrix, tile)
            T.reduce_sum(T.reshape(tile, (2, 3, 128)), sums)
            T.copy(T.view(sums, 6), y)

    x, y = integers(768), np.zeros(6, np.float32)
    call(backend, kernel, x, y)
    assert_array_equal(y, x.reshape(6, 128).sum(1))


def test_reshape_with_run_time_extents(backend):
    @tilefold.jit
    def transpose_pairs(x):
        n = T.dynamic("n")
        x: T.Tensor((n, 6))
        y = T.empty((n, 6))
        with T.Kernel(1):
            pairs, halves = T.reshape(x, (n * 3, 2)), T.reshape(y, (2, n * 3))
            for i, j in T.Parallel(n * 3 + 1, 2):
                halves[j, i] = pairs[i, j]
        return y

    x = integers((5, 6))
    assert_array_equal(call(backend, transpose_pairs, x), x.reshape(-1, 2).T.reshape(5, 6))


def test_reduce_a_reshape_with_run_time_extents(backend):
    @tilefold.jit
    def sum_columns(x):
        m, n = T.dynamic("m, n")
        x: T.Tensor((m, n, 4))
        y = T.empty(2)
        with T.Kernel(2) as column:
            pairs = T.reshape(T.reshape(x, m * n * 4), (2 * n * m, 2))
            T.reduce_sum(pairs[:, column], y[column], dim=0)
        return y

    x = integers((3, 5, 4))
    assert_array_equal(call(backend, sum_columns, x), x.reshape(-1, 2).sum(0))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int32", "int64"])
def test_view_as_another_type(backend, dtype):
    x = integers((3, 8))
    expected = x.view(dtype)

    @T.prim_func
    def read(x: T.Tensor((3, 8)), y: T.Tensor(expected.shape, dtype)):
        with T.Kernel(1):
            T.copy(T.view(x, expected.shape, dtype), y)

    y = np.zeros_like(expected)
    call(backend, read, x, y)
    assert y.tobytes() == x.tobytes()


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_write_through_a_view(backend, dtype):
    y = np.zeros((3, 8), np.float32)
    x = integers((3, 8)).view(dtype)

    @T.prim_func
    def write(A: T.Tensor(x.shape, dtype), B: T.Tensor((3, 8))):
        with T.Kernel(1):
            T.copy(A, T.view(B, x.shape, dtype))

    call(backend, write, x, y)
    assert y.tobytes() == x.tobytes()


def sum_rows_in_layout(**layout):
    @T.prim_func
    def kernel(x: T.Tensor((4, 64)), y: T.Tensor(4)):
        with T.Kernel(1, threads=128):
            tile, shared = T.alloc_fragment((4, 64), T.float32), T.alloc_shared(4, T.float32)
            T.annotate_layout(
                {tile: T.Fragment(tile.shape, **layout), shared: T.Layout(4, lambda i: i)}
            )
            T.copy(x, tile)
            T.reduce_sum(tile, shared)
            T.copy(shared, y)

    return kernel


def check_row_sums(backend, kernel):
    x, y = integers((4, 64)), np.zeros(4, np.float32)
    call(backend, kernel, x, y)
    assert_array_equal(y, x.sum(1))


@pytest.mark.parametrize(
    ("layout", "digits"),
    [
        (
            {"forward_fn": lambda i, j: (i * 32 + j // 2, j % 2)},
            "registers [(2, d1, 1)], lanes [(32, d1, 2)], warps [(4, d0, 1)]",
        ),
        (
            {"forward_thread_fn": lambda i, j: j},
            "registers [(4, d0, 1)], lanes [(32, d1, 1)], warps [(2, d1, 32), (2, replica)]",
        ),
        (
            {"forward_thread_fn": lambda i, j, copy: i * 8 + j % 4 * 2 + copy, "replicate": 2},
            "lanes [(2, replica), (4, d1, 1), (4, d0, 1)], warps [(4, replica)]",
        ),
    ],
)
def test_layouts_become_digits(backend, layout, digits):
    kernel = sum_rows_in_layout(**layout)
    assert digits in kernel.to_mlir()
    check_row_sums(backend, kernel)


@pytest.mark.parametrize(
    "thread", [lambda i, j: i ^ j, lambda i, j: j + 1, lambda i, j: i * 64 + j]
)
def test_other_layouts_are_dropped_with_a_warning(thread):
    with pytest.warns(UserWarning, match="the compiler chooses") as caught:
        kernel = sum_rows_in_layout(forward_thread_fn=thread)
    assert caught[0].filename == __file__
    check_row_sums("sim", kernel)


def test_loop_layout(backend):
    @T.prim_func
    def kernel(x: T.Tensor(64)):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(
                64, loop_layout=T.Fragment((32, 2), lambda i, j: (i, j)).reshape(64)
            ):
                x[i] = i

    assert "lanes [(32, d0, 2)]" in kernel.to_mlir()
    x = np.zeros(64, np.float32)
    call(backend, kernel, x)
    assert_array_equal(x, np.arange(64))


MISTAKES = {
    "'x' is 4x8, so it takes 2 indices, but found 1": lambda x, tile: x[0],  # here
    "must be an integer, but found float32": lambda x, tile: x[0, 0.5],  # here
    "a slice with a step": lambda x, tile: x[0, ::2],  # here
    "'x', which is 4x8, with 'tile', which is 8x4": lambda x, tile: T.copy(x, tile),  # here
    "too many dimensions": lambda x, tile: T.copy(x, T.reshape(tile, 32)[0]),  # here
    "takes a buffer or a slice of one, but found 3": lambda x, tile: T.copy(3, tile),  # here
    "the sizes differ": lambda x, tile: T.reshape(tile, (5, 6)),  # here
    "known at compile time": lambda x, tile: T.alloc_shared(T.dynamic("n"), "int8"),  # here
    "the scope 'shared.tmem'": lambda x, tile: T.alloc_shared(1, "int8", "shared.tmem"),  # here
    "expected a number or a scalar": lambda x, tile: x[0, 0] + tile,  # here
    "divides an integer by zero": lambda x, tile: T.get_thread_binding() // 0,  # here
    "T.empty must be outside T.Kernel": lambda x, tile: T.empty(4),  # here
    "cannot be inside another": lambda x, tile: T.Kernel(1),  # here
    "Tilefold does not support T.dp4a": lambda x, tile: T.dp4a(x, x, tile),  # here
    "did you mean T.reduce_sum?": lambda x, tile: T.reduce_summ(x, tile),  # here
    "gives shape 4 or 4x1, but 'tile' is 8x4": lambda x, tile: T.reduce_sum(x, tile),  # here
    "unknown kind 'total'": lambda x, tile: T.reduce(tile, x[0, :], "total"),  # here
    "has no option 'nan'": lambda x, tile: T.reduce_sum(tile, x[0, :], nan=True),  # here
    "with T.reduce_begin": lambda x, tile: T.reduce_l2(tile, x[0, :], clear=False),  # here
    "an integer, but found 0.5": lambda x, tile: T.reduce_sum(tile, x[0, :], dim=0.5),  # here
    "never reaches a T.reduce_finish": lambda x, tile: T.reduce_begin("sum"),  # here
    "but found 'strong'": lambda x, tile: T.atomic_add(x[0, 0], 1, "strong"),  # here
    "which 'tile' is not in": lambda x, tile: T.atomic_add(tile[0, 0], 1),  # here
    "T.atomic_max cannot pair": lambda x, tile: T.atomic_max(x[0, :], x[1, :4]),  # here
    "1 to 8 dimensions, but found 0": lambda x, tile: T.alloc_fragment((), "int8"),  # here
    "1 to 8 dimensions, but found 9": lambda x, tile: T.reshape(tile, [1] * 8 + [32]),  # here
    "expected 2 strides, but found 1": lambda x, tile: T.view(x, strides=1),  # here
    "keys are whole buffers": lambda x, tile: T.annotate_safe_value({x[0, :]: 1}),  # here
    "T.annotate_layout takes a dict": lambda x, tile: T.annotate_layout([tile]),  # here
    "a scalar of the kernel, but found": lambda x, tile: T.fill(x, np.complex64(1j)),  # here
    "no parameter has 'k'": lambda x, tile: T.fill(tile, T.dynamic("k")),  # here
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_shown_at_their_line(message):
    def kernel(x: T.Tensor((4, 8))):
        with T.Kernel(1):
            tile = T.alloc_fragment((8, 4), T.float32)
            MISTAKES[message](x, tile)

    with refused(message):
        tilefold.compile(T.prim_func(kernel))


def test_min_blocks_per_sm_bounds_the_registers():
    @T.prim_func
    def kernel(x: T.Tensor(256, T.float32)):
        with T.Kernel(1, threads=256):
            T.annotate_min_blocks_per_sm(4)
            T.clear(x)

    assert "__launch_bounds__(256, 4)" in tilefold.compile(kernel).get_kernel_source()


@pytest.mark.parametrize("dtype", ["float16", "uint8"])
def test_a_row_that_ends_in_its_first_vector_is_padded_in_shared_memory(backend, dtype):
    length = 16 // np.dtype(dtype).itemsize

    def body(x, y):
        tile = T.alloc_shared(length, dtype)
        T.copy(x[0, 0], tile, pad=7)
        T.copy(tile, y)

    found = run(backend, body, np.ones((2, 6), dtype), np.zeros(length, dtype))
    assert found == [1] * 6 + [7] * (length - 6)


@pytest.mark.parametrize("offset", [0, 16, 21, -3, 40])
def test_a_loop_over_part_of_a_large_fragment_needs_no_staging(backend, offset):
    @T.prim_func
    def main(x: T.Tensor((32, 256), "int32"), first: T.int32):
        y, z = T.empty((16, 256), dtype="int32"), T.empty((32, 256), dtype="int32")
        with T.Kernel(1, threads=128):
            held = T.alloc_fragment((32, 256), "int32")
            T.copy(x, held)
            for i, j in T.Parallel(16, 256):
                if j != 5:
                    held[i + first, j] += i
            for i, j in T.Parallel(16, 256):
                y[i, j] = held[i + first, j] + 1
            T.copy(held, z)
        return y, z

    assert tilefold.compile(main).report()["kernels"][0]["shared_bytes"] == 0
    x = np.arange(32 * 256, dtype=np.int32).reshape(32, 256)
    padded, rows = np.pad(x, [(32, 32), (0, 0)]), slice(32 + offset, 48 + offset)
    padded[rows] += np.arange(16)[:, None] * (np.arange(256) != 5)
    padded[:32] = padded[64:] = 0
    y, z = evaluate(main, backend, x, offset)
    assert (y == padded[rows] + 1).all()
    assert (z == padded[32:64]).all()
