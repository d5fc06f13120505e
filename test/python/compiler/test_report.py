"""The report tells the truth about every reduction, whatever its status."""

import itertools
import json
import re
import runpy
import subprocess

import numpy as np
import pytest

import tilefold
from arrays import run
from programs import ROOT
from tilefold.formula import _kernels

ACC = "!tile.fragment<64xf32>"
FIELDS = {
    *("name", "op", "reducer", "accumulator", "part", "part_name", "location", "status"),
    "diagnostic",
    *("layout", "accumulator_index", "multi_output", "primitive", "element_bytes"),
    *("private_bytes", "shared_bytes", "shared_owner", "linear_thread_index"),
    *("private_buffer", "shared_buffer", "materialized", "stages", "reducing_warps", "shuffles"),
}


def program(body, threads=128, blocks=1):
    """Runs `body` on a fragment %acc of zeros, which then goes to y."""
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in [*range(9), 32])
    return f"""
func.func @f(%n: index, %x: memref<8x256xi32>, %y: memref<64xf32>, %z: memref<?xf32>) {{
  {constants}
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  tile.launch blocks(%block) in (%c{blocks}) threads({threads}) {{
    %acc = tile.alloc : {ACC}
    tile.fill %acc with %zero : {ACC}
    {body}
    tile.copy %acc to %y : {ACC}, memref<64xf32>
  }}
  return
}}"""


def count_into(index):
    return f"tile.accumulate sum %one into %acc[{index}] : f32, {ACC}"


def report(text, *command):
    command = command or ("tile-compile", "-", "--emit=report")
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    [kernel] = json.loads(result.stdout)["kernels"]
    return kernel


def get_counts(text, backend):
    y = np.full(64, np.nan, np.float32)
    run(text, backend, 3, np.zeros((8, 256), np.int32), y, np.zeros(8, np.float32))
    return y


def test_the_format():
    whole = tilefold.compile(ROOT / "examples/softmax.mlir").report()
    assert whole["version"] == 1
    [kernel] = whole["kernels"]
    records, fragments = kernel.pop("reductions"), kernel.pop("fragments")
    assert [fragment["name"] for fragment in fragments] == ["tile", "row_max", "row_sum"]
    totals = {"threads": 128, "cluster": 1, "shared_bytes": 32, "barriers": 2}
    [source] = kernel.pop("source")
    assert source["file"] == str(ROOT / "examples/softmax.mlir")
    assert {record["location"]["line"] for record in records} < set(source["lines"])
    launch = {"strategy": None, "reason": None, "grid": [None, 1, 1], "workspace_bytes": 0}
    assert kernel == {"name": "softmax_kernel", **totals, **launch}
    assert [set(record) for record in records] == [FIELDS, FIELDS]
    assert [record["shared_buffer"] for record in records] == ["row_max_warps", "row_sum_warps"]
    assert all(record["materialized"] and record["shared_bytes"] == 16 for record in records)


def test_nothing_is_placed_before_placement():
    text = (ROOT / "examples/row_sum.mlir").read_text()
    [record] = report(text, "tile-opt", "--tile-report-partials", "-o", "/dev/null")["reductions"]
    assert (record["private_buffer"], record["shared_buffer"]) == (None, None)
    assert not record["materialized"]
    assert (record["status"], record["private_bytes"], record["shared_bytes"]) == ("exact", 4, 16)


def test_each_part_of_a_state_has_a_record():
    body = """
    %flags = tile.alloc : !tile.fragment<1xi1>
    %mean = tile.alloc : !tile.fragment<1xf32>
    %spread = tile.alloc : !tile.fragment<1xf32>
    tile.reduce any %x into %flags dim [0, 1] : memref<8x256xi32>, !tile.fragment<1xi1>
    tile.reduce welford %z into %mean, %spread
        : memref<?xf32>, !tile.fragment<1xf32>, !tile.fragment<1xf32>"""
    records = report(program(body))["reductions"]
    assert [(each["name"], each["primitive"], each["element_bytes"]) for each in records] == [
        ("flags", "i1", 1),
        ("mean.count", "i64", 8),
        ("mean.mean", "f32", 4),
        ("mean.squared_deviations", "f32", 4),
    ]
    # A dynamic reduced length is still exact.
    assert {each["status"] for each in records} == {"exact"}


def make_nest(rng):
    """A random affine index in serial and parallel loops, and the addresses that it reaches."""
    counts = rng.integers(1, 5, 4).tolist()
    factors = rng.choice([0, 0, 1, 2, 3, 4, 8, 16, -1, -4], 4).tolist()
    reach = [sum(map(np.multiply, factors, at)) for at in itertools.product(*map(range, counts))]
    base = int(rng.integers(3)) - min(reach)
    lines = [f"%s0 = arith.constant {base} : index"]
    for n, (name, factor) in enumerate(zip("aijk", factors, strict=True)):
        lines += [
            f"%f{n} = arith.constant {factor} : index",
            f"%t{n} = arith.muli %{name}, %f{n} : index",
            f"%s{n + 1} = arith.addi %s{n}, %t{n} : index",
        ]
    body = f"""
    tile.parallel (%a, %i, %j) in ({counts[0]}, {counts[1]}, {counts[2]}) {{
      scf.for %k = %c0 to %c{counts[3]} step %c1 {{
        {" ".join(lines)}
        {count_into("%s4")}
      }}
    }}"""
    outputs = np.prod([count for count, factor in zip(counts, factors, strict=True) if factor])
    return body, np.array(reach) + base, outputs


@pytest.mark.parametrize("seed", range(4))
def test_layouts_match_enumerated_addresses(seed):
    rng = np.random.default_rng(seed)
    exact = 0
    for _ in range(40):
        body, addresses, outputs = make_nest(rng)
        text = program(body, threads=int(rng.choice([1, 32, 48, 128])))
        [record] = report(text)["reductions"]
        if record["status"] != "exact":
            assert "overlap" in record["diagnostic"]
            continue
        exact += 1
        slots = [record["layout"]["base"]]
        for axis in record["layout"]["axes"]:
            slots = [at + step * axis["stride"] for step in range(axis["count"]) for at in slots]
        assert slots == sorted(set(addresses.tolist()))
        assert len(slots) == outputs
        expected = np.bincount(addresses, minlength=64)[:64]
        np.testing.assert_array_equal(get_counts(text, "sim"), expected)
    assert exact >= 10


def test_the_index_is_kept_and_packed():
    body = f"""
    tile.parallel (%i, %j, %k) in (2, 2, 256) {{
      %row = arith.muli %i, %c32 : index
      %at = arith.addi %row, %j : index
      {count_into("%at")}
    }}"""
    [record] = tilefold.compile(program(body)).report()["kernels"][0]["reductions"]
    axes = [{"stride": 1, "count": 2}, {"stride": 32, "count": 2}]
    assert record["layout"] == {"base": 0, "axes": axes}
    assert record["accumulator_index"] == ["i * 32 + j"]
    assert record["materialized"]


@pytest.mark.parametrize(("index", "expected"), [("%i", True), ("%c0", False), ("%block", False)])
def test_multi_output_even_for_a_count_of_one(index, expected):
    body = f"tile.parallel (%i, %j) in (1, 256) {{ {count_into(index)} }}"
    assert report(program(body))["reductions"][0]["multi_output"] is expected


def test_no_private_partial_where_nothing_is_reduced(backend):
    text = program(f"tile.parallel (%i) in (64) {{ {count_into('%i')} }}", threads=64)
    [record] = report(text)["reductions"]
    assert (record["private_bytes"], record["private_buffer"], record["shared_bytes"]) == (
        0,
        None,
        0,
    )
    np.testing.assert_array_equal(get_counts(text, backend), 1)


def test_three_nested_reductions_are_charged_once(backend):
    add = f"tile.parallel (%i) in (4096) {{ {count_into('%c1')} }}"
    loop = "scf.for %k{} = %c0 to %c2 step %c1 {{ {} {} }}"
    text = program(loop.format(0, add, loop.format(1, add, loop.format(2, add, ""))))
    kernel = report(text)
    outer, *inner = kernel["reductions"]
    assert (outer["shared_owner"], outer["shared_bytes"], kernel["shared_bytes"]) == (None, 16, 16)
    assert outer["linear_thread_index"] == "threadIdx.x"
    assert len(inner) == 2
    for record in inner:
        assert (record["shared_owner"], record["shared_bytes"]) == (outer["name"], 0)
        assert record["shared_buffer"] == outer["shared_buffer"]
        assert record["linear_thread_index"] is None
    assert get_counts(text, backend)[1] == 4096 * (2 + 4 + 8)


def in_loop(lines, index="%at", extents="8, 256"):
    return f"tile.parallel (%i, %j) in ({extents}) {{ {lines} {count_into(index)} }}"


def in_serial_loop(bounds, body):
    return f"tile.parallel (%i) in (256) {{ scf.for %k = {bounds} {{ {body} }} }}"


GLOBAL = "tile.accumulate sum %one into %z[{}] : f32, memref<?xf32>"
NOT_EXACT = {
    "a bound from a clamp": (
        "%m = arith.minsi %n, %c8 : index " + in_loop("", "%i", "%m, 256"),
        "conservative_bound",
        "an output axis of 'acc' has at most 8 steps, but their number is known only at run time; "
        "give that loop a constant extent, and guard its body with an 'if'",
    ),
    "a bound from the accumulator": (
        in_serial_loop("%c0 to %n step %c2", count_into("%k")),
        "conservative_bound",
        "at most 32 steps",
    ),
    "no bound": (
        in_serial_loop("%c0 to %n step %c1", GLOBAL.format("%k")),
        "unsupported",
        "the number of outputs in 'z' has no bound; give that loop a constant extent",
    ),
    "data": (
        in_loop(
            "%v = tile.load %x[%i, %j] : memref<8x256xi32> %at = arith.index_cast %v : i32 to index"
        ),
        "unsupported",
        "the index into 'acc' depends on data that the loop reads or carries; use 'tile.atomic', "
        "or compute the index before the loop",
    ),
    "a quotient": (
        in_loop("%at = arith.divui %j, %c8 : index"),
        "unsupported",
        "the index into 'acc' is not affine: it passes a loop index through 'arith.divui'; split "
        "the loop so that the index is a sum of multiples of loop indices",
    ),
    "a product": (in_loop("%at = arith.muli %i, %j : index"), "unsupported", "not affine"),
    "a moving start": (
        in_serial_loop("%i to %c8 step %c1", count_into("%k")),
        "unsupported",
        "is not affine: it uses a loop whose start moves or whose step is not a constant; count "
        "that loop from 0 in constant steps",
    ),
    "overlap": (
        in_loop("%at = arith.addi %i, %j : index"),
        "unsupported",
        "two output axes of 'acc' overlap: steps of 1 along dim 0 land among the [0-9]+ elements "
        "that the others span; loop over the outputs, and over the terms of each inside",
    ),
    "another use": (
        in_loop(f"%v = tile.load %acc[%i] : {ACC}", "%i"),
        "unsupported",
        "'acc' aliases something else that the loop uses; give the reduction a buffer of its own, "
        "and use it after the loop",
    ),
    "another reducer": (
        in_loop(count_into("%i").replace("sum", "max"), "%i"),
        "unsupported",
        "aliases",
    ),
    "a view in the loop": (
        f"""tile.parallel (%i, %j) in (8, 8) {{
          %v = tile.view %acc[%i] [1] : {ACC} to !tile.fragment<1xf32>
          tile.accumulate sum %one into %v[%c0] : f32, !tile.fragment<1xf32> }}""",
        "unsupported",
        "the view of '.*' is made inside the loop, so what it aliases changes; index the buffer "
        "itself",
    ),
    "all blocks": (
        f"tile.parallel (%i) in (8) {{ {GLOBAL.format('%c0')} }}",
        "unsupported",
        "the blocks of the grid all alias the same elements of 'z'; accumulate into a fragment, "
        "and add that with 'tile.atomic'",
    ),
    "64 bits": (
        in_loop(f"%far = arith.constant {2**62} : index %at = arith.muli %i, %far : index"),
        "unsupported",
        "the offsets into 'acc' overflow 64 bits; use smaller strides or fewer iterations",
    ),
    "too many outputs": (
        "%many = arith.constant 2000 : index "
        + in_serial_loop("%c0 to %many step %c1", GLOBAL.format("%k")),
        "unsupported",
        "the outputs in 'z' overflow the 1024 partials and 8 axes that a thread can hold; take "
        "fewer at a time, in an outer loop",
    ),
}


@pytest.mark.parametrize("cause", NOT_EXACT)
def test_each_cause_is_reported_and_refused(cause):
    body, status, reason = NOT_EXACT[cause]
    text = program(body, blocks=2 if cause == "all blocks" else 1)
    kernel = report(text)
    record = kernel["reductions"][-1]
    assert (record["status"], record["layout"], record["materialized"]) == (status, None, False)
    assert re.search(reason, record["diagnostic"])
    costs = [record["private_bytes"], record["shared_bytes"], kernel["shared_bytes"]]
    assert [cost is None for cost in costs] == [status == "unsupported"] * 3
    with pytest.raises(tilefold.CompileError, match=rf"<string>:\d+:\d+: error: .*{reason}"):
        tilefold.compile(text)


def compile_example(path, monkeypatch):
    """Of one in Python, the first kernel that it compiles as a script."""
    if path.suffix == ".py":
        programs = []

        def record(program, *arguments, **options):
            programs.append(program)
            return tilefold.compile(program, *arguments, **options)

        monkeypatch.setattr("tilefold._jit.compile", record)
        monkeypatch.setattr(_kernels, "compile_lazily", record)
        # Another test may have run the example already.
        _kernels._compile.cache_clear()
        runpy.run_path(str(path), run_name="__main__")
        return tilefold.compile(programs[0], arch="sm_90")
    return tilefold.compile(path, arch="sm_90")


EXAMPLES = sorted(path for path in ROOT.glob("examples/*.*") if path.stem != "demo")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_shared_bytes_are_what_the_kernel_takes(nvcc, tmp_path, monkeypatch, path):
    kernel = compile_example(path, monkeypatch)
    source = kernel.get_kernel_source()
    (tmp_path / "k.cu").write_text(source)
    (tmp_path / "k.ptx").write_text(kernel.get_ptx())
    at_launch = re.findall(r"<<<dim3\(.*\), \d+, (\d+), stream>>>", source)
    assert re.findall(r"tile.shared_bytes = (\d+) ", kernel.get_mlir()) == at_launch
    assert [str(each["shared_bytes"]) for each in kernel.report()["kernels"]] == at_launch
    for name in ["k.cu", "k.ptx"]:
        command = [nvcc, "-gencode=arch=compute_90a,code=sm_90a", "-cubin", "-Xptxas=-v", name]
        log = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stderr
        assert "registers" in log
        assert not any(map(int, re.findall(r"(\d+) bytes smem", log)))
