"""Keep boundaries off rows that are a good part of a cluster, such as large cities.

Offsets only shift a boundary, and the limits fix where to. If that is through a heavy row, a size
misses by up to half its weight. To pass the row, the boundary has to turn, so centres must move.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...rows import Array, salt, steady
from .assignment import Solver
from .offsets import Offset, joined, parted
from .rounding import Rounded, rounded
from .sizes import Sizes

CLOSE = 0.01  # Weights are never exactly equal. A smaller miss is as good as none.
_MISS_PRICE = 5  # A miss of 1% is as bad as so many per cent of cost.
_TURNS, _TURN_ROWS = 300, 2e6  # the most tries, and the most rows in all of them
_TURN = (0.05, 2.0)  # the range of a try's steps, in deviations


def has_heavy_rows(solver: Solver) -> bool:
    sizes, weights = solver.sizes, solver.block.weights
    return bool(weights.max() > max(2 * CLOSE * (sizes.low or sizes.high), 1.5 * weights.min()))


def badness(sizes: Sizes, found: Rounded) -> float:
    """The cost, raised for misses. The typical one counts too, or only the worst could improve."""
    typical = np.sqrt(np.mean(sizes.misses(found.sizes) ** 2)) * sizes.k / sizes.total
    return float(steady(found.cost * (1 + _MISS_PRICE * (found.miss + typical))))


def turned(solver: Solver, family: Offset, starts: list[Array], seed: Any) -> Array:
    """The least bad of the starts, improved by random steps of the centres whose sizes miss."""
    sizes, random = solver.sizes, np.random.default_rng(salt(seed))
    tried = [(parted(each)[0], rounded(solver, parted(each)[0], each[:, -1])) for each in starts]
    points, best = min(tried, key=lambda each: badness(sizes, each[1]))
    for _ in range(min(_TURNS, int(_TURN_ROWS / len(solver.block)))):
        if best.miss <= CLOSE * sizes.equal:
            break
        misses = np.abs(sizes.misses(best.sizes)) + 1e-300
        moved = random.random(len(points)) < misses / misses.sum() + 1 / len(points)
        if moved.any():
            steps = np.exp(random.uniform(*np.log(_TURN))) * random.standard_normal(points.shape)
            trial = shaken(solver, family, points, best, steps * moved[:, None])
            found = rounded(solver, trial, best.offsets)
            if badness(sizes, found) < badness(sizes, best):
                points, best = trial, found
    return joined(points, best.offsets)


def shaken(solver: Solver, family: Offset, points: Array, found: Rounded, by: Array) -> Array:
    """The points, moved `by` so many of the clusters' deviations along each column."""
    deviation = np.sqrt(found.cost / solver.sizes.total / points.shape[1])
    return family.distance.from_means(points + deviation * by, points)
