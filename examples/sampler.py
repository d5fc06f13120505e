"""The next token of each request in a batch, each with settings of its own."""

import numpy as np

import tilefold
from tilefold import ops


@tilefold.fuse
def sampler(logits, is_seen, penalty, temperature, top_k, top_p, uniform):
    """`is_seen` has the shape of `logits`, and the others a value for each row."""
    penalized = ops.where(logits > 0, logits / penalty[:, None], logits * penalty[:, None])
    logits = ops.where(is_seen, penalized, logits)
    return ops.sample(logits, uniform, temperature=temperature, top_k=top_k, top_p=top_p)


if __name__ == "__main__":
    logits = np.float32([[1, 4, 3, 0], [1, 4, 3, 0]])
    settings = np.float32([1, 2]), np.float32([0, 0.8]), np.int32([4, 2]), np.float32([1, 0.9])
    print(sampler(logits, logits == 4, *settings, np.random.default_rng(0).random(2)))
