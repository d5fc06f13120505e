"""The gradient of each op of arith and math."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from tilefold import ops
from tilefold.formula import TracedArray
from tilefold.formula._graph import Node
from tilefold.torch.gradients._shapes import Pullback

#: Takes the gradient, the op's result and its operands, and gives one operand's share. Or None.
Share: TypeAlias = Any


def get_sign(x: Any) -> Any:
    """As PyTorch's, it is 0 for NaN."""
    return (x > 0).astype(x.element_type) - (x < 0).astype(x.element_type)


def _share_extreme(g: Any, own: Any, other: Any, is_beaten: Any) -> Any:
    return ops.where(is_beaten, 0, ops.where(own == other, g * 0.5, g))


def _invert_hypot(a: Any, b: Any) -> Any:
    squares = a * a + b * b
    return ops.where(squares == 0, 0, 1 / squares)


_SHARES: dict[str, Sequence[Share]] = {
    "arith.addf": [lambda g, *_: g, lambda g, *_: g],
    "arith.subf": [lambda g, *_: g, lambda g, *_: -g],
    "arith.negf": [lambda g, *_: -g],
    "arith.mulf": [lambda g, y, a, b: g * b, lambda g, y, a, b: g * a],
    "arith.divf": [lambda g, y, a, b: g / b, lambda g, y, a, b: -g * (a / b / b)],
    "arith.remf": [lambda g, *_: g, lambda g, y, a, b: -g * ops.trunc(a / b)],
    "arith.maximumf": [
        lambda g, y, a, b: _share_extreme(g, a, b, a < b),
        lambda g, y, a, b: _share_extreme(g, b, a, b < a),
    ],
    "arith.minimumf": [
        lambda g, y, a, b: _share_extreme(g, a, b, a > b),
        lambda g, y, a, b: _share_extreme(g, b, a, b > a),
    ],
    "arith.select": [
        None,
        lambda g, y, holds, *_: ops.where(holds, g, 0),
        lambda g, y, holds, *_: ops.where(holds, 0, g),
    ],
    "math.fma": [lambda g, y, a, b, _: g * b, lambda g, y, a, b, _: g * a, lambda g, *_: g],
    "math.powf": [
        lambda g, y, a, b: ops.where(b == 0, 0, g * (b * a ** (b - 1))),
        lambda g, y, a, b: g * ops.where((a == 0) & (b >= 0), 0, y * ops.log(a)),
    ],
    "math.atan2": [
        lambda g, y, a, b: g * b * _invert_hypot(a, b),
        lambda g, y, a, b: -g * a * _invert_hypot(a, b),
    ],
    "math.copysign": [lambda g, y, a, b: g * get_sign(a) * get_sign(y), None],
    "math.absf": [lambda g, y, x: g * get_sign(x)],
    "math.exp": [lambda g, y, x: g * y],
    "math.exp2": [lambda g, y, x: g * y * math.log(2)],
    "math.expm1": [lambda g, y, x: g * (y + 1)],
    "math.log": [lambda g, y, x: g / x],
    "math.log1p": [lambda g, y, x: g / (x + 1)],
    "math.log2": [lambda g, y, x: g / (x * math.log(2))],
    "math.log10": [lambda g, y, x: g / (x * math.log(10))],
    "math.sqrt": [lambda g, y, x: g / (2 * y)],
    "math.rsqrt": [lambda g, y, x: -0.5 * g * (y * y * y)],
    "math.sin": [lambda g, y, x: g * ops.cos(x)],
    "math.cos": [lambda g, y, x: -g * ops.sin(x)],
    "math.tan": [lambda g, y, x: g * (1 + y * y)],
    "math.asin": [lambda g, y, x: g * ops.rsqrt(1 - x * x)],
    "math.acos": [lambda g, y, x: -g * ops.rsqrt(1 - x * x)],
    "math.atan": [lambda g, y, x: g / (1 + x * x)],
    "math.sinh": [lambda g, y, x: g * ops.cosh(x)],
    "math.cosh": [lambda g, y, x: g * ops.sinh(x)],
    "math.tanh": [lambda g, y, x: g * (1 - y * y)],
    "math.erf": [lambda g, y, x: g * (ops.exp(-x * x) * (2 / math.sqrt(math.pi)))],
    **{f"math.{name}": [None] for name in ("floor", "ceil", "trunc", "roundeven")},
}


def bind_shares(
    shares: Sequence[Share], gradient: TracedArray, result: Node, operands: Sequence[Node]
) -> list[Pullback]:
    values = [TracedArray(each) for each in (result, *operands)]
    return [share and functools.partial(share, gradient, *values) for share in shares]


def derive_map(node: Node, gradient: TracedArray) -> list[Pullback]:
    return bind_shares(_SHARES[node.detail], gradient, node, node.operands)
