"""Finds or makes the operands of a step. Each is the name of a variable."""

import numpy as np

from generator.elements import BOOL, F32

from .draft import require

_FLOAT_CONSTANTS = [0.5, -2.0, 0.1, 3.0, 1e-3, 1]


def pick_value(draft):
    """Mostly the newest, so that chains form."""
    names = list(draft.values)
    return names[-1] if draft.chance(0.6) else draft.pick(names)


def cast(draft, x, element):
    return draft.let(f'{x}.astype("{element.dtype}")')


def to_float(draft, x):
    return x if draft.values[x].element.is_float else cast(draft, x, draft.draw_float_type())


def to_number(draft, x):
    return to_float(draft, x) if draft.values[x].element.is_bool else x


def pick_dim(draft, x):
    rank = draft.values[x].ndim
    require(rank > 0)
    dim = rank - 1 if draft.chance(0.5) else draft.random.randrange(rank)
    return dim - rank if draft.chance(0.5) else dim


def pick_dims(draft, x):
    rank = draft.values[x].ndim
    if rank > 2 and draft.chance(0.3):
        draft.reach("dims", "several")
        return tuple(sorted(draft.random.sample(range(rank), draft.random.randrange(2, rank))))
    if draft.chance(0.1):
        draft.reach("dims", "all")
        return None
    dim = pick_dim(draft, x)
    draft.reach("dims", "last" if dim % rank == rank - 1 else "another")
    return dim


def _can_broadcast(first, second, limit):
    pairs = zip(reversed(first), reversed(second), strict=False)
    if not all(a == b or 1 in (a, b) for a, b in pairs):
        return False
    return np.prod(np.broadcast_shapes(first, second)) <= limit


def draw_broadcast_shape(draft, shape):
    if draft.chance(0.4):
        return shape
    draft.reach("operand", "broadcast")
    kept = shape[draft.random.randint(0, len(shape)) :] if draft.chance(0.5) else shape
    return tuple(1 if draft.chance(0.3) else extent for extent in kept)


def _promotes_plainly(a, b):
    """All array libraries agree on what such a pair gives."""
    if a.element == b.element:
        return True
    is_wide = any(each.element.is_float and each.element.size >= F32.size for each in (a, b))
    are_floats = a.element.is_float and b.element.is_float
    return is_wide and are_floats and min(a.element.size, b.element.size) > 1 and a.ndim and b.ndim


def pick_array_partner(draft, x, element=None):
    """An array that broadcasts with `x`, and has `element` or a type that goes with its own."""
    value = draft.values[x]
    fitting = [
        name
        for name, each in draft.values.items()
        if name != x and _can_broadcast(each.shape, value.shape, draft.limit)
    ]
    if fitting and draft.chance(0.65):
        partner = draft.pick(fitting)
        draft.reach("operand", "earlier value")
    else:
        wanted = element or (value.element if draft.chance(0.7) else draft.draw_type())
        partner = draft.draw_array(draw_broadcast_shape(draft, value.shape), wanted)
    if element is None and _promotes_plainly(value, draft.values[partner]):
        return partner
    wanted = element or value.element
    return partner if draft.values[partner].element == wanted else cast(draft, partner, wanted)


def pick_partner(draft, x):
    """The same, or a number."""
    element = draft.values[x].element
    if element.is_bool or draft.chance(0.7):
        return pick_array_partner(draft, x)
    number = draft.pick(_FLOAT_CONSTANTS if element.is_float else [1, 2, 3, 7])
    return draft.add_scalar(number) if draft.chance(0.4) else repr(number)


def pick_condition(draft, x):
    if draft.chance(0.4):
        return pick_array_partner(draft, x, BOOL)
    x = to_number(draft, x)
    return draft.let(
        f"{x} {draft.pick(['<', '<=', '>', '>=', '==', '!='])} {pick_partner(draft, x)}"
    )
