"""What a campaign should reach. A count is of the kernels that did."""

from . import expressions, statements, tiles
from .case import SIZE_STYLES
from .draft import FLOATS, INTEGERS

_PLACES = ["from the end", "before the start", "past the end"]

GOALS = {
    "variant": [*(f"{style} sizes" for style in SIZE_STYLES), "explicit unrolling", "constants"],
    "type": [*INTEGERS, *FLOATS, "bool"],
    "scope": ["shared", "fragment", "local"],
    "buffer": ["safe value", "T.reshape", "several blocks"],
    "statement": [
        *statements.STATEMENTS,
        *("break", "continue", "annotated assignment", "annotated parameter", "named subscript"),
        *("T.Ref of an element", "T.Ref of a variable", "nested T.Parallel"),
        "T.Parallel that runs in order",
    ],
    "loop": list(statements.LOOPS),
    "variable": list(statements.HOLDERS),
    "update": list(statements.UPDATES),
    "group": list(statements.GROUPS),
    "threads": list(statements.THREADS),
    "subscript": [*expressions.SUBSCRIPTS, "any integer", "unsigned"],
    "integer": list(expressions.INTEGER_FORMS),
    "float": list(expressions.FLOAT_FORMS),
    "condition": list(expressions.CONDITION_FORMS),
    "expression": [".shape", "typed constant", "atomic", "assignment in an operand"],
    "slice": list(tiles.SLICES),
    "copy": [*tiles.COPIES, "pad"],
    "tile": ["reduction of rows or columns", "scan in place", "scan with the default dim"],
    "at run time": [
        *(f"{what} {where}" for what in ("an index", "a bound") for where in _PLACES),
        "an effect that is not chosen",
    ],
}
