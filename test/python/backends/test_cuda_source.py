"""The CUDA C is for people: it reads well, compiles alone, and its launcher works."""

import re

import numpy as np
import pytest
from launchers import CUDA_INVALID_VALUE, CUDA_SUCCESS, build_library, get_row_launcher

import tilefold
from arrays import assert_guards_intact, guarded, on_backend, random
from programs import CUMSUM, EXAMPLES, ROOT, SOFTMAX

SCAN = ROOT / "test/Target/Inputs/scan.mlir"


def build_launcher(nvcc, folder, example, width, arch):
    return get_row_launcher(build_library(nvcc, folder, arch, example.program(width)), example.name)


def test_softmax_is_short_and_keeps_its_buffer_names():
    source = tilefold.compile(SOFTMAX.path).get_kernel_source()
    assert len(source.splitlines()) < 150
    buffers = re.findall(r"%(\w+) = tile\.alloc", SOFTMAX.path.read_text())
    assert buffers
    for name in ["x", "y", *buffers]:
        assert re.search(rf"\b{name}\b", re.sub("//.*", "", source)), name


def test_softmax_compiles_alone_and_its_launcher_checks_arguments(nvcc, tmp_path):
    launch = build_launcher(nvcc, tmp_path, SOFTMAX, 4096, "sm_90")
    x, y = 1 << 20, 1 << 30  # Never read: each call ends before a launch.
    assert launch(x, y, 0, None) == CUDA_SUCCESS
    assert launch(x, y, -1, None) == CUDA_INVALID_VALUE
    assert launch(x + 2, y, 1, None) == CUDA_INVALID_VALUE
    assert launch(x, x, 1, None) == CUDA_INVALID_VALUE


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
@pytest.mark.parametrize("width", [4096, 4099])
def test_the_launcher_runs(cupy, nvcc, tmp_path, example, width):
    arch = f"sm_{cupy.cuda.Device().compute_capability}"
    launch = build_launcher(nvcc, tmp_path, example, width, arch)
    x = random((5, width), example.dtype)
    y = guarded(example.output_shape(x), example.dtype)
    stream = cupy.cuda.Stream()
    with on_backend("cuda", x, y) as (gpu_x, gpu_y):
        assert launch(gpu_x.data.ptr, gpu_y.data.ptr, len(x), stream.ptr) == CUDA_SUCCESS
    example.check(x, y)
    assert_guards_intact(y)


@pytest.fixture(scope="module")
def scan_launch(nvcc, tmp_path_factory):
    """The printed launcher of scan.mlir, on the default stream. It returns a cudaError_t."""
    library = build_library(nvcc, tmp_path_factory.mktemp("launcher"), "sm_80", SCAN)
    launch = get_row_launcher(library, "scan")
    return lambda x, y, rows: launch(x, y, rows, None)


def test_launcher_checks_before_it_launches(scan_launch):
    x, y = 1 << 20, 1 << 50
    assert scan_launch(x, y, 0) == CUDA_SUCCESS
    assert scan_launch(x, y, -1) == CUDA_INVALID_VALUE
    assert scan_launch(x + 4, y, 1) == CUDA_INVALID_VALUE
    assert scan_launch(x, x + 4096 * 4 - 16, 1) == CUDA_INVALID_VALUE
    assert scan_launch(x, y, 2**31) == CUDA_INVALID_VALUE


def test_launcher_runs_the_kernel(cupy, scan_launch):
    x = random((3, 4096), np.float32)
    y = np.zeros_like(x)
    with on_backend("cuda", x, y) as moved:
        assert scan_launch(*(each.data.ptr for each in moved), len(x)) == CUDA_SUCCESS
    CUMSUM.check(x, y)
