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


def read_blocks(language):
    manual = (ROOT / "docs/guide/embedding.md").read_text("utf-8")
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", manual)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    capture("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    # Nothing may depend on where it was built or installed.
    return (folder / "first").rename(folder / "prefix")


def build_project(source, prefix):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_COMPILER=clang++"]
    capture("cmake", "-S", source, "-B", source / "build", *options)
    capture("cmake", "--build", source / "build")
    return source / "build"


@pytest.mark.slow
def test_a_project_uses_the_installed_package(prefix, tmp_path):
    for path in prefix.rglob("*.cmake"):
        assert f"{ROOT}/build" not in path.read_text(), path
    assert ".entry" in capture(prefix / "bin/tile-compile", "--emit=ptx", ROW_SUM.path)

    source = shutil.copytree(ROOT / "examples/embed", tmp_path / "embed")
    build = build_project(source, prefix)
    printed = capture(build / "embed", source / "row_sum.mlir")
    assert re.match(r"// 'sums' takes [1-9]\d* shared bytes, and on one warp would take 0", printed)
    assert "nvvm.shfl.sync" in printed
    assert "linalg" not in printed

    # Its opt tool is the manual's, to the letter.
    for language, name in (("cpp", "my-opt.cpp"), ("cmake", "CMakeLists.txt")):
        (block,) = read_blocks(language)
        for paragraph in block.split("\n\n"):
            assert paragraph in (source / name).read_text("utf-8")
    program = ROOT / "examples/upstream/unit_vector.mlir"
    assert "nvvm.shfl.sync" in capture(build / "my-opt", program, "--tile-to-nvvm")


@pytest.fixture
def unit_vector(prefix, tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    folder = shutil.copytree(ROOT / "examples/upstream", tmp_path / "upstream")
    capture("make", "-C", folder, f"PREFIX={prefix}")
    return folder / "unit_vector"


@pytest.mark.slow
def test_stock_tools_build_a_program(unit_vector):
    assert "_mlir_ciface_unit_vector" in capture("llvm-nm", "--defined-only", unit_vector)


@pytest.mark.slow
@pytest.mark.usefixtures("cupy")
def test_that_program_runs(unit_vector):
    assert capture(unit_vector).count("are right") == 3
