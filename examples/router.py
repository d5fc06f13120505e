"""A mixture-of-experts router: each token's best experts, and their shares of its weight."""

import numpy as np

import tilefold
from tilefold import ops


@tilefold.fuse
def router(logits, k):
    weights, experts = ops.topk(ops.softmax(logits, dtype="float32"), k)
    return weights / ops.sum(weights, dim=-1, keepdim=True), experts.astype("int32")


if __name__ == "__main__":
    print(*router(np.float32([[0, 2, 1, 2], [3, 0, 0, 1]]), 2), sep="\n")
