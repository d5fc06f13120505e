"""The program while it is traced, and its text.

An op is little more than its own text: a row of strings, values and blocks. It is kept in this form
so that names, layouts and loop shapes can be settled after it is made.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from tilefold.language._diagnostics import Location

#: The last two have given their ops to their parent: an operand that is computed whether or not it
#: is chosen, and the test of a `while` that Python could decide.
BlockKind: TypeAlias = Literal[
    "function", "launch", "parallel", "loop", "branch", "speculated", "inlined"
]


class Condition(NamedTuple):
    """A term that decides whether code runs."""

    term: Any
    #: What it is where the code runs. None if the code only depends on it, as on a loop's bound.
    truth: bool | None
    #: The number of the first access that it applies to.
    since: int = 0


_SERIALS = itertools.count()


@dataclass(eq=False, slots=True)
class Value:
    block: "Block"
    #: What the user calls it.
    name: str | None = None
    #: Tells which of two values or ops was made first.
    serial: int = field(default_factory=_SERIALS.__next__)


@dataclass(eq=False, slots=True)
class Argument:
    """Declares a value of the block that follows."""

    value: Value
    #: What goes between its name and its location; None where the syntax takes no location.
    suffix: str | None = ""
    #: Where it is declared, if not with its op.
    location: Location | None = None


@dataclass(eq=False, slots=True)
class Op:
    parts: list["Part"]
    location: Location
    results: tuple[Value, ...] = ()
    #: Whether it is dropped if nothing uses its results.
    is_pure: bool = False
    #: Whether it only tests a condition, and so may be repeated.
    is_check: bool = False
    serial: int = field(default_factory=_SERIALS.__next__)

    def get_blocks(self) -> list["Block"]:
        return [part for part in self.parts if isinstance(part, Block)]


@dataclass(eq=False, slots=True)
class Block:
    kind: BlockKind
    parent: "Block | None" = None
    #: The signature, launch or loop whose body this is. For an `else`, the block of its `if`.
    owner: Any = None
    line: int = 0
    conditions: list[Condition] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    #: The text between the brace and the first op.
    header: list["Part"] = field(default_factory=list)
    is_open: bool = True

    def walk_outwards(self) -> Iterator["Block"]:
        block: Block | None = self
        while block:
            yield block
            block = block.parent

    def walk_ops(self) -> Iterator[Op]:
        for op in self.ops:
            yield op
            for inner in op.get_blocks():
                yield from inner.walk_ops()

    def is_inside(self, other: "Block") -> bool:
        return other in self.walk_outwards()


#: A function stands for text that is not settled until the end.
Part: TypeAlias = str | Value | Argument | Block | Callable[[], str]


def quote(text: str) -> str:
    """Return a string literal of MLIR, all in ASCII."""
    data = text.encode(errors="surrogateescape")
    return '"' + re.sub(rb"[^ !#-\[\]-~]", lambda m: b"\\%02X" % m[0][0], data).decode() + '"'


def separate(groups: Iterable[Iterable[Any]]) -> list[Any]:
    """Join groups of parts with commas."""
    return [part for group in groups for part in (", ", *group)][1:]


def find_used(block: Block, used: set[Value] | None = None) -> set[Value]:
    """Return the values that the block's effects need."""
    used = set() if used is None else used
    for op in reversed(block.ops):
        if _is_needed(op, used):
            for part in reversed(op.parts):
                if isinstance(part, Value):
                    used.add(part)
                elif isinstance(part, Block):
                    find_used(part, used)
    return used


def _is_needed(op: Op, used: set[Value]) -> bool:
    return not op.is_pure or not used.isdisjoint(op.results)


def drop_unused(block: Block) -> None:
    used, pending = find_used(block), [block]
    for each in pending:
        each.ops = [op for op in each.ops if _is_needed(op, used)]
        pending += [inner for op in each.ops for inner in op.get_blocks()]


def replace_ops(block: Block, replacements: dict[Op, list[Op]]) -> None:
    block.ops = [new for op in block.ops for new in replacements.get(op, [op])]
    for op in block.ops:
        for inner in op.get_blocks():
            replace_ops(inner, replacements)


class Printer:
    def __init__(self) -> None:
        self._spellings: dict[Value, str] = {}
        self._taken: set[str] = set()
        self._numbers = itertools.count()
        self._files: dict[str, str] = {}

    def print(self, op: Op, indent: str = "") -> str:
        results = ", ".join(map(self._declare, op.results))
        outer_names = self._taken
        if op.get_blocks():
            self._taken = set(outer_names)
        text = self._print_parts(op.parts, op.location, indent)
        self._taken = outer_names
        location = self._print_location(op.location, op.results[0].name if op.results else None)
        return f"{indent}{results}{' = ' if results else ''}{text} {location}\n"

    def _print_parts(self, parts: list[Part], location: Location, indent: str) -> str:
        pieces = []
        for part in parts:
            if isinstance(part, str):
                pieces.append(part)
            elif isinstance(part, Value):
                pieces.append(self._spellings[part])
            elif isinstance(part, Argument):
                pieces.append(self._declare(part.value))
                if part.suffix is not None:
                    place = self._print_location(part.location or location, part.value.name)
                    pieces += part.suffix, " ", place
            elif isinstance(part, Block):
                pieces += "{", self._print_parts(part.header, location, indent), "\n"
                pieces += [self.print(op, indent + "  ") for op in part.ops]
                pieces += indent, "}"
            else:
                pieces.append(part())
        return "".join(pieces)

    def _declare(self, value: Value) -> str:
        spelling = value.name
        if not (spelling and spelling.isascii() and spelling.isidentifier()):
            spelling = str(next(self._numbers))
        while spelling in self._taken:
            spelling = f"{value.name}_{next(self._numbers)}"
        self._taken.add(spelling)
        self._spellings[value] = "%" + spelling
        return "%" + spelling

    def _print_location(self, location: Location, name: str | None) -> str:
        if location.file not in self._files:
            self._files[location.file] = quote(location.file)
        place = f"{self._files[location.file]}:{location.line}:{location.column}"
        return f"loc({quote(name)}({place}))" if name else f"loc({place})"
