"""What an op across ranks is, and how one is run and differentiated."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch.distributed._functional_collectives import AsyncCollectiveTensor

from tilefold._guards import Guard
from tilefold._torch import call_in_graph, is_dtensor, is_dynamo_tracing
from tilefold.distributed._exchange import Exchange
from tilefold.distributed._ranks import LengthsChangedError, Ranks, Request
from tilefold.formula._trees import map_leaves
from tilefold.language import Reducer
from tilefold.ops._checks import read_integer
from tilefold.torch._library import needs_gradient

#: Shards, or None for an optional one that is left out.
Tensors: TypeAlias = Sequence[Any]


@dataclass(frozen=True)
class Operation:
    """An op with its options, which all ranks must agree on as far as `repr` shows them.

    Its passes run on tensors. Each calls formulas, which are methods too: one that reduces the
    shard to a state, one that merges the gathered states, and perhaps one that applies the result.
    """

    name: str
    #: Those along which the shards join.
    dims: tuple[int, ...]
    #: The type of the results.
    dtype: str

    #: Whether the backward pass has a collective, which all ranks must then take part in.
    gathers_backward = False

    def forward(self, exchange: Exchange, /, *arrays: Any) -> tuple[Tensors, Tensors]:
        """Return the results, and what the backward pass reads."""
        raise NotImplementedError

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        """Take a gradient for each result of floats. Return one, or None, for each array."""
        raise NotImplementedError

    def get_shape(self, arrays: Tensors) -> Sequence[int]:
        """The shape that `dims` count in."""
        return arrays[0].shape  # type: ignore[no-any-return]

    def get_least_length(self) -> int:
        return 0

    def needs_lengths(self) -> bool:
        """Whether a shard's state depends on where in the row it lies."""
        return False

    def locate(
        self, lengths: Sequence[int], rank: int, arrays: Tensors
    ) -> tuple["Operation", Tensors]:
        """If so, return the op and its arrays for that place."""
        raise NotImplementedError

    def describe(self) -> str:
        shown = [each.name for each in dataclasses.fields(self)[1:] if each.repr]
        return f"{self.name}({', '.join(f'{name}={getattr(self, name)}' for name in shown)})"


#: Checks an op's arguments, and returns it with its arrays.
Prepare: TypeAlias = Callable[..., tuple[Operation, Tensors]]


def _wait(x: Any) -> Any:
    """Tensor parallelism hands on tensors whose collective has not yet finished."""
    return x.wait() if isinstance(x, AsyncCollectiveTensor) else x


def _refuse_second_derivative(name: str) -> None:
    if torch.is_grad_enabled():
        raise RuntimeError(f"{name} has no second derivative across ranks")


class _Entry(torch.autograd.Function):  # type: ignore[misc]
    """It mends what the gradient of a DTensor's `to_local` would silently get wrong."""

    @staticmethod
    def forward(context: Any, name: str, *shards: Any) -> Any:
        context.op_name = name
        context.set_materialize_grads(False)
        return tuple(_wait(x).view(x.shape) for x in shards)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        _refuse_second_derivative(context.op_name)
        # Autograd cannot see that two DTensors share a shard, so an update would change both.
        return None, *(
            x.clone() if x is not None and any(x is other for other in gradients[:at]) else x
            for at, x in enumerate(gradients)
        )


def admit(name: str, *shards: Any) -> list[Any]:
    """Return tensors that a kernel can read."""
    watched = [x for x in shards if needs_gradient([x])]
    entered = iter(_Entry.apply(name, *watched) if watched else ())
    return [next(entered) if needs_gradient([x]) else _wait(x) for x in shards]


class _Passes(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, operation: Operation, exchange: Exchange, *arrays: Any) -> Any:
        results, saved = operation.forward(exchange, *arrays)
        # Autograd forbids changing a view that a function returns.
        results = [each.detach() if each._is_view() else each for each in results]
        context.operation, context.exchange = operation, exchange
        context.results = [(each.shape, each.dtype, each.device) for each in results]
        context.set_materialize_grads(False)
        context.save_for_backward(*saved)
        return tuple(results)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        operation, needs = context.operation, context.needs_input_grad[2:]
        _refuse_second_derivative(operation.name)
        gradients = tuple(map(_wait, gradients))
        given = [
            torch.zeros((), dtype=dtype, device=device).expand(shape) if each is None else each
            for each, (shape, dtype, device) in zip(gradients, context.results, strict=True)
            if dtype.is_floating_point
        ]
        exchange = context.exchange.for_backward()
        return None, None, *operation.backward(exchange, needs, given, context.saved_tensors)


def _make_request(operation: Operation, arrays: Tensors) -> Request:
    types = ["None" if x is None else str(x.dtype).removeprefix("torch.") for x in arrays]
    if operation.gathers_backward:
        needs = [x is not None and needs_gradient([x]) for x in arrays]
        types = [name + " with a gradient" * x for name, x in zip(types, needs, strict=True)]
    shape, dims = operation.get_shape(arrays), operation.dims
    return Request(
        f"{operation.describe()} of {', '.join(types)}",
        tuple(-1 if at in dims else size for at, size in enumerate(shape)),
        math.prod(shape[at] for at in dims),
        operation.get_least_length(),
    )


def _read_lengths(name: str, given: Any, ranks: Ranks, own: int) -> tuple[int, ...]:
    if not isinstance(given, tuple | list):
        raise TypeError(f"{name}: expected a list for shard_lengths, found {type(given).__name__}")
    lengths = tuple(read_integer(name, "shard_lengths", each) for each in given)
    if len(lengths) != ranks.size or min(lengths) < 0 or lengths[ranks.rank] != own:
        raise ValueError(
            f"{name}: expected shard_lengths for {ranks.size} ranks, with {own} for rank "
            f"{ranks.rank}, found {list(lengths)}"
        )
    return lengths


def run(ranks: Ranks, x: Any, prepare: Callable[[], Any], shard_lengths: Any = None) -> Any:
    """Return the op's one result, or a tuple. `x` tells the device."""
    with ranks.refusing(x):
        operation, arrays = prepare()
        request = _make_request(operation, arrays)
        if shard_lengths is not None:
            lengths = _read_lengths(operation.name, shard_lengths, ranks, request.length)
            request = request._replace(text=f"{request.text}, shard_lengths", lengths=lengths)
    if operation.needs_lengths():
        results = _run_located(operation, ranks, request, arrays)
    else:
        results = _Passes.apply(operation, Exchange(ranks, request), *arrays)
    return results[0] if len(results) == 1 else results


def _run_located(operation: Operation, ranks: Ranks, request: Request, arrays: Tensors) -> Any:
    if not request.lengths:
        request = request._replace(key=tuple(x.shape for x in arrays if x is not None))
    while True:
        if request.key:
            request = request._replace(lengths=ranks.find_lengths(request, arrays[0]))
        with ranks.refusing(arrays[0]):
            located, shards = operation.locate(request.lengths, ranks.rank, arrays)
        try:
            return _Passes.apply(located, Exchange(ranks, request), *shards)
        except LengthsChangedError:
            continue


def read_shard(name: str, ranks: Ranks, x: Any) -> Any:
    if is_dtensor(x):
        raise TypeError(f"{name}: expected a plain shard; a DTensor goes to tilefold.ops")
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"{name}: expected a PyTorch tensor, found {type(x).__name__}")
    if ranks.choose_device(x) != x.device:
        raise ValueError(f"{name}: the group cannot send a tensor that is on {x.device}")
    return admit(name, x)[0] if isinstance(x, AsyncCollectiveTensor) else x


def run_on_shards(
    prepare: Prepare, name: str, group: Any, shard_lengths: Any = None, /, **arguments: Any
) -> Any:
    """`prepare` takes the name and the arguments."""
    if is_dynamo_tracing():
        return call_in_graph(run_on_shards, prepare, name, group, shard_lengths, **arguments)
    return _run_now(prepare, name, Ranks.of(group), shard_lengths, arguments)


def _run_now(
    prepare: Prepare, name: str, ranks: Ranks, shard_lengths: Any, arguments: dict[str, Any]
) -> Any:
    arrays: list[Any] = []
    map_leaves(lambda x, _: arrays.extend([x] if _is_array(x) else []), list(arguments.values()))

    def check_and_prepare() -> tuple[Operation, Tensors]:
        if not arrays:
            found = type(next(iter(arguments.values()))).__name__
            raise TypeError(f"{name}: expected a PyTorch tensor, found {found}")
        read = map_leaves(lambda x, _: read_shard(name, ranks, x) if _is_array(x) else x, arguments)
        return prepare(name, **read)

    return run(ranks, next(iter(arrays), None), check_and_prepare, shard_lengths)


def watch_reducer(reducer: Reducer) -> list[Guard]:
    """Each fails once a value that one of its functions reads has changed."""
    functions = reducer._map, reducer._combine, reducer._finish
    return [Guard.of(each) for each in functions if each]


def _list_guards(*_: Any, **arguments: Any) -> list[Guard]:
    return [
        x for each in arguments.values() if isinstance(each, Reducer) for x in watch_reducer(each)
    ]


# Dynamo asks a call that it takes whole for these.
run_on_shards._list_guards = _list_guards  # type: ignore[attr-defined]


def _is_array(value: Any) -> bool:
    """Of any library, or traced by a formula."""
    return hasattr(type(value), "__dlpack__")
