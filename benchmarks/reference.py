"""Each op in PyTorch, its inputs, and how far a result may lie from the one in float64."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from benchmarks.cases import SCAN_ROUNDS, TOP_K, Case

#: Takes the input and then the parameters, and gives a tensor or a tuple of them.
Call = Callable[..., Any]

_PARAMETER_COUNTS = {"layer_norm": 2, "rms_norm": 1, "gemv": 1}


class WrongResultError(Exception):
    """A kernel's values are wrong."""


def _quantize_fp8(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Without the rounding, which the check allows for."""
    scales = x.abs().amax(-1) / torch.finfo(torch.float8_e4m3fn).max
    return x / scales[..., None], scales


def _find_top_k(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """`torch.topk` leaves the order of equal values open."""
    values, positions = x.sort(descending=True, stable=True)
    return values[..., :TOP_K].clone(), positions[..., :TOP_K].int()


def _iterate_cumsum(x: torch.Tensor, dim: int) -> torch.Tensor:
    y = x
    for _ in range(SCAN_ROUNDS):
        y = x + y.cumsum(dim) / x.shape[dim]
    return y


def get_torch_op(case: Case) -> Call:
    dim, length = case.dim, case.length
    special: dict[str, Call] = {
        "l2_norm": lambda x: torch.linalg.vector_norm(x, dim=dim),
        "layer_norm": lambda x, weight, bias: functional.layer_norm(x, (length,), weight, bias),
        "rms_norm": lambda x, weight: functional.rms_norm(x, (length,), weight, 1e-5),
        "gemv": lambda x, vector: torch.mv(x, vector),
        "quantize_fp8": _quantize_fp8,
        "top_k": _find_top_k,
        "iterated_cumsum": lambda x: _iterate_cumsum(x, dim),
    }
    if case.op in special:
        return special[case.op]
    op = getattr(torch, case.op)
    return lambda x: op(x, dim=dim)


def make_inputs(case: Case) -> list[torch.Tensor]:
    """The input, and then the vectors that the op takes. All are normally distributed."""
    generator = torch.Generator("cuda").manual_seed(0)
    shapes = [case.shape] + [(case.length,)] * _PARAMETER_COUNTS.get(case.op, 0)
    options = {"dtype": getattr(torch, case.dtype), "device": "cuda", "generator": generator}
    inputs = [torch.randn(shape, **options) for shape in shapes]
    if case.op == "cumprod":
        # Factors so near to 1 that no product overflows.
        inputs[0].mul_(0.25 / math.sqrt(case.length)).exp_()
    return inputs


def as_tuple(result: Any) -> tuple[torch.Tensor, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def _get_tolerance(case: Case) -> tuple[float, float]:
    """The absolute and the relative error allowed to f32 arithmetic on `make_inputs`."""
    # The size of a sum of that many inputs, and the growth of that many random roundings.
    root = math.sqrt(case.length)
    return {
        "sum": (2**-13 * root, 0.0),
        "cumsum": (2**-13 * root, 0.0),
        "gemv": (2**-13 * root, 0.0),
        "mean": (2**-13 / root, 0.0),
        "amax": (0.0, 0.0),
        "l2_norm": (0.0, 2**-16),
        "logsumexp": (2**-14, 0.0),
        "var_mean": (2**-16, 2**-16),
        "cumprod": (0.0, 2**-21 * root),
        "softmax": (0.0, 2**-14),
        "layer_norm": (2**-12, 0.0),
        "rms_norm": (0.0, 2**-16),
        "quantize_fp8": (0.0, 2**-20),
        "top_k": (0.0, 0.0),
        "iterated_cumsum": (2**-18, 0.0),
    }[case.op]


def _get_result_types(case: Case, expected: Any) -> list[torch.dtype]:
    if case.op == "quantize_fp8":
        return [torch.float8_e4m3fn, torch.float32]
    floats = getattr(torch, case.dtype)
    return [floats if each.is_floating_point() else each.dtype for each in as_tuple(expected)]


def check_values(case: Case, result: Any, expected: Any) -> None:
    dtypes = _get_result_types(case, expected)
    for actual, exact, dtype in zip(as_tuple(result), as_tuple(expected), dtypes, strict=True):
        if (actual.shape, actual.dtype) != (exact.shape, dtype):
            raise WrongResultError(f"the result is {actual.dtype} of shape {list(actual.shape)}")
        if exact.is_floating_point():
            absolute, relative = _get_tolerance(case)
            limits = torch.finfo(dtype)
            allowed = exact.abs().mul_(relative + limits.eps / 2)
            allowed += absolute + limits.smallest_normal * limits.eps
            right = actual.double().sub_(exact).abs_() <= allowed
        else:
            right = actual == exact
        if not right.all():
            wrong = ~right.reshape(-1)
            first = int(wrong.byte().argmax())
            raise WrongResultError(
                f"{int(wrong.sum())} values are wrong; element {first} is "
                f"{actual.reshape(-1)[first].item()}, not {exact.reshape(-1)[first].item()}"
            )
