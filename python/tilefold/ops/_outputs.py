"""Runs a reduction or a scan into the arrays that `out=` names."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tilefold._arrays import is_array
from tilefold._torch import Context, is_dtensor, is_traced
from tilefold.formula import TracedArray
from tilefold.formula._libraries import ArrayType, Library, get_library
from tilefold.formula._plan import Call, Plan, Result, make_plan
from tilefold.ops._dispatch import Formula, dispatch, find_call
from tilefold.ops._overlap import share_memory


def _check_out(name: str, out: ArrayType, result: Result) -> None:
    shape, dtype = result
    if out.shape != shape:
        raise ValueError(f"{name}: expected out of shape {shape}, found {out.shape}")
    if out.dtype != dtype:
        raise TypeError(f"{name}: expected out of type {dtype}, found {out.dtype}")
    steps = out.strides or (1,) * len(shape)
    if 0 not in shape and any(n > 1 and not s for n, s in zip(shape, steps, strict=True)):
        raise ValueError(f"{name}: several elements of out share one address")


def _check_pair(name: str, out: Any) -> None:
    if not isinstance(out, tuple | list) or len(out) != 2:
        raise TypeError(f"{name}: expected out to be two arrays, one for each result")
    if out[0] is out[1] is not None:
        raise ValueError(f"{name}: out names one array twice")


def _check_apart(name: str, library: Library, outs: Sequence[Any]) -> None:
    if len(outs) > 1 and not is_traced(outs[0]) and share_memory(library, *outs):
        raise ValueError(f"{name}: the two arrays of out share an element")


def _prepare(types: list[ArrayType], formula: Formula, name: str, dtype: Any, *others: Any) -> Call:
    """The call takes the input, and then an array for each result."""
    x, *outs = types
    library, dtype = x.library, outs[0].dtype if dtype is None else dtype
    options: tuple[Any, ...] = (formula, name, dtype, *others)
    is_addressable = all(each.strides is not None and not each.is_watched for each in outs)
    if any(each.context & Context.SHARDED for each in types):
        raise TypeError(f"{name}: a call with out takes no DTensor; use the result that it returns")
    if any(each.context & Context.GRADIENT for each in types):
        raise ValueError(f"{name}: a call with out has no gradients, but a tensor requires one")

    def compute(arrays: list[TracedArray]) -> list[TracedArray]:
        return formula(*arrays, *options[1:])

    if x.is_watched or not is_addressable:
        plan = make_plan(name, compute, [x], ["x"])
    else:
        plan = Plan(name, compute, [x], ["x"], outs)
    for out, result in zip(outs, plan.results, strict=True):
        _check_out(name, out, result)

    def write_copies(x: Any, *outs: Any) -> None:
        _check_apart(name, library, outs)
        results = dispatch(x, *options)
        for out, result in zip(outs, results if len(outs) > 1 else [results], strict=True):
            library.assign(out, result)

    if not (is_addressable and isinstance(plan, Plan) and plan.is_direct and plan.launch):
        return write_copies

    get_address, x_bytes = library.get_address, x.span_bytes
    out_bytes = [out.span_bytes for out in outs]
    widest = max(out_bytes)
    kernel, scalars = functools.cache(plan.launch.get_kernel), plan.launch.scalars

    def write(x: Any, *outs: Any) -> None:
        start, previous = get_address(x), None
        for out, size in zip(outs, out_bytes, strict=True):
            address = get_address(out)
            if -size < address - start < x_bytes:
                write_copies(x, *outs)
                return
            if previous is not None and abs(address - previous) < widest:
                _check_apart(name, library, outs)
            previous = address
        kernel()(x, *scalars, *outs)

    return write


def _write(x: Any, outs: tuple[Any, ...], options: tuple[Any, ...]) -> None:
    if isinstance(x, TracedArray):
        raise TypeError(f"{options[1]}: a formula returns its results, and cannot write to out")
    for out in outs:
        if out is None:
            raise TypeError(f"{options[1]}: expected out to be two arrays, found None")
    find_call(_prepare, x, outs, *options)(x, *outs)


def run(x: Any, out: Any, *options: Any) -> Any:
    """The options are a `Formula`, the op's name, its `dtype` argument, and then its own."""
    if out is None:
        return dispatch(x, *options)
    _write(x, (out,), options)
    return out


def run_pair(x: Any, out: Any, *options: Any) -> tuple[Any, Any]:
    """The same, for an op with two results."""
    if out is None:
        first, second = dispatch(x, *options)
        return first, second
    _check_pair(options[1], out)
    _write(x, (out[0], out[1]), options)
    return out[0], out[1]


def _pass_on(x: TracedArray, name: str, dtype: Any) -> list[TracedArray]:
    return [x]


def run_and_copy(name: str, call: Callable[[Any], list[Any]], dtype: Any, out: Any) -> Any:
    """For an op of several arrays. `call` takes the result's type, and gives a list."""
    outs = list(out) if isinstance(out, tuple | list) else [out]
    results = call(getattr(outs[0], "dtype", None) if dtype is None else dtype)
    if out is not None:
        if len(results) > 1:
            _check_pair(name, out)
        if len(results) > 1 and all(is_array(x) and not is_dtensor(x) for x in outs):
            _check_apart(name, get_library(outs[0].__class__), outs)
        for result, each in zip(results, outs if len(results) > 1 else [out], strict=True):
            _write(result, (each,), (_pass_on, name, None))
        results = outs
    return results[0] if len(results) == 1 else tuple(results)
