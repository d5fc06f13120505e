"""The wheel, the demo and the manual, as a user meets them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tilefold
from programs import ROOT, ROW_SUM


def capture(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.slow
def test_the_wheel_stands_alone(tmp_path):
    if not Path(tilefold.__file__).is_relative_to(ROOT / "python"):
        pytest.skip("needs the checkout's own build")
    (wheel,) = capture(ROOT / "scripts/make-wheel.sh", tmp_path).splitlines()
    assert "-cp311-abi3-linux_" in wheel
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps"]
    capture(*pip, "--target", site, wheel)

    library = site / "tilefold/_native.abi3.so"
    assert "PATH" not in capture("llvm-readelf", "--dynamic-table", library)

    there = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site), "PATH": ""}}
    where = capture(sys.executable, "-c", "import tilefold; print(tilefold._native)", **there)
    assert str(site) in where
    tools = site / "bin"
    assert "gpu.func" in capture(tools / "tile-opt", "--tile-to-threads", ROW_SUM.path, **there)
    assert ".entry" in capture(tools / "tile-compile", "--emit=ptx", ROW_SUM.path, **there)
    assert "--backend" in capture(tools / "tile-run", "--help", **there)
    assert "It matches NumPy" in capture(sys.executable, ROOT / "examples/demo.py", "demo", **there)
    assert "0.375" in capture(sys.executable, ROOT / "examples/softmax.py", **there)
    with pytest.raises(subprocess.CalledProcessError):
        capture(tools / "tile-compile", "--emit=ptx", "missing.mlir", **there)


def configure_through_pip(folder, monkeypatch, **compilers):
    """Stops short of the compiling, which takes ten minutes."""
    if "TILEFOLD_LLVM" not in os.environ:
        pytest.skip("needs the toolchain of `make test`")
    monkeypatch.setenv("MLIR_DIR", f"{os.environ['TILEFOLD_LLVM']}/lib/cmake/mlir")
    for name in ("CC", "CXX"):
        monkeypatch.delenv(name, raising=False)
    command = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", ROOT]
    command += ["--no-index", f"--wheel-dir={folder}", f"--config-settings=build-dir={folder}"]
    command += [
        "--config-settings=build.targets=TileGenerated",
        "--config-settings=install.components=none",
    ]
    environment = os.environ | compilers
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_pip_builds_with_clang_and_lld(tmp_path, monkeypatch):
    done = configure_through_pip(tmp_path, monkeypatch)
    assert done.returncode == 0, done.stderr
    assert re.search(r"CMAKE_CXX_COMPILER:\w+=.*clang", (tmp_path / "CMakeCache.txt").read_text())
    assert "ld.lld" in (tmp_path / "build.ninja").read_text()


@pytest.mark.skipif(not shutil.which("g++"), reason="needs GCC")
def test_pip_refuses_gcc(tmp_path, monkeypatch):
    done = configure_through_pip(tmp_path, monkeypatch, CC="gcc", CXX="g++")
    assert done.returncode != 0
    assert "Tilefold needs clang" in done.stderr


def test_the_demo(tmp_path):
    assert "It matches NumPy" in capture(sys.executable, ROOT / "examples/demo.py", tmp_path)
    assert "__global__" in (tmp_path / "softmax.cu").read_text()
    assert ".entry" in (tmp_path / "softmax.ptx").read_text()


@pytest.mark.parametrize("needs_gpu", [False, True], ids=["host", "gpu"])
def test_the_manuals_examples(request, monkeypatch, needs_gpu):
    if needs_gpu:
        request.getfixturevalue("cupy")
        request.getfixturevalue("torch")
    monkeypatch.chdir(ROOT)
    manual = (ROOT / "docs/reference/python.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    code = "\n".join(block for block in blocks if needs_gpu or "torch" not in block)
    assert "assert" in code
    exec(code, {})


def test_ml_dtypes_is_imported_only_for_its_types():
    script = """
import sys, numpy as np, tilefold.ops as ops
ops.softmax(np.ones(3, np.float16))
assert "ml_dtypes" not in sys.modules
assert ops.sum(np.ones(3), dtype="bfloat16").dtype.name == "bfloat16"
"""
    capture(sys.executable, "-c", script)
