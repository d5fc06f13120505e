"""Linalg ops with unusual indexing maps, reshapes and NaN give what their loops would."""

import itertools

import numpy as np
import pytest
from linalg_text import MULTIPLY_AND_ADD, call, fill, generic, write

import tilefold
from arrays import assert_guards_intact, guarded, guarded_copy, integers, run

ADD = """
    %next = arith.addf %y_, %x_ : f32
    linalg.yield %next : f32"""


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("loops", "source", "dest", "x_shape", "y_shape", "expected"),
    [
        ("i", "i, i", "i", (70, 70), (70,), np.diag),
        ("i", "i", "i, i", (70,), (70, 70), np.diag),
        ("i", "i, i", "", (70, 70), (), np.trace),
        ("ij", "i, j", "0, j", (100, 7), (1, 7), lambda x: x.sum(0, keepdims=True)),
        ("ij", "i, j", "i, 0", (7, 100), (7, 1), lambda x: x.sum(1, keepdims=True)),
        ("ij", "i, 0, j", "j, 0, i", (5, 1, 9), (9, 1, 5), np.transpose),
        ("ij", "i, i, j", "0, i", (5, 5, 90), (1, 5), lambda x: np.einsum("iij->i", x)[None]),
    ],
)
def test_maps_that_are_not_permutations(
    backend, loops, source, dest, x_shape, y_shape, expected, dynamic
):
    x, y = integers(x_shape), guarded_copy(np.zeros(y_shape, np.float32))
    call(backend, generic(loops, {"x": source}, {"y": dest}, ADD), dynamic, x=x, y=y)
    np.testing.assert_array_equal(y, expected(x))
    assert_guards_intact(y)


@pytest.mark.parametrize(
    ("loops", "source", "dest", "x_shape", "y_shape"),
    [
        ("ij", "i, j", "i, 0", (1000, 100), (2, 1)),
        ("ij", "i, j", "0, j", (100, 9), (1, 8)),
        ("ij", "i, j", "i, 1", (4, 100), (4, 1)),
        ("i", "i, i", "i", (8, 7), (8,)),
    ],
)
def test_every_extent_is_checked_whatever_the_map(loops, source, dest, x_shape, y_shape):
    x, y = integers(x_shape), np.zeros(y_shape, np.float32)
    with pytest.raises(ValueError, match=r"dimension \d of '.' does not"):
        call("sim", generic(loops, {"x": source}, {"y": dest}, ADD), dynamic=True, x=x, y=y)
    assert not y.any()


def test_a_convolution_checks_its_channels(backend):
    a, b, y = integers((2, 12, 3)), integers((4, 3, 5), seed=1), np.zeros((2, 9, 5), np.float32)
    body = "linalg.conv_1d_nwc_wcf ins(%a, %b : $a, $b) outs(%y : $y)"
    call(backend, body, dynamic=True, a=a, b=b, y=y)
    np.testing.assert_array_equal(y, sum(a[:, k : k + 9] @ b[k] for k in range(4)))
    for shape in [(2, 12, 2), (2, 12, 4), (1, 12, 3)]:
        with pytest.raises(ValueError, match="does not have the extent"):
            call(backend, body, dynamic=True, a=integers(shape), b=b, y=y)


@pytest.mark.parametrize(
    "index",
    [
        "(i + k) mod 7",
        "(i + 5) mod 1000",
        "(2 * i) mod 6",
        "i mod 3 + k",
        "4 - i mod 6",
        "i - i mod 512",
        "i + 1 - 2 * (i mod 2)",
        "(i mod 4) * 3 + i floordiv 4",
        "(i - k + 2) floordiv 2",
    ],
)
def test_an_index_is_refused_exactly_if_it_leaves_its_operand(index):
    b = np.ones(3, np.float32)
    body = generic("ik", {"a": index, "b": "k"}, {"y": "i"}, MULTIPLY_AND_ADD)
    kernel = tilefold.compile(write(body, dynamic=True, a=b, b=b, y=b))
    formula = index.replace("mod", "%").replace("floordiv", "//")
    for count, length in itertools.product([1, 2, 5, 8, 9], range(1, 15)):
        a, y = integers(length), np.zeros(count, np.float32)
        at = np.array([[eval(formula, {"i": i, "k": k}) for k in range(3)] for i in range(count)])
        if at.min() >= 0 and at.max() < length:
            kernel(a, b, y)
            np.testing.assert_array_equal(y, a[at].sum(1))
        else:
            with pytest.raises(ValueError, match="does not hold every index"):
                kernel(a, b, y)


def run_ranking(row, best, keep):
    """The loop of `test_a_ranking_treats_nan_as_the_loops_do`."""
    where = -1
    for position, value in enumerate(row):
        if value > best if "max" in keep else value < best:
            where = position
        ufunc = {"maxnumf": np.fmax, "minnumf": np.fmin, "maximumf": np.maximum}[keep]
        best = ufunc(best, value)
    return best, where


@pytest.mark.parametrize("keep", ["maxnumf", "minnumf", "maximumf"])
@pytest.mark.parametrize("start", ["0x7FC00000", "0xFF800000", None])
@pytest.mark.parametrize(
    ("shape", "captures"), [((20,), False), ((100,), False), ((3000,), True), ((9, 30), False)]
)
def test_a_ranking_treats_nan_as_the_loops_do(backend, keep, start, shape, captures):
    length = int(np.prod(shape))
    x = np.tile(np.arange(length, dtype=np.float32), (8, 1))
    x[1] = x[1, ::-1]
    x[2] = np.nan
    x[3, :7] = x[4, 11] = x[4, 15] = x[5, -1] = np.nan
    x[6] = -np.inf
    x[7] = integers(length)
    y, at = np.array([np.nan] * 4 + [2, np.nan, np.nan, 0], np.float32), np.full(8, -1, np.int32)
    if start:
        y.view(np.uint32)[:] = int(start, 16)
    expected = [run_ranking(row, first, keep) for row, first in zip(x, y, strict=True)]

    position = "%j" if len(shape) == 1 else "%flat"
    body = f"""
    %j = linalg.index 1 : index
    %k = linalg.index {len(shape)} : index
    %flat = affine.apply affine_map<(j, k) -> (30 * j + k)>(%j, %k)
    %here = arith.index_cast {position} : index to i32
    %term = arith.mulf %x_, {"%one" if captures else "%unit"} : f32
    %wins = arith.cmpf {"ogt" if "max" in keep else "olt"}, %term, %y_ : f32
    %best = arith.{keep} %term, %y_ : f32
    %where = arith.select %wins, %here, %at_ : i32
    linalg.yield %best, %where : f32, i32"""
    loops = "ijk"[: len(shape) + 1]
    body = generic(loops, {"x": ", ".join(loops)}, {"y": "i", "at": "i"}, body)
    body = "%unit = arith.constant 1.0 : f32\n" + (fill(start) if start else "") + body
    call(backend, body, x=x.reshape(8, *shape), y=y, at=at, one=np.float32(1))
    np.testing.assert_array_equal(y, [best for best, _ in expected])
    np.testing.assert_array_equal(at, [where for _, where in expected])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dim", [0, 1])
def test_softmax_of_infinities_and_nan(backend, dim, dynamic):
    inf, nan = np.inf, np.nan
    rows = np.array([[inf, 0, 1], [-inf, -inf, -inf], [0, nan, 1], [inf, inf, 0], [-inf, 3, 3]])
    expected = np.array([[nan] * 3] * 4 + [[0, 0.5, 0.5]])
    x = np.ascontiguousarray(rows if dim else rows.T, np.float32)
    y = guarded(x.shape, np.float32)
    call(backend, f"linalg.softmax dimension({dim}) ins(%x : $x) outs(%y : $y)", dynamic, x=x, y=y)
    np.testing.assert_array_equal(y if dim else y.T, expected)


def test_a_reshaped_temporary_of_booleans(backend):
    x, y = integers(8) > 0, np.zeros((2, 4), bool)
    body = """
    %flat = memref.alloc() : $x
    memref.copy %x, %flat : $x to $x
    %rows = memref.expand_shape %flat [[0, 1]] output_shape [2, 4] : $x into $y
    linalg.copy ins(%rows : $y) outs(%y : $y)"""
    call(backend, body, x=x, y=y)
    np.testing.assert_array_equal(y, x.reshape(2, 4))


@pytest.mark.parametrize(
    "part",
    [
        np.s_[:, :1, :1],
        np.s_[:1, ::2, :1],
        np.s_[:1, :1, ::3],
        np.s_[:, :, 2:3],
        np.s_[1:2, :, :],
        np.s_[:, :2, :0],
    ],
)
def test_extents_of_1_merge_whatever_their_strides(backend, part):
    cube, flat = "memref<?x?x?xf32, strided<[?, ?, ?]>>", "memref<?xf32, strided<[?]>>"
    program = f"""func.func @f(%x: {cube}, %y: memref<?xf32>) {{
      %flat = memref.collapse_shape %x [[0, 1, 2]] : {cube} into {flat}
      linalg.copy ins(%flat : {flat}) outs(%y : memref<?xf32>)
      return
    }}"""
    x = integers((4, 5, 6))[part]
    y = guarded((x.size,), np.float32)
    run(program, backend, x, y)
    np.testing.assert_array_equal(y, x.ravel())
