"""A pipelined product takes wgmma and TMA, and the simulator reports their misuse."""

import ctypes
import re
import subprocess

import numpy as np
import pytest
from launchers import CUDA_INVALID_VALUE, CUDA_SUCCESS, build_library

import tilefold
import tilefold.language as T
from arrays import guarded_copy, on_backend


def make_product(rows=128, columns=64, depth=32, threads=256, stages=3, flips=(False, False)):
    """Blocks go round two tiles of rows each."""
    m, n, k = 3 * rows + 8, columns + 8, 5 * depth + 8
    steps = [-1 if flip else 1 for flip in flips]

    @T.prim_func
    def product(
        a: T.Tensor((m, k)[:: steps[0]], T.float16),
        b: T.Tensor((k, n)[:: steps[1]], T.float16),
        c: T.Tensor((m, n), T.float16),
    ):
        with T.Kernel(2, 2, threads=threads) as (across, down):
            left = T.alloc_shared((rows, depth)[:: steps[0]], T.float16)
            right = T.alloc_shared((depth, columns)[:: steps[1]], T.float16)
            total = T.alloc_fragment((rows, columns), T.float32)
            for turn in T.serial(2):
                top, start = (down * 2 + turn) * rows, across * columns
                T.clear(total)
                for step in T.Pipelined(6, num_stages=stages):
                    T.copy(a[(top, step * depth)[:: steps[0]]], left)
                    T.copy(b[(step * depth, start)[:: steps[1]]], right)
                    T.gemm(left, right, total, *flips)
                T.copy(total, c[top, start])

    a, b = (np.random.default_rng(0).integers(-2, 3, shape) for shape in [(m, k), (k, n)])
    arrays = [
        np.ascontiguousarray(x.T if flip else x, np.float16)
        for x, flip in zip((a, b), flips, strict=True)
    ]
    return product, arrays, a @ b


def check(kernel, backend, arrays, expected):
    found = np.zeros(expected.shape, np.float16)
    with on_backend(backend, *arrays, found) as moved:
        kernel(*moved)
    np.testing.assert_array_equal(found, expected)


SETTINGS = {
    "one warpgroup": {"rows": 64, "threads": 128},
    "two tiles each": {"threads": 128, "depth": 16},
    "side by side": {"rows": 64, "columns": 128},
    "panels": {"columns": 256, "depth": 128, "stages": 2},
    "one stage": {"stages": 1, "columns": 96},
}


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("flips", [(False, False), (True, True)], ids=["plain", "transposed"])
def test_a_pipelined_product(backend, name, flips):
    product, *case = make_product(**SETTINGS[name], flips=flips)
    kernel = tilefold.compile(product, backend=backend)
    assert all(each in kernel.get_ptx() for each in ("wgmma.mma_async", "cp.async.bulk.tensor"))
    check(kernel, backend, *case)


WIDE = {
    "room for three blocks": {"rows": 64, "columns": 128, "threads": 128, "stages": 2},
    "room for two blocks": {"rows": 64, "columns": 256, "threads": 128, "stages": 2},
    "no room for a producer": {"rows": 192, "columns": 256, "threads": 384, "stages": 2},
    "no room for the instruction": {"rows": 256, "columns": 256, "threads": 512, "stages": 2},
}


@pytest.mark.parametrize("name", WIDE)
def test_a_thread_starts_with_the_registers_of_its_widest_instruction(nvcc, name, tmp_path):
    ptx = tilefold.compile(make_product(**WIDE[name])[0]).get_ptx()
    (tmp_path / "product.ptx").write_text(ptx)
    command = [nvcc, "-arch=sm_90a", "-cubin", "product.ptx"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", WIDE)
def test_a_wide_product(backend, name):
    product, *case = make_product(**WIDE[name])
    check(tilefold.compile(product, backend=backend), backend, *case)


@pytest.mark.parametrize("offset", [1, 4])
def test_threads_fetch_what_tma_cannot(backend, offset):
    product, (a, b), expected = make_product()
    check(
        tilefold.compile(product, backend=backend), backend, (guarded_copy(a, offset), b), expected
    )


@pytest.fixture(scope="module")
def launch(nvcc, tmp_path_factory):
    library = build_library(nvcc, tmp_path_factory.mktemp("launcher"), "sm_90", make_product()[0])
    library.product_launch.argtypes = [ctypes.c_void_p] * 4
    return library.product_launch


def test_the_launcher_checks_alignment(launch):
    assert launch(2 + (1 << 20), 2 << 20, 3 << 20, None) == CUDA_INVALID_VALUE


def test_the_launcher_makes_the_maps(cupy, launch):
    _, arrays, expected = make_product()
    moved = [cupy.asarray(each) for each in (*arrays, np.zeros(expected.shape, np.float16))]
    assert launch(*(each.data.ptr for each in moved), None) == CUDA_SUCCESS
    np.testing.assert_array_equal(moved[2].get(), expected)


def test_an_older_gpu_takes_neither():
    text = tilefold.compile(make_product()[0], arch="sm_80").get_ptx()
    assert "mma.sync" in text
    assert not re.search("wgmma|bulk", text)


# What to replace in the thread IR, and what the simulator then says.
FAULTS = {
    "no wait for the product": (r"tile\.wgmma_wait .*", "", "wgmma"),
    "no fence before it": (r"tile\.wgmma_fence.*", "", "wgmma_fence"),
    "no wait for a tile": (r"tile\.mbarrier_wait %left_full.*", "", "race|written"),
    "no wait for a free slot": (r"tile\.mbarrier_wait %left_empty.*", "", "race|phase"),
    "no proxy fence": (r"tile\.proxy_fence", "", "proxy_fence"),
    "no wait for a store": (r"tile\.tensor_wait .*", "", "race|tensor_wait"),
    "no arrival": (r"tile\.mbarrier_arrive %left_empty.*", "", "deadlock|waits"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_simulator_reports(name):
    pattern, replacement, message = FAULTS[name]
    product, *case = make_product()
    text, count = re.subn(pattern, replacement, tilefold.compile(product).get_mlir())
    assert count
    with pytest.raises(tilefold.SimulationError, match=message):
        check(tilefold.compile(text, backend="sim"), "sim", *case)
