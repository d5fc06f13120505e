"""Generalised advantage estimation, for rollouts of shape (steps, environments)."""

import numpy as np

import tilefold
from tilefold import ops


@tilefold.fuse
def advantages(rewards, values, next_values, is_done, gamma=0.99, smoothing=0.95):
    """Returns the advantages, and the returns that a critic learns."""
    discount = ops.where(is_done, 0.0, gamma)
    errors = rewards + discount * next_values - values
    gains = ops.linear_recurrence(discount * smoothing, errors, dim=0, reverse=True)
    return gains, gains + values


if __name__ == "__main__":
    rewards = np.ones((4, 1), np.float32)
    is_done = np.array([[False], [True], [False], [False]])
    print(advantages(rewards, 0 * rewards, 0 * rewards, is_done)[0].T)
