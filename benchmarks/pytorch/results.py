"""What a run of the workloads finds, in JSON and in words. Nothing here needs a GPU."""

import csv
import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.results import Outcome, read_outcome
from benchmarks.summary import format_head, format_mean, format_row, format_time

_PEERS = ("eager", "inductor", "liger", "quack")
_BEHIND = 1.03


class Recorded(NamedTuple):
    """Microseconds on an H100 with PyTorch 2.11."""

    floor: float
    best_peer: str
    time: float


@functools.cache
def read_recorded() -> dict[str, Recorded]:
    recorded = {}
    with Path(__file__).with_name("recorded-h100.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            time, peer = min((float(row[f"{x}_us"]), x) for x in _PEERS if row[f"{x}_us"])
            recorded[row["name"]] = Recorded(float(row["floor_us"]), peer, time)
    return recorded


@dataclass
class WorkloadRun:
    command: str
    device: str
    is_simulated: bool
    contenders: list[str]
    workloads: list[Outcome[str]] = field(default_factory=list)

    @staticmethod
    def read(saved: dict[str, Any]) -> "WorkloadRun":
        run = WorkloadRun(**saved)
        run.workloads = [Outcome(**read_outcome(each)) for each in saved["workloads"]]
        return run

    def _over_best_peer(self, outcome: Outcome[str]) -> float | None:
        ours = outcome.measurements.get("tilefold")
        if not ours or self.is_simulated:
            return None
        return ours.microseconds / read_recorded()[outcome.case].time

    def list_ratios(self) -> dict[str, list[float | None]]:
        """Each contender's times over the floor. A recorded time is over its recorded floor."""
        ratios = {name: [x.over_floor(name) for x in self.workloads] for name in self.contenders}
        recorded = [read_recorded()[each.case] for each in self.workloads]
        return ratios | {"best recorded peer": [each.time / each.floor for each in recorded]}

    def format_head(self) -> str:
        peers = ["Best peer, recorded on an H100", "tilefold / that"]
        return format_head(["Workload; times in µs", "Floor", *self.contenders, *peers])

    def format_row(self, outcome: Outcome[str]) -> str:
        recorded, ratio = read_recorded()[outcome.case], self._over_best_peer(outcome)
        times = [format_time(outcome, name).replace("*", r"\*") for name in self.contenders]
        peers = [f"{recorded.best_peer} {recorded.time:.1f}", f"{ratio:.2f}" if ratio else ""]
        floor = f"{outcome.floor:.1f}" if outcome.floor else ""
        return format_row([outcome.case, floor, *times, *peers])

    def format_table(self) -> str:
        return "\n".join([self.format_head(), *map(self.format_row, self.workloads)])

    def list_faults(self) -> list[tuple[str, str, str]]:
        """Each has a workload, a contender and a cause."""
        faults = [(x.case, *each) for x in self.workloads for each in x.errors.items()]
        return faults + [
            (each.case, "tilefold", "the bits changed between runs")
            for each in self.workloads
            if "tilefold" in each.measurements and not each.measurements["tilefold"].repeats
        ]

    def summarize(self) -> list[str]:
        faults = [f"FAILED {x}, {who}: {why.splitlines()[0]}" for x, who, why in self.list_faults()]
        if self.is_simulated:
            return faults
        ratios, names = self.list_ratios(), [each.case for each in self.workloads]
        means = ", ".join(format_mean(*each) for each in ratios.items())
        lines = [f"Geometric mean over the floor, of {len(names)} workloads: {means}."]
        worst = []
        for contender, each in ratios.items():
            if any(each):
                ratio, name = max((x or 0, name) for x, name in zip(each, names, strict=True))
                worst.append(f"{contender} {ratio:.2f}x ({name})")
        lines.append(f"The worst: {', '.join(worst)}.")
        if any(over_peer := list(map(self._over_best_peer, self.workloads))):
            pairs = zip(names, over_peer, strict=True)
            behind = ", ".join(f"{name} ({x:.2f}x)" for name, x in pairs if x and x > _BEHIND)
            lines.append(
                f"Over the best recorded peer: {format_mean('tilefold', over_peer)}. "
                f"More than {_BEHIND - 1:.0%} behind it: {behind or 'none'}."
            )
        return lines + faults
