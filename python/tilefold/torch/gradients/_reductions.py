"""The gradients of reductions and scans."""

import math
from collections.abc import Sequence
from typing import Any

from tilefold import ops
from tilefold.formula import TracedArray
from tilefold.formula._arithmetic import convert
from tilefold.formula._folds import fold, fold_segments, scan, solve_recurrence
from tilefold.formula._graph import Kind, Node, Reduction, make_scalar, with_rule
from tilefold.formula._segments import Segments
from tilefold.formula._views import regroup
from tilefold.language._dtypes import DType, int64, widen
from tilefold.torch.gradients._elementwise import get_sign
from tilefold.torch.gradients._shapes import Pullback, expand, scatter_along


def count_elements(x: TracedArray, dims: Sequence[int]) -> TracedArray:
    return TracedArray(make_scalar(math.prod(x.shape[at] for at in dims), x.node.dtype))


def _only_once(gradient: TracedArray, name: str, *inputs: TracedArray) -> TracedArray:
    """Its cases are right as values, but not as functions around their borders."""
    return TracedArray(with_rule(gradient.node, ("once", name), *(each.node for each in inputs)))


def _find_result(reduction: Node, number: int, graph: Sequence[Node]) -> Node:
    found = (x for x in graph if x.operands == (reduction,) and x.detail == number)
    dtype = DType(reduction.detail.dtypes[number])
    return next(found, None) or Node(Kind.RESULT, dtype, reduction.dims, (reduction,), number)


class _Fold:
    """A reduction's source and results, in the type of the gradient. They broadcast."""

    def __init__(self, result: Node, gradient: TracedArray, graph: Sequence[Node]) -> None:
        self._node, self._graph = result.operands[0], graph
        self.reduction: Reduction = self._node.detail
        self.dims, self._source = self.reduction.dims, self._node.operands[0]
        self._dtype = widen(self._source.dtype)
        self._offsets = next(iter(self._node.operands[self.reduction.sources :]), None)
        self.segments = None
        if self._offsets and not self.reduction.is_scan:
            self.segments = Segments(self._offsets, self._source.dims, self.dims[0])
        self.x: Any = TracedArray(convert(self._source, self._dtype))
        if self.segments:
            # What lies in no segment must not get a second derivative either.
            self.x = ops.where(TracedArray(self.segments.get_inside()), self.x, 0)
        gradient = gradient.astype(self._dtype)
        is_plain = gradient.ndim == 0 and self.reduction.op == "fold"
        self.g: Any = gradient if is_plain else self._spread(expand(gradient, result).node)

    def _spread(self, result: Node) -> TracedArray:
        if self.segments:
            return TracedArray(self.segments.spread(result))
        if self.reduction.is_scan:
            return TracedArray(result)
        dims = [() if at in self.dims else dim for at, dim in enumerate(self._source.dims)]
        return TracedArray(regroup(result, dims))

    def get_result(self, number: int = 0) -> Any:
        return self._spread(convert(_find_result(self._node, number, self._graph), self._dtype))

    def reduce(self, kind: str, terms: TracedArray) -> Any:
        attributes = self.reduction.attributes if kind == self.reduction.kind else ()
        node, dtype = terms.node, terms.node.dtype
        if self.segments:
            return self._spread(fold_segments([node], self.segments, kind, [dtype], attributes)[0])
        return TracedArray(
            fold(node, kind, self.dims, dtype, keepdim=True, attributes=attributes)[0]
        )

    def count(self) -> Any:
        if not self.segments:
            return count_elements(self.x, self.dims)
        return TracedArray(self.segments.get_lengths()).astype(self._dtype)

    def _get_keywords(self, *, back: bool, exclusive: bool | None) -> list[str]:
        keywords = self.reduction.keywords
        is_exclusive = "exclusive" in keywords if exclusive is None else exclusive
        return ["exclusive"] * is_exclusive + ["reverse"] * (back != ("reverse" in keywords))

    def scan(
        self, kind: str, terms: TracedArray, *, back: bool, exclusive: bool | None = None
    ) -> Any:
        node, words = terms.node, self._get_keywords(back=back, exclusive=exclusive)
        return TracedArray(scan(node, kind, self.dims, node.dtype, words, (), self._offsets))

    def recur(self, terms: TracedArray, *, back: bool) -> Any:
        """Return the state that each step of a recurrence with the same factors meets."""
        words = self._get_keywords(back=back, exclusive=True)
        node = solve_recurrence(self._source, terms.node, self.dims[0], words, self._offsets)
        return TracedArray(node)


def _share_ties(f: _Fold) -> Any:
    # Computed again beside the elements, the extreme is sure to have the bits of one of them.
    is_tied = (f.x == f.reduce(f.reduction.kind, f.x)).astype(f.x.element_type)
    return f.g / f.reduce("sum", is_tied) * is_tied


def _derive_product(f: _Fold) -> Any:
    is_zero = f.x == 0
    others = ops.where(is_zero, 1, f.x)
    other_zeros = f.reduce("sum", is_zero.astype(int64)) - is_zero.astype(int64)
    gradient = f.g * ops.where(other_zeros == 0, f.reduce("prod", others) / others, 0)
    return _only_once(gradient, "prod", f.x, f.g)


def _derive_moments(f: _Fold, number: int) -> Any:
    count = f.count()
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
            return f.g / f.count()
        case "abssum":
            return f.g * get_sign(f.x)
        case "sumsquare":
            return 2 * f.g * f.x
        case "l2":
            norm = f.get_result()
            return f.g * ops.where(norm == 0, 0, f.x / ops.where(norm == 0, 1, norm))
        case "logsum":
            return f.g / f.reduce("sum", f.x)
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


def _derive_recurrence(f: _Fold, terms: Node) -> list[Pullback]:
    if "exclusive" in f.reduction.keywords:
        adjoint, met = f.recur(f.g, back=True), f.get_result()
    else:
        adjoint = f.g + f.recur(f.x * f.g, back=True)
        met = f.recur(TracedArray(terms), back=False)
    return [lambda: adjoint * met, lambda: adjoint]


def _derive_kind(f: _Fold, number: int) -> Any:
    """A running extreme has a rule of its own."""
    if f.segments:
        return ops.where(TracedArray(f.segments.get_inside()), _derive_fold(f, number), 0)
    if not f.reduction.is_scan:
        return _derive_fold(f, number)
    if f.reduction.kind == "sum":
        return f.scan("sum", f.g, back=True)
    return (
        _derive_running_product if f.reduction.kind == "prod" else _derive_running_exponentials
    )(f)


def derive_result(node: Node, gradient: TracedArray, graph: Sequence[Node]) -> list[Pullback]:
    (owner,) = node.operands
    reduction, source = owner.detail, owner.operands[0]
    if reduction.op == "cutoff":
        # It is only compared with.
        return []
    if reduction.op == "select":
        terms, positions = expand(gradient, node), _find_result(owner, 1, graph)
        (axis,) = reduction.dims
        return [lambda: scatter_along(terms, source, axis, positions, are_distinct=True)]
    if reduction.kind == "recurrence":
        return _derive_recurrence(_Fold(node, gradient, graph), owner.operands[1])
    if reduction.reducer:
        raise RuntimeError(
            "a T.Reducer has no gradient; detach its inputs, or write it with tilefold.ops"
        )
    return [lambda: _derive_kind(_Fold(node, gradient, graph), node.detail)]
