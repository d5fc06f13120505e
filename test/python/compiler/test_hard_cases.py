"""Kinds of input on which other GPU compilers and libraries have given wrong numbers."""

import functools
import mmap

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from arrays import assert_guards_intact, assert_same_bits, guarded, guarded_copy, integers
from one_block import AFFINE, apply, fragment, reduce_rows, run_block, shared

each_scope = pytest.mark.parametrize("scope", ["fragment", "shared", "global"])


#: Values whose sums are exact, and change if one is lost or counted twice.
positive = functools.partial(integers, low=1, high=1000)


# Counted twice or skipped


@each_scope
def test_fewer_elements_than_threads_count_once(backend, scope):
    assert reduce_rows(backend, "sum", np.arange(1, 9, dtype=np.float32), scope=scope) == 36


@pytest.mark.parametrize("scope", [fragment, shared])
def test_fewer_iterations_than_threads_accumulate_once(backend, scope):
    x, y = np.arange(1, 9, dtype=np.float32), guarded((1,), np.float32)
    body = """
        %zero = arith.constant 0.0 : f32
        tile.fill %total with %zero : !total
        tile.parallel (%i) in (8) {
          %term = tile.load %x[%i] : !x
          tile.accumulate sum %term into %total[%c0] : f32, !total
        }
        tile.copy %total to %y : !total, !y"""
    run_block(backend, body, x=x, y=y, total=scope("1xf32"))
    assert y == 36


@pytest.mark.parametrize("column", [0, 511, 512, 2047, 2048, 2559])
def test_absmax_finds_a_lone_value(backend, column):
    x = np.zeros((1, 2560), ml_dtypes.bfloat16)
    x[0, column] = -10
    assert reduce_rows(backend, "absmax", x) == 10


@pytest.mark.parametrize(
    "layout",
    [
        None,
        "registers [], lanes [(32, d2, 1)], warps [(2, d1, 1), (2, d0, 1)]",
        "registers [(2, d0, 1), (2, d1, 1)], lanes [(32, d2, 1)], warps [(4, replica)]",
        "registers [], lanes [(2, d0, 1), (2, d1, 1), (8, d2, 4)], warps [(4, d2, 1)]",
        "registers [(8, d2, 1)], lanes [(4, replica), (4, d2, 8), (2, d0, 1)],"
        " warps [(2, replica), (2, d1, 1)]",
    ],
)
def test_two_sums_in_a_row_under_any_layout(backend, layout):
    x, y = positive((2, 2, 32)), guarded((2,), np.float32)
    body = """
        tile.copy %x to %cube : !x, !cube
        tile.reduce sum %cube into %square dim 2 : !cube, !square
        tile.reduce sum %square into %line dim 1 : !square, !line
        tile.copy %line to %y : !line, !y"""
    tiles = {"square": fragment("2x2xf32"), "line": fragment("2xf32")}
    run_block(backend, body, x=x, y=y, cube=fragment("2x2x32xf32", layout), **tiles)
    assert_array_equal(y, x.sum(axis=(1, 2)))


@pytest.mark.parametrize("scope", [fragment, shared])
def test_cumsum_in_a_loop(backend, scope):
    y = guarded((3, 8), np.float32)
    body = """
        %one = arith.constant 1.0 : f32
        scf.for %row = %c0 to %c3 step %c1 {
          tile.fill %tile with %one : !tile
          tile.cumsum %tile : !tile
          tile.copy %tile to %y[%row, %c0] : !tile, !y
        }"""
    run_block(backend, body, y=y, tile=scope("8xf32"))
    assert y.tolist() == [[1, 2, 3, 4, 5, 6, 7, 8]] * 3


# Odd widths


@each_scope
def test_sum_on_48_threads(backend, scope):
    x = np.arange(1, 49, dtype=np.float32)
    assert reduce_rows(backend, "sum", x, threads=48, scope=scope) == 1176


@each_scope
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.int8])
def test_max_of_negative_values_on_11_threads(backend, scope, dtype):
    x = np.array([-9, -4, -7, -12, -5, -3, -8, -20, -6, -11, -10], dtype)
    assert reduce_rows(backend, "max", x, threads=11, scope=scope) == -3


@each_scope
@pytest.mark.parametrize("width", [96, 100, 127])
def test_row_sums_of_odd_widths(backend, scope, width):
    x = positive((5, width))
    assert_array_equal(reduce_rows(backend, "sum", x, scope=scope), x.sum(axis=1))


@each_scope
@pytest.mark.parametrize("width", [96, 100, 1000])
def test_cumsum_on_96_threads(backend, scope, width):
    x = positive((3, width))
    (y,) = apply(backend, "cumsum {} dim 1", x, [-x], 96, scope=scope)
    assert_array_equal(y, x.cumsum(axis=1))


@each_scope
def test_a_kept_dimension(backend, scope):
    x = positive((6, 100))
    (y,) = apply(backend, "reduce sum {} dim 1", x, [x[:, :1]], scope=scope)
    assert_array_equal(y, x.sum(axis=1, keepdims=True))


# Barriers and scratch


@pytest.mark.parametrize(
    "warps", ["(2, d1, 32), (2, replica)", "(2, replica), (2, d1, 32)", "(4, d1, 32)"]
)
def test_a_fragment_that_half_of_the_threads_cover(backend, warps):
    x, y = positive((1, 64)), guarded((1,), np.float32)
    body = """
        tile.copy %x to %tile : !x, !tile
        tile.reduce sum %tile into %y : !tile, !y"""
    layout = f"registers [], lanes [(32, d1, 1)], warps [{warps}]"
    run_block(backend, body, x=x, y=y, tile=fragment("1x64xf32", layout))
    assert y == x.sum()


def reverse_through_shared(backend, between):
    x, y = positive((48,)), guarded((48,), np.float32)
    body = f"""
        %thread = tile.thread_id
        %mirror = arith.subi %c47, %thread : index
        %takes_part = arith.cmpi ult, %thread, %c48 : index
        scf.if %takes_part {{
          %mine = tile.load %x[%thread] : !x
          tile.store %mine, %staging[%thread] : !staging
          {between}
          %theirs = tile.load %staging[%mirror] : !staging
          tile.store %theirs, %y[%thread] : !y
        }}"""
    run_block(backend, body, x=x, y=y, staging=shared("48xf32"))
    assert_array_equal(y, x[::-1])


def test_threads_that_talk_under_one_condition_are_synchronised(backend):
    reverse_through_shared(backend, "")


def test_threads_that_talk_under_two_conditions_are_synchronised(backend):
    reverse_through_shared(backend, "} scf.if %takes_part {")


def test_scratch_in_the_bytes_that_a_gemm_just_read(backend, request):
    """The operands take all of sm_90's 227 KiB, so the warps can only exchange on top of them."""
    if (
        backend != "sim"
        and request.getfixturevalue("cupy").cuda.Device().compute_capability != "90"
    ):
        pytest.skip("needs sm_90")
    a, b = (
        positive((35, 512), np.float16, low=-4, high=5),
        positive((192, 512), np.float16, low=-3, high=6),
    )
    y = guarded((35,), np.float32)
    body = """
        tile.copy %a to %left : !a, !left
        tile.copy %b to %right : !b, !right
        tile.gemm %left, %right into %total transpose_b clear policy full_col
            : !left, !right, !total
        tile.reduce max %total into %y dim 1 : !total, !y"""
    operands = {"left": shared("35x512xf16"), "right": shared("192x512xf16")}
    run_block(backend, body, a=a, b=b, y=y, total=fragment("35x192xf32"), **operands)
    assert_array_equal(y, (a.astype(np.float64) @ b.astype(np.float64).T).max(axis=1))


@pytest.mark.parametrize("threads", [64, 128, 1024])
def test_two_reductions_in_one_loop(backend, threads):
    x = positive((5, 2048))
    sums, maxima = guarded((5,), np.float32), guarded((5,), np.float32)
    body = """
        scf.for %row = %c0 to %c5 step %c1 {
          tile.copy %x[%row, %c0] to %tile : !x, !tile
          tile.reduce sum %tile into %result : !tile, !result
          tile.copy %result to %sums[%row] : !result, !sums
          tile.reduce max %tile into %result : !tile, !result
          tile.copy %result to %maxima[%row] : !result, !maxima
        }"""
    tiles = {"tile": fragment("2048xf32"), "result": fragment("1xf32")}
    run_block(backend, body, threads, x=x, sums=sums, maxima=maxima, **tiles)
    assert_array_equal(sums, x.sum(axis=1))
    assert_array_equal(maxima, x.max(axis=1))


@pytest.mark.parametrize(
    ("columns", "staging_rows", "halves"), [(2048, 1, 2), (4096, 1, 1), (2048, 5, 1)]
)
def test_scratch_alternates_only_if_there_is_room(columns, staging_rows, halves):
    """Four warps take 16 bytes a column, twice that by turns, and sm_86 has 99 KiB."""
    x, y = positive((3, 4, columns)), guarded((3, columns), np.float32)
    before, after = positive((staging_rows, 2048)), guarded((staging_rows, 2048), np.float32)
    body = """
        tile.copy %before to %staging : !before, !staging
        scf.for %trip = %c0 to %c3 step %c1 {
          tile.copy %x[%trip, %c0, %c0] to %tile : !x, !tile
          tile.reduce sum %tile into %sums dim 0 : !tile, !sums
          tile.copy %sums to %y[%trip, %c0] : !sums, !y
        }
        tile.cumsum %staging into %after dim 0 : !staging, !after"""
    layout = f"registers [({columns // 32}, d1, 32)], lanes [(32, d1, 1)], warps [(4, d0, 1)]"
    tiles = {
        "tile": fragment(f"4x{columns}xf32", layout),
        "sums": fragment(f"{columns}xf32"),
        "staging": shared(f"{staging_rows}x2048xf32"),
    }
    kernel = run_block("sim", body, arch="sm_86", x=x, y=y, before=before, after=after, **tiles)
    assert_array_equal(y, x.sum(axis=1))
    assert_array_equal(after, before.cumsum(axis=0))
    assert kernel.report()["kernels"][0]["reductions"][0]["shared_bytes"] == 16 * columns * halves


# Addresses


def test_column_scans_in_shared_memory(backend):
    x, y = positive((32, 64)), guarded((32, 64), np.float32)
    body = """
        tile.copy %x to %staging : !x, !staging
        tile.cumsum %staging dim 0 : !staging
        tile.copy %staging to %y : !staging, !y"""
    run_block(backend, body, 256, x=x, y=y, staging=shared("32x64xf32"))
    assert_array_equal(y, x.cumsum(axis=0))


@pytest.mark.parametrize("dim", [0, 1])
def test_scan_of_a_slice_keeps_the_row_pitch(backend, dim):
    x, y = positive((8, 64)), guarded((8, 64), np.float32)
    head = shared("8x40xf32, strided<[64, 1]>")
    body = f"""
        tile.copy %x to %staging : !x, !staging
        %head = memref.subview %staging[0, 0] [8, 40] [1, 1] : !staging to {head}
        tile.cumsum %head dim {dim} : {head}
        tile.copy %staging to %y : !staging, !y"""
    run_block(backend, body, x=x, y=y, staging=shared("8x64xf32"))
    assert_array_equal(y, np.hstack([x[:, :40].cumsum(axis=dim), x[:, 40:]]))


@each_scope
@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.float32])
def test_a_store_is_no_wider_than_the_output(backend, scope, rows, dtype):
    x = positive((rows, 256), dtype, high=100)
    assert_array_equal(reduce_rows(backend, "max", x, scope=scope), x.max(axis=1))


def test_offsets_past_32_bits(backend):
    shape, strides = (3, 100), (2**31 + 16, 1)
    x, size = positive(shape, np.int8, high=100), 2 * strides[0] + shape[1]
    program = f"""
        !x = memref<3x100xi8, strided<{list(strides)}>>
        func.func @far(%x: !x, %y: memref<3xi32>) {{
          %c1 = arith.constant 1 : index
          tile.launch blocks(%block) in (%c1) threads(128) {{
            tile.reduce sum %x into %y : !x, memref<3xi32>
            tile.scan max %x dim 1 : !x
          }}
          return
        }}"""
    kernel = tilefold.compile(program, out_idx=1, backend=backend)
    if backend == "sim":
        # Only the pages that are touched take memory.
        far = np.ndarray(shape, np.int8, mmap.mmap(-1, size), strides=strides)
        far[...] = x
    else:
        import cupy

        far = cupy.ndarray(shape, np.int8, cupy.cuda.alloc(size), strides)
        for row, values in zip(far, x, strict=True):
            row.set(values)
    assert kernel(far).tolist() == x.sum(axis=1).tolist()
    assert [row.tolist() for row in far] == np.maximum.accumulate(x, axis=1).tolist()


# An option on some paths only


@each_scope
@pytest.mark.parametrize("width", [1, 8, 100, 4096])
def test_the_old_output_joins_once(backend, scope, width):
    x = positive((2, width))
    (y,) = apply(backend, "reduce sum {} {clear = false}", x, [np.ones(2, x.dtype)], scope=scope)
    assert_array_equal(y, x.sum(axis=1) + 1)


@each_scope
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_max_propagates_nan_if_asked(backend, scope, dtype):
    x = np.array([1, np.nan, 3], dtype)
    assert np.isnan(reduce_rows(backend, "max", x, flags="nan_propagate", scope=scope))
    assert reduce_rows(backend, "max", x, scope=scope) == 3


def test_scan_from_shared_memory_into_a_fragment(backend):
    x, y = positive((4, 100)), guarded((4, 100), np.float32)
    body = """
        tile.copy %x to %staging : !x, !staging
        tile.cumsum %staging into %tile dim 1 : !staging, !tile
        tile.copy %tile to %y : !tile, !y"""
    run_block(backend, body, x=x, y=y, staging=shared("4x100xf32"), tile=fragment("4x100xf32"))
    assert_array_equal(y, x.cumsum(axis=1))


# Types


@pytest.mark.parametrize("lane", [0, 13, 31])
def test_a_warp_sums_all_64_bits(backend, lane):
    x = np.zeros(32, np.int64)
    x[lane] = 2**40
    assert reduce_rows(backend, "sum", x, threads=32) == 2**40


@each_scope
def test_cumsum_counts_booleans(backend, scope):
    (y,) = apply(backend, "cumsum {}", np.ones(4, bool), [np.zeros(4, np.int32)], scope=scope)
    assert y.tolist() == [1, 2, 3, 4]


@each_scope
def test_boolean_max_and_min_are_any_and_all(backend, scope):
    x = np.zeros((4, 100), bool)
    x[1, 77] = x[2, :99] = x[3] = True
    assert reduce_rows(backend, "max", x, scope=scope).tolist() == [False, True, True, True]
    assert reduce_rows(backend, "min", x, scope=scope).tolist() == [False, False, False, True]


# Order


@each_scope
def test_nan_beats_infinity_in_an_argmax(backend, scope):
    x = np.array([[np.nan, np.inf], [np.inf, np.nan]], np.float32)
    y = reduce_rows(backend, "argmax", x, np.int64, flags="nan_propagate", scope=scope)
    assert y.tolist() == [0, 1]


@each_scope
@pytest.mark.parametrize("ties", [(5, 40, 100), (70, 600), (129, 512, 1023), (1022, 1023)], ids=str)
def test_the_first_of_ties_in_different_warps(backend, scope, ties):
    x = positive((1024,), np.int32)
    x[list(ties)] = 5000
    assert reduce_rows(backend, "argmax", x, scope=scope) == ties[0]


@pytest.mark.parametrize("length", [5, 100, 1000, 5000])
def test_reverse_scan_keeps_the_order_of_operands(backend, length):
    slopes, shifts = positive((2, length), np.int64, high=2**62) | 1
    expected, shift = [], 0
    for a, b in zip(slopes[::-1].tolist(), shifts[::-1].tolist(), strict=True):
        shift = (a * shift + b) % 2**64
        expected.append(shift)
    a, b = guarded_copy(slopes), guarded_copy(shifts)
    run_block(backend, "tile.scan @affine %a, %b reverse : !a, !b", prelude=AFFINE, a=a, b=b)
    assert_array_equal(a, np.cumprod(slopes[::-1])[::-1])
    assert b.view(np.uint64).tolist() == expected[::-1]
    assert_guards_intact(b)


# Numerics


def test_padding_stays_out_of_logsumexp(backend):
    x, y = np.full(100, -5, np.float32), guarded((1,), np.float32)
    body = """
        tile.copy %x[%c0] to %tile : !x, !tile
        %real = tile.view %tile[0] [100] : !tile to !tile.fragment<100xf32>
        tile.reduce logsumexp %real into %y : !tile.fragment<100xf32>, !y"""
    run_block(backend, body, x=x, y=y, tile=fragment("128xf32"))
    # The logarithm is near 4.6, where floats lie 2^-21 apart.
    assert_allclose(y, -5 + np.log(100), rtol=0, atol=2**-20)


@pytest.mark.parametrize("kind", ["welford", "moments"])
def test_padding_stays_out_of_a_variance(backend, kind):
    mean, variance = guarded((1,), np.float32), guarded((1,), np.float32)
    body = f"""
        tile.copy %x[%c0] to %tile : !x, !tile
        %real = tile.view %tile[0] [3] : !tile to !tile.fragment<3xf32>
        tile.reduce {kind} %real into %mean, %variance : !tile.fragment<3xf32>, !mean, !variance"""
    x = np.array([1, 2, 3], np.float32)
    run_block(backend, body, x=x, mean=mean, variance=variance, tile=fragment("4xf32"))
    assert_allclose([mean[0], variance[0]], [2, 2 / 3], rtol=2**-22)


@each_scope
@pytest.mark.parametrize("threads", [1, 4, 128])
def test_variance_around_a_large_mean(backend, scope, threads):
    x = np.array([2000, 2001, 2002, 2003], np.float32)
    results = apply(backend, "reduce welford {}", x, [x[:1], x[:1]], threads, scope=scope)
    assert np.concatenate(results).tolist() == [2001.5, 1.25]


# Repeatability


def test_a_long_cumsum_gives_the_same_bits_on_every_run(backend):
    x = np.random.default_rng(0).random(1_000_000, np.float32)

    def cumsum(backend):
        return apply(backend, "cumsum {}", x, [np.zeros_like(x)], 1024, scope="global")[0]

    first = cumsum(backend)
    # A rounding for each tile of 16,384 that the carry passes, and each step within a tile.
    assert_allclose(first, x.cumsum(dtype=np.float64), rtol=(62 + 64) * 2**-24)
    assert_same_bits(cumsum(backend), first)
    if backend != "sim":
        assert_same_bits(cumsum("sim"), first)
