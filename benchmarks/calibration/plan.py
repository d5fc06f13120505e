"""Picks the candidates that are worth timing next."""

import random
from collections.abc import Collection

from benchmarks.calibration.candidates import Candidate
from benchmarks.calibration.profiles import spell

#: For each problem, the numbers of the candidates of each trial by how they are spelled.
Plan = dict[str, dict[str, list[int]]]

# A candidate that is thought to take this much longer is drawn half as often.
_HALVING = 0.06


def pick_trials(
    fusions: list[list[Candidate]], count: int, timed: Collection[str], generator: random.Random
) -> dict[str, list[int]]:
    """The cheapest first, then the cheapest of each strategy, and then others by lot."""

    def rank(candidates: list[Candidate]) -> list[int]:
        order = sorted(range(len(candidates)), key=lambda number: candidates[number]["cost"])
        least = candidates[order[0]]["cost"]
        firsts = {candidates[number]["schedule"].split(",")[0]: number for number in order[::-1]}
        leaders = order[:2] + [n for n in firsts.values() if candidates[n]["cost"] < 1.5 * least]
        order.sort(
            key=lambda number: (
                generator.expovariate(1)
                * 2 ** min((candidates[number]["cost"] / least - 1) / _HALVING, 100)
            )
        )
        return list(dict.fromkeys(leaders + order))

    ranks = [rank(candidates) for candidates in fusions]
    trials: dict[str, list[int]] = {}
    for turn in range(max(map(len, ranks), default=0)):
        numbers = [order[turn % len(order)] for order in ranks]
        text = spell(each[n]["schedule"] for each, n in zip(fusions, numbers, strict=True))
        if text not in timed and len(trials) < count:
            trials[text] = numbers
    return trials
