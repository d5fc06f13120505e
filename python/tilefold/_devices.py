"""One array library on one device: how to make arrays there, and how to time work there."""

import abc
import contextlib
import ctypes
import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tilefold._arrays import get_numpy_dtype, is_array, is_cupy, is_torch, make_cupy_array

Shape = tuple[int, ...]


class Device:
    """NumPy on the host. The methods that only a GPU has are declared by `Gpu`."""

    def get_name(self) -> str:
        return "simulator"

    def activate(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def synchronize(self) -> None:
        """Wait for the work that has been launched, of which the host has none."""

    def draw_uniform(self, shape: Shape) -> Any:
        """Return floats from 0 up to 1, for `convert`."""
        return np.random.random_sample(shape)

    def draw_normal(self, shape: Shape) -> Any:
        return np.random.standard_normal(shape)

    def convert(self, floats: Any, dtype: str) -> Any:
        return np.asarray(floats).astype(get_numpy_dtype(dtype))


class TorchDevice(Device):
    def __init__(self, device: Any) -> None:
        self._torch = importlib.import_module("torch")
        self._device = self._torch.device(device)

    def draw_uniform(self, shape: Shape) -> Any:
        return self._torch.rand(shape, dtype=self._torch.float32, device=self._device)

    def draw_normal(self, shape: Shape) -> Any:
        return self._torch.randn(shape, dtype=self._torch.float32, device=self._device)

    def convert(self, floats: Any, dtype: str) -> Any:
        return floats.to(getattr(self._torch, dtype))


class Gpu(Device, abc.ABC):
    """All of this applies to the library's current stream, while the GPU is active."""

    @abc.abstractmethod
    def get_capability(self) -> tuple[int, int]: ...

    @abc.abstractmethod
    def make_event(self) -> Any:
        """Return a CUDA event that has `record()`."""

    @abc.abstractmethod
    def get_milliseconds(self, start: Any, end: Any) -> float: ...

    @abc.abstractmethod
    def make_flush(self, size: int) -> Callable[[], object]:
        """Return a function that writes `size` bytes, to push all else out of the L2 cache."""

    @abc.abstractmethod
    def capture(self, work: Callable[[], object]) -> Callable[[], object]:
        """Return a function that replays `work` as a CUDA graph."""


class TorchGpu(TorchDevice, Gpu):
    def get_name(self) -> str:
        return str(self._torch.cuda.get_device_name(self._device))

    def get_capability(self) -> Any:
        return self._torch.cuda.get_device_capability(self._device)

    def activate(self) -> Any:
        return self._torch.cuda.device(self._device)

    def synchronize(self) -> None:
        self._torch.cuda.synchronize(self._device)

    def make_event(self) -> Any:
        return self._torch.cuda.Event(enable_timing=True)

    def get_milliseconds(self, start: Any, end: Any) -> float:
        return float(start.elapsed_time(end))

    def make_flush(self, size: int) -> Any:
        return self._torch.empty(size // 4, dtype=self._torch.int32, device=self._device).zero_

    def capture(self, work: Callable[[], object]) -> Any:
        graph = self._torch.cuda.CUDAGraph()
        with self._torch.cuda.graph(graph):
            work()
        return graph.replay


class CuPyGpu(Gpu):
    def __init__(self, ordinal: int | None = None) -> None:
        self._cupy = importlib.import_module("cupy")
        self._device = self._cupy.cuda.Device(ordinal)

    def get_name(self) -> str:
        return str(self._cupy.cuda.runtime.getDeviceProperties(self._device.id)["name"].decode())

    def get_capability(self) -> tuple[int, int]:
        return divmod(int(self._device.compute_capability), 10)

    def activate(self) -> Any:
        return self._cupy.cuda.Device(self._device.id)

    def synchronize(self) -> None:
        self._device.synchronize()

    def convert(self, floats: Any, dtype: str) -> Any:
        # CuPy cannot convert to every element type.
        values = super().convert(floats, dtype)
        array = make_cupy_array(self._device.id, values.shape, values.dtype)
        with self.activate():
            array.data.copy_from_host(values.ctypes.data, values.nbytes)
        return array

    def make_event(self) -> Any:
        return self._cupy.cuda.Event()

    def get_milliseconds(self, start: Any, end: Any) -> float:
        return float(self._cupy.cuda.get_elapsed_time(start, end))

    def make_flush(self, size: int) -> Callable[[], object]:
        memory = self._cupy.cuda.alloc(size)
        return lambda: memory.memset_async(0, size, self._cupy.cuda.get_current_stream())

    def capture(self, work: Callable[[], object]) -> Any:
        # The graph has a pool to itself, so that nothing else is given the memory that it writes.
        pool = self._cupy.cuda.MemoryPool()
        stream = self._cupy.cuda.Stream(non_blocking=True)
        with stream, self._cupy.cuda.using_allocator(pool.malloc):
            stream.begin_capture()
            try:
                work()
            finally:
                graph = stream.end_capture()
        return lambda kept=(pool, stream): graph.launch()


def find_device_of(values: Iterable[object]) -> Device | None:
    """Return where the first array among `values` is."""
    array: Any = next(filter(is_array, values), None)
    if is_torch(type(array)):
        return (TorchGpu if array.is_cuda else TorchDevice)(array.device)
    if is_cupy(type(array)):
        return CuPyGpu(array.device.id)
    return None if array is None else Device()


def find_gpu_in_use() -> Gpu | None:
    """Return the current GPU of a library that the program already uses."""
    if "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized():
        return _find_gpu("torch")
    return _find_gpu("cupy") if "cupy" in sys.modules else None


@functools.cache
def _has_driver() -> bool:
    """Without one, no library need be imported only to hear that it has no GPU."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _find_gpu(library: str, ordinal: int | None = None) -> Gpu | None:
    if not _has_driver() or not (library in sys.modules or importlib.util.find_spec(library)):
        return None
    cuda = importlib.import_module(library).cuda
    if not cuda.is_available():
        return None
    if library == "cupy":
        return CuPyGpu(ordinal)
    return TorchGpu(f"cuda:{cuda.current_device() if ordinal is None else ordinal}")


def _find_any_gpu(ordinal: int | None = None) -> Gpu | None:
    """Prefer a library that the program has imported, and then PyTorch."""
    libraries = sorted(["torch", "cupy"], key=lambda library: library not in sys.modules)
    return next(filter(None, (_find_gpu(library, ordinal) for library in libraries)), None)


def choose_device(for_host: str = "sim", for_gpu: str = "nvvm") -> Device:
    """Return where to make arrays for a kernel that has these back ends."""
    if for_gpu != "sim" and (gpu := _find_any_gpu()):
        return gpu
    if for_host != "sim":
        raise RuntimeError(f"arrays for the '{for_gpu}' back end need a GPU, and PyTorch or CuPy")
    return TorchDevice("cpu") if "torch" in sys.modules else Device()


def parse_device(device: object) -> Device:
    """Take a GPU's number, or "cpu", "cuda" or "cuda:1" as a string or a `torch.device`."""
    if isinstance(device, Device):
        return device
    kind, _, ordinal = (f"cuda:{device}" if isinstance(device, int) else str(device)).partition(":")
    if kind not in ("cpu", "cuda") or not (ordinal or "0").isdecimal():
        raise ValueError(f"device must be 'cpu', 'cuda', 'cuda:N' or a number, got {device!r}")
    found = Device() if kind == "cpu" else _find_any_gpu(int(ordinal) if ordinal else None)
    if not found:
        raise RuntimeError(f"timing on {device!r} needs a GPU, and PyTorch or CuPy")
    return found
