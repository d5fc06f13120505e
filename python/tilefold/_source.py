"""Finds the syntax that a function was compiled from, though its file may have changed since."""

import __future__

import ast
import functools
import inspect
import linecache
import math
import os
import re
import time
import tokenize
import weakref
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType

#: How many files are remembered, for their functions that are first traced after an edit.
_MAX_FILES = 256

_TIME_IMPORTED = time.time()


def walk_code(code: CodeType) -> Iterator[CodeType]:
    """Yield the code, and that of the functions and classes in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk_code(constant)


def _join(lines: list[str]) -> str:
    return "\n".join(line.rstrip("\r\n") for line in lines)


@functools.cache
def _get_start_of_process() -> float:
    ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
    # The kernel rounds down to a tick.
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - (ticks + 1) / os.sysconf("SC_CLK_TCK")
    return time.time() - age


def _get_time_written(name: str) -> float:
    """Of a file that `linecache` holds."""
    entry = linecache.cache.get(name, ())
    if len(entry) != 4 or entry[1] is None:
        return -math.inf  # A notebook's cell, or a file in an archive.
    try:
        return Path(entry[3]).stat().st_ctime
    except OSError:
        return math.inf


class _Version:
    """The text that a file had at one time."""

    def __init__(self, name: str, lines: list[str]) -> None:
        self.lines = lines
        self._name = name
        self._written = _get_time_written(name)
        self._statements: dict[int, ast.stmt | None] = {}
        self._compiled: dict[int, frozenset[CodeType]] = {}

    def find(self, code: CodeType) -> ast.FunctionDef | None:
        line = code.co_firstlineno
        if line not in self._statements:
            self._statements[line] = self._parse(line)
        found = self._statements[line]
        return found if isinstance(found, ast.FunctionDef) and found.name == code.co_name else None

    def _parse(self, line: int) -> ast.stmt | None:
        try:
            text = _join(inspect.getblock(self.lines[line - 1 :]))
            # Removing the indentation would move columns, and change strings that span lines.
            head = "if 1:" if text.startswith((" ", "\t")) else ""
            statement = ast.parse(head + "\n" * (line - 1) + text).body[0]
        except (SyntaxError, IndexError, tokenize.TokenError):
            return None
        return statement.body[0] if isinstance(statement, ast.If) else statement

    def _compile(self, flags: int) -> frozenset[CodeType]:
        try:
            module = compile(_join(self.lines), self._name, "exec", flags, dont_inherit=True)
        except (SyntaxError, ValueError):
            return frozenset()
        return frozenset(walk_code(module))

    def is_source_of(self, function: FunctionType) -> bool:
        # The code is only compared where there is doubt, since the same text can give other code:
        # in another release of Python, or under an import hook, such as pytest's.
        code = function.__code__
        is_hooked = type(function.__globals__.get("__loader__")) is not SourceFileLoader
        if self._written < (_TIME_IMPORTED if is_hooked else _get_start_of_process()):
            return self.find(code) is not None
        flags = code.co_flags & __future__.annotations.compiler_flag
        if flags not in self._compiled:
            self._compiled[flags] = self._compile(flags)
        return code in self._compiled[flags]


#: By the identity of the code, since code objects from different sources can compare equal.
_VERSIONS_OF_CODE: dict[int, _Version] = {}


@functools.lru_cache(_MAX_FILES)
def _get_versions(name: str) -> list[_Version]:
    """Return the texts that this file has been seen to have, the latest first."""
    return []


def _remember(code: CodeType, version: _Version) -> None:
    for each in walk_code(code):
        if id(each) not in _VERSIONS_OF_CODE:
            _VERSIONS_OF_CODE[id(each)] = version
            weakref.finalize(each, _VERSIONS_OF_CODE.pop, id(each), None)


def find_syntax(function: FunctionType) -> ast.FunctionDef | None:
    """Return the function's syntax, or None if its source is missing or no longer matches.

    Once it is found, no edit changes the answer for it or for the functions that it defines.
    """
    code, name = function.__code__, function.__code__.co_filename
    if id(code) not in _VERSIONS_OF_CODE:
        linecache.checkcache(name)
        lines, versions = linecache.getlines(name, function.__globals__), _get_versions(name)
        if lines and not (versions and versions[0].lines == lines):
            versions.insert(0, _Version(name, lines))
        version = next((each for each in versions if each.is_source_of(function)), None)
        if version is None:
            return None
        _remember(code, version)
    return _VERSIONS_OF_CODE[id(code)].find(code)


def share_source(rewritten: CodeType, original: CodeType) -> None:
    """Let the functions that rewritten code defines be found where those of the original are."""
    _remember(rewritten, _VERSIONS_OF_CODE[id(original)])


def get_source(function: FunctionType) -> list[str] | None:
    """Return the lines that the function's file had when it was compiled."""
    return _VERSIONS_OF_CODE[id(function.__code__)].lines if find_syntax(function) else None


def adopt_source(code: CodeType, lines: list[str]) -> None:
    """Take what `get_source` gave in another process."""
    _remember(code, _Version(code.co_filename, lines))


def get_class_name(code: CodeType) -> str:
    """Return the class that mangles the code's private names. One called `_` mangles none."""
    return str(["_", *re.findall(r"(\w+)\.(?!<)", code.co_qualname)][-1])
