"""`topk`. A shard's state is its own first `k` elements, and every rank gets the whole result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tilefold import ops
from tilefold.distributed._exchange import Exchange
from tilefold.distributed._operation import Operation, Tensors
from tilefold.distributed._states import States, as_scalar, get_ends, require, widened
from tilefold.formula import TracedArray
from tilefold.formula._extents import broadcast_dims, make_dim
from tilefold.formula._graph import Kind, Node, broadcast, make_literal, make_positions
from tilefold.language._dtypes import int64, widen
from tilefold.ops._checks import read_array, read_axis, read_flag, read_integer
from tilefold.ops._dispatch import Array, op
from tilefold.ops._manipulation import pick


@dataclass(frozen=True)
class TopK(Operation):
    k: int
    largest: bool

    def get_least_length(self) -> int:
        return self.k

    def forward(self, exchange: Exchange, x: Any) -> tuple[Tensors, Tensors]:
        values, positions, starts = self._merge(exchange.gather(self._summarize, x))
        # The gradient takes only the shape, so an element is enough to keep.
        model = x.new_empty(()).expand(x.shape)
        return [values, positions], [model, positions, starts[exchange.ranks.rank]]

    def _along(self, vector: Array, rank: int) -> Array:
        return vector.reshape([vector.size if at in self.dims else 1 for at in range(rank)])

    def _summarize(self, x: Array) -> list[Array]:
        """A short shard leaves any values in its spare slots."""
        (axis,), dtype = self.dims, widen(x.element_type)
        count = min(self.k, x.shape[axis])
        if not count:
            dims = [make_dim(self.k) if at == axis else d for at, d in enumerate(x.node.dims)]
            return [TracedArray(broadcast(make_literal(0, each), dims)) for each in (dtype, int64)]
        values, positions = ops.topk(x, count, axis, self.largest)
        if count < self.k:
            slots = self._along(ops.minimum(ops.arange(self.k), count - 1), x.ndim)
            values, positions = pick(values, axis, slots), pick(positions, axis, slots)
        return [widened(values), positions]

    def _fetch(self, part: Array, candidates: Array) -> Array:
        """Candidates count through the slots of the first rank, then those of the next."""
        dims = [() if at in self.dims else dim for at, dim in enumerate(part.node.dims[1:])]
        indices = [
            make_positions(dims, at) if d else make_literal(0, int64) for at, d in enumerate(dims)
        ]
        indices[self.dims[0]] = (candidates % self.k).node
        operands = part.node, (candidates // self.k).node, *indices
        shape = broadcast_dims([dims, candidates.node.dims])
        return TracedArray(Node(Kind.GATHER, part.node.dtype, shape, operands))

    @op
    def _merge(self, states: States) -> list[Array]:
        (axis,), (values, positions), rank = self.dims, states.parts, states.parts[0].ndim - 1
        lengths = States(states.seals, states.lengths, [states.lengths]).open()[0]
        starts = ops.cumsum(lengths, exclusive=True)
        if not self.k:
            return [values[0].astype(self.dtype), positions[0], starts]

        # Spare slots go last with the worst value, so that an element wins a tie with them.
        is_spare = (ops.arange(self.k) >= lengths[:, None]).reshape(-1)
        is_spare, order = (self._along(each, rank) for each in ops.sort(is_spare.astype("int32")))
        lowest, highest = get_ends(values.element_type)
        worst = lowest if self.largest else math.nan if values.element_type.is_float else highest
        candidates = ops.where(is_spare != 0, worst, self._fetch(values, order))
        best, places = ops.topk(candidates, self.k, axis, self.largest)
        chosen = pick(order, axis, places)
        message = "topk: the shards together have fewer than k elements"
        chosen = require(chosen, pick(is_spare, axis, places) == 0, message)
        placed = self._fetch(positions, chosen) + pick(
            self._along(starts, rank), axis, chosen // self.k
        )
        return [best.astype(self.dtype), placed, starts]

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        (axis,), (x, positions, start) = self.dims, saved
        gradient = x.new_zeros(x.shape)
        if x.shape[axis]:
            # Another rank's element adds 0, so the order of the additions changes no bit.
            own = self._find_own(gradients[0], positions, start, x.shape[axis])
            gradient.scatter_add_(axis, *own)
        return [gradient]

    @op
    def _find_own(self, g: Array, positions: Array, start: Array, length: int) -> list[Array]:
        is_own = (positions >= start) & (positions - start < as_scalar(length))
        return [ops.where(is_own, positions - start, 0), ops.where(is_own, g, 0)]


@op
def _read(x: Array, name: str, k: Any, dim: Any, largest: Any) -> tuple[Any, ...]:
    axis = read_axis(name, dim, read_array(name, "x", x).ndim)
    if (count := read_integer(name, "k", k)) < 0:
        raise ValueError(f"{name}: expected a k of 0 or more, found {count}")
    return name, (axis,), str(x.element_type), count, read_flag(name, "largest", largest)


def prepare_topk(name: str, x: Any, k: Any, dim: Any, largest: Any) -> tuple[Operation, Tensors]:
    return TopK(*_read(x, name, k, dim, largest)), [x]
