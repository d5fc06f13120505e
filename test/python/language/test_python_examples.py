"""The examples in Python give the answers of NumPy in float64."""

import importlib
import os
import runpy
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tracing import call

import tilefold
from arrays import integers, on_backend, random, to_numpy
from orders import draw, take_first
from programs import ROOT

NAMES = sorted(path.stem for path in (ROOT / "examples").glob("*.py") if path.stem != "demo")
each_width = pytest.mark.parametrize("width", [1, 33, 1000, 4096])


def load(name):
    return getattr(importlib.import_module(f"examples.{name}"), name)


def log_sum_exp(x):
    return np.logaddexp.reduce(x.astype(np.float64), axis=1, keepdims=True)


@pytest.mark.parametrize("name", NAMES)
def test_runs_as_a_script(name, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.startswith("[")
    assert "nan" not in printed


@pytest.mark.parametrize("name", ["softmax", "online_softmax"])
@each_width
def test_softmax(backend, name, width):
    x = random((3, width), np.float32) * 4 - 20
    x[1, 1::2] = -np.inf
    assert_allclose(call(backend, load(name), x), np.exp(x - log_sum_exp(x)), rtol=2e-5)


@pytest.mark.parametrize("name", ["softmax", "online_softmax"])
def test_softmax_in_bfloat16(backend, name):
    x = random((3, 3000), ml_dtypes.bfloat16)
    y = call(backend, load(name), x, dtype="bfloat16")
    assert y.dtype == x.dtype
    assert_allclose(y.astype(np.float64), np.exp(x.astype(np.float64) - log_sum_exp(x)), rtol=2**-8)


@each_width
def test_rms_norm(backend, width):
    x, weight = random((3, width), np.float32), random(width, np.float32, seed=1)
    kernel = tilefold.compile(load("rms_norm").get_tir(width), out_idx=-1, backend=backend)
    squares = np.mean(x.astype(np.float64) ** 2, axis=1, keepdims=True)
    assert_allclose(
        call(backend, kernel, x, weight), x / np.sqrt(squares + 1e-6) * weight, rtol=1e-5
    )


@each_width
def test_layer_norm_far_from_zero(backend, width):
    """The mean of the squares, less the square of the mean, would be wrong by several percent."""
    x = random((3, width), np.float32) + 1000
    weight, bias = random((2, width), np.float32, seed=1)
    exact = x.astype(np.float64)
    normal = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + 1e-5)
    y = call(backend, load("layer_norm"), x, weight, bias)
    assert_allclose(y, normal * weight + bias, atol=2e-3)


@pytest.mark.parametrize("classes", [1, 33, 10_007])
def test_cross_entropy(backend, classes):
    logits = random((4, classes), np.float32) * 5
    labels = np.int64([0, classes - 1, -100, classes // 2])
    expected = log_sum_exp(logits)[:, 0] - logits[range(4), labels % classes]
    expected[2] = 0
    assert_allclose(call(backend, load("cross_entropy"), logits, labels), expected, atol=1e-5)


@each_width
def test_quantize_fp8(backend, width, request):
    x = random((7, width), np.float32)
    x[3] = 0
    if backend == "sim":
        quantized, scales = call(backend, load("quantize_fp8"), x)
    else:
        # CuPy has no 8-bit floats.
        torch = request.getfixturevalue("torch")
        kernel = tilefold.jit(load("quantize_fp8").func, backend=backend)
        quantized, scales = kernel(torch.from_numpy(x).cuda())
        quantized, scales = quantized.view(torch.uint8).cpu().numpy(), scales.cpu().numpy()
    expected = np.maximum(abs(x).max(1), np.float32(1e-12)) / np.float32(448)
    assert_array_equal(scales, expected)
    rounded = (x / expected[:, None]).astype(ml_dtypes.float8_e4m3fn)
    assert_array_equal(quantized.view(np.uint8), rounded.view(np.uint8))


@pytest.mark.parametrize(("width", "k"), [(1, 1), (5, 5), (100, 6), (1000, 3)])
def test_top_k_with_ties(backend, width, k):
    x = integers((6, width))
    x[2, 1:] = -np.inf
    values, positions = call(backend, load("top_k"), x, k)
    expected = np.argsort(-x, axis=1, kind="stable")[:, :k]
    assert_array_equal(positions, expected)
    assert_array_equal(values, np.take_along_axis(x, expected, axis=1))


@each_width
def test_gemv(backend, width):
    a, x = integers((7, width)), integers(width, seed=1)
    assert_array_equal(call(backend, load("gemv"), a, x), a @ x)


@each_width
def test_chunked_cumsum(backend, width):
    x = integers((3, width + 1024))
    assert_array_equal(call(backend, load("chunked_cumsum"), x), x.cumsum(1))


@pytest.mark.parametrize("length", [1, 33, 5000])
def test_linear_recurrence(backend, length):
    a, b = np.tanh(random((3, length), np.float32)), random((3, length), np.float32, seed=1)
    expected = b.astype(np.float64)
    for t in range(1, length):
        expected[:, t] += a[:, t] * expected[:, t - 1]
    assert_allclose(call(backend, load("linear_recurrence"), a, b), expected, atol=1e-5)


each_product = pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (128, 128, 32), (130, 300, 70)])


@each_product
def test_gemm_row_max_of_negative_rows(backend, m, n, k):
    a, b = integers((m, k), np.float16, 1, 4), integers((k, n), np.float16, -3, 0, seed=1)
    exact = a.astype(np.float64) @ b.astype(np.float64)
    c, peak = call(backend, load("gemm_row_max"), a, b)
    assert_array_equal(c, exact)
    assert_array_equal(peak, exact.max(1))


@each_product
def test_gemm_layer_norm(backend, m, n, k):
    a, b = random((m, k), np.float16), random((k, n), np.float16, seed=1)
    bias, gain, shift = (random(n, np.float16, seed=seed) for seed in (2, 3, 4))
    exact = a.astype(np.float64) @ b.astype(np.float64) + bias
    c, mean, mean_square, y = call(backend, load("gemm_layer_norm"), a, b, bias, gain, shift, 0.1)
    assert_allclose(c, exact, rtol=2**-11, atol=1e-4)
    assert_allclose(mean, exact.mean(1), atol=1e-5)
    assert_allclose(mean_square, (exact * exact).mean(1), rtol=1e-5)
    normal = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + 0.1)
    assert_allclose(y, normal * gain + shift, rtol=2**-10, atol=1e-2)


@pytest.mark.parametrize("name", ["softmax", "online_softmax"])
def test_softmax_of_a_masked_row(backend, name):
    x = np.full((3, 100), -1e9, np.float32)
    x[1], x[2, 7] = -np.inf, np.inf
    y = call(backend, load(name), x)
    assert_allclose(y[0], 0.01, rtol=1e-6)
    assert np.isnan(y[1:]).all()


def test_cross_entropy_of_a_masked_row(backend):
    logits = np.full((1, 100), -1e9, np.float32)
    assert_allclose(call(backend, load("cross_entropy"), logits, np.int64([3])), np.log(100), 1e-6)


@pytest.mark.parametrize("value", [12345.678, 1e30])
def test_layer_norm_of_equal_elements(backend, value):
    x, ones = np.full((2, 1000), value, np.float32), np.ones(1000, np.float32)
    assert_array_equal(call(backend, load("layer_norm"), x, ones, ones), 1)


def test_gemm_layer_norm_far_from_zero(backend):
    a, b = np.float16([[1000, 0.3, 0], [1000, 0, 1]]), np.ones((3, 100), np.float16)
    b[2] = np.arange(100) % 2
    zeros = np.zeros(100, np.float16)
    y = call(backend, load("gemm_layer_norm"), a, b, zeros, zeros + 1, zeros)[-1]
    assert_allclose(y, [zeros, 2 * b[2] - 1], atol=1e-3)


def test_attention_with_large_scores(backend):
    q = np.full((1, 4, 1, 32), 12_345, np.float16)
    v = np.arange(4, dtype=np.float16).reshape(1, 4, 1, 1).repeat(32, axis=3)
    assert_array_equal(call(backend, load("flash_attention"), q, q, v), 1.5)


def run_formula(backend, name, *arguments):
    with (
        mock.patch.dict(os.environ, TILEFOLD_BACKEND=backend.replace("sim", "")),
        on_backend(backend, *arguments) as moved,
    ):
        results = load(name)(*moved)
        return list(map(to_numpy, results if isinstance(results, tuple) else [results]))


def test_selective_scan(backend):
    x, delta, b, c = (random((300, n), np.float32, seed) for seed, n in enumerate([6, 6, 4, 4]))
    a, skip, offsets = -np.exp(random((6, 4), np.float32)), random(6, np.float32), [0, 1, 120, 300]
    (y,) = run_formula(backend, "selective_scan", x, delta, a, b, c, skip, np.array(offsets))
    h = 0
    for at, step in enumerate(np.logaddexp(delta.astype(np.float64), 0)[..., None]):
        h = np.exp(step * a) * h * (at not in offsets) + step * x[at, :, None] * b[at]
        assert_allclose(y[at], h @ c[at] + skip * x[at], rtol=1e-4, atol=1e-5)


def test_advantages(backend):
    rewards, values = random((200, 5), np.float32), random((201, 5), np.float32, seed=1)
    is_done = random((200, 5), np.float32, seed=2) > 1.5
    gains, returns = run_formula(backend, "advantages", rewards, values[:-1], values[1:], is_done)
    gain = np.zeros(5)
    for at in reversed(range(200)):
        gain = rewards[at] - values[at] + 0.99 * ~is_done[at] * (values[at + 1] + 0.95 * gain)
        assert_allclose([gains[at], returns[at]], [gain, gain + values[at]], atol=2e-5)


def test_router(backend):
    logits = integers((70, 256), ml_dtypes.bfloat16) / 4
    weights, experts = run_formula(backend, "router", logits, 8)
    best, expected = take_first(logits.astype(np.float64), 8, descending=True)
    assert_array_equal(experts, expected)
    assert_allclose(weights, np.exp(best - log_sum_exp(best)), rtol=1e-5)


def test_sampler(backend):
    logits, is_seen = 3 * random((3, 900), np.float32), random((3, 900), np.float32, seed=1) > 0
    penalty, uniform = np.float32([1, 1.5, 2]), np.float32([0.1, 0.5, 0.9])
    settings = np.float32([0.7, 1, 2]), np.int32([900, 40, 5]), np.float32([0.9, 1, 0.5])
    (tokens,) = run_formula(backend, "sampler", logits, is_seen, penalty, *settings, uniform)
    logits = np.where(is_seen, logits * penalty[:, None] ** -np.sign(logits), logits)
    for token, row, draws, heat, k, p in zip(tokens, logits, uniform, *settings, strict=True):
        assert token == draw(row, draws, temperature=heat, top_k=k, top_p=p)[0]
