"""Traces a formula on the types of a call's arrays, and prepares to run it on such arrays."""

import functools
import math
import sys
from collections.abc import Callable, Container, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple, Protocol, TypeAlias

from tilefold._arrays import HOST, MAX_RANK, allocate_like
from tilefold._errors import DeviceAssertionError
from tilefold._torch import Context
from tilefold.formula._arithmetic import round_result
from tilefold.formula._array import TracedArray
from tilefold.formula._extents import is_dynamic, make_argument_dims, make_static
from tilefold.formula._graph import Kind, Node, list_all_extents, sort_nodes
from tilefold.formula._kernels import get_kernel
from tilefold.formula._libraries import ArrayType
from tilefold.formula._program import Parameter, write_program
from tilefold.formula._ranks import limit_ranks
from tilefold.formula._shapes import choose_static_extents
from tilefold.formula._trace import Trace, tracing
from tilefold.formula._views import regroup, reshape
from tilefold.language._dtypes import DType, float16

#: Takes the arrays, and returns what a kernel does: one array, or a list of several.
Call: TypeAlias = Callable[..., Any]
Formula: TypeAlias = Callable[[list[TracedArray]], Sequence[TracedArray]]


class Result(NamedTuple):
    shape: tuple[int, ...]
    dtype: str


class AnyPlan(Protocol):
    results: list[Result]

    def bind(self) -> Call: ...


def make_trace(first: ArrayType, caller: FrameType, *, is_differentiable: bool = False) -> Trace:
    trace = Trace(first.library, caller, is_differentiable=is_differentiable)
    if first.context & Context.AUTOCAST:
        trace.autocast = "cpu" if first.device == HOST else "cuda"
    if first.context & Context.TO_FLOAT16:
        trace.autocast_type = float16
    return trace


def _limit_rank(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape if len(shape) <= MAX_RANK else (math.prod(shape),)


def _make_addressable(array: ArrayType) -> ArrayType:
    """Return the type of the copy or the view that a kernel reads, if it cannot read the array."""
    if array.strides is not None and len(array.shape) <= MAX_RANK:
        return array
    return array.make_dense(_limit_rank(array.shape))


def _make_declarable(result: Node) -> Node:
    """A parameter's dynamic extent has one name, so a product of extents stays apart."""
    dims = [part for dim in result.dims for part in (zip(dim) if is_dynamic(dim) else [dim])]
    if len(dims) <= MAX_RANK:
        return regroup(result, dims)
    make_static(extent for dim in result.dims for extent in dim)
    return result


def _checks(node: Node) -> bool:
    if node.kind is Kind.REDUCTION and len(node.operands) > node.detail.sources:
        return bool(node.detail.op != "cutoff")
    return node.kind in (Kind.CHECKED, Kind.LOCATE)


class OutOfRangeError(IndexError, ValueError):
    """An index, or another value in an array, that an op cannot take."""


class Launch:
    """A program that is compiled at its first use, and the scalars to call it with."""

    def __init__(
        self, name: str, arguments: list[Parameter], results: list[Parameter], *, allocates: bool
    ) -> None:
        self._text, self.scalars = write_program(name, arguments, results)
        given = {x.root for x in list_all_extents(each.node for each in arguments)}
        extents = list_all_extents(each.node for each in results)
        # The binding finds a result's extents among the arguments', and a count of segments is not.
        is_sized = allocates and any(x.root not in given and not x.root.is_static for x in extents)
        self._sized = [Result(x.node.shape, x.node.dtype) for x in results] if is_sized else []
        self._outputs = range(-len(results) if allocates and not is_sized else 0, 0)

    def list_arguments(self, arrays: Sequence[Any]) -> list[Any]:
        return [*arrays, *self.scalars, *(allocate_like(arrays[0], *x) for x in self._sized)]

    def get_kernel(self) -> Any:
        return get_kernel(str, self._text, self._outputs)

    def bind(self) -> Call:
        kernel, scalars = self.get_kernel(), self.scalars

        def call_with_results(*arrays: Any) -> Any:
            kernel(*(arguments := self.list_arguments(arrays)))
            return arguments[-len(self._sized) :] if len(self._sized) > 1 else arguments[-1]

        if self._sized:
            return call_with_results
        if not scalars:
            return kernel  # type: ignore[no-any-return]
        return lambda *arrays: kernel(*arrays, *scalars)


class Plan:
    """A traced formula. With `outs`, its launch writes those in place of new arrays."""

    def __init__(
        self,
        name: str,
        formula: Formula,
        types: Sequence[ArrayType],
        names: Sequence[str],
        outs: Sequence[ArrayType] = (),
        steady_sizes: Container[int] = (),
    ) -> None:
        self._types, self._passed_types = types, [_make_addressable(each) for each in types]
        with tracing(make_trace(types[0], sys._getframe())):
            arguments = [
                Node(Kind.ARGUMENT, DType(each.dtype), make_argument_dims(each.shape))
                for each in self._passed_types
            ]
            pairs = zip(arguments, types, strict=True)
            arrays = formula([TracedArray(reshape(node, each.shape)) for node, each in pairs])
            self.results = [Result(each.shape, str(each.element_type)) for each in arrays]
            nodes = [round_result(each.node, each.element_type) for each in arrays if each.size]

            graph = sort_nodes(nodes)
            choose_static_extents(graph, arguments, self._passed_types, steady_sizes)
            nodes = [_make_declarable(node) for node in limit_ranks(nodes)]

        inputs = list(map(Parameter, names, arguments, self._passed_types))
        self._written_shapes = [node.shape for node in nodes]
        #: Whether the launch takes the arrays and gives the results just as they are.
        self.is_direct = list(types) == self._passed_types and self._written_shapes == [
            each.shape for each in self.results
        ]
        written = self._view_outs(outs)
        self._writes = bool(written)
        outputs = [
            Parameter("out", x, written[at] if written else None) for at, x in enumerate(nodes)
        ]
        #: None if every result is empty.
        self.launch = Launch(name, inputs, outputs, allocates=not written) if nodes else None
        #: Whether a call raises an error for a check that fails. A GPU cannot.
        self._raises = types[0].device == HOST and any(map(_checks, graph))

    def _view_outs(self, outs: Sequence[ArrayType]) -> Sequence[ArrayType | None]:
        """Return their types as the launch takes them, or nothing if it cannot write them all."""
        shapes = [out.shape for out in outs]
        if shapes != [each.shape for each in self.results] or any(0 in each for each in shapes):
            return []
        views = [
            out if out.shape == shape else out.split(shape)
            for out, shape in zip(outs, self._written_shapes, strict=True)
        ]
        return views if all(views) else []

    def list_arguments(self, arrays: Sequence[Any], outs: Sequence[Any]) -> list[Any]:
        """Return what the kernel takes. The plan was made with `outs`."""
        assert self.launch is not None
        if not self._writes:
            return self.launch.list_arguments(self.adapt(arrays))
        views = [x.reshape(shape) for x, shape in zip(outs, self._written_shapes, strict=True)]
        return [*self.adapt(arrays), *self.launch.scalars, *views]

    def bind_outs(self) -> Callable[[Sequence[Any], Sequence[Any]], None]:
        """Compile, and return what takes the arrays and the `outs`, and writes the latter."""
        if not (self.launch and self._writes):
            call, assign = self.bind(), self._types[0].library.assign

            def copy_results(arrays: Sequence[Any], outs: Sequence[Any]) -> None:
                for out, result in zip(outs, as_list(call(*arrays)), strict=True):
                    assign(out, result)

            return copy_results
        kernel, scalars = self.launch.get_kernel(), self.launch.scalars
        if self._raises:
            kernel = functools.partial(_raise_index_errors, kernel)
        if self.is_direct:
            return lambda arrays, outs: kernel(*arrays, *scalars, *outs)
        return lambda arrays, outs: kernel(*self.list_arguments(arrays, outs))

    def adapt(self, arrays: Sequence[Any]) -> list[Any]:
        """Return the arrays as the launch takes them."""
        adapted = []
        for array, given, passed in zip(arrays, self._types, self._passed_types, strict=True):
            if given is not passed:
                is_dense = given.strides is not None and given.is_contiguous
                array = array if is_dense else given.library.make_contiguous(array)
                array = array.reshape(passed.shape)
            adapted.append(array)
        return adapted

    def bind(self) -> Call:
        """Compile, and return what allocates the results and runs the launch."""
        launch = self.launch and self.launch.bind()
        if launch and self._raises:
            launch = functools.partial(_raise_index_errors, launch)
        if launch and self.is_direct:
            return launch

        def call(*arrays: Any) -> Any:
            adapted = self.adapt(arrays)
            written = iter(as_list(launch(*adapted)) if launch else [])
            results = [
                allocate_like(arrays[0], *each) if 0 in each.shape else next(written)
                for each in self.results
            ]
            results = [
                array if array.shape == each.shape else array.reshape(each.shape)
                for array, each in zip(results, self.results, strict=True)
            ]
            return results[0] if len(results) == 1 else results

        return call


def make_plan(
    name: str,
    formula: Formula,
    types: Sequence[ArrayType],
    names: Sequence[str],
    get_options: Callable[[], Mapping[str, Any] | None] = lambda: None,
) -> AnyPlan:
    """An op's `get_options` gives its arguments by name, for a call on DTensors."""
    if not any(each.is_watched for each in types):
        return Plan(name, formula, types, names)
    if any(Context.SHARDED in each.context for each in types):
        from tilefold.distributed._dtensors import make_sharded_plan

        return make_sharded_plan(name, formula, types, names, get_options())
    from tilefold.torch._formulas import WatchedPlan

    return WatchedPlan(name, formula, types, names)


def _raise_index_errors(launch: Call, *arrays: Any) -> Any:
    try:
        return launch(*arrays)
    except DeviceAssertionError as failure:
        place = str(failure).partition(": error: ")[0]
        # An op that is called on real arrays has no line of the user's.
        prefix = "" if place.startswith("<string>") else f"{place}: error: "
        raise OutOfRangeError(prefix + failure.message) from None


def as_list(results: Any) -> list[Any]:
    """Return what a `Call` gives as a list, even of one array."""
    return results if isinstance(results, list) else [results]
