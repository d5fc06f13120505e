"""Checks and times a workload on the GPU."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import torch

from benchmarks.bench import measure_repeats, release_memory
from benchmarks.floor import time_traffic
from benchmarks.libraries import load_library
from benchmarks.reference import as_tuple
from benchmarks.timing import count_copies
from benchmarks.workloads.cases import WORKLOADS, Timing
from benchmarks.workloads.reference import check_values, make_inputs

_BY_NAME = {workload.name: workload for workload in WORKLOADS}
_COMPILING_THREADS = 12
_REPEATS = 5


def compile_ahead(names: Sequence[str]) -> str:
    """Call every workload once, on several threads. Return the GPU's name."""

    def call_once(name: str) -> None:
        workload = _BY_NAME[name]
        # Measuring the workload meets the same error, and reports it.
        with contextlib.suppress(Exception):
            workload.formula(*make_inputs(workload, workload.shape, "cuda"))

    device: str = torch.cuda.get_device_name()
    with ThreadPoolExecutor(_COMPILING_THREADS) as threads:
        floor = threads.submit(load_library, "floor")
        list(threads.map(call_once, names))
        floor.result()
    return device


def measure_workload(name: str) -> Timing:
    """Raises if a result is wrong."""
    workload = _BY_NAME[name]
    inputs = make_inputs(workload, workload.shape, "cuda")
    results = workload.formula(*inputs)
    check_values(workload, inputs, results)
    release_memory()

    size = sum(each.nbytes for each in inputs)
    read = size + workload.reads_twice * inputs[0].nbytes
    floor = time_traffic(read, sum(each.nbytes for each in as_tuple(results)))
    copies = [[each.clone() for each in inputs] for _ in range(count_copies(size))]
    measurement = measure_repeats(workload.formula, copies, results, _REPEATS)
    launches = workload.formula.report(*inputs)["kernels"]
    return Timing([launch["strategy"] for launch in launches], floor, measurement)
