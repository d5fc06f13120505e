"""`jit`: functions that compile a kernel for the arguments that they are called with."""

import ast
import copy
import functools
import inspect
import operator
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from inspect import Parameter
from types import CellType, MethodType
from typing import Any, NamedTuple, overload

from tilefold._guards import Guard
from tilefold._kernel import Kernel, compile
from tilefold._pickling import Portable, find_by_name
from tilefold._settings import check_setting, freeze
from tilefold._torch import (
    call_in_graph,
    call_outside_graph,
    check_has_shape,
    fix_symbols,
    is_dynamo_active,
    is_dynamo_tracing,
)
from tilefold.compat._hints import drop_hints
from tilefold.language._declarations import Tensor
from tilefold.language._dtypes import DType
from tilefold.language._function import SourceFunction, find_definition
from tilefold.language._program import PrimFunc, probe, trace
from tilefold.language._signature import Signature

#: Stands for an array that `compile` was not given.
_ABSENT = object()

#: A function that has compiled so many starts afresh. The runtime keeps what a CUDA graph needs.
_MAX_KERNELS = 1024


class _Call(NamedTuple):
    #: What the kernel is passed: arrays and run-time scalars.
    inputs: tuple[Any, ...]
    #: The values of the other parameters, which are compiled in.
    settings: tuple[Any, ...]
    #: Keywords that name no parameter. They are values for `T.const`.
    constants: dict[str, Any]
    #: The settings and the constants, frozen.
    key: Hashable


class _Source(NamedTuple):
    """Where a `T.const` gets its value, or an attribute of an argument that the kernel reads."""

    name: str
    position: int
    field: str
    #: None for an attribute.
    dim: int | None


@dataclass
class _Variant:
    """The kernels for one choice of settings, by the values of their constants."""

    #: The kernels are those of the function while this holds.
    guard: Guard
    sources: list[_Source]
    #: Whether some inputs are None, which the kernels then do not take.
    lacks_inputs: bool
    kernels: dict[tuple[Any, ...], Kernel] = field(default_factory=dict)

    def read_constants(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(
            [
                getattr(inputs[position], field)
                if dim is None
                else inputs[position].shape[dim]
                if field == "shape"
                else _get_stride(inputs[position], dim)
                for _, position, field, dim in self.sources
            ]
        )


def _drop_none(inputs: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([each for each in inputs if each is not None])


def _get_stride(array: Any, dim: int) -> Any:
    return array.stride(dim) if hasattr(array, "stride") else array.strides[dim] // array.itemsize


def _make_binder(
    function: Callable[..., Any], inputs: list[str], is_eager: bool
) -> Callable[..., Any]:
    """Return a function of the same signature that gives the fields of a `_Call`.

    Python binds arguments many times faster than `inspect` does, and this runs at every call.
    """
    parameters = list(inspect.signature(function).parameters.values())
    settings = [each.name for each in parameters if each.name not in inputs]
    extra = next((each.name for each in parameters if each.kind is each.VAR_KEYWORD), None)
    declared = [each.replace(default=each.empty, annotation=each.empty) for each in parameters]
    if is_eager and not extra:
        extra = "_tilefold_constants"
        declared.append(Parameter(extra, Parameter.VAR_KEYWORD))
    lists = ("".join(f"{name}, " for name in names) for names in (inputs, settings))
    # Most settings are integers, which are their own keys.
    key = "".join(
        f"{n} if _tilefold_type({n}) is _tilefold_int else _tilefold_freeze({n}), "
        for n in settings
    )
    key += "".join(f"{name} is None, " for name in inputs)
    if extra and extra not in settings:
        key += f"_tilefold_freeze_keywords({extra}) if {extra} else None"
    text = "lambda {}: (({}), ({}), {}, ({}))".format(
        str(inspect.Signature(declared))[1:-1], *lists, extra or {}, key
    )
    helpers = {"type": type, "int": int, "freeze": freeze, "freeze_keywords": _freeze_keywords}
    binder: Any = eval(text, {f"_tilefold_{name}": each for name, each in helpers.items()})

    def get_default(each: Parameter) -> object:
        return _ABSENT if each.default is each.empty else each.default

    binder.__defaults__ = tuple(
        get_default(each) for each in parameters if each.kind < each.VAR_POSITIONAL
    )
    binder.__kwdefaults__ = {
        each.name: get_default(each) for each in parameters if each.kind is each.KEYWORD_ONLY
    }
    binder.__qualname__ = getattr(function, "__qualname__", "kernel")
    return binder  # type: ignore[no-any-return]


def _freeze_keywords(constants: dict[str, Any]) -> Any:
    return freeze(sorted(constants.items()))


class JitFunction:
    """What `tilefold.jit` returns. It keeps a kernel for each set of compile-time arguments."""

    __module__ = "tilefold"

    def __init__(self, func: Callable[..., Any], options: dict[str, Any]) -> None:
        inspect.signature(compile).bind(None, **drop_hints("jit", options))
        if not callable(func):
            raise TypeError(f"jit decorates a function, got {func!r}; compile takes a T.prim_func")
        self._wrap(func, options)
        self._set_up(*self._find_inputs())

    def _wrap(self, func: Callable[..., Any], options: dict[str, Any]) -> None:
        functools.update_wrapper(self, func)
        self.func = func
        #: The arguments of `tilefold.compile`.
        self.options = options
        self._name = getattr(func, "__name__", "kernel")
        # Only a factory can do without its source.
        names = func.__code__.co_names if inspect.isfunction(func) else ()
        is_kernel = "Kernel" in names or "ClusterKernel" in names
        self._source = SourceFunction(func) if is_kernel or find_definition(func) else None

    def _set_up(self, annotations: dict[str, object], inputs: list[str]) -> None:
        func, self._annotations, self._inputs = self.func, annotations, inputs
        #: Whether a call runs the kernel. Otherwise it returns the kernel.
        self.is_eager = bool(self._inputs or (self._source and self._source.has_launch()))
        self._settings = [
            each for each in inspect.signature(func).parameters if each not in self._inputs
        ]
        self._bind = _make_binder(func, self._inputs, self.is_eager)
        self._variants: dict[Hashable, _Variant] = {}
        #: By settings, constants and program.
        self._compiled: dict[Hashable, Kernel] = {}

    @property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.func)

    @property
    def out_idx(self) -> Any:
        return self.options.get("out_idx")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run an eager kernel and return its outputs, or return a factory's kernel."""
        if is_dynamo_tracing():
            return call_in_graph(self, *args, **kwargs)
        inputs, _, _, key = self._bind(*args, **kwargs)
        try:
            variant = self._variants[key]
            kernel = variant.kernels[variant.read_constants(inputs)]
        except (LookupError, TypeError, AttributeError, RuntimeError):
            kernel = None
        if kernel is None or not variant.guard.holds():
            self._require(self._inputs, inputs)
            kernel = self._get_kernel(self._read_call(args, kwargs))
            inputs = _drop_none(inputs)
        elif variant.lacks_inputs:
            inputs = _drop_none(inputs)
        return kernel(*inputs) if self.is_eager else kernel

    def compile(self, *args: Any, **kwargs: Any) -> Kernel:
        """Return the kernel for these arguments. Keywords for its `T.const` can replace arrays."""
        if is_dynamo_tracing():
            kernel: Kernel = call_in_graph(JitFunction.compile, self, *args, **kwargs)
            return kernel
        return self._get_kernel(self._read_call(args, kwargs))

    def get_tir(self, *args: Any, **kwargs: Any) -> PrimFunc:
        """Return the program that `compile` would compile."""
        if is_dynamo_active():
            program: PrimFunc = call_outside_graph(self.get_tir, *args, **kwargs)
            return program
        call = self._read_call(args, kwargs)
        variant = self._get_variant(call)
        values = self._read_constants(call, variant)
        with variant.guard.watch():
            return self._trace(call, variant, values)

    def get_kernel_source(self, *args: Any, **kwargs: Any) -> str:
        return self.compile(*args, **kwargs).get_kernel_source()

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """Explain the variant that this call runs; short of an input, the kernel as declared."""
        kernel, inputs = self._find_call(args, kwargs)
        return kernel.explain(*inputs)

    def report(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        kernel, inputs = self._find_call(args, kwargs)
        return kernel.report(*inputs)

    def get_ptx(self, *args: Any, **kwargs: Any) -> str:
        kernel, inputs = self._find_call(args, kwargs)
        return kernel.get_ptx(*inputs)

    def _find_call(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Kernel, tuple[Any, ...]]:
        """Return the kernel, and its inputs if all of them are given."""
        inputs = self._read_call(args, kwargs).inputs
        is_whole = all(each is not _ABSENT for each in inputs)
        return self.compile(*args, **kwargs), _drop_none(inputs) if is_whole else ()

    def __reduce__(self) -> str | tuple[Any, ...]:
        if find_by_name(self) is self:
            return str(vars(self)["__qualname__"])
        state = self.func, self.options, self._annotations, self._inputs, self._find_captured()
        # As state, since the function may refer to an object that holds this one.
        return object.__new__, (type(self),), Portable(state)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        func, options, annotations, inputs, captured = state
        self._wrap(func, options)
        if self._source:
            self._source.cells.update({name: CellType(each) for name, each in captured.items()})
        self._set_up(annotations, inputs)

    def _find_captured(self) -> dict[str, Any]:
        """Return the enclosing variables that only annotations left as text refer to."""
        if self._source is None:
            return {}
        words = set(re.findall(r"\w+", ast.unparse(self._source.definition)))
        names = words - {*self.func.__code__.co_freevars, *self.func.__code__.co_varnames}
        return {n: cell.cell_contents for n, cell in self._source.cells.items() if n in names}

    def __deepcopy__(self, memo: dict[int, Any]) -> "JitFunction":
        """Like a function, it is its own copy. A method is bound to the copy of its object."""
        if not isinstance(self.func, MethodType):
            return self
        made = memo[id(self)] = object.__new__(type(self))
        JitFunction.__init__(made, copy.deepcopy(self.func, memo), dict(self.options))
        return made

    def _list_guards(self, /, *args: Any, **kwargs: Any) -> list[Guard]:
        return [self._get_variant(self._read_call(args, kwargs)).guard]

    def _read_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
        """Under PyTorch's tracers, only what the kernel is passed may stay symbolic."""
        names = list(self.signature.parameters)
        passed = {*self._inputs, *map(names.index, self._inputs)}
        fixed = self._bind(
            *(x if at in passed else fix_symbols(x) for at, x in enumerate(args)),
            **{name: x if name in passed else fix_symbols(x) for name, x in kwargs.items()},
        )
        return _Call(*fixed)

    def _find_inputs(self) -> tuple[dict[str, object], list[str]]:
        """Return the annotations in the signature, and every parameter that the kernel takes."""
        source, names = self._source, self.signature.parameters
        if source is None:
            return {}, []
        in_body = source.find_annotated_in_body()
        # A factory's annotations are its own business, and may not even evaluate.
        if not (in_body or source.has_launch() or source.has_tensor_annotation()):
            return {}, []
        annotations = {name: source.get_annotation(name) for name in names if name not in in_body}
        declared: dict[str, object] = {
            name: each for name, each in annotations.items() if isinstance(each, Tensor | DType)
        }
        return declared, [name for name in names if name in in_body or name in declared]

    def _require(self, names: Sequence[str], values: Sequence[Any]) -> None:
        for name, value in zip(names, values, strict=True):
            if value is _ABSENT:
                raise TypeError(f"{self._name}() is missing the argument '{name}'")

    def _get_kernel(self, call: _Call) -> Kernel:
        if is_dynamo_active():
            kernel: Kernel = call_outside_graph(self._get_kernel, call)
            return kernel
        if len(self._compiled) >= _MAX_KERNELS:
            self._compiled, self._variants = {}, {}
        variant = self._get_variant(call)
        values = self._read_constants(call, variant)
        if values not in variant.kernels:
            with variant.guard.watch():
                program = self._trace(call, variant, values)
            key = call.key, values, program.to_mlir(), repr(program.out_idx)
            if key not in self._compiled:
                self._compiled[key] = compile(program, **drop_hints("jit", self.options))
            variant.kernels[values] = self._compiled[key]
        return variant.kernels[values]

    def _get_variant(self, call: _Call) -> _Variant:
        self._require(self._settings, call.settings)
        for name, value in zip(self._settings, call.settings, strict=True):
            check_setting(self._name, name, value)
        variant = self._variants.get(call.key)
        if variant is None or not variant.guard.holds():
            cells = self._source.cells if self._source else {}
            guard = Guard(self.func, self._name_settings(call), cells)
            lacks_inputs = any(each is None for each in call.inputs)
            variant = _Variant(guard, self._find_sources(call, guard), lacks_inputs)
            self._variants[call.key] = variant
        return variant

    def _find_sources(self, call: _Call, guard: Guard) -> list[_Source]:
        if self._source is None or not self._inputs:
            return []
        inspected: list[_Source] = []
        signature = self._make_signature(call, call.constants, inspected.append)
        signature.probes = True
        with guard.watch():
            probe(self._source, signature, self._annotations, self._name_settings(call))
        names, sources = list(signature.inputs), list(dict.fromkeys(inspected))
        for name in signature.unknown_constants:
            if (place := signature.find_source(name)) and place.position < len(names):
                tensor = signature.get_parameters()[place.position].tensor
                dim = place.dim - len(tensor.shape) if tensor and tensor.is_batched else place.dim
                position = self._inputs.index(names[place.position])
                sources.append(_Source(name, position, place.field, dim))
        return sources

    def _make_signature(
        self, call: _Call, constants: dict[str, Any], note: Callable[[_Source], object]
    ) -> Signature:
        """`note` is told of each attribute of an argument that the kernel reads."""
        given = dict(zip(self._inputs, call.inputs, strict=True))
        signature = Signature([name for name, x in given.items() if x is not None], constants)
        signature.lacks_arrays = len(signature.inputs) < len(given)

        def read_attribute(name: str, attribute: str) -> Any:
            check_has_shape(given[name])
            if not hasattr(given[name], attribute):
                raise TypeError(f"{self._name}() needs the array '{name}', for its {attribute}")
            note(_Source(f"{name}.{attribute}", self._inputs.index(name), attribute, None))
            return getattr(given[name], attribute)

        signature.inspect = read_attribute
        return signature

    def _read_constants(self, call: _Call, variant: _Variant) -> tuple[Any, ...]:
        for name, position, _, dim in variant.sources:
            array, parameter = call.inputs[position], self._inputs[position]
            if array is _ABSENT:
                raise TypeError(f"{self._name}() needs the array '{parameter}', or {name}=...")
            check_has_shape(array)
            if not hasattr(array, "shape"):
                raise TypeError(f"'{parameter}': expected an array, got {type(array).__name__}")
            if dim is not None and (rank := max(dim + 1, -dim)) > len(array.shape):
                raise ValueError(
                    f"'{parameter}': expected rank {rank} or more, got {len(array.shape)}"
                )
        values = zip(variant.sources, variant.read_constants(call.inputs), strict=True)
        return tuple(
            value
            if source.field == "dtype"
            else tuple(map(operator.index, value))
            if source.dim is None
            else operator.index(value)
            for source, value in values
        )

    def _name_settings(self, call: _Call) -> dict[str, Any]:
        """An input that is None is compiled in too."""
        inputs = zip(self._inputs, call.inputs, strict=True)
        missing = {name: None for name, value in inputs if value is None}
        return missing | dict(zip(self._settings, call.settings, strict=True))

    def _trace(self, call: _Call, variant: _Variant, values: tuple[Any, ...]) -> PrimFunc:
        settings = self._name_settings(call)
        if self._source is None or not self.is_eager:
            bound = inspect.BoundArguments(self.signature, settings)
            program = self.func(*bound.args, **bound.kwargs)
            if not isinstance(program, PrimFunc):
                raise TypeError(
                    f"{self._name}() must return a T.prim_func, or else have a 'with T.Kernel' and "
                    f"source that Python can find; it returned {program!r}"
                )
            return program
        constants = {
            source.name: value for source, value in zip(variant.sources, values, strict=True)
        }
        signature = self._make_signature(call, constants | call.constants, lambda _: None)
        program = trace(self._source, signature, self._annotations, settings)
        takes_any_keyword = any(value is call.constants for value in call.settings)
        if (unused := call.constants.keys() - signature.used_constants) and not takes_any_keyword:
            raise TypeError(f"{self._name}() has no parameter or T.const named '{min(unused)}'")
        return program


@overload
def jit(func: Callable[..., Any], /, **options: Any) -> JitFunction: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], JitFunction]: ...
def jit(func: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a kernel when it is first needed. `options` are those of `tilefold.compile`.

    The function is either the kernel itself, and then a call runs it, or a factory that returns a
    `T.prim_func`, and then a call returns the `Kernel`.
    """
    if func is None:
        return functools.partial(JitFunction, options=options)
    return JitFunction(func, options)
