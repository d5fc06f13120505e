"""Steps that multiply matrices."""

import numpy as np

from . import buffers
from .elements import ELEMENTS
from .reference import Bounds, UnpredictableError

EXTENTS = [1, 5, 8, 16, 16, 17, 24, 32, 32, 40, 48, 64]
WHOLE_NUMBERS = ["small", "positive", "sparse"]
POLICIES = ["square", "full_row", "full_col"]


def emit_gemm(program, left, right, total, options):
    def read(machine, buffer, is_transposed=False):
        values = machine[buffer].get_exact().astype(np.float64)
        if not np.isfinite(values).all() or (values % 1).any():
            raise UnpredictableError
        return values.T if is_transposed else values

    def action(machine):
        a = read(machine, left, "transpose_a" in options)
        b = read(machine, right, "transpose_b" in options)
        c = 0 if "clear" in options else read(machine, total)
        # Tensor cores round in their own way, so every partial sum must be exact.
        if (abs(a) @ abs(b) + abs(c)).max() >= 2**23:
            raise UnpredictableError
        machine[total][...] = Bounds.exactly((a @ b + c).astype(np.float32))

    operands = buffers.types([left, right, total])
    program.emit(f"tile.gemm {left}, {right} into {total} {' '.join(options)} : {operands}", action)


def _make_matrix(scene, shape, element, usual_scope, is_read=True):
    scopes = [usual_scope] * 4 + ["fragment", "shared", "global"]
    return scene.make(shape, element, WHOLE_NUMBERS, scopes=scopes, static=(0, 1), is_read=is_read)


def _multiply(scene, left, is_transposed):
    draws = scene.draws
    rows, k = left.shape[:: -1 if is_transposed else 1]
    columns = draws.choice(EXTENTS)
    policy = draws.choice(POLICIES)
    scene.reach("gemm", policy)
    scene.reach("gemm", f"{left.scope} operand")
    options = ["transpose_a"] * is_transposed
    options += [name for name in ("transpose_b", "clear") if draws.chance(0.5)]
    for option in options:
        scene.reach("gemm", option)
    shape = [columns, k] if "transpose_b" in options else [k, columns]
    right = _make_matrix(scene, shape, left.element, "shared")
    total = _make_matrix(
        scene, [rows, columns], ELEMENTS["f32"], "fragment", "clear" not in options
    )
    emit_gemm(scene.program, left, right, total, [*options, f"policy {policy}"])
    scene.wrote([total])
    return total


def gemm(scene):
    """One product, and at times a second one whose left operand is the first."""
    draws = scene.draws
    element = ELEMENTS[draws.choice(["f16", "bf16"])]
    shape = [draws.choice(EXTENTS), draws.choice(EXTENTS)]
    left = _make_matrix(scene, shape, element, draws.choice(["shared", "fragment"]))
    total = _multiply(scene, left, draws.chance(0.3))
    if draws.chance(0.3) and (rounded := scene.allocate("fragment", total.shape, element)):
        scene.reach("gemm", "chain")
        buffers.copy(scene.program, total, rounded)
        _multiply(scene, rounded, False)
