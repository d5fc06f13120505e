"""Works out, for one call, the extents that an annotation computes from others."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilefold.language._affine import Sum
from tilefold.language._arithmetic import truncdiv, truncmod
from tilefold.language._buffers import Buffer
from tilefold.language._builder import Key
from tilefold.language._expr import Constant, Expr, Index, Symbol

#: Nothing wraps here. Where that matters, the kernel's guard refuses the call.
_OPS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["arith.index_cast", "arith.index_castui", "arith.trunci"], int),
    **dict.fromkeys(["arith.extsi", "arith.extui", "arith.bitcast"], int),
    **dict.fromkeys(["arith.divui", "arith.floordivsi"], operator.floordiv),
    **dict.fromkeys(["arith.shrsi", "arith.shrui"], operator.rshift),
    **dict.fromkeys(["arith.minsi", "arith.minui"], min),
    **dict.fromkeys(["arith.maxsi", "arith.maxui"], max),
    **{f"arith.cmpi {name},": getattr(operator, name) for name in ("eq", "ne")},
    **{f"arith.cmpi {sign}{n},": getattr(operator, n) for sign in "su" for n in ("lt", "le")},
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": truncdiv,
    "arith.remsi": truncmod,
    "arith.remui": operator.mod,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": lambda a, count: a << min(count, 64),
    "arith.select": lambda condition, a, b: a if condition else b,
    "math.absi": abs,
}


class Sizes:
    """A kernel's parameters, kept after the trace to give the shapes of its outputs."""

    def __init__(self, parameters: Sequence[Buffer | Expr]) -> None:
        self._parameters = parameters

    def is_computed(self, position: int) -> bool:
        """Whether an array has an extent that is neither a number nor a bare `T.dynamic`."""
        shape = getattr(self._parameters[position], "shape", ())
        return not all(isinstance(extent, int | Symbol) for extent in shape)

    def get_shape(self, position: int, inputs: Mapping[int, Any]) -> tuple[int, ...]:
        """`inputs` holds the other arguments, by position. The kernel's guards check the result."""
        known: dict[Key, int] = {}
        for index, argument in inputs.items():
            declared = self._parameters[index]
            if isinstance(declared, Buffer):
                pairs = zip(declared.shape, getattr(argument, "shape", ()), strict=False)
                known |= {extent.key: size for extent, size in pairs if isinstance(extent, Expr)}
            elif not declared.dtype.is_float:
                known[declared.key] = operator.index(argument)
        output = self._parameters[position]
        assert isinstance(output, Buffer)
        try:
            shape = tuple(int(_evaluate(extent, known)) for extent in output.shape)
        except (KeyError, ZeroDivisionError):
            raise ValueError(f"cannot work out the shape of {output!r} from these inputs") from None
        if min(shape, default=0) < 0:
            raise ValueError(f"these inputs give {output!r} the shape {shape}, which is negative")
        return shape


def _evaluate(extent: Index, known: Mapping[Key, int]) -> int:
    if isinstance(extent, int | Constant):
        return int(extent)
    if extent.key in known:
        return known[extent.key]
    if isinstance(extent, Sum):
        return extent.offset + sum(_evaluate(atom, known) * factor for atom, factor in extent.terms)
    return _OPS[extent.op](*(_evaluate(operand, known) for operand in extent.operands))
