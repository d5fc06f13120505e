"""The operator `tilefold::formula`, which every op and formula becomes when PyTorch watches."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch

from tilefold._arrays import READERS
from tilefold._native import make_call_key
from tilefold._torch import Context, check_no_tangent
from tilefold.formula import TracedArray
from tilefold.formula._arithmetic import round_result
from tilefold.formula._extents import make_argument_dims
from tilefold.formula._graph import Kind, Node
from tilefold.formula._libraries import ArrayType
from tilefold.formula._plan import Call, Formula, Plan, Result, as_list, make_trace
from tilefold.formula._trace import tracing
from tilefold.language._dtypes import DType
from tilefold.ops._dispatch import TENSOR_CALLS, find_call
from tilefold.torch._autograd import Derivative
from tilefold.torch._library import LIBRARY, call_below_autograd, define, needs_gradient
from tilefold.torch._recording import list_unknown_scalars, read_recording, record, replay

#: Takes the tensors, and returns the list of results.
_ListCall = Callable[..., Sequence[Any]]

_OTHER_SHAPES = "{}: it was not traced for arrays of these shapes"
_FORMULA = define("formula(str recording, Tensor[] arrays) -> Tensor[]", torch.Tag.flexible_layout)


def _prepare_launch(types: list[ArrayType], text: str) -> _ListCall:
    recording = read_recording(text)
    sizes = recording.measure([each.shape for each in types])
    if [recording.get_shape(at, sizes) for at in range(len(types))] != [x.shape for x in types]:
        raise ValueError(_OTHER_SHAPES.format(recording.name))
    shapes = [recording.get_split_shape(at, sizes) for at in range(len(types))]
    if shapes != [each.shape for each in types]:

        def call_on_split(*arrays: Any) -> Any:
            split = [x.reshape(shape) for x, shape in zip(arrays, shapes, strict=True)]
            return find_call(_prepare_split, split[0], tuple(split[1:]), text)(*split)

        return call_on_split
    return _prepare_split(types, text)


def _prepare_split(types: list[ArrayType], text: str) -> _ListCall:
    recording = read_recording(text)

    def formula(arrays: list[TracedArray]) -> list[TracedArray]:
        nodes = replay(recording, [each.node for each in arrays])
        return [TracedArray(nodes[step]) for step in recording.results]

    plan = Plan(recording.name, formula, types, recording.names)
    call = plan.bind()
    if not plan.is_direct:
        # Autograd forbids changing a view that a function returns.
        return lambda *arrays: [each.detach() for each in as_list(call(*arrays))]
    return call if len(plan.results) > 1 else lambda *arrays: [call(*arrays)]


def _prepare(types: list[ArrayType], text: str) -> _ListCall:
    needs = tuple(Context.GRADIENT in each.context for each in types)
    if not any(needs):
        return _prepare_launch(types, text)
    derivative = Derivative(read_recording(text), [each.shape for each in types], needs, run)
    derivative.launch = _prepare_launch(types, derivative.forward)
    return derivative.apply


def run(text: str, arrays: Sequence[Any]) -> Any:
    """Call the operator. Unless something watches, this skips the dispatcher, which is slow."""
    key = make_call_key(READERS, (_prepare, text), *arrays)
    if key is None:
        return _FORMULA(text, arrays)
    call = TENSOR_CALLS.get(key) or find_call(_prepare, arrays[0], tuple(arrays[1:]), text)
    return call(*arrays)


def _launch(text: str, arrays: list[Any]) -> Any:
    return find_call(_prepare_launch, arrays[0], tuple(arrays[1:]), text)(*arrays)


def _make_fake_results(text: str, arrays: list[Any]) -> list[Any]:
    recording = read_recording(text)
    if len({each.device for each in arrays}) > 1:
        raise ValueError(f"{recording.name}: expected tensors on one device")
    sizes = recording.measure([each.shape for each in arrays])
    for at, array in enumerate(arrays):
        for size, expected in zip(array.shape, recording.get_shape(at, sizes), strict=True):
            torch._check(size == expected, lambda: _OTHER_SHAPES.format(recording.name))
    return [
        arrays[0].new_empty(
            recording.get_shape(step, sizes), dtype=getattr(torch, recording.steps[step].dtype)
        )
        for step in recording.results
    ]


def _differentiate(keys: Any, text: str, arrays: list[Any]) -> Any:
    for each in arrays:
        check_no_tangent(each)
    if not needs_gradient(arrays):
        return call_below_autograd(_FORMULA, keys, text, arrays)
    shapes, needs = [x.shape for x in arrays], tuple(x.requires_grad for x in arrays)
    return Derivative(read_recording(text), shapes, needs, run).apply(*arrays)


LIBRARY.impl("formula", _launch, "CompositeExplicitAutograd")
LIBRARY.impl("formula", _differentiate, "Autograd", with_keyset=True)
torch.library.register_fake(_FORMULA, _make_fake_results, lib=LIBRARY)


class WatchedPlan:
    """A formula on tensors that need a gradient, or whose use a tracer or a mode must see."""

    def __init__(
        self, name: str, formula: Formula, types: Sequence[ArrayType], names: Sequence[str]
    ) -> None:
        self._types = list(types)
        with tracing(make_trace(types[0], sys._getframe(), is_differentiable=True)):
            arguments = [
                Node(Kind.ARGUMENT, DType(each.dtype), make_argument_dims(each.shape))
                for each in types
            ]
            arrays = formula(list(map(TracedArray, arguments)))
            self.results = [Result(each.shape, str(each.element_type)) for each in arrays]
            nodes = [round_result(each.node, each.element_type) for each in arrays]
            scalars = list_unknown_scalars(arguments, nodes)
            names = [*names, *["number"] * len(scalars)]
            self._text = record(name, arguments + scalars, names, nodes).write()
        self._numbers = [(each.detail, getattr(torch, each.dtype)) for each in scalars]

    def _make_numbers(self, model: Any) -> list[Any]:
        # Dynamo keeps a float dynamic only as an operand of a tensor's arithmetic.
        return [model.new_ones((), dtype=dtype) * each for each, dtype in self._numbers]

    def _call_operator(self, *arrays: Any) -> Any:
        return _FORMULA(self._text, [*arrays, *self._make_numbers(arrays[0])])

    def bind(self) -> Call:
        if not self.results:
            return lambda *_: []
        if any(Context.DISPATCH in each.context for each in self._types):
            call: _ListCall = self._call_operator
        else:
            call = _prepare(self._types, self._text)
        if len(self.results) == 1:
            return lambda *arrays: call(*arrays)[0]
        return lambda *arrays: list(call(*arrays))
