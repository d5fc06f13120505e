"""What a campaign should reach, and how often it did."""

import collections
import itertools
import textwrap

from .elements import ELEMENTS
from .gemm_steps import POLICIES
from .reducing_steps import KINDS
from .scene import SCOPES

_SCOPE_PAIRS = [f"{source} to {dest}" for source, dest in itertools.product(SCOPES, SCOPES)]
_LEVELS = ["registers", "lanes", "warps"]

GOALS = {
    "kind": list(KINDS),
    "type": list(ELEMENTS),
    "rank": ["1", "2", "3", "4"],
    "scopes of a reduce": _SCOPE_PAIRS,
    "scopes of a scan": _SCOPE_PAIRS,
    "scope of an accumulator": list(SCOPES),
    "digit level": _LEVELS,
    "gemm": [
        *POLICIES,
        *("transpose_a", "transpose_b", "clear", "chain"),
        *(f"{scope} operand" for scope in SCOPES),
    ],
    "pipeline": ["gemm", "chain", "any step", "pad", "last tile kept", "source written"],
    "Hopper": ["tile.wgmma", "tile.tensor_load", "tile.tensor_store"],
    "outside a launch": ["reduce", "scan", "reduce across blocks", "scan across blocks"],
    "feature": [
        *("accumulator", "correction", "fast_div", "nan_propagate", "clear = false"),
        *("several dims", "negative dim", "kept dims", "nothing", "long source"),
        *("exclusive", "reverse", "carry_in", "carry_out", "scan in place", "scan in tiles"),
        *("reduce_begin", "reductions side by side", "chain", "loop", "if", "several blocks"),
        *(f"slice of {scope}" for scope in SCOPES),
        *("dynamic extent", "strided argument", "misaligned argument", "pad"),
        *("fragment's layout", "loop's layout", "dynamic loop", "serial loop in parallel"),
        *("broadcast", "transpose", "irregular index", "divergent if", "thread-level code"),
        *("slice of a result", "view past the end", "index from data", "sm_80"),
        *("accumulate in an outer loop", "accumulate in an inner loop", "accumulate by threads"),
        *("several into one accumulator", "reshape", "warp_reduce", "atomic"),
        *("while", "aliased arguments", "keep_state", "at"),
    ],
}


def count_levels(report):
    """The levels of the digits that a program's reductions cross."""
    return collections.Counter(
        ("digit level", level)
        for kernel in report["kernels"]
        for record in kernel["reductions"]
        if record["part"] == 0
        for level in {stage["level"] for stage in record["stages"] or []}
    )


def find_unreached(reached, goals):
    return [(group, name) for group in goals for name in goals[group] if not reached[group, name]]


def format_counts(reached, goals):
    def format_group(group):
        # Lines break between entries only.
        entries = [f"{name}: {reached[group, name]},".replace(" ", "\0") for name in goals[group]]
        lines = textwrap.wrap(" ".join(entries).rstrip(","), 96, break_on_hyphens=False)
        return "\n  ".join([group, *lines]).replace("\0", " ")

    return "\n".join(map(format_group, goals))
