"""Arguments that are missing, or that give a kernel their type or their leading dimensions."""

import pickle

import numpy as np
import pytest
from tracing import call

import tilefold
import tilefold.language as T

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@tilefold.jit(out_idx=[2, 3])
def shift(has_bias):
    rows, stride = T.dynamic("rows, stride")

    @T.prim_func
    def main(
        bias: T.StridedTensor((rows + 1,), (stride,)),
        x: T.Tensor(rows),
        y: T.Tensor(rows),
        biases: T.Tensor(rows),
    ):
        with T.Kernel(rows) as row:
            y[row] = x[row] + (bias[row] if has_bias else 1)
            if has_bias:
                biases[row] = bias[row]

    return main


def test_an_unused_array_may_be_none():
    for kernel in shift(False), pickle.loads(pickle.dumps(shift(False))):
        for bias in None, np.ones(5, np.float32):
            assert [each.tolist() for each in kernel(bias, X[0, 0])] == [[1, 2, 3, 4], [0] * 4]


@pytest.mark.parametrize("view", ["get_ptx", "get_mlir", "get_kernel_source", "explain", "report"])
def test_the_variant_without_it_is_shown(view):
    show = getattr(shift(False), view)
    assert "main" in str(show(None, X[0, 0]))
    with pytest.raises(TypeError, match="'x' is None, but the kernel uses it"):
        show(None, None)


def test_what_is_shown_takes_only_the_used_arrays():
    shown = tilefold.compile(shift(False).get_mlir(None, X[0, 0]))
    y = np.zeros(4, np.float32)
    shown(X[0, 0], y)
    np.testing.assert_array_equal(y, X[0, 0] + 1)


def test_a_used_one_may_not():
    with pytest.raises(TypeError, match="'bias'"):
        shift(True)(None, X[0, 0])
    with pytest.raises(TypeError, match="'x' is None, but the kernel uses it"):
        shift(False)(None, None)


def test_an_array_is_used_if_only_it_gives_an_extent():
    rows = T.dynamic("rows")

    @T.prim_func
    def main(model: T.Tensor(rows), unused: T.Tensor(3), y: T.Tensor(1)):
        with T.Kernel(1):
            y[0] = rows

    kernel = tilefold.compile(main, out_idx=-1)
    assert kernel(X[0, 0], None).tolist() == [4]
    with pytest.raises(TypeError, match="'model' is None"):
        kernel(None, None)


@tilefold.jit
def row_sums(x, weights=None):
    n, m = T.const("n, m")
    x: T.Tensor((..., n), x.dtype)
    weights: T.Tensor(m, weights.dtype) | None
    y = T.empty((...,), dtype=x.dtype)
    with T.Kernel(x.shape[0]) as row:
        tile = T.alloc_fragment(n, x.dtype)
        for j in T.Parallel(n):
            tile[j] = x[row, j] if weights is None else x[row, j] * weights[j]
        T.reduce_sum(tile, y[row])
    return y


@pytest.mark.parametrize("x", [X, X[0], X[0, 0], X[:0], X.astype(np.int16), X.reshape(2, 12)])
def test_an_argument_gives_its_type_and_its_leading_dimensions(x):
    for _ in range(2):
        np.testing.assert_array_equal(row_sums(x), x.sum(-1, x.dtype), strict=True)


def test_an_optional_array():
    weights = np.int32([1, 0, 0, 2])
    for _ in range(2):
        np.testing.assert_array_equal(row_sums(X, weights), X @ weights)
        np.testing.assert_array_equal(row_sums(X, None), X.sum(-1))


def test_leading_dimensions_must_be_contiguous_and_agree():
    @tilefold.jit
    def move(x: T.Tensor((..., 4)), y: T.Tensor((..., 4))):
        with T.Kernel(x.shape[0]) as row:
            T.copy(x[row, :], y[row, :])

    with pytest.raises(ValueError, match=r"'y'.*contiguous"):
        move(X, np.zeros((3, 2, 4), np.float32).swapaxes(0, 1))
    with pytest.raises(ValueError, match=r"expected leading extents \(2, 3\)"):
        move(X, np.zeros((3, 2, 4), np.float32))


def test_an_argument_gives_its_shape():
    @tilefold.jit
    def negate(x):
        x: T.Tensor(x.shape, x.dtype)
        y = T.empty(x.shape, dtype=x.dtype)
        with T.Kernel(1):
            for place in T.Parallel(*x.shape):
                y[place] = -x[place]
        return y

    for x in X, X[0], X.astype(np.int8), X:
        np.testing.assert_array_equal(negate(x), -x, strict=True)


def test_an_array_that_only_a_dead_arm_uses_may_be_none():
    keeps_last = False

    @T.prim_func
    def main(x: T.Tensor(4), last: T.Tensor(4)):
        with T.Kernel(1):
            for i in T.serial(4):
                if i == 3 and keeps_last:
                    T.copy(x, last)
                elif i == 3 or not keeps_last:
                    T.fill(x[i : i + 1], i)
                else:
                    T.clear(last)

    x = np.zeros(4, np.float32)
    tilefold.compile(main)(x, None)
    assert x.tolist() == [0, 1, 2, 3]


def make_lengths(factor, offset):
    n = T.dynamic("n")

    @T.prim_func
    def main(ends: T.Tensor(factor * n + offset, T.int32), counts: T.Tensor(n, T.int32)):
        with T.Kernel(n) as row:
            counts[row] = ends[factor * row] + n

    return main


@pytest.mark.parametrize(("factor", "offset"), [(1, 1), (2, 0), (3, 2), (2, -1)])
def test_a_size_follows_from_an_extent_that_is_linear_in_it(backend, factor, offset):
    kernel = tilefold.compile(make_lengths(factor, offset), -1, backend=backend)
    for n in 1, 2, 7:
        ends = np.arange(factor * n + offset, dtype=np.int32)
        assert call(backend, kernel, ends).tolist() == [factor * row + n for row in range(n)]


@pytest.mark.parametrize("length", [0, 1, 4, 6])
def test_an_extent_that_no_size_gives_is_refused(length):
    n = T.dynamic("n")

    @T.prim_func
    def main(x: T.Tensor(2 * n + 3, T.int32)):
        with T.Kernel(1):
            T.fill(x, n)

    kernel, fits, misfits = tilefold.compile(main), *(np.zeros(k, np.int32) for k in (7, length))
    kernel(fits)
    assert fits.tolist() == [2] * 7
    with pytest.raises(ValueError, match="not the one that its annotation works out"):
        kernel(misfits)


def test_the_array_that_names_a_size_may_be_none_if_another_implies_it():
    n = T.dynamic("n")

    @T.prim_func
    def main(states: T.Tensor((n, 4)), ends: T.Tensor(n + 1, T.int32)):
        with T.Kernel(n) as row:
            ends[row] = n

    ends = np.zeros(4, np.int32)
    tilefold.compile(main)(None, ends)
    assert ends.tolist() == [3, 3, 3, 0]


def test_a_missing_array_may_be_tested_after_a_run_time_condition():
    @tilefold.jit
    def fill_gaps(x, fallback):
        x: T.Tensor(4)
        fallback: T.Tensor(4) | None
        with T.Kernel(1):
            for i in T.Parallel(4):
                if x[i] == 0 and fallback is not None:
                    x[i] = fallback[i]

    x = X[0, 0].copy()
    fill_gaps(x, None)
    assert x.tolist() == [0, 1, 2, 3]
    fill_gaps(x, X[0, 1])
    assert x.tolist() == [4, 1, 2, 3]
