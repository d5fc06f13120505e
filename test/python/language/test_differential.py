"""Generated kernels compute what plain Python does, however they are written."""

import functools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilefold
from differential.case import SIZE_STYLES, Case, Variant
from differential.check import check_seed, run_variant
from differential.coverage import GOALS
from differential.generate import generate
from differential.model.rewrite import run
from generator.campaign import run_campaign
from generator.coverage import find_unreached, format_counts
from tilefold.language import _choices, _lowering, _scalars

SEEDS = 300


@pytest.mark.slow
def test_on_the_simulator():
    outcome = run_campaign(check_seed, range(SEEDS))
    print(format_counts(outcome.reached, GOALS))
    outcome.assert_all_pass("differential")
    assert find_unreached(outcome.reached, GOALS) == []


def test_on_the_gpu(gpu_backend):
    run_campaign(check_seed, range(20), [gpu_backend]).assert_all_pass("differential")


def test_a_seed_fixes_its_kernel():
    """Even in another process, which orders its sets differently."""
    command = [sys.executable, "-m", "differential", "--show", "7"]
    shown = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert shown == generate(7).describe()


def test_the_model_imports_nothing_of_the_compiler():
    code = "import sys, differential.model.rewrite; assert 'tilefold' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x[-1 - i]", 8),
        ("x[i - 1]", 0),
        ("x[-1 + i]", 0),
        ("x[2 - 3]", 0),
        ("x[-T.int8(2)]", 4),
        ("T.max(T.int32(60000) * 40503, i)", 0),
        ("(i + 60000) * 40503", 2430180000),
        ('T.cast(i + 130, "int8") + 128', 2),
        ("T.ceildiv(T.int32(2000000000), 268435456)", 8),
        ("T.float32(1.0) // 0.1", 9),
        ("T.float8_e4m3fn(T.float8_e4m3fn(32) * 32)", 448),
        ("T.uint8(200) + T.uint8(100) if i == 0 else i", 44),
        ("x.shape[0] or 1", 4),
        ("x.shape[0] > 1 and 7", 7),
        ("x[x.shape[0] - 4 or -1]", 8),
        ("i + 2 or 7", 1),
        ("(i > 0 and T.atomic_add(x[0], 5, return_prev=True)) + x[0]", 1),
    ],
)
def test_the_model_gives_the_values_of_the_manual(expression, expected):
    source = f"def kernel(x, y):\n with T.Kernel(1, threads=1) as i:\n  y[0] = {expression}"
    y = np.full(1, -1, np.int64)
    run(source, {}, [np.int32([1, 2, 4, 8]), y])
    assert y[0] == expected


def test_variants_that_share_a_prediction_mean_the_same():
    for case in map(generate, range(20)):
        first, expected = next(iter(case.expected.items()))
        other = Variant(first.threads, SIZE_STYLES[1], is_explicit=True, has_constants=True)
        for a, b in zip(case.predict(other), expected, strict=True):
            assert a.tobytes() == b.tobytes()


def run_both_arms(builder, condition, *operands, trace_arms=_choices._trace_arms):
    values = [operand() for operand in operands]
    return trace_arms(builder, condition, *(lambda value=value: value for value in values))


def get_own_safe_value(array, builder):
    return array._get_safe_values(builder).read(builder.block)


# What a kernel must have to meet the fault, and the faulty twin of one function of the tracer.
FAULTS = {
    "x[i - 1] counts from the end under explicit unrolling": (
        r"explicit=True[\s\S]*i\d+ - \d\]",
        "_buffers.is_written_negative",
        lambda value: value < 0 if isinstance(value, int) else value.is_negated,
    ),
    "x[-k] lies before the start": (r"-k\d+\]", "_scalars.derive_negation", lambda *_: False),
    "an annotated assignment does not convert": (
        r"a\d+: T\.",
        "_scope.Scope.annotate",
        staticmethod(lambda value, get_annotation: value),
    ),
    "an operand that is not chosen has its effects": (
        "return_prev",
        "_choices._trace_arms",
        run_both_arms,
    ),
    "a pad passes through the source's type": (
        "pad=",
        "_copies._Copy._narrow",
        lambda copy, pad: _scalars.hold_as(pad, copy._source.dtype),
    ),
    "a reshape loses the safe value": (
        r"safe_value\(\{x1.*\n(.*\n)?.*reshape",
        "_memory.Array.get_safe_value",
        get_own_safe_value,
    ),
    "a scan of a row only copies": (r"T\.cum", "_reductions.skip_points", lambda _, dims: dims),
    "a float's // rounds the quotient first": (
        r"// (T\.\w+\()?0\.1",
        "_lowering._floor_float_quotient",
        lambda x, y: _lowering.apply("math.floor", _lowering.divide(x, y)),
    ),
    "a copy overwrites its own source": (
        r"(\w+)\[.*:.*\] = \1\[",
        "_copies.Transfer.may_overlap",
        lambda transfer: False,
    ),
    "an update of a shared element is left as a race": (
        r"Parallel[\s\S]*\[\w+\[.*\] [-+]=",
        "_races.RaceRemover._settle",
        lambda remover, accesses: None,
    ),
}
generate_once = functools.cache(generate)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_a_planted_fault_is_caught(fault):
    pattern, name, faulty = FAULTS[fault]

    def is_caught(case, variant):
        if not re.search(pattern, case.write(variant)):
            return False
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(f"tilefold.language.{name}", faulty)
            try:
                run_variant(case, variant, "sim")
                return False
            except (AssertionError, tilefold.SimulationError) as error:
                symptom = str(error)
        run_variant(case, variant, "sim")
        return "wrong values" in symptom or "data race" in symptom

    cases = map(generate_once, range(SEEDS))
    assert any(is_caught(case, variant) for case in cases for variant in case.expected)


def test_only_the_exact_value_of_a_static_size_may_be_too_wide():
    case = Case({"m": 2, "n": 6}, blocks=1, body=["a = n << 63"])
    assert 6 << 63 in case.compute_static_numbers(Variant(32, "const"))
    assert 5 << 63 not in case.compute_static_numbers(Variant(32, "const"))
    assert 6 << 63 not in case.compute_static_numbers(Variant(32, "dynamic"))
