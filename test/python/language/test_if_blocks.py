"""`with T.If(...)`, `T.Then()` and `T.Else()`."""

import numpy as np
import pytest
from tracing import refused, run

import tilefold.language as T

X, Y = np.int32([3, -1, 0, 8]), np.zeros(4, np.int32)


@T.macro
def store_sign(value, y, i):
    with T.If(value > 0):
        with T.Then():
            y[i] = 1
        with T.Else(), T.If(value < 0), T.Then():
            y[i] = -1


def test_each_iteration_takes_its_own_arm(backend):
    def body(x, y):
        for i in T.Parallel(4):
            store_sign(x[i], y, i)

    assert run(backend, body, X, Y) == [1, -1, 0, 1]


@pytest.mark.parametrize("truth", [True, False])
def test_a_condition_of_pythons_picks_one_arm(backend, truth):
    def body(x, y):
        with T.If(truth):
            with T.Then():
                T.copy(x, y)
            with T.Else():
                T.fill(y, 7)

    assert run(backend, body, X, Y) == (X.tolist() if truth else [7] * 4)


def test_variables_and_jumps_work_in_an_arm(backend):
    def body(x, y):
        total = T.alloc_var(T.int32, 0)
        for i in T.serial(4):
            with T.If(x[i] == 0):
                with T.Then():
                    break
                with T.Else():
                    total += x[i]
        T.fill(y, total)

    assert run(backend, body, X, Y) == [2] * 4


def test_a_name_carries_nothing_out_of_an_arm():
    def body(x, y):
        value = 0
        with T.If(x[0] > 0), T.Then():
            value = 1
        y[0] = value  # here

    with refused("'value' is assigned on line"):
        run("sim", body, X, Y)


def test_a_plain_function_cannot_branch():
    def sign(value):
        with T.If(value > 0), T.Then():  # here
            return 1
        return 0

    def body(x, y):
        y[0] = sign(x[0])

    with refused("a plain Python function cannot use T.If"):
        run("sim", body, X, Y)


def before_the_arms(x, y):
    with T.If(x[0] > 0):
        y[0] = 1
        with T.Then():  # here
            pass


def after_the_arms(x, y):
    with T.If(x[0] > 0):  # here
        with T.Then():
            pass
        y[0] = 1


def else_first(x, y):
    with T.If(x[0] > 0), T.Else():  # here
        y[0] = 1


def arm_in_an_arm(x, y):
    with T.If(x[0] > 0), T.Then(), T.Else():  # here
        y[0] = 1


def arm_alone(x, y):
    with T.Then():  # here
        y[0] = x[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (before_the_arms, "and nothing else"),
        (after_the_arms, "and nothing else"),
        (else_first, "T.Else must come after"),
        (arm_in_an_arm, "T.Else must come after"),
        (arm_alone, "T.Then must come first"),
    ],
)
def test_anything_else_in_it_is_refused(body, message):
    with refused(message):
        run("sim", body, X, Y)
