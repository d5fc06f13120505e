"""`with T.If(...)`, `T.Then()` and `T.Else()`: TileLang's other way to write an `if`."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from tilefold.language._arithmetic import to_condition
from tilefold.language._builder import Builder, get_launch_builder
from tilefold.language._choices import Branch
from tilefold.language._diagnostics import error, get_user_frame
from tilefold.language._dtypes import boolean
from tilefold.language._ir import Block
from tilefold.language._rewrite import SCOPE
from tilefold.language._scalars import Expr, Scalar, hold_as


@dataclass
class _OpenIf:
    branch: Branch
    #: Where its next arm must start.
    block: Block
    effect_count: int
    arms: int = 0

    def check_between_arms(self, builder: Builder) -> None:
        if builder.block is not self.block or builder.effect_count != self.effect_count:
            raise error("T.If holds a 'with T.Then()', perhaps a 'with T.Else()', and nothing else")


class _OpenIfs(list[_OpenIf]):
    def __init__(self, _: Builder) -> None:
        super().__init__()


def _get_builder(construct: str) -> Builder:
    """In a plain function, an assignment or a `return` in an arm would happen in any case."""
    if SCOPE not in get_user_frame().f_locals:
        raise error(f"a plain Python function cannot use {construct}; decorate it with @T.macro")
    return get_launch_builder(construct)


def If(condition: Scalar) -> contextlib.AbstractContextManager[None]:  # noqa: N802
    """Python cannot skip the body of a `with`, so both arms are traced, whatever the condition."""
    return _trace_if(_get_builder("T.If"), condition)


@contextlib.contextmanager
def _trace_if(builder: Builder, condition: Scalar) -> Iterator[None]:
    test = Expr(hold_as(to_condition(condition), boolean).term)
    test.is_constant = False
    opened = _OpenIf(Branch(builder, test), builder.block, builder.effect_count)
    builder.get_state(_OpenIfs).append(opened)
    yield
    builder.get_state(_OpenIfs).pop()
    opened.check_between_arms(builder)
    if opened.arms:
        opened.branch.end()


@contextlib.contextmanager
def _trace_arm(builder: Builder, number: int, misplaced: str) -> Iterator[None]:
    opened = builder.get_state(_OpenIfs)[-1:]
    if not opened or opened[0].arms != number:
        raise error(misplaced)
    (current,) = opened
    current.check_between_arms(builder)
    (current.branch.enter_then, current.branch.enter_else)[number]()
    # No other arm may start within this one.
    current.arms = -1
    yield
    current.block, current.effect_count = builder.block, builder.effect_count
    current.arms = number + 1


def Then() -> contextlib.AbstractContextManager[None]:  # noqa: N802
    return _trace_arm(_get_builder("T.Then"), 0, "T.Then must come first in a 'with T.If(...)'")


def Else() -> contextlib.AbstractContextManager[None]:  # noqa: N802
    return _trace_arm(_get_builder("T.Else"), 1, "T.Else must come after the T.Then of a T.If")
