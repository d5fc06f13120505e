"""`T.device_assert` stops a kernel where it fails, and changes nothing else."""

import ctypes
import inspect
import pickle
import re
import subprocess

import numpy as np
import pytest
from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib
from tracing import call, refused, run

import tilefold
import tilefold.language as T
from arrays import integers
from assertions import assert_fails

AWKWARD = 'a "b" \\n 100%s %n\n\t??/ ???= // */ é漢1 f16 \\'


def make_kernel(body, length=100, threads=64):
    macro = T.macro(body)

    @T.prim_func
    def kernel(X: T.Tensor((length,), "int32"), Y: T.Tensor((length,), "int32")):
        with T.Kernel(1, threads=threads):
            macro(X, Y)

    return kernel


def make_arrays(length=100):
    return np.arange(1, length + 1, dtype=np.int32), np.zeros(length, np.int32)


def in_a_loop(x, y):
    for i in T.Parallel(100):
        T.device_assert(x[i] > 0, "not positive")
        y[i] = x[i]


def alone_in_a_loop(x, y):
    for i in T.Parallel(100):
        T.device_assert(x[i], msg="not positive", no_stack_info=True)
    T.copy(x, y)


def on_a_fragment(x, y):
    tile = T.alloc_fragment((100,), "int32")
    T.copy(x, tile)
    for i in T.Parallel(100):
        T.device_assert(tile[i] > 0, "not positive")
    T.copy(tile, y)


def after_a_reduction(x, y):
    least = T.alloc_fragment((1,), "int32")
    T.reduce_min(x, least, dim=0)
    T.device_assert(least[0] > 0, "not positive")
    T.copy(x, y)


def in_each_thread(x, y):
    # The lanes that fill the last warp would read past the end, and get 0.
    for turn in T.serial(2):
        T.device_assert(x[T.get_thread_binding() * 2 + turn] > 0, "not positive")
    T.copy(x, y)


def in_a_branch(x, y):
    for i in T.Parallel(100):
        if x[i] < 1:
            T.device_assert(False, "not positive")
        y[i] = x[i]


def in_an_operand(x, y):
    for i in T.Parallel(100):
        T.device_assert(False, "not positive") if x[i] < 1 else None
        y[i] = x[i]


def before_an_empty_loop(x, y):
    for i in T.Parallel(100):
        T.device_assert(x[i] > 0, "not positive")
        for _ in T.Parallel(x[0] - 1):
            T.atomic_add(y[i], 1)
    T.copy(x, y)


def between_updates(x, y):
    for i in T.Parallel(100):
        T.device_assert(x[i] > 0, "not positive")
        y[x[i] - 1] += x[i]


BODIES = [
    in_a_loop,
    alone_in_a_loop,
    on_a_fragment,
    after_a_reduction,
    in_each_thread,
    in_a_branch,
    in_an_operand,
    before_an_empty_loop,
    between_updates,
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("body", BODIES)
def test_it_fails_for_an_element_and_never_for_padding(backend, body):
    kernel, (x, y) = make_kernel(body, threads=50), make_arrays()
    call(backend, kernel, x, y)
    np.testing.assert_array_equal(y, x)
    x[99] = 0
    assert_fails("not positive", kernel, backend, x, y)


def test_the_report_names_the_line(backend):
    x, y = make_arrays()
    x[70] = -1
    report = assert_fails("not positive", make_kernel(in_a_loop), backend, x, y)
    assert f"{__file__}:{inspect.getsourcelines(in_a_loop)[1] + 2}:" in report


def test_the_error_is_a_simulation_error_that_pickles():
    def body(x, y):
        T.device_assert(x[0] < 0)

    with pytest.raises(tilefold.SimulationError) as caught:
        call("sim", make_kernel(body), *make_arrays())
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.message) == (tilefold.DeviceAssertionError, "")
    assert re.fullmatch(r".*: error: an assertion fails in thread \d+ of block .*\)", str(copy))


def test_an_undefined_condition_is_another_fault():
    def body(x, y):
        T.device_assert(T.alloc_shared((4,), "int32")[0] > 0)

    with pytest.raises(tilefold.SimulationError, match="asserts an undefined value") as caught:
        call("sim", make_kernel(body), *make_arrays())
    assert not isinstance(caught.value, tilefold.DeviceAssertionError)


def awkward(x, y):
    T.device_assert(x[0] < 0, AWKWARD)


def test_the_message_stays_text(backend):
    assert_fails(AWKWARD, make_kernel(awkward), backend, *make_arrays())


@pytest.mark.parametrize("compiler", ["nvvm", "nvcc"])
def test_the_message_reaches_the_ptx_unchanged(nvcc, tmp_path, compiler):
    kernel = tilefold.compile(make_kernel(awkward))
    ptx = kernel.get_ptx()
    if compiler == "nvcc":
        (tmp_path / "k.cu").write_text(kernel.get_kernel_source())
        options = ["-arch=sm_90", "-DNDEBUG", "-Xcompiler=-trigraphs", "-ptx"]
        subprocess.run([nvcc, *options, "k.cu"], cwd=tmp_path, check=True)
        ptx = (tmp_path / "k.ptx").read_text()
    arrays = re.findall(r"\.b8 .*= \{(.*)\}", ptx)
    assert AWKWARD.encode() in [bytes(map(int, each.split(","))).rstrip(b"\0") for each in arrays]


def test_nvrtc_keeps_it_under_ndebug():
    try:
        nvrtc = ctypes.CDLL(load_nvidia_dynamic_lib("nvrtc").abs_path)
    except DynamicLibNotFoundError:
        pytest.skip("needs NVRTC")
    source = tilefold.compile(make_kernel(awkward)).get_kernel_source().encode()
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"k.cu", 0, None, None)
    assert nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-DNDEBUG")) == 0
    nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size))
    ptx = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetPTX(program, ptx)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert b"__assertfail" in ptx.value


def test_a_kernel_that_moves_gets_its_new_line_from_the_cache(cache_folder):
    program = """func.func @f(%n: index) {
      tile.launch blocks(%b) in (%n) threads(32) {
        %holds = arith.cmpi eq, %b, %n : index
        tile.assert %holds, "m" loc("k.py":LINE:1)
      }
      return
    }"""
    for line in ("12345", "23456"):
        assert line in tilefold.compile(program.replace("LINE", line)).get_ptx()


def test_replicas_do_not_check(backend):
    def body(x, y):
        kept = T.alloc_fragment((2,), "int32")
        for i in T.Parallel(2):
            kept[i] = x[i]
            T.device_assert(T.atomic_add(y[i], 1, return_prev=True) == 5, "not the old value")
        for i, j in T.Parallel(2, 49):
            y[2 + i * 49 + j] = kept[i]

    x, _ = make_arrays()
    assert run(backend, body, x, np.full(100, 5, np.int32)) == [6, 6] + [1] * 49 + [2] * 49


def test_nested_loops_still_merge():
    @T.prim_func
    def kernel(X: T.Tensor((4,), "int32"), Y: T.Tensor((4, 256), "int32")):
        with T.Kernel(1):
            for i in T.Parallel(4):
                T.device_assert(X[i] > 0, "not positive")
                for j in T.Parallel(256):
                    Y[i, j] = X[i]

    assert "in (4, 256)" in kernel.to_mlir()
    x = np.int32([1, 2, 3, 0])
    assert_fails("not positive", kernel, "sim", x, np.zeros((4, 256), np.int32))


def test_an_allocated_output_starts_as_it_would_without(backend, dirty_memory):
    @tilefold.jit
    def product(x):
        x: T.Tensor((5, 3), "float32")
        y = T.empty((5,), "float32")
        with T.Kernel(1):
            for i, j in T.Parallel(5, 3):
                T.device_assert(x[i, j] > 0)
                y[i] *= x[i, j]
        return y

    x = integers((5, 3), low=1)
    np.testing.assert_array_equal(call(backend, product, x), x.prod(1))


def test_one_that_always_holds_leaves_no_code():
    def body(x, y):
        T.device_assert(len(x.shape) == 1, "never")
        T.copy(x, y)

    assert "assert" not in tilefold.compile(make_kernel(body)).get_kernel_source()


def a_buffer(x, y):
    T.device_assert(x)  # here


def the_message_first(x, y):
    T.device_assert("positive", x[0] > 0)  # here


def a_value_as_message(x, y):
    T.device_assert(x[0] > 0, x[0])  # here


def two_messages(x, y):
    T.device_assert(x[0] > 0, "one", msg="two")  # here


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (a_buffer, "takes a scalar as its condition"),
        (the_message_first, "takes a scalar as its condition, but found 'positive'"),
        (a_value_as_message, "takes a string as its message"),
        (two_messages, "takes 'message' or 'msg', but found both"),
    ],
)
def test_bad_arguments_are_refused(body, message):
    with refused(message):
        tilefold.compile(make_kernel(body))


def test_it_must_be_in_a_launch():
    def kernel(n: T.int32):
        T.device_assert(n > 0)  # here

    with refused("T.device_assert must be inside 'with T.Kernel(...)'"):
        tilefold.compile(T.prim_func(kernel))
