"""A traced formula as plain data, which holds for any sizes that were symbolic.

An operator carries it as JSON, so that a graph or an exported program needs no Python source.
"""

import functools
import json
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from torch.fx.experimental.symbolic_shapes import statically_known_true

from tilefold._torch import fix_symbols, is_symbolic
from tilefold.formula._extents import (
    Dim,
    Extent,
    count_segments,
    equate,
    find_counts,
    make_dim,
    make_static,
)
from tilefold.formula._graph import (
    Kind,
    Node,
    Reduction,
    list_all_extents,
    make_scalar,
    sort_nodes,
    with_rule,
)
from tilefold.formula._trace import get_trace
from tilefold.language._diagnostics import Location
from tilefold.language._dtypes import DType

_VERSION = 1

Shape = Sequence[int]


class Step(NamedTuple):
    """A node. Its extents and its operands are given by their numbers."""

    kind: str
    dtype: str
    dims: Sequence[Sequence[int]]
    operands: Sequence[int]
    detail: Any
    location: Any


class Recording(NamedTuple):
    name: str
    #: Those of the arguments, which are the first steps.
    names: Sequence[str]
    #: The size of each extent, or None for any size that an argument's dimension has.
    extents: Sequence[int | None]
    #: The extents that a kernel is compiled for.
    static: Sequence[int]
    steps: Sequence[Step]
    results: Sequence[int]
    #: Each extent that counts segments, with that of their offsets.
    counts: Sequence[tuple[int, int]]

    def write(self) -> str:
        return json.dumps([_VERSION, *self], separators=(",", ":"))

    def measure(self, shapes: Sequence[Shape]) -> list[int]:
        """Return the size of each extent, for arguments of these shapes."""
        sizes: list[Any] = list(self.extents)
        for step, shape in zip(self.steps[: len(self.names)], shapes, strict=True):
            for dim, size in zip(step.dims, shape, strict=True):
                if len(dim) == 1 and sizes[dim[0]] is None:
                    sizes[dim[0]] = size
        for count, offsets in self.counts:
            sizes[count] = sizes[offsets] - 1
        return sizes

    def get_shape(self, step: int, sizes: Sequence[int]) -> tuple[int, ...]:
        return tuple(math.prod(sizes[each] for each in dim) for dim in self.steps[step].dims)

    def get_split_shape(self, step: int, sizes: Sequence[int]) -> tuple[int, ...]:
        """With a dimension for each extent, as `replay` takes an argument."""
        return tuple(1 if n is None else sizes[n] for n in _split(self.steps[step].dims))


def _split(dims: Iterable[Sequence[int]]) -> list[int | None]:
    return [extent for dim in dims for extent in (dim if dim else (None,))]


def _freeze(value: Any) -> Any:
    return tuple(map(_freeze, value)) if isinstance(value, list) else value


@functools.lru_cache(1024)
def read_recording(text: str) -> Recording:
    version, *fields = _freeze(json.loads(text))
    if version != _VERSION:
        raise ValueError(f"this formula has format {version}, which needs a later Tilefold")
    recording = Recording(*fields)
    return recording._replace(steps=tuple(Step(*each) for each in recording.steps))


def list_extents(nodes: Iterable[Node]) -> list[Extent]:
    """Return one of each class."""
    return list({extent.root: None for node in nodes for dim in node.dims for extent in dim})


def list_given_extents(arguments: Iterable[Node]) -> set[Extent]:
    """Return those whose size a call can read from a shape."""
    return {dim[0].root for node in arguments for dim in node.dims if len(dim) == 1}


def _factor(number: Any, extents: Iterable[Extent]) -> tuple[Any, list[Extent]]:
    """Return what is left of a number, and the symbolic extents that divide it."""
    factors = []
    for extent in extents if hasattr(number, "__index__") else ():
        while is_symbolic(number) and is_symbolic(extent.size):
            if statically_known_true(number == 0) or not statically_known_true(
                number % extent.size == 0
            ):
                break
            number //= extent.size
            factors.append(extent)
    return number, factors


def _list_dynamic_extents(arguments: Sequence[Node]) -> list[Extent]:
    given = list_given_extents(arguments)
    return [each for each in list_extents(arguments) if each in given and not each.is_static]


def list_unknown_scalars(arguments: Sequence[Node], results: Sequence[Node]) -> list[Node]:
    """Return those that are symbolic, and no mere count of the arguments' elements."""
    extents = _list_dynamic_extents(arguments)
    scalars = (x for x in sort_nodes(results) if x.kind is Kind.SCALAR and x.dtype != "bool")
    rests = ((each, _factor(each.detail, extents)[0]) for each in scalars)
    return [each for each, rest in rests if is_symbolic(rest) and rest.node.expr.free_symbols]


def record(
    name: str, arguments: Sequence[Node], names: Sequence[str], results: Sequence[Node]
) -> Recording:
    """Any node may serve as an argument."""
    nodes = list(dict.fromkeys([*arguments, *sort_nodes(results, set(arguments))]))
    numbers = {node: at for at, node in enumerate(nodes)}
    extents = {extent: at for at, extent in enumerate(list_extents(nodes))}
    dynamic = _list_dynamic_extents(arguments)

    def write(node: Node) -> Step:
        dims = [[extents[extent.root] for extent in dim] for dim in node.dims]
        if numbers[node] < len(arguments):
            return Step(Kind.ARGUMENT.name, node.dtype, dims, (), None, None)
        if node.kind is Kind.ARGUMENT:
            raise TypeError("a formula cannot use a traced array from another call")
        detail = node.detail
        if node.kind is Kind.SCALAR:
            rest, factors = _factor(detail, dynamic)
            detail = fix_symbols(rest), [extents[each] for each in factors]
        operands = [numbers[each] for each in node.operands]
        return Step(node.kind.name, node.dtype, dims, operands, detail, node.location)

    steps = list(map(write, nodes))
    counts = find_counts((x for x in list_all_extents(nodes) if not x.root.is_static), dynamic)
    dynamic += counts
    sizes = [None if x in dynamic and is_symbolic(x.size) else int(x.size) for x in extents]
    static = [at for extent, at in extents.items() if extent not in dynamic]
    pairs = [(extents[count], extents[offsets]) for count, offsets in counts.items()]
    return Recording(name, names, sizes, static, steps, [numbers[x] for x in results], pairs)


def _bind_extents(recording: Recording, arguments: Sequence[Node]) -> list[Dim]:
    bound: dict[int, Dim] = {}
    for step, argument in zip(recording.steps, arguments, strict=False):
        for extent, dim in zip(_split(step.dims), argument.dims, strict=True):
            if extent is not None:
                equate(bound.setdefault(extent, dim), dim)
            if extent is None or extent in recording.static:
                make_static(dim)
    for count, offsets in recording.counts:
        bound[count] = count_segments(bound[offsets])
    return [bound.get(at) or _make_static_dim(size) for at, size in enumerate(recording.extents)]


def _make_static_dim(size: int | None) -> Dim:
    dim = make_dim(1 if size is None else size)
    make_static(dim)
    return dim


def replay(recording: Recording, arguments: Sequence[Node]) -> list[Node]:
    """Return a node for each step. The arguments have their split shapes."""
    extents, trace = _bind_extents(recording, arguments), get_trace()
    nodes: list[Node] = []
    for step in recording.steps:
        kind, dtype, detail = Kind[step.kind], DType(step.dtype), step.detail
        dims = [sum((extents[each] for each in dim), ()) for dim in step.dims]
        operands = [nodes[each] for each in step.operands]
        trace.location = step.location and Location(*step.location)
        if kind is Kind.ARGUMENT:
            kind, operands = Kind.RESHAPE, [arguments[len(nodes)]]
            if len(dims) == len(operands[0].dims):
                nodes.append(operands[0])
                continue
        if kind is Kind.RESHAPE:
            # It was recorded where none of these was 1.
            make_static(x for dim in (*dims, *operands[0].dims) for x in dim if x.size == 1)
        if kind is Kind.SCALAR:
            sizes = (each.size for extent in detail[1] for each in extents[extent])
            nodes.append(make_scalar(math.prod(sizes, start=detail[0]), dtype))
        elif kind is Kind.RULE:
            nodes.append(with_rule(operands[0], detail, *operands[1:]))
        else:
            detail = Reduction(*detail) if kind is Kind.REDUCTION else detail
            nodes.append(Node(kind, dtype, dims, operands, detail))
    trace.location = None
    return nodes
