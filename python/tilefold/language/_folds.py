"""The kinds of reduction whose state is one number, and that have no finish."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from tilefold.language._arithmetic import maximum, minimum
from tilefold.language._dtypes import DType
from tilefold.language._scalars import Expr, hold_as


def _to_magnitude(element: Expr, dtype: DType) -> Expr:
    """It is taken before the conversion, which could lose the sign, and is itself unsigned."""
    magnitude = abs(element)
    if element.dtype.kind == "int":
        magnitude = hold_as(magnitude, DType(f"u{element.dtype}"))
    return hold_as(magnitude, dtype)


def _to_square(element: Expr, dtype: DType) -> Any:
    return hold_as(element, dtype) ** 2


class _Fold(NamedTuple):
    identity: float
    combine: Callable[[Any, Any], Any]
    #: Gives an element's state, in the accumulator's type.
    map: Callable[[Expr, DType], Any] = hold_as

    def get_identity(self, dtype: DType) -> Expr:
        is_lowest_bool = dtype.kind == "bool" and self.identity == -math.inf
        return hold_as(0 if is_lowest_bool else self.identity, dtype)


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
