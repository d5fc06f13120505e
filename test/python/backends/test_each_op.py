"""The simulator, the PTX and the CUDA C give every op of the thread IR one meaning."""

import ctypes
import functools
import shutil
import subprocess

import numpy as np
import pytest
from matrix_cases import MATRIX_SUITES
from op_cases import INTEGER_SUITES, SUITES
from op_suite import BLOCKS, FLOATS, SIZE, THREADS, from_bits, to_bits
from sync_cases import SYNC_SUITES

import tilefold
from arrays import assert_same_bits, random, run
from programs import CUMSUM, ROOT, SOFTMAX

INPUTS = ROOT / "test" / "Target" / "Inputs"


def for_each(suites):
    return pytest.mark.parametrize("suite", suites, ids=lambda suite: suite.name)


def check(suite, call):
    """Runs `call(inputs, outputs)` and compares each case with its reference."""
    inputs = suite.inputs()
    outputs = np.zeros((len(suite.cases), SIZE), np.uint64)
    call(inputs, outputs)
    operands = [from_bits(suite.operand, bits) for bits in inputs]
    for case, actual in zip(suite.cases, outputs, strict=True):
        with np.errstate(all="ignore"):
            expected = to_bits(case.result, case.reference(*operands))
            is_right = actual == expected
            if case.result in FLOATS:
                got, want = (from_bits(case.result, x).astype(float) for x in (actual, expected))
                is_right |= np.isnan(got) & np.isnan(want)
                if case.tolerance:
                    is_right |= np.isclose(got, want, *case.tolerance)
        at = np.argmin(is_right)
        assert is_right.all(), (
            f"{case.text}\nof {[each[at] for each in operands]} "
            f"has the bits {actual[at]:#x}, not {expected[at]:#x}"
        )


@for_each(SUITES + SYNC_SUITES + MATRIX_SUITES)
def test_every_op(backend, suite):
    check(suite, functools.partial(run, suite.program(), backend))


@for_each(SUITES + SYNC_SUITES + MATRIX_SUITES)
def test_every_op_compiles(nvcc, suite, tmp_path):
    kernel = tilefold.compile(suite.program())
    for name, text in {"ops.ptx": kernel.get_ptx(), "ops.cu": kernel.get_kernel_source()}.items():
        (tmp_path / name).write_text(text)
        command = [nvcc, f"-arch={suite.arch}", "-Xptxas=-warn-lmem-usage", "-cubin", name]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        # The library's sine, cosine and tangent keep a table in local memory.
        assert "Local memory" not in result.stderr or "math.sin" in suite.program()


HOST_PRELUDE = """
#include <bit>
#define __CUDACC_RTC__
#define __host__
#define __device__
#define __global__
#define __shared__
#define __align__(bytes)
#define __launch_bounds__(threads)
#define __float_as_int std::bit_cast<int>
#define __double_as_longlong std::bit_cast<long long>
#define __popc std::popcount<unsigned>
#define __popcll std::popcount<unsigned long long>
#define __clz std::countl_zero<unsigned>
#define __clzll std::countl_zero<unsigned long long>
#define EXTREMES(T) T min(T a, T b) { return a<b ? a : b; } T max(T a, T b) { return a<b ? b : a; }
EXTREMES(int) EXTREMES(unsigned) EXTREMES(long long) EXTREMES(unsigned long long)
struct { unsigned x, y; } threadIdx, blockIdx;
extern "C" { char shared_memory[1088]; }
"""
HOST_LAUNCHER = f"""
extern "C" void launch(const i64 *x, i64 *y) {{
  for (blockIdx.y = 0; blockIdx.y < {BLOCKS}; ++blockIdx.y)
    for (threadIdx.x = 0; threadIdx.x < {THREADS}; ++threadIdx.x)
      ops_kernel(x, y);
}}
"""


@for_each(INTEGER_SUITES)
def test_integer_cuda_c_is_defined_behaviour(suite, tmp_path, capfd):
    """Needs no GPU: the host's compiler runs the kernel under its sanitizer."""
    compiler = shutil.which("g++") or pytest.skip("needs g++")
    source = tilefold.compile(suite.program()).get_kernel_source()
    (tmp_path / "ops.cpp").write_text(HOST_PRELUDE + source + HOST_LAUNCHER)
    flags = ["-std=c++20", "-fsanitize=undefined", "-shared", "-fPIC"]
    subprocess.run([compiler, *flags, "ops.cpp", "-o", "ops.so"], cwd=tmp_path, check=True)
    launch = ctypes.CDLL(str(tmp_path / "ops.so")).launch
    check(suite, lambda inputs, outputs: launch(inputs.ctypes, outputs.ctypes))
    assert "runtime error" not in capfd.readouterr().err


@pytest.mark.parametrize(("name", "example"), [("softmax", SOFTMAX), ("scan", CUMSUM)])
def test_whole_kernels(backend, name, example):
    x = random((3, 4096), example.dtype)
    y = np.zeros_like(x)
    run(INPUTS / f"{name}.mlir", backend, x, y)
    example.check(x, y)


def test_sums_have_the_simulators_bits(gpu_backend):
    x = random((3, 4096), np.float32)
    simulated, y = np.zeros_like(x), np.zeros_like(x)
    run(INPUTS / "scan.mlir", "sim", x, simulated)
    run(INPUTS / "scan.mlir", gpu_backend, x, y)
    assert_same_bits(y, simulated)
