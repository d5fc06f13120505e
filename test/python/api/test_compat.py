"""`tilefold.compat`. Our own scripts stand for those written for TileLang."""

import importlib
import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest

import tilefold
import tilefold.compat
import tilefold.language
from programs import ROW_SUM


@pytest.fixture
def tilelang(monkeypatch):
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    tilefold.compat.install()
    yield importlib.import_module("tilelang")
    for name in [name for name in sys.modules if name.partition(".")[0] in ("tilelang", "tvm")]:
        del sys.modules[name]


def run_compat(*arguments, **options):
    command = [sys.executable, "-m", "tilefold.compat", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("import tilelang.language as it", tilefold.language),
        ("from tilelang import language as it", tilefold.language),
        ("import tilelang.jit; it = tilelang.jit(lambda: 0).options['detach']", True),
        ("import tilelang; it = tilelang.set_log_level('WARNING')", None),
        ("from tilelang.jit import JITKernel as it", tilefold.Kernel),
        ("from tilelang.profiler import do_bench as it", tilefold.do_bench),
        ("from tilelang.autotuner import *; it = autotune", tilefold.autotune),
        ("import tilelang; it = tilelang.utils.tensor.TensorSupplyType", tilefold.TensorSupplyType),
        ("from tilelang import disable_cache as it", tilefold.disable_cache),
        ("import tilelang as t; it = t.PassConfigKey.TL_DISABLE_WGMMA", "tl.disable_wgmma"),
        ("import tilelang as t; it = t.cdiv(9, 4), t.math.next_power_of_2(9)", (3, 16)),
    ],
)
def test_imports_resolve_to_us(tilelang, statement, expected):
    scope = {}
    exec(statement, scope)
    assert scope["it"] == expected


@pytest.mark.parametrize(
    ("statement", "use", "name"),
    [
        ("import tilelang.carver.template as it", "it.Matmul()", "carver.template.Matmul"),
        ("import tilelang.carver.template as it", "not it.IS_FAST", "template.IS_FAST"),
        ("from tvm import tirx", "isinstance(1, tirx.PrimExpr)", "tvm.tirx.PrimExpr"),
        ("from tilelang import tvm", "tvm.compile", "tvm.compile"),
        ("from tvm.tirx import IndexMap", "class Map(IndexMap): pass", "IndexMap"),
        ("from tilelang.layout import PartialFragment as it", "it()", "PartialFragment"),
        ("from tilelang.engine.callback import register as it", "it(print)", "callback.register"),
        ("import tilelang", "tilelang.lower", "tilelang.lower"),
    ],
)
def test_what_is_not_supported_fails_where_it_is_used(tilelang, statement, use, name):
    scope = {}
    exec(statement, scope)
    with pytest.raises((AttributeError, NotImplementedError), match=f"does not support .*{name}"):
        exec(use, scope)


def test_what_is_not_supported_may_annotate_or_be_patched(tilelang):
    tir = importlib.import_module("tvm.tir")
    adapter = importlib.import_module("tilelang.jit.adapter.base").BaseKernelAdapter

    def unpack(word: tir.PrimExpr | int, place: int | tir.Var) -> tir.PrimExpr:
        return word >> place

    assert unpack(8, 2) == 2
    assert not getattr(adapter, "_is_patched", False)
    original, adapter._method = adapter._method, print
    with pytest.raises(NotImplementedError, match=r"BaseKernelAdapter\._method"):
        original()


def make_ramp(tilelang):
    T = tilelang.language

    @tilelang.jit(out_idx=[-1])
    def ramp(size, threads=32):
        @T.prim_func
        def main(start: T.int32, y: T.Tensor((size,), "int32")):
            with T.Kernel(1, threads=threads):
                tile = T.alloc_shared((size,), "int32")
                T.annotate_layout({tile: tilelang.layout.make_linear_layout(tile)})
                for i in T.Parallel(size):
                    tile[i] = start + i
                T.fence_proxy_async()
                T.copy(tile, y)

        return main

    return ramp


def test_a_kernel_that_takes_no_array_runs_on_the_gpu_if_there_is_one(tilelang):
    torch = pytest.importorskip("torch")
    result = make_ramp(tilelang)(3)(5)
    assert isinstance(result, torch.Tensor)
    assert (result.tolist(), result.is_cuda) == ([5, 6, 7], torch.cuda.is_available())


def test_a_tuner_can_read_a_factorys_parameters(tilelang, capsys):
    ramp = make_ramp(tilelang)
    assert (list(ramp.signature.parameters), ramp.out_idx) == (["size", "threads"], [-1])
    program = ramp.get_tir(3)
    assert program.params == [("start", "int32", None), ("y", "int32", (3,))]
    assert [each in program.buffer_map for each in program.params] == [False, True]
    ramp(3).show_source()
    assert capsys.readouterr().out == ramp(3).get_kernel_source() + "\n"


def test_questions_about_the_machine(tilelang):
    nvcc, target = tilelang.contrib.nvcc, tilelang.utils.target.determine_target
    version = nvcc.get_target_compute_version(target("cuda -arch=sm_120a", return_object=True))
    assert nvcc.parse_compute_version(version) == (12, 0)
    assert nvcc.parse_compute_version(nvcc.get_target_compute_version()) >= (8, 0)
    driver = tilelang.carver.arch.driver
    assert driver.get_num_sms() > 1
    assert driver.get_shared_memory_per_block(format="kb") == 48
    assert importlib.import_module("tvm").DataType("float16").bits == 16


def test_an_installed_tvm_stays(tmp_path):
    (tmp_path / "tvm.py").write_text("VERSION = 7")
    (tmp_path / "script.py").write_text("import tilelang, tvm\nprint(tvm.VERSION)")
    assert run_compat(tmp_path / "script.py").stdout == "7\n"


def test_installing_again_changes_nothing(tilelang):
    tilefold.compat.install()
    assert sys.modules["tilelang"] is tilelang


def test_refuses_to_replace_the_real_one(monkeypatch):
    monkeypatch.setitem(sys.modules, "tilelang", ModuleType("tilelang"))
    with pytest.raises(RuntimeError, match="already imported"):
        tilefold.compat.install()


def test_compile_takes_tilelangs_order(tilelang):
    kernel = tilelang.compile(ROW_SUM.program(8), [1], "cython", "cuda -arch=sm_80")
    assert kernel(np.ones((1, 8), np.float32)).tolist() == [8]
    assert ".target sm_80" in kernel.get_ptx()


def test_torch_assert_close_checks_types_too(tilelang):
    check = tilelang.testing.torch_assert_close
    assert check(np.ones(4), np.full(4, 1.005))
    assert check(np.ones(4), np.ones(4, np.float32), check_dtype=False)
    with pytest.raises(AssertionError, match="dtype"):
        check(np.ones(4), np.ones(4, np.float32))
    with pytest.raises(AssertionError, match="4 of the 4"):
        check(np.ones(4), np.full(4, 1.05))


def test_the_cache_can_be_left_for_a_block(tilelang, cache_folder):
    with tilelang.testing.without_kernel_cache():
        tilelang.compile(ROW_SUM.path)
    assert not cache_folder.exists()
    assert tilelang.is_cache_enabled()


def test_runs_a_script_as_python_would(tmp_path):
    (tmp_path / "neighbour.py").write_text("import tilelang; BLOCKS = tilelang.cdiv(10, 4)")
    (tmp_path / "script.py").write_text(
        "import sys, neighbour\nprint(__name__, sys.argv[1:], neighbour.BLOCKS)\nsys.exit(7)"
    )
    done = run_compat(tmp_path / "script.py", "--help", "-m", "x")
    assert (done.returncode, done.stdout) == (7, "__main__ ['--help', '-m', 'x'] 3\n")


def test_runs_a_file_of_tests(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import tilelang.testing\n"
        "def test_passes(): assert tilelang.cdiv(3, 2) == 2\n"
        "@tilelang.testing.requires_rocm\n"
        "def test_for_another_target(): raise SystemError\n"
        "@tilelang.testing.requires_cuda_compute_version_lt(8)\n"
        "def test_for_an_old_gpu(): raise SystemError\n"
        "if __name__ == '__main__': tilelang.testing.main()\n"
    )
    assert "1 passed, 2 skipped" in run_compat("test_it.py", cwd=tmp_path).stdout
    assert "1 passed, 2 skipped" in run_compat("-m", "pytest", cwd=tmp_path).stdout


@pytest.mark.parametrize(("arguments", "message"), [([], "usage"), (["no.py"], "no file 'no.py'")])
def test_refuses_a_wrong_command(arguments, message):
    done = run_compat(*arguments)
    assert done.returncode == 1
    assert message in done.stderr
