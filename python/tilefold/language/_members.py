"""Items and attributes in a rewritten function. One that holds a variable stands for it."""

import operator
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

from tilefold.language._memory import Element, Ref
from tilefold.language._objects import Attribute, Watched, Watcher
from tilefold.language._scalars import Expr, is_scalar


class Held(Element):
    """A variable's value, loaded as Python would copy it, on its way to being assigned."""

    def __init__(self, variable: Ref) -> None:
        super().__init__(variable.read().term, variable.array, variable.indices)
        self.variable = variable

    def detach(self) -> Element:
        return Element(self.term, self.array, self.indices)


def store_if_variable(old: object, value: Any) -> bool:
    """Assign to what holds `old`, if that means storing to a variable."""
    if not isinstance(old, Ref) or isinstance(value, Ref) or not is_scalar(value):
        return False
    old.write(value)
    return True


def to_slot(owner: object, key: Any) -> Hashable:
    """Return the slot that a subscript names, or None if it is not one plain slot."""
    if isinstance(owner, list | tuple | deque):
        is_known = isinstance(key, int) or (isinstance(key, Expr) and key.get_number() is not None)
        return int(key) + len(owner) * (int(key) < 0) if is_known else None
    return key if isinstance(owner, dict) and _is_hashable(key) else None


def _is_hashable(key: object) -> bool:
    return all(map(_is_hashable, key)) if isinstance(key, tuple) else isinstance(key, Hashable)


class Target:
    """Stands for an object whose item or attribute is assigned."""

    def __init__(self, watcher: Watcher, watched: Watched) -> None:
        object.__setattr__(self, "state", (watcher, watched))

    def __getitem__(self, key: Any) -> Any:
        watcher, watched = _get_state(self)
        watcher.read_slot(watched, to_slot(watched.value, key))
        return _load(watched.value[key])

    def __getattribute__(self, name: str) -> Any:
        watcher, watched = _get_state(self)
        watcher.read_slot(watched, Attribute(name))
        return _load(getattr(watched.value, name))

    def __setitem__(self, key: Any, value: Any) -> None:
        slot = to_slot(_get_state(self)[1].value, key)
        _assign(self, slot, value, lambda owner, new: operator.setitem(owner, key, new))

    def __setattr__(self, name: str, value: Any) -> None:
        _assign(self, Attribute(name), value, lambda owner, new: setattr(owner, name, new))


def _load(value: Any) -> Any:
    return value.read() if isinstance(value, Ref) else value


def _get_state(target: Target) -> tuple[Watcher, Watched]:
    state: tuple[Watcher, Watched] = object.__getattribute__(target, "state")
    return state


def _assign(target: Target, slot: Hashable, value: Any, put: Callable[[Any, Any], None]) -> None:
    watcher, watched = _get_state(target)
    if not store_if_variable(watcher.get_slot(watched, slot), value):
        watcher.check_unconditional(watched.describe(slot), watched.home)
        put(watched.value, value.variable if isinstance(value, Held) else value)
        watcher.note_assignment(watched, slot)
