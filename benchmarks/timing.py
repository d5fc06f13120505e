"""Times calls on the GPU, with none of the host's time in the figure."""

import functools
import itertools
import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch

REPLAYS = 15

# So much input that L2 holds none of it by the time it is read again.
_ROTATED_BYTES = 1 << 30
_MAX_COPIES = 256

_QUEUED_ROUNDS = 5
# Of some 10 ms, and then longer ones for a slow host.
_SLEEP_CYCLES = (20_000_000, 100_000_000, 500_000_000)

#: Takes a call and its arguments' copies, and gives a call's microseconds and a result.
Timer = Callable[[Callable[[Any], Any], Sequence[Any]], tuple[float, Any]]


def count_copies(input_bytes: int) -> int:
    return min(math.ceil(_ROTATED_BYTES / input_bytes), _MAX_COPIES)


@functools.cache
def _get_capture_stream() -> Any:
    return torch.cuda.Stream()


def time_calls(
    call: Callable[[Any], Any], copies: Sequence[Any], replays: int = REPLAYS, pool: Any = None
) -> tuple[float, Any]:
    """Replay a graph that calls each copy. Return a call's median microseconds, and a result."""
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    # `torch.cuda.graph` would empty the allocator's cache, which takes longer than the replays.
    with torch.cuda.stream(_get_capture_stream()):
        call(copies[0])  # Compiling and loading stay out of the capture.
        torch.cuda.synchronize()
        graph.capture_begin(pool=pool)
        try:
            # An op that allocates would reuse one output if its results were dropped.
            results = [call(copy) for copy in copies]
        finally:
            graph.capture_end()

    # All replays are queued at once, behind an untimed one, so that the GPU never waits.
    events = [torch.cuda.Event(enable_timing=True) for _ in range(replays + 1)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    milliseconds: list[float] = [a.elapsed_time(b) for a, b in itertools.pairwise(events)]
    return 1000 * statistics.median(milliseconds) / len(results), results[-1]


def _time_round(call: Callable[[Any], Any], copies: Sequence[Any]) -> float:
    for cycles in _SLEEP_CYCLES:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(cycles)
        call(copies[-1])  # The first timed call also finds L2 full of another's writes.
        start.record()
        for copy in (*copies, *copies):
            call(copy)
        end.record()
        is_hidden = not start.query()
        torch.cuda.synchronize()
        if is_hidden:
            return float(1000 * start.elapsed_time(end) / (2 * len(copies)))
    raise RuntimeError("the call waits for the GPU, so the host's time cannot be hidden")


def time_queued(call: Callable[[Any], Any], copies: Sequence[Any]) -> tuple[float, Any]:
    """As `time_calls`, but with no graph: the calls queue up while the GPU sleeps."""
    times = [_time_round(call, copies) for _ in range(_QUEUED_ROUNDS)]
    return statistics.median(times), call(copies[-1])
