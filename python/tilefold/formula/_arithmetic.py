"""Conversions and operators on nodes. The operands of one share a type, never a narrow float."""

from collections.abc import Callable

from tilefold._torch import fix_symbols
from tilefold.formula._graph import (
    Kind,
    Node,
    broadcast,
    make_literal,
    make_map,
    with_rule,
    with_zero_gradient,
)
from tilefold.language._dtypes import DType, boolean, choose_cast, float32, widen

Operator = Callable[..., Node]


def _like(x: Node, number: float) -> Node:
    return make_literal(number, x.dtype)


# Conversions


def convert(x: Node, dtype: DType) -> Node:
    if x.dtype is dtype:
        return x
    if x.kind is Kind.CAST and x.detail == "arith.extf" and x.operands[0].dtype is dtype:
        return x.operands[0]
    is_narrow = widen(x.dtype) is not x.dtype or widen(dtype) is not dtype
    if is_narrow and float32 not in (x.dtype, dtype):
        return convert(convert(x, float32), dtype)
    if dtype is boolean:
        return not_equal(x, _like(x, 0))
    return Node(Kind.CAST, dtype, x.dims, (x,), choose_cast(x.dtype, dtype))


def reinterpret(x: Node, dtype: DType) -> Node:
    return Node(Kind.CAST, dtype, x.dims, (x,), "arith.bitcast")


def round_result(x: Node, dtype: DType) -> Node:
    """Convert a result to its narrow type, and make its other users read the rounded value."""
    if x.dtype is dtype:
        return x
    if x.kind in (Kind.RESHAPE, Kind.PERMUTE, Kind.BROADCAST):
        view = x.copy()
        view.dtype, view.operands = dtype, (round_result(x.operands[0], dtype),)
        return view
    rounded = convert(x.copy(), dtype)
    rounded.location = rounded.location or x.location
    x.kind, x.operands, x.detail = Kind.CAST, (rounded,), "arith.extf"
    return rounded


# Ops that differ only by type


def _define(
    name: str, floats: str | None, signed: str, unsigned: str = "", booleans: str | None = ""
) -> Operator:
    """An empty op means the one before it, and None that there is none."""

    def apply(*operands: Node) -> Node:
        dtype = operands[0].dtype
        op: str | None = floats if dtype.is_float else (dtype.is_unsigned and unsigned) or signed
        op = booleans if dtype is boolean and booleans != "" else op
        if op is None:
            raise TypeError(f"{name} does not take {'floats' if dtype.is_float else 'booleans'}")
        return make_map(f"arith.{op}", *operands, dtype=boolean if "cmp" in op else dtype)

    return apply


add = _define("add", "addf", "addi", booleans="ori")
subtract = _define("subtract", "subf", "subi", booleans=None)
multiply = _define("multiply", "mulf", "muli", booleans="andi")
maximum = _define("maximum", "maximumf", "maxsi", "maxui", "ori")
minimum = _define("minimum", "minimumf", "minsi", "minui", "andi")
bitwise_and = _define("bitwise_and", None, "andi")
bitwise_or = _define("bitwise_or", None, "ori")
bitwise_xor = _define("bitwise_xor", None, "xori")
equal = _define("equal", "cmpf oeq,", "cmpi eq,")
not_equal = _define("not_equal", "cmpf une,", "cmpi ne,")
less = _define("less", "cmpf olt,", "cmpi slt,", "cmpi ult,")
less_equal = _define("less_equal", "cmpf ole,", "cmpi sle,", "cmpi ule,")
greater = _define("greater", "cmpf ogt,", "cmpi sgt,", "cmpi ugt,")
greater_equal = _define("greater_equal", "cmpf oge,", "cmpi sge,", "cmpi uge,")
_shift_left = _define("bitwise_left_shift", None, "shli", booleans=None)
_shift_right = _define("bitwise_right_shift", None, "shrsi", "shrui", None)
_truncated_quotient = _define("floor_divide", "divf", "divsi", "divui", None)
_truncated_remainder = _define("remainder", "remf", "remsi", "remui", None)


def divide(x: Node, y: Node) -> Node:
    return make_map("arith.divf", x, y)


def select(condition: Node, x: Node, y: Node) -> Node:
    return make_map("arith.select", condition, x, y)


def negative(x: Node) -> Node:
    if x.dtype is boolean:
        raise TypeError("negative does not take booleans; ~ inverts them")
    return make_map("arith.negf", x) if x.dtype.is_float else subtract(_like(x, 0), x)


def absolute(x: Node) -> Node:
    if x.dtype.is_unsigned:
        return x
    return make_map("math.absf" if x.dtype.is_float else "math.absi", x)


def bitwise_invert(x: Node) -> Node:
    if x.dtype.is_float:
        raise TypeError("bitwise_invert does not take floats")
    return bitwise_xor(x, _like(x, -1))


# Shifts. MLIR leaves one past the width undefined. Here it moves every bit out.


def _fits_width(count: Node) -> Node:
    return make_map("arith.cmpi ult,", count, _like(count, count.dtype.bits), dtype=boolean)


def _limit_count(count: Node) -> Node:
    return make_map("arith.minui", count, _like(count, count.dtype.bits - 1))


def bitwise_left_shift(x: Node, count: Node) -> Node:
    return select(_fits_width(count), _shift_left(x, _limit_count(count)), _like(x, 0))


def bitwise_right_shift(x: Node, count: Node) -> Node:
    shifted = _shift_right(x, _limit_count(count))
    return select(_fits_width(count), shifted, _like(x, 0)) if x.dtype.is_unsigned else shifted


# Divisions that round down


def _make_divisor_safe(y: Node) -> tuple[Node, Node]:
    """Return whether dividing by the integer may be undefined, and 1 in its place if so."""
    is_special = equal(y, _like(y, 0))
    if not y.dtype.is_unsigned:
        is_special = bitwise_or(is_special, equal(y, _like(y, -1)))
    return is_special, select(is_special, _like(y, 1), y)


def _has_other_sign(rest: Node, y: Node) -> Node:
    zero = _like(y, 0)
    return bitwise_and(not_equal(rest, zero), bitwise_xor(less(rest, zero), less(y, zero)))


def remainder(x: Node, y: Node) -> Node:
    rest = _truncated_remainder(x, y if y.dtype.is_float else _make_divisor_safe(y)[1])
    if x.dtype.is_unsigned:
        return rest
    rest = select(_has_other_sign(rest, y), add(rest, y), rest)
    if not x.dtype.is_float:
        return rest
    return with_rule(make_map("math.copysign", rest, y), ("remainder",), x, y)


def floor_divide(x: Node, y: Node) -> Node:
    if x.dtype.is_float:
        return with_zero_gradient(_floor_divide_floats(x, y), x, y)
    is_special, divisor = _make_divisor_safe(y)
    quotient = _truncated_quotient(x, divisor)
    if not x.dtype.is_unsigned:
        is_above = _has_other_sign(subtract(x, multiply(quotient, divisor)), divisor)
        quotient = subtract(quotient, convert(is_above, x.dtype))
    # For a divisor of 0 or -1, the product is the quotient that NumPy gives.
    return select(is_special, multiply(x, y), quotient)


def _floor_divide_floats(x: Node, y: Node) -> Node:
    """It starts from the remainder, which is exact: `x / y` may round up to a whole number."""
    zero, rest, rough = _like(x, 0), _truncated_remainder(x, y), divide(x, y)
    near = subtract(divide(subtract(x, rest), y), convert(_has_other_sign(rest, y), x.dtype))
    floor = make_map("math.floor", near)
    whole = add(floor, convert(greater(subtract(near, floor), _like(x, 0.5)), x.dtype))
    whole = select(equal(near, zero), make_map("math.copysign", zero, rough), whole)
    return select(equal(y, zero), rough, whole)


# Powers


def _raise_to(x: Node, exponent: int) -> Node:
    if exponent < 2:
        return x if exponent else with_zero_gradient(broadcast(_like(x, 1), x.dims), x)
    root = _raise_to(x, exponent // 2)
    return multiply(multiply(root, root), x) if exponent % 2 else multiply(root, root)


def _raise_integer(x: Node, y: Node) -> Node:
    one = _like(x, 1)
    result, square = one, x
    for bit in range(y.dtype.bits):
        is_set = convert(bitwise_and(y, _like(y, 1 << bit)), boolean)
        result, square = select(is_set, multiply(result, square), result), multiply(square, square)
    if x.dtype.is_unsigned:
        return result
    is_fraction = bitwise_and(less(y, _like(y, 0)), not_equal(absolute(x), one))
    return select(is_fraction, _like(x, 0), result)


def power(x: Node, y: Node) -> Node:
    if x.dtype is boolean:
        raise TypeError("pow does not take booleans")
    exponent = fix_symbols(y.detail) if y.kind in (Kind.LITERAL, Kind.SCALAR) else None
    if not x.dtype.is_float:
        if exponent is not None and exponent < 0:
            raise ValueError(f"an integer cannot be raised to the power {exponent}")
        return _raise_integer(x, y) if exponent is None else _raise_to(x, exponent)
    if exponent in (0.5, -0.5):
        return make_map("math.sqrt" if exponent > 0 else "math.rsqrt", x)
    if exponent in (-2, -1, 0, 1, 2, 3, 4):
        whole = _raise_to(x, abs(int(exponent)))
        return divide(_like(x, 1), whole) if exponent < 0 else whole
    return make_map("math.powf", x, y)
