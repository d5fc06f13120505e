"""Turns a seed into a formula."""

import math

from .draft import Draft
from .operands import pick_value
from .steps import LARGE_STEPS, STEPS

_EXTENTS = [1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 31, 32, 33, 64, 100, 128]
_SMALL_SIZE, _LARGE_SIZE = 3000, 16_000


def _draw_small(draft):
    while True:
        shape = [draft.pick(_EXTENTS) for _ in range(draft.pick({1: 2, 2: 5, 3: 3, 4: 1}))]
        if math.prod(shape) <= _SMALL_SIZE:
            return shape


def _draw_length(draft, least, most):
    """Half of them allow the widest accesses."""
    length = round(least * (most / least) ** draft.random.random())
    return length if draft.chance(0.5) else -(-length // 16) * 16


def _draw_deep(draft):
    """One extent is long enough to be dynamic, at any place among short ones."""
    shape = [draft.pick(_EXTENTS[:6]) for _ in range(draft.pick([2, 2, 3]))]
    shape.insert(draft.random.randint(0, len(shape)), _draw_length(draft, 257, 600))
    return shape


def _draw_empty(draft):
    shape = _draw_small(draft)
    shape[draft.random.randrange(len(shape))] = 0
    return shape


#: For the first argument: how often, how to draw it, and the most steps. Large shapes are rare,
#: since the simulator takes long over them.
SHAPES = {
    "small": (54, _draw_small, 6),
    "square": (6, lambda draft: [draft.pick(_EXTENTS[1:-2])] * 2, 6),
    "empty": (3, _draw_empty, 4),
    "deep": (8, _draw_deep, 4),
    "broad": (1, lambda draft: [_draw_length(draft, 257, 300) for _ in range(2)], 3),
    "rows": (14, lambda draft: [draft.pick([1, 2, 3, 5]), _draw_length(draft, 200, 6000)], 4),
    "columns": (10, lambda draft: [_draw_length(draft, 100, 2000), draft.pick(_EXTENTS[:13])], 3),
    "long rows": (5, lambda draft: [draft.pick([1, 1, 2]), _draw_length(draft, 8000, 80_000)], 2),
    "long columns": (2, lambda draft: [_draw_length(draft, 4000, 20_000), draft.pick([3, 8])], 2),
}


def generate(seed):
    draft = Draft(seed)
    style = draft.reach("shape", draft.pick({name: each[0] for name, each in SHAPES.items()}))
    _, draw_shape, most_steps = SHAPES[style]
    draft.draw_array(tuple(draw_shape(draft)), draft.draw_type())
    steps_left = draft.random.randint(1, most_steps)
    steps = LARGE_STEPS if draft.values["x0"].size > _LARGE_SIZE else STEPS
    while steps_left:
        with draft.attempt():
            step = draft.pick(steps)
            name = step(draft, pick_value(draft))
            draft.reach("step", step.__name__)
            if draft.chance(0.15):
                draft.add_result(name)
            steps, steps_left = STEPS, steps_left - 1
    return draft.finish()
