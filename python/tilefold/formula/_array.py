"""The array that a formula computes with, and the rules of its element-wise ops."""

import enum
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from tilefold._arrays import ELEMENT_TYPES, is_array
from tilefold._torch import is_symbolic, is_symbolic_class
from tilefold.formula import _arithmetic, _products, _views
from tilefold.formula._arithmetic import Operator, convert
from tilefold.formula._graph import Node, make_literal, make_scalar
from tilefold.formula._libraries import read_dtype
from tilefold.formula._promotion import find_common_type, get_number_type
from tilefold.formula._trace import get_trace
from tilefold.language._dtypes import DType, boolean, float32, get_limits, int64, widen

CAPTURED = "a formula cannot use an array from outside it; pass it as an argument"

#: By the type of the device.
_IN_FLOAT32 = {
    "cpu": {"prod", "cross_entropy"},
    "cuda": {
        *("acos", "asin", "cosh", "sinh", "tan", "exp", "expm1", "log", "log10", "log2", "log1p"),
        *("pow", "reciprocal", "rsqrt", "sum", "prod", "cumsum", "cumprod", "logsumexp"),
        *("l1_norm", "l2_norm", "sum_square", "log_sum"),
        *("softmax", "log_softmax", "layer_norm", "group_norm", "cross_entropy"),
    },
}


class Rule(enum.Enum):
    """How an op's types follow from the common type of its operands."""

    #: It computes in that type, which a number must fit.
    SAME = enum.auto()
    #: The same, but only the low bits of an integer matter.
    WRAPPING = enum.auto()
    #: Integers become float32.
    FLOAT = enum.auto()
    #: The result is a boolean.
    TEST = enum.auto()
    #: So are the operands.
    LOGICAL = enum.auto()


def is_number_class(cls: type) -> bool:
    is_narrow_float = issubclass(cls, np.generic) and np.dtype(cls).name in ELEMENT_TYPES
    return is_narrow_float or issubclass(cls, numbers.Real) or is_symbolic_class(cls)


def read_operand(value: Any) -> "TracedArray | float":
    if isinstance(value, TracedArray):
        return value
    if not is_number_class(type(value)):
        found = f"expected an array or a number, found {type(value).__name__}"
        raise TypeError(CAPTURED if is_array(value) else found)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if is_symbolic(value):
        return value  # type: ignore[no-any-return]
    if not isinstance(value, numbers.Integral):
        return float(value)
    return int(value) if -(2**63) <= int(value) < 2**64 else float(value)


def _fits(operand: "TracedArray | float", dtype: DType) -> bool:
    if (
        isinstance(operand, TracedArray)
        or dtype.is_float
        or (dtype is int64 and is_symbolic(operand))
    ):
        return True
    lowest, highest = get_limits(dtype)
    return bool(lowest <= operand <= highest)


def hold_as(operand: "TracedArray | float", dtype: DType) -> Node:
    if isinstance(operand, TracedArray):
        return convert(operand.node, dtype)
    is_literal = not is_symbolic(operand) and get_trace().is_literal(operand)
    return (make_literal if is_literal else make_scalar)(operand, dtype)


def promote(rule: Rule, values: Sequence[Any]) -> tuple[list[Node], DType]:
    """Return arrays and numbers as an op computes with them, and their common type."""
    operands = [read_operand(each) for each in values]
    arrays = [each for each in operands if isinstance(each, TracedArray)]
    dtype = boolean
    if rule is not Rule.LOGICAL:
        dtype = find_common_type(
            [each.element_type for each in arrays if each.ndim],
            [each.element_type for each in arrays if not each.ndim],
            [get_number_type(each) for each in operands if not isinstance(each, TracedArray)],
        )
    if rule is Rule.FLOAT and not dtype.is_float:
        dtype = float32
    if rule is Rule.TEST and dtype.bits < 64 and not all(_fits(each, dtype) for each in operands):
        dtype = int64
    for each in operands if rule in (Rule.SAME, Rule.TEST) else ():
        if not _fits(each, dtype):
            raise ValueError(f"{each} does not fit in {dtype}")
    return [hold_as(each, widen(dtype)) for each in operands], dtype


def apply(rule: Rule, operator: Operator, *values: Any) -> "TracedArray":
    nodes, dtype = promote(rule, values)
    return TracedArray(operator(*nodes), boolean if rule is Rule.TEST else dtype)


def autocast(name: str, *values: Any) -> list[Any]:
    """Return an op's operands, as float32 where PyTorch's autocast runs that op so."""
    if name not in _IN_FLOAT32.get(get_trace().autocast, ()):
        return list(values)
    return [x.astype(widen(x.element_type)) if isinstance(x, TracedArray) else x for x in values]


def choose_product_type(a: "TracedArray", b: "TracedArray") -> DType:
    """Return what the operands of a matrix product are rounded to, and the result too."""
    dtype, trace = find_common_type([a.element_type, b.element_type], [], []), get_trace()
    return trace.autocast_type if trace.autocast and widen(dtype) is float32 else dtype


def _forward(rule: Rule, operator: Operator) -> Callable[[Any, Any], "TracedArray"]:
    return lambda self, other: apply(rule, operator, self, other)


def _both_ways(rule: Rule, operator: Operator) -> tuple[Callable[[Any, Any], "TracedArray"], ...]:
    return _forward(rule, operator), lambda self, other: apply(rule, operator, other, self)


def _refuse(message: str) -> Callable[..., Any]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise TypeError(message)

    return refuse


def _refuse_function(name: str) -> NoReturn:
    raise TypeError(f"a formula cannot call {name}; use the functions of tilefold.ops")


#: NumPy turns an operator with one of its scalars on the left into a call of one of these.
_REFLECTED = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.floor_divide: "__rfloordiv__",
    np.remainder: "__rmod__",
    np.power: "__rpow__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__",
    np.left_shift: "__rlshift__",
    np.right_shift: "__rrshift__",
    np.equal: "__eq__",
    np.not_equal: "__ne__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
}


class TracedArray:
    """What an array is inside a formula: a shape and a type, and no values."""

    __slots__ = ("element_type", "node")

    def __init__(self, node: Node, element_type: DType | None = None) -> None:
        #: It holds a narrow float in float32, until something rounds it.
        self.node = node
        self.element_type = element_type or node.dtype

    def view_as(self, node: Node) -> "TracedArray":
        return TracedArray(node, self.element_type)

    def __repr__(self) -> str:
        return f"<traced array of {self.element_type}, shape {self.shape}>"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.node.shape

    @property
    def ndim(self) -> int:
        return len(self.node.shape)

    @property
    def size(self) -> int:
        return math.prod(self.node.shape)

    @property
    def dtype(self) -> Any:
        """As the library of the formula's arguments names it."""
        return get_trace().library.get_dtype(str(self.element_type))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of rank 0 has no length")
        return self.shape[0]

    def astype(self, dtype: Any) -> "TracedArray":
        """Convert, and round: also to the type that the array already has."""
        return TracedArray(convert(self.node, DType(read_dtype(dtype))))

    def reshape(self, *shape: Any) -> "TracedArray":
        sizes = _views.read_shape(self.shape, shape[0] if len(shape) == 1 else shape)
        return self.view_as(_views.reshape(self.node, sizes))

    def transpose(self, *order: Any) -> "TracedArray":
        """As NumPy's: put the dimensions in this order, or else reverse them."""
        given = order[0] if len(order) == 1 and isinstance(order[0], tuple | list) else order
        dims = [_views.read_index(dim) for dim in given] if order else range(self.ndim)[::-1]
        dims = [dim + self.ndim if dim < 0 else dim for dim in dims]
        if sorted(dims) != list(range(self.ndim)):
            raise ValueError(f"expected an order of all {self.ndim} dimensions, found {given}")
        return self.view_as(_views.permute(self.node, dims))

    @property
    def T(self) -> "TracedArray":
        return self.transpose()

    @property
    def mT(self) -> "TracedArray":  # noqa: N802
        if self.ndim < 2:
            raise ValueError(f"expected an array of rank 2 or more, found rank {self.ndim}")
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def __getitem__(self, key: Any) -> "TracedArray":
        for item in key if isinstance(key, tuple) else [key]:
            if isinstance(item, TracedArray | list) or is_array(item):
                raise TypeError(
                    "a formula indexes by integers, slices, None and ...; "
                    "for an array of indices use ops.take_along_axis, and for a mask ops.where"
                )
        return self.view_as(_views.index(self.node, key))

    __add__, __radd__ = _both_ways(Rule.WRAPPING, _arithmetic.add)
    __sub__, __rsub__ = _both_ways(Rule.WRAPPING, _arithmetic.subtract)
    __mul__, __rmul__ = _both_ways(Rule.WRAPPING, _arithmetic.multiply)
    __truediv__, __rtruediv__ = _both_ways(Rule.FLOAT, _arithmetic.divide)
    __floordiv__, __rfloordiv__ = _both_ways(Rule.SAME, _arithmetic.floor_divide)
    __mod__, __rmod__ = _both_ways(Rule.SAME, _arithmetic.remainder)
    __and__, __rand__ = _both_ways(Rule.WRAPPING, _arithmetic.bitwise_and)
    __or__, __ror__ = _both_ways(Rule.WRAPPING, _arithmetic.bitwise_or)
    __xor__, __rxor__ = _both_ways(Rule.WRAPPING, _arithmetic.bitwise_xor)
    __lshift__, __rlshift__ = _both_ways(Rule.SAME, _arithmetic.bitwise_left_shift)
    __rshift__, __rrshift__ = _both_ways(Rule.SAME, _arithmetic.bitwise_right_shift)
    __eq__ = _forward(Rule.TEST, _arithmetic.equal)  # type: ignore[assignment]
    __ne__ = _forward(Rule.TEST, _arithmetic.not_equal)  # type: ignore[assignment]
    __lt__ = _forward(Rule.TEST, _arithmetic.less)
    __le__ = _forward(Rule.TEST, _arithmetic.less_equal)
    __gt__ = _forward(Rule.TEST, _arithmetic.greater)
    __ge__ = _forward(Rule.TEST, _arithmetic.greater_equal)

    def __pow__(self, other: Any, modulus: Any = None) -> "TracedArray":
        if modulus is not None:
            raise TypeError("a formula cannot call pow with a modulus")
        return apply(Rule.SAME, _arithmetic.power, *autocast("pow", self, other))

    def __rpow__(self, other: Any) -> "TracedArray":
        return apply(Rule.SAME, _arithmetic.power, *autocast("pow", other, self))

    def __matmul__(self, other: Any) -> "TracedArray":
        if not isinstance(read_operand(other), TracedArray):
            raise TypeError("a matrix product takes two arrays, and no number")
        dtype = choose_product_type(self, other)
        if dtype is boolean:
            raise TypeError("a matrix product does not take booleans")
        return TracedArray(_products.matmul(self.node, other.node, dtype), dtype)

    __rmatmul__ = __matmul__

    def __neg__(self) -> "TracedArray":
        return apply(Rule.SAME, _arithmetic.negative, self)

    def __pos__(self) -> "TracedArray":
        return self

    def __abs__(self) -> "TracedArray":
        return apply(Rule.SAME, _arithmetic.absolute, self)

    def __invert__(self) -> "TracedArray":
        return apply(Rule.SAME, _arithmetic.bitwise_invert, self)

    # What needs values, or is not a formula.

    __bool__ = _refuse(
        "Python's control flow cannot depend on a traced array, which has no values yet; "
        "choose with ops.where, and combine conditions with &, | and ~"
    )
    __float__ = __int__ = __index__ = __complex__ = __round__ = __trunc__ = _refuse(
        "a traced array has no values yet, so it is not a Python number; "
        "use the functions of tilefold.ops in place of Python's and math's"
    )
    __array__ = __dlpack__ = _refuse(
        "a traced array has no values yet, so another library cannot read it; "
        "use the functions of tilefold.ops"
    )
    __iter__ = _refuse("a formula cannot loop over a traced array; index it, or reduce it with ops")
    __contains__ = _refuse("a formula cannot search a traced array with `in`; use ops.any(x == y)")
    __setitem__ = _refuse("a formula cannot assign to an array; make a new one with ops.where")
    __delitem__ = _refuse("a formula cannot delete from an array; slice it")
    __divmod__ = __rdivmod__ = _refuse("a formula cannot call divmod; use // and %")

    def __format__(self, spec: str) -> str:
        if spec:
            raise TypeError(
                "a traced array has no values yet, so it cannot be formatted as a number"
            )
        return repr(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and ufunc in _REFLECTED and not options and inputs[0] is not self:
            other = inputs[0]
            # A comparison makes an array of the scalar first.
            other = other[()] if isinstance(other, np.ndarray) and not other.ndim else other
            return getattr(self, _REFLECTED[ufunc])(other)
        _refuse_function(f"numpy.{ufunc.__name__}")

    def __array_function__(self, function: Any, *_: Any) -> NoReturn:
        _refuse_function(f"numpy.{function.__name__}")

    def __cupy_override_elementwise_kernel__(self, kernel: Any, *_: Any, **__: Any) -> NoReturn:
        _refuse_function(f"cupy.{kernel.name.removeprefix('cupy_')}")

    @classmethod
    def __torch_function__(cls, function: Any, *_: Any, **__: Any) -> NoReturn:
        _refuse_function(f"torch.{function.__name__}")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a traced array has no attribute {name!r}; it has shape, ndim, size, dtype, astype, "
            "reshape, transpose, T and mT, and the rest are functions of tilefold.ops"
        )
