"""Arguments and results that nest in tuples, lists and dicts."""

import enum
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from tilefold._arrays import is_cupy, is_torch
from tilefold._torch import is_symbolic_class
from tilefold.formula._array import TracedArray, is_number_class
from tilefold.formula._libraries import Library, get_library


class _Role(enum.Enum):
    CONSTANT = enum.auto()
    FLOAT = enum.auto()
    SYMBOL = enum.auto()
    SEQUENCE = enum.auto()
    DICT = enum.auto()


class _Roles(dict[type, Library | _Role]):
    def __missing__(self, cls: type) -> Library | _Role:
        return self.setdefault(cls, self._choose(cls))

    @staticmethod
    def _choose(cls: type) -> Library | _Role:
        if issubclass(cls, np.ndarray) or is_torch(cls) or is_cupy(cls):
            return get_library(cls)
        if issubclass(cls, tuple | list | dict):
            return _Role.DICT if issubclass(cls, dict) else _Role.SEQUENCE
        if is_symbolic_class(cls):
            return _Role.SYMBOL
        if is_number_class(cls):
            return _Role.CONSTANT if hasattr(cls, "__index__") else _Role.FLOAT
        if cls is TracedArray:
            raise TypeError("a traced array has no values, and cannot be used outside its formula")
        if cls.__hash__ is None:
            raise TypeError(
                "expected an array, a number, a hashable object, or a tuple, list or dict of "
                f"them, found {cls.__name__}"
            )
        return _Role.CONSTANT


_ROLES = _Roles()
_CONSTANT, _FLOAT, _SYMBOL, _SEQUENCE, _DICT = _Role


def describe(values: Iterable[Any], arrays: list[Any]) -> tuple[Hashable, ...]:
    """Return all that a trace may depend on, and append the arrays in the order of `map_leaves`."""
    key: list[Hashable] = []
    for value in values:
        cls = value.__class__
        role = _ROLES[cls]
        if role is _CONSTANT:
            key.append((cls, value))
        elif role is _FLOAT:
            # As numbers, the two zeros are equal and NaN equals nothing.
            key.append((cls, float(value).hex()))
        elif role is _SYMBOL:
            # It means nothing after its trace. With a list in it, the key cannot be looked up.
            key.append((cls, []))  # type: ignore[arg-type]
        elif role is _SEQUENCE:
            key.append((cls, describe(value, arrays)))
        elif role is _DICT:
            key.append((cls, tuple(value), describe(value.values(), arrays)))
        else:
            arrays.append(value)
            key.append(role.get_signature(value))  # type: ignore[union-attr]
    return tuple(key)


def map_leaves(function: Callable[[Any, str], Any], tree: Any, name: str = "") -> Any:
    """Copy the containers. The function gets each other value, and a name for its place."""
    if isinstance(tree, dict):
        return {key: map_leaves(function, each, f"{name}_{key}") for key, each in tree.items()}
    if not isinstance(tree, tuple | list):
        return function(tree, name)
    items = [map_leaves(function, each, f"{name}_{at}") for at, each in enumerate(tree)]
    if isinstance(tree, list):
        return items
    return tree._make(items) if hasattr(tree, "_make") else tuple(items)
