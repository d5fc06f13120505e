"""Leaves to Inductor an element-wise pass that would be a launch of its own.

Such a pass saves no read by being in a region, while Inductor can write it over an array that is
dead, pad it for a matrix product, and fuse it with what follows.
"""

import math
from collections import defaultdict
from collections.abc import Container, Hashable
from concurrent.futures import Future
from typing import Any

from torch._inductor.utils import get_donated_idxs
from torch.fx import Graph, Node

from tilefold.torch.compiler._nodes import (
    count_added_columns,
    count_elements,
    is_backward,
    is_reduction,
    list_inputs,
    list_tensors,
)
from tilefold.torch.compiler._one_hot import find_one_hot_test, resolve_one_hot_sum
from tilefold.torch.compiler._partition import Part, find_parts
from tilefold.torch.compiler._regions import write_region
from tilefold.torch.compiler._trials import compile_regions


def _count_terms(reduction: Node) -> int:
    return max(map(count_elements, list_inputs(reduction)))


def _has_few_long_rows(reduction: Node) -> bool:
    rows = count_elements(reduction) // len(list_tensors(reduction))
    return rows * rows < _count_terms(reduction)


def _find_last_pass(part: Part) -> list[Node]:
    """Return the nodes that spread results over few, long rows, and that no reduction needs."""
    needed = set(filter(is_reduction, part.nodes))
    terms: dict[Node, float] = {x: _count_terms(x) for x in needed if _has_few_long_rows(x)}
    for node in part.nodes:
        terms[node] = min(terms.get(each, math.inf) for each in (node, *list_inputs(node)))
    for node in reversed(part.nodes):
        if node in needed:
            needed.update(list_inputs(node))
    return [x for x in part.nodes if x not in needed and count_elements(x) >= terms[x]]


def _has_later_elementwise_launch(report: Future[Any]) -> bool:
    # Compiling the region meets the same error, and reports it.
    kernels = [] if report.exception() else report.result()["kernels"]
    return any(each["strategy"] == "elementwise" for each in kernels[1:])


def _find_separate_passes(parts: list[Part]) -> set[Node]:
    # A model repeats its layers, so the compiler is asked about one of each kind.
    examples, passes = {}, defaultdict[Hashable, list[Node]](list)
    for part in parts:
        if nodes := _find_last_pass(part):
            text = write_region("tilefold", part, lambda _: None)
            arrays = [x for each in part.inputs for x in list_tensors(each)]
            kind = text, str([(x.dtype, x.shape, x.stride()) for x in arrays])
            examples[kind] = text, part
            passes[kind] += nodes
    reports = zip(examples, compile_regions(examples.values(), "report"), strict=True)
    return {
        x for kind, report in reports if _has_later_elementwise_launch(report) for x in passes[kind]
    }


def _resolve_lone_sum(part: Part, donated: Container[Node]) -> bool:
    """Remove its only reduction, if that is one-hot and Inductor does the rest better."""
    total, *others = filter(is_reduction, part.nodes)
    if others or (test := find_one_hot_test(total)) is None:
        return False
    inputs, outputs = (
        [x for x in nodes if count_elements(x) >= _count_terms(total)]
        for nodes in (part.inputs, part.outputs)
    )
    can_overwrite = any(x in donated or x.op != "placeholder" for x in inputs)
    # A padded result needs a new array in any case.
    if any(map(count_added_columns, outputs)) or (outputs and not can_overwrite):
        return False
    resolve_one_hot_sum(total, test)
    return True


def choose_parts(graph: Graph, holdable: set[Node]) -> list[Part]:
    """Return the regions of the graph, without such passes."""
    parts, inputs = find_parts(graph, holdable), graph.find_nodes(op="placeholder")
    places = get_donated_idxs() if is_backward(graph) else None
    donated = {x for at, x in enumerate(inputs) if at in (places or ())}
    resolved = [part for part in parts if _resolve_lone_sum(part, donated)]
    left = _find_separate_passes([part for part in parts if part not in resolved])
    if resolved:
        graph.eliminate_dead_code()
    return find_parts(graph, holdable - left) if left or resolved else parts
