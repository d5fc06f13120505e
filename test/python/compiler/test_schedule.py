"""Reduces and scans outside a launch are right under every schedule."""

import functools
import random

import numpy as np
import pytest

import one_block
import tilefold
from arrays import assert_guards_intact, guarded, guarded_copy, integers, on_backend, run
from candidates import with_candidates

# A schedule must never ask for a cluster that it then loses.
pytestmark = pytest.mark.filterwarnings("error:.*one block does the work")

TYPES = {"float32": "f32", "float16": "f16", "int64": "i64", "int32": "i32", "uint8": "ui8"}

# With the dimension to run along.
SHAPES = {
    "narrow rows": ((700, 32), 1),
    "narrow misaligned rows": ((40_001, 7), 1),
    "rows on chip": ((3, 4096), 1),
    "misaligned rows": ((3, 4099), 1),
    "long misaligned rows": ((3, 40_003), 1),
    "very long misaligned rows": ((2, 140_003), 1),
    "one row": ((300_001,), 0),
    "columns": ((1100, 200), 0),
    "misaligned columns": ((9001, 5), 0),
    "many misaligned columns": ((19, 4099), 0),
    "short columns": ((3, 5000), 0),
    "a middle axis": ((3, 50, 2, 20), 1),
    "an axis of one": ((40, 1, 3), 1),
    "no rows": ((0, 5000), 1),
}

AFFINE = one_block.AFFINE.replace("i64", "i32")


def get_type(array, dynamic):
    shape = "".join("?x" if dynamic else f"{extent}x" for extent in array.shape)
    layout = ""
    if not array.flags.c_contiguous:
        strides = [stride // array.itemsize for stride in array.strides]
        layout = f", strided<[{', '.join('?' if dynamic and n > 1 else str(n) for n in strides)}]>"
    return f"memref<{shape}{TYPES[array.dtype.name]}{layout}>"


def make_program(op, dynamic=False, prelude="", **arrays):
    types = {name: get_type(array, dynamic) for name, array in arrays.items()}
    arguments = ", ".join(f"%{name}: {each}" for name, each in types.items())
    return f"{prelude} func.func @f({arguments}) {{ {op} : {', '.join(types.values())} return }}"


def apply(backend, op, dynamic=False, prelude="", candidate=-1, **arrays):
    program = with_candidates(make_program(op, dynamic, prelude, **arrays), [candidate])
    run(program, backend, *arrays.values())
    for array in arrays.values():
        assert_guards_intact(array)


def make_integers(shape, dtype, low=0, high=7):
    return guarded_copy(integers(shape, dtype, low, high))


def make_result(x, dim, dtype):
    return guarded(x.any(dim, keepdims=True).shape, dtype)


each_shape = pytest.mark.parametrize("name", SHAPES)
each_typing = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


@each_shape
@each_typing
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_sum(backend, name, dynamic, dtype):
    shape, dim = SHAPES[name]
    x = make_integers(shape, dtype)
    y = make_result(x, dim, np.float32)
    y[...] = 5
    apply(backend, f"tile.reduce sum %x into %y dim {dim} {{clear = false}}", dynamic, x=x, y=y)
    np.testing.assert_array_equal(y, 5 + x.sum(dim, np.float64, keepdims=True))


@each_shape
@pytest.mark.parametrize("seed", range(3))
def test_any_candidate_is_right(backend, name, seed):
    shape, dim = SHAPES[name]
    draw = functools.partial(random.Random(f"{name} {seed}").randrange, 1 << 20)
    x = make_integers(shape, np.float16, -2000, -1)
    y = make_result(x, dim, np.int64)
    apply(backend, f"tile.reduce argmax %x into %y dim {dim}", seed > 0, "", draw(), x=x, y=y)
    np.testing.assert_array_equal(y, x.argmax(dim, keepdims=True))

    a, b = make_integers(shape, np.int32, 0, 2**30), make_integers(shape, np.int32, 0, 999)
    a |= 1
    expected = scan_affine_maps(a, b, dim)
    p, q = make_result(a, dim, np.int32), make_result(a, dim, np.int32)
    op = f"tile.reduce @affine %a, %b into %p, %q dim {dim}"
    apply(backend, op, seed > 1, AFFINE, draw(), a=a, b=b, p=p, q=q)
    np.testing.assert_array_equal(q, expected.take([-1], dim))
    apply(backend, f"tile.scan @affine %a, %b dim {dim}", seed > 1, AFFINE, draw(), a=a, b=b)
    np.testing.assert_array_equal(b, expected)


def report_sum(shape, attributes="", arch="sm_90"):
    x, y = np.empty(shape, np.float32), np.empty(shape[1:], np.float32)
    program = make_program("tile.reduce sum %x into %y dim 0", x=x, y=y)
    kernel = tilefold.compile(f"module attributes {{{attributes}}} {{ {program} }}", arch=arch)
    (launch,) = kernel.report()["kernels"]
    return launch


def test_the_grid_follows_the_device():
    blocks = [
        report_sum((1 << 20, 64), f"tile.multiprocessors = {count}")["grid"][0]
        for count in (14, 132)
    ]
    assert 14 <= blocks[0] < blocks[1]
    assert blocks[1] >= 132


@pytest.mark.parametrize("arch", ["sm_80", "sm_86", "sm_89"])
def test_without_clusters_blocks_meet_in_a_workspace(arch):
    launch = report_sum((1 << 20, 8), arch=arch)
    assert (launch["strategy"], launch["cluster"]) == ("split", 1)
    assert launch["grid"][0] >= 82


@pytest.mark.parametrize("flags", ["", "exclusive", "reverse", "exclusive reverse"])
@pytest.mark.parametrize("shape", [(5, 0), (70, 33), (2, 90_001)], ids=str)
def test_a_carry_goes_on_in_place(backend, shape, flags):
    x, carry = make_integers(shape, np.float32), make_integers(shape[:1], np.float32)
    order = slice(None, None, -1 if "reverse" in flags else 1)
    expected = x[:, order].cumsum(1)[:, order] + carry[:, None] - x * ("exclusive" in flags)
    total = carry + x.sum(1)
    kinds = get_type(x, True), get_type(carry, True)
    program = f"""func.func @f(%x: {kinds[0]}, %c: {kinds[1]}) {{
      tile.cumsum %x dim 1 {flags} carry_in(%c : {kinds[1]}) carry_out(%c : {kinds[1]}) : {kinds[0]}
      return
    }}"""
    run(program, backend, x, carry)
    np.testing.assert_array_equal(x, expected)
    np.testing.assert_array_equal(carry, total)


@pytest.mark.parametrize("flags", ["", "exclusive reverse"])
@pytest.mark.parametrize("shape", [(17_000, 64), (1_100_000,), (2, 9000, 61)], ids=str)
def test_a_scan_over_several_prefixes_and_levels_of_tile_status(backend, shape, flags):
    x, y = make_integers(shape, np.int32), guarded(shape, np.int32)
    dim = max(len(shape) - 2, 0)
    apply(backend, f"tile.cumsum %x into %y dim {dim} {flags}", x=x, y=y)
    expected = np.flip(np.flip(x, dim).cumsum(dim), dim) - x if flags else x.cumsum(dim)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("count", [9, 40])
def test_the_call_decides_whether_blocks_share_a_column(backend, count):
    x, y = make_integers((count, 256, 256), np.float32), guarded((count, 256), np.float32)
    source, dest = "memref<?x256x256xf32>", "memref<?x256xf32>"
    op = f"tile.reduce mean %x into %y dim 1 : {source}, {dest}"
    run(f"func.func @f(%x: {source}, %y: {dest}) {{ {op} return }}", backend, x, y)
    np.testing.assert_array_equal(y, x.mean(1))


@each_shape
def test_argmax_takes_the_first_of_ties(backend, name):
    shape, dim = SHAPES[name]
    x = make_integers(shape, np.float16, -2000, -1)
    y = make_result(x, dim, np.int64)
    apply(backend, f"tile.reduce argmax %x into %y dim {dim} {{nan_propagate}}", x=x, y=y)
    np.testing.assert_array_equal(y, x.argmax(dim, keepdims=True))


@each_shape
def test_variance_of_a_large_mean(backend, name):
    shape, dim = SHAPES[name]
    x = make_integers(shape, np.float32, 2000, 2100)
    mean, variance = make_result(x, dim, np.float32), make_result(x, dim, np.float32)
    apply(backend, f"tile.reduce welford %x into %m, %v dim {dim}", x=x, m=mean, v=variance)
    np.testing.assert_allclose(mean, x.mean(dim, np.float64, keepdims=True), rtol=1e-6)
    np.testing.assert_allclose(variance, x.var(dim, np.float64, keepdims=True), rtol=1e-4)


@each_shape
@pytest.mark.parametrize("flags", ["", "exclusive reverse"])
@each_typing
def test_cumsum(backend, name, flags, dynamic):
    shape, dim = SHAPES[name]
    x = (
        make_integers(shape, np.int64, -(2**62), 2**62)
        if flags
        else make_integers(shape, np.float32)
    )
    y = guarded(shape, x.dtype)
    apply(backend, f"tile.cumsum %x into %y dim {dim} {flags}", dynamic, x=x, y=y)
    expected = np.flip(np.flip(x, dim).cumsum(dim), dim) - x if flags else x.cumsum(dim)
    np.testing.assert_array_equal(y, expected)


def scan_affine_maps(a, b, dim):
    a, b = np.moveaxis(a, dim, 0).copy(), np.moveaxis(b, dim, 0).copy()
    step = 1
    while step < len(a):
        a[step:], b[step:] = a[:-step] * a[step:], a[step:] * b[:-step] + b[step:]
        step *= 2
    return np.moveaxis(b, 0, dim)


@each_shape
def test_order_is_kept(backend, name):
    shape, dim = SHAPES[name]
    a, b = make_integers(shape, np.int32, 0, 2**30), make_integers(shape, np.int32, 0, 999)
    a |= 1
    p, q = make_result(a, dim, np.int32), make_result(a, dim, np.int32)
    op = f"tile.reduce @affine %a, %b into %p, %q dim {dim}"
    apply(backend, op, prelude=AFFINE, a=a, b=b, p=p, q=q)
    np.testing.assert_array_equal(q, scan_affine_maps(a, b, dim).take([-1], dim))

    expected = np.flip(scan_affine_maps(np.flip(a, dim), np.flip(b, dim), dim), dim)
    apply(backend, f"tile.scan @affine %a, %b dim {dim} reverse", prelude=AFFINE, a=a, b=b)
    np.testing.assert_array_equal(b, expected)


@each_typing
@pytest.mark.parametrize("dims", [(0,), (1, 2), (0, 2), (0, 1, 2)], ids=str)
@pytest.mark.parametrize("kind", ["sum", "argmin"])
def test_transposed_and_sliced(backend, dynamic, dims, kind):
    whole = guarded((40, 30, 50), np.int32)
    x = whole.transpose(2, 0, 1)[1:, ::2]
    x[...] = make_integers(x.shape, np.int32, 0, 1000)
    y = make_result(x, dims, np.int64)
    apply(backend, f"tile.reduce {kind} %x into %y dim {list(dims)}", dynamic, x=x, y=y)
    rows = np.moveaxis(x, dims, range(-len(dims), 0)).reshape(y.size, -1)
    np.testing.assert_array_equal(y.ravel(), getattr(rows, kind)(1))


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("clear", [True, False])
def test_a_kept_state_is_not_finished(backend, name, clear):
    shape, dim = SHAPES[name]
    x = integers(shape, np.float32, -3, 4)
    squares = (x * x).sum(dim, keepdims=True)
    y = guarded_copy(np.full_like(squares, 5))
    options = f"{{keep_state, clear = {str(clear).lower()}}}"
    apply(backend, f"tile.reduce l2 %x into %y dim {dim} {options}", x=guarded_copy(x), y=y)
    np.testing.assert_array_equal(y, squares + (0 if clear else 5))


def test_misaligned_rows_are_read_without_their_gaps(backend):
    x = guarded((7, 4099), np.float32)[:, :4090]
    x[...] = make_integers(x.shape, np.float32)
    y = make_result(x, 1, np.float32)
    apply(backend, "tile.reduce sum %x into %y dim 1", x=x, y=y)
    np.testing.assert_array_equal(y, x.sum(1, keepdims=True))


def test_a_sum_of_nothing_is_zero_and_an_argmax_is_refused(backend):
    x, y = guarded((3, 0), np.float32), guarded((3,), np.int32)
    apply(backend, "tile.reduce sum %x into %y", True, x=x, y=y)
    np.testing.assert_array_equal(y, 0)
    with pytest.raises(ValueError, match="'x' is empty along a dimension that is reduced"):
        apply(backend, "tile.reduce argmax %x into %y", True, x=x, y=y)


def test_extents_must_agree(backend):
    x, y = guarded((3, 8), np.float32), guarded((4,), np.float32)
    reason = "dimension 0 of 'y' does not have the extent that the source gives it"
    with pytest.raises(ValueError, match=reason):
        apply(backend, "tile.reduce sum %x into %y", True, x=x, y=y)


def test_a_declared_minimum_is_guarded(backend):
    program = """func.func @f(%x: memref<?xf32> {tile.extent_bounds = array<i64: 100>,
                                                tile.extent_minima = array<i64: 70>},
                              %y: memref<f32>) {
      tile.reduce min %x into %y : memref<?xf32>, memref<f32>
      return
    }"""
    y = guarded((), np.float32)
    for length in (70, 71, 100):
        run(program, backend, np.arange(length, 0, -1, dtype=np.float32), y)
        assert y == 1
    with pytest.raises(ValueError, match="0 of 'x' is shorter than its declared minimum, 70"):
        run(program, backend, np.ones(69, np.float32), y)


def test_a_declared_bound_is_guarded(backend):
    program = """func.func @f(%x: memref<?xf32> {tile.extent_bounds = array<i64: 100>},
                              %y: memref<f32>) {
      tile.reduce sum %x into %y : memref<?xf32>, memref<f32>
      return
    }"""
    y = guarded((), np.float32)
    run(program, backend, np.ones(100, np.float32), y)
    assert y == 100
    with pytest.raises(ValueError, match="0 of 'x' is longer than its declared bound, 100"):
        run(program, backend, np.ones(101, np.float32), y)


def test_blocks_that_share_a_scan_repeat_their_bits(backend):
    x = np.random.default_rng(0).random(1_000_000, np.float32)
    kernel = tilefold.compile(make_program("tile.cumsum %x into %y", x=x, y=x), backend=backend)
    results = [np.empty_like(x) for _ in range(2 if backend == "sim" else 20)]
    with on_backend(backend, x, *results) as (source, *outputs):
        for y in outputs:
            kernel(source, y)
    np.testing.assert_allclose(results[0], x.cumsum(dtype=np.float64), rtol=1e-6)
    assert all(np.array_equal(y, results[0]) for y in results)


def test_a_kernel_tells_its_workspace(backend):
    x, y = np.ones(3_000_001, np.float32), guarded((1,), np.float32)
    program = make_program("tile.reduce sum %x into %y", dynamic=True, x=x, y=y)
    kernel = tilefold.compile(program, backend=backend)
    with on_backend(backend, x, y) as (source, dest):
        assert 0 < kernel.get_workspace_bytes(source, dest) < 1 << 15
        assert kernel.get_workspace_bytes(source[:8], dest) == 0
        with pytest.raises(TypeError, match="takes 2 arguments"):
            kernel.get_workspace_bytes(source)
    assert y.tobytes() == guarded((1,), np.float32).tobytes()
