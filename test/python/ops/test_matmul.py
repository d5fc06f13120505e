"""matmul_reduce gives the answers of NumPy in float64."""

import ml_dtypes
import numpy as np
import pytest
from calls import choosing
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from arrays import assert_same_bits, guarded_copy, on_backend, random, to_numpy
from kinds import FLOAT_KINDS
from tilefold import ops
from tilefold.ops._matmul import KINDS

BFLOAT16 = ml_dtypes.bfloat16


def multiply(backend, a, b, kinds, bias=None):
    with choosing(backend), on_backend(backend, a, b, bias) as (a, b, bias):
        product, statistics = ops.matmul_reduce(a, b, kinds, bias)
        assert all(type(each) is type(a) for each in (product, *statistics))
        return to_numpy(product), [to_numpy(each) for each in statistics]


def check(backend, a, b, kinds=("mean", "sumsquare"), bias=None):
    exact = a.astype(np.float64) @ b.astype(np.float64)
    exact += 0 if bias is None else bias.astype(np.float64)
    # What adding K terms in float32 can lose. Rounding the product loses far more.
    slack = 1e-6 * (a.shape[1] + 1)
    product, statistics = multiply(backend, a, b, kinds, bias)
    assert (product.dtype, product.shape) == (a.dtype, exact.shape)
    rounding = float(ml_dtypes.finfo(a.dtype).eps) / 2
    assert_allclose(product.astype(np.float64), exact, rtol=rounding, atol=slack)
    for kind, found in zip(kinds, statistics, strict=True):
        assert found.dtype == np.float32
        assert_allclose(found, FLOAT_KINDS[kind](exact, 1), rtol=2e-5, atol=slack, err_msg=kind)


def draw(m, n, k, dtype=BFLOAT16):
    return random((m, k), dtype), random((k, n), dtype, seed=1)


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (64, 128, 32), (3, 300, 17), (150, 40, 200), (129, 257, 72)], ids=str
)
def test_any_shape(backend, shape, dtype):
    check(backend, *draw(*shape, dtype), bias=random(shape[1], dtype, seed=2))


@pytest.mark.parametrize("shape", [(3, 40, 9000), (70, 130, 4104)], ids=str)
def test_blocks_share_a_long_sum(backend, shape):
    a, b = draw(*shape)
    assert "blocks share its sum" in tilefold.fuse(ops.matmul).explain(a, b)
    check(backend, a / 8, b)


@pytest.mark.parametrize("shape", [(20_001, 1000, 264), (66_001, 520, 200)], ids=str)
def test_a_large_ragged_product(gpu_backend, shape):
    check(gpu_backend, *draw(*shape), ("mean", "l2", "max"))


def test_every_kind_leaves_out_the_ragged_edge(backend):
    a, b = draw(5, 150, 16, np.float16)
    check(backend, a / 64, b, list(KINDS), np.ones(150, np.float32))
    check(backend, a / 64, b, ("max",), np.full(150, -1, np.float64))


def test_statistics_come_before_the_rounding(backend):
    a, b = np.ones((1, 2), BFLOAT16), np.array([[256] * 3, [1] * 3], BFLOAT16)
    product, (peak,) = multiply(backend, a, b, ["max"])
    assert (product.tolist(), peak.tolist()) == ([[256] * 3], [257])


def test_nan_reaches_every_statistic_of_its_row_alone(backend):
    a, b = draw(3, 200, 8)
    a[1, 0] = np.nan
    _, statistics = multiply(backend, a, b, ("max", "min", "absmax", "mean"))
    assert_array_equal(np.isnan(statistics), [[False, True, False]] * 4)


def test_the_product_and_its_statistics_are_one_launch():
    formula = tilefold.fuse(lambda a, b: ops.matmul_reduce(a, b, ("mean", "max")))
    assert len(formula.report(*draw(4096, 1024, 64))["kernels"]) == 1


def test_no_reductions(backend):
    check(backend, *draw(9, 24, 40), ())


LAYOUTS = {
    "transposed": np.asfortranarray,
    "misaligned": lambda x: guarded_copy(x, offset=1),
    "sliced": lambda x: np.pad(x, ((0, 0), (8, 3)), constant_values=np.nan)[:, 8:-3],
    "stepped": lambda x: x.repeat(2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("changed", ["a", "b"])
def test_operands_lie_anywhere(backend, layout, changed):
    operands = dict(zip("ab", draw(40, 136, 72, np.float16), strict=True))
    operands[changed] = LAYOUTS[layout](operands[changed])
    check(backend, **operands, bias=random(272, np.float16)[::2])


def test_a_broadcast_operand():
    a, b = draw(1, 20, 24)
    check("sim", np.broadcast_to(a, (7, 24)), np.asfortranarray(b))


def test_empty_operands(backend):
    check(backend, *draw(0, 200, 8))
    check(backend, *draw(3, 200, 0), bias=random(200, np.float32))
    product, (mean, total) = multiply(backend, *draw(3, 0, 8), ("mean", "sum"))
    assert (product.shape, total.tolist()) == ((3, 0), [0] * 3)
    assert np.isnan(mean).all()


def test_bits_repeat(gpu_backend):
    a, b = draw(300, 5000, 64)
    first = multiply(gpu_backend, a, b, ("mean", "l2"))[1]
    for _ in range(20):
        assert_same_bits(np.array(multiply(gpu_backend, a, b, ("mean", "l2"))[1]), np.array(first))


def test_pytorch_tensors_in_a_graph(torch, gpu_backend):
    a = torch.zeros(200, 64, device="cuda", dtype=torch.bfloat16)
    weight = torch.ones(300, 64, device="cuda", dtype=torch.bfloat16)
    graph = torch.cuda.CUDAGraph()
    with choosing(gpu_backend), torch.cuda.graph(graph):
        product, (total,) = ops.matmul_reduce(a, weight.T, ["sum"])
    for value in (1, 2):
        a.fill_(value)
        graph.replay()
        assert (product == 64 * value).all()
        assert total.tolist() == [300 * 64 * value] * 200


def test_row_counts_share_kernels():
    formula, b = tilefold.fuse(ops.matmul), random((64, 256), BFLOAT16)
    counts = [round(1.2**power) for power in range(30, 70)]
    empties = (np.empty((count, 64), BFLOAT16) for count in counts)
    assert len({formula.get_ptx(a, b) for a in empties}) <= len(counts) // 2


A, B = draw(2, 3, 4)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((A, B.astype(np.float16), ()), TypeError, "found bfloat16 and float16"),
        ((np.ones((2, 2)), np.ones((2, 2)), ()), TypeError, "two arrays of float16 or of bfloat16"),
        ((A, None, ()), TypeError, "found NoneType"),
        ((A, A, ()), ValueError, r"shapes \(M, K\) and \(K, N\), found \(2, 4\) and \(2, 4\)"),
        ((A[0], B, ()), ValueError, r"found \(4,\) and \(4, 3\)"),
        ((A, B, "mean"), TypeError, "expected a sequence of kinds"),
        ((A, B, [np.mean]), TypeError, "expected a sequence of kinds"),
        ((A, B, ["argmax"]), ValueError, "unknown kind 'argmax'; expected one of sum, mean"),
        ((A, B[:, :0], ["max"]), ValueError, "a row of no elements has no max"),
        ((A, B, (), np.ones(2)), ValueError, r"a bias of shape \(3,\), found \(2,\)"),
        ((A, B, (), np.ones(3, int)), TypeError, "a floating-point bias, found int64"),
    ],
)
def test_wrong_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        ops.matmul_reduce(*arguments)
