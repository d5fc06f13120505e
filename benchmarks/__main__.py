"""Checks and times reductions and scans beside the floor. See benchmarks/README.md."""

import argparse
import contextlib
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait

from benchmarks import cases, summary
from benchmarks.cases import Case
from benchmarks.command import quote_command, read_json_path
from benchmarks.libraries import build_library
from benchmarks.results import BACKENDS, PEERS, Result, Run
from benchmarks.worker import Worker

_SUITES = ("cases", "examples", "host", "random", "sweep")
_COMMAND = "python -m benchmarks"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=_COMMAND, description=__doc__)
    add = parser.add_argument
    add("--suites", nargs="+", choices=_SUITES, default=_SUITES[:3], help="default: the first 3")
    add("--only", nargs="+", type=re.compile, metavar="REGEX", help="such as '^sum.*dim 0'")
    add("--case", nargs="+", type=cases.parse_case, help="instead: such as sum,float32,99x512,0")
    add("--backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    add("--peers", nargs="+", choices=PEERS, default=())
    add("--repeats", type=int, default=3, help="runs whose bits must agree; default: 3")
    add("--seed", type=int, default=0, help="of the random suite")
    add("--sweep-ops", nargs="+", choices=cases.OPS, default=("sum", "cumsum", "softmax"))
    add("--sweep-dtype", choices=cases.ITEM_BYTES, default="float32")
    add("--json", type=read_json_path, metavar="FILE", help="for python -m benchmarks.publish")
    arguments = parser.parse_args()
    if arguments.case:
        arguments.suites = ()
    return arguments


def select_cases(arguments: argparse.Namespace) -> list[Case]:
    found = [*cases.get_standard_cases(), *cases.get_example_cases()]
    found += cases.draw_cases(arguments.seed)
    for op in arguments.sweep_ops:
        found += cases.get_sweep_cases(op, arguments.sweep_dtype)
    return arguments.case or [
        case
        for case in found
        if case.suite in arguments.suites
        and (not arguments.only or any(each.search(str(case)) for each in arguments.only))
    ]


def print_row(name: str, floor: str, cells: list[str]) -> None:
    times = "".join(f"{cell:>18}" for cell in cells)
    print(f"{name:<40}{floor:>7}{times}".rstrip(), flush=True)


def measure(worker: Worker, selected: list[Case], arguments: argparse.Namespace) -> Run:
    with ThreadPoolExecutor() as threads:
        libraries = ["floor", "cub"] if "cub" in arguments.peers else ["floor"]
        builds = [threads.submit(build_library, name) for name in libraries]
        run = Run(quote_command(_COMMAND), worker.call("describe_device"))
        with contextlib.suppress(RuntimeError):
            worker.call("compile_ahead", selected, arguments.backends, seconds=30 + len(selected))
        wait(builds)
        builds[0].result()

    contenders = [*arguments.backends, *arguments.peers]
    print(f"{run.device}. Times are in µs; a star marks bits that did not repeat.")
    print_row("", "floor", contenders)
    limit = 180 if "torch.compile" in arguments.peers else 30
    for case in selected:
        try:
            result = worker.call("measure_case", case, contenders, arguments.repeats, seconds=limit)
        except RuntimeError as error:
            result = Result(case, errors={"process": str(error)})
        cells = [summary.format_time(result, name) for name in contenders]
        print_row(str(case), f"{result.floor or 0:.1f}", cells)
        for name, message in result.errors.items():
            print(f"    {name}: {message[:400]}", flush=True)
        run.results.append(result)
        if arguments.json:
            run.save(arguments.json)
    return run


def main() -> None:
    start = time.monotonic()
    arguments = parse_arguments()
    selected = select_cases(arguments)
    if not selected and "host" not in arguments.suites:
        sys.exit("error: --only matches no case")
    with contextlib.closing(Worker()) as worker:
        try:
            run = measure(worker, selected, arguments)
            for suite, results in summary.group_by_suite(run).items():
                print(f"\n{suite}:", *summary.summarize(results), sep="\n  ", flush=True)
            if "host" in arguments.suites:
                run.host_times = worker.call("measure_host_times", arguments.backends[0])
                print(f"\n{summary.format_host_times(run)}")
        except RuntimeError as error:
            sys.exit(f"error: {error}")
    if arguments.json:
        run.save(arguments.json)
    print(f"The run took {time.monotonic() - start:.0f} s.")
    if any(result.faults for result in run.results):
        sys.exit("error: some cases failed")


if __name__ == "__main__":
    main()
