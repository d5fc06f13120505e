"""What happens at a tile's edges, from one tile to the next, and on the way to a narrow type."""

import functools

import ml_dtypes
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from arrays import assert_guards_intact, guarded, guarded_copy, integers
from generator.elements import ELEMENTS
from one_block import AFFINE, apply, fragment, run_block, shared

each_f8 = pytest.mark.parametrize("element", ["f8E4M3FN", "f8E5M2"])
each_arch = pytest.mark.parametrize("arch", ["sm_80", None])

# Defines %head, the part of %tile that a copy from column %at of a row of %n has filled.
HEAD = """
    %left = arith.subi %n, %at : index
    %length = arith.minsi %left, %c96 : index
    %head = tile.view %tile[0, 0] [3, %length] : !tile to !tile.fragment<3x?xf32>"""


positive = functools.partial(integers, low=1, high=100)


@pytest.mark.parametrize("scope", [fragment, shared])
@pytest.mark.parametrize(("pad", "value"), [("", 0), ("pad %pad", -7)])
def test_a_copy_pads_with_real_values(backend, scope, pad, value):
    x = guarded_copy(positive((3, 50)))
    y, least = guarded((4, 64), np.float32), guarded((4,), np.float32)
    body = f"""
        %pad = arith.constant -7.0 : f32
        tile.copy %x[%c1, %c5] to %tile {pad} : !x, !tile
        tile.reduce min %tile into %least : !tile, !least
        tile.copy %tile to %y : !tile, !y"""
    run_block(backend, body, x=x, y=y, least=least, tile=scope("4x64xf32"))
    assert_array_equal(y, np.pad(x[1:, 5:], [(0, 2), (0, 19)], constant_values=value))
    assert least.tolist() == [value] * 4


@pytest.mark.parametrize("origin", [-70, -3, 0, 45, 50, 2**32])
def test_a_copy_stays_inside_both_buffers(backend, origin):
    x, y = guarded_copy(positive((50,))), guarded_copy(np.full(50, -1, np.float32))
    seen = guarded((64,), np.float32)
    body = """
        tile.copy %x[%origin] to %tile : !x, !tile
        tile.copy %tile to %y[%origin] : !tile, !y
        tile.copy %tile to %seen : !tile, !seen"""
    run_block(backend, body, x=x, y=y, seen=seen, origin=origin, tile=fragment("64xf32"))
    assert seen.tolist() == [x[i] if 0 <= i < 50 else 0 for i in range(origin, origin + 64)]
    assert y.tolist() == [x[i] if origin <= i < origin + 64 else -1 for i in range(50)]
    assert_guards_intact(y)


def reduce_in_tiles(backend, kind, x, length, results, at=""):
    ys = {f"y{i}": guarded((3,), dtype) for i, dtype in enumerate(results)}
    body = f"""
        %state = tile.reduce_begin {kind} dim 1
        scf.for %at = %c0 to %n step %c96 {{
          tile.copy %x[%c0, %at] to %tile : !x, !tile
          {HEAD}
          tile.reduce_update %head into %state {at} : !tile.fragment<3x?xf32>
        }}
        tile.reduce_finish %state into {", ".join(f"%{y}" for y in ys)}
            : {", ".join(f"!{y}" for y in ys)}"""
    run_block(backend, body, x=x, n=length, tile=fragment("3x96xf32"), **ys)
    return list(ys.values())


@pytest.mark.parametrize("length", [1, 96, 1000])
@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        ("mean", lambda x: [x.mean(axis=1)]),
        ("l2", lambda x: [np.linalg.norm(x, axis=1)]),
        ("logsumexp", lambda x: [np.logaddexp.reduce(x, axis=1)]),
        ("welford", lambda x: [x.mean(axis=1), x.var(axis=1)]),
        ("moments", lambda x: [x.mean(axis=1), x.var(axis=1)]),
    ],
)
def test_state_carried_from_tile_to_tile(backend, kind, reference, length):
    x = positive((3, 1000))
    expected = reference(x[:, :length].astype(np.float64))
    results = reduce_in_tiles(backend, kind, x, length, [np.float32] * len(expected))
    assert_allclose(results, expected, rtol=2**-19)


def test_a_loop_of_no_tiles_gives_the_result_of_nothing(backend):
    x = positive((3, 100))
    results = reduce_in_tiles(backend, "welford", x, 0, [np.float32, np.float32, np.int64])
    assert_array_equal(results, [[nan] * 3, [nan] * 3, [0] * 3])


def test_positions_count_across_tiles(backend):
    x = positive((3, 1000))
    where, best = reduce_in_tiles(backend, "argmax", x, 1000, [np.int64, np.float32], "at %at")
    assert_array_equal(where, x.argmax(axis=1))
    assert_array_equal(best, x.max(axis=1))


def test_a_reduction_goes_on_after_a_finish(backend):
    x, y = positive((5, 300)), guarded((5,), np.float32)
    body = """
        %state = tile.reduce_begin sum
        scf.for %row = %c0 to %c5 step %c1 {
          tile.copy %x[%row, %c0] to %tile : !x, !tile
          tile.reduce_update %tile into %state : !tile
          tile.reduce_finish %state into %total : !total
          tile.copy %total to %y[%row] : !total, !y
        }"""
    run_block(backend, body, x=x, y=y, tile=fragment("300xf32"), total=fragment("1xf32"))
    assert_array_equal(y, x.sum(axis=1).cumsum())


def test_tiles_are_taken_in_order_if_a_reducer_does_not_commute(backend):
    a, b = positive((2, 500), np.int64) | 1
    slope, shift = guarded((1,), np.int64), guarded((1,), np.int64)
    body = """
        %state = tile.reduce_begin @affine
        scf.for %at = %c0 to %c500 step %c100 {
          tile.copy %a[%at] to %as : !a, !as
          tile.copy %b[%at] to %bs : !b, !bs
          tile.reduce_update %as, %bs into %state : !as, !bs
        }
        tile.reduce_finish %state into %slope, %shift : !slope, !shift"""
    tiles = {"as": fragment("100xi64"), "bs": fragment("100xi64")}
    run_block(backend, body, prelude=AFFINE, a=a, b=b, slope=slope, shift=shift, **tiles)
    assert slope == a.prod()
    assert shift == (b * np.append(np.cumprod(a[::-1])[-2::-1], 1)).sum()


@pytest.mark.parametrize("exclusive", ["", "exclusive"])
@pytest.mark.parametrize("reverse", ["", "reverse"])
def test_a_carry_scans_a_long_row(backend, exclusive, reverse):
    x, y = positive((3, 1000)), guarded((3, 1000), np.float32)
    start = np.array([5, 60, 700], np.float32)
    total = guarded_copy(start)
    body = f"""
        tile.copy %total to %carry : !total, !carry
        scf.for %step = %c0 to %n step %c96 {{
          %at = {"arith.subi %c960, %step" if reverse else "arith.addi %c0, %step"} : index
          tile.copy %x[%c0, %at] to %tile : !x, !tile
          {HEAD}
          tile.cumsum %head dim 1 {exclusive} {reverse}
              carry_in(%carry : !carry) carry_out(%carry : !carry) : !tile.fragment<3x?xf32>
          tile.copy %tile to %y[%c0, %at] : !tile, !y
        }}
        tile.copy %carry to %total : !carry, !total"""
    tiles = {"tile": fragment("3x96xf32"), "carry": fragment("3xf32")}
    run_block(backend, body, x=x, y=y, total=total, n=1000, **tiles)
    sums = x[:, ::-1].cumsum(axis=1)[:, ::-1] if reverse else x.cumsum(axis=1)
    assert_array_equal(y, start[:, None] + sums - (x if exclusive else 0))
    assert_array_equal(total, start + x.sum(axis=1))


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("sum", [1, 2**30, inf, 5], [0, 1, 2**30, inf]),
        ("sum", [1, nan, 1], [0, 1, nan]),
        ("prod", [3, 0, 5], [1, 3, 0]),
        ("max", [-3, -9, 4], [-inf, -3, -3]),
    ],
)
def test_an_exclusive_scan_shifts(backend, kind, values, expected):
    x = np.array(values, np.float32)
    assert_array_equal(apply(backend, f"scan {kind} {{}} exclusive", x, [x])[0], expected)


def test_default_dimensions(backend):
    x = positive((5, 7))
    assert_array_equal(apply(backend, "cumsum {}", x, [x])[0], x.cumsum(axis=0))
    assert_array_equal(apply(backend, "reduce sum {}", x, [x[:, 0]])[0], x.sum(axis=1))


def convert(backend, arch, x, dtype):
    y = guarded(x.shape, dtype)
    run_block(backend, "tile.copy %x to %y : !x, !y", arch=arch, x=x, y=y)
    return y


def assert_same_floats(actual, expected):
    """As to their bits, but for those of a NaN."""
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    assert_array_equal(actual, expected)
    assert_array_equal(np.signbit(actual)[actual == 0], np.signbit(expected)[expected == 0])


@each_f8
@each_arch
def test_every_f8_widens_exactly(backend, element, arch):
    x = np.arange(256, dtype=np.uint8).view(ELEMENTS[element].dtype)
    assert_same_floats(convert(backend, arch, x, np.float32), x)


@each_f8
@each_arch
def test_f8_rounds_to_even_and_saturates(backend, element, arch):
    dtype = ELEMENTS[element].dtype
    values = np.arange(128, dtype=np.uint8).view(dtype).astype(np.float32)
    values = values[np.isfinite(values)]
    ties = (values[:-1] + values[1:]) / 2
    near_ties = [np.nextafter(ties, np.float32(side)) for side in (0, inf)]
    far = np.array([1e-40, 1e-10, 1.04 * values[-1], 1.2 * values[-1], 3e38, inf, nan], np.float32)
    x = np.concatenate([values, ties, *near_ties, far])
    x = np.concatenate([x, -x])
    highest = np.float32(ml_dtypes.finfo(dtype).max)
    expected = np.clip(x, -highest, highest).astype(dtype)
    assert_same_floats(convert(backend, arch, x, dtype), expected)


@each_f8
@each_arch
def test_f8_sums_in_f32(backend, element, arch):
    x = positive((3, 300)).astype(ELEMENTS[element].dtype)
    (y,) = apply(backend, "reduce sum {}", x, [np.zeros(3, np.float32)], arch=arch)
    assert_array_equal(y, x.astype(np.float64).sum(axis=1))


def test_a_serial_loop_reads_one_fragment_and_scatters_to_another(backend):
    x, y = np.arange(8, dtype=np.float32), np.zeros(8, np.float32)
    body = """
    tile.copy %x to %f : !x, !f
    %thread = tile.thread_id
    scf.for %trip = %c0 to %c4 step %c1 {
      %value = tile.load %f[%trip] : !f
      %pair = arith.muli %trip, %c2 : index
      %j = arith.addi %thread, %pair : index
      tile.store %value, %g[%j] : !g
    }
    tile.copy %g to %y : !g, !y"""
    run_block(backend, body, 2, x=x, y=y, f=fragment("8xf32"), g=fragment("8xf32"))
    assert_array_equal(y, x[np.arange(8) // 2])
