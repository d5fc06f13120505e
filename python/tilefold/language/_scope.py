"""What the statements of a rewritten function do: one `Scope` serves one call."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tilefold.language import _arithmetic
from tilefold.language._buffers import Buffer, Ref, Region, give_name
from tilefold.language._builder import Builder, get_builder, get_launch_builder
from tilefold.language._casts import make_constant, to_condition
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import boolean
from tilefold.language._expr import Expr, Operand
from tilefold.language._ir import Block, Op, Part, quote
from tilefold.language._loops import Loop, WhileLoop, serial
from tilefold.language._signature import Undeclared

_HINT = "to carry a value out of a loop or a branch, or between iterations, use T.alloc_var"


def _get_region(block: Block) -> Block:
    """The innermost block that may run other than once. A launch's body is not one."""
    return next(each for each in block.walk_outwards() if each.kind != "launch")


@dataclass
class _Binding:
    value: Any
    block: Block
    line: int = 0
    last_reader: Block | None = None


class Scope:
    def __init__(self) -> None:
        self._builder = get_builder("a macro")
        self._region = _get_region(self._builder.block)
        #: A name's assignments that may still matter, oldest first. Python knows only the last,
        #: which is wrong if it was traced under a condition that need not hold here.
        self._bindings: dict[str | None, list[_Binding]] = {}

    # Names

    def look_up(self, name: str | None, value: Any) -> Any:
        bindings = self._bindings.get(name)
        if not bindings or bindings[-1].value is not value:
            return value
        block = self._builder.block
        reaching = [each for each in bindings if not _is_in_other_arm(each.block, block)]
        if not reaching:
            raise error(f"'{name}' is only assigned in the other arm of this 'if'")
        last = reaching[-1]
        if not last.block.is_open and any(each.value is not last.value for each in reaching):
            raise error(
                f"'{name}' is assigned on line {last.line}, in a run-time loop or branch that this "
                f"line is not in; {_HINT}"
            )
        last.last_reader = block
        return last.value

    def read(self, name: str | None, value: Any) -> Any:
        value = self.look_up(name, value)
        return value.read() if isinstance(value, Ref) else value

    def introduce(self, name: str, value: Any) -> Any:
        """Bind a name, even if it was that of a variable."""
        block = _get_region(self._builder.block)
        bindings = self._bindings.setdefault(name, [])
        while bindings and bindings[-1].block.is_inside(block):
            bindings.pop()
        bindings.append(_Binding(value, block, self._builder.locate().line))
        give_name(value, name)
        return value

    def bind(self, name: str, value: Any, get_outer: Callable[[], Any] | None = None) -> Any:
        visible = [each for each in self._bindings.get(name, ()) if each.block.is_open]
        old = visible[-1].value if visible else _try_to_get(get_outer)
        if isinstance(old, Ref) and name != "_" and not isinstance(value, Ref | Buffer | Region):
            if self._builder.find(old.buffer):
                old.write(value)
                return self._bindings[name][-1].value if visible else old
        elif visible and old is not value:
            self._check_not_carried(name, visible[-1])
        return self.introduce(name, value)

    def _check_not_carried(self, name: str, old: _Binding) -> None:
        for block in self._builder.block.walk_outwards():
            if block is old.block:
                return
            if block.kind == "loop" and old.last_reader and old.last_reader.is_inside(block):
                raise error(
                    f"'{name}' is read and then assigned in a run-time loop, but each iteration "
                    f"would read the value from line {old.line}; {_HINT}"
                )

    def declare(self, name: str, value: Any, annotation: object) -> Any:
        """Give a parameter of an eager kernel its type. Other annotations mean nothing."""
        signature = self._builder.signature
        if not isinstance(value, Undeclared) or signature is None:
            return value
        return self.introduce(name, signature.declare(self._builder, value.name, annotation))

    def leave(self, value: Any) -> Any:
        if _get_region(self._builder.block) is not self._region:
            raise unsupported(f"'return' in a run-time loop or branch; {_HINT}")
        return value

    # Conditions

    def branch(self, test: Any) -> "_Branch":
        return _Branch(self._builder, to_condition(test))

    def choose(self, test: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        condition = to_condition(test)
        if isinstance(condition, bool):
            return then() if condition else otherwise()
        return _arithmetic.if_then_else(condition, *map(self._speculate, (then, otherwise)))

    def connect(self, is_and: bool, value: Any, *others: Callable[[], Any]) -> Any:
        for other in others:
            condition = to_condition(value)
            if not isinstance(condition, bool):
                join = _arithmetic.logical_and if is_and else _arithmetic.logical_or
                value = join(condition, self._speculate(other))
            elif condition == is_and:
                value = other()
            else:
                break
        return value

    def compare(
        self, left: Any, *links: tuple[Callable[[Any, Any], Any], Callable[[], Any]]
    ) -> Any:
        (test, get_right), *others = links
        right = get_right()
        rest = [lambda: self.compare(right, *others)] if others else []
        return self.connect(True, test(left, right), *rest)

    negate = staticmethod(_arithmetic.logical_not)

    def _speculate(self, operand: Callable[[], Any]) -> Any:
        """Compute an operand that Python might skip. Reads are safe, even outside a buffer."""
        effects = self._builder.effect_count
        value = operand()
        if self._builder.effect_count != effects:
            raise error("this operand has effects that a run-time condition should skip; use 'if'")
        return value

    def check(self, test: Any, get_message: Callable[[], Any]) -> None:
        condition = to_condition(test)
        if condition is False:
            raise AssertionError(get_message())
        if condition is True:
            return
        if self._builder.block is not self._builder.root or self._builder.signature is None:
            raise unsupported("a run-time 'assert' in T.Kernel; before it, one checks each call")
        self._builder.perform("cf.assert ", condition, f", {quote(str(get_message()))}")

    @staticmethod
    def adapt(function: Any) -> Any:
        """Return what a built-in function means in a kernel."""
        if function is range:
            builder = get_builder("a loop")
            return serial if builder.get_enclosing("launch") else range
        if function is min or function is max:
            return functools.partial(_take_extremum, function)
        return function

    def loop(self) -> "_LoopStatement":
        return _LoopStatement(self._builder)


def _try_to_get(get: Callable[[], Any] | None) -> Any:
    try:
        return get() if get else None
    except NameError:
        return None


def _is_in_other_arm(block: Block, reader: Block) -> bool:
    return not block.is_open and any(
        each.kind == "branch" and each.owner and block.is_inside(each.owner)
        for each in reader.walk_outwards()
    )


def _take_extremum(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    values = list(arguments[0]) if len(arguments) == 1 else list(arguments)
    if options or not any(isinstance(value, Operand) for value in values):
        return function(values, **options)
    return functools.reduce(_arithmetic.minimum if function is min else _arithmetic.maximum, values)


class _Branch:
    """An `if`. A condition that is known picks one arm; otherwise both are traced."""

    def __init__(self, builder: Builder, condition: Expr | bool) -> None:
        self._builder, self._condition = builder, condition
        self._arms: list[Block] = []
        if not isinstance(condition, bool):
            if builder.signature and not builder.signature.probes:
                get_launch_builder("a run-time 'if'")
            self._location = builder.locate()
            self._parts: list[Part] = builder.resolve("scf.if ", condition, " ")

    def enter_then(self) -> bool:
        if isinstance(self._condition, bool):
            return self._condition
        self._arms.append(self._builder.open("branch"))
        return True

    def enter_else(self) -> bool:
        if isinstance(self._condition, bool):
            return not self._condition
        self._builder.close(self._arms[0])
        self._arms.append(self._builder.open("branch", self._arms[0]))
        return True

    def end(self) -> None:
        if self._arms:
            self._builder.close(self._arms[-1])
            arms: list[Part] = [part for arm in self._arms for part in (" else ", arm)]
            self._builder.append(Op(self._parts + arms[1:], self._location))


class _LoopStatement:
    """A `for` or a `while`, which either Python or the kernel runs."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._outside = builder.block
        self._loop: Loop | None = None

    def iterate(self, iterable: Iterable[Any]) -> Iterator[Any]:
        if isinstance(iterable, Operand):
            raise error("cannot iterate over a scalar; use T.serial(n) or T.Parallel(n)")
        if isinstance(iterable, range) and self._builder.get_enclosing("launch"):
            with self._builder.unrolling(iterable):
                yield from iterable
            return
        for item in iterable:
            if self._builder.block is not self._outside:
                if isinstance(iterable, enumerate | zip):
                    raise error(
                        "enumerate and zip run at compile time, so they cannot take this loop"
                    )
                self._loop = self._builder.block.owner
            yield item

    def begin_test(self) -> bool:
        if self._loop:
            self._loop.end()
            return False
        self._test = self._builder.open("loop")
        return True

    def end_test(self, test: Any, is_endless: bool) -> bool:
        builder = self._builder
        condition = to_condition(test)
        if is_endless and builder.get_enclosing("launch"):
            condition = make_constant(True, boolean)
        if isinstance(condition, bool):
            builder.dissolve(self._test)
            return condition
        get_launch_builder("a run-time 'while'")
        value = builder.use(condition)
        builder.close(self._test)
        self._loop = WhileLoop(builder, self._test, value)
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
