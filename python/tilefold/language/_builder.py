"""The state of one trace: where the next op goes, and which values it can see."""

import contextlib
from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from tilefold.language._diagnostics import Location, Locator, error
from tilefold.language._ir import Block, BlockKind, Op, Part, Value

if TYPE_CHECKING:
    from tilefold.language._signature import Signature

#: Printing recurses at each level, and the compiler's text may nest only twice as deep.
_MOST_NESTED = 128
_MOST_UNROLLED_TRIPS = 2**16


class Key:
    """Stands for what a node computes. Nodes that compute the same thing share one."""

    __slots__ = ("__weakref__",)


_KEYS: WeakValueDictionary[Hashable, Key] = WeakValueDictionary()


def intern(*description: Hashable) -> Key:
    return _KEYS.get(description) or _KEYS.setdefault(description, Key())


class Node:
    """Something that an op can take as an operand: a scalar or a buffer."""

    key: Key
    name: str | None = None

    def materialize(self, builder: "Builder") -> Value:
        """Emit the ops that compute it. Those that cannot be computed again end up here."""
        subject = f"'{self.name}'" if self.name else "this value"
        if builder.signature is None:
            raise error(f"a reducer cannot use {subject}, which is not one of its arguments")
        raise error(
            f"{subject} belongs to a loop, a branch or a kernel that this line is not in; "
            "to carry a value out of a loop or a branch, assign it to a T.alloc_var"
        )


class Builder:
    def __init__(self, signature: "Signature | None" = None) -> None:
        #: None while the functions of a reducer are traced.
        self.signature = signature
        self.root = self.block = Block("function")
        #: The `tile.reducer` ops that go before the function.
        self.reducers: list[Op] = []
        #: The loads that nothing can have made stale.
        self.loads: dict[Key, Any] = {}
        #: Each root buffer that was accessed, in order, and whether it was written.
        self.accesses: list[tuple[Node, bool]] = []
        self.effect_count = 0
        self._values: dict[Key, Value] = {}
        self._locator = Locator()
        self._unrolled_trips = 1

    def locate(self) -> Location:
        return self._locator.locate()

    def find(self, node: Node) -> Value | None:
        value = self._values.get(node.key)
        return value if value and value.block.is_open else None

    def use(self, node: Node) -> Value:
        value = self.find(node)
        if value is None:
            value = self._values[node.key] = node.materialize(self)
            value.name = value.name or node.name
        return value

    def define(self, node: Node, value: Value) -> Value:
        self._values[node.key] = value
        return value

    def resolve(self, *parts: Any) -> list[Part]:
        """Each of `parts` is a `Part`, or a `Node`, which is replaced by its value."""
        return [self.use(part) if isinstance(part, Node) else part for part in parts]

    def compute(self, *parts: Any, block: Block | None = None) -> Value:
        """Emit an op that has a result and no effect."""
        result = Value(block or self.block)
        result.block.ops.append(Op(self.resolve(*parts), self.locate(), (result,), is_pure=True))
        return result

    def perform(self, *parts: Any, result: Node | None = None) -> Op:
        """Emit an op that stays whether or not its result is used."""
        op = Op(self.resolve(*parts), self.locate())
        if result is not None:
            op.results = (self.define(result, Value(self.block)),)
        return self.append(op)

    def append(self, op: Op) -> Op:
        self.block.ops.append(op)
        self.effect_count += 1
        self.loads.clear()
        return op

    def open(self, kind: BlockKind, owner: object = None) -> Block:
        """Start a block. The op that holds it is appended once it is closed."""
        if sum(each.kind != "launch" for each in self.block.walk_outwards()) > _MOST_NESTED:
            raise error(f"loops and branches nest at most {_MOST_NESTED} deep")
        self.block = Block(kind, self.block, owner)
        self.loads.clear()
        return self.block

    def close(self, block: Block) -> None:
        if block is not self.block:
            raise error(
                "a plain Python function left a run-time loop with 'break' or 'return'; "
                "decorate it with @T.macro"
            )
        if block.parent:
            block.is_open, self.block = False, block.parent
        self.loads.clear()

    def dissolve(self, block: Block) -> None:
        """Close a block that turned out not to be needed, and give its ops to its parent."""
        self.close(block)
        self.block.ops += block.ops
        for result in (result for op in block.ops for result in op.results):
            result.block = self.block

    def get_enclosing(self, *kinds: BlockKind) -> Block | None:
        return next((block for block in self.block.walk_outwards() if block.kind in kinds), None)

    def check_unrolled(self, trips: range) -> None:
        """Refuse a loop that would be traced too often, before it starts."""
        if trips[_MOST_UNROLLED_TRIPS // self._unrolled_trips :]:
            raise error(
                f"loops that run at compile time take at most {_MOST_UNROLLED_TRIPS} trips, "
                "counting those around them; use T.serial"
            )

    @contextlib.contextmanager
    def unrolling(self, trips: range) -> Iterator[None]:
        self.check_unrolled(trips)
        outer = self._unrolled_trips
        self._unrolled_trips *= len(trips)
        try:
            yield
        finally:
            self._unrolled_trips = outer

    @contextlib.contextmanager
    def activate(self) -> Iterator["Builder"]:
        token = _ACTIVE.set(self)
        try:
            yield self
        finally:
            _ACTIVE.reset(token)


_ACTIVE: ContextVar[Builder | None] = ContextVar("builder", default=None)
find_builder = _ACTIVE.get


def get_builder(construct: str) -> Builder:
    builder = find_builder()
    if builder is None:
        raise error(f"{construct} must be inside a @T.prim_func or a @tilefold.jit kernel")
    return builder


def get_kernel_builder(construct: str) -> Builder:
    """For what may stand in a launch or outside one."""
    builder = get_builder(construct)
    if builder.signature is None:
        raise error(f"{construct} cannot be part of a reducer, which only computes on scalars")
    return builder


def get_launch_builder(construct: str) -> Builder:
    builder = get_kernel_builder(construct)
    if builder.get_enclosing("launch") is None:
        raise error(f"{construct} must be inside 'with T.Kernel(...)'")
    return builder
