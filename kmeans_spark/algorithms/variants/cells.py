"""Many small clusters that trace the shape of the data: landmarks, or cells to link."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...distances import Distance
from ...kernels.hashing import row_hashes
from ...rows import Array, Rows
from ..fit import search_sample
from ..lloyd import Stop, lloyd
from ..repeats import merged, totals
from ..sampling import sample
from ..seeding.kmeans_pp import kmeans_plus_plus

_ROUGH = Stop(max_iter=8, tol=1e-2)
_BYTES = 64 << 20


def affordable(rows: Rows, wanted: int) -> int:
    """How many of the wanted cells to use by default: centres are dense even if rows are not."""
    return min(wanted, _BYTES // (8 * rows.info.width))


def cells(rows: Rows, distance: Distance, count: int, seed: Any) -> tuple[Array, Array]:
    """Up to `count` centres and the weight of each: the different rows, if they are so few."""
    if totals(rows).distinct <= count:
        block = sample(rows, count, seed)
        block = merged(block, row_hashes(block.rows))  # Normalising can make rows equal.
        return distance.as_centres(block.rows), np.array(block.weights)
    # Only the outline matters, so a cell needs fewer rows of the sample than a cluster does.
    pool = search_sample(rows, distance, -(-count // 8), seed)
    (run,) = lloyd(pool, distance, [kmeans_plus_plus(pool, distance, count, seed)], _ROUGH)
    return run.centres, run.tally.weights
