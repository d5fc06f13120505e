"""Finds the dimensions along which a formula can run on each shard alone.

The formula is traced on the whole arrays, and its dimensions that must be equal share an extent.
"""

from collections.abc import Sequence
from typing import TypeAlias

from tilefold.formula._graph import Kind, Reduction
from tilefold.torch._recording import Recording, Step

#: The extent of each dimension of an array, or None where it has no single one.
Extents: TypeAlias = Sequence[int | None]


def get_extents(step: Step) -> Extents:
    return [dim[0] if len(dim) == 1 else None for dim in step.dims]


def _list_all(step: Step) -> list[int]:
    return [extent for dim in step.dims for extent in dim]


def _list_crossed(step: Step, steps: Sequence[Step]) -> list[int]:
    """Return the extents along which a step reads other elements than its own, or knows where."""
    kind, own = Kind[step.kind], _list_all(step)
    operands = [steps[at] for at in step.operands]
    crossed = [x for each in operands for x in _list_all(each) if x not in own]
    crossed += [x for x in own if own.count(x) > 1]
    if kind is Kind.GATHER:
        source, *indices = operands
        operands = [source]
        for at, (dim, index) in enumerate(zip(source.dims, indices, strict=True)):
            is_position = index.kind == Kind.POSITION.name and index.dims[0] == dim
            if not (is_position and len(index.dims) == len(step.dims) - at):
                crossed += dim
                operands.append(index)
    crossed += [x for each in operands if each.kind == Kind.POSITION.name for x in _list_all(each)]
    if kind is Kind.REDUCTION:
        crossed += [x for at in Reduction(*step.detail).dims for x in operands[0].dims[at]]
    if kind is Kind.LOCATE:
        crossed += own
    if kind is Kind.SCALAR:
        crossed += step.detail[1]
    return crossed


def find_parallel_extents(recording: Recording) -> set[int]:
    """Return those along which the formula of a shard is the shard of the formula."""
    steps, results = recording.steps, [recording.steps[at] for at in recording.results]
    crossed = {x for step in steps for x in _list_crossed(step, steps)}
    crossed |= {x for pair in recording.counts for x in pair} | set(recording.static)
    for result in results:
        is_position = result.kind == Kind.POSITION.name
        crossed |= {x for dim in result.dims if len(dim) > 1 or is_position for x in dim}
    return set(range(len(recording.extents))) - crossed
