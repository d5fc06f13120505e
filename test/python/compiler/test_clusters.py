"""A launch gives the same results on a cluster as on one block, on every target."""

import dataclasses
import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilefold.language as T
from arrays import assert_guards_intact, guarded, guarded_copy, integers, run
from generator.check import check
from generator.generate import generate
from one_block import AFFINE, apply, fragment, run_block

# A launch that loses its cluster would prove nothing.
pytestmark = pytest.mark.filterwarnings("error:.*one block does the work")


def call(backend, program, *arrays, arch=None):
    """Gives the kernel's part of the report."""
    return run(program, backend, *arrays, arch=arch).report()["kernels"][0]


def crosses_blocks(report):
    stages = [stage for record in report["reductions"] for stage in record["stages"]]
    return any(stage["level"] == "blocks" for stage in stages)


def make_center(rows, length, cluster, threads):
    @T.prim_func
    def center(x: T.Tensor((rows, length), "float32"), y: T.Tensor((rows, length), "float32")):
        with T.ClusterKernel(rows, cluster_dims=cluster, threads=threads) as row:
            tile = T.alloc_fragment((length,), "float32")
            largest = T.alloc_fragment((1,), "float32")
            total = T.alloc_fragment((1,), "float32")
            T.copy(x[row, 0], tile)
            T.reduce_max(tile, largest)
            for j in T.Parallel(length):
                tile[j] -= largest[0]
            T.reduce_sum(tile, total)
            for j in T.Parallel(length):
                y[row, j] = tile[j] + total[0]

    return center


def centered(x):
    shifted = x - x.max(1, keepdims=True)
    return shifted + shifted.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("cluster", "threads", "length"),
    [(2, 32, 64), (3, 96, 1001), (8, 48, 5), (16, 64, 4096), ((2, 2, 1), 128, 3000)],
    ids=str,
)
def test_a_row_spans_the_cluster(backend, cluster, threads, length):
    x, y = guarded_copy(integers((5, length))), guarded((5, length), np.float32)
    report = call(backend, make_center(5, length, cluster, threads), x, y)
    assert (report["cluster"], crosses_blocks(report)) == (np.prod(cluster), True)
    assert_array_equal(y, centered(x))
    assert_guards_intact(y)


@pytest.mark.parametrize(
    ("arch", "cluster", "threads"), [("sm_80", 1, 1024), ("sm_90", 16, 64), ("sm_120", 8, 64)]
)
def test_the_target_bounds_the_cluster(arch, cluster, threads):
    # One block of 64 threads could not hold it.
    x, y = integers((2, 70_000)), guarded((2, 70_000), np.float32)
    report = call("sim", make_center(2, 70_000, 16, 64), x, y, arch=arch)
    assert (report["cluster"], report["threads"]) == (cluster, threads)
    assert_array_equal(y, centered(x))


def test_code_for_sm_80_runs(gpu_backend):
    x, y = integers((2, 70_000)), guarded((2, 70_000), np.float32)
    call(gpu_backend, make_center(2, 70_000, 16, 64), x, y, arch="sm_80")
    assert_array_equal(y, centered(x))


def test_exchanges_in_a_loop_take_turns(backend):
    @T.prim_func
    def running(x: T.Tensor((7, 512), "int32"), y: T.Tensor((7,), "int32")):
        with T.ClusterKernel(1, cluster_dims=4, threads=64):
            tile, total = T.alloc_fragment((512,), "int32"), T.alloc_fragment((1,), "int32")
            T.clear(total)
            for row in T.serial(7):
                if row != 2:
                    T.copy(x[row, 0], tile)
                    T.reduce_sum(tile, total, clear=False)
                y[row] = total[0]

    x, y = integers((7, 512), np.int32), guarded((7,), np.int32)
    assert crosses_blocks(call(backend, running, x, y))
    assert_array_equal(y, (x.sum(1) * (np.arange(7) != 2)).cumsum())


@pytest.mark.parametrize("reverse", [False, True])
def test_a_long_scan_carries_through_the_cluster(backend, reverse):
    x = integers(30_011, np.int32)
    op = "scan sum {} exclusive" + " reverse" * reverse
    (y,) = apply(backend, op, x, [np.zeros_like(x)], 64, scope="global", cluster=3)
    step = -1 if reverse else 1
    assert_array_equal(y, x[::step].cumsum()[::step] - x)


def test_a_reducer_that_does_not_commute_keeps_its_order(backend):
    a, b = integers((2, 20_001), np.int64) | 1
    products, h = guarded((1,), np.int64), guarded((1,), np.int64)
    body = "tile.reduce @affine %a, %b into %p, %h : !a, !b, !p, !h"
    run_block(backend, body, 64, prelude=AFFINE, cluster=5, a=a, b=b, p=products, h=h)
    later = np.append(np.cumprod(a[:0:-1])[::-1], 1)
    assert (products[0], h[0]) == (a.prod(), (later * b).sum())


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float64])
def test_states_of_any_width_cross_blocks(backend, dtype):
    x = np.zeros((3, 4000), dtype)
    x[0, 0] = x[2, 3999] = 100 if dtype is not np.uint16 else 60_000
    (y,) = apply(backend, "reduce max {} dim 1", x, [np.ones(3, dtype)], 32, cluster=4)
    assert_array_equal(y, x.max(1))


def test_a_loop_accumulates_over_the_cluster(backend):
    @T.prim_func
    def weigh(
        x: T.Tensor((2, 3000), "int32"), table: T.Tensor((9,), "int32"), y: T.Tensor((2,), "int32")
    ):
        with T.ClusterKernel(2, cluster_dims=4, threads=64) as row:
            weights, total = T.alloc_shared((9,), "int32"), T.alloc_fragment((1,), "int32")
            T.copy(table, weights)
            T.clear(total)
            for j in T.Parallel(3000):
                total[0] += weights[x[row, j]]
            if T.get_thread_binding() == 5:
                T.atomic_add(y[row], total[0])

    x, table, y = integers((2, 3000), np.int32, 0, 9), integers(9, np.int32), np.ones(2, np.int32)
    assert crosses_blocks(call(backend, weigh, x, table, y))
    assert_array_equal(y, table[x].sum(1) + 1)


def test_blocks_see_each_others_global_writes(backend):
    @T.prim_func
    def mirror(x: T.Tensor((1024,), "int32"), y: T.Tensor((1024,), "int32")):
        with T.ClusterKernel(1, cluster_dims=4, threads=32):
            for _ in T.serial(3):
                for j in T.Parallel(1024):
                    y[j] = x[1023 - j] + j
                for j in T.Parallel(1024):
                    x[j] = y[j] * 2

    x, y = integers(1024, np.int32), guarded((1024,), np.int32)
    expected = x.copy()
    for _ in range(3):
        expected = (expected[::-1] + np.arange(1024)) * 2
    assert call(backend, mirror, x, y)["cluster"] == 4
    assert_array_equal(x, expected)


@pytest.mark.parametrize("arch", ["sm_80", None])
def test_a_layout_can_share_the_blocks_between_dimensions(backend, arch):
    layout = """registers [(2, d1, 64)], lanes [(32, d1, 1)], warps [],
                blocks [(2, d0, 1), (2, d1, 32), (2, replica)]"""
    body = """tile.copy %x to %tile : !x, !tile
              tile.cumsum %tile dim 1 : !tile
              tile.copy %tile to %x : !tile, !x"""
    x = integers((2, 128))
    expected = x.cumsum(1)
    run_block(backend, body, 32, cluster=8, arch=arch, x=x, tile=fragment("2x128xf32", layout))
    assert_array_equal(x, expected)


def test_a_program_for_single_blocks_keeps_its_meaning(backend):
    @T.prim_func
    def flip(x: T.Tensor((4, 64), "float32"), y: T.Tensor((4, 64), "float32")):
        with T.ClusterKernel(4, cluster_dims=2, threads=64) as row:
            staging = T.alloc_shared((64,), "float32")
            thread = T.get_thread_binding()
            staging[thread] = x[row, thread]
            y[row, thread] = staging[63 - thread]

    x, y = integers((4, 64)), guarded((4, 64), np.float32)
    with pytest.warns(UserWarning, match="one block does the work of the cluster's 2"):
        report = call(backend, flip, x, y)
    assert (report["cluster"], report["threads"]) == (1, 64)
    assert_array_equal(y, x[:, ::-1])


def test_each_block_fills_its_own_shared_memory(backend):
    """The copy into it is asynchronous, and picks its writers apart from other stores."""
    x = integers(4096)
    (y,) = apply(backend, "reduce sum {}", x, [x[:1]], scope="shared", cluster=4)
    assert y == x.sum()


def test_statistics_cross_blocks(backend):
    x = np.random.default_rng(0).normal(100, 1, (2, 9001)).astype(np.float32)
    results = [np.zeros(2, np.float32)] * 2
    mean, variance = apply(backend, "reduce welford {}", x, results, scope="global", cluster=6)
    assert_allclose(mean, x.mean(1, np.float64), 1e-6)
    assert_allclose(variance, x.var(1, np.float64), 1e-4)


def in_cluster(case, size):
    return dataclasses.replace(
        case, text=re.sub(r"threads\(\d+\)", rf"\g<0> cluster({size})", case.text)
    )


@pytest.mark.slow
def test_generated_programs(backend):
    seeds = range(150 if backend == "sim" else 30)
    kept = 0
    for seed in seeds:
        case = in_cluster(generate(seed), 2 + seed % 3)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            check(case, [backend])
        kept += not caught and not case.arch
    assert kept > len(seeds) / 4
