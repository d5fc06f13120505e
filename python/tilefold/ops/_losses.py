"""cross_entropy."""

import math
from typing import Any

from tilefold.formula import TracedArray
from tilefold.formula._array import autocast
from tilefold.formula._folds import fold
from tilefold.formula._graph import stop_gradient
from tilefold.language._dtypes import DType, widen
from tilefold.ops._checks import read_array, read_floats, read_indices, read_integer, read_number
from tilefold.ops._dispatch import Array, op
from tilefold.ops._elementwise import isfinite, isinf, log, where
from tilefold.ops._manipulation import check_indices, pick
from tilefold.ops._normalizations import log_softmax
from tilefold.ops._reductions import sum

_NAME = "cross_entropy"


def read_options(
    name: str, ignore_index: int, reduction: str, label_smoothing: float
) -> tuple[int, float]:
    ignored = read_integer(name, "ignore_index", ignore_index)
    smoothing = read_number(name, "label_smoothing", label_smoothing)
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(
            f"{name}: expected 'none', 'mean' or 'sum' for reduction, found {reduction!r}"
        )
    if not 0 <= smoothing <= 1:
        raise ValueError(f"{name}: expected a label_smoothing from 0 to 1, found {smoothing}")
    return ignored, smoothing


def read_weight(name: str, weight: Any, classes: int, dtype: DType) -> Any:
    if weight is None:
        return None
    if read_floats(name, "weight", weight).shape != (classes,):
        raise ValueError(f"{name}: expected a weight of shape {(classes,)}, found {weight.shape}")
    return weight.astype(dtype)


def _of_probabilities(x: Array, axis: int, target: Array, weight: Any, smoothing: float) -> Array:
    if target.shape != x.shape:
        raise ValueError(
            f"{_NAME}: expected probabilities of shape {x.shape}, found {target.shape}"
        )
    shares = target.astype(widen(x.element_type))
    if smoothing:
        shares = shares * (1 - smoothing) + smoothing / max(x.shape[axis], 1)
    shares = shares if weight is None else shares * weight
    return -sum(shares * log_softmax(x, axis, shares.element_type), axis)


def _of_labels(x: Array, axis: int, labels: Array, weight: Any, smoothing: float) -> Array:
    """The labels keep the dimension of the classes, and so does the result."""
    dtype = widen(x.element_type)
    # Subtracting the logsumexp alone would lose the sum beside a large maximum.
    _, largest, total = map(
        TracedArray, fold(x.node, "logsumexp", [axis], dtype, keepdim=True, count=3)
    )
    log_total = where(isinf(largest), math.nan, log(total))
    chosen = pick(x, axis, labels).astype(dtype)
    loss = largest - chosen + log_total
    loss = loss if weight is None else loss * pick(weight, axis, labels)
    if not smoothing:
        return loss

    # Distances from the chosen logit are as accurate as those from the largest, and need not wait.
    classes, pivot = (
        x.shape[axis],
        TracedArray(stop_gradient(where(isfinite(chosen), chosen, 0).node)),
    )
    distances = pivot - x.astype(dtype)
    of_all = sum(distances if weight is None else distances * weight, axis, keepdim=True)
    mass = classes if weight is None else sum(weight)
    of_all = of_all + (largest - pivot + log_total) * mass
    return loss * (1 - smoothing) + of_all * (smoothing / max(classes, 1))


@op
def cross_entropy(
    logits: Array,
    target: Array,
    *,
    weight: Array | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Array:
    """The loss of logits of shape (C,) or (N, C, ...), against labels or probabilities."""
    x, target = read_floats(_NAME, "logits", logits), read_array(_NAME, "target", target)
    (x,) = autocast(_NAME, x)
    ignored, smoothing = read_options(_NAME, ignore_index, reduction, label_smoothing)
    if not x.ndim:
        raise ValueError(f"{_NAME}: expected logits of rank 1 or more, found rank 0")
    axis = min(1, x.ndim - 1)
    classes, rows = x.shape[axis], x.shape[:axis] + x.shape[axis + 1 :]
    weight = read_weight(_NAME, weight, classes, widen(x.element_type))
    if weight is not None:
        weight = weight.reshape([classes if dim == axis else 1 for dim in range(x.ndim)])

    count: Any = math.prod(rows)
    if target.element_type.is_float:
        loss = _of_probabilities(x, axis, target, weight, smoothing)
    elif target.shape != rows:
        raise ValueError(f"{_NAME}: expected labels of shape {rows}, found {target.shape}")
    else:
        labels = read_indices(_NAME, "target", target).reshape(*rows[:axis], 1, *rows[axis:])
        counts = labels != ignored
        labels = check_indices(labels, classes, f"{_NAME}: a label", ~counts)
        loss = where(counts, _of_labels(x, axis, labels, weight, smoothing), 0).reshape(rows)
        shares = counts if weight is None else where(counts, pick(weight, axis, labels), 0)
        count = sum(shares.reshape(rows))

    if reduction != "none":
        loss = sum(loss) if reduction == "sum" else sum(loss) / count
    return TracedArray(loss.node, x.element_type)
