"""The checks of a fusion or a linalg body run for each element, and for nothing else."""

import numpy as np
import pytest
from fusion_text import HELD, INNER_OUTER, LOOK_BACK, LOOPED, SPLIT, each_of, make_program
from linalg_text import generic, write
from numpy.testing import assert_array_equal

from arrays import integers, run
from assertions import assert_fails

pytestmark = pytest.mark.filterwarnings("error:.*one block does the work")

# Padding is 0, so it would fail each check.
CHECKED_INPUTS = """
    %zero = arith.constant 0.0 : f32
    %r = tile.load %row[%i] : !row
    %t = tile.load %total[] : !total
    %e_holds = arith.cmpf ogt, %e, %zero : f32
    %r_holds = arith.cmpf ogt, %r, %zero : f32
    %t_holds = arith.cmpf ogt, %t, %zero : f32
    %e_checked = tile.checked %e, %e_holds, "x" : f32
    %r_checked = tile.checked %r, %r_holds, "row" : f32
    %t_checked = tile.checked %t, %t_holds, "total" : f32
    %v = math.fma %e_checked, %r_checked, %t_checked : f32"""
STORE = "\ntile.store %v, %y[%i, %j] : !y"
FOLD = """
    %sum = tile.fold sum %v dim 1 : f32 -> f32
    %holds = arith.cmpf ogt, %sum, %zero : f32
    %checked = tile.checked %sum, %holds, "sum" : f32
    tile.store %checked, %peak[%i] : !peak"""
SCAN = """
    %sums = tile.prefix sum %v dim 1 : f32 -> f32
    tile.store %sums, %y[%i, %j] : !y"""
COLUMNS = """
    %down = tile.fold sum %v dim 0 : f32 -> f32
    %down_holds = arith.cmpf ogt, %down, %zero : f32
    %down_checked = tile.checked %down, %down_holds, "column" : f32
    tile.store %down_checked, %column[%j] : !column"""
FUSIONS = {
    "elementwise": (STORE, "elementwise, tile = [4, 16]"),
    **{name: (FOLD, each) for name, each in (HELD | LOOPED | SPLIT).items()},
    **{f"scan, {name}": (SCAN, each) for name, each in (LOOPED | LOOK_BACK).items()},
    **{f"columns, {name}": (FOLD + COLUMNS, each) for name, each in INNER_OUTER.items()},
}
each_size = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


@each_of(FUSIONS)
@each_size
def test_every_strategy(backend, schedule, dynamic):
    (body, schedule), shape = schedule, (7, 53)
    inputs = {"x": integers(shape, low=1), "row": integers(7, low=1), "total": np.ones((), "f")}
    v = inputs["x"] * inputs["row"][:, None] + 1
    results = {"y": v.cumsum(1) if body == SCAN else v, "peak": v.sum(1), "column": v.sum(0)}
    expected = {name: each for name, each in results.items() if f"%{name}[" in body}
    arrays = inputs | {name: np.zeros_like(each) for name, each in expected.items()}
    program = make_program(CHECKED_INPUTS + body, schedule, dynamic, arrays)
    run(program, backend, *arrays.values())
    for name, each in expected.items():
        assert_array_equal(arrays[name], each)
    for name, array in inputs.items():
        array.flat[-1] = 0
        assert_fails(name, program, backend, *arrays.values())
        array.flat[-1] = 1


def check_generic(name, value, holds, shape, maps=("i, j", "i, j")):
    """Defines `%name`, an i64 matrix that is `value` if `holds`. Each is a name and a type."""
    spelled = ", ".join(f"affine_map<(i, j) -> ({at})>" for at in (*maps, "i, j"))
    return f"""
    %{name} = linalg.generic {{indexing_maps = [{spelled}],
                              iterator_types = ["parallel", "parallel"]}}
        ins({value[0]}, {holds[0]} : {value[1]}, {holds[1]}) outs({shape[0]} : {shape[1]}) {{
      ^body(%v: i64, %holds: i1, %out: i64):
        cf.assert %holds, "bad"
        linalg.yield %v : i64
    }} -> {shape[1]}"""


def on_tensors(body, result, dynamic, **arrays):
    """In `body`, %t_x is the tensor that %x holds, and !x its type. `result` is written to %y."""
    lines = [
        f"%t_{name} = bufferization.to_tensor %{name} restrict : ${name} to !{name}"
        for name in arrays
    ]
    lines += [
        body,
        f"bufferization.materialize_in_destination {result} in writable %y : (!y, $y) -> ()",
    ]
    aliases = write("".join(f"!{name} = ${name}\n" for name in arrays), dynamic, **arrays)
    aliases = "\n".join(aliases.splitlines()[1:-2]).replace("memref", "tensor")
    return aliases + "\n" + write("\n".join(lines), dynamic, **arrays)


def gather(source, source_type, indices):
    """Defines `%picked[i, j]` as `source[i, indices[i, j]]`."""
    same = "affine_map<(i, j) -> (i, j)>"
    return f"""
    %picked = linalg.generic {{indexing_maps = [{same}, {same}],
                              iterator_types = ["parallel", "parallel"]}}
        ins({indices} : !at) outs(%t_y : !y) {{
      ^body(%index: i64, %out: i64):
        %i = linalg.index 0 : index
        %j = arith.index_cast %index : i64 to index
        %element = tensor.extract {source}[%i, %j] : {source_type}
        linalg.yield %element : i64
    }} -> !y"""


CHECK_AT = check_generic("checked", ("%t_at", "!at"), ("%t_ok", "!ok"), ("%t_at", "!at"))


@each_size
@pytest.mark.parametrize("picks", [1, 37])
def test_checked_indices_take_no_launch_of_their_own(backend, dynamic, picks):
    x, at = integers((7, 53), np.int64), integers((7, picks), np.int64, 0, 53)
    arrays = {"x": x, "at": at, "ok": np.ones(at.shape, bool), "y": np.zeros_like(at)}
    program = on_tensors(CHECK_AT + gather("%t_x", "!x", "%checked"), "%picked", dynamic, **arrays)
    kernel = run(program, backend, *arrays.values())
    assert kernel.get_kernel_source().count("__global__") == 1
    assert_array_equal(arrays["y"], np.take_along_axis(x, at, 1))
    arrays["ok"][-1, -1] = False
    assert_fails("bad", program, backend, *arrays.values())


def test_an_index_is_checked_where_the_tensor_ignores_it(backend):
    at = integers((7, 3), np.int64, 0, 53)
    arrays = {"at": at, "ok": np.ones(at.shape, bool), "y": np.zeros_like(at)}
    body = "%fives = arith.constant dense<5> : tensor<7x53xi64>" + CHECK_AT
    body += gather("%fives", "tensor<7x53xi64>", "%checked")
    program = on_tensors(body, "%picked", False, **arrays)
    run(program, backend, *arrays.values())
    assert_array_equal(arrays["y"], 5)
    arrays["ok"][-1, -1] = False
    assert_fails("bad", program, backend, *arrays.values())


@each_size
def test_a_gather_checks_only_the_elements_that_it_finds(backend, dynamic):
    x, at = integers((2, 5), np.int64), np.int64([[4, -1, 5], [1 << 40, 0, 2]])
    arrays = {"x": x, "at": at, "ok": np.ones(x.shape, bool), "y": np.zeros_like(at)}
    body = check_generic("checked", ("%t_x", "!x"), ("%t_ok", "!ok"), ("%t_x", "!x"))
    program = on_tensors(body + gather("%checked", "!x", "%t_at"), "%picked", dynamic, **arrays)
    run(program, backend, *arrays.values())
    assert arrays["y"][0, 0] == x[0, 4]
    arrays["ok"][1, 2] = False
    assert_fails("bad", program, backend, *arrays.values())


@pytest.mark.parametrize("at", ["i", ""], ids=["by row", "scalar"])
def test_a_broadcast_condition_needs_an_element(backend, at):
    body = check_generic("checked", ("%t_x", "!x"), ("%t_ok", "!ok"), ("%t_x", "!x"), ("i, j", at))
    body += "\n%sums = tile.fold sum %checked dim 1 : !x -> !y"
    ok, y = np.zeros((3,) * len(at), bool), np.ones(3, np.int64)
    empty, full = np.zeros((3, 0), np.int64), np.zeros((3, 1), np.int64)
    program = on_tensors(body, "%sums", True, x=empty, ok=ok, y=y)
    run(program, backend, empty, ok, y)
    assert_array_equal(y, 0)
    assert_fails("bad", program, backend, full, ok, y)


POSITIVE = """
    %zero = arith.constant 0.0 : f32
    %holds = arith.cmpf ogt, %x_, %zero : f32
    cf.assert %holds, "bad"
"""
COPY = POSITIVE + "linalg.yield %x_ : f32"
ADD = POSITIVE + "%sum = arith.addf %y_, %x_ : f32\nlinalg.yield %sum : f32"
BRANCH = """
    %zero = arith.constant 0.0 : f32
    %fails = arith.cmpf ole, %x_, %zero : f32
    scf.if %fails {
      %never = arith.constant false
      cf.assert %never, "bad"
    }
    linalg.yield %x_ : f32"""
NEVER_READ = (
    "%t = memref.alloc() : $x\n"
    + generic("ij", {"x": "i, j"}, {"t": "i, j"}, COPY).replace("$t", "$x")
    + "\nlinalg.copy ins(%x : $x) outs(%y : $y)"
)


@pytest.mark.parametrize(
    ("body", "reference"),
    [
        (generic("ij", {"x": "i, j"}, {"y": "i, j"}, COPY), np.copy),
        (generic("ij", {"x": "i, j"}, {"y": "i, j"}, BRANCH), np.copy),
        (generic("ij", {"x": "i, j"}, {"y": "i"}, ADD), lambda x: x.sum(1)),
        (NEVER_READ, np.copy),
    ],
    ids=["parallel", "in a branch", "a reduction", "never read"],
)
def test_on_memrefs(backend, body, reference):
    x = integers((7, 53), low=1)
    y = np.zeros_like(reference(x))
    program = write(body, x=x, y=y)
    run(program, backend, x, y)
    assert_array_equal(y, reference(x))
    x[-1, -1] = 0
    assert_fails("bad", program, backend, x, y)


@pytest.mark.parametrize("shape", [(7, 53), (2, 40001)])
def test_a_reduction_on_tensors_checks_each_term(backend, shape):
    x, y = integers(shape, low=1), np.zeros(shape[0], np.float32)
    body = generic("ij", {"x": "i, j"}, {"y": "i"}, ADD)
    body = body.replace("(%x : $x)", "(%t_x : !x)").replace("(%y : $y)", "(%t_y : !y)")
    program = on_tensors(f"%sums = {body} -> !y", "%sums", False, x=x, y=y)
    run(program, backend, x, y)
    assert_array_equal(y, x.sum(1))
    x[-1, -1] = 0
    assert_fails("bad", program, backend, x, y)


def test_a_check_that_no_result_needs_is_made(backend):
    at, ok = integers((2, 3), np.int64), np.ones((2, 3), bool)
    y = np.zeros_like(at)
    program = on_tensors(CHECK_AT, "%t_at", False, at=at, ok=ok, y=y)
    run(program, backend, at, ok, y)
    assert_array_equal(y, at)
    ok[-1, -1] = False
    assert_fails("bad", program, backend, at, ok, y)
