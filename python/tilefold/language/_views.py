"""Other views of a buffer's memory: reshapes, other element types, and slices as operands."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from tilefold.language import _lowering
from tilefold.language._arithmetic import maximum, minimum, reinterpret, select
from tilefold.language._buffers import Buffer
from tilefold.language._builder import Builder, find_builder, get_kernel_builder, get_launch_builder
from tilefold.language._copies import is_inside
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import DType, boolean, index_type, uint8
from tilefold.language._encoded import Encoded, EncodedView
from tilefold.language._indices import (
    format_shape,
    is_at_most,
    is_nonnegative,
    is_same,
    read_shape,
    show_bound,
    to_index,
)
from tilefold.language._ir import Value, separate
from tilefold.language._loops import index_to_coordinates
from tilefold.language._memory import Array, Element, Region, get_dense_strides
from tilefold.language._pairs import PairBuffer, PairType
from tilefold.language._scalars import Expr, Index, Scalar, hold_as, make_constant


class Reshaped(Buffer):
    """The same elements in another shape. It is emitted in each launch that uses it."""

    def __init__(self, source: Buffer, shape: Sequence[Index]) -> None:
        super().__init__(shape, source.dtype, source.space, source)
        if not all(isinstance(extent, int) for extent in (*self.extents, *self.root.extents)):
            self.strided = get_dense_strides(shape), 0

    def materialize(self, builder: Builder) -> Value:
        types = [" : ", self.root.get_type, " to ", self.get_type]
        if not self.strided:
            return builder.compute("tile.reshape ", self.root, *types)
        sizes = [" extents ", *_list_mixed(self.extents), " strides "]
        sizes += _list_mixed(get_dense_strides(self.extents))
        return builder.compute("tile.strided_view ", self.root, " offset [0]", *sizes, *types)


class Remapped(Buffer):
    """A view that the dialect has no op for. Each access works out its place in the source."""

    is_operand = False

    def __init__(
        self, source: Buffer, shape: Sequence[Index], dtype: DType, strides: Sequence[Index] | None
    ) -> None:
        super().__init__(shape, dtype, source.space, source)
        self._source = source
        self.strided = None if strides is None else (strides, 0)

    def materialize(self, builder: Builder) -> Value:
        raise error(
            f"{self!r} is a view with another type, other strides or a size that may differ, so it "
            "can only be indexed, copied and filled; copy it to a fragment first"
        )

    def load(self, indices: Sequence[Index], pad: Scalar = None) -> Element:
        ours, theirs = self.dtype.bits, self._source.dtype.bits
        position = self._flatten(indices)
        # Past the end of a row lies the next, which another thread or block may be writing.
        is_in_row = self.space not in ("global", "shared") or is_inside(
            indices[1:], self.extents[1:]
        )
        if ours < theirs:
            word = self._load_bits(position // (theirs // ours), is_in_row)
            bits = word >> hold_as(position % (theirs // ours) * ours, word.dtype)
        else:
            bits = hold_as(0, _get_word(ours))
            for piece in range(ours // theirs):
                word = self._load_bits(position * (ours // theirs) + piece, is_in_row)
                bits = bits | hold_as(word, bits.dtype) << piece * theirs
        value = _from_bits(bits, self.dtype)
        if pad is None:
            pad = self.get_safe_value(get_launch_builder(f"a read of {self!r}"))
        outside = hold_as(0 if pad is None else pad, self.dtype)
        return Element(select(is_inside(indices, self.extents), value, outside).term, self, indices)

    def store(self, indices: Sequence[Index], value: Scalar) -> None:
        ours, theirs = self.dtype.bits, self._source.dtype.bits
        if ours == 4 < theirs:
            raise error(
                f"two elements of {self!r} share a byte, so it can only be read; only a reshape "
                "of an argument of 4-bit floats, with a static and even last extent, can be written"
            )
        if ours < theirs:
            raise unsupported(f"a write through a view of {self._source.dtype} as {self.dtype}")
        bits = _to_bits(hold_as(value, self.dtype))
        # A store before the source's start does nothing.
        inside = is_inside(indices, self.extents)
        for piece in range(ours // theirs):
            place = self._unflatten(self._flatten(indices) * (ours // theirs) + piece)
            place[0] = select(inside, place[0], -1)
            self._source.store(place, _from_bits(bits >> piece * theirs, self._source.dtype))

    def _load_bits(self, position: Index, is_wanted: Any) -> Any:
        place = self._unflatten(position)
        if place:
            place[0] = select(is_wanted, place[0], -1)
        return _to_bits(self._source.load(place))

    def _flatten(self, indices: Sequence[Any]) -> Any:
        return sum(
            index * stride for index, stride in zip(indices, self.get_strides(), strict=True)
        )

    def _unflatten(self, position: Index) -> list[Index]:
        return index_to_coordinates(position, self._source.extents)


def _get_word(bits: int) -> DType:
    return boolean if bits == 1 else DType(f"uint{max(bits, 8)}")


def _to_bits(value: Expr) -> Any:
    if value.dtype.bits == 4:
        return Expr(_lowering.reinterpret(value.term, uint8))
    return reinterpret(value, _get_word(value.dtype.bits))


def _from_bits(bits: Scalar, dtype: DType) -> Expr:
    """Take the low bits of a word as an element."""
    word = hold_as(bits, _get_word(dtype.bits))
    if dtype.bits == 4:
        return Expr(_lowering.reinterpret((word & hold_as(0xF, uint8)).term, dtype))
    return reinterpret(word, dtype)


def _view_paired(
    src: Encoded, extents: Sequence[Index], element: DType, strides: Sequence[Index] | None
) -> Buffer:
    """View the bytes, since they are what can be stored."""
    if element is src.dtype and strides is None and extents:
        *outer, last = extents
        if isinstance(last, int) and last % 2 == 0:
            return EncodedView(src, extents, reshape(src.bytes, [*outer, last // 2]))
    result = _view_scalars(src.bytes, extents, element, strides)
    # It gives the safe value.
    result.source = src
    return result


def view(
    src: Buffer | PairBuffer, shape: Any = None, dtype: object = None, strides: Any = None
) -> Any:
    """Return the same memory with another shape, type or strides, and as many bits."""
    if isinstance(src, PairBuffer):
        shape, dtype = src.shape if shape is None else shape, dtype or src.dtype
        src = src.scalars
    if not isinstance(dtype, PairType):
        return _view_scalars(src, shape, dtype, strides)
    if shape is None:
        raise error(f"a view as {dtype} needs a shape")
    steps = None if strides is None else (*(2 * each for each in read_shape(strides)), 1)
    return PairBuffer(_view_scalars(src, (*read_shape(shape), 2), dtype.element, steps))


def _view_scalars(src: Buffer, shape: Any, dtype: object, strides: Any) -> Buffer:
    if not isinstance(src, Buffer) or (src.strided and not isinstance(src, Reshaped)):
        raise error(f"only a whole, contiguous buffer has other views, but found {src!r}")
    extents = src.extents if shape is None else read_shape(shape)
    element = src.dtype if dtype is None else DType(dtype)
    if (element is boolean) != (src.dtype is boolean):
        raise unsupported("a view between booleans and another type")
    ours = to_index(math.prod(extents) * element.bits)
    theirs = to_index(math.prod(src.extents) * src.dtype.bits)
    is_static = isinstance(ours, int) and isinstance(theirs, int)
    if is_static and ours != theirs:
        raise error(
            f"cannot view {src!r}, {format_shape(src.extents)} of {src.dtype}, as "
            f"{format_shape(extents)} of {element}: the sizes differ"
        )
    strides = None if strides is None else read_shape(strides)
    if strides is not None and len(strides) != len(extents):
        raise error(f"expected {len(extents)} strides, but found {len(strides)}")
    if isinstance(src, Encoded) and src.is_paired:
        return _view_paired(src, extents, element, strides)
    if is_same(ours, theirs) and element is src.dtype and strides is None and src.is_operand:
        reshaped = Reshaped(src, extents)
        if (builder := find_builder()) and builder.get_enclosing("launch"):
            builder.use(reshaped)
        return reshaped
    return Remapped(src, extents, element, strides)


def reshape(src: Buffer | PairBuffer, shape: Any) -> Any:
    """Return the same elements, in row-major order, with another shape."""
    return view(src, shape)


def clip_length(start: Index, length: Index, extent: Index) -> Index:
    """Return how much of a slice is in its buffer. None is, if it starts before the buffer does."""
    if is_at_most(extent, start) or is_at_most(start, -1):
        return 0
    room = extent - start
    if not is_nonnegative(start):
        room = select(start < 0, 0, room)
    if not (is_nonnegative(start) and is_at_most(length, room)):
        length = minimum(length, room)
    length = show_bound(to_index(length))
    return length if is_nonnegative(length) else to_index(maximum(length, 0))


def _list_mixed(indices: Sequence[Index]) -> list[Any]:
    return ["[", *separate([str(i) if isinstance(i, int) else i] for i in indices), "]"]


def emit_slice(region: Region, dropped: Collection[int] = ()) -> Array:
    """Return a slice, cut to its buffer, as one operand. A fragment's cannot drop dimensions."""
    source = region.array
    if region.is_whole() and not dropped:
        return source
    lengths = list(map(clip_length, region.origin, region.extents, source.extents))
    # The start of an empty slice may be anywhere, but a static one is checked.
    origin = [
        0 if isinstance(length, int) and length == 0 else start
        for start, length in zip(region.origin, lengths, strict=True)
    ]
    kept = [dim for dim in range(len(lengths)) if dim not in dropped]
    for dim in dropped:
        if not is_same(lengths[dim], 1):
            whole = lengths[kept[0]]
            lengths[kept[0]] = show_bound(to_index(select(lengths[dim] > 0, whole, 0)))
        lengths[dim] = 1

    result = Array([lengths[dim] for dim in kept], source.dtype, source.space, source)
    # A slice that lies outside the buffer is no error, but a static extent of 0 would be one.
    for dim in kept:
        if is_same(lengths[dim], 0) and not is_same(region.extents[dim], 0):
            lengths[dim] = make_constant(0, index_type)
    result.extents = tuple(lengths[dim] for dim in kept)
    parts = [source, *_list_mixed(origin), " ", *_list_mixed(lengths)]
    if source.space == "fragment":
        parts.insert(0, "tile.view ")
    else:
        parts = ["memref.subview ", *parts, f" {[1] * len(lengths)}"]
        result.strided = [source.get_strides()[dim] for dim in kept], _get_offset(origin, source)
    builder = get_kernel_builder("a slice")
    builder.define(result, builder.compute(*parts, " : ", source.get_type, " to ", result.get_type))
    return result


def _get_offset(origin: Sequence[Index], buffer: Array) -> int | None:
    """The offset that MLIR infers for a subview, where it is static."""
    offset = 0
    for pair in zip(origin, buffer.get_strides(), strict=True):
        numbers = [each for each in pair if isinstance(each, int)]
        if len(numbers) < 2 and 0 not in numbers:
            return None
        offset += math.prod(numbers)
    return offset
