"""Writes a `tile.reducer` from functions of nodes of rank 0."""

from collections.abc import Callable, Sequence

from tilefold._torch import fix_symbols
from tilefold.formula._graph import Kind, Node, sort_nodes
from tilefold.formula._syntax import Builder, Value, to_signless
from tilefold.language._dtypes import DType

Function = Callable[..., Sequence[Node]]


def _write_region(dtypes: Sequence[DType], function: Function) -> tuple[str, list[DType]]:
    """Return its text, and the types that it yields."""
    builder = Builder()
    arguments = [Node(Kind.ARGUMENT, dtype) for dtype in dtypes]
    parameters = [builder.add_parameter("part", dtype.value_type) for dtype in dtypes]
    values: dict[Node, Value] = dict(zip(arguments, parameters, strict=True))
    results = function(*arguments)
    for node in sort_nodes(results, values):
        if node in values:
            continue
        element, operands = node.dtype.value_type, [values[each] for each in node.operands]
        if node.kind in (Kind.LITERAL, Kind.SCALAR):
            number = to_signless(fix_symbols(node.detail), node.dtype)
            values[node] = builder.constant(number, element)
        elif node.kind is Kind.MAP:
            values[node] = builder.compute(node.detail, operands, element)
        elif node.kind is Kind.CAST and operands[0].type != element:
            values[node] = builder.cast(node.detail, operands[0], element)
        elif node.kind in (Kind.CAST, Kind.BROADCAST, Kind.RULE) and not node.dims:
            values[node] = operands[0]
        else:
            raise TypeError("a reducer only computes on single elements")
    text = builder.finish_region(parameters, [values[each] for each in results])
    return text, [each.dtype for each in results]


def write_reducer(
    sources: Sequence[DType],
    *,
    identity: Function,
    map: Function,
    combine: Function,
    finish: Function,
) -> str:
    """Return what follows its name. `combine` takes the parts of two states, the earlier first."""
    start, state = _write_region([], identity)
    regions = {"map": (sources, map), "combine": (state * 2, combine), "finish": (state, finish)}
    rest = (f"{name} {_write_region(*each)[0]}" for name, each in regions.items())
    return " ".join(["identity", start, *rest])
