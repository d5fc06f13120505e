"""A formula gives what NumPy would, whatever its arguments and results."""

import collections
import copy
import pickle

import numpy as np
import pytest
from calls import call_formula
from expected import assert_close, compute, make_input
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

import tilefold
from tilefold import ops
from tilefold.formula import _kernels


@tilefold.fuse
def rms_norm(x, weight=None, *, eps=1e-5):
    unit = x * ops.rsqrt(ops.mean(x * x, dim=-1, keepdim=True) + eps)
    return unit if weight is None else unit * weight


def count_programs():
    return _kernels._compile.cache_info().misses


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_a_norm_is_one_launch(backend, dtype):
    x, weight = make_input("", (2, 3, 1000), dtype), make_input("", 1000, dtype, seed=1)
    assert_close(call_formula(backend, rms_norm, x, weight), compute("rms_norm", x) * weight, dtype)
    assert len(rms_norm.report(x, weight)["kernels"]) == 1


def test_a_call_shows_its_kernel():
    x = make_input("", (5, 1000))
    assert "test_formulas.py" in rms_norm.explain(x, eps=0.5)
    assert ".entry" in rms_norm.get_ptx(x)
    assert "__global__" in rms_norm.get_kernel_source(x)
    assert rms_norm.report(x[:0])["kernels"] == []


VIEWS = {
    "itself": lambda x: x,
    "T": lambda x: x.T,
    "transpose": lambda x: x.transpose(1, -1, 0),
    "rows merged": lambda x: x.reshape(-1, 300),
    "all merged": lambda x: x.reshape(-1),
    "split and merged": lambda x: x.reshape(-1, 50),
    "merged and split again": lambda x: x.reshape(-1, 300).reshape(4, 1, 6, 300),
    "no common factors": lambda x: x.reshape(4, 45, 40),
    "merged after T": lambda x: x.T.reshape(300, -1),
    "an element": lambda x: x[1, -2, 299],
    "the last column": lambda x: x[..., -1],
    "steps": lambda x: x[::3, None, 1:, 5:-5:7],
    "backwards": lambda x: x[::-1, :, 200:3:-2],
    "nothing": lambda x: x[:, 3:3],
    "halves": lambda x: x[..., :150] * x[..., 150:],
    "neighbours": lambda x: x[:, 1:] - x[:, :-1],
    "an outer product": lambda x: x[0, 0, :, None] * x[1, 1],
}


@pytest.mark.parametrize("view", VIEWS)
def test_views(backend, view):
    x, f = np.arange(7200, dtype=np.int32).reshape(4, 6, 300), VIEWS[view]
    formula = tilefold.fuse(lambda x: (f(x), f(x + 1) * 2, ops.sum(f(x))))
    expected = f(x), f(x + 1) * 2, f(x).sum()
    for pair in zip(call_formula(backend, formula, x), expected, strict=True):
        assert_array_equal(*map(np.asarray, pair), strict=True)


def test_a_result_is_a_new_array():
    x = np.ones((2, 3), np.uint8)
    first, second, third = tilefold.fuse(lambda x: (x, x, x.mT))(x)
    x[...], first[...] = 2, 3
    assert (second == 1).all()
    assert third.flags.c_contiguous


@pytest.mark.parametrize(
    "view",
    [lambda x: x.T, lambda x: x[::-1, ::2], lambda x: x[:0], lambda x: x[1, 2, ...]],
    ids=["transposed", "flipped", "empty", "rank 0"],
)
def test_arrays_as_they_come(backend, view):
    x = view(make_input("", (6, 300)))
    formula = tilefold.fuse(lambda x: (x - ops.sum(x, -1, keepdim=True), ops.sum(x * x) + 1))
    wide = x.astype(np.float64)
    expected = np.asarray(wide - wide.sum(-1, keepdims=True)), np.asarray((wide * wide).sum() + 1)
    assert_close(call_formula(backend, formula, x), expected)


def test_containers_go_in_and_out():
    pair = collections.namedtuple("pair", "total rank")

    @tilefold.fuse
    def formula(xs, *others, scales, missing=None):
        total = sum(x * scales[name] for x, name in zip(xs, "ab", strict=True)) + others[0]
        return {"pair": pair(total, total.ndim), "list": [missing, ops.amax(total)]}

    x = np.float32([1, 2])
    results = formula([x, x], x, scales={"b": x, "a": 10})
    assert results["pair"].total.tolist() == [12, 26]
    assert (results["pair"].rank, results["list"]) == (1, [None, 26])


def test_formulas_call_each_other():
    formula = tilefold.fuse(lambda x: ops.softmax(rms_norm(x + 1, eps=0.5)))
    x = make_input("", (5, 300))
    assert_close(formula(x), compute("softmax", compute("rms_norm", x + 1, eps=0.5)))
    assert len(formula.report(x)["kernels"]) == 1


def test_only_astype_and_results_round(backend):
    x, tiny = np.ones(4, bfloat16), 2**-10

    def run(formula):
        return np.ravel(call_formula(backend, tilefold.fuse(formula), x))[-1]

    def with_result(view):
        return lambda x: (view(y := x + tiny), y - x)

    assert run(lambda x: x + tiny - x) == tiny
    assert run(lambda x: (x + tiny).astype(np.float32)) == 1 + tiny
    assert run(lambda x: (x + tiny).astype(x.dtype) - x) == 0
    assert run(with_result(lambda y: y)) == 0
    assert run(with_result(lambda y: y[None].reshape(4))) == 0


def test_lengths_and_numbers_share_a_kernel():
    formula = tilefold.fuse(lambda x, scale: x * scale / x.shape[-1] + (x.shape[0] - x))
    formula(np.ones((3, 300), np.float32), 0.25)
    before = count_programs()
    for rows, length, scale in [(3, 300, 0.75), (5, 301, 0.75), (7, 1000, 9)]:
        expected = np.full((rows, length), scale / length + rows - 1)
        assert_close(formula(np.ones((rows, length), np.float32), scale), expected)
    assert count_programs() == before


def test_equal_extents_are_not_taken_to_stay_equal():
    formula = tilefold.fuse(lambda x, y: ops.sum(x) + ops.sum(y, 0))
    for m, n in [(300, 300), (300, 400), (1, 300)]:
        assert formula(np.ones(m), np.ones(n)) == m + n


def test_numbers_that_are_equal_but_not_the_same():
    x, formula = np.int8([1]), tilefold.fuse(lambda x, n: x * n)
    assert [formula(x, n).dtype for n in (1, 1.0)] == [np.int8, np.float32]
    assert [np.signbit(formula(x, n)[0]) for n in (0.0, -0.0)] == [False, True]


SHIFT = 1


def test_values_from_outside_are_never_stale(monkeypatch):
    def shift(x):
        return x + SHIFT

    class Layer:
        scale = 2

        @tilefold.fuse
        def forward(self, x):
            return inner(x) * self.scale + options["bias"]

    x, layer, options, inner = np.int32([0]), Layer(), {"bias": 0}, tilefold.fuse(shift)
    assert layer.forward(x) == 2
    layer.scale = 3
    assert layer.forward(x) == 3
    options["bias"] = 10
    assert layer.forward(x) == 13
    monkeypatch.setitem(globals(), "SHIFT", 5)
    assert layer.forward(x) == 25


def test_a_repeated_call_is_not_traced_again():
    traces = []

    @tilefold.fuse
    def formula(x):
        traces.append(x.shape)
        return -x

    for length in [300, 301, 300, 301]:
        formula(np.ones(length))
    assert traces == [(300,), (301,)]


def test_names_stay_text():
    def formula(**arrays):
        return ops.exp(sum(arrays.values()))

    formula.__name__ = 'ex"p\n'
    x = np.zeros(2)
    assert tilefold.fuse(formula)(**{"a b": x, "a_b": x, "%0": x, "out": x}).tolist() == [1, 1]


def test_pickling():
    scale = 3
    local = tilefold.fuse(lambda x: x * scale)
    assert pickle.loads(pickle.dumps(rms_norm)) is copy.deepcopy(rms_norm) is rms_norm
    assert pickle.loads(pickle.dumps(local))(np.ones(1)) == 3


def test_tensors(torch, backend):
    @tilefold.fuse
    def formula(x):
        assert x.dtype == torch.bfloat16
        return rms_norm(x, eps=0).astype(torch.float32) / torch.finfo(x.dtype).eps

    x = torch.ones(3, 300, dtype=torch.bfloat16, device="cpu" if backend == "sim" else "cuda")
    torch.testing.assert_close(formula(x), 128 * x.float())


# A formula, the value of every element, and the result for a row of 40,000.
SCALED_SUMS = {
    "scaled": (lambda x, peak: x / peak, 1e35, 4e4),
    "huge squares": (lambda x, peak: x / peak * x, 1e20, 4e24),
    "tiny squares": (lambda x, peak: x / peak * x, 1e-25, 4e-21),
    "weighted": (lambda x, peak: ops.softmax(x) * x, 1e35, 1e35),
}


@pytest.mark.parametrize("name", SCALED_SUMS)
def test_a_factor_keeps_a_long_sum_in_range(backend, name):
    term, element, expected = SCALED_SUMS[name]
    formula = tilefold.fuse(lambda x: ops.sum(term(x, ops.amax(x, -1, keepdim=True)), -1))
    result = call_formula(backend, formula, np.full((1, 40_000), element, np.float32))
    np.testing.assert_allclose(result, [expected], rtol=1e-5)
