"""k-means|| (Bahmani et al. 2012): a few rounds of far rows, weighted and reclustered."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...distances import Distance
from ...kernels.hashing import row_hashes
from ...memory import MemoryRows
from ...rows import Array, Block, Rows
from ..sampling import capacity, draw
from .kmeans_pp import kmeans_plus_plus
from .seeds import Seeds


def kmeans_parallel(
    rows: Rows, distance: Distance, k: int, seed: Any, steps: int, oversampling: float
) -> Array:
    """Up to k seeds, from `steps` passes that each draw `oversampling` * k candidates."""
    size = max(1, capacity(rows, round(oversampling * k * steps)) // steps)
    chosen = draw(rows, 1, seed)
    candidates = Seeds(distance, distance.as_centres(chosen.rows))
    for done in range(steps + 20):  # More rounds than asked for only if k needs them.
        wanted = size if done < steps else k - len(chosen)
        if wanted <= 0:
            break
        far = candidates.draw_far(rows, max(size, wanted), (seed, "round", done))[0]
        if not len(far):
            break
        far = far[np.sort(np.unique(row_hashes(far.rows), return_index=True)[1])]
        chosen, candidates = Block.join([chosen, far]), candidates.plus(far.rows)
    weights = rows.aggregate(_nearest_weights, candidates)
    used = weights > 0
    pool = MemoryRows.split(Block(chosen.rows[used], weights[used], chosen.keys[used]))
    # No iterations on the candidates: they would leave some seeds as means and others as single
    # rows, and in many dimensions the means then take every row.
    return kmeans_plus_plus(pool, distance, k, (seed, "recluster"))


def _nearest_weights(block: Block, candidates: Seeds) -> Array:
    return np.bincount(candidates.nearest(block)[0], block.weights, len(candidates))
