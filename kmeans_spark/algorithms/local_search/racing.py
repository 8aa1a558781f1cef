"""The search for a few centres on many rows: find minima on small samples, and race them on all.

A few centres have few good minima, and a few thousand rows show them. So few rows cannot rank
minima whose costs are close, though, and each small sample hides some that another has.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...distances import Distance
from ...rows import Array, Rows, steady
from ..lloyd import Run, Stop, lloyd
from ..seeding.kmeans_pp import kmeans_plus_plus
from .breathing import improve

MOST_CENTRES = 7
SAMPLE_ROWS = 150_000  # for the race, which takes few passes
SMALL_SAMPLES = 3
_LEAST_ROWS, _ROWS_A_VALUE = 4000, 20  # of a small sample: in all, and for each of k x d
_SAVING = 5  # A small sample must be so many times smaller.
_PASSES_A_CENTRE = 50  # of breathing
_SAME, _CLOSE = 2e-4, 0.08  # relative costs: of one minimum, and of those that may yet win
_FINALISTS = 3
_ROUGH, _HEAT, _FINAL = Stop(25, 5e-4), Stop(4, 1e-5), Stop(40, 1e-5)


def small_size(rows: Rows, distance: Distance, k: int) -> int | None:
    """The rows that a small sample needs, or None if this search does not suit."""
    size = max(_LEAST_ROWS, _ROWS_A_VALUE * k * rows.info.width)
    suits = 1 < k <= MOST_CENTRES and distance.averaged and _SAVING * size < rows.info.count
    return size if suits else None


def race(
    rows: Rows, samples: Sequence[Rows], distance: Distance, centres: Array, seed: Any
) -> Array:
    """Centres of no higher cost on `rows`, which the `samples` are drawn from."""
    k, entrants = len(centres), [centres]
    for number, small in enumerate(samples):
        fresh = [kmeans_plus_plus(small, distance, k, (seed, number, i)) for i in range(k)]
        minima = _rivals(lloyd(small, distance, fresh, _ROUGH))
        entrants += minima
    entrants.append(improve(small, distance, minima[0], seed, _PASSES_A_CENTRE * k))
    finalists = _rivals(lloyd(rows, distance, entrants, _HEAT))[:_FINALISTS]
    return _rivals(lloyd(rows, distance, finalists, _FINAL))[0]


def _rivals(runs: list[Run]) -> list[Array]:
    """The centres of each minimum that is close to the best, cheapest first."""
    costs = steady(np.array([run.cost for run in runs]))
    best, *others = np.argsort(costs, kind="stable")
    kept = [best]
    for at in others:
        if (1 + _SAME) * costs[kept[-1]] < costs[at] < (1 + _CLOSE) * costs[best]:
            kept.append(at)
    return [runs[at].centres for at in kept]
