"""What formulas need of NumPy, PyTorch and CuPy, beyond what a kernel reads itself."""

import contextlib
import functools
import math
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

import tilefold.language as T
from tilefold import _torch
from tilefold._arrays import (
    DTYPE_NAMES,
    HOST,
    READERS,
    allocate_like,
    get_numpy_dtype,
    is_cupy,
    is_torch,
)
from tilefold._native import get_tensor_context

#: The library, the dtype, the shape and the strides, as the library gives them; the device; and
#: PyTorch's `Context`.
Signature: TypeAlias = tuple["Library", Hashable, Sequence[int], Sequence[int] | None, int, int]


def read_dtype(dtype: Any) -> str:
    """Return the name of a type of any of the libraries, or check a name."""
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPE_NAMES.values() and not str(dtype).startswith("torch."):
        with contextlib.suppress(TypeError):
            name = np.dtype(dtype).name
    if name not in DTYPE_NAMES.values():
        raise TypeError(f"no op takes elements of type {dtype}")
    return name


def is_float(dtype: str) -> bool:
    return "float" in dtype


def get_item_bytes(dtype: str) -> int:
    return T.dtype(dtype).bytes


def _get_dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[i + 1 :]) * (n > 1) for i, n in enumerate(shape))


@dataclass(frozen=True)
class ArrayType:
    """All that a prepared call may assume of an array."""

    library: "Library"
    dtype: str
    shape: tuple[int, ...]
    #: In elements. None if no kernel can address the array, as when a stride is negative.
    strides: tuple[int, ...] | None
    #: A GPU's number, or that of the host.
    device: int = HOST
    context: _torch.Context = _torch.Context(0)  # noqa: RUF009

    @staticmethod
    def from_signature(signature: Signature) -> "ArrayType":
        library, dtype, shape, strides, device, flags = signature
        name, context = read_dtype(dtype), _torch.Context(flags)
        unit = get_item_bytes(name) if library.has_byte_strides else 1
        if strides is not None:
            # Libraries put anything in a stride that no access uses.
            strides = [step if n > 1 else 0 for n, step in zip(shape, strides, strict=True)]
        if strides is None or any(step < 0 or step % unit for step in strides):
            return ArrayType(library, name, tuple(shape), None, device, context)
        steps = tuple(step // unit for step in strides)
        return ArrayType(library, name, tuple(shape), steps, device, context)

    @property
    def is_watched(self) -> bool:
        """Whether PyTorch must know of an op on it."""
        return bool(self.context & ~(_torch.Context.AUTOCAST | _torch.Context.TO_FLOAT16))

    @property
    def is_contiguous(self) -> bool:
        return 0 in self.shape or self.strides == _get_dense_strides(self.shape)

    def make_dense(self, shape: tuple[int, ...]) -> "ArrayType":
        """The type of a contiguous copy that has been given this shape."""
        return ArrayType(self.library, self.dtype, shape, _get_dense_strides(shape), self.device)

    def transpose(self, order: Sequence[int]) -> "ArrayType":
        assert self.strides is not None
        shape, strides = (tuple(each[at] for at in order) for each in (self.shape, self.strides))
        return ArrayType(self.library, self.dtype, shape, strides, self.device)

    def split(self, shape: tuple[int, ...]) -> "ArrayType | None":
        """The type of a view with this shape, if it is contiguous or only splits dimensions."""
        assert self.strides is not None
        if self.is_contiguous:
            return self.make_dense(shape)
        dims, strides, left, step = list(zip(self.shape, self.strides, strict=True)), [], 1, 0
        for size in reversed(shape):
            while left == 1 < size:
                left, step = dims.pop()
            if left % size:
                return None
            strides.append(step if size > 1 else 0)
            left, step = left // size, step * size
        return ArrayType(self.library, self.dtype, shape, tuple(reversed(strides)), self.device)

    @property
    def span_bytes(self) -> int:
        """From the first element to the end of the last."""
        assert self.strides is not None
        last = sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))
        return 0 if 0 in self.shape else (last + 1) * get_item_bytes(self.dtype)


class Library:
    """NumPy, and what the others share with it."""

    name = "NumPy"
    has_byte_strides = True

    def get_signature(self, array: Any) -> Signature:
        is_addressable = array.flags.aligned and array.dtype.isnative
        return self, array.dtype, array.shape, array.strides if is_addressable else None, HOST, 0

    def get_address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def get_dtype(self, name: str) -> Any:
        return get_numpy_dtype(name)

    def make_contiguous(self, array: Any) -> Any:
        return np.array(array, array.dtype.newbyteorder("="), order="C")

    def assign(self, target: Any, values: Any) -> None:
        target[...] = values


class _CuPy(Library):
    name = "CuPy"

    def get_signature(self, array: Any) -> Signature:
        return self, array.dtype, array.shape, array.strides, array.data.device_id, 0

    def get_address(self, array: Any) -> int:
        return int(array.data.ptr)

    def make_contiguous(self, array: Any) -> Any:
        copy = allocate_like(array, array.shape, array.dtype.name)
        self.assign(copy, array)
        return copy

    def assign(self, target: Any, values: Any) -> None:
        # As integers, since CuPy's own kernels do not know every narrow float.
        bits = f"u{target.itemsize}"
        with target.device:
            target.view(bits)[...] = values.view(bits)


class _PyTorch(Library):
    name = "PyTorch"
    has_byte_strides = False

    def get_signature(self, array: Any) -> Signature:
        if array.__class__ in READERS:
            context = get_tensor_context(READERS[array.__class__], array)
            if context is not None:
                context = context and _torch.add_autocast_type(context, array)
                return self, array.dtype, array.shape, array.stride(), array.get_device(), context
        context = _torch.read_context(array)
        # A lazy negation is not in the memory that a kernel reads.
        strides = None if array.is_neg() or _torch.is_traced(array) else array.stride()
        return self, array.dtype, array.shape, strides, array.get_device(), context

    def get_address(self, array: Any) -> int:
        return int(array.data_ptr())

    def get_dtype(self, name: str) -> Any:
        return getattr(sys.modules["torch"], name)

    def make_contiguous(self, array: Any) -> Any:
        return array.resolve_neg().contiguous()

    def assign(self, target: Any, values: Any) -> None:
        target.copy_(values)


_NUMPY, _CUPY, _PYTORCH = Library(), _CuPy(), _PyTorch()


@functools.cache
def get_library(cls: type) -> Library:
    if issubclass(cls, np.ma.MaskedArray):
        raise TypeError("an op would ignore the array's mask; pass its filled() form")
    if issubclass(cls, np.ndarray):
        return _NUMPY
    if is_torch(cls):
        if not (_torch.is_stand_in(cls) or _torch.is_dtensor_class(cls)):
            READERS[cls]  # It refuses a class with no memory of its own.
        return _PYTORCH
    if is_cupy(cls):
        return _CUPY
    raise TypeError(f"expected a NumPy, PyTorch or CuPy array, found {cls.__name__}")


def read_signatures(signatures: Sequence[Signature]) -> list[ArrayType]:
    """Return the types of the arrays of one call."""
    types = [ArrayType.from_signature(signature) for signature in signatures]
    libraries = sorted({each.library.name for each in types})
    if len(libraries) > 1:
        raise TypeError(f"expected arrays of one library, found {' and '.join(libraries)}")
    return types
