"""`do_bench`."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilefold._devices import Device, Gpu, find_device_of, find_gpu_in_use, parse_device

_BACKENDS = ("event", "cupti", "cudagraph", "wall")
_RETURN_MODES = ("mean", "median", "min", "max")

#: Makes as many calls as it is asked to, and returns the milliseconds of each.
_Timer = Callable[[int], list[float]]


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    _n_warmup: int = 0,
    _n_repeat: int = 0,
    quantiles: Sequence[float] | None = None,
    backend: str = "event",
    return_mode: str = "mean",
    device: object = None,
    cache_size: int = 256,
    early_stop_baseline: float | None = None,
) -> Any:
    """Return the milliseconds that a call of `fn` takes. A first call, untimed, may compile.

    Args:
        warmup, rep: The milliseconds to spend warming up, and then measuring.
        _n_warmup, _n_repeat: Numbers of calls, in place of those times.
        quantiles: Return these quantiles of the times: a list, unless there is only one.
        backend: On a GPU, "event" puts CUDA events around each call, and so does "cupti";
            "cudagraph" puts them around a replay of the call. "wall", and any of them without a
            GPU, reads the host's clock.
        return_mode: "mean", "median", "min" or "max".
        device: Where `fn` works. By default, the GPU that holds its result, else the current GPU
            of PyTorch or CuPy if one is in use, else the host.
        cache_size: The megabytes written before each timed call on a GPU, to empty its L2 cache.
        early_stop_baseline: Settle for a first estimate that is above this many milliseconds.
    """
    check_timing_options(warmup, rep, backend)
    if return_mode not in _RETURN_MODES:
        raise ValueError(f"return_mode must be one of {_RETURN_MODES}, got {return_mode!r}")
    if min(_n_warmup, _n_repeat, cache_size) < 0:
        raise ValueError("the numbers of calls and cache_size must not be negative")
    if not all(0 <= quantile <= 1 for quantile in quantiles or ()):
        raise ValueError(f"quantiles must be from 0 to 1, got {quantiles}")

    place = _find_workplace(fn) if device is None else parse_device(device)
    with place.activate():
        if device is not None:
            fn()
        timer = _make_timer(fn, place, backend, cache_size << 20)
        # The budgets pay for flushing and waiting too, so they go by the host's clock.
        start = time.perf_counter()
        times = timer(5 if isinstance(place, Gpu) else 1)
        cost = 1000 * (time.perf_counter() - start) / len(times)
        if early_stop_baseline is None or min(times) <= early_stop_baseline:
            timer(_n_warmup or int(warmup / cost))
            times = timer(_n_repeat or max(1, int(rep / cost)))

    if quantiles is None:
        return float(getattr(np, return_mode)(times))
    return np.quantile(times, quantiles[0] if len(quantiles) == 1 else quantiles).tolist()


def check_timing_options(warmup: float, rep: float, backend: str) -> None:
    if not (0 <= warmup < math.inf and 0 <= rep < math.inf):
        raise ValueError(f"warmup and rep must be finite and not negative, got {warmup} and {rep}")
    if backend not in _BACKENDS:
        raise ValueError(f"the timing backend must be one of {_BACKENDS}, got {backend!r}")


def _find_workplace(fn: Callable[[], object]) -> Device:
    result = fn()
    holder = find_device_of(result if isinstance(result, list | tuple) else [result])
    return holder if isinstance(holder, Gpu) else find_gpu_in_use() or Device()


def _make_timer(fn: Callable[[], object], place: Device, backend: str, flush_bytes: int) -> _Timer:
    place.synchronize()
    if backend == "wall" or not isinstance(place, Gpu):
        return lambda count: [_time_by_clock(fn, place) for _ in range(count)]
    flush = place.make_flush(flush_bytes)
    work = place.capture(fn) if backend == "cudagraph" else fn
    _time_by_events(work, place, flush, 1)  # The first flush loads a kernel.
    return lambda count: _time_by_events(work, place, flush, count)


def _time_by_clock(fn: Callable[[], object], place: Device) -> float:
    start = time.perf_counter()
    fn()
    place.synchronize()
    return 1000 * (time.perf_counter() - start)


def _time_by_events(
    fn: Callable[[], object], gpu: Gpu, flush: Callable[[], object], count: int
) -> list[float]:
    events = [(gpu.make_event(), gpu.make_event()) for _ in range(count)]
    for start, end in events:
        # The flush also keeps the GPU busy while the host launches, which hides the host's time.
        flush()
        start.record()
        fn()
        end.record()
    gpu.synchronize()
    return [gpu.get_milliseconds(start, end) for start, end in events]
