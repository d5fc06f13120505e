"""Integers that are known at compile time, and still mean what their run-time twins do."""

import operator
from collections.abc import Callable
from typing import Any

from tilefold.language._dtypes import (
    DType,
    boolean,
    get_number_dtype,
    index_type,
    int32,
    int64,
    wrap,
)


def is_written_negative(value: object) -> bool:
    """Whether a subscript counts from the end. That follows from its form, not from its value."""
    form: bool | None = getattr(value, "is_negated", None)
    return isinstance(value, int) and value < 0 if form is None else form


def is_moving(*values: object) -> bool:
    """Whether any is written with the index of a loop, a block or a thread, or with an element."""
    return any(getattr(value, "is_moving", False) for value in values)


def is_size(*values: object) -> bool:
    """Whether all are written with extents, `T.const` and Python's numbers alone."""
    return all(getattr(value, "is_size", True) for value in values)


def derive_negation(op: str, *operands: object) -> bool:
    """Whether the result of an operation is written negative, as `-k` and `-1 - i` are."""
    forms = list(map(is_written_negative, operands))
    if op in ("neg", "invert"):
        return not forms[0]
    if op == "sub":
        return forms[0] and not forms[1]
    if op in ("mul", "floordiv", "ceildiv", "truncdiv"):
        return forms[0] != forms[1]
    if op in ("cast", "lshift", "rshift"):
        return forms[0]
    if op == "add" and not is_moving(*operands):
        # `-k + 1` is from the end, while `-1 + i` is `i - 1`.
        return forms[0]
    return op in ("add", "min", "max", "select") and all(forms[-2:])


def get_static_dtype(number: int | float) -> DType:
    return number.dtype if isinstance(number, StaticInt) else get_number_dtype(number)


def derive(op: str, number: int, *operands: int) -> int:
    """Return the result of an operation on integers, as a `StaticInt` if any of them is one."""
    statics = [each for each in operands if isinstance(each, StaticInt)]
    if not statics:
        return number
    origin = {"is_typed": any(each.is_typed for each in statics), "is_size": is_size(*statics)}
    if op in _COMPARISONS or (op in ("and_", "or_", "xor") and all(map(_is_truth, operands))):
        return StaticInt(number, boolean, is_index=False, **origin)
    is_negated = derive_negation(op, *operands)
    if not any(each.is_index for each in statics):
        return StaticInt(number, _get_signed_dtype(number), False, is_negated, **origin)
    moves = is_moving(*operands)
    if is_size(*statics) and number != wrap(number, index_type):
        # Masks and hashes that Python computes from a size stay exact.
        return number
    dtype = int64 if any(_get_signed_dtype(each) is int64 for each in operands) else int32
    return StaticInt(wrap(number, index_type), dtype, True, is_negated, moves, **origin)


def _is_truth(number: int) -> bool:
    return isinstance(number, bool) or (isinstance(number, StaticInt) and number.dtype is boolean)


def _get_signed_dtype(number: int) -> DType:
    if isinstance(number, StaticInt):
        return number.dtype
    return int32 if -(2**31) <= number < 2**31 else int64


_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


def shift_left(value: int, count: int) -> int:
    return value << count if count >= 0 else 0


def shift_right(value: int, count: int) -> int:
    return value >> count if count >= 0 else -(value < 0)


def _define(op: str, is_reflected: bool = False) -> Callable[..., Any]:
    function = {"lshift": shift_left, "rshift": shift_right}.get(op) or getattr(operator, op)

    def method(*operands: Any) -> Any:
        if not all(isinstance(each, int) for each in operands):
            return NotImplemented
        ordered = operands[::-1] if is_reflected else operands
        if op == "lshift" and not is_size(*ordered) and ordered[1] > 64:
            return derive(op, 0, *ordered)
        return derive(op, int(function(*map(int, ordered))), *ordered)

    return method


def _define_pair(op: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _define(op), _define(op, is_reflected=True)


class StaticInt(int):
    """A static extent, the index of an unrolled loop, or what is computed from them.

    To Python it is an `int`. To a kernel it has the type of the dynamic extent or the loop index
    that could stand in its place, and like those it counts from the end only if it is negated.
    """

    dtype: DType
    is_index: bool
    is_negated: bool
    is_moving: bool
    #: False if it is of Python's numbers alone, as `k - 1` may be, and so has no run-time twin.
    is_typed: bool
    is_size: bool

    def __new__(
        cls,
        number: int,
        dtype: DType = int32,
        is_index: bool = True,
        is_negated: bool = False,
        is_moving: bool = False,
        is_typed: bool = True,
        is_size: bool = True,
    ) -> "StaticInt":
        self = super().__new__(cls, number)
        self.dtype, self.is_index, self.is_negated = dtype, is_index, is_negated
        self.is_moving, self.is_typed = is_moving, is_typed
        self.is_size = is_size and not is_moving
        return self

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
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_define, _COMPARISONS)
    __neg__, __abs__ = _define("neg"), _define("abs")
    __hash__ = int.__hash__

    def __pos__(self) -> "StaticInt":
        return self

    def __invert__(self) -> int:
        return self ^ True if self.dtype is boolean else derive("invert", ~int(self), self)

    def __pow__(self, exponent: Any, modulus: Any = None) -> Any:
        power = int.__pow__(self, exponent, modulus)
        fits = isinstance(power, int) and modulus is None and power == wrap(power, index_type)
        return derive("pow", power, self) if fits else power

    def replace(self, **fields: Any) -> "StaticInt":
        return StaticInt(self, **(vars(self) | fields))

    def astype(self, dtype: object) -> Any:
        return DType(dtype)(self)

    def __repr__(self) -> str:
        return repr(bool(self)) if self.dtype is boolean else int.__repr__(self)
