"""The box of indices that a `tile.parallel` runs over, and the ways to reshape it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tilefold.language import _affine, _lowering
from tilefold.language._builder import Builder, Key
from tilefold.language._indices import show_bound
from tilefold.language._ir import Argument, Block, Op, Part, Value, separate
from tilefold.language._scalars import Expr
from tilefold.language._terms import Affine, InductionVar, as_affine, as_term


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
def emit_parallel(builder: Builder, extents: Sequence[int]) -> Iterator[list[InductionVar]]:
    ivs, body = [InductionVar(0, extent) for extent in extents], builder.open("parallel")
    for iv in ivs:
        builder.define(iv, Value(body))
    yield ivs
    builder.close(body)
    builder.perform(*spell_parallel(builder, ivs), body)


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

    def rewrite(self, index: Affine) -> Affine:
        whole = _affine.combine([(self.group, self.size), (self.member, 1)])
        replacements: dict[Key, Affine] = {self.iv.key: _affine.subtract(whole, self.shift)}
        for atom, _ in _affine.get_multiples(index)[0]:
            if not atom.division or atom.division.divisor.get_number() != self.size:
                continue
            if _affine.is_same(atom.division.dividend, _affine.add(self.iv, self.shift)):
                replacements[atom.key] = self.member if atom.division.is_remainder else self.group
        return _affine.substitute(index, replacements)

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
        if isinstance(stop, int) and not (self.shift or stop % self.size):
            return ops + body.ops
        return [*ops, Op(["scf.if ", is_real, " ", Block("branch", ops=body.ops)], location)]


@dataclass
class Nest:
    body: Block
    ivs: list[InductionVar]
    #: Those whose iterations must run in order.
    ordered: set[Key] = field(default_factory=set)
    split: Split | None = None

    def is_reshaped(self) -> bool:
        return bool(self.ordered or self.split)

    def emit(self, builder: Builder, layout: str) -> None:
        ivs, body, ordered = list(self.ivs), self.body, set(self.ordered)
        if split := self.split:
            position = next(n for n, each in enumerate(ivs) if each is split.iv)
            ivs[position : position + 1] = split.group, split.member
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
