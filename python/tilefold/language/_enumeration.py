"""Finds races by trying every value of the induction variables, where those are few."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tilefold.language import _affine, _evaluation
from tilefold.language._builder import Key
from tilefold.language._disjointness import Agents, Place, list_clauses
from tilefold.language._terms import Affine, InductionVar, Term, walk

_MOST_POINTS = 2**18
_MOST_STEPS = 200


#: For some induction variables, how many of their values to try.
_Samples: TypeAlias = Mapping[Key, int]


def _count_all(ivs: Iterable[InductionVar], samples: _Samples) -> list[int]:
    counts = ((each.key, (each.high - each.low) // each.step + 1) for each in ivs)
    return [min(count, samples.get(key, count)) for key, count in counts]


def find_ivs(index: Affine, samples: _Samples) -> list[InductionVar] | None:
    """Return those that it is computed from, if there is nothing else."""
    ivs = []
    for steps, term in enumerate(walk([index], lambda each: each.get_number() is None)):
        is_known = term.op in _evaluation.OPS or isinstance(term, _affine.Sum)
        if isinstance(term, InductionVar):
            ivs.append(term)
        elif (
            term.dtype.is_float
            or term.dtype == "uint64"
            or steps > _MOST_STEPS
            or (not is_known and term.get_number() is None)
        ):
            return None
    return ivs if math.prod(_count_all(ivs, samples)) <= _MOST_POINTS else None


class _Trial:
    def __init__(self, agents: Agents, samples: _Samples) -> None:
        self._agents, self._samples = agents, samples
        self.ivs: dict[Key, InductionVar] = {each.key: each for each in agents.ivs}
        #: Whether nothing was left out that could keep two accesses apart.
        self.is_complete = True

    def admit(self, *indices: Affine) -> bool:
        found = [find_ivs(index, self._samples) for index in indices]
        if None in found:
            self.is_complete = False
            return False
        self.ivs |= {iv.key: iv for each in found for iv in each or ()}
        return True

    def align(self, a: Place, b: Place) -> list[tuple[Affine, Affine]]:
        """Pair the indices, less what is the same for every agent on both sides."""
        pairs = []
        for x, y in zip(a.indices, b.indices, strict=True):
            multiples = _affine.get_multiples(y)[0]
            fixed = _affine.combine(m for m in multiples if not self._agents.find_sources([m[0]]))
            pair = _affine.subtract(x, fixed), _affine.subtract(y, fixed)
            if self.admit(*pair):
                pairs.append(pair)
        return pairs

    def list_conditions(self, place: Place) -> list[tuple[Term, bool]]:
        self.is_complete &= all(each.truth is not None for each in place.conditions)
        return [(term, truth) for term, truth in list_clauses(place) if self.admit(term)]


def _number_rows(columns: Sequence[Any], length: int) -> Any:
    """Give equal rows one number."""
    numbers = np.zeros(length, np.int64)
    for column in columns:
        values, ranks = np.unique(column, return_inverse=True)
        numbers = np.unique(numbers * len(values) + ranks, return_inverse=True)[1]
    return numbers


def lay_out(ivs: Sequence[InductionVar], samples: _Samples) -> dict[Key, Any]:
    """Return each induction variable's value at every point of the box that they span."""
    grid = np.indices(_count_all(ivs, samples), np.int64)
    pairs = zip(ivs, grid, strict=True)
    return {each.key: each.low + steps.ravel() * each.step for each, steps in pairs}


def find_race(a: Place, b: Place, agents: Agents, samples: _Samples) -> bool | None:
    """Whether two agents surely touch one element, or surely do not. None if that is not known.

    The values that are tried of a sampled induction variable are taken to occur.
    """
    trial = _Trial(agents, samples)
    pairs, conditions = trial.align(a, b), [trial.list_conditions(place) for place in (a, b)]
    ivs = list(trial.ivs.values())
    if math.prod(_count_all(ivs, samples)) > _MOST_POINTS:
        return None
    known, points = lay_out(ivs, samples), math.prod(_count_all(ivs, samples))

    def compute(index: Affine) -> Any:
        with np.errstate(all="ignore"):
            return np.broadcast_to(_affine.evaluate(index, known), points)

    runs = [compute(1) > 0, compute(1) > 0]
    for side, listed in enumerate(conditions):
        for term, truth in listed:
            runs[side] = runs[side] & (compute(term) == truth)

    def gather(ours: Affine, theirs: Affine) -> Any:
        return np.concatenate([compute(ours)[runs[0]], compute(theirs)[runs[1]]])

    moments = [(each, each) for each in ivs if not agents.find_sources([each])]
    sides = gather(1, 2)
    elements = _number_rows([gather(*pair) for pair in (*pairs, *moments)], len(sides))
    owners = _number_rows([gather(each, each) for each in agents.ivs], len(sides))
    touched, some_owner = np.zeros((2, len(sides)), np.int64)
    np.bitwise_or.at(touched, elements, sides)
    some_owner[elements] = owners
    if not ((touched[elements] == 3) & (some_owner[elements] != owners)).any():
        return None if samples else False
    is_static = all(each.count is not None or each.key in samples for each in ivs)
    return True if trial.is_complete and is_static else None
