"""The functions on scalars that Python numbers can be given too, and then give a Python number."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tilefold.language import _lowering, _static
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import DType, boolean
from tilefold.language._scalars import (
    Expr,
    Operand,
    Scalar,
    cast,
    get_common_dtype,
    get_dtype,
    get_operand_types,
    hold_as,
    is_index,
    mark_size,
    operate,
    read,
)
from tilefold.language._static import StaticInt, derive, derive_negation, is_moving, is_size


def _compute(
    op: str,
    on_integers: Callable[[int, int], int],
    on_floats: Callable[[Any, Any], Any] | None,
    *operands: Scalar,
) -> Any:
    a, b = map(read, operands)
    if isinstance(a, int) and isinstance(b, int):
        try:
            return derive(op, on_integers(_strip(a), _strip(b)), a, b)
        except ZeroDivisionError:
            raise error("this divides an integer by zero") from None
    if isinstance(a, Expr) or isinstance(b, Expr) or on_floats is None:
        return operate(op, a, b)
    with np.errstate(all="ignore"):
        return float(on_floats(np.float64(a), np.float64(b)))


def _strip(number: int) -> int:
    return int(number) if isinstance(number, StaticInt) else number


def floordiv(a: Scalar, b: Scalar) -> Any:
    """Divide and round down, as Python's `//` does."""
    return _compute("floordiv", operator.floordiv, operator.floordiv, a, b)


def floormod(a: Scalar, b: Scalar) -> Any:
    """The remainder with the divisor's sign, as Python's `%` gives."""
    return _compute("mod", operator.mod, operator.mod, a, b)


def _divide_up(a: Any, b: Any) -> Any:
    return -(-a // b)


def ceildiv(a: Scalar, b: Scalar) -> Any:
    """Divide and round up."""
    a, b = read(a), read(b)
    if isinstance(a, Expr) and not get_common_dtype(a, b).is_float:
        # A narrow result would wrap in `T.align_up`.
        a = a if get_common_dtype(a, b).bits >= 32 else cast(a, "int32")
    return _compute("ceildiv", _divide_up, _divide_up, a, b)


def align_up(x: Scalar, y: Scalar) -> Any:
    """Round up to a multiple of `y`."""
    return ceildiv(x, y) * y


def _divide_towards_zero(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else _divide_up(a, b)


def truncdiv(a: Scalar, b: Scalar) -> Any:
    """Divide integers and round towards zero, as C does."""
    return _compute("truncdiv", _divide_towards_zero, None, a, b)


def truncmod(a: Scalar, b: Scalar) -> Any:
    """The remainder with the dividend's sign, as C gives."""
    a, b = read(a), read(b)
    return a - truncdiv(a, b) * b


def bitwise_and(a: Scalar, b: Scalar) -> Any:
    return _compute("and_", operator.and_, None, a, b)


def bitwise_or(a: Scalar, b: Scalar) -> Any:
    return _compute("or_", operator.or_, None, a, b)


def bitwise_xor(a: Scalar, b: Scalar) -> Any:
    return _compute("xor", operator.xor, None, a, b)


def bitwise_not(value: Scalar) -> Any:
    value = read(value)
    if isinstance(value, float):
        raise error("'~' takes an integer, but found float32")
    return not value if isinstance(value, bool) else ~value


def shift_left(value: Scalar, count: Scalar) -> Any:
    return _compute("lshift", _static.shift_left, None, value, count)


def shift_right(value: Scalar, count: Scalar) -> Any:
    return _compute("rshift", _static.shift_right, None, value, count)


def absolute(value: Scalar) -> Any:
    """The magnitude."""
    return abs(read(value))


def _take_extremum(choose: Callable[..., Any], first: Scalar, *others: Scalar) -> Any:
    def choose_float(*pair: float) -> float:
        numbers = [each for each in pair if not math.isnan(each)] or pair
        return float(choose(numbers, key=lambda each: (each, math.copysign(1, each))))

    for other in others:
        first = _compute(choose.__name__, choose, choose_float, first, other)
    return first


def maximum(a: Scalar, b: Scalar, *more: Scalar) -> Any:
    """The largest of the values. A NaN loses to a number."""
    return _take_extremum(max, a, b, *more)


def minimum(a: Scalar, b: Scalar, *more: Scalar) -> Any:
    """The smallest of the values. A NaN loses to a number."""
    return _take_extremum(min, a, b, *more)


def _test(value: Operand) -> Expr:
    x = value.read()
    return mark_size(hold_as(x if x.truth is None else x.truth, boolean), x.is_size)


def to_condition(value: Any) -> Expr | bool:
    """Return a run-time boolean, or what Python's `if` makes of anything else and of constants."""
    if not isinstance(value, Operand):
        return bool(value)
    condition = _test(value)
    truth = condition.get_number() if condition.is_constant else None
    return condition if truth is None else bool(truth)


def select(cond: Any, t: Scalar, f: Scalar) -> Any:
    """Choose between two values that are already computed. The result has their common type."""
    condition, t, f = to_condition(cond), read(t), read(f)
    if not any(isinstance(each, Operand) for each in (cond, t, f)):
        return _select_number(cond, t, f)
    held_as, dtype = get_operand_types("select", t, f)
    if isinstance(condition, bool):
        # The other value may belong to code that was thrown away.
        result = Expr(hold_as(t if condition else f, held_as, dtype).term, dtype)
        result.is_constant = all(getattr(each, "is_constant", True) for each in (t, f))
    else:
        x, y = hold_as(t, held_as, dtype), hold_as(f, held_as, dtype)
        result = Expr(_lowering.select(condition.term, x.term, y.term), dtype, "select", (x, y))
        result.is_constant = False
    result.is_negated, result.is_moving = derive_negation("select", t, f), is_moving(t, f)
    result.is_size = is_size(cond, t, f)
    return result


def _select_number(cond: Any, t: Any, f: Any) -> Any:
    chosen = t if cond else f
    if isinstance(t, float) or isinstance(f, float):
        return float(chosen)
    if is_index(t) or is_index(f):
        chosen = derive("select", int(chosen), t, f)
    elif isinstance(cond, StaticInt) and chosen < 0 and not derive_negation("select", t, f):
        chosen = StaticInt(chosen, get_dtype(chosen), is_index=False, is_typed=cond.is_typed)
    if isinstance(chosen, StaticInt) and not is_size(cond, t, f):
        return chosen.replace(is_size=False)
    return chosen


def logical_not(value: Any) -> Any:
    """Python's `not`."""
    if isinstance(value, StaticInt):
        return value == 0
    return ~_test(value) if isinstance(value, Operand) else not value


def _to_truth(value: Any) -> Any:
    if isinstance(value, StaticInt):
        return value != 0
    return _test(value) if isinstance(value, Operand) else bool(value)


def _connect(join: Callable[[Any, Any], Any], neutral: bool, values: tuple[Any, ...]) -> Any:
    result: Any = neutral
    for truth in map(_to_truth, values):
        if truth is (not neutral):
            return truth
        if truth is not neutral:
            result = truth if result is neutral else join(result, truth)
    return result


def logical_and(*values: Any) -> Any:
    """Whether all of the conditions hold."""
    return _connect(operator.and_, True, values)


def logical_or(*values: Any) -> Any:
    """Whether any of the conditions holds."""
    return _connect(operator.or_, False, values)


def Cast(dtype: object, value: Scalar) -> Expr:  # noqa: N802
    """`T.cast`, with the type first."""
    return cast(value, dtype)


def reinterpret(value: Any, dtype: Any) -> Expr:
    """Read a value's bits as another type of the same width. The arguments go in either order."""
    if isinstance(value, str):
        value, dtype = dtype, value
    dest, value = DType(dtype), read(value)
    source = hold_as(value, get_dtype(value))
    if source.dtype.bits != dest.bits:
        raise unsupported(f"T.reinterpret from {source.dtype} to {dest}, which differ in width")
    return Expr(_lowering.reinterpret(source.term, dest), None, "reinterpret", (source,))
