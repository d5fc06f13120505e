"""CUDA's own intrinsics, which TileLang's programs call by name."""

import functools
from collections.abc import Callable
from typing import Any

from tilefold.language import _math, _warps
from tilefold.language._arithmetic import absolute, reinterpret, select
from tilefold.language._diagnostics import unsupported
from tilefold.language._dtypes import DType, bfloat16, float16, float32, int32, uint16, uint32
from tilefold.language._scalars import Expr, Scalar, cast


def _round_towards_zero(dtype: DType, value: Scalar) -> Any:
    exact = cast(value, float32)
    nearest = cast(exact, dtype)
    is_past = absolute(cast(nearest, float32)) > absolute(exact)
    before = reinterpret(cast(reinterpret(nearest, uint16) - 1, uint16), dtype)
    return select(is_past, before, nearest)


def _with_mask_first(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda mask, *operands: function(*operands, mask=mask)


def _reinterpreting(source: DType, dest: DType) -> Callable[[Scalar], Expr]:
    return lambda value: reinterpret(cast(value, source), dest)


_INTRINSICS: dict[str, Callable[..., Any]] = {
    "__shfl_sync": _with_mask_first(_warps.shfl_sync),
    "__shfl_xor_sync": _with_mask_first(_warps.shfl_xor),
    "__shfl_up_sync": _with_mask_first(_warps.shfl_up),
    "__shfl_down_sync": _with_mask_first(_warps.shfl_down),
    "__any_sync": _with_mask_first(_warps.any_sync),
    "__all_sync": _with_mask_first(_warps.all_sync),
    "__ballot_sync": _with_mask_first(_warps.ballot_sync),
    "__match_any_sync": _with_mask_first(_warps.match_any_sync),
    "__activemask": _warps.activemask,
    "__popc": lambda value: _math.popcount(cast(value, uint32)),
    "__clz": lambda value: _math.clz(cast(value, uint32)),
    "__float_as_int": _reinterpreting(float32, int32),
    "__float_as_uint": _reinterpreting(float32, uint32),
    "__int_as_float": _reinterpreting(int32, float32),
    "__uint_as_float": _reinterpreting(uint32, float32),
    "__float2half_rn": lambda value: cast(cast(value, float32), float16),
    "__float2half_rz": functools.partial(_round_towards_zero, float16),
    "__float2bfloat16_rn": lambda value: cast(cast(value, float32), bfloat16),
    "__float2bfloat16_rz": functools.partial(_round_towards_zero, bfloat16),
}


def call_extern(dtype: object, func_name: str, *args: Scalar) -> Expr:
    """Compute what one of CUDA's intrinsics does. No foreign code is called."""
    if func_name not in _INTRINSICS:
        raise unsupported(f"T.call_extern of {func_name!r}, which is foreign code")
    return cast(_INTRINSICS[func_name](*args), dtype)
