"""Reductions whose results blocks share: ordered, atomic and stored."""

import operator
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tracing import call, refused

import tilefold
import tilefold.language as T
from arrays import integers, random

TILE = (8, 32)
each_dim = pytest.mark.parametrize("dim", [0, 1])


def write_kernel(reduce, dim, dtype, *results, tile=TILE):
    """`reduce(real, outputs, across, position)` gets the part of a block's tile that is in `x`."""
    extents = T.dynamic("rows, columns")
    first, second, third = [*results, "float32", "float32"][:3]

    @T.prim_func
    def kernel(
        x: T.Tensor(extents, dtype),
        a: T.Tensor(extents[1 - dim], first),
        b: T.Tensor(extents[1 - dim], second),
        c: T.Tensor(extents[1 - dim], third),
    ):
        with T.Kernel(*map(T.ceildiv, extents, tile), threads=64) as blocks:
            origin = [block * extent for block, extent in zip(blocks, tile, strict=True)]
            fragment = T.alloc_fragment(tile, dtype)
            T.copy(x[origin[0], origin[1]], fragment, pad=77)
            real = [slice(None)] * 2
            real[dim] = slice(0, extents[dim] - origin[dim])
            kept = slice(origin[1 - dim], origin[1 - dim] + tile[1 - dim])
            outputs = [each[kept] for each in (a, b, c)]
            reduce(fragment[tuple(real)], outputs, blocks[dim], origin[dim])

    return kernel


def run(backend, reduce, x, dim, *results, preset=(99, 99, 99), **options):
    kernel = write_kernel(reduce, dim, x.dtype, *results, **options)
    dtypes = [*results, "float32", "float32"]
    outputs = [np.full(x.shape[1 - dim], *each) for each in zip(preset, dtypes, strict=False)]
    call(backend, kernel, x, *outputs)
    return outputs


def added(**functions):
    return T.Reducer(0.0, operator.add, commutative=True, **functions)


@each_dim
@pytest.mark.parametrize("shape", [(1, 1), (8, 32), (19, 75), (70, 260)])
def test_each_reduction_has_its_own_type_maps_and_merge(backend, shape, dim):
    cube_root = T.Reducer(
        T.float64(0),
        operator.add,
        map=lambda x: T.abs(x * x * x),
        finish=lambda total: T.pow(total, 1 / 3),
        commutative=True,
    )

    def reduce(real, outputs, across, _):
        T.reduce(real, outputs[0], cube_root, dim, across=across)
        T.reduce_mean(real, outputs[1], dim, across=across)
        T.reduce_max(real, outputs[2], dim, merge="atomic")

    x = random(shape, np.float16) - np.float16(5)
    exact = x.astype(np.float64)
    found = run(backend, reduce, x, dim, "float64", preset=(np.nan, np.nan, -np.inf))
    assert_allclose(found[0], np.linalg.norm(exact, 3, dim), rtol=1e-6)
    assert_allclose(found[1], exact.mean(dim), rtol=1e-6)
    assert_array_equal(found[2], exact.max(dim))


@each_dim
def test_states_of_several_parts(backend, dim):
    def reduce(real, outputs, across, _):
        T.reduce_welford(real, outputs[0], outputs[1], dim, correction=1, across=across)
        T.reduce_logsumexp(real, outputs[2], dim, across=across)

    x = random((21, 100), np.float32) + 1000
    exact = x.astype(np.float64)
    mean, variance, logsumexp = run(backend, reduce, x, dim, "float32")
    assert_allclose(mean, exact.mean(dim), rtol=1e-6)
    assert_allclose(variance, exact.var(dim, ddof=1), rtol=1e-3)
    assert_allclose(logsumexp, np.logaddexp.reduce(exact, dim), rtol=1e-6)


@each_dim
def test_positions_order_and_old_values(backend, dim):
    last_odd = T.Reducer(0, lambda a, b: T.if_then_else(b != 0, b, a), map=lambda x: x % 2 * x)

    def reduce(real, outputs, across, position):
        T.reduce_argmax(real, outputs[0], dim, across=across, position=position)
        T.reduce(real, outputs[1], last_odd, dim, across=across)
        T.reduce_sum(real, outputs[2], dim, clear=False, across=across)

    x = integers((43, 100), np.int32)
    where, odd, total = run(backend, reduce, x, dim, "int64", "int32", "int32")
    assert_array_equal(where, x.argmax(dim))
    assert_array_equal(odd, [line[line % 2 == 1][-1] for line in np.moveaxis(x, dim, 1)])
    assert_array_equal(total, x.sum(dim) + 99)


def test_bits_repeat_on_two_streams_and_under_replay(cupy, gpu_backend):
    def reduce(real, outputs, across, _):
        T.reduce_sum(real, outputs[0], across=across)
        T.reduce_l2(real, outputs[1], across=across)

    kernel = tilefold.compile(write_kernel(reduce, 1, "float32", "float32"), backend=gpu_backend)
    jobs = []
    for seed in range(2):
        x = random((20, 20_000), np.float32, seed=seed)
        arguments = [cupy.asarray(x), *cupy.zeros((3, 20), np.float32)]
        kernel(*arguments)
        first = [each.get() for each in arguments[1:3]]
        assert_allclose(first[0], x.astype(np.float64).sum(1), atol=1e-3)
        assert_allclose(first[1], np.linalg.norm(x.astype(np.float64), axis=1), rtol=1e-6)
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            kernel(*arguments)
            jobs.append((stream, stream.end_capture(), arguments, first))

    for turn in range(20):
        for stream, graph, arguments, _ in jobs * 5:
            with stream:
                arguments[1].fill(0), arguments[2].fill(0)
                graph.launch(stream) if turn % 2 else kernel(*arguments)
        cupy.cuda.runtime.deviceSynchronize()
        for *_, arguments, first in jobs:
            assert_array_equal([each.get() for each in arguments[1:3]], first)


def test_a_carried_state_and_two_dimensions_of_the_grid(backend):
    @tilefold.jit
    def norms(x):
        x: T.Tensor((2, 5, 250), T.float32)
        y = T.empty(5)
        with T.Kernel(2, 2, 3, threads=32) as (plane, band, part):
            tile = T.alloc_fragment((4, 32), T.float32)
            state = T.reduce_begin("l2")
            for step in T.serial(3):
                T.copy(x[plane, band * 4, (part * 3 + step) * 32], tile)
                T.reduce_update(state, tile)
            T.reduce_finish(state, y[band * 4 : band * 4 + 4], across=(part, plane))
        return y

    x = random((2, 5, 250), np.float32)
    expected = np.sqrt((x.astype(np.float64) ** 2).sum((0, 2)))
    assert_allclose(call(backend, norms, x), expected, rtol=1e-6)


def test_rows_columns_and_everything_in_one_launch(backend):
    @tilefold.jit
    def margins(x):
        x: T.Tensor((20, 70), T.float32)
        rows, columns, total, parts = T.empty(20), T.empty(70), T.empty(1), T.empty((3, 20))
        with T.Kernel(3, 3) as (bx, by):
            down, along = slice(by * 8, by * 8 + 8), slice(bx * 32, bx * 32 + 32)
            T.reduce_sum(x[down, along], rows[down], across=bx)
            T.reduce_sum(x[down, along], columns[along], dim=0, across=by)
            T.reduce_sum(x[down, along], total, dim=(0, 1), across=(bx, by))
            T.reduce_sum(x[down, along], parts[bx, down], merge="store")
        return rows, columns, total, parts

    x = integers((20, 70))
    parts = np.add.reduceat(x, [0, 32, 64], axis=1).T
    expected = [x.sum(1), x.sum(0), [x.sum()], parts]
    for ours, theirs in zip(call(backend, margins, x), expected, strict=True):
        assert_array_equal(ours, theirs)


@each_dim
def test_output_maps_that_an_atomic_merge_gets_right(backend, dim):
    largest_root = T.Reducer(0.0, T.max, map=lambda x: x * x, finish=T.sqrt, commutative=True)
    shifted = T.Reducer(np.inf, T.min, finish=lambda x: 2 * x - 1, commutative=True)

    def reduce(real, outputs, across, _):
        reducers = [added(map=lambda x: x * x, finish=lambda x: x / 4), largest_root, shifted]
        for output, reducer in zip(outputs, reducers, strict=True):
            T.reduce(real, output, reducer, dim, across=across, merge="atomic")

    x = integers((19, 75))
    found = run(backend, reduce, x, dim, "float32", preset=(1, 0, np.inf))
    assert_array_equal(found, [1 + (x * x).sum(dim) / 4, abs(x).max(dim), 2 * x.min(dim) - 1])


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_atomic_merges_of_integers(backend, dtype):
    def reduce(real, outputs, *_):
        for output, kind in zip(outputs, ["max", "sum", "bitxor"], strict=True):
            T.reduce(real, output, kind, merge="atomic")

    x = integers((9, 75), dtype)
    found = run(backend, reduce, x, 1, dtype, dtype, dtype, preset=(0, 0, 0))
    assert_array_equal(found, [x.max(1), x.sum(1, dtype), np.bitwise_xor.reduce(x, 1)])


@pytest.mark.parametrize(
    "reducer",
    [
        "l2",
        "mean",
        added(finish=T.sqrt),
        added(finish=lambda x: x + 1),
        added(finish=lambda x: x * x),
        added(finish=lambda x: 1 / x),
        T.Reducer(-np.inf, T.max, finish=lambda x: x * -2),
        T.Reducer(-np.inf, T.max, finish=lambda x: 1 - x),
        T.Reducer(np.inf, T.min, finish=T.sqrt),
    ],
)
def test_output_maps_that_it_would_get_wrong(reducer):
    def reduce(real, outputs, *_):
        T.reduce(real, outputs[0], reducer, merge="atomic")  # here

    with refused("an atomic merge would finish or convert each block's share of 'a' on its own"):
        tilefold.compile(write_kernel(reduce, 1, "float32", "float32"))


@each_dim
@pytest.mark.parametrize(
    "arrangement",
    [
        {"threads": (16, 4), "read_width": 2, "write_width": 2},
        {"threads": (1, 64)},
        {"threads": (64, 1), "read_width": 4},
        {"read_width": 1},
        {"write_width": 4},
    ],
    ids=str,
)
def test_any_arrangement_gives_the_same_values(backend, dim, arrangement):
    def reduce(real, outputs, across, _):
        T.reduce_max(real, outputs[0], dim, across=across, **arrangement)
        T.reduce_sum(real, outputs[1], dim, clear=False, across=across, **arrangement)
        T.reduce_min(real, outputs[2], dim, merge="atomic", **arrangement)

    x = integers((45, 75), low=-50, high=0)
    found = run(backend, reduce, x, dim, "float32", tile=(32, 24))
    assert_array_equal(found, [x.max(dim), x.sum(dim) + 99, x.min(dim)])


@pytest.mark.parametrize(("read", "write"), [(2, 4), (4, 2)])
def test_the_widths_are_those_of_the_accesses(read, write):
    @T.prim_func
    def kernel(x: T.Tensor((64, 128)), y: T.Tensor(64)):
        with T.Kernel(2, threads=64) as block:
            tile = T.alloc_fragment((64, 64), T.float32)
            T.copy(x[0, block * 64], tile)
            T.reduce_sum(tile, y, across=block, read_width=read, write_width=write)

    code = tilefold.compile(kernel).get_mlir()
    for access, buffer, width in [("load", "arg0", read), ("store %\\w+,", "arg1", write)]:
        assert re.search(rf"vector\.{access} %{buffer}\[.*vector<{width}xf32>", code)


def test_a_second_reduction_costs_no_barrier_and_no_ticket():
    def count(kinds):
        def reduce(real, outputs, across, _):
            for output, kind in zip(outputs, kinds, strict=False):
                T.reduce(real, output, kind, across=across, threads=(1, 64))

        code = tilefold.compile(write_kernel(reduce, 1, "float32", "float32")).get_mlir()
        until_ticket, *after = code.split("tile.rmw")
        return until_ticket.count("gpu.barrier"), len(after)

    assert count(["sum"]) == count(["sum", "max", "l2"]) == (2, 1)


@pytest.mark.parametrize(
    ("get_options", "message"),
    [
        (lambda block: {"across": block + 1}, "'across' takes indices that T.Kernel gave"),
        (lambda block: {"across": (block, block)}, "as they are, and each once"),
        (lambda block: {"merge": "ordered"}, "an ordered merge needs 'across'"),
        (lambda block: {"merge": "add"}, "expected 'ordered', 'atomic' or 'store' for merge"),
        (lambda block: {"merge": "store", "across": block}, "would overwrite one another"),
        (lambda block: {"threads": (3, 5)}, "2 numbers whose product is 64, but found [3, 5]"),
    ],
)
def test_wrong_options(get_options, message):
    def reduce(real, outputs, across, _):
        T.reduce_sum(real, outputs[0], **get_options(across))  # here

    with refused(message):
        tilefold.compile(write_kernel(reduce, 1, "float32", "float32"))


def test_a_local_buffer_has_no_merge():
    def reduce(real, outputs, across, _):
        mine, total = T.alloc_local(4, T.float32), T.alloc_local(1, T.float32)
        T.reduce_sum(mine, total, across=across)  # here

    with refused("a thread reduces a local buffer alone"):
        write_kernel(reduce, 1, "float32", "float32")
