"""Checks and times any number of calls for one case, on the same data."""

import contextlib
import functools
import time
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from benchmarks.cases import Case
from benchmarks.contenders import make_call
from benchmarks.floor import time_floor
from benchmarks.reference import Call, as_tuple, check_values, get_torch_op, make_inputs
from benchmarks.results import PEERS, Measurement, Result
from benchmarks.timing import Timer, count_copies, time_calls
from tilefold import ops

# Fewer runs could take a peer for repeatable by luck.
_LEAST_PEER_REPEATS = 20
_COMPILING_THREADS = 12
# Times taken just after gigabytes were freed are some 15% too long.
_SETTLING_SECONDS = 0.1


def _get_bytes(result: Any) -> list[torch.Tensor]:
    return [each.contiguous().reshape(-1).view(torch.uint8) for each in as_tuple(result)]


def _have_same_bits(first: Any, second: Any) -> bool:
    return all(map(torch.equal, _get_bytes(first), _get_bytes(second)))


def _spoil(result: Any) -> None:
    """The allocator hands this memory to a later call, which must not find the answer there."""
    for each in _get_bytes(result):
        each.fill_(0xFF)


def measure_repeats(
    call: Call, copies: Sequence[Sequence[Any]], first: Any, repeats: int, timer: Timer = time_calls
) -> Measurement:
    """Time a call on copies of the inputs that gave `first`, and compare its bits with those."""
    same = True
    for _ in range(repeats - 1):
        again = call(*copies[0])
        same &= _have_same_bits(first, again)
        _spoil(again)
    microseconds, replayed = timer(lambda inputs: call(*inputs), copies)
    same &= _have_same_bits(first, replayed)
    _spoil(first)
    return Measurement(microseconds, same)


class Bench:
    def __init__(self, case: Case) -> None:
        self.case = case
        self._inputs = make_inputs(case)
        self._expected = get_torch_op(case)(*(each.double() for each in self._inputs))
        self._copies = [self._inputs[0].clone() for _ in range(count_copies(case.input_bytes))]

    @functools.cached_property
    def floor(self) -> float:
        """In microseconds."""
        return time_floor(self.case)

    def measure(self, call: Call, repeats: int = 3, *, check: bool = True) -> Measurement:
        """Time a function from the case's inputs to its results. Raises if they are wrong."""
        first = call(*self._inputs)
        if check:
            check_values(self.case, first, self._expected)
        copies = [[each, *self._inputs[1:]] for each in self._copies]
        return measure_repeats(call, copies, first, repeats)


def release_memory() -> None:
    torch.cuda.empty_cache()
    time.sleep(_SETTLING_SECONDS)


def measure_case(case: Case, contenders: Sequence[str], repeats: int) -> Result:
    """Raises only where this process can no longer use the GPU."""
    bench = Bench(case)
    result = Result(case, bench.floor)
    for name in contenders:
        try:
            if call := make_call(case, name):
                runs = max(repeats, _LEAST_PEER_REPEATS) if name in PEERS else repeats
                # PyTorch rounds some partial results to 16 bits.
                check = not name.startswith("torch")
                result.measurements[name] = bench.measure(call, runs, check=check)
        except Exception as error:
            result.errors[name] = f"{type(error).__name__}: {error}"
            torch.cuda.synchronize()
    del bench
    release_memory()
    return result


def compile_ahead(cases: Sequence[Case], backends: Sequence[str]) -> None:
    """Call every case once, on several threads, since compiling takes longer than timing."""

    def call_once(backend: str, case: Case) -> None:
        # Measuring the case meets the same error, and reports it.
        with contextlib.suppress(Exception):
            if call := make_call(case, backend):
                call(*make_inputs(case))

    for backend in backends:
        with ThreadPoolExecutor(_COMPILING_THREADS) as threads:
            list(threads.map(functools.partial(call_once, backend), cases))
    torch.cuda.synchronize()


def measure_host_times(backend: str) -> dict[str, float]:
    """The microseconds that a call takes to return, on a tensor too small to fill the queue."""
    case = Case("host", "sum", "float32", (8, 256))
    make_call(case, backend)
    (x,) = make_inputs(case)
    leaves = [each.clone().requires_grad_() for each in (x, x[0])]

    def train(norm: Call, *arguments: Any) -> Callable[[], Any]:
        return lambda: torch.autograd.grad(norm(*arguments), leaves, x)

    calls = {
        "ops.sum": lambda: ops.sum(x, -1),
        "torch.sum": lambda: torch.sum(x, -1),
        "ops.rms_norm(...).backward": train(ops.rms_norm, *leaves),
        "torch.rms_norm(...).backward": train(torch.rms_norm, leaves[0], x.shape[1:], leaves[1]),
    }
    count = 500
    return {
        name: min(timeit.repeat(call, torch.cuda.synchronize, number=count, repeat=9)) / count * 1e6
        for name, call in calls.items()
    }


def describe_device(simulate: bool = False) -> str:
    name = "the simulator" if simulate else torch.cuda.get_device_name()
    return f"{name}, PyTorch {torch.__version__}"
