"""`custom_op`: a user's kernel with a backward pass."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch

from tilefold._guards import Guard
from tilefold._jit import JitFunction
from tilefold._kernel import Kernel
from tilefold._torch import call_in_graph, is_dynamo_tracing
from tilefold.torch._library import needs_gradient


def _get_jit(function: Callable[..., Any]) -> JitFunction | None:
    jit = getattr(function, "_jit", function)
    return jit if isinstance(jit, JitFunction) else None


def _count_inputs(function: Callable[..., Any]) -> int | None:
    """Return how many it takes, or None for any number."""
    if isinstance(function, Kernel):
        return len(function.params) - len(function.out_idx)
    if jit := _get_jit(function):
        return len(jit._inputs)
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return None
    return sum(each.kind < each.VAR_POSITIONAL for each in parameters)


def _list_inputs(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, ...]:
    """In the order of the parameters, however the call gives them. Settings are left out."""
    if isinstance(function, Kernel):
        return args
    if jit := _get_jit(function):
        return jit._read_call(args, kwargs).inputs
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    if needs_gradient(_list_tensors(list(bound.kwargs.values()))):
        raise TypeError("a tensor that needs a gradient cannot be a keyword-only argument")
    return bound.args


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


class _Differentiable(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, op: "CustomOp", call: Callable[[], Any], *inputs: Any) -> Any:
        versions = [x._version for x in inputs if isinstance(x, torch.Tensor)]
        results = call()
        if results is None or versions != [
            x._version for x in inputs if isinstance(x, torch.Tensor)
        ]:
            raise TypeError(
                "a kernel with a backward pass must return its outputs, and write no input"
            )
        outputs = _as_tuple(results)
        kept = (inputs + outputs)[: None if op.count is None else max(op.count - len(outputs), 0)]
        context.op, context.count = op, len(inputs)
        context.tensors = [at for at, each in enumerate(inputs) if isinstance(each, torch.Tensor)]
        context.numbers = {at: x for at, x in enumerate(kept) if not isinstance(x, torch.Tensor)}
        context.save_for_backward(*(x if isinstance(x, torch.Tensor) else None for x in kept))
        return results if len(outputs) == 1 and results is outputs[0] else outputs

    @staticmethod
    def backward(context: Any, *given: Any) -> tuple[Any, ...]:
        kept = [context.numbers.get(at, x) for at, x in enumerate(context.saved_tensors)]
        # A kernel may declare its arrays dense, and the gradient of a sum has stride 0.
        found = _as_tuple(context.op.backward(*(x.contiguous() for x in given), *kept))
        places = range(context.count) if len(found) == context.count else context.tensors
        if len(found) != len(places):
            raise TypeError(
                f"backward must return a gradient or None for each of the {len(places)} "
                f"tensors that the kernel takes, but returned {len(found)}"
            )
        gradients = dict(zip(places, found, strict=True))
        return None, None, *map(gradients.get, range(context.count))


class CustomOp:
    """What `custom_op` returns."""

    def __init__(self, kernel: Callable[..., Any], backward: Callable[..., Any] | None) -> None:
        self.kernel, self.backward = kernel, backward
        self.count = None if backward is None else _count_inputs(backward)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_tracing():
            return call_in_graph(self, *args, **kwargs)
        call = functools.partial(self.kernel, *args, **kwargs)
        if self.backward is None or not needs_gradient(_list_tensors([*args, *kwargs.values()])):
            return call()
        results = _Differentiable.apply(self, call, *_list_inputs(self.kernel, args, kwargs))
        return list(results) if isinstance(results, tuple) else results

    def _list_guards(self, /, *args: Any, **kwargs: Any) -> list[Guard]:
        if hasattr(self.kernel, "_list_guards"):
            guards: list[Guard] = self.kernel._list_guards(*args, **kwargs)
        else:
            guards = [] if isinstance(self.kernel, Kernel) else [Guard.of(self.kernel)]
        has_source = self.backward is not None and not isinstance(self.backward, Kernel)
        return guards + [Guard.of(getattr(self.backward, "func", self.backward))] * has_source


def _list_tensors(values: Sequence[Any]) -> list[Any]:
    return [each for each in values if isinstance(each, torch.Tensor)]


def custom_op(kernel: Callable[..., Any], backward: Callable[..., Any] | None = None) -> CustomOp:
    """Give a kernel or a `jit` function a backward pass, in eager and in compiled code.

    Args:
        kernel: It returns its outputs, and writes no input.
        backward: A function, a formula or a kernel. It is passed each output's gradient, the
            inputs and the outputs: as many of those as it has parameters, and only those are
            saved. A `jit` function's settings are not among the inputs. It returns a gradient or
            None for each tensor among the inputs.
    """
    for name, each in {"kernel": kernel, "backward": backward or kernel}.items():
        if not callable(each):
            raise TypeError(f"custom_op expects a function for {name}, got {type(each).__name__}")
    return CustomOp(kernel, backward)
