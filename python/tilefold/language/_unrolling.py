"""The loops that Python runs while it traces, and the limit on their trips."""

from dataclasses import dataclass

from tilefold.language._builder import Builder
from tilefold.language._diagnostics import error
from tilefold.language._ir import Block

_MOST_TRIPS = 2**16


@dataclass(eq=False)
class PythonLoop:
    outside: Block
    #: Its length, or else its trips so far.
    trips: int


class Unrolling:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        #: Those that are running, the outermost first.
        self.loops: list[PythonLoop] = []

    def check(self, length: int) -> None:
        """Refuse a loop that would be traced too often, before it starts."""
        for loop in self.loops:
            length *= max(loop.trips, 1)
        if length > _MOST_TRIPS:
            raise error(
                f"loops that run at compile time take at most {_MOST_TRIPS} trips, "
                "counting those around them; use T.serial"
            )

    def enter(self, length: int = 0) -> PythonLoop:
        self.check(length)
        self.loops.append(PythonLoop(self._builder.block, length))
        return self.loops[-1]

    def count_trip(self, loop: PythonLoop) -> None:
        """For a loop whose length is not known, and which may never end."""
        loop.trips += 1
        if loop.trips > _MOST_TRIPS:
            raise error(
                f"this loop runs at compile time, and has not ended after {_MOST_TRIPS} trips; "
                "for one that the kernel runs, keep what it tests in a T.alloc_var"
            )

    def leave(self, loop: PythonLoop) -> None:
        if loop in self.loops:
            del self.loops[self.loops.index(loop) :]

    def is_innermost(self, body: Block) -> bool:
        """Whether a loop that Python runs lies in that of the kernel."""
        return any(loop.outside.is_inside(body) for loop in self.loops)
