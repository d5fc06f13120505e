"""What MLIR's integer ops give, for Python integers and for NumPy arrays of int64 alike."""

import operator
from collections.abc import Callable
from typing import Any

from tilefold.language._dtypes import DType, get_limits


def _select(condition: Any, a: Any, b: Any) -> Any:
    return b + (a - b) * (condition != 0)


def _divide_towards_zero(a: Any, b: Any) -> Any:
    return a // b + ((a % b != 0) & ((a < 0) != (b < 0)))


#: Operands hold their values as their types read them, so signed and unsigned ops are the same.
OPS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["arith.index_cast", "arith.index_castui", "arith.trunci"], operator.pos),
    **dict.fromkeys(["arith.extsi", "arith.extui", "arith.bitcast"], operator.pos),
    **dict.fromkeys(["arith.divui", "arith.floordivsi"], operator.floordiv),
    **dict.fromkeys(["arith.shrsi", "arith.shrui"], lambda a, count: a >> (count & 63)),
    **dict.fromkeys(["arith.minsi", "arith.minui"], lambda a, b: _select(a < b, a, b)),
    **dict.fromkeys(["arith.maxsi", "arith.maxui"], lambda a, b: _select(a > b, a, b)),
    **{f"arith.cmpi {name},": getattr(operator, name) for name in ("eq", "ne")},
    **{f"arith.cmpi {sign}{n},": getattr(operator, n) for sign in "su" for n in ("lt", "le")},
    **{f"arith.cmpf o{name},": getattr(operator, name) for name in ("eq", "lt", "le")},
    "arith.cmpf une,": operator.ne,
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": _divide_towards_zero,
    "arith.remsi": lambda a, b: a - _divide_towards_zero(a, b) * b,
    "arith.remui": operator.mod,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": lambda a, count: a << (count & 63),
    "arith.select": _select,
    "math.absi": abs,
}


def keep_low_bits(result: Any, dtype: DType) -> Any:
    if dtype.bits == 64 and not isinstance(result, int):
        return result
    lowest = get_limits(dtype)[0]
    return ((result - lowest) & ((1 << dtype.bits) - 1)) + lowest


def evaluate(op: str, operands: list[Any], dtype: DType) -> Any:
    return keep_low_bits(OPS[op](*operands), dtype)
