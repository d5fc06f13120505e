"""Compiles, checks and times a workload, in a worker's process."""

import contextlib
import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from benchmarks.bench import describe_device, measure_repeats, release_memory
from benchmarks.contenders import compile_with
from benchmarks.floor import time_traffic
from benchmarks.pytorch.steps import Reference, Step
from benchmarks.reference import Call, WrongResultError
from benchmarks.results import Outcome
from benchmarks.timing import time_queued

_COPIES = 3
_REPEATS = 3


@functools.cache
def _make_call(name: str, contender: str, simulate: bool) -> Call:
    step = Step(name)
    return functools.partial(step.run, compile_with(contender, step.function, simulate=simulate))


def compile_ahead(names: Sequence[str], contenders: Sequence[str], simulate: bool) -> str:
    """Call each workload once. Return the device's name."""
    for name in names:
        tensors = Step(name).make_tensors("cpu" if simulate else "cuda")
        for contender in (each for each in contenders if each != "eager"):
            # Measuring the workload meets the same error, and reports it.
            with contextlib.suppress(Exception):
                _make_call(name, contender, simulate)(*tensors)
        del tensors
        release_memory()
    return describe_device(simulate)


def _time_on_host(call: Callable[[Any], Any], copies: Sequence[Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(copies[-1])
    return 1e6 * (time.perf_counter() - start), result


def _measure(name: str, contenders: Sequence[str], simulate: bool) -> Outcome[str]:
    step, timer = Step(name), _time_on_host if simulate else time_queued
    tensors = step.make_tensors("cpu" if simulate else "cuda")
    reference, traffic = Reference(step, tensors), step.count_traffic(tensors)
    release_memory()
    outcome = Outcome(name, None if simulate else time_traffic(*traffic))
    copies = [[each.clone() for each in tensors] for _ in range(_COPIES)]
    for contender in contenders:
        call = _make_call(name, contender, simulate)
        try:
            first = call(*tensors)
            try:
                reference.check(first)
            except WrongResultError as error:
                outcome.errors[contender] = str(error)
            outcome.measurements[contender] = measure_repeats(call, copies, first, _REPEATS, timer)
        except Exception as error:
            outcome.errors[contender] = f"{type(error).__name__}: {error}"
            if not simulate:
                torch.cuda.synchronize()
    return outcome


def measure_workload(name: str, contenders: Sequence[str], simulate: bool) -> Outcome[str]:
    """Raises only where this process can no longer use the GPU."""
    outcome = _measure(name, contenders, simulate)
    release_memory()  # The next workload may be another process's.
    return outcome
