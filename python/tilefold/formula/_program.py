"""Turns a graph into a function of linalg ops on tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tilefold.formula._declarations import Declaration, declare
from tilefold.formula._extents import Dim, Extent, find_counts, get_size, is_dynamic
from tilefold.formula._graph import Kind, Node, list_all_extents, sort_nodes
from tilefold.formula._libraries import ArrayType
from tilefold.formula._syntax import Builder, IndexingMap, Tensor, Value, to_signless
from tilefold.language._dtypes import DType

#: These have no tensor unless a view or a reduction needs one: a body computes them in place.
_INLINED = (Kind.LITERAL, Kind.SCALAR, Kind.POSITION)


class Parameter(NamedTuple):
    name: str
    node: Node
    #: None for a result that the call allocates.
    array: ArrayType | None


class Program(NamedTuple):
    """Its parameters are the arguments, the scalars and the results."""

    text: str
    scalars: tuple[float, ...]


def _varies(dim: Dim) -> bool:
    """Whether it is anything but a static 1."""
    return get_size(dim) != 1 or is_dynamic(dim)


def _group_dims(split: Node, merged: Node) -> list[list[int]]:
    """Return the dimensions of `split` that make up each of `merged`."""
    # A dynamic 1 must not pass for a static one.
    fine, coarse = ([max(get_size(d), 1 + _varies(d)) for d in x.dims] for x in (split, merged))
    groups: list[list[int]] = []
    at = 0
    for size in coarse:
        group, product = [at], fine[at]
        while product != size:
            group.append(group[-1] + 1)
            product *= fine[group[-1]]
        groups.append(group)
        at = group[-1] + 1
    if groups:
        groups[-1] += range(at, len(fine))
    return groups


class _Writer:
    def __init__(self) -> None:
        self.builder = Builder()
        #: By type and value. The compiler's rules look for equal subexpressions.
        self.scalars: dict[tuple[str, str], tuple[Value, float]] = {}
        self._tensors: dict[Node, Value] = {}
        self._reductions: dict[Node, list[Value]] = {}
        self._located: dict[tuple[Value, int | Value], list[Value]] = {}
        self._names: dict[Extent, str] = {}
        self._extents: dict[Extent, Value] = {}

    def _declare(self, parameter: Parameter, *, is_written: bool) -> tuple[Value, Declaration]:
        def name(dim: Dim) -> str:
            (extent,) = dim
            return self._names.setdefault(extent.root, f"n{len(self._names)}")

        node, array = parameter.node, parameter.array
        shape = tuple(name(dim) if is_dynamic(dim) else get_size(dim) for dim in node.dims)
        declared = declare(array, shape) if array else Declaration(node.dtype, shape)
        return self.builder.add_array(parameter.name, declared, is_written=is_written), declared

    def add_argument(self, parameter: Parameter) -> Value:
        array, declared = self._declare(parameter, is_written=False)
        tensor = self._tensors[parameter.node] = self.builder.load(array, declared)
        for at, dim in enumerate(parameter.node.dims):
            if is_dynamic(dim) and dim[0].root not in self._extents:
                self._extents[dim[0].root] = self.builder.get_extent(tensor, at)
        return array

    def add_counts(self, nodes: Sequence[Node]) -> None:
        """Compute the numbers of segments that no argument has as an extent."""
        extents = list_all_extents(nodes)
        known = {each.root for each in extents if each.root.is_static} | self._extents.keys()
        counts: dict[Extent, Value] = {}
        for extent, offsets in find_counts(extents, known).items():
            if offsets not in counts:
                operands = [self._get_index((offsets,)), self.builder.constant(1, "index")]
                counts[offsets] = self.builder.compute("arith.subi", operands, "index")
            self._extents[extent] = counts[offsets]

    def add_result(self, parameter: Parameter) -> Value:
        array, declared = self._declare(parameter, is_written=True)
        self.builder.location = parameter.node.location
        self.builder.store(self._get_tensor(parameter.node), array, declared)
        return array

    def _get_size(self, dim: Dim) -> int | Value:
        if not is_dynamic(dim):
            return get_size(dim)
        factors = [
            self.builder.constant(each.size, "index")
            if each.root.is_static
            else self._extents[each.root]
            for each in dim
        ]
        return functools.reduce(
            lambda a, b: self.builder.compute("arith.muli", [a, b], "index"), factors
        )

    def _get_index(self, dim: Dim) -> Value:
        size = self._get_size(dim)
        return size if isinstance(size, Value) else self.builder.constant(size, "index")

    def _get_type(self, node: Node) -> Tensor:
        return Tensor(tuple(map(self._get_size, node.dims)), node.dtype.value_type)

    def _get_tensor(self, node: Node) -> Value:
        if node not in self._tensors:
            self._tensors[node] = self._write_generic(node, [node], lambda elements: elements[0])
        return self._tensors[node]

    def _write_inline(self, node: Node, rank: int) -> Value:
        element = node.dtype.value_type
        if node.kind is Kind.POSITION:
            position = self.builder.get_position(rank - len(node.dims))
            if _varies(node.dims[0]):
                return self.builder.cast("arith.index_cast", position, element)
            return self.builder.constant(0, element)
        number = to_signless(node.detail, node.dtype)
        if node.kind is Kind.LITERAL:
            return self.builder.constant(number, element)
        key = element, repr(number)
        if key not in self.scalars:
            name = f"scalar{len(self.scalars)}"
            self.scalars[key] = self.builder.add_parameter(name, element), number
        return self.scalars[key][0]

    def _write_generic(
        self, node: Node, operands: Sequence[Node], compute: Callable[[list[Value]], Value]
    ) -> Value:
        """The operands broadcast to the node's shape."""
        rank = len(node.dims)

        def get_map(operand: Node) -> IndexingMap:
            loops = enumerate(operand.dims, rank - len(operand.dims))
            return [loop if _varies(d) == _varies(node.dims[loop]) else None for loop, d in loops]

        def write_body(elements: list[Value]) -> Value:
            given = dict(zip(loaded, elements, strict=True))
            return compute([given.get(x) or self._write_inline(x, rank) for x in operands])

        loaded = [each for each in dict.fromkeys(operands) if each.kind not in _INLINED]
        inputs = [(self._tensors[x], get_map(x), x.dtype.value_type) for x in loaded]
        return self.builder.generic(self._get_type(node), inputs, write_body)

    def _write_gather(self, node: Node) -> Value:
        builder, source = self.builder, self._get_tensor(node.operands[0])

        def extract(indices: list[Value]) -> Value:
            indices = [builder.cast("arith.index_cast", each, "index") for each in indices]
            return builder.extract(source, indices, node.dtype.value_type)

        return self._write_generic(node, node.operands[1:], extract)

    def _write_view(self, node: Node) -> Value:
        builder, (source,) = self.builder, node.operands
        tensor, result = self._get_tensor(source), self._get_type(node)
        if node.kind is Kind.PERMUTE:
            loops = [node.detail.index(dim) for dim in range(len(node.dims))]
            return builder.generic(result, [(tensor, loops, result.element)], lambda each: each[0])
        if node.kind is Kind.SLICE:
            return builder.slice(tensor, node.detail, result)
        if len(node.dims) > len(source.dims):
            return builder.expand(tensor, _group_dims(node, source), result)
        if len(node.dims) < len(source.dims):
            return builder.collapse(tensor, _group_dims(source, node), result)
        return tensor

    def _write_locate(self, offsets: Node, dim: Dim) -> list[Value]:
        tensor, size = self._get_tensor(offsets), self._get_size(dim)
        if (tensor, size) not in self._located:
            types = [Tensor((size,), element) for element in ("i64", "i1", "i1")]
            words: list[str | Value] = ["tile.locate", self._get_index(dim), "in", tensor]
            self._located[tensor, size] = self.builder.run(words, (), [tensor], types)
        return self._located[tensor, size]

    def _write_starts(self, scan: Node) -> Value:
        """Where a segmented scan starts afresh, in the shape of its sources."""
        (axis,), sizes = scan.detail.dims, self._get_type(scan).sizes
        located = self._write_locate(scan.operands[-1], scan.dims[axis])
        flags = located[2 if "reverse" in scan.detail.keywords else 1]
        return self.builder.generic(Tensor(sizes, "i1"), [(flags, [axis], "i1")], lambda x: x[0])

    def _write_reduction(self, node: Node) -> list[Value]:
        op, kind, dims, dtypes, keywords, attributes, count, reducer = node.detail
        operands = [self._get_tensor(each) for each in node.operands]
        sources, others = operands[:count], operands[count:]
        signs = {"unsigned_sources": node.operands[0].dtype}
        signs |= {"unsigned_results": node.dtype} if kind else {}
        attributes += tuple(word for word, dtype in signs.items() if dtype.kind == "uint")
        kind = self.builder.add_reducer(kind, reducer) if reducer else kind
        if op == "prefix" and others:
            operands = sources = [*sources, self._write_starts(node)]
            keywords += ("segmented",)
        listed, along = ", ".join(each.name for each in sources), f"dim {list(dims)}"
        match op:
            case "segment":
                slots = self._get_index(node.dims[dims[0]])
                words = [kind, listed, along, "by", f"{others[0].name}[{slots.name}]"]
                operands = others + sources
            case "select":
                words = [self._get_index(node.dims[dims[0]]), "of", listed, along]
            case "cutoff":
                weights = ["weights", sources[1]] if count > 1 else []
                words = [sources[0], *weights, "at", *others, along]
                operands = [sources[0], *others, *sources[1:]]
            case _:
                words = [kind, listed, along]
        results = [Tensor(self._get_type(node).sizes, DType(each).value_type) for each in dtypes]
        return self.builder.run([f"tile.{op}", *words, *keywords], attributes, operands, results)

    def write(self, node: Node) -> None:
        builder, element = self.builder, node.dtype.value_type
        builder.location = node.location
        match node.kind:
            case Kind.ARGUMENT if node not in self._tensors:
                raise TypeError("a formula cannot use a traced array from another call")
            case Kind.MAP:
                self._tensors[node] = self._write_generic(
                    node, node.operands, lambda each: builder.compute(node.detail, each, element)
                )
            case Kind.CAST if node.operands[0].dtype.value_type == element:
                self._tensors[node] = self._get_tensor(node.operands[0])
            case Kind.CAST:
                self._tensors[node] = self._write_generic(
                    node, node.operands, lambda each: builder.cast(node.detail, each[0], element)
                )
            case Kind.BROADCAST:
                self._tensors[node] = self._write_generic(node, node.operands, lambda each: each[0])
            case Kind.CHECKED:
                self._tensors[node] = self._write_generic(
                    node, node.operands, lambda each: builder.check(each[0], each[1], node.detail)
                )
            case Kind.GATHER:
                self._tensors[node] = self._write_gather(node)
            case Kind.PERMUTE | Kind.SLICE | Kind.RESHAPE:
                self._tensors[node] = self._write_view(node)
            case Kind.REDUCTION:
                self._reductions[node] = self._write_reduction(node)
            case Kind.DOT:
                a, b = map(self._get_tensor, node.operands)
                words: list[str | Value] = ["tile.dot", a, ",", b]
                (self._tensors[node],) = builder.run(words, (), [a, b], [self._get_type(node)])
            case Kind.LOCATE:
                located = self._write_locate(node.operands[0], node.dims[0])
                self._tensors[node] = located[node.detail]
            case Kind.RESULT:
                self._tensors[node] = self._reductions[node.operands[0]][node.detail]


def write_program(
    name: str, arguments: Sequence[Parameter], results: Sequence[Parameter]
) -> Program:
    writer = _Writer()
    inputs = [writer.add_argument(each) for each in arguments]
    nodes = sort_nodes([each.node for each in results])
    writer.add_counts([*(each.node for each in arguments), *nodes])
    for node in nodes:
        writer.write(node)
    outputs = [writer.add_result(each) for each in results]
    scalars = writer.scalars.values()
    text = writer.builder.finish(name, [*inputs, *(value for value, _ in scalars), *outputs])
    return Program(text, tuple(number for _, number in scalars))
