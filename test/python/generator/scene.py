"""Sets the scene for a step: finds it operands, and sees that its results reach an argument."""

import collections
import contextlib
import math
from dataclasses import dataclass, field, replace

import numpy as np

from . import buffers, scalars
from .buffers import Buffer
from .draws import WARP_SIZE
from .program import Program, Value
from .reducers import ANY_DATA

SCOPES = ("fragment", "shared", "global")
# These leave the compiler room for its own buffers within the limits of the target.
_REGISTER_BYTES = 1024
_SHARED_BYTES = 40 * 1024
_MOST_REGISTERS = 48
# Counted once for each warp.
_MOST_DYNAMIC_ROWS = 1024


@dataclass(eq=False)
class Argument:
    """The values of an array, and how it lies in memory."""

    values: np.ndarray
    #: In elements.
    strides: tuple
    #: The elements from a 16-byte boundary to the first one.
    misalignment: int

    def __str__(self):
        shape = "x".join(map(str, self.values.shape))
        return f"{shape}, strides {list(self.strides)}, misaligned by {self.misalignment}"


@dataclass
class _Region:
    #: Tells the runs of the region apart, across blocks and loops. Each has its own global data.
    run: Value | None
    runs: int
    #: The buffers whose values are exact, so that a later step can read them.
    live: list
    allocated: list = field(default_factory=list)


class Scene:
    def __init__(self, draws):
        self.draws = draws
        #: What the program has, as (category, name).
        self.reached = collections.Counter()
        #: The buffers in which back ends may differ.
        self.unrepeatable = set()
        self._unpublished = []
        self._register_bytes = self._shared_bytes = 0

        grid, threads = self._draw_launch()
        self.program = Program(threads, grid)
        self.warps = -(-threads // WARP_SIZE)
        self.tile_size = self._draw_tile_size()
        run = None
        if math.prod(grid) > 1:
            self.reach("feature", "several blocks")
            for block, extent in zip(self.program.blocks, grid, strict=True):
                run = self._nest(run, extent, block)
        self._region = _Region(run, math.prod(grid), [])

    def _draw_launch(self):
        return self.draws.choice([[1]] * 7 + [[2], [3], [1, 2], [2, 1, 2]]), self.draws.threads()

    def _draw_tile_size(self):
        return min(self.warps * WARP_SIZE * self.draws.choice([4, 16, 16, 32]), 4096)

    @property
    def runs(self):
        return self._region.runs

    def reach(self, category, name):
        self.reached[category, str(name)] += 1

    def feature(self, name, probability):
        """Whether to use a feature; counts it if so."""
        is_used = self.draws.chance(probability)
        if is_used:
            self.reach("feature", name)
        return is_used

    def hide(self, number, probability=0.3):
        """The number, or at times an argument that holds it."""
        return self.program.runtime(number) if self.draws.chance(probability) else number

    def _can_be_dynamic(self, scope, shape, dim):
        """In memory, each row of unknown length takes a whole tile, which is slow to simulate."""
        rows = math.prod(shape[:dim]) * math.prod(shape[dim + 1 :])
        return scope == "fragment" or not shape[dim] or rows * self.warps <= _MOST_DYNAMIC_ROWS

    def _hide_extents(self, scope, shape, static=()):
        return [
            self.hide(extent, 0.3 if extent else 1)
            if dim not in static and self._can_be_dynamic(scope, shape, dim)
            else extent
            for dim, extent in enumerate(shape)
        ]

    def _nest(self, run, count, index):
        if run is None:
            return index
        scaled = scalars.binary(self.program, "muli", run, count)
        return scalars.binary(self.program, "addi", scaled, index)

    @contextlib.contextmanager
    def region(self, index=None, count=1):
        """For the body of a branch, or of a loop whose `index` counts to `count`."""
        outer = self._region
        run = self._nest(outer.run, count, index) if index else outer.run
        self._region = _Region(run, outer.runs * count, list(outer.live))
        yield
        self.publish_all()
        outer.live = [each for each in outer.live if each in self._region.live]
        self._region = outer

    def pick_live(self, suits=lambda buffer: True):
        """An earlier result, most often the latest."""
        live = [each for each in self._region.live if suits(each)]
        if not live:
            return None
        return live[-1] if self.draws.chance(0.6) else self.draws.choice(live)

    def pick_source(self, suits=lambda buffer: True):
        """An earlier result, or a slice of one."""
        draws = self.draws
        whole = self.pick_live(suits)
        if not whole:
            return None
        self.reach("feature", "chain")
        whole = self._alias(whole) or whole
        if draws.chance(0.12):
            whole = self._reshape(whole, self._draw_other_shape(whole.shape)) or whole
        if not self.feature("slice of a result", 0.2):
            return whole
        offsets = [draws.randrange(n) if draws.chance(0.3) else 0 for n in whole.shape]
        left = [n - offset for n, offset in zip(whole.shape, offsets, strict=True)]
        shape = [draws.randint(1, n) if draws.chance(0.4) else n for n in left]
        extents = self._hide_extents(whole.scope, shape)
        if whole.scope == "fragment" and self.feature("view past the end", 0.3):
            shape[-1], extents[-1] = left[-1], self.program.runtime(left[-1] + draws.randint(1, 40))
        part = buffers.view(self.program, whole, [self.hide(n, 0.2) for n in offsets], extents)
        part.shape = tuple(shape)
        return part

    def _alias(self, buffer):
        """At times, a second parameter for the same array."""
        argument = self.program.arguments.get(buffer)
        if not argument or argument.misalignment or self.reached["feature", "aliased arguments"]:
            return None
        if not self.feature("aliased arguments", 0.4):
            return None
        alias = replace(buffer, name=self.program.name("alias"), parent=buffer)
        self.program.add_parameter(alias, alias.type, argument)
        return alias

    def make(self, shape, element, styles=ANY_DATA, *, scopes=SCOPES, static=(), is_read=True):
        """A new buffer, or a slice of one. Unless it `is_read`, it may start undefined."""
        draws = self.draws
        is_slice = 0 in shape or draws.chance(0.3)
        scope = draws.choice(scopes)
        steps = [1] * len(shape)
        before, after = [0] * len(shape), [int(extent == 0) for extent in shape]
        if is_slice:
            for dim in draws.sample(range(len(shape)), min(len(shape), draws.randint(1, 2))):
                before[dim] = draws.choice([0, 0, 0, 1, 2, 4, 5])
                after[dim] += draws.choice([0, 1, 3, 8, shape[dim] // 3])
                steps[dim] += scope != "fragment" and draws.chance(0.15)
        whole = [b + n * s + a for b, n, s, a in zip(before, shape, steps, after, strict=True)]
        is_read = is_read or is_slice
        root = self._make_reshaped(scope, whole, element, styles) if draws.chance(0.06) else None
        root = root or self._make_whole(scope, whole, element, styles, is_read, static)
        if not is_slice:
            return root

        self.reach("feature", f"slice of {root.scope}")
        offsets = [self.hide(offset, 0.15) for offset in before]
        extents = self._hide_extents(root.scope, shape, static)
        if any(isinstance(each, Value) for each in extents):
            self.reach("feature", "dynamic extent")
        return buffers.view(self.program, root, offsets, extents, steps)

    def make_tiled(self, shape, element, styles):
        """An array that a loop fetches tiles from."""
        return self.make(shape, element, styles, scopes=["global"])

    def make_common(self, shape, element, styles=ANY_DATA):
        """An argument that every block shares."""
        region, self._region = self._region, _Region(None, 1, [])
        argument = self._add_argument(shape, element, styles)
        self._region = region
        return argument

    def _draw_other_shape(self, shape):
        size = math.prod(shape)
        factor = self.draws.choice([n for n in range(1, 33) if size % n == 0])
        return self.draws.choice([[size], shape[::-1], [factor, size // factor]])

    def _reshape(self, buffer, shape):
        """None unless the buffer is whole, static and contiguous."""
        if buffer.parent or buffer.strides or None in buffer.extents:
            return None
        self.reach("feature", "reshape")
        return buffers.reshape(self.program, buffer, shape)

    def _make_reshaped(self, scope, shape, element, styles):
        other = self._make_whole(scope, self._draw_other_shape(shape), element, styles, True, ())
        return self._reshape(other, shape)

    def _make_whole(self, scope, shape, element, styles, is_read, static):
        buffer = self.allocate(scope, shape, element)
        if not buffer:
            return self._get_own_part(self._add_argument(shape, element, styles, static))
        if is_read or self.draws.chance(0.2):
            argument = self._add_argument(shape, element, styles)
            if origin := self._get_origin(argument):
                buffers.copy(self.program, argument, buffer, source_origin=origin)
            else:
                buffers.copy(self.program, self._get_own_part(argument), buffer)
        return buffer

    def allocate(self, scope, shape, element):
        """None if it does not fit, or the scope is global."""
        size = math.prod(shape)
        layout = None
        if scope == "fragment":
            registers = -(-size // (self.warps * WARP_SIZE))
            if self.draws.chance(0.3):
                layout, registers = self.draw_layout(shape) or (None, registers)
            needed = registers * max(element.size, 4)
            if registers > _MOST_REGISTERS or self._register_bytes + needed > _REGISTER_BYTES:
                return None
            # One that does not fit a use goes through shared memory.
            if size * element.size > _SHARED_BYTES:
                return None
            self._register_bytes += needed
            if layout:
                self.reach("feature", "fragment's layout")
        elif scope == "shared" and self._shared_bytes + size * element.size <= _SHARED_BYTES:
            self._shared_bytes += size * element.size
        else:
            return None
        buffer = buffers.allocate(self.program, scope, element, shape, layout)
        self._region.allocated.append(buffer)
        return buffer

    def draw_layout(self, shape):
        return self.draws.layout(shape, self.warps, _MOST_REGISTERS)

    def _add_argument(self, shape, element, styles, static=()):
        draws = self.draws
        leading = [self.runs] if self._region.run else []
        shape = (*leading, *shape)
        extents = list(shape)
        if draws.chance(0.2):
            for dim in range(len(shape)):
                is_free = dim - len(leading) not in static
                is_free = is_free and self._can_be_dynamic("global", shape, dim)
                if is_free and self.feature("dynamic extent", 0.6):
                    extents[dim] = None
        buffer = Buffer(self.program.name("global"), "global", element, shape, tuple(extents))

        is_strided = self.feature("strided argument", 0.15)
        order = list(range(len(shape)))
        strides, reach = [0] * len(shape), 1
        for dim in draws.shuffled(order) if is_strided and draws.chance(0.4) else order[::-1]:
            strides[dim] = reach + (draws.choice([0, 0, 1, 4]) if is_strided else 0)
            reach = strides[dim] * shape[dim]
        if is_strided:
            buffer.strides = tuple(None if draws.chance(0.3) else each for each in strides)

        misalignment, declaration = 0, buffer.type
        if self.feature("misaligned argument", 0.12):
            misalignment = draws.randint(1, 3)
            # Otherwise the call finds out, and compiles the program again.
            if draws.chance(0.9):
                declaration += f" {{tile.align = {math.gcd(16, misalignment * element.size)}}}"
        argument = Argument(draws.values(shape, element, styles), tuple(strides), misalignment)
        self.program.add_parameter(buffer, declaration, argument)
        return buffer

    def _get_origin(self, argument):
        """At times, the indices with which a copy can take this run's part of an argument."""
        if self.draws.chance(0.7 if self._region.run else 0.2):
            return [self._region.run or 0] + [0] * (argument.rank - 1)
        return None

    def _get_own_part(self, argument):
        if not self._region.run:
            return argument
        pairs = zip(argument.extents[1:], argument.shape[1:], strict=True)
        extents = [1, *(static or self.program.runtime(extent) for static, extent in pairs)]
        offsets = [self._region.run] + [0] * (argument.rank - 1)
        return buffers.view(self.program, argument, offsets, extents, drops_first=True)

    def keep(self, buffer):
        """Lets later steps read a buffer again."""
        if all(buffer.shape) and buffer not in self._region.live:
            self._region.live.insert(0, buffer)

    def wrote(self, written, *, is_exact=True, is_repeatable=True):
        """Takes note of a step's results."""
        region = self._region
        for buffer in written:
            root = buffer.root
            region.live = [
                each for each in region.live if each.root != root or (is_exact and each != buffer)
            ]
            if is_exact and all(buffer.shape):
                region.live.append(buffer)
            if not is_repeatable:
                self.unrepeatable.add(root)
            if root.scope != "global" and root not in self._unpublished:
                self._unpublished.append(root)
        if self.draws.chance(0.4):
            self.publish_all()

    def publish_all(self):
        """Copies out each buffer of this region that has changed."""
        for root in [each for each in self._unpublished if each in self._region.allocated]:
            self._unpublished.remove(root)
            argument = self._add_argument(root.shape, root.element, ["all bits"])
            if root in self.unrepeatable:
                self.unrepeatable.add(argument)
            if origin := self._get_origin(argument):
                buffers.copy(self.program, root, argument, dest_origin=origin)
            else:
                buffers.copy(self.program, root, self._get_own_part(argument))


class WarpgroupScene(Scene):
    """Its arguments are mostly plain enough for TMA."""

    def _draw_launch(self):
        self._is_plain = self.draws.chance(0.7)
        return super()._draw_launch()[0], self.draws.choice([128, 256])

    def feature(self, name, probability):
        is_odd = name in ("dynamic extent", "strided argument", "misaligned argument")
        return not (self._is_plain and is_odd) and super().feature(name, probability)

    def _get_origin(self, argument):
        if self._is_plain:
            return [self._region.run or 0] + [0] * (argument.rank - 1)
        return super()._get_origin(argument)

    def make_tiled(self, shape, element, styles):
        if self._is_plain:
            return self.make_common(shape, element, styles)
        return super().make_tiled(shape, element, styles)


class WholeTensorScene(Scene):
    """Outside any launch, where every buffer is an argument or a slice of one."""

    def _draw_launch(self):
        return [], 1

    def _draw_tile_size(self):
        """Blocks share only a long reduction."""
        return self.draws.choice([300, 3000, 3000, 40_000, 40_000])

    def allocate(self, scope, shape, element):
        return None

    def _reshape(self, buffer, shape):
        return None

    def _make_reshaped(self, scope, shape, element, styles):
        return None
