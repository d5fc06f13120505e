"""The functions that move, pick and make elements, under the names of the Array API standard."""

from collections.abc import Sequence
from typing import Any

from tilefold._torch import is_symbolic
from tilefold.formula import TracedArray, _views
from tilefold.formula._array import hold_as, read_operand
from tilefold.formula._extents import broadcast_dims, make_dim
from tilefold.formula._graph import broadcast, check, make_positions
from tilefold.formula._libraries import read_dtype
from tilefold.formula._trace import find_trace
from tilefold.language._dtypes import DType, widen
from tilefold.ops._checks import read_array, read_axis, read_indices, read_integer
from tilefold.ops._dispatch import Array, op
from tilefold.ops._elementwise import where


@op
def astype(x: Array, dtype: Any) -> Array:
    """Convert, and round."""
    return read_array("astype", "x", x).astype(dtype)


@op
def reshape(x: Array, shape: Sequence[int]) -> Array:
    """The same elements, in row-major order. One extent may be -1."""
    return read_array("reshape", "x", x).reshape(shape)


@op
def permute_dims(x: Array, axes: Sequence[int]) -> Array:
    """Put the dimensions in this order."""
    return read_array("permute_dims", "x", x).transpose(tuple(axes))


@op
def expand_dims(x: Array, dim: int = 0) -> Array:
    """Add a dimension of extent 1."""
    shape = read_array("expand_dims", "x", x).shape
    at = read_axis("expand_dims", dim, len(shape) + 1)
    return x.reshape(*shape[:at], 1, *shape[at:])


@op
def squeeze(x: Array, dim: int) -> Array:
    """Drop a dimension of extent 1."""
    shape = read_array("squeeze", "x", x).shape
    at = read_axis("squeeze", dim, len(shape))
    if shape[at] != 1:
        raise ValueError(f"squeeze: dim {dim} of shape {shape} does not have extent 1")
    return x.reshape(*shape[:at], *shape[at + 1 :])


@op
def broadcast_to(x: Array, shape: Sequence[int]) -> Array:
    """Repeat the elements along new leading dimensions, and along those of extent 1."""
    node = read_array("broadcast_to", "x", x).node
    sizes = tuple(n if is_symbolic(n) else read_integer("broadcast_to", "shape", n) for n in shape)
    result = broadcast(node, broadcast_dims([node.dims, [make_dim(size) for size in sizes]]))
    if result.shape != sizes or any(size < 0 for size in sizes):
        raise ValueError(f"broadcast_to: shape {node.shape} does not broadcast to {sizes}")
    return x.view_as(result)


def _fill(name: str, x: Array, value: Any, dtype: Any) -> TracedArray:
    model = read_array(name, "x", x)
    dtype = model.element_type if dtype is None else DType(read_dtype(dtype))
    filler = hold_as(read_operand(value), widen(dtype))
    dims = broadcast_dims([model.node.dims, filler.dims])
    return TracedArray(broadcast(filler, dims), dtype)


@op
def full_like(x: Array, fill_value: float, dtype: Any = None) -> Array:
    """An array of the shape of `x`, and by default of its type, with this value everywhere."""
    return _fill("full_like", x, fill_value, dtype)


@op
def zeros_like(x: Array, dtype: Any = None) -> Array:
    """`full_like` with 0."""
    return _fill("zeros_like", x, 0, dtype)


@op
def ones_like(x: Array, dtype: Any = None) -> Array:
    """`full_like` with 1."""
    return _fill("ones_like", x, 1, dtype)


def arange(start: int, stop: int | None = None, step: int = 1, dtype: Any = None) -> Array:
    """Inside a formula, the integers of Python's `range`, as int64 by default."""
    if not find_trace():
        raise TypeError("arange: only a formula can call it, since it takes no array")
    if is_symbolic(start) and stop is None and step == 1:
        values = TracedArray(make_positions([make_dim(start)], 0))
    else:
        bounds = (0, start) if stop is None else (start, stop)
        taken = range(*(read_integer("arange", "a bound", each) for each in (*bounds, step)))
        values = TracedArray(make_positions([make_dim(len(taken))], 0))
        values = values if step == 1 else values * taken.step
        values = values if stop is None else values + taken.start
    return values if dtype is None else values.astype(dtype)


def check_indices(
    indices: TracedArray, length: int, what: str, is_ignored: TracedArray | bool = False
) -> TracedArray:
    holds = ((indices >= 0) & (indices < length)) | is_ignored
    message = f"{what} is out of range"
    return TracedArray(check(indices.node, holds.node, message))


def pick(x: TracedArray, axis: int, indices: TracedArray) -> TracedArray:
    """An index that is out of range gives any value."""
    picked = _views.gather(x.node, axis, indices.node)
    if not x.shape[axis]:
        return _fill("pick", x.view_as(picked), 0, None)
    return x.view_as(picked)


@op
def take_along_axis(x: Array, indices: Array, dim: int = -1, *, axis: int | None = None) -> Array:
    """The elements at these positions along `dim`, or `axis`. The other dimensions broadcast."""
    name = "take_along_axis"
    x, indices = read_array(name, "x", x), read_indices(name, "indices", indices)
    at = read_axis(name, dim if axis is None else axis, x.ndim)
    if indices.ndim != x.ndim:
        raise ValueError(f"{name}: expected indices of rank {x.ndim}, found shape {indices.shape}")
    length = x.shape[at]
    return pick(
        x,
        at,
        check_indices(where(indices < 0, indices + length, indices), length, f"{name}: an index"),
    )
