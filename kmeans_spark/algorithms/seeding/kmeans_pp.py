"""Greedy k-means++ (Arthur and Vassilvitskii 2007): add the best of several far rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...distances import Distance
from ...rows import Array, Block, Rows, steady
from ..sampling import draw
from .seeds import Seeds

BATCH_DIVISOR = 16  # A round adds one centre for every so many present.
_TRIAL_WORK = 2e11  # past this, fewer candidates are tried for each centre


def scan_work(rows: Rows, k: int) -> float:
    """About the multiply-adds in scanning k centres. Effort is set by this, never by the clock."""
    info = rows.info
    # A stored value of a sparse row is a cache miss, and each centre is also read whole.
    if info.sparse:
        return k * (info.nbytes + 300.0 * info.width)
    return k * (info.width + 6.0) * info.count


def kmeans_plus_plus(rows: Rows, distance: Distance, k: int, seed: Any) -> Array:
    """Up to k seeds; fewer if there are fewer distinct rows."""
    return extend(rows, distance, distance.as_centres(draw(rows, 1, seed).rows), k, seed)


def extend(rows: Rows, distance: Distance, centres: Array, k: int, seed: Any) -> Array:
    """Add centres until there are k. Two passes a round, so meant for the driver's sample.

    Once there are many, a round adds several: they seldom compete for rows, and the
    number of rounds grows with log k.
    """
    affordable = _TRIAL_WORK / max(1, scan_work(rows, k - len(centres)))
    trials = int(np.clip(affordable, 2, 2 + np.log(k)))
    seeds = Seeds(distance, centres)
    while (count := len(seeds)) < k:
        batch = min(k - count, max(1, count // BATCH_DIVISOR))
        drawn, costs = seeds.draw_far(rows, batch * trials, (seed, count))
        if not len(drawn):
            break
        candidates = distance.as_centres(drawn.rows)
        saved = steady(rows.aggregate(_gains, (distance, seeds, candidates)))
        groups = [np.arange(i, len(drawn), batch) for i in range(min(batch, len(drawn)))]
        best = np.array([group[saved[group].argmax()] for group in groups])
        if len(best) > 1:
            best = best[np.argsort(-saved[best], kind="stable")]
            best = best[_apart(distance, drawn[best], candidates[best], costs[best])]
        seeds = seeds.plus(drawn.rows[best])
    return seeds.centres()


def _gains(block: Block, shared: tuple[Distance, Seeds, Array]) -> Array:
    distance, seeds, candidates = shared
    return distance.gains(block, seeds.nearest(block)[1], candidates)


def _apart(distance: Distance, drawn: Block, candidates: Array, present: Array) -> Array:
    """Which candidates, best first, to keep: not those whose cost an earlier one would halve."""
    keep, places = np.empty(len(drawn), bool), np.arange(len(drawn))
    for part, table in distance.tables(drawn, candidates):
        served = (steady(table) < steady(0.5 * present[part, None])) & (places < places[part, None])
        keep[part] = ~served.any(axis=1)
    return keep
