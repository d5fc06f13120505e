"""Compiles fusions with other schedules than the cost model's choice."""

import contextlib
from unittest import mock

from tilefold.formula import _kernels, _plan


def with_candidates(text, numbers):
    """Fusion n of the program takes candidate `numbers[n]`, modulo their count."""
    listed = ", ".join(map(str, numbers))
    return f"module attributes {{tile.candidates = array<i64: {listed}>}} {{ {text} }}"


@contextlib.contextmanager
def taking_candidates(numbers):
    """The same, for the formulas that are traced meanwhile."""

    def get_kernel(write, text, outputs):
        return _kernels.get_kernel(write, with_candidates(text, numbers), outputs)

    with mock.patch.object(_plan, "get_kernel", get_kernel):
        yield
