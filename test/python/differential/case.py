"""A generated kernel with its arguments, and the ways of writing it that must not matter."""

import ast
import contextlib
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from .model.rewrite import run

SIZE_STYLES = ("dynamic", "const", "plain")
#: Stands in a body for the option of a `T.unroll` that may be explicit.
EXPLICIT = "<explicit>"


@dataclass(frozen=True)
class Variant:
    threads: int
    #: Whether `m` and `n` are from `T.dynamic`, from `T.const`, or plain Python integers.
    sizes: str = "dynamic"
    is_explicit: bool = False
    #: Whether typed constants stand in place of the scalar parameters.
    has_constants: bool = False


@dataclass(frozen=True, eq=False)
class Array:
    name: str
    dtype: str
    #: Each is "m", "n" or a number, as it is written.
    extents: tuple
    scope: str = "global"
    #: With several blocks, each has its own part of an argument, along one more dimension.
    is_by_block: bool = False

    def at(self, *items):
        return f"{self.name}[{', '.join(['bx'] * self.is_by_block + list(items))}]"

    def whole(self):
        return self.at(*[":"] * len(self.extents)) if self.is_by_block else self.name

    @property
    def is_float(self):
        return "float" in self.dtype


def indent(lines):
    return [f"    {line}" for line in lines]


def spell_tuple(items):
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


@dataclass
class Case:
    sizes: dict
    blocks: int
    #: The arguments' values by `Array`, and the NumPy scalars by name.
    arrays: dict = field(default_factory=dict)
    scalars: dict = field(default_factory=dict)
    #: The lines of each helper and macro, and those of the launch.
    functions: list = field(default_factory=list)
    body: list = field(default_factory=list)
    #: What each variant must leave in the arrays.
    expected: dict = field(default_factory=dict)
    reached: set = field(default_factory=set)

    def write(self, variant):
        parameters, head, top = [array.name for array in self.arrays], [], []
        if variant.sizes == "plain":
            top = ["", f"m, n = {self.sizes['m']}, {self.sizes['n']}"]
        else:
            head.append(f'm, n = T.{variant.sizes}("m, n")')
        for array in self.arrays:
            shape = spell_tuple([str(self.blocks)] * array.is_by_block + list(array.extents))
            head.append(f'{array.name}: T.Tensor({shape}, "{array.dtype}")')
        for name, value in self.scalars.items():
            if variant.has_constants:
                # A parameter is never written negative, and nor is `0 - 3`.
                number = f"0 - {-value.item()}" if value < 0 else value.item()
                head.append(f"{name} = T.{value.dtype}({number})")
            else:
                parameters.append(f"{name}: T.{value.dtype}")
        launch = f"with T.Kernel({self.blocks}, threads={variant.threads}) as bx:"
        kernel = [*head, launch, *indent(self.body)]
        parts = [
            ["from types import SimpleNamespace", "", "import tilefold.language as T", *top],
            *self.functions,
            [f"def kernel({', '.join(parameters)}):", *indent(kernel)],
        ]
        source = "\n\n\n".join(map("\n".join, parts)) + "\n"
        return source.replace(EXPLICIT, f"explicit={variant.is_explicit}")

    def list_scalars(self, variant):
        return [] if variant.has_constants else list(self.scalars.values())

    def predict(self, variant):
        """Runs the variant as plain Python, and gives the arrays that it leaves."""
        arrays = [values.copy() for values in self.arrays.values()]
        self.reached |= run(self.write(variant), self.sizes, arrays + self.list_scalars(variant))
        return arrays

    def compute_static_numbers(self, variant):
        """What Python makes of each expression that has only numbers and static sizes."""
        sizes = {} if variant.sizes == "dynamic" else self.sizes
        names = {"T": SimpleNamespace(min=min, max=max, abs=abs), **sizes}
        for array, values in self.arrays.items():
            written = ["bx"] * array.is_by_block + list(array.extents)
            shape = [
                None if extent in self.sizes and not sizes else size
                for extent, size in zip(written, values.shape, strict=True)
            ]
            names[array.name] = SimpleNamespace(shape=shape)
        for node in ast.walk(ast.parse(self.write(variant))):
            if isinstance(node, ast.BinOp | ast.UnaryOp):
                with contextlib.suppress(
                    ArithmeticError, AttributeError, MemoryError, NameError, TypeError, ValueError
                ):
                    yield eval(ast.unparse(node), dict(names))

    def describe(self):
        lines = []
        for array, values in self.arrays.items():
            numbers = values.astype(np.float64) if array.is_float else values
            lines.append(f"# {array.name} = {numbers.tolist()}")
        lines += [f"# {name} = {value}" for name, value in self.scalars.items()]
        for variant in self.expected:
            lines += ["", f"# {variant}", self.write(variant)]
        return "\n".join(lines)
