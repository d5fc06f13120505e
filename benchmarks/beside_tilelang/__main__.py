"""Runs the same kernels through Tilefold and TileLang, and prints run times and compile times."""

import argparse
import contextlib
import multiprocessing
import os
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor

from benchmarks.beside_tilelang import measure
from benchmarks.beside_tilelang.table import Comparison, format_compile_times, format_run_times
from benchmarks.beside_tilelang.trials import PEER, PEER_ON_NVRTC, Trial, get_cases, get_tilings
from benchmarks.cases import Case
from benchmarks.results import BACKENDS
from benchmarks.worker import Worker

_SPAWN = multiprocessing.get_context("spawn")
#: While compiling is timed, most cores stay idle, so that no compiler waits for one.
_CORES_PER_TIMED_PROCESS = 4
_TRIAL_SECONDS = 60


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.beside_tilelang", description=__doc__)
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="of a case")
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    return parser.parse_args()


def compile_ahead(cases: Sequence[Case], compilers: Sequence[str]) -> dict[Trial, str]:
    """Fill the compilers' caches on every core. Return the errors."""
    with ProcessPoolExecutor(mp_context=_SPAWN) as pool:
        jobs = {
            (trial := Trial(case, tiling, compiler)): pool.submit(measure.compile_ahead, trial)
            for compiler in compilers
            for case in cases
            for tiling in get_tilings(case)
        }
    return {trial: error for trial, job in jobs.items() if (error := job.result())}


def try_run(worker: Worker, trial: Trial) -> float | str:
    """Return the microseconds, or what went wrong."""
    try:
        outcome: float | str = worker.call("time_run", trial, seconds=_TRIAL_SECONDS)
    except RuntimeError as error:
        return str(error)
    return outcome


def compare(
    worker: Worker, case: Case, compilers: Sequence[str], refusals: Mapping[Trial, str]
) -> Comparison:
    """Time every tiling on every compiler, and print each time or error as it comes."""
    floor = worker.call("time_floor", case, seconds=_TRIAL_SECONDS)
    found = Comparison(case, floor, {each: {} for each in compilers})
    print(f"\n{case!s:<40}{''.join(f'{each:>10}' for each in compilers)}   floor {floor:.1f}")
    for tiling in get_tilings(case):
        cells, errors = [], []
        for compiler in compilers:
            trial = Trial(case, tiling, compiler)
            outcome = refusals.get(trial) or try_run(worker, trial)
            if isinstance(outcome, float):
                found.microseconds[compiler][tiling] = outcome
                cells.append(f"{outcome:10.1f}")
            else:
                cells.append(f"{'failed':>10}")
                errors.append(f"    {compiler}: {' '.join(outcome.split())[:300]}")
        print(f"  {tiling!s:<38}{''.join(cells)}", *errors, sep="\n", flush=True)
    return found


def time_compiling(comparisons: Sequence[Comparison], compilers: Sequence[str]) -> None:
    for name in ("TILEFOLD_DISABLE_CACHE", "TILELANG_DISABLE_CACHE", "CUDA_CACHE_DISABLE"):
        os.environ[name] = "1"
    processes = max((os.cpu_count() or 1) // _CORES_PER_TIMED_PROCESS, 1)
    with ProcessPoolExecutor(processes, _SPAWN, measure.warm_up, (compilers,)) as pool:
        jobs = [
            (each, trial.compiler, pool.submit(measure.time_compiling, trial))
            for each in comparisons
            for trial in (Trial(each.case, each.find_best_tiling(PEER), name) for name in compilers)
        ]
    for each, compiler, job in jobs:
        each.compiling_seconds[compiler] = job.result()


def main() -> None:
    arguments = parse_arguments()
    cases = [case for case in get_cases() if arguments.only.search(str(case))]
    if not cases:
        sys.exit("error: --only matches no case")
    compilers = [PEER, *arguments.backends]
    with tempfile.TemporaryDirectory() as folder:
        for name in ("TILEFOLD_CACHE_DIR", "TILELANG_CACHE_DIR", "CUDA_CACHE_PATH"):
            os.environ[name] = f"{folder}/{name}"
        os.environ["TILELANG_PRINT_ON_COMPILATION"] = "0"
        with contextlib.closing(Worker(measure.__name__)) as worker:
            try:
                print(f"{worker.call('describe_setup')}. Times are in µs.", flush=True)
            except RuntimeError as error:
                sys.exit(f"error: {error}")
            refusals = compile_ahead(cases, compilers)
            found = [compare(worker, case, compilers, refusals) for case in cases]
        complete = [each for each in found if all(each.microseconds.values())]
        if complete:
            print("", *format_run_times(complete, arguments.backends), sep="\n", flush=True)
            time_compiling(complete, [PEER, PEER_ON_NVRTC, *arguments.backends])
            print("", *format_compile_times(complete), sep="\n")
    for each in found:
        if any(
            len(each.microseconds[name]) < len(get_tilings(each.case)) for name in compilers[1:]
        ):
            sys.exit(f"error: Tilefold failed on {each.case}")


if __name__ == "__main__":
    main()
