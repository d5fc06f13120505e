"""The operator `tilefold::region`. It carries its nodes as JSON, for Inductor's cache."""

import dataclasses
import functools
import json
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

from tilefold._torch import is_symbolic
from tilefold.formula import TracedArray
from tilefold.formula._libraries import ArrayType
from tilefold.formula._plan import Call, Plan
from tilefold.formula._trace import get_trace
from tilefold.language._diagnostics import Location
from tilefold.language._dtypes import DType, widen
from tilefold.ops._dispatch import find_call
from tilefold.torch._library import LIBRARY, define
from tilefold.torch.compiler import _aten
from tilefold.torch.compiler._nodes import (
    count_added_columns,
    find_subgraph,
    get_hint,
    get_name,
    get_value,
    is_number,
    list_tensors,
)
from tilefold.torch.compiler._partition import Part

REGION = define(
    "region(str nodes, Tensor[] arrays, Scalar[] numbers) -> Tensor[]", torch.Tag.flexible_layout
)
#: What it is lowered to.
LAUNCH = define(
    "launch_region(str nodes, Tensor[] arrays, Scalar[] numbers, Tensor(a!)[] results) -> ()"
)

#: A formula's arrays are all on one device, and have no layout of their own.
_DROPPED_KEYWORDS = ("layout", "memory_format", "pin_memory")


class _Step(NamedTuple):
    """In its arguments, a dict stands for a value, a function, a type or the device."""

    name: str
    args: list[Any]
    kwargs: dict[str, Any]
    dtypes: list[str]
    location: Sequence[Any] | None


class _Output(NamedTuple):
    value: int
    #: Its dimensions as they lie in memory, the outermost first.
    order: list[int]
    #: An array that lay so too. Inductor may give that another order, which this then takes.
    model: int | None
    #: The zeros that follow each row. The kernel does not write them.
    padding: int = 0


class _Region(NamedTuple):
    """Its values are the arrays, the numbers, and then the result of each step."""

    name: str
    steps: list[_Step]
    outputs: list[_Output]
    #: The sizes that the graph is compiled for.
    static_sizes: Sequence[int] = ()


def _get_order(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """A dimension of extent 1 keeps its place."""
    wide = [at for at, size in enumerate(shape) if get_hint(size) != 1]
    moved = iter(sorted(wide, key=lambda at: -get_hint(strides[at])))
    return [next(moved) if at in wide else at for at in range(len(shape))]


def choose_orders(text: str, layouts: Sequence[tuple[Any, Any]]) -> list[list[int]]:
    """Return how each result lies in memory, given the shape and the strides of each array."""
    outputs = _read_region(text).outputs
    return [x.order if x.model is None else _get_order(*layouts[x.model]) for x in outputs]


def get_dtype(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _encode(value: Any, numbers: dict[Node, int]) -> Any:
    if isinstance(value, Node) and (graph := find_subgraph(value)):
        return {"function": _write_function(graph)}
    if isinstance(value, Node):
        return {"value": numbers[value]}
    if isinstance(value, torch.dtype):
        return {"dtype": str(value).removeprefix("torch.")}
    if isinstance(value, torch.device):
        return {"device": None}
    return [_encode(each, numbers) for each in value] if isinstance(value, list | tuple) else value


def _write_step(node: Node, numbers: dict[Node, int], location: Location | None) -> _Step:
    kwargs = {k: _encode(x, numbers) for k, x in node.kwargs.items() if k not in _DROPPED_KEYWORDS}
    dtypes = list(map(get_dtype, list_tensors(node)))
    return _Step(get_name(node), _encode(node.args, numbers), kwargs, dtypes, location)


def _write_function(graph: Graph) -> tuple[list[_Step], list[int]]:
    """Return its steps, on single elements, and which values it gives.

    As in Inductor, they do not round to narrow floats: a running sum would get stuck.
    """
    *nodes, output = graph.nodes
    numbers = {node: at for at, node in enumerate(nodes)}
    steps = [_write_step(each, numbers, None) for each in nodes if each.op != "placeholder"]
    steps = [x._replace(dtypes=[widen(DType(each)) for each in x.dtypes]) for x in steps]
    steps = [
        x._replace(args=[[], *x.args[1:]]) if x.name == "aten.full.default" else x for x in steps
    ]
    return steps, [numbers[each] for each in output.args[0]]


def split_inputs(part: Part) -> tuple[list[Node], list[Node]]:
    """Return the arrays and the numbers."""
    return [x for x in part.inputs if not is_number(x)], list(filter(is_number, part.inputs))


def write_region(name: str, part: Part, locate: Callable[[Node], Location | None]) -> str:
    arrays, scalars = split_inputs(part)
    numbers = {node: at for at, node in enumerate([*arrays, *scalars, *part.nodes])}

    def describe(node: Node) -> tuple[str, list[int]]:
        tensor = get_value(node)
        return str(tensor.shape), _get_order(tensor.shape, tensor.stride())

    models = list(map(describe, arrays))
    outputs = [
        _Output(
            numbers[x], own[1], models.index(own) if own in models else None, count_added_columns(x)
        )
        for x, own in zip(part.outputs, map(describe, part.outputs), strict=True)
    ]
    steps = [_write_step(node, numbers, locate(node)) for node in part.nodes]
    sizes = {n for x in arrays for n in get_value(x).shape if not is_symbolic(n)}
    return json.dumps([name, steps, outputs, sorted(sizes)], separators=(",", ":"))


@functools.lru_cache(1024)
def _read_region(text: str) -> _Region:
    name, steps, outputs, sizes = json.loads(text)
    return _Region(
        name, [_Step(*each) for each in steps], [_Output(*each) for each in outputs], sizes
    )


def _evaluate(
    region: _Region, inputs: list[Any], run: Callable[..., Any], device: Any
) -> list[Any]:
    """Return the outputs. `run` takes a step, and then its arguments."""
    values = list(inputs)

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(decode, value))
        if not isinstance(value, dict):
            return value
        if "value" in value:
            return values[value["value"]]
        if "function" in value:
            steps, results = value["function"]
            function = _Region(
                "", [_Step(*x) for x in steps], [_Output(x, [], None) for x in results]
            )
            return lambda *elements: _evaluate(function, list(elements), run, device)
        return getattr(torch, value["dtype"]) if "dtype" in value else device

    for step in region.steps:
        kwargs = {key: decode(each) for key, each in step.kwargs.items()}
        values.append(run(step, *decode(step.args), **kwargs))
    return [values[each.value] for each in region.outputs]


def _trace_step(step: _Step, /, *args: Any, **kwargs: Any) -> Any:
    trace, translate = get_trace(), _aten.find_translation(step.name)
    assert translate is not None
    trace.location = Location(*step.location) if step.location else None
    trace.constants = {x for x in (*step.args, *step.kwargs.values()) if isinstance(x, int | float)}
    result = translate(DType(step.dtypes[0]), *args, **kwargs)
    if isinstance(result, TracedArray):
        return result.astype(step.dtypes[0])
    return [each.astype(dtype) for each, dtype in zip(result, step.dtypes, strict=True)]


def make_plan(
    types: Sequence[ArrayType], text: str, numbers: Sequence[Any]
) -> tuple[Plan, list[list[int]]]:
    """The types end with the results'. It writes those transposed, by the orders beside it."""
    region = _read_region(text)
    types, outs = types[: -len(region.outputs)], types[-len(region.outputs) :]
    orders = [_get_order(each.shape, each.strides or ()) for each in outs]
    outs = [
        dataclasses.replace(x, shape=(*x.shape[:-1], x.shape[-1] - y.padding)) if y.padding else x
        for x, y in zip(outs, region.outputs, strict=True)
    ]

    def formula(arrays: list[TracedArray]) -> list[TracedArray]:
        get_trace().autocast = ""
        results = _evaluate(region, [*arrays, *numbers], _trace_step, None)
        return [x.transpose(order) for x, order in zip(results, orders, strict=True)]

    names = [f"input{at}" for at in range(len(types))]
    outs = [each.transpose(order) for each, order in zip(outs, orders, strict=True)]
    return Plan(region.name, formula, types, names, outs, region.static_sizes), orders


def strip_padding(text: str, results: Sequence[Any]) -> list[Any]:
    pairs = zip(results, _read_region(text).outputs, strict=True)
    return [x[..., : -output.padding] if output.padding else x for x, output in pairs]


def _prepare(types: list[ArrayType], text: str, *numbers: Any) -> Call:
    plan, orders = make_plan(types, text, numbers)
    call, paddings = plan.bind_outs(), [each.padding for each in _read_region(text).outputs]
    if not any(paddings) and all(each == sorted(each) for each in orders):
        return call

    def call_on_views(arrays: list[Any], results: list[Any]) -> None:
        for result, padding in zip(results, paddings, strict=True):
            if padding:
                result[..., -padding:].zero_()
        call(arrays, list(map(torch.permute, strip_padding(text, results), orders)))

    return call_on_views


def _launch(text: str, arrays: list[Any], numbers: list[Any], results: list[Any]) -> None:
    find_call(_prepare, arrays[0], (*arrays[1:], *results), text, *numbers)(arrays, results)


def _run_step(step: _Step, /, *args: Any, **kwargs: Any) -> Any:
    if step.name == _aten.GETITEM:
        return operator.getitem(*args)
    if step.name == _aten.ASSOCIATIVE_SCAN:
        return [each.clone() for each in args[1]]
    # What a view may be depends on strides, which Inductor is free to change.
    if step.name in ("aten.view.default", "aten.as_strided.default"):
        return args[0].reshape(args[1])
    return operator.attrgetter(step.name)(torch.ops)(*args, **kwargs)


def _make_fake_results(text: str, arrays: list[Any], numbers: list[Any]) -> list[Any]:
    region, device = _read_region(text), arrays[0].device
    orders = choose_orders(text, [(each.shape, each.stride()) for each in arrays])
    with torch.autocast(device.type, enabled=False):
        results = _evaluate(region, [*arrays, *numbers], _run_step, device)
    return [
        torch.empty_permuted(x.shape, order, dtype=x.dtype, device=device)
        for x, order in zip(results, orders, strict=True)
    ]


LIBRARY.impl("launch_region", _launch, "CompositeExplicitAutograd")
torch.library.register_fake(REGION, _make_fake_results, lib=LIBRARY)
