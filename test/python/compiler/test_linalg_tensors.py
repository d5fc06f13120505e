"""Linalg on tensors is fused, in the forms that other compilers write and formulas do not."""

import numpy as np
import pytest
from linalg_text import MULTIPLY_AND_ADD, generic, spell, write

import tilefold
from arrays import assert_guards_intact, guarded, integers, random, run

both_ways = pytest.mark.parametrize("dynamic", [False, True])


def on_tensors(body, dynamic, dest="y", **arrays):
    """In `body`, %x is the tensor of the array x and $x its type. It defines %result."""
    buffers = {f"{name}_buffer": array for name, array in arrays.items()}
    reads = "".join(
        f"%{name} = bufferization.to_tensor %{name}_buffer restrict : ${name}_buffer to ${name}\n"
        for name in arrays
    )
    body = f"""{reads}{body}
    bufferization.materialize_in_destination %result in writable %{dest}_buffer
        : (${dest}, ${dest}_buffer) -> ()"""
    text = write(body, dynamic, **buffers)
    for name, array in arrays.items():
        text = text.replace(f"${name}", spell(array, dynamic).replace("memref", "tensor"))
    return text


def call(backend, body, dynamic, dest="y", **arrays):
    run(on_tensors(body, dynamic, dest, **arrays), backend, *arrays.values())


def reduce(op, dim, init="%y"):
    return f"""%result = linalg.reduce {{ arith.{op} }} ins(%x : $x) outs({init} : $y)
        dimensions = [{dim}]"""


@both_ways
@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize(
    ("op", "ufunc", "dtype"),
    [
        ("addf", np.add, np.float32),
        ("maximumf", np.maximum, np.float32),
        ("minsi", np.minimum, np.int32),
        ("xori", np.bitwise_xor, np.int32),
    ],
)
def test_a_reduction_joins_its_init(backend, op, ufunc, dtype, dim, dynamic):
    x = integers((7, 300), dtype)
    y = integers(x.shape[1 - dim], dtype, -20, 20, seed=1)
    expected = ufunc(y, ufunc.reduce(x, dim))
    call(backend, reduce(op, dim), dynamic, x=x, y=y)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("op", ["maximumf", "minimumf", "maxnumf", "minnumf"])
def test_nan_follows_the_operator(backend, op):
    x, y = random((4, 200), np.float32), np.float32([0, 0, np.nan, np.nan])
    x[0, 77] = x[1] = x[2] = np.nan
    ufunc = {"maximumf": np.maximum, "minimumf": np.minimum, "maxnumf": np.fmax}.get(op, np.fmin)
    expected = ufunc(y, ufunc.reduce(x, 1))
    call(backend, reduce(op, 1), False, x=x, y=y)
    np.testing.assert_array_equal(y, expected)


@both_ways
@pytest.mark.parametrize("start", [0.0, 3.0])
def test_a_reducing_generic_after_a_fill(backend, start, dynamic):
    a, b, y = integers((6, 500)), integers(500, seed=1), np.zeros(6, np.float32)
    product = generic("ij", {"a": "i, j", "b": "j"}, {"y": "i"}, MULTIPLY_AND_ADD)
    body = f"""
    %start = arith.constant {start} : f32
    %filled = linalg.fill ins(%start : f32) outs(%y : $y) -> $y
    %result = {product.replace("outs(%y", "outs(%filled")} -> $y"""
    call(backend, body, dynamic, a=a, b=b, y=y)
    np.testing.assert_array_equal(y, a @ b + start)


@both_ways
@pytest.mark.parametrize(
    ("op", "a", "b"), [("dot", 999, 999), ("matvec", (9, 200), 200), ("matmul", (9, 70), (70, 5))]
)
def test_named_products(backend, op, a, b, dynamic):
    a, b = integers(a, np.int8, -128, 128), integers(b, np.int8, -128, 128, seed=1)
    expected = a.astype(np.int32) @ b + 1
    y = np.ones(expected.shape, np.int32)
    body = f"%result = linalg.{op} ins(%a, %b : $a, $b) outs(%y : $y) -> $y"
    call(backend, body, dynamic, a=a, b=b, y=y)
    np.testing.assert_array_equal(y, expected)


@both_ways
def test_named_ops_make_one_launch(backend, dynamic):
    x, b, y = integers((37, 130)), integers(37, seed=1), np.zeros((130, 37), np.float32)
    body = """
    %turned = linalg.transpose ins(%x : $x) outs(%y : $y) permutation = [1, 0]
    %spread = linalg.broadcast ins(%b : $b) outs(%y : $y) dimensions = [0]
    %sum = linalg.add ins(%turned, %spread : $y, $y) outs(%y : $y) -> $y
    %result = linalg.map { math.absf } ins(%sum : $y) outs(%y : $y)"""
    kernel = run(on_tensors(body, dynamic, x=x, b=b, y=y), backend, x, b, y)
    np.testing.assert_array_equal(y, abs(x.T + b))
    assert len(kernel.report()["kernels"]) == 1


@both_ways
@pytest.mark.parametrize("dest", ["x", "y"])
@pytest.mark.parametrize(("shape", "dim"), [((37, 100), 1), ((100, 37), 0), ((2, 40_001), 1)])
def test_softmax(backend, shape, dim, dest, dynamic):
    arrays = {"x": random(shape, np.float32), "y": np.zeros(shape, np.float32)}
    weights = np.exp(arrays["x"].astype(np.float64))
    body = f"%result = linalg.softmax dimension({dim}) ins(%x : $x) outs(%y : $y) -> $y"
    call(backend, body, dynamic, dest, **arrays)
    np.testing.assert_allclose(arrays[dest], weights / weights.sum(dim, keepdims=True), rtol=1e-5)


def test_a_transpose_over_its_input(backend):
    x = integers((100, 100))
    expected = x.T.copy()
    body = "%result = linalg.transpose ins(%x : $x) outs(%x : $x) permutation = [1, 0]"
    call(backend, body, False, "x", x=x)
    np.testing.assert_array_equal(x, expected)


def test_unnamed_extents_that_disagree_are_refused():
    x, y = integers((4, 9)), np.zeros(3, np.float32)
    with pytest.raises(ValueError, match="do not agree"):
        call("sim", reduce("addf", 1), True, x=x, y=y)
    assert not y.any()


SLICE = """func.func @f(%x: memref<?x?xf32>, %y: memref<?xf32>, %first: index, %count: index) {
  %c0 = arith.constant 0 : index
  %whole = bufferization.to_tensor %x restrict : memref<?x?xf32> to tensor<?x?xf32>
  %rows = tensor.dim %whole, %c0 : tensor<?x?xf32>
  %part = tensor.extract_slice %whole[0, %first] [%rows, %count] [1, 2]
      : tensor<?x?xf32> to tensor<?x?xf32>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty(%rows) : tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %sums = linalg.reduce { arith.addf } ins(%part : tensor<?x?xf32>) outs(%zeros : tensor<?xf32>)
      dimensions = [1]
  bufferization.materialize_in_destination %sums in writable %y
      : (tensor<?xf32>, memref<?xf32>) -> ()
  return
}"""


@pytest.mark.parametrize(("first", "count"), [(0, 150), (7, 100), (299, 1), (5, 0)])
def test_a_dynamic_slice(backend, first, count):
    x, y = integers((5, 300)), guarded((5,), np.float32)
    run(SLICE, backend, x, y, first, count)
    np.testing.assert_array_equal(y, x[:, first : first + 2 * count : 2].sum(1))
    assert_guards_intact(y)


@pytest.mark.parametrize(("first", "count"), [(0, 151), (-1, 2), (300, 1)])
def test_a_slice_that_leaves_its_tensor_is_refused(first, count):
    with pytest.raises(ValueError, match="a slice leaves its tensor"):
        tilefold.compile(SLICE)(integers((5, 300)), np.zeros(5, np.float32), first, count)


def test_a_tensor_of_indices(backend):
    x, y = integers(200), np.zeros(200, np.float32)
    body = """
    %empty = tensor.empty() : tensor<200xindex>
    %places = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>],
        iterator_types = ["parallel"]} outs(%empty : tensor<200xindex>) {
    ^body(%old: index):
      %i = linalg.index 0 : index
      %place = affine.apply affine_map<(i) -> (7 * i mod 200)>(%i)
      linalg.yield %place : index
    } -> tensor<200xindex>
    %result = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
        iterator_types = ["parallel"]} ins(%places : tensor<200xindex>) outs(%y : $y) {
    ^body(%place: index, %old: f32):
      %element = tensor.extract %x[%place] : $x
      linalg.yield %element : f32
    } -> $y"""
    call(backend, body, False, x=x, y=y)
    np.testing.assert_array_equal(y, x[7 * np.arange(200) % 200])
