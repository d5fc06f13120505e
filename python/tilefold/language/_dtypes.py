"""Element types. Each is a string, and calling it casts."""

import functools
import math
import sys
from typing import Any, Literal

import numpy as np

from tilefold._arrays import get_numpy_dtype
from tilefold.language._diagnostics import error

_Kind = Literal["bool", "int", "uint", "float"]


class VectorType:
    """A type of several scalars, which few constructs take."""


class DType(str):
    """An element type: `T.dtype(x)` takes a name, or a type of Python, NumPy or PyTorch."""

    __slots__ = ("bits", "element_type", "kind")
    bits: int
    kind: _Kind
    #: As the dialect spells it in a buffer's type.
    element_type: str

    def __new__(cls, given: object) -> "DType":
        if isinstance(given, VectorType):
            raise error(
                f"this takes a type of scalars, but found {given}; make a pair with "
                f"T.{given}(a, b), and keep it in a T.alloc_local, a T.alloc_shared or a T.view"
            )
        name = _get_name(given)
        if name not in _BY_NAME:
            known = ", ".join(dict.fromkeys(_BY_NAME.values()))
            raise error(f"Tilefold does not support the type {given!r}; it has {known}")
        return _BY_NAME[name]

    def __call__(self, value: Any) -> Any:
        return convert(value, self)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return "index_type" if self is index_type else (DType, (str(self),))

    @property
    def bytes(self) -> int:
        return (self.bits + 7) // 8

    itemsize = bytes

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def holder(self) -> "DType":
        """The type that holds its values on chip, which is wider for one that the dialect lacks."""
        return _HOLDERS.get(self, self)

    @property
    def is_unsigned(self) -> bool:
        return self.kind in ("uint", "bool")

    @property
    def value_type(self) -> str:
        """The type of an element once it is loaded, which is signless."""
        return self.element_type.removeprefix("u")

    def as_numpy(self) -> np.dtype[Any]:
        return get_numpy_dtype(str(self))

    def as_torch(self) -> Any:
        import torch

        return getattr(torch, self)


@functools.singledispatch
def convert(value: object, dtype: DType) -> Any:
    """Cast a value. Each class of scalar registers how."""
    raise error(f"expected a number or a scalar of the kernel, but found {value!r}")


_BY_NAME: dict[str, DType] = {}


def _get_name(given: object) -> str:
    if isinstance(given, str):
        return given
    if isinstance(given, np.dtype):
        return given.name
    if isinstance(given, type):
        return np.dtype(given).name if issubclass(given, np.generic) else given.__name__
    if isinstance(given, getattr(sys.modules.get("torch"), "dtype", ())):
        return str(given).removeprefix("torch.")
    return ""


def find_annotated_dtype(annotation: object) -> DType | None:
    """Python's own `int`, `float` and `bool` name no width, so they convert nothing."""
    name = _get_name(annotation).removeprefix("T.")
    is_pythons = name in ("int", "float", "bool") and not isinstance(annotation, DType)
    return None if is_pythons else _BY_NAME.get(name)


def _make(name: str, kind: _Kind, bits: int, element_type: str) -> DType:
    dtype = str.__new__(DType, name)
    dtype.kind, dtype.bits, dtype.element_type = kind, bits, element_type
    return dtype


def _define(name: str, kind: _Kind, bits: int, element_type: str, *aliases: str) -> DType:
    dtype = _make(name, kind, bits, element_type)
    _BY_NAME.update(dict.fromkeys((name, *aliases), dtype))
    return dtype


boolean = _define("bool", "bool", 1, "i1")
int8 = _define("int8", "int", 8, "i8")
int16 = _define("int16", "int", 16, "i16", "short")
int32 = _define("int32", "int", 32, "i32", "int")
int64 = _define("int64", "int", 64, "i64", "long")
uint8 = _define("uint8", "uint", 8, "ui8")
uint16 = _define("uint16", "uint", 16, "ui16")
uint32 = _define("uint32", "uint", 32, "ui32", "uint")
uint64 = _define("uint64", "uint", 64, "ui64", "ulong")
float8_e4m3fn = _define("float8_e4m3fn", "float", 8, "f8E4M3FN", "float8_e4m3")
float8_e5m2 = _define("float8_e5m2", "float", 8, "f8E5M2")
float4_e2m1fn = _define("float4_e2m1fn", "float", 4, "f8E4M3FN")
float8_e4m3fnuz = _define("float8_e4m3fnuz", "float", 8, "bf16")
float8_e5m2fnuz = _define("float8_e5m2fnuz", "float", 8, "bf16")
float8_e8m0fnu = _define("float8_e8m0fnu", "float", 8, "bf16")
float16 = _define("float16", "float", 16, "f16", "half")
bfloat16 = _define("bfloat16", "float", 16, "bf16")
float32 = _define("float32", "float", 32, "f32", "float", "tfloat32")
float64 = _define("float64", "float", 64, "f64", "double")
#: What holds an index, whichever integer type it has by name. No buffer has it.
index_type = _make("index", "int", 64, "index")

_HOLDERS = {
    float4_e2m1fn: float8_e4m3fn,
    float8_e4m3fnuz: bfloat16,
    float8_e5m2fnuz: bfloat16,
    float8_e8m0fnu: bfloat16,
}

_HIGHEST_FLOATS = {
    float4_e2m1fn: 6.0,
    float8_e4m3fnuz: 240.0,
    float8_e5m2fnuz: 57344.0,
    float8_e8m0fnu: 2.0**127,
    float8_e4m3fn: 448.0,
    float8_e5m2: 57344.0,
    float16: 65504.0,
    bfloat16: float.fromhex("0x1.fep127"),
    float32: float.fromhex("0x1.fffffep127"),
    float64: sys.float_info.max,
}


@functools.cache
def get_limits(dtype: DType) -> tuple[Any, Any]:
    """Return the lowest and the highest finite value."""
    if dtype is float8_e8m0fnu:
        return 2.0**-127, _HIGHEST_FLOATS[dtype]
    if dtype.is_float:
        return -_HIGHEST_FLOATS[dtype], _HIGHEST_FLOATS[dtype]
    if dtype.is_unsigned:
        return 0, 2**dtype.bits - 1
    return -(2 ** (dtype.bits - 1)), 2 ** (dtype.bits - 1) - 1


def promote(a: DType, b: DType) -> DType:
    """A float beats an integer, then the wider type wins, then the unsigned one."""
    is_unordered = a.bits == b.bits or a.holder is not a or b.holder is not b
    if a.is_float and b.is_float and a is not b and is_unordered and float64 not in (a, b):
        return float32
    return max(a, b, key=lambda dtype: (dtype.is_float, dtype.bits, dtype.is_unsigned))


def widen(dtype: DType) -> DType:
    """Return the type in which values of this one accumulate."""
    return float32 if dtype.is_float and dtype.bits < 32 else dtype


def choose_cast(source: DType, dest: DType) -> str:
    if source is index_type:
        return "arith.index_cast"
    if source.is_float and dest.is_float:
        return "arith.extf" if source.bits < dest.bits else "arith.truncf"
    if source.is_float:
        return "arith.fptoui" if dest.is_unsigned else "arith.fptosi"
    if dest.is_float:
        return "arith.uitofp" if source.is_unsigned else "arith.sitofp"
    if source.bits >= dest.bits:
        return "arith.bitcast" if source.bits == dest.bits else "arith.trunci"
    return "arith.extui" if source.is_unsigned else "arith.extsi"


def get_number_dtype(number: int | float) -> DType:
    """Return the type that a Python number counts as."""
    if isinstance(number, bool | float):
        return boolean if isinstance(number, bool) else float32
    for dtype in (int32, int64, uint64):
        lowest, highest = get_limits(dtype)
        if lowest <= number <= highest:
            return dtype
    raise error(f"{number} does not fit in 64 bits")


def wrap(integer: int, dtype: DType) -> int:
    """Keep the low bits of an integer."""
    lowest: int = get_limits(dtype)[0]
    return (integer - lowest) % (1 << dtype.bits) + lowest


def convert_number(number: int | float, dtype: DType) -> int | float:
    """Convert a 64-bit integer or float exactly as a kernel does when it runs."""
    if dtype is boolean:
        return int(number != 0)
    lowest, highest = get_limits(dtype)
    if not dtype.is_float:
        if isinstance(number, int):
            return wrap(int(number), dtype)
        return 0 if math.isnan(number) else int(min(max(number, lowest), highest))
    if dtype is float64:
        return float(number)
    with np.errstate(over="ignore"):
        # NumPy rounds an integer once, where Python's `float` would make it twice.
        single = float(np.array(number).astype(np.float32))
        if dtype is float4_e2m1fn and math.isnan(single):
            return float(highest)
        if dtype is float8_e8m0fnu:
            single = lowest if abs(single) < 1.5 * lowest else abs(single)
        if dtype.bits <= 8:
            single = min(max(single, lowest), highest)
        return float(dtype.as_numpy().type(single))
