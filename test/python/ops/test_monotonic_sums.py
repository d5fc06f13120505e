"""A float cumsum of values that are not negative never falls, and stands still over a zero."""

import numpy as np
import pytest
from calls import call, call_formula
from ml_dtypes import bfloat16

import tilefold
from monotonic import assert_monotonic, draw_peaked
from tilefold import ops

SHAPES = [
    ((300, 13), -1, "persistent"),
    ((40, 1001), -1, "persistent"),
    ((3, 8192), -1, "persistent"),
    ((2, 128_000), -1, "decoupled look-back"),
    ((3, 50_257), -1, "decoupled look-back"),
    ((20, 96), 0, "persistent"),
    ((6000, 40), 0, "decoupled look-back"),
    ((60_001, 3), 0, "decoupled look-back"),
]


@pytest.mark.parametrize("options", [{}, {"reverse": True, "exclusive": True}], ids=str)
@pytest.mark.parametrize(("shape", "dim", "strategy"), SHAPES)
def test_alone(backend, shape, dim, strategy, options):
    x = draw_peaked(shape)
    formula = tilefold.fuse(lambda x: ops.cumsum(x, dim, **options))
    assert [each["strategy"] for each in formula.report(x)["kernels"]] == [strategy]
    assert_monotonic(call(backend, "cumsum", x, dim, **options), x, dim, **options)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("shape", "dim"), [each[:2] for each in SHAPES])
def test_in_a_fusion(backend, shape, dim, reverse):
    x = draw_peaked(shape)
    sums = call_formula(
        backend, tilefold.fuse(lambda x: ops.cumsum(abs(x), dim, reverse=reverse)), -x
    )
    assert_monotonic(sums, x, dim, reverse=reverse)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("shape", "dim"), [((2, 70_001), -1), ((5000, 40), 0)])
@pytest.mark.parametrize(("source", "dtype"), [(bfloat16, "float32"), (np.float64, "float64")])
def test_other_types(backend, source, dtype, shape, dim, reverse):
    x = draw_peaked(shape, source)
    sums = call(backend, "cumsum", x, dim, dtype=dtype, reverse=reverse)
    assert_monotonic(sums, x, dim, reverse=reverse)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(3000,), (150_000,), (5000, 24)])
def test_in_each_segment(backend, shape, reverse):
    x, offsets = draw_peaked(shape), np.array([0, 7, 1000, 1000, shape[0] - 500, shape[0]])
    sums = call_formula(
        backend,
        tilefold.fuse(lambda x, at: ops.cumsum(x, 0, offsets=at, reverse=reverse)),
        x,
        offsets,
    )
    for own, terms in zip(np.split(sums, offsets), np.split(x, offsets), strict=True):
        if own.size:
            assert_monotonic(own, terms, 0, reverse=reverse)
