"""What a campaign should reach. A count is of the formulas that did."""

from generator.elements import ELEMENTS

from . import steps
from .draft import LAYOUTS, SCALES
from .generate import SHAPES

GOALS = {
    "step": [step.__name__ for step in steps.STEPS],
    "function": list(steps.FUNCTIONS),
    "operator": [*steps.ARITHMETIC, "/", *steps.BITWISE],
    "reduction": list(steps.REDUCTIONS),
    "scan": [*steps.SCANS, "reverse", "exclusive"],
    "product": ["bf16", "f16", "f32", "epilogue"],
    "dims": ["last", "another", "several", "all"],
    "operand": ["earlier value", "broadcast", "captured scalar"],
    "results": ["several", "used again"],
    "type": list(ELEMENTS),
    "rank": ["0", "1", "2", "3", "4"],
    "shape": list(SHAPES),
    "layout": list(LAYOUTS),
    "data": ["-inf", "inf", "nan", *SCALES],
    "strategy": [
        *("elementwise", "persistent", "cluster", "looped", "split", "inner-outer"),
        *("decoupled look-back", "radix select", "merge sort"),
    ],
    "launches": ["none", "one", "several"],
}
