"""Sorting and sampling as the manual defines them, in NumPy."""

import numpy as np


def argsort(x, dim=-1, descending=False):
    """NaN is largest, the zeros tie, and the lower position wins a tie."""
    wide = x if x.dtype.kind in "iub" else x.astype(np.float64)
    ranks = np.unique(wide, return_inverse=True, equal_nan=True)[1].reshape(x.shape)
    return np.argsort(-ranks if descending else ranks, dim, kind="stable")


def take_first(x, k, dim=-1, descending=False):
    positions = np.take(argsort(x, dim, descending), range(k), dim)
    return np.take_along_axis(x, positions, dim), positions


def keep_likeliest(logits, temperature=1.0, top_k=None, top_p=None):
    """For one row: the weights that stay, and how near the mass came to deciding otherwise."""
    x, order = logits.astype(np.float64), argsort(logits, descending=True)
    weights, margin = np.exp((x - x.max()) / temperature), 1.0
    if top_k is not None:
        weights[order[top_k:]] = 0
    if top_p is not None and top_p < 1:
        mass = np.cumsum(weights[order]) / weights.sum()
        margin = np.abs(mass - top_p).min()
        weights[order[np.searchsorted(mass, top_p) + 1 :]] = 0
    return weights, margin


def draw(logits, uniform, **options):
    """For one row: the token, and how near a rounding came to changing it."""
    weights, margin = keep_likeliest(logits, **options)
    mass = np.cumsum(weights) / weights.sum()
    return np.searchsorted(mass, uniform, "right"), min(margin, np.abs(mass - uniform).min())
