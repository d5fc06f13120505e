"""Pairs of floats."""

import numpy as np
import pytest
from tracing import refused, run

import tilefold.language as T

X = np.float32([[1, -2, 3, -4], [-5, 6, 0.5, 8], [2, 2, -1, 0.25]])
FUNCTIONS = {
    "abs2": (1, np.abs),
    "add2": (2, np.add),
    "sub2": (2, np.subtract),
    "mul2": (2, np.multiply),
    "max2": (2, np.maximum),
    "min2": (2, np.minimum),
    "fma2": (3, lambda a, b, c: a * b + c),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_a_function_works_on_each_half(backend, dtype, name):
    pair, (count, reference) = getattr(T, f"{dtype}x2"), FUNCTIONS[name]

    def body(x, y):
        pairs = T.alloc_shared(2, pair)
        for i in T.Parallel(2):
            operands = [pair(x[row, 2 * i], x[row, 2 * i + 1]) for row in (0, 1, 2)[:count]]
            pairs[i] = getattr(T, name)(*operands)
        T.copy(T.view(pairs, 4, dtype), y)

    assert run(backend, body, X, 0 * X[0]) == reference(*X[:count]).tolist()


def test_a_buffer_carries_pairs_through_a_loop(backend):
    def body(x, y):
        peaks = T.alloc_local(2, T.bfloat16x2)
        scalars = T.view(peaks, 4, T.bfloat16)
        for row in T.serial(3):
            for i in T.unroll(2):
                sizes = T.abs2(T.bfloat16x2(x[row, 2 * i], x[row, 2 * i + 1]))
                if row == 0:
                    peaks[i] = sizes
                else:
                    peaks[i] = T.max2(sizes, peaks[i])
        for i in T.serial(4):
            y[i] = scalars[i]

    assert run(backend, body, X, 0 * X[0], threads=1) == abs(X).max(0).tolist()


@pytest.mark.parametrize("allocate", [T.alloc_local, T.alloc_shared])
def test_a_buffer_is_filled_and_viewed(backend, allocate):
    def body(x, y):
        scalars = allocate(4, T.float32)
        pairs = T.view(scalars, 2, T.float32x2)
        T.fill(pairs, T.float32x2(x[0, 0], x[0, 1]))
        T.copy(scalars, y[0, :])
        T.fill(pairs, 7)
        T.copy(scalars, y[1, :])
        T.clear(pairs)
        T.reshape(pairs, (1, 2))[0, 1] = T.float32x2(5, 6)
        T.copy(scalars, y[2, :])

    assert run(backend, body, X, X, threads=1) == [[1, -2, 1, -2], [7] * 4, [0, 0, 5, 6]]


def test_a_name_carries_no_pair_through_a_loop():
    def body(x, y):
        total = T.float32x2(0, 0)
        for row in T.serial(3):
            total = T.add2(total, T.float32x2(x[row, 0], x[row, 1]))  # here

    with refused("'total' is read and then assigned in a run-time loop"):
        run("sim", body, X, X)


MISTAKES = {
    "takes 2 pair(s) of one type": lambda b: T.add2(b[0], T.float16x2(0, 0)),  # here
    "T.abs2 takes 1 pair(s)": lambda b: T.abs2(1.0),  # here
    "expected a float32x2, but found 1.0": lambda b: b.__setitem__(0, 1.0),  # here
    "takes one index for each": lambda b: b[0:2],  # here
    "cannot compare a float32x2": lambda b: b[0] == b[1],  # here
    "cannot iterate over a buffer": lambda b: [*b],  # here
    "is not a condition": lambda b: bool(b[0]),  # here
    "T.copy does not take a buffer of float32x2": lambda b: T.copy(b, b),  # here
    "but found a float16x2": lambda b: T.fill(b, T.float16x2(0, 0)),  # here
    "a view as float16x2 needs a shape": lambda b: T.view(b.scalars, dtype=T.float16x2),  # here
    "has no '+'; use T.add2": lambda b: b[0] + b[1],  # here
    "has no '*'; use T.mul2": lambda b: 2 * b[0],  # here
    "has no division": lambda b: b[0] / 2,  # here
    "takes two scalars, but found 1": lambda b: T.float32x2(1),  # here
    "make a pair with T.float32x2(a, b)": lambda b: T.cast(1, T.float32x2),  # here
    "keep it in a T.alloc_local": lambda b: T.alloc_var(T.float32x2),  # here
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused(message):
    def body(x, y):
        MISTAKES[message](T.alloc_local(2, T.float32x2))

    with refused(message):
        run("sim", body, X, X)
