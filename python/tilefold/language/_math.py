"""Mathematical functions and the limits of the types."""

import math
from collections.abc import Callable
from typing import Any

from tilefold.language._arithmetic import maximum, minimum
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType, boolean, float32, get_limits, widen
from tilefold.language._scalars import (
    Expr,
    Scalar,
    call,
    get_dtype,
    hold_as,
    make_constant,
    power,
    read,
    to_floats,
)
from tilefold.language._terms import Instruction

_APPROXIMATE = " fastmath<afn>"


def _define(op: str, flags: str = "") -> Callable[[Scalar], Expr]:
    def function(x: Scalar) -> Expr:
        return call(op, *to_floats(x), flags=flags)

    return function


def _define_binary(op: str, flags: str = "") -> Callable[[Scalar, Scalar], Expr]:
    def function(x: Scalar, y: Scalar) -> Expr:
        return call(op, *to_floats(x, y), flags=flags)

    return function


def _define_rounding(op: str) -> Callable[[Scalar], Any]:
    def function(x: Scalar) -> Any:
        x = read(x)
        return call(op, *to_floats(x)) if get_dtype(x).is_float else x

    return function


def _define_test(op: str) -> Callable[[Scalar], Expr]:
    def function(x: Scalar) -> Expr:
        (value,) = to_floats(x)
        return Expr(Instruction(op, (value.term,), boolean, f" : {value.term.type}"))

    return function


def _define_bit_count(op: str) -> Callable[[Scalar], Expr]:
    def function(x: Scalar) -> Expr:
        x = read(x)
        if get_dtype(x).is_float:
            raise error(f"only an integer's bits can be counted, but found {get_dtype(x)}")
        return call(op, hold_as(x, get_dtype(x)))

    return function


exp = _define("math.exp")
exp2 = _define("math.exp2")
expm1 = _define("math.expm1")
log = _define("math.log")
log2 = _define("math.log2")
log10 = _define("math.log10")
log1p = _define("math.log1p")
sqrt = _define("math.sqrt")
rsqrt = _define("math.rsqrt")
sin = _define("math.sin")
cos = _define("math.cos")
tan = _define("math.tan")
asin = _define("math.asin")
acos = _define("math.acos")
atan = _define("math.atan")
sinh = _define("math.sinh")
cosh = _define("math.cosh")
tanh = _define("math.tanh")
erf = _define("math.erf")
atan2 = _define_binary("math.atan2")
copysign = _define_binary("math.copysign")
fmod = _define_binary("arith.remf")
floor = _define_rounding("math.floor")
ceil = _define_rounding("math.ceil")
trunc = _define_rounding("math.trunc")
nearbyint = _define_rounding("math.roundeven")
isnan = _define_test("math.isnan")
isinf = _define_test("math.isinf")
isfinite = _define_test("math.isfinite")
popcount = _define_bit_count("math.ctpop")
clz = _define_bit_count("math.ctlz")

fast_exp = _define("math.exp", _APPROXIMATE)
fast_exp2 = _define("math.exp2", _APPROXIMATE)
fast_log = _define("math.log", _APPROXIMATE)
fast_log2 = _define("math.log2", _APPROXIMATE)
fast_sqrt = _define("math.sqrt", _APPROXIMATE)
fast_rsqrt = _define("math.rsqrt", _APPROXIMATE)
fast_div = _define_binary("arith.divf", _APPROXIMATE)

_ROUNDINGS = {"ties-to-even": nearbyint, "ties-away-from-zero": _define_rounding("math.round")}


def fast_rcp(x: Scalar) -> Expr:
    return fast_div(1, x)


def round_nearest(x: Scalar, rounding_mode: str = "ties-to-even") -> Any:
    """Round to the nearest whole number."""
    if rounding_mode not in _ROUNDINGS:
        raise error(f"rounding_mode must be one of {list(_ROUNDINGS)}, not {rounding_mode!r}")
    return _ROUNDINGS[rounding_mode](x)


def fma(x: Scalar, y: Scalar, z: Scalar) -> Expr:
    """`x * y + z`, rounded once."""
    return call("math.fma", *to_floats(x, y, z))


def exp10(x: Scalar) -> Any:
    return power(10, *to_floats(x))


def sigmoid(x: Scalar) -> Expr:
    (value,) = to_floats(x)
    return hold_as(1 / (1 + exp(-hold_as(value, widen(value.dtype)))), value.dtype)


def clamp(dst: Scalar, min_val: Scalar, max_val: Scalar) -> Any:
    return minimum(maximum(dst, min_val), max_val)


def infinity(dtype: object = float32) -> Expr:
    """Infinity, or for an integer or an 8-bit float its highest finite value."""
    return make_constant(math.inf, DType(dtype))


def min_value(dtype: object) -> Expr:
    """The lowest finite value."""
    return make_constant(get_limits(DType(dtype))[0], DType(dtype))


def max_value(dtype: object) -> Expr:
    """The highest finite value."""
    return make_constant(get_limits(DType(dtype))[1], DType(dtype))
