"""Decides which of PyTorch's tensors a kernel may take, and which calls PyTorch must see.

PyTorch is not imported here: a caller who holds its tensors has done that.
"""

import ctypes
import enum
import functools
import sys
from collections.abc import Callable
from typing import Any

from tilefold import _native

#: What the binding calls to pick out ordinary tensors, in the order of its `TorchReader`.
_SYMBOLS = (
    "_ZNK3c1010TensorImpl13requires_gradEv",
    "aoti_torch_grad_mode_is_enabled",
    "_ZN2at6native6is_negERKNS_6TensorE",
    "aoti_torch_get_storage_size",
    "aoti_torch_get_storage_offset",
    "_ZN5torch3jit6tracer15getTracingStateEv",
    "_ZN2at8autocast19is_autocast_enabledEN3c1010DeviceTypeE",
)


class Context(enum.IntFlag):
    """What PyTorch asks of an op on a tensor, besides its result."""

    GRADIENT = 1
    AUTOCAST = 2
    #: A tracer or a mode must see the call, or the tensor has no values.
    DISPATCH = 4
    #: Autocast's type is float16, and not bfloat16.
    TO_FLOAT16 = 8
    #: It is a DTensor.
    SHARDED = 16


def is_symbolic(value: object) -> bool:
    """Whether it is a size, or a number computed from sizes, that PyTorch keeps dynamic."""
    return is_symbolic_class(type(value))


def is_symbolic_class(cls: type) -> bool:
    return cls.__module__ == "torch" and cls.__name__ in ("SymInt", "SymFloat")


def fix_symbols(value: Any) -> Any:
    """Make symbolic numbers plain, in tuples and lists too. The graph then holds only for those."""
    if isinstance(value, tuple | list) and any(map(is_symbolic, value)):
        return type(value)(map(fix_symbols, value))
    if is_symbolic(value):
        return int(value) if hasattr(value, "__index__") else float(value)
    return value


def is_stand_in(cls: type) -> bool:
    """Whether PyTorch's tracers put such tensors in the place of real ones."""
    tensors = sys.modules["torch"]._subclasses
    return issubclass(cls, (tensors.FakeTensor, tensors.functional_tensor.FunctionalTensor))


def is_dtensor_class(cls: type) -> bool:
    return issubclass(cls, getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", ()))


def is_dtensor(value: object) -> bool:
    return is_dtensor_class(type(value))


def is_traced(value: Any) -> bool:
    """Whether it is a tensor, and a call on it must go into a graph."""
    torch: Any = sys.modules.get("torch")
    if not isinstance(value, getattr(torch, "Tensor", ())):
        return False
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    tensor: Any = value
    is_recorded = proxies and proxies.get_proxy_mode()
    return bool(is_recorded or is_stand_in(tensor.__class__) or tensor.is_meta)


def add_autocast_type(context: int, tensor: Any) -> int:
    if not context & Context.AUTOCAST.value:
        return context
    torch = sys.modules["torch"]
    dtype = torch.get_autocast_dtype("cuda" if tensor.is_cuda else "cpu")
    return context | Context.TO_FLOAT16.value if dtype is torch.float16 else context


def read_context(tensor: Any) -> Context:
    """Refuse a tensor that no op takes."""
    torch = sys.modules["torch"]
    _check_kind(tensor)
    context = Context.GRADIENT if tensor.requires_grad and torch.is_grad_enabled() else Context(0)
    if not tensor.is_meta and torch.is_autocast_enabled(tensor.device.type):
        context = Context(add_autocast_type(context | Context.AUTOCAST, tensor))
    if is_dtensor(tensor):
        return context | Context.SHARDED
    if is_traced(tensor):
        return context | Context.DISPATCH
    _check_storage(tensor)
    return context | Context.DISPATCH if torch._C._len_torch_dispatch_stack() else context


def check_class(cls: Any) -> None:
    """A subclass that takes over its operators, such as DTensor, keeps its values elsewhere."""
    if not hasattr(cls, "__dlpack_c_exchange_api__"):
        raise TypeError("tensors need PyTorch 2.11 or later")
    if cls.__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__:
        advice = "its to_local() or full_tensor()" if hasattr(cls, "to_local") else "a plain tensor"
        raise TypeError(f"a {cls.__name__} has no memory that a kernel can read; pass {advice}")


def _check_kind(tensor: Any) -> None:
    torch = sys.modules["torch"]
    if torch.jit.is_tracing():
        raise TypeError("torch.jit.trace would leave the kernel out of its graph; use torch.export")
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise TypeError(
            "a transform of torch.func, such as vmap or grad, cannot see into a kernel; "
            "call it outside, or from a torch.library.custom_op"
        )
    if tensor.is_nested or tensor.layout is not torch.strided:
        advice = "each tensor of its unbind()" if tensor.is_nested else "its to_dense()"
        raise TypeError(f"pass {advice}, since a kernel needs strided storage")
    check_no_tangent(tensor)


def check_no_tangent(tensor: Any) -> None:
    if sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise ValueError(
            "Tilefold's gradients are reverse-mode only, but a tensor has a forward-mode tangent; "
            "pass its detach()"
        )


def requires_gradient(value: Any) -> bool:
    """Whether it is a tensor that autograd follows."""
    torch: Any = sys.modules.get("torch")
    return bool(torch and isinstance(value, torch.Tensor) and value.requires_grad)


def check_kernel_tensor(tensor: Any) -> None:
    """Refuse a tensor that no kernel takes, even in a graph."""
    _check_kind(tensor)
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ValueError(
            "a kernel has no gradients, but a tensor requires one; give it a backward pass with "
            "tilefold.torch.custom_op, pass the tensor's detach(), or call under torch.no_grad()"
        )


def check_has_shape(value: Any) -> None:
    """Refuse a nested or a sparse tensor, whose shape PyTorch may fail to give."""
    torch: Any = sys.modules.get("torch")
    is_tensor = isinstance(value, getattr(torch, "Tensor", ()))
    if is_tensor and (value.is_nested or value.layout is not torch.strided):
        check_class(type(value))
        _check_kind(value)


def _check_storage(tensor: Any) -> None:
    if not tensor.numel():
        return
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((extent - 1) * stride for extent, stride in steps)
    storage, needed = tensor.untyped_storage(), (last + 1) * tensor.itemsize
    held = 0 if tensor._is_zerotensor() or not storage.data_ptr() else storage.nbytes()
    if held < needed:
        raise ValueError(f"a tensor needs {needed} bytes of storage, but has {held}")


def check_operand(tensor: Any) -> None:
    """Refuse a tensor that a kernel cannot be launched on."""
    if is_dynamo_tracing():
        call_outside_graph(check_operand, tensor)
        return
    check_kernel_tensor(tensor)
    if is_traced(tensor):
        raise TypeError("a tensor that is being traced, or is on the meta device, has no memory")
    _check_storage(tensor)
    if tensor.is_neg():
        raise ValueError("its negation is lazy, and not in its memory; pass its resolve_neg()")


def _find_addresses(torch: Any) -> tuple[int, ...]:
    """Some of these are private. If a PyTorch has changed them, every tensor is checked here."""
    library, sample = ctypes.CDLL(torch._C.__file__), torch.Tensor()
    payload = ctypes.c_void_p.from_address(id(sample) + object.__basicsize__)
    if payload.value != sample._cdata or not all(hasattr(library, name) for name in _SYMBOLS):
        return ()
    return tuple(ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in _SYMBOLS)


@functools.cache
def get_reader() -> object:
    """Return what the binding reads tensors with."""
    if is_dynamo_active():
        return call_outside_graph(get_reader.__wrapped__)
    torch = sys.modules["torch"]
    return _native.make_torch_reader(
        torch.Tensor.__dlpack_c_exchange_api__,
        check_operand,
        torch._C._increment_version,
        (vars(torch.autograd.forward_ad), "_current_level", -1),
        (vars(torch.utils._python_dispatch), "_is_in_torch_dispatch_mode", False),
        _find_addresses(torch),
    )


def is_dynamo_tracing() -> bool:
    """Whether `torch.compile` is reading the caller, with symbols for its numbers and tensors."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def is_dynamo_active() -> bool:
    """Also whether it has skipped the caller, but may read what that calls. This is slower."""
    return "torch._dynamo" in sys.modules and (
        is_dynamo_tracing()
        or bool(sys.modules["torch"]._C._dynamo.eval_frame.get_eval_frame_callback())
    )


def call_in_graph(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Make `torch.compile` put the call into its graph whole, without reading `function`."""
    from tilefold.torch._dynamo import call_whole

    return call_whole(function, args, kwargs)


def call_outside_graph(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Make `torch.compile` end its graph, and run `function` as plain Python."""
    return sys.modules["torch"].compiler.disable(function)(*args, **kwargs)
