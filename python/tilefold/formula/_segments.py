"""Nodes for the segments that offsets cut one dimension into."""

from collections.abc import Sequence

from tilefold.formula._arithmetic import (
    add,
    bitwise_and,
    convert,
    greater_equal,
    less,
    select,
    subtract,
)
from tilefold.formula._extents import Dim, count_segments, get_size
from tilefold.formula._graph import (
    Kind,
    Node,
    broadcast,
    make_literal,
    make_scalar,
    with_rule,
    with_zero_gradient,
)
from tilefold.formula._views import gather, regroup
from tilefold.language._dtypes import boolean, int64


class Segments:
    """What it gives for each element broadcasts against `dims`."""

    def __init__(self, offsets: Node, dims: Sequence[Dim], axis: int) -> None:
        self.offsets, self.axis, self._dims = offsets, axis, tuple(dims)

    def _locate(self, result: int) -> Node:
        own = self._dims[self.axis]
        dtype = boolean if result else int64
        node = Node(Kind.LOCATE, dtype, [own], (self.offsets,), result)
        return regroup(node, [own if at == self.axis else () for at in range(len(self._dims))])

    def get_numbers(self) -> Node:
        """-1 before the first segment, and their count after the last."""
        return self._locate(0)

    def get_starts(self, *, reverse: bool) -> Node:
        return self._locate(2 if reverse else 1)

    def get_inside(self) -> Node:
        """Whether an element lies in any segment."""
        numbers, count = self.get_numbers(), make_scalar(self.offsets.shape[0], int64)
        last = subtract(count, make_literal(1, int64))
        return bitwise_and(greater_equal(numbers, make_literal(0, int64)), less(numbers, last))

    def get_lengths(self) -> Node:
        """Of each element's segment. One that lies in none gets any value."""
        numbers, wide = self.get_numbers(), convert(self.offsets, int64)
        begin, end = (
            Node(Kind.GATHER, int64, numbers.dims, (wide, each))
            for each in (numbers, add(numbers, make_literal(1, int64)))
        )
        return subtract(end, begin)

    def get_result_dims(self) -> list[Dim]:
        counted = count_segments(self.offsets.dims[0])
        return [counted if at == self.axis else dim for at, dim in enumerate(self._dims)]

    def spread(self, values: Node, where: Node | None = None) -> Node:
        """Give each element its segment's value. Any other gets 0, as it does unless `where`."""
        zero = make_literal(0, values.dtype)
        if not get_size(values.dims[self.axis]):
            return with_zero_gradient(broadcast(zero, self._dims), values)
        numbers, holds = self.get_numbers(), self.get_inside()
        if where is not None:
            holds = bitwise_and(holds, where)
            # Nothing is loaded from outside an array.
            numbers = select(where, numbers, make_literal(-1, int64))
        picked = gather(values, self.axis, numbers)
        return select(holds, with_rule(picked, ("spread", self.axis), values, self.offsets), zero)
