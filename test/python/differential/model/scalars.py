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
        self.bits = 1 if element.is_bool else 8 * element.size
        self.rank = self.is_float, self.bits, self.dtype.kind == "u"

    def __call__(self, value):
        value = as_scalar(value)
        type = WIDE_INDEX if self is INT64 and value.get_type().is_index else self
        return Scalar(value.to(type), type, value.is_negative)


TYPES = {each.dtype.name: Type(each) for each in ELEMENTS.values()}
BOOL, INT32, INT64, UINT32, UINT64, FLOAT32, FLOAT64 = (
    TYPES[name] for name in ("bool", "int32", "int64", "uint32", "uint64", "float32", "float64")
)
#: Both have 64 bits. The first is `int32` by name, and the second `int64`.
INDEX, WIDE_INDEX = (Type(ELEMENTS["i64"], is_index=True) for _ in range(2))


class Scalar:
    """A NumPy scalar with its type, or a Python number with none."""

    __slots__ = ("is_negative", "place", "type", "value")

    def __init__(self, value, type=None, is_negative=False, place=None):
        self.value, self.type = value, type
        #: Whether it is written negative, whatever its value.
        self.is_negative = is_negative
        #: The buffer and the indices that it was read from.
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
        return TYPES[type.name.removeprefix("u")](self) if type.dtype.kind == "u" else self

    def astype(self, name):
        return TYPES[name](self)

    def __index__(self):
        return int(self.value)

    def __bool__(self):
        return bool(self.value != 0)

    def __neg__(self):
        if self.type is None:
            return Scalar(-self.value, None, not self.is_negative)
        type = _for_arithmetic(promote(self.type, INT32))
        return Scalar(-self.to(type), type, not self.is_negative)

    def __invert__(self):
        type = promote(self.type, INT32) if self.type.dtype.kind == "i" else self.type
        return Scalar(~self.to(type), type, not self.is_negative)

    def __pow__(self, exponent):
        return functools.reduce(operator.mul, [self] * int(exponent))

    def __abs__(self):
        return Scalar(abs(self.value), self.type)


def as_scalar(value):
    return value if isinstance(value, Scalar) else Scalar(value, None, value < 0)


def index(number):
    return Scalar(np.int64(number), INDEX)


def boolean(truth):
    return Scalar(np.bool_(truth), BOOL)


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


def _compute(function, a, b, type):
    x, y = a.to(type), b.to(type)
    if type.is_float and type.bits < 32:
        return Scalar(function(np.float32(x), np.float32(y)), FLOAT32).to(type)
    return function(x, y)


def _compute_numbers(function, a, b, sign):
    """A negative number counts from the end, unless it comes of a difference such as `k - 1`."""
    value = function(a.value, b.value)
    is_difference = function is operator.sub and a.value >= 0
    is_ordinary = a.is_ordinary() and b.is_ordinary() and not is_difference
    return Scalar(value, None, value < 0 if is_ordinary else sign)


def _never(a, b):
    return False


def _define_arithmetic(function, is_negative=_never, keeps_booleans=False):
    def apply(a, b):
        sign = is_negative(a.is_negative, b.is_negative)
        if a.type is None and b.type is None:
            return _compute_numbers(function, a, b, sign)
        type = promote(a.get_type(), b.get_type())
        type = type if keeps_booleans else _for_arithmetic(type)
        return Scalar(_compute(function, a, b, type), type, sign)

    return apply


def _check_divisor(divisor):
    if divisor == 0:
        raise UnpredictableError("a division by zero")


def _define_division(function, is_negative=_never, at_least=BOOL):
    """`function` divides Python's integers, which do not overflow, or floats."""

    def apply(a, b):
        a, b = as_scalar(a), as_scalar(b)
        sign = is_negative(a.is_negative, b.is_negative)
        if a.type is None and b.type is None:
            return _compute_numbers(function, a, b, sign)
        types = a.get_type(), b.get_type()
        exact = _for_arithmetic(promote(promote(*types, is_exact=True), at_least))
        _check_divisor(b.to(exact))
        if exact.is_float:
            return Scalar(_compute(function, a, b, exact), exact, sign)
        is_unsigned = types in ((INDEX, UINT32), (UINT32, INDEX))
        if function is operator.floordiv and a.type is INDEX:
            is_unsigned = False
        type = UINT32 if is_unsigned else exact
        return Scalar(Scalar(function(int(a.to(exact)), int(b.to(exact)))).to(type), type, sign)

    return apply


def _divide(a, b):
    type = _for_arithmetic(promote(a.get_type(), b.get_type()))
    type = type if type.is_float else FLOAT32
    _check_divisor(b.to(type))
    return Scalar(_compute(operator.truediv, a, b, type), type)


def apply_to_float(function, value):
    type = _for_arithmetic(value.type)
    return Scalar(_compute(lambda x, _: function(x), value, value, type), type)


def _divide_towards_zero(a, b):
    return a // b if (a < 0) == (b < 0) else -(-a // b)


ceildiv = _define_division(lambda a, b: -(-a // b), operator.xor, at_least=INT32)
truncdiv = _define_division(_divide_towards_zero, operator.xor)
truncmod = _define_division(lambda a, b: a - _divide_towards_zero(a, b) * b)


def _define_comparison(function):
    def apply(a, b):
        type = _for_arithmetic(promote(a.get_type(), b.get_type(), is_exact=True))
        return boolean(function(a.to(type), b.to(type)))

    return apply


def _define_extremum(function):
    def apply(a, b):
        a, b = as_scalar(a), as_scalar(b)
        type = promote(a.get_type(), b.get_type(), is_exact=True)
        return Scalar(_compute(function, a, b, type), type, a.is_negative and b.is_negative)

    return apply


maximum, minimum = _define_extremum(np.fmax), _define_extremum(np.fmin)


def choose(chosen, other):
    """The chosen arm, in the common type of both."""
    chosen, other = as_scalar(chosen), as_scalar(other)
    type = promote(chosen.get_type(), other.get_type(), is_exact=True)
    return Scalar(chosen.to(type), type, chosen.is_negative and other.is_negative)


def _first(a, b):
    return a


def _only_first(a, b):
    return a and not b


_shift_right = _define_arithmetic(operator.rshift, _first)


def _shift_right_keeping_sign(a, count):
    """Beside a signed value, an unsigned count is taken as signed."""
    return _shift_right(a, count.as_signed() if a.get_type().dtype.kind == "i" else count)


def _attach(name, apply):
    setattr(Scalar, f"__{name}__", lambda a, b: apply(a, as_scalar(b)))
    setattr(Scalar, f"__r{name}__", lambda b, a: apply(as_scalar(a), b))


_attach("add", _define_arithmetic(operator.add, operator.and_))
_attach("sub", _define_arithmetic(operator.sub, _only_first))
_attach("mul", _define_arithmetic(operator.mul, operator.xor))
_attach("floordiv", _define_division(operator.floordiv, operator.xor))
_attach("mod", _define_division(operator.mod))
_attach("truediv", _divide)
_attach("lshift", _define_arithmetic(operator.lshift, _first))
_attach("rshift", _shift_right_keeping_sign)
for _name in ("and", "or", "xor"):
    _attach(_name, _define_arithmetic(getattr(operator, f"__{_name}__"), keeps_booleans=True))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    _attach(_name, _define_comparison(getattr(operator, _name)))
