"""What `T` stands for when a kernel runs as plain Python: one block and one thread at a time."""

import functools
import inspect
import itertools
import operator

import numpy as np

from generator.reference import UnpredictableError

from . import buffers, scalars
from .buffers import Buffer, Variable
from .scalars import (
    BOOL,
    INDEX,
    INT32,
    INT64,
    TYPES,
    WIDE_INDEX,
    Scalar,
    as_scalar,
    extent,
    make_iv,
)

_WARP_SIZE = 32
_ON_FLOATS = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "nearbyint": np.rint}


def _to_shape(shape):
    return tuple(map(int, shape)) if isinstance(shape, tuple) else (int(shape),)


class Language:
    """One run of a kernel. `rewrite.py` makes the calls of the methods that `T` does not have."""

    Ref = object()
    max, min = staticmethod(scalars.maximum), staticmethod(scalars.minimum)
    ceildiv = staticmethod(scalars.ceildiv)
    truncdiv, truncmod = staticmethod(scalars.truncdiv), staticmethod(scalars.truncmod)
    copy, fill = staticmethod(buffers.copy), staticmethod(buffers.fill)
    abs = staticmethod(abs)

    def __init__(self, sizes):
        self._sizes = sizes
        self._thread = self._threads = 0
        self._is_by_thread = False
        #: How many arms that were not chosen are running now.
        self.skipped_arms = 0
        self.reached = set()
        vars(self).update(TYPES)
        for kind in ("sum", "max", "min", "bitand", "bitor", "bitxor"):
            setattr(self, f"reduce_{kind}", functools.partial(buffers.reduce, kind))
        for kind in ("sum", "max", "min"):
            setattr(self, f"cum{kind}", functools.partial(buffers.scan, kind))
        for name, function in _ON_FLOATS.items():
            setattr(self, name, functools.partial(scalars.apply_to_float, function))
        combines = {"add": operator.add, "max": self.max, "min": self.min, "or": operator.or_}
        for kind, combine in combines.items():
            setattr(self, f"atomic_{kind}", functools.partial(self._update, combine))

    # Launches and loops

    def dynamic(self, names):
        return [extent(self._sizes[name]) for name in names.split(", ")]

    const = dynamic

    def Kernel(self, blocks, threads):  # noqa: N802
        self._threads = int(threads)
        return self.serial(blocks)

    def list_threads(self):
        """A statement runs once, or for every thread if it asks which thread it is in."""
        self._thread, self._is_by_thread = 0, False
        while self._thread < (self._threads if self._is_by_thread else 1):
            yield
            self._thread += 1

    def get_thread_binding(self):
        self._is_by_thread = True
        return make_iv(self._thread)

    def get_lane_idx(self):
        return self.get_thread_binding() % _WARP_SIZE

    def get_warp_idx(self):
        return self.get_thread_binding() // _WARP_SIZE

    def serial(self, start, stop=None, step=1, explicit=False):
        start, stop, step = map(
            as_scalar, (0, start, step) if stop is None else (start, stop, step)
        )
        ends_at_zero = stop.type is None and stop.value == 0
        is_negative = start.is_negative and (step.is_negative or stop.is_negative or ends_at_zero)
        type = WIDE_INDEX if {start.type, step.type} & {INT64, WIDE_INDEX} else INDEX
        return (make_iv(number, type, is_negative) for number in range(start, stop, step))

    unroll = serial

    def grid(self, *extents):
        loops = list(map(self.serial, extents))
        return loops[0] if len(loops) == 1 else itertools.product(*loops)

    Parallel = grid

    # Scalars

    def cast(self, value, name):
        return TYPES[name](value)

    def clamp(self, value, low, high):
        return self.min(self.max(value, low), high)

    def isnan(self, value):
        return value != value

    def if_then_else(self, condition, then, otherwise):
        return scalars.choose(condition, *(then, otherwise)[:: 1 if condition else -1])

    def _skip(self, get_operand):
        """An operand that is not chosen gives its type, and has no effects."""
        self.skipped_arms += 1
        try:
            return get_operand()
        finally:
            self.skipped_arms -= 1

    def choose(self, condition, get_then, get_otherwise):
        get_chosen, get_other = (get_then, get_otherwise)[:: 1 if condition else -1]
        other = self._skip(get_other)
        return scalars.choose(condition, get_chosen(), other)

    def connect(self, is_and, left, get_rest):
        """After a size, `and` and `or` choose an operand. Otherwise they give a boolean."""
        is_decided = bool(left) != is_and
        if not left.is_size:
            return self._to_boolean(left if is_decided else get_rest())
        try:
            rest = self._skip(get_rest) if is_decided else get_rest()
        except UnpredictableError:
            if not is_decided:
                raise
            # Its value does not count, and only a size can be too wide.
            rest = extent(0)
        result = scalars.choose(left, *(left, rest)[:: 1 if is_decided else -1])
        is_negative = rest.is_negative or (left.is_negative and not is_and)
        result.is_negative, result.is_moving = is_negative and result.type is not BOOL, True
        return result

    def negate(self, value):
        return self._to_boolean(not value, value.is_size)

    def contains(self, item, items):
        return self._to_boolean(item in items, all(each.is_size for each in (item, *items)))

    def _to_boolean(self, value, is_size=False):
        return Scalar(np.bool_(bool(value)), BOOL, is_moving=True, is_size=is_size)

    def read(self, value):
        """What a name, an item, an attribute or a literal gives in a kernel or a macro."""
        if type(value) is Variable:
            return value.load()
        return as_scalar(value) if type(value) in (int, float) else value

    def annotate(self, value, annotation):
        """A type converts, but an index is `int32` already."""
        if not isinstance(annotation, scalars.Type) or (
            annotation is INT32 and value.type is INDEX
        ):
            return value
        return annotation(value)

    def assign_item(self, value, holder, key):
        if isinstance(holder, Buffer):
            holder[key] = value
        else:
            holder[key].store(value)

    # Functions

    def macro(self, function):
        annotations = [each.annotation for each in inspect.signature(function).parameters.values()]

        def take(value, annotation):
            return value.place if annotation is self.Ref else self.annotate(value, annotation)

        return lambda *arguments: function(*map(take, arguments, annotations))

    def helper(self, function):
        """A plain function gets Python's numbers as they are."""

        def unwrap(value):
            return value.value if isinstance(value, Scalar) and value.is_ordinary() else value

        return lambda *arguments: function(*map(unwrap, arguments))

    # Buffers

    def alloc_shared(self, shape, name):
        return Buffer(self, np.zeros(_to_shape(shape), TYPES[name].dtype))

    alloc_local = alloc_shared

    def alloc_fragment(self, shape, name):
        return Buffer(self, np.zeros(_to_shape(shape), TYPES[name].dtype), is_fragment=True)

    def alloc_var(self, name, init=0):
        variable = Variable(self.alloc_local(1, name), (0,))
        variable.store(init)
        return variable

    def annotate_safe_value(self, values):
        for buffer, value in values.items():
            buffer.safe_value = value

    def reshape(self, buffer, shape):
        view = Buffer(self, buffer.array.reshape(_to_shape(shape)))
        view.safe_value = buffer.safe_value
        return view

    def _update(self, combine, element, value, return_prev=False):
        buffer, indices = element.place
        old = buffer.type(buffer.load(indices) if buffer.holds(indices) else 0)
        buffer.store(indices, combine(old, buffer.type(value)))
        return old
