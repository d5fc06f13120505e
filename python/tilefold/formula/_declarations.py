"""Arrays as a kernel declares them: what is compiled in, and what each call gives."""

from typing import Any, NamedTuple

import tilefold.language as T
from tilefold._arrays import ELEMENT_TYPES
from tilefold.formula._libraries import ArrayType


class Declaration(NamedTuple):
    """An array as a kernel declares it. A name stands for what a call gives."""

    dtype: str
    shape: tuple[int | str, ...]
    #: None if it is contiguous.
    strides: tuple[int | str, ...] | None = None

    @property
    def element_type(self) -> str:
        return ELEMENT_TYPES[self.dtype]

    def annotate(self) -> Any:
        """Return the annotation of a kernel's parameter."""
        if self.strides:
            return T.StridedTensor(read_sizes(self.shape), read_sizes(self.strides), self.dtype)
        return T.Tensor(read_sizes(self.shape), self.dtype)


def read_sizes(sizes: tuple[int | str, ...]) -> tuple[Any, ...]:
    return tuple(T.dynamic(n, "int64") if isinstance(n, str) else n for n in sizes)


def sort_by_stride(array: ArrayType) -> list[int]:
    """Return the dimensions that an address depends on, innermost first."""
    strides = array.strides
    assert strides is not None
    return sorted((dim for dim, step in enumerate(strides) if step), key=strides.__getitem__)


def declare(array: ArrayType, shape: tuple[int | str, ...]) -> Declaration:
    """A stride is static where static extents settle it, so that the compiler can merge the two."""
    assert array.strides is not None
    if array.is_contiguous:
        return Declaration(array.dtype, shape)
    strides: list[int | str] = [f"stride{dim}" for dim in range(len(shape))]
    dense: int | None = 1
    for dim in sort_by_stride(array):
        if array.strides[dim] != dense:
            break
        strides[dim] = array.strides[dim]
        dense = array.strides[dim] * array.shape[dim] if isinstance(shape[dim], int) else None
    return Declaration(array.dtype, shape, tuple(strides))
