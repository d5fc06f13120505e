"""Finds which iterations of a parallel loop may touch one element of a buffer that it writes."""

import itertools
from collections.abc import Sequence

from tilefold.language import _affine
from tilefold.language._builder import Key
from tilefold.language._disjointness import Agents, Place, cover, find_loose
from tilefold.language._enumeration import find_race
from tilefold.language._memory import Access, Load
from tilefold.language._nests import Nest
from tilefold.language._terms import InductionVar, Term, walk

#: Past so many pairs of accesses to one buffer, the proof is given up.
_MOST_PAIRS = 2000
#: So many trips of a loop of run-time length are tried for stores that collide.
_SAMPLES = 4


class Conflicts:
    def __init__(self, nest: Nest, accesses: Sequence[Access]) -> None:
        self._body = nest.body
        self._written = {access.array.root.key for access in accesses if access.writes}
        self.agents = Agents(nest.ivs, self.varies)

    def varies(self, leaf: Term) -> bool | None:
        if not (leaf.definition and leaf.definition.block.is_inside(self._body)):
            return False
        is_stable = isinstance(leaf, Load) and leaf.array.root.key not in self._written
        return None if is_stable else True

    def is_scattered(self, access: Access) -> bool:
        """Whether its index depends on data that differs between iterations."""
        leaves = walk(access.indices or (), lambda term: not isinstance(term, Load))
        loaded = [leaf for leaf in leaves if leaf.definition and not isinstance(leaf, InductionVar)]
        return bool(self.agents.find_sources(loaded))

    def find_used(self, terms: Sequence[Term]) -> set[Key]:
        """Return the loop's induction variables that the terms may depend on."""
        sources = self.agents.find_sources(terms)
        own = {iv.key for iv in self.agents.ivs}
        used = {source.key for source in sources}
        return used & own if all(isinstance(each, InductionVar) for each in sources) else own

    def find_loose(
        self, accesses: Sequence[Access], places: Sequence[Place], agents: Agents
    ) -> set[Key]:
        """Return the induction variables in which iterations that conflict may differ."""
        whole = cover(places)
        most = {iv.key for iv in find_loose(whole, whole, agents)}
        distinct = {
            (access.kind, _describe(place)): (access.kind, place)
            for access, place in zip(accesses, places, strict=True)
        }
        is_only_stored = all(access.kind == "store" for access in accesses)
        pairs = (
            (a, b)
            for (ours, a), (theirs, b) in itertools.combinations_with_replacement(
                distinct.values(), 2
            )
            if ours != theirs or ours == "store"
        )
        loose: set[Key] = set()
        for number, (a, b) in enumerate(pairs):
            if loose == most or number > _MOST_PAIRS:
                return most
            found = {iv.key for iv in find_loose(a, b, agents)} & most
            if found <= loose or (race := find_race(a, b, agents, {})) is False:
                continue
            # A scatter keeps one of its values, so it is left alone unless its form must repeat.
            if race or not is_only_stored or self._must_repeat(a, b, found):
                loose |= found
        return loose

    def _must_repeat(self, a: Place, b: Place, ivs: set[Key]) -> bool:
        if any(self._loses(place, ivs) for place in (a, b)):
            return True
        terms = (*self.agents.ivs, *walk((*a.indices, *b.indices)))
        samples = {
            t.key: _SAMPLES for t in terms if isinstance(t, InductionVar) and t.count is None
        }
        return bool(samples and find_race(a, b, self.agents, samples))

    def _loses(self, place: Place, ivs: set[Key]) -> bool:
        """Whether the indices ignore one of `ivs`, or keep only its quotient or its remainder."""
        whole: set[Key] = set()
        halves: dict[bool, set[Key]] = {False: set(), True: set()}
        for index in place.indices:
            for atom, _ in _affine.get_multiples(index)[0]:
                division = atom.division
                is_plain = division and not any(map(_is_complex, walk([division.dividend])))
                kept = halves[division.is_remainder] if division and is_plain else whole
                kept |= self.find_used([atom])
        return not ivs <= whole | (halves[False] & halves[True])


def _is_complex(term: Term) -> bool:
    return isinstance(term, Load) or term.division is not None


def _describe(place: Place) -> object:
    indices = tuple(index if isinstance(index, int) else index.key for index in place.indices)
    return indices, tuple((each.term.key, each.truth) for each in place.conditions)
