"""Every op takes an empty operand, whether its type, a constant or the call makes it so."""

import re

import numpy as np
import pytest

import tilefold
from arrays import integers, run
from one_block import fragment, run_block, shared

#: Of the source's empty extent, and of the destination's.
SPELLINGS = [
    "static static",
    "constant constant",
    "argument argument",
    "static argument",
    "argument static",
]
SCOPES = ["global", "shared", "fragment"]


def write_slice(name, source, scope, shape, spelling):
    """A slice of a 4x8 buffer at its origin, and the slice's type."""
    zero = {"static": "0", "constant": "%c0", "argument": "%nothing"}[spelling]
    sizes = ", ".join(str(extent or zero) for extent in shape)
    dims = "".join(f"{extent or ('0' if spelling == 'static' else '?')}x" for extent in shape)
    if scope == "fragment":
        kind = fragment(f"{dims}f32")
        return f"%{name} = tile.view %{source}[0, 0] [{sizes}] : !{source} to {kind}\n", kind
    space = ", #gpu.address_space<workgroup>" * (scope == "shared")
    kind = f"memref<{dims}f32, strided<[8, 1]>{space}>"
    return (
        f"%{name} = memref.subview %{source}[0, 0] [{sizes}] [1, 1] : !{source} to {kind}\n",
        kind,
    )


def run_on_slices(backend, op, scope, spelling, source, dest):
    """Runs `op` from a slice %a of x to a slice %b of y, and gives x and y afterwards."""
    x, y = integers((4, 8)), integers((4, 8), seed=1)
    buffers = {"x": x, "y": y, "nothing": 0}
    before = after = suffix = ""
    if scope != "global":
        suffix = "_tile"
        for name in "xy":
            buffers[name + suffix] = {"shared": shared, "fragment": fragment}[scope]("4x8xf32")
            before += f"tile.copy %{name} to %{name}_tile : !{name}, !{name}_tile\n"
            after += f"\ntile.copy %{name}_tile to %{name} : !{name}_tile, !{name}"
    a, a_type = write_slice("a", "x" + suffix, scope, source, spelling.split()[0])
    b, b_type = write_slice("b", "y" + suffix, scope, dest, spelling.split()[-1])
    op = re.sub(r"!([ab])\b", lambda found: {"a": a_type, "b": b_type}[found[1]], op)
    run_block(backend, before + a + b + op + after, 64, **buffers)
    return x, y


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("shape", [(0, 8), (4, 0)])
@pytest.mark.parametrize(
    "op",
    [
        "tile.cumsum %a dim 0 reverse : !a",
        "tile.scan max %a into %b dim 0 exclusive : !a, !b",
        "tile.scan logsumexp %a into %b dim 1 reverse : !a, !b",
        "tile.copy %a to %b : !a, !b",
        "%one = arith.constant 1.0 : f32\n tile.fill %a with %one : !a",
    ],
)
def test_nothing_happens(backend, op, shape, scope, spelling):
    x, y = run_on_slices(backend, op, scope, spelling, shape, shape)
    np.testing.assert_array_equal(x, integers((4, 8)))
    np.testing.assert_array_equal(y, integers((4, 8), seed=1))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize(("source", "dest"), [((0, 8), (1, 8)), ((4, 0), (1, 0))])
@pytest.mark.parametrize(
    ("op", "result"),
    [
        ("tile.reduce prod %a into %b dim 0 : !a, !b", 1),
        ("tile.reduce mean %a into %b dim 0 : !a, !b", np.nan),
        ("tile.scan prod %a dim 0 carry_out(%b : !b) : !a", 1),
    ],
)
def test_a_result_is_that_of_no_elements(backend, op, result, source, dest, scope, spelling):
    _, y = run_on_slices(backend, op, scope, spelling, source, dest)
    expected = integers((4, 8), seed=1)
    expected[: dest[0], : dest[1]] = result
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("scope", SCOPES)
def test_an_empty_tile_adds_nothing_to_a_carried_state(backend, scope, spelling):
    op = """%state = tile.reduce_begin sum dim 0
    tile.reduce_update %a into %state : !a
    tile.reduce_finish %state into %b : !b"""
    _, y = run_on_slices(backend, op, scope, spelling, (0, 8), (1, 8))
    np.testing.assert_array_equal(y[0], 0)
    _, y = run_on_slices(backend, op, scope, "static", (4, 0), (1, 0))
    np.testing.assert_array_equal(y, integers((4, 8), seed=1))


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("spelling", ["constant", "argument"])
def test_nothing_has_no_position(backend, scope, spelling):
    op = """%at = tile.alloc : !tile.fragment<8xi32>
    tile.reduce argmax %a into %at dim 0 : !a, !tile.fragment<8xi32>
    tile.copy %at to %b : !tile.fragment<8xi32>, !b"""
    _, y = run_on_slices(backend, op, scope, spelling, (0, 8), (1, 8))
    np.testing.assert_array_equal(y[0], -1)
    with pytest.raises(tilefold.CompileError, match="needs an element"):
        run_on_slices(backend, op, scope, "static", (0, 8), (1, 8))


@pytest.mark.parametrize("shape", ["0x8", "4x0", "0x0"])
@pytest.mark.parametrize("op", ["cumsum %x dim 0 reverse", "cumsum %x dim 1 exclusive"])
def test_a_whole_tensor_scan_of_nothing(shape, op):
    kind = f"memref<{shape}xf32>"
    kernel = tilefold.compile(f"func.func @f(%x: {kind}) {{\n tile.{op} : {kind}\n return\n}}")
    around = np.ones((5, 8), np.float32)
    kernel(np.ndarray([int(each) for each in shape.split("x")], np.float32, around))
    np.testing.assert_array_equal(around, 1)


@pytest.mark.parametrize("merge", ["atomic", "across [0]"])
@pytest.mark.parametrize(("rows", "columns"), [(0, 8), (4, 0)])
def test_blocks_merge_nothing(backend, merge, rows, columns):
    part, sums = f"memref<{rows}x{columns}xf32, strided<[8, 1]>>", f"memref<{columns}xf32>"
    program = f"""func.func @f(%x: memref<4x8xf32>, %y: {sums}) {{
      %c3 = arith.constant 3 : index
      tile.launch blocks(%block) in (%c3) threads(32) {{
        %part = memref.subview %x[0, 0] [{rows}, {columns}] [1, 1] : memref<4x8xf32> to {part}
        tile.reduce sum %part into %y dim 0 {merge} : {part}, {sums}
      }}
      return
    }}"""
    y = np.ones(8, np.float32)
    run(program, backend, integers((4, 8)), y[:columns])
    np.testing.assert_array_equal(y, merge == "atomic" or columns == 0)


@pytest.mark.parametrize(("m", "n", "k"), [(16, 8, 0), (0, 8, 16), (16, 0, 16)])
def test_a_product_of_empty_matrices_is_refused(m, n, k):
    a, b, c = np.ones((m, k), np.float16), np.ones((k, n), np.float16), np.ones((m, n), np.float32)
    with pytest.raises(tilefold.CompileError, match="positive extents"):
        run_block("sim", "tile.gemm %a, %b into %c : !a, !b, !c", a=a, b=b, c=c)
