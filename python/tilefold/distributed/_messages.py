"""Packs a header and the parts of a state into the bytes that one collective carries."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from tilefold.formula import TracedArray
from tilefold.formula._graph import make_scalar
from tilefold.formula._libraries import ArrayType, get_item_bytes
from tilefold.formula._plan import Call, Plan, Result, as_list, make_plan
from tilefold.language._dtypes import int64

#: The words of a `Header`.
HEADER_BYTES = 32
_ALIGNMENT = 16


class Header(NamedTuple):
    """A rank that does not wait for the others sends only the first two."""

    #: A digest of the call and of any lengths that it took for granted, or else `WAITING`.
    seal: int
    #: The elements that the shard has in a row.
    length: int
    #: The digest of the call alone, and what the seal would be. Each is 0 where there is none.
    call: int = 0
    assumed: int = 0


#: The seal of a rank whose host reads the headers.
WAITING = -1


class Layout:
    """Where the parts lie in a message."""

    def __init__(self, parts: Sequence[Result]) -> None:
        self.size = HEADER_BYTES
        #: The type, the shape, the strides and the first element of each view.
        self._places: list[Any] = [(torch.int64, (), (), word) for word in range(2)]
        for shape, dtype in parts:
            strides = [math.prod(shape[at + 1 :]) for at in range(len(shape))]
            width = get_item_bytes(dtype)
            self._places.append((getattr(torch, dtype), shape, strides, self.size // width))
            self.size += math.ceil(math.prod(shape) * width / _ALIGNMENT) * _ALIGNMENT

    def split(self, messages: Any) -> list[Any]:
        """Return views of the seal, the length and each part. A dimension of ranks stays first."""
        typed = {dtype: messages.view(dtype) for dtype, *_ in self._places}
        ranks = messages.shape[:-1]
        return [
            typed[dtype].as_strided((*ranks, *shape), (*typed[dtype].stride()[:-1], *steps), start)
            for dtype, shape, steps, start in self._places
        ]


class Packer(NamedTuple):
    layout: Layout
    #: Writes the seal, the length and the parts into a message.
    write: Callable[[Any], None]


def write_header(message: Any, words: Sequence[int]) -> None:
    """Unlike a copy from the host, this neither waits nor ends the capture of a graph."""
    header = message[:HEADER_BYTES].view(torch.int64)
    for at, word in enumerate(words):
        header[at].fill_(word)


def pack_copies(parts: Sequence[Any], seal: int, length: int) -> Packer:
    layout = Layout([Result(tuple(x.shape), str(x.dtype).removeprefix("torch.")) for x in parts])

    def write(message: Any) -> None:
        write_header(message, (seal, length))
        for place, part in zip(layout.split(message)[2:], parts, strict=True):
            place.copy_(part)

    return Packer(layout, write)


def prepare_parts(types: list[ArrayType | None], formula: Any, operation: Any) -> Call:
    """The call takes every array, or None for one that is left out, and returns the parts."""
    given = list(filter(None, types))
    summarize = _bind(formula, operation, types)
    call = make_plan(operation.name, summarize, given, ["x"] * len(given)).bind()
    return lambda *arrays: as_list(call(*(x for x in arrays if x is not None)))


def prepare_packer(
    types: list[ArrayType | None], formula: Any, operation: Any, seal: int, length: int
) -> Call:
    """The same, but it returns a `Packer` whose kernels write straight into the message."""
    given = list(filter(None, types))
    summarize, names = _bind(formula, operation, types), ["x"] * len(given)

    def fill(arrays: list[TracedArray]) -> list[TracedArray]:
        return [*(TracedArray(make_scalar(n, int64)) for n in (seal, length)), *summarize(arrays)]

    results = Plan(operation.name, fill, given, names).results
    outs = [ArrayType(given[0].library, x.dtype, (), (), given[0].device) for x in results]
    outs = [out.make_dense(x.shape) for out, x in zip(outs, results, strict=True)]
    write, layout = Plan(operation.name, fill, given, names, outs).bind_outs(), Layout(results[2:])

    def call(*arrays: Any) -> Packer:
        present = [x for x in arrays if x is not None]
        return Packer(layout, lambda message: write(present, layout.split(message)))

    return call


def _bind(
    formula: Any, operation: Any, types: list[ArrayType | None]
) -> Callable[[list[TracedArray]], list[TracedArray]]:
    def summarize(arrays: list[TracedArray]) -> list[TracedArray]:
        supply = iter(arrays)
        return list(formula(operation, *(each and next(supply) for each in types)))

    return summarize
