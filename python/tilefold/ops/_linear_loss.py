"""linear_cross_entropy."""

import math
from typing import Any, NamedTuple

from tilefold._arrays import is_torch
from tilefold._torch import is_dtensor
from tilefold.formula import TracedArray
from tilefold.formula._array import autocast, choose_product_type
from tilefold.formula._folds import fold
from tilefold.formula._graph import make_positions
from tilefold.language._dtypes import widen
from tilefold.ops._checks import read_floats, read_indices
from tilefold.ops._dispatch import Array, op
from tilefold.ops._elementwise import isinf, log, where
from tilefold.ops._losses import read_options, read_weight
from tilefold.ops._manipulation import check_indices, pick
from tilefold.ops._reductions import sum

NAME = "linear_cross_entropy"


class Rows(NamedTuple):
    """What a pass over the logits leaves of each row. The dimension of the classes stays."""

    logits: Array
    loss: Array
    largest: Array
    log_total: Array


def weigh_labels(labels: Array, classes: int, weight: Any, ignored: int) -> tuple[Array, Array]:
    """Return the labels, checked, and the weight of each: 0 for one that is ignored."""
    counts = labels != ignored
    labels = check_indices(labels, classes, f"{NAME}: a label", ~counts)
    if weight is None:
        return labels, counts
    along_classes = weight.reshape(*[1] * (labels.ndim - 1), classes)
    return labels, where(counts, pick(along_classes, labels.ndim - 1, labels), 0)


def measure_rows(
    x: Array, head: Array, labels: Array, weight: Any, ignored: int, smoothing: float
) -> Rows:
    """All of it is one pass, so the logits stay in the product's accumulators."""
    weight, labels = check_arguments(x, head, labels, weight), read_indices(NAME, "target", labels)
    product = x @ head.T
    # The gradient reads them rounded, and their probabilities must still add up to 1.
    product, dtype = product.astype(product.element_type), widen(product.element_type)
    logits, axis, classes = product.astype(dtype), product.ndim - 1, head.shape[0]
    labels, shares = weigh_labels(labels[..., None], classes, weight, ignored)
    _, largest, total = map(
        TracedArray, fold(logits.node, "logsumexp", [axis], dtype, keepdim=True, count=3)
    )
    log_total = where(isinf(largest), math.nan, log(total))
    narrow = "int32" if classes < 2**31 else "int64"
    positions = TracedArray(make_positions(logits.node.dims, axis))
    is_label = positions.astype(narrow) == labels.astype(narrow)
    chosen = sum(where(is_label, logits, 0), axis, keepdim=True)
    loss = (largest - chosen + log_total) * shares
    if smoothing:
        of_all = sum(logits if weight is None else logits * weight, axis, keepdim=True)
        mass = classes if weight is None else sum(weight)
        of_all = largest * mass - of_all + log_total * mass
        loss = loss * (1 - smoothing) + of_all * (smoothing / max(classes, 1))
    return Rows(product, where(labels != ignored, loss, 0), largest, log_total)


def check_arguments(x: Array, head: Array, target: Array, weight: Any) -> Any:
    """Return the weight, in the type that the loss is computed in."""
    x, head = read_floats(NAME, "x", x), read_floats(NAME, "head", head)
    if not x.ndim or head.ndim != 2 or x.shape[-1] != head.shape[1]:
        raise ValueError(
            f"{NAME}: expected shapes (..., width) and (classes, width), "
            f"found {x.shape} and {head.shape}"
        )
    if read_indices(NAME, "target", target).shape != x.shape[:-1]:
        raise ValueError(f"{NAME}: expected labels of shape {x.shape[:-1]}, found {target.shape}")
    return read_weight(NAME, weight, head.shape[0], widen(choose_product_type(x, head)))


def count_labels(target: Array, weight: Any, ignored: int) -> Array:
    """What a mean is divided by."""
    labels = read_indices(NAME, "target", target).reshape(-1)
    if weight is None:
        return sum(labels != ignored)
    wide = weight.astype(widen(weight.element_type))
    return sum(weigh_labels(labels, len(weight), wide, ignored)[1])


@op
def linear_loss(
    x: Array,
    head: Array,
    target: Array,
    weight: Any,
    ignored: int,
    reduction: str,
    smoothing: float,
) -> Array:
    rows = measure_rows(x, head, target, weight, ignored, smoothing)
    loss = rows.loss.reshape(target.shape)
    if reduction != "none":
        loss = sum(loss)
    if reduction == "mean":
        weight = read_weight(NAME, weight, len(head), loss.element_type)
        loss = loss / count_labels(target, weight, ignored)
    return TracedArray(loss.node, autocast("cross_entropy", rows.logits)[0].element_type)


def linear_cross_entropy(
    x: Array,
    head: Array,
    target: Array,
    *,
    weight: Array | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Array:
    """`cross_entropy` of the logits `x @ head.T`, which are never all in memory."""
    ignored, smoothing = read_options(NAME, ignore_index, reduction, label_smoothing)
    if any(map(is_dtensor, (x, head, target, weight))):
        raise TypeError(f"{NAME}: it takes no DTensor; use matmul and cross_entropy, which do")
    if all(is_torch(type(each)) for each in (x, head, target)):
        from tilefold.torch import _library, _linear_loss

        if _library.needs_gradient([x, head]):
            return _linear_loss.compute(x, head, target, weight, ignored, reduction, smoothing)
    return linear_loss(x, head, target, weight, ignored, reduction, smoothing)
