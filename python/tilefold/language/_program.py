"""Traced kernels, and the decorators that make them and their parts."""

import contextlib
import functools
import inspect
import statistics
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tilefold._errors import CompileError
from tilefold.language._builder import Builder, get_builder
from tilefold.language._diagnostics import Location, error
from tilefold.language._dtypes import DType, find_annotated_dtype
from tilefold.language._encoded import Encoded
from tilefold.language._function import SourceFunction
from tilefold.language._ir import Op, Printer, drop_unused, quote
from tilefold.language._memory import Element, Ref
from tilefold.language._scalars import fit_annotation, get_dtype, is_scalar
from tilefold.language._signature import AllDeclared, Signature, Undeclared
from tilefold.language._sizes import Sizes


class Recast(NamedTuple):
    #: With leading dimensions, how many follow them.
    trailing_rank: int | None
    #: The name of a type that the program takes as bytes.
    dtype: str | None


class Declared(NamedTuple):
    """A parameter as its annotation has it."""

    name: str
    dtype: DType
    #: None for a scalar. An extent that only a call tells is None too.
    shape: tuple[int | None, ...] | None


class PrimFunc:
    """A tile program of one function, which `tilefold.compile` turns into a kernel."""

    __module__ = "tilefold.language"

    def __init__(self, name: str, mlir: str, out_idx: list[int] | None, sizes: Sizes) -> None:
        self.name = name
        #: The arguments that `T.empty` made, in the order in which the kernel returns them.
        self.out_idx = out_idx
        self._mlir, self._sizes = mlir, sizes
        #: Every parameter, outputs included.
        self.params: list[Declared] = []
        #: The arrays that a call passes otherwise than the program takes them, by position.
        self._recast: dict[int, Recast] = {}
        #: If it has unused arrays: the program without them, and the positions that it keeps.
        self._lean: tuple[PrimFunc, list[int]] | None = None

    @property
    def buffer_map(self) -> dict[Declared, Declared]:
        """The arrays among `params`. In TileLang this leads from a pointer to its buffer."""
        return {each: each for each in self.params if each.shape is not None}

    def to_mlir(self) -> str:
        """Return the program in the tile dialect, with the locations of its Python source."""
        return self._mlir

    def __repr__(self) -> str:
        return f"<T.PrimFunc {self.name}>"


def _run_body(
    source: SourceFunction,
    builder: Builder,
    annotations: Mapping[str, object],
    known: Mapping[str, Any],
) -> Any:
    """Trace a kernel's body. The parameters that are not `known` are those of the kernel."""
    signature: Signature = builder.root.owner
    arguments = dict(known)
    for name in signature.inputs:
        arguments[name] = Undeclared(name, signature)
        if name in annotations:
            where = source.locate_parameter(name)
            arguments[name] = signature.declare(builder, name, annotations[name], where)
    bound = inspect.BoundArguments(inspect.signature(source.function), arguments)
    try:
        return source.tracer(*bound.args, **bound.kwargs)
    except RecursionError as overflow:
        message = f"this kernel nests too deeply for Python's {sys.getrecursionlimit()} frames"
        raise error(message, _find_recurring_line(source, overflow)) from None


def _find_recurring_line(source: SourceFunction, overflow: RecursionError) -> Location:
    start = source.locate()
    frames = traceback.walk_tb(overflow.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == start.file]
    return Location(start.file, statistics.mode(lines), 1) if lines else start


def probe(
    source: SourceFunction,
    signature: Signature,
    annotations: Mapping[str, object],
    known: Mapping[str, Any],
) -> None:
    """Run the body until every parameter has its type, to see where each `T.const` appears."""
    with contextlib.suppress(AllDeclared), Builder(signature).activate() as builder:
        try:
            _run_body(source, builder, annotations, known)
        except CompileError as refusal:
            if signature.unknown_constants:
                refusal.add_note("A T.const only becomes a number after the last annotation.")
            raise


def trace(
    source: SourceFunction,
    signature: Signature,
    annotations: Mapping[str, object],
    known: Mapping[str, Any],
) -> PrimFunc:
    with Builder(signature).activate() as builder:
        returned = _run_body(source, builder, annotations, known)
        signature.check_complete()
        builder.close(builder.root)
        needed = signature.keep_needed(builder)
        with builder.draft():
            program = _finish(source, builder, signature, returned)
        if len(needed.inputs) < len(signature.inputs):
            kept = list(map(id, needed.get_parameters()))
            positions = [n for n, each in enumerate(signature.get_parameters()) if id(each) in kept]
            program._lean = _finish(source, builder, needed, returned), positions
    return program


def _finish(
    source: SourceFunction, builder: Builder, signature: Signature, returned: Any
) -> PrimFunc:
    name, location = source.function.__name__, source.locate()
    arguments = signature.finish(builder)
    builder.root.ops.append(Op(["return"], location))
    drop_unused(builder.root)
    function = Op([f"func.func @{quote(name)}(", *arguments, ") ", builder.root], location)
    text = "".join(Printer().print(op) for op in (*builder.reducers, function))
    sizes = Sizes([parameter.node for parameter in signature.get_parameters()])
    program = PrimFunc(name, text, _find_outputs(source, signature, returned), sizes)
    for position, parameter in enumerate(signature.get_parameters()):
        tensor = parameter.tensor
        shape = tuple(n if isinstance(n, int) else None for n in tensor.shape) if tensor else None
        declared = (tensor or parameter.node).dtype
        program.params.append(Declared(parameter.node.name or f"arg{position}", declared, shape))
        if tensor:
            rank = len(tensor.shape) - 1 if tensor.is_batched else None
            dtype = None if tensor.dtype.holder is tensor.dtype else str(tensor.dtype)
            if dtype or rank is not None:
                program._recast[position] = Recast(rank, dtype)
    return program


def _find_outputs(source: SourceFunction, signature: Signature, returned: Any) -> list[int] | None:
    listed = (
        returned if isinstance(returned, tuple | list) else [] if returned is None else [returned]
    )
    listed = [each.bytes if isinstance(each, Encoded) else each for each in listed]
    positions = {
        id(each.node): len(signature.inputs) + n for n, each in enumerate(signature.outputs)
    }
    if sorted(map(id, listed)) != sorted(positions):
        message = (
            "a kernel must return each array that it makes with T.empty, once, and nothing else"
        )
        raise error(message, source.locate(source.definition.body[-1]))
    return [positions[id(each)] for each in listed] or None


def prim_func(func: Callable[..., Any] | None = None) -> Any:
    """Trace a function whose parameters are annotated with `T.Tensor(...)` or a scalar's type."""
    if func is None:
        return prim_func
    source = SourceFunction(func)
    names = list(inspect.signature(func).parameters)
    in_body = source.find_annotated_in_body()
    annotations = {name: source.get_annotation(name) for name in names if name not in in_body}
    return trace(source, Signature(names), annotations, {})


def macro(func: Callable[..., Any] | None = None) -> Any:
    """Let a helper use run-time `if`, `while` and variables, as a kernel does."""
    if func is None:
        return macro
    source, signature = SourceFunction(func), inspect.signature(func)
    references = [
        name
        for name, annotation in func.__annotations__.items()
        if annotation is Ref or (isinstance(annotation, str) and annotation.split(".")[-1] == "Ref")
    ]

    @functools.cache
    def find_dtype(name: str) -> DType | None:
        # A macro's other annotations are its own business, and may not even evaluate.
        with contextlib.suppress(CompileError, AttributeError, TypeError):
            return find_annotated_dtype(source.get_annotation(name))
        return None

    @functools.wraps(func)
    def expand(*args: Any, **kwargs: Any) -> Any:
        get_builder(f"a call of the macro '{func.__name__}'")
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            if name in references and isinstance(value, Element):
                bound.arguments[name] = Ref(value.array, value.indices)
            elif name in references and not isinstance(value, Ref):
                raise error(f"'{name}' is a T.Ref, so it takes a variable or a buffer's element")
            elif name not in references and is_scalar(value) and (dtype := find_dtype(name)):
                is_plain = type(value) is int and get_dtype(value) is dtype
                bound.arguments[name] = value if is_plain else fit_annotation(value, dtype)
            elif name not in references and isinstance(value, Ref):
                bound.arguments[name] = value.read()
        return source.tracer(*bound.args, **bound.kwargs)

    return expand
