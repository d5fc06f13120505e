"""Sorting, selection and sampling."""

import math
from collections.abc import Callable
from typing import Any

from tilefold._arrays import is_array
from tilefold.formula import TracedArray
from tilefold.formula._arithmetic import convert
from tilefold.formula._array import hold_as
from tilefold.formula._extents import make_dim
from tilefold.formula._folds import find_cutoff, select
from tilefold.formula._graph import check, make_positions, make_scalar, stop_gradient
from tilefold.language._dtypes import DType, float64, int64, widen
from tilefold.ops._checks import (
    read_array,
    read_axis,
    read_dims,
    read_flag,
    read_floats,
    read_indices,
    read_integer,
    read_number,
    spread_over_rows,
)
from tilefold.ops._dispatch import Array, op, without_autocast
from tilefold.ops._elementwise import ceil, exp, isnan, minimum, where
from tilefold.ops._reductions import amax, sum
from tilefold.ops._scans import cumsum

#: Weights are integers, so that their sums are exact in any order. The likeliest token has so many
#: bits, or fewer where a row could then add up past 2**62.
_WEIGHT_BITS = 44


def _select(name: str, x: Any, k: Any, dim: Any, descending: bool) -> tuple[Array, Array]:
    x = read_array(name, "x", x)
    (axis,) = read_dims(name, (dim,), x.ndim) or (0,)
    row = x if x.ndim else x[None]
    slots = row.node.dims[axis]
    if name == "topk":
        count, length = read_integer(name, "k", k), row.shape[axis]
        if not 0 <= count <= length:
            raise ValueError(f"{name}: expected k from 0 to {length}, the length, found {count}")
        slots = make_dim(count)
    values, positions = select(row.node, axis, slots, descending=descending)
    results = x.view_as(values), TracedArray(positions)
    if x.ndim:
        return results
    return (x, results[1].reshape(())) if values.shape[0] else results


@op
def topk(x: Array, k: int, dim: int = -1, largest: bool = True) -> tuple[Array, Array]:
    """The `k` largest elements along `dim`, or smallest, in order, and their positions."""
    return _select("topk", x, k, dim, read_flag("topk", "largest", largest))


@op
def sort(x: Array, dim: int = -1, descending: bool = False) -> tuple[Array, Array]:
    """The elements along `dim` in order, and their positions. Equal ones keep their order."""
    return _select("sort", x, None, dim, read_flag("sort", "descending", descending))


class _Rows:
    """Logits, and the arguments that have a value for each of their rows."""

    def __init__(self, name: str, logits: Any) -> None:
        self._name, self.logits = name, read_floats(name, "logits", logits)
        self.axis = read_axis(name, -1, self.logits.ndim)
        self.length = self.logits.shape[-1]
        self.x: Any = self.logits.astype(widen(self.logits.element_type))

    def read(
        self, role: str, value: Any, dtype: DType, expected: str, holds: Callable[[Any], Any]
    ) -> Any:
        """Return it with extent 1 along the row."""
        name = self._name
        if not isinstance(value, TracedArray) and not is_array(value):
            number = (read_number if dtype.is_float else read_integer)(name, role, value)
            if not holds(number):
                raise ValueError(f"{name}: expected {role} {expected}, found {value}")
            return TracedArray(hold_as(number, dtype))
        array = (read_array if dtype.is_float else read_indices)(name, role, value).astype(dtype)
        node = spread_over_rows(name, role, stop_gradient(array.node), self.x.node.dims, self.axis)
        return TracedArray(
            check(node, holds(TracedArray(node)).node, f"{name}: {role} must be {expected}")
        )

    def read_share(self, role: str, value: Any) -> Any:
        return self.read(role, value, float64, "from 0 to 1", lambda p: (p >= 0) & (p <= 1))

    def weigh(self, top: Any, temperature: Any = None) -> Any:
        """Only a probability of 0 gives 0."""
        x = self.x
        shifted = x - top if temperature is None else (x - top) * (1 / temperature)
        bits = _WEIGHT_BITS
        while self.length > 2 ** (62 - bits):
            bits -= 4
        scale = TracedArray(make_scalar(2.0**bits, x.element_type))
        return ceil(where(x == top, 1, exp(shifted)) * scale).astype(int64)

    def keep_leading(self, target: Any, weights: Any = None) -> Any:
        """Return whether each token is among the likeliest, by their count or their share."""
        found = find_cutoff(
            self.logits.node, target.node, None if weights is None else weights.node
        )
        value = TracedArray(convert(found[0], self.x.element_type))
        positions = TracedArray(make_positions(self.x.node.dims, self.axis))
        kept = (self.x > value) | ((self.x == value) & (positions <= TracedArray(found[1])))
        return kept if weights is None else kept | (target >= 1)


@op
@without_autocast
def top_p_mask(logits: Array, p: Any) -> Array:
    """-inf for each logit outside the smallest set of likeliest tokens whose mass reaches `p`."""
    rows = _Rows("top_p_mask", logits)
    share = rows.read_share("p", p)
    if not rows.length:
        return rows.logits
    top = amax(rows.x, -1, keepdim=True)
    kept = rows.keep_leading(share, rows.weigh(top)) | isnan(top)
    return rows.logits.view_as(where(kept, rows.x, -math.inf).node)


@op
@without_autocast
def sample(
    logits: Array, uniform: Any, *, temperature: Any = 1.0, top_k: Any = None, top_p: Any = None
) -> Array:
    """The first kept token of each row whose running probability exceeds `uniform`."""
    rows = _Rows("sample", logits)
    if not rows.length:
        raise ValueError(f"sample: expected logits with at least one token, found {logits.shape}")
    draw = rows.read_share("uniform", uniform)
    heat = rows.read(
        "temperature",
        temperature,
        rows.x.element_type,
        "finite and not negative",
        lambda t: (t >= 0) & (t < math.inf),
    )
    top = amax(rows.x, -1, keepdim=True)
    message = "sample: a row of logits has NaN, or is all -inf"
    top = TracedArray(check(top.node, (top > -math.inf).node, message))
    weights = rows.weigh(top, abs(heat))
    if top_k is not None:
        count = rows.read(
            "top_k",
            top_k,
            int64,
            "from 1 to the number of tokens",
            lambda k: (k >= 1) & (k <= rows.length),
        )
        weights = where(rows.keep_leading(count), weights, 0)
    if top_p is not None:
        weights = where(rows.keep_leading(rows.read_share("top_p", top_p), weights), weights, 0)

    total = sum(weights, -1, keepdim=True)
    # With no heat, the first of the likeliest tokens wins.
    passed = minimum((where(heat == 0, 0, draw) * total.astype(float64)).astype(int64), total - 1)
    return sum(cumsum(weights, -1) <= passed, -1)
