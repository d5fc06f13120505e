"""Runs kernels that are written in Python on NumPy arrays, whatever the back end."""

import contextlib
import re

import pytest

import tilefold
from arrays import on_backend, to_numpy


def call(backend, kernel, *arguments, **settings):
    """Calls a prim_func, a `Kernel` or an eager kernel, and gives its outputs as NumPy arrays."""
    if isinstance(kernel, tilefold.language.PrimFunc):
        kernel = tilefold.compile(kernel, backend=backend)
    elif isinstance(kernel, tilefold.JitFunction):
        kernel = tilefold.jit(kernel.func, **kernel.options, backend=backend)
    with on_backend(backend, *arguments) as moved:
        results = kernel(*moved, **settings)
        if isinstance(results, list):
            return [to_numpy(result) for result in results]
        return None if results is None else to_numpy(results)


@contextlib.contextmanager
def refused(message):
    """Expects a `CompileError` that points at, and quotes, the line that ends in `# here`."""
    with pytest.raises(tilefold.CompileError, match=re.escape(message)) as caught:
        yield
    heading, source = str(caught.value).splitlines()[:2]
    assert re.match(r".*test_\w+\.py:\d+:\d+: error: ", heading)
    assert source.endswith("# here"), caught.value
