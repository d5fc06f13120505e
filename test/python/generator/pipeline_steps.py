"""Loops with stages, which fill shared tiles from a long array."""

import contextlib

from . import buffers, scalars
from .elements import ELEMENTS, F32
from .gemm_steps import EXTENTS, POLICIES, WHOLE_NUMBERS, emit_gemm


@contextlib.contextmanager
def _staged_loop(scene, trips):
    draws = scene.draws
    stop = scene.program.runtime(0) if draws.chance(0.05) else scene.hide(trips)
    loop = scene.program.loop(0, stop, stages=draws.choice([1, 2, 2, 3, 3, 4]))
    with loop as trip, scene.region(trip, trips):
        yield trip


def _make_source(scene, tile, dim, trips, overhangs=(0, 0, 0, 1, 8)):
    """An array that the tile runs through along `dim`, and at times hangs over."""
    shape = list(tile.shape)
    shape[dim] *= trips
    shape = [max(extent - scene.draws.choice(overhangs), 1) for extent in shape]
    return scene.make_tiled(shape, tile.element, WHOLE_NUMBERS)


def _fetch(scene, source, tile, dim, trip, pad=None):
    origin = [0] * tile.rank
    origin[dim] = scalars.binary(scene.program, "muli", trip, tile.shape[dim])
    buffers.copy(scene.program, source, tile, source_origin=origin, pad=pad)


def _draw_for_warpgroups(scene):
    """Rows, columns and K that wgmma takes, with few enough registers."""
    draws, groups = scene.draws, scene.warps // 4
    rows = 64 * draws.choice([1, groups, groups, 2])
    fitting = [n for n in (8, 16, 24, 32, 48, 64, 96, 128) if rows * n <= 48 * 128 * groups]
    return rows, draws.choice(fitting), draws.choice([16, 32, 48, 64])


def _multiply_again(scene, total, element, trip, trips):
    """The product is the next one's left operand, as attention's scores are."""
    draws = scene.draws
    rounded = scene.allocate("fragment", total.shape, element)
    right = scene.allocate("shared", [total.shape[1], draws.choice([16, 32])], element)
    second = rounded and right and scene.allocate("fragment", [total.shape[0], right.shape[1]], F32)
    if second:
        scene.reach("pipeline", "chain")
        _fetch(scene, _make_source(scene, right, 0, trips, [0, 8]), right, 0, trip)
        buffers.copy(scene.program, total, rounded)
        emit_gemm(scene.program, rounded, right, second, ["clear", "policy full_row"])
        scene.wrote([second])


def _store_through_shared(scene, total):
    if staged := scene.allocate("shared", total.shape, scene.draws.choice([F32, ELEMENTS["bf16"]])):
        buffers.copy(scene.program, total, staged)
        scene.wrote([staged])


def multiply_tiles(scene):
    """A product whose operands come a tile at a time."""
    draws = scene.draws
    element = ELEMENTS[draws.choice(["f16", "bf16"])]
    rows, columns, k = (draws.choice(EXTENTS) for _ in range(3))
    overhangs = [0, 0, 0, 1, 8]
    if scene.warps in (4, 8) and draws.chance(0.8):
        (rows, columns, k), overhangs = _draw_for_warpgroups(scene), [0] * 8 + [8] * 4 + [1]
    options = [name for name in ("transpose_a", "transpose_b") if draws.chance(0.3)]
    dims = [int("transpose_a" not in options), int("transpose_b" in options)]
    tiles = [
        scene.allocate("shared", [outer, k] if dim else [k, outer], element)
        for outer, dim in zip((rows, columns), dims, strict=True)
    ]
    if not all(tiles):
        return
    scene.reach("pipeline", "gemm")
    trips = draws.randint(1, 6)
    operands = [
        (_make_source(scene, tile, dim, trips, overhangs), tile, dim)
        for tile, dim in zip(tiles, dims, strict=True)
    ]
    total = scene.make([rows, columns], F32, WHOLE_NUMBERS, scopes=["fragment"], static=(0, 1))
    with _staged_loop(scene, trips) as trip:
        for operand in operands:
            _fetch(scene, *operand, trip)
        emit_gemm(scene.program, *tiles, total, [*options, f"policy {draws.choice(POLICIES)}"])
        if draws.chance(0.25):
            _multiply_again(scene, total, element, trip, trips)
    scene.wrote([total])
    if draws.chance(0.6):
        _store_through_shared(scene, total)


def fetch_tiles(scene, add_step):
    """Any steps around the copy. They may do what keeps it from running ahead."""
    draws = scene.draws
    element = draws.choice(list(ELEMENTS.values()))
    shape = [draws.choice([1, 3, 4, 8]), draws.choice([7, 16, 32, 64, 100])]
    tile = scene.allocate("shared", shape, element)
    if not tile or scene.runs > 3:
        return
    scene.reach("pipeline", "any step")
    trips, dim = draws.randint(2, 5), draws.randrange(2)
    source = _make_source(scene, tile, dim, trips)

    def option(name, probability):
        is_chosen = draws.chance(probability)
        if is_chosen:
            scene.reach("pipeline", name)
        return is_chosen

    one = scalars.constant(scene.program, element, 1)
    keeps_last = option("last tile kept", 0.25)
    if keeps_last:
        buffers.fill(scene.program, tile, one)
    with _staged_loop(scene, trips) as trip:
        if draws.chance(0.3):
            add_step()
        _fetch(scene, source, tile, dim, trip, one if option("pad", 0.3) else None)
        scene.keep(tile)
        if draws.chance(0.7):
            add_step()
        seen = scene.make(shape, element, scopes=["global"], static=(0, 1), is_read=False)
        buffers.copy(scene.program, tile, seen)
        if option("source written", 0.25):
            buffers.fill(scene.program, source, one)
    if keeps_last:
        scene.wrote([tile])
