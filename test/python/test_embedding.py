"""An outside project builds against an installed Tilefold."""

import re
import shutil
import subprocess

import pytest

from programs import ROOT, ROW_SUM

pytestmark = pytest.mark.skipif(
    not (ROOT / "build/cmake_install.cmake").exists(), reason="needs the checkout's own build"
)


def capture(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.slow
def test_a_project_uses_the_installed_package(tmp_path):
    prefix, source, build = (tmp_path / name for name in ("prefix", "embed", "embed-build"))
    capture("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first")
    # Nothing may depend on where it was built or installed.
    (tmp_path / "first").rename(prefix)
    for path in prefix.rglob("*.cmake"):
        assert f"{ROOT}/build" not in path.read_text(), path
    assert ".entry" in capture(prefix / "bin/tile-compile", "--emit=ptx", ROW_SUM.path)

    shutil.copytree(ROOT / "examples/embed", source)
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_COMPILER=clang++"]
    capture("cmake", "-S", source, "-B", build, *options)
    capture("cmake", "--build", build)
    printed = capture(build / "embed", source / "row_sum.mlir")
    assert re.match(r"// 'sums' takes [1-9]\d* shared bytes, and on one warp would take 0", printed)
    assert "nvvm.shfl.sync" in printed
    assert "linalg" not in printed
