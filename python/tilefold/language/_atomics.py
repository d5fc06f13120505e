"""Atomic updates of shared and global memory."""

from collections.abc import Sequence
from typing import Any

from tilefold.language._arithmetic import minimum
from tilefold.language._builder import get_launch_builder
from tilefold.language._choices import AtomicCalls
from tilefold.language._copies import Transfer, walk, walk_region
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._indices import format_shape, is_same, to_term
from tilefold.language._memory import Array, Element, Ref, Region, to_region
from tilefold.language._scalars import Expr, Index, Scalar
from tilefold.language._updates import emit_atomic


def _update_element(kind: str, array: Array, indices: Sequence[Index], value: Scalar) -> Expr:
    builder, terms = get_launch_builder(f"T.atomic_{kind}"), tuple(map(to_term, indices))
    op, old = emit_atomic(builder, kind, value, array, terms)
    array.record(builder, "atomic", terms, old, op)
    return old


def _update(kind: str, dst: object, value: Any, memory_order: str | None, return_prev: bool) -> Any:
    construct = f"T.atomic_{kind}"
    if memory_order not in (None, "relaxed"):
        raise unsupported(
            f"{construct} with memory_order={memory_order!r}; its atomics are relaxed"
        )
    dest = to_region(dst, construct)
    if dest.array.space not in ("global", "shared"):
        raise error(f"{construct} updates global or shared memory, which {dest.array!r} is not in")
    is_tile = isinstance(value, Array | Region)
    if isinstance(dst, Element | Ref) and not is_tile:
        old = _update_element(kind, dest.array, dest.origin, value)
        if not return_prev:
            return None
        get_launch_builder(construct).get_state(AtomicCalls).add(old)
        return old
    if return_prev:
        raise error(f"{construct} gives the old value of one element only, not of a tile")
    source = to_region(value, construct) if is_tile else None
    if source is not None and not source.is_single():
        _update_tile(kind, Transfer.pair(value, dst, construct))
        return None
    scalar = source.array.load(source.origin) if source is not None else value
    for place in walk_region(dest):
        _update_element(kind, dest.array, place, scalar)
    return None


def _update_tile(kind: str, transfer: Transfer) -> None:
    source, dest = transfer.source, transfer.dest
    pairs = transfer.get_extents()
    if any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs):
        raise error(
            f"T.atomic_{kind} cannot pair {source!r}, which is {format_shape(source.extents)}, "
            f"with {dest!r}, which is {format_shape(dest.extents)}"
        )
    extents = [a if is_same(a, b) else minimum(a, b) for a, b in pairs]
    # The block does it once, even from a local buffer.
    for indices in walk(extents, dest):
        from_place, to_place = transfer.locate(indices)
        _update_element(kind, dest.array, to_place, source.array.load(from_place))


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
