"""The step that every op shares: reduce a shard to a state, and gather the states of all ranks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._library.effects import EffectType
from torch.distributed.distributed_c10d import _resolve_process_group

from tilefold._torch import is_traced
from tilefold.distributed._messages import pack_copies, prepare_packer, prepare_parts
from tilefold.distributed._ranks import Ranks, Request
from tilefold.distributed._states import States
from tilefold.ops._dispatch import find_call
from tilefold.torch._library import LIBRARY, define

_GATHER = define(
    "gather_states(Tensor[] parts, str groups, str text, SymInt[] shape, SymInt length, "
    "SymInt least, SymInt[] lengths) -> Tensor[]"
)


class Exchange(NamedTuple):
    """One call's collective."""

    ranks: Ranks
    request: Request

    def gather(self, summarize: Any, *arrays: Any) -> States:
        """`summarize` is a formula that gives a state's parts, as a method of an `Operation`."""
        ranks, request, x = *self, arrays[0]
        options = summarize.__func__, summarize.__self__
        if is_traced(x):
            parts = find_call(prepare_parts, x, arrays[1:], *options)(*arrays)
            seals, lengths, *parts = _GATHER(parts, ranks.names, *request[:-1])
            return States(seals, lengths, parts)

        header = request.seal, request.length
        with ranks.refusing(x):
            if torch._C._len_torch_dispatch_stack():
                # A mode must see the formula as an operator, which allocates its results.
                parts = find_call(prepare_parts, x, arrays[1:], *options)(*arrays)
                packer = pack_copies(parts, *header)
            else:
                packer = find_call(prepare_packer, x, arrays[1:], *options, *header)(*arrays)
        seals, lengths, *parts = packer.layout.split(ranks.gather(request, packer, x))
        return States(seals, lengths, parts)

    def for_backward(self) -> "Exchange":
        text, shape, length, *_ = self.request
        return Exchange(self.ranks, Request(f"the backward pass of {text}", shape, length))


def _find_ranks(names: str) -> Ranks:
    return Ranks([_resolve_process_group(name) for name in names.split(",") if name])


def _gather_in_graph(parts: Sequence[Any], groups: str, *fields: Any) -> list[Any]:
    request = Request._make([*(tuple(x) if isinstance(x, list) else x for x in fields), None])
    packer = pack_copies(parts, request.seal, request.length)
    views = packer.layout.split(_find_ranks(groups).gather(request, packer, parts[0]))
    # An operator's results must not share their storage.
    return [each.clone(memory_format=torch.contiguous_format) for each in views]


def _make_fake_states(parts: Sequence[Any], groups: str, *_: Any) -> list[Any]:
    count = _find_ranks(groups).size
    header = [parts[0].new_empty(count, dtype=torch.int64) for _ in range(2)]
    return [*header, *(each.new_empty(count, *each.shape) for each in parts)]


LIBRARY.impl("gather_states", _gather_in_graph, "CompositeExplicitAutograd")
torch.library.register_fake(_GATHER, _make_fake_states, lib=LIBRARY)
# A rank that has no use for the states must still send its own, and in the order of the others.
LIBRARY._register_effectful_op("tilefold::gather_states", EffectType.ORDERED)
