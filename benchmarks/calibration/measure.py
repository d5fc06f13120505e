"""Times the trials of a plan on a GPU, and checks that their results agree."""

import functools
from threading import Lock
from typing import Any

import torch

from benchmarks.bench import release_memory
from benchmarks.calibration.candidates import force
from benchmarks.calibration.problems import Problem, list_problems
from benchmarks.calibration.profiles import Profile
from benchmarks.reference import as_tuple
from benchmarks.timing import time_calls
from benchmarks.workloads.reference import make_operands

_ROTATED_BYTES = 400 << 20
_MOST_COPIES = 24
_MOST_KEPT_BYTES = 3 << 30
_REPLAYS = 5


def _agree(problem: Problem, ours: Any, theirs: Any) -> bool:
    pairs = zip(as_tuple(ours), theirs, strict=True)
    if problem.is_invariant:
        return all(torch.equal(a, b) for a, b in pairs)
    samples = [[each.reshape(-1)[::7].float() for each in pair] for pair in pairs]
    return not any((a - b).abs().max() > 0.1 * b.abs().max() for a, b in samples)


@functools.cache
def _get_pool_holder() -> Any:
    """Graphs share this one's memory, since times just after much is freed are too long."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.zeros(1, device="cuda")
    return graph


def _compile(problem: Problem, trials: dict[str, list[int]]) -> dict[str, Any]:
    """A report loads the kernels and launches nothing, so it disturbs no other's timing."""
    layouts = make_operands(problem.operands, problem.shape, "meta")
    arrays = [torch.empty_like(layout, device="cuda") for layout in layouts]
    formulas = {}
    for text, numbers in trials.items():
        formulas[text] = force(problem, numbers)
        formulas[text].report(*arrays)
    return formulas


def measure(name: str, trials: dict[str, list[int]], turn: Lock) -> list[Profile]:
    """Several processes may run this at once. They take turns on the GPU."""
    problem = next(each for each in list_problems() if each.name == name)
    formulas = _compile(problem, trials)
    profiles, first = [], None
    with turn:
        inputs = make_operands(problem.operands, problem.shape, "cuda")
        count = min(_ROTATED_BYTES // sum(each.nbytes for each in inputs), _MOST_COPIES)
        copies = [inputs] + [[each.clone() for each in inputs] for _ in range(max(count, 1))]
        for text, formula in formulas.items():
            force(problem, trials[text])
            call = functools.partial(_call, formula)
            time, result = time_calls(call, copies, _REPLAYS, _get_pool_holder().pool())
            first = first or [each.clone() for each in as_tuple(result)]
            if not _agree(problem, result, first):
                print(f"{name}: {text}: the result differs", flush=True)
            profiles.append(Profile(name, text, round(time, 2)))
        del inputs, copies, first, result
        if torch.cuda.memory_reserved() > _MOST_KEPT_BYTES:
            _get_pool_holder.cache_clear()
            release_memory()
    return profiles


def _call(formula: Any, inputs: list[torch.Tensor]) -> Any:
    return formula(*inputs)
