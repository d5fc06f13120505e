"""Compiles, checks and times trials. All of this runs in worker processes."""

import functools
import time
from collections.abc import Sequence

import tilelang
import tilelang.language
import torch

import tilefold
import tilefold.language
from benchmarks import bench
from benchmarks.beside_tilelang.kernels import Tiling, trace
from benchmarks.beside_tilelang.trials import PEER, PEER_ON_NVRTC, Trial
from benchmarks.cases import Case
from benchmarks.reference import Call, make_inputs
from benchmarks.results import BACKENDS


def _compile(trial: Trial) -> Call:
    if trial.compiler in BACKENDS:
        program = trace(tilefold.language, trial.case, trial.tiling)
        return tilefold.compile(*program, backend=trial.compiler)
    options = {
        "tl.disable_tma_lower": trial.tiling.scope != "tma",
        "tl.disable_warp_specialized": trial.tiling.scope != "tma",
        "tl.cuda_compiler": "nvrtc" if trial.compiler == PEER_ON_NVRTC else "nvcc",
    }
    program = trace(tilelang.language, trial.case, trial.tiling)
    kernel: Call = tilelang.compile(*program, pass_configs=options)
    return kernel


def compile_ahead(trial: Trial) -> str | None:
    """Leave the kernel in its compiler's cache on disk, or return why it was refused."""
    try:
        kernel = _compile(trial)
        if isinstance(kernel, tilefold.Kernel):
            # It is finished once it has seen its arguments. This launches nothing.
            kernel.get_workspace_bytes(*make_inputs(trial.case))
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


@functools.lru_cache(maxsize=1)
def _get_bench(case: Case) -> bench.Bench:
    bench.release_memory()
    return bench.Bench(case)


def time_floor(case: Case) -> float:
    return _get_bench(case).floor


def time_run(trial: Trial) -> float | str:
    """Return the microseconds, or what went wrong. Raises if the GPU is lost to this process."""
    try:
        measurement = _get_bench(trial.case).measure(_compile(trial))
    except Exception as error:
        torch.cuda.synchronize()
        return f"{type(error).__name__}: {error}"
    return measurement.microseconds if measurement.repeats else "the bits changed between runs"


def time_compiling(trial: Trial) -> float:
    """The seconds from Python source to a finished result."""
    inputs = make_inputs(trial.case)
    torch.cuda.synchronize()
    start = time.perf_counter()
    _compile(trial)(*inputs)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def warm_up(compilers: Sequence[str]) -> None:
    """Pay for what each compiler sets up once in a process."""
    case = Case(PEER, "softmax", "float32", (4, 64))
    for compiler in compilers:
        time_compiling(Trial(case, Tiling((4, 64), 32), compiler))


def describe_setup() -> str:
    return f"{bench.describe_device()}, TileLang {tilelang.__version__}"
