"""Arithmetic that names its rounding. To the nearest, it is what the operators do here anyway."""

import operator
from collections.abc import Callable

from tilefold.language._diagnostics import unsupported
from tilefold.language._math import fma, sqrt
from tilefold.language._scalars import Expr, Scalar, to_floats


def _compute(function: Callable[..., Expr], rounding_mode: str, *operands: Scalar) -> Expr:
    if rounding_mode != "rn":
        raise unsupported(f"the rounding mode {rounding_mode!r}; only 'rn', to the nearest")
    return function(*to_floats(*operands))


def _define_binary(function: Callable[..., Expr]) -> Callable[..., Expr]:
    def compute(x: Scalar, y: Scalar, rounding_mode: str = "rn") -> Expr:
        return _compute(function, rounding_mode, x, y)

    return compute


ieee_add = _define_binary(operator.add)
ieee_sub = _define_binary(operator.sub)
ieee_mul = _define_binary(operator.mul)
ieee_fdiv = _define_binary(operator.truediv)


def ieee_fmaf(x: Scalar, y: Scalar, z: Scalar, rounding_mode: str = "rn") -> Expr:
    return _compute(fma, rounding_mode, x, y, z)


def ieee_frcp(x: Scalar, rounding_mode: str = "rn") -> Expr:
    return _compute(lambda value: 1 / value, rounding_mode, x)


def ieee_fsqrt(x: Scalar, rounding_mode: str = "rn") -> Expr:
    return _compute(sqrt, rounding_mode, x)
