"""Turns a seed into a legal kernel, its variants, and what each must compute."""

import itertools

import numpy as np

from generator.reference import UnpredictableError

from .case import EXPLICIT, SIZE_STYLES, Array, Variant
from .draft import INTEGERS, SIGNED, Draft, Scope, get_kind
from .statements import block

_MOST_ATTEMPTS = 20
_THREAD_COUNTS = [1, 2, 7, 32, 32, 32, 33, 64, 64, 96, 128]


def _add_arguments(draft):
    """Gives the scope of the launch's body. The first two scalars are positions."""
    draft.add_input(draft.dtype("int"), ["n"], is_tame=draft.chance(0.3))
    draft.add_input(draft.dtype("int"), ["m", "n"], is_tame=draft.chance(0.5))
    extents = ["m", draft.extent()][draft.randint(0, 1) :]
    draft.add_input(draft.dtype("float"), extents, is_tame=draft.chance(0.6))
    scalars, dtype = draft.case.scalars, draft.choice(INTEGERS)
    for numbers in ([0, 1, 2, 2, 3], [-2, -1, 0, 1, 4]):
        scalars[draft.name("k")] = np.dtype(draft.choice(SIGNED)).type(draft.choice(numbers))
    positions, values = ("bx", *scalars), []
    number = draft.choice([0.1, 1.0, -2.5, 300.0])
    for value in (
        np.dtype(draft.choice(["float32", "float64"])).type(number),
        np.dtype(dtype).type(min(draft.integer(dtype), 2**63 - 1)),
    ):
        scalars[name := draft.name("k")] = value
        values.append((name, get_kind(value.dtype.name)))
    return Scope(positions=positions, values=tuple(values))


def _add_buffers(draft):
    for array in draft.inputs:
        if draft.chance(0.15):
            draft.note("buffer", "safe value")
            draft.prologue.append(f"T.annotate_safe_value({{{array.name}: {draft.randint(1, 7)}}})")
    if draft.case.blocks == 1 and draft.chance(0.25):
        draft.note("buffer", "T.reshape")
        matrix = draft.inputs[1]
        draft.inputs.append(Array(draft.name("s"), matrix.dtype, ("n", "m")))
        draft.prologue.append(f"{draft.inputs[-1].name} = T.reshape({matrix.name}, (n, m))")
    if draft.chance(0.1):
        draft.add_scratch("local", draft.dtype(), [str(draft.randint(1, 3))])


def _draw_variants(draft):
    """The first has everything at run time. The others differ from it in several ways at once."""
    threads = draft.shuffled(_THREAD_COUNTS)
    variants = [Variant(threads[0])]
    variants.append(Variant(threads[1], draft.choice(SIZE_STYLES[1:]), True, draft.chance(0.7)))
    variants.append(
        Variant(threads[2], draft.choice(SIZE_STYLES), draft.chance(0.3), draft.chance(0.5))
    )
    return variants


def _predict(draft, variants):
    """Variants share a prediction, unless they have other threads to count or other types."""
    case, predictions = draft.case, {}
    text = "\n".join(itertools.chain(case.body, *case.functions))
    for variant in variants:
        key = variant.sizes == "plain", "T.get_" in text and variant.threads
        if key not in predictions:
            predictions[key] = case.predict(variant)
        case.expected[variant] = predictions[key]
        draft.note("variant", f"{variant.sizes} sizes")
        if variant.is_explicit and EXPLICIT in text:
            draft.note("variant", "explicit unrolling")
        if variant.has_constants:
            draft.note("variant", "constants")


def generate(seed):
    for attempt in range(_MOST_ATTEMPTS):
        draft = Draft(f"{seed} {attempt}")
        scope = _add_arguments(draft)
        _add_buffers(draft)
        body = block(draft, scope, least=2, most=4)
        draft.case.body = draft.prologue + body + draft.epilogue
        try:
            _predict(draft, _draw_variants(draft))
        except UnpredictableError:
            continue
        if draft.case.blocks > 1:
            draft.note("buffer", "several blocks")
        return draft.case
    raise UnpredictableError(f"seed {seed} drew no kernel with one right result")
