"""Works out, for one call, the extents that an annotation computes from others."""

import functools
import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from tilefold._torch import is_symbolic
from tilefold.language import _evaluation
from tilefold.language._affine import Sum, split_size
from tilefold.language._builder import Key
from tilefold.language._dtypes import DType, index_type, int64
from tilefold.language._indices import to_affine
from tilefold.language._memory import Array
from tilefold.language._scalars import Expr
from tilefold.language._terms import Affine, Size


class _Operation(NamedTuple):
    op: str
    dtype: DType
    operands: tuple["_Formula", ...]


#: Plain data, so that a kernel can be pickled. A string names a size or a scalar parameter.
_Formula: TypeAlias = int | str | _Operation


def _write_formula(index: Affine, known: dict[Key, _Formula]) -> _Formula:
    if isinstance(index, int):
        return index
    if index.key not in known:
        operands = tuple(_write_formula(operand, known) for operand in index.operands)
        if isinstance(index, Sum):
            factors = (factor for _, factor in index.multiples)
            products = (
                _Operation("arith.muli", int64, pair)
                for pair in zip(operands, factors, strict=True)
            )
            start: _Formula = index.offset
            formula = functools.reduce(
                lambda a, b: _Operation("arith.addi", int64, (a, b)), products, start
            )
        elif index.get_number() is not None:
            formula = index.get_number()
        elif index.op:
            formula = _Operation(
                index.op, int64 if index.dtype is index_type else index.dtype, operands
            )
        else:
            formula = f"size {index.name}" if isinstance(index, Size) else f"scalar {index.name}"
        known[index.key] = formula
    return known[index.key]


def _evaluate(formula: _Formula, known: Mapping[_Formula, int]) -> int:
    if isinstance(formula, int):
        return formula
    if formula in known or isinstance(formula, str):
        return known[formula]
    operands = [int(_evaluate(operand, known)) for operand in formula.operands]
    return int(_evaluation.evaluate(formula.op, operands, formula.dtype))


class Sizes:
    """The extents of a kernel's arrays, kept after the trace to give the shapes of its outputs."""

    def __init__(self, parameters: Sequence[Array | Expr]) -> None:
        self._names = list(map(repr, parameters))
        self._shapes: dict[int, list[_Formula]] = {}
        self._integers: dict[int, _Formula] = {}
        #: For each extent such as `2 * n + 1`: the size, the factor and the offset.
        self._clues: dict[_Formula, tuple[str, int, int]] = {}
        known: dict[Key, _Formula] = {}
        for position, each in enumerate(parameters):
            if isinstance(each, Array):
                for extent in map(to_affine, each.extents):
                    if isinstance(extent, Sum) and (clue := split_size(extent)):
                        self._clues[_write_formula(extent, known)] = f"size {clue[0]}", *clue[1:]
                self._shapes[position] = [_write_formula(to_affine(n), known) for n in each.extents]
            elif not each.dtype.is_float:
                self._integers[position] = _write_formula(each.term, known)

    def are_computed(self, outputs: Collection[int]) -> bool:
        """Whether one has an extent that takes arithmetic to find from those of the others."""
        given = {n for at, shape in self._shapes.items() if at not in outputs for n in shape}
        solved = {self._clues[n][0] for n in given & self._clues.keys()} - given
        extents = (n for at in outputs for n in self._shapes.get(at, ()))
        return any(isinstance(n, _Operation) or n in solved for n in extents)

    def get_shape(self, position: int, inputs: Mapping[int, Any]) -> tuple[int, ...]:
        """`inputs` holds the other arguments, by position. The kernel's guards check the result."""
        known: dict[_Formula, int] = {}
        for index, argument in inputs.items():
            if index in self._shapes:
                known.update(zip(self._shapes[index], getattr(argument, "shape", ()), strict=False))
            elif index in self._integers:
                known[self._integers[index]] = (
                    argument if is_symbolic(argument) else operator.index(argument)
                )
        for extent, (size, factor, offset) in self._clues.items():
            if extent in known:
                known.setdefault(size, (known[extent] - offset) // factor)
        name = self._names[position]
        try:
            shape = tuple(_evaluate(extent, known) for extent in self._shapes[position])
        except (KeyError, ZeroDivisionError):
            raise ValueError(f"cannot work out the shape of {name} from these inputs") from None
        if any(extent < 0 for extent in shape):
            raise ValueError(f"these inputs give {name} the shape {shape}, which is negative")
        return shape
