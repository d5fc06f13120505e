"""Checks and times plain PyTorch workloads: eagerly, with Inductor and with Tilefold's back end."""

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks.command import parse_comparison, quote_command
from benchmarks.libraries import build_library
from benchmarks.pytorch.results import WorkloadRun, read_recorded
from benchmarks.results import Outcome, save_json
from benchmarks.worker import Worker

_COMMAND = "python -m benchmarks.pytorch"
# Each holds gigabytes of the GPU's memory while it compiles.
_MAX_JOBS = 6
_SECONDS_EACH = 180


def _compile_ahead(workers: Sequence[Worker], options: argparse.Namespace) -> str:
    """Each worker compiles the workloads that it will time. Return the device's name."""

    def compile_share(at: int) -> str:
        names = options.names[at :: len(workers)]
        arguments = names, options.contenders, options.simulate
        return str(
            workers[at].call("compile_ahead", *arguments, seconds=_SECONDS_EACH * len(names))
        )

    with ThreadPoolExecutor(len(workers) + 1) as threads:
        shares = [threads.submit(compile_share, at) for at in range(len(workers))]
        if not options.simulate:
            threads.submit(build_library, "floor").result()
    # A worker that failed is replaced, and meets its fault again at the workload that caused it.
    return next((each for each in shares if not each.exception()), shares[0]).result()


def _measure(workers: Sequence[Worker], options: argparse.Namespace) -> WorkloadRun:
    device = _compile_ahead(workers, options)
    run = WorkloadRun(quote_command(_COMMAND), device, options.simulate, options.contenders)
    print(f"On {device}. A star marks bits that did not repeat.\n\n{run.format_head()}")
    for at, name in enumerate(options.names):
        worker, arguments = workers[at % len(workers)], (name, run.contenders, options.simulate)
        try:
            outcome = worker.call("measure_workload", *arguments, seconds=_SECONDS_EACH)
        except RuntimeError as error:
            outcome = Outcome(name, errors={"process": str(error)})
        print(run.format_row(outcome), flush=True)
        run.workloads.append(outcome)
        if options.json:
            save_json(run, options.json)
    return run


def main() -> int:
    jobs = min(len(os.sched_getaffinity(0)), _MAX_JOBS)
    options = parse_comparison(_COMMAND, __doc__, read_recorded(), jobs)
    # A workload has a few kernels, which compile sooner than Inductor's own pool would start.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(contextlib.closing(Worker("benchmarks.pytorch.measure")))
            for _ in options.names[: options.jobs]
        ]
        try:
            run = _measure(workers, options)
        except (OSError, RuntimeError) as error:
            sys.exit(f"error: {error}")
    print("", *run.summarize(), sep="\n")
    return int(any(who in ("tilefold", "process") for _, who, _ in run.list_faults()))


if __name__ == "__main__":
    sys.exit(main())
