"""Tilefold compiles tile programs that reduce and scan into GPU kernels."""

from tilefold._cache import clear_cache, disable_cache, enable_cache, is_cache_enabled
from tilefold._errors import CompileError, DeviceAssertionError, SimulationError
from tilefold._jit import JitFunction, jit
from tilefold._kernel import Kernel, compile
from tilefold._parameter import KernelParam
from tilefold.autotuner import autotune
from tilefold.formula import FusedFunction, fuse
from tilefold.profiler import TensorSupplyType, do_bench

__all__ = [
    "CompileError",
    "DeviceAssertionError",
    "FusedFunction",
    "JitFunction",
    "Kernel",
    "KernelParam",
    "SimulationError",
    "TensorSupplyType",
    "autotune",
    "clear_cache",
    "compile",
    "disable_cache",
    "do_bench",
    "enable_cache",
    "fuse",
    "is_cache_enabled",
    "jit",
]
