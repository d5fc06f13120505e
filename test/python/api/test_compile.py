"""`tilefold.compile`, and what a kernel tells without running."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilefold
from arrays import on_backend, random, to_numpy
from programs import ROW_SUM, do_nothing, store_scalar

STORE = store_scalar("i32")


def test_takes_a_path_and_names_it_in_diagnostics(tmp_path):
    path = tmp_path / "größe 100%.mlir"
    path.write_text(STORE)
    assert tilefold.compile(path, out_idx=1)(7)[0] == 7

    path.write_bytes(b"func.func @f() {\n  no.such_op // \xff\n}\n")
    with pytest.raises(tilefold.CompileError, match=r"größe 100%\.mlir:2:\d+: error"):
        tilefold.compile(path)


def test_takes_a_bom_and_crlf():
    assert tilefold.compile("\ufeff" + STORE.replace("\n", "\r\n"), out_idx=1)(7)[0] == 7


@pytest.mark.parametrize("program", ["", "softmax.mlir", "func.func @f(", "\0"])
def test_refuses_what_is_no_program(program):
    with pytest.raises(tilefold.CompileError, match="error"):
        tilefold.compile(program)


def test_refuses_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        tilefold.compile(tmp_path / "missing.mlir")


def test_refuses_other_objects():
    with pytest.raises(TypeError, match="MLIR text or a Path, got int"):
        tilefold.compile(3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"backend": "gpu"}, ValueError, "'sim', 'nvvm' or 'cuda', got 'gpu'"),
        ({"arch": "sm_12"}, tilefold.CompileError, "sm_12"),
        ({"arch": 90}, TypeError, "such as 'sm_90'"),
        ({"out_idx": 2}, ValueError, "argument 2, but store has 2"),
        ({"out_idx": [-3]}, ValueError, "argument -3"),
        ({"out_idx": 0}, ValueError, "'value', which is a scalar"),
        ({"out_idx": [1, -1]}, ValueError, "'y' twice"),
        ({"out_idx": "y"}, TypeError, "an integer or a list"),
    ],
)
def test_refuses_wrong_options(options, error, message):
    with pytest.raises(error, match=message):
        tilefold.compile(STORE, **options)


def test_environment_leaves_host_arrays_on_the_simulator(monkeypatch):
    monkeypatch.setenv("TILEFOLD_BACKEND", "cuda")
    assert tilefold.compile(STORE, out_idx=1)(7)[0] == 7


def test_refuses_a_wrong_environment(monkeypatch):
    monkeypatch.setenv("TILEFOLD_BACKEND", "fast")
    with pytest.raises(ValueError, match="TILEFOLD_BACKEND must be 'nvvm' or 'cuda', got 'fast'"):
        tilefold.compile(STORE)


@pytest.mark.parametrize("backend", ["sim", "nvvm", "cuda"])
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_generated_code_needs_no_gpu(backend, arch):
    kernel = tilefold.compile(ROW_SUM.path, backend=backend, arch=arch)
    assert f".target {arch}" in kernel.get_ptx()
    assert "__global__" in kernel.get_kernel_source()
    assert "gpu.launch_func" in kernel.get_mlir()


def test_allocates_the_output_where_the_input_is(backend):
    kernel = tilefold.compile(ROW_SUM.program(96), out_idx=[-1], backend=backend)
    x = random((5, 96), np.float32)
    with on_backend(backend, x) as (moved,):
        y = kernel(moved)
    assert type(y) is type(moved)
    ROW_SUM.check(x, to_numpy(y))


def test_returns_outputs_in_the_order_of_out_idx():
    program = do_nothing("memref<2xf32>", "i32", "memref<3x4xui8>")
    outputs = tilefold.compile(program, out_idx=[2, 0])(1)
    assert [(y.shape, y.dtype) for y in outputs] == [((3, 4), np.uint8), ((2,), np.float32)]


def test_takes_no_keyword_arguments():
    with pytest.raises(TypeError, match="by position"):
        tilefold.compile(STORE, out_idx=1)(value=7)


def test_a_call_keeps_no_reference():
    kernel, x = tilefold.compile(ROW_SUM.program(8), out_idx=1), np.ones((2, 8), np.float32)
    references = [weakref.ref(each) for each in (kernel, x, kernel(x))]
    del kernel, x
    assert [reference() for reference in references] == [None] * 3


def test_refuses_to_guess_an_outputs_extent():
    kernel = tilefold.compile(do_nothing("memref<?xf32>", "memref<?xf32>"), out_idx=1)
    with pytest.raises(ValueError, match=r"tile\.dims"):
        kernel(np.zeros(3, np.float32))


def test_threads_share_a_kernel(backend):
    kernel = tilefold.compile(ROW_SUM.program(96), out_idx=1, backend=backend)
    inputs = [random((7, 96), np.float32, seed) for seed in range(16)]
    with on_backend(backend, *inputs) as moved, ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(kernel, moved))
    for x, y in zip(inputs, outputs, strict=True):
        ROW_SUM.check(x, to_numpy(y))
