"""The gradients that ops name for themselves."""

from collections.abc import Sequence
from typing import Any

from tilefold import ops
from tilefold.formula import TracedArray
from tilefold.formula._folds import fold_segments
from tilefold.formula._graph import Node
from tilefold.formula._segments import Segments
from tilefold.language._dtypes import widen
from tilefold.torch.gradients._elementwise import Share, bind_shares
from tilefold.torch.gradients._reductions import count_elements
from tilefold.torch.gradients._shapes import Pullback, add_up, expand, pad, scatter_along

#: Their inputs broadcast, as those of an element-wise op do.
ELEMENTWISE_RULES: dict[str, Sequence[Share]] = {
    "stop": [],
    "zero": [],
    "clip": [
        lambda g, y, x, low, high: ops.where((x >= low) & (x <= high), g, 0),
        lambda g, y, x, low, high: ops.where((x < low) & (low < high), g, 0),
        lambda g, y, x, low, high: ops.where((x > high) | (high < low), g, 0),
    ],
    "remainder": [lambda g, *_: g, lambda g, y, a, b: -g * (a // b)],
    "sigmoid": [lambda g, y, x: g * (y * (1 - y))],
    "asinh": [lambda g, y, x: g * ops.rsqrt(x * x + 1)],
    "acosh": [lambda g, y, x: g * ops.rsqrt(x * x - 1)],
    "atanh": [lambda g, y, x: g / (1 - x * x)],
    "hypot": [lambda g, y, a, b: g * (a / y), lambda g, y, a, b: g * (b / y)],
    "logaddexp": [
        lambda g, y, a, b: g * ops.sigmoid(a - b),
        lambda g, y, a, b: g * ops.sigmoid(b - a),
    ],
    "nextafter": [lambda g, y, a, b: ops.where(a != b, g, 0), None],
    "norm": [lambda g, y, x: ops.where(y == 0, 0, g / (2 * ops.where(y == 0, 1, y)))],
}


def _derive_norm(g: Any, unit: Any, scale: Any, dims: Sequence[int], *, is_centred: bool) -> Any:
    count = count_elements(unit, dims)
    rest = g - unit * (add_up(g * unit, dims) / count)
    return (rest - add_up(g, dims) / count if is_centred else rest) * scale


def _add_segments(terms: TracedArray, segments: Segments) -> Node:
    return fold_segments([terms.node], segments, "sum", [terms.node.dtype])[0]


def _derive(node: Node, g: Any, y: Any) -> Any:
    (name, *options), source = node.detail, node.operands[1]
    match name:
        case "softmax":
            return y * (g - add_up(g * y, options))
        case "segment_softmax":
            segments = Segments(node.operands[2], node.dims, *options)
            return y * (g - TracedArray(segments.spread(_add_segments(g * y, segments))))
        case "spread":
            return TracedArray(_add_segments(g, Segments(node.operands[2], node.dims, *options)))
        case "standardize" | "divide_by_rms":
            unit, scale = TracedArray(node), TracedArray(node.operands[2])
            return _derive_norm(g, unit, scale, options, is_centred=name == "standardize")
        case "slice":
            return pad(g, source, *options)
        case "pick":
            index = node.operands[2]
            return scatter_along(ops.where(TracedArray(index) < 0, 0, g), source, options[0], index)
    raise RuntimeError(f"{options[0]} has no second derivative in Tilefold")


def derive_rule(node: Node, gradient: TracedArray, stored: Node) -> list[Pullback]:
    """`stored` is the node's value, as a result in memory holds it if one does."""
    name, inputs = node.detail[0], node.operands[1:]
    if name in ELEMENTWISE_RULES:
        return bind_shares(ELEMENTWISE_RULES[name], gradient, node, inputs)

    def pull_back() -> TracedArray:
        share: TracedArray = _derive(node, expand(gradient, node), TracedArray(stored))
        return share.astype(widen(inputs[0].dtype))

    return [pull_back] * (len(inputs) if name == "once" else 1)
