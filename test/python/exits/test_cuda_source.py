"""The CUDA C is for people: it reads well, compiles alone, and its launcher works."""

import ctypes
import re
import subprocess

import pytest

import tilefold
from arrays import assert_guards_intact, guarded, on_backend, random
from programs import EXAMPLES, SOFTMAX

CUDA_SUCCESS = 0
CUDA_INVALID_VALUE = 1


def build_launcher(nvcc, folder, example, width, arch):
    """Compiles the source, with no option that it relies on, and returns its launcher."""
    source, library = folder / "kernel.cu", folder / "kernel.so"
    source.write_text(tilefold.compile(example.program(width), arch=arch).get_kernel_source())
    options = [f"-arch={arch}", "-Werror=all-warnings", "-shared", "-Xcompiler=-fPIC"]
    subprocess.run([nvcc, *options, source, "-o", library], check=True)
    launcher = getattr(ctypes.CDLL(str(library)), f"{example.name}_launch")
    # x, y, rows, stream
    launcher.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p]
    return launcher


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
