"""The timings that the weights are fitted to, as a table."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

PROFILES = Path(__file__).with_name("profiles-h100.csv")


class Profile(NamedTuple):
    problem: str
    #: As `spell` gives them.
    schedules: str
    microseconds: float


def spell(schedules: Iterable[str]) -> str:
    """One for each launch, without what all have in common."""
    bodies = (text.removeprefix("#tile.schedule<").removesuffix(">") for text in schedules)
    return ";".join(body.replace(" = ", "=").replace(", ", " ") for body in bodies)


def read_profiles(path: Path) -> list[Profile]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as file:
        return [Profile(problem, text, float(time)) for problem, text, time in csv.reader(file)]


def append_profiles(path: Path, profiles: Iterable[Profile]) -> None:
    with path.open("a", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(profiles)
