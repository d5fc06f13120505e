"""The state of one trace: where the next op goes, and which values it can see."""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from tilefold.language._diagnostics import Location, Locator, error
from tilefold.language._ir import Block, BlockKind, Op, Part, Value

#: Printing recurses at each level, and the compiler's text may nest only twice as deep.
_MOST_NESTED = 128
_MOST_EFFECTS = 2**18

_State = TypeVar("_State")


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
    #: The value of a node that one op defines, and that cannot be computed again.
    definition: Value | None = None

    def materialize(self, builder: "Builder") -> Value:
        """Emit the ops that compute it. Those that cannot be computed again end up here."""
        subject = f"'{self.name}'" if self.name else "this value"
        if not builder.is_kernel:
            raise error(f"a reducer cannot use {subject}, which is not one of its arguments")
        raise error(
            f"{subject} belongs to a loop, a branch or a kernel that this line is not in; "
            "to carry a value out of a loop or a branch, assign it to a T.alloc_var"
        )


class Builder:
    def __init__(self, signature: object = None) -> None:
        """A reducer's functions have no signature."""
        self.is_kernel = signature is not None
        self.root = self.block = Block("function", owner=signature)
        #: The `tile.reducer` ops that go before the function.
        self.reducers: list[Op] = []
        #: The value of each `T.dynamic` in use, which the signature defines, and its first use.
        self.symbols: dict[str, tuple[Value, Location]] = {}
        #: The loads that nothing can have made stale.
        self.loads: dict[Key, Any] = {}
        #: Called before the current block changes.
        self.observers: list[Callable[[], None]] = []
        self.effect_count = 0
        self._values: dict[Key, Value] = {}
        self._states: dict[object, Any] = {}
        self._locator = Locator()
        #: The op that is being replaced, which what was computed after it does not reach.
        self._replaced: Op | None = None
        self._location: Location | None = None

    def get_state(self, kind: Callable[["Builder"], _State]) -> _State:
        """Return the one `kind(self)` of this trace."""
        if kind not in self._states:
            self._states[kind] = kind(self)
        state: _State = self._states[kind]
        return state

    def locate(self) -> Location:
        return self._location or self._locator.locate()

    @contextlib.contextmanager
    def at(self, location: Location) -> Iterator[None]:
        """Emit ops for a statement that the trace has already passed."""
        outer, self._location = self._location, location
        yield
        self._location = outer

    def find(self, node: Node) -> Value | None:
        value = self._values.get(node.key)
        if (
            value
            and self._replaced
            and not node.definition
            and value.serial > self._replaced.serial
        ):
            return None
        return value if value and value.block.is_open else None

    def use(self, node: Node) -> Value:
        value = self.find(node)
        if value is None:
            value = self._values[node.key] = node.materialize(self)
            value.name = value.name or node.name
        return value

    def define(self, node: Node, value: Value) -> Value:
        self._values[node.key] = node.definition = value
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

    def check(self, *parts: Any) -> Op:
        """Emit an op that stays, but changes no memory."""
        return self.append(Op(self.resolve(*parts), self.locate(), is_check=True))

    def append(self, op: Op) -> Op:
        self.effect_count += 1
        if self.effect_count > _MOST_EFFECTS:
            raise error(f"a kernel has at most {_MOST_EFFECTS} statements once it is traced")
        self.block.ops.append(op)
        if not op.is_check:
            self.loads.clear()
        return op

    def open(self, kind: BlockKind, owner: object = None) -> Block:
        """Start a block. The op that holds it is appended once it is closed."""
        if sum(each.kind != "launch" for each in self.block.walk_outwards()) > _MOST_NESTED:
            raise error(f"loops and branches nest at most {_MOST_NESTED} deep")
        self._move_to(Block(kind, self.block, owner, self.locate().line))
        if kind != "branch":
            self.loads.clear()
        return self.block

    def close(self, block: Block) -> None:
        if block is not self.block:
            raise error(
                "a plain Python function left a run-time loop with 'break' or 'return'; "
                "decorate it with @T.macro"
            )
        if block.parent:
            self._move_to(block.parent)
            block.is_open = False

    @contextlib.contextmanager
    def reopen(self, block: Block) -> Iterator[None]:
        """Add to a closed block whose parent is the current one."""
        self._move_to(block)
        block.is_open = True
        yield
        self.close(block)

    @contextlib.contextmanager
    def rewrite(self, op: Op, block: Block) -> Iterator[list[Op]]:
        """Collect ops that can stand in place of one in a closed block."""
        reopened = [each for each in block.walk_outwards() if not each.is_open]
        outside, scratch = self.block, Block("inlined", block)
        for each in reopened:
            each.is_open = True
        self.block, self._replaced = scratch, op
        with self.at(op.location):
            yield scratch.ops
        self.block, self._replaced = outside, None
        for each in (scratch, *reopened):
            each.is_open = False

    @contextlib.contextmanager
    def prepend(self, block: Block) -> Iterator[None]:
        """Emit ops at the start of an open block. They can use only constants."""
        current, later, block.ops = self.block, block.ops, []
        self.block = block
        yield
        self.block, block.ops = current, block.ops + later

    @contextlib.contextmanager
    def draft(self) -> Iterator[None]:
        """Take back, at the end, what is added to the function's own block."""
        ops, values, symbols = list(self.root.ops), dict(self._values), dict(self.symbols)
        yield
        self.root.ops, self._values, self.symbols = ops, values, symbols

    def dissolve(self, block: Block, kind: BlockKind) -> None:
        """Give the ops of a closed block, which turned out not to be needed, to its parent."""
        block.kind = kind
        self.block.ops += block.ops
        for result in (result for op in block.ops for result in op.results):
            result.block = self.block

    def _move_to(self, block: Block) -> None:
        for observe in self.observers:
            observe()
        self.block = block

    def get_enclosing(self, *kinds: BlockKind) -> Block | None:
        return next((block for block in self.block.walk_outwards() if block.kind in kinds), None)

    @contextlib.contextmanager
    def activate(self) -> Iterator["Builder"]:
        token = _ACTIVE.set(self)
        try:
            yield self
        finally:
            _ACTIVE.reset(token)


_ACTIVE: ContextVar[Builder | None] = ContextVar("builder", default=None)
find_builder = _ACTIVE.get


@contextlib.contextmanager
def suspend() -> Iterator[None]:
    """Let an analysis make terms without emitting them."""
    token = _ACTIVE.set(None)
    try:
        yield
    finally:
        _ACTIVE.reset(token)


def get_builder(construct: str) -> Builder:
    builder = find_builder()
    if builder is None:
        raise error(f"{construct} must be inside a @T.prim_func or a @tilefold.jit kernel")
    return builder


def get_kernel_builder(construct: str) -> Builder:
    """For what may stand in a launch or outside one."""
    builder = get_builder(construct)
    if not builder.is_kernel:
        raise error(f"{construct} cannot be part of a reducer, which only computes on scalars")
    return builder


def get_launch_builder(construct: str) -> Builder:
    builder = get_kernel_builder(construct)
    if builder.get_enclosing("launch") is None:
        raise error(f"{construct} must be inside 'with T.Kernel(...)'")
    return builder
