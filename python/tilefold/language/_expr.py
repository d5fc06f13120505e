"""Scalars whose values are known when the kernel runs."""

import importlib
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from tilefold.language._builder import Builder, Key, Node, find_builder, intern
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType, int32
from tilefold.language._ir import Value

#: An expression, a variable, or a number of Python or NumPy.
Scalar: TypeAlias = Any


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    """`_arithmetic` is built on these classes, so it is looked up when an operator is used."""

    def apply(*operands: Any) -> Any:
        function = getattr(importlib.import_module("tilefold.language._arithmetic"), name)
        return function(*(operands[::-1] if reflected else operands))

    return apply


def _operator_pair(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(name), _operator(name, reflected=True)


class Operand:
    """Gives Python's operators to expressions and variables."""

    dtype: DType

    # NumPy's scalars must leave mixed arithmetic to us.
    __array_ufunc__ = None
    __hash__ = object.__hash__

    __add__, __radd__ = _operator_pair("add")
    __sub__, __rsub__ = _operator_pair("subtract")
    __mul__, __rmul__ = _operator_pair("multiply")
    __truediv__, __rtruediv__ = _operator_pair("divide")
    __floordiv__, __rfloordiv__ = _operator_pair("floordiv")
    __mod__, __rmod__ = _operator_pair("floormod")
    __pow__, __rpow__ = _operator_pair("power")
    __and__, __rand__ = _operator_pair("bitwise_and")
    __or__, __ror__ = _operator_pair("bitwise_or")
    __xor__, __rxor__ = _operator_pair("bitwise_xor")
    __lshift__, __rlshift__ = _operator_pair("shift_left")
    __rshift__, __rrshift__ = _operator_pair("shift_right")
    __lt__, __gt__ = _operator_pair("less")
    __le__, __ge__ = _operator_pair("less_equal")
    __eq__ = _operator("equal")
    __ne__ = _operator("not_equal")
    __neg__ = _operator("negate")
    __abs__ = _operator("absolute")
    __invert__ = _operator("bitwise_not")

    def read(self) -> "Expr":
        """Return the value that it has now."""
        raise NotImplementedError

    def astype(self, dtype: object) -> Any:
        return DType(dtype)(self)

    def __pos__(self) -> "Expr":
        return self.read()

    def __bool__(self) -> bool:
        raise error(
            "this condition is only known when the kernel runs, so plain Python cannot test it; "
            "use T.if_then_else, T.min or T.max, or decorate the function with @T.macro"
        )

    def __index__(self) -> int:
        raise error(
            "expected a number that is known at compile time, but found a run-time value; "
            "a loop over a list, or over T.unroll(n, explicit=True), gives such numbers"
        )


class Expr(Operand, Node):
    """A scalar of a kernel. Python's operators on it add to the kernel's code."""

    #: The op that computes it, and from what.
    op = ""
    operands: tuple["Expr", ...] = ()
    #: The loop and block indices that it depends on.
    counters: frozenset[Key] = frozenset()
    #: Bounds on an integer.
    low: float = -math.inf
    high: float = math.inf

    def __init__(self, dtype: DType, key: Key | None = None, is_index: bool = False) -> None:
        self.dtype = dtype
        self.key = key or Key()
        #: Whether it is held as an `index`, which has 64 bits whatever `dtype` says.
        self.is_index = is_index
        if dtype.is_unsigned:
            self.low = 0

    @property
    def type(self) -> str:
        return "index" if self.is_index else self.dtype.value_type

    def read(self) -> "Expr":
        return self

    def depend_on(self, operands: tuple["Expr", ...]) -> None:
        self.operands = operands
        self.counters = self.counters.union(*(operand.counters for operand in operands))

    def __repr__(self) -> str:
        return self.name or f"<run-time {self.dtype}>"


#: An index or an extent.
Index: TypeAlias = Expr | int


class Constant(Expr):
    """A number that has a type. `_casts.make_constant` makes sure that the type can hold it."""

    def __init__(self, number: Any, dtype: DType, is_index: bool = False) -> None:
        super().__init__(dtype, intern(repr(number), "index" if is_index else dtype), is_index)
        self.number = number
        if not dtype.is_float:
            self.low = self.high = number

    def materialize(self, builder: Builder) -> Value:
        return builder.compute(f"arith.constant {self._spell()} : {self.type}", block=builder.root)

    def _spell(self) -> str:
        if not self.dtype.is_float:
            return str(int(self.number))
        if math.isfinite(self.number):
            digits, e, exponent = repr(self.number).partition("e")
            return digits + ("" if "." in digits else ".0") + e + exponent
        bits = np.array(self.number, self.dtype.as_numpy()).view(f"u{self.dtype.bytes}")
        return f"0x{int(bits):X}"

    def __bool__(self) -> bool:
        return bool(self.number)

    def __index__(self) -> int:
        if self.dtype.is_float:
            raise error(f"expected an integer, but found {self!r}")
        return int(self.number)

    def __float__(self) -> float:
        return float(self.number)

    def __repr__(self) -> str:
        return f"T.{self.dtype}({self.number})"


class Computed(Expr):
    """The result of an op without effects. It is emitted again wherever it is out of sight."""

    def __init__(
        self, op: str, operands: tuple[Expr, ...], dtype: DType, is_index: bool, suffix: str
    ) -> None:
        key = intern(op, suffix, dtype, *(operand.key for operand in operands))
        super().__init__(dtype, key, is_index)
        self.op = op
        self.depend_on(operands)
        self._suffix = suffix
        if builder := find_builder():
            builder.use(self)

    def materialize(self, builder: Builder) -> Value:
        listed = [part for operand in self.operands for part in (", ", operand)][1:]
        return builder.compute(self.op + " ", *listed, self._suffix)


def apply(op: str, *operands: Expr, flags: str = "") -> Expr:
    """Return the result of an op whose last operand has the result's type."""
    last = operands[-1]
    return Computed(op, operands, last.dtype, last.is_index, f"{flags} : {last.type}")


class Counter(Expr):
    """The index of a loop, a block or a thread."""

    def __init__(self, start: Index, stop: Index) -> None:
        super().__init__(int32, is_index=True)
        self.counters = frozenset([self.key])
        self.stop = stop
        self.low = start if isinstance(start, int) else start.low
        self.high = (stop if isinstance(stop, int) else stop.high) - 1

    def __iter__(self) -> Iterator["Counter"]:
        """Lets `as (bx,)` and `for (i,) in` unpack a single index."""
        yield self


class Symbol(Expr):
    """An extent or a stride that the arguments of each call give. Its name is its identity."""

    name: str

    def __init__(self, name: str, dtype: DType) -> None:
        super().__init__(dtype, intern("symbol", name), is_index=True)
        self.name = name
        self.low = 0

    def materialize(self, builder: Builder) -> Value:
        if builder.signature is None:
            return super().materialize(builder)
        return builder.signature.request(self.name, builder)
