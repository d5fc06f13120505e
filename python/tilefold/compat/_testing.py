"""`tilelang.testing`. Only what needs pytest imports it."""

import contextlib
import functools
import importlib
import importlib.util
import operator
import random
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

import tilefold
from tilefold._devices import Gpu, choose_device

__all__ = [
    "main",
    "requires_cuda",
    "requires_cuda_compute_version",
    "requires_cuda_compute_version_eq",
    "requires_cuda_compute_version_ge",
    "requires_cuda_compute_version_gt",
    "requires_cuda_compute_version_le",
    "requires_cuda_compute_version_lt",
    "requires_llvm",
    "requires_metal",
    "requires_package",
    "requires_rocm",
    "set_random_seed",
    "without_kernel_cache",
]


def main() -> NoReturn:
    """Run the tests in the caller's file."""
    file = sys._getframe(1).f_globals["__file__"]
    sys.exit(importlib.import_module("pytest").main([file, *sys.argv[1:]]))


def set_random_seed(seed: int = 42) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch").manual_seed(seed)


@contextlib.contextmanager
def without_kernel_cache() -> Iterator[None]:
    was_enabled = tilefold.is_cache_enabled()
    tilefold.disable_cache()
    try:
        yield
    finally:
        if was_enabled:
            tilefold.enable_cache()


def _require(is_met: bool, what: str) -> Any:
    return importlib.import_module("pytest").mark.skipif(not is_met, reason=f"needs {what}")


def requires_package(*packages: str) -> Any:
    return _require(all(map(importlib.util.find_spec, packages)), " and ".join(packages))


def requires_cuda(test: Any) -> Any:
    return _require(isinstance(choose_device(), Gpu), "an NVIDIA GPU")(test)


def requires_cuda_compute_version(
    major_version: int, minor_version: int = 0, mode: str = "ge"
) -> Any:
    if mode not in ("eq", "ge", "gt", "le", "lt"):
        raise ValueError(f"mode must be 'eq', 'ge', 'gt', 'le' or 'lt', got {mode!r}")
    device, wanted = choose_device(), (major_version, minor_version)
    is_met = isinstance(device, Gpu) and getattr(operator, mode)(device.get_capability(), wanted)
    return _require(is_met, f"a GPU of compute capability {mode} {major_version}.{minor_version}")


requires_cuda_compute_version_eq = functools.partial(requires_cuda_compute_version, mode="eq")
requires_cuda_compute_version_ge = functools.partial(requires_cuda_compute_version, mode="ge")
requires_cuda_compute_version_gt = functools.partial(requires_cuda_compute_version, mode="gt")
requires_cuda_compute_version_le = functools.partial(requires_cuda_compute_version, mode="le")
requires_cuda_compute_version_lt = functools.partial(requires_cuda_compute_version, mode="lt")


def _requires_another_target(test: Any) -> Any:
    return _require(False, "a target that Tilefold does not have")(test)


requires_llvm = requires_metal = requires_rocm = _requires_another_target
