"""What a kernel declares its arrays with: their types, their extents, and its outputs."""

import numbers
import re
from collections.abc import Callable
from typing import Any

from tilefold.language._buffers import Buffer, Memory
from tilefold.language._builder import get_builder
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType, float32
from tilefold.language._indices import read_shape, to_static
from tilefold.language._scalars import Index, Operand, Symbol
from tilefold.language._static import StaticInt
from tilefold.language._views import view

#: The name of the extent that `...` stands for.
BATCH = "..."


def _split_type(items: tuple[Any, ...], default: object) -> tuple[Any, object]:
    """Read a shape, as one item or as an item for each extent, which a type may follow."""
    dtype = default
    if items and not isinstance(items[-1], numbers.Number | Operand | tuple | list):
        items, dtype = items[:-1], items[-1]
    return items[0] if len(items) == 1 else items, dtype


def _view_memory(shape: Any, dtype: object = float32, data: object = None) -> Any:
    if not isinstance(data, Memory):
        raise error(f"the data of a T.Tensor is that of a buffer, 'x.data', but found {data!r}")
    return view(data.buffer, shape, dtype)


class Tensor:
    """The type of a dense array in global memory: `T.Tensor(shape, dtype)`."""

    strides: tuple[Index, ...] | None = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """`T.Tensor(shape, dtype, buffer.data)` is no type, but a view of that buffer."""
        if cls is Tensor and (len(args) > 2 or "data" in kwargs):
            return _view_memory(*args, **kwargs)
        return super().__new__(cls)

    def __init__(self, shape: Any, dtype: object = float32) -> None:
        listed = list(shape) if isinstance(shape, tuple | list) else [shape]
        #: Whether its first extent stands for all the leading dimensions of an array.
        self.is_batched = bool(listed) and listed[0] is Ellipsis
        self.shape = read_shape([dynamic(BATCH), *listed[1:]] if self.is_batched else shape)
        self.dtype = DType(dtype)

    def __or__(self, other: None) -> "Tensor":
        """`T.Tensor(...) | None` tells a reader that the argument is optional."""
        return self if other is None else NotImplemented

    def __class_getitem__(cls, items: Any) -> "Tensor":
        return cls(*_split_type(items if isinstance(items, tuple) else (items,), float32))


class StridedTensor(Tensor):
    """The type of an array with the given strides, in elements."""

    def __init__(self, shape: Any, strides: Any, dtype: object = float32) -> None:
        super().__init__(shape, dtype)
        if self.is_batched:
            raise error("an array with leading dimensions, '...', must be a dense T.Tensor")
        self.strides = read_shape(strides)
        if len(self.strides) != len(self.shape):
            raise error(f"expected {len(self.shape)} strides, but found {len(self.strides)}")

    def __class_getitem__(cls, items: Any) -> "StridedTensor":
        return cls(*items)


def _define_each(names: str, define: Callable[[str], Any]) -> Any:
    listed = re.findall(r"[^\s,]+", names)
    if not listed:
        raise error("expected one or more names, such as 'M, N'")
    return tuple(map(define, listed)) if len(listed) > 1 or "," in names else define(listed[0])


def _name_index(dtype: object) -> DType:
    if DType(dtype).is_float:
        raise error(f"an extent is an integer, but found {DType(dtype)}")
    return DType("int64" if DType(dtype).bits == 64 else "int32")


def dynamic(name: str, dtype: object = "int32") -> Any:
    """Name extents or strides that each call takes from its arrays: `M, N = T.dynamic("M, N")`."""
    index_dtype = _name_index(dtype)
    return _define_each(name, lambda each: Symbol(each, index_dtype))


def const(name: str, dtype: object = "int32") -> Any:
    """Name extents or strides for each of whose values an eager kernel is compiled anew."""
    signature = get_builder("T.const").root.owner
    if signature is None or signature.constants is None:
        raise error("T.const must be in a function that @tilefold.jit decorates directly")
    constants, index_dtype = signature.constants, _name_index(dtype)

    def define(each: str) -> Index:
        if each in constants:
            signature.used_constants.add(each)
            return StaticInt(to_static(constants[each], each), index_dtype)
        if not signature.probes and signature.lacks_arrays:
            return StaticInt(0, index_dtype)
        if not signature.probes:
            raise error(f"no parameter has '{each}' as an extent or a stride; pass {each}=...")
        signature.unknown_constants.append(each)
        return Symbol(each, index_dtype)

    return _define_each(name, define)


def empty(*shape: Any, dtype: object = float32) -> Buffer:
    """Make an output, which each call allocates. The kernel must return it."""
    builder = get_builder("T.empty")
    if not builder.is_kernel or builder.block is not builder.root:
        raise error("T.empty must be outside T.Kernel")
    output: Buffer = builder.root.owner.add_output(builder, Tensor(*_split_type(shape, dtype)))
    return output
