"""Merging the reductions of a long row loses nothing that the formula took care to keep."""

import numpy as np
import pytest
from calls import call_formula
from numpy.testing import assert_allclose

import tilefold
from arrays import on_backend
from tilefold import ops

LENGTH = 40_000
ROW = {"dim": -1, "keepdim": True}


def run(function, backend, *arrays):
    result = np.zeros(1, np.float32)
    with on_backend(backend, result, *arrays) as (out, *moved):
        out[...] = tilefold.fuse(function)(*moved)
    return result


def draw(seed):
    return np.random.default_rng(seed).standard_normal((1, LENGTH)).astype(np.float32)


def softmax(x):
    weights = np.exp(x.astype(np.float64) - x.max())
    return weights / weights.sum()


@pytest.mark.parametrize("scale", [1e-25, 1e20, 1e35])
def test_scaling_by_the_largest_keeps_a_sum_in_range(backend, scale):
    x, y = draw(0), np.abs(draw(1)) * np.float32(scale)
    wide = y.astype(np.float64)
    unit = wide / wide.max()

    def shrink(y):
        return y / ops.amax(y, **ROW)

    for function, terms in [
        (lambda x, y: ops.sum(shrink(y), -1), unit),
        (lambda x, y: ops.sum(shrink(y) * shrink(y), -1), unit * unit),
        (lambda x, y: ops.sum(ops.softmax(x) * y, -1), softmax(x) * wide),
        (lambda x, y: ops.sum(ops.softmax(x) * shrink(y) * shrink(y), -1), softmax(x) * unit**2),
    ]:
        assert_allclose(run(function, backend, x, y), terms.sum(), rtol=1e-5)


def test_a_weight_that_is_measured_from_its_least(backend):
    x, y = draw(0), draw(1) + np.float32(1e6)

    def function(x, y):
        return ops.sum(ops.softmax(x) * (y - ops.amin(y, **ROW)), -1)

    assert_allclose(run(function, backend, x, y), (softmax(x) * (y - y.min())).sum(), rtol=1e-5)


def test_an_infinite_weight_beside_a_vanishing_share(backend):
    x, y = draw(0), draw(1)
    x[0, :30_000], y[0, 5] = -300, np.inf
    assert np.isnan(run(lambda x, y: ops.sum(ops.softmax(x) * y, -1), backend, x, y))


@pytest.mark.parametrize("length", [2, 50])
@pytest.mark.parametrize("other", [0.0, 0.25, np.inf])
def test_a_sum_in_which_one_term_differs(length, other):
    @tilefold.fuse
    def centre(x, labels):
        shares = ops.where(ops.arange(length) == labels, 3 * x[:, :1], other)
        return x - ops.sum(shares, -1, keepdim=True)

    x, labels = np.ones((4, length), np.float32), np.array([[0], [length - 1], [length], [-1]])
    sums = np.where(np.arange(length) == labels, 3, other).sum(-1, keepdims=True)
    assert (centre(x, labels) == x - sums).all()
    assert [each["strategy"] for each in centre.report(x, labels)["kernels"]] == ["elementwise"]


@pytest.mark.parametrize("length", [100, 40_000])
@pytest.mark.parametrize("centre", ["mean", "amin"])
def test_an_infinite_shift_of_an_infinite_element(backend, centre, length):
    @tilefold.fuse
    def total(x):
        return ops.sum(ops.exp(x - getattr(ops, centre)(x, -1, keepdim=True)), -1)

    x = np.zeros((2, length), np.float32)
    x[0, 5] = -np.inf
    np.testing.assert_array_equal(call_formula(backend, total, x), [np.nan, length])


def test_a_divergence_from_a_huge_logit_stays_in_range(backend):
    x, y = draw(0) / 10, draw(1)
    y[0, 7] = 3e35

    def function(x, y):
        return ops.sum(ops.softmax(x) * (ops.log_softmax(x) - ops.log_softmax(y)), -1)

    assert_allclose(run(function, backend, x, y), 3e35 * (1 - softmax(x)[0, 7]), rtol=1e-5)


@pytest.mark.parametrize("others", [-1, 0, 1, -np.inf])
@pytest.mark.parametrize("first", [0, 2, np.inf])
def test_an_infinite_factor_makes_nan_where_it_would(backend, first, others):
    x, y = np.full((2, 1, LENGTH), [[[others]], [[first]]], np.float32)
    x[0, 0] = 1
    for terms in [
        lambda m, x, y: x * m.amax(y),
        lambda m, x, y: x / m.amax(y),
        lambda m, x, y: m.exp(x - m.amax(x)) / m.amax(y),
        lambda m, x, y: m.exp(x - m.amax(x)) * x * m.amax(y),
    ]:
        with np.errstate(all="ignore"):
            expected = terms(np, x.astype(np.float64), y).sum()
        actual = run(lambda x, y, terms=terms: ops.sum(terms(ops, x, y), -1), backend, x, y)
        assert_allclose(actual, expected, rtol=1e-5)


def test_a_long_product_of_factors_near_1_does_not_drift(backend):
    x = np.exp(np.random.default_rng(0).standard_normal((1, 300_000), np.float32) / 2000)
    expected = np.cumprod(x.astype(np.float64), -1)
    assert_allclose(call_formula(backend, lambda x: ops.cumprod(x, -1), x), expected, rtol=1e-6)
    assert_allclose(run(lambda x: ops.prod(x, -1), backend, x), expected[:, -1], rtol=1e-6)
