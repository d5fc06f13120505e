"""Arguments of the small floats that the dialect lacks, which it sees as bytes."""

from collections.abc import Sequence
from typing import Any

from tilefold.language import _lowering
from tilefold.language._arithmetic import select
from tilefold.language._buffers import Buffer
from tilefold.language._builder import Builder, get_launch_builder
from tilefold.language._copies import Transfer, is_inside, store_pairs
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType, uint8
from tilefold.language._ir import Block, Value
from tilefold.language._memory import Element, Region, allocate
from tilefold.language._scalars import Expr, Index, Scalar, hold_as


def _halve(size: Any, what: str) -> Any:
    if isinstance(size, int) and size % 2:
        raise error(f"two 4-bit floats share a byte, so {what} must be even, but found {size}")
    return size // 2


class Encoded(Buffer):
    is_operand = False

    def __init__(self, shape: Sequence[Index], dtype: DType, strides: Sequence[Index] | None):
        self.is_paired = dtype.bits == 4
        #: The last parallel loop that has put off its stores.
        self._pending_in: Block | None = None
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
        if self._pending_in and self._pending_in.is_open:
            raise error(f"this loop stores to {self!r} when it ends, so it cannot then read it")
        if self.is_paired:
            *outer, last = indices
            code = self.bytes.load([*outer, last // 2]) >> hold_as(last % 2 * 4, uint8)
            code &= hold_as(0xF, uint8)
        else:
            code = self.bytes.load(indices)
        value: Any = Expr(_lowering.reinterpret(code.term, self.dtype))
        if pad is None:
            pad = self.get_safe_value(get_launch_builder(f"a read of {self!r}"))
        if pad is not None:
            value = select(is_inside(indices, self.extents), value, hold_as(pad, self.dtype))
        return Element(value.term, self, indices)

    def encode(self, value: Scalar) -> Expr:
        return Expr(_lowering.reinterpret(hold_as(value, self.dtype).term, uint8))

    def store(self, indices: Sequence[Index], value: Scalar) -> None:
        if self.is_paired:
            self._store_after_loop(indices, value)
        else:
            self.bytes.store(indices, self.encode(value))

    def _store_after_loop(self, indices: Sequence[Index], value: Scalar) -> None:
        """The iterations fill a fragment with codes, which are then stored two at a time."""
        builder = get_launch_builder(f"a write to {self!r}")
        body = builder.block
        is_outermost = [each for each in body.walk_outwards() if each.kind == "parallel"] == [body]
        tile = body.owner.find_tile(indices) if is_outermost and not body.conditions else None
        if not (tile and body.parent and all(isinstance(extent, int) for extent in tile[1])):
            raise error(
                f"two elements of {self!r} share a byte, so one cannot be stored alone; store a "
                "whole tile in T.Parallel, under no condition, or T.copy one"
            )
        origin, extents = tile
        with builder.prepend(body.parent):
            codes = allocate(builder, Buffer(extents, uint8, "fragment"))
        codes.name, self._pending_in = self.name, body
        place = [index - start for index, start in zip(indices, origin, strict=True)]
        codes.store(place, self.encode(value))
        body.owner.epilogue.append(lambda: self._store_codes(codes, Region(self, origin, extents)))

    def _store_codes(self, codes: Buffer, tile: Region) -> None:
        transfer = Transfer.pair(codes, tile, "a store")
        lengths = [extent for extent, _ in transfer.get_extents()]
        store_pairs(transfer, lengths, lambda at: codes.load(transfer.locate(at)[0]))

    def store_pair(self, indices: Sequence[Index], first: Expr, second: Expr) -> None:
        both = first | second << hold_as(4, uint8)
        self.bytes.store([*indices[:-1], indices[-1] // 2], both)
