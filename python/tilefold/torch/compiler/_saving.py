"""Steers which values the forward pass saves, on the graph of both passes."""

from collections.abc import Callable

from torch.fx import Graph, Node

from tilefold.torch.compiler import _aten
from tilefold.torch.compiler._nodes import (
    count_elements,
    get_name,
    is_pointwise,
    is_reduction,
    is_view,
    list_inputs,
)


def _find_leaves(node: Node) -> set[Node]:
    """Return the values of which it is an element-wise function."""
    seen, leaves, pending = {node}, set(), [node]
    while pending:
        node = pending.pop()
        if is_pointwise(node) or is_view(node) or get_name(node) == _aten.GETITEM:
            pending += [each for each in list_inputs(node) if each not in seen]
            seen.update(list_inputs(node))
        else:
            leaves.add(node)
    return leaves


def _is_normalized(node: Node, is_holdable: Callable[[Node], bool]) -> bool:
    """Whether it reads one large array, and statistics of that."""
    leaves = _find_leaves(node)
    statistics = [x for x in leaves if is_reduction(x) and is_holdable(x)]
    large = {x for x in leaves if count_elements(x) >= count_elements(node)}
    return len(large) == 1 and any(_find_leaves(each.args[0]) == large for each in statistics)


def recompute_relu_masks(graph: Graph, is_holdable: Callable[[Node], bool]) -> None:
    """Have the gradient of a ReLU after a norm test the ReLU's operand, and not its result.

    The norm's gradient reads the norm's source anyway, so the mask then costs no memory or read.
    """
    for node in graph.nodes:
        if get_name(node) == "aten.le.Scalar" and node.args[1] == 0:
            relu = node.args[0]
            is_sole = get_name(relu) == "aten.relu.default" and len(relu.args[0].users) == 1
            if is_sole and _is_normalized(relu.args[0], is_holdable):
                node.update_arg(0, relu.args[0])
