"""Generated formulas give their unfused results, and the generator notices when they do not."""

import dataclasses

import pytest

from fusions.check import check, check_seed
from fusions.coverage import GOALS
from fusions.generate import generate
from generator.campaign import run_campaign
from generator.coverage import find_unreached, format_counts
from generator.sources import import_function


@pytest.mark.slow
def test_on_the_simulator():
    outcome = run_campaign(check_seed, range(500))
    print(format_counts(outcome.reached, GOALS))
    outcome.assert_all_pass("fusions")
    assert find_unreached(outcome.reached, GOALS) == []


def test_on_the_gpu(gpu_backend):
    run_campaign(check_seed, range(40), [gpu_backend]).assert_all_pass("fusions")


def test_a_seed_fixes_its_case():
    for seed in range(20):
        first, second = generate(seed), generate(seed)
        assert first.describe() == second.describe()
        for name, intervals in first.expected.items():
            assert intervals.low.tobytes() == second.expected[name].low.tobytes()


# What to replace in a formula.
FAULTS = {
    "an element left out of a sum": ("ops.sum(x0, -1", "ops.sum(x0[..., 1:], -1"),
    "a scan that leaves out its own element": (", exclusive=True", ""),
    "a rounding to 16 bits": ("ops.tanh(x0)", 'ops.tanh(x0).astype("float16").astype(x0.dtype)'),
    "a small error in a norm": ("eps=0.01", "eps=0.0101"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault):
    def is_caught(seed):
        case = generate(seed)
        lines = [line.replace(*FAULTS[fault]) for line in case.lines]
        if lines == case.lines:
            return False
        with import_function(dataclasses.replace(case, lines=lines).source, "formula") as formula:
            try:
                check(case, formula, "sim")
            except AssertionError as error:
                return "wrong values" in str(error)
        return False

    assert any(map(is_caught, range(2000)))
