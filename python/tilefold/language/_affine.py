"""Index arithmetic, kept as a sum of multiples of terms.

In this form `(b + 1) * 8 - b * 8` is the number 8, so a slice has a static extent, and the compiler
sees each loop index added last, which lets it prove alignment and vectorise. Regrouping is exact
modulo 2⁶⁴, so it changes no value. What needs more than that asks whether a sum `is_exact`.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from tilefold.language import _evaluation
from tilefold.language._builder import Builder, Key, intern
from tilefold.language._dtypes import index_type, wrap
from tilefold.language._ir import Value
from tilefold.language._terms import (
    Affine,
    Bounds,
    InductionVar,
    Instruction,
    Size,
    Term,
    apply,
    as_affine,
    as_term,
)

Multiple: TypeAlias = tuple[Term, int]
#: A product of sums is multiplied out if that gives no more terms than this.
_MAX_EXPANDED_TERMS = 4
_MAX_WIDENED_DEPTH = 8


class Sum(Term):
    """Multiples of indices that are not sums themselves, plus a number."""

    op = "sum"

    def __init__(self, multiples: list[Multiple], offset: int) -> None:
        key = intern("sum", offset, frozenset((atom.key, factor) for atom, factor in multiples))
        self.multiples, self.offset = multiples, offset
        super().__init__(index_type, key, get_exact_bounds(self))
        self.operands = tuple(atom for atom, _ in multiples)

    def materialize(self, builder: Builder) -> Value:
        def get_depth(multiple: Multiple) -> int:
            return sum(1 for _ in builder.use(multiple[0]).block.walk_outwards())

        # What changes least often comes first, so that it can leave inner loops.
        multiples = sorted(self.multiples, key=get_depth)
        starts_with_offset = multiples[0][1] < 0
        total: Term | None = as_term(self.offset) if starts_with_offset else None
        for atom, factor in multiples:
            term = atom if abs(factor) == 1 else apply("arith.muli", atom, as_term(abs(factor)))
            op = "arith.addi" if factor > 0 else "arith.subi"
            total = term if total is None else apply(op, total, term)
        assert total is not None
        if self.offset and not starts_with_offset:
            total = apply("arith.addi", total, as_term(self.offset))
        return builder.use(total)


def get_multiples(index: Affine) -> tuple[list[Multiple], int]:
    if isinstance(index, Sum):
        return index.multiples, index.offset
    index = index if isinstance(index, int) else as_affine(index)
    return ([], index) if isinstance(index, int) else ([(index, 1)], 0)


def get_exact_bounds(index: Affine) -> Bounds:
    """Return the bounds of the sum that does not wrap."""
    multiples, offset = get_multiples(index)
    return (
        offset + sum(k * (atom.low if k > 0 else atom.high) for atom, k in multiples),
        offset + sum(k * (atom.high if k > 0 else atom.low) for atom, k in multiples),
    )


def split_size(index: Affine) -> tuple[str, int, int] | None:
    """If an index is `factor * size + offset`, which gives the size away, return the three."""
    match get_multiples(index):
        case [(Size() as size, factor)], offset if factor > 0:
            return size.name, factor, offset
    return None


def may_wrap(index: Affine) -> bool:
    return isinstance(index, Sum) and not index.is_exact


def combine(scaled: Iterable[tuple[Affine, int]]) -> Affine:
    """Return the sum of some multiples of indices."""
    merged: dict[Key, Multiple] = {}
    total = 0
    for index, scale in scaled:
        multiples, offset = get_multiples(index)
        total += offset * scale
        for atom, factor in multiples:
            merged[atom.key] = atom, merged.get(atom.key, (atom, 0))[1] + factor * scale
    multiples = [multiple for multiple in merged.values() if multiple[1]]
    if not multiples:
        return total
    if len(multiples) == 1 and multiples[0][1] == 1 and not total:
        return multiples[0][0]
    return Sum(multiples, total)


def add(*indices: Affine) -> Affine:
    return combine((index, 1) for index in indices)


def subtract(a: Affine, b: Affine) -> Affine:
    return combine([(a, 1), (b, -1)])


def multiply(a: Affine, b: Affine) -> Affine:
    (left, left_offset), (right, right_offset) = get_multiples(a), get_multiples(b)
    count = (len(left) + bool(left_offset)) * (len(right) + bool(right_offset))
    if left and right and count > _MAX_EXPANDED_TERMS:
        return multiply_factors([as_term(a), as_term(b)])
    products: list[tuple[Affine, int]] = [
        (multiply_factors([*get_factors(x), *get_factors(y)]), m * n)
        for x, m in left
        for y, n in right
    ]
    return combine([*products, (a, right_offset), (b, left_offset), (left_offset, -right_offset)])


def get_factors(atom: Term, depth: int = 4) -> list[Term]:
    if atom.op != "arith.muli" or not depth:
        return [atom]
    return [*get_factors(atom.operands[0], depth - 1), atom.operands[1]]


def multiply_bounds(a: Term, b: Term) -> Bounds:
    products = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return min(products), max(products)


def multiply_factors(factors: Iterable[Term]) -> Affine:
    """Sizes are put in order, so that `m * n` and `n * m` are one term."""
    product: Term | None = None
    for factor in sorted(factors, key=lambda each: each.name if isinstance(each, Size) else ""):
        if product is None:
            product = factor
        else:
            product = apply("arith.muli", product, factor, bounds=multiply_bounds(product, factor))
    return 1 if product is None else product


def substitute(index: Affine, replacements: Mapping[Key, Affine]) -> Affine:
    """Replace some of the terms that are summed."""
    multiples, offset = get_multiples(index)
    return combine([(offset, 1), *((replacements.get(atom.key, atom), k) for atom, k in multiples)])


def split_multiple(index: Affine, divisor: int) -> tuple[Affine, Affine]:
    """Return q and r such that `index` is `q * divisor + r`, with as little in r as can be."""
    multiples, offset = get_multiples(index)
    whole = [(atom, factor // divisor) for atom, factor in multiples if factor % divisor == 0]
    rest = [(atom, factor) for atom, factor in multiples if factor % divisor]
    return combine([*whole, (offset // divisor, 1)]), combine([*rest, (offset % divisor, 1)])


def is_never_negative(index: Affine) -> bool:
    """Whether the sum that does not wrap is proved to be 0 or more, given where the loops end."""
    while get_exact_bounds(index)[0] < 0:
        for atom, factor in get_multiples(index)[0]:
            if factor < 0 and isinstance(atom, InductionVar) and not may_wrap(atom.stop):
                index = substitute(index, {atom.key: subtract(atom.stop, 1)})
                break
        else:
            return False
    return True


def is_at_most(a: Affine, b: Affine) -> bool:
    return not may_wrap(a) and not may_wrap(b) and is_never_negative(subtract(b, a))


def is_same(a: Affine, b: Affine) -> bool:
    return a is b or subtract(a, b) == 0


def widen(integer: Term, ignores_wrapping: bool = False, depth: int = _MAX_WIDENED_DEPTH) -> Affine:
    """Convert an integer to an index. Arithmetic that cannot wrap first is taken apart."""
    if (number := integer.get_number()) is not None:
        return wrap(number, index_type)
    if integer.dtype is index_type:
        return integer
    keeps_value = integer.is_exact or integer.dtype.bits >= (32 if ignores_wrapping else 64)
    if depth and keeps_value and (widened := _WIDENED.get(integer.op)):
        return widened(*(widen(each, ignores_wrapping, depth - 1) for each in integer.operands))
    op = "arith.index_castui" if integer.dtype.is_unsigned else "arith.index_cast"
    suffix, bounds = f" : {integer.type} to index", (integer.low, integer.high)
    return Instruction(op, (integer,), index_type, suffix, bounds)


_WIDENED: dict[str, Callable[..., Affine]] = {
    "arith.index_cast": add,
    "arith.extsi": add,
    "arith.extui": add,
    "arith.trunci": add,
    "arith.addi": add,
    "arith.subi": subtract,
    "arith.muli": multiply,
}


def ignore_wrapping(index: Affine) -> Affine:
    """Return what an index is if the 32-bit arithmetic in it does not overflow."""
    casts = [atom for atom, _ in get_multiples(index)[0] if atom.op.startswith("arith.index_cast")]
    return substitute(index, {atom.key: widen(atom.operands[0], True) for atom in casts})


def evaluate(index: Affine, known: dict[Key, Any]) -> Any:
    """Compute an integer from the values of its leaves. `known` also takes the steps between."""
    if isinstance(index, int):
        return wrap(index, index_type)
    if index.key not in known:
        if (number := index.get_number()) is not None:
            return number
        if isinstance(index, Sum):
            multiples = (evaluate(a, known) * wrap(k, index_type) for a, k in index.multiples)
            total = sum(multiples, wrap(index.offset, index_type))
            known[index.key] = _evaluation.keep_low_bits(total, index_type)
        else:
            operands = [evaluate(operand, known) for operand in index.operands]
            known[index.key] = _evaluation.evaluate(index.op, operands, index.dtype)
    return known[index.key]
