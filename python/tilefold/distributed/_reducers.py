"""Reductions and scans by a user's `T.Reducer`, from which each step gets its own."""

import dataclasses
import hashlib
import re
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import tilefold.language as T
from tilefold import ops
from tilefold._guards import Guard
from tilefold.distributed._exchange import Exchange
from tilefold.distributed._operation import Operation, Tensors, watch_reducer
from tilefold.distributed._states import (
    States,
    as_scalar,
    drop,
    get_positions,
    list_keywords,
    run_reducer,
)
from tilefold.formula._libraries import read_dtype
from tilefold.language._dtypes import DType, boolean, int64
from tilefold.language._reducers import _as_list
from tilefold.language._scalars import Expr
from tilefold.ops._checks import read_array, read_axis, read_flag
from tilefold.ops._dispatch import Array, op
from tilefold.torch._library import needs_gradient

#: A reducer's text, and the types of its results.
_Written = tuple[str, tuple[DType, ...]]


class _Steps(NamedTuple):
    #: From the elements, and their positions if it takes them, to a state.
    fold: _Written
    #: The same from the last element, as a reverse scan meets them.
    fold_back: _Written
    #: From states to the results, which the state's own parts follow.
    merge: _Written
    #: From what `fold` takes, a carry's parts and whether the element is the first, to the results.
    scan: _Written
    #: It stands for the reducer where the ranks compare their calls.
    digest: str


def _write_steps(reducer: T.Reducer, sources: Sequence[DType]) -> _Steps:
    """The position becomes a source, since it counts from another rank's first element."""
    sources = [*sources, *[int64] * reducer._with_position]
    combine, start = reducer._combine, reducer._map or (lambda *elements: elements)
    finish = reducer._finish or (lambda state: state)

    def write(identity: list[Any], types: Sequence[DType], **functions: Any) -> _Written:
        functions = {"combine": combine, "commutative": reducer._commutative, **functions}
        text, dtypes = T.Reducer(reducer._pack(identity), **functions).write(types)
        return text, tuple(dtypes)

    fold = write(reducer._identity, sources, map=start)
    state = fold[1]
    typed = [
        x if isinstance(x, Expr) else t(x) for x, t in zip(reducer._identity, state, strict=True)
    ]

    def continue_from_carry(*values: Any) -> Any:
        *carry, is_first = values[len(sources) :]
        own = _convert(start(*values[: len(sources)]), state)
        joined = _convert(combine(reducer._pack(carry), reducer._pack(own)), state)
        return [T.if_then_else(is_first, a, b) for a, b in zip(joined, own, strict=True)]

    written = (
        fold,
        write(typed, sources, map=start, combine=lambda a, b: combine(b, a)),
        write(typed, state, finish=lambda s: [*_as_list(finish(s)), *_as_list(s)]),
        write(typed, [*sources, *state, boolean], map=continue_from_carry, finish=finish),
    )
    # The ranks may have the program in different folders.
    text = re.sub(r" loc\(.*", "", written[0][0] + written[2][0])
    return _Steps(*written, hashlib.blake2b(text.encode(), digest_size=6).hexdigest())


def _convert(parts: Any, dtypes: Sequence[DType]) -> list[Any]:
    return [dtype(part) for part, dtype in zip(_as_list(parts), dtypes, strict=True)]


_STEPS: "weakref.WeakKeyDictionary[T.Reducer, dict[Any, tuple[_Steps, list[Guard]]]]"
_STEPS = weakref.WeakKeyDictionary()


def _get_steps(reducer: T.Reducer, sources: tuple[str, ...]) -> _Steps:
    """They are written again if a value that the reducer's functions read has changed."""
    known = _STEPS.setdefault(reducer, {})
    if sources not in known or not all(guard.holds() for guard in known[sources][1]):
        known[sources] = _write_steps(reducer, list(map(DType, sources))), watch_reducer(reducer)
    return known[sources][0]


@dataclass(frozen=True)
class _ByReducer(Operation):
    """Without a `dtype`, its results have the reducer's own types."""

    reducer: str
    steps: _Steps = field(repr=False)
    has_positions: bool = field(repr=False)
    start: int = field(default=0, repr=False, kw_only=True)

    def needs_lengths(self) -> bool:
        return self.has_positions

    def locate(
        self, lengths: Sequence[int], rank: int, arrays: Tensors
    ) -> tuple[Operation, Tensors]:
        return dataclasses.replace(self, start=sum(lengths[:rank])), arrays

    def _list_sources(self, arrays: Sequence[Array]) -> list[Array]:
        positions = get_positions(arrays[0], self.dims[0]) + as_scalar(self.start)
        return [*arrays, positions] if self.has_positions else list(arrays)

    def _convert(self, results: Sequence[Array]) -> list[Array]:
        return [each.astype(self.dtype or each.element_type) for each in results]


@dataclass(frozen=True)
class ReducerFold(_ByReducer):
    keepdim: bool

    def forward(self, exchange: Exchange, *arrays: Any) -> tuple[Tensors, Tensors]:
        return self._merge(exchange.gather(self._summarize, *arrays)), []

    def _summarize(self, *arrays: Array) -> list[Array]:
        return run_reducer(*self.steps.fold, self._list_sources(arrays), self.dims[0])

    @op
    def _merge(self, states: States) -> list[Array]:
        results = run_reducer(*self.steps.merge, states.open(), 0)[: -len(states.parts)]
        return self._convert(
            [drop(x, [0] if self.keepdim else [0, self.dims[0] + 1]) for x in results]
        )


@dataclass(frozen=True)
class ReducerScan(_ByReducer):
    reverse: bool
    exclusive: bool

    def forward(self, exchange: Exchange, *arrays: Any) -> tuple[Tensors, Tensors]:
        merged = self._merge(exchange.gather(self._summarize, *arrays))
        return self._apply(arrays, [each[exchange.ranks.rank] for each in merged]), []

    def _summarize(self, *arrays: Array) -> list[Array]:
        fold = self.steps.fold_back if self.reverse else self.steps.fold
        return run_reducer(*fold, self._list_sources(arrays), self.dims[0])

    @op
    def _merge(self, states: States) -> list[Array]:
        keywords = list_keywords(reverse=self.reverse, exclusive=True)
        return run_reducer(*self.steps.merge, states.open(), 0, keywords)

    @op
    def _apply(self, arrays: Sequence[Array], merged: list[Array]) -> list[Array]:
        (axis,), count = self.dims, len(self.steps.scan[1])
        first = as_scalar(arrays[0].shape[axis] - 1 if self.reverse else 0)
        is_first = get_positions(arrays[0], axis) == first
        sources = [*self._list_sources(arrays), *merged[count:], is_first]
        keywords = list_keywords(reverse=self.reverse, exclusive=self.exclusive)
        results = run_reducer(*self.steps.scan, sources, axis, keywords)
        if self.exclusive:
            # The carry came in with the first element, which its own result leaves out.
            results = [ops.where(is_first, *pair) for pair in zip(merged, results, strict=False)]
        return self._convert(results)


@op
def _read(name: str, arrays: list[Array], dim: Any) -> tuple[int, tuple[str, ...]]:
    shapes = {read_array(name, "x", each).shape for each in arrays}
    if len(shapes) > 1:
        raise ValueError(f"{name}: expected sources of one shape, found {sorted(shapes)}")
    return read_axis(name, dim, arrays[0].ndim), tuple(str(x.element_type) for x in arrays)


def prepare_reducer(
    name: str, x: Any, reducer: Any, dim: Any, dtype: Any, **flags: Any
) -> tuple[Operation, Tensors]:
    if not isinstance(reducer, T.Reducer):
        raise TypeError(f"{name}: expected a T.Reducer, found {reducer!r}")
    arrays = _as_list(x)
    axis, sources = _read(name, arrays, dim)
    if needs_gradient(arrays):
        raise RuntimeError(f"{name}: a T.Reducer has no gradient; detach its inputs")
    steps, dtype = _get_steps(reducer, sources), "" if dtype is None else read_dtype(dtype)
    options = {word: read_flag(name, word, flag) for word, flag in flags.items()}
    cls = ReducerFold if name == "reduce" else ReducerScan
    return cls(name, (axis,), dtype, steps.digest, steps, reducer._with_position, **options), arrays
