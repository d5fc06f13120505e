"""Fits the weights of the cost model. See benchmarks/README.md."""

import argparse
import json
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks.calibration import fit
from benchmarks.calibration.candidates import list_candidates
from benchmarks.calibration.measure import measure
from benchmarks.calibration.plan import Plan, pick_trials
from benchmarks.calibration.problems import list_problems
from benchmarks.calibration.profiles import PROFILES, append_profiles, read_profiles

# They compile side by side, and each keeps up to 3 GB of the GPU's memory.
_PROCESSES = 15
# One problem in so many is kept out of a first fit, to judge it by.
_HELD_OUT = 4


def write_plan(arguments: argparse.Namespace) -> None:
    timed = {profile[:2] for profile in read_profiles(arguments.profiles)}
    generator = random.Random(len(timed))
    plan: Plan = {}
    for problem in list_problems():
        done = {schedules for name, schedules in timed if name == problem.name}
        plan[problem.name] = pick_trials(list_candidates(problem), arguments.count, done, generator)
    arguments.plan.write_text(json.dumps(plan), "utf-8")


def run_plan(arguments: argparse.Namespace) -> None:
    plan: Plan = json.loads(arguments.plan.read_text("utf-8"))
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(_PROCESSES, context) as processes:
        turn = manager.Lock()
        names = {
            processes.submit(measure, name, plan[name], turn): name for name in plan if plan[name]
        }
        for future in as_completed(names):
            if error := future.exception():
                print(f"{names[future]}: {error}", flush=True)
            else:
                append_profiles(arguments.profiles, future.result())


def fit_weights(arguments: argparse.Namespace) -> None:
    listed = [(problem, list_candidates(problem)) for problem in list_problems()]
    trials = fit.collect_trials(listed, read_profiles(arguments.profiles))
    model, start = fit.Model(), fit.read_weights()
    is_held = trials.problems % _HELD_OUT == 0
    partial = model.fit(trials.select(~is_held), start)
    weights = model.fit(trials, start)
    print(f"{len(trials.problems)} trials. A choice takes this much of the best time:")
    for name, regret in {
        "before": model.measure_regret(trials, start),
        "after": model.measure_regret(trials, weights),
        "on problems that a fit left out": model.measure_regret(trials.select(is_held), partial),
    }.items():
        print(f"  {regret.exp():.3f} {name}")
    fit.write_weights(weights)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    steps = {"plan": write_plan, "measure": run_plan, "fit": fit_weights}
    add = parser.add_argument
    add("step", choices=steps, help="only measuring needs a GPU")
    add("--plan", type=Path, default=Path("plan.json"), help="default: %(default)s")
    add("--profiles", type=Path, default=PROFILES, help="default: the H100's")
    add("--count", type=int, default=8, help="new trials of each problem; default: %(default)s")
    arguments = parser.parse_args()
    steps[arguments.step](arguments)


if __name__ == "__main__":
    main()
