"""Reductions that are written as loops, across a warp, or with atomics."""

import numpy as np

from .buffers import locate, types
from .draws import WARP_SIZE
from .program import Value, join
from .reductions import spell_options
from .reference import Bounds

ATOMICS = {
    "add": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


class Accumulation:
    """The reference notes what each iteration adds, and reduces it all when the nest has ended."""

    def __init__(self, program, reducer, accumulators):
        self._program, self._reducer, self._accumulators = program, reducer, accumulators
        self._terms = []

    def add(self, values, at, indices, ivs):
        """`ivs` are those of the loops around it, outermost first."""
        program, reducer, first = self._program, self._reducer, self._accumulators[0]

        def action(machine):
            _, key, columns = locate(machine, first, indices, at or 0, *values, *ivs)
            self._terms.append([np.ravel_multi_index(key, machine[first].shape), *columns])

        position = f" at {at}" if at else ""
        target = f"{join(self._accumulators)}[{program.operands(indices)}]"
        text = f"tile.accumulate {reducer.name} {join(values)}{position} into {target}"
        element_types = f"{join(reducer.sources)}, {types(self._accumulators)}"
        program.emit(f"{text}{spell_options(reducer)} : {element_types}", action)

    def end(self):
        self._program.emit(None, self._reduce)

    def _reduce(self, machine):
        reducer = self._reducer
        terms, self._terms = self._terms, []
        if not any(len(each[0]) for each in terms):
            return
        outputs, positions, *columns = map(np.concatenate, zip(*terms, strict=True))
        values, ivs = columns[: len(reducer.sources)], columns[len(reducer.sources) :]
        order = np.lexsort([*ivs[::-1], outputs])
        reached, starts, rows, counts = np.unique(
            outputs[order], return_index=True, return_inverse=True, return_counts=True
        )

        def to_rows(column, dtype):
            """What follows a row's last term is in no prefix that is used."""
            table = np.zeros((len(reached), counts.max()), dtype)
            table[rows, np.arange(len(order)) - starts[rows]] = column[order]
            return table

        key = np.unravel_index(reached, machine[self._accumulators[0]].shape)
        start = [machine[buffer][key].get_exact() for buffer in self._accumulators]
        sources = [to_rows(x, to.dtype) for x, to in zip(values, reducer.sources, strict=True)]
        prefixes = reducer.accumulate(sources, to_rows(positions, np.int64), start)
        state = reducer.get_state(*(each[np.arange(len(counts)), counts] for each in prefixes))
        for buffer, part in zip(self._accumulators, state, strict=True):
            machine[buffer][key] = part.converted(buffer.element)


def warp_reduce(program, reducer, value):
    (element,) = reducer.sources

    def compute(values):
        values = np.broadcast_to(values, program.threads).astype(element.dtype)
        warps = np.arange(program.threads) // WARP_SIZE
        rows = np.zeros((warps[-1] + 1, WARP_SIZE), element.dtype)
        rows.reshape(-1)[: len(values)] = values
        prefixes = reducer.accumulate([rows], None, None)
        (results,) = reducer.finish(*(each[warps, np.bincount(warps)[warps]] for each in prefixes))
        return results.get_exact().astype(value.element.dtype)

    text = f"tile.warp_reduce {reducer.name} {value}{spell_options(reducer)} : {element}"
    return program.define(text, value.element, compute, value)


def atomic(program, kind, value, buffer, indices):
    """The result is right only if no two iterations meet at one element."""
    old = Value(program.name("v"), value.element)

    def action(machine):
        hits, key, (values,) = locate(machine, buffer, indices, value)
        memory = machine[buffer].get_exact().copy()
        machine[old] = np.zeros(hits.shape, value.element.dtype)
        machine[old][hits] = memory[key]
        ATOMICS[kind].at(memory, key, values.astype(memory.dtype))
        machine[buffer][...] = Bounds.exactly(memory)

    text = f"tile.atomic {kind} {value}, {buffer}[{program.operands(indices)}] : {buffer.type}"
    program.emit(f"{old} = {text}", action)
    return old
