"""Tells from its source whether calling a helper or a macro changes anything but the trace."""

import ast
import inspect
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from tilefold._source import find_syntax

_HARMLESS = ("min", "max", "abs", "len", "range")


def list_callees(nodes: Iterable[ast.AST]) -> list[str] | None:
    """Return the names of the user's functions that are called, or None if one has no name."""
    names = []
    for call in (inner for node in nodes for inner in ast.walk(node)):
        match call:
            case ast.Call(ast.Attribute(ast.Name("T")) | ast.Attribute(attr="astype")):
                pass
            case ast.Call(ast.Name(name)):
                names += [name] * (name not in _HARMLESS)
            case ast.Call():
                return None
    return names


def _may_change_python(node: ast.AST) -> bool:
    is_store = isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
    return is_store or isinstance(node, ast.Global | ast.Nonlocal | ast.Delete | ast.While)


def only_traces(callee: Callable[..., Any], callers: tuple[object, ...] = ()) -> bool:
    """Recursion does not count as such, since it might not end where Python would not call it."""
    function = inspect.unwrap(callee)
    is_new = isinstance(function, FunctionType) and function not in callers
    if not (definition := find_syntax(function) if is_new else None):
        return False
    names = list_callees(definition.body)
    if names is None or any(map(_may_change_python, ast.walk(definition))):
        return False
    found = inspect.getclosurevars(function)
    known = {**found.globals, **found.nonlocals}
    return all(name in known and only_traces(known[name], (*callers, function)) for name in names)
