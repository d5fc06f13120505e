"""Reducer buffers, which the iterations of `T.Parallel` loops combine values into."""

from typing import Any

from tilefold.compat._hints import takes_hints
from tilefold.language._allocation import alloc_fragment
from tilefold.language._buffers import Buffer
from tilefold.language._builder import get_launch_builder
from tilefold.language._copies import copy, fill
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType
from tilefold.language._folds import FOLDS
from tilefold.language._indices import to_term
from tilefold.language._memory import Element, Load
from tilefold.language._scalars import Scalar, get_dtype, hold_as, read
from tilefold.language._terms import InductionVar, Term, walk
from tilefold.language._updates import emit_accumulate


@takes_hints("alloc_reducer")
def alloc_reducer(shape: Any, dtype: object, op: str = "sum") -> Buffer:
    """Allocate a fragment that the iterations of `T.Parallel` loops reduce into."""
    if not isinstance(op, str) or op not in FOLDS:
        raise error(f"op must be one of {', '.join(FOLDS)}, but found {op!r}")
    if op.startswith("bit") and DType(dtype).is_float:
        raise error(f"'{op}' needs an integer dtype, but found {DType(dtype)}")
    reducer = alloc_fragment(shape, dtype)
    reducer.reducer = op
    return reducer


def _get_kind(buffer: object, construct: str) -> str:
    if not isinstance(buffer, Buffer) or buffer.reducer is None:
        raise error(f"{construct} needs a buffer from T.alloc_reducer, but found {buffer!r}")
    return buffer.reducer


def reducer_init(reducer: Buffer, init: Scalar = None) -> None:
    """Start a reducer from its identity, or from `init`, which counts once."""
    fold = FOLDS[_get_kind(reducer, "T.reducer_init")]
    fill(reducer, fold.get_identity(reducer.dtype) if init is None else init)


def reducer_update(target: Element, value: Scalar) -> None:
    """Combine a value into an element of a reducer, as in `T.reducer_update(acc[i], x[i, j])`."""
    builder = get_launch_builder("T.reducer_update")
    if not isinstance(target, Element):
        raise error(f"T.reducer_update takes an element, such as acc[i], but found {target!r}")
    array, indices = target.array, tuple(map(to_term, target.indices))
    kind = _get_kind(array, "T.reducer_update")
    if builder.get_enclosing("parallel") and any(map(_groups_iterations, walk(indices))):
        # The parallel loop finds how to make such an update.
        fold, term = FOLDS[kind], hold_as(value, get_dtype(read(value)))
        array.store(
            target.indices, fold.combine(array.load(target.indices), fold.map(term, array.dtype))
        )
        return
    op = emit_accumulate(builder, kind, value, array, indices)
    array.record(builder, "accumulate", indices, hold_as(value, array.dtype), op)


def _groups_iterations(term: Term) -> bool:
    """Whether it divides an induction variable of `T.Parallel`, or loads by one."""
    if not term.division and not isinstance(term, Load):
        return False
    ivs = (each.definition for each in walk([term]) if isinstance(each, InductionVar))
    return any(each and each.block.kind == "parallel" for each in ivs)


@takes_hints("finalize_reducer")
def finalize_reducer(reducer: Buffer, dst: object = None) -> None:
    """Copy a reducer's result to `dst`. The reducer holds it too, after each loop."""
    _get_kind(reducer, "T.finalize_reducer")
    if dst is not None:
        copy(reducer, dst)
