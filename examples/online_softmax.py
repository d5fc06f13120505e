"""The softmax of rows of any length: one pass finds a maximum and a sum, and a second writes."""

import numpy as np

import tilefold
import tilefold.language as T


@tilefold.jit
def online_softmax(x, chunk=2048, dtype=T.float32):
    rows, width = T.dynamic("rows, width")
    x: T.Tensor((rows, width), dtype)
    y = T.empty((rows, width), dtype)

    with T.Kernel(rows, threads=128) as row:
        tile = T.alloc_fragment(chunk, T.float32)
        log_total, largest, total = (T.alloc_fragment(1, T.float32) for _ in range(3))

        # Each thread carries its own maximum and sum, which meet once, at the end.
        state = T.reduce_begin("logsumexp")
        for start in T.serial(0, width, chunk):
            T.copy(x[row, start], tile, pad=-T.infinity(dtype))
            T.reduce_update(state, tile)
        T.reduce_finish(state, (log_total, largest, total))

        # exp(x - log_total) would lose the sum beside a large maximum, as in a row of -1e9.
        scale = T.if_then_else(T.isinf(largest[0]), np.nan, 1 / total[0])
        for start in T.serial(0, width, chunk):
            for j in T.Parallel(chunk):
                y[row, start + j] = T.exp(x[row, start + j] - largest[0]) * scale
    return y


if __name__ == "__main__":
    print(online_softmax(np.zeros((2, 5000), np.float32)))
