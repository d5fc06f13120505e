"""Runs kernels that are written in Python on NumPy arrays, whatever the back end."""

import contextlib
import re

import pytest

import tilefold
import tilefold.language as T
from arrays import on_backend, to_numpy


def call(backend, kernel, *arguments, **settings):
    """Calls a prim_func, a `Kernel` or an eager kernel, and gives its outputs as NumPy arrays."""
    if isinstance(kernel, T.PrimFunc):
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


def run(backend, body, x, y, *scalars, threads=64, blocks=1, is_dynamic=False):
    """Runs `body(x, y, *scalars)` as a macro in one launch, and lists what `y` then holds.

    The scalars are up to two run-time `int32`s. If `is_dynamic`, so are both first extents.
    """
    y, macro = y.copy(), T.macro(body)
    m, n = T.dynamic("m, n") if is_dynamic else (len(x), len(y))

    @T.prim_func
    def kernel(
        X: T.Tensor((m, *x.shape[1:]), x.dtype),
        Y: T.Tensor((n, *y.shape[1:]), y.dtype),
        a: T.int32,
        b: T.int32,
    ):
        with T.Kernel(blocks, threads=threads):
            macro(X, Y, *(a, b)[: len(scalars)])

    call(backend, kernel, x, y, *(*scalars, 0, 0)[:2])
    return y.tolist()


each_size = pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])
