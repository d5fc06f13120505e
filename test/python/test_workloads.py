"""The formulas that `benchmarks.workloads` times are right, at sizes that suit the simulator."""

import numpy as np
import pytest

from arrays import assert_same_bits, random
from benchmarks.workloads import formulas
from benchmarks.workloads.cases import WORKLOADS
from fusions import model
from fusions.check import assert_within, run
from fusions.intervals import Value

each_workload = pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)


def make_input(operand, classes, seed):
    if operand.holds == "normal":
        return np.asarray(random(operand.shape, operand.dtype, seed))
    if operand.holds == "lower triangle":
        return np.tri(*operand.shape, dtype=bool)
    chosen = np.random.default_rng(seed).integers(classes, size=operand.shape)
    if operand.holds == "labels":
        chosen[0] = formulas.IGNORED
    return chosen


@each_workload
def test_it_gives_its_unfused_results_and_repeats_them(workload, backend, monkeypatch):
    shape = workload.small_shape
    operands = enumerate(workload.list_operands(shape))
    inputs = [make_input(operand, shape[-1], seed) for seed, operand in operands]
    results = run(workload.formula, inputs, backend)
    for first, again in zip(results, run(workload.formula, inputs, backend), strict=True):
        assert_same_bits(again, first)

    monkeypatch.setattr(formulas, "ops", model)
    with np.errstate(invalid="ignore"):
        expected = workload.formula.func(*map(Value.of, inputs))
    expected = expected if isinstance(expected, tuple) else [expected]
    for index, (actual, intervals) in enumerate(zip(results, expected, strict=True)):
        assert not intervals.unknown.any()
        assert_within(f"result {index}", actual, intervals.astype(intervals.dtype))


@each_workload
def test_it_is_what_pytorch_computes(workload, torch):
    from benchmarks.reference import WrongResultError, as_tuple
    from benchmarks.workloads.reference import check_values, make_inputs

    inputs = make_inputs(workload, workload.small_shape, "cpu")
    *others, last = as_tuple(workload.formula(*inputs))
    check_values(workload, inputs, [*others, last])
    with pytest.raises(WrongResultError):
        check_values(workload, inputs, [*others, last * 1.03])


@pytest.mark.slow
def test_the_ragged_cases_are_what_pytorch_computes(torch):
    from benchmarks.ragged.cases import CASES
    from benchmarks.ragged.measure import check_on_simulator, check_values
    from benchmarks.reference import WrongResultError

    for name in CASES:
        check_on_simulator(name)
    case, x = CASES["sort of 32"], torch.zeros(2, 32)
    values, positions = case.ours(x)
    with pytest.raises(WrongResultError):
        check_values(case, [x], (values, positions.flip(1)))
