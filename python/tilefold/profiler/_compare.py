"""Compares arrays of any library."""

import importlib
import math
import sys
from typing import Any, NamedTuple

import numpy as np

from tilefold._arrays import get_numpy_dtype, is_cupy, is_torch

#: TileLang's default for each tolerance.
_LOOSE = 0.01
#: No default lets an element be off by more than this share of the mean magnitude.
_WORST_ERROR = 0.05


class Tolerances(NamedTuple):
    """How far a kernel may be from its reference. None leaves it to the results to say."""

    rtol: float
    atol: float | None
    max_mismatched_ratio: float | None

    def check(self, actual: Any, expected: Any, name: str) -> None:
        """The defaults hide neither results that are all small, nor a few that are far off."""
        rtol, atol, ratio = self
        worst = _find_worst_error(actual, expected)
        atol = min(_LOOSE, worst) if atol is None else atol
        assert_close(actual, expected, rtol, atol, _LOOSE if ratio is None else ratio, name=name)
        if ratio is None:
            widest = max(rtol, _LOOSE, _get_spacing(actual)[0]), max(atol, worst)
            assert_close(actual, expected, *widest, name=name)


def _find_worst_error(actual: Any, expected: Any) -> float:
    library, expected, _ = _bring_together(expected, expected)
    (expected,) = _widen(library, expected)
    magnitudes = abs(expected[library.isfinite(expected)])
    total = float(magnitudes.sum(dtype=library.float64))
    if not total:
        return _LOOSE
    return max(_WORST_ERROR * total / len(magnitudes), _get_spacing(actual)[1])


def _get_spacing(array: Any) -> tuple[float, float]:
    """Return how far apart the type's numbers are: at 1, and at 0."""
    name = str(array.dtype).removeprefix("torch.")
    if "float" not in name:
        return 0.0, 0.0
    info = importlib.import_module("ml_dtypes").finfo(get_numpy_dtype(name))
    return float(info.eps), float(info.smallest_subnormal)


def assert_close(
    actual: Any,
    expected: Any,
    rtol: float = 1e-2,
    atol: float | None = None,
    max_mismatched_ratio: float = 0.0,
    *,
    equal_nan: bool = True,
    name: str = "the result",
) -> None:
    """Raise `AssertionError` if the shapes differ, or too large a share of the elements do.

    An element differs if it is further than `atol + rtol * abs(expected)` from the expected one.
    By default `atol` is 0.001, or a twentieth of the expected mean magnitude if that is less.
    The arrays may be of different libraries, devices and types. The message calls `actual` `name`.
    """
    library, actual, expected = _bring_together(actual, expected)
    shape = tuple(actual.shape)
    if shape != tuple(expected.shape):
        raise AssertionError(f"{name} has shape {shape}, not {tuple(expected.shape)}")
    if atol is None:
        atol = min(1e-3, _find_worst_error(actual, expected))
    if rtol == atol == 0 and actual.dtype == expected.dtype and "int" in str(actual.dtype):
        differs = actual != expected  # Floats would blur large integers.
    else:
        actual, expected = _widen(library, actual, expected)
        differs = ~library.isclose(actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan)

    count, size = int(differs.sum()), math.prod(shape)
    allowed = int(size * max_mismatched_ratio)
    if count > allowed:
        flat = int(library.asarray(differs, dtype=library.uint8).argmax())
        first = tuple(map(int, np.unravel_index(flat, shape)))
        raise AssertionError(
            f"{count} of the {size} elements of {name} differ, and at most {allowed} may "
            f"(rtol={rtol}, atol={atol}); the first, at {first}, is {actual[first].item()}, "
            f"not {expected[first].item()}"
        )


def _bring_together(actual: Any, expected: Any) -> tuple[Any, Any, Any]:
    """Return a library, and both arrays in it. Two tensors are compared where they are."""
    if is_torch(type(actual)) and is_torch(type(expected)):
        return sys.modules["torch"], actual.detach(), expected.detach().to(actual.device)
    return np, _to_numpy(actual), _to_numpy(expected)


def _to_numpy(array: Any) -> Any:
    if is_torch(type(array)):
        return (array.double() if array.is_floating_point() else array).numpy(force=True)
    return array.get() if is_cupy(type(array)) else np.asarray(array)


def _widen(library: Any, *arrays: Any) -> list[Any]:
    fits_float32 = all("float" in str(each.dtype) and each.itemsize <= 4 for each in arrays)
    dtype = library.float32 if fits_float32 else library.float64
    return [each.astype(dtype) if library is np else each.to(dtype) for each in arrays]
