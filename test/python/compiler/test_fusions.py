"""A fusion is right under any schedule that fits it. Small tiles make each strategy cheap."""

import numpy as np
import pytest
from fusion_text import HELD, INNER_OUTER, LOOK_BACK, LOOPED, SPLIT, each_of, make_program
from numpy.testing import assert_allclose, assert_array_equal

from arrays import assert_guards_intact, guarded, guarded_copy, integers, random, run

pytestmark = pytest.mark.filterwarnings("error:.*one block does the work")


def check(backend, body, schedule, inputs, expected, dynamic=False):
    """Runs the fusion, and compares its results exactly. A name may be both."""
    dtype = inputs["x"].dtype
    arrays = {name: guarded(np.shape(each), dtype) for name, each in expected.items()}
    arrays |= {name: guarded_copy(each) for name, each in inputs.items()}
    run(make_program(body, schedule, dynamic, arrays), backend, *arrays.values())
    for name, array in arrays.items():
        assert_guards_intact(array)
        assert_array_equal(array, (inputs | expected)[name], name)


each_extent = pytest.mark.parametrize(
    ("shape", "dynamic"),
    [((8, 64), False), ((7, 53), False), ((7, 53), True), ((3, 0), True), ((0, 5), True)],
    ids=["whole", "ragged", "dynamic", "empty rows", "no rows"],
)


@each_extent
def test_elements_and_broadcasts(backend, shape, dynamic):
    body = """
        %scale = tile.load %row[%i] : !row
        %shift = tile.load %column[%j] : !column
        %scaled = math.fma %e, %scale, %shift : f32
        tile.store %scaled, %y[%i, %j] : !y"""
    x, row, column = integers(shape), integers(shape[0], seed=1), integers(shape[1], seed=2)
    inputs, expected = {"x": x, "row": row, "column": column}, {"y": x * row[:, None] + column}
    check(backend, body, "elementwise, tile = [4, 16]", inputs, expected, dynamic)


@each_of(HELD | LOOPED)
@each_extent
def test_dependent_folds(backend, schedule, shape, dynamic):
    body = """
        %least = tile.fold min %e dim 1 : f32 -> f32
        %above = arith.subf %e, %least : f32
        %sum = tile.fold sum %above dim 1 : f32 -> f32
        %rest = arith.subf %sum, %above : f32
        tile.store %sum, %row[%i] : !row
        tile.store %rest, %y[%i, %j] : !y"""
    x = integers(shape, low=1)
    above = x - x.min(1, keepdims=True, initial=np.inf)
    expected = {"row": above.sum(1), "y": above.sum(1, keepdims=True) - above}
    check(backend, body, schedule, {"x": x}, expected, dynamic)


@each_of(SPLIT)
@each_extent
def test_blocks_share_rows(backend, schedule, shape, dynamic):
    body = """
        %one = arith.constant 1.0 : f32
        %next = arith.addf %e, %one : f32
        %sum = tile.fold sum %next dim 1 : f32 -> f32
        %max = tile.fold max %e dim 1 : f32 -> f32
        %doubled = arith.addf %sum, %sum : f32
        tile.store %next, %y[%i, %j] : !y
        tile.store %doubled, %row[%i] : !row
        tile.store %max, %peak[%i] : !peak"""
    x = integers(shape, low=-99, high=-1)
    expected = {"y": x + 1, "row": 2 * (x + 1).sum(1), "peak": x.max(1, initial=-np.inf)}
    check(backend, body, schedule, {"x": x}, expected, dynamic)


@each_of(INNER_OUTER)
@each_extent
def test_rows_and_columns_at_once(backend, schedule, shape, dynamic):
    body = """
        %one = arith.constant 1.0 : f32
        %sum = tile.fold sum %e dim 1 : f32 -> f32
        %term = math.fma %e, %sum, %one : f32
        %down = tile.fold sum %term dim 0 : f32 -> f32
        %all = tile.fold sum %sum dim 0 : f32 -> f32
        tile.store %term, %y[%i, %j] : !y
        tile.store %down, %column[%j] : !column
        tile.store %all, %total[] : !total"""
    x = integers(shape)
    terms = x * x.sum(1, keepdims=True) + 1
    expected = {"y": terms, "column": terms.sum(0), "total": x.sum()}
    check(backend, body, schedule, {"x": x}, expected, dynamic)


@each_extent
def test_a_total_of_rows_that_stream(backend, shape, dynamic):
    body = """
        %largest = tile.fold absmax %e dim 1 : f32 -> f32
        %all = tile.fold sum %largest dim 0 : f32 -> f32
        tile.store %all, %total[] : !total"""
    x = integers(shape, low=-999, high=999)
    schedule = "inner_outer, tile = [2, 16], split = 0, most_blocks = 3"
    check(backend, body, schedule, {"x": x}, {"total": abs(x).max(1, initial=0).sum()}, dynamic)


@each_of(HELD | LOOPED)
@pytest.mark.parametrize("options", ["", "reverse", "exclusive", "exclusive reverse"])
def test_a_scan_between_folds(backend, schedule, options):
    body = f"""
        %max = tile.fold max %e dim 1 : f32 -> f32
        %below = arith.subf %max, %e : f32
        %running = tile.prefix sum %below dim 1 {options} : f32 -> f32
        %sum = tile.fold sum %running dim 1 : f32 -> f32
        tile.store %running, %y[%i, %j] : !y
        tile.store %sum, %row[%i] : !row"""
    x, step = integers((5, 53)), -1 if "reverse" in options else 1
    below = x.max(1, keepdims=True) - x
    running = below[:, ::step].cumsum(1)[:, ::step] - below * ("exclusive" in options)
    check(backend, body, schedule, {"x": x}, {"y": running, "row": running.sum(1)}, dynamic=True)


@each_of(HELD)
def test_scans_in_both_directions(backend, schedule):
    body = """
        %running = tile.prefix sum %e dim 1 : f32 -> f32
        %later = tile.prefix max %running dim 1 reverse : f32 -> f32
        tile.store %later, %y[%i, %j] : !y"""
    x = integers((5, 53))
    later = np.maximum.accumulate(x.cumsum(1)[:, ::-1], 1)[:, ::-1]
    check(backend, body, schedule, {"x": x}, {"y": later})


@each_of(HELD | LOOPED | SPLIT)
def test_the_first_position_wins(backend, schedule):
    body = """
        %where, %max = tile.fold argmax %e dim 1 : i32 -> i32, i32
        tile.store %where, %row[%i] : !row
        tile.store %max, %peak[%i] : !peak"""
    x = integers((7, 53), np.int32, low=-12, high=0)
    check(backend, body, schedule, {"x": x}, {"row": x.argmax(1), "peak": x.max(1)})


@each_of(INNER_OUTER)
def test_positions_along_rows_and_columns(backend, schedule):
    body = """
        %along = tile.fold argmin %e dim 1 : i32 -> i32
        %down = tile.fold argmin %e dim 0 : i32 -> i32
        tile.store %along, %row[%i] : !row
        tile.store %down, %column[%j] : !column"""
    x = integers((13, 53), np.int32, low=1, high=9)
    check(backend, body, schedule, {"x": x}, {"row": x.argmin(1), "column": x.argmin(0)})


@each_of(LOOK_BACK)
@each_extent
@pytest.mark.parametrize("options", ["", "reverse", "exclusive reverse"])
def test_blocks_share_a_chain_of_scans(backend, schedule, shape, dynamic, options):
    body = f"""
        %shift = tile.load %row[%i] : !row
        %term = arith.addf %e, %shift : f32
        %once = tile.prefix sum %term dim 1 {options} : f32 -> f32
        %twice = tile.prefix sum %once dim 1 {options} : f32 -> f32
        %both = arith.subf %twice, %e : f32
        tile.store %once, %x[%i, %j] : !x
        tile.store %both, %y[%i, %j] : !y"""
    x, row = integers(shape), integers(shape[0], seed=1)
    step = -1 if "reverse" in options else 1

    def scan(terms):
        return terms[:, ::step].cumsum(1)[:, ::step] - terms * ("exclusive" in options)

    once = scan(x + row[:, None])
    expected = {"x": once, "y": scan(once) - x}
    check(backend, body, schedule, {"x": x, "row": row}, expected, dynamic)


@each_of(LOOPED | LOOK_BACK)
@pytest.mark.parametrize("reverse", ["", "reverse"])
def test_positions_go_on_from_tile_to_tile(backend, schedule, reverse):
    body = f"""
        %where = tile.prefix argmax %e dim 1 {reverse} : i32 -> i32
        tile.store %where, %y[%i, %j] : !y"""
    x = integers((3, 53), np.int32, low=-99, high=0)
    found = [j + x[:, j:].argmax(1) if reverse else x[:, : j + 1].argmax(1) for j in range(53)]
    check(backend, body, schedule, {"x": x}, {"y": np.stack(found, 1)})


@each_of(HELD | LOOPED | LOOK_BACK)
@pytest.mark.parametrize("reverse", ["", "reverse"])
def test_a_scan_of_the_users_keeps_its_order(backend, schedule, reverse):
    last_positive = """
    tile.reducer @last_positive identity {
      %none = arith.constant 0 : i32
      tile.yield %none : i32
    } combine {
    ^bb0(%earlier: i32, %later: i32):
      %none = arith.constant 0 : i32
      %is_none = arith.cmpi eq, %later, %none : i32
      %last = arith.select %is_none, %earlier, %later : i32
      tile.yield %last : i32
    }"""
    body = f"""
        %filled = tile.prefix @last_positive %e dim 1 {reverse} : i32 -> i32
        tile.store %filled, %y[%i, %j] : !y"""
    x = integers((5, 53), np.int32, low=-40).clip(0)
    y = guarded(x.shape, np.int32)
    run(last_positive + make_program(body, schedule, False, {"x": x, "y": y}), backend, x, y)
    x, y = (x[:, ::-1], y[:, ::-1]) if reverse else (x, y)
    latest = np.maximum.accumulate(np.where(x > 0, np.arange(53), 0), 1)
    assert_array_equal(y, np.take_along_axis(x, latest, 1))


def test_an_empty_row_has_no_position(backend):
    body = """
        %where = tile.fold argmax %e dim 1 : i32 -> i32
        tile.store %where, %row[%i] : !row"""
    x = np.zeros((3, 0), np.int32)
    with pytest.raises(ValueError, match="no position to give"):
        check(backend, body, LOOPED["looped"], {"x": x}, {"row": x.sum(1)}, dynamic=True)


@each_of(HELD | LOOPED)
def test_a_gather_at_a_folds_result(backend, schedule):
    body = """
        %where = tile.fold argmax %e dim 1 : f32 -> i64
        %index = arith.index_cast %where : i64 to index
        %distance = arith.subi %index, %j : index
        %pad = arith.constant 77.0 : f32
        %found = tile.load %column[%distance] pad %pad : !column
        tile.store %found, %y[%i, %j] : !y"""
    x, column = integers((5, 53)), integers(53, seed=1)
    distance = x.argmax(1)[:, None] - np.arange(53)
    expected = {"y": np.where(distance < 0, 77, column[distance])}
    check(backend, body, schedule, {"x": x, "column": column}, expected)


@each_of(LOOPED | SPLIT)
def test_padding_divides_by_nothing(backend, schedule):
    body = """
        %hundred = arith.constant 100 : i32
        %quotient = arith.divsi %hundred, %e : i32
        %sum = tile.fold sum %quotient dim 1 : i32 -> i32
        tile.store %sum, %row[%i] : !row"""
    x = integers((5, 53), np.int32, low=1)
    check(backend, body, schedule, {"x": x}, {"row": (100 // x).sum(1)})


@each_of(HELD | LOOPED)
@pytest.mark.parametrize("keeps_sum", [False, True])
def test_in_place(backend, schedule, keeps_sum):
    body = """
        %sum = tile.fold sum %e dim 1 : f32 -> f32
        %rest = arith.subf %sum, %e : f32
        tile.store %rest, %x[%i, %j] : !x"""
    x = integers((5, 53))
    expected = {"x": x.sum(1, keepdims=True) - x}
    if keeps_sum:
        body += " tile.store %sum, %row[%i] : !row"
        expected["row"] = x.sum(1)
    check(backend, body, schedule, {"x": x}, expected)


@each_of(SPLIT)
def test_a_result_replaces_what_every_block_reads(backend, schedule):
    body = """
        %old = tile.load %row[%i] : !row
        %term = arith.mulf %e, %old : f32
        %sum = tile.fold sum %term dim 1 : f32 -> f32
        tile.store %sum, %row[%i] : !row"""
    x, row = integers((5, 53)), integers(5, seed=1)
    check(backend, body, schedule, {"x": x, "row": row}, {"row": x.sum(1) * row})


def test_a_transposition_in_place(backend):
    body = """
        %mirrored = tile.load %x[%j, %i] : !x
        %difference = arith.subf %e, %mirrored : f32
        tile.store %difference, %x[%i, %j] : !x"""
    x = integers((21, 21))
    check(backend, body, "elementwise, tile = [8, 8]", {"x": x}, {"x": x - x.T})


@pytest.mark.parametrize("shift", [0, 20])
def test_arguments_that_overlap(backend, shift):
    body = """
        %running = tile.prefix sum %e dim 1 : f32 -> f32
        tile.store %running, %y[%i, %j] : !y"""
    memory = guarded_copy(integers(5 * 53 + shift))
    x, y = memory[: 5 * 53].reshape(5, 53), memory[shift:].reshape(5, 53)
    expected = x.cumsum(1)
    run(make_program(body, LOOPED["looped"], False, {"x": x, "y": y}), backend, x, y)
    assert_array_equal(y, expected)
    assert_guards_intact(memory)


# Where x lies in a dense 5x6x20 array, and the dimensions of x to reduce.
VIEWS = {
    "a middle axis": (lambda x: x, [1]),
    "the outer two": (lambda x: x, [0, 2]),
    "transposed": (lambda x: x.transpose(2, 0, 1), [0]),
    "rows with gaps": (lambda x: x[:, :, 1:18], [1, 2]),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("strategy", ["looped", "split"])
def test_three_dimensions(backend, view, strategy):
    select, dims = VIEWS[view]
    x = select(guarded_copy(integers((5, 6, 20))))
    expected = (x * x + x).sum(tuple(dims))
    y = guarded(expected.shape, np.float32)
    kept = ", ".join(index for dim, index in enumerate(["%i", "%j", "%k"]) if dim not in dims)
    strides = [stride // x.itemsize for stride in x.strides]
    # Transposed, the two kept dimensions merge.
    tile = [4, 8] if view == "transposed" else [2, 4, 8]
    schedule = f"{strategy}, tile = {tile}, threads = 32, most_blocks = 24"
    program = f"""
    !x = memref<{"x".join(map(str, x.shape))}xf32, strided<{strides}>>
    !y = memref<{"x".join(map(str, y.shape))}xf32>
    func.func @f(%x: !x, %y: !y) {{
      tile.fusion (%i, %j, %k) in {x.shape} {{
        %e = tile.load %x[%i, %j, %k] : !x
        %term = math.fma %e, %e, %e : f32
        %sum = tile.fold sum %term dim {dims} : f32 -> f32
        tile.store %sum, %y[{kept}] : !y
      }} {{tile.schedule = #tile.schedule<{schedule}>}}
      return
    }}"""
    run(program, backend, x, y)
    assert_array_equal(y, expected)
    assert_guards_intact(y)


def make_exponents():
    """Rows of x and y: plain, far from 0, masked in three ways, and with a NaN in either."""
    x, y = random((8, 53), np.float32), random((8, 53), np.float32, seed=1)
    x[1] += 10_000
    y[1] -= 10_000
    x[2, :40] = -np.inf
    x[3, 7:] = y[3, 7:] = -3e38
    x[4, :32], y[4, :16] = -3e38, -3e38
    x[5, 50] = y[6, 3] = np.nan
    x[7] = np.linspace(-500, 500, 53)
    return x, y


@each_of(HELD | LOOPED | SPLIT)
@pytest.mark.parametrize("kind", ["expsum_weighted", "expsum_centred"])
def test_an_infinite_weight_outlasts_its_share(backend, schedule, kind):
    types = ["f32"] * (3 if kind == "expsum_weighted" else 4)
    body = f"""
        %weight = tile.load %y[%i, %j] : !y
        %sums:{len(types)} = tile.fold {kind} %e, %weight dim 1 : f32, f32 -> {", ".join(types)}
        tile.store %sums#2, %row[%i] : !row"""
    x, y = np.zeros((2, 2, 53), np.float32)
    x[:, 50], y[0, 1] = 500, -np.inf
    check(backend, body, schedule, {"x": x, "y": y}, {"row": np.array([np.nan, 0])})


@each_of(HELD | LOOPED | SPLIT)
@pytest.mark.parametrize("kind", ["expsum_weighted", "expsum_centred"])
def test_exponential_sums(backend, schedule, kind):
    count = 3 if kind == "expsum_weighted" else 4
    types = ", ".join(["f32"] * count)
    body = f"""
        %weight = tile.load %y[%i, %j] : !y
        %sums:{count} = tile.fold {kind} %e, %weight dim 1 : f32, f32 -> {types}
        %mean = arith.divf %sums#2, %sums#1 : f32
        tile.store %sums#0, %peak[%i] : !peak
        tile.store %mean, %row[%i] : !row"""
    x, y = make_exponents()
    arrays = {"x": x, "y": y, "peak": guarded((8,), np.float32), "row": guarded((8,), np.float32)}
    run(make_program(body, schedule, False, arrays), backend, *arrays.values())

    x, y = x.astype(np.float64), y.astype(np.float64)
    if kind == "expsum_centred":
        y -= y.max(1, keepdims=True)
    terms = np.exp(x - x.max(1, keepdims=True))
    assert_array_equal(arrays["peak"], x.max(1))
    assert_allclose(arrays["row"], (terms * y).sum(1) / terms.sum(1), rtol=2e-6, atol=1e-6)


def test_exponential_sums_of_nothing(backend):
    body = """
        %sums:4 = tile.fold expsum_centred %e, %e dim 1 : f32, f32 -> f32, f32, f32, f32
        %magnitude = math.absf %sums#2 : f32
        %both = arith.addf %sums#1, %magnitude : f32
        %larger = arith.maximumf %sums#0, %sums#3 : f32
        tile.store %both, %row[%i] : !row
        tile.store %larger, %peak[%i] : !peak"""
    x, expected = np.zeros((3, 0), np.float32), {"row": np.zeros(3), "peak": np.full(3, -np.inf)}
    check(backend, body, SPLIT["split"], {"x": x}, expected, dynamic=True)


@each_of(HELD | LOOPED)
@pytest.mark.parametrize("shape", [(5, 37), (1, 64)], ids=str)
def test_a_loop_in_the_body_meets_no_padding(backend, schedule, shape):
    """It counts the doublings that take an element to 1000, which 0 would never reach."""
    body = """%limit = arith.constant 1000 : i32
        %zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %end:2 = scf.while (%v = %e, %count = %zero) : (i32, i32) -> (i32, i32) {
          %is_small = arith.cmpi slt, %v, %limit : i32
          scf.condition(%is_small) %v, %count : i32, i32
        } do {
        ^bb0(%v: i32, %count: i32):
          %twice = arith.addi %v, %v : i32
          %more = arith.addi %count, %one : i32
          scf.yield %twice, %more : i32, i32
        }
        %sum = tile.fold sum %end#1 dim 1 : i32 -> i32
        tile.store %sum, %row[%i] : !row"""
    arrays = {"x": integers(shape, np.int32, 1, 2000), "row": np.zeros(shape[0], np.int32)}
    run(make_program(body, schedule, True, arrays), backend, *arrays.values())
    doublings = np.ceil(np.log2(1000 / arrays["x"])).clip(0)
    np.testing.assert_array_equal(arrays["row"], doublings.sum(1))
