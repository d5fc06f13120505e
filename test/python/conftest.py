import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("arrays", "assertions", "programs")


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="run one case of each test that is not slow"
    )
    parser.addoption("--all-samples", action="store_true", help="run all of PyTorch's samples")


def pytest_configure(config):
    """No test, and no process that one starts, touches the user's compile cache."""
    folder, patch = tempfile.TemporaryDirectory(prefix="tilefold-cache-"), pytest.MonkeyPatch()
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(patch.undo)
    patch.setenv("TILEFOLD_CACHE_DIR", folder.name)
    patch.setenv("TORCHINDUCTOR_CACHE_DIR", f"{folder.name}/inductor")
    patch.delenv("TILEFOLD_CACHE_MB", raising=False)
    patch.delenv("TILEFOLD_DISABLE_CACHE", raising=False)
    # So that plain `pytest` finds the tools. Installed ones come first.
    patch.setenv("PATH", f"{os.environ['PATH']}:{Path(__file__).parents[2]}/build/bin")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--quick"):
        return
    first = {}
    for item in items:
        if not item.get_closest_marker("slow"):
            first.setdefault(item.nodeid.partition("[")[0], item)
    kept = set(first.values())
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = first.values()


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """An empty cache, in memory and on disk."""
    monkeypatch.setenv("TILEFOLD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("tilefold._cache._is_enabled", None)
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def cupy():
    """CuPy, with a GPU. A test that asks for it is skipped without one."""
    cupy = pytest.importorskip("cupy", reason="needs a GPU and CuPy")
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        pytest.skip(f"needs a GPU: {error}")
    return cupy


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="needs PyTorch")


@pytest.fixture(scope="session")
def nvcc():
    return shutil.which("nvcc") or pytest.skip("needs nvcc")


@pytest.fixture(params=["sim", "nvvm", "cuda"])
def backend(request):
    if request.param != "sim":
        request.getfixturevalue("cupy")
    return request.param


@pytest.fixture(params=["nvvm", "cuda"])
def gpu_backend(request, cupy):
    return request.param


@pytest.fixture
def dirty_memory(monkeypatch, request):
    """The outputs that NumPy and CuPy allocate are full of 0x55."""
    empty = np.empty

    def dirty_empty(*arguments, **options):
        array = empty(*arguments, **options)
        array.reshape(-1).view(np.uint8)[...] = 0x55
        return array

    monkeypatch.setattr(np, "empty", dirty_empty)
    if "backend" in request.fixturenames and request.getfixturevalue("backend") != "sim":
        cuda = request.getfixturevalue("cupy").cuda
        alloc = cuda.alloc

        def dirty_alloc(size):
            memory = alloc(size)
            memory.memset(0x55, size)
            return memory

        monkeypatch.setattr(cuda, "alloc", dirty_alloc)


@pytest.fixture(autouse=True)
def _default_backend(monkeypatch):
    monkeypatch.delenv("TILEFOLD_BACKEND", raising=False)
