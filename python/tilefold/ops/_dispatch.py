"""Finds what to run for a call. All checks and choices are made once for each signature."""

import functools
import inspect
import sys
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeAlias

from tilefold._arrays import READERS
from tilefold._native import get_backend_variable, make_call_key
from tilefold._torch import (
    call_in_graph,
    call_outside_graph,
    fix_symbols,
    is_dynamo_active,
    is_dynamo_tracing,
)
from tilefold.formula import TracedArray, _kernels
from tilefold.formula._fuse import Op
from tilefold.formula._libraries import ArrayType, Signature, get_library, read_signatures
from tilefold.formula._plan import Call, make_plan
from tilefold.formula._trace import get_trace

#: An array of NumPy, PyTorch or CuPy, or a traced one inside a formula.
Array: TypeAlias = Any
#: Makes a `Call` from a list with an `ArrayType` or None for each array, and then the op's options.
Prepare: TypeAlias = Callable[..., Call]
#: Takes a traced array, the op's name and its options, and returns a list of results.
Formula: TypeAlias = Callable[..., list[TracedArray]]

_MAX_SIGNATURES = 4096
_Parameters = ParamSpec("_Parameters")


def op(formula: Callable[_Parameters, Any]) -> Callable[_Parameters, Any]:
    """Make a formula an op: a function of real arrays, which other formulas can call too."""
    call = Op(formula).__call__

    @functools.wraps(formula)
    def run(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any:
        return call(*args, **kwargs)

    return run


def without_autocast(formula: Callable[_Parameters, Any]) -> Callable[_Parameters, Any]:
    """For an op that calls others, which must not change its result's type."""

    @functools.wraps(formula)
    def run(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any:
        trace = get_trace()
        outer, trace.autocast = trace.autocast, ""
        try:
            return formula(*args, **kwargs)
        finally:
            trace.autocast = outer

    return run


def _prepare_formula(types: list[ArrayType], formula: Formula, name: str, *options: Any) -> Call:
    def name_options() -> dict[str, Any]:
        names = ["dtype", *list(inspect.signature(formula).parameters)[3:]]
        return dict(zip(names, options, strict=False))

    return make_plan(name, lambda x: formula(*x, name, *options), types, ["x"], name_options).bind()


# Typed, so that an accepted `dim=1` does not let `dim=True` through.
@functools.lru_cache(_MAX_SIGNATURES, typed=True)
def _find_call(
    prepare: Prepare, backend: str, signatures: tuple[Signature | None, ...], *options: Hashable
) -> Call:
    types = iter(read_signatures([each for each in signatures if each]))
    if is_dynamo_active():
        prepare = functools.partial(call_outside_graph, prepare)
    return prepare([each and next(types) for each in signatures], *options)


#: The same calls, for PyTorch's ordinary tensors, under a key that the binding makes sooner.
TENSOR_CALLS: dict[Hashable, Call] = {}

_kernels.on_turnover.extend([_find_call.cache_clear, TENSOR_CALLS.clear])


def _remember(key: Hashable, call: Call) -> Call:
    if key is not None:
        if len(TENSOR_CALLS) >= _MAX_SIGNATURES:
            TENSOR_CALLS.clear()
        TENSOR_CALLS[key] = call
    return call


def dispatch(x: Any, *options: Any) -> Any:
    """Run a `Formula`, which is the first option. It returns one array, or a list of several.

    This is the most common call, so it does the least that it can, and repeats `find_call`.
    """
    if "torch._dynamo" in sys.modules and is_dynamo_tracing():
        return call_in_graph(dispatch, x, *options)
    try:
        key = make_call_key(READERS, options, x)
        call = TENSOR_CALLS.get(key)
        if call is None:
            signatures = (get_library(x.__class__).get_signature(x),)
            call = _find_call(_prepare_formula, get_backend_variable(), signatures, *options)
            _remember(key, call)
    except TypeError:
        call = None
    if call is not None:
        return call(x)
    if isinstance(x, TracedArray):
        results = options[0](x, *options[1:])
        return results if len(results) > 1 else results[0]
    return find_call(_prepare_formula, x, (), *options)(x)


def find_call(prepare: Prepare, x: Any, others: tuple[Any, ...], *options: Any) -> Call:
    """Return the call for `x` and for other arrays, each of which may be None."""
    if is_dynamo_tracing():
        return functools.partial(call_in_graph, _find_and_call, prepare, x, others, options)
    key = make_call_key(READERS, (prepare, *options), x, *others)
    try:
        if (call := TENSOR_CALLS.get(key)) is not None:
            return call
        signatures = _get_signatures(x, others)
        options = fix_symbols(options)
        return _remember(key, _find_call(prepare, get_backend_variable(), signatures, *options))
    except TypeError:
        pass
    # Symbolic sizes cannot be looked up, and a wrong option still deserves the op's own error.
    return _find_call.__wrapped__(prepare, "", _get_signatures(x, others), *options)


def _get_signatures(x: Any, others: tuple[Any, ...]) -> tuple[Signature | None, ...]:
    signatures: list[Signature | None] = [get_library(x.__class__).get_signature(x)]
    for each in others:
        signatures.append(None if each is None else get_library(each.__class__).get_signature(each))
    return tuple(signatures)


def _find_and_call(prepare: Prepare, x: Any, others: Any, options: Any, *arguments: Any) -> Any:
    return find_call(prepare, x, others, *options)(*arguments)
