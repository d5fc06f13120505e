"""The element-wise functions, under the names of the Array API standard."""

import functools
import math
from collections.abc import Callable
from typing import Any

from tilefold.formula import _arithmetic
from tilefold.formula._array import (
    Rule,
    TracedArray,
    apply,
    autocast,
    hold_as,
    promote,
    read_operand,
)
from tilefold.formula._graph import Node, make_map, with_rule, with_zero_gradient
from tilefold.language._dtypes import DType, boolean, widen
from tilefold.ops._dispatch import Array, op, without_autocast


def _export(name: str, doc: str, function: Callable[..., Array]) -> Callable[..., Array]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return op(function)


def _unary(
    name: str, doc: str, rule: Rule, operator: _arithmetic.Operator
) -> Callable[[Array], Array]:
    return _export(name, doc, lambda x: apply(rule, operator, *autocast(name, x)))


def _binary(
    name: str, doc: str, rule: Rule, operator: _arithmetic.Operator
) -> Callable[[Array, Array], Array]:
    return _export(name, doc, lambda x1, x2: apply(rule, operator, *autocast(name, x1, x2)))


def _math(name: str, doc: str) -> Callable[[Array], Array]:
    return _unary(name, doc, Rule.FLOAT, functools.partial(make_map, f"math.{name}"))


def _rounding(name: str, doc: str, math_op: str) -> Callable[[Array], Array]:
    return _unary(name, doc, Rule.SAME, lambda x: make_map(math_op, x) if x.dtype.is_float else x)


def _test(name: str, doc: str) -> Callable[[Array], Array]:
    def test(x: Node) -> Node:
        floats = x if x.dtype.is_float else _arithmetic.convert(x, DType("float32"))
        return make_map(f"math.{name}", floats, dtype=boolean)

    return _unary(name, doc, Rule.TEST, test)


add = _binary("add", "`x1 + x2`.", Rule.WRAPPING, _arithmetic.add)
subtract = _binary("subtract", "`x1 - x2`.", Rule.WRAPPING, _arithmetic.subtract)
multiply = _binary("multiply", "`x1 * x2`.", Rule.WRAPPING, _arithmetic.multiply)
divide = _binary("divide", "`x1 / x2`.", Rule.FLOAT, _arithmetic.divide)
floor_divide = _binary("floor_divide", "`x1 // x2`.", Rule.SAME, _arithmetic.floor_divide)
remainder = _binary("remainder", "`x1 % x2`.", Rule.SAME, _arithmetic.remainder)
pow = _binary("pow", "`x1 ** x2`.", Rule.SAME, _arithmetic.power)
maximum = _binary("maximum", "The larger, or NaN if either is.", Rule.SAME, _arithmetic.maximum)
minimum = _binary("minimum", "The smaller, or NaN if either is.", Rule.SAME, _arithmetic.minimum)
equal = _binary("equal", "`x1 == x2`.", Rule.TEST, _arithmetic.equal)
not_equal = _binary("not_equal", "`x1 != x2`.", Rule.TEST, _arithmetic.not_equal)
less = _binary("less", "`x1 < x2`.", Rule.TEST, _arithmetic.less)
less_equal = _binary("less_equal", "`x1 <= x2`.", Rule.TEST, _arithmetic.less_equal)
greater = _binary("greater", "`x1 > x2`.", Rule.TEST, _arithmetic.greater)
greater_equal = _binary("greater_equal", "`x1 >= x2`.", Rule.TEST, _arithmetic.greater_equal)
bitwise_and = _binary("bitwise_and", "`x1 & x2`.", Rule.WRAPPING, _arithmetic.bitwise_and)
bitwise_or = _binary("bitwise_or", "`x1 | x2`.", Rule.WRAPPING, _arithmetic.bitwise_or)
bitwise_xor = _binary("bitwise_xor", "`x1 ^ x2`.", Rule.WRAPPING, _arithmetic.bitwise_xor)
bitwise_left_shift = _binary(
    "bitwise_left_shift", "`x1 << x2`.", Rule.SAME, _arithmetic.bitwise_left_shift
)
bitwise_right_shift = _binary(
    "bitwise_right_shift", "`x1 >> x2`.", Rule.SAME, _arithmetic.bitwise_right_shift
)
logical_and = _binary("logical_and", "Whether neither is 0.", Rule.LOGICAL, _arithmetic.bitwise_and)
logical_or = _binary("logical_or", "Whether either is not 0.", Rule.LOGICAL, _arithmetic.bitwise_or)
logical_xor = _binary(
    "logical_xor", "Whether just one is 0.", Rule.LOGICAL, _arithmetic.bitwise_xor
)
atan2 = _binary(
    "atan2",
    "The angle of the point (x2, x1).",
    Rule.FLOAT,
    functools.partial(make_map, "math.atan2"),
)
copysign = _binary(
    "copysign",
    "`x1` with the sign of `x2`.",
    Rule.FLOAT,
    functools.partial(make_map, "math.copysign"),
)

abs = _unary("abs", "The magnitude.", Rule.SAME, _arithmetic.absolute)
negative = _unary("negative", "`-x`.", Rule.SAME, _arithmetic.negative)
positive = _unary("positive", "`+x`.", Rule.SAME, lambda x: x)
square = _unary("square", "`x * x`.", Rule.SAME, lambda x: _arithmetic.multiply(x, x))
bitwise_invert = _unary("bitwise_invert", "`~x`.", Rule.SAME, _arithmetic.bitwise_invert)
logical_not = _unary("logical_not", "Whether it is 0.", Rule.LOGICAL, _arithmetic.bitwise_invert)

exp = _math("exp", "The exponential.")
exp2 = _math("exp2", "`2 ** x`.")
expm1 = _math("expm1", "`exp(x) - 1`, accurate near 0.")
log = _math("log", "The natural logarithm.")
log1p = _math("log1p", "`log(1 + x)`, accurate near 0.")
log2 = _math("log2", "The logarithm to base 2.")
log10 = _math("log10", "The logarithm to base 10.")
sqrt = _math("sqrt", "The square root.")
rsqrt = _math("rsqrt", "`1 / sqrt(x)`.")
sin = _math("sin", "The sine.")
cos = _math("cos", "The cosine.")
tan = _math("tan", "The tangent.")
asin = _math("asin", "The inverse sine.")
acos = _math("acos", "The inverse cosine.")
atan = _math("atan", "The inverse tangent.")
sinh = _math("sinh", "The hyperbolic sine.")
cosh = _math("cosh", "The hyperbolic cosine.")
tanh = _math("tanh", "The hyperbolic tangent.")
erf = _math("erf", "The error function.")

floor = _rounding("floor", "Round down.", "math.floor")
ceil = _rounding("ceil", "Round up.", "math.ceil")
trunc = _rounding("trunc", "Round toward 0.", "math.trunc")
round = _rounding("round", "Round to nearest, ties to even.", "math.roundeven")

isnan = _test("isnan", "Whether it is NaN.")
isinf = _test("isinf", "Whether it is infinite.")
isfinite = _test("isfinite", "Whether it is neither infinite nor NaN.")


def _derived_by(rule: str, result: TracedArray, *inputs: TracedArray) -> TracedArray:
    """The gradient of the result's own arithmetic would be wrong or NaN at some points."""
    return result.view_as(with_rule(result.node, (rule,), *(each.node for each in inputs)))


@op
def where(condition: Array, x1: Array, x2: Array) -> Array:
    """`x1` where the condition holds, and `x2` elsewhere."""
    truth = read_operand(condition)
    found = truth.element_type if isinstance(truth, TracedArray) else type(truth).__name__
    if found != "bool":
        raise TypeError(f"where: expected a boolean condition, found {found}")
    return apply(Rule.SAME, functools.partial(_arithmetic.select, hold_as(truth, boolean)), x1, x2)


@op
def clip(x: Array, min: Array | None = None, max: Array | None = None) -> Array:
    """Raise `x` to `min`, and then lower it to `max`. NaN stays."""
    raised = x if min is None else maximum(x, min)
    clipped = raised if max is None else minimum(raised, max)
    if clipped is x or not clipped.element_type.is_float:
        return clipped
    given = x, -math.inf if min is None else min, math.inf if max is None else max
    nodes = [hold_as(read_operand(each), clipped.node.dtype) for each in given]
    return _derived_by("clip", clipped, *map(TracedArray, nodes))


def _to_floats(*values: Any) -> list[TracedArray]:
    """Return the operands in their common floating-point type."""
    nodes, dtype = promote(Rule.FLOAT, values)
    return [TracedArray(each, dtype) for each in nodes]


@op
def reciprocal(x: Array) -> Array:
    """`1 / x`."""
    return divide(1, *autocast("reciprocal", x))


@op
@without_autocast
def sigmoid(x: Array) -> Array:
    """`1 / (1 + exp(-x))`."""
    (x,) = _to_floats(x)
    return _derived_by("sigmoid", 1 / (1 + exp(-x)), x)


@op
def sign(x: Array) -> Array:
    """-1, 0 or 1, or NaN for NaN."""
    x = positive(x)
    if x.element_type.is_unsigned:
        return minimum(x, True)
    return where(x > 0, 1, where(x < 0, -1, x.view_as(with_zero_gradient(x.node, x.node))))


@op
def signbit(x: Array) -> Array:
    """Whether the sign is negative, as that of -0 is."""
    return copysign(1, x) < 0


#: Past this, 1 is lost beside the square of a float64, and that square may overflow a float32.
_LARGE = 2.0**28


@op
@without_autocast
def asinh(x: Array) -> Array:
    """The inverse hyperbolic sine."""
    (x,) = _to_floats(x)
    size = abs(x)
    usual = log1p(size + size * size / (1 + sqrt(1 + size * size)))
    result = copysign(where(size > _LARGE, log(size) + math.log(2), usual), x)
    return _derived_by("asinh", result, x)


@op
@without_autocast
def acosh(x: Array) -> Array:
    """The inverse hyperbolic cosine."""
    (x,) = _to_floats(x)
    excess = x - 1
    usual = log1p(excess + sqrt(excess) * sqrt(excess + 2))
    return _derived_by("acosh", where(x > _LARGE, log(x) + math.log(2), usual), x)


@op
@without_autocast
def atanh(x: Array) -> Array:
    """The inverse hyperbolic tangent."""
    (x,) = _to_floats(x)
    return _derived_by("atanh", copysign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x), x)


@op
@without_autocast
def hypot(x1: Array, x2: Array) -> Array:
    """`sqrt(x1 * x1 + x2 * x2)`, without overflow."""
    x1, x2 = _to_floats(x1, x2)
    a, b = abs(x1), abs(x2)
    larger = maximum(a, b)
    ratio = where(larger == 0, 0, minimum(a, b) / larger)
    result = where(isinf(a) | isinf(b), math.inf, larger * sqrt(1 + ratio * ratio))
    return _derived_by("hypot", result, x1, x2)


@op
@without_autocast
def logaddexp(x1: Array, x2: Array) -> Array:
    """`log(exp(x1) + exp(x2))`, without overflow."""
    a, b = _to_floats(x1, x2)
    # Equal infinities have no difference.
    result = maximum(a, b) + log1p(exp(-abs(where(a == b, 0, a - b))))
    return _derived_by("logaddexp", result, a, b)


@op
def nextafter(x1: Array, x2: Array) -> Array:
    """The neighbour of `x1` in its type, in the direction of `x2`."""
    a, b = (each.astype(each.element_type) for each in _to_floats(x1, x2))
    dtype = a.element_type
    integers = DType(f"int{dtype.bits}")
    bits = TracedArray(_arithmetic.reinterpret(a.node, integers))
    step = where((a < b) != signbit(a), 1, -1).astype(integers)
    from_zero = where(b < 0, 1 - 2 ** (dtype.bits - 1), 1).astype(integers)
    moved = _arithmetic.reinterpret(where(a == 0, from_zero, bits + step).node, dtype)
    neighbour = TracedArray(_arithmetic.convert(moved, widen(dtype)), dtype)
    result = where(isnan(a) | isnan(b), math.nan, where(a == b, b, neighbour))
    return _derived_by("nextafter", result, a, b)
