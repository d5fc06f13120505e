"""Runs an op across dimensions of a mesh, and keeps its replicas from counting twice."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch.distributed.tensor import DTensor

from tilefold.distributed._operation import Operation, Tensors, run
from tilefold.distributed._ranks import Ranks


def find_mesh(name: str, arrays: Sequence[Any]) -> Any:
    mesh, *others = (each.device_mesh for each in arrays if isinstance(each, DTensor))
    for other in others:
        if other != mesh:
            raise ValueError(f"{name}: expected DTensors on one mesh, found {mesh} and {other}")
    if mesh.get_coordinate() is None:
        raise ValueError(f"{name}: this rank is not part of {mesh}")
    return mesh


def get_ranks(mesh: Any, along: Sequence[int]) -> Ranks:
    return Ranks([mesh.get_group(at) for at in along])


def run_along(
    mesh: Any,
    along: Sequence[int],
    x: Any,
    prepare: Callable[[], tuple[Operation, Tensors]],
    shard_lengths: Sequence[int] | None = None,
) -> Tensors:
    ranks = get_ranks(mesh, along)

    def check_and_prepare() -> tuple[Operation, Tensors]:
        if [each.rank() for each in ranks.groups] != [mesh.get_coordinate()[at] for at in along]:
            raise ValueError(f"expected a mesh whose ranks rise along each dimension, found {mesh}")
        return prepare()

    results = run(ranks, x, check_and_prepare, shard_lengths)
    return results if isinstance(results, tuple) else [results]


class _ZeroValue(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, x: Any) -> Any:
        return torch.zeros_like(x)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient


def _is_first(mesh: Any, along: Iterable[int]) -> bool:
    return not any(mesh.get_coordinate()[at] for at in along)


def count_once(x: Any, mesh: Any, along: Iterable[int]) -> Any:
    """Only the first replica adds its value to a sum, but each gets the gradient."""
    return x if _is_first(mesh, along) else _ZeroValue.apply(x)


def share_gradient(x: Any, mesh: Any, along: Iterable[int]) -> Any:
    """Each replica keeps its value, but only the first passes on the gradient."""
    if not x.requires_grad or _is_first(mesh, along):
        return x
    return torch.where(x.new_zeros((), dtype=torch.bool), x, x.detach())
