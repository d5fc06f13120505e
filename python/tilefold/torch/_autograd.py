"""Splits a formula into a forward pass that saves a little, and a backward pass that is fused."""

import contextlib
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from tilefold.formula._extents import make_argument_dims
from tilefold.formula._graph import Kind, Node, sort_nodes
from tilefold.formula._libraries import get_library
from tilefold.formula._trace import Trace, tracing
from tilefold.language._dtypes import DType, boolean
from tilefold.torch._recording import (
    Recording,
    Shape,
    list_extents,
    list_given_extents,
    record,
    replay,
)
from tilefold.torch.gradients import differentiate, find_varying

#: Calls a recorded formula.
Run = Callable[[str, Sequence[Any]], Sequence[Any]]
_Pick = Callable[[Sequence[Any]], Sequence[Any]]


def _make_pick(places: Sequence[int]) -> _Pick:
    if len(places) > 1:
        return operator.itemgetter(*places)
    return lambda values: [values[at] for at in places]


class _Stage(NamedTuple):
    """One formula of a backward pass."""

    text: str
    #: Takes its arguments from the values that the pass has.
    pick: _Pick
    #: It also takes an array of each of these shapes, only to learn their extents.
    shapes: list[Shape]

    def call(self, run: Run, values: Sequence[Any], model: Any) -> Sequence[Any]:
        arrays = self.pick(values)
        for shape in self.shapes:
            arrays = (*arrays, model.new_empty((), dtype=torch.bool).expand(shape))
        return run(self.text, arrays)


class _Backward(NamedTuple):
    """Its values are the saved tensors, the outputs' gradients, and then each scatter's result."""

    #: Each stage gives the terms and the indices of a scatter. Beside it are the shape, and whether
    #: the indices are distinct.
    scatters: Sequence[tuple[_Stage, Shape, bool]]
    last: _Stage | None
    #: The place of a gradient that is given.
    model: int
    #: Takes None and the results of the last stage, and gives what `_Formula.backward` returns.
    arrange: _Pick


def _scatter(shape: Shape, are_distinct: bool, terms: Any, *indices: Any) -> Any:
    """Of PyTorch's ways to add at indices, each device has one whose bits repeat."""
    offsets = torch.zeros_like(terms, dtype=torch.int64)
    for size, index in zip(shape, indices, strict=True):
        offsets = offsets * size + index.clamp(0, size - 1)
    flat, offsets, terms = terms.new_zeros(shape).flatten(), offsets.flatten(), terms.flatten()
    if are_distinct:
        return flat.scatter_(0, offsets, terms).view(shape)
    if terms.is_cuda:
        return flat.index_put([offsets], terms, accumulate=True).view(shape)
    return flat.index_add(0, offsets, terms).view(shape)


def _is_statistic(node: Node) -> bool:
    """A reduction's result is small, and takes a pass over its source to compute again."""
    return node.kind is Kind.RESULT and not node.operands[0].detail.is_scan


def _is_norm(node: Node) -> bool:
    """As in PyTorch, its source is saved, so that its result may be changed in place."""
    return node.kind is Kind.RULE and node.detail[0] in ("standardize", "divide_by_rms")


class Derivative:
    """A formula on arguments of certain shapes, of which some need a gradient."""

    def __init__(
        self, recording: Recording, shapes: Sequence[Shape], needs: Sequence[bool], run: Run
    ) -> None:
        self._recording, self._needs, self.run = recording, needs, run
        self._sizes = recording.measure(shapes)
        self._backwards: dict[tuple[type, ...], _Backward] = {}
        count, results = len(needs), list(recording.results)
        with self._replaying() as nodes:
            self._saved = self._choose_saved(nodes)
            varying = find_varying(nodes, self._list_wanted(nodes))
        statistics = [step for step in self._saved if step >= count and step not in results]
        #: The steps that the forward pass returns. Second derivatives flow through the statistics.
        self._outputs = results + statistics
        #: The places of the outputs that need no gradient.
        self.constant = [at for at, step in enumerate(self._outputs) if nodes[step] not in varying]
        self.forward = recording._replace(results=self._outputs).write()
        places = [at if at < count else count + self._outputs.index(at) for at in self._saved]
        forward = self.forward
        #: Takes the arguments and then the outputs.
        self.pick_saved = _make_pick(places)
        #: Runs `forward`. A caller that knows the arrays' strides may put in one that is bound.
        self.launch: Callable[..., Sequence[Any]] = lambda *arrays: run(forward, arrays)
        self._count = len(results)

    def apply(self, *arrays: Any) -> Any:
        # The method in Python only serves torch.func, and takes a tenth of a small call's time.
        function = _Formula if torch._C._are_functorch_transforms_active() else _NATIVE_FUNCTION
        return function.apply(self, *arrays)[: self._count]

    @contextlib.contextmanager
    def _replaying(self) -> Iterator[list[Node]]:
        recording = self._recording
        with tracing(Trace(get_library(torch.Tensor), sys._getframe(), is_differentiable=True)):
            arguments = [
                Node(
                    Kind.ARGUMENT,
                    DType(recording.steps[at].dtype),
                    make_argument_dims(recording.get_split_shape(at, self._sizes)),
                )
                for at in range(len(self._needs))
            ]
            yield replay(recording, arguments)

    def _list_wanted(self, nodes: list[Node]) -> list[Node | None]:
        return [node if needs else None for node, needs in zip(nodes, self._needs, strict=False)]

    def _derive(self, nodes: list[Node], outputs: Sequence[int]) -> tuple[list[Node], list[Any]]:
        """Return a new argument for each output's gradient, and the arguments' gradients."""
        given = [Node(Kind.ARGUMENT, nodes[at].dtype, nodes[at].dims) for at in outputs]
        pairs = [(nodes[at], each) for at, each in zip(outputs, given, strict=True)]
        return given, differentiate(
            pairs, self._list_wanted(nodes), [nodes[at] for at in self._recording.results]
        )

    def _choose_saved(self, nodes: list[Node]) -> list[int]:
        """All else is computed again."""
        results = list(self._recording.results)
        kept = {*range(len(self._needs)), *(at for at in results if not _is_norm(nodes[at]))}
        steps = {x: at for at, x in enumerate(nodes) if at in kept or _is_statistic(x)}
        saved: set[int] = set()
        while results:
            needed = sort_nodes(list(filter(None, self._derive(nodes, results)[1])), steps)
            found = {steps[node] for node in needed if node in steps} - saved
            saved |= found
            # A second derivative needs their gradients too.
            results = [at for at in found if at not in kept]
        return sorted(saved)

    def _record(
        self, results: Sequence[Node], values: list[Node | None], nodes: list[Node]
    ) -> _Stage:
        places = {node: at for at, node in enumerate(values) if node}
        graph = sort_nodes(results, places)
        arguments = [node for node in graph if node in places]
        if any(node.kind is Kind.ARGUMENT and node not in places for node in graph):
            raise RuntimeError(f"{self._recording.name}: this has no second derivative")
        picked = [places[node] for node in arguments]
        stage = _Stage("", _make_pick(picked), [])
        # A scalar may count the elements of any argument.
        extents = list_extents(graph if all(x.kind is not Kind.SCALAR for x in graph) else nodes)
        for source in nodes[: len(self._needs)]:
            missing = list_given_extents([source]) - list_given_extents(arguments)
            if not arguments or any(each in extents and not each.is_static for each in missing):
                arguments.append(Node(Kind.ARGUMENT, boolean, source.dims))
                stage.shapes.append(source.shape)
        names = [f"saved{at}" if at < len(self._saved) else "gradient" for at in picked]
        names += ["shape"] * len(stage.shapes)
        name = f"{self._recording.name}_backward"
        return stage._replace(text=record(name, arguments, names, results).write())

    def _plan_backward(self, present: list[bool]) -> _Backward:
        with self._replaying() as nodes:
            outputs = [at for at, is_given in zip(self._outputs, present, strict=True) if is_given]
            given, gradients = self._derive(nodes, outputs)
            results = list(dict.fromkeys(filter(None, gradients)))
            values: list[Node | None] = [nodes[at] for at in self._saved]
            supply, scatters = iter(given), []
            values += [next(supply) if is_given else None for is_given in present]
            for node in sort_nodes(results, set(filter(None, values))):
                if node.kind is Kind.SCATTER:
                    stage = self._record(node.operands, values, nodes)
                    scatters.append((stage, node.shape, node.detail))
                    values.append(node)
            last = self._record(results, values, nodes) if results else None
            model = len(self._saved) + present.index(True) if given else 0
            places = [1 + results.index(each) if each else 0 for each in gradients]
            return _Backward(scatters, last, model, _make_pick([0, *places]))

    def backward(self, values: tuple[Any, ...], gradients: Sequence[Any]) -> Sequence[Any]:
        """The values are the saved tensors and the gradients, of which some may be None."""
        classes = tuple(map(type, gradients))
        if (backward := self._backwards.get(classes)) is None:
            present = [each is not None for each in gradients]
            backward = self._backwards[classes] = self._plan_backward(present)
        scatters, last, model, arrange = backward
        for stage, shape, are_distinct in scatters:
            values += (_scatter(shape, are_distinct, *stage.call(self.run, values, values[model])),)
        return arrange((None, *last.call(self.run, values, values[model])) if last else (None,))


class _Formula(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, derivative: Derivative, *arrays: Any) -> tuple[Any, ...]:
        outputs = tuple(derivative.launch(*arrays))
        context.derivative = derivative
        context.set_materialize_grads(False)
        if derivative.constant:
            context.mark_non_differentiable(*[outputs[at] for at in derivative.constant])
        context.save_for_backward(*derivative.pick_saved(arrays + outputs))
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        return context.derivative.backward(context.saved_tensors + gradients, gradients)


_NATIVE_FUNCTION: Any = super(torch.autograd.Function, _Formula)
