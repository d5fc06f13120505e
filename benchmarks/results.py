"""What a run finds, and its JSON form. Nothing here needs a GPU."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from benchmarks.cases import Case

BACKENDS = ("nvvm", "cuda")
PEERS = ("torch", "torch.compile", "cub")
#: The ways to run a function of PyTorch's.
COMPILERS = ("eager", "inductor", "tilefold")

_Case = TypeVar("_Case")


def save_json(run: Any, path: Path) -> None:
    """A run that is cut short leaves its last whole file."""
    unfinished = path.with_name(path.name + ".part")
    unfinished.write_text(json.dumps(dataclasses.asdict(run), indent=1), encoding="utf-8")
    unfinished.replace(path)


@dataclass
class Measurement:
    microseconds: float
    #: Whether every run gave the same bits, under graph replay too.
    repeats: bool


@dataclass
class Outcome(Generic[_Case]):
    case: _Case
    floor: float | None = None
    measurements: dict[str, Measurement] = field(default_factory=dict)
    #: Why a contender has no measurement, or what is wrong with its values.
    errors: dict[str, str] = field(default_factory=dict)

    def over_floor(self, contender: str) -> float | None:
        measurement = self.measurements.get(contender)
        return measurement.microseconds / self.floor if measurement and self.floor else None


def read_outcome(saved: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of an outcome in JSON."""
    times = {
        name: Measurement(found["microseconds"], found["repeats"])
        for name, found in saved["measurements"].items()
    }
    return {
        "case": saved["case"],
        "floor": saved["floor"],
        "measurements": times,
        "errors": saved["errors"],
    }


class Result(Outcome[Case]):
    @property
    def best_peer(self) -> str | None:
        """The fastest of those that repeat their bits."""
        peers = [name for name, each in self.measurements.items() if name in PEERS and each.repeats]
        return min(peers, key=lambda name: self.measurements[name].microseconds, default=None)

    def is_behind(self, backend: str) -> bool:
        """Whether the best peer wins by more than 3% and by more than 0.5 microseconds."""
        if not self.best_peer or backend not in self.measurements:
            return False
        best = self.measurements[self.best_peer].microseconds
        return self.measurements[backend].microseconds > best + max(0.03 * best, 0.5)

    @property
    def faults(self) -> list[str]:
        """What went wrong, other than with a peer or with speed."""
        faults = [f"{name}: {error}" for name, error in self.errors.items() if name not in PEERS]
        for name, measurement in self.measurements.items():
            if name in BACKENDS and not measurement.repeats:
                faults.append(f"{name}: the bits changed between runs")
        return faults


@dataclass
class Run:
    command: str
    device: str
    results: list[Result] = field(default_factory=list)
    #: The microseconds that a call takes on the host, by the function's name.
    host_times: dict[str, float] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        save_json(self, path)

    @staticmethod
    def load(path: Path) -> "Run":
        saved = json.loads(path.read_text(encoding="utf-8"))
        run = Run(**saved | {"results": []})
        for each in saved["results"]:
            case = Case(**each["case"] | {"shape": tuple(each["case"]["shape"])})
            run.results.append(Result(**read_outcome(each | {"case": case})))
        return run
