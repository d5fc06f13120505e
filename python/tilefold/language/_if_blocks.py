"""`with T.If(...)`, `T.Then()` and `T.Else()`: a branch that a plain function can write."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from tilefold.language._arithmetic import to_condition
from tilefold.language._builder import Builder, get_launch_builder
from tilefold.language._choices import Branch
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import boolean
from tilefold.language._ir import Block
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


@contextlib.contextmanager
def If(condition: Scalar) -> Iterator[None]:  # noqa: N802
    """Python cannot skip the body of a `with`, so both arms are traced, whatever the condition."""
    builder = get_launch_builder("T.If")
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
def _trace_arm(construct: str, place: str, number: int) -> Iterator[None]:
    builder = get_launch_builder(construct)
    opened = builder.get_state(_OpenIfs)[-1:]
    if not opened or opened[0].arms != number:
        raise error(f"{construct} must come {place}")
    (current,) = opened
    current.check_between_arms(builder)
    (current.branch.enter_then, current.branch.enter_else)[number]()
    # No other arm may start within this one.
    current.arms = -1
    yield
    current.block, current.effect_count = builder.block, builder.effect_count
    current.arms = number + 1


def Then() -> contextlib.AbstractContextManager[None]:  # noqa: N802
    return _trace_arm("T.Then", "first in a 'with T.If(...)'", 0)


def Else() -> contextlib.AbstractContextManager[None]:  # noqa: N802
    return _trace_arm("T.Else", "after the 'with T.Then()' of a T.If", 1)
