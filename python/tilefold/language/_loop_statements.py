"""A `for` or a `while` of a rewritten function, which either Python or the kernel runs."""

from collections.abc import Iterable, Iterator, Sized
from typing import Any

from tilefold.language._arithmetic import to_condition
from tilefold.language._builder import Builder, get_launch_builder
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import boolean
from tilefold.language._launch import ThreadBinding
from tilefold.language._loops import Loop, WhileLoop
from tilefold.language._scalars import Operand, make_constant
from tilefold.language._unrolling import PythonLoop, Unrolling


class LoopStatement:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._outside = builder, builder.block
        self._unrolling = builder.get_state(Unrolling)
        self._loop: Loop | None = None
        self._python_loop: PythonLoop | None = None

    def iterate(self, iterable: Iterable[Any]) -> Iterator[Any]:
        if isinstance(iterable, Operand) and not isinstance(iterable, ThreadBinding):
            raise error("cannot iterate over a scalar; use T.serial(n) or T.Parallel(n)")
        if isinstance(iterable, Sized):
            if self._builder.get_enclosing("launch"):
                length = len(iterable[: 2**62] if isinstance(iterable, range) else iterable)
                self._python_loop = self._unrolling.enter(length)
            yield from iterable
            return
        for item in iterable:
            if self._builder.block is self._outside:
                self._count_trip()
            elif isinstance(iterable, enumerate | zip):
                raise error("enumerate and zip run at compile time, so they cannot take this loop")
            else:
                self._loop = self._builder.block.owner
            yield item

    def _count_trip(self) -> None:
        self._python_loop = self._python_loop or self._unrolling.enter()
        self._unrolling.count_trip(self._python_loop)

    def begin_test(self) -> bool:
        if self._loop:
            self._loop.end()
            return False
        self._test = self._builder.open("loop")
        return True

    def end_test(self, test: Any, is_endless: bool) -> bool:
        builder, condition = self._builder, to_condition(test)
        if is_endless and builder.get_enclosing("launch"):
            condition = make_constant(True, boolean)
        if isinstance(condition, bool):
            builder.close(self._test)
            builder.dissolve(self._test, "inlined")
            self._count_trip()
            return condition
        get_launch_builder("a run-time 'while'")
        self.finish()
        self._loop = WhileLoop(builder, self._test, condition.term)
        return True

    def jump(self, is_break: bool) -> bool:
        """Return whether Python itself should jump."""
        if self._loop:
            self._loop.jump(is_break)
            return False
        if self._builder.block is not self._outside:
            raise error(
                "this loop runs at compile time, so a run-time condition cannot leave it; "
                "loop over T.serial or range"
            )
        return True

    def enter_else(self) -> None:
        if self._loop:
            raise unsupported("'else' on a run-time loop")
        self.finish()

    def finish(self) -> None:
        if self._python_loop:
            self._unrolling.leave(self._python_loop)
