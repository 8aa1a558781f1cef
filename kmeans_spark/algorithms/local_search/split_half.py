"""The search for wide rows, which stay in a cluster because they pull its mean towards them.

A row is about 2d/m column variances nearer to a mean of m rows for being one of them. That stalls
Lloyd's iteration, but not a half of the rows that is assigned to the other half's means.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...distances import Distance
from ...distances.family import Step
from ...memory import MemoryRows
from ...rows import Array, Rows
from ..lloyd import Run, Stop, lloyd
from ..sampling import sample
from ..seeding.kmeans_pp import scan_work
from .breathing import improve, split_costliest, survivors

_CYCLES, _ROUNDS = 6, 30
_SPLIT_SHARE = 3 / 8  # of the clusters, in each cycle
_MOST_WORK = 4e10  # in one pass


def search(pool: Rows, distance: Distance, centres: Array, seed: Any) -> Array:
    """Swap centres: first many at a time with shaking, where rows are wide for their number."""
    (k, d), info = centres.shape, pool.info
    sticky = d >= 128 and max(50 * k, 20_000) < info.count < 2 * k * d
    if not sticky or info.sparse or not distance.averaged or scan_work(pool, k) > _MOST_WORK:
        return improve(pool, distance, centres, seed)
    found = [centres, improve(pool, distance, _exchanged(pool, distance, centres, seed), seed)]
    tallies = distance.measure(pool, [Step(each) for each in found])
    return found[int(np.argmin([tally.cost for tally in tallies]))]


def _exchanged(pool: Rows, distance: Distance, centres: Array, seed: Any) -> Array:
    """Split costly clusters, shake until the children have parted, and remove as many centres."""

    def settled(start: Array, iterations: int) -> Run:
        return lloyd(pool, distance, [start], Stop(iterations, 0))[0]

    k, block = len(centres), sample(pool, pool.info.count, "halves")
    halves = [MemoryRows.split(block[np.arange(first, len(block), 2)]) for first in (0, 1)]
    count = math.ceil(_SPLIT_SHARE * k)
    for cycle in range(_CYCLES):
        more = split_costliest(pool, distance, settled(centres, 2), count, (seed, "shaken", cycle))
        more = settled(_shaken(halves, distance, settled(more, 1).centres), 2).centres
        centres = more[survivors(pool, distance, more, k)]
    return centres


def _shaken(halves: Sequence[Rows], distance: Distance, centres: Array) -> Array:
    centres = centres.copy()
    for turn in range(_ROUNDS):
        half = halves[turn % 2]
        (tally,) = distance.measure(half, [Step(centres)])
        used = np.flatnonzero(tally.counts > 1)
        centres[used] = distance.refit(half, Step(centres[used]), tally[used])
    return centres
