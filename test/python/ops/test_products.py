"""Formulas with `a @ b` give the answers of NumPy, in the fewest launches."""

import numpy as np
import pytest
from calls import call, call_formula
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from tilefold import ops


def draw(*shapes, dtype=np.float16):
    """Small integers, whose products and sums are exact."""
    generator = np.random.default_rng(0)
    return [generator.integers(-2, 3, shape).astype(dtype) for shape in shapes]


def count_launches(formula, *arguments):
    return len(formula.report(*arguments)["kernels"])


SHAPES = [
    ((70, 40), (40, 136)),
    ((2, 3, 20, 16), (16, 24)),
    ((20, 16), (3, 16, 24)),
    ((3, 70, 24), (3, 24, 40)),
    ((2, 1, 9, 8), (3, 8, 5)),
    ((16,), (2, 16, 24)),
    ((2, 5, 16), (16,)),
    ((16,), (16,)),
    ((1, 64), (64, 1)),
    ((300, 1), (1, 300)),
    ((0, 8), (8, 3)),
    ((3, 0), (0, 5)),
]


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
def test_shapes_are_numpys(backend, shapes, dtype):
    a, b = draw(*shapes, dtype=dtype)
    assert_array_equal(call(backend, "matmul", a, b), a @ b, strict=True)


def test_float32_keeps_all_its_bits(backend):
    a = np.full((40, 1), 1 + 2.0**-22, np.float32)
    assert_array_equal(call(backend, "matmul", a, np.ones((1, 40), np.float32)), a.repeat(40, 1))


def softmax(y):
    weights = np.exp(y - y.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


#: Ours, NumPy's, the product's columns and the launches.
EPILOGUES = {
    "element-wise": (lambda y: ops.maximum(y, 0) * 2, lambda y: np.maximum(y, 0) * 2, 600, 1),
    "row maximum": (lambda y: ops.amax(y, 1), lambda y: y.max(1), 600, 1),
    "argmax": (lambda y: ops.argmax(y, 1), lambda y: y.argmax(1), 600, 1),
    "variance": (lambda y: ops.var(y, 1), lambda y: y.var(1, ddof=1), 600, 1),
    "column sums": (lambda y: ops.sum(y, 0), lambda y: y.sum(0), 600, 1),
    "total": (lambda y: ops.sum(y * y), lambda y: (y * y).sum(), 600, 1),
    "short softmax": (lambda y: ops.softmax(y, 1), softmax, 100, 1),
    "long softmax": (lambda y: ops.softmax(y, 1), softmax, 600, 2),
    "scan": (lambda y: ops.cumsum(y, 1), lambda y: y.cumsum(1), 100, 2),
    "transposed": (lambda y: y.T + 1, lambda y: y.T + 1, 100, 1),
    "sliced": (lambda y: y[1::2, 3:50], lambda y: y[1::2, 3:50], 100, 1),
}


@pytest.mark.parametrize("name", EPILOGUES)
def test_an_epilogue(backend, name):
    ours, theirs, columns, launches = EPILOGUES[name]
    formula = tilefold.fuse(lambda a, b: ours((a @ b).astype("float32")))
    a, b = draw((150, 48), (48, columns), dtype=bfloat16)
    expected = theirs(a.astype(np.float64) @ b.astype(np.float64))
    assert_allclose(call_formula(backend, formula, a, b), expected, rtol=1e-5, atol=1e-30)
    assert count_launches(formula, a, b) == launches


def test_two_products_share_a_launch(backend):
    formula = tilefold.fuse(lambda x, gate, up: ops.maximum(x @ gate.T, 0) * (x @ up.T))
    x, gate, up = draw((150, 16), (200, 16), (200, 16))
    expected = np.maximum(x @ gate.T, 0) * (x @ up.T)
    assert_array_equal(call_formula(backend, formula, x, gate, up), expected)
    assert count_launches(formula, x, gate, up) == 1


def test_a_computed_operand_is_stored_once(backend):
    formula = tilefold.fuse(lambda a, b: a @ (b * 2))
    a, b = draw((5, 2, 40, 64), (2, 64, 64))
    assert_array_equal(call_formula(backend, formula, a, b), a @ (b * 2))
    assert "reads its operands from memory" in formula.explain(a, b)


def test_a_product_of_products(backend):
    a, b, c = draw((40, 8), (8, 24), (24, 72))
    formula = tilefold.fuse(lambda a, b, c: a @ b @ c)
    assert_array_equal(call_formula(backend, formula, a, b, c), a @ b @ c)


def find_losses(x, head, target, weight, smoothing):
    logs = np.log(softmax(x.astype(np.float64) @ head.astype(np.float64).T))
    wanted = np.eye(len(head))[target % len(head)] * (1 - smoothing) + smoothing / len(head)
    return -(logs * wanted * weight).sum(-1) * (target != -100)


@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("classes", "dtype"), [(5, np.float32), (1001, np.float16)])
def test_linear_cross_entropy(backend, classes, dtype, is_weighted, smoothing):
    x, head = draw((2, 35, 24), (classes, 24), dtype=dtype)
    target = np.random.default_rng(1).integers(classes, size=(2, 35))
    target[0, ::3] = -100
    weight = np.linspace(0.5, 2, classes, dtype=np.float32)
    losses = find_losses(x / 4, head, target, weight if is_weighted else 1, smoothing)
    count = (weight[target % classes] if is_weighted else np.ones(1)) * (target != -100)

    def formula(x, head, target, weight):
        options = {"weight": weight if is_weighted else None, "label_smoothing": smoothing}
        kinds = ("none", "sum", "mean")
        return tuple(
            ops.linear_cross_entropy(x, head, target, reduction=kind, **options) for kind in kinds
        )

    found = call_formula(backend, tilefold.fuse(formula), x / 4, head, target, weight)
    rounding = 4 * np.finfo(dtype).eps
    for actual, expected in zip(
        found, (losses, losses.sum(), losses.sum() / count.sum()), strict=True
    ):
        assert_allclose(actual, expected, rtol=rounding, atol=1e-5)


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("is_smoothed", [False, True])
def test_the_loss_stores_no_logits(reduction, is_smoothed):
    options = {"reduction": reduction, "label_smoothing": 0.1 * is_smoothed}

    @tilefold.fuse
    def formula(x, head, target):
        weight = head[:, 0] if is_smoothed else None
        return ops.linear_cross_entropy(x, head, target, weight=weight, **options)

    arrays = [np.empty(shape, bfloat16) for shape in [(4096, 1024), (50_000, 1024)]]
    launches = formula.report(*arrays, np.zeros(4096, np.int64))["kernels"]
    assert max(each["workspace_bytes"] for each in launches) < 4096 * 50_000 // 16


def test_a_label_out_of_range():
    x, head = draw((4, 8), (5, 8))
    with pytest.raises(Exception, match="linear_cross_entropy: a label"):
        ops.linear_cross_entropy(x, head, np.array([0, 5, 1, 2]))
