"""Keeps the kernels of recent programs, which all formulas and ops share."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

from tilefold._kernel import Kernel, compile, compile_lazily
from tilefold._native import get_backend_variable
from tilefold.language import PrimFunc

MAX_KERNELS = 512

#: Each makes a holder of prepared calls forget them, and so their kernels.
on_turnover: list[Callable[[], None]] = []


# The runtime keeps what a CUDA graph needs of a kernel that is dropped.
@functools.lru_cache(MAX_KERNELS)
def _compile(
    write: Callable[[Any], PrimFunc | str], spec: Hashable, outputs: range, backend: str
) -> Kernel:
    # Preparing a call again is cheap while its kernel is here.
    if _compile.cache_info().misses % MAX_KERNELS == 0:
        for forget in on_turnover:
            forget()
    program = write(spec)
    if isinstance(program, str):
        return compile_lazily(program, list(outputs))
    return compile(program, list(outputs))


def get_kernel(
    write: Callable[[Any], PrimFunc | str], spec: Hashable, outputs: range = range(0)
) -> Kernel:
    """Return the kernel of the program `write(spec)`, which allocates the arguments `outputs`."""
    return _compile(write, spec, outputs, get_backend_variable())
