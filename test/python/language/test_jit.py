"""Both styles of `tilefold.jit`, and the places where a kernel's source can be."""

import concurrent.futures
import importlib.util
import linecache
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tracing import call, refused

import tilefold
import tilefold.language as T
from arrays import integers


def scale(x, factor=2, *, threads=32, dtype: T.dtype = T.float32):
    M, N = T.const("M, N")
    shape = [M, N]
    assert N < 100
    block = min(N, 8)
    x: T.Tensor[shape, dtype]
    doubled, copied = T.empty(M, N, dtype=dtype), T.empty(shape, dtype)
    with T.Kernel(T.ceildiv(N, block), threads=threads) as b:
        for i, j in T.Parallel(M, block):
            doubled[i, b * block + j] = x[i, b * block + j] * factor
            copied[i, b * block + j] = x[i, b * block + j]
    return copied, doubled


def test_an_eager_call_returns_outputs_in_the_order_written(backend):
    x = integers((3, 20))
    assert_array_equal(call(backend, tilefold.jit(scale), x, 3), [x, x * 3])


@pytest.mark.parametrize("dtype", ["int32", T.int32, np.int32, np.dtype("int32"), int], ids=repr)
@pytest.mark.parametrize("extents", [(6,), (2, 3), ((2, 3),), ([6],)], ids=str)
def test_a_type_of_any_library_follows_a_shape_in_any_form(extents, dtype):
    @tilefold.jit
    def copy(x: T.Tensor[(*extents, dtype)]):
        y = T.empty(*extents, dtype)
        with T.Kernel(1):
            T.copy(x, y)
        return y

    x = integers(np.ravel(extents), np.int32)
    assert_array_equal(copy(x), x, strict=True)


def test_a_kernel_is_kept_for_each_shape_and_setting():
    kernel, x = tilefold.jit(scale), integers((3, 20))
    first = kernel.compile(x)
    assert kernel.compile(x + 1, 2) is kernel.compile(threads=32, x=x) is first
    others = [kernel.compile(x[:2]), kernel.compile(x, 3), kernel.compile(x, 2.0)]
    assert len({first, *others}) == 4
    for array, factor in [(x, 2), (x[:2], 2), (x, 3), (x, 2)]:
        assert_array_equal(kernel(array, factor=factor)[1], array * factor)


def test_keywords_stand_in_for_arrays():
    kernel = tilefold.jit(scale).compile(M=2, N=3, dtype="int32")
    assert kernel(np.ones((2, 3), np.int32))[1].tolist() == [[2] * 3] * 2


@pytest.mark.parametrize(
    ("use", "exception", "message"),
    [
        (lambda f: f(), TypeError, "missing the argument 'x'"),
        (lambda f: f(3), TypeError, "'x': expected an array, got int"),
        (lambda f: f(integers(3)), ValueError, "expected rank 2"),
        (lambda f: f(integers((2, 2), np.int8)), TypeError, "expected elements of type f32"),
        (lambda f: f(integers((2, 200))), AssertionError, "N < 100"),
        (lambda f: f(integers((2, 2)), 1, 2), TypeError, r"scale\(\) takes"),
        (
            lambda f: f(integers((2, 2)), thread=1),
            TypeError,
            "no parameter or T.const named 'thread'",
        ),
        (
            lambda f: f(integers((2, 2)), integers(1)),
            TypeError,
            "annotate it with 'factor: T.Tensor",
        ),
        (lambda f: f.compile(M=2), TypeError, r"needs the array 'x', or N=\.\.\."),
        (
            lambda f: tilefold.jit(scale, out_idx=0).compile(M=1, N=1),
            ValueError,
            "takes no out_idx",
        ),
        (lambda f: tilefold.jit(scale, outidx=0), TypeError, "outidx"),
        (lambda f: tilefold.jit(lambda: 3)(), TypeError, "must return a T.prim_func"),
    ],
)
def test_wrong_calls(use, exception, message):
    with pytest.raises(exception, match=message):
        use(tilefold.jit(scale))


def test_a_factory_gives_kernels():
    made = []

    @tilefold.jit(out_idx=[0], target="cuda", pass_configs={"tl.disable_tma_lower": True})
    def make_table(values, *more, **named):
        made.append(values)
        numbers = [*values, *more, *named.values()]

        @T.prim_func
        def table(out: T.Tensor[(len(numbers),), T.int32]):
            with T.Kernel(1, threads=1):
                for i, number in enumerate(numbers):
                    out[i] = number

        return table

    assert not make_table.is_eager
    assert make_table([1, 2], 3, last=4)().tolist() == [1, 2, 3, 4]
    assert make_table([1, 2], 3, last=4) is make_table.compile([1, 2], 3, last=4)
    assert make_table([5])().tolist() == [5]
    assert made == [[1, 2], [5]]


def test_extents_that_are_worked_out_are_checked():
    n = T.dynamic("n")

    @T.prim_func
    def differences(x: T.Tensor(n + 1), y: T.Tensor(n)):
        with T.Kernel(n, threads=1) as i:
            y[i] = x[i + 1] - x[i]

    kernel, y = tilefold.compile(differences), np.zeros(2, np.float32)
    with pytest.raises(ValueError, match="dimension 0 of 'x'"):
        kernel(np.float32([1, 2]), y)
    assert not y.any()
    kernel(np.float32([1, 2, 4]), y)
    assert y.tolist() == [1, 2]


def test_a_stride_that_is_named_twice_is_checked():
    @tilefold.jit
    def clear(x):
        m, n = T.dynamic("m, n")
        x: T.StridedTensor((m, n), (n, 1))
        with T.Kernel(1):
            T.clear(x)

    x = np.ones((3, 4), np.float32)
    with pytest.raises(ValueError, match="stride of dimension 0 of 'x'"):
        clear(x[:, :2])
    clear(x[:0])
    clear(x[:1, :2])
    clear(x[1:])
    assert x.tolist() == [[0, 0, 1, 1], [0] * 4, [0] * 4]


def test_outputs_whose_extents_are_worked_out(backend):
    @tilefold.jit
    def sum_groups(x, extra: T.int32):
        n = T.dynamic("n")
        x: T.Tensor(n)
        sums, padded = T.empty(T.ceildiv(n, 4)), T.empty((1, n + extra), T.int32)
        with T.Kernel(T.ceildiv(n, 4)) as group:
            T.reduce_sum(x[group * 4 : group * 4 + 4], sums[group])
        with T.Kernel(1):
            T.copy(x, padded[0, :])
        return padded, sums

    padded, sums = call(backend, sum_groups, np.arange(6, dtype=np.float32), 2)
    assert (padded.tolist(), sums.tolist()) == ([[0, 1, 2, 3, 4, 5, 0, 0]], [6, 9])


@tilefold.jit
def make_zeros(x, get_extent):
    n = T.dynamic("n")
    x: T.Tensor(n)
    y = T.empty(get_extent(n))
    with T.Kernel(1):
        T.clear(y)
    return y


@pytest.mark.parametrize(
    "get_extent",
    [
        lambda n: -(n % -3),
        lambda n: (n - 9) % 3,
        lambda n: T.if_then_else(n > 3, n, 1),
        lambda n: (n | 8) ^ 1,
        lambda n: 1 << n,
        lambda n: 9 + T.truncdiv(n - 10, 2),
    ],
)
def test_an_outputs_extent_is_any_integer_arithmetic(get_extent):
    for n in (2, 7):
        assert len(make_zeros(integers(n), get_extent)) == get_extent(n)


def test_an_outputs_extent_cannot_be_negative():
    with pytest.raises(ValueError, match=r"give 'y' the shape \(-2,\)"):
        make_zeros(integers(7), lambda n: n - 9)


def test_a_macro_may_hold_the_launch():
    @T.macro
    def count(out):
        with T.Kernel(*out.shape, threads=1) as i:
            out[i] = i

    @tilefold.jit
    def kernel(out: T.Tensor[(3,), T.int32]):
        count(out)

    out = np.zeros(3, np.int32)
    kernel(out)
    assert out.tolist() == [0, 1, 2]


def test_a_kernel_in_a_method_sees_private_attributes():
    class Filler:
        __value = 3

        def make(self):
            @T.prim_func
            def fill(out: T.Tensor(2)):
                with T.Kernel(1):
                    T.fill(out, self.__value)

            return fill

    assert tilefold.compile(Filler().make(), out_idx=0)().tolist() == [3, 3]


def test_threads_trace_at_once():
    kernel = tilefold.jit(scale)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda n: kernel.get_tir(M=2, N=n).to_mlir(), range(1, 30)))
    assert texts == [kernel.get_tir(M=2, N=n).to_mlir() for n in range(1, 30)]


def test_outputs_must_be_returned():
    @tilefold.jit
    def kernel(x):
        x: T.Tensor(1)
        _ = T.empty(1)
        return x  # here

    with refused("must return each array that it makes with T.empty"):
        kernel(integers(1))


def test_parameters_must_be_annotated():
    def kernel(
        x: T.Tensor(1),
        y,  # here
    ):
        pass

    with refused("the annotation of 'y'"):
        T.prim_func(kernel)


def test_constructs_need_a_kernel():
    with refused("T.alloc_shared must be inside a @T.prim_func"):
        T.alloc_shared(1, "int8")  # here
    assert not hasattr(T, "tma_copy")


def test_pythons_own_errors_show_the_users_line():
    def kernel(x: T.Tensor(1)):
        with T.Kernel(1):
            x[0] = {}["missing"]

    with pytest.raises(KeyError) as caught:
        T.prim_func(kernel)
    assert "missing" in str(caught.traceback[-1].statement)
    assert caught.traceback[-1].name == "kernel"


def test_the_simulator_reports_at_the_python_line():
    @tilefold.jit
    def racy(x):
        x: T.Tensor(1)
        with T.Kernel(2, threads=1) as block:
            x[0] = block

    line = racy.func.__code__.co_firstlineno + 4
    with pytest.raises(tilefold.SimulationError, match=f"test_jit.py:{line}:13: error: .*race"):
        racy(integers(1))


def test_awkward_names(backend):
    @T.prim_func
    def größe(int: T.Tensor(T.dynamic('"n"*/\\')), 数据: T.Tensor(1), __global__: T.float32):
        with T.Kernel(1) as threadIdx:
            switch, σ = T.alloc_shared(1, T.float32), T.alloc_fragment(1, T.float32)
            T.reduce_sum(int, switch)
            for register in T.Parallel(1):
                σ[register] = switch[register] + threadIdx
            数据[0] = σ[0] * __global__

    out = np.zeros(1, np.float32)
    call(backend, größe, np.float32([1, 2, 3]), out, 2)
    assert out == 12
    source = tilefold.compile(größe).get_kernel_source()
    assert source.isascii()
    with pytest.raises(TypeError, match="'数据'"):
        tilefold.compile(größe)(out, 1, 2)


def test_generated_code_keeps_the_users_names():
    source = tilefold.jit(scale).get_kernel_source(M=2, N=3)
    assert all(name in source for name in ["scale_kernel", "doubled", "copied"])


SOURCE = '''{header}
import tilefold
import tilefold.language as T

def make(dtype, step):
    size = 4

    @tilefold.jit(
    )
    def count(x: T.Tensor(size, dtype), y):
        """Counts.
At the margin."""
# So is this comment.
        y: T.Tensor(size, dtype)
        with T.Kernel(1, threads=1):
            for é in range(4):
                y[é] = x[é] + \\
  é * step
            if step == 0:
                "é"; T.fill(y[0, 0], 0)
            if step == 1:
                T.reduce_sum(x, y)
    return count
'''


def check_module(make, file_name):
    x, y = np.ones(4, np.int32), np.zeros(4, np.int32)
    make("int32", 2)(x, y)
    assert y.tolist() == [1, 3, 5, 7]
    with pytest.raises(tilefold.CompileError) as caught:
        make("int32", 0)(x, y)
    heading, line, caret = str(caught.value).splitlines()
    assert heading.startswith(f"{file_name}:20:")
    assert line[caret.index("^") :].startswith("y[0, 0]")
    with pytest.raises(tilefold.CompileError) as caught:
        make("int32", 1)(x, y)
    heading, line, *_ = str(caught.value).splitlines()
    assert heading.startswith(f"{file_name}:22:")
    assert line.strip() == "T.reduce_sum(x, y)"


@pytest.mark.parametrize(
    ("header", "encode"),
    [
        ("", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
        ("", lambda text: text.replace("    ", "\t").encode()),
        ("# coding: latin-1", lambda text: text.encode("latin-1")),
        ("from __future__ import annotations", str.encode),
    ],
    ids=["crlf-bom", "tabs", "latin-1", "future-annotations"],
)
def test_source_files(tmp_path, header, encode):
    path = tmp_path / 'a "quoted" näme.py'
    path.write_bytes(encode(SOURCE.format(header=header)))
    spec = importlib.util.spec_from_file_location("kernels", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    check_module(module.make, path)


def test_notebook_cells(monkeypatch):
    """IPython keeps each cell's source in `linecache`, under a name that is no file."""
    for name, extent in [("<cell-1>", "size"), ("<cell-2>", "4")]:
        text = SOURCE.format(header="").replace("y: T.Tensor(size", f"y: T.Tensor({extent}")
        monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(True), name))
        namespace = {}
        exec(compile(text, name, "exec"), namespace)
        check_module(namespace["make"], name)


def test_a_function_without_source_is_refused():
    namespace = {}
    exec("def kernel(): pass", namespace)
    with refused("cannot find the source of 'kernel'"):
        T.prim_func(namespace["kernel"])  # here


def test_importing_leaves_pytorch_alone():
    script = "import sys, tilefold.language; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
