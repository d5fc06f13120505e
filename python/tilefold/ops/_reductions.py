"""The reductions."""

import builtins
import functools
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from tilefold._torch import call_in_graph, is_dtensor, is_dynamo_tracing
from tilefold.ops._checks import read_floats, read_integer
from tilefold.ops._dispatch import Array, dispatch, op
from tilefold.ops._kinds import pool, reduce, spread, take_root
from tilefold.ops._lengths import reduce_with_lengths
from tilefold.ops._outputs import run, run_and_copy, run_pair

Dims: TypeAlias = int | Sequence[int] | None


def _freeze(name: str, dim: Dims) -> Dims:
    """Calls are looked up by their arguments, and `(True,)` equals `(1,)`."""
    if isinstance(dim, tuple | list | range):
        return tuple(n if n.__class__ is int else read_integer(name, "dim", n) for n in dim)
    return dim


def _reduce(name: str, x: Any, dim: Dims, keepdim: bool, dtype: Any, out: Any, lengths: Any) -> Any:
    if dim is not None and dim.__class__ is not int:
        dim = _freeze(name, dim)
    if lengths is not None:
        call = functools.partial(reduce_with_lengths, x, lengths, name, dim, keepdim, 0)
        return run_and_copy(name, call, dtype, out)
    if out is None:
        return dispatch(x, reduce, name, dtype, dim, keepdim)
    return run(x, out, reduce, name, dtype, dim, keepdim)


def _spread(
    name: str, x: Any, dim: Dims, keepdim: bool, dtype: Any, out: Any, correction: int, lengths: Any
) -> Any:
    dims = _freeze(name, dim)
    if lengths is not None:
        call = functools.partial(reduce_with_lengths, x, lengths, name, dims, keepdim, correction)
        return run_and_copy(name, call, dtype, out)
    runner = run_pair if name == "var_mean" else run
    return runner(x, out, spread, name, dtype, dims, keepdim, correction)


def sum(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The sum. Integers and booleans give int64."""
    return _reduce("sum", x, dim, keepdim, dtype, out, lengths)


def mean(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The mean. Integers need a `dtype`."""
    return _reduce("mean", x, dim, keepdim, dtype, out, lengths)


def amax(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The largest element, or NaN if there is one."""
    return _reduce("amax", x, dim, keepdim, dtype, out, lengths)


def amin(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The smallest element, or NaN if there is one."""
    return _reduce("amin", x, dim, keepdim, dtype, out, lengths)


def prod(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The product. Integers and booleans give int64."""
    return _reduce("prod", x, dim, keepdim, dtype, out, lengths)


def l1_norm(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The sum of the magnitudes."""
    return _reduce("l1_norm", x, dim, keepdim, dtype, out, lengths)


def l2_norm(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The square root of the sum of the squares."""
    return _reduce("l2_norm", x, dim, keepdim, dtype, out, lengths)


def sum_square(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The sum of the squares."""
    return _reduce("sum_square", x, dim, keepdim, dtype, out, lengths)


def log_sum(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The logarithm of the sum."""
    return _reduce("log_sum", x, dim, keepdim, dtype, out, lengths)


def logsumexp(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The logarithm of the sum of the exponentials, without overflow."""
    return _reduce("logsumexp", x, dim, keepdim, dtype, out, lengths)


def argmax(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The position of the first largest element, or of the first NaN."""
    return _reduce("argmax", x, dim, keepdim, dtype, out, lengths)


def argmin(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """The position of the first smallest element, or of the first NaN."""
    return _reduce("argmin", x, dim, keepdim, dtype, out, lengths)


def var_mean(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: tuple[Array, Array] | None = None,
    *,
    correction: int = 1,
    lengths: Array | None = None,
) -> tuple[Array, Array]:
    """The variance, which divides by the count less `correction`, and the mean."""
    results: tuple[Array, Array] = _spread(
        "var_mean", x, dim, keepdim, dtype, out, correction, lengths
    )
    return results


def var(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    correction: int = 1,
    lengths: Array | None = None,
) -> Array:
    """The variance, which divides by the count less `correction`."""
    return _spread("var", x, dim, keepdim, dtype, out, correction, lengths)


def std(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    correction: int = 1,
    lengths: Array | None = None,
) -> Array:
    """The square root of the variance."""
    return _spread("std", x, dim, keepdim, dtype, out, correction, lengths)


def any(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """Whether some element is not 0."""
    return _reduce("any", x, dim, keepdim, dtype, out, lengths)


def all(
    x: Array,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
    out: Array | None = None,
    *,
    lengths: Array | None = None,
) -> Array:
    """Whether no element is 0."""
    return _reduce("all", x, dim, keepdim, dtype, out, lengths)


@op
def _add_squares(x: Array, total: Array | float, is_last: bool) -> Array:
    dtype = read_floats("global_norm", "arrays", x).element_type
    total = total + sum_square(x, dtype=dtype if dtype.bits >= 32 else "float32")
    return total.view_as(take_root(total.node)) if is_last else total


def _find_sharded_norm(arrays: list[Array]) -> Array:
    if is_dynamo_tracing():
        return call_in_graph(_find_sharded_norm, arrays)
    from tilefold.distributed._dtensors import find_global_norm

    return find_global_norm(arrays)


def global_norm(arrays: Iterable[Array]) -> Array:
    """The square root of the sum of the squares of all the arrays, in float32 or float64."""
    if not isinstance(arrays, Iterable) or hasattr(arrays, "shape"):
        raise TypeError(f"global_norm: expected several arrays, found {type(arrays).__name__}")
    if not (arrays := list(arrays)):
        raise ValueError("global_norm: expected at least one array")
    if builtins.any(map(is_dtensor, arrays)):
        return _find_sharded_norm(arrays)
    # A call for each array lets any list share a few kernels.
    total = 0.0
    for count, x in enumerate(arrays, 1):
        total = _add_squares(x, total, count == len(arrays))
    return total


def global_avg_pool(x: Array, out: Array | None = None) -> Array:
    """The mean of each channel, from shape (N, C, ...) to (N, C, 1, ...)."""
    return run(x, out, pool, "global_avg_pool", None)


def global_max_pool(x: Array, out: Array | None = None) -> Array:
    """The largest element of each channel, from shape (N, C, ...) to (N, C, 1, ...)."""
    return run(x, out, pool, "global_max_pool", None)
