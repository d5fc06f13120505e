"""A generated formula, its arguments, and the intervals that hold its results."""

from dataclasses import dataclass

import numpy as np

from arrays import guarded

HEADER = "import math\n\nimport tilefold\nfrom tilefold import ops\n\n\n"


@dataclass
class Argument:
    values: np.ndarray
    #: In elements.
    strides: tuple
    misalignment: int

    def lay_out(self):
        """The array, with guard values around it and in its gaps."""
        shape, dtype = self.values.shape, self.values.dtype
        span = 1 + sum(max(n - 1, 0) * step for n, step in zip(shape, self.strides, strict=True))
        flat = guarded((span,), dtype, self.misalignment)
        start = flat.ctypes.data - flat.base.ctypes.data
        array = np.ndarray(
            shape, dtype, flat.base, start, [s * dtype.itemsize for s in self.strides]
        )
        array[...] = self.values
        return array

    def __str__(self):
        place = f"strides {self.strides}, {self.misalignment} past a 16-byte boundary"
        return f"{self.values.dtype} {self.values.shape}, {place}"


@dataclass
class Case:
    #: By name, an `Argument` or a number.
    arguments: dict
    lines: list
    #: By name, in the order in which they are returned.
    expected: dict
    reached: set

    @property
    def source(self):
        body = [*self.lines, f"return {', '.join(self.expected)}"]
        head = f"@tilefold.fuse\ndef formula({', '.join(self.arguments)}):\n"
        return HEADER + head + "".join(f"    {line}\n" for line in body)

    def make_arguments(self):
        given = self.arguments.values()
        return [each.lay_out() if isinstance(each, Argument) else each for each in given]

    def describe(self):
        notes = "".join(f"# {name}: {each}\n" for name, each in self.arguments.items())
        return f"{self.source}\n\n{notes}"
