"""Branches in `T.Parallel` keep their meaning where accesses leave them to become vectors."""

import numpy as np
import pytest
from tracing import call, each_size, run

import tilefold
import tilefold.language as T


@each_size
@pytest.mark.parametrize("limit", [-1, 0, 1])
def test_an_update_under_a_bounds_check(backend, is_dynamic, limit):
    def body(x, y):
        for i in T.Parallel(512):
            if i < y.shape[0] + limit:
                y[i] += x[i]

    x = np.arange(400, dtype=np.int32)
    expected = [1 + i * (i < 300 + limit) for i in range(300)]
    assert run(backend, body, x, np.ones(300, np.int32), is_dynamic=is_dynamic) == expected


def test_a_check_of_one_array_still_guards_another(backend):
    @T.prim_func
    def kernel(y: T.Tensor(100, T.int32), z: T.Tensor(128, T.int32)):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(128):
                if i < 100:
                    y[i] = i
                    z[i] = i

    y, z = np.zeros(100, np.int32), np.zeros(128, np.int32)
    call(backend, kernel, y, z)
    assert z.tolist() == y.tolist() + [0] * 28 == [*range(100)] + [0] * 28


def make_padding(other):
    @T.prim_func
    def kernel(x: T.Tensor((8, 24)), y: T.Tensor((8, 64))):
        with T.Kernel(1, threads=32):
            for i, j in T.Parallel(8, 32):
                if j < 24:
                    y[i, j] = x[i, j]
                else:
                    y[i, j + other] = -1

    return kernel


@pytest.mark.parametrize("other", [0, 32])
def test_both_arms_store(backend, other):
    x = np.arange(8 * 24, dtype=np.float32).reshape(8, 24)
    y, expected = np.zeros((8, 64), np.float32), np.zeros((8, 64), np.float32)
    expected[:, :24], expected[:, 24 + other : 32 + other] = x, -1
    call(backend, make_padding(other), x, y)
    np.testing.assert_array_equal(y, expected)


def test_one_element_that_both_arms_store_is_part_of_a_vector():
    assert "st.global.v4" in tilefold.compile(make_padding(0)).get_ptx()


def _by_padding(x, y, i, places):
    place = places[i]
    if i < 100:
        y[i] = x[place]


def _by_a_remainder(x, y, i, places):
    if i < 100:
        y[i] = x[i + (200 - 2 * i) % (100 - i)]


def _from_itself(x, y, i, places):
    if i < 100:
        y[i] += y[i % 100]


@pytest.mark.parametrize("statement", [_by_padding, _by_a_remainder, _from_itself])
def test_a_bounds_check_that_also_guards_a_load(backend, statement):
    macro = T.macro(statement)

    def body(x, y):
        places = T.alloc_shared(128, T.int32)
        for i in T.Parallel(100):
            places[i] = i
        for i in T.Parallel(128):
            macro(x, y, i, places)

    y = np.arange(100, dtype=np.int32)
    assert run(backend, body, 2 * y, y, threads=128) == (2 * y).tolist()
