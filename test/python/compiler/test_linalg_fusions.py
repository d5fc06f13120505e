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


LAYER_NORM = """
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %rows = memref.dim %x, %c0 : $x
    %columns = memref.dim %x, %c1 : $x
    %zero = arith.constant 0.0 : f32
    %stat = memref.alloc(ROWS) : VECTOR
    %wide = memref.alloc(BOTH) : $x
    %centred = memref.alloc(BOTH) : $x
    linalg.fill ins(%zero : f32) outs(%stat : VECTOR)
    linalg.reduce { arith.addf } ins(%x : $x) outs(%stat : VECTOR) dimensions = [1]
    linalg.map ins(%stat : VECTOR) outs(%stat : VECTOR) (%sum: f32, %old: f32) {
      %mean = arith.divf %sum, %count : f32
      linalg.yield %mean : f32
    }
    linalg.broadcast ins(%stat : VECTOR) outs(%wide : $x) dimensions = [1]
    linalg.sub ins(%x, %wide : $x, $x) outs(%centred : $x)
    linalg.square ins(%centred : $x) outs(%wide : $x)
    linalg.fill ins(%zero : f32) outs(%stat : VECTOR)
    linalg.reduce { arith.addf } ins(%wide : $x) outs(%stat : VECTOR) dimensions = [1]
    linalg.map ins(%stat : VECTOR) outs(%stat : VECTOR) (%sum: f32, %old: f32) {
      %variance = arith.divf %sum, %count : f32
      %scale = math.rsqrt %variance : f32
      linalg.yield %scale : f32
    }
    linalg.broadcast ins(%stat : VECTOR) outs(%wide : $x) dimensions = [1]
    linalg.mul ins(%centred, %wide : $x, $x) outs(%centred : $x)
    linalg.broadcast ins(%weight : $weight) outs(%wide : $x) dimensions = [0]
    linalg.mul ins(%centred, %wide : $x, $x) outs(%y : $y)
    memref.dealloc %wide : $x"""


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("shape", [(37, 130), (64, 64)])
def test_a_bufferized_layer_norm_is_one_launch(backend, shape, dynamic):
    x, weight = random(shape, np.float32) + 3, integers(shape[1])
    y, count = guarded(shape, np.float32), np.float32(shape[1])
    body = LAYER_NORM.replace("VECTOR", f"memref<{'?' if dynamic else shape[0]}xf32>")
    body = body.replace("ROWS", "%rows" * dynamic).replace("BOTH", "%rows, %columns" * dynamic)
    call(backend, body, dynamic, x=x, weight=weight, y=y, count=count)
    centred = x - x.mean(1, np.float64, keepdims=True)
    np.testing.assert_allclose(y, centred / centred.std(1, keepdims=True) * weight, atol=2e-5)
    assert_guards_intact(y)
    (launch,) = get_launches(body, dynamic, x=x, weight=weight, y=y, count=count)
    assert launch["workspace_bytes"] == 0


STEPS = {
    "linalg.negf ins(%A : $x) outs(%C : $x)": lambda a, b: -a,
    "linalg.sub ins(%A, %B : $x, $x) outs(%C : $x)": lambda a, b: a - b,
    "linalg.transpose ins(%A : $x) outs(%C : $x) permutation = [1, 0]": lambda a, b: a.T,
    "memref.copy %A, %C : $x to $x": lambda a, b: a,
    **{
        f"""linalg.fill ins(%low : f32) outs(%v : $w)
        linalg.reduce {{ arith.maximumf }} ins(%A : $x) outs(%v : $w) dimensions = [{dim}]
        linalg.broadcast ins(%v : $w) outs(%C : $x) dimensions = [{to}]""": (
            lambda a, b, dim=dim, to=to: np.expand_dims(np.maximum(a.max(dim), -2), to) + 0 * a
        )
        for dim in (0, 1)
        for to in (0, 1)
    },
}


@pytest.mark.parametrize("seed", range(40))
def test_random_ops_on_temporaries(backend, seed):
    """The arrays are square, so that only their strides tell rows from columns."""
    rng = np.random.default_rng(seed)
    x, y = integers((12, 12), low=-99, high=99, seed=seed), integers((12, 12), seed=99)
    held = {"x": x.copy(), "y": y.copy()}
    body = """%low = arith.constant -2.0 : f32
    %s = memref.alloc() : $x
    %t = memref.alloc() : $x
    %v = memref.alloc() : $w\n"""
    for dest in ["s", "t", *rng.choice([*"ssttxy"], 4), "y"]:
        text, compute = [*STEPS.items()][rng.integers(len(STEPS))]
        a, b = rng.choice([*held], 2)
        held[dest] = compute(held[a], held[b])
        body += text.replace("%A", f"%{a}").replace("%B", f"%{b}").replace("%C", f"%{dest}") + "\n"
    call(backend, body, x=x, y=y, w=integers(12))
    np.testing.assert_array_equal([x, y], [held["x"], held["y"]])


def test_a_later_op_sees_a_write_through_another_argument(backend):
    x, z = integers(500), np.zeros(500, np.float32)
    expected = -2 * x
    body = """
    %t = memref.alloc() : $x
    linalg.negf ins(%x : $x) outs(%t : $x)
    memref.copy %t, %y : $x to $y
    linalg.add ins(%x, %t : $x, $x) outs(%z : $z)"""
    call(backend, body, x=x, y=x, z=z)
    np.testing.assert_array_equal(z, expected)
