"""Makes up the inputs of a kernel."""

import enum
from collections.abc import Mapping
from typing import Any

from tilefold._devices import Device, Shape
from tilefold._parameter import KernelParam


class TensorSupplyType(enum.Enum):
    """What made-up arrays hold. Arrays of integers hold small ones, unless all are 0 or 1."""

    __module__ = "tilefold"

    #: Whole numbers from -2 to 2, or from 0 for a type without a sign.
    Integer = enum.auto()
    #: From -1 to 1.
    Uniform = enum.auto()
    #: Normal, with mean -1 as in TileLang, and deviation 1.
    Normal = enum.auto()
    #: Standard normal.
    Randn = enum.auto()
    Zero = enum.auto()
    One = enum.auto()
    #: The same as `Uniform`.
    Auto = enum.auto()


def make_array(
    param: KernelParam, supply: TensorSupplyType, device: Device, extents: Mapping[str, int]
) -> Any:
    """`extents` gives the value of each name in the parameter's shape."""
    if not param.is_array:
        raise ValueError(f"cannot make up the scalar '{param.name}'; give the inputs yourself")
    for extent in param.shape:
        if isinstance(extent, str) and extent not in extents:
            raise ValueError(
                f"cannot make up '{param.name}', whose extent '{extent or '?'}' only a call tells; "
                "give the inputs yourself"
            )
    shape = tuple(extents[each] if isinstance(each, str) else each for each in param.shape)
    return device.convert(_draw(shape, param.dtype, supply, device), param.dtype)


def _draw(shape: Shape, dtype: str, supply: TensorSupplyType, device: Device) -> Any:
    if supply in (TensorSupplyType.Zero, TensorSupplyType.One):
        return 0 * device.draw_uniform(shape) + int(supply is TensorSupplyType.One)
    if supply is TensorSupplyType.Integer or "float" not in dtype:
        low, high = (0, 1) if dtype == "bool" else (0 if dtype.startswith("u") else -2, 2)
        return (high - low + 1) * device.draw_uniform(shape) // 1 + low
    if supply in (TensorSupplyType.Normal, TensorSupplyType.Randn):
        return device.draw_normal(shape) - int(supply is TensorSupplyType.Normal)
    return 2 * device.draw_uniform(shape) - 1
