"""Linalg ops on memrefs become fusions, whatever they capture and however their operands lie."""

import numpy as np
import pytest
from linalg_text import MULTIPLY_AND_ADD, call, fill, generic, write

import tilefold
from arrays import assert_guards_intact, guarded, guarded_copy, integers, random, run


def weighted_sum(weight):
    body = f"""
    %term = arith.mulf %x_, {weight} : f32
    %next = arith.addf %y_, %term : f32
    linalg.yield %next : f32"""
    return fill(0.0) + generic("ij", {"x": "i, j"}, {"y": "i"}, body)


def get_launches(body, dynamic=False, **arguments):
    kernel = tilefold.compile(write(body, dynamic, **arguments))
    return kernel.report(*arguments.values())["kernels"]


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_captured_scalar_costs_no_blocks(dynamic):
    x, y = np.zeros((4, 1_000_000), np.float32), np.zeros(4, np.float32)
    (scaled,), (squared,) = (
        get_launches(weighted_sum(weight), dynamic, x=x, y=y, scale=np.float32(2))
        for weight in ("%scale", "%x_")
    )
    assert scaled["grid"] == squared["grid"]
    assert scaled["grid"][0] > 100


def test_a_call_specialises_on_the_length_of_a_row():
    body = "linalg.softmax dimension(1) ins(%x : $x) outs(%y : $y)"
    x = np.zeros((500, 300), np.float32)
    (launch,) = get_launches(body, dynamic=True, x=x, y=x.copy())
    assert launch["strategy"] == "persistent"


def test_blocks_share_a_row_with_a_captured_scalar(backend):
    x, y = integers((2, 70_001)), guarded((2,), np.float32)
    call(backend, weighted_sum("%scale"), dynamic=True, x=x, y=y, scale=np.float32(2))
    np.testing.assert_array_equal(y, 2 * x.sum(1))
    assert_guards_intact(y)


@pytest.mark.filterwarnings("error")
def test_a_body_gathers_and_asks_for_extents(backend):
    at, table = integers((5, 300), np.int32, 0, 40), integers(40, seed=1)
    y = np.ones(5, np.float32)
    body = """
    %c0 = arith.constant 0 : index
    %length = memref.dim %table, %c0 : $table
    %forwards = arith.index_cast %at_ : i32 to index
    %backwards = affine.apply affine_map<(n, i) -> (n - 1 - i)>(%length, %forwards)
    %term = memref.load %table[%backwards] : $table
    %next = arith.addf %y_, %term : f32
    linalg.yield %next : f32"""
    call(backend, generic("ij", {"at": "i, j"}, {"y": "i"}, body), True, at=at, table=table, y=y)
    np.testing.assert_array_equal(y, 1 + table[::-1][at].sum(1))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_body_with_control_flow(backend, dynamic):
    x, y = integers((7, 3, 50)), guarded((7, 3, 50), np.float32)
    body = """
    %zero = arith.constant 0.0 : f32
    %positive = arith.cmpf ogt, %x_, %zero : f32
    %kept = scf.if %positive -> f32 { scf.yield %x_ : f32 } else { scf.yield %zero : f32 }
    linalg.yield %kept : f32"""
    call(backend, generic("ijk", {"x": "i, j, k"}, {"y": "i, j, k"}, body), dynamic, x=x, y=y)
    np.testing.assert_array_equal(y, np.maximum(x, 0))
    assert_guards_intact(y)


@pytest.mark.parametrize("compare", ["ogt", "olt"])
def test_blocks_that_share_an_argmax_take_the_first_of_equals(backend, compare):
    x, y, at = integers((2, 40_000)), np.zeros(2, np.float32), np.full(2, -1, np.int32)
    body = f"""
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %term = arith.mulf %x_, %scale : f32
    %wins = arith.cmpf {compare}, %term, %y_ : f32
    %best = arith.select %wins, %term, %y_ : f32
    %where = arith.select %wins, %here, %at_ : i32
    linalg.yield %best, %where : f32, i32"""
    x[1, :30_000] = 0
    body = generic("ij", {"x": "i, j"}, {"y": "i", "at": "i"}, body)
    call(backend, body, x=x, y=y, at=at, scale=np.float32(-1))
    np.testing.assert_array_equal(at, x.argmin(1) if compare == "ogt" else x.argmax(1))
    np.testing.assert_array_equal(y, -x[[0, 1], at])


def test_an_empty_loop_reads_no_operand(backend):
    a, b, y = integers(0), integers(0), np.ones(300, np.float32)
    body = generic("ik", {"a": "1000 * i + 1", "b": "k"}, {"y": "i"}, MULTIPLY_AND_ADD)
    call(backend, body, dynamic=True, a=a, b=b, y=y)
    np.testing.assert_array_equal(y, 1)


@pytest.mark.parametrize("shape", [(9, 100), (2, 40_001)])
@pytest.mark.parametrize("dest", ["x", "y"])
def test_softmax_in_place(backend, shape, dest):
    x = random(shape, np.float32)
    weights = np.exp(x.astype(np.float64))
    body = f"linalg.softmax dimension(1) ins(%x : $x) outs(%{dest} : $x)"
    call(backend, body, dynamic=True, x=x, y=x)
    np.testing.assert_allclose(x, weights / weights.sum(1, keepdims=True), rtol=1e-5)


def test_a_transpose_in_place(backend):
    x = integers((100, 100))
    expected = x.T.copy()
    call(backend, "linalg.transpose ins(%x : $x) outs(%x : $x) permutation = [1, 0]", x=x)
    np.testing.assert_array_equal(x, expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("source", "dest"), [(0, 5), (5, 0)])
def test_arguments_that_overlap_in_part(backend, source, dest):
    both = guarded_copy(integers(5005))
    x, y = both[source : source + 5000], both[dest : dest + 5000]
    expected = -x
    run(write("linalg.negf ins(%x : $x) outs(%y : $y)", x=x, y=y), backend, x, y)
    np.testing.assert_array_equal(y, expected)
    assert_guards_intact(both)
