"""Runs a generated formula twice on each back end, and compares it with its intervals."""

import collections
import os
import random
import warnings
from unittest import mock

import numpy as np

from arrays import assert_guards_intact, assert_same_bits, on_backend, to_numpy
from candidates import taking_candidates
from generator.sources import import_function

from .generate import generate

# A report takes as long as compiling does. Only empty and large arrays reach some goals.
_THOROUGH_EVERY, _LARGE_SIZE = 8, 8000
_MOST_FUSIONS = 16


def run(formula, arguments, backend):
    variables = {} if backend == "sim" else {"TILEFOLD_BACKEND": backend}
    with mock.patch.dict(os.environ, variables), on_backend(backend, *arguments) as moved:
        results = formula(*moved)
        return [to_numpy(each) for each in (results if isinstance(results, tuple) else [results])]


def assert_within(name, actual, expected):
    found, wanted = (f"{each.dtype} {each.shape}" for each in (actual, expected))
    assert found == wanted, f"{name} is {found}, not {wanted}"
    if (is_wrong := ~expected.admits(actual)).any():
        at = tuple(np.argwhere(is_wrong)[0].tolist())
        raise AssertionError(
            f"wrong values: {is_wrong.sum()} of {actual.size}, and {name}{list(at)} is "
            f"{actual[at]}, not from {expected.low[at]} to {expected.high[at]}"
        )


def check(case, formula, backend):
    arguments = case.make_arguments()
    results = run(formula, arguments, backend)
    for (name, expected), actual in zip(case.expected.items(), results, strict=True):
        assert_within(f"{name} on {backend}", actual, expected)
    for first, again in zip(results, run(formula, arguments, backend), strict=True):
        assert_same_bits(again, first)
    for given, fresh in zip(arguments, case.make_arguments(), strict=True):
        if isinstance(given, np.ndarray):
            assert_same_bits(given, fresh)
            assert_guards_intact(given)


def _count_launches(case, formula):
    launches = formula.report(*case.make_arguments())["kernels"]
    case.reached.add(("launches", ["none", "one", "several"][min(len(launches), 2)]))
    case.reached.update(("strategy", launch["strategy"]) for launch in launches)


def check_seed(seed, backends):
    """Gives what the seed's formula reached, or raises `AssertionError`."""
    case = generate(seed)
    warnings.filterwarnings("error", ".*one block does the work")
    # The cost model chooses for half of the seeds. Another GPU may lead it to any candidate.
    numbers = random.Random(seed).choices(range(1 << 20), k=_MOST_FUSIONS) if seed % 2 else [-1]
    with import_function(case.source, "formula") as formula, taking_candidates(numbers):
        for backend in dict.fromkeys(["sim", *backends]):
            check(case, formula, backend)
        if seed % _THOROUGH_EVERY == 0 or not 0 < case.arguments["x0"].values.size < _LARGE_SIZE:
            _count_launches(case, formula)
    return collections.Counter(case.reached)
