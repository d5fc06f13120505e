"""Runs a kernel or its reference without changing the inputs, and compares what the two give."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tilefold import _native
from tilefold._arrays import ALLOCATORS, is_array, is_cupy, is_torch
from tilefold._parameter import KernelParam
from tilefold.profiler._compare import Tolerances

if TYPE_CHECKING:
    from tilefold._kernel import Kernel


def get_input_params(kernel: "Kernel") -> list[KernelParam]:
    return [param for index, param in enumerate(kernel.params) if index not in kernel.out_idx]


def protect_inputs(kernel: "Kernel", inputs: Sequence[Any]) -> list[Any]:
    """Return the inputs, with copies in place of those that the kernel writes."""
    params = get_input_params(kernel)
    if len(inputs) != len(params):
        names = ", ".join(param.name for param in params)
        raise TypeError(f"expected {len(params)} inputs ({names}), got {len(inputs)}")
    pairs = zip(params, inputs, strict=True)
    return [_copy(value) if param.is_written else detach(value) for param, value in pairs]


def detach(value: Any) -> Any:
    """Checking and timing need no gradients."""
    return value.detach() if is_torch(type(value)) and value.requires_grad else value


def _copy(value: Any) -> Any:
    if not is_array(value):
        return value  # The kernel will say what is wrong with it.
    if is_cupy(type(value)) and value.itemsize == 1:
        # CuPy's own kernels do not know the 8-bit floats.
        return value.view("uint8").copy(order="K").view(value.dtype)
    return value.detach().clone() if is_torch(type(value)) else value.copy(order="K")


def collect_results(
    kernel: "Kernel", inputs: Sequence[Any], reference: Callable[..., Any] | None = None
) -> list[Any]:
    """Return the results of the kernel, or of a reference that stands for it."""
    arguments = protect_inputs(kernel, inputs)
    results = (kernel if reference is None else reference)(*arguments)
    if results is None and not kernel.out_idx:
        pairs = zip(get_input_params(kernel), arguments, strict=True)
        return [value for param, value in pairs if param.is_written]
    if isinstance(results, list | tuple):
        return list(results)
    return [] if results is None else [results]


def count_unwritten(kernel: "Kernel", inputs: Sequence[Any]) -> list[int]:
    """Return how many elements of each output keep what their memory held before the call.

    Comparing values cannot tell: an allocator often gives out the memory of the last right result.
    """
    if not kernel.out_idx:
        return []
    outputs = collect_results(kernel, inputs)
    write_into = _native.Caller(kernel._handle, (), ALLOCATORS, True)  # It keeps the unwritten.
    kept: list[Any] = [True] * len(outputs)
    # Even a boolean can hold these.
    for byte in (0, 1):
        arguments = protect_inputs(kernel, inputs)
        for index, output in sorted(zip(kernel.out_idx, outputs, strict=True)):
            _view_bytes(output)[...] = byte
            arguments.insert(index, output)
        write_into(*arguments)
        kept = [(_view_bytes(each) == byte).all(1) & kept[n] for n, each in enumerate(outputs)]
    return [int(each.sum()) for each in kept]


def _view_bytes(array: Any) -> Any:
    """Return a row of bytes for each element of a dense array."""
    byte = sys.modules["torch"].uint8 if is_torch(type(array)) else "uint8"
    return array.reshape(-1).view(byte).reshape(math.prod(array.shape), array.itemsize)


def check_written(
    kernel: "Kernel", unwritten: list[int], expected: list[Any], ratio: float | None
) -> None:
    """An element that the kernel leaves unwritten differs from any that is expected."""
    for index, count, theirs in zip(kernel.out_idx, unwritten, expected, strict=False):
        size = math.prod(getattr(theirs, "shape", ()))
        if theirs is not None and count > int(size * (ratio or 0)):
            name = kernel.params[index].name
            raise AssertionError(f"the kernel leaves {count} element(s) of '{name}' unwritten")


def compare_results(
    kernel: "Kernel", actual: list[Any], expected: list[Any], tolerances: Tolerances
) -> None:
    names = [kernel.params[index].name for index in kernel.out_idx]
    names = names or [param.name for param in kernel.params if param.is_written]
    if len(expected) != len(names):
        raise AssertionError(
            f"the reference gives {len(expected)} result(s), but the kernel gives "
            f"{len(names)} ({', '.join(names)})"
        )
    for name, ours, theirs in zip(names, actual, expected, strict=True):
        if theirs is not None:
            tolerances.check(ours, theirs, f"'{name}'")
