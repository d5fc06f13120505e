"""Arrays of intervals, on which a formula runs op by op: a running error analysis.

Each op takes the range of its exact result over its operands' intervals, in float64, and widens it
by its own rounding. An interval from NaN to NaN is NaN. One that spans its whole type is unknown,
and so is all that is computed from it.
"""

import functools
import itertools
import operator

import ml_dtypes  # noqa: F401 (gives NumPy the names of the narrow floats)
import numpy as np

from generator.elements import BOOL, F32, F64, I64, convert, element_of

#: In roundoffs. It allows for an approximate division, or a product with a reciprocal.
_DIVISION_ERROR = 6


def get_element(dtype):
    return element_of(np.empty(0, getattr(dtype, "dtype", dtype)))


def get_roundoff(element):
    """Of one operation, in the formula and in the reference together."""
    return 2.0**-52 if element == F64 else 2.0**-24 + 2.0**-53


def _get_computed_type(element):
    return F64 if element == F64 else F32


def _binary(function):
    return function, lambda self, other: function(other, self)


class Value:
    """Floats have ends in float64, and the other types have theirs in their own."""

    def __init__(self, low, high, element):
        self.low, self.high, self.element = np.asarray(low), np.asarray(high), element

    @classmethod
    def of(cls, array):
        element = element_of(array)
        array = array.astype(np.float64) if element.is_float else array
        return cls(array, array, element)

    @classmethod
    def between(cls, low, high, element, unknown):
        if element.is_float:
            # An interval that has overflowed at one end only, or that holds NaN and numbers.
            is_special = ~(np.isfinite(low) & np.isfinite(high))
            unknown = unknown | (is_special & (low != high) & ~(np.isnan(low) & np.isnan(high)))
        if np.any(unknown):
            ends = np.array([-np.inf, np.inf] if element.is_float else element.limits, low.dtype)
            low, high = np.where(unknown, ends[0], low), np.where(unknown, ends[1], high)
        return cls(low, high, element)

    @classmethod
    def around(cls, low, high, element, unknown, relative, absolute=0.0, is_exact=False):
        """With an error of `relative` roundoffs and of `absolute`. Underflow may flush to 0."""
        limits = np.finfo(_get_computed_type(element).dtype)

        def move(end, sign):
            error = np.abs(end) * (relative * get_roundoff(element)) + absolute + float(limits.tiny)
            return np.where(is_exact | ~np.isfinite(end), end, end + sign * error)

        low, high = move(low, -1), move(high, 1)
        # Another algorithm may avoid an overflow, or turn it into NaN.
        size = np.maximum(-low, high)
        return cls.between(low, high, element, unknown | (np.isfinite(size) & (size > limits.max)))

    shape = property(lambda self: self.low.shape)
    ndim = property(lambda self: self.low.ndim)
    size = property(lambda self: self.low.size)
    dtype = property(lambda self: self.element.dtype)
    magnitude = property(lambda self: np.maximum(np.abs(self.low), np.abs(self.high)))

    @property
    def ends(self):
        return (self.low,) if self.low is self.high else (self.low, self.high)

    @functools.cached_property
    def unknown(self):
        if self.element.is_float:
            return (self.low == -np.inf) & (self.high == np.inf)
        return self.low != self.high

    def admits(self, actual):
        actual = actual.astype(self.low.dtype)
        is_nan = (self.low != self.low) & (actual != actual)
        return ((self.low <= actual) & (actual <= self.high)) | is_nan | self.unknown

    def view(self, function):
        ends = [np.asarray(function(end)) for end in self.ends]
        return Value(ends[0], ends[-1], self.element)

    def __getitem__(self, index):
        return self.view(lambda end: end[index])

    def reshape(self, *shape):
        return self.view(lambda end: end.reshape(*shape))

    def transpose(self, *order):
        return self.view(lambda end: end.transpose(*order))

    T = property(lambda self: self.view(np.transpose))

    def astype(self, dtype):
        """Rounding is monotonic, so it takes the ends to the ends."""
        to = get_element(dtype)
        low, high = (Value.of(np.asarray(convert(end, to))).low for end in (self.low, self.high))
        unknown = self.unknown
        if to.is_bool:
            unknown = unknown | ((self.low <= 0) & (self.high >= 0) & (self.low != self.high))
        return Value.between(low, high, to, unknown)

    def widen(self, to):
        """A promotion, which does not round to a narrow float."""
        if to == self.element:
            return self
        wide = self.astype(_get_computed_type(to) if to.is_float else to)
        return Value(wide.low, wide.high, to)

    def __neg__(self):
        if self.element.is_float:
            return Value(-self.high, -self.low, self.element)
        return compute_exactly(np.negative, self)

    def __invert__(self):
        return compute_exactly(np.invert, self)

    __add__, __radd__ = _binary(lambda a, b: _calculate(operator.add, a, b))
    __sub__, __rsub__ = _binary(lambda a, b: _calculate(operator.sub, a, b))
    __mul__, __rmul__ = _binary(lambda a, b: _calculate(operator.mul, a, b))
    __truediv__, __rtruediv__ = _binary(lambda a, b: _divide(a, b))
    __and__, __rand__ = _binary(lambda a, b: compute_exactly(operator.and_, a, b))
    __or__, __ror__ = _binary(lambda a, b: compute_exactly(operator.or_, a, b))
    __xor__, __rxor__ = _binary(lambda a, b: compute_exactly(operator.xor, a, b))
    __lt__, __gt__ = _binary(lambda a, b: _compare(operator.lt, a, b))
    __le__, __ge__ = _binary(lambda a, b: _compare(operator.le, a, b))

    def __eq__(self, other):
        return (self <= other) & (self >= other)

    def __ne__(self, other):
        return ~(self == other)


def _get_category(element):
    return 2 if element.is_float else int(not element.is_bool)


def promote(*operands):
    """To the widest type of the highest category. A number raises only the category."""
    types = [each.element for each in operands if isinstance(each, Value)]
    for each in operands:
        if not isinstance(each, Value):
            default = {bool: BOOL, int: I64, float: F32}[type(each)]
            if _get_category(default) > max(map(_get_category, types), default=-1):
                types.append(default)
    to = max(types, key=lambda element: (_get_category(element), element.size))
    return [
        (each if isinstance(each, Value) else Value.of(np.asarray(each))).widen(to)
        for each in operands
    ]


def as_float(x):
    return x if x.element.is_float else x.widen(F32)


def find_range(function, *operands):
    """Of a function that is monotonic in each operand. If one corner is NaN, one end is."""
    corners = [function(*ends) for ends in itertools.product(*(each.ends for each in operands))]
    return functools.reduce(np.minimum, corners), functools.reduce(np.fmax, corners)


def any_unknown(*operands):
    return functools.reduce(np.logical_or, [each.unknown for each in operands])


def compute_exactly(function, *operands):
    """For integers and booleans, and for monotonic functions of floats that never round."""
    operands = promote(*operands)
    low, high = find_range(function, *operands)
    return Value.between(low, high, operands[0].element, any_unknown(*operands))


def _calculate(function, a, b):
    """A result that needs no rounding has none, whether or not it joins an fma."""
    a, b = promote(a, b)
    if not a.element.is_float:
        return compute_exactly(function, a, b)
    low, high = find_range(function, a, b)
    is_exact = (low == high) & (low == low.astype(np.float32))

    return Value.around(low, high, a.element, any_unknown(a, b), 1, is_exact=is_exact)


def _divide(a, b):
    a, b = map(as_float, promote(a, b))
    unknown = any_unknown(a, b) | ((b.low <= 0) & (b.high >= 0))
    return Value.around(*find_range(np.divide, a, b), a.element, unknown, _DIVISION_ERROR)


def _compare(function, a, b):
    a, b = promote(a, b)
    low, high = find_range(function, a, b)
    return Value.between(low, high, BOOL, any_unknown(a, b))
