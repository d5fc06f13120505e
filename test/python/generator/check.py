"""Runs a generated case, and compares what it wrote with the reference."""

import numpy as np

import tilefold
from arrays import assert_guards_intact, guarded, on_backend

from .coverage import GOALS, count_levels
from .generate import generate
from .scene import Argument

# Emitting GPU code and the report take several times as long as a run on the simulator.
_THOROUGH_EVERY = 8


def _lay_out(argument):
    """The array, with guard values around it and in its gaps."""
    values = argument.values
    span = 1 + sum((n - 1) * step for n, step in zip(values.shape, argument.strides, strict=True))
    flat = guarded((span,), values.dtype, argument.misalignment)
    strides = [step * values.itemsize for step in argument.strides]
    array = np.ndarray(
        values.shape, values.dtype, flat.base, flat.ctypes.data - flat.base.ctypes.data, strides
    )
    array[...] = values
    return array


def _make_arguments(case):
    arrays = {
        each: _lay_out(each) for each in case.arguments.values() if isinstance(each, Argument)
    }
    return {name: arrays.get(each, each) for name, each in case.arguments.items()}


def run_case(case, kernel, backend):
    """Gives the arrays after the call, by name, or raises `AssertionError` if one is wrong."""
    arguments = _make_arguments(case)
    with on_backend(backend, *arguments.values()) as moved:
        kernel(*moved)
    for name, bounds in case.expected.items():
        actual = arguments[name]
        if (is_wrong := ~bounds.admit(actual)).any():
            at = _find_first(is_wrong)
            low, high = bounds.low[at], bounds.high[at]
            expected = low if low == high else f"from {low} to {high}"
            raise AssertionError(
                f"wrong values on {backend}: {is_wrong.sum()} of {actual.size}, "
                f"and {name}{list(at)} is {actual[at]}, not {expected}"
            )
        assert_guards_intact(actual)
    return {name: arguments[name] for name in case.expected}


def _find_first(mask):
    return tuple(np.argwhere(mask)[0].tolist())


def _compare_bits(case, simulated, actual, backend):
    for name in simulated.keys() - case.unrepeatable:
        a, b = simulated[name], actual[name]
        bits = f"u{a.itemsize}"
        if (differs := (a.view(bits) != b.view(bits)) & ((a == a) | (b == b))).any():
            at = _find_first(differs)
            raise AssertionError(
                f"other bits on {backend}: {name}{list(at)} is {b[at]}, but {a[at]} on sim"
            )


def _count_shared_work(case, kernel):
    """Only blocks that share a reduction or a scan take a workspace."""
    ops = [op for op in ("reduce", "scan") if case.reached["outside a launch", op]]
    if len(ops) == 1 and kernel.get_workspace_bytes(*_make_arguments(case).values()):
        case.reached["outside a launch", f"{ops[0]} across blocks"] += 1


def check(case, backends):
    """Checks the simulator, and each GPU back end against it as well."""
    kernel = tilefold.compile(case.text, backend="sim", arch=case.arch)
    simulated = run_case(case, kernel, "sim")
    _count_shared_work(case, kernel)
    if case.reached["pipeline", "gemm"]:
        text = kernel.get_mlir(*_make_arguments(case).values())
        case.reached.update(("Hopper", name) for name in GOALS["Hopper"] if name in text)
    for backend in backends:
        if backend != "sim":
            on_gpu = tilefold.compile(case.text, backend=backend, arch=case.arch)
            _compare_bits(case, simulated, run_case(case, on_gpu, backend), backend)


def check_without_running(case):
    """Both GPU back ends take the program, and all its reductions are exact. Gives the report."""
    kernel = tilefold.compile(case.text, arch=case.arch)
    assert ".entry" in kernel.get_ptx()
    assert "__global__" in kernel.get_kernel_source()
    report = kernel.report()
    for launch in report["kernels"]:
        for record in launch["reductions"]:
            assert record["status"] == "exact", f"the report has {record}"
    return report


def check_seed(seed, backends):
    case = generate(seed)
    check(case, backends)
    if seed % _THOROUGH_EVERY == 0:
        case.reached.update(count_levels(check_without_running(case)))
    return case.reached
