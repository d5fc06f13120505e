"""The box of indices that a `tile.parallel` runs over, and the ways to reshape it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tilefold.language import _affine, _lowering
from tilefold.language._builder import Builder, Key
from tilefold.language._indices import show_bound
from tilefold.language._ir import Argument, Block, Op, Part, Value, separate
from tilefold.language._scalars import Expr
from tilefold.language._terms import Affine, Counter, as_affine, as_term


def spell_for(counter: Value, bounds: Sequence[Part], body: Block) -> list[Part]:
    start, stop, step = bounds
    return [
        "scf.for ",
        Argument(counter, None),
        " = ",
        start,
        " to ",
        stop,
        " step ",
        step,
        " ",
        body,
    ]


def get_value(counter: Counter) -> Value:
    assert counter.definition is not None
    return counter.definition


def make_serial(builder: Builder, counters: Sequence[Counter], body: Block) -> Op:
    """Return a nest of serial loops around the body."""
    for counter in reversed(counters):
        bounds = builder.resolve(*map(as_term, (0, counter.stop, 1)))
        op = Op(spell_for(get_value(counter), bounds, body), builder.locate())
        body = Block("loop", ops=[op])
    return op


def spell_parallel(builder: Builder, counters: Sequence[Counter]) -> list[Part]:
    extents = separate(
        [str(each.stop) if isinstance(each.stop, int) else show_bound(Expr(each.stop))]
        for each in counters
    )
    indices = separate([Argument(get_value(counter))] for counter in counters)
    return builder.resolve("tile.parallel (", *indices, ") in (", *extents, ") ")


@contextlib.contextmanager
def emit_parallel(builder: Builder, extents: Sequence[int]) -> Iterator[list[Counter]]:
    counters, body = [Counter(0, extent) for extent in extents], builder.open("parallel")
    for counter in counters:
        builder.define(counter, Value(body))
    yield counters
    builder.close(body)
    builder.perform(*spell_parallel(builder, counters), body)


@dataclass
class Split:
    """A counter that is run as `group * size + member - shift`."""

    counter: Counter
    size: int
    shift: int

    def __post_init__(self) -> None:
        length = as_term(_affine.add(self.counter.stop, self.shift))
        self.group = Counter(0, as_affine(_lowering.ceildiv(length, as_term(self.size))))
        self.member = Counter(0, self.size)

    def rewrite(self, index: Affine) -> Affine:
        whole = _affine.combine([(self.group, self.size), (self.member, 1)])
        replacements: dict[Key, Affine] = {self.counter.key: _affine.subtract(whole, self.shift)}
        for atom, _ in _affine.get_multiples(index)[0]:
            if not atom.division or atom.division.divisor.get_number() != self.size:
                continue
            if _affine.is_same(atom.division.dividend, _affine.add(self.counter, self.shift)):
                replacements[atom.key] = self.member if atom.division.is_remainder else self.group
        return _affine.substitute(index, replacements)

    def wrap(self, builder: Builder, body: Block) -> list[Op]:
        """Return ops that compute the counter, and run the body's where it is in range."""
        location, stop, counter = builder.locate(), self.counter.stop, get_value(self.counter)
        size, shift, end = builder.resolve(*map(as_term, (self.size, self.shift, stop)))
        start, shifted, is_real = Value(body), Value(body), Value(body)
        steps: list[tuple[Value, str, Part, Part]] = [
            (start, "muli", get_value(self.group), size),
            (shifted, "addi", start, get_value(self.member)),
            (counter, "subi", shifted, shift),
            (is_real, "cmpi ult,", counter, end),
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
    counters: list[Counter]
    #: Those whose iterations must run in order.
    ordered: set[Key] = field(default_factory=set)
    split: Split | None = None

    def is_reshaped(self) -> bool:
        return bool(self.ordered or self.split)

    def emit(self, builder: Builder, layout: str) -> None:
        counters, body, ordered = list(self.counters), self.body, set(self.ordered)
        if split := self.split:
            position = next(n for n, each in enumerate(counters) if each is split.counter)
            counters[position : position + 1] = split.group, split.member
            body.ops = split.wrap(builder, body)
            if split.counter.key in ordered:
                ordered |= {split.group.key, split.member.key}
        if serial := [each for each in counters if each.key in ordered]:
            body = Block("parallel", ops=[make_serial(builder, serial, body)])
        counters = [each for each in counters if each.key not in ordered]
        if not counters:
            counters = [Counter(0, 1)]
            builder.define(counters[0], Value(self.body))
        builder.perform(*spell_parallel(builder, counters), layout, body)
