"""The calls that are timed: Tilefold's on each back end, and those of its peers."""

import functools
import math
import os
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import torch

import tilefold
from benchmarks.cases import NORMS, Case
from benchmarks.libraries import call_library
from benchmarks.reference import Call, get_torch_op
from tilefold import ops

EXAMPLES = Path(__file__).parents[1] / "examples"


def _make_tilefold_call(case: Case, backend: str) -> Call:
    if case.example:
        return tilefold.compile(EXAMPLES / f"{case.example}.mlir", out_idx=-1, backend=backend)
    os.environ["TILEFOLD_BACKEND"] = backend
    op: Call = getattr(ops, case.op)
    return op if case.op in NORMS else functools.partial(op, dim=case.dim)


def _make_compiled_call(case: Case) -> Call:
    # Without this, a function that has seen eight shapes runs eagerly from then on.
    torch.compiler.reset()
    options = {"mode": "max-autotune-no-cudagraphs", "dynamic": False}
    call: Call = torch.compile(get_torch_op(case), **options)
    return call


def compile_with(compiler: str, function: Call, *, simulate: bool) -> Call:
    """`compiler` is one of `results.COMPILERS`."""
    if compiler == "eager":
        return function
    options = {"simulate": True} if simulate and compiler == "tilefold" else None
    call: Call = torch.compile(function, backend=compiler, dynamic=False, options=options)
    return call


def _make_cub_call(case: Case) -> Call | None:
    if case.op not in ("sum", "cumsum") or (case.dtype, case.dim) != ("float32", -1):
        return None
    rows, size = math.prod(case.shape[:-1]), c_size_t()
    call_library("cub", case.op, None, byref(size), None, None, rows, case.length, None)
    workspace = torch.empty(size.value + 1, dtype=torch.uint8, device="cuda")

    def call(x: torch.Tensor) -> torch.Tensor:
        y = x.new_empty(case.shape[:-1] if case.op == "sum" else case.shape)
        scratch, *data = (c_void_p(each.data_ptr()) for each in (workspace, x, y))
        queue = c_void_p(torch.cuda.current_stream().cuda_stream)
        call_library("cub", case.op, scratch, byref(size), *data, rows, case.length, queue)
        return y

    return call


def make_call(case: Case, contender: str) -> Call | None:
    """None if the contender has no such op. A back end holds until the next is asked for."""
    if contender == "torch":
        return get_torch_op(case)
    if contender == "torch.compile":
        return _make_compiled_call(case)
    if contender == "cub":
        return _make_cub_call(case)
    return _make_tilefold_call(case, contender)
