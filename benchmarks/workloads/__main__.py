"""Checks fused workloads against float64, and times them beside the floor of their bytes."""

import argparse
import contextlib
import re
import statistics
import sys

from benchmarks.summary import format_row
from benchmarks.worker import Worker
from benchmarks.workloads.cases import BACKWARD, FORWARD, WORKLOADS, Timing


def _format_row(name: str, timing: Timing) -> str:
    cells = [
        name,
        ", ".join(timing.strategies),
        str(len(timing.strategies)),
        f"{timing.floor:.1f}",
        f"{timing.measurement.microseconds:.1f}",
        f"{timing.over_floor:.2f}x",
    ]
    return format_row(cells)


def _print_means(timings: dict[str, Timing]) -> None:
    for title, group in {"forward": FORWARD, "backward": BACKWARD, "in all": WORKLOADS}.items():
        if ratios := [timings[each.name].over_floor for each in group if each.name in timings]:
            mean = statistics.geometric_mean(ratios)
            print(f"Geometric mean over the floor, of {len(ratios)} {title}: {mean:.3f}x.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.workloads", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="picks workloads by name")
    options = parser.parse_args()
    names = [each.name for each in WORKLOADS if re.search(options.only, each.name)]
    if not names:
        parser.error(f"no workload's name matches {options.only!r}")

    timings: dict[str, Timing] = {}
    faults = []
    with contextlib.closing(Worker("benchmarks.workloads.measure")) as worker:
        print(worker.call("compile_ahead", names, seconds=120), end="\n\n")
        print("| Workload | Strategy | Launches | Floor, µs | Time, µs | Ratio |")
        print("|---|---|--:|--:|--:|--:|")
        for name in names:
            try:
                timing = timings[name] = worker.call("measure_workload", name)
            except RuntimeError as error:
                faults.append(f"{name}: {error}")
                continue
            print(_format_row(name, timing), flush=True)
            if not timing.measurement.repeats:
                faults.append(f"{name}: the bits changed between runs")
    print()
    _print_means(timings)
    for fault in faults:
        print("FAILED", fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
