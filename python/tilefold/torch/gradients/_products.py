"""The gradients of a matrix product, which are two more."""

from tilefold.formula import TracedArray
from tilefold.formula._arithmetic import convert
from tilefold.formula._graph import Node
from tilefold.formula._products import multiply_rows, transpose_matrices
from tilefold.formula._views import regroup
from tilefold.torch.gradients._shapes import Pullback, expand


def _stack_rows(x: Node) -> Node:
    return regroup(x, [sum(x.dims[:-1], ()), x.dims[-1]])


def derive_dot(node: Node, gradient: TracedArray) -> list[Pullback]:
    """As in PyTorch, the gradient is rounded to the operands' type."""
    a, b = node.operands
    rounded = convert(expand(gradient, node).node, a.dtype)

    def of_b() -> TracedArray:
        pair = [_stack_rows(each) if len(b.dims) == 2 else each for each in (rounded, a)]
        return TracedArray(multiply_rows(*map(transpose_matrices, pair)))

    return [lambda: TracedArray(multiply_rows(rounded, transpose_matrices(b))), of_b]
