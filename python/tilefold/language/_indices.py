"""Scalars as indices and extents, and what can be proved about them."""

from collections.abc import Sequence
from typing import Any

from tilefold.language import _affine, _lowering
from tilefold.language._arithmetic import select
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import index_type, int32, int64, uint64
from tilefold.language._ir import separate
from tilefold.language._scalars import Expr, Index, Scalar, get_dtype, hold_as, mark_size, read
from tilefold.language._static import StaticInt
from tilefold.language._terms import Affine, Term, as_term


def to_index(value: Scalar) -> Index:
    """Return an index, as a plain Python integer if it is constant. It is no longer as written."""
    if type(value) is int:
        return value
    value = read(value)
    if get_dtype(value).is_float:
        raise error(f"an index or an extent must be an integer, but found {get_dtype(value)}")
    if not isinstance(value, Expr):
        return int(value)
    if not value.is_index:
        value = hold_as(value, index_type, int64 if value.dtype.bits == 64 else int32)
    number = value.get_number()
    return value if number is None else int(number)


def keep_past_the_end(position: Scalar, extent: Index) -> Index:
    """Return a position as an index. A `uint64` from 2**63 on would wrap to before the start."""
    index, value = to_index(position), read(position)
    # An element keeps its position as an index, so look at what that was converted from.
    if isinstance(value, Expr) and value.op == "cast" and value.is_index:
        (value,) = value.operands
    if isinstance(value, int):
        return extent if value >= 2**63 else index
    if get_dtype(value) is not uint64 or is_nonnegative(index):
        return index
    return to_index(select(index < 0, extent, index))


def to_static(value: Scalar, subject: str) -> int:
    if isinstance(value, float):
        raise error(f"{subject} must be an integer, but found {value}")
    index = to_index(value)
    if not isinstance(index, int):
        raise error(f"{subject} must be known at compile time, but found {index!r}")
    return index


def to_affine(value: Scalar) -> Affine:
    index = to_index(value)
    return index if isinstance(index, int) else index.term


def to_term(value: Scalar) -> Term:
    return as_term(to_affine(value))


def show_extents(extents: Sequence[Index]) -> tuple[Index, ...]:
    """Return extents as the user gets them, so that static ones act as dynamic ones do."""
    return tuple(
        StaticInt(each) if isinstance(each, int) else mark_size(each, True) for each in extents
    )


def is_unit(extent: Index) -> bool:
    return isinstance(extent, int) and extent == 1


def is_same(a: Scalar, b: Scalar) -> bool:
    return _affine.is_same(to_affine(a), to_affine(b))


def is_at_most(a: Scalar, b: Scalar) -> bool:
    return _affine.is_at_most(to_affine(a), to_affine(b))


def is_nonnegative(index: Scalar) -> bool:
    return is_at_most(0, index)


def show_bound(extent: Index) -> Index:
    """Clamp an extent to the bound that we know for it, which the compiler may not find."""
    if isinstance(extent, int) or extent.term.high >= 2**31 or extent.term.op == "arith.minsi":
        return extent
    return Expr(_lowering.minimum(extent.term, as_term(extent.term.high)))


def read_shape(shape: Any) -> tuple[Index, ...]:
    extents = tuple(map(to_index, shape if isinstance(shape, Sequence) else [shape]))
    if any(isinstance(extent, int) and extent < 0 for extent in extents):
        raise error(f"an extent cannot be negative, but found {format_shape(extents)}")
    return extents


def format_shape(shape: Sequence[Index]) -> str:
    return "x".join(map(repr, shape)) or "()"


def list_indices(indices: Sequence[Index | Term]) -> list[Any]:
    terms = (each if isinstance(each, Term) else to_term(each) for each in indices)
    return ["[", *separate([term] for term in terms), "]"]
