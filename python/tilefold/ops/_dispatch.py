"""Finds what to run for a call. All checks and choices are made once for each signature."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

from tilefold._kernel import Kernel, compile
from tilefold._native import get_backend_variable
from tilefold._torch import call_outside_graph, is_dynamo_tracing
from tilefold.language import PrimFunc
from tilefold.ops._libraries import ArrayType, Signature, get_library

#: An array of NumPy, PyTorch or CuPy.
Array: TypeAlias = Any
#: Runs an op on arrays of the types that it was prepared for.
Call: TypeAlias = Callable[..., Any]
#: Makes a `Call` from an `ArrayType` for each array, and then the op's options.
Prepare: TypeAlias = Callable[..., Call]

_MAX_SIGNATURES = 4096
_MAX_KERNELS = 512


# Typed, so that an accepted `dim=1` does not let `dim=True` through.
@functools.lru_cache(_MAX_SIGNATURES, typed=True)
def _find_call(
    prepare: Prepare, backend: str, signatures: tuple[Signature | None, ...], *options: Hashable
) -> Call:
    types = [signature and ArrayType.from_signature(signature) for signature in signatures]
    libraries = sorted({each.library.name for each in types if each})
    if len(libraries) > 1:
        raise TypeError(f"expected arrays of one library, found {' and '.join(libraries)}")
    return prepare(*types, *options)


def dispatch(prepare: Prepare, x: Any, *options: Any) -> Any:
    """Run an op of one array. This is the common call, so it repeats `find_call`'s fast path."""
    if is_dynamo_tracing():
        return call_outside_graph(dispatch, prepare, x, *options)
    signature = get_library(x.__class__).get_signature(x)
    try:
        call = _find_call(prepare, get_backend_variable(), (signature,), *options)
    except TypeError:
        call = None
    return (call or find_call(prepare, x, (), *options))(x)


def find_call(prepare: Prepare, x: Any, others: tuple[Any, ...], *options: Any) -> Call:
    """Return the call for `x` and for other arrays, each of which may be None."""
    if is_dynamo_tracing():
        return functools.partial(call_outside_graph, _find_and_call, prepare, x, others, options)
    signatures: list[Signature | None] = [get_library(x.__class__).get_signature(x)]
    for each in others:
        signatures.append(None if each is None else get_library(each.__class__).get_signature(each))
    try:
        return _find_call(prepare, get_backend_variable(), tuple(signatures), *options)
    except TypeError:
        if all(isinstance(each, Hashable) for each in options):
            raise
    # An option that cannot be looked up still deserves the op's own error.
    return _find_call.__wrapped__(prepare, "", tuple(signatures), *options)


def _find_and_call(prepare: Prepare, x: Any, others: Any, options: Any, *arguments: Any) -> Any:
    return find_call(prepare, x, others, *options)(*arguments)


# The runtime keeps what a CUDA graph needs of a kernel that is dropped.
@functools.lru_cache(_MAX_KERNELS)
def _compile(
    write: Callable[[Any], PrimFunc | str], spec: Hashable, outputs: range, backend: str
) -> Kernel:
    # Calls hold their kernels too. Finding one again is cheap while its kernel is here.
    if _compile.cache_info().misses % _MAX_KERNELS == 0:
        _find_call.cache_clear()
    return compile(write(spec), list(outputs) or None)


def get_kernel(
    write: Callable[[Any], PrimFunc | str], spec: Hashable, outputs: range = range(0)
) -> Kernel:
    """Return the kernel of the program `write(spec)`, which allocates the arguments `outputs`."""
    return _compile(write, spec, outputs, get_backend_variable())
