"""A row's bits depend on its values, length and types, and on nothing else."""

import zlib

import numpy as np
import pytest
from calls import call_formula
from ml_dtypes import bfloat16

import tilefold
from arrays import assert_same_bits, guarded, random
from tilefold import ops


def entropy(x):
    logp = ops.log_softmax(x)
    return -ops.sum(ops.exp(logp) * logp, -1)


def quantize(x):
    y = ops.rms_norm(x)
    scale = ops.amax(abs(y), -1, keepdim=True) / 448
    return y / scale, scale


def pull_back_norm(x):
    """As the gradients of a norm, it also sums down the columns."""
    rows = x - x * ops.mean(x * ops.cos(x), -1, keepdim=True)
    return rows, ops.sum(rows * x, 0)


def lose(x):
    return ops.cross_entropy(x, ops.argmin(x, -1), reduction="none", label_smoothing=0.1)


FORMULAS = {
    "sum": lambda x: ops.sum(x, -1, dtype="float32"),
    "mean": lambda x: ops.mean(x, -1),
    "prod": lambda x: ops.prod(1 + x / 256, -1),
    "l2_norm": lambda x: ops.l2_norm(x, -1),
    "var_mean": lambda x: ops.var_mean(x, -1),
    "logsumexp": lambda x: ops.logsumexp(x, -1),
    "dot": lambda x: ops.sum(x * ops.sin(x), -1),
    "softmax": ops.softmax,
    "layer_norm": ops.layer_norm,
    "quantize": quantize,
    "entropy": entropy,
    "cross_entropy": lose,
    "rows and columns": pull_back_norm,
    "cumsum": lambda x: ops.cumsum(x, -1),
    "reversed cumsum": lambda x: ops.cumsum(x, -1, reverse=True, exclusive=True),
    "fused cumsum": lambda x: ops.cumsum(x * x, -1),
    "logcumsumexp": lambda x: ops.logcumsumexp(x, -1),
    "recurrence": lambda x: ops.linear_recurrence(1 - abs(x) / 256, x),
    "reversed recurrence": lambda x: ops.linear_recurrence(1 - abs(x) / 256, x, reverse=True),
    "running softmax": lambda x: ops.cumsum(ops.softmax(x), -1),
    "top_p": lambda x: ops.top_p_mask(x, 0.9),
}
FORMULAS = {name: tilefold.fuse(function) for name, function in FORMULAS.items()}
SCANS = ["cumsum", "fused cumsum", "logcumsumexp", "recurrence"]
NEED_A_BATCH = ["cross_entropy", "rows and columns"]

#: Lengths, with the numbers of rows that change their schedules.
RANGES = {
    "short": (2, 64, [9, 5000, 100_000]),
    "a warp's": (65, 600, [70, 4100, 100_000]),
    "a block's": (601, 9000, [3, 65, 520, 5000]),
    "a cluster's": (9001, 140_000, [2, 9, 70, 520]),
    "long": (530_000, 1_000_000, [2, 9, 70, 520]),
}
#: The simulator takes a second for some millions of elements.
MOST_ELEMENTS = {"sim": 1_200_000, "nvvm": 80_000_000, "cuda": 10_000_000}


def make_generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def get_row(backend, name, x, place=...):
    results = call_formula(backend, FORMULAS[name], x)
    results = results if isinstance(results, tuple) else (results,)
    return [each[place] for each in results[: 1 if name == "rows and columns" else None]]


def surround(row, count, place, pitch=None, offset=0):
    x = guarded((count, pitch or len(row)), row.dtype, offset)[:, : len(row)]
    x[...] = row[::-1]
    x[place] = row
    return x


def assert_same_rows(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert_same_bits(got, wanted)


@pytest.mark.parametrize("lengths", RANGES)
@pytest.mark.parametrize("name", FORMULAS)
def test_a_row_in_any_batch(backend, name, lengths):
    generator = make_generator(name, lengths)
    least, most, counts = RANGES[lengths]
    length = int(np.exp(generator.uniform(np.log(least), np.log(most))))
    length += -length % generator.choice([1, 8])
    dtype = generator.choice([np.float32] * 4 + [np.float64, bfloat16])
    row = random(length, dtype, seed=length)
    alone = get_row(backend, name, row[None].copy(), 0)

    if name not in NEED_A_BATCH:
        assert_same_rows(get_row(backend, name, row), alone)
    counts = [each for each in counts if each * length <= max(MOST_ELEMENTS[backend], 2 * length)]
    for count in counts[-2:]:
        place = generator.integers(count)
        assert_same_rows(get_row(backend, name, surround(row, count, place), place), alone)
    moved = surround(row, 2, 1, length + generator.integers(1, 9), generator.integers(4))
    assert_same_rows(get_row(backend, name, moved, 1), alone)


@pytest.mark.parametrize("name", ["sum", "logsumexp", "dot", "cross_entropy", "cumsum"])
def test_rows_enough_for_each_to_have_one_block(backend, name):
    row = random(25_001, np.float32)
    count = 4100 if name == "cumsum" and backend != "sim" else 520
    batch = get_row(backend, name, surround(row, count, 7), 7)
    assert_same_rows(batch, get_row(backend, name, row[None].copy(), 0))


@pytest.mark.parametrize("length", [300, 5000, 12_000, 16_385])
def test_the_rewrites_do_not_see_a_step_or_a_missing_batch(backend, length):
    @tilefold.fuse
    def spread(x, weight, bias):
        y = x * weight + bias
        return ops.sum((y - ops.mean(y, -1, keepdim=True)) ** 2, -1)

    x = random((6, 2 * length), np.float32)[:, ::2]
    weights = [random(length, np.float32, seed) for seed in (1, 2)]
    dense = call_formula(backend, spread, x.copy(), *weights)
    assert_same_bits(call_formula(backend, spread, x, *weights), dense)
    for rows in (x, x.copy()):
        alone = [call_formula(backend, spread, row, *weights) for row in rows]
        assert_same_bits(np.stack(alone), dense)


@pytest.mark.parametrize("name", SCANS)
def test_a_prefix_whatever_follows(backend, name):
    row = random((1, 70_001), np.float32)
    (whole,) = get_row(backend, name, row, 0)
    for length in (3, 100, 4096, 8193, 20_000):
        assert_same_bits(get_row(backend, name, row[:, :length].copy(), 0)[0], whole[:length])


def add_in_pairs(row):
    """The order that the manual gives."""
    runs = np.zeros(max(4, 1 << (len(row) - 1).bit_length()), row.dtype)
    runs[: len(row)] = row
    sums = np.add.accumulate(runs.reshape(-1, 4), axis=1)[:, -1]
    while len(sums) > 1:
        sums = sums[::2] + sums[1::2]
    return sums


@pytest.mark.parametrize("length", [3, 7, 100, 768, 4099, 40_000, 1_000_003])
def test_the_order_of_a_sum(backend, length):
    x = random((2, length), np.float32)
    assert_same_bits(get_row(backend, "sum", x, slice(1, 2))[0], add_in_pairs(x[1]))
