"""Buffers, their slices, and the ops that move their elements."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from .elements import Element
from .program import Value, join
from .reference import Bounds

_SPACES = {"shared": "workgroup", "private": "private"}


@dataclass(eq=False)
class Buffer:
    name: str
    scope: str
    element: Element
    #: The extents at run time; None for one that changes as the program runs.
    shape: tuple
    #: As the type has them, where None is dynamic. So too for the strides and the offset.
    extents: tuple
    #: None for a fragment, and for a memref with the default layout.
    strides: tuple | None = None
    offset: int | None = 0
    layout: str | None = None
    parent: "Buffer | None" = field(default=None, repr=False)

    def __str__(self):
        return self.name

    @property
    def root(self):
        return self.parent.root if self.parent else self

    @property
    def rank(self):
        return len(self.shape)

    @property
    def type(self):
        parts = ["".join(f"{_spell(extent)}x" for extent in self.extents) + self.element.name]
        if self.scope == "fragment":
            return f"!tile.fragment<{join(filter(None, [*parts, self.layout]))}>"
        if self.strides is not None:
            offset = "" if self.offset == 0 else f", offset: {_spell(self.offset)}"
            parts.append(f"strided<[{join(map(_spell, self.strides))}]{offset}>")
        if self.scope != "global":
            parts.append(f"#gpu.address_space<{_SPACES[self.scope]}>")
        return f"memref<{join(parts)}>"

    def get_strides(self):
        return self.strides or [_multiply(*self.extents[dim + 1 :]) for dim in range(self.rank)]


def types(buffers):
    return join(each.type for each in buffers)


def _spell(number):
    return "?" if number is None else str(number)


def _multiply(*factors):
    if 0 in factors:
        return 0
    return None if None in factors else math.prod(factors)


def _get_static(index):
    return None if isinstance(index, Value) else index


def _get_known(index):
    return index.known if isinstance(index, Value) else index


def allocate(program, scope, element, shape, layout=None):
    shape = tuple(shape)
    buffer = Buffer(program.name(scope), scope, element, shape, shape, layout=layout)
    held = (program.threads, *shape) if scope == "private" else shape

    def action(machine):
        machine[buffer] = Bounds.exactly(np.zeros(held, element.dtype))

    program.emit(f"{buffer} = tile.alloc : {buffer.type}", action)
    return buffer


def view(program, buffer, offsets, extents, steps=None, *, drops_first=False):
    """A slice. With `drops_first`, it loses the first dimension of a memref."""
    steps = steps or [1] * buffer.rank
    part = replace(
        buffer,
        name=program.name("part"),
        shape=tuple(map(_get_known, extents))[drops_first:],
        extents=tuple(map(_get_static, extents))[drops_first:],
        layout=None,
        parent=buffer,
    )
    text = f"{buffer}[{join(offsets)}] [{join(extents)}]"
    if buffer.scope == "fragment":
        text = f"tile.view {text}"
    else:
        text = f"memref.subview {text} [{join(steps)}]"
        strides = buffer.get_strides()
        terms = [buffer.offset, *map(_multiply, map(_get_static, offsets), strides)]
        part.offset = None if None in terms else sum(terms)
        part.strides = tuple(map(_multiply, strides, steps))[drops_first:]

    def action(machine):
        key = [
            slice(machine[offset], machine[offset] + machine[extent] * step, step)
            for offset, extent, step in zip(offsets, extents, steps, strict=True)
        ]
        sliced = machine[buffer][tuple(key)]
        machine[part] = sliced[0] if drops_first else sliced

    program.emit(f"{part} = {text} : {buffer.type} to {part.type}", action)
    return part


def reshape(program, buffer, shape):
    shape = tuple(shape)
    name = program.name("reshaped")
    result = replace(buffer, name=name, shape=shape, extents=shape, layout=None, parent=buffer)

    def action(machine):
        machine[result] = machine[buffer].map(lambda array: array.reshape(shape))

    program.emit(f"{result} = tile.reshape {buffer} : {buffer.type} to {result.type}", action)
    return result


def _place_tile(machine, buffer, origin, shape):
    """The part of the buffer that a tile covers, and the key to that part of the tile."""
    bounds = machine[buffer]
    origin = [int(machine[each]) for each in origin or [0] * buffer.rank]
    leading = buffer.rank - len(shape)
    bounds = bounds[(*origin[:leading], ...)]
    in_buffer, in_tile = [], []
    for start, extent, room in zip(origin[leading:], shape, bounds.shape, strict=True):
        first = max(start, 0)
        last = max(first, min(start + extent, room))
        in_buffer.append(slice(first, last))
        in_tile.append(slice(first - start, last - start))
    return bounds[tuple(in_buffer)], tuple(in_tile)


def copy(program, source, dest, source_origin=None, dest_origin=None, shape=None, pad=None):
    def action(machine):
        extents = shape or machine[source if dest_origin else dest].shape
        padding = machine[pad] if pad else np.zeros(())
        tile = Bounds.exactly(np.full(extents, padding.astype(source.element.dtype)))
        part, key = _place_tile(machine, source, source_origin, extents)
        tile[key] = part
        part, key = _place_tile(machine, dest, dest_origin, extents)
        part[...] = tile[key].converted(dest.element)

    def spell(buffer, origin):
        return f"{buffer}[{program.operands(origin)}]" if origin else str(buffer)

    text = f"tile.copy {spell(source, source_origin)} to {spell(dest, dest_origin)}"
    text += f" shape [{join(shape)}]" if shape else ""
    text += f" pad {pad}" if pad else ""
    program.emit(f"{text} : {types([source, dest])}", action)


def fill(program, buffer, value):
    def action(machine):
        machine[buffer][...] = Bounds.exactly(machine[value].astype(buffer.element.dtype))

    program.emit(f"tile.fill {buffer} with {value} : {buffer.type}", action)


def locate(machine, buffer, indices, *values):
    """For each iteration or thread: whether it runs and hits the buffer, its key, its values."""
    key = [machine[index] for index in indices]
    if buffer.scope == "private":
        key.insert(0, np.arange(len(machine[buffer].low)))
    hits = machine.mask
    for index, extent in zip(key, machine[buffer].shape, strict=True):
        hits = hits & (index >= 0) & (index < extent)
    hits, *rest = np.broadcast_arrays(hits, *key, *(machine[value] for value in values))
    rest = [each[hits] for each in rest]
    return hits, tuple(rest[: len(key)]), rest[len(key) :]


def load(program, buffer, indices, pad=None):
    value = Value(program.name("v"), buffer.element.signless)

    def action(machine):
        hits, key, _ = locate(machine, buffer, indices)
        machine[value] = np.full(hits.shape, machine[pad] if pad else 0, value.element.dtype)
        machine[value][hits] = machine[buffer][key].get_exact()

    text = f"tile.load {buffer}[{program.operands(indices)}]" + (f" pad {pad}" if pad else "")
    program.emit(f"{value} = {text} : {buffer.type}", action)
    return value


def store(program, value, buffer, indices):
    def action(machine):
        _, key, (values,) = locate(machine, buffer, indices, value)
        machine[buffer][key] = Bounds.exactly(values.astype(buffer.element.dtype))

    text = f"tile.store {value}, {buffer}[{program.operands(indices)}]"
    program.emit(f"{text} : {buffer.type}", action)
