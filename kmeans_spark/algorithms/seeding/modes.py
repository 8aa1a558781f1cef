"""Ways to choose starting centres. Each may return fewer than k if the rows allow no more."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...distances import Distance
from ...kernels.hashing import row_hashes
from ...memory import MemoryRows
from ...rows import Array, Block, Rows, salt
from ..lloyd import Stop, lloyd
from ..sampling import capacity, draw, sample
from .kmeans_pp import extend, kmeans_plus_plus
from .seeds import Seeds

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
        return filled(SEEDINGS[self.mode](rows, distance, k, seed, self), k)


def filled(centres: Array, k: int) -> Array:
    """Exactly k centres. Any shortfall is made up with copies, which Lloyd's repair moves."""
    return np.concatenate([centres, np.repeat(centres[:1], k - len(centres), axis=0)])


def _parallel(rows: Rows, distance: Distance, k: int, seed: Any, how: Seeding) -> Array:
    """k-means|| (Bahmani et al. 2012): a few rounds of far rows, weighted and reclustered."""
    size = max(1, capacity(rows, round(how.oversampling * k * how.steps)) // how.steps)
    chosen = draw(rows, 1, seed)
    candidates = Seeds(distance, distance.as_centres(chosen.rows))
    for done in range(how.steps + 20):  # More rounds than asked for only if k needs them.
        wanted = size if done < how.steps else k - len(chosen)
        if wanted <= 0:
            break
        far = candidates.draw_far(rows, max(size, wanted), (seed, "round", done))[0]
        if not len(far):
            break
        far = far[np.sort(np.unique(row_hashes(far.rows), return_index=True)[1])]
        chosen, candidates = Block.join([chosen, far]), candidates.plus(far.rows)
    weights = rows.aggregate(_attracted, candidates)
    used = weights > 0
    pool = MemoryRows.split(Block(chosen.rows[used], weights[used], chosen.keys[used]))
    # No iterations on the candidates: they would leave some seeds as means and others as single
    # rows, and in many dimensions the means then take every row.
    return kmeans_plus_plus(pool, distance, k, (seed, "recluster"))


def _attracted(block: Block, candidates: Seeds) -> Array:
    return np.bincount(candidates.nearest(block)[0], block.weights, len(candidates))


def _random(rows: Rows, distance: Distance, k: int, seed: Any, _: Seeding) -> Array:
    return distance.as_centres(draw(rows, k, seed).rows)


def _greedy(rows: Rows, distance: Distance, k: int, seed: Any, _: Seeding) -> Array:
    return kmeans_plus_plus(rows, distance, k, seed)


def _subsample(rows: Rows, distance: Distance, k: int, seed: Any, _: Seeding) -> Array:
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


def _perturb(rows: Rows, distance: Distance, k: int, seed: Any, _: Seeding) -> Array:
    """The global mean, disturbed k times (Thiesson et al. 1997) within the columns' ranges."""
    info, random = rows.info, np.random.default_rng(salt(seed))
    noise = 0.1 * np.sqrt(info.variance) * random.standard_normal((k, info.width))
    return distance.as_centres(distance.prepare(np.clip(info.mean + noise, info.low, info.high)))


SEEDINGS: dict[str, Callable[[Rows, Distance, int, Any, Seeding], Array]] = {
    "k-means||": _parallel,
    "k-means++": _greedy,
    "random": _random,
    "subsample": _subsample,
    "perturb": _perturb,
}
