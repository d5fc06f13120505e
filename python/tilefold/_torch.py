"""Decides which of PyTorch's tensors a kernel may take, and keeps calls out of its compiler.

PyTorch is not imported here: a caller who holds its tensors has done that.
"""

import ctypes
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
)


def check_class(cls: Any) -> None:
    """A subclass that takes over its operators, such as DTensor, keeps its values elsewhere."""
    if not hasattr(cls, "__dlpack_c_exchange_api__"):
        raise TypeError("tensors need PyTorch 2.11 or later")
    if cls.__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__:
        advice = "its to_local() or full_tensor()" if hasattr(cls, "to_local") else "a plain tensor"
        raise TypeError(f"a {cls.__name__} has no memory that a kernel can read; pass {advice}")


def check_tensor(tensor: Any) -> None:
    """Refuse a tensor without memory for its elements, or whose use PyTorch must know of."""
    torch = sys.modules["torch"]
    _check_not_traced(torch)
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise TypeError(
            "a transform of torch.func, such as vmap or grad, cannot see into a kernel; "
            "call it outside, or from a torch.library.custom_op"
        )
    if tensor.is_nested or tensor.layout is not torch.strided:
        advice = "each tensor of its unbind()" if tensor.is_nested else "its to_dense()"
        raise TypeError(f"pass {advice}, since a kernel needs strided storage")
    if tensor.is_meta:
        raise TypeError("a tensor on the meta device has no memory")
    _check_storage(tensor)
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            "Tilefold has no gradients, but a tensor requires one; "
            "pass its detach(), or call under torch.no_grad()"
        )
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise ValueError(
            "Tilefold has no gradients, but a tensor has a forward-mode tangent; pass its detach()"
        )


def check_has_shape(value: Any) -> None:
    """Refuse a nested or a sparse tensor, whose shape PyTorch may fail to give."""
    torch: Any = sys.modules.get("torch")
    is_tensor = isinstance(value, getattr(torch, "Tensor", ()))
    if is_tensor and (value.is_nested or value.layout is not torch.strided):
        check_class(type(value))
        check_tensor(value)


def _check_not_traced(torch: Any) -> None:
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if torch.jit.is_tracing() or (proxies and proxies.get_proxy_mode()):
        tracer = "torch.jit.trace" if torch.jit.is_tracing() else "make_fx"
        raise TypeError(
            f"{tracer} would leave the kernel out of its graph; "
            "call it from a torch.library.custom_op"
        )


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
    """Also refuse a tensor whose memory holds other values than it does."""
    if is_dynamo_tracing():
        call_outside_graph(check_operand, tensor)
        return
    check_tensor(tensor)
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


def call_outside_graph(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Make `torch.compile` end its graph, and run `function` as plain Python."""
    return sys.modules["torch"].compiler.disable(function)(*args, **kwargs)
