"""A copy, a reduction or a scan acts as if it read everything first, or is refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilefold
import tilefold.language as T
from arrays import integers, run
from one_block import fragment, run_block, shared

SCOPES = {
    "shared": shared,
    "fragment": fragment,
    "private": lambda shape: f"memref<{shape}, #gpu.address_space<private>>",
}


def run_in_scope(backend, scope, lines, x, threads=64, **scalars):
    """Runs `lines` on a buffer %s that starts as x, and gives what it ends as."""
    y, shape = x.copy(), "x".join(map(str, x.shape)) + "xi32"
    if scope == "global":
        run_block(backend, lines, threads, s=y, **scalars)
    else:
        body = f"tile.copy %y to %s : !y, !s\n{lines}\ntile.copy %s to %y : !s, !y"
        run_block(backend, body, threads, y=y, s=SCOPES[scope](shape), **scalars)
    return y


@pytest.mark.parametrize(("source", "dest"), [(0, 1), (1, 0), (0, 70), (3, 3)])
@pytest.mark.parametrize(
    ("scope", "length"),
    [("private", 90), *((scope, n) for scope in ("global", *list(SCOPES)[:2]) for n in (90, 5001))],
)
def test_a_shift(backend, scope, length, source, dest):
    x, count = np.arange(length, dtype=np.int32), length - max(source, dest)
    expected = x.copy()
    expected[dest : dest + count] = x[source : source + count]
    for start, scalars in [(f"%c{dest}", {}), ("%to", {"to": dest})]:
        copy = f"tile.copy %s[%c{source}] to %s[{start}] shape [{count}] : !s, !s"
        assert_array_equal(run_in_scope(backend, scope, copy, x, **scalars), expected)


@pytest.mark.parametrize("down", [0, 2])
@pytest.mark.parametrize("right", [0, 2])
def test_a_shift_of_views_in_two_dimensions(backend, down, right):
    x = np.arange(9 * 3000, dtype=np.int32).reshape(9, 3000)
    view = "memref<?x?xi32, strided<[3000, 1], offset: ?>>"
    lines = f"""
        %from = memref.subview %s[%c1, %c1] [%m, %n] [1, 1] : !s to {view}
        %to = memref.subview %s[%down, %right] [%m, %n] [1, 1] : !s to {view}
        tile.copy %from to %to : {view}, {view}
    """
    expected = x.copy()
    expected[down : down + 7, right : right + 2990] = x[1:8, 1:2991]
    scalars = {"m": 7, "n": 2990, "down": down, "right": right}
    assert_array_equal(run_in_scope(backend, "global", lines, x, 32, **scalars), expected)


@pytest.mark.parametrize("scope", ["global", *SCOPES])
def test_a_copy_from_a_reshape(backend, scope):
    x = np.arange(96, dtype=np.int32).reshape(8, 12)
    flat = SCOPES.get(scope, lambda shape: f"memref<{shape}>")("96xi32")
    lines = f"""
        %flat = tile.reshape %s : !s to {flat}
        tile.copy %flat[%c7] to %s[%c1, %c0] shape [12] : {flat}, !s
    """
    expected = x.copy()
    expected[1] = range(7, 19)
    assert_array_equal(run_in_scope(backend, scope, lines, x), expected)


@pytest.mark.parametrize("scope", ["global", "shared"])
def test_a_transpose_in_place(backend, scope):
    x = np.arange(1600, dtype=np.int32).reshape(40, 40)
    space = ", #gpu.address_space<workgroup>" * (scope == "shared")
    view = f"memref<40x40xi32, strided<[1, 40]>{space}>"
    lines = f"""
        %t = tile.strided_view %s offset [0] extents [40, 40] strides [1, 40] : !s to {view}
        tile.copy %t to %s : {view}, !s
    """
    assert_array_equal(run_in_scope(backend, scope, lines, x), x.T)


def in_launch(body, shape):
    @T.prim_func
    def kernel(x: T.Tensor(shape, T.int32)):
        with T.Kernel(1, threads=32):
            body(x)

    return kernel.to_mlir()


def test_slices_assigned_in_a_kernel(backend):
    @T.macro
    def shift(x):
        s = T.alloc_shared(500, T.int32)
        s[:] = x[:]
        s[1:500] = s[0:499]
        x[:] = s[:]

    x = np.arange(500, dtype=np.int32)
    run(in_launch(shift, 500), backend, x)
    assert_array_equal(x, [0, *range(499)])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("length", "is_static"), [(3000, True), (9000, True), (3000, False)])
def test_a_scan_into_its_source_shifted(backend, length, is_static, reverse):
    x = integers(length, np.int32)
    n = length if is_static else T.dynamic("n")
    source, dest = slice(0, length - 1), slice(1, length)
    if reverse:
        source, dest = dest, source
    expected, step = x.copy(), -1 if reverse else 1
    expected[dest] = x[source][::step].cumsum()[::step]
    run(in_launch(lambda x: T.cumsum(x[source], x[dest], reverse=reverse), n), backend, x)
    assert_array_equal(x, expected)


def test_a_reduction_into_rows_that_it_has_yet_to_read(backend):
    x = integers((300, 300), np.int32)
    expected = x.copy()
    expected[299] = x.sum(1)
    run(in_launch(lambda x: T.reduce_sum(x, x[299, :], dim=1), x.shape), backend, x)
    assert_array_equal(x, expected)


def test_a_reduction_into_a_slice_of_run_time_length(backend):
    @T.prim_func
    def kernel(x: T.Tensor((300, 300), T.int32), row: T.int32, n: T.int32):
        with T.Kernel(1, threads=32):
            T.reduce_sum(x[:n, :], x[row, :n], dim=1)

    x = integers((300, 300), np.int32)
    expected = x.copy()
    expected[249, :250] = x[:250].sum(1)
    run(kernel.to_mlir(), backend, x, 249, 250)
    assert_array_equal(x, expected)


def test_a_reduction_with_no_bound_on_its_results_is_refused():
    n = T.dynamic("n")
    program = in_launch(lambda x: T.reduce_sum(x, x[3, :], dim=1), (n, n))
    with pytest.raises(tilefold.CompileError, match=r"may overlap in 'x'.*another buffer"):
        run(program, "sim", np.zeros((9, 9), np.int32))


WHOLE_SCAN = """
    !part = memref<?x?xi32, strided<[8, 1], offset: ?>>
    func.func @scan(%x: memref<6x8xi32>, %m: index, %n: index, %left: index) {
      %c0 = arith.constant 0 : index
      %from = memref.subview %x[%c0, %c0] [%m, %n] [1, 1] : memref<6x8xi32> to !part
      %to = memref.subview %x[%c0, %left] [%m, %n] [1, 1] : memref<6x8xi32> to !part
      tile.cumsum %from into %to dim 1 : !part, !part
      return
    }
"""


@pytest.mark.parametrize("left", [0, 3, 4])
def test_a_whole_tensor_scan_over_or_beside_its_source(backend, left):
    x = integers((6, 8), np.int32)
    expected = x.copy()
    expected[:, left : left + 4] = x[:, :4].cumsum(1)
    run(WHOLE_SCAN, backend, x, 6, 4, left)
    assert_array_equal(x, expected)


def between_arguments(op, extent, is_whole=False):
    array = f"memref<{extent}xi32, strided<[?]>>"
    text = f"tile.{op} : {array}, {array}"
    if not is_whole:
        text = f"tile.launch blocks(%block) in (%c1) threads(32) {{ {text} }}"
    return f"""func.func @f(%x: {array}, %y: {array}) {{
        %c1 = arith.constant 1 : index
        {text}
        return
    }}"""


OPS = {"copy %x to %y": np.copy, "cumsum %x into %y": np.cumsum}


@pytest.mark.parametrize("op", OPS)
def test_short_arguments_may_overlap(backend, op):
    x = integers(3001, np.int32)
    expected = [x[0], *OPS[op](x[:-1])]
    run(between_arguments(op, 3000), backend, x[:-1], x[1:])
    assert_array_equal(x, expected)


def test_the_arguments_of_a_whole_tensor_op_may_overlap(backend):
    x = integers(60_001, np.int32)
    expected = [x[0], *x[:-1].cumsum()]
    run(between_arguments("cumsum %x into %y", "?", is_whole=True), backend, x[:-1], x[1:])
    assert_array_equal(x, expected)


@pytest.mark.parametrize("op", OPS)
def test_long_arguments_are_the_same_or_apart(op):
    kernel, x = tilefold.compile(between_arguments(op, "?")), integers(6000, np.int32)
    expected = OPS[op](x)
    kernel(x, x)
    assert_array_equal(x, expected)
    kernel(x[::2], x[1::2])
    assert_array_equal(x[1::2], OPS[op](expected[::2]))
    for source, dest in [(x[:-1], x[1:]), (x[:3000:3], x[1:2000:2])]:
        with pytest.raises(ValueError, match="argument 'y': it overlaps 'x'"):
            kernel(source, dest)


def merge_and_read(column, **merge):
    @T.prim_func
    def kernel(x: T.Tensor((4, 8), T.int32), stats: T.Tensor((1, 2), T.int32)):
        with T.Kernel(4, threads=32) as row:
            T.reduce_max(x[row, :], stats[0, 0], **(merge or {"across": row}))
            for j in T.Parallel(8):
                x[row, j] -= stats[0, column]

    return kernel.to_mlir()


@pytest.mark.parametrize("merge", [{}, {"merge": "atomic"}])
def test_the_result_of_a_merge_cannot_be_read_in_its_launch(backend, merge):
    x, stats = np.arange(32, dtype=np.int32).reshape(4, 8), np.int32([[0, 5]])
    with pytest.raises(tilefold.CompileError, match="read it in a later launch"):
        run(merge_and_read(0, **merge), backend, x, stats)
    run(merge_and_read(1, **merge), backend, x, stats)
    assert (stats.tolist(), x[0, 0]) == ([[31, 5]], -5)
