"""What replacing each medoid by each candidate would change, in one reading of their distances."""

from __future__ import annotations

import numpy as np

from .jit import Array, compiled


@compiled
def swap_changes(table: Array, weights: Array, labels: Array, two: Array, k: int) -> Array:
    """A (k, candidates) table, as in FasterPAM (Schubert and Rousseeuw 2021).

    `table` is the (n, candidates) distances, and `two` the (n, 2) to the two nearest medoids.
    """
    size = table.shape[1]
    changes, shared = np.zeros((k, size)), np.zeros(size)
    for i in range(len(table)):
        weight, first, second, own = weights[i], two[i, 0], two[i, 1], np.uint32(labels[i])
        for j in range(size):
            kept = min(table[i, j], first)
            shared[j] += weight * (kept - first)
            changes[own, j] += weight * (min(table[i, j], second) - kept)
    for c in range(k):
        for j in range(size):
            changes[c, j] += shared[j]
    return changes
