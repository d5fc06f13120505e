"""Small functions of TileLang's that Tilefold has under no name, or with another signature."""

from collections.abc import Callable
from typing import Any

import tilefold
from tilefold import autotuner
from tilefold._devices import choose_device
from tilefold.language import Layout
from tilefold.profiler import TensorSupplyType, assert_close
from tilefold.profiler._supply import make_array

#: TileLang's kernels ignore autograd, and have no simulator.
_DEFAULTS: dict[str, Any] = {"detach": True, "prefer_gpu": True}


class _PassConfigKeys:
    """The keys of `pass_configs`. They are all hints that change nothing, so any name will do."""

    def __getattr__(self, name: str) -> str:
        if not name.isupper():
            raise AttributeError(f"Tilefold does not support tilelang.PassConfigKey.{name}")
        return name.lower().replace("_", ".", 1)


PassConfigKey = _PassConfigKeys()


def compile(
    func: Any,
    out_idx: Any = None,
    execution_backend: str | None = None,
    target: str | None = None,
    **options: Any,
) -> tilefold.Kernel:
    options = _DEFAULTS | options
    return tilefold.compile(
        func, out_idx, execution_backend=execution_backend, target=target, **options
    )


def jit(func: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    decorate = tilefold.jit(**_DEFAULTS | options)
    return decorate if func is None else decorate(func)


class AutoTuner(autotuner.AutoTuner):
    def _compile(self, program: Any) -> tilefold.Kernel:
        return compile(program, **self._options)


def make_shared_layout(buffer: Any, *args: Any, **kwargs: Any) -> Layout:
    """A hint: the compiler swizzles the shared buffers that gain by it."""
    return Layout(buffer.shape)


def cdiv(a: int, b: int) -> int:
    return -(-a // b)


def next_power_of_2(x: int) -> int:
    return 1 << max(x - 1, 0).bit_length()


def get_tensor_supply(
    supply_type: TensorSupplyType = TensorSupplyType.Integer,
) -> Callable[[tilefold.KernelParam], Any]:
    return lambda param: make_array(param, supply_type, choose_device(), {})


def torch_assert_close(
    tensor_a: Any,
    tensor_b: Any,
    rtol: float = 1e-2,
    atol: float = 1e-3,
    max_mismatched_ratio: float = 0.001,
    verbose: bool = False,
    equal_nan: bool = True,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    base_name: str = "LHS",
    ref_name: str = "RHS",
) -> bool:
    checks = {"device": check_device, "dtype": check_dtype, "layout": check_layout}
    for attribute in filter(checks.get, checks):
        a, b = getattr(tensor_a, attribute, None), getattr(tensor_b, attribute, None)
        if a != b:
            raise AssertionError(f"the {attribute} of {base_name} is {a}, but of {ref_name} {b}")
    if check_stride and tensor_a.stride() != tensor_b.stride():
        raise AssertionError(
            f"the strides of {base_name} are {tensor_a.stride()}, of {ref_name} {tensor_b.stride()}"
        )
    tolerances = rtol, atol, max_mismatched_ratio
    assert_close(tensor_a, tensor_b, *tolerances, equal_nan=equal_nan, name=base_name)
    return True
