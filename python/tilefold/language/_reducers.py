"""Reducers made of Python functions."""

from collections.abc import Callable, Sequence
from typing import Any

from tilefold.language._builder import Builder
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType, index_type, int64, promote, widen
from tilefold.language._ir import Argument, Block, Op, Part, Printer, Value, drop_unused, separate
from tilefold.language._scalars import Expr, get_dtype, hold_as, read
from tilefold.language._terms import Term


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, tuple | list) else [values]


class _Function:
    """One function of a reducer, while it is traced."""

    def __init__(self, arguments: Sequence[Expr]) -> None:
        self._builder = builder = Builder()
        declared = [
            Argument(builder.define(each.term, Value(builder.root)), f": {each.term.type}")
            for each in arguments
        ]
        if declared:
            builder.root.header = [" ^bb0(", *separate([each] for each in declared), "):"]

    def call(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        with self._builder.activate():
            return [read(result) for result in _as_list(function(*arguments))]

    def finish(self, results: list[Any], dtypes: Sequence[DType], name: str) -> Block:
        if len(results) != len(dtypes):
            raise error(f"expected {len(dtypes)} value(s) from '{name}', but found {len(results)}")
        with self._builder.activate() as builder:
            values = separate([hold_as(*pair)] for pair in zip(results, dtypes, strict=True))
            types = ", ".join(dtype.value_type for dtype in dtypes)
            builder.perform("tile.yield ", *values, f" : {types}")
        drop_unused(builder.root)
        return builder.root


class Reducer:
    """A reduction of your own, for `T.reduce`, `T.scan` and `T.reduce_begin`.

    Args:
        identity: The state of an empty reduction: a number, or a tuple of them. A number such as
            `T.int64(0)` fixes the type of its part. Any other part has the common type of its
            number and what `map` gives, with at least 32 bits.
        combine: Takes two states, the earlier first, and gives one. It must be associative.
        map: Takes an element of each source and gives a state. Without it, they are the state.
        finish: Takes a state and gives a value for each destination. Without it, the state does.
        commutative: Whether `combine` may take its states in either order, which is faster.
        with_position: Whether `map` takes the element's position, after the elements.
    """

    def __init__(
        self,
        identity: Any,
        combine: Callable[[Any, Any], Any],
        *,
        map: Callable[..., Any] | None = None,
        finish: Callable[[Any], Any] | None = None,
        commutative: bool = False,
        with_position: bool = False,
    ) -> None:
        self._is_tuple = isinstance(identity, tuple | list)
        self._identity = [read(part) for part in _as_list(identity)]
        self._combine, self._map, self._finish = combine, map, finish
        self._commutative, self._with_position = commutative, with_position

    def define(self, builder: Builder, sources: Sequence[DType], dests: Sequence[DType]) -> str:
        """Add a `tile.reducer` for these element types to the program, and return its symbol."""
        symbol = f"@reducer{len(builder.reducers)}"
        parts = [f"tile.reducer {symbol} ", *self._trace(sources, dests)[0]]
        builder.reducers.append(Op(parts, builder.locate()))
        return symbol

    def write(self, sources: Sequence[DType]) -> tuple[str, list[DType]]:
        """Return the text that follows its symbol, and the types that its results have."""
        parts, dests = self._trace(sources, None)
        return Printer().print(Op(parts, Builder().locate())), dests

    def _trace(
        self, sources: Sequence[DType], dests: Sequence[DType] | None
    ) -> tuple[list[Part], list[DType]]:
        mapping, state = self._trace_map(sources)
        parts: list[Part] = ["commutative " * self._commutative]
        parts += "identity ", _Function([]).finish(self._identity, state, "identity")
        parts += " map ", mapping, " combine ", self._trace_combine(state)
        # The dialect's states are signless, so only we can widen an unsigned one.
        widens_unsigned = any(
            a.kind == "uint" and a is not b for a, b in zip(state, dests or (), strict=False)
        )
        if self._finish or widens_unsigned:
            finish, dests = self._trace_finish(state, dests)
            parts += " finish ", finish
        return parts, list(dests or state)

    def _pack(self, parts: list[Expr]) -> Any:
        return tuple(parts) if self._is_tuple else parts[0]

    def _trace_map(self, sources: Sequence[DType]) -> tuple[Block, list[DType]]:
        arguments = [Expr(Term(widen(dtype))) for dtype in sources]
        if self._with_position:
            arguments.append(Expr(Term(index_type), int64))
        traced = _Function(arguments)
        results = traced.call(self._map or (lambda *elements: elements), *arguments)
        if len(results) != len(self._identity):
            found = "'map' gives" if self._map else "without 'map' its sources give"
            raise error(
                f"the reducer's state has {len(self._identity)} part(s), but {found} {len(results)}"
            )
        state = [
            part.dtype if isinstance(part, Expr) else _choose_dtype(part, get_dtype(result))
            for part, result in zip(self._identity, results, strict=True)
        ]
        return traced.finish(results, state, "map"), state

    def _trace_combine(self, state: list[DType]) -> Block:
        earlier, later = ([Expr(Term(dtype)) for dtype in state] for _ in range(2))
        traced = _Function(earlier + later)
        results = traced.call(self._combine, self._pack(earlier), self._pack(later))
        return traced.finish(results, state, "combine")

    def _trace_finish(
        self, state: list[DType], dests: Sequence[DType] | None
    ) -> tuple[Block, Sequence[DType]]:
        parts = [Expr(Term(dtype)) for dtype in state]
        traced = _Function(parts)
        results = traced.call(self._finish or (lambda whole: whole), self._pack(parts))
        dests = dests or list(map(get_dtype, results))
        return traced.finish(results, dests, "finish"), dests


def _choose_dtype(identity: int | float, mapped: DType) -> DType:
    return widen(promote(get_dtype(identity), mapped))
