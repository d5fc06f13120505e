"""Printing from a kernel."""

from collections.abc import Sequence
from typing import Any

from tilefold.compat._hints import takes_hints
from tilefold.language._builder import get_launch_builder
from tilefold.language._copies import walk_in_order
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import float64, int64, uint64
from tilefold.language._ir import quote, separate
from tilefold.language._launch import get_launch
from tilefold.language._memory import Array, Region, to_region
from tilefold.language._scalars import Expr, Scalar, get_dtype, hold_as, read


def _convert(value: Scalar) -> tuple[str, Expr]:
    """Return a conversion that keeps all of its digits, and its operand."""
    dtype = get_dtype(read(value))
    if dtype.is_float:
        return "%.17g" if dtype is float64 else "%.9g", hold_as(value, float64)
    return ("%llu", hold_as(value, uint64)) if dtype is uint64 else ("%lld", hold_as(value, int64))


def _print_line(label: str, indices: Sequence[Scalar], values: Sequence[Scalar]) -> None:
    builder = get_launch_builder("T.print")
    blocks, places, shown = (
        list(map(_convert, each)) for each in (get_launch(builder).blocks, indices, values)
    )
    block, place, value = (", ".join(text for text, _ in each) for each in (blocks, places, shown))
    text = label.encode(errors="backslashreplace").decode().replace("%", "%%").replace("\0", "\\0")
    text += f"[{place}]" if place else ""
    line = f"block ({block}): " + " = ".join(filter(None, (text, value))) + "\n"
    operands = [operand for _, operand in (*blocks, *places, *shown)]
    types = ", ".join(each.term.type for each in operands)
    listed = separate([each] for each in operands)
    builder.perform(f"gpu.printf {quote(line)}, ", *listed, f" : {types}")


@takes_hints("print")
def print_value(obj: Any = None, msg: str = "") -> None:
    """Print a message, a scalar, or each element of a buffer or a slice.

    What is the same in all threads is printed once for each block.
    """
    if isinstance(obj, str) and not msg:
        obj, msg = None, obj
    if not isinstance(msg, str):
        raise error(f"T.print takes a string as its message, but found {msg!r}")
    if not isinstance(obj, Array | Region):
        _print_line(msg, [], [] if obj is None else [obj])
        return
    region = to_region(obj, "T.print")
    for place in walk_in_order(region):
        _print_line(msg or region.array.name or "", place, [region.array.load(place)])
