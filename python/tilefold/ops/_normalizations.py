"""The softmaxes and the norms."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from tilefold.formula import TracedArray
from tilefold.formula._arithmetic import convert
from tilefold.formula._array import Rule, apply, autocast
from tilefold.formula._folds import fold
from tilefold.formula._graph import make_literal, make_map, make_scalar, stop_gradient, with_rule
from tilefold.formula._libraries import ArrayType, read_dtype
from tilefold.formula._plan import Call, Plan, make_plan
from tilefold.formula._views import gather
from tilefold.language._dtypes import DType, float32, float64, int64, widen
from tilefold.ops._checks import (
    choose_float_dtype,
    read_array,
    read_axis,
    read_dims,
    read_floats,
    read_integer,
    read_number,
)
from tilefold.ops._dispatch import Array, dispatch, find_call, op
from tilefold.ops._elementwise import exp, log, rsqrt
from tilefold.ops._lengths import fill_rest, read_lengths


def _hold_in(x: TracedArray, dtype: DType) -> TracedArray:
    """Give a value the result's type. Unlike `astype`, this leaves a narrow float unrounded."""
    return TracedArray(convert(x.node, widen(dtype)), dtype)


def _reduce(x: TracedArray, kind: str, dims: Sequence[int]) -> TracedArray:
    return TracedArray(fold(x.node, kind, dims, x.element_type, keepdim=True)[0])


def _count(x: TracedArray, dims: Sequence[int]) -> TracedArray:
    """A plain number could equal one that this code spells, and be compiled in."""
    count = math.prod(x.shape[dim] for dim in dims)
    return TracedArray(make_scalar(count, widen(x.element_type)))


def _as_normalized(unit: Array, x: Array, scale: Array, dims: Sequence[int], rule: str) -> Array:
    """The gradient of a norm is short in terms of its result and its scale."""
    return TracedArray(with_rule(unit.node, (rule, *dims), x.node, scale.node))


def _softmax(x: TracedArray, name: str, requested: Any, dim: Any) -> list[TracedArray]:
    dims, (x,) = read_dims(name, (dim,), x.ndim), autocast(name, x)
    dtype = DType(choose_float_dtype(name, str(x.element_type), requested))
    x = x.astype(float64 if float64 in (x.element_type, dtype) else float32)
    # Subtracting the logsumexp alone would lose the sum beside a large maximum.
    shifted = x - TracedArray(stop_gradient(_reduce(x, "max", dims).node))
    weights = exp(shifted)
    total = _reduce(weights, "sum", dims)
    if name == "log_softmax":
        return [_hold_in(shifted - log(total), dtype)]
    shares = with_rule((weights * (1 / total)).node, (name, *dims), x.node)
    return [_hold_in(TracedArray(shares), dtype)]


@op
def _softmax_with_lengths(x: Array, lengths: Array, name: str, dim: Any, dtype: Any) -> Array:
    x = read_array(name, "x", x)
    choose_float_dtype(name, str(x.element_type), dtype)
    _, mask = read_lengths(name, x, lengths, read_axis(name, dim, x.ndim))
    x = x if x.element_type.is_float else x.astype(widen(DType(read_dtype(dtype))))
    (y,) = _softmax(fill_rest(x, mask, -math.inf), name, dtype, dim)
    return fill_rest(y, mask, 0 if name == "softmax" else -math.inf)


def softmax(x: Array, dim: int = -1, dtype: Any = None, *, lengths: Array | None = None) -> Array:
    """The exponentials along `dim`, scaled to add up to 1."""
    if lengths is not None:
        return _softmax_with_lengths(x, lengths, "softmax", dim, dtype)
    return dispatch(x, _softmax, "softmax", dtype, dim)


def log_softmax(
    x: Array, dim: int = -1, dtype: Any = None, *, lengths: Array | None = None
) -> Array:
    """The logarithm of the softmax, which stays finite where the softmax underflows."""
    if lengths is not None:
        return _softmax_with_lengths(x, lengths, "log_softmax", dim, dtype)
    return dispatch(x, _softmax, "log_softmax", dtype, dim)


def _standardize(x: TracedArray, dims: Sequence[int], eps: float) -> Array:
    """Return `(x - mean) / sqrt(variance + eps)`, in float32 or float64."""
    count, has_spare_bits = _count(x, dims), x.element_type.bits < 32
    dtype, first = widen(x.element_type), x.node
    # A plain sum would round or overflow, and equal elements would deviate from their own mean.
    for dim in dims:
        first = gather(first, dim, make_literal(0, int64))
    x, pivot = x.astype(dtype), TracedArray(first).astype(dtype)
    distances = x - pivot
    offset = _reduce(distances, "sum", dims) / count
    if has_spare_bits:
        centred = distances - offset
        scale = rsqrt(_reduce(centred, "sumsquare", dims) / count + eps)
        return _as_normalized(centred * scale, x, scale, dims, "standardize")

    # The mean has no more bits than an element, so the deviations add up to what it missed.
    centred = x - (pivot + offset)
    missed = _reduce(centred, "sum", dims) / count
    variance = abs(_reduce(centred, "sumsquare", dims) / count - missed * missed)
    scale = rsqrt(variance + eps)
    return _as_normalized((centred - missed) * scale, x, scale, dims, "standardize")


def _divide_by_rms(x: TracedArray, dims: Sequence[int], eps: float) -> Array:
    x, count = x.astype(widen(x.element_type)), _count(x, dims)
    scale = rsqrt(_reduce(x, "sumsquare", dims) / count + eps)
    return _as_normalized(x * scale, x, scale, dims, "divide_by_rms")


def _scale_and_shift(unit: TracedArray, weight: Array | None, bias: Array | None) -> Array:
    weight, bias = (None if x is None else x.astype(unit.element_type) for x in (weight, bias))
    if weight is None:
        return unit if bias is None else unit + bias
    if bias is None:
        return unit * weight
    return apply(Rule.FLOAT, lambda *nodes: make_map("math.fma", *nodes), unit, weight, bias)


def _read_norm(
    name: str, x: Any, weight: Any, bias: Any, residual: Any
) -> tuple[TracedArray, range]:
    """Return what is normalised, and the dimensions that make a row."""
    x = read_floats(name, "x", x)
    given = {"weight": weight, "bias": bias}
    vectors = [read_floats(name, role, each) for role, each in given.items() if each is not None]
    if not x.shape:
        raise ValueError(f"{name}: expected an array of rank 1 or more, found rank 0")
    count = max(vectors[0].ndim, 1) if vectors else 1
    for vector in vectors:
        if vector.shape != x.shape[-count:]:
            raise ValueError(
                f"{name}: expected a weight or bias of shape {x.shape[-count:]}, as the input's "
                f"{x.shape} ends, found {vector.shape}"
            )
    if residual is not None and read_floats(name, "residual", residual).shape != x.shape:
        raise ValueError(f"{name}: expected a residual of shape {x.shape}, found {residual.shape}")
    return x if residual is None else x + residual, range(x.ndim - count, x.ndim)


def _normalize(
    name: str, eps: Any, x: Array, weight: Any = None, bias: Any = None, residual: Any = None
) -> list[TracedArray]:
    total, dims = _read_norm(name, x, weight, bias, residual)
    standardize = _standardize if name == "layer_norm" else _divide_by_rms
    unit = standardize(total, dims, read_number(name, "eps", eps))
    y = _hold_in(_scale_and_shift(unit, weight, bias), autocast(name, x)[0].element_type)
    return [y] if residual is None else [y, total]


def _prepare_norm(types: list[ArrayType | None], name: str, eps: Any) -> Call:
    """The call takes every array, or None for one that is left out."""
    roles = list(itertools.compress(["x", "weight", "bias", "residual"], types))

    def formula(arrays: list[TracedArray]) -> list[TracedArray]:
        return _normalize(name, eps, **dict(zip(roles, arrays, strict=True)))

    plan = make_plan(name, formula, list(filter(None, types)), roles, lambda: {"eps": eps})
    given = [at for at, each in enumerate(types) if each]
    if (
        "residual" not in roles
        and isinstance(plan, Plan)
        and plan.is_direct
        and plan.launch
        and plan.launch.scalars
    ):
        kernel, scalars = plan.launch.get_kernel(), plan.launch.scalars
        pick = operator.itemgetter(*given, *range(-len(scalars), 0))
        return lambda *arrays: kernel(*pick(arrays + scalars))
    call = plan.bind()
    if "residual" not in roles and len(given) > 1:
        pick_given: Call = operator.itemgetter(*given)
        return lambda *arrays: call(*pick_given(arrays))
    return lambda *arrays: _as_returned(call(*(arrays[at] for at in given)))


def _as_returned(results: Any) -> Any:
    if not isinstance(results, list):
        return results
    return results[0] if len(results) == 1 else tuple(results)


def _run_norm(name: str, eps: Any, x: Array, weight: Any, bias: Any, residual: Any) -> Any:
    """Models call these often, and `op` would take longer to look their arguments up."""
    if x.__class__ is TracedArray:
        return _as_returned(_normalize(name, eps, x, weight, bias, residual))
    others = (weight, bias) if residual is None else (weight, bias, residual)
    return find_call(_prepare_norm, x, others, name, eps)(x, weight, bias, residual)


def layer_norm(
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
    *,
    residual: Array | None = None,
) -> Any:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, over the dimensions of `weight`.

    With a `residual`, it normalises `x + residual`, and returns that sum second.
    """
    return _run_norm("layer_norm", eps, x, weight, bias, residual)


def rms_norm(
    x: Array, weight: Array | None = None, eps: float = 1e-5, *, residual: Array | None = None
) -> Any:
    """`x / sqrt(mean(x * x) + eps) * weight`, over the dimensions of `weight`.

    With a `residual`, it normalises `x + residual`, and returns that sum second.
    """
    return _run_norm("rms_norm", eps, x, weight, None, residual)


@op
def group_norm(
    x: Array,
    groups: int,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
) -> Array:
    """A layer norm of each group of channels of (N, C, ...), with a weight and a bias a channel."""
    name = "group_norm"
    x, groups = read_floats(name, "x", x), read_integer(name, "groups", groups)
    if x.ndim < 2:
        raise ValueError(f"{name}: expected shape (N, C, ...) of rank 2 or more, found {x.shape}")
    batch, channels, *space = x.shape
    if groups < 1 or channels % groups:
        raise ValueError(f"{name}: {channels} channels do not make {groups} equal groups")

    def read_vector(role: str, vector: Any) -> Any:
        if vector is not None and read_floats(name, role, vector).shape != (channels,):
            raise ValueError(
                f"{name}: expected a {role} of shape {(channels,)}, found {vector.shape}"
            )
        return None if vector is None else vector.reshape(*split, *[1] * len(space))

    split = groups, channels // groups
    grouped = x.reshape(batch, *split, *space)
    unit = _standardize(grouped, range(2, grouped.ndim), read_number(name, "eps", eps))
    y = _scale_and_shift(unit, read_vector("weight", weight), read_vector("bias", bias))
    return _hold_in(y, autocast(name, x)[0].element_type).reshape(x.shape)
