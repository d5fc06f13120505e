"""Ops and formulas take arrays with more dimensions than a kernel does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from tilefold import ops

SHAPE = (3, 2, 2, 3, 2, 2, 2, 2, 2, 4)
X = np.random.default_rng(0).standard_normal(SHAPE).astype(np.float32)
EVEN = (0, 2, 4, 6, 8)


@pytest.mark.parametrize("dim", [None, -1, 4, (1, 4), EVEN, (1, 3, 5, 7, 9)])
@pytest.mark.parametrize("x", [X, X.T], ids=["dense", "transposed"])
def test_reductions(x, dim):
    assert_allclose(ops.sum(x, dim), x.sum(dim, np.float64), atol=1e-4)
    assert_array_equal(ops.amax(x, dim, keepdim=True), x.max(dim, keepdims=True))


def test_positions_count_in_row_major_order():
    rows = X.transpose(1, 3, 5, 7, 9, *EVEN).reshape(*SHAPE[1::2], -1)
    assert_array_equal(ops.argmax(X, EVEN), rows.argmax(-1))


def test_scans():
    assert_allclose(ops.cumsum(X, 3, out=np.empty_like(X)), X.cumsum(3), atol=1e-6)
    values, positions = ops.cummax(X, 0)
    assert_array_equal(values, np.maximum.accumulate(X, 0))
    assert_array_equal(np.take_along_axis(X, positions, 0), values)


def test_softmax_and_norms():
    x, weight = X.astype(np.float64), X[(0,) * 8]
    assert_allclose(ops.softmax(X, 3), np.exp(x) / np.exp(x).sum(3, keepdims=True), atol=1e-6)
    assert_allclose(ops.rms_norm(X, eps=0), x / np.sqrt((x * x).mean(-1, keepdims=True)), atol=1e-5)
    unit = (x - x.mean((8, 9), keepdims=True)) / x.std((8, 9), keepdims=True)
    assert_allclose(ops.layer_norm(X, weight, eps=0), unit * weight, atol=1e-5)


def test_other_arguments_that_have_as_many_dimensions_as_a_kernel():
    x, weight = X.astype(np.float64), X[0, 0]
    unit = x / np.sqrt((x * x).mean(tuple(range(2, 10)), keepdims=True))
    assert_allclose(ops.rms_norm(X, weight, eps=0), unit * weight, atol=1e-5)
    logits, labels = x[0], (x[1, :, 0] > 0).astype(np.int64)
    picked = np.take_along_axis(logits, labels[:, None], 1)[:, 0]
    losses = ops.cross_entropy(logits, labels, reduction="none")
    assert_allclose(losses, np.log(np.exp(logits).sum(1)) - picked, atol=1e-12)


FORMULAS = {
    "element-wise": lambda xp, x: x * x[0] + 1,
    "alternating broadcast": lambda xp, x: (
        x - xp.amax(x, EVEN)[None, :, None, :, None, :, None, :, None]
    ),
    "reversed dimensions": lambda xp, x: x.T + 1,
    "swapped dimensions": lambda xp, x: x.mT + 1,
    "slices": lambda xp, x: x[1:, :, 1, ::-1, ..., ::2],
    "one element": lambda xp, x: x[(1,) * 10],
    "gather": lambda xp, x: xp.take_along_axis(x, (x > 0).astype("int32"), 3),
    "two reductions": lambda xp, x: xp.amin(xp.amax(x, (1, 4)) + x[:, 0, :, :, 1], (0, 2, 5)),
    "reshape": lambda xp, x: x.reshape(SHAPE[::-1]) + x.T,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_formulas(name):
    formula = FORMULAS[name]
    assert_array_equal(tilefold.fuse(lambda x: formula(ops, x))(X), formula(np, X), strict=True)


def test_a_high_rank_only_inside_a_formula():
    def formula(xp, x):
        return xp.amax(x.reshape(SHAPE), EVEN)

    rows = X.reshape(3, -1)
    assert_array_equal(tilefold.fuse(lambda x: formula(ops, x))(rows), formula(np, rows))
