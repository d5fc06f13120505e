"""Linalg ops give what their loops would, through each of the ways to convert them."""

import ml_dtypes
import numpy as np
import pytest
from linalg_text import MULTIPLY_AND_ADD, call, fill, generic, write

import tilefold
from arrays import assert_guards_intact, guarded, guarded_copy, integers, random, run


def reduce(op, dims):
    return f"linalg.reduce {{ arith.{op} }} ins(%x : $x) outs(%y : $y) dimensions = {list(dims)}"


def on_unsigned(ufunc):
    return lambda a, b: ufunc(a.view(np.uint32), b.view(np.uint32)).view(np.int32)


OPERATORS = {
    "addf": np.add,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "addi": np.add,
    "muli": np.multiply,
    "maxsi": np.maximum,
    "minsi": np.minimum,
    "maxui": on_unsigned(np.maximum),
    "minui": on_unsigned(np.minimum),
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
}


def fold(op, x, start):
    for column in x.T:
        start = OPERATORS[op](start, np.ascontiguousarray(column))
    return start


@pytest.mark.parametrize("op", OPERATORS)
def test_an_operator_joins_what_the_output_held(backend, op):
    dtype = np.float32 if op.endswith("f") else np.int32
    x, start = integers((5, 301), dtype), integers(5, dtype, -20, 20, seed=1)
    if op == "muli":
        x |= 1
    y = guarded_copy(start)
    call(backend, reduce(op, [1]), x=x, y=y)
    np.testing.assert_array_equal(y, fold(op, x, start))
    assert_guards_intact(y)


@pytest.mark.parametrize("op", ["maximumf", "minimumf", "maxnumf", "minnumf"])
@pytest.mark.parametrize("start", ["0xFF800000", "0x7F800000", "0x7FC00000", "0x40000000"])
def test_nan_follows_the_operator(backend, op, start):
    x, y = random((3, 200), np.float32), guarded((3,), np.float32)
    x[0, 77] = x[1] = np.nan
    call(backend, fill(start) + reduce(op, [1]), x=x, y=y)
    first = np.full(3, int(start, 16), np.uint32).view(np.float32)
    np.testing.assert_array_equal(y, fold(op, x, first))


@pytest.mark.parametrize("op", ["andi", "ori", "xori", "addi"])
def test_booleans(backend, op):
    x = np.array([[True] * 99, [False] * 99, [True] * 98 + [False]])
    y = guarded_copy(np.full(3, op == "andi"))
    expected = fold("xori" if op == "addi" else op, x, y.copy())
    call(backend, reduce(op, [1]), x=x, y=y)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("shape", "dims"),
    [
        ((70_001,), [0]),
        ((300, 33), [0]),
        ((5, 6, 70), [0, 2]),
        ((5, 6, 70), [0, 1, 2]),
        ((4, 0), [1]),
        ((0, 4), [1]),
    ],
)
@pytest.mark.parametrize("start", [0.0, 3.0])
def test_a_sum_after_a_fill(backend, shape, dims, dynamic, start):
    x = integers(shape)
    expected = x.sum(tuple(dims)) + start
    y = guarded(expected.shape, np.float32)
    call(backend, fill(start) + reduce("addf", dims), dynamic, x=x, y=y)
    np.testing.assert_array_equal(y, expected)
    assert_guards_intact(y)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_are_added_in_f32(backend, dtype):
    x, y = np.ones((2, 8192), dtype), np.zeros(2, dtype)
    call(backend, reduce("addf", [1]), x=x, y=y)
    assert y.tolist() == [8192, 8192]


def test_a_fill_that_something_reads_stays(backend):
    x, y, z = integers((4, 100)), guarded((4,), np.float32), guarded((4,), np.float32)
    copy = "memref.copy %y, %z : $y to $z\n"
    call(backend, fill(0.0) + copy + reduce("addf", [1]), x=x, y=y, z=z)
    np.testing.assert_array_equal(y, x.sum(1))
    np.testing.assert_array_equal(z, 0)


@pytest.mark.parametrize("seed", range(60))
def test_random_contractions(backend, seed):
    """Two inputs and an output, each along some of the loops and in any order."""
    rng = np.random.default_rng(seed)
    loops = "ijkl"[: rng.integers(1, 5)]
    choices = [1, 2, 3, 7, 16] + [33, 130] * (len(loops) < 3)
    extents = {loop: int(rng.choice(choices)) for loop in loops}
    a, b, y = ("".join(rng.permutation([*loops])[: rng.integers(len(loops) + 1)]) for _ in "aby")
    a += "".join(loop for loop in loops if loop not in a + b)
    arrays = {
        name: guarded_copy(integers([extents[loop] for loop in at], low=-3, high=4, seed=seed + n))
        for n, (name, at) in enumerate({"a": a, "b": b, "y": y}.items())
    }
    expected = arrays["y"] + np.einsum(f"{a},{b}->{y}", arrays["a"], arrays["b"])
    inputs = {"a": ", ".join(a), "b": ", ".join(b)}
    body = generic(loops, inputs, {"y": ", ".join(y)}, MULTIPLY_AND_ADD)
    call(backend, body, dynamic=bool(seed % 2), **arrays)
    np.testing.assert_array_equal(arrays["y"], expected)
    assert_guards_intact(arrays["y"])


@pytest.mark.parametrize("taps", [5, 200])
def test_a_compound_index(backend, taps):
    a, b, y = integers(taps + 299), integers(taps, seed=1), np.zeros(300, np.float32)
    body = generic("ik", {"a": "i + k", "b": "k"}, {"y": "i"}, MULTIPLY_AND_ADD)
    call(backend, body, a=a, b=b, y=y)
    np.testing.assert_array_equal(y, np.correlate(a, b))


@pytest.mark.parametrize(
    ("index", "fits", "too_short"),
    [("i + k", 12, 11), ("2 * i - k + 4", 19, 18), ("3 - k", 99, 99)],
)
def test_an_index_outside_its_operand_is_refused(index, fits, too_short):
    b, y = integers(5), np.zeros(8, np.float32)
    body = generic("ik", {"a": index, "b": "k"}, {"y": "i"}, MULTIPLY_AND_ADD)
    kernel = tilefold.compile(write(body, dynamic=True, a=b, b=b, y=y))
    with pytest.raises(ValueError, match="dimension 0 of 'a' does not hold every index"):
        kernel(integers(too_short), b, y)
    assert not y.any()
    kernel(integers(0), b[:0], y)
    taps = 5 if fits != too_short else 4
    kernel(np.ones(fits, np.float32), b[:taps], y)
    np.testing.assert_array_equal(y, b[:taps].sum())


@pytest.mark.parametrize("width", [9, 700])
def test_a_captured_scalar_and_a_second_output(backend, width):
    x, y, z = integers((6, width)), np.ones(6, np.float32), guarded((6, width), np.float32)
    body = """
    %scaled = arith.mulf %x_, %scale : f32
    %next = arith.subf %y_, %scaled : f32
    linalg.yield %next, %scaled : f32, f32"""
    body = generic("ij", {"x": "i, j"}, {"y": "i", "z": "i, j"}, body)
    call(backend, body, x=x, y=y, z=z, scale=np.float32(3))
    np.testing.assert_array_equal(y, 1 - 3 * x.sum(1))
    np.testing.assert_array_equal(z, 3 * x)
    assert_guards_intact(z)


@pytest.mark.parametrize(
    "new_best",
    ["arith.select %wins, %x_, %y_", "arith.maxnumf %x_, %y_", "arith.maximumf %y_, %x_"],
)
@pytest.mark.parametrize("width", [40, 5000])
def test_argmax_takes_the_first_of_equals(backend, new_best, width):
    x, y, at = integers((4, width)), guarded((4,), np.float32), guarded((4,), np.int32)
    x[3] = -np.inf
    skips_nan = "maximumf" not in new_best
    if skips_nan:
        x[1, :3] = np.nan
    body = f"""
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpf ogt, %x_, %y_ : f32
    %best = {new_best} : f32
    %where = arith.select %wins, %here, %at_ : i32
    linalg.yield %best, %where : f32, i32"""
    body = generic("ij", {"x": "i, j"}, {"y": "i", "at": "i"}, body)
    call(backend, fill("0xFF800000") + fill(-1, "i32", "at") + body, x=x, y=y, at=at)
    np.testing.assert_array_equal(y, np.nanmax(x, 1))
    assert at.tolist() == [*np.nanargmax(x[:3], 1), -1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("compare", "keeps_old"),
    [("ogt, %x_, %y_", False), ("ule, %x_, %y_", True), ("uge, %y_, %x_", True)],
)
def test_argmax_with_a_comparison_for_each_select(backend, compare, keeps_old):
    x, y, at = integers((4, 3000)), guarded((4,), np.float32), guarded((4,), np.int32)
    x[1, 0] = x[2, -1] = np.nan
    order = -1 if keeps_old else 1
    body = f"""
    %j = linalg.index 1 : index
    %shifted = affine.apply affine_map<(j) -> (j + 10)>(%j)
    %here = arith.index_cast %shifted : index to i32
    %first = arith.cmpf {compare} : f32
    %best = arith.select %first, {", ".join(["%x_", "%y_"][::order])} : f32
    %second = arith.cmpf {compare} : f32
    %where = arith.select %second, {", ".join(["%here", "%at_"][::order])} : i32
    linalg.yield %best, %where : f32, i32"""
    body = generic("ij", {"x": "i, j"}, {"y": "i", "at": "i"}, body)
    call(backend, fill("0xFF800000") + fill(-1, "i32", "at") + body, x=x, y=y, at=at)
    np.testing.assert_array_equal(y, np.nanmax(x, 1))
    np.testing.assert_array_equal(at, np.nanargmax(x, 1) + 10)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("predicate", ["sgt", "sge", "slt", "sle", "ugt", "uge", "ult", "ule"])
@pytest.mark.parametrize("choices", ["%old, %new", "%new, %old"])
def test_an_integer_extremum_written_as_a_select(backend, predicate, choices):
    x, start = integers((3, 500), np.int32, -1000, 1000), integers(3, np.int32, seed=1)
    y = guarded_copy(start)
    body = f"""linalg.reduce ins(%x : $x) outs(%y : $y) dimensions = [1] (%new: i32, %old: i32) {{
      %holds = arith.cmpi {predicate}, %old, %new : i32
      %next = arith.select %holds, {choices} : i32
      linalg.yield %next : i32
    }}"""
    call(backend, body, x=x, y=y)
    extremum = "max" if (predicate[1] == "g") == choices.startswith("%old") else "min"
    np.testing.assert_array_equal(y, fold(f"{extremum}{predicate[0]}i", x, start))


def test_any_other_body_runs_in_order(backend):
    x, y = integers((300, 100), low=0), np.zeros(300, np.float32)
    body = """
    %next = arith.subf %x_, %y_ : f32
    linalg.yield %next : f32"""
    with pytest.warns(UserWarning, match="not known to be associative"):
        call(backend, generic("ij", {"x": "i, j"}, {"y": "i"}, body), x=x, y=y)
    np.testing.assert_array_equal(y, x[:, 1::2].sum(1) - x[:, ::2].sum(1))


@pytest.mark.parametrize("dynamic", [False, True])
def test_ops_pass_results_through_a_temporary(backend, dynamic):
    x, y = integers((37, 130)), guarded((130, 37), np.float32)
    body = f"""
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %rows = memref.dim %x, %c0 : $x
    %columns = memref.dim %x, %c1 : $x
    %sums = memref.alloc({"%rows" * dynamic}) : memref<ROWSxf32>
    %spread = memref.alloc({"%rows, %columns" * dynamic}) : $x
    %zero = arith.constant 0.0 : f32
    linalg.fill ins(%zero : f32) outs(%sums : memref<ROWSxf32>)
    linalg.reduce {{ arith.addf }} ins(%x : $x) outs(%sums : memref<ROWSxf32>) dimensions = [1]
    linalg.broadcast ins(%sums : memref<ROWSxf32>) outs(%spread : $x) dimensions = [1]
    linalg.map {{ arith.subf }} ins(%x, %spread : $x, $x) outs(%spread : $x)
    linalg.transpose ins(%spread : $x) outs(%y : $y) permutation = [1, 0]
    memref.dealloc %sums : memref<ROWSxf32>"""
    call(backend, body.replace("ROWS", "?" if dynamic else "37"), dynamic, x=x, y=y)
    np.testing.assert_array_equal(y, (x - x.sum(1, keepdims=True)).T)
    assert_guards_intact(y)


@pytest.mark.parametrize(
    ("op", "a", "b"), [("dot", 999, 999), ("matvec", (9, 200), 200), ("matmul", (9, 70), (70, 5))]
)
def test_named_products_widen_their_inputs(backend, op, a, b):
    a, b = integers(a, np.int8, -128, 128), integers(b, np.int8, -128, 128, seed=1)
    expected = a.astype(np.int32) @ b + 1
    y = np.ones(expected.shape, np.int32)
    call(backend, f"linalg.{op} ins(%a, %b : $a, $b) outs(%y : $y)", a=a, b=b, y=y)
    np.testing.assert_array_equal(y, expected)


def test_a_subview_as_an_operand(backend):
    x, y = integers((8, 300)), np.zeros(4, np.float32)
    part = "memref<4x100xf32, strided<[300, 2], offset: 605>>"
    body = f"""
    %part = memref.subview %x[2, 5] [4, 100] [1, 2] : $x to {part}
    linalg.reduce {{ arith.addf }} ins(%part : {part}) outs(%y : $y) dimensions = [1]"""
    call(backend, body, x=x, y=y)
    np.testing.assert_array_equal(y, x[2:6, 5:205:2].sum(1))


@pytest.mark.parametrize("dynamic", [False, True])
def test_reshapes_regroup_the_elements(backend, dynamic):
    x, y = integers((6, 4, 50)), np.zeros((3, 2), np.float32)
    flat, pairs = ("?x?", "?x?x?") if dynamic else ("6x200", "3x2x200")
    flat, pairs = f"memref<{flat}xf32>", f"memref<{pairs}xf32>"
    body = f"""
    %flat = memref.collapse_shape %x [[0], [1, 2]] : $x into {flat}
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %rows = memref.dim %flat, %c0 : {flat}
    %width = memref.dim %flat, %c1 : {flat}
    %half = affine.apply affine_map<()[n] -> (n floordiv 2)>()[%rows]
    %pairs = memref.expand_shape %flat [[0, 1], [2]]
        output_shape [{"%half, %c2, %width" if dynamic else "3, 2, 200"}] : {flat} into {pairs}
    linalg.reduce {{ arith.addf }} ins(%pairs : {pairs}) outs(%y : $y) dimensions = [2]"""
    call(backend, body, dynamic, x=x, y=y)
    np.testing.assert_array_equal(y, x.reshape(3, 2, 200).sum(2))
    if dynamic:
        with pytest.raises(ValueError, match="dimension 0 of 'x' does not have the extent"):
            call(backend, body, dynamic, x=integers((7, 4, 50)), y=y)


def test_reshapes_and_subviews_of_each_other(backend):
    x, y = integers((3, 8, 300)), guarded_copy(np.zeros((2, 1), np.float32))
    part = "memref<4x100xf32, strided<[300, 2], offset: 3005>>"
    groups = "memref<4x2x50xf32, strided<[300, 100, 2], offset: 3005>>"
    last = "memref<2x50xf32, strided<[100, 2], offset: 3905>>"
    body = f"""
    %part = memref.subview %x[1, 2, 5] [1, 4, 100] [1, 1, 2] : $x to {part}
    %groups = memref.expand_shape %part [[0], [1, 2]] output_shape [4, 2, 50] : {part} into {groups}
    %last = memref.subview %groups[3, 0, 0] [1, 2, 50] [1, 1, 1] : {groups} to {last}
    %sums = memref.collapse_shape %y [[0, 1]] : $y into memref<2xf32>
    linalg.reduce {{ arith.addf }} ins(%last : {last}) outs(%sums : memref<2xf32>)
        dimensions = [1]"""
    call(backend, body, x=x, y=y)
    np.testing.assert_array_equal(y, x[1, 5, 5:205:2].reshape(2, 50).sum(1, keepdims=True))
    assert_guards_intact(y)


def test_rows_with_gaps_cannot_be_merged():
    rows, flat = "memref<?x?xf32, strided<[?, 1]>>", "memref<?xf32, strided<[?]>>"
    kernel = tilefold.compile(f"""func.func @f(%x: {rows}, %y: memref<f32>) {{
      %flat = memref.collapse_shape %x [[0, 1]] : {rows} into {flat}
      linalg.reduce {{ arith.addf }} ins(%flat : {flat}) outs(%y : memref<f32>) dimensions = [0]
      return
    }}""")
    x, y = integers((4, 90)), np.zeros((), np.float32)
    with pytest.raises(ValueError, match="dimension 0 of 'x' does not have the stride"):
        kernel(x[:, :80], y)
    kernel(x, y)
    kernel(x[:1, :80], y)
    assert y == x.sum() + x[0, :80].sum()


def test_a_constant_and_a_buffer_on_the_stack(backend):
    x, y = integers((4, 100)), guarded((4,), np.float32)
    body = """
    %threes = memref.get_global @threes : $y
    %sums = memref.alloca() : $y
    memref.copy %threes, %sums : $y to $y
    linalg.reduce { arith.addf } ins(%x : $x) outs(%sums : $y) dimensions = [1]
    linalg.mul ins(%sums, %threes : $y, $y) outs(%y : $y)"""
    constant = 'memref.global "private" constant @threes : memref<4xf32> = dense<3.0>\n'
    run(constant + write(body, x=x, y=y), backend, x, y)
    np.testing.assert_array_equal(y, (x.sum(1) + 3) * 3)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("shape", "dim", "dtype", "tolerance"),
    [
        ((37, 100), 1, np.float32, 1e-5),
        ((100, 37), 0, np.float32, 1e-5),
        ((3, 50, 7), 1, np.float64, 1e-13),
        ((5, 4096), 1, ml_dtypes.bfloat16, 2**-8 + 1e-5),
        ((2, 40_001), 1, np.float32, 1e-5),
        ((1,), 0, np.float32, 0),
        ((3, 0), 1, np.float32, 0),
    ],
)
def test_softmax(backend, shape, dim, dtype, tolerance, dynamic):
    # The exponentials of these overflow, unless the largest is taken off first.
    x, y = (random(shape, np.float64) * 4 + 800).astype(dtype), guarded(shape, dtype)
    call(backend, f"linalg.softmax dimension({dim}) ins(%x : $x) outs(%y : $y)", dynamic, x=x, y=y)
    weights = np.exp(x.astype(np.float64) - 800)
    expected = weights / weights.sum(dim, keepdims=True)
    np.testing.assert_allclose(y.astype(np.float64), expected, rtol=tolerance)
    assert_guards_intact(y)


@pytest.mark.parametrize(
    ("body", "wrong"),
    [(reduce("addf", [1]), 3), ("linalg.softmax dimension(1) ins(%x : $x) outs(%y : $y)", (4, 8))],
)
def test_extents_that_disagree_are_refused(body, wrong):
    x, y = integers((4, 9)), np.zeros(wrong, np.float32)
    kernel = tilefold.compile(write(body, dynamic=True, x=x, y=y))
    with pytest.raises(ValueError, match="of 'y' does not have the extent"):
        kernel(x, y)
    assert not y.any()
