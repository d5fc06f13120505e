"""The terms that compute each of the language's operations, on operands of one type.

Bounds choose among ops that give the same value, such as an unsigned division for a signed one.
"""

import operator
from collections.abc import Callable

from tilefold.language import _affine, _minifloats
from tilefold.language._dtypes import (
    DType,
    boolean,
    choose_cast,
    convert_number,
    float4_e2m1fn,
    float32,
    get_limits,
    index_type,
    int32,
    int64,
    uint8,
    uint32,
    widen,
)
from tilefold.language._terms import (
    Bounds,
    Division,
    Instruction,
    Literal,
    Term,
    apply,
    as_term,
)


def make_literal(number: int | float, dtype: DType) -> Term:
    return Literal(convert_number(number, dtype), dtype)


# Casts


class _Rounded(Instruction):
    """A float32 that is converted to a type that the dialect lacks."""

    def __init__(self, source: Term, dtype: DType) -> None:
        rounded = _minifloats.round_to(source, dtype)
        super().__init__("arith.truncf", (rounded,), dtype, f" : f32 to {dtype.value_type}")
        self.source = source


def cast(x: Term, dtype: DType) -> Term:
    if x.dtype is dtype:
        return x
    if isinstance(x, Literal):
        return make_literal(x.get_number(), dtype)
    if dtype.holder is not dtype:
        return _Rounded(cast(x, float32), dtype)
    if x.dtype.holder is not x.dtype and dtype is not float32:
        x = cast(x, float32)
    if x.op == "math.absf" and x.dtype.bits == 16 and dtype is float32:
        # There the magnitude is free, and needs no rounding back.
        return absolute(cast(x.operands[0], dtype))
    if dtype is boolean:
        return compare("ne", x, make_literal(0, x.dtype))
    if dtype is index_type:
        return as_term(_affine.widen(x))
    if x.dtype is index_type and dtype.is_float:
        lowest, highest = get_limits(int32)
        x = cast(x, int32 if lowest <= x.low and x.high <= highest else int64)
    if x.dtype.is_float and dtype.is_float and float32 not in (x.dtype, dtype):
        x = cast(x, float32)
    bounds = None if x.dtype.is_float or dtype.is_float else (x.low, x.high)
    return _cast_by(choose_cast(x.dtype, dtype), x, dtype, bounds)


def _cast_by(op: str, x: Term, dtype: DType, bounds: Bounds | None = None) -> Term:
    return Instruction(op, (x,), dtype, f" : {x.type} to {dtype.value_type}", bounds)


def reinterpret(x: Term, dtype: DType) -> Term:
    """A 4-bit float pairs with the low half of a byte."""
    if x.dtype is dtype:
        return x
    if isinstance(x, _Rounded) and x.dtype is float4_e2m1fn:
        return reinterpret(cast(_minifloats.encode_e2m1(x.source), uint8), dtype)
    if x.dtype.holder is not x.dtype:
        return reinterpret(cast(_minifloats.encode(cast(x, float32), x.dtype), uint8), dtype)
    if dtype.holder is not dtype:
        code = cast(reinterpret(x, uint8), uint32)
        return _cast_by("arith.truncf", _minifloats.decode(code, dtype), dtype)
    return _cast_by("arith.bitcast", x, dtype)


# Comparisons and choices

_FLOAT_PREDICATES = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}


def compare(name: str, x: Term, y: Term) -> Term:
    if x.dtype is index_type and not _affine.may_wrap(x) and not _affine.may_wrap(y):
        difference = _affine.subtract(x, y)
        if isinstance(difference, int):
            return make_literal(getattr(operator, name)(difference, 0), boolean)
    sign = "" if name in ("eq", "ne") else "u" if x.dtype.is_unsigned else "s"
    op = f"cmpf {_FLOAT_PREDICATES[name]}" if x.dtype.is_float else f"cmpi {sign}{name}"
    return Instruction(f"arith.{op},", (x, y), boolean, f" : {x.type}")


def _is_negative(x: Term) -> Term:
    return compare("lt", x, make_literal(0, x.dtype))


def _is_nonzero(x: Term) -> Term:
    return cast(x, boolean)


def select(condition: Term, x: Term, y: Term) -> Term:
    if (truth := condition.get_number()) is not None:
        return x if truth else y
    return apply("arith.select", condition, x, y, bounds=(min(x.low, y.low), max(x.high, y.high)))


def _define_extremum(choose: Callable[..., int]) -> Callable[[Term, Term], Term]:
    def lower(x: Term, y: Term) -> Term:
        kind = "numf" if x.dtype.is_float else "ui" if x.dtype.is_unsigned else "si"
        bounds = choose(x.low, y.low), choose(x.high, y.high)
        return apply(f"arith.{choose.__name__}{kind}", x, y, bounds=bounds)

    return lower


maximum, minimum = _define_extremum(max), _define_extremum(min)

# Sums and products


def add(x: Term, y: Term) -> Term:
    if x.dtype is index_type:
        return as_term(_affine.add(x, y))
    if x.dtype.is_float:
        return apply("arith.addf", x, y)
    return apply("arith.addi", x, y, bounds=(x.low + y.low, x.high + y.high))


def subtract(x: Term, y: Term) -> Term:
    if x.dtype is index_type:
        return as_term(_affine.subtract(x, y))
    if x.dtype.is_float:
        return apply("arith.subf", x, y)
    return apply("arith.subi", x, y, bounds=(x.low - y.high, x.high - y.low))


def multiply(x: Term, y: Term) -> Term:
    if x.dtype is index_type:
        return as_term(_affine.multiply(x, y))
    if x.dtype.is_float:
        return apply("arith.mulf", x, y)
    return apply("arith.muli", x, y, bounds=_affine.multiply_bounds(x, y))


def negate(x: Term) -> Term:
    if not x.dtype.is_float:
        return subtract(make_literal(0, x.dtype), x)
    return Literal(-x.get_number(), x.dtype) if isinstance(x, Literal) else apply("arith.negf", x)


def absolute(x: Term) -> Term:
    if x.dtype.is_float:
        return apply("math.absf", x)
    if x.low >= 0:
        return x
    if x.dtype is index_type:
        return apply("arith.maxsi", x, negate(x), bounds=(0, max(-x.low, x.high)))
    return apply("math.absi", x, bounds=(0, max(-x.low, x.high)))


# Divisions


def divide(x: Term, y: Term) -> Term:
    return apply("arith.divf", x, y)


def _is_nonnegative(x: Term) -> bool:
    return x.low >= 0 or (x.dtype is index_type and _affine.is_at_most(0, x))


def _is_power_of_two(x: Term) -> bool:
    number = x.get_number()
    return number is not None and number > 0 and number.bit_count() == 1


def _avoid_overflow(x: Term, y: Term) -> Term:
    """The lowest integer divided by -1 wraps to itself, which is what dividing by 1 gives."""
    lowest = get_limits(x.dtype)[0]
    if x.low > lowest or not y.low <= -1 <= y.high:
        return y
    is_lowest = compare("eq", x, make_literal(lowest, x.dtype))
    overflows = bitwise_and(is_lowest, compare("eq", y, make_literal(-1, y.dtype)))
    return select(overflows, make_literal(1, y.dtype), y)


def _split_dividend(x: Term, y: Term) -> tuple[Term, Term]:
    """Return q and r such that x is `q * y + r`, where r is simpler to divide, or else 0 and x."""
    divisor = y.get_number()
    if x.dtype is index_type and divisor and divisor > 0 and not _affine.may_wrap(x):
        whole, rest = map(as_term, _affine.split_multiple(x, divisor))
        if not _affine.may_wrap(rest) and (rest.low >= 0 or not _is_nonnegative(x)):
            return whole, rest
    return make_literal(0, x.dtype), x


def _is_below(x: Term, y: Term) -> bool:
    return x.dtype is index_type and y.get_number() is not None and 0 <= x.low <= x.high < y.low


def floordiv(x: Term, y: Term) -> Term:
    if x.dtype.is_float:
        return cast(_floor_float_quotient(*(cast(v, widen(x.dtype)) for v in (x, y))), x.dtype)
    whole, x = _split_dividend(x, y)
    if _is_below(x, y):
        return whole
    bounds = None
    if y.low >= 0:
        least = max(y.low, 1)
        bounds = min(x.low // least, 0), max(x.high // least, 0)
    if _is_nonnegative(x) and _is_nonnegative(y):
        quotient = apply("arith.divui", x, y, bounds=(0, max(x.high, 0) // max(y.low, 1)))
    elif _is_power_of_two(y):
        count = make_literal(y.get_number().bit_length() - 1, x.dtype)
        quotient = apply("arith.shrsi", x, count, bounds=bounds)
    else:
        quotient = apply("arith.floordivsi", x, _avoid_overflow(x, y), bounds=bounds)
    quotient.division = Division(x, y, is_remainder=False)
    return quotient if whole.get_number() == 0 else add(whole, quotient)


def floormod(x: Term, y: Term) -> Term:
    if x.dtype.is_float:
        remainder = _take_divisors_sign(apply("arith.remf", x, y), y)
        return apply("math.copysign", remainder, y)
    _, x = _split_dividend(x, y)
    if _is_below(x, y):
        return x
    bounds = (0, max(y.high - 1, 0)) if _is_nonnegative(y) else None
    if _is_nonnegative(x) and bounds:
        remainder = apply("arith.remui", x, y, bounds=bounds)
    elif _is_power_of_two(y):
        remainder = apply("arith.andi", x, make_literal(y.high - 1, x.dtype), bounds=bounds)
    else:
        remainder = _take_divisors_sign(apply("arith.remsi", x, _avoid_overflow(x, y)), y, bounds)
    remainder.division = Division(x, y, is_remainder=True)
    return remainder


def _has_other_sign(remainder: Term, divisor: Term) -> Term:
    if divisor.low >= 0:
        return _is_negative(remainder)
    differ = bitwise_xor(_is_negative(remainder), _is_negative(divisor))
    return bitwise_and(_is_nonzero(remainder), differ)


def _take_divisors_sign(remainder: Term, divisor: Term, bounds: Bounds | None = None) -> Term:
    is_off = _has_other_sign(remainder, divisor)
    return apply("arith.select", is_off, add(remainder, divisor), remainder, bounds=bounds)


def _floor_float_quotient(x: Term, y: Term) -> Term:
    """It starts from the remainder, which is exact: `x / y` may round up to a whole number."""
    zero, half, one = (make_literal(number, x.dtype) for number in (0.0, 0.5, 1.0))
    remainder, rough = apply("arith.remf", x, y), divide(x, y)
    near = divide(subtract(x, remainder), y)
    near = select(_has_other_sign(remainder, y), subtract(near, one), near)
    floor = apply("math.floor", near)
    whole = select(compare("lt", half, subtract(near, floor)), add(floor, one), floor)
    whole = select(_is_nonzero(near), whole, apply("math.copysign", zero, rough))
    return select(_is_nonzero(y), whole, rough)


def ceildiv(x: Term, y: Term) -> Term:
    if x.dtype.is_float:
        return negate(floordiv(negate(x), y))
    if y.low >= 0 and x.high + y.high - 1 <= get_limits(x.dtype)[1]:
        return floordiv(add(x, subtract(y, make_literal(1, y.dtype))), y)
    if x.dtype is index_type and y.high < 0 and min(x.low, y.low) > get_limits(x.dtype)[0]:
        return ceildiv(negate(x), negate(y))
    return add(floordiv(x, y), cast(_is_nonzero(floormod(x, y)), x.dtype))


def truncdiv(x: Term, y: Term) -> Term:
    if _is_nonnegative(x) and _is_nonnegative(y):
        return floordiv(x, y)
    return apply("arith.divsi", x, _avoid_overflow(x, y))


# Bits


def bitwise_and(x: Term, y: Term) -> Term:
    for value, mask in (x, y), (y, x):
        if x.dtype is index_type and _is_power_of_two(size := add(mask, as_term(1))):
            return floormod(value, size)
    highs = [each.high for each in (x, y) if each.low >= 0]
    return apply("arith.andi", x, y, bounds=(0, min(highs)) if highs else None)


def _bound_bits(x: Term, y: Term) -> Bounds | None:
    return (0, 2 ** max(x.high, y.high).bit_length() - 1) if min(x.low, y.low) >= 0 else None


def bitwise_or(x: Term, y: Term) -> Term:
    return apply("arith.ori", x, y, bounds=_bound_bits(x, y))


def bitwise_xor(x: Term, y: Term) -> Term:
    return apply("arith.xori", x, y, bounds=_bound_bits(x, y))


def _shift(op: str, x: Term, count: Term, bounds: Bounds | None) -> Term:
    """MLIR leaves a shift past the width undefined. Here it moves every bit out."""
    last = make_literal(x.dtype.bits - 1, x.dtype)
    if count.low >= 0 and count.high <= last.high:
        return apply(op, x, count, bounds=bounds)
    clamped = apply("arith.minui" if x.dtype.is_unsigned else "arith.minsi", count, last)
    fits = compare("le", count, last)
    if count.low < 0:
        fits = bitwise_and(fits, compare("le", make_literal(0, x.dtype), count))
        clamped = select(fits, count, last)
    shifted = apply(op, x, clamped)
    return shifted if op == "arith.shrsi" else select(fits, shifted, make_literal(0, x.dtype))


def _get_scale(x: Term, count: Term) -> Term | None:
    """Return what an index is multiplied or divided by, to shift it by a constant."""
    number = count.get_number()
    return as_term(2**number) if x.dtype is index_type and number in range(63) else None


def shift_left(x: Term, count: Term) -> Term:
    if scale := _get_scale(x, count):
        return multiply(x, scale)
    most = min(max(count.high, 0), 64)
    return _shift("arith.shli", x, count, (0, x.high << most) if x.low >= 0 else None)


def shift_right(x: Term, count: Term) -> Term:
    if scale := _get_scale(x, count):
        return floordiv(x, scale)
    op = "arith.shrui" if x.dtype.is_unsigned else "arith.shrsi"
    return _shift(op, x, count, (min(x.low, 0), max(x.high, 0)))
