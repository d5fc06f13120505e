"""Matrix products on the tensor cores."""

import enum

from tilefold.compat._hints import takes_hints
from tilefold.language._allocation import alloc_fragment, alloc_shared
from tilefold.language._arithmetic import select
from tilefold.language._builder import get_launch_builder
from tilefold.language._copies import copy, is_inside, walk_region
from tilefold.language._diagnostics import error
from tilefold.language._indices import format_shape, is_unit
from tilefold.language._memory import Array, Region, to_region
from tilefold.language._operands import check_result_type
from tilefold.language._scalars import Scalar
from tilefold.language._views import emit_slice


class GemmWarpPolicy(enum.IntEnum):
    """What each warp gets of an accumulator: a square part, whole rows, or whole columns."""

    Square = 0
    FullRow = 1
    FullCol = 2


_POLICIES = {
    GemmWarpPolicy.Square: "",
    GemmWarpPolicy.FullRow: " policy full_row",
    GemmWarpPolicy.FullCol: " policy full_col",
}


def _find_spare_dims(region: Region) -> list[int]:
    """Return the dimensions of extent 1 that a matrix does without, single indices first."""
    shape = region.extents
    units = [dim for dim, extent in enumerate(shape) if is_unit(extent)]
    spare = sorted(units, key=lambda dim: dim not in region.points)[: max(len(shape) - 2, 0)]
    if len(shape) - len(spare) != 2 or not all(isinstance(extent, int) for extent in shape):
        raise error(
            f"T.gemm takes matrices whose extents are known at compile time, but {region!r} is "
            f"{format_shape(shape)}"
        )
    return spare


def _emit_matrix(region: Region, is_read: bool = True) -> tuple[Array, bool]:
    """Return a slice as an operand, and whether that is a copy of it."""
    source, spare = region.array, _find_spare_dims(region)
    last = [start + extent - 1 for start, extent in zip(region.origin, region.extents, strict=True)]
    is_whole = is_inside([*region.origin, *last], source.extents * 2) is True
    if is_whole and source.is_operand and not (spare and source.space == "fragment"):
        return emit_slice(region, spare), False
    allocate = alloc_fragment if source.space == "fragment" else alloc_shared
    matrix = allocate([n for dim, n in enumerate(region.extents) if dim not in spare], source.dtype)
    matrix.name = source.name
    if is_read:
        copy(region, matrix)
    return matrix, True


def _clear_if(condition: Scalar, region: Region) -> None:
    for place in walk_region(region):
        region.array.store(place, select(condition, 0, region.array.load(place)))


@takes_hints("gemm")
def gemm(
    A: object,  # noqa: N803
    B: object,  # noqa: N803
    C: object,  # noqa: N803
    transpose_A: bool = False,  # noqa: N803
    transpose_B: bool = False,  # noqa: N803
    policy: GemmWarpPolicy = GemmWarpPolicy.Square,
    clear_accum: Scalar = False,
) -> None:
    """Add `A @ B` to `C`, or with `clear_accum` set `C` to it.

    `A` and `B` are floats of one width up to 32 bits, or int8, for which `C` is int32. Of a
    float32 it takes the 19 high bits, as TF32. It is fastest with `A` in shared memory or a
    fragment, `B` in shared memory and `C` a fragment.
    """
    builder = get_launch_builder("T.gemm")
    if not isinstance(policy, int) or policy not in _POLICIES:
        raise error(f"policy must be a T.GemmWarpPolicy, but found {policy!r}")
    for name, flag in ("transpose_A", transpose_A), ("transpose_B", transpose_B):
        if not isinstance(flag, int):
            raise error(f"{name} must be True or False at compile time, but found {flag!r}")
    a, b, c = (to_region(operand, "T.gemm") for operand in (A, B, C))
    check_result_type(c)
    if not isinstance(clear_accum, int):
        _clear_if(clear_accum, c)
        clear_accum = False

    (left, _), (right, _) = _emit_matrix(a), _emit_matrix(b)
    total, is_copy = _emit_matrix(c, is_read=not clear_accum)
    flags = {" transpose_a": transpose_A, " transpose_b": transpose_B, " clear": clear_accum}
    builder.perform(
        *("tile.gemm ", left, ", ", right, " into ", total),
        *(word for word, is_set in flags.items() if is_set),
        *(_POLICIES[policy], " : ", left.get_type, ", ", right.get_type, ", ", total.get_type),
    )
    if is_copy:
        copy(total, c)
