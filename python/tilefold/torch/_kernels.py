"""The operator `tilefold::kernel`, which a user's kernel becomes in a graph."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map

from tilefold import _native
from tilefold._arrays import ALLOCATORS
from tilefold._kernel import Kernel, Recipe, build
from tilefold._parameter import KernelParam
from tilefold._torch import check_kernel_tensor, fix_symbols
from tilefold.torch._library import LIBRARY, call_below_autograd, define, needs_gradient

_VERSION = 1
_MAX_KERNELS = 512
_Result = TypeVar("_Result")

_KERNEL = define("kernel(str program, Tensor[] read, Tensor(a!)[] written, Scalar[] numbers) -> ()")


def _write_program(kernel: Kernel) -> str:
    """Latin-1 keeps any bytes as they are."""
    recipe = kernel._recipe
    source, file_name = recipe.source.decode("latin-1"), recipe.file_name.decode("latin-1")
    return json.dumps([_VERSION, source, file_name, recipe.arch, recipe.backends, kernel.out_idx])


def _get_group(kernel: Kernel, position: int) -> int:
    """Return which of the operator's lists holds that argument."""
    param = kernel.params[position]
    return int(param.is_written or position in kernel.out_idx) if param.is_array else 2


@functools.lru_cache(_MAX_KERNELS)
def _load(program: str) -> tuple[Callable[..., None], list[int]]:
    """Return what launches the kernel on all its arguments, and the group of each."""
    version, *fields = json.loads(program)
    if version != _VERSION:
        raise ValueError(f"this kernel has format {version}, which needs a later Tilefold")
    source, file_name, arch, backends, out_idx = fields
    texts = source.encode("latin-1"), file_name.encode("latin-1")
    kernel = build(Recipe(*texts, arch, tuple(backends), out_idx, None))
    groups = [_get_group(kernel, at) for at in range(len(kernel.params))]
    return _native.Caller(kernel._handle, (), ALLOCATORS), groups


def _launch(program: str, *lists: list[Any]) -> None:
    launch, groups = _load(program)
    supplies = list(map(iter, lists))
    launch(*[next(supplies[group]) for group in groups])


class _WithoutGradient(torch.autograd.Function):  # type: ignore[misc]
    """An exported program runs in grad mode, and a gradient must not pass a kernel unnoticed."""

    @staticmethod
    def forward(context: Any, launch: Callable[[], None], count: int, *tensors: Any) -> Any:
        launch()
        context.mark_dirty(*tensors[:count])
        return tensors[:count]

    @staticmethod
    def backward(context: Any, *_: Any) -> None:
        raise RuntimeError("a Tilefold kernel in an exported or traced program has no gradients")


def _call_untracked(
    keys: Any, program: str, read: list[Any], written: list[Any], numbers: list[Any]
) -> None:
    launch = functools.partial(call_below_autograd, _KERNEL, keys, program, read, written, numbers)
    if needs_gradient(read + written):
        _WithoutGradient.apply(launch, len(written), *written, *read)
    else:
        launch()


LIBRARY.impl("kernel", _launch, "CompositeExplicitAutograd")
LIBRARY.impl("kernel", _call_untracked, "Autograd", with_keyset=True)
torch.library.register_fake(_KERNEL, lambda *_: None, lib=LIBRARY)


def _find_shape(kernel: Kernel, position: int, inputs: dict[int, Any]) -> Sequence[int]:
    if kernel.prim_func:
        return kernel.prim_func._sizes.get_shape(position, inputs)
    named = {
        name: size
        for at, each in inputs.items()
        for name, size in zip(kernel.params[at].shape, getattr(each, "shape", ()), strict=False)
        if isinstance(name, str) and name
    }
    output = kernel.params[position]
    if any(isinstance(size, str) and size not in named for size in output.shape):
        raise ValueError(f"cannot work out the shape of '{output.name}' from these inputs")
    return [named[size] if isinstance(size, str) else size for size in output.shape]


def _check_input(param: KernelParam, value: Any) -> None:
    if param.is_array != isinstance(value, torch.Tensor):
        expected = "a tensor" if param.is_array else "a number"
        raise TypeError(f"'{param.name}': expected {expected}, got {type(value).__name__}")
    if param.is_array:
        check_kernel_tensor(value)


def call_traced(kernel: Kernel, args: Sequence[Any]) -> Any:
    """Call a kernel through the operator. The launch checks the arguments, when the graph runs."""
    positions = [at for at in range(len(kernel.params)) if at not in kernel.out_idx]
    if len(args) != len(positions):
        raise TypeError(f"{kernel!r} takes {len(positions)} argument(s), got {len(args)}")
    inputs = dict(zip(positions, args, strict=True))
    for at, value in inputs.items():
        _check_input(kernel.params[at], value)
    model, *others = (each for each in args if isinstance(each, torch.Tensor))
    for other in others:
        if other.device != model.device:
            raise ValueError(
                f"{kernel!r} takes tensors on one device, got {model.device} and {other.device}"
            )
    outputs = {
        at: model.new_empty(_find_shape(kernel, at, inputs), dtype=kernel.params[at].torch_dtype())
        for at in kernel.out_idx
    }
    lists: list[list[Any]] = [[], [], []]
    for at, value in sorted((inputs | outputs).items()):
        lists[_get_group(kernel, at)].append(value)
    _KERNEL(_write_program(kernel), *lists)
    results = list(outputs.values())
    return results if len(results) > 1 else next(iter(results), None)


def call_on_real_tensors(
    function: Callable[[Any, Any], _Result], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> _Result:
    """Call `function(args, kwargs)` outside the trace, on tensors of the same types."""

    def make_real(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return fix_symbols(value)
        shape, strides = map(fix_symbols, (value.shape, value.stride()))
        return torch.empty_strided(shape, strides, dtype=value.dtype, device=value.device)

    with unset_fake_temporarily(), _disable_current_modes():
        return function(*tree_map(make_real, (args, kwargs)))
