"""The type of an element-wise result, by PyTorch's rules."""

import functools
from collections.abc import Sequence

from tilefold.language._dtypes import DType, boolean, float32, int64


def _get_category(dtype: DType) -> int:
    return 2 if dtype.is_float else int(dtype is not boolean)


def promote_types(a: DType, b: DType) -> DType:
    if a is b or _get_category(a) != _get_category(b):
        return max(a, b, key=_get_category)
    if a.is_float and a.bits == b.bits:
        return float32
    if a.is_unsigned == b.is_unsigned:
        return max(a, b, key=lambda each: each.bits)
    signed, unsigned = (b, a) if a.is_unsigned else (a, b)
    if unsigned.bits == 64:
        raise TypeError(f"no type holds both {a} and {b}; convert one of them with astype")
    return DType(f"int{max(signed.bits, 2 * unsigned.bits)}")


def get_number_type(number: float) -> DType:
    return (
        boolean if isinstance(number, bool) else int64 if hasattr(number, "__index__") else float32
    )


def find_common_type(*tiers: Sequence[DType]) -> DType:
    """The tiers are arrays, arrays of rank 0, and numbers. A later one wins only by category."""
    types = [functools.reduce(promote_types, tier) for tier in tiers if tier]
    return max(types, key=_get_category)
