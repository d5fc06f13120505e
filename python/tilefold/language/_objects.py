"""Follows the Python objects that a kernel uses, since their items and attributes are names too.

Nothing tells when a list or an object changes, so each is compared with a shallow copy whenever the
trace reads it, or enters or leaves a block.
"""

import dis
import functools
import operator
import sys
from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tilefold import _packages
from tilefold.language._builder import Builder, Node, suspend
from tilefold.language._diagnostics import error
from tilefold.language._history import HINT, History, find_between, get_region, is_same_value
from tilefold.language._ir import Block
from tilefold.language._memory import Ref
from tilefold.language._names import Names, Variable, read_variables
from tilefold.language._rewrite import SCOPE
from tilefold.language._scalars import Expr, Operand

#: How far the contents of a value are followed each time that it is read.
_MAX_DEPTH = 3
_MOST_COMPARED_BYTES = 2**16
_PLAIN = (int, float, str, type(None), Operand, Node, ModuleType, range, slice)
_CONTAINERS = (list, tuple, deque, dict, set, np.ndarray, SimpleNamespace, Iterator)
_MISSING = object()


@dataclass(frozen=True)
class Attribute:
    name: str


_LENGTH, _POSITION = Attribute("__len__"), Attribute("__next__")


def _get_slots(value: Any) -> dict[Hashable, Any]:
    if isinstance(value, Iterator):
        return {}
    if isinstance(value, list | tuple | deque):
        return {_LENGTH: len(value), **dict(enumerate(value))}
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, set):
        return dict.fromkeys(value, True)
    if isinstance(value, np.ndarray):
        return {Attribute("data"): value.tobytes()} if value.nbytes <= _MOST_COMPARED_BYTES else {}
    if isinstance(value, FunctionType):
        return read_variables(value)
    names = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    slotted = {name: getattr(value, name, _MISSING) for name in names if not name.startswith("__")}
    return {
        Attribute(name): each
        for name, each in (slotted | dict(getattr(value, "__dict__", ()))).items()
    }


@dataclass(eq=False)
class Watched:
    value: Any
    #: The block that it was made in, as far as is known.
    home: Block
    slots: dict[Hashable, Any]
    #: Where each slot was last read. The key None stands for all of them.
    readers: dict[Hashable, Block] = field(default_factory=dict)
    histories: dict[Hashable, History] = field(default_factory=dict)
    #: The slots that it has gained.
    additions: set[Hashable] = field(default_factory=lambda: {_LENGTH})

    def describe(self, key: Hashable) -> str:
        kind = type(self.value).__name__
        if isinstance(key, Variable):
            return f"'{key.name}'"
        if key == _POSITION:
            return "the position of this iterator"
        if isinstance(key, Attribute) and not isinstance(self.value, list | deque | np.ndarray):
            return f"the attribute '{key.name}' of this {kind}"
        return f"an item of this {kind}"


def _is_unchanged(watched: Watched) -> bool:
    """A quick test for the containers that may be long."""
    value, before = watched.value, iter(watched.slots.values())
    if isinstance(value, list):
        return next(before) == len(value) and all(map(operator.is_, value, before))
    if isinstance(value, dict) and len(value) == len(watched.slots):
        return all(map(operator.is_, (*value, *value.values()), (*watched.slots, *before)))
    return False


@functools.lru_cache(512)
def _list_loaded_attributes(code: CodeType) -> set[str]:
    loads = (op for op in dis.get_instructions(code) if op.opname in ("LOAD_ATTR", "LOAD_METHOD"))
    inner = (_list_loaded_attributes(each) for each in code.co_consts if isinstance(each, CodeType))
    return {op.argval for op in loads}.union(*inner)


class Watcher:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._watched: dict[int, Watched] = {}
        self._mutable: list[Watched] = []
        self._names = builder.get_state(Names)
        #: Those that hold a kernel or a macro, and so are the user's even if they are installed.
        self.packages: set[str] = set()
        builder.observers.append(self.catch_up)

    def _is_watchable(self, value: Any) -> bool:
        if isinstance(value, _PLAIN):
            return False
        if isinstance(value, _CONTAINERS):
            return True
        if isinstance(value, FunctionType):
            # A rewritten function checks its own reads.
            return SCOPE not in value.__code__.co_freevars and self._is_users(value.__globals__)
        module = sys.modules.get((value if isinstance(value, type) else type(value)).__module__)
        return module is None or self._is_users(vars(module))

    def _is_users(self, variables: Mapping[str, Any]) -> bool:
        package = _packages.get_package(variables)
        is_library = _packages.is_installed(variables) and package not in self.packages
        return package != "tilefold" and not is_library

    def watch(self, value: Any, home: Block, depth: int = _MAX_DEPTH) -> Watched | None:
        watched = self._watched.get(id(value))
        if watched is None and self._is_watchable(value):
            with suspend():
                watched = self._watched[id(value)] = Watched(value, home, _get_slots(value))
            if not isinstance(value, tuple | Iterator):
                self._mutable.append(watched)
            outer = self._builder.root if isinstance(value, FunctionType) else home
            for content in watched.slots.values() if depth else ():
                self.watch(content, outer, depth - 1)
        return watched

    def catch_up(self) -> None:
        """Record what has changed in the current block."""
        for watched in self._mutable:
            self._compare(watched)

    def _compare(self, watched: Watched, assigned: Hashable = None) -> None:
        if assigned is None and _is_unchanged(watched):
            return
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
        if before is _MISSING:
            watched.additions.add(key)
        if isinstance(before, Ref) and isinstance(after, Expr) and get_region(block).parent:
            raise error(
                f"a plain Python function replaced the variable in {watched.describe(key)} with a "
                "value; decorate it with @T.macro, and assigning will store to the variable"
            )
        if isinstance(key, Variable):
            if not self._names.get(key).ends_with(after) and before is not _MISSING:
                self._names.adopt(key, before).write(after, block, line)
            return
        if key not in watched.histories:
            history = watched.histories[key] = History(watched.describe(key))
            # A slot that is new, as that of a cache is, holds nothing from an earlier iteration.
            if before is not _MISSING:
                history.restart(before, watched.home, 0)
                history.note_reader(watched.readers.get(key, watched.readers.get(None)))
        watched.histories[key].write(after, block, line)

    def read(self, value: Any, depth: int = _MAX_DEPTH, is_helpers: bool = False) -> None:
        """Note a use of all that a value holds. What a helper adds to may be a cache or a log."""
        watched, block = self.watch(value, self._builder.root), self._builder.block
        if watched is None:
            return
        self._compare(watched)
        with suspend():
            if is_helpers:
                watched.readers |= dict.fromkeys(watched.slots.keys() - watched.additions, block)
            else:
                watched.readers = {None: block}
            for key, history in watched.histories.items():
                if not is_helpers or key not in watched.additions:
                    self._check(history)
        if isinstance(value, Iterator) and not is_helpers:
            self._advance(watched)
        for key, content in watched.slots.items():
            if isinstance(key, Variable):
                self._check(self._names.adopt(key, content))
            if depth:
                self.read(content, depth - 1, is_helpers or isinstance(key, Variable))

    def _advance(self, iterator: Watched) -> None:
        """Any use of an iterator may take an item from it."""
        before = iterator.histories[_POSITION].get_last() if iterator.histories else None
        self._record(iterator, _POSITION, before, object())

    def read_slot(self, watched: Watched, key: Hashable) -> None:
        self._compare(watched)
        with suspend():
            if key is None or key not in watched.slots:
                return self._read_by_method(watched, key, set())
            watched.readers[key] = self._builder.block
            if history := watched.histories.get(key):
                self._check(history)
        return None

    def _read_by_method(self, watched: Watched, key: Hashable, seen: set[str]) -> None:
        """A plain method reads the attributes that its code names. Anything else may read all."""
        method = (
            getattr(type(watched.value), key.name, None) if isinstance(key, Attribute) else None
        )
        if not isinstance(method, FunctionType):
            return self.read(watched.value)
        self.read(method)
        for name in _list_loaded_attributes(method.__code__) - seen:
            seen.add(name)
            if Attribute(name) in watched.slots:
                self.read_slot(watched, Attribute(name))
                self.read(watched.slots[Attribute(name)], is_helpers=True)
            elif hasattr(type(watched.value), name):
                self._read_by_method(watched, Attribute(name), seen)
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
