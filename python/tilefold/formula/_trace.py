"""The trace in progress: where the user's code is, and what its errors say."""

import contextlib
import contextvars
import functools
import itertools
import math
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType

from tilefold._errors import CompileError
from tilefold.formula._libraries import Library
from tilefold.language._diagnostics import Location, describe
from tilefold.language._dtypes import DType, bfloat16

_LIBRARIES = ("tilefold", "numpy", "torch", "cupy")


@dataclass
class Trace:
    library: Library
    #: The frame that called the formula. A variable of that frame must not hold the trace: the
    #: cycle would keep every caller's arrays alive until the garbage collector runs.
    caller: FrameType
    #: The type of the device on which PyTorch's autocast is on, if it is.
    autocast: str = ""
    #: What it has products take.
    autocast_type: DType = bfloat16
    #: Whether the graph keeps the rules that only its gradient needs.
    is_differentiable: bool = False
    #: The place of the nodes to come, where no user's frame tells it.
    location: Location | None = None
    #: Numbers that no code spells, but that are the same in every trace.
    constants: set[float] = field(default_factory=set)

    def _walk_frames(self) -> Iterator[FrameType]:
        frame: FrameType | None = sys._getframe(2)
        while frame and frame is not self.caller:
            yield frame
            frame = frame.f_back

    def locate(self) -> Location | None:
        """Return the user's line. An op that is called on real arrays has none in its trace."""
        if self.location:
            return self.location
        frame = next(filter(_is_users, self._walk_frames()), None)
        return frame and _locate(frame.f_code.co_filename, frame.f_code, frame.f_lasti)

    def is_literal(self, number: float) -> bool:
        """Whether the running code spells this number, so that it is the same in every trace."""
        is_special = isinstance(number, bool) or number in self.constants
        is_special = is_special or not math.isfinite(number)
        spelled = (each for frame in self._walk_frames() for each in frame.f_code.co_consts)
        return is_special or any(type(each) is type(number) and each == number for each in spelled)


def _is_users(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES


# Code objects from different files can compare equal.
@functools.lru_cache(4096)
def _locate(file: str, code: CodeType, offset: int) -> Location:
    line, _, column, _ = next(itertools.islice(code.co_positions(), offset // 2, None))
    return Location(file, line or code.co_firstlineno, (column or 0) + 1)


_CURRENT: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("trace", default=None)
find_trace = _CURRENT.get


def get_trace() -> Trace:
    if (trace := find_trace()) is None:
        raise TypeError("a traced array has no values, and cannot be used outside its formula")
    return trace


@functools.cache
def _get_located_class(cls: type) -> type[Exception]:
    """What an op raises on real arrays, it also raises in a formula."""
    base = cls if cls.__module__ == "builtins" else ValueError
    return type("CompileError", (CompileError, base), {"__module__": "tilefold"})


def _place_at_users_line(error: Exception) -> Exception:
    """An error that the user's own code raises is left as it is."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not frames[-1].f_globals.get("__name__", "").startswith("tilefold."):
        return error
    where, entry = None, error.__traceback__
    while entry:
        if _is_users(entry.tb_frame):
            code = entry.tb_frame.f_code
            where = _locate(code.co_filename, code, entry.tb_lasti)
        entry = entry.tb_next
    if where is None:
        return error
    cls: type = type(error)
    located = _get_located_class(cls)(describe(str(error), where))
    return located.with_traceback(error.__traceback__)


@contextlib.contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    token = _CURRENT.set(trace)
    try:
        yield
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        raise _place_at_users_line(error) from None
    finally:
        _CURRENT.reset(token)
