"""`Kernel.get_profiler`, `do_bench` and `assert_close`. No real time is judged."""

import contextlib
import itertools

import ml_dtypes
import numpy as np
import pytest

import tilefold
import tilefold.language as T
from arrays import on_backend, random
from programs import ROW_SUM, do_nothing
from tilefold import TensorSupplyType
from tilefold.profiler import assert_close

DYNAMIC = ROW_SUM.program(96)
STATIC = DYNAMIC.replace("?", "5").replace(' {tile.dims = ["rows"]}', "")


def get_profiler(backend="sim", program=STATIC, out_idx=1):
    return tilefold.compile(program, out_idx, backend=backend).get_profiler()


def test_a_kernel_describes_its_parameters():
    kernel = tilefold.compile(DYNAMIC, out_idx=-1)
    assert kernel.out_idx == [1]
    assert kernel.params == [
        tilefold.KernelParam("x", "float32", ("rows", 96), is_array=True, is_written=False),
        tilefold.KernelParam("y", "float32", ("rows",), is_array=True, is_written=True),
    ]


def test_a_kernel_exports_its_source(tmp_path):
    kernel = tilefold.compile(DYNAMIC)
    kernel.export_sources(tmp_path / "new" / "kernel.cu")
    assert (tmp_path / "new" / "kernel.cu").read_text() == kernel.get_kernel_source()


def test_checks_against_a_reference(backend):
    profiler = get_profiler(backend)
    profiler.assert_allclose(lambda x: x.sum(1), rtol=1e-5, atol=1e-5)
    profiler.assert_consistent(repeat=2)
    with pytest.raises(AssertionError, match="5 of the 5 elements of 'y' differ"):
        profiler.assert_allclose(lambda x: x.sum(1) + 1)
    with pytest.raises(AssertionError, match=r"gives 2 result.*kernel gives 1 \(y\)"):
        profiler.assert_allclose(lambda x: (x.sum(1), x))


def test_checks_what_a_kernel_without_outputs_writes():
    def write_sums(x, y):
        y[:] = x.sum(1)

    profiler = get_profiler(out_idx=None)
    inputs = [random((5, 96), np.float32), np.zeros(5, np.float32)]
    profiler.assert_allclose(write_sums, inputs)
    profiler.assert_allclose(lambda x, y: x.sum(1), inputs)
    with pytest.raises(AssertionError, match="'y' differ"):
        profiler.assert_allclose(lambda x, y: None, inputs)
    assert not inputs[1].any()


def make_scale(n, dtype="float32", covered=None):
    @T.prim_func
    def scale(x: T.Tensor(n, dtype), factor: T.float32, y: T.Tensor(n, dtype)):
        with T.Kernel(1):
            for i in T.Parallel(covered or n):
                y[i] = x[i] * factor

    return tilefold.compile(scale, out_idx=-1).get_profiler()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_small_results_are_judged_by_their_size(dtype):
    profiler, shares = make_scale(4096, dtype), np.exp(random(4096, np.float64))
    x = (shares / shares.sum()).astype(dtype)
    profiler.assert_allclose(lambda x, factor: shares / shares.sum(), [x, 1])
    for factor in (0, 1.1):
        with pytest.raises(AssertionError, match="'y' differ"):
            profiler.assert_allclose(lambda x, factor: x, [x, factor])
    profiler.assert_allclose(lambda x, factor: x, [x, 0], atol=0.01)


@pytest.mark.parametrize(
    ("error", "count", "passes"), [(0.03, 10, True), (0.03, 11, False), (1, 1, False)]
)
def test_a_few_elements_may_be_a_little_off(error, count, passes):
    def reference(x, factor):
        return x + error * (np.arange(1000) < count)

    profiler, inputs = make_scale(1000), [np.ones(1000, np.float32), 1]
    with contextlib.nullcontext() if passes else pytest.raises(AssertionError, match="differ"):
        profiler.assert_allclose(reference, inputs)
    profiler.assert_allclose(reference, inputs, max_mismatched_ratio=0.02)


@pytest.mark.parametrize("library", ["numpy", "torch", "cupy"])
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_an_unwritten_element_differs_from_any(request, library, dtype):
    library = np if library == "numpy" else request.getfixturevalue(library)
    inputs = [library.ones(4100, dtype=getattr(library, dtype)), 1]
    make_scale(4100, dtype).assert_allclose(lambda x, factor: x, inputs)
    profiler = make_scale(4100, dtype, covered=4096)
    with pytest.raises(AssertionError, match=r"4 .*element.* of 'y'"):
        profiler.assert_allclose(lambda x, factor: x, inputs)
    profiler.assert_allclose(lambda x, factor: x, inputs, max_mismatched_ratio=0.01)


def test_inputs_may_require_gradients(torch):
    inputs = [torch.ones(5, 96, requires_grad=True)]
    get_profiler().assert_allclose(lambda x: x.sum(1), inputs)
    assert get_profiler().do_bench(warmup=0, rep=0, input_tensors=inputs) > 0


def test_a_manual_check_gets_both_lists():
    seen = []
    ones = [np.ones((5, 96), np.float32)]
    get_profiler().manual_assert_close(lambda x: "theirs", ones, lambda *both: seen.extend(both))
    assert (seen[0][0].tolist(), seen[1]) == ([96] * 5, ["theirs"])


@pytest.mark.parametrize(
    ("supply", "element_type", "values"),
    [
        (TensorSupplyType.Integer, "f16", {-2, -1, 0, 1, 2}),
        (TensorSupplyType.Auto, "i32", {-2, -1, 0, 1, 2}),
        (TensorSupplyType.Randn, "ui8", {0, 1, 2}),
        (TensorSupplyType.Auto, "i1", {False, True}),
        (TensorSupplyType.Zero, "f64", {0}),
        (TensorSupplyType.One, "i64", {1}),
    ],
)
def test_makes_up_whole_numbers(backend, supply, element_type, values):
    kernel = tilefold.compile(do_nothing(f"memref<1000x{element_type}>"), backend=backend)
    assert kernel.get_profiler(supply).run_once() is None
    assert kernel.get_profiler(supply).run_once(lambda x: set(x.tolist())) == values


@pytest.mark.parametrize(
    ("supply", "mean", "deviation"),
    [("Auto", 0, 3**-0.5), ("Uniform", 0, 3**-0.5), ("Randn", 0, 1), ("Normal", -1, 1)],
)
def test_makes_up_floats(backend, supply, mean, deviation):
    kernel = tilefold.compile(do_nothing("memref<40000xf32>"), backend=backend)
    x = kernel.get_profiler(TensorSupplyType[supply]).run_once(lambda x: x)
    # Ten standard errors.
    assert (float(x.mean()), float(x.std())) == pytest.approx((mean, deviation), abs=0.05)


def test_makes_up_narrow_floats(backend):
    program = do_nothing("memref<8xbf16>", "memref<8xf8E4M3FN>", "memref<8xf8E5M2>")
    assert get_profiler(backend, program, None).run_once() is None


def test_says_what_it_cannot_make_up():
    with pytest.raises(ValueError, match="the scalar 'a0'"):
        get_profiler(program=do_nothing("i32"), out_idx=None).run_once()
    profiler = get_profiler(program=DYNAMIC)
    with pytest.raises(ValueError, match="'x', whose extent 'rows'"):
        profiler.do_bench()
    shapes = set()
    profiler.do_bench(
        lambda x: shapes.add(tuple(x.shape)), 0, 0, dynamic_symbolic_constraints={"rows": 7}
    )
    assert shapes == {(7, 96)}


@pytest.mark.parametrize("timing", ["event", "cupti", "cudagraph", "wall"])
def test_every_way_of_timing_runs_the_kernel(backend, timing):
    kernel = tilefold.compile(STATIC, backend=backend)
    x, y = random((5, 96), np.float32), np.zeros(5, np.float32)
    device = "cpu" if backend == "sim" else None
    with on_backend(backend, x, y) as moved:
        # What it returns tells whose stream to time, even if PyTorch is using the GPU too.
        assert (
            tilefold.do_bench(lambda: kernel(*moved) or moved, 1, 1, backend=timing, device=device)
            > 0
        )
    ROW_SUM.check(x, y)
    assert get_profiler(backend).do_bench(warmup=1, rep=1, backend=timing) > 0


@pytest.fixture
def work(monkeypatch):
    """Takes 2, 4 and 12 ms in turn, on a clock that nothing else moves."""
    costs = itertools.cycle([0.002, 0.004, 0.012])
    spent = []
    monkeypatch.setattr("time.perf_counter", lambda: sum(spent))

    def work():
        spent.append(next(costs))

    work.calls = spent
    return work


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 6),
        ({"return_mode": "median"}, 4),
        ({"return_mode": "min"}, 2),
        ({"return_mode": "max"}, 12),
        ({"quantiles": [0.5]}, 4),
        ({"quantiles": [1, 0]}, [12, 2]),
    ],
)
def test_do_bench_sums_up_the_times(work, options, expected):
    assert tilefold.do_bench(work, _n_repeat=6, device="cpu", **options) == pytest.approx(expected)


def test_do_bench_keeps_to_its_budgets(work):
    tilefold.do_bench(work, warmup=10, rep=42, device="cpu")
    assert len(work.calls) == 1 + 1 + 2 + 10  # The first call, and an estimate of 4 ms.


def test_do_bench_stops_early(work):
    assert tilefold.do_bench(work, device="cpu", early_stop_baseline=1) == pytest.approx(4)
    assert len(work.calls) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"rep": -1},
        {"backend": "msprof"},
        {"return_mode": "sum"},
        {"quantiles": [50]},
        {"device": "mps"},
    ],
)
def test_do_bench_refuses_wrong_options(work, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tilefold.do_bench(work, **options)
    assert not work.calls


def test_assert_close_counts_and_places_differences():
    expected = np.zeros((10, 10))
    actual = expected.astype(ml_dtypes.bfloat16)
    actual[3, 4], actual[7, 7] = 0.5, np.nan
    assert_close(actual, expected, max_mismatched_ratio=0.02)
    assert_close(actual, actual)
    with pytest.raises(AssertionError, match=r"2 of the 100 .* at \(3, 4\), is 0.5, not 0.0"):
        assert_close(actual, expected, max_mismatched_ratio=0.01)
    with pytest.raises(AssertionError, match=r"shape \(10, 10\), not \(10,\)"):
        assert_close(expected, expected[0])
    with pytest.raises(AssertionError, match="4096 of the 4096 "):
        assert_close(np.zeros(4096), np.full(4096, 1 / 4096))
    with pytest.raises(AssertionError, match="1 of the 1 "):
        assert_close(np.array([2**62]), np.array([2**62 + 1]), rtol=0, atol=0)


def test_assert_close_takes_tensors(torch):
    x = torch.arange(6.0).reshape(2, 3).requires_grad_()
    assert_close(x.to(torch.float8_e4m3fn), x)
    assert_close(x.bfloat16(), np.arange(6).reshape(2, 3))
    with pytest.raises(AssertionError, match=r"4 of the 6 .* at \(0, 2\), is 2.0, not 4.0"):
        assert_close(x, x * x)
