"""Every op and argument gives what float64 NumPy does."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from calls import call, check
from expected import NORMS, OPS, REDUCTIONS, ROWS, SCANS, along, assert_close, compute, make_input
from ml_dtypes import bfloat16, float8_e4m3fn
from numpy.testing import assert_array_equal

from tilefold import ops


def test_no_op_is_left_out():
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("*.py"))
    assert not [name for name in ops.__all__ if not re.search(rf'(ops\.|"){name}\b', tests)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, bfloat16])
@pytest.mark.parametrize("name", OPS)
def test_rows(backend, name, dtype):
    check(backend, name, make_input(name, (5, 203), dtype), **along(name))


@pytest.mark.parametrize("name", [name for name in OPS if name not in NORMS])
def test_a_middle_dimension(backend, name):
    check(backend, name, make_input(name, (3, 50, 2, 6)), dim=1)


@pytest.mark.parametrize("name", OPS)
def test_a_row_that_blocks_share(backend, name):
    check(backend, name, make_input(name, (1, 70_001), np.float64), **along(name))


@pytest.mark.parametrize("name", REDUCTIONS)
def test_every_dimension_is_the_default(backend, name):
    check(backend, name, make_input(name, (3, 4, 35)))


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize("dim", [None, 0, -2, (0, 2), [-1, 1], range(3)], ids=str)
@pytest.mark.parametrize("name", ["sum", "argmax"])
def test_dim_and_keepdim(backend, name, dim, keepdim):
    check(backend, name, make_input(name, (3, 4, 35)), dim=dim, keepdim=keepdim)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_arguments_by_position(backend, name):
    x = make_input(name, (5, 40))
    dtype = np.int32 if name.startswith("arg") else np.float64
    actual, expected = call(backend, name, x, 0, True, dtype), compute(name, x, dim=0, keepdim=True)
    assert_close(actual, expected.astype(dtype) if dtype == np.int32 else expected, dtype)


@pytest.mark.parametrize(("reverse", "exclusive"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize("name", SCANS)
def test_reverse_and_exclusive(backend, name, reverse, exclusive):
    check(backend, name, make_input(name, (67, 5)), dim=0, reverse=reverse, exclusive=exclusive)


@pytest.mark.parametrize("name", [*SCANS, *ROWS])
def test_the_last_dimension_is_the_default(backend, name):
    check(backend, name, make_input(name, (5, 203)))


@pytest.mark.parametrize("correction", [0, 2])
def test_correction(backend, correction):
    x = make_input("var_mean", (5, 40)) + 20
    wide = x.astype(np.float64)
    expected = wide.var(1, ddof=correction), wide.mean(1)
    assert_close(call(backend, "var_mean", x, 1, correction=correction), expected)


@pytest.mark.parametrize("shape", [(2, 3, 50), (2, 3, 7, 7), (1, 2, 3, 4, 5)], ids=str)
@pytest.mark.parametrize(
    ("name", "same"), [("global_avg_pool", "mean"), ("global_max_pool", "amax")]
)
def test_pools(backend, name, same, shape):
    x = make_input(same, shape)
    expected = compute(same, x, dim=range(2, x.ndim), keepdim=True)
    assert_close(call(backend, name, x), expected)


@pytest.mark.parametrize("vector_shape", [(40,), (3, 40)], ids=str)
@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("layer_norm", ["weight", "bias"]),
        ("layer_norm", ["weight"]),
        ("layer_norm", ["bias"]),
        ("rms_norm", ["weight"]),
    ],
    ids=str,
)
def test_weight_bias_and_eps(backend, name, given, vector_shape):
    x = make_input(name, (5, 3, 40), np.float16)
    weight, bias = (
        make_input(name, vector_shape, dtype, seed) if each in given else None
        for each, dtype, seed in [("weight", np.float32, 1), ("bias", np.float16, 2)]
    )
    unit = compute(name, x.reshape(-1, math.prod(vector_shape)), eps=0.5).reshape(x.shape)
    expected = unit * (1 if weight is None else weight) + (0 if bias is None else bias)
    vectors = (weight, bias) if name == "layer_norm" else (weight,)
    assert_close(call(backend, name, x, *vectors, eps=0.5), expected, np.float16)


@pytest.mark.parametrize("name", NORMS)
def test_the_default_eps(backend, name):
    check(backend, name, make_input(name, (5, 203)) / 1000)


def test_a_long_norm_with_vectors(backend):
    x, (weight, bias) = (make_input("", (2, 40_003), seed=seed) for seed in range(2))
    assert_close(
        call(backend, "layer_norm", x, weight, bias), compute("layer_norm", x) * weight + bias
    )


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int32, np.int64, np.uint64])
def test_integers_widen(backend, dtype):
    x = np.random.default_rng(0).integers(0, 2**64, (3, 300), np.uint64).astype(dtype)
    wide = x.astype(np.uint64 if dtype == np.uint64 else np.int64)
    assert_array_equal(call(backend, "sum", x, 1), wide.sum(1), strict=True)
    assert_array_equal(call(backend, "cumsum", x, 1), wide.cumsum(1), strict=True)
    assert_array_equal(call(backend, "amin", x, 1), x.min(1), strict=True)
    assert_array_equal(call(backend, "argmax", x, 1), x.argmax(1), strict=True)


@pytest.mark.parametrize("name", ["prod", "l1_norm", "sum_square", "cumprod"])
def test_integers_widen_before_they_are_mapped(backend, name):
    x = np.array([[-128, 127, -100, 90]], np.int8)
    assert_close(call(backend, name, x, 1), compute(name, x, dim=1).astype(np.int64))


@pytest.mark.parametrize("name", ["l2_norm", "log_sum", "logsumexp", "logcumsumexp"])
def test_integers_give_float32(backend, name):
    x = np.arange(1, 121, dtype=np.int8).reshape(2, 60)
    assert_close(call(backend, name, x, 1), compute(name, x, dim=1))


@pytest.mark.parametrize(
    ("name", "source", "dtype"),
    [
        ("sum", float8_e4m3fn, np.float32),
        ("sum", np.float32, bfloat16),
        ("mean", np.int32, np.float32),
        ("cumsum", bfloat16, np.float32),
        ("softmax", np.float16, np.float32),
        ("log_softmax", np.int32, np.float64),
    ],
)
def test_dtype(backend, name, source, dtype):
    x = make_input(name, (5, 203), source)
    for spelling in [dtype, np.dtype(dtype), np.dtype(dtype).name]:
        assert_close(call(backend, name, x, 1, dtype=spelling), compute(name, x, dim=1), dtype)


def test_an_integer_dtype_truncates_each_element(backend):
    x = np.array([0.75, 0.75, 2.5, -1.5], np.float32)
    assert call(backend, "sum", x, dtype=np.int32) == 1
    assert call(backend, "cumsum", x, dtype=np.int32).tolist() == [0, 0, 2, 1]


def test_narrow_floats_are_rounded_once(backend):
    assert call(backend, "sum", np.ones(4096, bfloat16)) == 4096
    assert call(backend, "mean", np.full(4096, 60_000, np.float16)) == 60_000


@pytest.mark.parametrize("name", ["amax", "amin", "argmax", "argmin"])
def test_nan_wins_and_the_first_of_ties(backend, name):
    x = np.tile(np.float32([1, 3, 0]), (2, 400))
    x[1, [700, 900]] = np.nan
    check(backend, name, x, dim=1)


@pytest.mark.parametrize("length", [100, 70_001])
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_large_and_masked_logits(backend, name, length):
    x = make_input(name, (2, length))
    x[0] += 10_000
    x[1, : length // 2] = -np.inf
    assert_close(call(backend, name, x, 1), compute(name, x, dim=1))


@pytest.mark.parametrize("length", [100, 70_001])
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_a_row_with_no_finite_maximum_is_nan(backend, name, length):
    x = np.zeros((2, length), np.float32)
    x[0], x[1, 7] = -np.inf, np.inf
    assert np.isnan(call(backend, name, x)).all()


@pytest.fixture
def long_rows():
    """Rows that lie side by side at an odd pitch, so that no cluster can hold them."""
    return make_input("", (9001, 5)).T


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_a_softmax_down_long_columns(backend, name, long_rows):
    x = long_rows
    x[0] += 10_000
    x[1, :5000] = -np.inf
    assert_close(call(backend, name, x), compute(name, x))
    x[2], x[3, 7] = -np.inf, np.inf
    assert np.isnan(call(backend, name, x)).all(1).tolist() == [False, False, True, True, False]


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_down_long_columns(backend, name, long_rows):
    weight = make_input(name, long_rows.shape[1], seed=1)
    assert_close(call(backend, name, long_rows, weight), compute(name, long_rows) * weight)


@pytest.mark.parametrize(
    ("values", "dtype", "total"), [([-3.5, 2.5], "uint32", 5), ([-200, 0.5], "int8", 127)]
)
def test_l1_norm_takes_magnitudes_before_it_truncates(values, dtype, total):
    assert ops.l1_norm(np.float32(values), dtype=dtype) == total
