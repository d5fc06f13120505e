"""`T.Kernel`, and where a thread is in it."""

import math
from collections.abc import Sequence
from typing import Any

from tilefold.compat._hints import takes_hints
from tilefold.language._builder import Builder, get_builder, get_launch_builder
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._indices import read_shape, show_extents, to_affine, to_static, to_term
from tilefold.language._ir import Argument, Op, Value, separate
from tilefold.language._jumps import Skippable
from tilefold.language._memory import AccessLog
from tilefold.language._overruns import Overruns
from tilefold.language._private import check_private_buffers
from tilefold.language._scalars import Index, LoopIndex, Scalar
from tilefold.language._sharing import check_blocks_keep_apart
from tilefold.language._static import StaticInt
from tilefold.language._terms import InductionVar
from tilefold.language._thread_updates import settle_thread_updates

WARP_SIZE = 32
_DEFAULT_THREADS = 128
_MOST_RESIDENT_BLOCKS = 16
_MOST_BLOCKS = 2**31 - 1
_THREAD_AXES = ("threadIdx.x", "threadIdx.y", "threadIdx.z")


class Kernel(Skippable):
    """Runs the body of a `with` once for each block of a grid, and gives the block's indices."""

    def __init__(
        self,
        *blocks: Scalar,
        threads: int | Sequence[int] | None = None,
        prelude: str | None = None,
        cluster_dims: int | Sequence[int] | None = None,
        name: str | None = None,
    ) -> None:
        builder = get_builder("T.Kernel")
        if not builder.is_kernel or builder.block is not builder.root:
            raise error("T.Kernel cannot be inside another, or under a run-time condition")
        builder.root.owner.check_complete()
        if prelude:
            raise unsupported("T.Kernel's 'prelude'")
        self.builder = builder
        self.grid = read_shape(blocks or 1)
        extents = read_shape(_DEFAULT_THREADS if threads is None else threads)
        self.threads = [to_static(extent, "the number of threads") for extent in extents]
        if len(self.grid) > 3 or len(self.threads) > 3:
            raise error("a grid and a block each have at most 3 dimensions")
        self.threads += [1] * (3 - len(self.threads))
        self.thread_count = math.prod(self.threads)
        sizes = read_shape(1 if cluster_dims is None else cluster_dims)
        self._cluster = math.prod(to_static(size, "the size of a cluster") for size in sizes)
        self.resident_blocks: int | None = None
        #: The names of its attributes that have no value.
        self.flags: set[str] = set()
        #: Whether its blocks order their accesses to global memory themselves.
        self.synchronizes = False
        #: A return that every thread takes.
        self.last_op: Op | None = None

    def __enter__(self) -> Any:
        builder = self.builder
        self._extents = builder.resolve(*map(to_term, self.grid))
        self.open_body(builder, "launch")
        self._first_access = len(builder.get_state(AccessLog))
        self.block_ivs = [InductionVar(0, to_affine(n), most=_MOST_BLOCKS) for n in self.grid]
        self._values = [builder.define(block, Value(self.body)) for block in self.block_ivs]
        self.blocks = list(map(LoopIndex, self.block_ivs))
        self._thread = InductionVar(0, self.thread_count)
        builder.define(self._thread, builder.compute("tile.thread_id"))
        self.thread = LoopIndex(self._thread)
        return self.blocks[0] if len(self.blocks) == 1 else tuple(self.blocks)

    def __exit__(self, exception_type: object, *_: object) -> None:
        if exception_type is not None:
            return
        if self.last_op:
            del self.body.ops[self.body.ops.index(self.last_op) + 1 :]
        self.close_body()
        log = self.builder.get_state(AccessLog)
        accesses = log.keep_used(log[self._first_access :], self.body)
        self.builder.get_state(Overruns).settle(self.body, accesses)
        check_private_buffers(self.body, accesses)
        settle_thread_updates(self.builder, self.body, self._thread, accesses)
        if not self.synchronizes:
            check_blocks_keep_apart(log.keep_used(accesses, self.body))
        blocks = separate([Argument(value)] for value in self._values)
        grid = separate([extent] for extent in self._extents)
        parts = [
            "tile.launch blocks(",
            *blocks,
            ") in (",
            *grid,
            f") threads({self.thread_count}) ",
            *([f"cluster({self._cluster}) "] if self._cluster != 1 else []),
        ]
        attributes = sorted(self.flags)
        if self.resident_blocks:
            attributes.append(f"tile.resident_blocks = {self.resident_blocks}")
        options = [f" {{{', '.join(attributes)}}}"] if attributes else []
        self.builder.append(Op([*parts, self.body, *options], self.location))


class ClusterKernel(Kernel):
    """A `Kernel` whose body a cluster of blocks runs together, once for each point of the grid.

    Fragments span the cluster, and results are those of `Kernel`.
    """

    def __init__(
        self,
        *blocks: Scalar,
        cluster_dims: int | Sequence[int],
        threads: int | Sequence[int] | None = None,
        prelude: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            *blocks, threads=threads, prelude=prelude, cluster_dims=cluster_dims, name=name
        )


def get_launch(builder: Builder) -> Kernel:
    body = builder.get_enclosing("launch")
    assert body is not None
    launch: Kernel = body.owner
    return launch


def find_launch(construct: str) -> Kernel:
    return get_launch(get_launch_builder(construct))


def annotate_min_blocks_per_sm(n: int) -> None:
    """Bound each thread's registers so that `n` blocks fit a multiprocessor. They may spill."""
    count = to_static(n, "the number of blocks")
    if count < 1:
        raise error(f"the number of blocks must be 1 or more, but found {count}")
    find_launch("T.annotate_min_blocks_per_sm").resident_blocks = min(count, _MOST_RESIDENT_BLOCKS)


def _pick(values: list[Any], dim: int) -> Any:
    if not isinstance(dim, int) or dim not in range(3):
        raise error(f"dim must be 0, 1 or 2, but found {dim!r}")
    return values[dim]


def get_thread_bindings() -> list[Index]:
    """The thread's x, y and z in its block."""
    launch = find_launch("a thread's index")
    x, y, _ = launch.threads
    return [launch.thread % x, launch.thread // x % y, launch.thread // (x * y)]


def get_thread_binding(dim: int = 0) -> Any:
    return _pick(get_thread_bindings(), dim)


class ThreadBinding(LoopIndex):
    """A thread's index, over which a `for` runs its body once."""


@takes_hints("loop")
def thread_binding(start: Scalar, stop: Scalar = None, thread: str | None = None) -> ThreadBinding:
    """The thread's index along the dimension that `thread` names. The range must be the block's."""
    if thread not in _THREAD_AXES:
        raise error(f"T.thread_binding takes 'threadIdx.x', '.y' or '.z', but found {thread!r}")
    bounds = (0, start) if stop is None else (start, stop)
    first, last = (to_static(bound, "the range of T.thread_binding") for bound in bounds)
    dim = _THREAD_AXES.index(thread)
    extent = find_launch("T.thread_binding").threads[dim]
    if (first, last) != (0, extent):
        raise error(
            f"{thread} runs from 0 to {extent} in this T.Kernel, but T.thread_binding has {first} "
            f"to {last}; give both the same number of threads"
        )
    return ThreadBinding(to_term(get_thread_binding(dim)))


def get_thread_extents() -> list[int]:
    return list(find_launch("a block's size").threads)


def get_thread_extent(dim: int = 0) -> Any:
    return _pick(get_thread_extents(), dim)


def get_block_bindings() -> list[Index]:
    return list(find_launch("a block's index").blocks)


def get_block_binding(dim: int = 0) -> Any:
    return _pick([*get_block_bindings(), *[StaticInt(0, is_size=False)] * 2], dim)


def get_block_extents() -> list[Index]:
    return list(show_extents([*find_launch("a grid's size").grid, 1, 1][:3]))


def get_block_extent(dim: int = 0) -> Any:
    return _pick(get_block_extents(), dim)


def get_lane_idx(warp_size: int | None = None) -> Any:
    return find_launch("T.get_lane_idx").thread % (warp_size or WARP_SIZE)


def get_warp_idx(warp_size: int | None = None) -> Any:
    return find_launch("T.get_warp_idx").thread // (warp_size or WARP_SIZE)
