"""A value is the same whether the compiler folds it or the kernel computes it."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import tilefold
from arrays import guarded
from one_block import run_block

FLOATS = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
INTEGERS = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
TYPES = FLOATS | INTEGERS


def get_edges(element):
    dtype = TYPES[element]
    if element in INTEGERS:
        info = np.iinfo(dtype)
        # Rounding this to bf16 directly, and through f32, give different numbers.
        tie = (2**24 + 2**16 + 1) % info.max
        return np.array([0, 1, -1, 7, -3, tie, info.min, info.max], dtype)
    largest = float(ml_dtypes.finfo(dtype).max)
    return np.array([0.0, -0.0, 1, -2.5, 32, largest, np.inf, -np.inf, np.nan]).astype(dtype)


def write_constant(value, element):
    return f"arith.constant 0x{value.view(f'u{value.itemsize}'):X} : {element}"


def assert_folds_faithfully(backend, op, source, result, rows):
    """`op` computes %r from %a, and perhaps %b. Each row runs with any of them constant."""
    x = np.array(rows, TYPES[source])
    choices = list(itertools.product([False, True], repeat=x.shape[1]))
    y = guarded((len(x), len(choices)), TYPES[result])
    lines = []
    for (row, values), (column, known) in itertools.product(enumerate(x), enumerate(choices)):
        case = [
            f"%{name} = "
            + (write_constant(value, source) if is_known else f"tile.load %x[%c{row}, %c{at}] : !x")
            for at, (name, value, is_known) in enumerate(zip("ab", values, known, strict=False))
        ]
        case += [op, f"tile.store %r, %y[%c{row}, %c{column}] : !y"]
        lines.append("scf.for %once = %c0 to %c1 step %c1 {\n" + "\n".join(case) + "\n}")
    run_block(backend, "tile.parallel (%i) in (1) {\n" + "\n".join(lines) + "\n}", 32, x=x, y=y)
    for row, results in zip(x, y, strict=True):
        assert len({repr(each.item()) for each in results}) == 1, f"{row} gives {results}"


@pytest.mark.parametrize("element", ["f8E4M3FN", "f8E5M2", "bf16", "f32"])
@pytest.mark.parametrize(
    "op", ["addf", "subf", "mulf", "divf", "remf", "maxnumf", "minnumf", "maximumf", "minimumf"]
)
def test_float_arithmetic(backend, op, element):
    rows = list(itertools.product(get_edges(element), repeat=2))
    assert_folds_faithfully(backend, f"%r = arith.{op} %a, %b : {element}", element, element, rows)


@pytest.mark.parametrize("element", ["i8", "i64"])
@pytest.mark.parametrize(
    "op", ["muli", "divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi"]
)
def test_integer_arithmetic(backend, op, element):
    lowest = np.iinfo(TYPES[element]).min
    pairs = itertools.product(get_edges(element), repeat=2)
    rows = [(a, b) for a, b in pairs if b != 0 and (a, b) != (lowest, -1)]
    assert_folds_faithfully(backend, f"%r = arith.{op} %a, %b : {element}", element, element, rows)


@pytest.mark.parametrize("element", ["f8E5M2", "f32"])
@pytest.mark.parametrize(
    "op", ["absf", "sqrt", "exp", "log", "log1p", "tanh", "erf", "round", "roundeven", "ceil"]
)
def test_functions(op, element):
    """On the simulator alone: a GPU's compiler may fold a library function in its own way."""
    values = [*get_edges(element), *np.linspace(-3, 3, 25)]
    rows = [[each] for each in values]
    assert_folds_faithfully("sim", f"%r = math.{op} %a : {element}", element, element, rows)


@pytest.mark.parametrize(
    ("op", "source", "result"),
    [
        *itertools.product(["sitofp", "uitofp"], ["i32", "i64"], FLOATS),
        *itertools.product(["fptosi", "fptoui"], ["f8E5M2", "f32"], ["i8", "i64"]),
        *itertools.product(["truncf"], ["f32", "f64"], ["f8E4M3FN", "f8E5M2", "f16"]),
    ],
)
def test_conversions(backend, op, source, result):
    rows = [[each] for each in get_edges(source)]
    op = f"%r = arith.{op} %a : {source} to {result}"
    assert_folds_faithfully(backend, op, source, result, rows)


def test_an_8_bit_product_of_constants_saturates(backend):
    y = guarded((1,), ml_dtypes.float8_e4m3fn)
    body = """
    %factor = arith.constant 32.0 : f8E4M3FN
    %product = arith.mulf %factor, %factor : f8E4M3FN
    tile.store %product, %y[%c0] : !y"""
    run_block(backend, body, y=y)
    assert y[0] == 448


def test_a_promise_of_no_overflow_changes_nothing(backend):
    x, y = np.array([100], np.int8), guarded((1,), np.int8)
    body = """
    %four = arith.constant 4 : i8
    %value = tile.load %x[%c0] : !x
    %product = arith.muli %value, %four overflow<nsw> : i8
    %quotient = arith.divsi %product, %four : i8
    tile.store %quotient, %y[%c0] : !y"""
    run_block(backend, body, x=x, y=y)
    assert y[0] == (400 - 512) // 4


@pytest.mark.parametrize("first", ["index_cast", "index_castui"])
@pytest.mark.parametrize("second", ["index_cast", "index_castui"])
@pytest.mark.parametrize("count", [128, 129, 300])
def test_an_index_wraps_in_a_narrow_type(backend, first, second, count):
    table, y = np.arange(512, dtype=np.int32), guarded((count,), np.int32)
    body = f"""tile.parallel (%i) in ({count}) {{
      %byte = arith.{first} %i : index to i8
      %wide = arith.{second} %byte : i8 to index
      %at = arith.addi %wide, %c128 : index
      %entry = tile.load %table[%at] : !table
      tile.store %entry, %y[%i] : !y
    }}"""
    run_block(backend, body, table=table, y=y)
    wrapped = np.arange(count).astype(np.int8 if second == "index_cast" else np.uint8)
    np.testing.assert_array_equal(y, wrapped.astype(int) + 128)


def accumulate_at(backend, index, count):
    """Adds 1 to y[%at] for each %i, and for each of two %j."""
    y = np.zeros(512, np.int32)
    body = f"""tile.parallel (%i, %j) in ({count}, 2) {{
      %one = arith.constant 1 : i32
      {index}
      tile.accumulate sum %one into %y[%at] : i32, !y
    }}"""
    run_block(backend, body, y=y)
    return y


WRAPPED_BYTE = """
    %word = arith.index_cast %i : index to i32
    %byte = arith.trunci %word : i32 to i8
    %wide = arith.index_cast %byte : i8 to index
    %at = arith.addi %wide, %c128 : index"""
WRAPPED_PRODUCT = """
    %word = arith.index_cast %i : index to i32
    %step = arith.constant 0x40000000 : i32
    %product = arith.muli %word, %step : i32
    %at = arith.index_cast %product : i32 to index"""
WRAPPED_DIFFERENCE = """
    %sum = arith.addi %i, %j : index
    %byte = arith.index_cast %sum : index to i8
    %wide = arith.index_cast %byte : i8 to index
    %at = arith.subi %wide, %j : index"""


def test_an_accumulation_follows_an_index_that_wraps(backend):
    expected = np.bincount(np.arange(200).astype(np.int8).astype(int) + 128, minlength=512) * 2
    np.testing.assert_array_equal(accumulate_at(backend, WRAPPED_BYTE, 200), expected)


@pytest.mark.parametrize(
    ("index", "count"), [(WRAPPED_BYTE, 257), (WRAPPED_PRODUCT, 5), (WRAPPED_DIFFERENCE, 128)]
)
def test_an_accumulation_whose_outputs_may_meet_by_wrapping_is_refused(index, count):
    with pytest.raises(tilefold.CompileError, match="may wrap around"):
        accumulate_at("sim", index, count)


def test_a_value_that_folds_to_a_constant_still_differs_by_thread(backend):
    y = np.zeros(1, np.int64)
    body = """
    %thread = tile.thread_id
    %zero = arith.muli %thread, %c0 : index
    %sum = arith.addi %zero, %c1 : index
    %one = arith.index_cast %sum : index to i64
    tile.accumulate sum %one into %y[%c0] : i64, !y"""
    run_block(backend, body, 96, y=y)
    assert y[0] == 96


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize(
    ("element", "sign", "trips"),
    [
        ("i8", "", range(-128, 0)),
        ("i8", "", range(-100, 127, 100)),
        ("i8", "", range(5, -5)),
        ("i8", "unsigned", range(100, 255, 7)),
        ("i16", "unsigned", range(0, 65535, 40000)),
        ("i32", "", range(-(2**31), 2**31 - 1, 2**29)),
        ("i32", "unsigned", range(0, 0xA0000000, 0x10000000)),
        ("i64", "unsigned", range(2**62, 2**64 - 1, 2**62)),
        ("i64", "unsigned", range(2**63, 5)),
    ],
)
def test_a_loop_takes_every_trip_once(backend, element, sign, trips, is_constant):
    assert_loop_takes(backend, element, sign, trips, is_constant)


def test_a_loop_spans_all_of_i64(backend):
    assert_loop_takes(backend, "i64", "", range(-(2**63), 2**63 - 1, 2**62), is_constant=True)


def assert_loop_takes(backend, element, sign, trips, is_constant):
    def to_bits(numbers):
        return np.array([each % 2**64 for each in numbers], np.uint64).view(np.int64)

    x = to_bits([trips.start, trips.stop, trips.step]).astype(TYPES[element])
    y = np.full(130, -7, np.int64)
    bounds = "\n".join(
        f"%{name} = "
        + (write_constant(x[at], element) if is_constant else f"tile.load %x[%c{at}] : !x")
        for at, name in enumerate(["start", "stop", "step"])
    )
    widen = "bitcast" if element == "i64" else "extui" if sign else "extsi"
    body = f"""{bounds}
    %count = scf.for {sign} %i = %start to %stop step %step
        iter_args(%trip = %c0) -> index : {element} {{
      %wide = arith.{widen} %i : {element} to i64
      tile.store %wide, %y[%trip] : !y
      %next = arith.addi %trip, %c1 : index
      scf.yield %next : index
    }}"""
    run_block(backend, body, x=x, y=y)
    np.testing.assert_array_equal(y, [*to_bits(trips), *[-7] * (130 - len(trips))])


def test_an_accumulation_knows_the_trips_of_a_narrow_loop(backend):
    x, y = np.array([5], np.int32), np.zeros(12, np.int32)
    body = """
    %one = arith.constant 1 : i32
    %four = arith.constant 4 : i32
    %start = tile.load %x[%c0] : !x
    %stop = arith.addi %start, %four : i32
    tile.parallel (%i) in (50) {
      scf.for %k = %start to %stop step %one : i32 {
        %at = arith.index_cast %k : i32 to index
        tile.accumulate sum %k into %y[%at] : i32, !y
      }
    }"""
    run_block(backend, body, x=x, y=y)
    assert y.tolist() == [50 * k * (5 <= k < 9) for k in range(12)]
