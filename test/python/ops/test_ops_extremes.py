"""Rows of equal or large elements, and results of another type than the elements."""

import numpy as np
import pytest
from calls import call
from ml_dtypes import bfloat16, float8_e5m2
from numpy.testing import assert_allclose, assert_array_equal

from arrays import random
from tilefold import ops

#: Rows that share a block, that fill one, that take a cluster, and that take two launches.
ROW_SHAPES = [(5, 7), (2, 1000), (1, 40_001), (9001, 5)]


def make_rows(shape, value, dtype):
    x = np.full(shape, value, dtype)
    return x.T if shape[0] > 100 else x


def layer_norm(x):
    x = x.astype(np.float64)
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


@pytest.mark.parametrize("shape", ROW_SHAPES, ids=str)
@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (np.float32, [12345.678, -1e30, 3e38]),
        (np.float64, [12345.678e12, 1e308]),
        (np.float16, [65504, 2047]),
        (bfloat16, [3e38, 12345]),
    ],
)
def test_layer_norm_of_equal_elements_is_zero(backend, shape, dtype, values):
    for value in values:
        assert not call(backend, "layer_norm", make_rows(shape, value, dtype)).any()


@pytest.mark.parametrize("length", [1000, 40_001])
def test_layer_norm_of_elements_one_step_apart(backend, length):
    x = np.full((2, length), 12345.678, np.float32)
    x[:, ::3] = np.nextafter(x[0, 0], np.inf)
    assert_allclose(call(backend, "layer_norm", x), layer_norm(x), atol=1e-6)


@pytest.mark.parametrize("length", [1000, 40_001])
def test_layer_norm_with_an_outlier_first(backend, length):
    x = random((2, length), np.float32)
    x[:, 0] = 1e6
    assert_allclose(call(backend, "layer_norm", x), layer_norm(x), rtol=1e-5)


@pytest.mark.parametrize("shape", ROW_SHAPES, ids=str)
@pytest.mark.parametrize("value", [12345.678, -1e9])
def test_the_other_normalisations_of_equal_elements(backend, shape, value):
    x = make_rows(shape, value, np.float32)
    assert_allclose(call(backend, "softmax", x), 1 / x.shape[1], rtol=1e-6)
    assert_allclose(call(backend, "log_softmax", x), -np.log(x.shape[1]), rtol=1e-6)
    assert_allclose(call(backend, "rms_norm", x), np.sign(value), rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "dim"),
    [((1000,), 0), ((50, 7), 1), ((3, 20_001), 1), ((200_003,), 0), ((3001, 6), 0)],
    ids=str,
)
def test_variance_of_equal_elements_is_zero(backend, shape, dim):
    for value in np.float32([1e30, -3e38, 12345.678]):
        variance, mean = call(backend, "var_mean", np.full(shape, value), dim)
        assert not variance.any()
        assert (mean == value).all()


@pytest.mark.parametrize("length", [2, 70_001])
@pytest.mark.parametrize(
    ("source", "dest", "pair"),
    [
        (np.int32, np.uint32, [3, -1]),
        (np.int32, np.int8, [200, 100]),
        (np.uint64, np.int64, [2**63, 1]),
        (np.int64, np.int32, [-(2**63), 7]),
        (np.int8, bool, [-1, 0]),
        (np.float32, bool, [-1, 0]),
        (np.float32, np.int32, [-2.5, 7.5]),
    ],
)
def test_extremes_are_compared_first_and_converted_last(backend, source, dest, pair, length):
    x = np.full(length, pair[0], source)
    x[-1] = pair[1]
    for name, expected in [("amax", x.max()), ("amin", x.min())]:
        assert_array_equal(call(backend, name, x, out=np.zeros((), dest)), expected.astype(dest))


@pytest.mark.parametrize("length", [3, 300_001])
def test_an_extreme_of_e5m2_may_be_infinite(length):
    x = np.ones(length, float8_e5m2)
    assert call("sim", "amax", x) == 1
    x[1:3] = [-np.inf, np.inf]
    assert call("sim", "amin", x) == -np.inf
    assert call("sim", "amax", x) == np.inf


@pytest.mark.parametrize(
    "views",
    [
        lambda o: (o[:4], o[:4]),
        lambda o: (o[:4], o[3:7]),
        lambda o: (o[3::-1], o[3:7]),
        lambda o: (o[0:8:2], o[3:7]),
    ],
)
def test_outputs_that_share_an_element_are_refused(views):
    x, o = random((4, 9), np.float32), np.zeros(8, np.float32)
    with pytest.raises(ValueError, match="var_mean: the two arrays of out share an element"):
        call("sim", "var_mean", x, 1, out=views(o))
    assert not o.any()


@pytest.mark.parametrize("step", [1, -1])
def test_outputs_may_interleave(step):
    x, o = random((4, 9), np.float32), np.zeros((4, 2), np.float32)[::step]
    call("sim", "var_mean", x, 1, out=(o[:, 0], o[:, 1]))
    assert_allclose(o, np.stack([x.var(1, ddof=1), x.mean(1)], 1), rtol=1e-5)


def test_tensors_that_share_an_element_are_refused(torch):
    x, o = torch.ones(4, 9), torch.zeros(4, 2)
    ops.var_mean(x, 1, out=(o[:, 0], o[:, 1]))
    assert o.tolist() == [[0, 1]] * 4
    with pytest.raises(ValueError, match="share an element"):
        ops.var_mean(x, 1, out=(o[:, 0], o.view(8)[:4]))


@pytest.mark.parametrize("length", [3, 512, 513, 40_000])
@pytest.mark.parametrize("dim", [0, 1])
def test_the_mean_beside_a_variance_may_be_infinite(backend, dim, length):
    x = np.ones((4, length), np.float32)
    x[0, 0] = x[1, -1] = x[3, 0] = np.inf
    x[2, 1] = x[3, -1] = -np.inf
    variance, mean = call(backend, "var_mean", x if dim else x.T.copy(), dim)
    np.testing.assert_array_equal(mean, [np.inf, np.inf, -np.inf, np.nan])
    assert np.isnan(variance).all()
