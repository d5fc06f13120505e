"""Attention in one pass over the keys. The scores never leave the registers."""

import math

import numpy as np

import tilefold
import tilefold.language as T


@tilefold.jit
def flash_attention(
    q, k, v, causal=False, block_q=None, block_k=None, stages=2, threads=None, dtype=T.float16
):
    """softmax(q kᵀ / √dim) v for each head. If `causal`, query i sees the keys up to i."""
    batch, queries, keys, heads, dim = T.const("batch, queries, keys, heads, dim")
    q: T.Tensor((batch, queries, heads, dim), dtype)
    k: T.Tensor((batch, keys, heads, dim), dtype)
    v: T.Tensor((batch, keys, heads, dim), dtype)
    out = T.empty((batch, queries, heads, dim), dtype)
    # While one warpgroup of 64 rows takes its exponentials, two others keep the tensor cores busy.
    block_q = block_q or (192 if dim <= 128 else 128)
    block_k = block_k or (128 if dim <= 128 else 64)
    threads = threads or 128 * math.ceil(block_q / 64)
    scale = math.log2(math.e) / math.sqrt(dim)
    # A warp that has whole rows reduces them alone, and multiplies them again where they are.
    by_rows = T.GemmWarpPolicy.FullRow

    with T.Kernel(T.ceildiv(queries, block_q), heads, batch, threads=threads) as (block, head, b):
        first = block * block_q
        q_tile = T.alloc_shared((block_q, dim), dtype)
        k_tile = T.alloc_shared((block_k, dim), dtype)
        v_tile = T.alloc_shared((block_k, dim), dtype)
        scores = T.alloc_fragment((block_q, block_k), T.float32)
        weights = T.alloc_fragment((block_q, block_k), dtype)
        result = T.alloc_fragment((block_q, dim), T.float32)
        peak = T.alloc_fragment(block_q, T.float32)
        decay = T.alloc_fragment(block_q, T.float32)
        total = T.alloc_fragment(block_q, T.float32)

        T.copy(q[b, first : first + block_q, head, :], q_tile)
        T.fill(peak, -T.infinity(T.float32))
        T.clear(total)
        T.clear(result)

        seen = T.min(keys, first + block_q) if causal else keys
        for step in T.Pipelined(T.ceildiv(seen, block_k), num_stages=stages):
            start = step * block_k
            T.copy(k[b, start : start + block_k, head, :], k_tile)
            T.copy(v[b, start : start + block_k, head, :], v_tile)
            T.gemm(q_tile, k_tile, scores, transpose_B=True, policy=by_rows, clear_accum=True)

            # Only the last tiles hold keys that some query must not see.
            if start + block_k > (T.min(keys, first + 1) if causal else keys):
                for i, j in T.Parallel(block_q, block_k):
                    visible = T.min(keys, first + i + 1) if causal else keys
                    scores[i, j] = T.if_then_else(
                        start + j < visible, scores[i, j], -T.infinity(T.float32)
                    )

            # What has been summed so far shrinks as the peak rises.
            T.copy(peak, decay)
            T.reduce_max(scores, peak, dim=1, clear=False)
            for i in T.Parallel(block_q):
                decay[i] = T.fast_exp2((decay[i] - peak[i]) * scale)
                total[i] *= decay[i]
            for i, j in T.Parallel(block_q, dim):
                result[i, j] *= decay[i]

            for i, j in T.Parallel(block_q, block_k):
                scores[i, j] = T.fast_exp2((scores[i, j] - peak[i]) * scale)
            T.reduce_sum(scores, total, dim=1, clear=False)
            T.copy(scores, weights)
            T.gemm(weights, v_tile, result, policy=by_rows)

        for i, j in T.Parallel(block_q, dim):
            result[i, j] *= 1 / total[i]
        T.copy(result, out[b, first : first + block_q, head, :])
    return out


if __name__ == "__main__":
    values = np.arange(4, dtype=np.float16).reshape(1, 4, 1, 1).repeat(16, axis=3)
    print(flash_attention(values * 0, values, values, causal=True)[0, :, 0, 0])
