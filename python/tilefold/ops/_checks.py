"""Reads the arguments that several ops share, by PyTorch's rules."""

import numbers
from typing import Any

import numpy as np

from tilefold._arrays import is_array
from tilefold._torch import is_symbolic
from tilefold.formula._array import CAPTURED, TracedArray, is_number_class
from tilefold.formula._libraries import is_float, read_dtype


def read_integer(op: str, name: str, value: Any) -> int:
    is_integer = isinstance(value, numbers.Integral) or (
        is_symbolic(value) and hasattr(value, "__index__")
    )
    if not is_integer or isinstance(value, bool):
        raise TypeError(f"{op}: expected an integer for {name}, found {value!r}")
    return int(value)


def read_flag(op: str, name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{op}: expected True or False for {name}, found {value!r}")
    return bool(value)


def read_dims(op: str, dims: tuple[Any, ...], rank: int) -> tuple[int, ...]:
    """Return them in order and counted from the front. Rank 0 takes 0 and -1, and gives none."""
    limit, found = max(rank, 1), set()
    for given in dims:
        dim = read_integer(op, "dim", given)
        if not -limit <= dim < limit:
            # Both a ValueError and, as in PyTorch, an IndexError.
            raise np.exceptions.AxisError(f"{op}: dim {dim} is out of range for rank {rank}")
        if dim % limit in found:
            raise ValueError(f"{op}: dim {dim} is named twice")
        found.add(dim % limit)
    return tuple(sorted(found)) if rank else ()


def choose_float_dtype(op: str, source: str, requested: Any) -> str:
    dtype = source if requested is None else read_dtype(requested)
    if not is_float(dtype):
        hint = "; name one with dtype=" if requested is None else ""
        raise TypeError(f"{op}: expected a floating-point type, found {dtype}{hint}")
    return dtype


def read_array(op: str, name: str, value: Any) -> TracedArray:
    if isinstance(value, TracedArray):
        return value
    found = f"expected a NumPy, PyTorch or CuPy array, found {type(value).__name__}"
    raise TypeError(f"{op}: {name}: {CAPTURED if is_array(value) else found}")


def read_floats(op: str, name: str, value: Any) -> TracedArray:
    array = read_array(op, name, value)
    if not array.element_type.is_float:
        raise TypeError(f"{op}: expected a floating-point type, found {array.element_type}")
    return array


def read_number(op: str, name: str, value: Any) -> float:
    if not is_number_class(type(value)):
        raise TypeError(f"{op}: expected a number for {name}, found {value!r}")
    return float(value)
