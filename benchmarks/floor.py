"""The floor: the time that a plain streaming kernel takes to move an op's bytes."""

import functools
import itertools
from ctypes import c_bool, c_size_t, c_void_p

import torch

from benchmarks.cases import Case
from benchmarks.libraries import call_library
from benchmarks.timing import count_copies, time_calls

_UNROLLINGS = (1, 2, 4, 8)
_THREADS = (256, 512)
# A grid that stays resident, and one with a block for each tile.
_BLOCKS_PER_SM = (4, 1 << 20)
# Sizes that agree in so many leading bits share one measurement, scaled.
_SIZE_BITS = 5


@functools.cache
def _time_stream(size: int, copies: bool) -> float:
    """The best microseconds to read `size` bytes, or to copy them."""
    shape = (count_copies(size), size // 4)
    sources = torch.randn(shape, device="cuda")
    targets = torch.empty(shape if copies else (shape[0], 4), device="cuda")
    pairs = [(x.data_ptr(), y.data_ptr()) for x, y in zip(sources, targets, strict=True)]
    sm_count = torch.cuda.get_device_properties(sources.device).multi_processor_count

    def stream(unroll: int, threads: int, blocks_per_sm: int, pair: tuple[int, int]) -> None:
        queue = c_void_p(torch.cuda.current_stream().cuda_stream)
        data = (*map(c_void_p, pair), c_size_t(size), c_bool(copies))
        blocks = c_size_t(blocks_per_sm * sm_count)
        call_library("floor", "launchStream", *data, unroll, threads, blocks, queue)

    return min(
        time_calls(functools.partial(stream, *grid), pairs)[0]
        for grid in itertools.product(_UNROLLINGS, _THREADS, _BLOCKS_PER_SM)
    )


def _estimate_stream(size: int, copies: bool) -> float:
    step = max(1 << size.bit_length() >> _SIZE_BITS, 16)
    measured = max(round(size / step), 1) * step
    return _time_stream(measured, copies) * size / measured


def time_floor(case: Case) -> float:
    """The microseconds to copy the input, or for a reduction to read as much as it moves."""
    copies = case.output_bytes >= case.input_bytes
    moved = case.input_bytes + case.output_bytes
    return _estimate_stream(moved // 2 if copies else moved, copies)


def time_traffic(read: int, written: int) -> float:
    """The microseconds to copy as many bytes as are written, and to read the others."""
    moved = read + written
    copied = min(2 * written / moved, 1)
    # Both rates are taken at the whole size, so that a small share does not pay for a launch.
    copying, reading = _estimate_stream(moved // 2, True), _estimate_stream(moved, False)
    return copied * copying + (1 - copied) * reading
