"""Reads the arguments that several ops share, by PyTorch's rules."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilefold._arrays import is_array
from tilefold._torch import is_symbolic
from tilefold.formula._arithmetic import convert, less, select
from tilefold.formula._array import CAPTURED, TracedArray, is_number_class
from tilefold.formula._extents import Dim, broadcast_dims, get_size
from tilefold.formula._graph import Node, broadcast, make_literal
from tilefold.formula._libraries import is_float, read_dtype
from tilefold.formula._views import regroup
from tilefold.language._dtypes import int64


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


def read_axis(op: str, dim: Any, rank: int) -> int:
    if not rank:
        raise ValueError(f"{op}: expected an array of rank 1 or more, found rank 0")
    return read_dims(op, (dim,), rank)[0]


def read_correction(op: str, correction: Any) -> int:
    count = read_integer(op, "correction", correction)
    if not 0 <= count < 1 << 63:
        raise ValueError(f"{op}: expected a correction from 0 to 2**63 - 1, found {count}")
    return count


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


def read_indices(op: str, name: str, value: Any) -> TracedArray:
    """Return them as int64. A uint64 that is too large for that stays out of any range."""
    indices = read_array(op, name, value)
    if indices.element_type.kind not in ("int", "uint"):
        raise TypeError(f"{op}: expected integers for {name}, found {indices.element_type}")
    wide = convert(indices.node, int64)
    if indices.element_type == "uint64":
        wide = select(less(wide, make_literal(0, int64)), make_literal(2**63 - 1, int64), wide)
    return TracedArray(wide)


def read_offsets(op: str, value: Any) -> Node:
    """A kernel reads signed ones where they lie."""
    offsets = read_indices(op, "offsets", value)
    if offsets.ndim != 1 or not offsets.size:
        raise ValueError(
            f"{op}: expected offsets of rank 1, with one more than there are segments, "
            f"found shape {offsets.shape}"
        )
    return value.node if value.element_type.kind == "int" else offsets.node


def broadcast_exactly(op: str, name: str, node: Node, dims: Sequence[Dim]) -> Node:
    shape = tuple(map(get_size, dims))
    pairs = zip(reversed(node.shape), reversed(shape), strict=False)
    if len(node.shape) > len(shape) or any(own != size and own != 1 for own, size in pairs):
        raise ValueError(f"{op}: expected {name} of shape {shape}, found {node.shape}")
    broadcast_dims([node.dims, dims])
    return broadcast(node, dims)


def spread_over_rows(op: str, name: str, node: Node, dims: Sequence[Dim], axis: int) -> Node:
    """Return a value for each row, with extent 1 along `axis`. It may have that already."""
    kept = [() if at == axis else dim for at, dim in enumerate(dims)]
    if len(node.dims) == len(dims):
        return broadcast_exactly(op, name, node, kept)
    return regroup(broadcast_exactly(op, name, node, [*dims[:axis], *dims[axis + 1 :]]), kept)
