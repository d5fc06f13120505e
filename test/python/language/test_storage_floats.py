"""The small floats that are only stored."""

import ml_dtypes
import numpy as np
import pytest

import tilefold
import tilefold.language as T
from arrays import evaluate, run

BYTES = ["float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]
TYPES = ["float4_e2m1fn", *BYTES]


def convert(source, dest, count, allocate):
    @T.prim_func
    def main(x: T.Tensor(count, source), y: T.Tensor(count, dest)):
        with T.Kernel(T.ceildiv(count, 256)) as block:
            tile = allocate(256, dest)
            T.copy(x[block * 256], tile)
            T.copy(tile, y[block * 256])

    return main


def pack(values):
    codes = values.view(np.uint8)
    return codes[::2] | codes[1::2] << 4 if values.dtype == ml_dtypes.float4_e2m1fn else codes


def list_values(name):
    return np.arange(2 ** T.dtype(name).bits, dtype=np.uint8).view(getattr(ml_dtypes, name))


@pytest.mark.parametrize("name", TYPES)
def test_every_value_is_read(backend, name):
    values = list_values(name)
    y = np.zeros(values.size, np.float32)
    run(convert(name, "float32", values.size, T.alloc_fragment), backend, pack(values), y)
    np.testing.assert_array_equal(y, values.astype(np.float32))


@pytest.mark.parametrize("allocate", [T.alloc_fragment, T.alloc_shared])
@pytest.mark.parametrize("name", TYPES)
def test_a_float_rounds_to_the_nearest_and_saturates(backend, name, allocate):
    exact = np.unique(list_values(name).astype(np.float32))
    exact = exact[~np.isnan(exact)]
    ties = exact[:-1] / 2 + exact[1:] / 2
    x = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    x = np.resize(np.concatenate([x, np.float32([np.inf, -np.inf, 0, np.nan])]), 1100)
    y = pack(np.zeros(x.size, getattr(ml_dtypes, name)))
    run(convert("float32", name, x.size, allocate), backend, x, y)
    wanted = np.nan_to_num(x, nan=6) if name == "float4_e2m1fn" else x
    if name == "float8_e8m0fnu":
        # Versions of ml_dtypes differ in how they round to its least value.
        wanted = np.where(np.isnan(x), x, exact[np.searchsorted(ties, np.abs(x), "right")])
    expected = np.clip(wanted, exact[0], exact[-1]).astype(getattr(ml_dtypes, name))
    np.testing.assert_array_equal(y, pack(expected))


@pytest.mark.parametrize("name", BYTES)
def test_arrays_come_and_go_in_their_own_type(name):
    @tilefold.jit
    def reverse(x):
        x: T.Tensor(256, name)
        y = T.empty(256, dtype=name)
        with T.Kernel(1):
            for i in T.Parallel(256):
                y[i] = x[255 - i]
        return y

    x = list_values(name)
    y = reverse(x)
    assert y.dtype == x.dtype
    assert y.tobytes() == x[::-1].tobytes()


def test_a_tile_of_them_is_reduced(backend):
    @T.prim_func
    def main(x: T.Tensor((2, 8), T.float4_e2m1fn)):
        y = T.empty(2)
        with T.Kernel(1):
            tile = T.alloc_fragment((2, 8), T.float4_e2m1fn)
            T.copy(x, tile)
            T.reduce_sum(tile, y)
        return y

    x = pack(list_values("float4_e2m1fn")).reshape(2, 4).view(np.int8)
    assert evaluate(main, backend, x).tolist() == [18, -18]


def test_constants_round_too():
    assert T.float4_e2m1fn(2.6).get_number() == 3
    assert T.max_value(T.float4_e2m1fn).get_number() == 6
    assert (T.float4_e2m1fn(6) * T.float4_e2m1fn(6)).dtype == "float32"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (lambda x, tile: x.__setitem__(0, 1), "only be stored in a T.Parallel that fills"),
        (lambda x, tile: T.copy(tile[:4], x[1:5]), "even ends"),
        (lambda x, tile: T.reduce_sum(tile, tile[:1]), "only stored"),
    ],
)
def test_what_would_not_round_or_would_race_is_refused(statement, message):
    with pytest.raises(tilefold.CompileError, match=message):

        @T.prim_func
        def main(x: T.Tensor(8, T.float4_e2m1fn)):
            with T.Kernel(1):
                statement(x, T.alloc_fragment(8, T.float4_e2m1fn))


def test_a_parallel_loop_stores_pairs(backend):
    @T.prim_func
    def main(x: T.Tensor((3, 16), "float32")):
        y = T.empty((3, 16), dtype=T.float4_e2m1fn)
        with T.Kernel(2, 2) as (row, column):
            for i, j in T.Parallel(2, 8):
                y[row * 2 + i, column * 8 + j] = x[row * 2 + i, column * 8 + j] / 2
        return y

    values = np.resize(list_values("float4_e2m1fn")[1:], 48)
    y = evaluate(main, backend, 2 * values.astype(np.float32).reshape(3, 16))
    np.testing.assert_array_equal(y.ravel(), pack(values))


def store_fp4(shape, dtype, form):
    rows, columns = tile = min(shape[0], 32), shape[1]

    @T.prim_func
    def main(x: T.Tensor(shape, dtype), y: T.Tensor(shape, T.float4_e2m1fn)):
        with T.Kernel(T.ceildiv(shape[0], rows)) as block:
            held = T.alloc_fragment(tile, T.float4_e2m1fn if form == "rounded" else dtype)
            T.copy(x[block * rows, 0], held)
            if form == "loop":
                for i, j in T.Parallel(rows, columns):
                    y[block * rows + i, j] = held[i, j]
            else:
                T.copy(held, y[block * rows, 0])

    return main


def check_fp4(backend, x, form):
    y = np.zeros((x.shape[0], x.shape[1] // 2), np.uint8)
    kernel = run(store_fp4(x.shape, x.dtype, form), backend, x, y)
    with np.errstate(invalid="ignore"):
        wanted = np.where(np.isnan(x), 6, np.clip(x.astype(np.float32), -6, 6))
    np.testing.assert_array_equal(y.ravel(), pack(wanted.astype(ml_dtypes.float4_e2m1fn).ravel()))
    return kernel


@pytest.mark.parametrize("form", ["loop", "copy", "rounded"])
def test_both_ends_of_every_range_of_float32_are_packed_in_registers(backend, form):
    """Every tie, infinity and zero has 16 low bits of 0, so the code only changes beside those."""
    bits = np.arange(2**16, dtype=np.uint32)[:, None] << 16 | np.uint32([0, 1, 0xFFFF])
    x = np.random.default_rng(0).permutation(bits.ravel()).view(np.float32).reshape(-1, 128)
    assert '_shared"' not in check_fp4(backend, x, form).get_mlir()


@pytest.mark.parametrize("form", ["loop", "copy"])
@pytest.mark.parametrize("shape", [(1, 2), (3, 6), (45, 22), (33, 96), (5, 250)])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_tiles_of_any_even_width_are_packed(backend, form, shape, dtype):
    check_fp4(backend, np.random.default_rng(0).normal(0, 3, shape).astype(dtype), form)


def test_an_intrinsic_rounds_towards_zero(backend):
    @T.prim_func
    def main(x: T.Tensor(6, "float32")):
        y = T.empty(6, dtype="float16")
        with T.Kernel(1):
            for i in T.Parallel(6):
                y[i] = T.call_extern("float16", "__float2half_rz", x[i])
        return y

    y = evaluate(main, backend, np.float32([2049.9, -2051.9, 1e9, -np.inf, 5e-8, 0.5]))
    assert y.tolist() == [2048, -2050, 65504, -np.inf, 0, 0.5]


@pytest.mark.parametrize("width", [4, 8, 16])
def test_one_instruction_rounds_two_neighbours_on_every_path(width):
    n = T.dynamic("n")

    @T.prim_func
    def kernel(x: T.Tensor((16, 16 * width)), y: T.Tensor((16, n), T.float8_e4m3fn)):
        with T.Kernel(T.ceildiv(n, 16 * width), threads=256) as block:
            tile = T.alloc_fragment(x.shape, T.float32)
            T.copy(x, tile)
            for i, j in T.Parallel(*x.shape):
                y[i, block * 16 * width + j] = tile[i, j] * 3

    arrays = (
        np.zeros((16, 16 * width), np.float32),
        np.zeros((16, 1024), T.float8_e4m3fn.as_numpy()),
    )
    ptx = tilefold.compile(kernel).get_ptx(*arrays)
    assert "e4m3x2" in ptx
    assert "0f00000000" not in ptx
