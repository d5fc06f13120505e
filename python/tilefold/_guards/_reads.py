"""One read of one object, such as an attribute, and how to tell that it still gives the same."""

import enum
from collections.abc import Hashable
from types import BuiltinMethodType, MethodType
from typing import Any, NamedTuple

#: What a read gives when there is nothing there.
MISSING = object()

_NUMBERS = (int, float, complex, str, bytes)


class Access(enum.Enum):
    """Each value is an expression of the owner, `{0}`, and the key, `{1}`."""

    ATTRIBUTE = "getattr({0}, {1}, MISSING)"
    #: This leaves a defaultdict as it is.
    ENTRY = "dict.get({0}, {1}, MISSING)"
    LOOKUP = "{0}.get({1}, MISSING)"
    ITEM = "{0}[{1}]"
    LENGTH = "len({0})"
    CONTEXT = "{0}.get(MISSING)"
    MEMBERS = "frozenset({0})"
    BYTES = "memoryview({0}).tobytes()"
    ELEMENTS = "{0}.tobytes()"


_READERS = {
    access: eval(f"lambda owner, key: {access.value.format('owner', 'key')}", {"MISSING": MISSING})
    for access in Access
}

#: What is read, of the object of which identity, with which key.
Place = tuple[Access, int, Hashable]


class Read(NamedTuple):
    access: Access
    owner: Any
    key: Any
    value: Any

    @property
    def place(self) -> Place:
        return self.access, id(self.owner), self.key

    def repeat(self) -> "Read":
        return perform(self.access, self.owner, self.key)


def perform(access: Access, owner: Any, key: Any = None) -> Read:
    try:
        value = _READERS[access](owner, key)
    except Exception:  # The traced code may not have come this way, and an object may refuse.
        value = MISSING
    return Read(access, owner, key, value)


def is_same(a: Any, b: Any) -> bool:
    """Whether they make the same kernel, which 1 and 1.0 do not, nor 0.0 and -0.0."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    if isinstance(a, float):
        return bool(a.hex() == b.hex())
    return isinstance(a, (*_NUMBERS, frozenset, MethodType, BuiltinMethodType)) and bool(a == b)
