"""NumPy scalars that promote as the manual says, and know whether they are written negative."""

import functools
import operator

import numpy as np

from generator.elements import ELEMENTS, convert
from generator.reference import UnpredictableError


class Type:
    """Calling a type casts."""

    def __init__(self, element, is_index=False):
        self.element, self.dtype, self.name = element, element.dtype, element.dtype.name
        self.is_float, self.is_index = element.is_float, is_index
        self.is_signed, self.is_unsigned = self.dtype.kind == "i", self.dtype.kind == "u"
        self.bits = 1 if element.is_bool else 8 * element.size
        self.rank = self.is_float, self.bits, self.is_unsigned

    def __call__(self, value):
        value = as_scalar(value)
        type = WIDE_INDEX if self is INT64 and value.get_type().is_index else self
        return Scalar(value.to(type), type, value.is_negative, value.is_moving)


TYPES = {each.dtype.name: Type(each) for each in ELEMENTS.values()}
BOOL, INT32, INT64, UINT32, UINT64, FLOAT32, FLOAT64 = (
    TYPES[name] for name in ("bool", "int32", "int64", "uint32", "uint64", "float32", "float64")
)
#: Both have 64 bits. The first is `int32` by name, and the second `int64`.
INDEX, WIDE_INDEX = (Type(ELEMENTS["i64"], is_index=True) for _ in range(2))


class Scalar:
    """A NumPy scalar with its type, or a Python number with none."""

    __slots__ = ("is_moving", "is_negative", "is_size", "place", "type", "value")

    def __init__(
        self, value, type=None, is_negative=False, is_moving=False, place=None, is_size=False
    ):
        self.value, self.type = value, type
        #: Whether it is written negative, whatever its value.
        self.is_negative = is_negative
        #: Whether it is written with an element, or with the index of a loop, a block or a thread.
        self.is_moving = is_moving
        #: Whether it is written with extents and Python's numbers alone.
        self.is_size = is_size or type is None
        #: The element that it was read from.
        self.place = place

    def get_type(self):
        if self.type:
            return self.type
        if isinstance(self.value, float):
            return FLOAT32
        return INT32 if -(2**31) <= self.value < 2**31 else INT64 if self.value < 2**63 else UINT64

    def to(self, type):
        value, source = self.value, self.type
        if source is type:
            return value
        if source is None:
            source = FLOAT64 if isinstance(value, float) else self.get_type()
            value = source.dtype.type(value)
        if type in (FLOAT32, FLOAT64) or not (source.is_float or type.is_float):
            return value.astype(type.dtype)
        return convert(np.array([value]), type.element)[0]

    def is_ordinary(self):
        """Whether a Python number says all that there is to know of it."""
        return self.type is None and self.is_negative == (self.value < 0)

    def as_signed(self):
        type = self.get_type()
        return TYPES[type.name.removeprefix("u")](self) if type.is_unsigned else self

    def astype(self, name):
        return TYPES[name](self)

    def __index__(self):
        return int(self.value)

    def __bool__(self):
        return bool(self.value != 0)

    def __neg__(self):
        if self.is_ordinary():
            return as_scalar(-self.value)
        type = self.type and _for_arithmetic(promote(self.type, INT32))
        return Scalar(
            -self.to(type), type, not self.is_negative, self.is_moving, is_size=self.is_size
        )

    def __invert__(self):
        type = promote(self.type, INT32) if self.type.is_signed else self.type
        return Scalar(
            ~self.to(type), type, not self.is_negative, self.is_moving, is_size=self.is_size
        )

    def __pow__(self, exponent):
        return functools.reduce(operator.mul, [self] * int(exponent))

    def __abs__(self):
        return Scalar(abs(self.value), self.type, False, self.is_moving, is_size=self.is_size)


def as_scalar(value):
    return value if isinstance(value, Scalar) else Scalar(value, None, value < 0)


def extent(number):
    return Scalar(np.int64(number), INDEX, is_size=True)


def make_iv(number, type=INDEX, is_negative=False):
    return Scalar(np.int64(number), type, is_negative, is_moving=True)


# Types


def promote(a, b, is_exact=False):
    """`is_exact` is for the operations that do not cut an index to 32 bits beside a `uint32`."""
    if a.is_index or b.is_index:
        other = b if a.is_index else a
        if other.is_float or other is UINT64:
            return other
        if INT64 in (a, b) or WIDE_INDEX in (a, b):
            return WIDE_INDEX
        return INDEX if other is not UINT32 else WIDE_INDEX if is_exact else UINT32
    if a is not b and a.is_float and a.rank == b.rank:
        return FLOAT32
    return a if a.rank >= b.rank else b


def _for_arithmetic(type):
    return INT32 if type is BOOL else FLOAT32 if type.is_float and type.bits == 8 else type


# Whether the result of an operation is written negative


def _never(a, b):
    return False


def _first(a, b):
    return a.is_negative


def _only_first(a, b):
    return a.is_negative and not b.is_negative


def _only_one(a, b):
    return a.is_negative != b.is_negative


def _both(a, b):
    return a.is_negative and b.is_negative


def _as_a_sum(a, b):
    """`-k + 1` is, while `-1 + i` is `i - 1`."""
    return _both(a, b) if a.is_moving or b.is_moving else a.is_negative


# Operations


def _make_result(value, type, a, b, is_negative=_never):
    is_moving, is_size = a.is_moving or b.is_moving, a.is_size and b.is_size
    return Scalar(value, type, is_negative(a, b), is_moving, is_size=is_size)


def _compute(function, a, b, type):
    x, y = a.to(type), b.to(type)
    if type.is_float and type.bits < 32:
        return Scalar(function(np.float32(x), np.float32(y)), FLOAT32).to(type)
    return function(x, y)


def _compute_numbers(function, a, b, is_negative):
    """A negative number counts from the end, unless it comes of a sum such as `k - 1`."""
    value = function(a.value, b.value)
    may_step_back = function in (operator.add, operator.sub) and a.value >= 0
    if a.is_ordinary() and b.is_ordinary() and not may_step_back:
        return as_scalar(value)
    return _make_result(value, None, a, b, is_negative)


def _check_sizes(function, a, b, result):
    """Python computes on static sizes and numbers, and does not wrap at 64 bits."""
    are_sizes = all(x.type is None or x.type.is_index for x in (a, b))
    if result.is_moving or result.type.is_float or not are_sizes:
        return
    if not (result.type.is_index and result.value == function(int(a), int(b))):
        raise UnpredictableError("a size that wraps only where it is dynamic")


def _define_arithmetic(function, is_negative=_never, keeps_booleans=False, exact=None):
    def apply(a, b):
        if a.type is None and b.type is None:
            return _compute_numbers(function, a, b, is_negative)
        type = promote(a.get_type(), b.get_type())
        type = type if keeps_booleans else _for_arithmetic(type)
        result = _make_result(_compute(function, a, b, type), type, a, b, is_negative)
        _check_sizes(exact or function, a, b, result)
        return result

    return apply


def _define_shift(function, keeps_sign):
    def shift_exactly(value, count):
        return function(value, min(count, 64)) if count >= 0 else -(keeps_sign and value < 0)

    shift = _define_arithmetic(function, _first, exact=shift_exactly)

    def apply(a, count):
        if count.get_type().is_index and a.type and not a.type.is_index:
            count = INT32(minimum(maximum(count, -1), 64))
        return shift(a, count.as_signed() if keeps_sign and a.get_type().is_signed else count)

    return apply


def _check_divisor(divisor):
    if divisor == 0:
        raise UnpredictableError("a division by zero")


def _define_division(function, is_negative=_never, at_least=BOOL):
    """`function` divides Python's integers, which do not overflow, or floats."""

    def apply(a, b):
        a, b = as_scalar(a), as_scalar(b)
        if a.type is None and b.type is None:
            return _compute_numbers(function, a, b, is_negative)
        types = a.get_type(), b.get_type()
        exact = type = _for_arithmetic(promote(promote(*types, is_exact=True), at_least))
        _check_divisor(b.to(exact))
        if exact.is_float:
            return _make_result(_compute(function, a, b, type), type, a, b, is_negative)
        if types == (UINT32, INDEX) or (types == (INDEX, UINT32) and function is operator.mod):
            type = UINT32
        value = Scalar(function(int(a.to(exact)), int(b.to(exact)))).to(type)
        return _make_result(value, type, a, b, is_negative)

    return apply


def _divide(a, b):
    type = _for_arithmetic(promote(a.get_type(), b.get_type()))
    type = type if type.is_float else FLOAT32
    _check_divisor(b.to(type))
    return _make_result(_compute(operator.truediv, a, b, type), type, a, b)


def _divide_towards_zero(a, b):
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _define_comparison(function):
    def apply(a, b):
        type = _for_arithmetic(promote(a.get_type(), b.get_type(), is_exact=True))
        return _make_result(np.bool_(function(a.to(type), b.to(type))), BOOL, a, b)

    return apply


def _define_extremum(function):
    def apply(a, b):
        a, b = as_scalar(a), as_scalar(b)
        type = promote(a.get_type(), b.get_type(), is_exact=True)
        return _make_result(_compute(function, a, b, type), type, a, b, _both)

    return apply


def choose(condition, chosen, other):
    """The chosen arm, in the common type of both."""
    chosen, other = as_scalar(chosen), as_scalar(other)
    type = promote(chosen.get_type(), other.get_type(), is_exact=True)
    result = _make_result(chosen.to(type), type, chosen, other, _both)
    result.is_size &= as_scalar(condition).is_size
    return result


def apply_to_float(function, value):
    type = _for_arithmetic(value.type)
    return _make_result(_compute(lambda x, _: function(x), value, value, type), type, value, value)


maximum, minimum = _define_extremum(np.fmax), _define_extremum(np.fmin)
ceildiv = _define_division(lambda a, b: -(-a // b), _only_one, at_least=INT32)
truncdiv = _define_division(_divide_towards_zero, _only_one)
truncmod = _define_division(lambda a, b: a - _divide_towards_zero(a, b) * b)


def _attach(name, apply):
    setattr(Scalar, f"__{name}__", lambda a, b: apply(a, as_scalar(b)))
    setattr(Scalar, f"__r{name}__", lambda b, a: apply(as_scalar(a), b))


_attach("add", _define_arithmetic(operator.add, _as_a_sum))
_attach("sub", _define_arithmetic(operator.sub, _only_first))
_attach("mul", _define_arithmetic(operator.mul, _only_one))
_attach("floordiv", _define_division(operator.floordiv, _only_one))
_attach("mod", _define_division(operator.mod))
_attach("truediv", _divide)
_attach("lshift", _define_shift(operator.lshift, keeps_sign=False))
_attach("rshift", _define_shift(operator.rshift, keeps_sign=True))
for _name in ("and", "or", "xor"):
    _attach(_name, _define_arithmetic(getattr(operator, f"__{_name}__"), keeps_booleans=True))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    _attach(_name, _define_comparison(getattr(operator, _name)))
