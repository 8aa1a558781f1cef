"""Ways to choose starting centres. Each may return fewer than k if the rows allow no more."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...distances import Distance
from ...memory import MemoryRows
from ...rows import Array, Block, Rows, salt
from ..lloyd import Stop, lloyd
from ..sampling import capacity, draw, sample
from .kmeans_parallel import kmeans_parallel
from .kmeans_pp import extend, kmeans_plus_plus

_SUBSETS = 10
_ROUGH = Stop(max_iter=20, tol=1e-3)


@dataclass(frozen=True)
class Seeding:
    mode: str = "k-means||"
    steps: int = 5
    oversampling: float = 2.0

    def suits_sample(self, rows: Rows, k: int) -> bool:
        """Whether to seed on the driver's sample, which saves passes, rather than on all rows."""
        if self.mode == "k-means||":  # The sample must have well more rows than it draws.
            wanted = min(rows.info.count, round(1.5 * self.oversampling * self.steps * k))
            return capacity(rows, wanted) == wanted
        return self.mode == "k-means++"  # It takes two passes a round.

    def centres(self, rows: Rows, distance: Distance, k: int, seed: Any) -> Array:
        options = (self.steps, self.oversampling) if self.mode == "k-means||" else ()
        return filled(SEEDINGS[self.mode](rows, distance, k, seed, *options), k)


def filled(centres: Array, k: int) -> Array:
    """Exactly k centres. Any shortfall is made up with copies, which Lloyd's repair moves."""
    return np.concatenate([centres, np.repeat(centres[:1], k - len(centres), axis=0)])


def _random(rows: Rows, distance: Distance, k: int, seed: Any) -> Array:
    return distance.as_centres(draw(rows, k, seed).rows)


def _subsample(rows: Rows, distance: Distance, k: int, seed: Any) -> Array:
    """Cluster small subsets, then their centres, from each solution (Bradley and Fayyad 1998)."""
    block = sample(rows, _SUBSETS * max(20 * k, 200), seed)
    subsets = max(1, min(_SUBSETS, len(block) // (2 * k)))
    solutions = []
    for i in range(subsets):
        subset = MemoryRows.split(block[np.arange(i, len(block), subsets)])
        seeds = kmeans_plus_plus(subset, distance, k, (seed, i))
        solutions.append(lloyd(subset, distance, [seeds], _ROUGH)[0].centres)
    pool = MemoryRows.split(Block.of(np.concatenate(solutions)))
    best = min(lloyd(pool, distance, solutions, _ROUGH), key=lambda run: run.cost)
    return extend(pool, distance, best.centres, k, seed)


def _perturb(rows: Rows, distance: Distance, k: int, seed: Any) -> Array:
    """The global mean, disturbed k times (Thiesson et al. 1997) within the columns' ranges."""
    info, random = rows.info, np.random.default_rng(salt(seed))
    noise = 0.1 * np.sqrt(info.variance) * random.standard_normal((k, info.width))
    return distance.as_centres(distance.prepare(np.clip(info.mean + noise, info.low, info.high)))


SEEDINGS: dict[str, Callable[..., Array]] = {
    "k-means||": kmeans_parallel,
    "k-means++": kmeans_plus_plus,
    "random": _random,
    "subsample": _subsample,
    "perturb": _perturb,
}
