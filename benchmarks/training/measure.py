"""Trains one model under one compiler, in a worker's process of its own."""

import ctypes
import functools
import os
import time
from pathlib import Path
from typing import Any

import torch

from benchmarks.bench import describe_device, release_memory
from benchmarks.contenders import compile_with
from benchmarks.training.models import TASKS
from benchmarks.training.results import Training

_STEPS = 20
_UNTIMED_STEPS = 5
_PROFILED_STEPS = 3
# So few that the loss falls, although the data is random.
_BATCHES = 2
_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TILEFOLD_CACHE_DIR", "CUDA_CACHE_PATH")
_CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH = 6


def _get_pool_bytes() -> int:
    """The most that the driver's pool has held. Workspaces come from there, unseen by PyTorch."""
    driver, pool, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    error = driver.cuDeviceGetDefaultMemPool(ctypes.byref(pool), torch.cuda.current_device())
    if error or driver.cuMemPoolGetAttribute(
        pool, _CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, ctypes.byref(size)
    ):
        raise RuntimeError("the driver did not give the size of its pool")
    return size.value


class _Trainer:
    """Each starts from the same weights, and sees the same batches."""

    def __init__(self, name: str, contender: str, simulate: bool) -> None:
        self._device = "cpu" if simulate else "cuda"
        torch.manual_seed(0)
        task = TASKS[name](simulate)
        task.model.to(self._device).train()
        self._batches = [[x.to(self._device) for x in task.draw_batch()] for _ in range(_BATCHES)]
        self._optimizer = torch.optim.AdamW(task.model.parameters(), lr=1e-4, fused=True)
        self._compute_loss = compile_with(contender, task.compute_loss, simulate=simulate)
        self.losses: list[Any] = []
        self.compile_seconds: float | None = None

    def _wait(self) -> float:
        if self._device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def train(self, steps: int) -> float:
        """Return the seconds that a step took."""
        start = self._wait()
        for _ in range(steps):
            with torch.autocast(self._device, torch.bfloat16):
                loss = self._compute_loss(*self._batches[len(self.losses) % _BATCHES])
            loss.backward()
            self._optimizer.step()
            self._optimizer.zero_grad()
            self.losses.append(loss.detach())
        return (self._wait() - start) / steps

    def time_kernels(self) -> dict[str, float]:
        """Return the milliseconds that each kernel takes in a step."""
        activities = [getattr(torch.profiler.ProfilerActivity, self._device.upper())]
        with torch.profiler.profile(activities=activities) as profile:
            self.train(_PROFILED_STEPS)
        return {
            each.key: each.device_time_total / _PROFILED_STEPS / 1000
            for each in profile.key_averages()
            if each.device_type == torch.autograd.DeviceType.CUDA
        }


_get_trainer = functools.cache(_Trainer)


def compile_ahead(name: str, contender: str, simulate: bool, folder: Path) -> str:
    """Time the first step, with every cache in an empty folder. Return the device's name."""
    os.environ.update({variable: str(folder / variable) for variable in _CACHES})
    trainer = _get_trainer(name, contender, simulate)
    if contender != "eager":
        trainer.compile_seconds = trainer.train(1)
    release_memory()
    return describe_device(simulate)


def measure_training(name: str, contender: str, simulate: bool) -> Training:
    trainer = _get_trainer(name, contender, simulate)
    if not simulate:
        torch.cuda.reset_peak_memory_stats()
    trainer.train(_UNTIMED_STEPS - len(trainer.losses))
    seconds = trainer.train(_STEPS - _UNTIMED_STEPS)
    return Training(
        name,
        contender,
        losses=list(map(float, trainer.losses)),
        step_milliseconds=1000 * seconds,
        compile_seconds=trainer.compile_seconds,
        tensor_bytes=None if simulate else torch.cuda.max_memory_allocated(),
        device_bytes=None if simulate else torch.cuda.max_memory_reserved() + _get_pool_bytes(),
        kernels=trainer.time_kernels(),
    )
