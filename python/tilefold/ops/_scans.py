"""The scans."""

import functools
from typing import Any

from tilefold.ops._checks import read_array, read_axis, read_offsets
from tilefold.ops._dispatch import Array, op
from tilefold.ops._kinds import accumulate, accumulate_extremes
from tilefold.ops._outputs import run, run_and_copy, run_pair


@op
def _scan_segments(
    x: Array, offsets: Array, name: str, dim: Any, reverse: Any, exclusive: Any, dtype: Any
) -> list[Array]:
    axis = read_axis(name, dim, read_array(name, "x", x).ndim)
    formula = accumulate_extremes if name in ("cummax", "cummin") else accumulate
    return formula(x, name, dtype, axis, reverse, exclusive, read_offsets(name, offsets))


def _scan(
    name: str, x: Any, dim: int, reverse: bool, exclusive: bool, dtype: Any, out: Any, offsets: Any
) -> Any:
    if offsets is None:
        return run(x, out, accumulate, name, dtype, dim, reverse, exclusive)
    call = functools.partial(_scan_segments, x, offsets, name, dim, reverse, exclusive)
    return run_and_copy(name, call, dtype, out)


def _scan_extremes(
    name: str, x: Any, dim: int, reverse: bool, exclusive: bool, dtype: Any, out: Any, offsets: Any
) -> tuple[Array, Array]:
    if offsets is None:
        return run_pair(x, out, accumulate_extremes, name, dtype, dim, reverse, exclusive)
    values, positions = _scan(name, x, dim, reverse, exclusive, dtype, out, offsets)
    return values, positions


def cumsum(
    x: Array,
    dim: int = -1,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    offsets: Array | None = None,
) -> Array:
    """The running sum. Integers and booleans give int64."""
    return _scan("cumsum", x, dim, reverse, exclusive, dtype, out, offsets)


def cumprod(
    x: Array,
    dim: int = -1,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    offsets: Array | None = None,
) -> Array:
    """The running product. Integers and booleans give int64."""
    return _scan("cumprod", x, dim, reverse, exclusive, dtype, out, offsets)


def logcumsumexp(
    x: Array,
    dim: int = -1,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    offsets: Array | None = None,
) -> Array:
    """The logarithm of the running sum of the exponentials, without overflow."""
    return _scan("logcumsumexp", x, dim, reverse, exclusive, dtype, out, offsets)


def cummax(
    x: Array,
    dim: int = -1,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: Any = None,
    out: tuple[Array, Array] | None = None,
    *,
    offsets: Array | None = None,
) -> tuple[Array, Array]:
    """The largest element so far, and its position: the latest among ties, or the latest NaN's."""
    return _scan_extremes("cummax", x, dim, reverse, exclusive, dtype, out, offsets)


def cummin(
    x: Array,
    dim: int = -1,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: Any = None,
    out: tuple[Array, Array] | None = None,
    *,
    offsets: Array | None = None,
) -> tuple[Array, Array]:
    """The smallest element so far, and its position: the latest among ties, or the latest NaN's."""
    return _scan_extremes("cummin", x, dim, reverse, exclusive, dtype, out, offsets)
