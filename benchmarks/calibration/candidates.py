"""Lists a problem's candidate schedules, and compiles it with any of them."""

import functools
import json
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

import tilefold
from benchmarks.calibration.problems import Problem
from benchmarks.workloads.reference import make_operands
from tilefold._kernel import Kernel, compile_lazily
from tilefold.formula import _plan
from tilefold.formula._kernels import get_kernel

_REMARK = "remark: candidates: "

#: As the compiler describes it: the "schedule", its "cost", and the counts of three "calls".
Candidate = dict[str, Any]


def _compile_forced(
    numbers: Sequence[int], write: Callable[[Any], str], spec: Any, outputs: range
) -> Kernel:
    listed = ": " + ", ".join(map(str, numbers)) if numbers else ""
    text = f"module attributes {{tile.candidates = array<i64{listed}>}} {{ {write(spec)} }}"
    # A remark comes only from a new kernel.
    return get_kernel(str, text, outputs) if numbers else compile_lazily(text, list(outputs))


def force(problem: Problem, numbers: Sequence[int]) -> Any:
    """Have fusions take those candidates from now on, and give the problem's formula."""
    vars(_plan)["get_kernel"] = functools.partial(_compile_forced, numbers)
    return tilefold.fuse(lambda *arrays: problem.function(*arrays))


def list_candidates(problem: Problem) -> list[list[Candidate]]:
    """Those of each of its fusions."""
    layouts = make_operands(problem.operands, problem.shape, "meta")
    arrays = [torch.empty_like(layout, device="cpu") for layout in layouts]
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always")
        force(problem, []).report(*arrays)
    lines = [line for remark in remarks for line in str(remark.message).splitlines()]
    return [json.loads(line.partition(_REMARK)[2]) for line in lines if _REMARK in line]
