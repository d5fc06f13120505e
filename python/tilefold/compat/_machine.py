"""What TileLang's programs ask about the GPU. With none, the answers are those of an H100."""

import ctypes
import importlib
import re
from dataclasses import dataclass
from typing import Any

from tilefold._devices import Gpu, choose_device
from tilefold.language import dtype

# Values of `CUdevice_attribute`, each with an H100's answer.
_MULTIPROCESSORS = 16, 132
_SHARED_PER_BLOCK = 8, 48 << 10
_SHARED_PER_MULTIPROCESSOR = 81, 228 << 10
_REGISTERS_PER_BLOCK = 12, 1 << 16
_UNITS = {"bytes": 1, "kb": 1 << 10, "mb": 1 << 20}


def _ask(question: tuple[int, int], device_id: int) -> int:
    attribute, answer = question
    if not isinstance(choose_device(), Gpu):
        return answer
    driver, device, value = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
    if (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), device_id)
        or driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
    ):
        raise RuntimeError(f"the CUDA driver cannot describe GPU {device_id}")
    return value.value


def get_num_sms(device_id: int = 0) -> int:
    return _ask(_MULTIPROCESSORS, device_id)


def get_shared_memory_per_block(device_id: int = 0, format: str = "bytes") -> int:
    return _ask(_SHARED_PER_BLOCK, device_id) // _UNITS[format]


def get_max_dynamic_shared_size_bytes(device_id: int = 0, format: str = "bytes") -> int:
    return _ask(_SHARED_PER_MULTIPROCESSOR, device_id) // _UNITS[format]


def get_registers_per_block(device_id: int = 0) -> int:
    return _ask(_REGISTERS_PER_BLOCK, device_id)


def get_device_name(device_id: int = 0) -> str:
    return choose_device().get_name()


def get_current_device() -> int | None:
    """PyTorch's number for it."""
    cuda = importlib.import_module("torch").cuda
    return int(cuda.current_device()) if cuda.is_available() else None


@dataclass(frozen=True)
class Target:
    arch: str

    def __str__(self) -> str:
        return f"cuda -arch={self.arch}"


def determine_target(target: object = "auto", return_object: bool = False) -> Any:
    match = re.fullmatch(r"auto|cuda(?: +--?arch=(sm_\d+a?))?", str(target))
    if not match:
        raise ValueError(f"Tilefold does not support the target {target!r}")
    device = choose_device()
    major, minor = device.get_capability() if isinstance(device, Gpu) else (9, 0)
    found = Target(match[1] or f"sm_{major}{minor}")
    return found if return_object else str(found)


def get_target_compute_version(target: object = None) -> str:
    """Such as "9.0"."""
    digits = determine_target(target or "auto", True).arch.removeprefix("sm_").removesuffix("a")
    return f"{digits[:-1]}.{digits[-1]}"


def parse_compute_version(compute_version: str) -> tuple[int, int]:
    major, minor = compute_version.split(".")[:2]
    return int(major), int(minor)


def determine_fp8_type(fp8_format: str = "e4m3") -> dtype:
    return dtype({"e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"}[fp8_format])


def determine_torch_fp8_type(fp8_format: str = "e4m3") -> Any:
    return determine_fp8_type(fp8_format).as_torch()
