"""Reductions as models use them, forward and backward, against the same formulas in float64."""

import types

import numpy as np
import pytest
from calls import call_formula
from expected import assert_close
from ml_dtypes import bfloat16

import tilefold
from arrays import assert_same_bits, random
from tilefold import ops

#: Stands in for `ops`, so that a workload is its own reference.
NUMPY = types.SimpleNamespace(
    **{
        name: lambda x, dim=None, keepdim=False, name=name: getattr(np, name)(
            x, dim, keepdims=keepdim
        )
        for name in ["sum", "mean", "amax"]
    },
    **{name: getattr(np, name) for name in ["exp", "log", "tanh", "where", "maximum", "arange"]},
    rsqrt=lambda x: 1 / np.sqrt(x),
    take_along_axis=np.take_along_axis,
)


def rms_norm(xp, x, weight):
    return x * xp.rsqrt(xp.mean(x * x, -1, True) + 1e-6) * weight


def standardize(xp, x, dim=-1):
    centred = x - xp.mean(x, dim, True)
    scale = xp.rsqrt(xp.mean(centred * centred, dim, True) + 1e-5)
    return centred * scale, scale


def log_softmax(xp, x):
    shifted = x - xp.amax(x, -1, True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), -1, True))


def silu(xp, x):
    return x / (1 + xp.exp(-x))


def quantize(xp, x):
    scale = xp.maximum(xp.amax(abs(x), -1, True), 1e-4) / 448
    return x / scale, scale


def modulated_norm(xp, x, scale, shift):
    return standardize(xp, x)[0] * (1 + scale[:, None]) + shift[:, None]


def group_norm_silu(xp, x, weight, bias):
    unit = standardize(xp, x.reshape(x.shape[0], 4, -1))[0].reshape(x.shape)
    return silu(xp, unit * weight[:, None, None] + bias[:, None, None])


def batch_norm_relu(xp, x, weight, bias):
    return xp.maximum(standardize(xp, x, (0, 1, 2))[0] * weight + bias, 0)


def bias_gelu(xp, x, bias):
    x = x + bias
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def masked_softmax(xp, scores, keep):
    return xp.exp(log_softmax(xp, xp.where(keep, scores * 0.125, -np.inf)))


def logprob_entropy(xp, logits, tokens):
    logp = log_softmax(xp, logits)
    return xp.take_along_axis(logp, tokens[:, None], -1)[:, 0], -xp.sum(xp.exp(logp) * logp, -1)


def distill(xp, student, teacher):
    logq, logp = log_softmax(xp, student), log_softmax(xp, teacher)
    return xp.mean(xp.sum(xp.exp(logp) * (logp - logq), -1))


def norm_quantize(xp, x, weight):
    return quantize(xp, rms_norm(xp, x, weight))


def swiglu_quantize(xp, x):
    half = x.shape[-1] // 2
    return quantize(xp, (silu(xp, x[:, :half]) * x[:, half:]).reshape(x.shape[0], -1, 128))


def rms_norm_backward(xp, dy, x, weight):
    scale = xp.rsqrt(xp.mean(x * x, -1, True) + 1e-6)
    unit, g = x * scale, dy * weight
    return (g - unit * xp.mean(g * unit, -1, True)) * scale, xp.sum(dy * unit, 0)


def layer_norm_backward(xp, dy, x, weight):
    (unit, scale), g = standardize(xp, x), dy * weight
    dx = (g - xp.mean(g, -1, True) - unit * xp.mean(g * unit, -1, True)) * scale
    return dx, xp.sum(dy * unit, 0), xp.sum(dy, 0)


def cross_entropy_backward(xp, logits, labels):
    is_label = xp.arange(logits.shape[1]) == labels[:, None]
    return (xp.exp(log_softmax(xp, logits)) - is_label) / logits.shape[0]


LABELS, CAUSAL = np.int64([0, 1002, 17, 500, 3]), np.tri(20, 300, dtype=bool)
#: The shapes of the arguments, or the arguments themselves, and the most launches.
WORKLOADS = {
    modulated_norm: ([(2, 5, 384), (2, 384), (2, 384)], 1),
    group_norm_silu: ([(2, 12, 8, 20), (12,), (12,)], 1),
    batch_norm_relu: ([(4, 9, 9, 32), (32,), (32,)], 2),
    bias_gelu: ([(5, 384), (384,)], 1),
    masked_softmax: ([(2, 2, 20, 300), CAUSAL], 1),
    logprob_entropy: ([(5, 1003), LABELS], 1),
    distill: ([(5, 1003), (5, 1003)], 2),
    norm_quantize: ([(5, 896), (896,)], 1),
    swiglu_quantize: ([(5, 512)], 1),
    rms_norm_backward: ([(70, 384), (70, 384), (384,)], 2),
    layer_norm_backward: ([(70, 384), (70, 384), (384,)], 2),
    cross_entropy_backward: ([(5, 1003), LABELS], 1),
}


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda each: each.__name__)
def test_a_workload(backend, workload):
    given, launches = WORKLOADS[workload]
    arrays = [random(x, bfloat16, i) if isinstance(x, tuple) else x for i, x in enumerate(given)]
    formula = tilefold.fuse(lambda *xs: workload(ops, *xs))
    first, second = (call_formula(backend, formula, *arrays) for _ in range(2))
    wide = [x.astype(np.float64) if x.dtype == bfloat16 else x for x in arrays]
    expected = workload(NUMPY, *wide)
    if workload in (norm_quantize, swiglu_quantize):
        # The scale is a result, so it is rounded before it divides.
        expected = expected[0] * expected[1] / first[1].astype(np.float64), expected[1]
    assert_close(first, expected, bfloat16)
    for pair in zip(first, second, strict=True) if isinstance(first, tuple) else [(first, second)]:
        assert_same_bits(*pair)
    assert len(formula.report(*arrays)["kernels"]) <= launches
