"""Finds the user's line, and words errors at it."""

import difflib
import linecache
import os
import re
import sys
import warnings
from types import CodeType, FrameType
from typing import NamedTuple

from tilefold._errors import CompileError

_OUR_MODULES = (
    "tilefold.language",
    "tilefold._jit",
    "tilefold.compat._hints",
    "contextlib",
    "functools",
)
_SPELLINGS = {
    "clear = false": "clear=False",
    "tile.atomic": "T.atomic_add or its kin",
    "tile.reduce_begin": "T.reduce_begin",
}


class Location(NamedTuple):
    file: str
    line: int
    #: In bytes of UTF-8, from 1, as in MLIR.
    column: int


class Locator:
    """Tells where the user's code is running. It remembers each function's table of columns."""

    def __init__(self) -> None:
        self._columns: dict[int, tuple[CodeType, list[int | None]]] = {}

    def locate(self) -> Location:
        frame = get_user_frame()
        code = frame.f_code
        if id(code) not in self._columns:
            self._columns[id(code)] = code, [position[2] for position in code.co_positions()]
        column = self._columns[id(code)][1][frame.f_lasti // 2]
        return Location(code.co_filename, frame.f_lineno, (column or 0) + 1)


def get_user_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OUR_MODULES):
        frame = frame.f_back
    return frame


def describe(message: str, where: Location | None = None) -> str:
    """Word an error as the compiler does: place, message, source line and caret."""
    file, line, column = where or Locator().locate()
    return f"{file}:{line}:{column}: error: {message}{_quote(file, line, column)}"


def _quote(file: str, line: int, column: int) -> str:
    source = linecache.getline(file, line).rstrip()
    before = source.encode()[: column - 1].decode(errors="ignore")
    return source and f"\n{source}\n{''.join(c if c.isspace() else ' ' for c in before)}^"


def quote_cells(diagnostics: str) -> str:
    """Add the source lines that the compiler could not read, as they are in no file."""

    def complete(heading: re.Match[str]) -> str:
        file, line, column = heading.groups()
        is_cell = file in linecache.cache and not os.path.exists(file)  # noqa: PTH110
        return heading[0] + (_quote(file, int(line), int(column)) if is_cell else "")

    return re.sub(r"(?m)^(.+?):(\d+):(\d+): (?:error|note): .*", complete, diagnostics)


def respell(diagnostics: str) -> str:
    """Word the compiler's advice in this language, not in the dialect."""
    for dialect, python in _SPELLINGS.items():
        diagnostics = diagnostics.replace(f"'{dialect}'", python)
    return diagnostics


def error(message: str, where: Location | None = None) -> CompileError:
    return CompileError(describe(message, where))


def unsupported(construct: str) -> CompileError:
    return error(f"Tilefold does not support {construct}")


class _UnknownName(CompileError, AttributeError):  # noqa: N818
    """It is an `AttributeError` too, so that `hasattr` and `import` work."""

    __module__ = "tilefold"
    __qualname__ = "CompileError"


def refuse_name(name: str, known: list[str]) -> Exception:
    if (name.startswith("_") and not name.startswith("__")) or name.endswith("__"):
        return AttributeError(f"module 'tilefold.language' has no attribute {name!r}")
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.92)
    hint = f"; did you mean T.{close[0]}?" if close else ""
    return _UnknownName(describe(f"Tilefold does not support T.{name}{hint}"))


def warn(message: str, where: Location | None = None) -> None:
    file, line, _ = where or Locator().locate()
    warnings.warn_explicit(message, UserWarning, file, line)
