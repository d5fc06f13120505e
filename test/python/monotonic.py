"""Checks that a cumsum never falls, and stands still over a zero."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def draw_peaked(shape, dtype=np.float32):
    """Most elements are too small to move the sum, as most of a vocabulary's probabilities are."""
    random = np.random.default_rng(0)
    return (np.exp(4 * random.standard_normal(shape) - 12) * (random.random(shape) < 0.6)).astype(
        dtype
    )


def assert_monotonic(sums, x, dim=-1, *, reverse=False, exclusive=False):
    sums, x = (np.moveaxis(each.astype(np.float64), dim, -1) for each in (sums, x))
    if reverse:
        sums, x = sums[..., ::-1], x[..., ::-1]
    if exclusive:
        x = np.concatenate([np.zeros_like(x[..., :1]), x[..., :-1]], -1)
    steps = np.diff(sums, prepend=0)
    assert (steps >= 0).all(), f"it falls at {np.count_nonzero(steps < 0)} steps"
    assert_array_equal(steps[x == 0], 0)
    assert_allclose(sums, np.cumsum(x, -1), rtol=1e-5)
