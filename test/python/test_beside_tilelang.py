"""The kernels that are timed beside TileLang's are right, and the tables say what was found."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest

import tilefold
import tilefold.language as T
from benchmarks.beside_tilelang.kernels import Tiling, trace
from benchmarks.beside_tilelang.table import Comparison, format_compile_times, format_run_times
from benchmarks.beside_tilelang.trials import get_cases, get_tilings
from benchmarks.cases import SCAN_ROUNDS, TOP_K, Case

ROWS = Tiling((2, 128), 64)


def draw(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def run(op, tiling, *inputs, dim=-1):
    case = Case("tilelang", op, "float32", inputs[0].shape, dim)
    return tilefold.compile(*trace(T, case, tiling))(*inputs)


def test_softmax():
    x = draw(4, 128)
    weights = np.exp(x.astype(np.float64))
    expected = weights / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(run("softmax", ROWS, x), expected, rtol=1e-5)


def test_norms():
    x, weight, bias = draw(4, 128), draw(128, seed=1), draw(128, seed=2)

    def scale(rows):
        return rows / np.sqrt(np.square(rows, dtype=np.float64).mean(1, keepdims=True) + 1e-5)

    np.testing.assert_allclose(run("rms_norm", ROWS, x, weight), scale(x) * weight, rtol=1e-5)
    expected = scale(x - x.mean(1, np.float64, keepdims=True)) * weight + bias
    np.testing.assert_allclose(run("layer_norm", ROWS, x, weight, bias), expected, atol=1e-5)


def test_quantize_fp8():
    x = draw(4, 128)
    quantized, scales = run("quantize_fp8", ROWS, x)
    np.testing.assert_allclose(scales, abs(x).max(1) / 448, rtol=1e-6)
    np.testing.assert_array_equal(quantized, (x / scales[:, None]).astype(ml_dtypes.float8_e4m3fn))


def test_top_k_takes_the_first_of_equals():
    x = draw(4, 128).round(1)
    values, positions = run("top_k", ROWS, x)
    np.testing.assert_array_equal(positions, np.argsort(-x, kind="stable")[:, :TOP_K])
    np.testing.assert_array_equal(values, -np.sort(-x)[:, :TOP_K])


@pytest.mark.parametrize("dim", [0, -1])
@pytest.mark.parametrize(
    ("chunk", "scope", "stages"),
    [(64, "fragment", 0), (64, "shared", 0), (16, "shared", 0), (16, "shared", 2)],
)
def test_cumsum(dim, chunk, scope, stages):
    x = draw(64, 64)
    tiling = Tiling((chunk, 16) if dim == 0 else (16, chunk), 64, scope, stages)
    found = run("cumsum", tiling, x, dim=dim)
    np.testing.assert_allclose(found, x.cumsum(dim, np.float64), atol=1e-5)


@pytest.mark.parametrize("dim", [0, -1])
def test_iterated_cumsum(dim):
    x = expected = draw(64, 64)
    for _ in range(SCAN_ROUNDS):
        expected = x + expected.cumsum(dim, np.float64) / 64
    found = run("iterated_cumsum", Tiling((64, 16) if dim == 0 else (16, 64), 64), x, dim=dim)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_every_tile_divides_its_array():
    for case in get_cases():
        for tiling in get_tilings(case):
            assert not np.remainder(case.shape, tiling.shape).any()


def test_the_tables_give_each_compiler_its_best():
    wide, wider = (dataclasses.replace(ROWS, threads=threads) for threads in (128, 256))
    times = {"tilelang": {ROWS: 6.0, wide: 8.0}, "nvvm": {ROWS: 12.0, wide: 4.0, wider: 3.0}}
    case = Case("tilelang", "softmax", "float32", (4, 128))
    found = [Comparison(case, 2.0, times, {"tilelang": 3.0, "nvvm": 0.25})]
    text = "\n".join([*format_run_times(found, ["nvvm"]), *format_compile_times(found)])
    assert "| softmax float32 4x128 | 2.0 | 6.0 | 3.0 | 2.00 | 0.50 to 2.00 |" in text
    assert "2.00 with each compiler at its best, and 1.00 over all 2 tilings" in text
    assert "| `nvvm` | 0.25 | 0.25 | 0.25 | 12.0 to 12.0 |" in text
