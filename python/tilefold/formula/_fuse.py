"""`fuse`, and the functions that it returns."""

import functools
import inspect
import types
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from tilefold._arrays import is_array, is_torch
from tilefold._guards import Guard
from tilefold._native import get_backend_variable
from tilefold._pickling import Portable, find_by_name
from tilefold._torch import call_in_graph, call_outside_graph, is_dynamo_active, is_dynamo_tracing
from tilefold.formula import _kernels
from tilefold.formula._array import CAPTURED, TracedArray, is_number_class
from tilefold.formula._libraries import get_library, read_signatures
from tilefold.formula._plan import AnyPlan, Call, Plan, make_plan
from tilefold.formula._trace import find_trace
from tilefold.formula._trees import describe, map_leaves

#: The combinations of shapes and options that a function remembers.
_MAX_SIGNATURES = 1024


class _Entry(NamedTuple):
    plan: AnyPlan
    #: Takes the arrays, and returns what the function does.
    call: Call
    #: Of the values that the trace read from outside.
    guard: Guard | None


class _Slot(int):
    """Stands for one of a plan's results."""


def _bind_results(call: Call, template: Any, count: int) -> Call:
    if isinstance(template, _Slot):
        return call
    if type(template) is tuple and count > 1 and all(type(each) is _Slot for each in template):
        return lambda *arrays: tuple(call(*arrays))

    def call_and_arrange(*arrays: Any) -> Any:
        results = [call(*arrays)] if count == 1 else call(*arrays)
        return map_leaves(lambda x, _: results[x] if isinstance(x, _Slot) else x, template)

    return call_and_arrange


class FusedFunction:
    """A formula, made by `tilefold.fuse`. Several threads may call it at once."""

    __module__ = "tilefold"

    def __init__(self, func: Callable[..., Any]) -> None:
        functools.update_wrapper(self, func, updated=())
        #: The function as it was written.
        self.func = func
        self._name: str = getattr(func, "__name__", "formula")
        self._signature = inspect.signature(func)
        self._entries: dict[Hashable, _Entry] = {}
        _FUNCTIONS.add(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_tracing():
            return call_in_graph(self, *args, **kwargs)
        if find_trace():
            return self.func(*args, **kwargs)
        arrays: list[Any] = []
        return self._find_entry(args, kwargs, arrays).call(*arrays)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """Return, in words, the kernels that this call would launch, and why there are so many."""
        text: str = self._inspect("explain", args, kwargs) or "Nothing is launched.\n"
        return text

    def report(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Return the report of this call, whose "kernels" has an entry for each launch."""
        return self._inspect("report", args, kwargs) or {"version": 1, "kernels": []}

    def get_ptx(self, /, *args: Any, **kwargs: Any) -> str:
        """Return the PTX that this call would run on the `nvvm` back end."""
        return self._inspect("get_ptx", args, kwargs) or ""

    def get_kernel_source(self, /, *args: Any, **kwargs: Any) -> str:
        """Return the CUDA C that this call would run on the `cuda` back end."""
        return self._inspect("get_kernel_source", args, kwargs) or ""

    def _inspect(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        arrays: list[Any] = []
        args, kwargs = map_leaves(
            lambda x, _: x.detach() if is_torch(type(x)) else x, (args, kwargs)
        )
        plan = self._find_entry(args, kwargs, arrays).plan
        if not isinstance(plan, Plan):
            raise TypeError(
                f"{self._name}: {method} cannot be called on DTensors, or while PyTorch traces"
            )
        if plan.launch is None:
            return None
        return getattr(plan.launch.get_kernel(), method)(
            *plan.launch.list_arguments(plan.adapt(arrays))
        )

    def _find_entry(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], arrays: list[Any]
    ) -> _Entry:
        key = (
            get_backend_variable(),
            describe(args, arrays),
            describe((kwargs,), arrays) if kwargs else None,
        )
        try:
            entry = self._entries.get(key)
        except TypeError:
            # It holds symbolic sizes, which mean nothing after their trace.
            return self._prepare(args, kwargs, arrays)
        if entry is None or (entry.guard and not entry.guard.holds()):
            if is_dynamo_active():
                entry = call_outside_graph(self._prepare, args, kwargs, arrays)
            else:
                entry = self._prepare(args, kwargs, arrays)
            if len(self._entries) >= _MAX_SIGNATURES:
                self._entries.clear()
            self._entries[key] = entry
        return entry

    def _list_guards(self, /, *args: Any, **kwargs: Any) -> list[Guard]:
        return list(filter(None, [self._watch(args, kwargs)]))

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any], arrays: list[Any]) -> _Entry:
        plan, call = self._trace(args, kwargs, arrays)
        return _Entry(plan, call, self._watch(args, kwargs))

    def _watch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Guard | None:
        return Guard.of(self.func, self._name_options(args, kwargs))

    def _name_options(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        without_arrays = map_leaves(lambda x, _: None if is_array(x) else x, (args, kwargs))
        bound = self._signature.bind(*without_arrays[0], **without_arrays[1])
        bound.apply_defaults()
        return bound.arguments

    def _name_arrays(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str]:
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self._name}: {error}") from None
        parameters = self._signature.parameters.values()
        positional = [each.name for each in parameters if each.kind <= each.VAR_POSITIONAL]
        named = [(positional[min(at, len(positional) - 1)], each) for at, each in enumerate(args)]
        names: list[str] = []
        for name, value in [*named, *kwargs.items()]:
            map_leaves(lambda x, place: names.extend([place] if is_array(x) else []), value, name)
        return names

    def _trace(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], arrays: list[Any]
    ) -> tuple[AnyPlan, Call]:
        names = self._name_arrays(args, kwargs)
        if not arrays:
            found = ", ".join(type(each).__name__ for each in (*args, *kwargs.values()))
            raise TypeError(
                f"{self._name}: expected a NumPy, PyTorch or CuPy array, found {found or 'nothing'}"
            )
        template: Any = None

        def formula(traced: list[TracedArray]) -> list[TracedArray]:
            nonlocal template
            supply, results = iter(traced), list[TracedArray]()
            given = map_leaves(lambda x, _: next(supply) if is_array(x) else x, (args, kwargs))
            returned = self.func(*given[0], **given[1])
            template = map_leaves(lambda x, _: self._take_result(x, results), returned)
            return results

        signatures = [get_library(each.__class__).get_signature(each) for each in arrays]
        plan = make_plan(
            self._name,
            formula,
            read_signatures(signatures),
            names,
            lambda: self._name_options(args, kwargs) if isinstance(self, Op) else None,
        )
        return plan, _bind_results(plan.bind(), template, len(plan.results))

    def _take_result(self, value: Any, results: list[TracedArray]) -> Any:
        if isinstance(value, TracedArray):
            results.append(value)
            return _Slot(len(results) - 1)
        if value is None or isinstance(value, str) or is_number_class(type(value)):
            return value
        expected = "expected arrays or numbers as results, or tuples, lists or dicts of them"
        found = CAPTURED if is_array(value) else f"{expected}, found {type(value).__name__}"
        raise TypeError(f"{self._name}: {found}")

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        # Dynamo cannot make a method.
        return (functools.partial if is_dynamo_tracing() else types.MethodType)(self, instance)

    def __repr__(self) -> str:
        return f"<tilefold.FusedFunction {self._name}{self._signature}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        if find_by_name(self) is self:
            return str(vars(self)["__qualname__"])
        return type(self), (Portable(self.func),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "FusedFunction":
        """Like a function, it is its own copy."""
        return self


class Op(FusedFunction):
    """A formula of ours, which reads nothing from outside."""

    def _watch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        return None


_FUNCTIONS: "weakref.WeakSet[FusedFunction]" = weakref.WeakSet()


def _forget_calls() -> None:
    for function in list(_FUNCTIONS):
        function._entries.clear()


_kernels.on_turnover.append(_forget_calls)


def fuse(function: Callable[..., Any]) -> FusedFunction:
    """Run a function of arrays and numbers as the fewest kernels: see docs/guide/formulas.md."""
    if not callable(function):
        raise TypeError(f"fuse expects a function, found {type(function).__name__}")
    return function if isinstance(function, FusedFunction) else FusedFunction(function)
