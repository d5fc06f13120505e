"""What a formula cannot do is an error at the user's line."""

import math
import operator
import re

import numpy as np
import pytest

import tilefold
from tilefold import ops

X = np.ones((2, 3), np.float32)

REFUSALS = [
    (ValueError, "shapes (2, 3) and (2,) do not broadcast", lambda x: x - ops.amax(x, 1)),
    (ValueError, "cannot be reshaped to (4, -1)", lambda x: x.reshape(4, -1)),
    (ValueError, "sum: dim 2 is out of range", lambda x: ops.sum(x, 2)),
    (ValueError, "expected an order of all 2 dimensions", lambda x: x.transpose(0, 0)),
    (IndexError, "index 3 is out of range for dim 1", lambda x: x[0, 3]),
    (IndexError, "3 indices are too many", lambda x: x[0, 0, 0]),
    (TypeError, "control flow cannot depend", lambda x: x if ops.sum(x) > 0 else -x),
    (TypeError, "control flow cannot depend", lambda x: max(x, 0)),
    (TypeError, "cannot loop over", lambda x: sum(x)),
    (TypeError, "cannot call numpy.exp", lambda x: np.exp(x)),
    (TypeError, "cannot call numpy.sum", lambda x: np.sum(x)),
    (TypeError, "another library cannot read it", lambda x: np.asarray(x)),
    (TypeError, "not a Python number", lambda x: math.sqrt(x)),
    (TypeError, "cannot call divmod", lambda x: divmod(x, 2)),
    (TypeError, "cannot call divmod", lambda x: divmod(2, x)),
    (TypeError, "use ops.any", lambda x: 3 in x),
    (TypeError, "pow with a modulus", lambda x: pow(x, 2, 3)),
    (TypeError, "cannot be formatted", lambda x: f"{x:.2f}"),
    (TypeError, "cannot delete", lambda x: operator.delitem(x, 0)),
    (TypeError, "a matrix product takes two arrays", lambda x: x @ 2),
    (TypeError, "a matrix product does not take booleans", lambda x: (x > 0) @ (x.T > 0)),
    (ValueError, "a matrix product cannot take shapes", lambda x: x @ x[:1]),
    (TypeError, "use ops.take_along_axis", lambda x: x[x > 0]),
    (TypeError, "bitwise_and does not take floats", lambda x: x & x),
    (TypeError, "expected a boolean condition", lambda x: ops.where(x, 1, 0)),
    (TypeError, "cannot write to out", lambda x: ops.cumsum(x, out=x)),
    (TypeError, "pass it as an argument", lambda x: x + X),
    (TypeError, "pass it as an argument", lambda x: X + x),
    (TypeError, "pass it as an argument", lambda x: ops.rms_norm(x, X[0])),
    (AttributeError, "no attribute 'softmax'", lambda x: x.softmax(-1)),
]


def check(error, message, formula, x):
    place = rf"test_formula_errors.py:{formula.__code__.co_firstlineno}:\d+: error: "
    with pytest.raises(tilefold.CompileError, match=f"{place}.*{re.escape(message)}") as caught:
        tilefold.fuse(formula)(x)
    assert isinstance(caught.value, error)


@pytest.mark.parametrize(("error", "message", "formula"), REFUSALS)
def test_a_refusal(error, message, formula):
    check(error, message, formula, X)


def test_pytorchs_functions_and_tensors(torch):
    x = torch.ones(3)
    check(TypeError, "cannot call torch.exp", lambda y: torch.exp(y), x)
    check(TypeError, "pass it as an argument", lambda y: x * y, x)


def test_cupys_functions(cupy):
    check(TypeError, "cannot call cupy.exp", lambda x: cupy.exp(x), cupy.ones(3))


def test_the_users_own_errors_pass_unchanged():
    with pytest.raises(IndexError) as caught:
        tilefold.fuse(lambda x: x.shape[2])(X)
    assert caught.type is IndexError


def test_an_index_out_of_range_names_its_line():
    formula = tilefold.fuse(lambda x, at: ops.take_along_axis(x, at))
    with pytest.raises(IndexError, match=rf"py:{formula.func.__code__.co_firstlineno}:\d+: error"):
        formula(X, np.int64([[3]]))


def test_a_traced_array_that_escapes():
    kept = []
    tilefold.fuse(lambda x: kept.append(x))(X)
    with pytest.raises(TypeError, match="outside its formula"):
        ops.sum(kept[0])
    with pytest.raises(TypeError, match="from another call"):
        tilefold.fuse(lambda x: x + kept[0])(X)


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("expected a NumPy, PyTorch or CuPy array, found float", (1.0,)),
        ("too many positional arguments", (X, X)),
        ("a hashable object, or a tuple, list or dict of them, found set", ({1},)),
        ("expected arrays or numbers as results", (X,)),
    ],
)
def test_wrong_arguments_and_results(message, arguments):
    with pytest.raises(TypeError, match=message):
        tilefold.fuse(lambda x: iter([x]))(*arguments)
