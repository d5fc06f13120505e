"""A fragment that is shorter than its loops takes their length, unless something could tell."""

import numpy as np
import pytest
from tracing import refused, run

import tilefold.language as T

X = np.arange(1, 257, dtype=np.int32)
DROPPED = "with 256, so the stores past its end are dropped"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extent", [1, 8, 255])
def test_it_holds_a_value_for_each_iteration(backend, extent):
    def body(x, y):
        kept = T.alloc_fragment(extent, T.int32)
        for i in T.Parallel(256):
            kept[i] = x[i]
        for _ in T.serial(2):
            for i in T.Parallel(256):
                kept[i] *= 3
        for row, i in T.Parallel(2, 256):
            y[row, i] = kept[i] + row

    result = run(backend, body, X, np.zeros((2, 256), np.int32))
    assert result == [list(9 * X), list(9 * X + 1)]


def test_one_that_feeds_another_is_lengthened_too(backend):
    def body(x, y):
        first, second = T.alloc_fragment(1, T.int32), T.alloc_fragment(8, T.int32)
        for i in T.Parallel(256):
            first[i] = x[i]
        for i in T.Parallel(256):
            second[i] = first[i] + 1
        for i in T.Parallel(256):
            y[i] = second[i]

    assert run(backend, body, X, 0 * X) == list(X + 1)


def test_one_that_is_read_within_its_extent_keeps_it(backend):
    def body(x, y):
        head = T.alloc_fragment(8, T.int32)
        for i in T.Parallel(256):
            head[i] = x[i]
        T.reduce_sum(head, y[0], dim=0)

    with pytest.warns(UserWarning, match=DROPPED):
        assert run(backend, body, X, 0 * X)[0] == X[:8].sum()


@pytest.mark.parametrize("safe", [None, 7])
def test_one_that_is_read_at_another_index_or_has_a_safe_value_keeps_it(backend, safe):
    def body(x, y):
        head = T.alloc_fragment(8, T.int32)
        for i in T.Parallel(256):
            head[i] = x[i]
        if safe:
            T.annotate_safe_value({head: safe})
        for i in T.Parallel(256):
            y[i] = head[i if safe else i + 1]

    kept = list(X[:8] if safe else X[1:8])
    with pytest.warns(UserWarning, match=DROPPED):
        assert run(backend, body, X, 0 * X) == kept + [safe or 0] * (256 - len(kept))


@pytest.mark.filterwarnings("error")
def test_a_guarded_store_draws_no_warning(backend):
    def body(x, y):
        head = T.alloc_fragment(8, T.int32)
        for i in T.Parallel(256):
            if i < 8:
                head[i] = x[i]
        T.reduce_sum(head, y[0], dim=0)

    assert run(backend, body, X, 0 * X)[0] == X[:8].sum()


@T.macro
def read_one(short, x, y):
    y[0] = short[0]


@T.macro
def read_fewer(short, x, y):
    for i in T.Parallel(128):
        y[i] = short[i]


@T.macro
def read_in_order(short, x, y):
    for i in T.serial(256):
        y[i] = short[i]


@T.macro
def write_some(short, x, y):
    for i in T.Parallel(256):
        if x[i] > 5:
            short[i] = 0


@T.macro
def sum_into(short, x, y):
    for i, j in T.Parallel(256, 4):
        short[i] += x[j]


@T.macro
def write_from_a_short_tile(short, x, y):
    other = T.alloc_fragment(8, T.int32)
    T.fill(other, 7)
    for i in T.Parallel(256):
        short[i] = other[i]


TELLING_USES = {
    "reduced": lambda short, x, y: T.reduce_sum(short, y[0], dim=0),
    "scanned": lambda short, x, y: T.cumsum(short),
    "filled": lambda short, x, y: T.fill(short, 1),
    "copied": lambda short, x, y: T.copy(short, y[0]),
    "copied_with_padding": lambda short, x, y: T.copy(short[0:256], y),
    "viewed": lambda short, x, y: T.copy(T.reshape(short, (2, 4))[0, :], y[:4]),
}
MACROS = read_one, read_fewer, read_in_order, write_some, sum_into, write_from_a_short_tile
TELLING_USES |= {each.__name__: each for each in MACROS}


@pytest.mark.parametrize("use", TELLING_USES)
def test_any_other_use_is_refused(use):
    def body(x, y):
        short = T.alloc_fragment(8, T.int32)
        for i in T.Parallel(256):
            short[i] = x[i]
        for i in T.Parallel(256):
            y[i] = short[i]  # here
        TELLING_USES[use](short, x, y)

    with refused("'short' has 8 element(s) where this loop indexes it with 256"):
        run("sim", body, X, 0 * X)
