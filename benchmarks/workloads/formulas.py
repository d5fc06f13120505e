"""The workloads, as formulas. They need neither a GPU nor PyTorch."""

import math
from typing import Any

import tilefold
from tilefold import ops

Array = Any

IGNORED = -100
GROUPS = 32
#: So many neighbours share a scale in `swiglu_quantize`.
SCALE_BLOCK = 128
LARGEST_FP8 = 448


def _rms_norm(x: Array, weight: Array) -> Array:
    return weight * ops.rms_norm(x, eps=1e-6).astype(x.dtype)


def _silu(x: Array) -> Array:
    return x * ops.sigmoid(x)


def _quantize(x: Array) -> tuple[Array, Array]:
    scale = ops.maximum(ops.amax(ops.abs(x), -1, keepdim=True), 1e-4) / LARGEST_FP8
    return ops.clip(x / scale, -LARGEST_FP8, LARGEST_FP8).astype("float8_e4m3fn"), scale


@tilefold.fuse
def rms_norm(x: Array, weight: Array) -> Array:
    return _rms_norm(x, weight)


@tilefold.fuse
def add_rms_norm(x: Array, residual: Array, weight: Array) -> tuple[Array, Array]:
    total = (x + residual).astype(x.dtype)
    return _rms_norm(total, weight), total


@tilefold.fuse
def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    return ops.layer_norm(x, weight, bias)


@tilefold.fuse
def modulated_norm(x: Array, scale: Array, shift: Array) -> Array:
    return ops.layer_norm(x) * (1 + scale[:, None]) + shift[:, None]


@tilefold.fuse
def group_norm_silu(x: Array, weight: Array, bias: Array) -> Array:
    return _silu(ops.group_norm(x, GROUPS, weight, bias))


@tilefold.fuse
def batch_norm_relu(x: Array, weight: Array, bias: Array) -> Array:
    """The channels are the last dimension."""
    variance, mean = ops.var_mean(x, (0, 1, 2), correction=0)
    return ops.maximum((x - mean) * ops.rsqrt(variance + 1e-5) * weight + bias, 0).astype(x.dtype)


@tilefold.fuse
def bias_gelu(x: Array, bias: Array) -> Array:
    """The tanh approximation, with (1 + tanh u) / 2 written as sigmoid 2u."""
    y = x + bias
    return y * ops.sigmoid(math.sqrt(8 / math.pi) * (y + 0.044715 * y * y * y))


@tilefold.fuse
def cross_entropy(logits: Array, target: Array) -> Array:
    return ops.cross_entropy(logits.astype("float32"), target)


@tilefold.fuse
def masked_softmax(scores: Array, keep: Array) -> Array:
    return ops.softmax(ops.where(keep, scores * 0.125, -math.inf))


@tilefold.fuse
def logprob_entropy(logits: Array, tokens: Array) -> tuple[Array, Array]:
    logp = ops.log_softmax(logits.astype("float32"))
    return ops.take_along_axis(logp, tokens[:, None], -1)[:, 0], -ops.sum(ops.exp(logp) * logp, -1)


@tilefold.fuse
def distill(student: Array, teacher: Array) -> Array:
    logq = ops.log_softmax(student.astype("float32"))
    logp = ops.log_softmax(teacher.astype("float32"))
    return ops.mean(ops.sum(ops.exp(logp) * (logp - logq), -1))


@tilefold.fuse
def norm_quantize(x: Array, weight: Array) -> tuple[Array, Array]:
    return _quantize(_rms_norm(x, weight).astype(x.dtype).astype("float32"))


@tilefold.fuse
def swiglu_quantize(x: Array) -> tuple[Array, Array]:
    halves = x.astype("float32").reshape(x.shape[0], 2, -1, SCALE_BLOCK)
    return _quantize(_silu(halves[:, 0]) * halves[:, 1])


@tilefold.fuse
def rms_norm_backward(dy: Array, x: Array, weight: Array) -> tuple[Array, Array]:
    scale = ops.rsqrt(ops.mean(x * x, -1, keepdim=True) + 1e-6)
    normal, g = x * scale, dy * weight
    return (g - normal * ops.mean(g * normal, -1, keepdim=True)) * scale, ops.sum(dy * normal, 0)


@tilefold.fuse
def layer_norm_backward(dy: Array, x: Array, weight: Array) -> tuple[Array, Array, Array]:
    centred = x - ops.mean(x, -1, keepdim=True)
    scale = ops.rsqrt(ops.mean(centred * centred, -1, keepdim=True) + 1e-5)
    normal, g = centred * scale, dy * weight
    dx = g - ops.mean(g, -1, keepdim=True) - normal * ops.mean(g * normal, -1, keepdim=True)
    return dx * scale, ops.sum(dy * normal, 0), ops.sum(dy, 0)


@tilefold.fuse
def cross_entropy_backward(dloss: Array, logits: Array, target: Array) -> Array:
    counts = target != IGNORED
    share = ops.where(counts, dloss / ops.sum(counts), 0)[:, None]
    p = ops.softmax(logits)
    is_target = ops.arange(logits.shape[-1]) == target[:, None]
    return (ops.where(is_target, p - 1, p) * share).astype(logits.dtype)
