"""Arithmetic in a kernel gives what Python and NumPy give."""

import copy
import math
import operator
import pickle
import random

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tracing import call, refused, run

import tilefold
import tilefold.language as T


def elementwise(backend, function, result_dtype, *arrays):
    """Applies a function to an element of each of up to two arrays."""
    a, b = arrays[0], arrays[-1]

    @T.prim_func
    def apply(
        A: T.Tensor(a.shape, a.dtype),
        B: T.Tensor(b.shape, b.dtype),
        C: T.Tensor(a.shape, result_dtype),
    ):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(len(a)):
                C[i] = function(*(A[i], B[i])[: len(arrays)])

    result = np.zeros(a.shape, result_dtype)
    call(backend, apply, a, b, result)
    return result


def all_pairs(left, right, dtype):
    return [np.array(each).astype(dtype).ravel() for each in np.meshgrid(left, right)]


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint8", "uint32", "float32"])
@pytest.mark.parametrize("name", ["add", "sub", "mul", "floordiv", "mod", "lt", "ge", "eq", "ne"])
def test_operators(backend, dtype, name):
    a, b = all_pairs([-100, -7, -6, -1, 0, 1, 6, 7, 100], [-4, -3, -1, 1, 3, 4, 7], dtype)
    expected = getattr(operator, name)(a, b)
    assert_array_equal(
        elementwise(backend, getattr(operator, name), expected.dtype, a, b), expected
    )


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x // 4,
        lambda x: x % 4,
        lambda x: x // 3,
        lambda x: x % 3,
        lambda x: 100 - x * 3,
        lambda x: (x >> 2) ^ (x << 3) | ~x & 9,
        lambda x: -x,
        lambda x: abs(x),
        lambda x: x**5,
        lambda x: (x > 3) & (x != 7),
    ],
)
def test_integers_with_literals(backend, dtype, function):
    x = np.arange(-20, 20).astype(dtype)
    expected = function(x)
    assert_array_equal(elementwise(backend, function, expected.dtype, x), expected)


def make_index_expression(rng, depth):
    if depth == 0:
        return rng.choice(["i", "j", "n", "i", "j", str(rng.randint(-9, 9))])
    a, b = (make_index_expression(rng, depth - 1) for _ in range(2))
    k = rng.choice([-4, -3, 1, 2, 3, 4, 8])
    forms = [f"{a} + {b}", f"{a} - {b}", f"{a} * {b}", f"{a} * {k} + {b}", f"{a} // {k}"]
    forms += [f"{a} % {k}", f"ceildiv({a}, {k})", f"min({a}, {b})", f"max({a}, {b})", f"abs({a})"]
    forms += [
        f"{a} // (j + 1)",
        f"{a} % (j - 9)",
        f"{a} >> 1",
        f"{a} & 6",
        f"pick({a} < {b}, {a}, 2)",
    ]
    return f"({rng.choice(forms)})"


@pytest.mark.parametrize("seed", range(6))
def test_index_arithmetic_is_pythons(backend, seed):
    """The front end simplifies by ranges, and picks unsigned ops: none of it may show."""
    rng = random.Random(seed)
    texts = [make_index_expression(rng, rng.randint(1, 4)) for _ in range(40)]
    ours = {"ceildiv": T.ceildiv, "min": T.min, "max": T.max, "pick": T.if_then_else}
    pythons = {"ceildiv": lambda a, b: -(-a // b), "pick": lambda c, a, b: a if c else b}
    n = T.dynamic("n")

    @T.prim_func
    def evaluate(out: T.Tensor((len(texts), n, 4), T.int64)):
        with T.Kernel(1, threads=32):
            for i, j in T.Parallel(n, 4):
                for row, text in enumerate(texts):
                    out[row, i, j] = eval(text, {**ours, "i": i, "j": j, "n": n})

    out = np.zeros((len(texts), 7, 4), np.int64)
    call(backend, evaluate, out)
    for text, found in zip(texts, out, strict=True):
        expected = [
            [eval(text, {**pythons, "i": i, "j": j, "n": 7}) for j in range(4)] for i in range(7)
        ]
        assert found.tolist() == expected, text


def test_division_of_loop_indices_needs_no_sign_correction():
    @T.prim_func
    def kernel(out: T.Tensor((8, 12), T.int32)):
        with T.Kernel(4) as block:
            for i in T.Parallel(24):
                out[(block * 24 + i) // 12, (block * 24 + i) % 12] = 1

    text = kernel.to_mlir()
    assert "arith.divui %i" in text
    assert "arith.remui %i" in text
    assert "arith.select" not in text


UNARY = {
    **{
        name: getattr(np, name)
        for name in ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p"]
    },
    **{name: getattr(np, name) for name in ["sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{name: getattr(np, f"arc{name[1:]}") for name in ["asin", "acos", "atan"]},
    **{f"fast_{name}": getattr(np, name) for name in ["exp", "exp2", "log", "log2", "sqrt"]},
    "rsqrt": lambda x: x**-0.5,
    "fast_rsqrt": lambda x: x**-0.5,
    "fast_rcp": lambda x: 1 / x,
    "exp10": lambda x: 10**x,
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


@pytest.mark.parametrize("name", UNARY)
def test_math(backend, name):
    x = np.linspace(0.05, 0.8, 16, dtype=np.float32)
    found = elementwise(backend, getattr(T, name), np.float32, x)
    assert_allclose(found, UNARY[name](x.astype(np.float64)), rtol=2e-6)


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        (T.floor, np.floor),
        (T.ceil, np.ceil),
        (T.trunc, np.trunc),
        (T.round, np.rint),
        (lambda x: T.round(x, "ties-away-from-zero"), lambda x: np.trunc(x + np.copysign(0.5, x))),
        (T.abs, np.abs),
        (T.isnan, np.isnan),
        (T.isinf, np.isinf),
        (T.isfinite, np.isfinite),
        (lambda x: T.clamp(x, -1, 2), lambda x: np.fmin(np.fmax(x, -1), 2)),
        (lambda x: T.max(x, 0, -x), lambda x: np.fmax(abs(x), 0)),
        (lambda x: T.copysign(3, T.min(x, 9)), lambda x: np.copysign(3, np.fmin(x, 9))),
        (lambda x: T.fma(x, 2, 1), lambda x: x * 2 + 1),
        (lambda x: x != x, np.isnan),
    ],
)
def test_exact_functions(backend, ours, numpys):
    x = np.float32([-np.inf, -2.5, -1.5, -0.5, 0.25, 0.5, 1.5, 2.5, np.inf, np.nan])
    assert_array_equal(elementwise(backend, ours, np.float32, x), numpys(x))


@pytest.mark.parametrize(
    ("ours", "pythons"),
    [
        (T.truncdiv, lambda a, b: int(a / b)),
        (T.truncmod, lambda a, b: int(math.fmod(a, b))),
        (T.ceildiv, lambda a, b: math.ceil(a / b)),
        (T.align_up, lambda a, b: math.ceil(a / b) * b),
        (lambda a, b: a / b * 4, lambda a, b: int(a / b * 4)),
        (
            lambda a, b: T.popcount(a) + T.clz(T.abs(b)),
            lambda a, b: (a % 2**32).bit_count() + 32 - b.bit_length(),
        ),
    ],
)
def test_integer_functions(backend, ours, pythons):
    a, b = all_pairs([-7, -4, 0, 5, 8], [-4, -2, 1, 4], np.int32)
    expected = list(map(pythons, a.tolist(), b.tolist()))
    assert elementwise(backend, ours, np.int32, a, b).tolist() == expected


@pytest.mark.parametrize(
    ("function", "a", "b", "expected"),
    [
        (T.ceildiv, np.uint8(250), np.uint8(10), 25),
        (T.ceildiv, np.uint32(251), np.int32(10), 26),
        (T.ceildiv, np.int16(251), np.uint16(10), 26),
        (T.align_up, np.uint16(65_000), np.uint16(1000), 65_000),
        (operator.rshift, np.int8(-8), np.uint8(1), -4),
        (operator.rshift, np.int32(-8), np.uint32(1), -4),
    ],
)
def test_narrow_and_mixed_integers(backend, function, a, b, expected):
    assert elementwise(backend, function, np.int64, np.array([a]), np.array([b])) == expected


DTYPES = ["bool", "int8", "uint8", "int32", "uint32", "int64", "float16", "bfloat16", "float32"]
DTYPES += ["float64", "float8_e4m3fn", "float8_e5m2"]


@pytest.mark.parametrize("source", DTYPES)
def test_casts(backend, source):
    x = np.float32([0, 1, 2.5, 7, 96]).astype(T.dtype(source).as_numpy())

    @T.prim_func
    def convert(A: T.Tensor(5, source), B: T.Tensor((2, len(DTYPES), 5), T.float64)):
        with T.Kernel(1, threads=32):
            for row, dtype in enumerate(DTYPES):
                for i in T.Parallel(5):
                    B[0, row, i] = T.cast(A[i], dtype)
                for i, number in enumerate(x):
                    B[1, row, i] = T.dtype(dtype)(number)

    found = np.zeros((2, len(DTYPES), 5))
    call(backend, convert, x, found)
    expected = [
        x.astype(np.float64).astype(T.dtype(each).as_numpy()).astype(np.float64) for each in DTYPES
    ]
    assert_array_equal(found, [expected, expected])


def test_fp8_saturates(backend):
    x = np.float32([1e9, -1e9, np.inf])
    found = elementwise(backend, lambda x: x, ml_dtypes.float8_e4m3fn, x)
    assert found.astype(np.float32).tolist() == [448, -448, 448]
    assert float(T.infinity(T.float8_e4m3fn)) == 448


def test_a_float_literal_widens_half_precision_but_keeps_doubles_exact(backend):
    half = np.float16([1, 3])
    found = elementwise(backend, lambda x: x * 0.1, np.float32, half)
    assert_array_equal(found, half.astype(np.float32) * np.float32(0.1))
    double = np.float64([1, 3])
    assert_array_equal(
        elementwise(backend, lambda x: np.float64(0.1) * x, np.float64, double), double * 0.1
    )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_special_constants(backend, dtype):
    numbers = [-T.infinity(dtype), math.nan, 1e-05, -0.0, T.max_value(dtype), T.min_value("int8")]

    @T.prim_func
    def write(out: T.Tensor(len(numbers), dtype)):
        with T.Kernel(1, threads=1):
            for i, number in enumerate(numbers):
                out[i] = number

    out = np.ones(len(numbers), T.dtype(dtype).as_numpy())
    call(backend, write, out)
    expected = np.array(
        [-np.inf, np.nan, 1e-05, -0.0, ml_dtypes.finfo(out.dtype).max, -128], out.dtype
    )
    assert_array_equal(out.astype(np.float64), expected.astype(np.float64))
    assert np.signbit(out[3])


def test_reinterpret(backend):
    x = np.float32([1, -2.5])
    assert_array_equal(
        elementwise(backend, lambda x: T.reinterpret(x, T.uint32), np.uint32, x), x.view(np.uint32)
    )


def test_a_type_is_a_string():
    assert T.float == "float32"
    assert f"{T.half}" == "float16"
    assert {"int32": 4}[T.int32] == T.int32.bytes
    assert T.dtype("float") is T.dtype(float) is T.dtype(np.float32) is T.dtype(np.dtype("f4"))
    assert copy.deepcopy(T.bfloat16) is pickle.loads(pickle.dumps(T.bfloat16)) is T.bfloat16
    with refused("does not support the type 'float6_e2m3fn'"):
        T.dtype("float6_e2m3fn")  # here


def test_pytorchs_types(torch):
    assert T.dtype(torch.bfloat16) is T.bfloat16
    assert T.float8_e4m3.as_torch() is torch.float8_e4m3fn


def test_numbers_stay_numbers():
    assert (T.ceildiv(7, 2), T.max(1, 3, 2), T.floormod(-1, 4), T.if_then_else(0, 1, 2)) == (
        4,
        3,
        3,
        2,
    )


def test_scalar_arguments(backend):
    @tilefold.jit
    def axpy(x, scale: T.float16, count: T.int32, shift: T.uint8, flip: T.bool):
        x: T.Tensor(8, T.float32)
        with T.Kernel(count, threads=1) as i:
            x[i] = (-scale if flip else scale) * x[i] + shift

    x = np.arange(8, dtype=np.float32)
    call(backend, axpy, x, 0.5, 4, 200, True)
    assert x.tolist() == [200, 199.5, 199, 198.5, 4, 5, 6, 7]
    for shift in (-1, 256):
        with pytest.raises(ValueError, match="'shift': expected a value from 0 to 255"):
            call(backend, axpy, x, 0.5, 4, shift, True)


@pytest.mark.parametrize(
    "dtype", ["float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64"]
)
def test_the_limits_of_floats(dtype):
    @T.prim_func
    def limits(y: T.Tensor(2, dtype)):
        with T.Kernel(1, threads=1):
            y[0] = T.min_value(dtype)
            y[1] = T.max_value(dtype)

    y = tilefold.compile(limits, out_idx=0)()
    assert y.tolist() == [ml_dtypes.finfo(y.dtype).min, ml_dtypes.finfo(y.dtype).max]


def test_ieee_functions_round_each_step_to_the_nearest(backend):
    def body(x, y):
        a, b = x[0], x[1]
        steps = T.ieee_add(a, b), T.ieee_sub(a, b, "rn"), T.ieee_mul(a, b), T.ieee_fdiv(a, b)
        others = T.ieee_frcp(b), T.ieee_fsqrt(b), T.ieee_fmaf(a, b, -steps[2])
        for place, value in enumerate(steps + others):
            y[place] = value

    a, b = x = np.float32([0.1, 3.3])
    lost = np.float64(a) * np.float64(b) - np.float64(a * b)
    expected = [a + b, a - b, a * b, a / b, np.float32(1) / b, np.sqrt(b), lost]
    assert run(backend, body, x, np.zeros(7, np.float32)) == expected


def test_other_roundings_are_refused():
    with refused("does not support the rounding mode 'rz'"):
        T.ieee_add(1.0, 2.0, "rz")  # here
