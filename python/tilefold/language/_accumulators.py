"""Reducer buffers, which the iterations of `T.Parallel` loops combine values into."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from tilefold.language._allocation import alloc_fragment
from tilefold.language._arithmetic import maximum, minimum
from tilefold.language._buffers import Buffer, Element
from tilefold.language._builder import get_launch_builder
from tilefold.language._casts import to_element
from tilefold.language._copies import copy, fill
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType
from tilefold.language._expr import Expr, Scalar
from tilefold.language._updates import spell_accumulate


def _to_magnitude(element: Expr, dtype: DType) -> Expr:
    """It is taken before the conversion, which could lose the sign, and is itself unsigned."""
    magnitude = abs(element)
    if element.dtype.kind == "int":
        magnitude = to_element(magnitude, DType(f"u{element.dtype}"))
    return to_element(magnitude, dtype)


def _to_square(element: Expr, dtype: DType) -> Any:
    return to_element(element, dtype) ** 2


class _Fold(NamedTuple):
    identity: float
    combine: Callable[[Any, Any], Any]
    #: Gives an element's state, in the accumulator's type.
    map: Callable[[Expr, DType], Any] = to_element

    def get_identity(self, dtype: DType) -> Scalar:
        is_lowest_bool = dtype.kind == "bool" and self.identity == -math.inf
        return to_element(0 if is_lowest_bool else self.identity, dtype)


#: The kinds whose state is one number and that have no finish.
FOLDS = {
    "sum": _Fold(0, operator.add),
    "prod": _Fold(1, operator.mul),
    "max": _Fold(-math.inf, maximum),
    "min": _Fold(math.inf, minimum),
    "abssum": _Fold(0, operator.add, _to_magnitude),
    "absmax": _Fold(0, maximum, _to_magnitude),
    "sumsquare": _Fold(0, operator.add, _to_square),
    "bitand": _Fold(-1, operator.and_),
    "bitor": _Fold(0, operator.or_),
    "bitxor": _Fold(0, operator.xor),
}


def alloc_reducer(
    shape: Any, dtype: object, op: str = "sum", replication: str | None = None
) -> Buffer:
    """Allocate a fragment that the iterations of `T.Parallel` loops reduce into."""
    if not isinstance(op, str) or op not in FOLDS:
        raise error(f"op must be one of {', '.join(FOLDS)}, but found {op!r}")
    if op.startswith("bit") and DType(dtype).is_float:
        raise error(f"'{op}' needs an integer dtype, but found {DType(dtype)}")
    reducer = alloc_fragment(shape, dtype)
    reducer.reducer = op
    return reducer


def _get_kind(buffer: object, construct: str) -> str:
    if not isinstance(buffer, Buffer) or buffer.reducer is None:
        raise error(f"{construct} needs a buffer from T.alloc_reducer, but found {buffer!r}")
    return buffer.reducer


def reducer_init(reducer: Buffer, init: Scalar = None) -> None:
    """Start a reducer from its identity, or from `init`, which counts once."""
    fold = FOLDS[_get_kind(reducer, "T.reducer_init")]
    fill(reducer, fold.get_identity(reducer.dtype) if init is None else init)


def reducer_update(target: Element, value: Scalar) -> None:
    """Combine a value into an element of a reducer, as in `T.reducer_update(acc[i], x[i, j])`."""
    builder = get_launch_builder("T.reducer_update")
    if not isinstance(target, Element):
        raise error(f"T.reducer_update takes an element, such as acc[i], but found {target!r}")
    kind = _get_kind(target.buffer, "T.reducer_update")
    target.buffer.note_access(is_write=True)
    builder.perform(*spell_accumulate(builder, kind, value, target.buffer, target.indices))


def finalize_reducer(
    reducer: Buffer, dst: object = None, batch: int = 1, annotations: object = None
) -> None:
    """Copy a reducer's result to `dst`. The reducer holds it too, after each loop."""
    _get_kind(reducer, "T.finalize_reducer")
    if dst is not None:
        copy(reducer, dst)
