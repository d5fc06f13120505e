"""Steps that reduce in loops, across warps, and with atomics."""

import contextlib
import math
from dataclasses import dataclass

from . import accumulation, buffers, scalars
from .elements import F32, INTEGERS
from .elementwise_steps import maybe_under_condition, parallel_over, unravel
from .reducers import Fold
from .reducing_steps import draw_reducer, get_start_styles
from .scalars import binary


@dataclass
class _InductionVar:
    """Of a loop in a nest."""

    #: "outer" or "inner" for a serial loop, "parallel" or "thread".
    role: str
    extent: int
    is_kept: bool


def _draw_ivs(scene):
    draws = scene.draws

    def draw_serial(role, probability):
        if not scene.feature(f"accumulate in an {role} loop", probability):
            return []
        return [_InductionVar(role, draws.randint(1, 4), draws.chance(0.3))]

    outer = draw_serial("outer", 0.4)
    if scene.feature("accumulate by threads", 0.15):
        return [*outer, _InductionVar("thread", scene.program.threads, draws.chance(0.15))]
    if outer and draws.chance(0.15):
        return outer
    inner = draw_serial("inner", 0.3)
    room = scene.tile_size // math.prod(each.extent for each in outer + inner)
    shape = draws.shape(room, draws.choice([1, 2, 2, 3]))
    return [*outer, *(_InductionVar("parallel", n, draws.chance(0.4)) for n in shape), *inner]


def _draw_index(scene, ivs):
    """The accumulators' shape, and each dimension's offset and induction variables' factors."""
    draws = scene.draws
    groups = []
    for number in draws.shuffled(i for i, each in enumerate(ivs) if each.is_kept):
        if not groups or draws.chance(0.7):
            groups.append([])
        groups[-1].append(number)
    if not groups or draws.chance(0.1):
        groups.insert(draws.randint(0, len(groups)), [])

    shape, index = [], []
    for group in groups:
        offset = draws.choice([0, 0, 0, 1, 3])
        reach, factors = 1, {}
        for number in group:
            factors[number] = reach + draws.chance(0.2)
            reach += factors[number] * (ivs[number].extent - 1)
        shape.append(max(1, offset + reach + draws.choice([0, 0, 0, 2, -1])))
        if group and draws.chance(0.1):
            offset, factors = offset + reach - 1, {key: -each for key, each in factors.items()}
        index.append((offset, factors))
    return shape, index


def _make_accumulators(scene, reducer, shape, *, rounds_once):
    elements = reducer.state
    # A narrow accumulator rounds whenever the partials join it.
    if rounds_once and elements == [F32] and reducer.dests[0].is_float:
        elements = reducer.dests if reducer.dests[0].size < F32.size else elements
    accumulators = [scene.make(shape, each, get_start_styles(reducer)) for each in elements]
    if not reducer.takes_carry:
        for buffer, value in zip(accumulators, reducer.identity, strict=True):
            buffers.fill(
                scene.program, buffer, scalars.constant(scene.program, buffer.element, value)
            )
    return accumulators


def _enter_nest(scene, stack, ivs):
    """Gives the value of each induction variable."""
    program = scene.program
    shared = [each for each in ivs if each.role == "parallel"]
    values = []
    for iv in ivs:
        if iv.role == "thread":
            values.append(program.thread_id())
        elif iv.role != "parallel":
            stop = iv.extent if iv.is_kept else scene.hide(iv.extent)
            values.append(stack.enter_context(program.loop(0, stop)))
        elif iv is shared[0]:
            static = [dim for dim, each in enumerate(shared) if each.is_kept]
            loop = parallel_over(scene, [each.extent for each in shared], static)
            values += stack.enter_context(loop)
    return values


def accumulate(scene):
    draws, program = scene.draws, scene.program
    reducer = draw_reducer(scene)
    reducer.options = [each for each in reducer.options if not each.startswith("correction")]
    ivs = _draw_ivs(scene)
    extents = [each.extent for each in ivs]
    sources = [scene.make(extents, element, reducer.styles) for element in reducer.sources]
    ops = 1 + (reducer.commutes and scene.feature("several into one accumulator", 0.2))
    shape, index = _draw_index(scene, ivs)
    rounds_once = ops == 1 and ivs[0].role != "outer"
    accumulators = _make_accumulators(scene, reducer, shape, rounds_once=rounds_once)

    def compute(offset, factors, values):
        total = scene.hide(offset, 0.1)
        for number, factor in factors.items():
            total = binary(program, "addi", total, binary(program, "muli", values[number], factor))
        return total

    reduction = accumulation.Accumulation(program, reducer, accumulators)
    with contextlib.ExitStack() as stack:
        values = _enter_nest(scene, stack, ivs)
        for op in range(ops):
            elements = [buffers.load(program, source, values) for source in sources]
            at = None
            if reducer.uses_position:
                at = compute(
                    op, {i: math.prod(extents[i + 1 :]) for i in range(len(values))}, values
                )
            key = [compute(offset + op, factors, values) for offset, factors in index]
            with maybe_under_condition(scene, draws.choice(values)):
                reduction.add(elements, at, key, values)
    reduction.end()
    scene.reach("scope of an accumulator", accumulators[0].scope)
    scene.wrote(
        accumulators, is_exact=not reducer.is_approximate, is_repeatable=not reducer.uses_library
    )


def warp_reduce(scene):
    program = scene.program
    scene.reach("feature", "warp_reduce")
    kinds = [kind for kind in Fold.OPERATORS if kind not in ("l2", "logsum")]
    reducer = draw_reducer(scene, kinds=kinds, keeps_type=True)
    styles = [style for style in reducer.styles if style != "all bits" or reducer.state[0] != F32]
    source = scene.make([program.threads], reducer.sources[0], styles)
    dest = scene.make([program.threads], reducer.sources[0], is_read=False)
    thread = program.thread_id()
    result = accumulation.warp_reduce(program, reducer, buffers.load(program, source, [thread]))
    buffers.store(program, result, dest, [thread])
    scene.wrote([dest])


def atomic(scene):
    """A histogram, at times of all blocks; or an element for each iteration, with its old value."""
    draws, program = scene.draws, scene.program
    scene.reach("feature", "atomic")
    element = draws.element([each for each in INTEGERS if each.size >= 4])
    kind = draws.choice(list(accumulation.ATOMICS))
    is_per_thread, is_histogram = draws.chance(0.3), draws.chance(0.6)
    shape = (program.threads,) if is_per_thread else draws.shape(scene.tile_size // 2)
    source = scene.make(shape, element, ["all bits", "few bits", "small"])
    if is_histogram and draws.chance(0.4):
        target = scene.make_common(draws.shape(40), element)
        written = []
    else:
        target_shape = draws.shape(40) if is_histogram else shape
        target = scene.make(target_shape, element, scopes=("shared", "global"))
        written = [target] + ([] if is_histogram else [scene.make(shape, element, is_read=False)])

    loop = contextlib.nullcontext([program.thread_id()]) if is_per_thread else None
    with loop or parallel_over(scene, shape) as indices:
        value = buffers.load(program, source, indices)
        if is_histogram:
            number = binary(program, "andi", scalars.to_index(program, value), 63)
            accumulation.atomic(
                program, kind, value, target, unravel(program, number, target.shape)
            )
        else:
            old = accumulation.atomic(program, kind, value, target, indices)
            buffers.store(program, old, written[1], indices)
    scene.wrote(written)
