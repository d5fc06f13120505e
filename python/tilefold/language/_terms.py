"""Terms: scalars as MLIR computes them, with bounds that hold whenever the kernel runs.

A term is what an expression of the language is lowered to. Whatever is known about it may choose
cheaper ops or prove a loop free of races, but never changes a value or a type.
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tilefold.language import _evaluation
from tilefold.language._builder import Builder, Key, Node, find_builder, intern
from tilefold.language._dtypes import DType, get_limits, index_type, wrap
from tilefold.language._ir import Value

Bounds: TypeAlias = tuple[Any, Any]
#: A call refuses a larger extent or stride.
_LARGEST_SIZE = 2**48 - 1


class Division(NamedTuple):
    dividend: "Term"
    divisor: "Term"
    is_remainder: bool


class Term(Node):
    #: The op that computes it, and from what. A leaf has no op.
    op = ""
    operands: tuple["Term", ...] = ()
    #: Set on a quotient that is rounded down, and on its remainder.
    division: Division | None = None
    #: Integers, but for a float's, which are infinite.
    low: Any
    high: Any

    def __init__(self, dtype: DType, key: Key | None = None, bounds: Bounds | None = None) -> None:
        """`bounds` are those of the mathematical result, before it wraps."""
        self.dtype = dtype
        self.key = key or Key()
        lowest, highest = (-math.inf, math.inf) if dtype.is_float else get_limits(dtype)
        #: Whether it is proved not to wrap.
        self.is_exact = bounds is not None and lowest <= bounds[0] and bounds[1] <= highest
        self.low, self.high = bounds if bounds and self.is_exact else (lowest, highest)

    @property
    def type(self) -> str:
        return self.dtype.value_type

    def get_number(self) -> Any:
        """Return its value if that follows from constants alone, and None otherwise."""
        return None

    def __repr__(self) -> str:
        return self.name or f"<run-time {self.dtype}>"


#: An index, which is a Python integer where it is constant.
Affine: TypeAlias = Term | int


class Literal(Term):
    def __init__(self, number: Any, dtype: DType) -> None:
        """The type holds the number."""
        bounds = None if dtype.is_float else (number, number)
        super().__init__(dtype, intern(repr(number), dtype), bounds)
        self._number = number

    def get_number(self) -> Any:
        return self._number

    def materialize(self, builder: Builder) -> Value:
        return builder.compute(f"arith.constant {self._spell()} : {self.type}", block=builder.root)

    def _spell(self) -> str:
        if not self.dtype.is_float:
            return str(self._number)
        if math.isfinite(self._number):
            digits, e, exponent = repr(self._number).partition("e")
            return digits + ("" if "." in digits else ".0") + e + exponent
        holder = self.dtype.holder
        bits = np.array(self._number, holder.as_numpy()).view(f"u{holder.bytes}")
        return f"0x{int(bits):X}"


def as_term(index: Affine) -> Term:
    return index if isinstance(index, Term) else Literal(wrap(index, index_type), index_type)


def as_affine(term: Term) -> Affine:
    number = term.get_number()
    return term if number is None else int(number)


class Instruction(Term):
    """The result of an op without effects. It is emitted again wherever it is out of sight."""

    def __init__(
        self,
        op: str,
        operands: tuple[Term, ...],
        dtype: DType,
        suffix: str,
        bounds: Bounds | None = None,
    ) -> None:
        super().__init__(dtype, intern(op, suffix, dtype, *(each.key for each in operands)), bounds)
        self.op, self.operands, self._suffix = op, operands, suffix
        self._number = None
        numbers = [operand.get_number() for operand in operands]
        is_float_cast = op == "arith.bitcast" and operands[0].dtype.is_float
        if None not in numbers and op in _evaluation.OPS and not (dtype.is_float or is_float_cast):
            with contextlib.suppress(ZeroDivisionError):
                self._number = self.low = self.high = _evaluation.evaluate(op, numbers, dtype)
        if builder := find_builder():
            builder.use(self)

    def get_number(self) -> Any:
        return self._number

    def materialize(self, builder: Builder) -> Value:
        listed = [part for operand in self.operands for part in (", ", operand)][1:]
        return builder.compute(self.op + " ", *listed, self._suffix)


def apply(op: str, *operands: Term, bounds: Bounds | None = None, flags: str = "") -> Term:
    """Return the result of an op whose last operand has the result's type."""
    last = operands[-1]
    return Instruction(op, operands, last.dtype, f"{flags} : {last.type}", bounds)


class InductionVar(Term):
    """The index of a loop, a block or a thread."""

    def __init__(self, start: int, stop: Affine, step: int = 1, most: int = 2**63) -> None:
        end = min(stop if isinstance(stop, int) else stop.high, most)
        last = start + max(end - 1 - start, 0) // step * step
        super().__init__(index_type, bounds=(start, last))
        self.stop, self.step = stop, step

    @property
    def count(self) -> int | None:
        """How many values it takes, if that is a constant."""
        return len(range(self.low, self.stop, self.step)) if isinstance(self.stop, int) else None


class Size(Term):
    """An extent or a stride that the arguments of each call give. Its name is its identity."""

    name: str

    def __init__(self, name: str) -> None:
        super().__init__(index_type, intern("size", name), (0, _LARGEST_SIZE))
        self.name = name

    def materialize(self, builder: Builder) -> Value:
        if not builder.is_kernel:
            return super().materialize(builder)
        first_use = Value(builder.root, self.name), builder.locate()
        return builder.symbols.setdefault(self.name, first_use)[0]


def walk(
    terms: Iterable[Affine], descends: Callable[[Term], bool] = lambda _: True
) -> Iterator[Term]:
    """Give each of the terms and of those that they are computed from, once."""
    seen: set[Key] = set()
    pending = [term for term in terms if isinstance(term, Term)]
    while pending:
        term = pending.pop()
        if term.key not in seen:
            seen.add(term.key)
            yield term
            if descends(term):
                pending += term.operands
