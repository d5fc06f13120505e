"""Follows the Python objects that a kernel uses, since their items and attributes are names too.

Nothing tells when a list or an object changes, so each is compared with a shallow copy whenever the
trace reads it, or enters or leaves a block.
"""

import contextlib
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from tilefold.language._builder import Builder, Node, suspend
from tilefold.language._diagnostics import error
from tilefold.language._history import HINT, History, find_between, is_same_value
from tilefold.language._ir import Block
from tilefold.language._rewrite import SCOPE
from tilefold.language._scalars import Operand

#: How far the contents of a value are followed each time that it is read.
_MAX_DEPTH = 3
_MOST_COMPARED_BYTES = 2**16
_PLAIN = (int, float, str, type(None), Operand, Node, ModuleType, range, slice)
_MISSING = object()


@dataclass(frozen=True)
class Attribute:
    name: str


@dataclass(frozen=True)
class _Cell:
    name: str


def _get_slots(value: Any) -> dict[Hashable, Any]:
    if isinstance(value, list | tuple | deque):
        return {Attribute("__len__"): len(value), **dict(enumerate(value))}
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, set):
        return dict.fromkeys(value, True)
    if isinstance(value, np.ndarray):
        return {Attribute("data"): value.tobytes()} if value.nbytes <= _MOST_COMPARED_BYTES else {}
    if isinstance(value, FunctionType):
        return dict(_read_cells(value))
    if isinstance(value, MethodType):
        return {Attribute("__self__"): value.__self__, Attribute("__func__"): value.__func__}
    names = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    slotted = {name: getattr(value, name, _MISSING) for name in names if not name.startswith("__")}
    return {
        Attribute(name): each
        for name, each in (slotted | dict(getattr(value, "__dict__", ()))).items()
    }


def _read_cells(function: FunctionType) -> Iterator[tuple[_Cell, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            yield _Cell(name), cell.cell_contents


def _is_watchable(value: Any) -> bool:
    if isinstance(value, _PLAIN):
        return False
    if isinstance(value, FunctionType):
        # A rewritten function checks its own reads.
        is_rewritten = SCOPE in value.__code__.co_freevars
        return not is_rewritten and not value.__globals__.get("__name__", "").startswith(
            "tilefold."
        )
    kind = value if isinstance(value, type) else type(value)
    is_ours = kind.__module__.startswith("tilefold") and not isinstance(value, tuple)
    return not is_ours and not (kind is value and kind.__module__ == "builtins")


@dataclass(eq=False)
class Watched:
    value: Any
    #: The block that it was made in, as far as is known.
    home: Block
    slots: dict[Hashable, Any]
    #: Where each slot was last read. The key None stands for all of them.
    readers: dict[Hashable, Block] = field(default_factory=dict)
    histories: dict[Hashable, History] = field(default_factory=dict)

    def describe(self, key: Hashable) -> str:
        if isinstance(key, _Cell):
            return f"'{key.name}'"
        kind = type(self.value).__name__
        if isinstance(key, Attribute) and not isinstance(self.value, list | deque | np.ndarray):
            return f"the attribute '{key.name}' of this {kind}"
        return f"an item of this {kind}"


class Watcher:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._watched: dict[int, Watched] = {}
        self._mutable: list[Watched] = []
        #: Lets a function find the history of a name that it takes from around it.
        self._names: dict[tuple[str, int], History] = {}
        self._has_changes = False
        builder.observers.append(self.catch_up)

    # Names

    def register(self, name: str, history: History) -> None:
        self._names[name, id(history.get_last())] = history

    def find_name(self, name: str, value: object) -> History | None:
        history = self._names.get((name, id(value)))
        return history if history and history.get_last() is value else None

    def adopt_name(self, name: str, value: object) -> History:
        """Return the history of a name from outside the function, which may be from no trace."""
        history = self.find_name(name, value)
        if history is None:
            history = History(f"'{name}'")
            history.restart(value, self._builder.root, 0)
            self.register(name, history)
        return history

    # Objects

    def watch(self, value: Any, home: Block, depth: int = _MAX_DEPTH) -> Watched | None:
        watched = self._watched.get(id(value))
        if watched is None and _is_watchable(value):
            with suspend():
                watched = self._watched[id(value)] = Watched(value, home, _get_slots(value))
            if not isinstance(value, tuple | MethodType):
                self._mutable.append(watched)
            for content in watched.slots.values() if depth else ():
                self.watch(content, home, depth - 1)
        return watched

    def catch_up(self) -> None:
        """Record what has changed in the current block."""
        for watched in self._mutable:
            self._compare(watched)

    def _compare(self, watched: Watched, assigned: Hashable = None) -> None:
        with suspend():
            old, new = watched.slots, _get_slots(watched.value)
            watched.slots = new
            for key in {**old, **new}:
                before, after = old.get(key, _MISSING), new.get(key, _MISSING)
                if not is_same_value(before, after) or (assigned is not None and key == assigned):
                    self._record(watched, key, before, after)

    def _record(self, watched: Watched, key: Hashable, before: Any, after: Any) -> None:
        block, line = self._builder.block, self._builder.locate().line
        self.watch(after, block)
        self._has_changes = True
        if isinstance(key, _Cell):
            if not self.find_name(key.name, after) and before is not _MISSING:
                history = self.adopt_name(key.name, before)
                history.write(after, block, line)
                self.register(key.name, history)
            return
        if key not in watched.histories:
            history = watched.histories[key] = History(watched.describe(key))
            history.restart(before, watched.home, 0)
            history.note_reader(watched.readers.get(key, watched.readers.get(None)))
        watched.histories[key].write(after, block, line)

    def read(self, value: Any, depth: int = _MAX_DEPTH) -> None:
        """Note a use of all that a value holds."""
        if watched := self.watch(value, self._builder.root):
            self._compare(watched)
            watched.readers = {None: self._builder.block}
            for history in watched.histories.values():
                self._check(history)
            if isinstance(value, FunctionType):
                self._read_surroundings(watched)
            for content in watched.slots.values() if depth else ():
                self.read(content, depth - 1)

    def _read_surroundings(self, function: Watched) -> None:
        for key, content in function.slots.items():
            if isinstance(key, _Cell):
                self._check(self.adopt_name(key.name, content))
        names, scope = function.value.__code__.co_names, function.value.__globals__
        for name in (name for name in names if name in scope):
            if history := self.find_name(name, scope[name]):
                self._check(history)
            if self._has_changes and (known := self._watched.get(id(scope[name]))):
                for history in known.histories.values():
                    self._check(history)

    def read_slot(self, watched: Watched, key: Hashable) -> None:
        self._compare(watched)
        with suspend():
            if key is None or key not in watched.slots:
                return self.read(watched.value)
            watched.readers[key] = self._builder.block
            if history := watched.histories.get(key):
                self._check(history)
        return None

    def _check(self, history: History) -> None:
        if not is_same_value(history.read(self._builder.block), history.get_last()):
            raise error(
                f"{history.subject} is assigned in the other arm of this 'if', and Python has kept "
                f"that value; {HINT}"
            )

    def get_slot(self, watched: Watched, key: Hashable) -> Any:
        self._compare(watched)
        with suspend():
            return watched.slots.get(key)

    def check_unconditional(self, subject: str, home: Block) -> None:
        if find_between(self._builder.block, home, "branch"):
            raise error(
                f"{subject} is Python's, so it would be assigned whatever the run-time condition "
                "around this line is; keep a T.alloc_var in it, and assigning will store to that"
            )

    def note_assignment(self, watched: Watched, key: Hashable) -> None:
        self._compare(watched, key)
