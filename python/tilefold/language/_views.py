"""Other views of a buffer's memory: reshapes, other element types, and slices as operands."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from tilefold.language import _affine
from tilefold.language._arithmetic import if_then_else, logical_and, maximum, minimum
from tilefold.language._buffers import (
    Buffer,
    Element,
    Region,
    format_shape,
    get_dense_strides,
    read_shape,
)
from tilefold.language._builder import (
    Builder,
    Key,
    find_builder,
    get_kernel_builder,
    get_launch_builder,
)
from tilefold.language._casts import reinterpret, to_element
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import DType, boolean
from tilefold.language._expr import Index, Scalar
from tilefold.language._ir import Value, separate


class Reshaped(Buffer):
    """The same elements in another shape. It is emitted in each launch that uses it."""

    def __init__(self, source: Buffer, shape: Sequence[Index]) -> None:
        super().__init__(shape, source.dtype, source.space, source.root)
        if not all(isinstance(extent, int) for extent in (*shape, *source.shape)):
            self.strided = get_dense_strides(shape), 0

    def materialize(self, builder: Builder) -> Value:
        types = [" : ", self.root.get_type, " to ", self.get_type]
        if not self.strided:
            return builder.compute("tile.reshape ", self.root, *types)
        sizes = [" extents ", *_list_mixed(self.shape), " strides "]
        sizes += _list_mixed(get_dense_strides(self.shape))
        return builder.compute("tile.strided_view ", self.root, " offset [0]", *sizes, *types)


class Remapped(Buffer):
    """A view that the dialect has no op for. Each access works out its place in the source."""

    def __init__(
        self, source: Buffer, shape: Sequence[Index], dtype: DType, strides: Sequence[Index] | None
    ) -> None:
        super().__init__(shape, dtype, source.space, source.root)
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
        if ours < theirs:
            word = self._load_bits(position // (theirs // ours))
            bits = word >> to_element(position % (theirs // ours) * ours, word.dtype)
        else:
            bits = to_element(0, _get_word(ours))
            for piece in range(ours // theirs):
                word = self._load_bits(position * (ours // theirs) + piece)
                bits = bits | to_element(word, bits.dtype) << piece * theirs
        value = reinterpret(to_element(bits, _get_word(ours)), self.dtype)
        pad = next(each for each in (pad, self.pad, 0) if each is not None)
        value = if_then_else(is_inside(indices, self.shape), value, to_element(pad, self.dtype))
        builder = get_launch_builder(f"a read of {self!r}")
        element = Element(self, tuple(indices), Key())
        builder.define(element, builder.use(value))
        return element

    def store(self, indices: Sequence[Index], value: Scalar) -> None:
        ours, theirs = self.dtype.bits, self._source.dtype.bits
        if ours < theirs:
            raise unsupported(f"a write through a view of {self._source.dtype} as {self.dtype}")
        bits = reinterpret(to_element(value, self.dtype), _get_word(ours))
        # A store before the source's start does nothing.
        inside = is_inside(indices, self.shape)
        for piece in range(ours // theirs):
            place = self._unflatten(self._flatten(indices) * (ours // theirs) + piece)
            place[0] = if_then_else(inside, place[0], -1)
            word = to_element(bits >> piece * theirs, _get_word(theirs))
            self._source.store(place, reinterpret(word, self._source.dtype))

    def _load_bits(self, position: Index) -> Any:
        source = self._source
        return reinterpret(source.load(self._unflatten(position)), _get_word(source.dtype.bits))

    def _flatten(self, indices: Sequence[Any]) -> Any:
        return sum(index * stride for index, stride in zip(indices, self.strides, strict=True))

    def _unflatten(self, position: Index) -> list[Index]:
        indices = []
        for extent in self._source.shape[:0:-1]:
            indices.append(position % extent)
            position //= extent
        return [position, *indices[::-1]]


def _get_word(bits: int) -> DType:
    return boolean if bits == 1 else DType(f"uint{bits}")


def is_inside(indices: Sequence[Index], shape: Sequence[Index]) -> Any:
    conditions = []
    for index, extent in zip(indices, shape, strict=True):
        conditions.append(_affine.is_nonnegative(index) or index >= 0)
        conditions.append(_affine.is_at_most(index + 1, extent) or index < extent)
    return logical_and(*conditions)


def view(src: Buffer, shape: Any = None, dtype: object = None, strides: Any = None) -> Buffer:
    """Return the same memory with another shape, type or strides, and as many bits."""
    if isinstance(src, Reshaped):
        src, shape = src.root, src.shape if shape is None else shape
    if not isinstance(src, Buffer) or src.strided:
        raise error(f"only a whole, contiguous buffer has other views, but found {src!r}")
    extents = src.shape if shape is None else read_shape(shape)
    element = src.dtype if dtype is None else DType(dtype)
    if (element is boolean) != (src.dtype is boolean):
        raise unsupported("a view between booleans and another type")
    ours, theirs = math.prod(extents) * element.bits, math.prod(src.shape) * src.dtype.bits
    is_static = isinstance(ours, int) and isinstance(theirs, int)
    if is_static and ours != theirs:
        raise error(
            f"cannot view {src!r}, {format_shape(src.shape)} of {src.dtype}, as "
            f"{format_shape(extents)} of {element}: the sizes differ"
        )
    strides = None if strides is None else read_shape(strides)
    if strides is not None and len(strides) != len(extents):
        raise error(f"expected {len(extents)} strides, but found {len(strides)}")
    if (
        _affine.is_same(ours, theirs)
        and element is src.dtype
        and strides is None
        and src.root is src
    ):
        reshaped = Reshaped(src, extents)
        if (builder := find_builder()) and builder.get_enclosing("launch"):
            builder.use(reshaped)
        return reshaped
    return Remapped(src, extents, element, strides)


def reshape(src: Buffer, shape: Any) -> Buffer:
    """Return the same elements, in row-major order, with another shape."""
    return view(src, shape)


def clip_length(start: Index, length: Index, extent: Index) -> Index:
    """Return how much of a slice is in its buffer. None is, if it starts before the buffer does."""
    room = extent - start
    if not _affine.is_nonnegative(start):
        room = if_then_else(start < 0, 0, room)
    if not (_affine.is_nonnegative(start) and _affine.is_at_most(length, room)):
        length = minimum(length, room)
    length = _affine.show_bound(length)
    return length if _affine.is_nonnegative(length) else maximum(length, 0)


def _list_mixed(indices: Sequence[Index]) -> list[Any]:
    return ["[", *separate([str(i) if isinstance(i, int) else i] for i in indices), "]"]


def emit_slice(region: Region, dropped: Collection[int] = ()) -> Buffer:
    """Return a slice, cut to its buffer, as one operand. A fragment's cannot drop dimensions."""
    source = region.buffer
    if region.is_whole() and not dropped:
        return source
    lengths = list(map(clip_length, region.corner, region.shape, source.shape))
    # The start of an empty slice may be anywhere, but a static one is checked.
    corner = [
        0 if isinstance(length, int) and length == 0 else start
        for start, length in zip(region.corner, lengths, strict=True)
    ]
    kept = [dim for dim in range(len(lengths)) if dim not in dropped]
    for dim in dropped:
        if not _affine.is_same(lengths[dim], 1):
            whole = lengths[kept[0]]
            lengths[kept[0]] = _affine.show_bound(if_then_else(lengths[dim] > 0, whole, 0))
        lengths[dim] = 1

    result = Buffer([lengths[dim] for dim in kept], source.dtype, source.space, source.root)
    parts = [source, *_list_mixed(corner), " ", *_list_mixed(lengths)]
    if source.space == "fragment":
        parts.insert(0, "tile.view ")
    else:
        parts = ["memref.subview ", *parts, f" {[1] * len(lengths)}"]
        result.strided = [source.strides[dim] for dim in kept], _get_offset(corner, source)
    builder = get_kernel_builder("a slice")
    builder.define(result, builder.compute(*parts, " : ", source.get_type, " to ", result.get_type))
    return result


def _get_offset(corner: Sequence[Index], buffer: Buffer) -> int | None:
    """The offset that MLIR infers for a subview, where it is static."""
    offset = 0
    for pair in zip(corner, buffer.strides, strict=True):
        numbers = [each for each in pair if isinstance(each, int)]
        if len(numbers) < 2 and 0 not in numbers:
            return None
        offset += math.prod(numbers)
    return offset
