"""Generated programs give NumPy's results, and the generator notices when they do not."""

import re

import pytest

import tilefold
from generator.campaign import run_campaign
from generator.check import check_seed, run_case
from generator.coverage import GOALS, find_unreached, format_counts
from generator.generate import generate

CHUNKS = 8
CHUNK_SIZE = 800
UNDECLARED = ["misaligned argument", "aliased arguments"]


@pytest.mark.parametrize("first_seed", range(0, CHUNKS * CHUNK_SIZE, CHUNK_SIZE))
@pytest.mark.slow
def test_on_the_simulator(first_seed):
    outcome = run_campaign(check_seed, range(first_seed, first_seed + CHUNK_SIZE))
    print(format_counts(outcome.reached, GOALS))
    outcome.assert_all_pass("generator")
    assert find_unreached(outcome.reached, GOALS) == []


def test_on_the_gpu(gpu_backend):
    run_campaign(check_seed, range(40), [gpu_backend]).assert_all_pass("generator")


def test_a_seed_fixes_its_case():
    for seed in range(20):
        first, second = generate(seed), generate(seed)
        assert first.describe() == second.describe()
        for name, bounds in first.expected.items():
            assert bounds.low.tobytes() == second.expected[name].low.tobytes()


# What to replace in the thread IR, and how the fault shows.
FAULTS = {
    "a dropped barrier": (r"gpu\.barrier", "", "data race"),
    "a wrong shuffle mask": (
        r"(%\S+, %\S+ = gpu\.shuffle +xor %\S+), %\S+,",
        r"%planted = arith.constant 1 : i32\n\1, %planted,",
        "wrong values",
    ),
    "a mask that is off by one": (r"arith\.cmpi ult,", "arith.cmpi ule,", "wrong values"),
    "a store by every replica": (
        r"arith\.cmpi eq(, %\S+, %c0 : index)",
        r"arith.cmpi uge\1",
        "race",
    ),
    "swapped operands after a shuffle": (
        r"(%(shuffleResult\w*), .*\n(?:.*\n){0,8}?.* = arith\.select %\w+), %\2, (%\w+)",
        r"\1, \3, %\2",
        "wrong values",
    ),
    "0 as the identity of max": (r"0xFF800000 : f32", "0.0 : f32", "wrong values"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_a_planted_fault_is_caught(fault):
    pattern, replacement, symptom = FAULTS[fault]

    def is_caught(seed):
        case = generate(seed)
        kernel = tilefold.compile(case.text, backend="sim", arch=case.arch)
        broken, planted = re.subn(pattern, replacement, kernel.get_mlir(), count=1)
        # The thread IR is the program as declared, and no call can adapt it to such arrays.
        if not planted or any(case.reached["feature", each] for each in UNDECLARED):
            return False
        run_case(case, tilefold.compile(kernel.get_mlir()), "sim")
        try:
            run_case(case, tilefold.compile(broken), "sim")
        except (AssertionError, tilefold.SimulationError) as error:
            return symptom in str(error)
        return False

    assert any(map(is_caught, range(CHUNK_SIZE)))
