"""The gradients of reductions and scans."""

import math
from collections.abc import Sequence
from typing import Any

from tilefold import ops
from tilefold.formula import TracedArray
from tilefold.formula._arithmetic import convert
from tilefold.formula._folds import fold, scan
from tilefold.formula._graph import Kind, Node, Reduction, make_scalar, with_rule
from tilefold.formula._views import regroup
from tilefold.language._dtypes import int64, widen
from tilefold.torch.gradients._elementwise import get_sign
from tilefold.torch.gradients._shapes import add_up, expand


def count_elements(x: TracedArray, dims: Sequence[int]) -> TracedArray:
    return TracedArray(make_scalar(math.prod(x.shape[at] for at in dims), x.node.dtype))


def _only_once(gradient: TracedArray, name: str, *inputs: TracedArray) -> TracedArray:
    """Its cases are right as values, but not as functions around their borders."""
    return TracedArray(with_rule(gradient.node, ("once", name), *(each.node for each in inputs)))


class _Fold:
    """A reduction's source and results, all in the type of the gradient."""

    def __init__(self, result: Node, gradient: TracedArray, graph: Sequence[Node]) -> None:
        self._node = result.operands[0]
        self._results = {x.detail: x for x in graph if x.operands == result.operands}
        self.reduction: Reduction = self._node.detail
        self.dims, self._source = self.reduction.dims, self._node.operands[0]
        self._dtype = widen(self._source.dtype)
        self.x: Any = TracedArray(convert(self._source, self._dtype))
        gradient = gradient.astype(self._dtype)
        if self.reduction.is_scan:
            self.g: Any = expand(gradient, result)
        else:
            self.g = self._keep_dims(expand(gradient, result).node) if gradient.ndim else gradient

    def _keep_dims(self, node: Node) -> TracedArray:
        dims = [() if at in self.dims else dim for at, dim in enumerate(self._source.dims)]
        return TracedArray(regroup(node, dims))

    def get_result(self, number: int = 0) -> Any:
        node = self._results.get(number) or Node(
            Kind.RESULT, self._node.dtype, self._node.dims, (self._node,), number
        )
        node = convert(node, self._dtype)
        return TracedArray(node) if self.reduction.is_scan else self._keep_dims(node)

    def reduce(self, kind: str, terms: TracedArray) -> Any:
        attributes = self.reduction.attributes if kind == self.reduction.kind else ()
        return TracedArray(
            fold(terms.node, kind, self.dims, self._dtype, keepdim=True, attributes=attributes)[0]
        )

    def scan(
        self, kind: str, terms: TracedArray, *, back: bool, exclusive: bool | None = None
    ) -> Any:
        keywords = self.reduction.keywords
        is_exclusive = "exclusive" in keywords if exclusive is None else exclusive
        words = ["exclusive"] * is_exclusive + ["reverse"] * (back != ("reverse" in keywords))
        return TracedArray(scan(terms.node, kind, self.dims, terms.node.dtype, words))


def _share_ties(f: _Fold) -> Any:
    # Computed again beside the elements, the extreme is sure to have the bits of one of them.
    is_tied = (f.x == f.reduce(f.reduction.kind, f.x)).astype(f.x.element_type)
    return f.g / add_up(is_tied, f.dims) * is_tied


def _derive_product(f: _Fold) -> Any:
    is_zero = f.x == 0
    others = ops.where(is_zero, 1, f.x)
    other_zeros = ops.sum(is_zero, f.dims, keepdim=True) - is_zero.astype(int64)
    gradient = f.g * ops.where(other_zeros == 0, f.reduce("prod", others) / others, 0)
    return _only_once(gradient, "prod", f.x, f.g)


def _derive_moments(f: _Fold, number: int) -> Any:
    count = count_elements(f.x, f.dims)
    if number == 0:
        return f.g / count
    (attribute,) = f.reduction.attributes
    freedom = ops.maximum(count - int(attribute.removeprefix("correction = ")), 0)
    return f.g * (2 / freedom) * (f.x - f.get_result(0))


def _derive_exponentials(f: _Fold, number: int) -> Any:
    """The maximum counts as a constant shift, which is right wherever its sum is used with it."""
    if number == 1:
        return ops.zeros_like(f.g)
    return f.g * ops.exp(f.x - f.get_result(0 if number == 0 else 1))


def _derive_fold(f: _Fold, number: int) -> Any:
    match f.reduction.kind:
        case "sum":
            return f.g
        case "mean":
            return f.g / count_elements(f.x, f.dims)
        case "abssum":
            return f.g * get_sign(f.x)
        case "sumsquare":
            return 2 * f.g * f.x
        case "l2":
            norm = f.get_result()
            return f.g * ops.where(norm == 0, 0, f.x / ops.where(norm == 0, 1, norm))
        case "logsum":
            return f.g / add_up(f.x, f.dims)
        case "max" | "min":
            return _share_ties(f)
        case "prod":
            return _derive_product(f)
        case "welford":
            return _derive_moments(f, number)
    return _derive_exponentials(f, number)


def _derive_running_product(f: _Fold) -> Any:
    """Only the first zero of a row has a gradient, and nothing after it does."""
    is_zero = f.x == 0
    is_late = f.scan("sum", is_zero.astype(int64), back=False, exclusive=True) > 0
    factors = ops.where(is_zero & ~is_late, 1, f.x)
    before = f.scan("sum", f.g * f.get_result(), back=True) / ops.where(is_zero, 1, f.x)
    at_zero = f.scan("sum", f.g * f.scan("prod", factors, back=False), back=True)
    gradient = ops.where(is_late, 0, ops.where(is_zero, at_zero, before))
    return _only_once(gradient, "cumprod", f.x, f.g)


def _derive_running_exponentials(f: _Fold) -> Any:
    """The positive and the negative terms are each added up as logarithms."""
    y = f.get_result()

    def add_part(part: Any) -> Any:
        terms = ops.where((part <= 0) | (y == -math.inf), -math.inf, ops.log(part) - y)
        return ops.exp(f.x + f.scan("logsumexp", terms, back=True))

    return _only_once(add_part(f.g) - add_part(-f.g), "logcumsumexp", f.x, f.g)


def derive_result(node: Node, gradient: TracedArray, graph: Sequence[Node]) -> Any:
    """A running extreme has a rule of its own."""
    f = _Fold(node, gradient, graph)
    if not f.reduction.is_scan:
        return _derive_fold(f, node.detail)
    if f.reduction.kind == "sum":
        return f.scan("sum", f.g, back=True)
    return (
        _derive_running_product if f.reduction.kind == "prod" else _derive_running_exponentials
    )(f)
