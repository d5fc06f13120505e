"""`global_norm`, whose state is the sum of the squares of all of a rank's shards."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from tilefold._torch import call_in_graph, is_dynamo_tracing
from tilefold.distributed._operation import Operation, Tensors, read_shard, run
from tilefold.distributed._ranks import Ranks
from tilefold.distributed._reductions import Fold
from tilefold.ops._dispatch import Array, op
from tilefold.ops._kinds import take_root
from tilefold.ops._reductions import _add_squares

_NAME = "global_norm"


@dataclasses.dataclass(frozen=True)
class _SumOfSquares(Fold):
    def describe(self) -> str:
        return _NAME


def add_squares(shards: Sequence[Any]) -> Any:
    total = 0.0
    for x in shards:
        total = _add_squares(x, total, False)
    return total


def prepare_total(total: Any) -> tuple[Operation, Tensors]:
    return _SumOfSquares("sum", (), str(total.dtype).removeprefix("torch."), False), [total]


@op
def finish_norm(total: Array) -> Array:
    return total.view_as(take_root(total.node))


def global_norm(arrays: Iterable[Any], *, group: Any = None) -> Any:
    """The square root of the sum of the squares of the arrays of all ranks.

    A rank may have any number of them, of any shapes.
    """
    is_several = isinstance(arrays, Iterable) and not hasattr(arrays, "shape")
    shards = list(arrays) if is_several else []
    if is_dynamo_tracing() and is_several:
        return call_in_graph(global_norm, shards, group=group)
    ranks, first = Ranks.of(group), next(iter(shards), arrays)

    def prepare() -> tuple[Operation, Tensors]:
        if not is_several:
            raise TypeError(f"{_NAME}: expected several arrays, found {type(arrays).__name__}")
        if not shards:
            return prepare_total(
                torch.zeros((), dtype=torch.float32, device=ranks.choose_device(None))
            )
        return prepare_total(add_squares([read_shard(_NAME, ranks, x) for x in shards]))

    return finish_norm(run(ranks, first, prepare))
