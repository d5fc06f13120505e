"""A formula while it is written. Each line runs on intervals as soon as it is drawn."""

import contextlib
import copy
import math
import random
import re
import types

import numpy as np

from generator.elements import BOOL, ELEMENTS, FLOATS, INTEGERS, convert

from . import model, ragged_model
from .case import Argument, Case
from .intervals import Value

LAYOUTS = {"dense": 12, "misaligned": 2, "padded": 2, "strided": 1, "permuted": 2, "broadcast": 1}
#: A square of such data leaves the range of f32, and of the last so does a long sum.
SCALES = {"tiny": 2.0**-83, "large": 2.0**66, "huge": 2.0**116}
_COMMON = [ELEMENTS[name] for name in ("f32", "f32", "f32", "bf16", "bf16", "f16")]
#: No value has more elements than this many times those of the first argument, or than the least.
_GROWTH, _LEAST_LIMIT = 2, 4096
#: An interval is vague if it is wider than this share of the usual magnitude.
_VAGUE = 2.0**-5
_OPS = types.SimpleNamespace(**vars(model) | ragged_model.OPS)


class UnsuitableError(Exception):
    """The step does not fit its operands, or a check of its result would prove little."""


def require(condition):
    if not condition:
        raise UnsuitableError


def _is_sharp(value):
    is_vague = value.unknown
    if value.element.is_float:
        magnitudes = value.magnitude[np.isfinite(value.magnitude)]
        usual = np.maximum(value.magnitude, magnitudes.mean() if magnitudes.size else 0)
        is_vague = is_vague | (value.high - value.low > _VAGUE * usual + 2.0**-100)
    return is_vague.sum() <= value.size / 10


class Draft:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self._data = np.random.default_rng(seed)
        self._has_specials = self.chance(0.1)
        self._has_extremes = self.chance(0.12)
        self._is_whole = self.chance(0.5)
        self._float = self.pick(_COMMON if self.chance(0.8) else FLOATS)
        self.limit = _LEAST_LIMIT
        #: The arrays that a step may use, by name.
        self.values = {}
        self._arguments, self._lines, self._results, self._reached = {}, [], [], set()
        self._views = set()

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        """From a list, or from a dictionary of weights."""
        weights = list(choices.values()) if isinstance(choices, dict) else None
        choices = list(choices)
        require(choices)
        return self.random.choices(choices, weights)[0]

    def reach(self, group, name):
        self._reached.add((group, name))
        return name

    @contextlib.contextmanager
    def attempt(self):
        """Takes back a step that turns out unsuitable."""
        state = {
            name: getattr(self, name)
            for name in ("values", "_arguments", "_lines", "_views", "_reached")
        }
        saved = {name: copy.copy(each) for name, each in state.items()}
        try:
            yield
        except UnsuitableError:
            vars(self).update(saved)

    def draw_float_type(self):
        return self._float if self.chance(0.8) else self.pick(FLOATS)

    def draw_type(self):
        return self.draw_float_type() if self.chance(0.8) else self.pick([*INTEGERS, BOOL, BOOL])

    def _draw_values(self, shape, element):
        if element.is_bool:
            return self._data.random(shape) < self.pick([0.02, 0.5, 0.5, 0.98])
        if not element.is_float:
            highest = self.pick([4, 4, 100, element.limits[1]])
            lowest = -highest if element.is_signed else 0
            return self._data.integers(lowest, highest, shape, element.dtype)
        if self._is_whole:
            values = self._data.integers(-12, 13, shape) / 4
        else:
            values = self._data.normal(self.pick([0, 0, 0, 1, -20]), self.pick([1, 1, 4]), shape)
        if self._has_extremes and element.limits[1] > 1e38 and self.chance(0.7):
            values = values * SCALES[self.reach("data", self.pick(list(SCALES)))]
        values = np.asarray(values)
        if self._has_specials and values.size and self.chance(0.6):
            special = self.pick({-np.inf: 3, np.inf: 1, np.nan: 1})
            values.flat[self._data.integers(values.size, size=self.pick([1, 3]))] = special
            self.reach("data", str(special))
        return convert(values, element)

    def _draw_strides(self, shape, layout):
        order = list(range(len(shape)))
        if layout == "permuted":
            self.random.shuffle(order)
        strides, stride = [0] * len(shape), 1
        for dim in reversed(order):
            strides[dim] = stride * (self.pick([1, 2, 3]) if layout == "strided" else 1)
            padding = self.pick([1, 8]) if layout == "padded" else 0
            stride = strides[dim] * (max(shape[dim], 1) + padding)
        if layout == "broadcast" and shape:
            strides[self.pick(order)] = 0
        return tuple(strides)

    def add_array(self, values):
        layout = self.reach("layout", self.pick(LAYOUTS))
        misalignment = self.pick([1, 2, 3]) if layout == "misaligned" else 0
        argument = Argument(values, self._draw_strides(values.shape, layout), misalignment)
        # Along a stride of 0, one element is left.
        argument.values = argument.lay_out().copy()
        name = f"x{len(self._arguments)}"
        self._arguments[name], self.values[name] = argument, Value.of(argument.values)
        self.reach("type", str(self.values[name].element))
        self.reach("rank", str(values.ndim))
        if len(self._arguments) == 1:
            self.limit = max(_GROWTH * values.size, _LEAST_LIMIT)
        return name

    def draw_array(self, shape, element):
        require(not self._arguments or math.prod(shape) <= self.limit)
        return self.add_array(np.asarray(self._draw_values(shape, element)))

    def draw_indices(self, shape, count, dtype=np.int64, ignored=None):
        require(count > 0 and math.prod(shape) <= self.limit)
        indices = np.asarray(self._data.integers(count, size=shape, dtype=dtype))
        if ignored is not None:
            indices[self._data.random(shape) < 0.2] = ignored
        return self.add_array(indices)

    def draw_offsets(self, length):
        """Some repeat, and some leave out the first or the last elements."""
        count = self.pick([1, 2, 5, 40, 150])
        gaps = self._data.random(count + 2) ** self.pick([1, -1.5])
        gaps[[0, -1]] *= self.chance(0.3)
        offsets = np.round(np.cumsum(gaps)[:-1] / gaps.sum() * length)
        return self._add_bounds(offsets)

    def draw_counts(self, shape, least, most):
        return self._add_bounds(self._data.choice(self._data.integers(least, most + 1, 6), shape))

    def _add_bounds(self, values):
        return self.add_array(np.asarray(values, self.pick([np.int32, np.int64])))

    def draw_shares(self, shape):
        return self.add_array(np.asarray(self._data.uniform(0.05, 1, shape), np.float32))

    def add_scalar(self, number):
        name = f"s{len(self._arguments)}"
        self._arguments[name] = number
        self.reach("operand", "captured scalar")
        return name

    def let(self, expression):
        """Adds a line, and gives its variable's name."""
        names = {"ops": _OPS, "math": math, **self._arguments, **self.values}
        with np.errstate(all="ignore"):
            try:
                value = eval(expression, names)
            except ValueError as error:
                # Two operands that each broadcast with a third need not with each other.
                require("broadcast" not in str(error))
                raise
            require(value.size <= self.limit and _is_sharp(value))
        return self._add_line(expression, value)

    def let_pair(self, expression):
        """One call with two results, of which a line takes either or both. Gives the last."""
        wanted = self.pick([[0], [0], [1], [0, 1], [1, 0]])
        names = [self.let(f"{expression}[{each}]") for each in wanted]
        self._lines[-len(names) :] = [
            f"{names[0]} = (pair := {expression})[{wanted[0]}]",
            *(f"{name} = pair[{wanted[1]}]" for name in names[1:]),
        ]
        return names[-1]

    def let_view(self, expression):
        name = self.let(expression)
        self._views.add(name)
        return name

    def _add_line(self, expression, value):
        name = f"v{len(self._lines)}"
        self._lines.append(f"{name} = {expression}")
        self.values[name] = value
        return name

    def add_result(self, name):
        """A result is rounded before any further use, so this comes before the first."""
        value = self.values[name]
        if name in self._views and value.element.is_float and value.element.size < 4:
            # That would round what it views, which earlier lines may have used.
            name = self._add_line(f'{name}.astype("{value.dtype}")', value)
        with np.errstate(all="ignore"):
            rounded = value.astype(value.element)
        if value.element.name == "f8E5M2":
            # An infinity saturates, unless it is that of an extremum.
            is_open = np.isinf(value.magnitude)
            rounded = Value.between(rounded.low, rounded.high, value.element, is_open)
        self.values[name] = rounded
        self._results.append(name)

    def finish(self):
        """What no line uses is a result too."""
        used = set(re.findall(r"\w+", " ".join(line.partition("=")[2] for line in self._lines)))
        for name in list(self.values):
            if name not in used | {*self._results, *self._arguments}:
                self.add_result(name)
        if len(self._results) > 1:
            self.reach("results", "several")
        if used & set(self._results):
            self.reach("results", "used again")
        expected = {name: self.values[name] for name in self._results}
        return Case(self._arguments, self._lines, expected, self._reached)
