"""`and` and `or` give Python's value after a size, and a boolean after any other typed value."""

import numpy as np
import pytest
from tracing import refused, run

import tilefold
import tilefold.language as T
from arrays import on_backend

X = np.int32([1, 2, 4, 8])
each_size = pytest.mark.parametrize("is_dynamic", [False, True])


@pytest.mark.parametrize("declare", [T.const, T.dynamic])
def test_a_named_size_is_its_own_value(backend, declare):
    def kernel(x, y):
        n = declare("n")
        x: T.Tensor((n,), "int32")
        y: T.Tensor((2,), "int32")
        with T.Kernel(1, threads=1):
            y[0], y[1] = n or 1, n // 8 or 7

    y = np.zeros(2, np.int32)
    with on_backend(backend, X.copy(), y) as moved:
        tilefold.jit(kernel, backend=backend)(*moved)
    assert y.tolist() == [4, 7]


@each_size
def test_they_are_pythons_after_a_size(backend, is_dynamic):
    def body(x, y, k):
        n = x.shape[0]
        y[0], y[1], y[2], y[3] = n or k, n - 4 or 7, n and 7, n - 4 and k
        y[4], y[5], y[6] = n > 1 and n, (n > 4 and 2) or 3, n > 1 and n < 9 and k
        y[7], y[8], y[9] = not n or 6, n in (1, 4) and 6, 1 < n < 9 and 6
        y[10], y[11], y[12] = n - 4 or 0.5, n / 8 or 3, n or k > 9
        y[13], y[14] = min(-n, 2) or 1, (n if n > 2 else 0) or 1

    expected = [4, 7, 7, 0, 4, 3, 5, 6, 6, 6, 0.5, 0.5, 4, -4, 4]
    assert run(backend, body, X, np.zeros(15), 5, is_dynamic=is_dynamic) == expected


@each_size
def test_the_value_has_the_common_type(backend, is_dynamic):
    def body(x, y, k):
        n = x.shape[0]
        y[0] = (n or T.uint64(k)) - 5 > 0
        y[1] = (n > 1 or T.int64(k)) * T.int32(2**30) * 4
        y[2] = (n and k) * 2**30

    found = run(backend, body, X, np.zeros(3, np.int64), 5, is_dynamic=is_dynamic)
    assert found == [1, 2**32, 5 * 2**30]


@each_size
def test_a_negative_operand_counts_from_the_end(backend, is_dynamic):
    def body(x, y):
        n = x.shape[0]
        y[0], y[1], y[2], y[3] = x[n - 4 or -1], x[n > 1 and -2], x[-n or 1], x[n - 3 or -1]

    assert run(backend, body, X, np.zeros(4), is_dynamic=is_dynamic) == [8, 4, 1, 2]


@each_size
def test_only_a_chosen_operand_has_effects(backend, is_dynamic):
    def body(x, y):
        n = x.shape[0]
        for i in T.Parallel(1):
            y[0] = n or T.atomic_add(x[i], 10, return_prev=True)
            y[1] = n and T.atomic_add(x[i + 2], 10, return_prev=True)
        y[2], y[3] = x[0], x[2]

    assert run(backend, body, X.copy(), np.zeros(4), is_dynamic=is_dynamic) == [4, 4, 1, 14]


def test_a_static_size_decides_at_compile_time(backend):
    calls = []

    def body(x, y, k):
        n = x.shape[0]
        if (n > 4 and k > 0) or (n > 4 and calls.append("operand")):
            calls.append("arm")
        y[0], y[1] = len([0] * (n or k)), len(n > 1 and "abc")

    assert run(backend, body, X, np.zeros(2), 5) == [4, 3]
    assert calls == []


@each_size
def test_they_give_a_boolean_after_a_typed_scalar(backend, is_dynamic):
    def body(x, y, k):
        n = x.shape[0]
        y[0], y[1], y[2], y[3] = k or 7, n + k or 7, T.int64(n) or 7, T.bool(n > 1) and 7
        y[4], y[5], y[6] = (n or k) or 7, (9 < n < k) or 7, (n > 9 and k > 0) or 7

    assert run(backend, body, X, np.zeros(7), 5, is_dynamic=is_dynamic) == [1] * 7


@each_size
@pytest.mark.parametrize("is_explicit", [False, True])
def test_they_give_a_boolean_after_a_loops_index(backend, is_dynamic, is_explicit):
    def body(x, y):
        n = x.shape[0]
        for i in T.unroll(4, explicit=is_explicit):
            y[0, i] = i != 1 and i <= 2 and T.min(-7, i)
            y[1, i], y[2, i] = i or 7, i in (1, 2) and 7
            y[3, i] = (n if i > 1 else 0) and 7

    found = run(backend, body, X, np.zeros((4, 4)), is_dynamic=is_dynamic)
    assert found == [[1, 0, 1, 0], [1, 1, 1, 1], [0, 1, 1, 0], [0, 0, 1, 1]]


@pytest.mark.parametrize("k", [0, 3])
def test_they_are_pythons_after_pythons_numbers(backend, k):
    def body(x, y, given):
        y[0], y[1], y[2] = k - 1 or 7, k - 1 < 5 and 7, k - 1 and given

    assert run(backend, body, X, np.zeros(3), 5) == [k - 1, 7, 5]


def test_a_dynamic_size_cannot_choose_none():
    def body(x, y):
        T.clear(y[: -(x.shape[0] - 4) or None])  # here

    assert run("sim", body, X, X) == [0] * 4
    with refused("a dynamic size cannot choose None"):
        run("sim", body, X, X, is_dynamic=True)
