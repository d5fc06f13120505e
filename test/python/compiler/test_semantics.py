"""The edges of what reducers mean, which random programs seldom reach."""

import ml_dtypes
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from arrays import assert_same_bits, guarded, run
from generator.elements import ELEMENTS, element_of
from one_block import apply, fragment, reduce_rows, run_block

each_scope = pytest.mark.parametrize("scope", ["fragment", "shared", "global"])
each_float = pytest.mark.parametrize(
    "dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
)
each_variance = pytest.mark.parametrize("kind", ["welford", "moments"])

OF_NOTHING = [
    *[(kind, "f32", 0) for kind in ("sum", "abssum", "absmax", "sumsquare", "l2")],
    *[(kind, "f32", -inf) for kind in ("max", "logsum", "logsumexp")],
    *[(kind, "i32", 0) for kind in ("sum", "abssum", "absmax", "bitor", "bitxor")],
    ("prod", "f32", 1),
    ("prod", "i8", 1),
    ("min", "f32", inf),
    ("max", "f16", -inf),
    ("min", "bf16", inf),
    ("mean", "f32", nan),
    ("max", "i8", -128),
    ("max", "i64", -(2**63)),
    ("max", "ui16", 0),
    ("min", "i32", 2**31 - 1),
    ("min", "ui64", 2**64 - 1),
    ("bitand", "i16", -1),
    ("bitand", "ui8", 255),
    ("any", "i1", False),
    ("all", "i1", True),
]


def reduce_head(backend, op, x, length, results, threads=128, scope="fragment", **options):
    """Reduces the first `length` elements of `x`, a number that only the call knows."""
    element = element_of(x)
    if scope == "fragment":
        head = fragment(f"?x{element}")
        body = f"""
            tile.copy %x to %tile : !x, !tile
            %head = tile.view %tile[0] [%n] : !tile to {head}"""
        options["tile"] = fragment(f"{len(x)}x{element}")
    else:
        head = f"memref<?x{element}, strided<[1]>>"
        body = f"%head = memref.subview %x[0] [%n] [1] : !x to {head}"
    ys = {f"y{i}": np.array([each]) for i, each in enumerate(results)}
    operands = "%head into " + ", ".join(f"%{name}" for name in ys)
    body += f"\ntile.{op.replace('{}', operands)} : {head}, " + ", ".join(f"!{y}" for y in ys)
    run_block(backend, body, threads, x=x, n=length, **ys, **options)
    return [y[0] for y in ys.values()]


@pytest.mark.parametrize("scope", ["fragment", "global"])
@pytest.mark.parametrize(("kind", "element", "expected"), OF_NOTHING)
def test_result_of_nothing(backend, scope, kind, element, expected):
    scalar = ELEMENTS[element].dtype.type
    x, before = np.full(200, 3, scalar), scalar(not expected if element == "i1" else 7)
    (y,) = reduce_head(backend, f"reduce {kind} {{}}", x, 0, [before], scope=scope)
    assert_array_equal(y, scalar(expected))


def test_a_users_reducer_finishes_its_identity(backend):
    prelude = """
        tile.reducer @twice_the_least commutative identity {
          %most = arith.constant 50 : i32
          tile.yield %most : i32
        } combine {
        ^bb0(%a: i32, %b: i32):
          %least = arith.minsi %a, %b : i32
          tile.yield %least : i32
        } finish {
        ^bb0(%least: i32):
          %twice = arith.addi %least, %least : i32
          tile.yield %twice : i32
        }"""
    x, op = np.arange(4, 44, dtype=np.int32), "reduce @twice_the_least {}"
    assert reduce_head(backend, op, x, 0, [x[0]], prelude=prelude) == [100]
    assert reduce_head(backend, op, x, 9, [x[0]], prelude=prelude) == [8]


@pytest.mark.parametrize("kind", ["argmax", "argmin"])
def test_a_position_in_nothing_is_an_error(backend, kind):
    program = f"""
        func.func @position(%x: memref<?xf32>, %y: memref<1xi64>) {{
          %c1 = arith.constant 1 : index
          tile.launch blocks(%block) in (%c1) threads(32) {{
            tile.reduce {kind} %x into %y : memref<?xf32>, memref<1xi64>
          }}
          return
        }}"""
    with pytest.raises(ValueError, match="no position to give"):
        run(program, backend, np.zeros(4, np.float32)[:0], np.zeros(1, np.int64))
    with pytest.raises(tilefold.CompileError, match="needs an element"):
        tilefold.compile(program.replace("?", "0"))


@each_variance
@pytest.mark.parametrize("scope", ["fragment", "global"])
@pytest.mark.parametrize("threads", [32, 48, 256])
def test_counts_of_ragged_tails(backend, kind, scope, threads):
    x = np.random.default_rng(0).integers(1, 60, 1000).astype(np.float32)
    before = [np.float32(7), np.float32(7), np.int32(7)]
    for length in [0, 1, 2, 33, 129, 999]:
        op = f"reduce {kind} {{}}"
        mean, variance, count = reduce_head(backend, op, x, length, before, threads, scope)
        assert count == length
        head = x[:length].astype(np.float64)
        expected = [head.mean(), head.var()] if length else [nan, nan]
        assert_allclose([mean, variance], expected, rtol=2**-19)


@each_variance
@pytest.mark.parametrize(
    ("values", "correction", "expected"),
    [
        ([1, 3, 5, 7], 0, 5),
        ([1, 3, 5, 7], 1, 20 / 3),
        ([1, 3, 5, 7], 3, 20),
        ([1, 3, 5, 7], 4, inf),
        ([1, 3, 5, 7], 9, inf),
        ([6], 1, nan),
    ],
)
def test_correction(backend, kind, values, correction, expected):
    x = np.array(values, np.float32)
    op = f"reduce {kind} {{}} {{correction = {correction}}}"
    mean, variance = apply(backend, op, x, [x[:1], x[:1]])
    assert_allclose([mean[0], variance[0]], [x.mean(), expected], rtol=2**-22)


def test_cancellation_leaves_no_negative_variance(backend):
    x = np.repeat(np.linspace(1000, 2000, 16, dtype=np.float32)[:, None], 77, axis=1)
    _, variance = apply(backend, "reduce moments {}", x, [x[:, 0], -x[:, 0]])
    assert (variance >= 0).all()


@each_variance
def test_fast_div(backend, kind):
    x = np.random.default_rng(0).integers(1, 60, (3, 1001)).astype(np.float32)
    mean, variance = guarded((3,), np.float32), guarded((3,), np.float32)
    body = f"tile.reduce {kind} %x into %mean, %variance {{fast_div}} : !x, !mean, !variance"
    kernel = run_block(backend, body, x=x, mean=mean, variance=variance)
    assert "div.approx" in kernel.get_ptx()
    assert "div.rn" not in kernel.get_ptx()
    assert_allclose(mean, x.mean(axis=1, dtype=np.float64), rtol=2**-20)
    assert_allclose(variance, x.var(axis=1, dtype=np.float64), rtol=2**-18)


@each_float
@pytest.mark.parametrize("kind", ["max", "min", "absmax"])
@pytest.mark.parametrize("width", [2, 1024])
def test_extrema_skip_nan_unless_asked(backend, dtype, kind, width):
    x = np.full((4, width), -3, dtype)
    x[1, 0] = x[2, -1] = x[3] = nan
    value, of_nothing = {"max": (-3, -inf), "min": (-3, inf), "absmax": (3, 0)}[kind]
    skipping = reduce_rows(backend, kind, x)
    assert_array_equal(skipping.astype(float), [value, value, value, of_nothing])
    propagating = reduce_rows(backend, kind, x, flags="nan_propagate")
    assert_array_equal(propagating.astype(float), [value, nan, nan, nan])


@pytest.mark.parametrize(
    "kind", ["sum", "prod", "abssum", "sumsquare", "l2", "mean", "logsum", "logsumexp"]
)
def test_sums_propagate_nan(backend, kind):
    x = np.ones((3, 300), np.float32)
    x[0, 0] = x[1, 299] = nan
    assert np.isnan(reduce_rows(backend, kind, x)).tolist() == [True, True, False]


@each_variance
def test_a_variance_with_nan_or_infinity_is_nan(backend, kind):
    x = np.ones((4, 300), np.float32)
    x[0, 0], x[1, 299], x[2, 100] = nan, inf, -inf
    _, variance = apply(backend, f"reduce {kind} {{}}", x, [x[:, 1], x[:, 1]])
    assert_array_equal(variance, [nan, nan, nan, 0])


def test_sums_of_infinities(backend):
    x = np.ones((3, 300), np.float32)
    x[0, 7] = x[2, 7] = inf
    x[1, 290] = x[2, 290] = -inf
    assert_array_equal(reduce_rows(backend, "sum", x), [inf, -inf, nan])


def test_a_product_takes_zeros_and_negatives(backend):
    x = np.ones((3, 100), np.float32)
    x[:, 3], x[1, 50], x[2, 99] = -2, -4, 0
    assert_same_bits(reduce_rows(backend, "prod", x), np.array([-2, 8, -0.0], np.float32))


@each_float
@pytest.mark.parametrize("flags", ["", "nan_propagate"])
def test_minus_zero_is_below_zero(backend, dtype, flags):
    x = np.full((4, 512), -0.0, dtype)
    x[1, 0] = x[2, 511] = x[3] = 0.0
    expected = np.array([-0.0, 0, 0, 0], dtype)
    assert_same_bits(reduce_rows(backend, "max", x, flags=flags), expected)
    assert_same_bits(reduce_rows(backend, "min", -x, flags=flags), -expected)


@each_scope
@pytest.mark.parametrize("width", [2, 100, 5000])
def test_logsumexp_at_the_extremes(backend, scope, width):
    x = np.full((6, width), -inf, np.float32)
    x[1, -1] = x[2] = inf
    x[3, -1] = 3
    x[4, [0, -1]] = 1e4
    x[5, [0, -1]] = -1e4
    expected = [-inf, inf, inf, 3, 1e4 + np.log(2), -1e4 + np.log(2)]
    assert_allclose(reduce_rows(backend, "logsumexp", x, scope=scope), expected, rtol=2**-23)


def test_logcumsumexp_at_the_extremes(backend):
    x = np.array([-inf, -inf, 200, -inf, 200, inf, 1, inf], np.float32)
    (y,) = apply(backend, "scan logsumexp {}", x, [x])
    assert_allclose(y, [-inf, -inf, 200, 200, 200 + np.log(2), inf, inf, inf], rtol=2**-23)


@each_scope
@pytest.mark.parametrize(("kind", "worst"), [("argmax", -inf), ("argmin", inf)])
def test_positions_among_nan_and_infinities(backend, scope, kind, worst):
    x = np.full((4, 300), worst, np.float32)
    x[1, :200] = x[2, [150, 250]] = x[3] = nan
    assert reduce_rows(backend, kind, x, np.int32, scope=scope).tolist() == [0, 200, 0, 0]
    propagating = reduce_rows(backend, kind, x, np.int32, flags="nan_propagate", scope=scope)
    assert propagating.tolist() == [0, 0, 150, 0]


def test_magnitudes_of_integers(backend):
    x = np.array([5, -128, 100], np.int8)
    assert reduce_rows(backend, "absmax", x, np.int32) == 128
    assert reduce_rows(backend, "abssum", x, np.int32) == 233
    assert reduce_rows(backend, "absmax", np.array([5, 200], np.uint8)) == 200


def test_integers_wrap_in_the_outputs_type(backend):
    x = np.full(300, 100, np.int8)
    assert reduce_rows(backend, "sum", x) == 30000 % 256
    assert reduce_rows(backend, "sum", x, np.int32) == 30000


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@each_scope
def test_narrow_floats_round_once(backend, dtype, scope):
    """In its own type, the running sum would stop at the first value."""
    x = np.array([2048] + [0.25] * 1024, dtype)
    assert reduce_rows(backend, "sum", x, threads=1, scope=scope) == 2304
    (y,) = apply(backend, "cumsum {}", x, [x], scope=scope)
    assert_same_bits(y, x.astype(np.float32).cumsum().astype(dtype))


@each_scope
def test_a_named_accumulator(backend, scope):
    x = np.array([2**30] + [1] * 98 + [-(2**30)], np.float32)
    assert reduce_rows(backend, "sum", x, flags="accumulator = f64", scope=scope) == 98
    x = np.full(300, 100, np.int32)
    assert reduce_rows(backend, "sum", x, flags="accumulator = i8", scope=scope) == 30000 % 256


@pytest.mark.parametrize(("kind", "expected"), [("abssum", 2), ("sumsquare", 20), ("absmax", 4)])
def test_the_old_output_is_not_mapped(backend, kind, expected):
    x, old = np.array([-3, 4], np.float32), np.array([-5], np.float32)
    assert apply(backend, f"reduce {kind} {{}} {{clear = false}}", x, [old]) == [expected]


@pytest.mark.parametrize("kind", ["mean", "l2", "logsum", "logsumexp"])
def test_a_finished_result_cannot_be_continued(kind):
    with pytest.raises(tilefold.CompileError, match="carry the state across tiles"):
        reduce_rows("sim", kind, np.ones(4, np.float32), flags="clear = false")


@pytest.mark.parametrize("scope", ["fragment", "global"])
@pytest.mark.parametrize(
    ("kind", "values", "dest", "expected", "of_nothing"),
    [
        ("max", np.int32([3, -1]), np.uint32, 3, 0),
        ("max", np.int32([257, 100]), np.int8, 1, -128),
        ("min", np.int64([2**32, 5]), np.int32, 5, 2**31 - 1),
        ("min", np.uint64([2**63, 5]), np.int64, 5, 2**63 - 1),
        ("absmax", np.int16([-258, 100]), np.uint8, 2, 0),
    ],
)
def test_extrema_compare_before_they_convert(
    backend, scope, kind, values, dest, expected, of_nothing
):
    for length, result in [(2, expected), (0, of_nothing)]:
        op = f"reduce {kind} {{}}"
        assert reduce_head(backend, op, values, length, [dest(7)], scope=scope) == [result]


def test_a_running_maximum_compares_before_it_converts(backend):
    (y,) = apply(backend, "scan max {} exclusive", np.int32([100, 257, 2]), [np.zeros(3, np.int8)])
    assert y.tolist() == [-128, 100, 1]


def test_an_extremum_goes_on_from_a_value_that_its_source_cannot_hold(backend):
    op, old = "reduce max {} {clear = false}", 4_000_000_000
    assert reduce_head(backend, op, np.int32([3, -1]), 2, [np.uint32(old)]) == [old]
    with pytest.raises(tilefold.CompileError, match="no type holds both"):
        reduce_head(backend, op, np.int32([3, -1]), 2, [np.uint64(old)])


def test_a_picked_infinity_stays_one_in_e5m2(backend):
    x = np.array([1, -inf, inf], ml_dtypes.float8_e5m2)
    assert reduce_head(backend, "reduce absmax {}", x, 2, [x[0]]) == [inf]
    assert reduce_head(backend, "reduce argmin {}", x, 3, [np.int32(0), x[0]]) == [1, -inf]
    (y,) = apply(backend, "scan max {}", x, [x])
    assert y.tolist() == [1, 1, inf]
