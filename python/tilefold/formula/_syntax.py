"""Writes the text of an MLIR function, op by op."""

import itertools
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tilefold.formula._declarations import Declaration
from tilefold.language._diagnostics import Location
from tilefold.language._dtypes import DType, wrap
from tilefold.language._ir import quote


class Value(NamedTuple):
    name: str
    type: str


class Tensor(NamedTuple):
    """A tensor's type, with a value for each extent that is dynamic."""

    sizes: tuple[int | Value, ...]
    element: str

    def __str__(self) -> str:
        return f"tensor<{_spell_shape(self.sizes, self.element)}>"


#: For each dimension of an operand, the loop that indexes it, or None for the constant 0.
IndexingMap = Sequence[int | None]


def _join(items: Iterable[object]) -> str:
    return ", ".join(item.name if isinstance(item, Value) else str(item) for item in items)


def _list_typed(values: Sequence[Value]) -> str:
    return f"{_join(values)} : {_join(each.type for each in values)}"


def _spell_sizes(sizes: Iterable[object]) -> list[str]:
    return [str(size) if isinstance(size, int) else "?" for size in sizes]


def _spell_shape(sizes: Iterable[object], element: str) -> str:
    return "x".join([*_spell_sizes(sizes), element])


def _spell_map(rank: int, indices: IndexingMap) -> str:
    results = _join(0 if loop is None else f"d{loop}" for loop in indices)
    return f"affine_map<({_join(f'd{loop}' for loop in range(rank))}) -> ({results})>"


def _spell_number(number: float, element: str) -> str:
    if element == "i1":
        return "true" if number else "false"
    if element.startswith("f"):
        # Only in hexadecimal can MLIR read an infinity or a NaN.
        bits = struct.pack(">d" if element == "f64" else ">f", number)
        return f"0x{bits.hex().upper()} : {element}"
    return f"{number} : {element}"


def to_signless(number: float, dtype: DType) -> float:
    return wrap(int(number), DType(dtype.removeprefix("u"))) if dtype.kind == "uint" else number


def _make_identifier(name: str) -> str:
    """Names are the user's text."""
    word = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    return word if word[:1].isalpha() else f"v{word}"


class Builder:
    def __init__(self) -> None:
        #: That of the ops to come.
        self.location: Location | None = None
        self._parameters: dict[Value, str] = {}
        self._lines: list[str] = []
        #: The symbol of each reducer, by what follows it.
        self._reducers: dict[str, str] = {}
        self._indent = "  "
        self._numbers = itertools.count()

    def finish(self, name: str, parameters: Sequence[Value]) -> str:
        signature = _join(self._parameters[each] for each in parameters)
        lines = [f"func.func @{_make_identifier(name)}({signature}) {{", *self._lines, "  return"]
        reducers = [f"tile.reducer {symbol} {text}" for text, symbol in self._reducers.items()]
        return "\n".join([*reducers, *lines, "}\n"])

    def finish_region(self, parameters: Sequence[Value], results: Sequence[Value]) -> str:
        header = f" ^bb0({_join(self._parameters[x] for x in parameters)}):" if parameters else ""
        return "\n".join([f"{{{header}", *self._lines, f"  tile.yield {_list_typed(results)}", "}"])

    def add_reducer(self, name: str, text: str) -> str:
        """Return its symbol, which no function's name can be."""
        return self._reducers.setdefault(text, f"@{name}.{len(self._reducers)}")

    def _write(self, text: str) -> None:
        if self.location:
            file, line, column = self.location
            text += f" loc({quote(file)}:{line}:{column})"
        self._lines.append(self._indent + text)

    def _make_value(self, type_: object) -> Value:
        return Value(f"%{next(self._numbers)}", str(type_))

    def _define(self, text: str, type_: object) -> Value:
        value = self._make_value(type_)
        self._write(f"{value.name} = {text}")
        return value

    # Parameters

    def add_parameter(self, name: str, type_: str, attributes: str = "") -> Value:
        spelling = "%" + _make_identifier(name)
        while any(each.name == spelling for each in self._parameters):
            spelling += f"_{len(self._parameters)}"
        value = Value(spelling, type_)
        self._parameters[value] = f"{spelling}: {type_}{attributes}"
        return value

    def add_array(self, name: str, array: Declaration, *, is_written: bool) -> Value:
        layout = f", strided<[{_join(_spell_sizes(array.strides))}]>" if array.strides else ""
        names = _join(quote(size) for size in array.shape if isinstance(size, str))
        memref = f"memref<{_spell_shape(array.shape, array.element_type)}{layout}>"
        attributes = [f"tile.dims = [{names}]"] if names else []
        attributes += [] if is_written else ["tile.readonly"]
        return self.add_parameter(name, memref, f" {{{_join(attributes)}}}" if attributes else "")

    def load(self, array: Value, declared: Declaration) -> Value:
        """Tensors are signless, as arith wants their elements."""
        tensor = f"tensor<{_spell_shape(declared.shape, declared.element_type)}>"
        text = f"bufferization.to_tensor {array.name} restrict : {array.type} to {tensor}"
        signless = _spell_shape(declared.shape, declared.element_type.removeprefix("u"))
        return self._bitcast(self._define(text, tensor), f"tensor<{signless}>")

    def store(self, tensor: Value, array: Value, declared: Declaration) -> None:
        stored = f"tensor<{_spell_shape(declared.shape, declared.element_type)}>"
        self._write(
            f"bufferization.materialize_in_destination {self._bitcast(tensor, stored).name} "
            f"in writable {array.name} : ({stored}, {array.type}) -> ()"
        )

    def _bitcast(self, tensor: Value, type_: str) -> Value:
        return tensor if tensor.type == type_ else self.cast("tensor.bitcast", tensor, type_)

    # Scalars

    def constant(self, number: float, element: str) -> Value:
        return self._define(f"arith.constant {_spell_number(number, element)}", element)

    def compute(self, op: str, operands: Sequence[Value], element: str) -> Value:
        return self._define(f"{op} {_join(operands)} : {operands[-1].type}", element)

    def cast(self, op: str, value: Value, type_: str) -> Value:
        return self._define(f"{op} {value.name} : {value.type} to {type_}", type_)

    def check(self, value: Value, holds: Value, message: str) -> Value:
        self._write(f"cf.assert {holds.name}, {quote(message)}")
        return value

    def get_extent(self, tensor: Value, dim: int) -> Value:
        position = self.constant(dim, "index")
        return self._define(f"tensor.dim {tensor.name}, {position.name} : {tensor.type}", "index")

    def get_position(self, loop: int) -> Value:
        return self._define(f"linalg.index {loop} : index", "index")

    def extract(self, tensor: Value, indices: Sequence[Value], element: str) -> Value:
        text = f"tensor.extract {tensor.name}[{_join(indices)}] : {tensor.type}"
        return self._define(text, element)

    # Tensors

    def generic(
        self,
        result: Tensor,
        inputs: Sequence[tuple[Value, IndexingMap, str]],
        write_body: Callable[[list[Value]], Value],
    ) -> Value:
        """Each input comes with its map and its element type. The body gets their elements."""
        rank = len(result.sizes)
        dynamic = [size for size in result.sizes if isinstance(size, Value)]
        empty = self._define(f"tensor.empty({_join(dynamic)}) : {result}", result)
        maps = [_spell_map(rank, each) for each in [*(map_ for _, map_, _ in inputs), range(rank)]]
        ins = f" ins({_list_typed([tensor for tensor, _, _ in inputs])})" if inputs else ""
        value = self._make_value(result)
        elements = [self._make_value(element) for _, _, element in inputs]
        block = [*elements, self._make_value(result.element)]
        self._lines += [
            f"  {value.name} = linalg.generic {{indexing_maps = [{_join(maps)}], "
            f"iterator_types = [{_join([quote('parallel')] * rank)}]}}"
            f"{ins} outs({_list_typed([empty])}) {{",
            f"  ^bb0({_join(f'{each.name}: {each.type}' for each in block)}):",
        ]
        self._indent = "    "
        self._write(f"linalg.yield {_list_typed([write_body(elements)])}")
        self._indent = "  "
        self._write(f"}} -> {result}")
        return value

    def collapse(self, tensor: Value, groups: list[list[int]], result: Tensor) -> Value:
        text = f"tensor.collapse_shape {tensor.name} {groups} : {tensor.type} into {result}"
        return self._define(text, result)

    def expand(self, tensor: Value, groups: list[list[int]], result: Tensor) -> Value:
        return self._define(
            f"tensor.expand_shape {tensor.name} {groups} output_shape [{_join(result.sizes)}] "
            f": {tensor.type} into {result}",
            result,
        )

    def slice(self, tensor: Value, windows: Sequence[tuple[int, int]], result: Tensor) -> Value:
        starts, steps = map(list, zip(*windows, strict=True))
        return self._define(
            f"tensor.extract_slice {tensor.name}{starts} "
            f"[{_join(result.sizes)}] {steps} : {tensor.type} to {result}",
            result,
        )

    def run(
        self,
        words: Sequence[str | Value],
        attributes: Sequence[str],
        operands: Sequence[Value],
        results: Sequence[Tensor],
    ) -> list[Value]:
        """Write an op of the tile dialect. The types of `operands` follow its attributes."""
        values = [self._make_value(each) for each in results]
        options = [f"{{{_join(attributes)}}}"] if attributes else []
        text = " ".join(_join([word]) for word in [*words, *options])
        types = _join(each.type for each in operands)
        self._write(f"{_join(values)} = {text} : {types} -> {_join(results)}")
        return values
