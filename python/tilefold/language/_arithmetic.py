"""What Python's operators mean on the scalars of a kernel."""

import operator
from collections.abc import Callable
from typing import Any

from tilefold.language import _affine
from tilefold.language._affine import as_operand, is_nonnegative
from tilefold.language._casts import (
    get_common_dtype,
    get_dtype,
    make_constant,
    read,
    to_condition,
    to_element,
    to_index,
)
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType, boolean, float32, int32
from tilefold.language._expr import Computed, Constant, Expr, Scalar, apply

#: The largest whole power that is done by multiplying floats.
_MAX_MULTIPLIED_POWER = 4


def _is_index(value: object) -> bool:
    return isinstance(value, Expr) and value.is_index


def _are_indices(a: Any, b: Any) -> bool:
    return (_is_index(a) or _is_index(b)) and get_common_dtype(a, b).kind == "int"


def _are_numbers(*values: object) -> bool:
    return not any(isinstance(value, Expr) for value in values)


def _get_arithmetic_dtype(*values: Any) -> DType:
    dtype = get_common_dtype(*values)
    if dtype is boolean:
        return int32
    return float32 if dtype.is_float and dtype.bits == 8 else dtype


def _unify(a: Any, b: Any, dtype: DType | None = None) -> tuple[Expr, Expr]:
    """Give two scalars one type, which is `index` if either is an index and both are signed."""
    if _are_indices(a, b):
        wider = get_common_dtype(a, b)
        x, y = (_affine.combine([(to_index(value), 1)], wider) for value in (a, b))
        return (
            x if isinstance(x, Expr) else Constant(x, wider, is_index=True),
            y if isinstance(y, Expr) else Constant(y, wider, is_index=True),
        )
    dtype = dtype or _get_arithmetic_dtype(a, b)
    return to_element(a, dtype), to_element(b, dtype)


def to_floats(*values: Scalar) -> list[Expr]:
    scalars = [read(value) for value in values]
    dtype = _get_arithmetic_dtype(*scalars)
    return [to_element(scalar, dtype if dtype.is_float else float32) for scalar in scalars]


def _like(model: Expr, number: int) -> Expr:
    if model.is_index:
        return Constant(number, model.dtype, is_index=True)
    return make_constant(number, model.dtype)


def _apply_by_type(stem: str, fold: Callable[[Any, Any], Any], a: Any, b: Any) -> Expr:
    x, y = _unify(a, b)
    if isinstance(x, Constant) and isinstance(y, Constant) and not x.dtype.is_float:
        return make_constant(fold(x.number, y.number), x.dtype)
    return apply(stem + ("f" if x.dtype.is_float else "i"), x, y)


def add(a: Scalar, b: Scalar) -> Any:
    a, b = read(a), read(b)
    if _are_indices(a, b):
        return _affine.combine([(to_index(a), 1), (to_index(b), 1)], get_common_dtype(a, b))
    return _apply_by_type("arith.add", operator.add, a, b)


def subtract(a: Scalar, b: Scalar) -> Any:
    a, b = read(a), read(b)
    if _are_indices(a, b):
        return _affine.combine([(to_index(a), 1), (to_index(b), -1)], get_common_dtype(a, b))
    return _apply_by_type("arith.sub", operator.sub, a, b)


def multiply(a: Scalar, b: Scalar) -> Any:
    a, b = read(a), read(b)
    if _are_indices(a, b):
        product = _affine.multiply(to_index(a), to_index(b))
        return _affine.combine([(product, 1)], get_common_dtype(a, b))
    return _apply_by_type("arith.mul", operator.mul, a, b)


def divide(a: Scalar, b: Scalar) -> Any:
    return apply("arith.divf", *to_floats(a, b))


def negate(value: Scalar) -> Any:
    value = read(value)
    if not get_dtype(value).is_float:
        return 0 - value
    if isinstance(value, Constant):
        return Constant(-value.number, value.dtype)
    return apply("arith.negf", *to_floats(value))


def absolute(value: Scalar) -> Any:
    """The magnitude."""
    value = read(value)
    if not isinstance(value, Expr):
        return abs(value)
    if value.dtype.is_float:
        return apply("math.absf", value)
    if value.low >= 0:
        return value
    return maximum(value, -value) if value.is_index else apply("math.absi", value)


def _check_divisor(divisor: Any) -> None:
    if isinstance(divisor, Constant) and divisor.number == 0:
        raise error("this divides an integer by zero")


def _is_power_of_two(value: Expr) -> bool:
    return isinstance(value, Constant) and value.number > 0 and value.number.bit_count() == 1


def _is_unsigned_division(x: Expr, y: Expr) -> bool:
    return all(is_nonnegative(value) if value.is_index else value.low >= 0 for value in (x, y))


def floordiv(a: Scalar, b: Scalar) -> Any:
    """Divide and round down, as Python's `//` does."""
    a, b = read(a), read(b)
    if _are_numbers(a, b):
        return a // b
    x, y = _unify(a, b)
    if x.dtype.is_float:
        return apply("math.floor", x / y)
    _check_divisor(y)
    if isinstance(x, Constant) and isinstance(y, Constant):
        return make_constant(x.number // y.number, x.dtype)
    if x.is_index and isinstance(y, Constant) and y.number > 0:
        whole, rest = _affine.split_multiple(x, y.number)
        if isinstance(rest, int) or (rest.low >= 0 and rest.high < y.number):
            return whole
        if rest.low >= 0 or not is_nonnegative(x):
            return whole + _divide_integers(rest, y)
    return _divide_integers(x, y)


def _divide_integers(x: Expr, y: Expr) -> Expr:
    if _is_unsigned_division(x, y):
        quotient = apply("arith.divui", x, y)
        quotient.low = 0
        if x.high < 2**63:
            quotient.high = x.high // max(y.low, 1)
        return quotient
    if isinstance(y, Constant) and _is_power_of_two(y):
        return apply("arith.shrsi", x, _like(x, y.number.bit_length() - 1))
    return apply("arith.floordivsi", x, y)


def floormod(a: Scalar, b: Scalar) -> Any:
    """The remainder with the divisor's sign, as Python's `%` gives."""
    a, b = read(a), read(b)
    if _are_numbers(a, b):
        return a % b
    x, y = _unify(a, b)
    if x.dtype.is_float:
        return _take_divisors_sign(apply("arith.remf", x, y), y)
    _check_divisor(y)
    if isinstance(x, Constant) and isinstance(y, Constant):
        return make_constant(x.number % y.number, x.dtype)
    if x.is_index and isinstance(y, Constant) and y.number > 0:
        _, rest = _affine.split_multiple(x, y.number)
        if isinstance(rest, int) or (rest.low >= 0 and rest.high < y.number):
            return rest
        x = rest if rest.low >= 0 else x
    if _is_unsigned_division(x, y):
        remainder = apply("arith.remui", x, y)
    elif _is_power_of_two(y):
        remainder = apply("arith.andi", x, _like(x, int(y) - 1))
    else:
        remainder = _take_divisors_sign(apply("arith.remsi", x, y), y)
    if y.low >= 0:
        remainder.low, remainder.high = 0, y.high - 1
    return remainder


def _take_divisors_sign(remainder: Expr, divisor: Expr) -> Expr:
    is_off = remainder < 0
    if divisor.low < 0:
        is_off = (remainder != 0) & (is_off != (divisor < 0))
    add_op = "arith.addf" if divisor.dtype.is_float else "arith.addi"
    return apply("arith.select", is_off, apply(add_op, remainder, divisor), remainder)


def ceildiv(a: Scalar, b: Scalar) -> Any:
    """Divide and round up."""
    a, b = read(a), read(b)
    dtype = get_common_dtype(a, b)
    if not dtype.is_float and (dtype.is_unsigned or (b.low if isinstance(b, Expr) else b) >= 0):
        # In this order, narrow operands are widened before their sum can wrap.
        return floordiv(a + (b - 1), b)
    return -floordiv(-a, b)


def align_up(x: Scalar, y: Scalar) -> Any:
    """Round up to a multiple of `y`."""
    return ceildiv(x, y) * y


def truncdiv(a: Scalar, b: Scalar) -> Any:
    """Divide integers and round towards zero, as C does."""
    a, b = read(a), read(b)
    if _are_numbers(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    x, y = _unify_integers(a, b, "T.truncdiv")
    _check_divisor(y)
    return floordiv(x, y) if _is_unsigned_division(x, y) else apply("arith.divsi", x, y)


def truncmod(a: Scalar, b: Scalar) -> Any:
    """The remainder with the dividend's sign, as C gives."""
    a, b = read(a), read(b)
    return a - truncdiv(a, b) * b


def power(base: Scalar, exponent: Scalar) -> Any:
    """Raise to a power. The result is a float unless both are integers and the second is known."""
    base, exponent = read(base), read(exponent)
    if isinstance(exponent, int) and exponent >= 0:
        if not isinstance(base, Expr):
            return base**exponent
        if exponent <= _MAX_MULTIPLIED_POWER or not base.dtype.is_float:
            if exponent <= 1:
                return base if exponent else make_constant(1, base.dtype)
            half = power(base * base, exponent // 2)
            return half * base if exponent % 2 else half
    return apply("math.powf", *to_floats(base, exponent))


def _unify_integers(a: Any, b: Any, construct: str) -> tuple[Expr, Expr]:
    dtype = get_common_dtype(a, b)
    if dtype.is_float:
        raise error(f"{construct} takes integers, but found {dtype}")
    return _unify(a, b, dtype)


def _define_bitwise(op: str, symbol: str, fold: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def function(a: Scalar, b: Scalar) -> Any:
        a, b = read(a), read(b)
        if _are_numbers(a, b):
            return fold(a, b)
        x, y = _unify_integers(a, b, f"'{symbol}'")
        result = apply(op, x, y)
        if op == "arith.andi" and max(x.low, y.low) >= 0:
            result.low, result.high = 0, min(each.high for each in (x, y) if each.low >= 0)
        return result

    return function


bitwise_and = _define_bitwise("arith.andi", "&", operator.and_)
bitwise_or = _define_bitwise("arith.ori", "|", operator.or_)
bitwise_xor = _define_bitwise("arith.xori", "^", operator.xor)


def bitwise_not(value: Scalar) -> Any:
    value = read(value)
    dtype = get_dtype(value)
    return bitwise_xor(value, -1 if dtype.kind == "int" else make_constant(-1, dtype))


def shift_left(value: Scalar, count: Scalar) -> Any:
    value, count = read(value), read(count)
    if _are_numbers(value, count):
        return value << count
    if _is_index(value) and isinstance(count, int) and 0 <= count < 63:
        return value * 2**count
    return apply("arith.shli", *_unify_integers(value, count, "'<<'"))


def shift_right(value: Scalar, count: Scalar) -> Any:
    value, count = read(value), read(count)
    if _are_numbers(value, count):
        return value >> count
    if _is_index(value) and isinstance(count, int) and 0 <= count < 31:
        return value // 2**count
    is_unsigned = get_dtype(value).is_unsigned
    if not is_unsigned and get_dtype(count).kind == "uint":
        # An unsigned count must not make a negative result unsigned.
        count = to_element(count, DType(f"int{get_dtype(count).bits}"))
    op = "arith.shrui" if is_unsigned else "arith.shrsi"
    return apply(op, *_unify_integers(value, count, "'>>'"))


def _define_comparison(on_floats: str, name: str) -> Callable[[Scalar, Scalar], Any]:
    fold = getattr(operator, name)

    def compare(a: Scalar, b: Scalar) -> Any:
        if not all(isinstance(each, int | float) or hasattr(each, "dtype") for each in (a, b)):
            return NotImplemented
        x, y = _unify(read(a), read(b))
        if isinstance(x, Constant) and isinstance(y, Constant):
            return fold(x.number, y.number)
        if x.is_index:
            difference = _affine.combine([(to_index(x), 1), (to_index(y), -1)])
            if isinstance(difference, int):
                return fold(difference, 0)
        sign = "" if name in ("eq", "ne") else "u" if x.dtype.is_unsigned else "s"
        op = f"arith.cmpf {on_floats}," if x.dtype.is_float else f"arith.cmpi {sign}{name},"
        return Computed(op, (x, y), boolean, False, f" : {x.type}")

    return compare


less = _define_comparison("olt", "lt")
less_equal = _define_comparison("ole", "le")
equal = _define_comparison("oeq", "eq")
not_equal = _define_comparison("une", "ne")


def _apply_extremum(choose: Callable[..., Any], values: tuple[Scalar, ...]) -> Any:
    result, *others = map(read, values)
    for other in others:
        if _are_numbers(result, other):
            result = choose(result, other)
            continue
        x, y = _unify(result, other, get_common_dtype(result, other))
        kind = "numf" if x.dtype.is_float else "ui" if x.dtype.is_unsigned else "si"
        result = apply(f"arith.{choose.__name__}{kind}", x, y)
        result.low, result.high = choose(x.low, y.low), choose(x.high, y.high)
    return result


def maximum(a: Scalar, b: Scalar, *more: Scalar) -> Any:
    """The largest of the values. A NaN loses to a number."""
    return _apply_extremum(max, (a, b, *more))


def minimum(a: Scalar, b: Scalar, *more: Scalar) -> Any:
    """The smallest of the values. A NaN loses to a number."""
    return _apply_extremum(min, (a, b, *more))


def if_then_else(cond: Scalar, t: Scalar, f: Scalar) -> Any:
    """`t` where `cond` holds, else `f`. Both are computed."""
    condition = to_condition(cond)
    if isinstance(condition, bool):
        return t if condition else f
    t, f = read(t), read(f)
    if _are_indices(t, f) and all(_is_index(each) or _are_numbers(each) for each in (t, f)):
        x, y = as_operand(to_index(t)), as_operand(to_index(f))
        dtype = get_common_dtype(t, f)
    else:
        dtype = get_common_dtype(t, f)
        x, y = to_element(t, dtype), to_element(f, dtype)
    result = Computed("arith.select", (condition, x, y), dtype, x.is_index, f" : {x.type}")
    result.low, result.high = min(x.low, y.low), max(x.high, y.high)
    return result


def logical_not(value: Any) -> Any:
    """Python's `not`."""
    condition = to_condition(value)
    return not condition if isinstance(condition, bool) else bitwise_xor(condition, True)


def logical_and(*values: Any) -> Any:
    """Whether all of the conditions hold."""
    result: Any = True
    for condition in map(to_condition, values):
        if condition is False:
            return False
        if condition is not True:
            result = condition if result is True else result & condition
    return result


def logical_or(*values: Any) -> Any:
    """Whether any of the conditions holds."""
    result: Any = False
    for condition in map(to_condition, values):
        if condition is True:
            return True
        if condition is not False:
            result = condition if result is False else result | condition
    return result
