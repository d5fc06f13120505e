"""Finds the regions of a graph.

A *unit* is a value that may be stored: a reduction, what something else needs in memory, what is
too dear to compute twice, and every node that is not ours. All other nodes are computed again in
each unit that uses them. Units then join into groups, wherever that saves reading a value. A group
that reduces or scans is a region, and the others stay with Inductor.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import has_free_symbols

from tilefold.torch.compiler import _aten
from tilefold.torch.compiler._nodes import (
    count_bytes,
    count_elements,
    get_name,
    get_value,
    is_pointwise,
    is_random,
    is_reduction,
    is_trigonometric,
    is_view,
    list_inputs,
    list_tensors,
    mutates,
    needs_memory,
)

#: Past these, a region would be several kernels anyway, and hold its arrays for longer.
_MAX_UNITS = 24
_MAX_INPUTS = 24


class Part(NamedTuple):
    """A region of the graph."""

    #: In the graph's order. Some may also be used, and so computed, elsewhere.
    nodes: list[Node]
    inputs: list[Node]
    outputs: list[Node]
    #: The operator goes before this node.
    place: Node


@dataclass(eq=False)
class _Group:
    units: set[Node]
    #: It runs after all that it reads, and before all that reads it.
    time: float


def _is_broadcast(node: Node) -> bool:
    size, seen, pending = count_elements(node), set[Node](), [node]
    while pending:
        users = {x for x in pending.pop().users if is_pointwise(x) or is_view(x)} - seen
        if any(count_elements(each) > size for each in users):
            return True
        seen |= users
        pending += users
    return False


class _Partition:
    def __init__(self, graph: Graph, holdable: Container[Node]) -> None:
        self._nodes = list(graph.nodes)
        self._times = {node: at for at, node in enumerate(self._nodes)}
        #: Nothing moves across a write to memory.
        self._epochs: dict[Node, int] = {}
        self._ours: set[Node] = set()
        #: Those of ours that a region would compute from one of its reductions.
        self._dependents: set[Node] = set()
        epoch = 0
        for node in self._nodes:
            epoch += mutates(node)
            self._epochs[node] = epoch
            if node in holdable and not self._stays_outside(node):
                self._ours.add(node)
                if is_reduction(node) or not self._dependents.isdisjoint(list_inputs(node)):
                    self._dependents.add(node)

        self._groups: dict[Node, _Group] = {}
        #: The units that each node reads, and those that read each unit.
        self._sources: dict[Node, set[Node]] = {}
        #: The sources that each node reads through a joining of halves.
        self._rotated: dict[Node, set[Node]] = {}
        self._readers: dict[Node, list[Node]] = defaultdict(list)
        for node in self._nodes:
            self._add(node)

    def _stays_outside(self, node: Node) -> bool:
        inputs = list_inputs(node)
        if any(map(is_random, inputs)):
            # Inductor stores a mask of one byte in place of the random numbers.
            return count_bytes(node) <= sum(map(count_bytes, inputs))
        if is_trigonometric(node) and self._dependents.isdisjoint(inputs) and _is_broadcast(node):
            # As a table, each element is computed once.
            return True
        if not inputs or inputs[0] in self._ours:
            return False
        # A view of memory costs nothing, while splitting a dynamic extent would fix it.
        is_dynamic = any(
            has_free_symbols(get_value(each)) for each in (node, inputs[0]) if list_tensors(each)
        )
        return get_name(node) == _aten.GETITEM or (is_view(node) and is_dynamic)

    def _is_stored(self, node: Node) -> bool:
        for user in node.users:
            if user in self._ours and is_view(user) and self._epochs[user] == self._epochs[node]:
                if self._is_stored(user):
                    return True
            elif self._epochs[user] != self._epochs[node] or (
                user not in self._ours and needs_memory(user)
            ):
                return True
        return False

    def _is_unit(self, node: Node) -> bool:
        if node not in self._ours or is_reduction(node):
            return True
        if is_view(node):
            return False
        if get_name(node) == _aten.GETITEM:
            return True
        is_dear = sum(map(count_bytes, self._sources[node])) > 2 * count_bytes(node)
        return (is_dear and len(node.users) > 1) or self._is_stored(node)

    def _add(self, node: Node) -> None:
        self._sources[node] = {
            source
            for each in list_inputs(node)
            for source in ({each} if each in self._groups else self._sources[each])
        }
        through = [self._rotated[x] for x in list_inputs(node) if x not in self._groups]
        is_joining = get_name(node) in _aten.JOININGS
        self._rotated[node] = self._sources[node] if is_joining else set().union(*through)
        if self._is_unit(node):
            self._groups[node] = _Group({node}, self._times[node])
            for source in self._sources[node]:
                self._readers[source].append(node)

    def _list_partners(self, unit: Node) -> list[Node]:
        """Return earlier units that it reads, and those that read something large with it."""
        sources = sorted(self._sources[unit], key=lambda x: (-count_bytes(x), self._times[x]))
        size = max(map(count_elements, [unit, *sources]))
        # A thread would need results that others hold, so such a reduction cannot share a launch.
        apart = [
            x for x in self._rotated[unit] if is_reduction(x) and 2 * count_elements(x) >= size
        ]
        partners = [x for x in sources if x not in apart]
        for source in sources:
            if 2 * count_elements(source) >= size:
                partners += [
                    reader
                    for reader in self._readers[source]
                    if self._times[reader] < self._times[unit]
                    and self._is_large_for(source, reader)
                ]
        return [x for x in partners if x in self._ours and self._epochs[x] == self._epochs[unit]]

    def _is_large_for(self, source: Node, unit: Node) -> bool:
        return 2 * count_elements(source) >= max(map(count_elements, [unit, *self._sources[unit]]))

    def _join(self, first: _Group, second: _Group, *, must: bool = False) -> None:
        units = first.units | second.units
        inputs = {source for unit in units for source in self._sources[unit]} - units
        readers = {reader for unit in units for reader in self._readers[unit]} - units
        start = max((self._groups[each].time for each in inputs), default=-1)
        end = min((self._groups[each].time for each in readers), default=math.inf)
        is_small = len(units) <= _MAX_UNITS and len(inputs) <= _MAX_INPUTS
        if first is second or start >= end or not (is_small or must):
            return
        latest = max(first.time, second.time)
        joined = _Group(units, latest if latest < end else (max(start, end - 1) + end) / 2)
        self._groups.update(dict.fromkeys(units, joined))

    def _make_part(self, group: _Group) -> Part:
        outputs = [x for x in group.units if not group.units.issuperset(self._readers[x])]
        nodes, inputs, pending = set(), set(), list(outputs)
        while pending:
            node = pending.pop()
            if node in self._groups and node not in group.units:
                inputs.add(node)
            elif node not in nodes:
                nodes.add(node)
                pending += list_inputs(node)
        return Part(
            self._sort(nodes),
            self._sort(inputs),
            self._sort(outputs),
            self._nodes[math.ceil(group.time)],
        )

    def _sort(self, nodes: Iterable[Node]) -> list[Node]:
        return sorted(nodes, key=self._times.__getitem__)

    def run(self) -> list[Part]:
        units = [node for node in self._groups if node in self._ours]
        for unit in units:
            if get_name(unit) == _aten.GETITEM:
                self._join(self._groups[unit.args[0]], self._groups[unit], must=True)
        for unit in units:
            for partner in self._list_partners(unit):
                self._join(self._groups[partner], self._groups[unit])
        groups = dict.fromkeys(self._groups[unit] for unit in units if is_reduction(unit))
        return [x for x in map(self._make_part, groups) if any(map(is_reduction, x.nodes))]


def find_parts(graph: Graph, holdable: Container[Node]) -> list[Part]:
    return _Partition(graph, holdable).run()
