"""Python's operators and built-in functions that a rewritten function cannot leave to Python."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilefold.language._arithmetic import logical_and, logical_or, maximum, minimum
from tilefold.language._dtypes import boolean, int32, int64
from tilefold.language._memory import Array, Region
from tilefold.language._scalars import Operand
from tilefold.language._static import StaticInt, derive


def place(start: Any, result: Any) -> Any:
    """`k - 1` lies before the start at k = 0, whether or not `k` is known at compile time."""
    if type(start) is int and type(result) is int and -(2**63) <= result < 0 <= start:
        dtype = int32 if result >= -(2**31) else int64
        return StaticInt(result, dtype, is_index=False, is_typed=False)
    return result


def add(a: Any, b: Any) -> Any:
    return place(a, a + b)


def subtract(a: Any, b: Any) -> Any:
    return place(a, a - b)


def is_identical(a: Any, b: Any) -> Any:
    """`condition is True` holds where the condition does."""
    for ours, other in (a, b), (b, a):
        if isinstance(ours, Operand | StaticInt) and ours.dtype is boolean and type(other) is bool:
            return ours == other
    return a is b


def contains(item: Any, container: Any) -> Any:
    if isinstance(item, Operand) and isinstance(container, np.ndarray):
        container = container.ravel().tolist()
    if isinstance(item, Operand) and isinstance(container, range):
        if not container or item.dtype.is_float:
            return logical_or(*(item == each for each in container))
        (low, high), step = sorted((container[0], container[-1])), abs(container.step)
        return logical_and(item >= low, item <= high, step == 1 or item % step == low % step)
    if isinstance(container, list | tuple | set | frozenset | dict):
        if isinstance(item, Array | Region):
            return any(item is each for each in container)
        if any(isinstance(each, Operand) for each in (item, *container)):
            return logical_or(*(item == each for each in container))
        if isinstance(item, StaticInt):
            return derive("eq", item in container, item, *container)
    if isinstance(item, StaticInt):
        return derive("eq", item in container, item)
    return item in container


def take_extremum(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    values = list(arguments[0]) if len(arguments) == 1 else list(arguments)
    is_typed = any(isinstance(value, Operand) for value in values) or (
        any(isinstance(value, StaticInt) for value in values)
        and all(isinstance(value, int) for value in values)
    )
    if options or not is_typed:
        return function(values, **options)
    return functools.reduce(minimum if function is min else maximum, values)
