"""Reductions, shuffles and votes among the lanes of a warp that reach them."""

from typing import Any

from tilefold.language._arithmetic import logical_not, reinterpret, select, to_condition
from tilefold.language._builder import get_launch_builder
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import index_type, int32, int64, uint32, uint64
from tilefold.language._indices import to_static, to_term
from tilefold.language._launch import WARP_SIZE, get_lane_idx
from tilefold.language._memory import ThreadValue, WarpValue
from tilefold.language._scalars import Expr, Scalar, cast, get_dtype, hold_as, is_index, read

_ALL_LANES = 0xFFFFFFFF


def _hold(value: Any) -> Expr:
    return hold_as(value, int64 if is_index(value) else get_dtype(value))


def _restore(result: ThreadValue, value: Any) -> Expr:
    return hold_as(Expr(result), index_type, get_dtype(value)) if is_index(value) else Expr(result)


def _reduce_across_warp(kind: str, value: Scalar) -> Expr:
    builder = get_launch_builder(f"T.warp_reduce_{kind}")
    value = read(value)
    mine = _hold(value)
    total = WarpValue(mine.dtype)
    suffix = f" : {mine.dtype.element_type}"
    builder.perform(f"tile.warp_reduce {kind} ", mine, suffix, result=total)
    return _restore(total, value)


def warp_reduce_sum(value: Scalar) -> Expr:
    """Give every thread the sum of the values in its warp."""
    return _reduce_across_warp("sum", value)


def warp_reduce_max(value: Scalar) -> Expr:
    return _reduce_across_warp("max", value)


def warp_reduce_min(value: Scalar) -> Expr:
    return _reduce_across_warp("min", value)


def warp_reduce_bitand(value: Scalar) -> Expr:
    return _reduce_across_warp("bitand", value)


def warp_reduce_bitor(value: Scalar) -> Expr:
    return _reduce_across_warp("bitor", value)


def warp_reduce_bitxor(value: Scalar) -> Expr:
    return _reduce_across_warp("bitxor", value)


def _shuffle(value: Scalar, lane: Scalar) -> Expr:
    value = read(value)
    mine = _hold(value)
    theirs = ThreadValue(mine.dtype)
    parts = ["tile.shuffle ", mine, " from ", to_term(lane), f" : {mine.term.type}"]
    get_launch_builder("a shuffle").perform(*parts, result=theirs)
    return _restore(theirs, value)


def _locate(width: Scalar) -> tuple[Any, Any, int]:
    """Return the lane, the first lane of its group, and the group's size."""
    size, lane = to_static(width, "a shuffle's width"), get_lane_idx()
    if not 1 <= size <= WARP_SIZE or size & (size - 1):
        raise error(f"a shuffle's width is a power of 2 up to {WARP_SIZE}, but found {size}")
    return lane, lane // size * size, size


def shfl_sync(
    value: Scalar,
    srcLane: Scalar,  # noqa: N803
    width: int = WARP_SIZE,
    mask: Scalar = _ALL_LANES,
) -> Expr:
    """Give each thread the value of that lane, counted within its group of `width` lanes."""
    _, first, size = _locate(width)
    return _shuffle(value, first + (srcLane & (size - 1)))


def shfl_xor(
    value: Scalar, delta: Scalar, width: int = WARP_SIZE, mask: Scalar = _ALL_LANES
) -> Expr:
    """The value of the lane that differs in these bits, unless that is in a later group."""
    lane, first, size = _locate(width)
    other = lane ^ (delta & (WARP_SIZE - 1))
    return _shuffle(
        value, other if size == WARP_SIZE else select(other < first + size, other, lane)
    )


def shfl_down(
    value: Scalar, delta: Scalar, width: int = WARP_SIZE, mask: Scalar = _ALL_LANES
) -> Expr:
    """The value of the lane `delta` later, or the thread's own past the end of its group."""
    lane, first, size = _locate(width)
    other = lane + (delta & (WARP_SIZE - 1))
    return _shuffle(value, select(other < first + size, other, lane))


def shfl_up(
    value: Scalar, delta: Scalar, width: int = WARP_SIZE, mask: Scalar = _ALL_LANES
) -> Expr:
    """The value of the lane `delta` earlier, or the thread's own before the start of its group."""
    lane, first, _ = _locate(width)
    other = lane - cast(delta & (WARP_SIZE - 1), int32)
    return _shuffle(value, select(other >= first, other, lane))


def _vote(predicate: Scalar, mask: Scalar) -> Any:
    bit = cast(to_condition(predicate), uint32) << get_lane_idx()
    return warp_reduce_bitor(bit) & cast(mask, uint32)


def ballot_sync(predicate: Scalar, mask: Scalar = _ALL_LANES) -> Expr:
    """A `uint64` with a bit for each lane of `mask` in which a condition holds."""
    return cast(_vote(predicate, mask), uint64)


def ballot(predicate: Scalar) -> Expr:
    return ballot_sync(predicate)


def activemask() -> Expr:
    """The lanes that reach this statement."""
    return ballot_sync(True)


def any_sync(predicate: Scalar, mask: Scalar = _ALL_LANES) -> Expr:
    return cast(_vote(predicate, mask) != 0, int32)


def all_sync(predicate: Scalar, mask: Scalar = _ALL_LANES) -> Expr:
    return cast(_vote(logical_not(predicate), mask) == 0, int32)


def _get_bits(value: Scalar) -> Expr:
    mine = _hold(read(value))
    return reinterpret(mine, f"uint{mine.dtype.bits}") if mine.dtype.is_float else mine


def match_any_sync(value: Scalar, mask: Scalar = _ALL_LANES) -> Any:
    """A `uint32` of the lanes of `mask` whose value has the same bits as this thread's."""
    bits, lanes = _get_bits(value), cast(0, uint32)
    for lane in range(WARP_SIZE):
        lanes |= cast(_shuffle(bits, lane) == bits, uint32) << lane
    return lanes & _vote(True, mask)


def match_all_sync(value: Scalar, mask: Scalar = _ALL_LANES) -> Any:
    """`mask` if all of its lanes have the same bits, and otherwise 0."""
    agree = match_any_sync(value, mask) == _vote(True, mask)
    return select(agree, cast(mask, uint32), cast(0, uint32))
