"""Improve centres by adding some and removing others, after breathing k-means (Fritzke 2020)."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...distances import Distance
from ...rows import Array, Block, Rows, salt, steady
from ..divisive.grow import Nearest, Parents, draw_each
from ..lloyd import Run, Stop, lloyd
from ..seeding.kmeans_pp import extend, scan_work

_PROGRESS = 1e-4  # a smaller relative gain does not count as one
_RETURNS = 16  # cycles that must all lead back to the best, to show that it has no rival
_UPHILL = 0.15  # of one cluster's mean cost
# Effort, in the units of `scan_work`: this many passes, but within these limits.
_PASSES, _LEAST, _MOST = 100, 1.5e11, 4e12


def improve(rows: Rows, distance: Distance, centres: Array, seed: Any) -> Array:
    """Centres of no higher cost. Many passes, so meant for the driver's sample.

    A cycle adds `depth` centres, settles, removes as many where they are missed least, and settles
    again. Centres are added by splitting costly clusters, or on far rows: in many dimensions a
    centre on a row attracts no other, while only a row can reach a small far group. Each failure
    changes to the other way and lowers the depth, which starts over at zero. Clear-cut groups end
    the search early, since no cycle finds another minimum.
    """
    k = len(centres)
    work = scan_work(rows, k) + 1500 * rows.info.count + 2e7  # with a row's and a pass's overhead
    work *= distance.effort
    # A small problem needs few cycles. Many centres need more, and pruning cheapens their passes.
    n = rows.info.count
    least = _LEAST * np.clip(max(k / 30, n / 20_000), 1 / 3, 1) * np.clip(k * n / 2.5e6, 1, 4)
    passes = np.clip(_PASSES * work, least, _MOST) / work
    # A swap moves only a few centres, and the tolerance is on the mean over all of them.
    settle = Stop(int(np.clip(passes / 15, 2, 25)), 2e-3 / k)
    (best,) = lloyd(rows, distance, [centres], settle)
    if len(best.centres) < max(k, 2):
        return best.centres
    current, deepest = best, min(k, max(5, k // 8), 500)
    depth, cycle, failures, patience, splitting = deepest, 0, 0, _RETURNS, True
    while passes > 2 * settle.max_iter and best.cost > 0 and failures < patience:
        cycle += 1
        if splitting:
            more = split_costliest(rows, distance, current, depth, (seed, cycle))
        else:
            more = extend(rows, distance, current.centres, k + depth, (seed, cycle))
        (grown,) = lloyd(rows, distance, [more], settle)
        fewer = grown.centres[survivors(rows, distance, grown.centres, k)]
        (run,) = lloyd(rows, distance, [fewer], settle)
        passes -= (
            len(grown.history)
            + len(run.history)
            + 4
            + (0 if splitting else min(depth, 1 + 16 * depth // k))
        )
        if len(run.centres) < k:
            break
        if run.cost < best.cost * (1 - _PROGRESS):
            failures, patience = 0, _RETURNS
        else:
            if run.cost > best.cost * (1 + _PROGRESS):
                patience = min(15 * k, 150)
            failures, depth = failures + 1, depth * 2 // 3 or deepest
            splitting = not splitting
        # Wandering a little uphill leads out of minima that no single cycle can leave.
        if run.cost < best.cost * (1 + _UPHILL / k):
            current = run
        if run.cost < best.cost:
            best = run
    return best.centres


def split_costliest(rows: Rows, distance: Distance, run: Run, count: int, seed: Any) -> Array:
    """Add a centre beside each of `count` costly ones, a small step towards one of its rows."""
    luck = np.random.default_rng(salt(seed)).uniform(0.7, 1, len(run.centres))
    chosen = np.argsort(-run.tally.costs * luck, kind="stable")[:count]
    old, parents = run.centres[chosen], Parents(Nearest(distance, run.centres), chosen)
    drawn, found = draw_each(rows, distance, parents, old, seed)
    return np.concatenate([run.centres, distance.prepare(old + 0.01 * (drawn - old))[found]])


def survivors(rows: Rows, distance: Distance, centres: Array, k: int) -> Array:
    """The positions of the k centres left after removing those that would be missed least."""
    alive = np.arange(len(centres))
    while len(alive) > k:
        present = centres[alive]
        loss = steady(rows.aggregate(_losses, (distance, present)))
        gone, spared = np.zeros((2, len(alive)), bool)
        # A removed centre's neighbour takes over its rows, so that one's loss is out of date.
        weakest = np.argsort(loss, kind="stable")[: 3 * (len(alive) - k)]
        for part, table in distance.tables(Block.of(present[weakest]), present):
            for c, costs in zip(weakest[part], steady(table), strict=True):
                if not spared[c] and gone.sum() < len(alive) - k:
                    gone[c] = True
                    spared[np.where(gone, np.inf, costs).argmin()] = True
        alive = alive[~gone]
    return alive


def _losses(block: Block, shared: tuple[Distance, Array]) -> Array:
    distance, centres = shared
    labels, margins = distance.margins(block, centres)
    return np.bincount(labels, block.weights * margins, len(centres))
