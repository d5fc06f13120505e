"""Assertions that a kernel checks as it runs."""

from tilefold.language._arithmetic import to_condition
from tilefold.language._builder import get_launch_builder
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import boolean
from tilefold.language._ir import quote
from tilefold.language._scalars import Scalar, hold_as, is_scalar


def device_assert(
    condition: Scalar,
    message: str | None = None,
    no_stack_info: bool = False,
    *,
    msg: str | None = None,
) -> None:
    """Stop the kernel with `message` unless `condition` holds, as CUDA's `assert` does.

    `msg` is TileLang's name for `message`. `no_stack_info` is TileLang's too, and changes nothing:
    a failure always names its file and line.
    """
    builder = get_launch_builder("T.device_assert")
    if not is_scalar(condition):
        raise error(f"T.device_assert takes a scalar as its condition, but found {condition!r}")
    if message is not None and msg is not None:
        raise error("T.device_assert takes 'message' or 'msg', but found both")
    text = next((each for each in (message, msg) if each is not None), "")
    if not isinstance(text, str):
        raise error(f"T.device_assert takes a string as its message, but found {text!r}")
    holds = to_condition(condition)
    if holds is not True:
        # A lone surrogate has no UTF-8.
        literal = quote(text.encode(errors="backslashreplace").decode())
        builder.check("tile.assert ", hold_as(holds, boolean), f", {literal}")
