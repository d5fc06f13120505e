"""A kernel while it is being written: its arguments, its names, and what each place can see."""

import dataclasses
import itertools
import re
from dataclasses import dataclass

import numpy as np

from generator.draws import Draws
from generator.elements import convert

from .case import Array, Case, indent, spell_tuple
from .model.scalars import TYPES

SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = [*SIGNED, "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float32", "float64", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
#: The names of buffers and of scalar parameters begin with these. Any function may use them.
_SHARED_PREFIXES = "xyskbmn"
_LENGTHS = [1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 16, 32, 33, 64]
_ODD_FLOATS = [0.1, -0.7, 1 / 3, 300.0, -448.0, 65504.0, 3e9, -1e20, 1e-6, np.inf, -np.inf, np.nan]


def get_kind(dtype):
    return "float" if "float" in dtype else "bool" if dtype == "bool" else "int"


@dataclass(frozen=True)
class Scope:
    """What the code at one place can use."""

    #: "block" where all threads do the same, or else "parallel" or "thread".
    level: str = "block"
    #: The indices that tell this iteration or thread from the others, with their extents.
    own: tuple = ()
    #: Signed integers that are near 0 or near an extent, and the loop indices among them.
    positions: tuple = ()
    indices: tuple = ()
    #: Pairs of an expression and its kind: those that can be read, and those that can be assigned.
    values: tuple = ()
    variables: tuple = ()
    jumps: tuple = ()
    #: About how often this code runs, and how many loops, branches and macros are around it.
    trips: int = 1
    depth: int = 0
    is_in_helper: bool = False
    allows_effects: bool = True
    #: Whether integers are computed mostly from what one variant knows at compile time.
    prefers_indices: bool = False

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    def plus(self, **more):
        return self.but(**{name: (*getattr(self, name), *items) for name, items in more.items()})

    def enter_loop(self, indices, trips, jumps):
        inner = self.plus(positions=indices, indices=indices)
        return inner.but(trips=self.trips * max(trips, 1), depth=self.depth + 1, jumps=jumps)


class Draft(Draws):
    def __init__(self, seed):
        super().__init__(seed)
        sizes = {"m": self.choice([1, 2, 2, 3, 4]), "n": self.choice(_LENGTHS)}
        self.case = Case(sizes, self.choice([1, 1, 1, 1, 2, 3]))
        self.inputs, self.outputs = [], []
        #: The inputs whose floats sum exactly.
        self.tame = set()
        #: The buffers that the parallel loop or the thread-level code at hand writes.
        self.busy = set()
        #: The lines that start and end the launch.
        self.prologue, self.epilogue = [], []
        self._numbers = itertools.count()

    def note(self, group, name):
        self.case.reached.add((group, name))

    def pick(self, group, weights):
        """Draws one of the keys, and counts it."""
        (name,) = self.choices(list(weights), weights.values())
        self.note(group, name)
        return name

    def name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def dtype(self, kind=None):
        kind = kind or self.choices(["int", "float", "bool"], [14, 5, 1])[0]
        among = {"int": [*INTEGERS, "int32"], "float": FLOATS + FLOATS[:3], "bool": ["bool"]}
        dtype = self.choice(among[kind])
        self.note("type", dtype)
        return dtype

    def extent(self):
        return self.choice(["n", "n", str(self.choice(_LENGTHS[:-3]))])

    def measure(self, extent):
        return self.case.sizes.get(extent) or int(extent)

    def integer(self, dtype):
        """One that is small, at an end of the type's range, or anywhere."""
        lowest, highest = TYPES[dtype].element.limits
        return self.choice(
            [
                max(lowest, self.randint(-4, 9)),
                self.choice([lowest, lowest + 1, highest // 2 + 1, highest - 1, highest]),
                self.randint(lowest, highest),
            ]
        )

    def numbers(self, dtype, count, is_tame):
        """Any sum of tame floats is exact."""
        if get_kind(dtype) == "float":
            odd = 0 if is_tame else 0.3
            drawn = [
                self.choice(_ODD_FLOATS) if self.chance(odd) else self.randint(-20, 20) / 4
                for _ in range(count)
            ]
            return convert(np.array(drawn), TYPES[dtype].element)
        lowest, highest = TYPES[dtype].element.limits
        if is_tame or dtype == "bool":
            drawn = [self.randint(max(lowest, -3), min(highest, 9)) for _ in range(count)]
            return np.array(drawn, dtype)
        return np.array([self.integer(dtype) for _ in range(count)], dtype)

    def _add_argument(self, prefix, dtype, extents, is_tame):
        blocks = self.case.blocks
        array = Array(self.name(prefix), dtype, tuple(extents), is_by_block=blocks > 1)
        shape = [blocks] * array.is_by_block + list(map(self.measure, extents))
        self.case.arrays[array] = self.numbers(dtype, np.prod(shape), is_tame).reshape(shape)
        return array

    def add_input(self, dtype, extents, is_tame):
        self.inputs.append(self._add_argument("x", dtype, extents, is_tame))
        if is_tame:
            self.tame.add(self.inputs[-1])
        return self.inputs[-1]

    def add_output(self, dtype, extents):
        """An argument that starts with tame values."""
        self.outputs.append(self._add_argument("y", dtype, extents, is_tame=True))
        return self.outputs[-1]

    def add_scratch(self, scope, dtype, extents):
        """A buffer of the kernel's own, which is filled first and copied out last."""
        extents = tuple(str(self.measure(extent)) for extent in extents)
        array = Array(self.name("s"), dtype, extents, scope)
        self.note("scope", scope)
        self.prologue += [
            f'{array.name} = T.alloc_{scope}({spell_tuple(extents)}, "{dtype}")',
            f"T.fill({array.name}, {self.randint(0, 3)})",
        ]
        result = self._add_argument("y", dtype, extents, is_tame=True)
        if scope == "local":
            places = itertools.product(*(map(str, range(int(each))) for each in extents))
            self.epilogue += [f"{result.at(*at)} = {array.at(*at)}" for at in places]
        else:
            self.epilogue.append(f"T.copy({array.name}, {result.whole()})")
        self.outputs.append(array)
        return array

    def add_destination(self, dtype, extents):
        scope = self.choice(["global"] * 4 + ["shared", "fragment"])
        if scope == "global":
            return self.add_output(dtype, extents)
        return self.add_scratch(scope, dtype, extents)

    def list_readable(self):
        return [array for array in self.inputs + self.outputs if array not in self.busy]

    def define(self, name, parameters, body, variables=None):
        """Adds a helper, or a macro if it is given the `variables` that it may assign.

        It also takes the caller's names that it uses, which are returned.
        """
        first = int(re.search(r"\d+", name)[0])
        used = dict.fromkeys(re.findall(r"\b(?:[a-z]\d+|bx|m|n)\b", "\n".join(body)))
        free = [each for each in used if each[0] in _SHARED_PREFIXES or int(each[1:]) < first]
        declared = [each + ": T.Ref" * (each in (variables or ())) for each in parameters + free]
        head = ["@T.macro"] * (variables is not None) + [f"def {name}({', '.join(declared)}):"]
        self.case.functions.append(head + indent(body))
        return free
