"""Steps that work on elements: copies, parallel loops and thread-level code."""

import contextlib
import math

from . import buffers, scalars
from .elements import ELEMENTS, I32
from .scalars import binary, cast, compare, constant

_COMPUTING = [ELEMENTS[name] for name in ("f32", "f64", "f16", "bf16", "i8", "i16", "i32", "i64")]
# Sums and products of these stay exact through a few steps.
_TAME_DATA = ["small", "positive", "negative", "sparse"]


def _get_source(scene):
    def fits(buffer):
        return math.prod(buffer.shape) <= scene.tile_size

    if scene.draws.chance(0.8) and (source := scene.pick_source(fits)):
        return source
    return scene.make(scene.draws.shape(scene.tile_size), scene.draws.element(), _TAME_DATA)


def _draw_pad(scene, buffer):
    if not scene.feature("pad", 0.3):
        return None
    return constant(scene.program, buffer.element, scene.draws.randint(1, 7))


def copy(scene):
    """Between origins that may lie outside their buffers."""
    draws = scene.draws
    source = _get_source(scene)
    element = source.element if draws.chance(0.5) else draws.element()
    from_origin, to_origin = draws.chance(0.6), draws.chance(0.5)

    def draw_shape():
        return [max(1, extent + draws.randint(-3, 1)) for extent in source.shape]

    def draw_origin():
        return [scene.hide(draws.choice([0, 0, 0, 1, 4, -1, n // 2])) for n in source.shape]

    dest = scene.make(draw_shape() if from_origin or to_origin else source.shape, element)
    origins = [draw_origin() if has else None for has in (from_origin, to_origin)]
    shape = draw_shape() if from_origin and to_origin else None
    buffers.copy(scene.program, source, dest, *origins, shape, _draw_pad(scene, source))
    scene.wrote([dest])


def fill(scene):
    """With an element that the whole block reads, and then sets one element."""
    draws, program = scene.draws, scene.program
    source = _get_source(scene)
    value = buffers.load(program, source, _draw_point(scene, source))
    dest = scene.make(draws.shape(scene.tile_size), draws.element(), is_read=False)
    buffers.fill(program, dest, cast(program, value, dest.element))
    buffers.store(program, constant(program, dest.element, 1), dest, _draw_point(scene, dest))
    scene.wrote([dest])


def _draw_point(scene, buffer):
    return [scene.hide(scene.draws.randrange(extent)) for extent in buffer.shape]


def draw_condition(scene):
    """One that the whole block shares: on an argument, the block's number or an element."""
    draws, program = scene.draws, scene.program
    if (buffer := scene.pick_live()) and draws.chance(0.3):
        value = cast(program, buffers.load(program, buffer, _draw_point(scene, buffer)), I32)
        return compare(program, "slt", constant(program, I32, 0), value)
    number = draws.choice([*program.blocks, program.runtime(draws.choice([0, 0, 0, 1]))])
    return compare(program, "eq", number, 0)


def _distort(scene, index, extent):
    """An index for a load, which may leave the buffer."""
    draws, program = scene.draws, scene.program
    form = draws.choice(["shift", "mirror", "divui", "remui", "muli", "point", "gather"])
    scene.reach("feature", "irregular index")
    if form == "shift":
        return binary(program, "addi", index, scene.hide(draws.choice([-1, 1, 2, 4, 32])))
    if form == "mirror":
        return binary(program, "subi", extent - 1, index)
    if form == "point":
        return scene.hide(draws.randrange(extent), 0.5)
    if form == "gather":
        scaled = binary(program, "muli", index, program.runtime(draws.randint(2, 9)))
        return binary(program, "remui", scaled, extent)
    return binary(program, form, index, draws.choice([2, 3, 4, 32]))


def _combine(scene, values, element):
    draws, program = scene.draws, scene.program
    ops = scalars.FLOAT_OPS if element.is_float else scalars.INTEGER_OPS
    result, *others = (cast(program, value, element) for value in values)
    for other in others:
        if draws.chance(0.15):
            is_less = compare(program, "olt" if element.is_float else "slt", result, other)
            result = scalars.select(program, is_less, other, result)
        else:
            result = binary(program, draws.choice(list(ops)), result, other)
    return result


def _get_computing_type(scene, element):
    return element.signless if element.signless in _COMPUTING else scene.draws.choice(_COMPUTING)


def maybe_under_condition(scene, index):
    if not scene.feature("divergent if", 0.2):
        return contextlib.nullcontext()
    remainder = binary(scene.program, "remui", index, scene.draws.choice([2, 3, 40]))
    return scene.program.when(compare(scene.program, "ne", remainder, 1))


def parallel_over(scene, shape, static=()):
    """A parallel loop: with a layout or without, and with static, bounded or unknown extents."""
    draws, program = scene.draws, scene.program
    layout = scene.draw_layout(shape) if draws.chance(0.2) else None
    extents = list(shape)
    dim = draws.randrange(len(shape))
    if dim not in static and scene.feature("dynamic loop", 0.2):
        extents[dim] = program.runtime(shape[dim])
        if layout or draws.chance(0.6):
            extents[dim] = binary(program, "minsi", extents[dim], shape[dim])
    if layout:
        scene.reach("feature", "loop's layout")
    return program.parallel(extents, layout and layout[0])


def _match_dims(scene, buffer, shape):
    """For each dimension of an earlier result, one of the loop's: of its extent if there is one."""
    dims, free = [], list(range(len(shape)))
    for extent in buffer.shape:
        equal = [dim for dim in free if shape[dim] == extent]
        dims.append(equal[0] if equal else scene.draws.randrange(len(shape)))
        free = [dim for dim in free if dim != dims[-1]]
    return dims


def _draw_order(scene, dims):
    dims = list(dims)
    return scene.draws.shuffled(dims) if dims[1:] and scene.feature("transpose", 0.2) else dims


def parallel(scene):
    draws = scene.draws
    first = _get_source(scene)
    shape, every = first.shape, range(first.rank)
    others = []
    for _ in range(draws.randint(0, 2)):
        if (old := scene.pick_live(lambda each: each.root != first.root)) and draws.chance(0.6):
            others.append((old, _match_dims(scene, old, shape)))
            continue
        dims = [dim for dim in every if not scene.feature("broadcast", 0.3)] or [0]
        dims = _draw_order(scene, dims)
        others.append((scene.make([shape[dim] for dim in dims], draws.element(), _TAME_DATA), dims))
    map_elements(scene, first, others)


def map_elements(scene, first, others):
    """A loop over `first`. `others` pairs each buffer with the loop's dimensions that index it."""
    draws, program = scene.draws, scene.program
    shape, every = first.shape, range(first.rank)
    inputs = [(first, list(every)), *others]
    is_in_place = draws.chance(0.3)
    # The last dimension may be a serial loop inside the parallel one, which folds it away.
    is_folded = not is_in_place and first.rank > 1 and shape[-1] <= 16
    is_folded = is_folded and scene.feature("serial loop in parallel", 0.4)
    outer = shape[: first.rank - is_folded]
    dest, order = first, list(every)
    if not is_in_place:
        order = _draw_order(scene, range(len(outer)))
        element = first.element if draws.chance(0.6) else draws.element()
        dest = scene.make([outer[dim] for dim in order], element)
    computing = _get_computing_type(scene, first.element)

    def compute(indices):
        values = []
        for buffer, dims in inputs:
            key = [0 if dim is None else indices[dim] for dim in dims]
            if buffer != dest and draws.chance(0.15):
                dim = draws.randrange(buffer.rank)
                key[dim] = _distort(scene, key[dim], buffer.shape[dim])
            elif buffer != dest and values and scene.feature("index from data", 0.08):
                key[draws.randrange(buffer.rank)] = scalars.to_index(
                    program, cast(program, values[-1], I32)
                )
            values.append(buffers.load(program, buffer, key, _draw_pad(scene, buffer)))
        if len(values) == 1 or draws.chance(0.2):
            values.append(draws.choice(indices))
        return _combine(scene, values, computing)

    with parallel_over(scene, outer) as indices:
        if is_folded:
            value = program.fold(
                *(0, scene.hide(shape[-1]), 1, constant(program, computing, 1)),
                lambda k, total: _combine(scene, [total, compute([*indices, k])], computing),
            )
        else:
            value = compute(indices)
        key = [indices[dim] for dim in order]
        if not is_in_place and scene.feature("irregular index", 0.1):
            dim = draws.randrange(dest.rank)
            key[dim] = binary(program, "subi", dest.shape[dim] - draws.randint(0, 2), key[dim])
        with maybe_under_condition(scene, draws.choice(indices)):
            buffers.store(program, cast(program, value, dest.element), dest, key)
    scene.wrote([dest])


def unravel(program, number, shape):
    """A key that is another for each number, and leaves the buffer after its last element."""
    key = []
    for extent in shape[:0:-1]:
        key.append(binary(program, "remui", number, extent))
        number = binary(program, "divui", number, extent)
    return [number, *key[::-1]]


def per_thread(scene):
    draws, program = scene.draws, scene.program
    scene.reach("feature", "thread-level code")
    source = _get_source(scene)
    dest = scene.make(draws.shape(min(scene.tile_size, 4 * program.threads)), draws.element())
    computing = _get_computing_type(scene, source.element)
    thread = program.thread_id()

    def read(number):
        if draws.chance(0.5):
            number = _distort(scene, number, math.prod(source.shape))
            number = binary(program, "maxsi", number, 0)
        value = buffers.load(program, source, unravel(program, number, source.shape))
        return _combine(scene, [value, thread], computing)

    def write(value, number):
        key = unravel(program, number, dest.shape)
        buffers.store(program, cast(program, value, dest.element), dest, key)

    form = draws.choice(["own element", "one thread", "strided loop", "private buffer"])
    if form == "own element":
        with maybe_under_condition(scene, thread):
            write(read(thread), thread)
    elif form == "one thread":
        with program.when(compare(program, "eq", thread, draws.randrange(program.threads))):
            write(read(thread), draws.randrange(math.prod(dest.shape)))
    elif form == "strided loop":
        with program.loop(thread, scene.hide(math.prod(dest.shape)), program.threads) as number:
            write(read(number), number)
    else:
        count = draws.randint(1, 5)
        private = buffers.allocate(program, "private", computing, [count])
        with program.loop(0, count) as slot:
            buffers.store(program, read(binary(program, "addi", thread, slot)), private, [slot])
        write(buffers.load(program, private, [binary(program, "remui", thread, count)]), thread)
    scene.wrote([dest])
