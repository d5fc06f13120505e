"""`top_p_mask` and `sample`."""

import numpy as np
import pytest
from calls import call, call_formula, choosing
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

import tilefold
from arrays import assert_same_bits, integers, random
from assertions import assert_call_fails
from orders import draw, keep_likeliest
from tilefold import ops

#: The least distance from a border at which float32's exponentials cannot change the answer.
_MARGIN = 3e-7


@tilefold.fuse
def sample(logits, uniform, temperature, top_k, top_p):
    return ops.sample(logits, uniform, temperature=temperature, top_k=top_k, top_p=top_p)


def check_mask(backend, logits, p):
    masked = call(backend, "top_p_mask", logits, p)
    for row, share, actual in zip(logits, np.broadcast_to(p, len(logits)), masked, strict=True):
        weights, margin = keep_likeliest(row, top_p=share)
        assert margin > _MARGIN
        assert_same_bits(actual, np.where(weights > 0, row, row.dtype.type(-np.inf)))


@pytest.mark.parametrize("dtype", [np.float32, bfloat16, np.float16, np.float64])
@pytest.mark.parametrize("length", [1, 7, 1000, 20_011])
def test_top_p_mask(backend, dtype, length):
    logits = (3 * random((3, length), np.float32)).astype(dtype)
    check_mask(backend, logits, np.float32([0.1, 0.6, 0.93]))


def test_ties_keep_the_first_and_overflow_the_pool(backend):
    check_mask(backend, integers((2, 19_000), low=0, high=2), 0.8765)


def test_a_mass_that_is_reached_exactly(backend):
    masked = call(backend, "top_p_mask", np.zeros((3, 4), np.float32), np.float32([0, 0.5, 0.51]))
    assert np.isfinite(masked).tolist() == [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]


def test_p_of_1_and_rows_with_no_distribution_stay(backend):
    logits = np.float32([[0, -200, 5], [-np.inf] * 3, [1, np.nan, 2], [np.inf, 0, np.inf]])
    assert_array_equal(call(backend, "top_p_mask", logits, 1.0), logits)
    logits[0] = [-np.inf, -np.inf, 5]
    assert_array_equal(call(backend, "top_p_mask", logits[:3], 0.9), logits[:3])


@pytest.mark.parametrize("length", [5, 700, 9001])
@pytest.mark.parametrize("filters", ["", "k", "p", "kp"])
def test_sample(backend, length, filters):
    rng, logits = np.random.default_rng(1), 2 * random((4, length), np.float32)
    uniform, temperature = rng.random(4, np.float32), np.float32([0.5, 1, 1.3, 2])
    top_k = rng.integers(1, length + 1, 4, np.int32) if "k" in filters else None
    top_p = np.float32([0.3, 0.9, 1, 0.7]) if "p" in filters else None
    tokens = call_formula(backend, sample, logits, uniform, temperature, top_k, top_p)
    assert tokens.dtype == np.int64
    for at, token in enumerate(tokens):
        options = {"temperature": temperature, "top_k": top_k, "top_p": top_p}
        options = {name: each[at] for name, each in options.items() if each is not None}
        expected, margin = draw(logits[at], uniform[at], **options)
        assert margin > _MARGIN
        assert token == expected


def test_a_token_of_probability_0_is_never_drawn(backend):
    logits = np.full((3, 300), -np.inf, np.float32)
    logits[:, [40, 41, 250]] = [-60, 0, -60]
    uniform = np.float32([0, 0.5, 1])
    assert call(backend, "sample", logits, uniform).tolist() == [40, 41, 250]
    assert call(backend, "sample", logits, uniform, top_k=200).tolist() == [40, 41, 250]


def test_the_running_probability_must_exceed_uniform(backend):
    uniform = np.float32([0, 0.2499, 0.25, 0.75])
    assert call(backend, "sample", np.zeros((4, 4), np.float32), uniform).tolist() == [0, 0, 1, 3]


def test_a_temperature_of_0_is_greedy(backend):
    logits, uniform = np.float32([[1, 7, 7, 2]] * 2), np.float32([0.9, 0.9])
    tokens = call_formula(backend, sample, logits, uniform, np.float32([0, 0.01]), None, 0.99)
    assert tokens.tolist() == [1, 2]


def test_one_launch_with_what_comes_before():
    formula = tilefold.fuse(lambda x, bias, u: ops.sample(x + bias, u, top_k=40, top_p=0.9))
    logits = random((8, 50_000), np.float32)
    assert len(formula.report(logits, logits[0], np.zeros(8, np.float32))["kernels"]) == 1


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("top_k", 6, "from 1 to the number of tokens"),
        ("top_k", 0, "from 1 to the number of tokens"),
        ("top_p", 1.5, "from 0 to 1"),
        ("uniform", np.nan, "from 0 to 1"),
        ("temperature", -1.0, "finite and not negative"),
    ],
)
def test_a_bad_argument_is_named(backend, name, value, expected):
    logits = random((2, 5), np.float32)
    options = {"uniform": 0.5, "temperature": 1.0, "top_k": None, "top_p": None}
    with choosing(backend), pytest.raises(ValueError, match=f"expected {name} {expected}"):
        sample(logits, **options | {name: value})
    options[name] = np.array([1, value])
    if backend == "sim":
        with pytest.raises(ValueError, match=f"{name} must be {expected}"):
            sample(logits, **options)
    else:
        message = f"sample: {name} must be {expected}"
        assert_call_fails(message, _call_sample, backend, logits, *options.values())


def _call_sample(*arguments):
    return sample(*arguments)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_row_with_no_distribution_is_an_error(bad):
    with pytest.raises(ValueError, match="a row of logits has NaN, or is all -inf"):
        ops.sample(np.float32([[0, 1], [bad, -np.inf]]), 0.5)


def test_a_value_for_each_row_must_fit():
    with pytest.raises(ValueError, match=r"expected p of shape \(2,\), found \(5,\)"):
        ops.top_p_mask(random((2, 5), np.float32), np.full(5, 0.5))
