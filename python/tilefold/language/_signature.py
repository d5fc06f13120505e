"""Collects a traced kernel's parameters, and reads and checks the extents that calls give."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilefold.language._affine import split_size
from tilefold.language._arithmetic import logical_or
from tilefold.language._buffers import Buffer
from tilefold.language._builder import Builder
from tilefold.language._declarations import Tensor
from tilefold.language._diagnostics import Location, error
from tilefold.language._dtypes import DType, boolean, get_limits, index_type, int64, widen
from tilefold.language._encoded import Encoded
from tilefold.language._indices import to_term
from tilefold.language._ir import Argument, Op, Part, Value, find_used, quote, separate
from tilefold.language._scalars import Expr, hold_as
from tilefold.language._static import StaticInt
from tilefold.language._terms import Size, Term, walk


class Undeclared:
    """A parameter of an eager kernel, before the statement that annotates it."""

    def __init__(self, name: str, signature: "Signature") -> None:
        self.name, self._signature = name, signature

    def __getattr__(self, attribute: str) -> Any:
        if attribute not in ("dtype", "shape") or self._signature.inspect is None:
            raise error(f"'{self.name}' is used before its annotation")
        found = self._signature.inspect(self.name, attribute)
        return DType(found) if attribute == "dtype" else tuple(map(StaticInt, found))

    def __repr__(self) -> str:
        return f"'{self.name}', which is not annotated yet"


@dataclass
class _Parameter:
    node: Buffer | Expr
    value: Value
    location: Location
    #: Of an array, its type as it is written.
    tensor: Tensor | None = None


class Place(NamedTuple):
    """An entry in the "shape" or the "strides" of a parameter."""

    position: int
    field: str
    dim: int


class AllDeclared(Exception):  # noqa: N818
    """Ends a trace that only looks for the parameters' types."""


class Signature:
    """Collects a function's parameters while it is traced."""

    def __init__(self, names: Sequence[str], constants: Mapping[str, int] | None = None) -> None:
        self.inputs: dict[str, _Parameter | None] = dict.fromkeys(names)
        self.outputs: list[_Parameter] = []
        #: The values for `T.const`; None where it is not allowed.
        self.constants = constants
        #: A probe makes symbols of the constants that have no value, and lists them here.
        self.probes = False
        self.unknown_constants: list[str] = []
        self.used_constants: set[str] = set()
        #: In an eager kernel, gives an attribute of an argument by their names.
        self.inspect: Callable[[str, str], Any] | None = None
        #: Whether a call left out optional arrays, and with them perhaps their constants.
        self.lacks_arrays = False

    def declare(
        self, builder: Builder, name: str, annotation: object, where: Location | None = None
    ) -> Buffer | Expr:
        if isinstance(annotation, Tensor):
            declared: Buffer | Expr
            parameter, declared = self._make_array(builder, annotation)
        elif isinstance(annotation, DType):
            # A call can pass no unsigned integer, and no float of under 32 bits.
            scalar = Expr(Term(int64 if annotation.kind == "uint" else widen(annotation)))
            value = builder.define(scalar.term, Value(builder.root))
            scalar.term.name = name
            parameter = _Parameter(scalar, value, builder.locate())
            declared = hold_as(scalar, annotation)
            if annotation.kind == "uint":
                highest = min(get_limits(annotation)[1], get_limits(int64)[1])
                message = quote(f"argument '{name}': expected a value from 0 to {highest}")
                builder.perform("cf.assert ", (scalar >= 0) & (scalar <= highest), f", {message}")
        else:
            raise error(
                f"expected T.Tensor(shape, dtype) or a type such as T.int32 as the annotation of "
                f"'{name}', but found {annotation!r}",
                where,
            )
        parameter.location = where or parameter.location
        parameter.node.name = parameter.value.name = name
        self.inputs[name] = parameter
        if self.probes and all(self.inputs.values()):
            raise AllDeclared
        return declared

    def add_output(self, builder: Builder, tensor: Tensor) -> Buffer:
        parameter, declared = self._make_array(builder, tensor)
        self.outputs.append(parameter)
        return declared

    def _make_array(self, builder: Builder, tensor: Tensor) -> tuple[_Parameter, Buffer]:
        """Also return the buffer that the kernel sees."""
        declared: Buffer
        if tensor.dtype.holder is tensor.dtype:
            declared = buffer = Buffer(tensor.shape, tensor.dtype, "global")
            buffer.strided = None if tensor.strides is None else (tensor.strides, 0)
        else:
            declared = Encoded(tensor.shape, tensor.dtype, tensor.strides)
            buffer = declared.bytes
        value = builder.define(buffer, Value(builder.root))
        return _Parameter(buffer, value, builder.locate(), tensor), declared

    def keep_needed(self, builder: Builder) -> "Signature":
        """Return it without the arrays whose elements and extents the body does not use."""
        used, needed = find_used(builder.root), copy.copy(self)
        parameters = self.get_parameters()
        kept = {
            name
            for name, each in self.inputs.items()
            if each and (each.tensor is None or each.value in used)
        }
        while True:
            needed.inputs = {name: each for name, each in self.inputs.items() if name in kept}
            sizes = walk(size.term for _, size in needed._list_sizes())
            symbols = {each.name for each in sizes if isinstance(each, Size)}
            symbols |= {name for name, (value, _) in builder.symbols.items() if value in used}
            lost = (
                self._find_clue(name) for name in sorted(symbols) if not needed._find_clue(name)
            )
            source = next(filter(None, lost), None)
            if source is None:
                return needed
            kept.add(parameters[source.position].node.name or "")

    def check_complete(self) -> None:
        for name, parameter in self.inputs.items():
            if parameter is None:
                raise error(f"'{name}' must be annotated before the first T.Kernel")

    def get_parameters(self) -> list[_Parameter]:
        return [each for each in self.inputs.values() if each] + self.outputs

    def _list_sizes(self) -> Iterator[tuple[Place, Expr]]:
        """Give each run-time extent, then each run-time stride that an annotation names."""
        for field in ("shape", "strides"):
            for position, parameter in enumerate(self.get_parameters()):
                array = parameter.node
                if isinstance(array, Buffer) and (field == "shape" or array.strided):
                    for dim, size in enumerate(
                        array.extents if field == "shape" else array.get_strides()
                    ):
                        if isinstance(size, Expr):
                            yield Place(position, field, dim), size

    def find_source(self, name: str) -> Place | None:
        """Return the first place where a symbol stands alone."""
        sizes = self._list_sizes()
        return next((at for at, size in sizes if _get_name(size) == name), None)

    def _find_clue(self, name: str) -> Place | None:
        """Return a symbol's source, or else the first place that it follows from, as `n + 1`."""
        clues = (
            at for at, size in self._list_sizes() if (split_size(size.term) or [""])[0] == name
        )
        return self.find_source(name) or next(clues, None)

    def finish(self, builder: Builder) -> list[Part]:
        """Add the code that reads and checks the sizes, and return the list of arguments."""
        # The runtime evaluates every guard before it launches anything, so these may come last.
        for place, size in self._list_sizes():
            self._check_size(builder, place, size)
        body, builder.root.ops = builder.root.ops, []
        for name, (value, location) in builder.symbols.items():
            source = self._find_clue(name)
            # One that `keep_needed` gave has no use for the symbols that it lacks.
            if source is None and self is not builder.root.owner:
                continue
            if source is None:
                raise error(f"no parameter has '{name}' as an extent or a stride", location)
            self._read_symbol(builder, source, value)
        builder.root.ops += body
        builder.root.ops.sort(key=_is_constant, reverse=True)
        return separate([self._declare_argument(n)] for n in range(len(self.get_parameters())))

    def _get_array(self, place: Place) -> Buffer:
        array = self.get_parameters()[place.position].node
        assert isinstance(array, Buffer)
        return array

    def _read_symbol(self, builder: Builder, place: Place, result: Value) -> None:
        """If no value of it gives the size that is there, `_check_size` refuses the call."""
        solved = split_size(dict(self._list_sizes())[place].term)
        assert solved
        _, factor, offset = solved
        if (factor, offset) == (1, 0):
            self._read_size(builder, place, result)
            return
        actual, zero, shift, divisor, rest, clamped = (Value(builder.root) for _ in range(6))
        self._read_size(builder, place, actual)
        steps: list[tuple[Value, list[Part]]] = [
            (zero, ["arith.constant 0"]),
            (shift, [f"arith.constant {offset}"]),
            (divisor, [f"arith.constant {factor}"]),
            (rest, ["arith.subi ", actual, ", ", shift]),
            (clamped, ["arith.maxsi ", rest, ", ", zero]),
            (result, ["arith.divui ", clamped, ", ", divisor]),
        ]
        location = self.get_parameters()[place.position].location
        for value, parts in steps:
            builder.root.ops.append(Op([*parts, " : index"], location, (value,), is_pure=True))

    def _read_size(self, builder: Builder, place: Place, result: Value) -> None:
        array, dim = self._get_array(place), place.dim
        if place.field == "shape":
            parts = ["memref.dim ", array, ", ", to_term(dim), f" : {array.get_type()}"]
            results = [result]
        else:
            rank = len(array.extents)
            types = f"memref<{array.dtype.element_type}>" + ", index" * (1 + 2 * rank)
            parts = ["memref.extract_strided_metadata ", array, f" : {array.get_type()} -> {types}"]
            results = [Value(builder.root) for _ in range(2 + 2 * rank)]
            results[2 + rank + dim] = result
        location = self.get_parameters()[place.position].location
        op = Op(builder.resolve(*parts), location, tuple(results), is_pure=True)
        builder.root.ops.append(op)

    def _check_size(self, builder: Builder, place: Place, size: Expr) -> None:
        """Guard a size that is computed, such as `N + 1`, or a stride that is named twice."""
        is_extent, array = place.field == "shape", self._get_array(place)
        if (name := _get_name(size)) and (is_extent or self.find_source(name) == place):
            return
        actual = Expr(Term(index_type))
        self._read_size(builder, place, builder.define(actual.term, Value(builder.root)))
        holds = actual == size
        if not is_extent:
            is_unused = array.extents[place.dim] == 1, *(extent == 0 for extent in array.extents)
            holds = logical_or(holds, *is_unused)
        message = (
            f"the {'extent' if is_extent else 'stride'} of dimension {place.dim} of {array!r} is "
            "not the one that its annotation works out"
        )
        builder.perform("cf.assert ", hold_as(holds, boolean), f", {quote(message)}")

    def _declare_argument(self, position: int) -> Argument:
        parameter = self.get_parameters()[position]
        node = parameter.node
        attributes = f"tile.name = {quote(node.name or f'arg{position}')}"
        sizes = [size for size in getattr(node, "extents", ()) if isinstance(size, Expr)]
        if names := [quote(_get_name(size)) for size in sizes]:
            attributes += f", tile.dims = [{', '.join(names)}]"
        spelling = node.get_type() if isinstance(node, Buffer) else node.term.type
        return Argument(parameter.value, f": {spelling} {{{attributes}}}", parameter.location)


def _get_name(size: Expr) -> str:
    return size.term.name if isinstance(size.term, Size) else ""


def _is_constant(op: Op) -> bool:
    return isinstance(op.parts[0], str) and op.parts[0].startswith("arith.constant")
