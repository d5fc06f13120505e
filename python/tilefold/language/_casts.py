"""Conversions between Python's numbers, the element types and indices."""

import math
import numbers
from typing import Any

import numpy as np

from tilefold.language import _affine
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import (
    DType,
    boolean,
    float32,
    float64,
    get_limits,
    int32,
    int64,
    promote,
    uint64,
)
from tilefold.language._expr import Computed, Constant, Expr, Index, Operand, Scalar


def read(value: Scalar) -> Expr | int | float:
    """Return an expression, or a number of Python's own types."""
    if isinstance(value, Operand):
        return value.read()
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real | np.generic) and not isinstance(value, np.complexfloating):
        return float(value)
    raise error(f"expected a number or a scalar of the kernel, but found {value!r}")


def get_dtype(value: Expr | int | float) -> DType:
    if isinstance(value, Expr):
        return value.dtype
    if isinstance(value, bool | float):
        return boolean if isinstance(value, bool) else float32
    for dtype in (int32, int64, uint64):
        lowest, highest = get_limits(dtype)
        if lowest <= value <= highest:
            return dtype
    raise error(f"{value} does not fit in 64 bits")


def get_common_dtype(*values: Expr | int | float) -> DType:
    dtype = get_dtype(values[0])
    for value in values[1:]:
        dtype = promote(dtype, get_dtype(value))
    return dtype


def make_constant(number: int | float, dtype: DType) -> Constant:
    """Convert as the GPU would: integers wrap, and floats saturate on their way to an integer."""
    if dtype is boolean:
        return Constant(bool(number), dtype)
    if dtype is float64:
        return Constant(float(number), dtype)
    if isinstance(number, float) and not dtype.is_float and math.isnan(number):
        return Constant(0, dtype)
    if dtype.bits == 8 or not dtype.is_float:
        lowest, highest = get_limits(dtype)
        if not dtype.is_float and isinstance(number, int):
            return Constant((number - lowest) % 2**dtype.bits + lowest, dtype)
        number = min(max(number, lowest), highest)
        if not dtype.is_float:
            return Constant(int(number), dtype)
    with np.errstate(over="ignore"):
        return Constant(float(dtype.as_numpy().type(float(number))), dtype)


def convert(value: Scalar, dtype: DType) -> Expr:
    """Cast, but leave an index as one if the type is no narrower."""
    value = read(value)
    if isinstance(value, Expr) and value.is_index and dtype in (value.dtype, int64):
        return _affine.as_operand(_affine.combine([(value, 1)], dtype))
    return to_element(value, dtype)


def to_element(value: Scalar, dtype: DType) -> Expr:
    """Cast to the very type that a buffer of `dtype` holds."""
    value = read(value)
    if isinstance(value, Expr) and not isinstance(value, Constant):
        return _convert_at_run_time(value, dtype)
    return make_constant(value.number if isinstance(value, Constant) else value, dtype)


def _convert_at_run_time(value: Expr, dtype: DType) -> Expr:
    if value.is_index:
        if not dtype.is_float and dtype is not boolean:
            return _cast_by("arith.index_cast", value, dtype)
        fits = value.low >= -(2**31) and value.high < 2**31
        value = _cast_by("arith.index_cast", value, int32 if fits else int64)
    source = value.dtype
    if source is dtype:
        return value
    if dtype is boolean:
        op = "arith.cmpf une," if source.is_float else "arith.cmpi ne,"
        return Computed(op, (value, make_constant(0, source)), dtype, False, f" : {value.type}")
    if source.is_float and dtype.is_float and float32 not in (source, dtype):
        return to_element(to_element(value, float32), dtype)
    return _cast_by(_choose_cast(source, dtype), value, dtype)


def _choose_cast(source: DType, dest: DType) -> str:
    if source.is_float and dest.is_float:
        return "arith.extf" if source.bits < dest.bits else "arith.truncf"
    if source.is_float:
        return "arith.fptoui" if dest.is_unsigned else "arith.fptosi"
    if dest.is_float:
        return "arith.uitofp" if source.is_unsigned else "arith.sitofp"
    if source.bits >= dest.bits:
        return "arith.bitcast" if source.bits == dest.bits else "arith.trunci"
    return "arith.extui" if source.is_unsigned else "arith.extsi"


def _cast_by(op: str, value: Expr, dtype: DType) -> Expr:
    result = Computed(op, (value,), dtype, False, f" : {value.type} to {dtype.value_type}")
    if op == "arith.extui":
        result.low = 0
    return result


def to_index(value: Scalar) -> Index:
    value = read(value)
    if get_dtype(value).is_float:
        raise error(f"an index or an extent must be an integer, but found {get_dtype(value)}")
    return _affine.widen_to_index(value) if isinstance(value, Expr) else int(value)


def to_static(value: Scalar, subject: str) -> int:
    if isinstance(value, float):
        raise error(f"{subject} must be an integer, but found {value}")
    index = to_index(value)
    if not isinstance(index, int):
        raise error(f"{subject} must be known at compile time, but found {index!r}")
    return index


def to_condition(value: Any) -> Expr | bool:
    """Return a run-time boolean, or else what Python's `if` makes of the value."""
    if isinstance(value, Operand) and not isinstance(value, Constant):
        return to_element(value, boolean)
    return bool(value)


def cast(value: Scalar, dtype: object) -> Expr:
    """Convert a value. Floats round to nearest, and truncate on their way to an integer."""
    return convert(value, DType(dtype))


def Cast(dtype: object, value: Scalar) -> Expr:  # noqa: N802
    """`T.cast`, with the type first."""
    return cast(value, dtype)


def reinterpret(value: Any, dtype: Any) -> Expr:
    """Read a value's bits as another type of the same width. The arguments go in either order."""
    if isinstance(value, str):
        value, dtype = dtype, value
    dest, value = DType(dtype), read(value)
    source = to_element(value, get_dtype(value))
    if source.dtype.bits != dest.bits:
        raise unsupported(f"T.reinterpret from {source.dtype} to {dest}, which differ in width")
    return source if source.dtype is dest else _cast_by("arith.bitcast", source, dest)
