"""Checks segments, recurrences and selections against float64, and times them."""

import argparse
import contextlib
import re
import statistics
import sys

from benchmarks.ragged.cases import CASES, WORKLOADS
from benchmarks.summary import format_row
from benchmarks.worker import Worker


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ragged", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="picks cases by name")
    options = parser.parse_args()
    names = [name for name in CASES if re.search(options.only, name)]
    if not names:
        parser.error(f"no case's name matches {options.only!r}")

    ratios, faults = {}, []
    print("| Case | Floor, µs | Time, µs | Ratio | Peers, µs |\n|---|--:|--:|--:|---|")
    with contextlib.closing(Worker("benchmarks.ragged.measure")) as worker:
        for name in names:
            try:
                floor, measurement, peers = worker.call("measure_case", name, seconds=90)
            except RuntimeError as error:
                faults.append(f"{name}: {error}")
                continue
            time = measurement.microseconds
            ratios[name] = time / floor
            others = ", ".join(f"{peer} {each:.1f}" for peer, each in peers.items())
            cells = [name, f"{floor:.1f}", f"{time:.1f}", f"{ratios[name]:.2f}x", others]
            print(format_row(cells), flush=True)
            if not measurement.repeats:
                faults.append(f"{name}: the bits changed between runs")
    if found := [ratios[name] for name in WORKLOADS if name in ratios]:
        mean = statistics.geometric_mean(found)
        print(f"\nGeometric mean over the floor, of {len(found)} workloads: {mean:.3f}x.")
    for fault in faults:
        print("FAILED", fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
