"""Atomic updates of shared and global memory."""

from collections.abc import Sequence
from typing import Any

from tilefold.language import _affine
from tilefold.language._arithmetic import minimum
from tilefold.language._buffers import (
    Buffer,
    Element,
    Ref,
    Region,
    format_shape,
    list_indices,
    to_region,
)
from tilefold.language._builder import get_launch_builder
from tilefold.language._casts import to_element
from tilefold.language._copies import Transfer, walk, walk_region
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._expr import Expr, Index, Scalar


def _update_element(kind: str, buffer: Buffer, indices: Sequence[Index], value: Scalar) -> Expr:
    builder = get_launch_builder(f"T.atomic_{kind}")
    buffer.note_access(is_write=True)
    operands = [to_element(value, buffer.dtype), ", ", buffer, *list_indices(indices)]
    old = Expr(buffer.dtype)
    builder.perform(f"tile.atomic {kind} ", *operands, " : ", buffer.get_type, result=old)
    return old


def _update(kind: str, dst: object, value: Any, memory_order: str | None, return_prev: bool) -> Any:
    construct = f"T.atomic_{kind}"
    if memory_order not in (None, "relaxed"):
        raise unsupported(
            f"{construct} with memory_order={memory_order!r}; its atomics are relaxed"
        )
    dest = to_region(dst, construct)
    if dest.buffer.space not in ("global", "shared"):
        raise error(f"{construct} updates global or shared memory, which {dest.buffer!r} is not in")
    is_tile = isinstance(value, Buffer | Region)
    if isinstance(dst, Element | Ref) and not is_tile:
        old = _update_element(kind, dest.buffer, dest.corner, value)
        return old if return_prev else None
    if return_prev:
        raise error(f"{construct} gives the old value of one element only, not of a tile")
    source = to_region(value, construct) if is_tile else None
    if source and not all(_affine.is_same(extent, 1) for extent in source.shape):
        _update_tile(kind, Transfer.pair(value, dst, construct))
        return None
    scalar = source.buffer.load(source.corner) if source else value
    for place in walk_region(dest):
        _update_element(kind, dest.buffer, place, scalar)
    return None


def _update_tile(kind: str, transfer: Transfer) -> None:
    source, dest = transfer.source, transfer.dest
    pairs = transfer.get_extents()
    if any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs):
        raise error(
            f"T.atomic_{kind} cannot pair {source!r}, which is {format_shape(source.shape)}, with "
            f"{dest!r}, which is {format_shape(dest.shape)}"
        )
    extents = [a if _affine.is_same(a, b) else minimum(a, b) for a, b in pairs]
    # The block does it once, even from a local buffer.
    for indices in walk(extents, dest):
        from_place, to_place = transfer.locate(indices)
        _update_element(kind, dest.buffer, to_place, source.buffer.load(from_place))


def atomic_add(
    dst: object,
    value: Any,
    memory_order: str | None = None,
    return_prev: bool = False,
    use_tma: bool = False,
    annotations: object = None,
) -> Any:
    """Add to an element, or to each of a tile, atomically. `return_prev` gives the old value."""
    return _update("add", dst, value, memory_order, return_prev)


def atomic_max(
    dst: object,
    value: Any,
    memory_order: str | None = None,
    return_prev: bool = False,
    annotations: object = None,
) -> Any:
    """As `T.atomic_add`, keeping the larger value."""
    return _update("max", dst, value, memory_order, return_prev)


def atomic_min(
    dst: object,
    value: Any,
    memory_order: str | None = None,
    return_prev: bool = False,
    annotations: object = None,
) -> Any:
    """As `T.atomic_add`, keeping the smaller value."""
    return _update("min", dst, value, memory_order, return_prev)


def atomic_or(
    dst: object, value: Any, memory_order: str | None = None, return_prev: bool = False
) -> Any:
    """As `T.atomic_add`, setting bits."""
    return _update("or", dst, value, memory_order, return_prev)
