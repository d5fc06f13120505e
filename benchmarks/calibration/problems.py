"""The formulas and shapes that the cost model is fitted on. Nothing here needs a GPU."""

import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks import cases
from benchmarks.workloads import formulas
from benchmarks.workloads.cases import WORKLOADS, Operand, Shape, Workload
from tilefold import ops

Array = Any

#: The seeds of `benchmarks.cases.draw_cases`. Figures are reported for others.
SEEDS = (0, 1, 20261231)
_WIDTHS = (64, 320, 1024, 1536, 2560, 4096, 5120, 8192, 16384)
_CLASSES = (1000, 8192, 32000, 50257, 262144)
# The shapes that models really have count for more than those that are drawn.
_USUAL_WEIGHT = 4
_SMALL_SHAPES = ((4, 4096), (128, 1024), (1024, 768), (2, 131072), (32, 32000), (16384, 64))


class Problem(NamedTuple):
    name: str
    function: Callable[..., Any]
    operands: list[Operand]
    #: Whether every schedule must give the same bits.
    is_invariant: bool = False
    #: How much it counts in a fit.
    weight: float = 1

    @property
    def shape(self) -> Shape:
        return max((operand.shape for operand in self.operands), key=math.prod)


def _name(formula: str, shape: Shape) -> str:
    return f"{formula} {'x'.join(map(str, shape))}"


def _from_case(case: cases.Case) -> Problem:
    op, is_norm = getattr(ops, case.op), case.op in cases.NORMS
    operands = [Operand(case.shape, case.dtype)]
    operands += [Operand((case.length,), case.dtype)] * (is_norm + (case.op == "layer_norm"))
    function = op if is_norm else lambda x: op(x, case.dim)
    return Problem(str(case), lambda *arrays: function(*arrays), operands, case.dim == -1)


def _from_workload(workload: Workload, shape: Shape) -> Problem:
    formula = workload.formula
    return Problem(_name(formula.__name__, shape), formula.func, workload.list_operands(shape))


def _batch_norm_backward(dy: Array, x: Array, mean: Array, scale: Array) -> Any:
    g, centred = ops.where(x > mean, dy, 0).astype("float32"), x - mean
    total, moment = ops.sum(g, 0), ops.sum(g * centred, 0)
    return ((g - (total + centred * moment * scale) / 1000) * scale).astype(x.dtype), total, moment


def _bias_backward(dy: Array, x: Array, mean: Array, scale: Array) -> Any:
    gate = ops.sigmoid(x * scale + mean)
    dx = (dy * gate * (1 + x * (1 - gate))).astype(x.dtype)
    return dx, ops.sum(dx, 0)


def _softmax_backward(dy: Array, x: Array, mean: Array, scale: Array) -> Any:
    return x * (dy - ops.sum(dy * x, -1, keepdim=True))


def _recurrence(dy: Array, x: Array, mean: Array, scale: Array) -> Any:
    return ops.linear_recurrence(ops.sigmoid(dy), x, 0)


def _list_other_shapes(workload: Workload, generator: random.Random) -> list[Shape]:
    if len(workload.shape) != 2 or workload.formula is formulas.swiglu_quantize:
        return []
    count = 7 if workload.name.endswith("norm_backward") else 2
    widths = generator.sample(_CLASSES if workload.shape[-1] > 50_000 else _WIDTHS, count)
    return [(math.ceil(generator.uniform(8e6, 64e6) / width), width) for width in widths]


def list_problems() -> list[Problem]:
    generator = random.Random(0)
    drawn = [case for seed in SEEDS for case in cases.draw_cases(seed)]
    small = [
        cases.Case("small", op, "bfloat16", shape, dim)
        for shape in _SMALL_SHAPES
        for op, dim in (("sum", -1), ("sum", 0), ("softmax", -1), ("cumsum", -1))
    ]
    found = [_from_case(case) for case in (*drawn, *small)]
    for workload in WORKLOADS:
        for shape in _list_other_shapes(workload, generator):
            found.append(_from_workload(workload, shape))
    for function in (_batch_norm_backward, _bias_backward, _softmax_backward, _recurrence):
        for shape in ((802816, 64), (200704, 128), (50176, 256), (12544, 512), (16384, 3072)):
            operands = [Operand(shape)] * 2 + [Operand(shape[1:], "float32")] * 2
            found.append(Problem(_name(function.__name__[1:], shape), function, operands))
    usual = [_from_case(case) for case in cases.get_standard_cases()]
    usual += [_from_workload(workload, workload.shape) for workload in WORKLOADS]
    found += [problem._replace(weight=_USUAL_WEIGHT) for problem in usual]
    return list({problem.name: problem for problem in found}.values())
