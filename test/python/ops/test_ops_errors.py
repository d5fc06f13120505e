"""A wrong argument is a clear error."""

import re

import numpy as np
import pytest

from tilefold import ops

X, INTEGERS = np.ones((2, 3), np.float32), np.ones((2, 3), np.int32)
ROW, COLUMN = np.ones(3, np.float32), np.ones(2, np.float32)

TYPE_ERRORS = {
    "expected a NumPy, PyTorch or CuPy array, found list": lambda: ops.sum([1, 2]),
    "expected a NumPy, PyTorch or CuPy array, found float": lambda: ops.rms_norm(X, 1e-5),
    "an op would ignore the array's mask": lambda: ops.sum(np.ma.masked_array(X)),
    "no op takes elements of type complex64": lambda: ops.sum(X.astype(np.complex64)),
    "no op takes elements of type real": lambda: ops.sum(X, dtype="real"),
    "sum: expected an integer for dim, found 1.0": lambda: ops.sum(X, 1.0),
    "sum: expected an integer for dim, found True": lambda: ops.sum(X, True),
    "amax: expected an integer for dim, found True": lambda: ops.amax(X, (True,)),
    "cumsum: expected an integer for dim, found None": lambda: ops.cumsum(X, None),
    "cumsum: expected an integer for dim, found [0]": lambda: ops.cumsum(X, [0]),
    "cumsum: expected an integer for dim, found [1]": lambda: ops.cumsum(X, [1], out=X.copy()),
    "softmax: expected an integer for dim, found (0, 1)": lambda: ops.softmax(X, (0, 1)),
    "sum: expected True or False for keepdim, found 'no'": lambda: ops.sum(X, 0, "no"),
    "cumsum: expected True or False for reverse, found 1": lambda: ops.cumsum(X, 0, 1),
    "mean: expected a floating-point type, found int32; name one": lambda: ops.mean(INTEGERS),
    "softmax: expected a floating-point type, found int8": lambda: ops.softmax(X, dtype="int8"),
    "rms_norm: expected a floating-point type, found int32": lambda: ops.rms_norm(INTEGERS),
    "argmax: expected an integer type for positions": lambda: ops.argmax(X, dtype=float),
    "var_mean: expected an integer for correction": lambda: ops.var_mean(X, correction=0.5),
    "var_mean: expected out to be two arrays": lambda: ops.var_mean(X, 0, out=ROW),
    "expected out of type float64, found float32": lambda: ops.sum(X, 0, dtype=float, out=ROW),
    "layer_norm: expected a number for eps, found None": lambda: ops.layer_norm(X, eps=None),
}
VALUE_ERRORS = {
    "sum: dim 2 is out of range for rank 2": lambda: ops.sum(X, 2),
    "softmax: dim -3 is out of range for rank 2": lambda: ops.softmax(X, -3),
    "sum: dim -1 is named twice": lambda: ops.sum(X, (1, -1)),
    "int8 cannot hold the positions of 129": lambda: ops.argmin(np.ones(129), dtype=np.int8),
    "var_mean: expected a correction from 0": lambda: ops.var_mean(X, correction=-1),
    "var_mean: out names one array twice": lambda: ops.var_mean(X, 0, out=(ROW, ROW)),
    "global_avg_pool: expected shape (N, C, ...)": lambda: ops.global_avg_pool(X),
    "sum: expected out of shape (3,), found (2,)": lambda: ops.sum(X, 0, out=COLUMN),
    "elements of out share one address": lambda: ops.cumsum(X, out=np.broadcast_to(ROW, (2, 3))),
    "read-only": lambda: ops.sum(X, 0, out=np.frombuffer(bytes(12), np.float32)),
    "expected a weight or bias of shape (3,)": lambda: ops.layer_norm(X, ROW, COLUMN),
    "rms_norm: expected an array of rank 1 or more": lambda: ops.rms_norm(np.ones(())),
}


@pytest.mark.parametrize("message", TYPE_ERRORS | VALUE_ERRORS)
def test_a_refusal(message):
    # These are remembered, and equal some of the wrong arguments.
    ops.sum(X, 1), ops.amax(X, (1,)), ops.cumsum(X, 0, True)
    with pytest.raises(
        TypeError if message in TYPE_ERRORS else ValueError, match=re.escape(message)
    ):
        (TYPE_ERRORS | VALUE_ERRORS)[message]()


def test_a_dim_out_of_range_is_also_an_index_error():
    with pytest.raises(IndexError):
        ops.sum(X, 2)


def test_an_unknown_backend(monkeypatch):
    ops.sum(X)
    monkeypatch.setenv("TILEFOLD_BACKEND", "ptx")
    with pytest.raises(ValueError, match="TILEFOLD_BACKEND must be 'nvvm' or 'cuda', got 'ptx'"):
        ops.sum(X)
