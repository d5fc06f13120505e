"""Barriers among threads, blocks and launches."""

import math
from typing import Any

from tilefold.language._allocation import alloc_shared, allocate_workspace
from tilefold.language._arithmetic import logical_not, to_condition
from tilefold.language._atomics import atomic_add, atomic_load, atomic_store
from tilefold.language._builder import get_launch_builder
from tilefold.language._copies import clear
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import int32, int64
from tilefold.language._indices import to_static
from tilefold.language._launch import find_launch
from tilefold.language._program import macro
from tilefold.language._scalars import Scalar, cast


def sync_threads(barrier_id: Scalar = None, arrive_count: int | None = None) -> None:
    """Wait for the threads that reach this statement, in groups of `arrive_count` if it is given.

    No kernel needs it: the compiler places barriers.
    """
    builder = get_launch_builder("T.sync_threads")
    if arrive_count is None:
        builder.perform("tile.barrier")
    elif (count := to_static(arrive_count, "arrive_count")) > 0:
        builder.perform(f"tile.barrier among {count}")
    else:
        raise error(f"arrive_count must be 1 or more, but found {count}")


def syncthreads_count(predicate: Scalar) -> Any:
    """Count the threads of the block in which a condition holds. All must reach it."""
    count = alloc_shared(1, int32)
    clear(count)
    atomic_add(count[0], cast(to_condition(predicate), int32))
    return count[0]


def syncthreads_or(predicate: Scalar) -> Any:
    return cast(syncthreads_count(predicate) != 0, int32)


def syncthreads_and(predicate: Scalar) -> Any:
    return cast(syncthreads_count(logical_not(predicate)) == 0, int32)


@macro
def _meet(counter: Any, thread: Any, blocks: Any) -> None:
    """The counter goes up as blocks arrive, and again as they leave. The last resets it."""
    if thread == 0:
        while atomic_load(counter[0], "relaxed") >= blocks:
            pass
        atomic_add(counter[0], 1, "release")
        while atomic_load(counter[0], "acquire") < blocks:
            pass
        if atomic_add(counter[0], 1, return_prev=True) == 2 * blocks - 1:
            atomic_store(counter[0], 0, "relaxed")


def sync_grid() -> None:
    """Wait for every block. A call is refused unless they all fit on the GPU at once."""
    launch = find_launch("T.sync_grid")
    if launch.builder.get_enclosing("parallel"):
        raise error("T.sync_grid is run by the whole block, so it cannot be inside T.Parallel")
    launch.flags.add("tile.cooperative")
    counter = allocate_workspace(launch.builder, 1, int64, "arrivals", is_zeroed=True)
    _meet(counter, launch.thread, math.prod(launch.grid))


def pdl_sync() -> None:
    """Let the launch start while the one before it ends. It waits before it touches memory."""
    find_launch("T.pdl_sync").flags.add("tile.starts_early")


def pdl_trigger() -> None:
    """Let the next launch start while this one runs, if that waits for this one's results."""
    find_launch("T.pdl_trigger").flags.add("tile.starts_early")
