"""The cross entropy of each row of logits. The reduction streams a row from global memory."""

import numpy as np

import tilefold
import tilefold.language as T


@tilefold.jit
def cross_entropy(logits, labels, ignore_index=-100, dtype=T.float32):
    rows, classes = T.dynamic("rows, classes")
    logits: T.Tensor((rows, classes), dtype)
    labels: T.Tensor(rows, T.int64)
    loss = T.empty((rows,), T.float32)

    with T.Kernel(rows, threads=256) as row:
        log_total, largest, total = (T.alloc_fragment(1, T.float32) for _ in range(3))
        T.reduce_logsumexp(logits[row, :], (log_total, largest, total))

        if T.get_thread_binding() == 0:
            label = labels[row]
            # log_total - logit would lose the sum beside a large maximum.
            gap = largest[0] - logits[row, label]
            loss[row] = 0.0 if label == ignore_index else gap + T.log(total[0])
    return loss


if __name__ == "__main__":
    print(cross_entropy(np.log(np.float32([[1, 1, 2], [1, 3, 4]])), np.int64([2, -100])))
