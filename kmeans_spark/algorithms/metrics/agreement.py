"""How well two partitions of the same rows agree."""

from __future__ import annotations

import numpy as np

from ...rows import Array


def adjusted_rand(first: Array, second: Array, sizes: Array) -> float:
    """Hubert and Arabie's (1985) index, from the filled cells of a contingency table."""
    parts = (sizes, np.bincount(first, sizes), np.bincount(second, sizes), sizes.sum(keepdims=True))
    both, one, other, pairs = (float(part @ (part - 1)) for part in parts)
    if len(sizes) == len(parts[1]) == len(parts[2]):  # the same partition, however trivial
        return 1.0
    expected = one * other / pairs
    return (both - expected) / ((one + other) / 2 - expected)


def normalised_information(first: Array, second: Array, sizes: Array) -> float:
    """Mutual information over the mean of the two entropies, from the same cells."""
    shares = sizes / sizes.sum()
    parts = (shares, np.bincount(first, shares), np.bincount(second, shares))
    joint, one, other = (float(-part @ np.log(part)) for part in parts)
    return 1.0 if len(sizes) == 1 else max(0.0, 2 * (one + other - joint) / (one + other))
