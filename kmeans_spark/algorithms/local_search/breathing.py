"""Improve centres by adding some and removing others, after breathing k-means (Fritzke 2020)."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...distances import Distance
from ...distances.base import Searchable
from ...rows import Array, Block, Rows, salt, steady
from ..lloyd import Run, Stop, lloyd
from ..per_cluster import Nearest, Parents, draw_each
from ..progress import announce
from ..seeding.kmeans_pp import BATCH_DIVISOR, extend, scan_work

_PROGRESS = 1e-4  # a smaller relative gain does not count as one
_UPHILL = 0.15  # of one cluster's mean cost: a run that is worse by less is still searched from
# Failures in a row that end the search: few if all lead back to the best run, which then has no
# rival; otherwise more for each centre, up to a limit.
_RETURNS, _FAILURES_A_CENTRE, _MOST_FAILURES = 16, 15, 150
# A cycle adds at most an eighth of the centres, within these limits: more would undo the rest.
_DEPTH_DIVISOR, _LEAST_DEPTH, _MOST_DEPTH = 8, 5, 500
_CYCLE_PASSES = 4  # besides the iterations: two first assignments, the additions, the removals
_JITTER = 0.7  # Costs are ranked times a random factor from this to 1, so that retries differ.
_SPLIT_STEP = 0.01  # of the way to a row: enough to break the tie, and to leave other clusters be
_APART = 3  # 2 by the bound in `_set_apart`, and a margin for rows that go to several neighbours
_CANDIDATES = 3  # for each centre to remove, since some are spared as neighbours

# The budget, in the units of `scan_work`: this many passes, but within these limits.
_PASSES, _LEAST_WORK, _MOST_WORK = 100, 1.5e11, 4e12
_ROW_OVERHEAD, _PASS_OVERHEAD = 1500, 2e7
_SMALL_K, _SMALL_N = 30, 20_000  # Below both, fewer cycles do: down to a third of the least work.
_PASSES_A_CENTRE, _LEAST_COUNTED = 40, 10  # of a brief search
_MANY_PAIRS = 2.5e6  # Above this k * n, pruning makes passes cheap: up to four times that work.
_RUNS, _ITERATIONS = 15, (2, 25)  # Lloyd's runs are cut short so that the budget allows this many.
_TOL = 2e-3  # for one centre: a swap moves only a few, but the shift is a mean over all


def improve(
    rows: Rows, family: Searchable, centres: Array, seed: Any, most: float = np.inf
) -> Array:
    """Centres of no higher cost. Many passes, so meant for the driver's sample.

    A cycle adds `depth` centres, runs Lloyd, removes as many where they are missed least, and runs
    Lloyd again. Centres are added by splitting costly clusters, or on far rows: in many dimensions
    a centre on a row attracts no other, while only a row can reach a small far group.
    The budget of passes follows from the work of one, up to the `most`.
    """
    k = len(centres)
    passes = budget = min(most, _budget(rows, k, family.effort))
    stop = Stop(int(np.clip(passes / _RUNS, *_ITERATIONS)), _TOL / k)
    (best,) = lloyd(rows, family, [centres], stop)
    if len(best.centres) < max(k, 2):
        return best.centres
    if _set_apart(rows, family, best):
        return best.centres
    current, run, schedule, cycle = best, best, _Schedule(k), 0
    while passes > 2 * stop.max_iter and best.cost > 0 and schedule.failures < schedule.patience:
        cycle += 1
        announce("search", 1 - passes / budget, f"{cycle}, cost {best.cost:.6g} on the sample")
        more, spent = schedule.added(rows, family.capped(run.tally), current, (seed, cycle))
        (grown,) = lloyd(rows, family, [more], stop)
        kept = survivors(rows, family.capped(grown.tally), grown.centres, k)
        (run,) = lloyd(rows, family, [grown.centres[kept]], stop)
        passes -= len(grown.history) + len(run.history) + _CYCLE_PASSES + spent
        if len(run.centres) < k:
            break
        schedule.update(run.cost, best.cost)
        # Wandering a little uphill leads out of minima that no single cycle can leave.
        if run.cost < best.cost * (1 + _UPHILL / k):
            current = run
        if run.cost < best.cost:
            best = run
            if not schedule.failures and _set_apart(rows, family, best):
                break
    return best.centres


def brief(k: int) -> float:
    """Passes that find the best minimum about as often as the whole budget, where k is small."""
    return _PASSES_A_CENTRE * max(k, _LEAST_COUNTED) if k < _SMALL_K else np.inf


def _set_apart(rows: Rows, family: Searchable, run: Run) -> bool:
    """Whether every centre would be missed so much that no swap can pay.

    A split saves at most its cluster's cost. Joining two clusters costs at least half of what the
    lighter one loses when its centre goes and the other stays put (Ward 1963). A small table is
    searched anyway: that is quick, and moving a single row there may be a gain that shows.
    """
    if rows.info.count < _SMALL_N or not isinstance(family, Distance):
        return False
    if not family.partition_is_exact:
        return False
    losses = rows.aggregate(family.removal_losses, run.centres)
    return bool(steady(losses).min() > _APART * steady(run.tally.costs).max())


def _budget(rows: Rows, k: int, effort: float) -> float:
    """The number of passes that the search may take."""
    n = rows.info.count
    work = (scan_work(rows, k) + _ROW_OVERHEAD * n + _PASS_OVERHEAD) * effort
    least = _LEAST_WORK * np.clip(max(k / _SMALL_K, n / _SMALL_N), 1 / 3, 1)
    least *= np.clip(k * n / _MANY_PAIRS, 1, 4)
    return np.clip(_PASSES * work, least, _MOST_WORK) / work


class _Schedule:
    """How the next cycle adds centres. A failure changes the way, and lowers their number."""

    def __init__(self, k: int) -> None:
        self.k, self.splitting, self.failures, self.patience = k, True, 0, _RETURNS
        self.depth = self.deepest = min(k, max(_LEAST_DEPTH, k // _DEPTH_DIVISOR), _MOST_DEPTH)

    def added(self, rows: Rows, distance: Distance, run: Run, seed: Any) -> tuple[Array, int]:
        """The run's centres and `depth` more, and about how many extra passes that took."""
        if self.splitting:
            return split_costliest(rows, distance, run, self.depth, seed), 0
        rounds = min(self.depth, 1 + BATCH_DIVISOR * self.depth // self.k)
        return extend(rows, distance, run.centres, self.k + self.depth, seed), rounds

    def update(self, cost: float, best: float) -> None:
        if cost < best * (1 - _PROGRESS):
            self.failures, self.patience = 0, _RETURNS
            return
        if cost > best * (1 + _PROGRESS):
            self.patience = min(_FAILURES_A_CENTRE * self.k, _MOST_FAILURES)
        self.failures, self.splitting = self.failures + 1, not self.splitting
        self.depth = self.depth * 2 // 3 or self.deepest


def split_costliest(rows: Rows, distance: Distance, run: Run, count: int, seed: Any) -> Array:
    """Add a centre beside each of `count` costly ones, a small step towards one of its rows."""
    jitter = np.random.default_rng(salt(seed)).uniform(_JITTER, 1, len(run.centres))
    chosen = np.argsort(-run.tally.costs * jitter, kind="stable")[:count]
    old, parents = run.centres[chosen], Parents(Nearest(distance, run.centres), chosen)
    drawn, found = draw_each(rows, distance, parents, old, seed)
    return np.concatenate([run.centres, distance.prepare(old + _SPLIT_STEP * (drawn - old))[found]])


def survivors(rows: Rows, distance: Distance, centres: Array, k: int) -> Array:
    """The positions of the k centres left after removing those that would be missed least."""
    alive = np.arange(len(centres))
    while len(alive) > k:
        present = centres[alive]
        loss = steady(rows.aggregate(distance.removal_losses, present))
        gone, spared = np.zeros((2, len(alive)), bool)
        # A removed centre's neighbour takes over its rows, so that one's loss is out of date.
        weakest = np.argsort(loss, kind="stable")[: _CANDIDATES * (len(alive) - k)]
        for part, table in distance.tables(Block.of(present[weakest]), present):
            for c, costs in zip(weakest[part], steady(table), strict=True):
                if not spared[c] and gone.sum() < len(alive) - k:
                    gone[c] = True
                    spared[np.where(gone, np.inf, costs).argmin()] = True
        alive = alive[~gone]
    return alive
