"""The scalars of a kernel, and what Python's operators record for them.

An `Expr` is the operation as it was written. Its type, and whether it counts from the end as a
subscript, follow from its operands' alone. Nothing here looks at a value, so no fold can change
what a kernel means; `_lowering` gives the term that computes it.
"""

import copy
import functools
import numbers
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from tilefold.language import _lowering
from tilefold.language._builder import Builder, Node, find_builder
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import (
    DType,
    boolean,
    convert,
    float32,
    index_type,
    int32,
    int64,
    promote,
    uint32,
)
from tilefold.language._ir import Value
from tilefold.language._static import (
    StaticInt,
    derive_negation,
    get_static_dtype,
    is_moving,
    is_size,
    is_written_negative,
)
from tilefold.language._terms import Size, Term, apply

#: An expression, a variable, or a number of Python or NumPy.
Scalar: TypeAlias = Any
#: The largest whole power that is done by multiplying floats.
_MAX_MULTIPLIED_POWER = 4

_LOWERINGS: dict[str, Callable[..., Term]] = {
    "add": _lowering.add,
    "sub": _lowering.subtract,
    "mul": _lowering.multiply,
    "floordiv": _lowering.floordiv,
    "mod": _lowering.floormod,
    "ceildiv": _lowering.ceildiv,
    "truncdiv": _lowering.truncdiv,
    "and_": _lowering.bitwise_and,
    "or_": _lowering.bitwise_or,
    "xor": _lowering.bitwise_xor,
    "lshift": _lowering.shift_left,
    "rshift": _lowering.shift_right,
    "min": _lowering.minimum,
    "max": _lowering.maximum,
    **{name: functools.partial(_lowering.compare, name) for name in ("lt", "le", "eq", "ne")},
}
_COMPARISONS = ("lt", "le", "eq", "ne")
_DIVISIONS = ("floordiv", "mod", "ceildiv", "truncdiv")
#: Their results are among their operands' values or bits, so booleans and 8-bit floats stay so.
_SELECTIONS = ("and_", "or_", "xor", "min", "max", "select")
_ON_INTEGERS = {
    **{"and_": "'&'", "or_": "'|'", "xor": "'^'", "lshift": "'<<'", "rshift": "'>>'"},
    "truncdiv": "T.truncdiv",
}


def _define_pair(op: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def method(a: Any, b: Any) -> Any:
        # Python would go on to compare identities, and give a constant for an array too.
        if op in _COMPARISONS and not all(
            is_scalar(x) or isinstance(x, np.ndarray | list) for x in (a, b)
        ):
            return NotImplemented
        return operate(op, a, b)

    return method, lambda b, a: method(a, b)


class Operand:
    """Gives Python's operators to expressions and variables."""

    dtype: DType
    #: Whether it is written with extents and Python's numbers alone, and with no cast.
    is_size = False

    # NumPy's scalars must leave mixed arithmetic to us.
    __array_ufunc__ = None

    __add__, __radd__ = _define_pair("add")
    __sub__, __rsub__ = _define_pair("sub")
    __mul__, __rmul__ = _define_pair("mul")
    __floordiv__, __rfloordiv__ = _define_pair("floordiv")
    __mod__, __rmod__ = _define_pair("mod")
    __and__, __rand__ = _define_pair("and_")
    __or__, __ror__ = _define_pair("or_")
    __xor__, __rxor__ = _define_pair("xor")
    __lshift__, __rlshift__ = _define_pair("lshift")
    __rshift__, __rrshift__ = _define_pair("rshift")
    __lt__, __gt__ = _define_pair("lt")
    __le__, __ge__ = _define_pair("le")
    __eq__, __ne__ = _define_pair("eq")[0], _define_pair("ne")[0]

    def __truediv__(self, divisor: Scalar) -> "Expr":
        return mark_size(call("arith.divf", *to_floats(self, divisor)), is_size(self, divisor))

    def __rtruediv__(self, dividend: Scalar) -> "Expr":
        return mark_size(call("arith.divf", *to_floats(dividend, self)), is_size(dividend, self))

    def __pow__(self, exponent: Scalar) -> Any:
        return power(self, exponent)

    def __rpow__(self, base: Scalar) -> Any:
        return power(base, self)

    def __pos__(self) -> "Expr":
        return self.read()

    def __neg__(self) -> "Expr":
        value = self.read()
        if value.dtype.is_float:
            (x,), dtype = to_floats(value), _get_arithmetic_dtype(value)
        else:
            _, x, dtype = unify("sub", 0, value)
        return mark_size(Expr(_lowering.negate(x.term), dtype, "neg", (x,)), value.is_size)

    def __abs__(self) -> "Expr":
        x = self.read()
        return mark_size(Expr(_lowering.absolute(x.term), x.dtype, "abs", (x,)), x.is_size)

    def __invert__(self) -> "Expr":
        x = self.read()
        flipped = operate("xor", x, -1 if x.dtype.kind == "int" else make_constant(-1, x.dtype))
        return mark_size(Expr(flipped.term, flipped.dtype, "invert", (x,)), x.is_size)

    def read(self) -> "Expr":
        """Return the value that it has now."""
        raise NotImplementedError

    def astype(self, dtype: object) -> "Expr":
        return cast(self, dtype)

    def get_number(self) -> Any:
        """Return its value if that is known at compile time, and None otherwise."""
        return None

    def __bool__(self) -> bool:
        if (number := self.get_number()) is None:
            raise error(
                "this condition is only known when the kernel runs, so plain Python cannot test it;"
                " use T.if_then_else, T.min or T.max, or decorate the function with @T.macro"
            )
        return bool(number)

    def __index__(self) -> int:
        if self.dtype.is_float and self.get_number() is not None:
            raise error(f"expected an integer, but found {self!r}")
        return int(self._require_number())

    def __float__(self) -> float:
        return float(self._require_number())

    def _require_number(self) -> Any:
        if (number := self.get_number()) is None:
            raise error(
                "expected a number that is known at compile time, but found a run-time value; "
                "a loop over a list, or over T.unroll(n, explicit=True), gives such numbers"
            )
        return number

    def __hash__(self) -> int:
        if (number := self.get_number()) is not None:
            return hash(number)
        if find_builder():
            raise error(
                "a run-time value cannot be looked up in a Python set or dictionary; compare it "
                "with '==', or index a buffer with it"
            )
        return id(self)


class Expr(Operand, Node):
    """A scalar of a kernel. Python's operators on it add to the kernel's code."""

    #: For the value of an `and` or an `or`, the plain condition under which it is not zero.
    truth: "Expr | None" = None

    def __init__(
        self,
        term: Term,
        dtype: DType | None = None,
        op: str = "",
        operands: tuple["Expr", ...] = (),
    ) -> None:
        """`dtype` is the name of an index's type, since its term has 64 bits whatever that is."""
        self.term, self.key = term, term.key
        self.is_index = term.dtype is index_type
        self.dtype = (dtype or int32) if self.is_index else term.dtype
        self.op, self.operands = op, operands
        self.is_negated = bool(op) and derive_negation(op, *operands)
        self.is_moving = is_moving(*operands)
        #: Whether it is written with constants alone.
        self.is_constant: bool = bool(op) and all(operand.is_constant for operand in operands)

    def read(self) -> "Expr":
        return self

    def get_number(self) -> Any:
        return self.term.get_number()

    def materialize(self, builder: Builder) -> Value:
        return builder.use(self.term)

    def __repr__(self) -> str:
        if (number := self.get_number()) is not None:
            return f"T.{self.dtype}({bool(number) if self.dtype is boolean else number})"
        return self.term.name or f"<run-time {self.dtype}>"


#: An index or an extent.
Index: TypeAlias = Expr | int


class LoopIndex(Expr):
    def __init__(self, term: Term, dtype: DType | None = None) -> None:
        super().__init__(term, dtype)
        self.is_moving = True

    def __iter__(self) -> Iterator["LoopIndex"]:
        """Lets `as (bx,)` and `for (i,) in` unpack a single index."""
        yield self


class Symbol(Expr):
    """What `T.dynamic` gives."""

    name: str
    is_size = True

    def __init__(self, name: str, dtype: DType) -> None:
        super().__init__(Size(name), dtype)
        self.name = name


def mark_size(value: Expr, is_size: bool) -> Expr:
    """Return the same value, as a size or as none."""
    if value.is_size != is_size:
        value = copy.copy(value)
        value.is_size = is_size
    return value


def is_scalar(value: object) -> bool:
    return isinstance(value, Operand | numbers.Real | np.generic)


def read(value: Scalar) -> Expr | int | float:
    """Return an expression, or a number of Python's own types."""
    if isinstance(value, Operand):
        return value.read()
    if isinstance(value, int):
        return value if isinstance(value, bool | StaticInt) else int(value)
    if isinstance(value, np.bool_ | numbers.Integral):
        return bool(value) if isinstance(value, np.bool_) else int(value)
    if isinstance(value, numbers.Real | np.generic) and not isinstance(value, np.complexfloating):
        return float(value)
    raise error(f"expected a number or a scalar of the kernel, but found {value!r}")


# Types and conversions


def get_dtype(value: Expr | int | float) -> DType:
    return value.dtype if isinstance(value, Expr) else get_static_dtype(value)


def get_common_dtype(*values: Expr | int | float) -> DType:
    return functools.reduce(promote, map(get_dtype, values))


def _get_arithmetic_dtype(*values: Expr | int | float) -> DType:
    dtype = get_common_dtype(*values)
    if dtype is boolean:
        return int32
    return float32 if dtype.is_float and dtype.bits <= 8 else dtype


def is_index(value: object) -> bool:
    return isinstance(value, Expr | StaticInt) and value.is_index


def make_constant(number: int | float, held_as: DType, dtype: DType | None = None) -> Expr:
    plain = number if isinstance(number, float) else int(number)
    constant = Expr(_lowering.make_literal(plain, held_as), dtype, "constant")
    constant.is_negated, constant.is_moving = is_written_negative(number), is_moving(number)
    return constant


def hold_as(value: Scalar, held_as: DType, dtype: DType | None = None) -> Expr:
    """Convert to the very type that a buffer holds, or to an index that is called `dtype`."""
    value = read(value)
    if not isinstance(value, Expr):
        return make_constant(value, held_as, dtype)
    if value.term.dtype is held_as and dtype in (None, value.dtype):
        return value
    return Expr(_lowering.cast(value.term, held_as), dtype, "cast", (value,))


def cast(value: Scalar, dtype: object) -> Expr:
    """Convert a value. Floats round to nearest, and truncate on their way to an integer."""
    dest, value = DType(dtype), read(value)
    if is_index(value) and dest is int64:
        return mark_size(hold_as(value, index_type, int64), False)
    return mark_size(hold_as(value, dest), False)


def fit_annotation(value: Scalar, dtype: DType) -> Scalar:
    """An index has the type that it is called by, and keeps its 64 bits."""
    return value if is_index(value) and value.dtype is dtype else cast(value, dtype)


for _kind in (Operand, numbers.Real, np.generic):
    convert.register(_kind, cast)


def to_floats(*values: Scalar) -> list[Expr]:
    scalars = [read(value) for value in values]
    dtype = _get_arithmetic_dtype(*scalars)
    return [hold_as(scalar, dtype if dtype.is_float else float32) for scalar in scalars]


def get_operand_types(op: str, a: Any, b: Any) -> tuple[DType, DType]:
    """Return what holds the operands of an operation, and the name of that type."""
    dtype = get_common_dtype(a, b) if op in _SELECTIONS else _get_arithmetic_dtype(a, b)
    if op in _ON_INTEGERS and dtype.is_float:
        raise error(f"{_ON_INTEGERS[op]} takes integers, but found {dtype}")
    if is_index(a) or is_index(b):
        if dtype.kind == "int":
            return index_type, dtype
        # These would change if the index were cut to 32 bits first.
        if dtype is uint32 and op in (*_COMPARISONS, *_DIVISIONS, "min", "max", "select"):
            return index_type, int64
    return dtype, dtype


def unify(op: str, a: Any, b: Any) -> tuple[Expr, Expr, DType]:
    held_as, dtype = get_operand_types(op, a, b)
    return hold_as(a, held_as, dtype), hold_as(b, held_as, dtype), dtype


# Operations


def operate(op: str, a: Scalar, b: Scalar) -> Expr:
    a, b = read(a), read(b)
    are_sizes = is_size(a, b)
    if op in ("lshift", "rshift") and is_index(b) and isinstance(a, Expr) and not a.is_index:
        # A count does not widen what it shifts.
        b = hold_as(operate("min", operate("max", b, -1), 64), int32)
    if op == "rshift" and get_dtype(a).kind == "int" and get_dtype(b).kind == "uint":
        # An unsigned count must not make a negative result unsigned.
        b = hold_as(b, DType(f"int{get_dtype(b).bits}"))
    x, y, dtype = unify(op, a, b)
    if op in _DIVISIONS and not dtype.is_float and type(b) is int and b == 0:
        raise error("this divides an integer by zero")
    result = Expr(_LOWERINGS[op](x.term, y.term), dtype, op, (x, y))
    result.is_size = are_sizes
    if op in _DIVISIONS and get_common_dtype(a, b) is uint32 and (op == "mod" or not is_index(a)):
        return hold_as(result, uint32)
    return result


def call(op: str, *operands: Expr, flags: str = "") -> Expr:
    """Record a function that is one op of MLIR, and whose result has its last operand's type."""
    return Expr(apply(op, *(each.term for each in operands), flags=flags), None, op, operands)


def power(base: Scalar, exponent: Scalar) -> Any:
    """Raise to a power. The result is a float unless both are integers and the second is known."""
    base, exponent = read(base), read(exponent)
    if isinstance(exponent, int) and exponent >= 0:
        if isinstance(base, int):
            return base**exponent
        if exponent <= _MAX_MULTIPLIED_POWER or not get_dtype(base).is_float:
            if exponent <= 1:
                return base if exponent else _make_one(base)
            half = power(base * base, exponent // 2)
            return half * base if exponent % 2 else half
        if isinstance(base, float):
            with np.errstate(over="ignore"):
                return float(np.float64(base) ** int(exponent))
    return mark_size(call("math.powf", *to_floats(base, exponent)), is_size(base, exponent))


def _make_one(model: Expr | float) -> Any:
    if not isinstance(model, Expr):
        return 1.0
    return mark_size(make_constant(1, model.term.dtype, model.dtype), model.is_size)
