"""Follows a function's paths through the objects that they name, and into the functions there.

A path that spells its attributes and keys gives just those reads. An object at the end of a path
escapes: a variable or a helper may read it. So all the items of such a container count as read, and
those attributes of such an object that the code reads of any value that it does not name by a path.
"""

import array
import collections
import contextvars
import enum
import functools
import importlib.util
import inspect
import numbers
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from tilefold import _packages
from tilefold._arrays import is_torch
from tilefold._guards._paths import UNKNOWN, Item, Path, Root, find_uses
from tilefold._guards._reads import MISSING, Access, Place, Read, is_same, perform

_CONSTANTS = (type(None), str, bytes, range, numbers.Number, np.generic, np.dtype)
_CONTAINERS = (list, dict, set, collections.deque, bytearray, array.array)
#: A container's methods that tell their caller nothing, and attributes that tell no array's values.
_WRITERS = frozenset(["add", "append", "appendleft", "clear", "extend", "insert", "update"])
_METADATA = frozenset(
    [
        "__len__",
        "device",
        "dim",
        "dtype",
        "itemsize",
        "ndim",
        "numel",
        "shape",
        "size",
        "stride",
        "strides",
    ]
)
#: Special methods that make an object, and those that read all of one but tell a kernel nothing.
_MAKERS = frozenset(["__init__", "__new__", "__post_init__"])
_BOOKKEEPERS = frozenset(["__eq__", "__hash__", "__repr__", "__getstate__", "__setstate__"])


def _is_ours(value: Any) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else type(value).__module__
    return str(name).partition(".")[0] == "tilefold"


def _has_items(value: Any) -> bool:
    return any("__getitem__" in vars(cls) for cls in type(value).__mro__)


def _get_module_variables(cls: type) -> Mapping[str, Any]:
    return getattr(sys.modules.get(cls.__module__), "__dict__", {})


class _Frame:
    """What a function's names stand for."""

    def __init__(self, function: FunctionType, arguments: Mapping[str, Any]) -> None:
        self.globals, self.arguments = function.__globals__, arguments
        self.uses = find_uses(function)
        names, cells = function.__code__.co_freevars, function.__closure__ or ()
        self.cells = dict(zip(names, cells, strict=True))


class Walk:
    """Finds the reads of a call, with the values that they give now."""

    def __init__(
        self, function: Any, arguments: Mapping[str, Any], cells: Mapping[str, CellType]
    ) -> None:
        self.reads: dict[Place, Read] = {}
        #: The variables and attributes that the code assigns.
        self.assigned: set[str] = set()
        self._attributes: set[str] = set()
        self._reflects = False
        self._packages: set[str] = set()
        #: By identity. Holding an object keeps its identity from passing to another.
        self._seen: dict[object, object] = {}
        #: The objects that have escaped, and the attributes that have been tried on each.
        self._objects: list[tuple[Any, set[str]]] = []
        self._pending: list[Any] = []

        if isinstance(function, FunctionType) and not hasattr(function, "__wrapped__"):
            self._packages.add(_packages.get_package(function.__globals__))
            frame = _Frame(function, arguments)
            frame.cells |= cells
            self._enter(frame)
        else:
            self._pending += [function, *arguments.values()]
        while self._pending or self._read_escaped_attributes():
            self._escape(self._pending.pop())

    # Code

    def _is_users(self, variables: Mapping[str, Any]) -> bool:
        """Libraries are not entered. An installed package is one, unless it writes kernels."""
        package = _packages.get_package(variables)
        if package in ("tilefold", "builtins", "numpy", "torch", "cupy"):
            return False
        is_installed = _packages.is_installed(variables)
        if (
            is_installed
            and package not in self._packages
            and self._is_new(("variables", id(variables)), variables)
            and any(map(_is_ours, variables.values()))
        ):
            self._packages.add(package)
        return not is_installed or package in self._packages

    def _call(self, function: Any, receiver: Any = MISSING) -> None:
        if not (isinstance(function, FunctionType) and self._is_users(function.__globals__)):
            self._pending.append(getattr(function, "__wrapped__", None))
            if receiver is not MISSING:
                self._pending += [receiver, function]
        elif self._is_new((id(function), id(receiver)), (function, receiver)):
            code = function.__code__
            is_bound = receiver is not MISSING and code.co_argcount > 0
            self._enter(_Frame(function, {code.co_varnames[0]: receiver} if is_bound else {}))
            self._pending += function.__defaults__ or ()
            self._pending += (function.__kwdefaults__ or {}).values()
            if not is_bound:
                self._pending.append(receiver)

    def _is_new(self, key: object, value: object) -> bool:
        is_new = key not in self._seen
        self._seen[key] = value
        return is_new

    def _enter(self, frame: _Frame) -> None:
        self._attributes |= frame.uses.attributes
        self._reflects |= frame.uses.reflects
        self.assigned |= frame.uses.assigned
        self._pending += [self._follow(frame, path) for path in frame.uses.paths]

    # Paths

    def _follow(self, frame: _Frame, path: Path) -> Any:
        """Return the value at the end, or else MISSING."""
        value = self._read_root(frame, path)
        for step in path.steps:
            if isinstance(step, Item):
                value = self._read_item(value, self._read_key(frame, step.key))
            elif value is MISSING:
                self._attributes.add(step)
            else:
                value = self._read_attribute(value, step)
        return value

    def _read_root(self, frame: _Frame, path: Path) -> Any:
        name = path.name
        if path.root is Root.PARAMETER:
            # Once it is assigned again, it may be any value.
            if name in frame.uses.assigned:
                self._attributes.update(step for step in path.steps if isinstance(step, str))
            return frame.arguments.get(name, MISSING)
        if path.root is Root.GLOBALS:
            return frame.globals
        if path.root is Root.MODULE:
            package = frame.globals.get("__package__")
            return sys.modules.get(importlib.util.resolve_name(name, package) if package else name)
        if name in frame.cells:
            return self._read(Access.ATTRIBUTE, frame.cells[name], "cell_contents")
        return self._read(Access.ENTRY, frame.globals, name) if name in frame.globals else MISSING

    def _read_key(self, frame: _Frame, key: Any) -> Any:
        if isinstance(key, list):
            parts = tuple(self._read_key(frame, each) for each in key)
            return UNKNOWN if any(each is UNKNOWN for each in parts) else parts
        if not isinstance(key, Path):
            return key
        if not frame.uses.assigned.isdisjoint(
            name for name in (key.name, *key.steps) if isinstance(name, str)
        ):
            return UNKNOWN
        value = self._follow(frame, key)
        return value if isinstance(value, (*_CONSTANTS, enum.Enum)) or _is_ours(value) else UNKNOWN

    def _read(self, access: Access, owner: Any, key: Any = None) -> Any:
        read = perform(access, owner, key)
        return self.reads.setdefault(read.place, read).value

    def _read_item(self, owner: Any, key: Any) -> Any:
        if key is not UNKNOWN and isinstance(key, Hashable) and not self._has_own_items(owner):
            if isinstance(owner, dict):
                return self._read(Access.ENTRY, owner, key)
            if isinstance(owner, Mapping):
                return self._read(Access.LOOKUP, owner, key)
            if isinstance(owner, tuple):
                return perform(Access.ITEM, owner, key).value
            if isinstance(owner, list | collections.deque):
                return self._read(Access.ITEM, owner, key)
        self._pending.append(owner)
        return MISSING

    def _has_own_items(self, owner: Any) -> bool:
        return any(
            name in vars(cls)
            for cls in self._get_users_classes(type(owner))
            for name in ("__getitem__", "__missing__", "get")
        )

    def _get_users_classes(self, cls: type) -> list[type]:
        return [each for each in cls.__mro__ if self._is_users(_get_module_variables(each))]

    def _read_attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, ModuleType) and _is_ours(owner):
            return MISSING
        is_array = isinstance(owner, np.ndarray) or is_torch(type(owner))
        if is_array and name in _METADATA:
            return MISSING
        if name == "__len__" and type(owner) in _CONTAINERS:
            return self._read(Access.LENGTH, owner)
        if name == "__len__":
            self._pending.append(owner)
            return MISSING
        if is_array or _is_ours(owner) or name == "__dict__" or type(owner) in _CONTAINERS:
            self._pending.append(None if name in _WRITERS else owner)
            return MISSING

        static = inspect.getattr_static(owner, name, MISSING)
        if isinstance(static, property | functools.cached_property) and not isinstance(owner, type):
            getter = static.fget if isinstance(static, property) else static.func
            if self._is_users(getattr(getter, "__globals__", {"__name__": "builtins"})):
                self._call(getter, owner)
                return MISSING
        read = perform(Access.ATTRIBUTE, owner, name)
        if static is not read.value and not is_same(read.value, read.repeat().value):
            self._pending.append(owner)  # It is computed from something else.
            return MISSING
        if not self._is_fixed(read):
            self.reads.setdefault(read.place, read)
        return read.value

    def _is_fixed(self, read: Read) -> bool:
        """Whether the attribute is of a constant, or is a part of a library."""
        owner, value = read.owner, read.value
        if isinstance(owner, (*_CONSTANTS, tuple, enum.Enum, enum.EnumType)):
            return True
        if isinstance(owner, ModuleType):
            is_part = callable(value) or isinstance(value, ModuleType)
            return is_part and not self._is_users(vars(owner))
        return getattr(value, "__self__", None) is owner and inspect.isbuiltin(value)

    # Values that escape

    def _escape(self, value: Any) -> None:
        if value is MISSING or isinstance(value, _CONSTANTS) or not self._is_new(id(value), value):
            return
        if isinstance(value, MethodType):
            self._call(value.__func__, value.__self__)
        elif inspect.isbuiltin(value):
            if not (value.__name__ in _WRITERS or isinstance(value.__self__, ModuleType)):
                self._pending.append(value.__self__)
        elif isinstance(value, functools.partial):
            self._pending += [value.func, value.args, value.keywords]
        elif _is_ours(value):
            # A reducer or a jit function holds functions of the user's.
            held = () if isinstance(value, ModuleType) else getattr(value, "__dict__", {}).values()
            self._pending += [each for each in held if callable(each) or type(each) is tuple]
        else:
            self._pending += self._read_contents(value)
            self._escape_object(value)

    def _read_contents(self, value: Any) -> Iterable[Any]:
        if isinstance(value, tuple | frozenset):
            return value
        if isinstance(value, set):
            self._read(Access.MEMBERS, value)
            return value
        if isinstance(value, contextvars.ContextVar):
            return [self._read(Access.CONTEXT, value)]
        if isinstance(value, np.ndarray):
            self._read(Access.ELEMENTS, value)
        elif isinstance(value, bytearray | array.array):
            self._read(Access.BYTES, value)
        elif is_torch(type(value)):
            self._read(Access.ATTRIBUTE, value, "_version")
        elif isinstance(value, dict):
            return self._read_all(Access.ENTRY, value, list(dict.keys(value)))
        elif isinstance(value, list | collections.deque):
            return self._read_all(Access.ITEM, value, range(len(value)))
        elif isinstance(value, Mapping) and not self._has_own_items(value):
            return self._read_all(Access.LOOKUP, value, list(value))
        elif _has_items(value) and not self._has_own_items(value):
            # A library's container, such as torch.nn.ModuleList, keeps its items in a plain one.
            held = getattr(value, "__dict__", {}).values()
            return [each for each in held if isinstance(each, list | dict) and each]
        return ()

    def _read_all(self, access: Access, owner: Any, keys: Sequence[Any]) -> list[Any]:
        self._read(Access.LENGTH, owner)
        return [*keys, *(self._read(access, owner, key) for key in keys)]

    def _escape_object(self, value: Any) -> None:
        if type(value) in (*_CONTAINERS, tuple, frozenset, np.ndarray) or is_torch(type(value)):
            return
        if isinstance(value, type) and not self._get_users_classes(value):
            return
        if isinstance(value, FunctionType | functools._lru_cache_wrapper):
            self._call(value)
        self._objects.append((value, set()))
        left_out = _BOOKKEEPERS if isinstance(value, type) else _BOOKKEEPERS | _MAKERS
        self._call_methods(value, lambda name: name.endswith("__") and name not in left_out)

    def _call_methods(self, value: Any, is_wanted: Callable[[str], bool]) -> None:
        """`super()` may reach those that a subclass overrides."""
        is_class = isinstance(value, type)
        for cls in self._get_users_classes(value if is_class else type(value)):
            for name, member in list(vars(cls).items()):
                if is_wanted(name) and isinstance(member, FunctionType | property):
                    function = member.fget if isinstance(member, property) else member
                    self._call(function, MISSING if is_class else value)

    def _read_escaped_attributes(self) -> bool:
        """Return whether that led to more values."""
        count = None
        while not self._pending and count != (len(self._attributes), self._reflects):
            count = len(self._attributes), self._reflects
            for owner, tried in self._objects:
                names = self._list_attributes(owner) - tried
                tried |= names
                self._pending += [self._read_attribute(owner, name) for name in sorted(names)]
                self._call_methods(owner, names.__contains__)
        return bool(self._pending)

    def _list_attributes(self, owner: Any) -> set[str]:
        is_class = isinstance(owner, type)
        variables = getattr(owner, "__dict__", {})
        classes = (owner if is_class else type(owner)).__mro__
        names = {name for each in (variables, *map(vars, classes)) for name in each}
        if "__getattr__" in names and not (is_class or isinstance(owner, ModuleType)):
            # As a torch.nn.Module keeps its children.
            names.update(*(each for each in variables.values() if isinstance(each, dict)))
        # A library's property may make another object at each step, without end.
        users = self._get_users_classes(classes[0])
        libraries = [vars(cls) for cls in classes if cls not in users]
        found = {
            name
            for name in self._attributes & names
            if not any(isinstance(each.get(name), property) for each in libraries)
            or isinstance(perform(Access.ATTRIBUTE, owner, name).value, (*_CONSTANTS, tuple))
        }
        if self._reflects and (not isinstance(owner, ModuleType) or self._is_users(variables)):
            own = (variables, *map(vars, users))
            found |= {name for each in own for name in each if not name.startswith("_")}
        return found - {"__dict__"}
