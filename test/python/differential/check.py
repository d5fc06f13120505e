"""Compiles and runs each variant of a generated kernel, and compares it with plain Python."""

import collections
import itertools
import re
import traceback
import warnings

import numpy as np

import tilefold
from arrays import assert_guards_intact, guarded_copy, on_backend
from generator.sources import import_function

from .generate import generate


def run_variant(case, variant, backend):
    arrays = [guarded_copy(values) for values in case.arrays.values()]
    scalars = [value.item() for value in case.list_scalars(variant)]
    with (
        import_function(case.write(variant), "kernel") as kernel,
        on_backend(backend, *arrays) as moved,
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        tilefold.jit(kernel, backend=backend)(*moved, *scalars)
    for warning in caught:
        assert "run in order" in str(warning.message), f"a warning: {warning.message}"
        case.reached.add(("statement", "T.Parallel that runs in order"))
    for array, actual, expected in zip(case.arrays, arrays, case.expected[variant], strict=True):
        # NaN equals NaN, and zeros of either sign are equal.
        is_wrong = (actual != expected) & ((actual == actual) | (expected == expected))
        if is_wrong.any():
            at = tuple(np.argwhere(is_wrong)[0].tolist())
            raise AssertionError(
                f"wrong values: {is_wrong.sum()} of {actual.size}, "
                f"and {array.name}{list(at)} is {actual[at]}, not {expected[at]}"
            )
        assert_guards_intact(actual)


def _refuses_a_wide_size(case, variant, error):
    """Static sizes do not wrap at 64 bits, so a number past that is refused, even in dead code."""
    found = re.search(r"error: (-?\d+) does not fit in 64 bits", str(error))
    return bool(found) and int(found[1]) in case.compute_static_numbers(variant)


def check_seed(seed, backends):
    """Gives what the seed's kernel reached, or raises `AssertionError`."""
    case = generate(seed)
    for variant, backend in itertools.product(case.expected, dict.fromkeys(["sim", *backends])):
        try:
            run_variant(case, variant, backend)
        except (AssertionError, tilefold.CompileError, tilefold.SimulationError) as error:
            if _refuses_a_wide_size(case, variant, error):
                continue
            raise AssertionError(f"{variant} on {backend}: {error}") from error
        except Exception as error:
            raise AssertionError(f"{variant} on {backend}: {traceback.format_exc()}") from error
    return collections.Counter(case.reached)
