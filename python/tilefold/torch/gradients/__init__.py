"""Reverse-mode differentiation of a traced graph, with PyTorch's conventions.

A gradient is a graph of the same nodes, so it is fused, and can be differentiated again. It is
computed in float32 or float64, and may have any shape that broadcasts to that of its value.
"""

from collections.abc import Sequence

from tilefold.formula import TracedArray
from tilefold.formula._arithmetic import convert
from tilefold.formula._graph import Kind, Node, make_literal, sort_nodes
from tilefold.formula._trace import get_trace
from tilefold.language._dtypes import widen
from tilefold.torch.gradients._elementwise import derive_map
from tilefold.torch.gradients._products import derive_dot
from tilefold.torch.gradients._reductions import derive_result
from tilefold.torch.gradients._rules import ELEMENTWISE_RULES, derive_rule
from tilefold.torch.gradients._shapes import Pullback, derive_view, expand, sum_to


def _get_sources(node: Node) -> Sequence[Node]:
    """Return the nodes that its gradient goes to."""
    if node.kind is Kind.RESULT:
        return node.operands[0].operands
    return node.operands[1:] if node.kind is Kind.RULE else node.operands


def _broadcasts(node: Node) -> bool:
    is_elementwise_rule = node.kind is Kind.RULE and node.detail[0] in ELEMENTWISE_RULES
    return is_elementwise_rule or node.kind in (Kind.MAP, Kind.BROADCAST)


def _derive(
    node: Node, gradient: TracedArray, stored: dict[Node, Node], order: Sequence[Node]
) -> Sequence[Pullback]:
    match node.kind:
        case Kind.MAP:
            return derive_map(node, gradient)
        case Kind.CAST:
            return [lambda: gradient.astype(widen(node.operands[0].dtype))]
        case Kind.DOT:
            return derive_dot(node, gradient)
        case Kind.RESULT:
            return derive_result(node, gradient, order)
        case Kind.RULE:
            return derive_rule(node, gradient, stored.get(node, node))
    return [lambda: derive_view(node, gradient)]


def _find_stored(results: Sequence[Node]) -> dict[Node, Node]:
    """Return, for each value that is rounded to a result, that result as its type was."""
    rounded = [x for x in results if x.kind is Kind.CAST and x.detail == "arith.truncf"]
    return {x.operands[0]: convert(x, x.operands[0].dtype) for x in rounded}


def find_varying(graph: Sequence[Node], wanted: Sequence[Node | None]) -> set[Node]:
    """Return the nodes whose gradients lead to a wanted argument."""
    varying = set(filter(None, wanted))
    for node in graph:
        if node.dtype.is_float and not varying.isdisjoint(_get_sources(node)):
            varying.add(node)
    return varying


def differentiate(
    given: Sequence[tuple[Node, Node]], wanted: Sequence[Node | None], results: Sequence[Node]
) -> list[Node | None]:
    """Return the gradient of each wanted argument, or None if nothing depends on it.

    `given` pairs values with their gradients. `results` are in memory, and so cheap to use.
    """
    given = [(value, gradient) for value, gradient in given if value.dtype.is_float]
    order = sort_nodes([value for value, _ in given])
    varying = find_varying(order, wanted)
    reached = {value for value, _ in given}

    gradients: dict[Node, TracedArray] = {}

    def add(node: Node, term: TracedArray) -> None:
        gradients[node] = gradients[node] + term if node in gradients else term

    for value, gradient in given:
        add(value, TracedArray(convert(gradient, widen(value.dtype))))
    stored = _find_stored(results)
    for node in reversed(order):
        if node not in reached or node not in varying or node in wanted:
            continue
        reached.update(_get_sources(node))
        if node not in gradients:
            continue
        get_trace().location = node.location
        pullbacks = _derive(node, gradients[node], stored, order)
        for source, pull_back in zip(_get_sources(node), pullbacks, strict=False):
            if source in varying and pull_back is not None:
                term = pull_back()
                add(source, sum_to(term, node, source) if _broadcasts(node) else term)

    finished: dict[tuple[Node, str, int], Node] = {}

    def finish(node: Node) -> Node:
        # The operands of a sum share one gradient, which is then written once.
        term = gradients[node].node if node in gradients else make_literal(0, widen(node.dtype))
        whole = expand(TracedArray(term), node).node
        key = term, node.dtype, 0 if whole is term else id(node)
        return finished.setdefault(key, convert(whole, node.dtype))

    return [finish(node) if node and node in reached else None for node in wanted]
