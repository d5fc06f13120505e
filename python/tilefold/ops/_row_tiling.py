"""Chooses the tiles and blocks of a softmax or a norm, from the shape alone."""

import math
from typing import NamedTuple

from tilefold._native import get_largest_cluster
from tilefold.ops._declarations import MAX_STATIC_EXTENT, sort_by_stride
from tilefold.ops._libraries import ArrayType, get_item_bytes

_VECTOR_BYTES, _SECTOR_BYTES = 16, 32


class _Rules(NamedTuple):
    """Every tunable number, chosen for an H100. A "row" is what one statistic covers."""

    #: The input that a thread loads at once.
    thread_bytes: int = 64
    #: What the registers of a thread can hold, in values of 32 bits, if the row needs it.
    most_thread_values: int = 32
    least_threads: int = 128
    most_threads: int = 1024
    #: A block grows past this only to hold its rows, and only where a cluster cannot.
    usual_most_threads: int = 512
    #: A cluster's blocks are small if they can be, so that several share a multiprocessor.
    cluster_threads: int = 256
    #: Where rows lie side by side in memory, the run of bytes that a tile should take across them.
    #: One that starts anywhere wastes a sector at each end.
    run_bytes: int = 256
    odd_run_bytes: int = 2048
    #: The least that it may take to keep its rows in registers: where runs start on a sector, on
    #: a vector, and anywhere.
    least_run_bytes: tuple[int, int, int] = (32, 128, 256)
    #: A dynamic extent spans at least so many tiles, so that little of the last one is wasted.
    least_dynamic_tiles: int = 8


RULES = _Rules()


class RowTiling(NamedTuple):
    #: Whether a block or a cluster keeps whole rows in registers. If not, a whole-array reduction
    #: finds the statistics, and the kernel only applies them.
    is_resident: bool
    tile: tuple[int, ...]
    threads: int
    cluster: int = 1

    @property
    def risks_running_alone(self) -> bool:
        """Whether a few registers more would leave no second block to load while one computes."""
        return RULES.cluster_threads < self.threads <= RULES.usual_most_threads


def _round_up(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _round_down(count: int) -> int:
    return 1 << max(count, 1).bit_length() - 1


def _fill_tile(x: ArrayType, axis: int, span: int, rows: int) -> tuple[int, ...]:
    """A tile with `span` elements of up to `rows` rows, which lie as close as can be in memory."""
    tile = [1] * len(x.shape)
    tile[axis] = span
    order = sort_by_stride(x)
    for dim in order + [dim for dim in reversed(range(len(tile))) if dim not in order]:
        if dim != axis:
            # The number of rows changes from call to call, and must not change the kernel.
            tile[dim] = rows if dim == 0 else min(rows, x.shape[dim])
            rows //= _round_up(tile[dim])
    return tuple(tile)


def _count_side_by_side(x: ArrayType, axis: int) -> int:
    """The rows that interleave in memory: 1 if a row itself is contiguous."""
    order = sort_by_stride(x)
    return math.prod(x.shape[dim] for dim in order[: order.index(axis) if axis in order else 0])


def _count_threads(values: int, each: int) -> int:
    return min(max(32 * math.ceil(values / each / 32), RULES.least_threads), RULES.most_threads)


def choose_tiling(x: ArrayType, axis: int, compute_dtype: str, *, pads: bool) -> RowTiling:
    """`pads` tells whether the op can take a tile that is longer than its rows."""
    item_bytes, length = get_item_bytes(x.dtype), x.shape[axis]
    most_values = RULES.most_thread_values * 4 // get_item_bytes(compute_dtype)
    values = min(RULES.thread_bytes // item_bytes, most_values)
    span = _round_up(length) if pads and axis == 0 else length
    side_by_side = _count_side_by_side(x, axis)
    pitch = side_by_side * item_bytes if side_by_side > 1 else 0
    is_odd = pitch % _VECTOR_BYTES != 0

    def count_rows(run_bytes: int) -> int:
        return min(_round_up(side_by_side), max(run_bytes // item_bytes, 1))

    def count_fitting(threads: int) -> int:
        return threads * most_values // span

    # Misaligned runs need a slab, which cannot span a cluster.
    largest_cluster = 1 if is_odd else get_largest_cluster(x.device)
    least_rows = count_rows(RULES.least_run_bytes[is_odd + (pitch % _SECTOR_BYTES != 0)])
    if count_fitting(largest_cluster * RULES.most_threads) < min(least_rows, side_by_side):
        rows = count_rows(RULES.odd_run_bytes if is_odd else RULES.run_bytes)
        tile = _fill_tile(x, axis, max(RULES.least_threads * values // rows, 1), rows)
        return RowTiling(False, tile, RULES.least_threads)

    roomy = max(RULES.usual_most_threads, largest_cluster * RULES.cluster_threads)
    rows = max(
        min(count_rows(RULES.run_bytes), _round_down(count_fitting(roomy))),
        least_rows,
        RULES.least_threads * values // _round_up(span),
    )
    tile = _fill_tile(x, axis, span, rows)
    size = math.prod(tile)
    if largest_cluster == 1 or size <= RULES.usual_most_threads * most_values:
        return RowTiling(True, tile, _count_threads(size, values))
    cluster = min(_round_up(math.ceil(size / most_values / RULES.cluster_threads)), largest_cluster)
    return RowTiling(True, tile, _count_threads(size, most_values * cluster), cluster)


def choose_dynamic_dims(x: ArrayType, axis: int, tiling: RowTiling, *, pads: bool) -> set[int]:
    """Those whose extent would not change the kernel."""
    dynamic = {dim for dim, n in enumerate(x.shape) if n > MAX_STATIC_EXTENT}
    if tiling.is_resident:
        dynamic.discard(axis)
    dynamic |= {
        dim for dim in range(axis) if x.shape[dim] >= RULES.least_dynamic_tiles * tiling.tile[dim]
    }
    if axis > 0 or pads or not tiling.is_resident:
        dynamic.add(0)
    return dynamic
