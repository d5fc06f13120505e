"""Kernels run up to a limit, and are refused past it: see docs/reference/limits.md."""

import runpy

import numpy as np
import pytest
from tracing import call, refused

import tilefold.language as T

COUNTS = T.Tensor((1,), "int32")


def count(body):
    """Returns what one thread adds up in `body(y, one)`, where `one` is 1 at run time."""

    @T.prim_func
    def kernel(y: COUNTS, one: T.int32):
        with T.Kernel(1, threads=1):
            body(y, one)

    y = np.zeros(1, np.int32)
    call("sim", kernel, y, 1)
    return y[0]


@T.macro
def nest(depth, y, one):
    if depth == 0:
        y[0] += 1
    else:
        for _ in T.serial(one):  # here
            nest(depth - 1, y, one)


def test_loops_nest_128_deep():
    assert count(lambda y, one: nest(128, y, one)) == 1


@pytest.mark.parametrize("depth", [129, 10_000])
def test_deeper_loops_are_refused(depth):
    with refused("loops and branches nest at most 128 deep"):
        count(lambda y, one: nest(depth, y, one))


def test_a_macro_that_never_ends_is_refused():
    @T.macro
    def forever(y, one):
        forever(y, one)  # here

    with refused("nests too deeply for Python"):
        count(forever)


def load_macro(folder, lines):
    path = folder / "written.py"
    header = ["import tilefold.language as T", "@T.macro", "def body(y, one):"]
    path.write_text("\n".join([*header, *(" " + line for line in lines)]))
    return runpy.run_path(str(path))["body"]


def test_one_function_nests_as_many_loops_as_python_allows(tmp_path):
    loops = [" " * depth + "for _ in range(one):" for depth in range(20)]
    assert count(load_macro(tmp_path, [*loops, " " * 20 + "y[0] += 7"])) == 7


def test_a_long_chain_of_elif(tmp_path):
    arms = [f"elif one + 40 == {number}: y[0] = {number}" for number in range(60)]
    assert count(load_macro(tmp_path, ["if one < 0: pass", *arms])) == 41


@pytest.mark.parametrize(("outer", "inner"), [(1, 2**40), (257, 256)])
def test_too_many_explicit_trips_are_refused(outer, inner):
    @T.macro
    def body(y, one):
        for _ in T.unroll(outer, explicit=True):
            for _ in T.unroll(inner, explicit=True):  # here
                y[0] += 1

    with refused("at most 65536 trips"):
        count(body)


def test_explicit_loops_side_by_side_do_not_multiply():
    @T.macro
    def body(y, one):
        for _ in T.unroll(300, explicit=True):
            y[0] += 1
            break
        for step in T.unroll(300, explicit=True):
            if step == 299:
                y[0] += step

    assert count(body) == 300


@pytest.mark.parametrize("has_layout", [False, True])
def test_a_fragment_of_2_to_the_40_is_refused(has_layout):
    def body(y, one):
        tile = T.alloc_fragment(2**40, "float32")  # here
        if has_layout:
            T.annotate_layout({tile: T.Fragment((2**40,), forward_thread_fn=lambda i: i % 32)})

    with refused("a thread holds at most 1024 elements"):
        count(body)
