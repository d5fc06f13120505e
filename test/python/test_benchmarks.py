"""The benchmarks refuse wrong results and read ptxas rightly. No time is judged."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

import tilefold
from benchmarks import cases, summary
from benchmarks.resources import get_resources
from benchmarks.results import Measurement, Result, Run
from programs import EXAMPLES, ROOT


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
@pytest.mark.parametrize("backend", ["nvvm", "cuda"])
def test_the_examples_stay_in_registers(nvcc, example, backend):
    used = get_resources(tilefold.compile(example.path, arch="sm_90"), backend, "sm_90")
    assert 8 <= used.registers <= 255
    assert (used.spilled_bytes, used.stack_bytes) == (0, 0)


def test_a_wrong_kernel_is_not_timed(torch, gpu_backend):
    from benchmarks.bench import Bench
    from benchmarks.contenders import make_call
    from benchmarks.reference import WrongResultError

    bench = Bench(cases.parse_case("sum,float32,8x96,-1"))
    assert bench.measure(make_call(bench.case, gpu_backend)).repeats
    with pytest.raises(WrongResultError, match="8 values are wrong"):
        bench.measure(make_call(cases.parse_case("amax,float32,8x96,-1"), gpu_backend))


def test_the_suites_have_their_sizes():
    assert len(set(cases.get_standard_cases())) == 30
    for seed in range(20):
        drawn = cases.draw_cases(seed)
        assert drawn == cases.draw_cases(seed) != cases.draw_cases(seed + 1)
        assert len(drawn) == 100
        assert all(16e6 <= case.input_bytes < 300e6 for case in drawn)
    sweep = cases.get_sweep_cases("sum", "float32")
    assert [case.length for case in sweep[::2]] == [2**power for power in range(1, 25)]
    assert all(case.length % 2 for case in sweep[1::2])
    assert all(0.9 * 2**28 < case.input_bytes <= 2**28 for case in sweep)


@pytest.mark.parametrize(
    ("line", "size"),
    [("sum,float32,8x7,0", 28), ("argmax,float16,8x7,-1", 64), ("cumsum,bfloat16,8x7,-1", 112)],
)
def test_the_floor_counts_the_output(line, size):
    assert cases.parse_case(line).output_bytes == size


def make_result(ours, case=None, **peers):
    case = case or cases.parse_case("sum,float32,8x7,-1")
    return Result(case, 2.0, {"nvvm": Measurement(ours, repeats=True), **peers})


@pytest.mark.parametrize(
    ("ours", "peer", "behind"),
    [(102.9, 100, False), (103.1, 100, True), (4.4, 4, False), (4.6, 4, True)],
)
def test_only_a_repeatable_peer_counts(ours, peer, behind):
    result = make_result(ours, torch=Measurement(peer, True), cub=Measurement(1, False))
    assert (result.best_peer, result.is_behind("nvvm")) == ("torch", behind)


def test_the_summary_hides_no_failure():
    failed = Result(cases.parse_case("mean,float32,9x9,0"), 2.0, errors={"nvvm": "it broke"})
    changing = make_result(8.0, cuda=Measurement(2.0, False))
    text = "\n".join(summary.summarize([make_result(2.0), changing, failed]))
    assert "of 3 cases: nvvm 2.000x (of 2), cuda 1.000x (of 1)." in text
    assert "FAILED mean float32 9x9 dim 0, nvvm: it broke" in text
    assert "cuda: the bits changed between runs" in text


def test_publishing_replaces_only_its_sections(tmp_path):
    page, saved = tmp_path / "speed.md", tmp_path / "run.json"
    page.write_text("# Speed\n\nOur own words.\n")
    for time in (3.0, 5.0):
        sweep = [make_result(time, case) for case in cases.get_sweep_cases("sum", "float32")]
        results = Run("a command", "a GPU", [make_result(time), *sweep], {"ops.sum": 7.0})
        results.save(saved)
        assert Run.load(saved) == results
        command = [sys.executable, "-m", "benchmarks.publish", saved, "--page", page]
        subprocess.run(command, cwd=ROOT, check=True)
    text = page.read_text()
    assert text.startswith("# Speed\n\nOur own words.\n")
    assert "| sum float32 8x7 | 2.0 | 2.50 |" in text
    assert "1.50" not in text
    assert "sum float32" in "".join(
        ElementTree.parse(tmp_path / "speed-sweep.svg").getroot().itertext()
    )
