"""What the operators of Inductor's graphs compute, as formulas.

Each takes the type of its result, and then the operator's arguments. The caller rounds the result
to that type, as eager PyTorch does, so no value depends on where a region ends.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from tilefold import ops
from tilefold.formula import TracedArray
from tilefold.formula._array import Rule, apply, hold_as, promote
from tilefold.formula._extents import broadcast_dims, make_dim
from tilefold.formula._graph import broadcast, make_map, make_positions
from tilefold.language._dtypes import DType, widen
from tilefold.ops._manipulation import check_indices, pick
from tilefold.torch.compiler import _scans

Translation = Callable[..., Any]

GETITEM = "getitem"
ASSOCIATIVE_SCAN = "associative_scan"


def _untyped(function: Any) -> Translation:
    return lambda dtype, *args, **kwargs: function(*args, **kwargs)


def _as_type(x: Any, dtype: DType) -> Any:
    """An array in the type of a computation, where a number may be given too."""
    if not isinstance(x, TracedArray) or (x.element_type.is_float and dtype.is_float and x.ndim):
        return x
    return x.astype(widen(dtype))


def _typed(function: Any) -> Translation:
    return lambda dtype, *args: function(*(_as_type(each, dtype) for each in args))


def _make_constant(dtype: DType, number: Any) -> TracedArray:
    return TracedArray(hold_as(number, widen(dtype)), dtype)


# Element-wise


def _add_scaled(combine: Callable[[Any, Any], Any]) -> Translation:
    def translate(dtype: DType, a: Any, b: Any, alpha: Any = 1) -> Any:
        a, b = _as_type(a, dtype), _as_type(b, dtype)
        return combine(a, b if alpha == 1 else ops.multiply(b, alpha))

    return translate


def _is_sigmoid_divisor(x: TracedArray) -> bool:
    node = x.node
    return node.detail == "arith.addf" and [each.detail for each in node.operands] == [
        "math.exp",
        1,
    ]


def _divide(dtype: DType, a: Any, b: Any, rounding_mode: str | None = None) -> Any:
    a, b = _as_type(a, dtype), _as_type(b, dtype)
    if rounding_mode == "floor":
        return ops.floor_divide(a, b)
    if rounding_mode == "trunc":
        return ops.trunc(ops.divide(a, b))
    is_sigmoid = isinstance(b, TracedArray) and _is_sigmoid_divisor(b)
    return ops.multiply(a, 1 / b) if is_sigmoid else ops.divide(a, b)


def _compare(function: Callable[[Any, Any], Any]) -> Translation:
    """PyTorch first rounds or wraps both operands to their common type."""

    def translate(_: DType, *operands: Any) -> Any:
        nodes, common = promote(Rule.WRAPPING, operands)
        return function(*(TracedArray(each).astype(common) for each in nodes))

    return translate


def _convert(dtype: DType, x: Any, /, *_: Any, **__: Any) -> Any:
    """A float that a narrow integer cannot hold wraps, as it does in PyTorch."""
    wraps = x.element_type.is_float and dtype.kind in ("int", "uint") and dtype.bits < 32
    return x.astype("int64") if wraps else x


def _sign(dtype: DType, x: Any) -> Any:
    return x if dtype == "bool" else ops.where(x > 0, 1, ops.where(x < 0, -1, 0))


def _fma(*values: Any) -> Any:
    return apply(Rule.FLOAT, functools.partial(make_map, "math.fma"), *values)


_RENAMED = {
    "neg": ops.negative,
    "mul": ops.multiply,
    "bitwise_not": ops.bitwise_invert,
    "relu": lambda x: ops.maximum(x, False),
    "clamp_min": ops.maximum,
    "clamp_max": ops.minimum,
    "pow": ops.pow,
}
_SAME_NAME = """abs acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_or bitwise_xor ceil
    copysign cos cosh erf exp exp2 expm1 floor hypot log log10 log1p log2 maximum minimum reciprocal
    remainder round rsqrt sigmoid sin sinh sqrt tan tanh trunc"""
_TESTS = "isinf isnan logical_and logical_not logical_or logical_xor signbit"
_COMPARISONS = {
    "eq": ops.equal,
    "ne": ops.not_equal,
    "lt": ops.less,
    "le": ops.less_equal,
    "gt": ops.greater,
    "ge": ops.greater_equal,
}

#: By the name of the operator, for all its overloads.
ELEMENTWISE: dict[str, Translation] = {
    **{f"aten.{name}": _typed(getattr(ops, name)) for name in _SAME_NAME.split()},
    **{f"aten.{name}": _typed(function) for name, function in _RENAMED.items()},
    **{f"aten.{name}": _untyped(getattr(ops, name)) for name in _TESTS.split()},
    **{f"aten.{name}": _compare(function) for name, function in _COMPARISONS.items()},
    "aten.add": _add_scaled(ops.add),
    "aten.sub": _add_scaled(ops.subtract),
    "aten.div": _divide,
    "aten.true_divide": _divide,
    "aten.sign": _sign,
    "aten.where": lambda t, holds, a, b: ops.where(holds, _as_type(a, t), _as_type(b, t)),
    "aten.clone": _convert,
    "prims.convert_element_type": _convert,
    "prims.fma": _typed(_fma),
}


# Constants and gathers


def _expand(x: TracedArray, sizes: Sequence[int]) -> TracedArray:
    shape = [x.shape[at - len(sizes)] if size == -1 else size for at, size in enumerate(sizes)]
    dims = broadcast_dims([x.node.dims, [make_dim(size) for size in shape]])
    return x.view_as(broadcast(x.node, dims))


def _iota(dtype: DType, length: int, /, *, start: int, step: int, **_: Any) -> Any:
    positions = TracedArray(make_positions([make_dim(length)], 0))
    return positions if (start, step) == (0, 1) else positions * step + start


def _crop(x: Any, dim: int, shape: Sequence[int]) -> Any:
    return x[tuple(slice(None) if at == dim else slice(n) for at, n in enumerate(shape))]


def _gather(_: DType, x: Any, dim: int, index: Any, sparse_grad: bool = False) -> Any:
    dim %= x.ndim
    index = check_indices(index.astype("int64"), x.shape[dim], "gather: an index")
    return pick(_crop(x, dim, index.shape), dim, index)


def _scatter_once(combine: Callable[[Any, Any], Any]) -> Translation:
    """There is one index for each row."""

    def translate(dtype: DType, x: Any, dim: int, index: Any, source: Any) -> Any:
        dim %= x.ndim
        index = check_indices(index.astype("int64"), x.shape[dim], "scatter: an index")
        is_chosen = TracedArray(make_positions(x.node.dims, dim)) == index
        source = source if isinstance(source, TracedArray) else _make_constant(dtype, source)
        return ops.where(is_chosen, combine(x, source), x)

    return translate


def _choose_halves(is_second: bool, chosen: Any, others: Any) -> Any:
    """The arrays broadcast to (..., 2, half a row). Unlike a gather, this keeps loads wide."""
    halves = TracedArray(make_positions([make_dim(2), ()], 0))
    joined = ops.where(halves == int(is_second), chosen, others)
    return joined.reshape([*joined.shape[:-2], -1])


def _join_halves(dtype: DType, halves: Sequence[Any], dim: int = 0) -> Any:
    return _choose_halves(False, *(each.astype(dtype)[..., None, :] for each in halves))


def _replace_half(dtype: DType, x: Any, half: Any, dim: int, start: int, *_: Any) -> Any:
    halves = x.reshape([*x.shape[:-1], 2, -1])
    return _choose_halves(start > 0, half.astype(dtype)[..., None, :], halves)


#: These four tables are by the name of the overload.
JOININGS: dict[str, Translation] = {
    "aten.cat.default": _join_halves,
    "aten.slice_scatter.default": _replace_half,
}
OTHERS: dict[str, Translation] = {
    **JOININGS,
    "aten.full.default": lambda t, sizes, x, **_: _expand(_make_constant(t, x), sizes),
    "aten.scalar_tensor.default": lambda t, x, **_: _make_constant(t, x),
    "prims.iota.default": _iota,
    # It is always a region's result, whose last columns the launch leaves out.
    "aten.constant_pad_nd.default": lambda _, x, *__: x,
    "aten.gather.default": _gather,
    "aten.scatter.src": _scatter_once(lambda old, new: new),
    "aten.scatter.value": _scatter_once(lambda old, new: new),
    "aten.scatter_add.default": _scatter_once(ops.add),
}


# Views


def _index(x: Any, dim: int, key: int | slice) -> Any:
    return x[(slice(None),) * (dim % x.ndim) + (key,)]


def _slice(x: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Any:
    return _index(x, dim, slice(start, end, step))


def _split(x: Any, sizes: int | Sequence[int], dim: int = 0) -> list[Any]:
    sizes = [sizes] * -(-x.shape[dim] // sizes) if isinstance(sizes, int) else sizes
    return [_slice(x, dim, sum(sizes[:at]), sum(sizes[: at + 1])) for at in range(len(sizes))]


def _squeeze(x: Any, dim: int | Sequence[int] | None = None) -> Any:
    dims = range(x.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    dropped = {each % max(x.ndim, 1) for each in dims}
    return x.reshape([n for at, n in enumerate(x.shape) if n != 1 or at not in dropped])


VIEWS: dict[str, Translation] = {
    name: _untyped(function)
    for name, function in {
        "aten.alias.default": lambda x: x,
        "aten.view.default": lambda x, shape: x.reshape(shape),
        "aten.reshape.default": lambda x, shape: x.reshape(shape),
        "aten.as_strided.default": lambda x, shape, *_: x.reshape(shape),
        "aten.permute.default": lambda x, order: x.transpose(order) if order else x,
        "aten.expand.default": lambda x, sizes, implicit=False: _expand(x, sizes),
        "aten.unsqueeze.default": ops.expand_dims,
        "aten.squeeze.default": _squeeze,
        "aten.squeeze.dim": _squeeze,
        "aten.squeeze.dims": _squeeze,
        "aten.select.int": _index,
        "aten.slice.Tensor": _slice,
        "aten.split.Tensor": _split,
        "aten.split_with_sizes.default": _split,
    }.items()
}


# Reductions and scans


def _widen_for(x: Any, dtype: DType) -> Any:
    """PyTorch converts the elements, and then accumulates narrow floats in float32."""
    return _convert(dtype, x).astype(dtype).astype(widen(dtype))


def _accumulating(function: Callable[..., Any]) -> Translation:
    def translate(result: DType, x: Any, dim: Any = None, keepdim: bool = False, **_: Any) -> Any:
        if result == "bool":
            return (ops.all if function is ops.prod else ops.any)(x, dim, keepdim)
        return function(_widen_for(x, result), dim, keepdim)

    return translate


def _scanning(function: Callable[..., Any]) -> Translation:
    return lambda result, x, dim, **_: function(_widen_for(x, result), dim)


def _selecting(*functions: Callable[..., Any]) -> Translation:
    def translate(_: DType, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
        results = [function(x, dim, keepdim) for function in functions]
        return results if len(results) > 1 else results[0]

    return translate


def _any(_: DType, x: Any, dim: Sequence[int] | None = None, keepdim: bool = False) -> Any:
    """Unlike the others, it reduces nothing for an empty list."""
    return x != 0 if dim is not None and not dim else ops.any(x, dim, keepdim)


def _var_mean(
    _: DType, x: Any, dim: Any = None, *, correction: float | None = None, keepdim: bool = False
) -> Any:
    x = x.astype(widen(x.element_type))
    dims = [at % max(x.ndim, 1) for at in dim] if dim and x.ndim else range(x.ndim)
    count = float(math.prod(x.shape[at] for at in dims))
    variance, mean = ops.var_mean(x, dim, keepdim, correction=0)
    freedom = max(count - (1 if correction is None else correction), 0.0)
    return [variance if freedom == count else variance * count / freedom, mean]


def _prepare_softmax(_: DType, x: Any, dim: int) -> list[Any]:
    x = x.astype(widen(x.element_type))
    largest = ops.amax(x, dim, keepdim=True)
    return [largest, ops.sum(ops.exp(x - largest), dim, keepdim=True)]


REDUCTIONS: dict[str, Translation] = {
    **dict.fromkeys(["aten.sum.default", "aten.sum.dim_IntList"], _accumulating(ops.sum)),
    **dict.fromkeys(["aten.mean.default", "aten.mean.dim"], _accumulating(ops.mean)),
    **dict.fromkeys(["aten.prod.default", "aten.prod.dim_int"], _accumulating(ops.prod)),
    **dict.fromkeys(["aten.amax.default", "aten.max.default"], _selecting(ops.amax)),
    **dict.fromkeys(["aten.amin.default", "aten.min.default"], _selecting(ops.amin)),
    **dict.fromkeys(["aten.any.default", "aten.any.dim"], _selecting(ops.any)),
    "aten.any.dims": _any,
    "prims.sum.default": _accumulating(ops.sum),
    "aten.argmax.default": _selecting(ops.argmax),
    "aten.argmin.default": _selecting(ops.argmin),
    "aten.max.dim": _selecting(ops.amax, ops.argmax),
    "aten.min.dim": _selecting(ops.amin, ops.argmin),
    "aten.var_mean.correction": _var_mean,
    "aten.var.correction": lambda *args, **kwargs: _var_mean(*args, **kwargs)[0],
    "prims.var.default": lambda t, x, dims, correction=1: _var_mean(
        t, x, dims, correction=correction
    )[0],
    "prims.prepare_softmax_online.default": _prepare_softmax,
    "aten.cumsum.default": _scanning(ops.cumsum),
    "aten.cumprod.default": _scanning(ops.cumprod),
    "aten.logcumsumexp.default": _scanning(ops.logcumsumexp),
    "aten.cummax.default": _untyped(ops.cummax),
    "aten.cummin.default": _untyped(ops.cummin),
    "aten.topk.default": lambda _, x, k, dim=-1, largest=True, sorted=True: ops.topk(
        x, k, dim, largest
    ),
    "aten.sort.default": _untyped(ops.sort),
    "aten.sort.stable": lambda _, x, *, stable, **options: ops.sort(x, **options),
    "aten.segment_reduce.default": _scans.segment_reduce,
    "aten._segment_reduce_backward.default": _scans.segment_reduce_backward,
    ASSOCIATIVE_SCAN: _scans.associative_scan,
}


def find_translation(name: str) -> Translation | None:
    """`name` is that of an overload, such as "aten.add.Tensor"."""
    if name == GETITEM:
        return _untyped(operator.getitem)
    exact = (table[name] for table in (OTHERS, VIEWS, REDUCTIONS) if name in table)
    return next(exact, None) or ELEMENTWISE.get(name.rpartition(".")[0])
