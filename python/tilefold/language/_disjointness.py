"""Proves that two accesses meet only when the same iteration, thread or block makes both.

It equates their indices, and finds which terms must then be equal on both sides: those are
*pinned*. In `i * n + j` with `j < n`, `i` is pinned, and then `j` is.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from tilefold.language import _affine
from tilefold.language._builder import Key
from tilefold.language._dtypes import index_type
from tilefold.language._ir import Condition
from tilefold.language._terms import Affine, InductionVar, Term, walk

#: Bounds that lean on other bounds are followed this far.
_MOST_SUBSTITUTIONS = 6


class Agents(NamedTuple):
    """The iterations, threads or blocks that run in no order."""

    #: What tells them apart.
    ivs: Sequence[InductionVar]
    #: Whether a leaf may differ between two of them. None if it does only where its operands do.
    varies: Callable[[Term], bool | None]

    def find_sources(
        self, terms: Iterable[Affine], pinned: frozenset[Key] = frozenset()
    ) -> list[Term]:
        """Return the leaves by which the terms may differ."""

        def varies(term: Term) -> bool | None:
            if term.key in pinned:
                return False
            if term.definition is None:
                # An induction variable that no loop defines is an analysis's own.
                return isinstance(term, InductionVar) or None
            return self.varies(term)

        return [term for term in walk(terms, lambda each: varies(each) is None) if varies(term)]


class Place(NamedTuple):
    """The element that an access touches, and when."""

    indices: tuple[Affine, ...]
    conditions: Sequence[Condition] = ()


class _Fact(NamedTuple):
    """How a form compares with 0."""

    form: Affine
    relation: Literal["<=", "==", "!="]


def list_clauses(place: Place) -> Iterator[tuple[Term, bool]]:
    """Take its conditions apart into those that all have a known truth."""
    pending = [(each.term, each.truth) for each in place.conditions if each.truth is not None]
    for term, truth in pending:
        if term.op == ("arith.andi" if truth else "arith.ori"):
            pending += [(operand, truth) for operand in term.operands]
        elif term.op == "arith.xori" and term.operands[1].get_number() == 1:
            pending.append((term.operands[0], not truth))
        else:
            yield term, truth


def _find_facts(term: Term, truth: bool) -> Iterator[_Fact]:
    if term.op.startswith("arith.cmpi") and term.operands[0].dtype != "uint64":
        form = _affine.ignore_wrapping(_affine.subtract(*map(_affine.widen, term.operands)))
        predicate = term.op[-3:-1]
        if predicate in ("lt", "le"):
            signed = form if truth else _affine.subtract(0, form)
            yield _Fact(_affine.add(signed, int((predicate == "lt") == truth)), "<=")
        else:
            yield _Fact(form, "==" if (predicate == "eq") == truth else "!=")


def _list_facts(place: Place) -> list[_Fact]:
    return [fact for clause in list_clauses(place) for fact in _find_facts(*clause)]


class _Part(NamedTuple):
    """A summand: `sign * scale * core`, where only the core varies and the scale is 0 or more."""

    core: Term
    sign: int
    scale: Affine
    #: The product as it stands in the sum.
    summand: Affine

    def multiply(self, value: Affine) -> Affine:
        return _affine.combine([(_affine.multiply(self.scale, value), self.sign)])


def _is_never_negative(form: Affine) -> bool:
    if _affine.is_never_negative(form):
        return True
    # `d * (x // d)` is at most x.
    for atom, factor in _affine.get_multiples(form)[0]:
        if factor < 0 and atom.division and not atom.division.is_remainder:
            dividend, divisor, _ = atom.division
            if divisor.get_number() and divisor.low > 0 and factor % divisor.low == 0:
                relaxed = [(form, 1), (atom, -factor), (dividend, factor // divisor.low)]
                return _is_never_negative(_affine.combine(relaxed))
    return False


def _drop_multiples(form: Affine, step: Affine) -> Affine:
    if isinstance(step, int):
        return _affine.split_multiple(form, step)[1]
    multiples, offset = _affine.get_multiples(form)
    kept = [m for m in multiples if not any(f.key is step.key for f in _affine.get_factors(m[0]))]
    return _affine.combine([*kept, (offset, 1)])


class _Proof:
    def __init__(self, a: Place, b: Place, agents: Agents) -> None:
        self._agents = agents
        self._facts = _list_facts(a), _list_facts(b)
        self.pinned = frozenset(each.key for each in agents.ivs if each.low == each.high)
        terms = (*agents.ivs, *walk((*a.indices, *b.indices)))
        self._stops = [
            term.stop for term in terms if isinstance(term, InductionVar) and term.low == 0
        ]
        self._divisions: list[Term] = []
        self._equations = [
            (_affine.ignore_wrapping(x), _affine.ignore_wrapping(y))
            for x, y in zip(a.indices, b.indices, strict=True)
        ]
        ours, theirs = ([f.form for f in facts if f.relation == "=="] for facts in self._facts)
        self._nonzeros = [[f.form for f in facts if f.relation == "!="] for facts in self._facts]
        self._equations += [(x, y) for x in ours for y in theirs]

    def run(self) -> list[InductionVar]:
        known = None
        while known != self.pinned and self._get_loose():
            known = self.pinned
            for a, b in self._equations:
                if self._never_meet(a, b):
                    return []
                self._pin_widest(a, b)
            for iv in self._get_loose() if any(self._facts) else ():
                if self._are_within(1, iv, iv):
                    self._pin(iv)
        return self._get_loose()

    def _get_loose(self) -> list[InductionVar]:
        return [each for each in self._agents.ivs if each.key not in self.pinned]

    def _varies(self, term: Affine) -> bool:
        return bool(self._agents.find_sources([term], self.pinned))

    def _is_scale(self, term: Term) -> bool:
        """A loop that runs has a positive extent."""
        return term.low >= 0 or any(_affine.is_same(term, stop) for stop in self._stops)

    def _split(self, form: Affine) -> dict[Key, _Part]:
        """Return the summands that vary, by their cores."""
        parts: dict[Key, _Part] = {}
        for atom, factor in _affine.get_multiples(form)[0]:
            factors = [(each, self._varies(each)) for each in _affine.get_factors(atom)]
            moving = [each for each, varies in factors if varies]
            fixed = [each for each, varies in factors if not varies]
            if not moving or atom.key in self.pinned:
                continue
            core, sign = atom, 1 if factor > 0 else -1
            if len(moving) == 1 and all(map(self._is_scale, fixed)):
                core = moving[0]
            else:
                fixed = []
            scale = _affine.combine([(_affine.multiply_factors(fixed), abs(factor))])
            summand, twin = _affine.combine([(atom, factor)]), parts.get(core.key)
            if twin and twin.sign == sign:
                scale, summand = _affine.add(scale, twin.scale), _affine.add(summand, twin.summand)
            parts[Key() if twin and twin.sign != sign else core.key] = _Part(
                core, sign, scale, summand
            )
        return parts

    def _find_limit(self, core: Term, is_upper: bool, facts: Sequence[_Fact]) -> Affine:
        for form, relation in facts:
            parts = self._split(form)
            part = parts.get(core.key)
            if not part or len(parts) > 1 or not _affine.is_same(part.scale, 1):
                continue
            if relation == "==" or (relation == "<=" and (part.sign > 0) == is_upper):
                return _affine.combine([(core, 1), (form, -part.sign)])
        if isinstance(core, _affine.Sum):
            return core
        if is_upper and isinstance(core, InductionVar) and not isinstance(core.stop, int):
            return _affine.subtract(core.stop, 1)
        if is_upper and core.division and core.division.is_remainder and core.low == 0:
            return _affine.subtract(core.division.divisor, 1)
        limit: int = core.high if is_upper else core.low
        return limit

    def _bound(self, form: Affine, is_upper: bool, facts: Sequence[_Fact]) -> Affine | None:
        """Return a bound that is the same for every agent."""
        for _ in range(_MOST_SUBSTITUTIONS):
            parts = self._split(form).values()
            if not parts:
                return form
            for part in parts:
                limit = self._find_limit(part.core, is_upper == (part.sign > 0), facts)
                form = _affine.add(_affine.subtract(form, part.summand), part.multiply(limit))
        return None

    def _exceeds(self, gap: Affine, forms: tuple[Affine, Affine], side: int) -> bool:
        """Whether `gap` is more than one side's form can be above the other's."""
        for facts in (self._facts, ((), ())) if any(self._facts) else (self._facts,):
            most = self._bound(forms[side], True, facts[side])
            least = self._bound(forms[1 - side], False, facts[1 - side])
            if most is None or least is None:
                continue
            if _is_never_negative(_affine.combine([(gap, 1), (most, -1), (least, 1), (1, -1)])):
                return True
        return False

    def _are_unequal(self, a: Affine, b: Affine) -> bool:
        """By a condition such as `i != row`, or as `k % 2` and `(k + 1) % 2` are."""
        for side, other in enumerate((b, a)):
            gaps = [] if self._varies(other) else [_affine.subtract(a, b), _affine.subtract(b, a)]
            if any(_affine.is_same(gap, form) for gap in gaps for form in self._nonzeros[side]):
                return True
        ours, theirs = (getattr(form, "division", None) for form in (a, b))
        if not (ours and theirs and ours.is_remainder and theirs.is_remainder) or self._varies(a):
            return False
        dividends = map(_affine.widen, (ours.dividend, theirs.dividend))
        gap, size = _affine.subtract(*dividends), ours.divisor.get_number()
        return bool(
            size and size == theirs.divisor.get_number() and isinstance(gap, int) and gap % size
        )

    def _never_meet(self, a: Affine, b: Affine) -> bool:
        if _affine.is_same(a, b):
            return False
        if self._are_unequal(a, b):
            return True
        moving = [
            factor
            for form in (a, b)
            for atom, factor in _affine.get_multiples(form)[0]
            if self._varies(atom)
        ]
        multiples, offset = _affine.get_multiples(_affine.subtract(a, b))
        step = math.gcd(*moving, *(factor for _, factor in multiples))
        if offset % step if step else offset:
            return True
        return self._exceeds(0, (a, b), 0) or self._exceeds(0, (a, b), 1)

    def _pin_widest(self, a: Affine, b: Affine) -> None:
        """Pin a core of which one step is more than the rest can make up for.

        Failing that, equate what is left of both sides modulo a step.
        """
        theirs = self._split(b)
        for key, part in self._split(a).items():
            twin = theirs.get(key)
            if twin and twin.sign == part.sign and _affine.is_same(twin.scale, part.scale):
                rests = _affine.subtract(a, part.summand), _affine.subtract(b, twin.summand)
                if self._are_within(part.scale, *rests):
                    self._pin(part.core)
                    return
        for part in theirs.values():
            rests = _drop_multiples(a, part.scale), _drop_multiples(b, part.scale)
            is_new = not any(all(map(_affine.is_same, rests, each)) for each in self._equations)
            if is_new and self._varies(rests[0]) and self._are_within(part.scale, *rests):
                self._equations.append(rests)

    def _are_within(self, gap: Affine, a: Affine, b: Affine) -> bool:
        return self._exceeds(gap, (a, b), 0) and self._exceeds(gap, (a, b), 1)

    def _pin(self, core: Term) -> None:
        """Also equate what an equal core must have been computed from."""
        source = self._find_source(core)
        self.pinned |= {core.key}
        if source is not None:
            self._equations.append((_affine.ignore_wrapping(source),) * 2)

    def _find_source(self, core: Term) -> Affine | None:
        if isinstance(core, _affine.Sum):
            return core
        if core.op.startswith("arith.index_cast") and core.dtype is index_type:
            self._pin(core.operands[0])
        elif (
            core.op == "arith.xori"
            and len(moving := list(filter(self._varies, core.operands))) == 1
        ):
            return _affine.widen(moving[0])
        elif core.division and not self._varies(core.division.divisor):
            dividend, divisor, is_remainder = core.division
            self._divisions.append(core)
            halves = {
                each.division.is_remainder
                for each in self._divisions
                if each.division
                and each.division.dividend.key is dividend.key
                and each.division.divisor.key is divisor.key
            }
            whole = _affine.widen(dividend)
            if len(halves) == 2 or (
                is_remainder and self._exceeds(_affine.widen(divisor), (whole, whole), 0)
            ):
                return whole
        return None


def find_loose(a: Place, b: Place, agents: Agents) -> list[InductionVar]:
    """Return the induction variables in which two agents that touch one element may differ."""
    return _Proof(a, b, agents).run()


def cover(places: Sequence[Place]) -> Place:
    """Return one place that reaches all that these do, so that one proof can serve them all."""
    indices: list[Affine] = []
    for column in zip(*(place.indices for place in places), strict=True):
        offsets = [_affine.subtract(index, column[0]) for index in column]
        numbers = [offset for offset in offsets if isinstance(offset, int)]
        if len(numbers) == len(offsets):
            spread = max(numbers) - min(numbers)
            indices.append(
                _affine.add(column[0], min(numbers), spread and InductionVar(0, spread + 1))
            )
    return Place(tuple(indices))
