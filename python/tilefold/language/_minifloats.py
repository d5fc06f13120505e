"""Rounds to, encodes and decodes the small floats that the dialect lacks, by way of float32."""

import math
from typing import NamedTuple

from tilefold.language._dtypes import (
    DType,
    boolean,
    float4_e2m1fn,
    float8_e4m3fnuz,
    float8_e5m2fnuz,
    float8_e8m0fnu,
    float32,
    get_limits,
    uint32,
)
from tilefold.language._terms import Instruction, Literal, Term, apply

# Of a float32.
_DIGITS, _BIAS, _EXPONENT = 23, 127, 0x7F800000
#: The bits of 2 ** -127, which is the least e8m0.
_HALF_LEAST_NORMAL = 1 << (_DIGITS - 1)
#: In place of -0, in the types whose names end in "uz".
_UNSIGNED_ZERO_NAN = 0x80
#: Adding it rounds a small number to an integer, and leaves that in the low bits.
_UNITS, _UNITS_BITS = 2.0**_DIGITS, (_BIAS + _DIGITS) << _DIGITS


class _Format(NamedTuple):
    digits: int
    bias: int


_FORMATS = {
    float4_e2m1fn: _Format(1, 1),
    float8_e4m3fnuz: _Format(3, 8),
    float8_e5m2fnuz: _Format(2, 16),
}


def _operate(op: str, x: Term, y: Term | float) -> Term:
    return apply(op, x, y if isinstance(y, Term) else Literal(y, x.dtype))


def _reinterpret(x: Term, dtype: DType) -> Term:
    return Instruction("arith.bitcast", (x,), dtype, f" : {x.type} to {dtype.value_type}")


def _test(predicate: str, x: Term, y: Term | int) -> Term:
    other = y if isinstance(y, Term) else Literal(y, x.dtype)
    return Instruction(f"arith.{predicate},", (x, other), boolean, f" : {x.type}")


def _choose(condition: Term, x: Term | float, y: Term) -> Term:
    return apply("arith.select", condition, x if isinstance(x, Term) else Literal(x, y.dtype), y)


def _is_nan(x: Term) -> Term:
    return _test("cmpf uno", x, x)


def round_to(x: Term, dtype: DType) -> Term:
    """To the nearest value that the type has, and to the largest finite one beyond that."""
    size = _operate("arith.minnumf", apply("math.absf", x), get_limits(dtype)[1])
    bits = _reinterpret(size, uint32)
    if dtype is float8_e8m0fnu:
        power = _operate("arith.andi", _operate("arith.addi", bits, _HALF_LEAST_NORMAL), _EXPONENT)
        is_least = _test("cmpi ult", bits, _HALF_LEAST_NORMAL * 3 // 2)
        power = _choose(is_least, _HALF_LEAST_NORMAL, power)
        return _choose(_is_nan(x), x, _reinterpret(power, float32))
    digits, bias = _FORMATS[dtype]
    # Adding a number whose last digit has the type's weight rounds the others away.
    exponent = _operate("arith.andi", bits, _EXPONENT)
    exponent = _operate("arith.maxui", exponent, (_BIAS + 1 - bias) << _DIGITS)
    large = _reinterpret(_operate("arith.addi", exponent, (_DIGITS - digits) << _DIGITS), float32)
    size = _operate("arith.subf", _operate("arith.addf", size, large), large)
    rounded = apply("math.copysign", size, x)
    if dtype is float4_e2m1fn:
        return _choose(_is_nan(x), size, rounded)
    return _choose(_is_nan(x), x, _operate("arith.addf", rounded, 0.0))


def encode_e2m1(x: Term) -> Term:
    """Return the bits of the 4-bit float that any float32 rounds to, in a uint32's low byte.

    The code is a concave function of the magnitude, and so the least of its four linear pieces.
    """
    size = apply("math.absf", x)
    code: Term = Literal(_UNITS_BITS + 7, uint32)
    for slope, start in (2.0, 0), (1.0, 2), (0.5, 4):
        piece = apply("math.fma", size, Literal(slope, float32), Literal(_UNITS + start, float32))
        # As an unsigned integer, NaN is more than any number.
        code = _operate("arith.minui", _reinterpret(piece, uint32), code)
    # NaN loses its sign here.
    signed = _reinterpret(_operate("arith.minnumf", x, 1.0), uint32)
    sign = _operate("arith.andi", _operate("arith.shrui", signed, 28), 8)
    return _operate("arith.ori", code, sign)


def encode(x: Term, dtype: DType) -> Term:
    """Return the bits, in a uint32, of a value that the type has."""
    if dtype is float8_e8m0fnu:
        return _operate("arith.shrui", _reinterpret(apply("math.absf", x), uint32), _DIGITS)
    digits, bias = _FORMATS[dtype]
    # This scale puts the type's subnormals among those of a float32.
    size = _operate("arith.mulf", apply("math.absf", x), 2.0 ** (bias - _BIAS))
    code = _operate("arith.shrui", _reinterpret(size, uint32), _DIGITS - digits)
    sign = _operate("arith.shrui", _reinterpret(x, uint32), 31)
    code = _operate("arith.ori", code, _operate("arith.shli", sign, dtype.bits - 1))
    return code if dtype is float4_e2m1fn else _choose(_is_nan(x), _UNSIGNED_ZERO_NAN, code)


def decode(code: Term, dtype: DType) -> Term:
    if dtype is float8_e8m0fnu:
        bits = _operate("arith.maxui", _operate("arith.shli", code, _DIGITS), _HALF_LEAST_NORMAL)
        return _choose(_test("cmpi eq", code, 0xFF), math.nan, _reinterpret(bits, float32))
    digits, bias = _FORMATS[dtype]
    size = _operate("arith.andi", code, (1 << (dtype.bits - 1)) - 1)
    sign = _operate("arith.shli", _operate("arith.shrui", code, dtype.bits - 1), 31)
    bits = _operate("arith.ori", _operate("arith.shli", size, _DIGITS - digits), sign)
    value = _operate("arith.mulf", _reinterpret(bits, float32), 2.0 ** (_BIAS - bias))
    if dtype is float4_e2m1fn:
        return value
    return _choose(_test("cmpi eq", code, _UNSIGNED_ZERO_NAN), math.nan, value)
