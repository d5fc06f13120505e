"""The history of each Python variable, which all the functions that can see it share."""

import contextlib
from collections.abc import Hashable
from types import CellType, FunctionType
from typing import Any, NamedTuple

from tilefold.language._builder import Builder
from tilefold.language._history import History


class Variable(NamedTuple):
    name: str
    #: The identity of its cell, or of its module's globals.
    owner: int


def list_variables(function: FunctionType) -> dict[str, Variable]:
    """Return those that a function takes from around it."""
    code, cells = function.__code__, function.__closure__ or ()
    found = {name: Variable(name, id(function.__globals__)) for name in code.co_names}
    return found | {
        name: Variable(name, id(cell)) for name, cell in zip(code.co_freevars, cells, strict=True)
    }


def read_variables(function: FunctionType) -> dict[Hashable, Any]:
    """Return the values of those that have one."""
    cells: dict[int, CellType] = {id(cell): cell for cell in function.__closure__ or ()}
    values: dict[Hashable, Any] = {}
    for name, variable in list_variables(function).items():
        with contextlib.suppress(ValueError, KeyError):
            cell = cells.get(variable.owner)
            values[variable] = function.__globals__[name] if cell is None else cell.cell_contents
    return values


class Names:
    def __init__(self, builder: Builder) -> None:
        self._root = builder.root
        self._histories: dict[Variable, History] = {}
        #: Keeps their cells alive, so that no other takes the same identity.
        self.functions: list[FunctionType] = []

    def get(self, variable: Variable) -> History:
        if variable not in self._histories:
            self._histories[variable] = History(f"'{variable.name}'")
        return self._histories[variable]

    def adopt(self, variable: Variable, value: object) -> History:
        """A value that the trace did not see assigned was there before it."""
        history = self.get(variable)
        if not history.ends_with(value):
            history.restart(value, self._root, 0)
        return history
