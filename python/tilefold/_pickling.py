"""Pickles the functions that jit functions hold, which are often local to another function."""

import copyreg
import importlib
import importlib.util
import marshal
import pickle
import sys
from types import CellType, FunctionType, ModuleType
from typing import Any

from tilefold._source import adopt_source, get_source
from tilefold.language import macro
from tilefold.language._scalars import Symbol

# An annotation may hold a `T.dynamic`, which is made anew: its term is interned in this process.
copyreg.pickle(Symbol, lambda symbol: (Symbol, (symbol.name, symbol.dtype)))


def find_by_name(value: Any) -> Any:
    """Return what pickle would find under the module and the name of `value`, or None."""
    found: Any = sys.modules.get(getattr(value, "__module__", ""))
    for name in getattr(value, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found


class Portable:
    """Pickles as the value that it holds, even if that is a module or a local function.

    As for any function, the module that defines a local one must be there when it is loaded.
    """

    def __init__(self, value: Any, made: "dict[int, Portable] | None" = None) -> None:
        self._value = value
        #: By the identity of the value, so that pickle sees when functions refer to each other.
        self._made = {} if made is None else made
        self._made[id(value)] = self

    def _wrap(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._wrap, value))
        if type(value) is dict:
            return {key: self._wrap(each) for key, each in value.items()}
        if not isinstance(value, FunctionType | ModuleType):
            return value
        return self._made.get(id(value)) or Portable(value, self._made)

    def __reduce__(self) -> tuple[Any, ...]:
        value = self._value
        if isinstance(value, ModuleType):
            return importlib.import_module, (value.__name__,)
        if not isinstance(value, FunctionType):
            return _keep, (self._wrap(value),)
        named = find_by_name(value)
        if named is value:
            return _keep, (value,)
        if getattr(named, "func", None) is value:
            return getattr, (named, "func")
        if value.__globals__.get("__package__") == "tilefold.language":
            return macro, (self._wrap(vars(value)["__wrapped__"]),)

        module = value.__globals__.get("__name__", "")
        if getattr(sys.modules.get(module), "__dict__", None) is not value.__globals__:
            raise pickle.PicklingError(f"cannot pickle {value!r}: its module cannot be imported")
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        fields = ("__defaults__", "__kwdefaults__", "__annotations__", "__dict__", "__qualname__")
        state = self._wrap((cells, {name: getattr(value, name) for name in fields}))
        code = importlib.util.MAGIC_NUMBER, marshal.dumps(value.__code__)
        return _make_function, (module, *code, get_source(value)), state, None, None, _fill


def _keep(value: Any) -> Any:
    return value


def _make_function(
    module: str, magic: bytes, marshalled: bytes, source: list[str] | None
) -> FunctionType:
    if magic != importlib.util.MAGIC_NUMBER:
        raise pickle.UnpicklingError("a local function was pickled by another version of Python")
    code = marshal.loads(marshalled)
    # The file may be elsewhere by now, or have changed.
    if source is not None:
        adopt_source(code, source)
    cells = tuple(CellType() for _ in code.co_freevars)
    return FunctionType(code, vars(importlib.import_module(module)), closure=cells)


def _fill(function: FunctionType, state: tuple[list[Any], dict[str, Any]]) -> None:
    for cell, value in zip(function.__closure__ or (), state[0], strict=True):
        cell.cell_contents = value
    for name, value in state[1].items():
        setattr(function, name, value)
