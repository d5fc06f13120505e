"""A linear layer and its layer norm. The product's kernel also finds what the norm needs."""

import operator

import numpy as np

import tilefold
import tilefold.language as T


@tilefold.jit
def gemm_layer_norm(
    a, b, bias, gain, shift, epsilon=1e-5, block_m=128, block_n=128, block_k=32, dtype=T.float16
):
    """Return `c = a @ b + bias`, the mean and the mean square of its rows, and its layer norm."""
    m, (n, k) = T.dynamic("m"), T.const("n, k")
    a: T.Tensor((m, k), dtype)
    b: T.Tensor((k, n), dtype)
    bias: T.Tensor(n, dtype)
    gain: T.Tensor(n, dtype)
    shift: T.Tensor(n, dtype)
    c, y = T.empty((m, n), dtype), T.empty((m, n), dtype)
    mean, mean_square = T.empty(m, dtype=T.float32), T.empty(m, dtype=T.float32)
    mean_of_squares = T.Reducer(
        0.0, operator.add, map=lambda x: x * x, finish=lambda total: total / n, commutative=True
    )

    with T.Kernel(T.ceildiv(n, block_n), T.ceildiv(m, block_m), threads=128) as (bx, by):
        top, left = by * block_m, bx * block_n
        a_tile = T.alloc_shared((block_m, block_k), dtype)
        b_tile = T.alloc_shared((block_k, block_n), dtype)
        tile = T.alloc_fragment((block_m, block_n), T.float32)

        for i, j in T.Parallel(block_m, block_n):
            tile[i, j] = bias[left + j]
        for step in T.Pipelined(T.ceildiv(k, block_k), num_stages=3):
            T.copy(a[top, step * block_k], a_tile)
            T.copy(b[step * block_k, left], b_tile)
            T.gemm(a_tile, b_tile, tile)

        real, rows = tile[:, : n - left], slice(top, top + block_m)
        T.reduce_mean(real, mean[rows], across=bx)
        T.reduce(real, mean_square[rows], mean_of_squares, across=bx)
        T.copy(tile, c[top, left])

    # As a rule no reduction is left, so each element is read once.
    with T.Kernel(m, threads=128) as row:
        middle, variance = T.alloc_fragment(1, T.float32), T.alloc_fragment(1, T.float32)
        middle[0], variance[0] = mean[row], mean_square[row] - mean[row] * mean[row]
        # Beside a large mean, that difference is mostly rounding.
        if variance[0] * 64 < mean_square[row]:
            T.reduce_welford(c[row, :], middle, variance)
        center, scale = middle[0], T.rsqrt(variance[0] + epsilon)
        for j in T.Parallel(n):
            y[row, j] = (c[row, j] - center) * scale * gain[j] + shift[j]
    return c, mean, mean_square, y


if __name__ == "__main__":
    weights = np.float16([[1, 2, 3], [4, 5, 6]])
    zeros = np.zeros(3, np.float16)
    print(gemm_layer_norm(np.float16([[1, 1]]), weights, zeros + 1, zeros + 1, zeros)[-1])
