"""Runs a kernel or its reference without changing the inputs, and compares what the two give."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tilefold._arrays import is_array, is_cupy, is_torch
from tilefold._parameter import KernelParam
from tilefold.profiler._compare import assert_close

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
    return [_copy(value) if param.is_written else value for param, value in pairs]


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


def compare_results(
    kernel: "Kernel", actual: list[Any], expected: list[Any], rtol: float, atol: float, ratio: float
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
            assert_close(ours, theirs, rtol, atol, ratio, name=f"'{name}'")
