"""Which dimensions of two slices are paired by a copy, a reduction, a scan or a sort."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tracing import call, refused, run

import tilefold
import tilefold.language as T

SPACES = [None, T.alloc_shared, T.alloc_fragment]


def draw_side(draws, tile):
    """Gives a shape and a subscript of it, with extents of 1 anywhere among the tile's."""
    dims = [draws.choice([(n, np.s_[:]), (2 * n, np.s_[:n]), (2 * n, np.s_[n:])]) for n in tile]
    for _ in range(draws.choice([0, 1, 1, 2])):
        unit = draws.choice([(2, 1), (2, np.s_[1:2]), (1, 0), (1, np.s_[:])])
        dims.insert(draws.randint(0, len(dims)), unit)
    return tuple(zip(*dims, strict=True))


def hold(array, allocate):
    if allocate is None:
        return array
    tile = allocate(array.shape, array.dtype)
    T.copy(array, tile)
    return tile


@pytest.mark.parametrize("seed", range(80))
def test_extents_of_one_are_ignored(backend, seed):
    draws = random.Random(seed)
    tile = draws.choice([(8,), (4, 8), (4, 4), (2, 4, 4)])
    (x_shape, part_of_x), (y_shape, part_of_y) = draw_side(draws, tile), draw_side(draws, tile)
    x_space, y_space = draws.choices(SPACES, k=2)

    def body(x, y):
        dest = hold(y, y_space)
        T.copy(hold(x, x_space)[part_of_x], dest[part_of_y])
        T.copy(dest, y)

    x = np.arange(1, 1 + np.prod(x_shape), dtype=np.float32).reshape(x_shape)
    y = np.full(y_shape, -1, np.float32)
    found = run(backend, body, x, y)
    y[part_of_y] = x[part_of_x].reshape(y[part_of_y].shape)
    assert_array_equal(found, y)


#: What each does to matrices, along dimension 1 of its source, and how many dimensions it leaves.
OPS = {
    "copy": (lambda x, y, dim: T.copy(x, y), lambda x: x, 2),
    "sum": (T.reduce_sum, lambda x: x.sum(1), 1),
    "scan": (T.cumsum, lambda x: x.cumsum(1), 2),
    "sort": (lambda x, y, dim: T.sort(x, y, dim=dim), lambda x: np.sort(x, 1), 2),
}


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("name", OPS)
def test_so_they_are_beside_run_time_origins_and_lengths(backend, name, seed):
    draws, (op, expect, rank) = random.Random(seed), OPS[name]
    (x_shape, part_of_x), (y_shape, part_of_y) = (draw_side(draws, (4, 8)[:n]) for n in (2, rank))
    x_space, y_space = draws.choices(SPACES, k=2)
    x = np.random.default_rng(seed).integers(1, 99, x_shape).astype(np.float32)
    y = np.full(y_shape, -1, np.float32)
    lengths = [np.arange(n)[at].size for n, at in zip(x_shape, part_of_x, strict=True)]

    def hide(part, zero):
        return tuple(
            slice(at.start and at.start + zero, at.stop and at.stop + zero)
            if isinstance(at, slice) and at != slice(1, 2)
            else at
            for at in part
        )

    def body(x, y, zero):
        dest, hidden = hold(y, y_space), T.min(zero, 0)
        op(
            hold(x, x_space)[hide(part_of_x, hidden)],
            dest[hide(part_of_y, hidden)],
            lengths.index(8),
        )
        T.copy(dest, y)

    found = run(backend, body, x, y, 0)
    y[part_of_y] = expect(x[part_of_x].reshape(4, 8)).reshape(y[part_of_y].shape)
    assert_array_equal(found, y)


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_and_for_a_carry_or_the_end_of_a_reduction(backend, is_dynamic):
    def body(x, y, count):
        rows = slice(0, count if is_dynamic else 3)
        state = T.reduce_begin("max")
        T.reduce_update(state, x[1, 0:3, :])
        T.reduce_finish(state, y[0:3, 0])
        T.cumsum(x[0, rows, :], dim=-1, carry_out=y[rows, 1])

    x, y = np.arange(64, dtype=np.float32).reshape(2, 4, 8), np.zeros((4, 2), np.float32)
    assert run(backend, body, x, y, 3) == [[39, 28], [47, 92], [55, 156], [0, 0]]


def test_a_row_of_run_time_length_becomes_a_column_of_its_own_array(backend):
    def body(x, y, count):
        T.copy(y[1, :count], y[:count, 1])

    y = np.arange(9, dtype=np.int32).reshape(3, 3)
    assert run(backend, body, y, y, 2) == [[0, 3, 2], [3, 4, 5], [6, 7, 8]]


def test_one_element_is_no_room_for_several_results():
    def static(x, y, at):
        T.reduce_sum(x, y[at], dim=1)  # here

    def dynamic(x, y, rows):
        T.reduce_sum(x[:rows, :], y[0], dim=1)

    x, y = np.ones((4, 8), np.float32), np.zeros(4, np.float32)
    with refused("has room for one result where there are several; give a slice of 4"):
        run("sim", static, x, y, 0)
    assert run("sim", dynamic, x, y, 1) == [8, 0, 0, 0]
    with pytest.raises(tilefold.DeviceAssertionError, match="has room for one result"):
        run("sim", dynamic, x, y, 2)


def test_a_column_goes_into_part_of_a_row(backend):
    def body(x, y):
        T.copy(x[0:4, 1], y[0:4])

    x = np.arange(8, dtype=np.int32).reshape(4, 2)
    assert run(backend, body, x, np.zeros(6, np.int32)) == [1, 3, 5, 7, 0, 0]


@pytest.mark.parametrize(
    "shapes", ["(1, n), (n, 1)", "(n, 1), (1, n)", "(n, 1, 1), (1, n)", "(1, n, 1), (n,)"]
)
def test_whole_arrays_of_a_run_time_length(backend, shapes):
    x_shape, y_shape = eval(shapes, {"n": T.dynamic("n")})

    @T.prim_func
    def kernel(x: T.Tensor(x_shape), y: T.Tensor(y_shape)):
        with T.Kernel(1):
            T.copy(x, y)

    x, y = (np.ones(shape, np.float32) for shape in eval(shapes, {"n": 5}))
    x.flat = range(5)
    call(backend, kernel, x, y)
    assert y.ravel().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("allocate", SPACES, ids=["global", "shared", "fragment"])
@pytest.mark.parametrize("shape", [(4, 8), (8, 8), (1, 8), (2, 4, 4)])
def test_transpose(backend, allocate, shape):
    def body(x, y):
        dest = hold(y, allocate)
        T.transpose(hold(x, allocate), dest)
        T.copy(dest, y)

    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    assert_array_equal(run(backend, body, x, np.zeros_like(x.mT, order="C")), x.mT)


def test_transpose_in_place_and_of_slices(backend):
    def body(x, y):
        T.transpose(x[1, :, :], y[:, 0, :])
        T.transpose(y[:, 1, :], y[:, 1, :])

    x, y = (np.arange(32, dtype=np.int32).reshape(shape) for shape in ((2, 4, 4), (4, 2, 4)))
    assert_array_equal(run(backend, body, x, y), np.stack([x[1].T, y[:, 1].T], 1))


def test_transpose_takes_matching_matrices():
    def body(x, y):
        T.transpose(x, y)  # here

    for shape in (2, 3), (3,):
        with refused("T.transpose cannot turn"):
            run("sim", body, np.zeros(shape, np.float32), np.zeros(shape, np.float32))


def test_a_tensor_on_a_buffers_data_is_a_view(backend):
    def body(x, y):
        T.copy(T.Tensor((6,), T.int32, x.data), T.Tensor((6,), T.int32, data=y.data))

    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    assert run(backend, body, x, np.zeros((3, 2), np.int32)) == [[0, 1], [2, 3], [4, 5]]
    with refused("is that of a buffer"):
        T.Tensor((6,), T.int32, 0)  # here


def test_a_slice_has_no_data():
    def kernel(x: T.Tensor(8, T.int32)):
        with T.Kernel(1):
            T.Tensor((4,), T.int32, x[4:8].data)  # here

    with refused("a slice has no 'data'"):
        T.prim_func(kernel)
