"""Tells at each call whether the reads of a trace still give what they gave."""

import contextlib
import functools
import keyword
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CellType, CodeType
from typing import Any

from tilefold._guards._reads import MISSING, Access, Place, Read, is_same
from tilefold._guards._walk import Walk

#: The value that a trace last left in each place that it changed.
_LEFT_BY_TRACES: dict[Place, Any] = {}


def _spell(read: Read, number: int) -> str:
    """Return a test of the read, on the variables `owner<number>`, `key...` and `value...`."""
    owner, key, value = (f"{name}{number}" for name in ("owner", "key", "value"))
    expression = read.access.value.format(owner, key)
    if read.value is not MISSING:
        if read.access is Access.ENTRY and type(read.owner) is dict:
            expression = f"{owner}[{key}]"
        elif read.access is Access.ATTRIBUTE and _is_plain_name(read.key):
            expression = f"{owner}.{read.key}"
    if read.access is Access.MEMBERS:
        return f"{owner} == {value}"
    if read.repeat().value is read.value:
        return f"{expression} is {value}"
    # Each read makes a new object, such as a bound method.
    is_number = isinstance(read.value, float | tuple)
    return f"is_same({expression}, {value})" if is_number else f"{expression} == {value}"


def _is_plain_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


@functools.lru_cache(256)
def _compile(test: str) -> CodeType:
    text = f"""
def holds():
    try:
        if {test}:
            return True
    except Exception:
        pass
    return reconsider()
"""
    return compile(text, "<guard>", "exec")


class Guard:
    """The values from outside that a function reads, when it is called with these arguments."""

    #: Whether tracing again would read the same values. It takes about 20 ns for each.
    holds: Callable[[], bool]

    def __init__(
        self, function: Any, arguments: Mapping[str, Any], cells: Mapping[str, CellType]
    ) -> None:
        self._walk = functools.partial(Walk, function, arguments, cells)
        self._assigned: set[str] = set()
        #: The identities of the objects that its traces have changed, other than by assignment.
        self._changed: set[int] = set()
        self._expect([])

    @staticmethod
    def of(function: Any, arguments: Mapping[str, Any] | None = None) -> "Guard":
        """Expect what the function reads to stay as it is now."""
        guard = Guard(function, arguments or {}, {})
        guard._expect(list(guard._walk().reads.values()))
        return guard

    @property
    def reads(self) -> Sequence[Read]:
        return self._reads

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """Expect what the function reads to stay as the trace in this block leaves it."""
        before = self._walk().reads
        yield
        after = self._walk()
        self._assigned |= after.assigned
        for place, read in after.reads.items():
            if place in before and is_same(before[place].value, read.value):
                continue
            _LEFT_BY_TRACES[place] = read.value
            if read.key not in after.assigned:
                self._changed.add(id(read.owner))
        self._expect(list(after.reads.values()))

    def _expect(self, reads: Sequence[Read]) -> None:
        variables: dict[str, Any] = {"MISSING": MISSING, "is_same": is_same}
        variables["reconsider"] = self._reconsider
        for n, read in enumerate(reads):
            variables |= {f"owner{n}": read.owner, f"key{n}": read.key, f"value{n}": read.value}
        test = " and ".join(_spell(read, n) for n, read in enumerate(reads))
        exec(_compile(test or "True"), variables)
        self._reads, self.holds = reads, variables["holds"]

    def _reconsider(self) -> bool:
        """A place holds another object. It may be an equal number, or the count of traces."""
        reads = [read.repeat() for read in self._reads]
        for old, new in zip(self._reads, reads, strict=True):
            if not (is_same(old.value, new.value) or self._is_bookkeeping(new)):
                return False
        self._expect(reads)
        return True

    def _is_bookkeeping(self, read: Read) -> bool:
        """Whether the function writes there itself, and the value is one that a trace left.

        Otherwise the kernels of a factory that counts its calls would outdate each other for ever.
        """
        is_written = read.key in self._assigned or id(read.owner) in self._changed
        left = _LEFT_BY_TRACES
        return is_written and read.place in left and is_same(left[read.place], read.value)
