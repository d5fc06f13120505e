"""The flash attention example gives the answers of NumPy in float64."""

import ml_dtypes
import numpy as np
import pytest
from tracing import call

from arrays import random
from examples.flash_attention import flash_attention

each_mask = pytest.mark.parametrize("causal", [False, True], ids=["full", "causal"])


def check(backend, shape, causal, dtype=np.float16, shift=0, **settings):
    batch, queries, keys, heads, dim = shape
    q = (random((batch, queries, heads, dim), np.float32) + shift).astype(dtype)
    k = (random((batch, keys, heads, dim), np.float32, seed=1) - shift).astype(dtype)
    v = random((batch, keys, heads, dim), dtype, seed=2)
    out = call(backend, flash_attention, q, k, v, causal, dtype=np.dtype(dtype).name, **settings)

    q, k, v = (each.astype(np.float64) for each in (q, k, v))
    scores = np.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(dim)
    if causal:
        scores[..., ~np.tri(queries, keys, dtype=bool)] = -np.inf
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    expected, size = (np.einsum("bhqk,bkhd->bqhd", weights, each) for each in (v, abs(v)))
    # The weights and the result are each rounded once, by half a unit in the last place.
    bound = 1.1 * float(ml_dtypes.finfo(dtype).eps) * size
    assert (abs(out.astype(np.float64) - expected) <= bound).all()


@each_mask
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_whole_tiles(backend, causal, dtype):
    check(backend, (1, 256, 256, 1, 64), causal, dtype)


@each_mask
@pytest.mark.parametrize(
    "shape", [(2, 70, 70, 2, 32), (1, 1, 1, 1, 8), (1, 33, 100, 3, 40), (1, 90, 45, 1, 21)], ids=str
)
def test_ragged_shapes(backend, causal, shape):
    check(backend, shape, causal, block_q=64, block_k=32)


@each_mask
def test_scores_far_below_zero(backend, causal):
    """A key of padding scores 0, so it would take all the weight."""
    check(backend, (1, 40, 40, 1, 16), causal, shift=3, block_q=32, block_k=32, threads=64)


@pytest.mark.parametrize(("threads", "stages"), [(32, 0), (96, 1), (256, 3)])
def test_other_settings(backend, threads, stages):
    check(backend, (1, 100, 100, 1, 32), True, block_q=48, threads=threads, stages=stages)


def test_only_the_operands_and_the_output_are_in_shared_memory():
    kernel = flash_attention.compile(batch=1, queries=512, keys=512, heads=2, dim=128, causal=True)
    allocations = [line for line in kernel.get_mlir().splitlines() if "tile.alloc" in line]
    names = {
        line.split('"')[1] for line in allocations if "f16, #gpu.address_space<workgroup>" in line
    }
    assert names == {"q_tile", "k_tile", "v_tile", "out_tile"}
