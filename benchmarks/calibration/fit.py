"""Fits the weights to the profiles, first to predict their times and then to choose well."""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks.calibration.candidates import Candidate
from benchmarks.calibration.problems import Problem
from benchmarks.calibration.profiles import Profile, spell

WEIGHTS = Path(__file__).parents[2] / "lib/Transforms/Schedule/Weights.def"
_WEIGHT = re.compile(r"WEIGHT\((\w+), (\w+), ([^)]+)\)")
_GROUPS = ("Memory", "Issue", "Latency", "Tail")
_STEPS = 400
# Costs that differ by less than this share are all but tied.
_TEMPERATURE = 0.015
_REGRET_SHARE = 0.5
# Weights that the profiles say little about stay near where they were.
_INERTIA = 5e-5
# An error counts less the slower a trial was than its problem's best, at this power.
_FOCUS = 3


class Trials(NamedTuple):
    #: By trial, launch, call and term. Launches that a trial lacks have zeros.
    counts: Tensor
    #: Of each trial: its problem's number, and the call that is nearest to that in size.
    problems: Tensor
    nearest: Tensor
    #: What the nearest call's time must be multiplied by, for the problem's own size.
    scales: Tensor
    microseconds: Tensor
    #: Of its problem.
    importance: Tensor

    def select(self, mask: Tensor) -> "Trials":
        return Trials(*(column[mask] for column in self))

    def reduce(self, values: Tensor, kind: str) -> Tensor:
        """Give each trial the result for all of its problem's."""
        empty = values.new_zeros(int(self.problems.max()) + 1)
        totals = empty.scatter_reduce(0, self.problems, values, kind, include_self=False)
        return totals[self.problems]

    def average(self, values: Tensor, shares: Tensor) -> Tensor:
        """The shares of each problem's trials add up to 1."""
        return (values * shares * self.importance).sum() / (shares * self.importance).sum()

    def get_slowdowns(self) -> Tensor:
        return self.microseconds / self.reduce(self.microseconds, "amin")


def collect_trials(
    listed: list[tuple[Problem, list[list[Candidate]]]], profiles: list[Profile]
) -> Trials:
    """A profile is left out if its schedules are no longer candidates."""
    by_problem = defaultdict(list)
    for profile in profiles:
        by_problem[profile.problem].append(profile)
    launches = max(len(fusions) for _, fusions in listed)
    rows = []
    for number, (problem, fusions) in enumerate(listed):
        known = [{spell([each["schedule"]]): each for each in fusion} for fusion in fusions]
        for profile in by_problem[problem.name]:
            texts = profile.schedules.split(";")
            if len(texts) != len(known) or not all(map(dict.__contains__, known, texts)):
                continue
            calls = [each[text]["calls"] for each, text in zip(known, texts, strict=True)]
            counts = torch.tensor([[call["counts"] for call in launch] for launch in calls])
            counts = torch.cat([counts, counts.new_zeros(launches - len(calls), *counts.shape[1:])])
            sizes = [max(launch[call]["points"] for launch in calls) for call in range(3)]
            scales = [math.prod(problem.shape) / size for size in sizes]
            nearest = min(range(3), key=lambda call: abs(math.log(scales[call])))
            measured = profile.microseconds, float(problem.weight)
            rows.append((counts, number, nearest, scales[nearest], *measured))
    counts, *others = zip(*rows, strict=True)
    return Trials(torch.stack(counts), *map(torch.tensor, others))


def read_weights() -> Tensor:
    return torch.tensor([float(row[2]) for row in _WEIGHT.findall(WEIGHTS.read_text("utf-8"))])


def write_weights(weights: Tensor) -> None:
    values = iter(weights.tolist())
    text = WEIGHTS.read_text("utf-8")
    text = _WEIGHT.sub(lambda row: f"WEIGHT({row[1]}, {row[2]}, {next(values):.3g})", text)
    WEIGHTS.write_text(text, "utf-8")


class Model:
    """What `weigh` and `CostModel::estimate` compute."""

    def __init__(self) -> None:
        rows = _WEIGHT.findall(WEIGHTS.read_text("utf-8"))
        self._members = torch.tensor([[float(row[0] == g) for g in _GROUPS] for row in rows])
        self._is_streamed = torch.tensor([float(row[1] in ("Read", "Written")) for row in rows])

    def predict(self, counts: Tensor, weights: Tensor) -> Tensor:
        sums = counts @ (self._members * weights[:, None])
        times: Tensor = (sums[..., :3].pow(4).sum(-1) + 1e-12).pow(0.25) + sums[..., 3]
        return times

    def get_costs(self, trials: Trials, weights: Tensor) -> Tensor:
        plain = 2 + (trials.counts @ self._is_streamed).sum(1)
        return (self.predict(trials.counts, weights).sum(1) / plain).mean(-1)

    def measure_error(self, trials: Trials, weights: Tensor) -> Tensor:
        """Mostly of the differences between a problem's trials, which alone decide a choice."""
        times = self.predict(trials.counts, weights).sum(1)
        times = times.gather(1, trials.nearest[:, None])[:, 0] * trials.scales
        errors = (times / trials.microseconds).log()
        shares = trials.get_slowdowns().pow(-_FOCUS)
        shares = shares / trials.reduce(shares, "sum")
        offsets = trials.reduce(errors * shares, "sum")
        sizes = torch.hypot(errors - offsets, torch.tensor(0.01)) + 0.15 * offsets.abs()
        return trials.average(sizes, shares)

    def measure_regret(self, trials: Trials, weights: Tensor, temperature: float = 1e-7) -> Tensor:
        """The mean logarithm of a choice's time over the best that was timed."""
        costs = self.get_costs(trials, weights).log()
        shares = ((trials.reduce(costs.detach(), "amin") - costs) / temperature).exp()
        shares = shares / trials.reduce(shares, "sum")
        return trials.average(trials.get_slowdowns().log(), shares)

    def fit(self, trials: Trials, start: Tensor) -> Tensor:
        logarithms = start.log().requires_grad_()
        optimizer = torch.optim.Adam([logarithms], 0.06)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
        for step in range(_STEPS):
            optimizer.zero_grad()
            loss = self.measure_error(trials, logarithms.exp())
            loss = loss + _INERTIA * (logarithms - start.log()).square().sum()
            if step > _STEPS // 3:
                loss = loss + _REGRET_SHARE * self.measure_regret(
                    trials, logarithms.exp(), _TEMPERATURE
                )
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
        return logarithms.detach().exp()
