"""`topk` and `sort` are exact, under every strategy."""

import numpy as np
import pytest
from calls import call, call_formula
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from arrays import assert_same_bits, integers, random
from generator.elements import ELEMENTS
from orders import take_first
from tilefold import ops


def check(backend, x, k=None, dim=-1, descending=True):
    if k is None:
        values, positions = call(backend, "sort", x, dim, descending)
    else:
        values, positions = call(backend, "topk", x, k, dim, descending)
    expected = take_first(x, x.shape[dim] if k is None else k, dim, descending)
    assert_same_bits(positions, expected[1])
    assert_same_bits(values, expected[0])


def list_strategies(formula, *arguments):
    return [each["strategy"] for each in tilefold.fuse(formula).report(*arguments)["kernels"]]


def make_hard_values(shape, dtype):
    """Every kind of bit pattern, each many times. A NaN has no payload."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    values = rng.integers(0, 256, (40, dtype.itemsize), np.uint8).view(dtype).ravel()
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        edges = np.array([limits.min, limits.max, 0, 1, limits.max - 1], dtype)
    else:
        with np.errstate(invalid="ignore"):
            values = values[values == values]
        edges = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]).astype(dtype)
    neighbours = values.view(f"u{dtype.itemsize}")
    values = np.concatenate(
        [values, edges, (neighbours[:8] & ~neighbours.dtype.type(1)).view(dtype)]
    )
    return rng.choice(values, shape)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("element", ELEMENTS)
def test_every_type(backend, element, descending):
    check(backend, make_hard_values((3, 150), ELEMENTS[element].dtype), descending=descending)


@pytest.mark.parametrize("element", ["f32", "f64", "bf16", "ui64", "i8"])
@pytest.mark.parametrize("k", [5, 2500])
def test_long_rows_of_each_width(backend, element, k):
    check(backend, make_hard_values((1, 9001), ELEMENTS[element].dtype), k)


@pytest.mark.parametrize("length", [1, 2, 3, 17, 18, 32, 33, 255, 1000, 4096, 4097, 8192, 8193])
def test_sort_of_any_length(backend, length):
    check(backend, integers((2, length), high=length), descending=False)


@pytest.mark.parametrize(
    ("shape", "k", "strategies"),
    [
        ((600, 24), 3, ["persistent"]),
        ((2, 3000), 1, ["persistent"]),
        ((2, 7000), 7000, ["persistent"]),
        ((2, 20_000), 50, ["radix select"]),
        ((1, 20_001), 2048, ["radix select"]),
        ((2, 70_000), 300, ["radix select"] * 2),
        ((2, 13_000), 2049, ["merge sort"] * 3),
        ((1, 29_000), 9000, ["merge sort"] * 4),
    ],
    ids=str,
)
def test_strategies(backend, shape, k, strategies):
    x = random(shape, np.float32)
    assert list_strategies(lambda x: ops.topk(x, k), x) == strategies
    check(backend, x, k)


@pytest.mark.parametrize("pattern", ["rising", "falling", "equal"])
@pytest.mark.parametrize("k", [9, 256, 700])
def test_streams_that_fill_the_pool(backend, pattern, k):
    x = np.arange(22_000, dtype=np.float32) * {"rising": 1, "falling": -1, "equal": 0}[pattern]
    check(backend, x[None], k)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_first_tile_that_bounds_little(backend, dtype, descending):
    x = random((6, 9000), dtype)
    x[:3, :5000] = [[np.nan], [np.inf], [-np.inf]]
    x[3, 3:], x[4] = np.nan, np.copysign(0, x[4])
    x[5, 4096:] = np.sort(x[5, :4096])[-7 if descending else 6]
    check(backend, x, 7, descending=descending)


@pytest.mark.slow
def test_2048_of_a_million(backend):
    check(backend, random(1_048_576, np.float32), 2048)


@pytest.mark.slow
def test_a_length_without_a_bound(backend):
    check(backend, integers(33_000, np.int16, high=999))


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_any_dimension(backend, dim):
    x = integers((9, 300, 10))[:, ::2].transpose(2, 1, 0)
    check(backend, x, 4, dim)
    check(backend, x, None, dim, descending=False)


def test_rank_0_and_nothing(backend):
    values, positions = call(backend, "sort", np.array(2.5, np.float32))
    assert (values.shape, values, positions.shape, positions) == ((), 2.5, (), 0)
    check(backend, integers((3, 5)), 0)
    check(backend, integers((0, 5)), 2)
    check(backend, integers((3, 0)))


def test_more_dimensions_than_a_kernel_has(backend):
    check(backend, integers((2, 1, 2, 2, 5, 2, 1, 2, 3)), 2, 4)


@pytest.mark.parametrize("k", [-1, 6, 2**70])
def test_k_beyond_the_length(k):
    with pytest.raises(ValueError, match=f"topk: expected k from 0 to 5, the length, found {k}"):
        ops.topk(integers((2, 5)), k)


def softmax(x):
    powers = np.exp(x.astype(np.float64) - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def route(logits, bias):
    shares = ops.softmax(logits)
    weights, experts = ops.topk(shares + bias, 6)
    weights = weights - ops.take_along_axis(bias[None], experts)
    return ops.cumsum(weights / ops.sum(weights, -1, keepdim=True)), experts.astype("int32"), shares


@pytest.mark.parametrize(("shape", "launches"), [((300, 64), 1), ((2, 9000), 1), ((1, 70_000), 4)])
def test_work_before_and_after_fuses(backend, shape, launches):
    logits, bias = integers(shape) / 2, integers(shape[1], seed=1)
    assert len(list_strategies(route, logits, bias)) == launches
    mass, experts, shares = call_formula(backend, tilefold.fuse(route), logits, bias)
    assert_allclose(shares, softmax(logits), rtol=1e-5)
    assert_array_equal(experts, take_first(shares + bias, 6, descending=True)[1])
    weights = np.take_along_axis(shares + bias, experts, -1) - bias[experts]
    assert_allclose(mass, np.cumsum(weights / weights.sum(-1, keepdims=True), -1), rtol=1e-5)


def test_a_scan_of_a_long_sorted_row(backend):
    x = integers((2, 9000), np.int32)
    formula = tilefold.fuse(lambda x: ops.cumsum(ops.sort(x - ops.amin(x, -1, True))[0]) - x)
    expected = np.cumsum(np.sort(x - x.min(-1, keepdims=True)), -1) - x
    assert_array_equal(call_formula(backend, formula, x), expected)


def test_new_lengths_share_a_kernel():
    formula = tilefold.fuse(ops.sort)
    assert len({formula.get_ptx(random((3, n), np.float32)) for n in range(601, 1000, 44)}) == 1
