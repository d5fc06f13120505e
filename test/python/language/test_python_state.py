"""Python's names and objects act as if the kernel ran as Python, or the kernel is refused."""

import functools
import itertools
import types

import numpy as np
import pytest
from tracing import refused, run

import tilefold.language as T

X = np.int32([1, 2, 4, 8])
ZEROS = np.zeros(4, np.int32)
SETTINGS, COUNTS, SQUARES = {}, [0], {}
scale = 1


def read_by_a_nested_function(x, y):
    factor = 1

    def apply(value):
        return value * factor

    if x[0] > 5:
        factor = 2
    y[0] = apply(x[1])  # here


def read_by_a_later_macro(x, y):
    factor = 1
    for _ in range(x[0] - 1):
        factor = 2

    @T.macro
    def apply(value):
        return value * factor  # here

    y[0] = apply(x[1])


def carried_through_a_nested_function(x, y):
    count = 0

    def get():
        return count

    for i in range(4):
        y[i] = get()
        count = 5  # here


def assigned_by_a_nested_function(x, y):
    factor = 1

    def double():
        nonlocal factor
        factor = 2

    if x[0] > 5:
        double()
    y[0] = factor  # here


def bound_only_in_a_branch(x, y):
    if x[0] > 5:
        factor = 2
    y[0] = factor  # here


def defined_in_a_branch(x, y):
    def get():
        return 1

    if x[0] > 5:

        def get():
            return 2

    y[0] = get()  # here


def carried_from_the_other_arm(x, y):
    seen = 0
    for i in range(4):
        if x[i] == 1:
            seen = 1
        else:
            y[i] = seen  # here


def carried_through_a_parallel_loop(x, y):
    total = 0
    for i in T.Parallel(4):
        total = total + x[i]  # here
        y[i] = total


def carried_into_a_test(x, y):
    goes_on = x[0] > 0
    while goes_on:
        goes_on = x[1] > 5  # here


def item_under_a_condition(x, y):
    factors = [1]
    if x[0] > 5:
        factors[0] = 2  # here


def attribute_under_a_condition(x, y):
    state = types.SimpleNamespace(inner=types.SimpleNamespace(factor=1))
    if x[0] > 5:
        state.inner.factor *= 2  # here


def global_item_under_a_condition(x, y):
    if x[0] > 5:
        SETTINGS["factor"] = 2  # here


def global_under_a_condition(x, y):
    global scale
    if x[0] > 5:
        scale = 2  # here


def appended_under_a_condition(x, y):
    found = []
    if x[0] > 5:
        found.append(1)
    y[0] = len(found)  # here


def changed_by_a_helper(x, y):
    factors = {"a": 1}
    if x[0] > 5:
        dict.update(factors, a=2)
    y[0] = factors["a"]  # here


def counted_in_a_list(x, y):
    count = [0]
    for i in range(4):
        count[0] += 1  # here
        y[i] = count[0]


def bump():
    COUNTS[0] += 1
    return COUNTS[0]


def counted_by_a_helper(x, y):
    for i in range(4):  # here
        y[i] = bump()


def advanced_in_a_loop(x, y):
    numbers = iter([1, 2, 3, 4])
    for i in range(4):
        y[i] = next(numbers)  # here


def hidden_by_a_handler(x, y):
    try:
        y[0] = [1, 2][x[0]]  # here
    except Exception:
        y[0] = 9


def compared_with_an_array(x, y):
    y[0] = x[0] == X  # here


def buffer_as_a_condition(x, y):
    if x:  # here
        y[0] = 1


def buffer_compared(x, y):
    y[0] = x == 0  # here


def slice_compared(x, y):
    y[:] = x[:] == 2  # here


def buffers_compared(x, y):
    y[:] = x != y  # here


def looked_up_in_a_dictionary(x, y):
    for i in range(4):
        y[i] = {1: 5}.get(i, 1)  # here


def looked_up_by_a_plain_helper(x, y):
    def is_listed(value):
        return value in {1, 4}  # here

    y[0] = is_listed(x[0])


def broken_in_an_unrolled_loop(x, y):
    for i in range(4):
        for _ in T.unroll(2, explicit=True):
            T.loop_break()  # here
        y[i] = 1


def atomic_chosen_by_a_plain_helper(x, y):
    def take(condition):
        return T.if_then_else(condition, T.atomic_add(y[0], 1, return_prev=True), 0)  # here

    take(x[0] > 5)


def buffer_replaced_by_an_origin(x, y):
    source, tile = x, T.alloc_fragment(x.shape, x.dtype)
    for step in T.serial(2):
        T.copy(source, tile)
        source = x[step + 1]  # here


def buffer_read_after_it_is_shadowed(x, y):
    for step in T.serial(2):
        x = x[step] + 1
    y[0] = x[0]  # here


def endless_while(x, y):
    count = 0
    while count >= 0:  # here
        count += 1


def endless_for(x, y):
    for count in itertools.count():  # here
        y[0] = count


REFUSALS = {
    read_by_a_nested_function: "'factor' is assigned on line",
    read_by_a_later_macro: "'factor' is assigned on line",
    carried_through_a_nested_function: "'count' is read and then assigned",
    assigned_by_a_nested_function: "'factor' is assigned on line",
    bound_only_in_a_branch: "'factor' is assigned on line",
    defined_in_a_branch: "'get' is assigned on line",
    buffer_replaced_by_an_origin: "'source' is read and then assigned",
    buffer_read_after_it_is_shadowed: "'x' is assigned on line",
    carried_from_the_other_arm: "'seen' is read and then assigned",
    carried_through_a_parallel_loop: "'total' is read and then assigned",
    carried_into_a_test: "'goes_on' is read and then assigned",
    item_under_a_condition: "an item of this list is Python's",
    attribute_under_a_condition: "the attribute 'factor' of this SimpleNamespace is Python's",
    global_item_under_a_condition: "an item of this dict is Python's",
    global_under_a_condition: "'scale' is Python's",
    appended_under_a_condition: "an item of this list is assigned on line",
    changed_by_a_helper: "an item of this dict is assigned on line",
    counted_in_a_list: "an item of this list is read and then assigned",
    counted_by_a_helper: "an item of this list is read and then assigned",
    advanced_in_a_loop: "the position of this iterator is read and then assigned",
    hidden_by_a_handler: "known at compile time",
    compared_with_an_array: "expected a number or a scalar",
    buffer_as_a_condition: "'X' is not a condition",
    buffer_compared: "cannot compare all of 'X' at once",
    slice_compared: "cannot compare all of 'X' at once",
    buffers_compared: "cannot compare all of 'X' at once",
    looked_up_in_a_dictionary: "cannot be looked up in a Python set or dictionary",
    looked_up_by_a_plain_helper: "cannot be looked up in a Python set or dictionary",
    broken_in_an_unrolled_loop: "the loop around this T.loop_break runs at compile time",
    atomic_chosen_by_a_plain_helper: "Python has already run this atomic",
    endless_while: "has not ended after",
    endless_for: "has not ended after",
}


@pytest.mark.parametrize("body", REFUSALS)
def test_refuses_what_one_trace_cannot_stand_for(body):
    with refused(REFUSALS[body]):
        run("sim", body, X, ZEROS)


@pytest.mark.parametrize("threads", [32, 64])
def test_a_condition_on_the_thread_is_a_run_time_one_however_few_there_are(threads):
    def body(x, y):
        if T.get_warp_idx() == 0:
            factor = 2
        y[0] = factor  # here

    with refused("'factor' is assigned on line"):
        run("sim", body, X, ZEROS, threads=threads)


def test_names_of_other_functions_do_not_mix(backend):
    @T.macro
    def put(y, scale):
        y[0] = scale

    def body(x, y):
        if x[0] > 0:
            put(y, scale)
        y[1] = scale

    assert run(backend, body, X, ZEROS) == [1, 1, 0, 0]


def get_square(number):
    return SQUARES.setdefault(number, number * number)


def test_a_helper_may_keep_a_cache(backend):
    def body(x, y):
        for number in (2, 3):
            for i in T.Parallel(4):
                if (x[i] in X[1:]) is True:
                    y[i] += get_square(number)

    SQUARES.clear()
    assert run(backend, body, X, ZEROS) == [0, 13, 13, 13]


class Emitter:
    @functools.cached_property
    def factor(self):
        return 3

    def load(self, x, i):
        self.value = x[i] * self.factor

    def store(self, y, i):
        y[i] += self.value


def test_an_object_may_hold_what_each_iteration_sets_first(backend):
    def body(x, y):
        emitter = Emitter()
        for _ in (1, 2):
            for i in T.Parallel(4):
                emitter.load(x, i)
                emitter.store(y, i)

    assert run(backend, body, X, ZEROS) == [6, 12, 24, 48]


def test_containers_hold_variables(backend):
    def body(x, y):
        v = [T.alloc_var(T.int32), T.alloc_var(T.int32, 1)]
        state = types.SimpleNamespace(odd=T.alloc_var(T.int32))
        for i in range(4):
            before = v[0]
            v[0] += x[i]
            if i % 2:
                state.odd += 1
            y[i, 0], y[i, 1], y[i, 2] = before, v[-2], state.odd
        v[0], v[1] = v[1], v[0] + v[1]
        alias = v[1]
        alias += 100
        v[0][0] += 1
        y[4, 0], y[4, 1] = v

    expected = [[0, 1, 0], [1, 3, 1], [3, 7, 1], [7, 15, 2], [2, 116, 0]]
    assert run(backend, body, X, np.zeros((5, 3), np.int32)) == expected


def test_objects_may_change_where_python_would_do_the_same(backend):
    seen = []

    def body(x, y):
        scratch = [0, 0]

        def add():
            return part + sum(scratch)

        for sign in (1, -1):
            for i in T.Parallel(4):
                seen.append(i.dtype)
                scratch[0] = x[i]
                scratch[1] = scratch[0] * 10
                part = sign * 100
                if i > 0:
                    own = {"step": 1}
                    own["step"] += 1
                    y[i] += add() * own["step"]
        if x[0] > 0:  # noqa: SIM108
            same = 3
        else:
            same = 3
        y[0] = same

    assert run(backend, body, X, ZEROS) == [3, 88, 176, 352]
    assert seen == ["int32"] * 2


def test_membership_is_tested_at_run_time(backend):
    def body(x, y):
        for i in T.Parallel(4):
            y[i, 0], y[i, 1] = x[i] in {1, 4}, x[i] not in [2, x[0]]
            y[i, 2], y[i, 3] = x[i] in range(8, 1, -3), i in {0: "a", 3: "b"}
            y[i, 4] = y in (x, y) and 2 in (i, 7)

    expected = [[1, 0, 0, 1, 0], [0, 0, 1, 0, 0], [1, 1, 0, 0, 1], [0, 1, 1, 1, 0]]
    assert run(backend, body, X, np.zeros((4, 5), np.int32)) == expected


def test_an_operand_has_its_effects_only_where_it_is_chosen(backend):
    def body(x, y):
        def count(slot):
            return T.atomic_add(y[slot], 1, return_prev=True) >= 0

        for i in T.Parallel(4):
            is_large = x[i] > 5
            y[6 + i] = (
                T.if_then_else(is_large, T.atomic_add(y[0], 1, return_prev=True) + 10, 20)
                + (is_large and count(1))
                + (is_large or count(2))
                + (count(3) if is_large else count(4))
            )
            T.if_then_else(False, count(5), 0)

    assert run(backend, body, X, np.zeros(10, np.int32)) == [1, 1, 3, 1, 3, 0, 22, 22, 22, 13]


@pytest.mark.parametrize("is_variable", [False, True])
def test_a_scalar_shadows_a_buffer_in_a_loop(backend, is_variable):
    @T.macro
    def double(value):
        twice = T.alloc_var(T.int32, 2 * value) if is_variable else 2 * value
        return twice, 1

    def body(x, y):
        row = T.alloc_fragment(4, T.int32)
        for step in T.serial(2):
            T.copy(x[step, :], row)
            for i in T.Parallel(4):
                x, one = double(row[i])
                y[step, i] = x + one

    x = np.arange(8, dtype=np.int32).reshape(2, 4)
    assert run(backend, body, x, 0 * x) == (2 * x + 1).tolist()
