"""The examples give NumPy's answers, at any width and wherever their arrays lie."""

import numpy as np
import pytest

import tilefold
from arrays import (
    assert_guards_intact,
    assert_same_bits,
    guarded,
    guarded_copy,
    on_backend,
    random,
    run,
)
from programs import CUMSUM, EXAMPLES, ROOT, ROW_SUM, SOFTMAX

WIDTHS = [1, 2, 7, 32, 33, 96, 128, 1000, 1024, 4096, 4099, 8192]


def for_each(*examples):
    return pytest.mark.parametrize("example", examples, ids=lambda example: example.name)


def run_and_check(example, backend, values, x_offset=0, y_offset=0):
    x = guarded_copy(values, x_offset)
    y = guarded(example.output_shape(x), example.dtype, y_offset)
    run(example.program(x.shape[1]), backend, x, y)
    example.check(values, y)
    assert_same_bits(x, values)
    assert_guards_intact(x)
    assert_guards_intact(y)
    return y


@for_each(*EXAMPLES)
@pytest.mark.parametrize("width", WIDTHS)
def test_matches_numpy(backend, example, width):
    run_and_check(example, backend, random((5, width), example.dtype, seed=width))


@for_each(*EXAMPLES)
@pytest.mark.parametrize("rows", [0, 1, 300])
def test_any_number_of_rows(backend, example, rows):
    run_and_check(example, backend, random((rows, 96), example.dtype))


@for_each(ROW_SUM, CUMSUM)
@pytest.mark.parametrize("width", [7, 1000, 4099])
def test_sums_of_integers_are_exact(backend, example, width):
    x = np.random.default_rng(width).integers(1, 1000, (3, width)).astype(np.float32)
    expected, _ = example.reference(x.astype(np.float64))
    np.testing.assert_array_equal(run_and_check(example, backend, x), expected)


@pytest.mark.parametrize("width", [7, 1000])
@pytest.mark.parametrize("shift", [-200, 200])
def test_softmax_far_from_zero(backend, width, shift):
    """Padding that entered the maximum, or no maximum at all, would lose every weight."""
    x = (random((3, width), np.float32) + shift).astype(SOFTMAX.dtype)
    x[1, ::2] = -np.inf
    run_and_check(SOFTMAX, backend, x)


@for_each(*EXAMPLES)
@pytest.mark.parametrize("width", [96, 4096])
@pytest.mark.parametrize("offsets", [(1, 0), (0, 1), (2, 3)], ids=str)
def test_misaligned_arrays(backend, example, width, offsets):
    run_and_check(example, backend, random((3, width), example.dtype), *offsets)


def test_one_kernel_serves_every_alignment(backend):
    kernel = tilefold.compile(CUMSUM.program(1024), backend=backend)
    for offset in [0, 1, 2, 0, 1]:
        x = guarded_copy(random((3, 1024), np.float32, seed=offset), offset)
        y = guarded(x.shape, x.dtype)
        with on_backend(backend, x, y) as moved:
            kernel(*moved)
        CUMSUM.check(x, y)


@for_each(SOFTMAX, CUMSUM)
@pytest.mark.parametrize("width", [7, 1000, 4096])
def test_in_place(backend, example, width):
    values = random((5, width), example.dtype)
    x = guarded_copy(values)
    run(example.program(width), backend, x, x)
    example.check(values, x)
    assert_guards_intact(x)


@for_each(SOFTMAX, CUMSUM)
@pytest.mark.parametrize("shift", [1, 256])
def test_output_overlaps_input(backend, example, shift):
    """A block reads its whole row before it writes, so one row may go onto itself, shifted."""
    storage = guarded_copy(random((1, 1024 + shift), example.dtype))
    x, y = storage[:, :-shift], storage[:, shift:]
    values = x.copy()
    run(example.program(1024), backend, x, y)
    example.check(values, y)
    assert_guards_intact(storage)


@for_each(ROW_SUM, CUMSUM)
@pytest.mark.parametrize("width", [7, 1000, 4096])
def test_gpu_gives_the_simulators_bits(gpu_backend, example, width):
    x = random((9, width), example.dtype)
    assert_same_bits(run_and_check(example, gpu_backend, x), run_and_check(example, "sim", x))


def test_gemv(backend):
    matrix, vector = random((6, 16384), np.float16), random(16384, np.float16, seed=1)
    result = np.zeros(6, np.float16)
    run(ROOT / "examples/gemv.mlir", backend, matrix, vector, result)
    expected = matrix.astype(np.float64) @ vector.astype(np.float64)
    np.testing.assert_allclose(result, expected, rtol=2**-11, atol=1e-3)


@for_each(*EXAMPLES)
def test_a_missing_barrier_is_a_race(example):
    thread_ir = tilefold.compile(example.path).get_mlir()
    x = random((2, 4096), example.dtype)
    example.check(x, tilefold.compile(thread_ir, out_idx=1)(x))

    assert "gpu.barrier" in thread_ir
    broken = tilefold.compile(thread_ir.replace("gpu.barrier", "", 1), out_idx=1)
    with pytest.raises(tilefold.SimulationError, match=r"<string>:\d+:\d+: error: .*race"):
        broken(x)
