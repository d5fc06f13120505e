"""The ops with several inputs or results, or with a meaning that PyTorch defines."""

import re

import numpy as np
import pytest
from calls import call, call_formula
from expected import assert_close, compute, make_input
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

from assertions import assert_call_fails
from tilefold import ops


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16])
@pytest.mark.parametrize("name", ["any", "all"])
def test_any_and_all(backend, name, dtype):
    x = np.zeros((3, 300), dtype)
    x[1], x[2, 299] = 2, 0.5 if dtype == np.float16 else 2
    for view in [x, x[:, :0]]:
        assert_array_equal(call(backend, name, view, 1), getattr(np, name)(view, 1), strict=True)


def find_extremes(row, sign, reverse, exclusive):
    best, at, found = -sign * np.inf, -1, {}
    for i in range(len(row))[:: -1 if reverse else 1]:
        found[i] = best, at
        if np.isnan(row[i]) or sign * row[i] >= sign * best:
            best, at = row[i], i
        found[i] = found[i] if exclusive else (best, at)
    return [found[i] for i in range(len(row))]


@pytest.mark.parametrize(("reverse", "exclusive"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize(("name", "sign"), [("cummax", 1), ("cummin", -1)])
def test_running_extremes_keep_the_latest_tie(backend, name, sign, reverse, exclusive):
    x = np.random.default_rng(0).integers(-20, 20, (3, 300)).astype(np.float32)
    x[1, [100, 200]], x[2, [0, 1, -1]] = np.nan, -sign * np.inf
    expected = np.array([find_extremes(row, sign, reverse, exclusive) for row in x])
    values, positions = call(backend, name, x, 1, reverse, exclusive)
    assert_array_equal(values, expected[..., 0].astype(np.float32), strict=True)
    assert_array_equal(positions, expected[..., 1].astype(np.int64), strict=True)


def test_running_extremes_are_pytorchs(torch):
    x = torch.tensor([[1, 3, 3, 2, torch.nan, 9, torch.nan, 0]]).T
    out = torch.empty(8, 1), torch.empty(8, 1, dtype=torch.int64)
    torch.testing.assert_close(ops.cummax(x, 0, out=out), tuple(x.cummax(0)), equal_nan=True)
    for each in [x[:4].int(), x[0, 0]]:
        torch.testing.assert_close(ops.cummin(each, 0), tuple(each.cummin(0)))


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
@pytest.mark.parametrize("name", ["rms_norm", "layer_norm"])
def test_a_norm_reads_the_residual_sum_that_it_returns(backend, name, dtype):
    x, residual = (make_input(name, (5, 300), dtype, seed) for seed in range(2))
    y, total = call_formula(backend, lambda x, r: getattr(ops, name)(x, residual=r), x, residual)
    assert_array_equal(total, x + residual, strict=True)
    assert_close(y, compute(name, total), dtype)


@pytest.mark.parametrize("groups", [1, 3, 6])
@pytest.mark.parametrize("shape", [(2, 6, 5, 7), (3, 12)], ids=str)
def test_group_norm(backend, shape, groups):
    x, (weight, bias) = make_input("", shape), make_input("", (2, shape[1]), seed=1)
    unit = compute("layer_norm", x.reshape(shape[0], groups, -1), eps=0.5).reshape(shape)
    expected = np.moveaxis(np.moveaxis(unit, 1, -1) * weight + bias, -1, 1)
    assert_close(call(backend, "group_norm", x, groups, weight, bias, 0.5), expected)


def test_global_norm(backend):
    arrays = [
        make_input("", (3, 300), np.float16) * 1000,
        np.ones(0, np.float32),
        make_input("", ()),
    ]
    expected = np.sqrt(sum(np.square(each, dtype=np.float64).sum() for each in arrays))
    assert_close(call_formula(backend, lambda *xs: ops.global_norm(xs), *arrays), expected)


def cross_entropy(x, target, weight, reduction, smoothing):
    x, classes = np.moveaxis(compute("log_softmax", x, dim=1), 1, -1), x.shape[1]
    weight = np.ones(classes) if weight is None else weight
    if target.dtype.kind == "f":
        shares, counts, total = np.moveaxis(target, 1, -1), 1, x[..., 0].size
    else:
        shares, counts = target[..., None] == np.arange(classes), target != -100
        total = (shares * weight).sum()
    loss = -((shares * (1 - smoothing) + smoothing / classes) * weight * x).sum(-1) * counts
    return {"none": loss, "sum": loss.sum(), "mean": loss.sum() / total}[reduction]


def make_loss_arguments(shape, has_weight, has_labels):
    x = make_input("", shape) + 1000
    labels = np.random.default_rng(0).integers(shape[1], size=(shape[0], *shape[2:]))
    labels[1] = -100
    target = labels if has_labels else compute("softmax", x[::-1], dim=1).astype(np.float32)
    return x, target, np.linspace(0.5, 2, shape[1], dtype=np.float32) if has_weight else None


LOSSES = pytest.mark.parametrize(
    ("shape", "has_weight", "has_labels", "reduction", "smoothing"),
    [
        ((5, 1003), False, True, "mean", 0),
        ((5, 1003), True, True, "mean", 0.1),
        ((5, 10), True, True, "none", 0),
        ((3, 7, 2, 5), False, True, "sum", 0.2),
        ((5, 300), True, False, "mean", 0.1),
        ((3, 7, 4), False, False, "none", 0),
    ],
    ids=str,
)


@LOSSES
def test_cross_entropy(backend, shape, has_weight, has_labels, reduction, smoothing):
    def loss(x, target, weight):
        options = {"weight": weight, "reduction": reduction, "label_smoothing": smoothing}
        return ops.cross_entropy(x, target, **options)

    arguments = make_loss_arguments(shape, has_weight, has_labels)
    expected = cross_entropy(*arguments, reduction, smoothing)
    assert_close(call_formula(backend, loss, *arguments), np.asarray(expected))


@LOSSES
def test_cross_entropy_is_pytorchs(torch, shape, has_weight, has_labels, reduction, smoothing):
    arrays = make_loss_arguments(shape, has_weight, has_labels)
    x, target, weight = (None if each is None else torch.from_numpy(each) for each in arrays)
    options = {"weight": weight, "reduction": reduction, "label_smoothing": smoothing}
    expected = torch.nn.functional.cross_entropy(x, target, **options)
    torch.testing.assert_close(ops.cross_entropy(x, target, **options), expected)


def test_cross_entropy_of_one_row_and_of_none(backend):
    x, label = np.float32([0, -np.inf, 0]), np.array(2)
    assert_close(call(backend, "cross_entropy", x, label), np.log(np.array(2.0)))
    assert np.isnan(call(backend, "cross_entropy", x, label, ignore_index=2))
    assert call(backend, "cross_entropy", x[None][:0], label[None][:0], reduction="sum") == 0


@pytest.mark.parametrize("label", [3, -1])
def test_a_label_out_of_range(backend, label):
    x, labels = np.ones((2, 3), np.float32), np.int32([0, label])
    if backend == "sim":
        with pytest.raises(IndexError, match="a label is out of range"):
            ops.cross_entropy(x, labels)
    else:
        message = "cross_entropy: a label is out of range"
        assert_call_fails(message, ops.cross_entropy, backend, x, labels)


X, LABELS = np.ones((2, 6), np.float32), np.zeros(2, np.int64)
REFUSALS = {
    "6 channels do not make 4 equal groups": lambda: ops.group_norm(X, 4),
    "group_norm: expected a bias of shape (6,)": lambda: ops.group_norm(X, 2, None, X),
    "expected a residual of shape (2, 6)": lambda: ops.rms_norm(X, residual=X[0]),
    "expected labels of shape (2,), found (1,)": lambda: ops.cross_entropy(X, LABELS[:1]),
    "for reduction, found 'avg'": lambda: ops.cross_entropy(X, LABELS, reduction="avg"),
    "label_smoothing from 0 to 1": lambda: ops.cross_entropy(X, LABELS, label_smoothing=2),
    "expected at least one array": lambda: ops.global_norm([]),
    "expected indices of rank 2": lambda: ops.take_along_axis(X, LABELS),
    "shapes (2, 6) and (2,) do not broadcast": lambda: ops.add(X, LABELS),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal(message):
    with pytest.raises(ValueError, match=re.escape(message)):
        REFUSALS[message]()
