"""The element-wise ops and operators give what NumPy does, in PyTorch's types."""

import itertools
import math
import operator

import numpy as np
import pytest
from calls import call, call_formula
from ml_dtypes import bfloat16, float8_e4m3fn
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from assertions import assert_call_fails
from tilefold import ops

SPECIALS = [0.0, -0.0, 1, -1, 0.5, -0.5, 2.5, -3.5, 7, 1e-20, -0.999, 1e30, -1e30]
SPECIALS += [math.inf, -math.inf, math.nan]

UNARY = {
    **{
        name: getattr(np, name)
        for names in [
            ["abs", "negative", "positive", "square", "reciprocal", "sign", "signbit", "sqrt"],
            ["exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "logical_not"],
            ["sin", "cos", "tan", "sinh", "cosh", "tanh"],
            ["floor", "ceil", "trunc", "round", "isnan", "isinf", "isfinite"],
        ]
        for name in names
    },
    **{
        name: getattr(np, f"arc{name[1:]}")
        for name in ["asin", "acos", "atan", "asinh", "acosh", "atanh"]
    },
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf),
}
FOR_ANY_TYPE = {
    name: getattr(np, name)
    for names in [
        ["add", "subtract", "multiply", "floor_divide", "remainder", "maximum", "minimum"],
        ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"],
        ["logical_and", "logical_or", "logical_xor"],
    ]
    for name in names
}
FOR_FLOATS = {
    **{name: getattr(np, name) for name in ["divide", "copysign", "hypot", "logaddexp"]},
    "nextafter": np.nextafter,
    "pow": np.power,
    "atan2": np.arctan2,
}
FOR_INTEGERS = {
    **{name: getattr(np, name) for name in ["bitwise_and", "bitwise_or", "bitwise_xor"]},
    "bitwise_left_shift": np.left_shift,
    "bitwise_right_shift": np.right_shift,
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def check_all(backend, functions, *arrays):
    """One formula computes them all, to spare compilations."""
    formula = tilefold.fuse(lambda *xs: tuple(getattr(ops, name)(*xs) for name in functions))
    results = call_formula(backend, formula, *arrays)
    for (name, function), actual in zip(functions.items(), results, strict=True):
        expected = function(*arrays)
        if actual.dtype.kind != "f":
            assert_array_equal(actual, expected, err_msg=name, strict=True)
            continue
        assert actual.dtype == arrays[0].dtype
        steps = 0 if name == "nextafter" else 6
        assert_allclose(actual, expected, rtol=steps * np.finfo(actual.dtype).eps, err_msg=name)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_one_float(backend, dtype):
    check_all(backend, UNARY, np.array(SPECIALS, dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_two_floats(backend, dtype):
    x = np.array(SPECIALS, dtype)
    check_all(backend, FOR_ANY_TYPE | FOR_FLOATS, x[:, None], x)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint32])
def test_functions_of_integers(backend, dtype):
    limits = np.iinfo(dtype)
    x = np.array([0, 1, -1, 2, -3, 7, 8, 31, 64, 100, limits.min, limits.max]).astype(dtype)
    check_all(backend, FOR_ANY_TYPE | FOR_INTEGERS, x[:, None], x)
    names = ["abs", "negative", "square", "sign", "isnan", "signbit"]
    check_all(backend, {name: UNARY[name] for name in names} | {"bitwise_invert": np.invert}, x)


def test_powers_of_integers(backend):
    x, y = np.int8([[0], [1], [-1], [2], [-3]]), np.int8([0, 1, 2, 5, 127])
    assert_array_equal(call(backend, "pow", x, y), x**y, strict=True)
    assert_array_equal(call(backend, "pow", x, 5), x**5, strict=True)
    assert call(backend, "pow", x, np.int8([-3])).ravel().tolist() == [0, 1, -1, 0, 0]


def test_powers_that_are_numbers(backend):
    x, exponents = np.float32([0.3, 2, 77]), [0, 1, 2, 3, 4, -1, -2, 0.5, -0.5, 2.7]
    results = call_formula(backend, tilefold.fuse(lambda x: tuple(x**n for n in exponents)), x)
    assert_allclose(results, [x**n for n in exponents], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, float8_e4m3fn])
def test_the_neighbours_of_narrow_floats(backend, dtype):
    x = np.array([0, 1, -1, 0.25], dtype)
    assert_array_equal(call(backend, "nextafter", x[:, None], x), np.nextafter(x[:, None], x))


@pytest.mark.parametrize("number", [3, np.int32(3)], ids=["Python's", "NumPy's"])
def test_operators_take_a_number_on_either_side(backend, number):
    names = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge"
    functions = [getattr(operator, name) for name in names.split()]

    def formula(x):
        return (*(f(x, number) for f in functions), *(f(number, x) for f in functions), -x, +x, ~x)

    x = np.int8([1, 2, 3, 4])
    assert_allclose(call_formula(backend, tilefold.fuse(formula), x), formula(x), rtol=1e-6)


def test_where_and_clip(backend):
    x, low = np.float32([[-2, 0.5, 9, np.nan]]), np.float32([[0], [1]])
    assert_array_equal(call(backend, "clip", x, low, 2), np.clip(x, low, 2), strict=True)
    assert_array_equal(call(backend, "clip", x, max=2), np.clip(x, None, 2), strict=True)
    assert_array_equal(call(backend, "where", x > low, x, -np.inf), np.where(x > low, x, -np.inf))
    assert call(backend, "where", x > 0, 1, 0.5).dtype == np.float32


def test_a_number_that_does_not_fit():
    x = np.uint8([0, 255])
    assert ops.less(x, 300).tolist() == ops.greater(x, -1).tolist() == [True, True]
    assert ops.add(x, -1).tolist() == [255, 254]
    with pytest.raises(ValueError, match="300 does not fit in uint8"):
        ops.minimum(x, 300)


def test_promotion_is_pytorchs(torch):
    names = ["bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
    arrays = [torch.ones(shape, dtype=getattr(torch, n)) for n in names for shape in [(2,), ()]]
    pairs = list(itertools.product(range(len(arrays)), range(len(arrays) + 3)))

    def find_types(operands):
        operands = [*operands, True, 1, 1.0]
        return [(f(operands[i], operands[j])).dtype for i, j in pairs for f in functions]

    functions = operator.mul, operator.truediv
    assert tilefold.fuse(lambda xs: list(map(str, find_types(xs))))(arrays) == [
        str(each) for each in find_types(arrays)
    ]


def test_moving_and_making_elements(backend):
    x = np.arange(6, dtype=np.int32).reshape(2, 1, 3)

    @tilefold.fuse
    def formula(x):
        return (
            ops.permute_dims(ops.squeeze(x, 1), (1, 0)),
            ops.expand_dims(ops.reshape(x, (-1,)), -1),
            ops.broadcast_to(x, (2, 2, 4, 3)),
            ops.astype(x, "float16"),
            ops.zeros_like(x) + ops.ones_like(x) + ops.full_like(x, 5),
            ops.arange(3) + ops.arange(7, 1, -3)[:, None],
        )

    expected = x[:, 0].T, x.reshape(6, 1), np.broadcast_to(x, (2, 2, 4, 3)), x.astype(np.float16)
    expected += np.full_like(x, 6), np.arange(3) + np.arange(7, 1, -3)[:, None]
    for pair in zip(call_formula(backend, formula, x), expected, strict=True):
        assert_array_equal(*pair, strict=True)


@pytest.mark.parametrize(("shape", "dim"), [((5, 2), 1), ((1, 7), -1), ((3, 300), 0)], ids=str)
def test_take_along_axis(backend, shape, dim):
    x = np.arange(1500, dtype=np.float32).reshape(5, 300)
    indices = np.random.default_rng(0).integers(-x.shape[dim], x.shape[dim], shape, np.int32)
    expected = np.take_along_axis(x, indices, dim)
    assert_array_equal(call(backend, "take_along_axis", x, indices, dim), expected, strict=True)


@pytest.mark.parametrize("index", [3, -4, 2**40])
def test_an_index_out_of_range(backend, index):
    x, indices = np.ones((2, 3), np.float32), np.int64([[0], [index]])
    if backend == "sim":
        with pytest.raises(IndexError, match="an index is out of range"):
            ops.take_along_axis(x, indices, axis=1)
    else:
        message = "take_along_axis: an index is out of range"
        assert_call_fails(message, ops.take_along_axis, backend, x, indices)
