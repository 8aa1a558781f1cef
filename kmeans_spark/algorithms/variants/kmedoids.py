"""K-medoids: centres that are rows, and the least sum of distances (not of their squares).

Swaps are searched on samples and kept only if they lower the cost of all rows, as in CLARA
(Kaufman and Rousseeuw 1990). The loop then tries each cluster's most central rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...distances import Distance
from ...distances.family import Family, Step, Tally
from ...distances.passes import step_labels
from ...kernels.jit import frozen
from ...kernels.pam import swap_changes
from ...memory import MemoryRows
from ...rows import Array, Block, Rows, State, dense, slices
from ..checkpoints import Watch
from ..fit import Plan
from ..lloyd import Run, Stop, lloyd
from ..per_cluster import closest
from ..repeats import totals
from ..sampling import draw, sample
from .after_search import fit_after_search

_SAMPLE, _CANDIDATES, _ROUNDS = 20_000, 2000, 3  # a round of swaps has its own rows and candidates
_BATCH, _SWEEPS = 64, 5  # candidates weighed at once, and the most times that each is
_SEARCH_CELLS = 4 * 10**9  # distances that one round of swaps may read
_CONTENDERS, _CONTENDER_VALUES = 16, 1 << 22  # in a refit: rows a cluster, and values in all
_GAIN = 1e-9  # A smaller share of the cost may be rounding.


@dataclass(frozen=True)
class Medoids(Family):
    distance: Distance

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        return self.distance.assign(block, centres, state)

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        return self.distance.distances(self.distance.costs(block, centres, labels))

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        labels = self.assign(block, centres, state)
        costs = self.costs(block, centres, labels)
        return Tally.of(block, labels, costs, np.empty((len(centres), 0))), labels

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        """Try the rows nearest to each cluster's unconstrained centre, on all of its rows."""
        (free,) = self.distance.measure(rows, [step])
        ideal = self.distance.refit(rows, step, free)
        count = int(np.clip(_CONTENDER_VALUES // ideal.size, 1, _CONTENDERS))
        found = closest(rows, partial(self._placed, step, ideal), len(ideal), count)
        contenders = np.repeat(step.centres[:, None], count + 1, axis=1)
        places = 1 + np.arange(len(found.labels)) - np.searchsorted(found.labels, found.labels)
        contenders[found.labels, places] = dense(found.block.rows)
        totals = rows.aggregate(self._totals, (step, contenders))
        best = (totals <= totals.min(axis=1, keepdims=True) * (1 + _GAIN)).argmax(axis=1)
        return contenders[np.arange(len(best)), best]

    def _placed(self, step: Step, targets: Array, block: Block) -> tuple[Array, Array]:
        labels = step_labels(self, block, step)
        return labels, self.distance.costs(block, targets, labels)

    def _totals(self, block: Block, shared: tuple[Step, Array]) -> Array:
        step, contenders = shared
        labels, totals = step_labels(self, block, step), np.zeros(contenders.shape[:2])
        size = max(len(totals), (1 << 20) * len(block) // block.nbytes)  # stays in the cache
        for part in slices(len(block), size):
            piece, own = block[part], labels[part]
            for i in range(contenders.shape[1]):
                costs = self.costs(piece, contenders[:, i], own)
                totals[:, i] += np.bincount(own, piece.weights * costs, len(totals))
        return totals

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        """Medoids jump from row to row, so any move counts."""
        return float((old != new).any(axis=1).mean())

    def snapped(self, rows: Rows, step: Step) -> Array:
        """Each cluster's row nearest to its centre."""
        found = closest(rows, partial(self._placed, step, step.centres), len(step.centres), 1)
        medoids = np.repeat(dense(found.block.rows[:1]), len(step.centres), axis=0)
        medoids[found.labels] = dense(found.block.rows)
        return medoids


def fit_medoids(
    rows: Rows, distance: Distance, plan: Plan, given: Array | None, watch: Watch
) -> Run:
    family = Medoids(distance)

    def start(hard: Run) -> Array:
        medoids = family.snapped(rows, hard.step)
        if plan.refine:
            medoids = _searched(rows, family, medoids, plan.seed, afresh=given is None)
        return medoids

    plan = replace(plan, stop=replace(plan.stop, tol=0.0))
    return fit_after_search(rows, distance, family, start, plan, given, watch)


def _searched(rows: Rows, family: Medoids, medoids: Array, seed: Any, afresh: bool) -> Array:
    k, count = len(medoids), totals(rows).distinct
    size = min(count, max(_SAMPLE, 40 * k))
    if size * k > _SEARCH_CELLS // 4:  # Too few swaps could be tried to matter.
        return medoids
    cost = family.measure(rows, [Step(medoids, 0)])[0].cost
    # A small table is searched whole, and cheaply enough to start again from random rows.
    restarts = min(10, 2 * _CANDIDATES**2 // count**2) if afresh else 0
    for round_ in range(max(1 + restarts, _ROUNDS if count > _CANDIDATES else 1)):
        if cost == 0:
            break
        block = sample(rows, size, (seed, "swaps", round_))
        sampled, trial = MemoryRows.split(block), medoids
        candidates = draw(sampled, max(_CANDIDATES, 2 * k), (seed, "candidates", round_))
        if restarts and round_:
            trial = dense(candidates.rows[:k])
        trial = swapped(family, block, trial, candidates)
        # With every row at hand but only some as candidates, refitting can still gain.
        if len(block) == count and count > _CANDIDATES:
            trial = lloyd(sampled, family, [trial], Stop(max_iter=10, tol=0.0))[0].centres
        (tally,) = family.measure(rows, [Step(trial, 0)])
        if tally.cost < cost * (1 - _GAIN) and len(trial) == k and tally.counts.all():
            medoids, cost = trial, tally.cost
    return medoids


def swapped(family: Medoids, block: Block, medoids: Array, candidates: Block) -> Array:
    """Make every swap that helps these rows, a batch of candidates at a time."""
    distance, medoids, weights = family.distance, medoids.copy(), frozen(block.weights)
    labels, two = _two_nearest(distance, block, medoids)
    batches, idle = list(candidates.pieces(_BATCH)), 0
    budget = _SEARCH_CELLS // (len(block) * _BATCH)
    for batch in batches * _SWEEPS:
        points, idle = dense(batch.rows), idle + 1
        table = distance.distances(distance.table(block.rows, points))
        for _ in range(_BATCH):
            budget -= 1
            changes = swap_changes(frozen(table), weights, labels[:, 0].copy(), two, len(medoids))
            out, coming = np.unravel_index(changes.argmin(), changes.shape)
            if not changes[out, coming] < -1e-7 * (weights @ two[:, 0]):
                break
            medoids[out], idle = points[coming], 0
            stale = np.flatnonzero((labels == out).any(axis=1) | (table[:, coming] < two[:, 1]))
            labels[stale], two[stale] = _two_nearest(distance, block[stale], medoids)
        if idle >= len(batches) or budget <= 0:
            break
    return medoids


def _two_nearest(distance: Distance, block: Block, medoids: Array) -> tuple[Array, Array]:
    labels, two = np.empty((len(block), 2), np.int32), np.empty((len(block), 2))
    for part, table in distance.tables(block, medoids):
        each = np.arange(len(table))
        for rank in range(2):
            labels[part, rank] = best = table.argmin(axis=1)
            two[part, rank], table[each, best] = table[each, best], np.inf
    return labels, distance.distances(two)
