"""The nodes that a trace records. Each is one op of the program."""

import enum
from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

from tilefold._torch import is_symbolic
from tilefold.formula._extents import Dim, Extent, broadcast_dims, get_size
from tilefold.formula._trace import get_trace
from tilefold.language._dtypes import DType, convert_number, int64


class Kind(enum.Enum):
    """What a node does. The comments tell what its `detail` is."""

    ARGUMENT = enum.auto()
    #: A number that is compiled in, and one that each call passes: the number.
    LITERAL = enum.auto()
    SCALAR = enum.auto()
    #: The position along the first dimension. The others have extent 1.
    POSITION = enum.auto()
    #: An op of arith or math on operands that broadcast: its name. `CAST` changes the type.
    MAP = enum.auto()
    CAST = enum.auto()
    BROADCAST = enum.auto()
    #: Elements of the first operand, at an index from each other one.
    GATHER = enum.auto()
    #: The source's dimension for each of the result's.
    PERMUTE = enum.auto()
    #: A start and a step for each dimension.
    SLICE = enum.auto()
    #: A reshape that only merges dimensions, or only splits them.
    RESHAPE = enum.auto()
    #: An op along dimensions: its `Reduction`. It is read through `RESULT`s, each with its number.
    REDUCTION = enum.auto()
    RESULT = enum.auto()
    #: A `tile.dot`: each row of the first operand times each of the second.
    DOT = enum.auto()
    #: A result of `tile.locate`, on the offsets that are its operand: that result's number.
    LOCATE = enum.auto()
    #: The first operand, with an assertion of the second: its message.
    CHECKED = enum.auto()

    # No program holds these.

    #: The first operand, whose gradient goes to the others instead: a rule's name and its options.
    RULE = enum.auto()
    #: Zeros, to which the first operand is added at an index from each other one: whether those
    #: are known to be distinct.
    SCATTER = enum.auto()


class Reduction(NamedTuple):
    """Its operands are its sources, and then any offsets or a cut-off's target."""

    #: The dialect's: "fold", "prefix", "segment", "select" or "cutoff".
    op: str
    kind: str
    dims: tuple[int, ...]
    #: Of the results that are wanted.
    dtypes: tuple[str, ...]
    keywords: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    sources: int = 1
    #: Unless the dialect has the kind, what follows the name of its `tile.reducer`.
    reducer: str = ""

    @property
    def is_scan(self) -> bool:
        return self.op == "prefix"


class Node:
    """An array, in the type that the kernel holds it in."""

    __slots__ = ("detail", "dims", "dtype", "kind", "location", "operands", "shape")

    def __init__(
        self,
        kind: Kind,
        dtype: DType,
        dims: Iterable[Dim] = (),
        operands: Sequence["Node"] = (),
        detail: Any = None,
    ) -> None:
        self.kind, self.dtype, self.operands, self.detail = kind, dtype, tuple(operands), detail
        self.dims = tuple(dims)
        self.shape = tuple(map(get_size, self.dims))
        self.location = get_trace().locate()

    def copy(self) -> "Node":
        twin = Node(self.kind, self.dtype, self.dims, self.operands, self.detail)
        twin.location = self.location
        return twin


def make_literal(number: float, dtype: DType) -> Node:
    return Node(Kind.LITERAL, dtype, detail=convert_number(number, dtype))


def make_scalar(number: float, dtype: DType) -> Node:
    """A number whose value does not change the kernel."""
    return Node(
        Kind.SCALAR, dtype, detail=number if is_symbolic(number) else convert_number(number, dtype)
    )


def with_rule(value: Node, rule: tuple[Any, ...], *inputs: Node) -> Node:
    """Give a value the gradient of a named rule, where that of its own arithmetic would not do."""
    if not (get_trace().is_differentiable and value.dtype.is_float):
        return value
    return Node(Kind.RULE, value.dtype, value.dims, (value, *inputs), rule)


def stop_gradient(value: Node) -> Node:
    return with_rule(value, ("stop",))


def with_zero_gradient(value: Node, *inputs: Node) -> Node:
    """Unlike `stop_gradient`, this gives the inputs a gradient, of zeros."""
    return with_rule(value, ("zero",), *inputs)


def check(value: Node, holds: Node, message: str) -> Node:
    """`holds` broadcasts to the value's shape."""
    return Node(Kind.CHECKED, value.dtype, value.dims, (value, holds), message)


def make_map(op: str, *operands: Node, dtype: DType | None = None) -> Node:
    dims = broadcast_dims([each.dims for each in operands])
    return Node(Kind.MAP, dtype or operands[-1].dtype, dims, operands, op)


def broadcast(source: Node, dims: Iterable[Dim]) -> Node:
    return Node(Kind.BROADCAST, source.dtype, dims, (source,))


def make_positions(dims: Sequence[Dim], axis: int) -> Node:
    """The positions along one of `dims`, in a shape that broadcasts against them."""
    own = [dims[axis], *[()] * (len(dims) - axis - 1)]
    return Node(Kind.POSITION, int64, own)


def list_all_extents(nodes: Iterable[Node]) -> list[Extent]:
    return [extent for node in nodes for dim in node.dims for extent in dim]


def sort_nodes(results: Sequence[Node], given: Container[Node] = ()) -> list[Node]:
    """Return what the results need, operands first, down to the nodes that are given."""
    # A formula may be too deep for recursion.
    order: dict[Node, None] = {}
    pending = list(reversed(results))
    while pending:
        operands = () if pending[-1] in given else pending[-1].operands
        if missing := [each for each in operands if each not in order]:
            pending += reversed(missing)
        else:
            order[pending.pop()] = None
    return list(order)
