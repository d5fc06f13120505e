"""The box of indices that a `tile.parallel` runs over, and the ways to reshape it."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tilefold.language import _affine, _lowering
from tilefold.language._builder import Builder, Key
from tilefold.language._indices import show_bound
from tilefold.language._ir import Argument, Block, Op, Part, Value, separate
from tilefold.language._scalars import Expr
from tilefold.language._terms import Affine, Division, InductionVar, as_affine, as_term


def spell_for(iv: Value, bounds: Sequence[Part], body: Block) -> list[Part]:
    start, stop, step = bounds
    return [
        "scf.for ",
        Argument(iv, None),
        " = ",
        start,
        " to ",
        stop,
        " step ",
        step,
        " ",
        body,
    ]


def get_value(iv: InductionVar) -> Value:
    assert iv.definition is not None
    return iv.definition


def make_serial(builder: Builder, ivs: Sequence[InductionVar], body: Block) -> Op:
    """Return a nest of serial loops around the body."""
    for iv in reversed(ivs):
        bounds = builder.resolve(*map(as_term, (0, iv.stop, 1)))
        op = Op(spell_for(get_value(iv), bounds, body), builder.locate())
        body = Block("loop", ops=[op])
    return op


def spell_parallel(builder: Builder, ivs: Sequence[InductionVar]) -> list[Part]:
    extents = separate(
        [str(each.stop) if isinstance(each.stop, int) else show_bound(Expr(each.stop))]
        for each in ivs
    )
    indices = separate([Argument(get_value(iv))] for iv in ivs)
    return builder.resolve("tile.parallel (", *indices, ") in (", *extents, ") ")


@contextlib.contextmanager
def emit_nest(
    builder: Builder, kind: Literal["parallel", "loop"], extents: Sequence[int]
) -> Iterator[list[InductionVar]]:
    ivs, body = [InductionVar(0, extent) for extent in extents], builder.open(kind)
    for iv in ivs:
        builder.define(iv, Value(body))
    yield ivs
    builder.close(body)
    if kind == "parallel":
        builder.perform(*spell_parallel(builder, ivs), body)
    else:
        builder.append(make_serial(builder, ivs, body))


def _get_size(division: Division) -> int:
    """Return the divisor if it is a positive constant, and otherwise 0."""
    return max(division.divisor.get_number() or 0, 0)


@dataclass
class Split:
    """An induction variable that is run as `group * size + member - shift`."""

    iv: InductionVar
    size: int
    shift: int

    def __post_init__(self) -> None:
        length = as_term(_affine.add(self.iv.stop, self.shift))
        self.group = InductionVar(0, as_affine(_lowering.ceildiv(length, as_term(self.size))))
        self.member = InductionVar(0, self.size)

    @property
    def is_exact(self) -> bool:
        """Whether every member of every group is one of the iterations."""
        return isinstance(self.iv.stop, int) and not (self.shift or self.iv.stop % self.size)

    def rewrite(self, index: Affine) -> Affine:
        """Put the group and the member for `iv`, and simplify the divisions that it is in."""
        whole = _affine.combine([(self.group, self.size), (self.member, 1), (self.shift, -1)])
        replacements: dict[Key, Affine] = {self.iv.key: whole}
        for atom, _ in _affine.get_multiples(index)[0]:
            if not atom.division or not _get_size(atom.division):
                continue
            dividend, divisor, is_remainder = atom.division
            if not _affine.is_same(rewritten := self.rewrite(dividend), dividend):
                divide = _lowering.floormod if is_remainder else _lowering.floordiv
                replacements[atom.key] = divide(as_term(rewritten), divisor)
        return _affine.substitute(index, replacements)

    def apply(self, ivs: Sequence[InductionVar]) -> list[InductionVar]:
        return [new for iv in ivs for new in ((self.group, self.member) if iv is self.iv else [iv])]

    def wrap(self, builder: Builder, body: Block) -> list[Op]:
        """Return ops that compute `iv`, and run the body's where it is in range."""
        location, stop, iv = builder.locate(), self.iv.stop, get_value(self.iv)
        size, shift, end = builder.resolve(*map(as_term, (self.size, self.shift, stop)))
        start, shifted, is_real = Value(body), Value(body), Value(body)
        steps: list[tuple[Value, str, Part, Part]] = [
            (start, "muli", get_value(self.group), size),
            (shifted, "addi", start, get_value(self.member)),
            (iv, "subi", shifted, shift),
            (is_real, "cmpi ult,", iv, end),
        ]
        ops = [
            Op([f"arith.{name} ", a, ", ", b, " : index"], location, (result,), is_pure=True)
            for result, name, a, b in steps
        ]
        if self.is_exact:
            return ops + body.ops
        return [*ops, Op(["scf.if ", is_real, " ", Block("branch", ops=body.ops)], location)]


def find_split(indices: Iterable[Affine], ivs: Sequence[InductionVar]) -> Split | None:
    """Find one of `ivs` that an index divides into groups, as `j // 32` and `j * 2 % 8` do."""
    for atom, _ in (multiple for index in indices for multiple in _affine.get_multiples(index)[0]):
        if not atom.division or not (divisor := _get_size(atom.division)):
            continue
        if inner := find_split([atom.division.dividend], ivs):
            return inner
        multiples, offset = _affine.get_multiples(atom.division.dividend)
        for (term, factor), iv in itertools.product(multiples, ivs):
            if term is not iv or factor < 1 or divisor % factor:
                continue
            if len(multiples) == factor == 1 and 0 <= offset < divisor:
                return Split(iv, divisor, offset)
            if 1 < divisor // factor <= iv.high:
                return Split(iv, divisor // factor, 0)
    return None


@dataclass
class Nest:
    body: Block
    ivs: list[InductionVar]
    #: Those whose iterations must run in order.
    ordered: set[Key] = field(default_factory=set)
    #: Each divides one of `ivs`, or the group or the member of an earlier one.
    splits: list[Split] = field(default_factory=list)

    def is_reshaped(self) -> bool:
        return bool(self.ordered or self.splits)

    def add_split(self, builder: Builder, split: Split) -> None:
        self.splits.append(split)
        for iv in (split.group, split.member):
            builder.define(iv, Value(self.body))

    def list_digits(self) -> list[InductionVar]:
        """Return the induction variables that the splits leave."""
        return functools.reduce(lambda ivs, split: split.apply(ivs), self.splits, self.ivs)

    def rewrite(self, indices: Iterable[Affine]) -> tuple[Affine, ...]:
        """Return indices in terms of the digits."""
        forms = tuple(map(_affine.add, indices))
        for split in self.splits:
            forms = tuple(map(split.rewrite, forms))
        return forms

    def emit(self, builder: Builder, layout: str) -> None:
        ivs, body, ordered = self.list_digits(), self.body, set(self.ordered)
        for split in self.splits:
            body.ops = split.wrap(builder, body)
            if split.iv.key in ordered:
                ordered |= {split.group.key, split.member.key}
        if serial := [each for each in ivs if each.key in ordered]:
            body = Block("parallel", ops=[make_serial(builder, serial, body)])
        ivs = [each for each in ivs if each.key not in ordered]
        if not ivs:
            ivs = [InductionVar(0, 1)]
            builder.define(ivs[0], Value(self.body))
        builder.perform(*spell_parallel(builder, ivs), layout, body)
