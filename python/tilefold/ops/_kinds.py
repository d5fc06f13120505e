"""The formulas of the reductions and scans: each is one kind of `tile.fold` or `tile.prefix`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tilefold.formula import TracedArray
from tilefold.formula._arithmetic import absolute, convert
from tilefold.formula._array import autocast
from tilefold.formula._folds import fold, fold_segments, scan
from tilefold.formula._graph import Node, make_positions, with_rule
from tilefold.formula._libraries import is_float, read_dtype
from tilefold.formula._segments import Segments
from tilefold.language._dtypes import DType, boolean, int64, widen
from tilefold.ops._checks import choose_float_dtype, read_correction, read_dims, read_flag
from tilefold.ops._elementwise import sqrt, where


def _keep(op: str, source: str, requested: Any) -> str:
    return source if requested is None else read_dtype(requested)


def _widen_integers(op: str, source: str, requested: Any) -> str:
    return _keep(op, source if is_float(source) or source == "uint64" else "int64", requested)


def _integers_to_float(op: str, source: str, requested: Any) -> str:
    return choose_float_dtype(op, source if is_float(source) else "float32", requested)


def _truth(op: str, source: str, requested: Any) -> str:
    return _keep(op, "bool", requested)


def _position(op: str, source: str, requested: Any) -> str:
    dtype = _keep(op, "int64", requested)
    if "int" not in dtype:
        raise TypeError(f"{op}: expected an integer type for positions, found {dtype}")
    return dtype


class _Kind(NamedTuple):
    name: str
    #: Gives the result's type from the op's name, the input's type and the `dtype` argument.
    choose_dtype: Callable[[str, str, Any], str]
    #: Whether it picks one element. Then there must be one, and NaN wins.
    selects: bool = False


_KINDS = {
    "sum": _Kind("sum", _widen_integers),
    "mean": _Kind("mean", choose_float_dtype),
    "amax": _Kind("max", _keep, selects=True),
    "amin": _Kind("min", _keep, selects=True),
    "prod": _Kind("prod", _widen_integers),
    "l1_norm": _Kind("abssum", _widen_integers),
    "l2_norm": _Kind("l2", _integers_to_float),
    "sum_square": _Kind("sumsquare", _widen_integers),
    "log_sum": _Kind("logsum", _integers_to_float),
    "logsumexp": _Kind("logsumexp", _integers_to_float),
    "argmax": _Kind("argmax", _position, selects=True),
    "argmin": _Kind("argmin", _position, selects=True),
    "any": _Kind("any", _truth),
    "all": _Kind("all", _truth),
    "global_avg_pool": _Kind("mean", choose_float_dtype),
    "global_max_pool": _Kind("max", _keep, selects=True),
    "cumsum": _Kind("sum", _widen_integers),
    "cumprod": _Kind("prod", _widen_integers),
    "cummax": _Kind("max", _keep, selects=True),
    "cummin": _Kind("min", _keep, selects=True),
    "logcumsumexp": _Kind("logsumexp", _integers_to_float),
}


_SPREADS = ("var", "std", "var_mean")
#: The names of the ops that reduce along any dimensions.
REDUCTIONS = (*(name for name in _KINDS if "cum" not in name and "pool" not in name), *_SPREADS)


def choose_dtype(name: str, x: TracedArray, requested: Any) -> DType:
    return DType(_KINDS[name].choose_dtype(name, str(x.element_type), requested))


class _Operands(NamedTuple):
    source: Node
    #: The type of the dialect's result, which is then converted to that of the op's.
    combined: DType
    dtype: DType
    attributes: tuple[str, ...]

    def finish(self, result: Node) -> TracedArray:
        is_exact = result.dtype is self.dtype
        return TracedArray(result if is_exact else convert(result, widen(self.dtype)), self.dtype)


def _choose_operands(x: TracedArray, name: str, requested: Any) -> _Operands:
    (x,) = autocast(name, x)
    kind, source = _KINDS[name], x.node
    dtype = choose_dtype(name, x, requested)
    attributes = ("nan_propagate",) if kind.selects and source.dtype.is_float else ()
    if kind.name in ("max", "min"):
        # Elements are compared as they are, and only the result is converted.
        return _Operands(source, source.dtype, dtype, attributes)
    if kind.choose_dtype is _truth:
        return _Operands(convert(source, boolean), boolean, dtype, ())
    if source.dtype.is_float and not dtype.is_float and not kind.selects:
        # Each element is truncated, not the result. That saturates, so a magnitude comes first.
        source = convert(absolute(source) if kind.name == "abssum" else source, dtype)
    return _Operands(source, widen(dtype), dtype, attributes)


def _read_reduced_dims(x: TracedArray, name: str, dim: Any) -> tuple[int, ...]:
    given = dim if isinstance(dim, tuple) else () if dim is None else (dim,)
    return read_dims(name, given, x.ndim) or tuple(range(x.ndim))


def _check_positions(name: str, dtype: DType, length: int) -> None:
    is_narrow = _KINDS[name].choose_dtype is _position and dtype.bits < 64
    if is_narrow and length - 1 > np.iinfo(str(dtype)).max:
        raise ValueError(f"{name}: {dtype} cannot hold the positions of {length} elements")


def reduce(x: TracedArray, name: str, dtype: Any, dim: Any, keepdim: Any) -> list[TracedArray]:
    kind, dims = _KINDS[name], _read_reduced_dims(x, name, dim)
    source, combined, dtype, attributes = operands = _choose_operands(x, name, dtype)
    length = math.prod(x.shape[each] for each in dims)
    if kind.selects and length == 0:
        raise ValueError(f"{name}: there is no element along dim {list(dims)} of shape {x.shape}")
    _check_positions(name, dtype, length)
    keepdim = read_flag(name, "keepdim", keepdim)
    (result,) = fold(source, kind.name, dims, combined, keepdim=keepdim, attributes=attributes)
    return [operands.finish(result)]


def pool(x: TracedArray, name: str, dtype: Any) -> list[TracedArray]:
    if x.ndim < 3:
        raise ValueError(f"{name}: expected shape (N, C, ...) of rank 3 or more, found {x.shape}")
    return reduce(x, name, dtype, tuple(range(2, x.ndim)), keepdim=True)


def take_root(squares: Node) -> Node:
    """The square root of a sum of squares. As a norm's, its gradient is 0 at 0."""
    return with_rule(sqrt(TracedArray(squares)).node, ("norm",), squares)


def _take_moments(
    x: TracedArray, name: str, requested: Any, correction: Any, run: Callable[..., list[Node]]
) -> list[TracedArray]:
    """`run` takes a type and attributes, and gives the two results of `welford`."""
    attributes = [f"correction = {read_correction(name, correction)}"]
    dtype = DType(choose_float_dtype(name, str(x.element_type), requested))
    # A variance may overflow a type that its root fits.
    combined = x.node.dtype if name == "std" and x.node.dtype == "float64" else widen(dtype)
    results = run(combined, attributes)
    if name == "std":
        return [TracedArray(convert(take_root(results[1]), widen(dtype)), dtype)]
    mean, variance = (TracedArray(each, dtype) for each in results)
    return [variance] if name == "var" else [variance, mean]


def spread(
    x: TracedArray, name: str, requested: Any, dim: Any, keepdim: Any, correction: Any
) -> list[TracedArray]:
    """`var_mean`, `var` and `std`."""
    dims, keepdim = _read_reduced_dims(x, name, dim), read_flag(name, "keepdim", keepdim)

    def run(dtype: DType, attributes: list[str]) -> list[Node]:
        return fold(x.node, "welford", dims, dtype, keepdim=keepdim, count=2, attributes=attributes)

    return _take_moments(x, name, requested, correction, run)


def reduce_segments(
    x: TracedArray, segments: Segments, name: str, requested: Any, correction: Any
) -> list[TracedArray]:
    def run(dtype: DType, attributes: list[str]) -> list[Node]:
        return fold_segments([x.node], segments, "welford", [dtype] * 2, attributes)

    if name in _SPREADS:
        return _take_moments(x, name, requested, correction, run)
    source, combined, dtype, attributes = operands = _choose_operands(x, name, requested)
    _check_positions(name, dtype, x.shape[segments.axis])
    (result,) = fold_segments([source], segments, _KINDS[name].name, [combined], attributes)
    return [operands.finish(result)]


def accumulate(
    x: TracedArray,
    name: str,
    dtype: Any,
    dim: Any,
    reverse: Any,
    exclusive: Any,
    offsets: Node | None = None,
) -> list[TracedArray]:
    dims, flags = read_dims(name, (dim,), x.ndim), {"exclusive": exclusive, "reverse": reverse}
    keywords = [word for word, flag in flags.items() if read_flag(name, word, flag)]
    source, combined, _, attributes = operands = _choose_operands(x, name, dtype)
    result = scan(source, _KINDS[name].name, dims, combined, keywords, attributes, offsets)
    return [operands.finish(result)]


def accumulate_extremes(
    x: TracedArray,
    name: str,
    dtype: Any,
    dim: Any,
    reverse: Any,
    exclusive: Any,
    offsets: Node | None = None,
) -> list[TracedArray]:
    """The kinds that give positions keep the first among ties, and PyTorch keeps the latest."""

    def run(y: TracedArray, kind: str, result: Any, skips_own: Any = exclusive) -> TracedArray:
        return accumulate(y, kind, result, dim, reverse, skips_own, offsets)[0]

    values = run(x, name, dtype)
    so_far = values if dtype is None and not exclusive else run(x, name, None, skips_own=False)
    row = x if x.ndim else x[None]
    positions = TracedArray(make_positions(row.node.dims, dim % row.ndim))
    is_record = (x == so_far) | (x != x)
    if reverse:
        # As unsigned, -1 is the highest position, and the lowest of none.
        latest = run(where(is_record, positions, -1).astype("uint64"), "cummin", int64)
    else:
        latest = run(where(is_record, positions + 1, 0).astype("uint64"), "cummax", int64) - 1
    if x.ndim and x.element_type.is_float:
        values = values.view_as(with_rule(values.node, ("pick", dim % x.ndim), x.node, latest.node))
    return [values, latest.reshape(x.shape)]
