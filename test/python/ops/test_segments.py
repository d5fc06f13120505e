"""Reductions and scans by offsets and by lengths, and linear recurrences."""

import functools
import itertools

import numpy as np
import pytest
from calls import call, call_formula
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
import tilefold.language as T
from arrays import assert_same_bits, guarded_copy, integers, random
from assertions import assert_call_fails
from tilefold import ops

#: Of no elements, in float32.
OF_NOTHING = {
    **dict.fromkeys(["sum", "l1_norm", "l2_norm", "sum_square", "any"], 0),
    **dict.fromkeys(["prod", "all"], 1),
    **dict.fromkeys(["mean", "var", "std"], np.nan),
    **dict.fromkeys(["amax", "logsumexp", "log_sum"], -np.inf),
    **dict.fromkeys(["argmax", "argmin"], -1),
    "amin": np.inf,
}
SCANS = ["cumsum", "cumprod", "logcumsumexp", "cummax", "cummin"]


def make_offsets(length, segments, seed=0, dtype=np.int64):
    """With a heavy tail, and so with empty segments too."""
    ends = np.cumsum(np.random.default_rng(seed).random(segments) ** -1.2)
    return np.round(np.r_[0, ends] / ends[-1] * length).astype(dtype)


def for_segments(function, x, offsets):
    return [function(x[begin:end], begin) for begin, end in itertools.pairwise(offsets)]


def sum_segments(x, offsets):
    totals = np.cumsum(np.concatenate([np.zeros((1, *x.shape[1:])), x]), 0)
    return (totals[offsets[1:]] - totals[offsets[:-1]]).astype(x.dtype)


def reduce_plainly(name, part, begin=0):
    """Float64, through the plain op, which other tests hold to NumPy."""
    if not len(part):
        return np.full(part.shape[1:], OF_NOTHING[name])
    return getattr(ops, name)(part.astype(np.float64), 0) + (begin if "arg" in name else 0)


@pytest.mark.parametrize("name", OF_NOTHING)
def test_every_kind(backend, name):
    x, offsets = (
        integers((40, 3), low=0, high=4) / 2,
        np.int32([0, 0, 1, 13, 13, 13, 26, 39, 40, 40]),
    )
    actual = call(backend, "segment_reduce", x, offsets, name)
    assert actual.dtype == getattr(ops, name)(x, 0).dtype
    expected = for_segments(functools.partial(reduce_plainly, name), x, offsets)
    assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("shape", "segments", "strategy"),
    [
        ((700,), 90, "looped"),
        ((40_000,), 9000, "split"),
        ((40_000,), 3, "split"),
        ((9000,), 30_000, "split"),
        ((4100, 40), 70, "split"),
        ((33_001, 3), 500, "split"),
        ((60, 700), 11, "looped"),
    ],
    ids=str,
)
def test_sums_of_any_shape(backend, shape, segments, strategy):
    x, offsets = integers(shape), make_offsets(shape[0], segments)
    assert (
        tilefold.fuse(ops.segment_reduce).report(x, offsets)["kernels"][0]["strategy"] == strategy
    )
    assert_same_bits(call(backend, "segment_reduce", x, offsets), sum_segments(x, offsets))


@pytest.mark.parametrize("step", [1, 4096, 8192])
def test_segments_that_end_where_tiles_do(backend, step):
    x, offsets = integers(5 * 8192), np.repeat(np.arange(0, 5 * 8192 + 1, step), 1 + (step > 1))
    assert_same_bits(call(backend, "segment_reduce", x, offsets), sum_segments(x, offsets))


@pytest.mark.parametrize(
    ("length", "offsets"),
    [(0, [0, 0, 0]), (0, [0]), (5, [2]), (1, [0, 1]), (1, [0, 0, 1, 1]), (9, [3, 4, 7])],
    ids=str,
)
def test_few_elements_or_segments(backend, dirty_memory, length, offsets):
    x, offsets = integers((length, 2), low=1), np.array(offsets)
    assert_same_bits(call(backend, "segment_reduce", x, offsets), sum_segments(x, offsets))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint64])
def test_offsets_of_any_integer_type_and_stride(backend, dtype):
    x, offsets = integers(120), np.array([0, 9, 3, 9, 100, 9, 120], dtype)[::2]
    assert_same_bits(call(backend, "segment_reduce", x, offsets), sum_segments(x, offsets))


def test_along_another_dimension(backend):
    x, offsets = integers((3, 500, 4), bfloat16), make_offsets(500, 40)
    actual = call(backend, "segment_reduce", x, offsets, dim=1, dtype="float32")
    assert_array_equal(actual.swapaxes(0, 1), sum_segments(x.swapaxes(0, 1).astype("f4"), offsets))


@pytest.mark.parametrize("name", ["sum", "amax", "logsumexp", "var"])
def test_a_nan_stays_in_its_segment(backend, name):
    x = random(30_000, np.float32)
    x[[99, 100, 20_000]] = np.nan, np.inf, np.nan
    results = call(backend, "segment_reduce", x, np.array([0, 50, 101, 9000, 29_000, 30_000]), name)
    assert np.isfinite(results).tolist() == [True, False, True, False, True]


def test_work_before_and_after_fuses(backend):
    @tilefold.fuse
    def pool(features, sources, gates, offsets, bias):
        messages = ops.take_along_axis(features, sources[:, None], 0) * gates[:, None]
        total, peak = (ops.segment_reduce(messages, offsets, kind) for kind in ("sum", "max"))
        return ops.maximum(total + bias, peak), messages

    features, sources = integers((50, 16)), integers(3000, np.int64, 0, 50)
    arguments = features, sources, integers(3000), make_offsets(3000, 200), integers((200, 16))
    assert [each["strategy"] for each in pool.report(*arguments)["kernels"]] == ["split"] * 2
    pooled, messages = call_formula(backend, pool, *arguments)
    assert_array_equal(messages, features[sources] * arguments[2][:, None])
    peaks = for_segments(lambda x, _: x.max(0, initial=-np.inf), messages, arguments[3])
    assert_array_equal(
        pooled, np.maximum(sum_segments(messages, arguments[3]) + arguments[4], peaks)
    )


def test_offsets_that_the_formula_computes(backend):
    formula = tilefold.fuse(lambda x, n: ops.sum(ops.segment_reduce(x, ops.cumsum(n)) ** 2))
    assert call_formula(backend, formula, np.arange(6.0), np.array([0, 2, 0, 4])) == 1 + 14**2


def test_a_new_number_of_segments_shares_a_kernel():
    formula, x = tilefold.fuse(ops.segment_reduce), integers((5000, 8))
    assert len({formula.get_ptx(x, make_offsets(5000, n)) for n in range(600, 4000, 501)}) == 1


def test_a_reducer_that_does_not_commute(backend):
    digits = T.Reducer(
        (T.int64(1), T.int64(0)),
        lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]),
        map=lambda base, digit: (base, digit),
        finish=lambda state: state[1],
    )
    formula = tilefold.fuse(lambda base, x, at: ops.segment_reduce((base, x), at, digits))
    x = np.tile(np.int32([1, 2, 3, 4, 5]), 4000)
    offsets = np.r_[0, 0, 2, np.arange(5, 20_001, 5)]
    actual = call_formula(backend, formula, np.array(10, np.int32), x, offsets)
    assert actual.tolist() == [0, 12, 345, *[12345] * 3999]


def test_a_reducer_sees_what_its_functions_read():
    scale = [2]
    reducer = T.Reducer(0.0, lambda a, b: a + b, map=lambda x: x * scale[0])
    for scale[0] in (2, 3):
        assert ops.segment_reduce(np.ones(4, "f4"), np.array([0, 4]), reducer) == 4 * scale[0]


@pytest.mark.parametrize("name", SCANS)
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("exclusive", [False, True])
def test_every_scan(backend, name, reverse, exclusive):
    x, offsets = integers((2, 36), low=-2, high=3), np.array([3, 3, 4, 18, 18, 32])
    formula = tilefold.fuse(lambda x, at: getattr(ops, name)(x, -1, reverse, exclusive, offsets=at))
    actual = call_formula(backend, formula, x, offsets)
    for begin, end in itertools.pairwise([0, 3, 4, 18, 32, 36]):
        expected = getattr(ops, name)(x[:, begin:end].copy(), -1, reverse, exclusive)
        if isinstance(expected, tuple):
            assert_array_equal(actual[0][:, begin:end], expected[0])
            assert_array_equal(actual[1][:, begin:end], expected[1] + begin * (expected[1] >= 0))
        else:
            assert_allclose(actual[:, begin:end], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(30_001,), (2000, 24), (70, 600)], ids=str)
def test_long_scans(backend, shape, reverse):
    x, offsets, step = integers(shape), make_offsets(shape[0], 40), -1 if reverse else 1
    formula = tilefold.fuse(lambda x, at: ops.cumsum(x, 0, reverse, offsets=at))
    parts = for_segments(lambda part, _: np.cumsum(part[::step], 0)[::step], x, offsets)
    assert_array_equal(call_formula(backend, formula, x, offsets), np.concatenate(parts))


def test_a_scan_into_out():
    x = np.ones(5, np.int32)
    assert ops.cumsum(x, offsets=np.array([0, 2, 5]), out=x) is x
    assert x.tolist() == [1, 2, 1, 2, 3]


@pytest.mark.parametrize("shape", [(300,), (3000, 8)], ids=str)
def test_segment_softmax(backend, shape):
    x, offsets = 30 * random(shape, np.float32), 2 + make_offsets(shape[0] - 5, 25)
    expected = np.zeros(shape)
    for begin, end in itertools.pairwise(offsets):
        powers = np.exp(x[begin:end].astype(np.float64) - x[begin:end].max(0, initial=-np.inf))
        expected[begin:end] = powers / powers.sum(0)
    assert_allclose(call(backend, "segment_softmax", x, offsets), expected, rtol=2e-5, atol=1e-30)


def test_segment_softmax_of_what_is_not_finite(backend):
    x = np.float32([0, -np.inf, 1, np.inf, 1, np.nan, -np.inf, -np.inf, 3, 3])
    actual = call(backend, "segment_softmax", x, np.arange(0, 11, 2))
    assert_array_equal(actual, [1, 0, *[np.nan] * 6, 0.5, 0.5])


FALL, PASS = "offsets must not fall", "offsets must lie from 0 to the number of elements"


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ([0, 9000, 20, 30_000], FALL),
        ([0, 20_000, 19_999, 30_000], FALL),
        ([30_000, 0], FALL),
        ([0, 5, 30_001], PASS),
        ([-1, 5, 30_000], PASS),
        ([-(2**63), 2**63 - 1], PASS),
    ],
    ids=str,
)
@pytest.mark.parametrize("op", [ops.segment_reduce, ops.segment_softmax, ops.cumsum])
def test_bad_offsets_are_named(backend, op, offsets, message):
    x, offsets = guarded_copy(integers(30_000)), guarded_copy(np.array(offsets))
    if backend == "sim":
        with pytest.raises(ValueError, match=message):
            op(x, offsets=offsets)
    elif op is not ops.cumsum:
        assert_call_fails(message, op, backend, x, offsets)


@pytest.mark.parametrize(
    ("offsets", "error", "message"),
    [
        (np.zeros(2), TypeError, "expected integers for offsets"),
        (np.zeros((1, 2), int), ValueError, "expected offsets of rank 1"),
        (np.zeros(0, int), ValueError, "one more than there are segments"),
        ([0, 3], TypeError, "offsets: expected a NumPy, PyTorch or CuPy array"),
    ],
)
def test_offsets_of_the_wrong_kind(offsets, error, message):
    with pytest.raises(error, match=message):
        ops.segment_reduce(integers(3), offsets)


def test_a_graph_replays_with_new_offsets(gpu_backend, cupy):
    x = integers((50_000, 8))
    first, second = make_offsets(50_000, 900), make_offsets(40_000, 900, seed=1)
    values, offsets, stream = cupy.asarray(x), cupy.asarray(first), cupy.cuda.Stream()
    cupy.cuda.runtime.deviceSynchronize()
    with stream:
        ops.segment_reduce(values, offsets)
        stream.begin_capture()
        sums = ops.segment_reduce(values, offsets)
        graph = stream.end_capture()
        offsets.set(second)
        graph.launch(stream)
        assert_same_bits(sums.get(), sum_segments(x, second))


# Lengths


@pytest.mark.parametrize("name", OF_NOTHING)
def test_lengths_of_every_reduction(backend, name):
    x, lengths = integers((4, 9), low=0, high=4) / 2, np.int32([0, 1, 5, 9])
    x[np.arange(9) >= lengths[:, None]] = np.nan
    formula = tilefold.fuse(lambda x, n: getattr(ops, name)(x, -1, lengths=n))
    actual = call_formula(backend, formula, x, lengths)
    assert actual.dtype == getattr(ops, name)(x, -1).dtype
    expected = [reduce_plainly(name, row[:n]) for row, n in zip(x, lengths, strict=True)]
    assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.bool_])
def test_lengths_of_integers(dtype):
    x, lengths = np.array([[0, 1, 1], [1, 0, 1]], dtype), np.array([1, 1])
    assert_same_bits(ops.amax(x, lengths=lengths), x[:, 0])
    assert_same_bits(ops.amin(x, lengths=lengths), x[:, 0])
    assert ops.sum(x, lengths=lengths).tolist() == [0, 1]
    assert ops.logsumexp(x, lengths=lengths).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_lengths_of_a_softmax(backend, name):
    x, lengths = random((3, 50, 2), np.float32), np.array([[0], [7], [50]])
    formula = tilefold.fuse(lambda x, n: getattr(ops, name)(x, 1, lengths=n))
    actual = call_formula(backend, formula, x, lengths)
    for rows, (n,), found in zip(x, lengths, actual, strict=True):
        assert_allclose(found[:n], getattr(ops, name)(rows[:n], 0), rtol=1e-5)
        assert_array_equal(found[n:], 0 if name == "softmax" else -np.inf)


@pytest.mark.parametrize("bad", [-1, 6])
def test_bad_lengths_are_named(bad):
    with pytest.raises(ValueError, match="sum: lengths must lie from 0 to the length of a row"):
        ops.sum(integers((2, 5)), lengths=np.array([2, bad]))


# Recurrences


def recur(a, b, start=0.0):
    """Along axis 0."""
    h = np.empty(np.broadcast_shapes(a.shape, b.shape))
    for at in range(len(h)):
        start = h[at] = a[at].astype(np.float64) * start + b[at]
    return h


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("shape", "dim"), [((5, 70), 1), ((2, 20_000), 1), ((900, 3, 20), 0)], ids=str
)
def test_linear_recurrence(backend, shape, dim, reverse):
    a, b = np.tanh(3 * random(shape, np.float32)), random(shape, np.float32, 1)
    initial, step = random(np.delete(shape, dim), np.float32, 2), -1 if reverse else 1
    rows = [np.moveaxis(each, dim, 0)[::step] for each in (a, b)]
    for start in (None, initial):
        formula = tilefold.fuse(
            lambda a, b, h: ops.linear_recurrence(a, b, dim, initial=h, reverse=reverse)
        )
        actual = np.moveaxis(call_formula(backend, formula, a, b, start), dim, 0)[::step]
        assert_allclose(actual, recur(*rows, 0 if start is None else start), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("reverse", [False, True])
def test_packed_sequences_start_from_their_own_states(backend, reverse):
    a, b = np.tanh(random((2000, 1), np.float32)), random((2000, 12), np.float32, 1)
    offsets, initial, step = make_offsets(2000, 30), random((30, 12), np.float32), 1 - 2 * reverse

    @tilefold.fuse
    def formula(a, b, h, at):
        return ops.linear_recurrence(a, b, 0, initial=h, reverse=reverse, offsets=at)

    assert len(formula.report(a, b, initial, offsets)["kernels"]) == 1
    actual = call_formula(backend, formula, a, b, initial, offsets)
    for start, begin, end in zip(initial, offsets, offsets[1:], strict=False):
        expected = recur(a[begin:end][::step], b[begin:end][::step], start)[::step]
        assert_allclose(actual[begin:end], expected, rtol=1e-4, atol=1e-5)


def test_a_number_as_the_factor(backend):
    actual = call_formula(
        backend,
        tilefold.fuse(lambda b: ops.linear_recurrence(0.5, b, initial=8)),
        np.ones(3, bfloat16),
    )
    assert_same_bits(actual, np.array([5, 3.5, 2.75], bfloat16))


def test_factors_whose_product_overflows(backend):
    a, b = np.full(3000, 1e10, np.float32), np.zeros(3000, np.float32)
    a[1001], b[1000], b[-1] = 0, 1, 7
    assert_array_equal(call(backend, "linear_recurrence", a, b), b)


@pytest.mark.parametrize("length", [100, 40_000])
@pytest.mark.parametrize("factor", [1e-3, -0.5])
def test_an_infinite_state_outlasts_factors_whose_product_underflows(backend, factor, length):
    a, b = np.full(length, factor, np.float32), np.ones(length, np.float32)
    b[3] = -np.inf
    h = call(backend, "linear_recurrence", a, b)
    assert_array_equal(h[3:], -np.inf * np.sign(factor) ** np.arange(length - 3))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("initial", [7.0, np.float32([7]), np.float32([[7]])], ids=np.ndim)
def test_only_segments_start_from_the_initial_state(initial, reverse):
    b, offsets = np.zeros((1, 6), np.float32), np.array([2, 4])
    h = ops.linear_recurrence(1, b, initial=initial, reverse=reverse, offsets=offsets)
    assert h.tolist() == [[0, 0, 7, 7, 0, 0]]


def test_explain_tells_segmented_scans_from_merges():
    x, offsets = np.empty(1 << 20, np.float32), np.empty(9, np.int64)
    scan = tilefold.fuse(lambda x, at: ops.cumsum(x, offsets=at)).explain(x, offsets)
    assert "running segmented sum" in scan
    assert "each posts its total, and adds those of the earlier ones" in scan
    sums = tilefold.fuse(lambda x, at: ops.segment_reduce(x, at)).explain(x, offsets)
    assert sums.count("the merge of other blocks' states") == 1
    assert "each takes the states of the launch before" in sums
