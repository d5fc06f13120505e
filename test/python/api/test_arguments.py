"""What a call accepts, and that it refuses the rest before any launch."""

import sys

import ml_dtypes
import numpy as np
import pytest

import tilefold
from arrays import assert_same_bits, guarded, on_backend, random, run
from generator.elements import ELEMENTS
from programs import ROW_SUM, do_nothing, store_scalar

DTYPES = {name: element.dtype.type for name, element in ELEMENTS.items()}


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.fixture
def row_sum():
    return tilefold.compile(ROW_SUM.program(8))


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("element_type", DTYPES)
def test_each_element_type_is_one_dtype(request, library, element_type):
    def make(dtype):
        if library == "numpy":
            return np.empty(16, dtype)
        torch = request.getfixturevalue("torch")
        return torch.empty(16, dtype=getattr(torch, np.dtype(dtype).name))

    memref = f"memref<16x{element_type}>"
    kernel = tilefold.compile(do_nothing(memref, memref), out_idx=1)
    for name, dtype in DTYPES.items():
        if name == element_type:
            assert kernel(make(dtype)).dtype == make(dtype).dtype
        else:
            with pytest.raises(TypeError, match=f"{element_type}, found {name}$"):
                kernel(make(dtype))


@pytest.mark.parametrize(
    ("element_type", "value"),
    [
        ("i32", -(2**31)),
        ("i32", True),
        ("i32", np.uint8(200)),
        ("i64", 2**63 - 1),
        ("f32", 0.1),
        ("f32", 3),
        ("f32", ml_dtypes.bfloat16(1.5)),
        ("f64", 0.1),
        ("f64", 2**63),
    ],
)
def test_scalars_arrive(backend, element_type, value):
    y = zeros(1, dtype=DTYPES[element_type])
    run(store_scalar(element_type), backend, value, y)
    assert y[0] == DTYPES[element_type](value)


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (2**31, ValueError, "found 2147483648"),
        (2**64, ValueError, "64 bits"),
        (-(2**63) - 1, ValueError, "64 bits"),
        (1.5, TypeError, "found a float"),
        (1j, TypeError, "got complex"),
        ("1", TypeError, "got str"),
        (zeros(1), TypeError, "found an array"),
    ],
)
def test_refuses_a_wrong_scalar(value, error, message):
    with pytest.raises(error, match=f"'value'.*{message}"):
        tilefold.compile(store_scalar("i32"), out_idx=1)(value)


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (zeros(4, 8, dtype=np.float64), TypeError, "f32, found f64"),
        (zeros(4, 8, dtype=np.complex64), TypeError, "complex64"),
        (1.0, TypeError, "expected an array"),
        (None, TypeError, "got NoneType"),
        ([[0.0] * 8] * 4, TypeError, "got list"),
        (zeros(32), ValueError, "rank 2, found rank 1"),
        (zeros(4, 9), ValueError, r"\(\?, 8\), found \(4, 9\)"),
        (zeros(5, 8), ValueError, "found 4"),
        (zeros(4, 16)[:, ::2], ValueError, "contiguous"),
        (zeros(8, 4).T, ValueError, "contiguous"),
        (zeros(4, 8)[::-1], ValueError, "strides"),
    ],
)
def test_refuses_a_wrong_array_and_writes_nothing(backend, x, error, message):
    y = guarded((4,), np.float32)
    before = y.copy()
    with pytest.raises(error, match=message) as refusal:
        run(ROW_SUM.program(8), backend, x, y)
    assert "'x'" in str(refusal.value)
    assert_same_bits(y, before)


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (zeros(4, 8, dtype=">f4"), TypeError, ">f4"),
        (zeros(4, 8, dtype=object), TypeError, "object"),
        (np.ma.masked_all((4, 8), np.float32), TypeError, "mask"),
        (zeros(4, 8, dtype="f4,u1")["f0"], ValueError, "whole numbers of elements"),
        (np.ndarray((4, 8), np.float32, zeros(33), offset=1), ValueError, "align"),
    ],
)
def test_refuses_what_only_numpy_can_make(row_sum, x, error, message):
    with pytest.raises(error, match=f"'x'.*{message}"):
        row_sum(x, zeros(4))


@pytest.mark.parametrize("count", [0, 1, 3])
def test_refuses_a_wrong_count(row_sum, count):
    with pytest.raises(TypeError, match=rf"2 arguments \(x, y\), found {count}"):
        row_sum(*[zeros(4, 8), zeros(4), None][:count])


def test_refuses_an_output_that_it_allocates():
    with pytest.raises(TypeError, match=r"'row_sum' takes 1 argument \(x\), found 2; it allocates"):
        tilefold.compile(ROW_SUM.program(8), out_idx=1)(zeros(4, 8), zeros(4))


def test_only_outputs_must_be_writable(row_sum):
    x, y = random((4, 8), np.float32), zeros(4)
    x.flags.writeable = False
    row_sum(x, y)
    ROW_SUM.check(x, y)
    y.flags.writeable = False
    with pytest.raises(ValueError, match=r"'y'.*read-only"):
        row_sum(x, y)


@pytest.mark.parametrize("backend", ["nvvm", "cuda"])
def test_gpu_backends_refuse_host_arrays(backend):
    with pytest.raises(ValueError, match="on a GPU, found one on the host"):
        tilefold.compile(ROW_SUM.program(8), backend=backend)(zeros(4, 8), zeros(4))


def test_simulator_refuses_gpu_arrays(cupy):
    kernel = tilefold.compile(ROW_SUM.program(8), backend="sim")
    with (
        on_backend("nvvm", zeros(4, 8), zeros(4)) as moved,
        pytest.raises(ValueError, match="on the host, found one on GPU"),
    ):
        kernel(*moved)


def test_refuses_arrays_on_two_devices(cupy, row_sum):
    with pytest.raises(ValueError, match=r"'y'.*found one on the host"):
        row_sum(cupy.zeros((4, 8), np.float32), zeros(4))


def test_calls_keep_no_references(row_sum):
    x, y = zeros(4, 8), zeros(4)
    before = sys.getrefcount(x), sys.getrefcount(y)
    row_sum(x, y)
    with pytest.raises(TypeError):
        row_sum(x, None)
    assert (sys.getrefcount(x), sys.getrefcount(y)) == before
