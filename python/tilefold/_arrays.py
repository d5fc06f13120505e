"""Reads and allocates the arrays of NumPy, PyTorch and CuPy.

Neither PyTorch nor CuPy is imported here: a caller who holds their arrays has done that.
"""

import functools
import importlib
import math
import numbers
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tilefold import _torch

#: The device of an array in host memory. GPUs count from 0.
HOST = -1

#: The most dimensions that the dialect takes.
MAX_RANK = 8

#: The name that NumPy and PyTorch share for each element type.
DTYPE_NAMES = {
    "i1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
}
ELEMENT_TYPES = {name: element_type for element_type, name in DTYPE_NAMES.items()}

#: Address, element type, shape, strides in bytes, device, whether it is writable, current stream.
_Description = tuple[int, str, tuple[int, ...], tuple[int, ...], int, bool, int]

#: Makes an array from a device, an element type, a shape and its dense strides.
_Allocator = Callable[[int, str, tuple[int, ...], tuple[int, ...]], Any]


@functools.cache
def get_numpy_dtype(name: str) -> np.dtype[Any]:
    if name.startswith(("bfloat", "float8", "float4")):
        # It teaches NumPy these names, and can take longer than all the rest of a program's start.
        importlib.import_module("ml_dtypes")
    return np.dtype(name)


@functools.cache
def _get_element_type(dtype: np.dtype[Any]) -> str:
    if not dtype.isnative or dtype.name not in ELEMENT_TYPES:
        raise TypeError(f"no kernel takes elements of type {dtype}")
    return ELEMENT_TYPES[dtype.name]


def _read_numpy(array: Any) -> _Description:
    address, writable = array.ctypes.data, array.flags.writeable
    return address, _get_element_type(array.dtype), array.shape, array.strides, HOST, writable, 0


def _read_cupy(array: Any) -> _Description:
    memory, element_type = array.data, _get_element_type(array.dtype)
    device = memory.device_id
    stream = sys.modules["cupy"].cuda.get_current_stream(device).ptr
    return memory.ptr, element_type, array.shape, array.strides, device, True, stream


def is_torch(cls: type) -> bool:
    return issubclass(cls, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_cupy(cls: type) -> bool:
    return issubclass(cls, getattr(sys.modules.get("cupy"), "ndarray", ()))


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_torch(type(value)) or is_cupy(type(value))


def _choose_reader(cls: type) -> object:
    if issubclass(cls, np.ma.MaskedArray):
        raise TypeError("a kernel would ignore the array's mask; pass its filled() form")
    if issubclass(cls, np.ndarray):
        return _read_numpy
    if is_cupy(cls):
        return _read_cupy
    if is_torch(cls):
        _torch.check_class(cls)
        return _torch.get_reader()
    if exchange_api := getattr(cls, "__dlpack_c_exchange_api__", None):
        return exchange_api
    if issubclass(cls, numbers.Integral | np.bool_):
        return int
    if issubclass(cls, numbers.Real) or (
        issubclass(cls, np.generic) and np.dtype(cls).name in ELEMENT_TYPES
    ):
        return float
    raise TypeError(f"expected a number or a NumPy, PyTorch or CuPy array, got {cls.__name__}")


def _allocate_numpy(device: int, element_type: str, shape: tuple[int, ...], _: object) -> Any:
    return np.empty(shape, get_numpy_dtype(DTYPE_NAMES[element_type]))


def _allocate_cupy(device: int, element_type: str, shape: tuple[int, ...], _: object) -> Any:
    return make_cupy_array(device, shape, get_numpy_dtype(DTYPE_NAMES[element_type]))


def make_cupy_array(device: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """`cupy.empty` refuses the 8-bit floats, but an array over given memory may have any type."""
    cupy = sys.modules["cupy"]
    with cupy.cuda.Device(device):
        return cupy.ndarray(shape, dtype, cupy.cuda.alloc(math.prod(shape) * dtype.itemsize))


def _make_torch_allocator(torch: Any) -> _Allocator:
    dtypes = {element_type: getattr(torch, name) for element_type, name in DTYPE_NAMES.items()}
    # torch.empty costs as much as a launch. The code that torch.compile writes allocates like this,
    # but the functions are private, so a later PyTorch may lack them.
    empty_on_current_gpu: Any = getattr(torch._C._dynamo.guards, "_empty_strided_cuda", None)
    get_current_gpu: Any = getattr(torch._C, "_cuda_getDevice", None)

    def allocate(device: int, element_type: str, shape: tuple[int, ...], strides: object) -> Any:
        dtype = dtypes[element_type]
        if device == HOST:
            return torch.empty(shape, dtype=dtype, device="cpu")
        if empty_on_current_gpu and get_current_gpu and device == get_current_gpu():
            return empty_on_current_gpu(shape, strides, dtype)
        return torch.empty(shape, dtype=dtype, device=torch.device("cuda", device))

    return allocate


def allocate_like(model: Any, shape: tuple[int, ...], dtype: str) -> Any:
    """Return a new dense array in the library, and on the device, of another."""
    if is_torch(type(model)):
        return model.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype))
    if is_cupy(type(model)):
        return _allocate_cupy(model.device.id, ELEMENT_TYPES[dtype], shape, None)
    return np.empty(shape, get_numpy_dtype(dtype))


def _choose_allocator(cls: type) -> _Allocator:
    if is_torch(cls):
        return _make_torch_allocator(sys.modules["torch"])
    return _allocate_cupy if is_cupy(cls) else _allocate_numpy


class _ByClass(dict[type, object]):
    def __init__(self, choose: Callable[[type], object]) -> None:
        self._choose = choose

    def __missing__(self, cls: type) -> object:
        return self.setdefault(cls, self._choose(cls))


#: How the binding reads an argument of each class: through a capsule, of our reader for PyTorch or
#: of DLPack's C functions, or by calling a function that gives a `_Description` or a number.
READERS = _ByClass(_choose_reader)

#: The `_Allocator` of outputs, for the class of a call's first array or else that of None.
ALLOCATORS = _ByClass(_choose_allocator)
