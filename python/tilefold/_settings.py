"""The arguments that a jit function compiles in, as keys of its kernels."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np

from tilefold.language._dtypes import DType


def freeze(value: Any) -> Any:
    """Return a key that tells settings apart, even 1 from 1.0, which make different kernels."""
    kind: Any = type(value)
    if kind is int or kind is DType or kind is str:
        return value
    if kind is tuple or kind is list:
        return tuple(map(freeze, value))
    if kind is float:
        return kind, value.hex()
    # Such an object stands for itself, and a guard sees it change.
    if kind is bool or kind.__eq__ is object.__eq__:
        return kind, value
    return kind, _freeze_contents(value)


def _freeze_contents(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, dict):
        return tuple([(freeze(name), freeze(each)) for name, each in value.items()])
    if isinstance(value, tuple):
        return tuple(map(freeze, value))
    if isinstance(value, set | frozenset):
        return frozenset(map(freeze, value))
    if isinstance(value, np.generic):
        return value.tobytes()
    is_dataclass = hasattr(kind, "__dataclass_fields__")
    if hasattr(value, "__dict__") and (is_dataclass or not isinstance(value, Hashable)):
        return tuple(vars(value)), *map(_freeze_field, vars(value).values())
    if is_dataclass:
        return tuple(_freeze_field(getattr(value, each.name)) for each in dataclasses.fields(kind))
    return value


def _freeze_field(value: Any) -> Any:
    """An object may hold what is no setting, such as an array. A guard sees that change too."""
    if type(value) is int:
        return value
    is_opaque = not (isinstance(value, Hashable) or hasattr(value, "__dict__"))
    if hasattr(value, "__dlpack__") or (is_opaque and not isinstance(value, list | dict | set)):
        return type(value), id(value)
    return freeze(value)


def check_setting(function: str, name: str, value: Any) -> None:
    is_array = hasattr(value, "__dlpack__")
    try:
        hash(freeze(value))
    except TypeError:
        is_hashable = False
    else:
        is_hashable = True
    if is_array or not is_hashable:
        advice = f"annotate it with '{name}: T.Tensor(...)'" if is_array else "it must be hashable"
        raise TypeError(f"{function}() compiles '{name}' in, got {type(value).__name__}; {advice}")
