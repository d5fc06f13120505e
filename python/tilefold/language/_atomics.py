"""Atomic updates of shared and global memory."""

import math
from collections.abc import Sequence
from typing import Any

from tilefold.compat._hints import takes_hints
from tilefold.language._arithmetic import minimum
from tilefold.language._builder import get_launch_builder
from tilefold.language._choices import AtomicCalls
from tilefold.language._copies import Transfer, walk, walk_region
from tilefold.language._diagnostics import error
from tilefold.language._indices import format_shape, is_same, to_term
from tilefold.language._launch import get_launch
from tilefold.language._memory import Array, Element, Ref, Region, to_region
from tilefold.language._scalars import Expr, Index, Scalar
from tilefold.language._updates import emit_atomic

#: Updates that both acquire and release, and loads and stores made of those, fall into one order.
_ORDERINGS = {
    None: "",
    "relaxed": "",
    "consume": " acquire",
    "acquire": " acquire",
    "release": " release",
    "acq_rel": " acquire release",
    "seq_cst": " acquire release",
}


def _update_element(kind: str, array: Array, indices: Sequence[Index], value: Scalar) -> Expr:
    builder, terms = get_launch_builder("an atomic"), tuple(map(to_term, indices))
    op, old = emit_atomic(builder, kind, value, array, terms)
    array.record(builder, "atomic", terms, old, op)
    return old


def _update(
    construct: str, kind: str, dst: object, value: Any, memory_order: str | None, return_prev: bool
) -> Any:
    if memory_order not in _ORDERINGS:
        known = ", ".join(filter(None, _ORDERINGS))
        raise error(f"memory_order must be one of {known}, but found {memory_order!r}")
    if _ORDERINGS[memory_order]:
        get_launch(get_launch_builder(construct)).synchronizes = True
        kind += _ORDERINGS[memory_order]
    dest = to_region(dst, construct)
    if dest.array.space not in ("global", "shared"):
        raise error(f"{construct} updates global or shared memory, which {dest.array!r} is not in")
    if dest.dtype.holder is not dest.dtype:
        raise error(f"there is no atomic on {dest.dtype}")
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
        _update_tile(construct, kind, Transfer.pair(value, dst, construct))
        return None
    scalar = source.array.load(source.origin) if source is not None else value
    for place in walk_region(dest):
        _update_element(kind, dest.array, place, scalar)
    return None


def _update_tile(construct: str, kind: str, transfer: Transfer) -> None:
    source, dest = transfer.source, transfer.dest
    pairs = transfer.get_extents()
    if any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs):
        raise error(
            f"{construct} cannot pair {source!r}, which is {format_shape(source.extents)}, "
            f"with {dest!r}, which is {format_shape(dest.extents)}"
        )
    extents = [a if is_same(a, b) else minimum(a, b) for a, b in pairs]
    # The block does it once, even from a local buffer.
    for indices in walk(extents, dest):
        from_place, to_place = transfer.locate(indices)
        _update_element(kind, dest.array, to_place, source.array.load(from_place))


@takes_hints("atomic_add")
def atomic_add(
    dst: object, value: Any, memory_order: str | None = None, return_prev: bool = False
) -> Any:
    """Add to an element, or to each of a tile, atomically. `return_prev` gives the old value."""
    return _update("T.atomic_add", "add", dst, value, memory_order, return_prev)


@takes_hints("atomic_max")
def atomic_max(
    dst: object, value: Any, memory_order: str | None = None, return_prev: bool = False
) -> Any:
    """As `T.atomic_add`, keeping the larger value."""
    return _update("T.atomic_max", "max", dst, value, memory_order, return_prev)


@takes_hints("atomic_max")
def atomic_min(
    dst: object, value: Any, memory_order: str | None = None, return_prev: bool = False
) -> Any:
    """As `T.atomic_add`, keeping the smaller value."""
    return _update("T.atomic_min", "min", dst, value, memory_order, return_prev)


def atomic_or(
    dst: object, value: Any, memory_order: str | None = None, return_prev: bool = False
) -> Any:
    """As `T.atomic_add`, setting bits."""
    return _update("T.atomic_or", "or", dst, value, memory_order, return_prev)


def _get_element(given: object, construct: str) -> Ref:
    """A buffer or a slice stands for its first element."""
    region = to_region(given, construct)
    return Ref(region.array, region.origin)


def atomic_load(src: object, memory_order: str = "seq_cst") -> Any:
    """Read an element of 32 or 64 bits atomically."""
    element = _get_element(src, "T.atomic_load")
    kind, nothing = ("max", math.nan) if element.dtype.is_float else ("or", 0)
    return _update("T.atomic_load", kind, element, nothing, memory_order, True)


def atomic_store(dst: object, src: Scalar, memory_order: str = "seq_cst") -> None:
    """Write an element of 32 or 64 bits atomically."""
    element = _get_element(dst, "T.atomic_store")
    _update("T.atomic_store", "exchange", element, src, memory_order, False)


def _add_vector(width: int, dst: object, value: object, return_prev: bool) -> Any:
    """As on the GPU, each element is updated atomically on its own."""
    construct = f"T.atomic_addx{width}"
    dest, source = _get_element(dst, construct), _get_element(value, construct)

    def step(first: Ref, count: int) -> Ref:
        return Ref(first.array, (*first.indices[:-1], first.indices[-1] + count))

    values = [step(source, count).read() for count in range(width)]
    old = [
        _update(construct, "add", step(dest, count), each, None, return_prev)
        for count, each in enumerate(values)
    ]
    return tuple(old) if return_prev else None


def atomic_addx2(dst: object, value: object, return_prev: bool = False) -> Any:
    """Add the two elements that start at `value` to those that start at `dst`."""
    return _add_vector(2, dst, value, return_prev)


def atomic_addx4(dst: object, value: object, return_prev: bool = False) -> Any:
    """The same for four."""
    return _add_vector(4, dst, value, return_prev)
