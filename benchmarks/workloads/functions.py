"""The workloads as models write them, in plain PyTorch.

On float64 arguments nothing is rounded, so each function is also its own reference.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.workloads.formulas import GROUPS, LARGEST_FP8, SCALE_BLOCK


def _narrow(x: Tensor, dtype: Any) -> Tensor:
    return x if x.dtype == torch.float64 else x.to(dtype)


def _float(x: Tensor) -> Tensor:
    return _narrow(x, torch.float32)


def _quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.abs().amax(-1, keepdim=True).clamp(min=1e-4) / LARGEST_FP8
    return _narrow((x / scale).clamp(-LARGEST_FP8, LARGEST_FP8), torch.float8_e4m3fn), scale


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = _float(x)
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return rms_norm(total, weight), total


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias)


def modulated_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:]) * (1 + scale[:, None]) + shift[:, None]


def group_norm_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.silu(functional.group_norm(x, GROUPS, weight, bias))


def batch_norm_relu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.relu(functional.batch_norm(x, None, None, weight, bias, training=True))


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(x + bias, approximate="tanh")


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return functional.cross_entropy(_float(logits), target)


def masked_softmax(scores: Tensor, keep: Tensor) -> Tensor:
    return (scores * 0.125).masked_fill(~keep, -torch.inf).softmax(-1)


def logprob_entropy(logits: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
    logp = _float(logits).log_softmax(-1)
    return logp.gather(-1, tokens[:, None])[:, 0], -(logp.exp() * logp).sum(-1)


def distill(student: Tensor, teacher: Tensor) -> Tensor:
    logq, logp = _float(student).log_softmax(-1), _float(teacher.detach()).log_softmax(-1)
    return (logp.exp() * (logp - logq)).sum(-1).mean()


def norm_quantize(x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    return _quantize(_float(rms_norm(x, weight)))


def swiglu_quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    gate, up = _float(x).chunk(2, -1)
    return _quantize((functional.silu(gate) * up).unflatten(-1, (-1, SCALE_BLOCK)))


#: By the name of the formula that computes the same.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(rms_norm, add_rms_norm, layer_norm, modulated_norm, group_norm_silu, batch_norm_relu),
        *(bias_gelu, cross_entropy, masked_softmax, logprob_entropy, distill),
        *(norm_quantize, swiglu_quantize),
    )
}
