"""Checks a case against float64, and times it."""

from ctypes import byref, c_size_t, c_void_p
from typing import Any, NamedTuple

import torch

from benchmarks.bench import measure_repeats, release_memory
from benchmarks.floor import time_traffic
from benchmarks.libraries import call_library
from benchmarks.ragged.cases import CASES, Call, Case
from benchmarks.reference import WrongResultError, as_tuple
from benchmarks.results import Measurement
from benchmarks.timing import count_copies, time_calls

_REPEATS = 5
#: Of a row's elements, so many may lie on the other side of a border than in float64.
_MOST_MISPLACED = 1e-5


class Timing(NamedTuple):
    """In microseconds."""

    floor: float
    measurement: Measurement
    peers: dict[str, float]


def _make_inputs(case: Case, device: str) -> list[Any]:
    def normal(*shape: int) -> Any:
        if device == "cpu":
            shape = (
                (3,) * (len(shape) - 1) + (min(shape[-1], 5000),)
                if shape[-1] > 64
                else (500, shape[-1])
            )
        return torch.randn(shape, device=device, generator=generator)

    generator = torch.Generator(device).manual_seed(0)
    return case.make(normal)


def _get_call(case: Case) -> Call:
    if not case.is_compiled:
        return case.ours
    call: Call = torch.compile(case.ours, backend="tilefold", options={"simulate": True})
    return call


def check_values(case: Case, inputs: list[Any], results: Any) -> None:
    wide = [each.double() if each.is_floating_point() else each for each in inputs]
    for actual, exact in zip(as_tuple(results), as_tuple(case.plain(*wide)), strict=True):
        if exact.is_floating_point():
            # A sum errs in proportion to the root of its length.
            slack = 1e-5 * float(exact.nan_to_num(neginf=0).abs().max())
            is_right = torch.isclose(actual.double(), exact, rtol=1e-5, atol=slack)
        else:
            is_right = actual == exact
        may_differ = case.plain in (CASES["route"].plain, CASES["top_p"].plain)
        if (wrong := int((~is_right).sum())) > may_differ * _MOST_MISPLACED * exact.numel():
            raise WrongResultError(f"{wrong} of {exact.numel()} elements are wrong")


def check_on_simulator(name: str) -> None:
    case = CASES[name]
    inputs = _make_inputs(case, "cpu")
    check_values(case, inputs, _get_call(case)(*inputs))


def _make_cub_call(x: Any, offsets: Any) -> Call:
    size, count = c_size_t(), len(offsets) - 1
    call_library("cub", "sumSegments", None, byref(size), None, None, None, count, None)
    workspace = x.new_empty(size.value + 1, dtype=torch.uint8)

    def call(x: Any, offsets: Any) -> Any:
        y = x.new_empty(count)
        scratch, *data = (c_void_p(each.data_ptr()) for each in (workspace, x, offsets, y))
        queue = c_void_p(torch.cuda.current_stream().cuda_stream)
        call_library("cub", "sumSegments", scratch, byref(size), *data, count, queue)
        return y

    return call


def measure_case(name: str) -> Timing:
    """Raises if a result is wrong."""
    case = CASES[name]
    inputs, call = _make_inputs(case, "cuda"), _get_call(case)
    results = call(*inputs)
    check_values(case, inputs, results)
    release_memory()

    size = sum(each.nbytes for each in inputs)
    floor = time_traffic(size, sum(each.nbytes for each in as_tuple(results)))
    copies = [[each.clone() for each in inputs] for _ in range(min(count_copies(size), 8))]
    peers = {"PyTorch": case.plain} if case.times_plain else {}
    if inputs[0].ndim == 1:
        peers["CUB"] = _make_cub_call(*inputs)
    times = {
        peer: time_calls(lambda each, run=run: run(*each), copies)[0]  # type: ignore[misc]
        for peer, run in peers.items()
    }
    times |= {"recorded": case.recorded} if case.recorded else {}
    return Timing(floor, measure_repeats(call, copies, results, _REPEATS), times)
