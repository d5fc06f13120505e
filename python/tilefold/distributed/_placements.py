"""Decides how the arguments and the results of a call lie on a mesh."""

import math
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import torch
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor.placement_types import _StridedShard

from tilefold.distributed._parallel import Extents


def is_sharded(placement: Any) -> bool:
    return isinstance(placement, Shard | _StridedShard)


def split_evenly(size: int, counts: Sequence[int]) -> list[int]:
    """Return the length of each rank's shard, as `Shard` cuts by one count after another."""
    lengths = [size]
    for count in counts:
        chunks = [(length, -(-length // count)) for length in lengths]
        lengths = [max(min(n - at * step, step), 0) for n, step in chunks for at in range(count)]
    return lengths


class _Cut(NamedTuple):
    extent: int
    #: That of the argument which chose it.
    placement: Any

    def move(self, dim: int) -> Any:
        if isinstance(self.placement, _StridedShard):
            return _StridedShard(dim, split_factor=self.placement.split_factor)
        return Shard(dim)


class Cuts(NamedTuple):
    """For each dimension of a mesh, the extent that it shards, if any."""

    mesh: Any
    cuts: list[_Cut | None]

    @staticmethod
    def choose(
        name: str,
        arrays: Sequence[Any],
        extents: Sequence[Extents],
        parallel: Container[int],
        row: Extents,
    ) -> "Cuts":
        """The largest argument that is sharded decides. A cut of the `row` takes a collective."""
        pairs = sorted(zip(arrays, extents, strict=True), key=lambda pair: -pair[0].numel())
        mesh, largest = arrays[0].device_mesh, pairs[0][0].numel()

        def choose(at: int) -> _Cut | None:
            for x, own in pairs:
                if not is_sharded(placement := x.placements[at]):
                    continue
                extent, is_largest = own[placement.dim], x.numel() == largest
                is_long = x.shape[placement.dim] > 1
                can_merge = is_largest and is_long
                if extent is not None and (can_merge if extent in row else extent in parallel):
                    return _Cut(extent, placement)
                # It costs little to gather a smaller argument, or one that a single rank holds.
                if is_largest and is_long and largest and mesh.size(at) > 1:
                    raise ValueError(
                        f"{name}: it cannot run on shards of dim {placement.dim} of a DTensor of "
                        f"shape {tuple(x.shape)}, since it combines, moves or counts elements "
                        "along that; redistribute the DTensor first"
                    )
            return None

        return Cuts(mesh, [choose(at) for at in range(mesh.ndim)])

    def _list_shared(self) -> list[tuple[int, _Cut]]:
        return [(at, cut) for at, cut in enumerate(self.cuts) if cut and self.mesh.size(at) > 1]

    def get_extents(self) -> frozenset[int]:
        """Those that several ranks share."""
        return frozenset(cut.extent for _, cut in self._list_shared())

    def list_cutting(self, extents: Container[int | None]) -> list[int]:
        """Return the dimensions of the mesh that share these extents among several ranks."""
        return [at for at, cut in self._list_shared() if cut.extent in extents]

    def _is_in_order(self, extents: Extents) -> bool:
        return all(
            type(x.placement) is Shard for _, x in self._list_shared() if x.extent in extents
        )

    def check_order(self, name: str, row: Extents) -> None:
        if not self._is_in_order(row):
            raise ValueError(
                f"{name}: the shards of a row are strided, and not in the order of their ranks; "
                "redistribute the DTensor first"
            )

    def find_range(self, extent: int | None, size: int) -> tuple[int, int]:
        """Return the start and the length of this rank's shard."""
        mesh, along, rank = self.mesh, self.list_cutting([extent]), 0
        for at in along:
            rank = rank * mesh.size(at) + mesh.get_coordinate()[at]
        lengths = split_evenly(size, [mesh.size(at) for at in along])
        return sum(lengths[:rank]), lengths[rank]

    def _place(self, extents: Extents) -> list[Any]:
        return [
            cut.move(extents.index(cut.extent)) if cut and cut.extent in extents else Replicate()
            for cut in self.cuts
        ]

    def take_shards(self, arrays: Sequence[Any], extents: Sequence[Extents]) -> list[Any]:
        rank = max(each.ndim for each in arrays)
        pairs = zip(arrays, extents, strict=True)
        return [self._take_shard(x, own, is_weight=x.ndim < rank) for x, own in pairs]

    def _take_shard(self, x: Any, extents: Extents, *, is_weight: bool) -> Any:
        """Its gradient is partial where ranks use the same elements for different results."""
        placements, ranges = self._place(extents), {}
        # Redistributing a weight would gather its gradient. A view of the whole leaves it partial.
        for dim, extent in enumerate(extents if is_weight else ()):
            along = self.list_cutting([extent])
            is_whole = all(x.placements[at].is_replicate() for at in along)
            if along and is_whole and self._is_in_order([extent]):
                ranges[dim] = self.find_range(extent, x.shape[dim])
                placements = [Replicate() if at in along else p for at, p in enumerate(placements)]
        if tuple(placements) != x.placements:
            x = x.redistribute(placements=placements)
        pairs = zip(placements, self.cuts, strict=True)
        of_gradient = tuple(Partial() if cut and p.is_replicate() else p for p, cut in pairs)
        shard = x.to_local(grad_placements=of_gradient)
        for dim, (start, length) in ranges.items():
            shard = shard.narrow(dim, start, length)
        return shard

    def join(self, shard: Any, extents: Extents, shape: Sequence[int]) -> Any:
        strides = tuple(math.prod(max(n, 1) for n in shape[at + 1 :]) for at in range(len(shape)))
        placements = self._place(extents)
        return DTensor.from_local(
            shard, self.mesh, placements, shape=torch.Size(shape), stride=strides
        )
