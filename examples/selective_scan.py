"""A state-space model's selective scan, over sequences that are packed end to end."""

import numpy as np

import tilefold
from tilefold import ops


@tilefold.fuse
def selective_scan(x, delta, a, b, c, skip, offsets):
    """x and delta: (tokens, channels). a: (channels, states). b and c: (tokens, states)."""
    step = ops.logaddexp(delta, 0)[..., None]
    h = ops.linear_recurrence(
        ops.exp(step * a), step * x[..., None] * b[:, None], 0, offsets=offsets
    )
    return ops.sum(h * c[:, None], dim=-1) + skip * x


if __name__ == "__main__":
    x, a, b = np.ones((5, 1), np.float32), -np.ones((1, 2), np.float32), np.ones((5, 2), np.float32)
    print(selective_scan(x, 0 * x, a, b, b, x[0], np.array([0, 3, 5])).T)
