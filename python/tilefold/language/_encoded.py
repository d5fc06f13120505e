"""Arguments of the small floats that the dialect lacks, which it sees as bytes."""

from collections.abc import Sequence
from typing import Any

from tilefold.language import _lowering
from tilefold.language._arithmetic import select
from tilefold.language._buffers import Buffer
from tilefold.language._builder import Builder, get_launch_builder
from tilefold.language._copies import is_inside
from tilefold.language._deferred import DeferredStores
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType, uint8
from tilefold.language._ir import Value
from tilefold.language._memory import Element
from tilefold.language._scalars import Expr, Index, Scalar, hold_as


def _halve(size: Any, what: str) -> Any:
    if isinstance(size, int) and size % 2:
        raise error(f"two 4-bit floats share a byte, so {what} must be even, but found {size}")
    return size // 2


class Encoded(Buffer):
    is_operand = False

    def __init__(self, shape: Sequence[Index], dtype: DType, strides: Sequence[Index] | None):
        self.is_paired = dtype.bits == 4
        stored = list(shape)
        if self.is_paired:
            if not shape or not isinstance(stored[-1], int) or (strides and strides[-1] != 1):
                raise error("the last dimension of 4-bit floats must be static and contiguous")
            stored[-1] = _halve(stored[-1], "the last extent")
        #: What a call passes.
        self.bytes = Buffer(stored, uint8, "global")
        super().__init__(shape, dtype, "global", self.bytes)
        if strides is not None:
            self.strided = self.bytes.strided = strides, 0
            if self.is_paired:
                self.bytes.strided = [*(_halve(each, "a stride") for each in strides[:-1]), 1], 0

    def materialize(self, builder: Builder) -> Value:
        raise error(
            f"{self!r} is of {self.dtype}, so it can only be indexed, copied and filled; copy it "
            "to a fragment first"
        )

    def load(self, indices: Sequence[Index], pad: Scalar = None) -> Element:
        builder = get_launch_builder(f"a read of {self!r}")
        if self.is_paired:
            *outer, last = indices
            both = self.bytes.load([*outer, last // 2])
            builder.get_state(DeferredStores).note_read(self, indices)
            code = both >> hold_as(last % 2 * 4, uint8) & hold_as(0xF, uint8)
        else:
            code = self.bytes.load(indices)
        value: Any = Expr(_lowering.reinterpret(code.term, self.dtype))
        if pad is None:
            pad = self.get_safe_value(builder)
        if pad is not None:
            value = select(is_inside(indices, self.extents), value, hold_as(pad, self.dtype))
        return Element(value.term, self, indices)

    def encode(self, value: Scalar) -> Expr:
        return Expr(_lowering.reinterpret(hold_as(value, self.dtype).term, uint8))

    def store(self, indices: Sequence[Index], value: Scalar) -> None:
        if self.is_paired:
            builder = get_launch_builder(f"a write to {self!r}")
            builder.get_state(DeferredStores).add(self, indices, self.encode(value))
        else:
            self.bytes.store(indices, self.encode(value))

    def store_pair(self, indices: Sequence[Index], first: Expr, second: Expr) -> None:
        both = first | second << hold_as(4, uint8)
        self.bytes.store([*indices[:-1], indices[-1] // 2], both)

    def store_half(self, indices: Sequence[Index], code: Expr) -> None:
        *outer, last = indices
        place, shift = [*outer, last // 2], hold_as(last % 2 * 4, uint8)
        kept = self.bytes.load(place) & hold_as(0xF0, uint8) >> shift
        self.bytes.store(place, kept | code << shift)


class EncodedView(Encoded):
    """4-bit floats in another shape, over the same bytes in that shape."""

    def __init__(self, source: Encoded, shape: Sequence[Index], stored: Buffer) -> None:
        Buffer.__init__(self, shape, source.dtype, "global", source)
        self.is_paired, self.bytes = True, stored
