"""The benchmarks of the back end count, check and report rightly. No time is judged."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from benchmarks.pytorch.results import WorkloadRun, read_recorded
from benchmarks.results import Measurement, Outcome, save_json
from benchmarks.training.results import Training, TrainingRun
from benchmarks.workloads.cases import FORWARD
from programs import ROOT

each_workload = pytest.mark.parametrize("name", [each.name for each in FORWARD])


def run_module(*arguments):
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@each_workload
def test_the_bytes_are_those_of_the_recorded_floor(torch, name):
    from benchmarks.pytorch.steps import Step

    step = Step(name)
    read, written = step.count_traffic(step.make_tensors("meta"))
    # An H100 copies 2,990 GB/s, and reads 3,130.
    floor = 2 * written / 2990e3 + (read - written) / 3130e3
    assert floor == pytest.approx(read_recorded()[name].floor, rel=0.01)


@each_workload
def test_one_wrong_element_is_noticed(torch, name):
    from benchmarks.pytorch.steps import Reference, Step
    from benchmarks.reference import WrongResultError

    step = Step(name)
    tensors = step.make_tensors("cpu")
    reference, (*others, last) = Reference(step, tensors), step.run(step.function, *tensors)
    reference.check([*others, last])
    for error in (0.1 * last.abs().max(), torch.nan):
        wrong = last.clone()
        wrong[(0,) * wrong.ndim] += error
        with pytest.raises(WrongResultError, match=f"result {len(others)} is off"):
            reference.check([*others, wrong])


@pytest.mark.slow
def test_a_workload_runs_on_the_simulator(torch, tmp_path):
    saved = tmp_path / "run.json"
    options = ["--simulate", "--only", "^rms_norm", "--contenders", "tilefold", "--json", saved]
    result = run_module("benchmarks.pytorch", *options)
    assert result.returncode == 0, result.stdout + result.stderr
    (outcome,) = WorkloadRun.read(json.loads(saved.read_text())).workloads
    assert outcome.measurements["tilefold"].repeats
    published = run_module("benchmarks.publish", saved, "--page", tmp_path / "speed.md")
    assert "from the simulator" in published.stderr


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*Profiler clears")
def test_a_model_trains(torch, monkeypatch):
    from benchmarks.training import measure, models

    def make_task(_):
        model = torch.nn.Linear(4, 4)
        return models.Task(model, lambda: (torch.randn(8, 4),), lambda x: model(x).float().var())

    monkeypatch.setitem(models.TASKS, "linear", make_task)
    losses = measure.measure_training("linear", "eager", simulate=True).losses
    assert len(losses) == 20
    assert losses[-2] < losses[0]


def make_training(contender, loss, milliseconds, **kernels):
    return Training("gpt2", contender, [10, loss], milliseconds, 30, 2**30, 2**31, kernels)


def test_publishing_hides_no_failure(tmp_path):
    times = {"tilefold": Measurement(500, repeats=False)}
    outcomes = [
        Outcome("rms_norm_train", 200, times),
        Outcome("cross_entropy", 250, errors={"tilefold": "it broke"}),
    ]
    trainings = [
        make_training("eager", 5, 40),
        make_training("inductor", 5.01, 25, triton_red_a=3, triton_per_b=1, triton_poi_c=9),
        make_training("tilefold", 6, 20, triton_red_a=1, tilefold_sum_forward=2),
    ]
    paths, page = [tmp_path / "workloads.json", tmp_path / "steps.json"], tmp_path / "speed.md"
    save_json(WorkloadRun("a command", "a GPU", False, ["tilefold"], outcomes), paths[0])
    save_json(TrainingRun("a command", "a GPU", False, trainings), paths[1])
    assert run_module("benchmarks.publish", *paths, "--page", page).stderr == ""

    text = page.read_text()
    assert r"| rms_norm_train | 200.0 | 500.0\* (2.50x) | quack 250.0 | 2.00 |" in text
    assert "of 2 workloads: tilefold 2.500x (of 1)" in text
    assert "The worst: tilefold 2.50x (rms_norm_train)" in text
    assert "FAILED cross_entropy, tilefold: it broke" in text
    assert "FAILED rms_norm_train, tilefold: the bits changed" in text
    assert "| gpt2, tilefold | 20.00 (0.80x) | 3.00 (0.75x) | 1024 (1.00x) |" in text
    assert "FAILED gpt2, tilefold: the loss does not follow" in text
    assert "FAILED gpt2, inductor" not in text
    plot = ElementTree.parse(tmp_path / "speed-pytorch.svg").getroot()
    assert "cross_entropy" in "".join(plot.itertext())
