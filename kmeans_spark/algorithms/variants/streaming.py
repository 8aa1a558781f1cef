"""Mini-batch k-means with decay (Sculley 2010), whose centres can follow the data elsewhere.

The past is remembered as a weight at each centre, so the cost of merging two clusters is known
exactly (Ward 1963). That lets a centre leave for a new group when it saves more than it costs.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...distances import Euclidean
from ...distances.family import Step, Tally
from ...memory import MemoryRows
from ...rows import Array, Block, Rows
from ..repeats import distinct
from ..sampling import collect, coreset, sample
from ..seeding.kmeans_pp import extend

_DEAD = 2.0**-5  # five half-lives without a row
_MARGIN = 2.0  # a centre moves only for this many times the cost, so that ids stay put
_ROUNDS = 8


@dataclass(frozen=True)
class Flow:
    """All that is kept of the batches so far."""

    centres: Array
    weights: Array  # decayed
    freshness: Array  # the decay since each cluster's last row

    @staticmethod
    def of(centres: Array, weights: Array) -> Flow:
        return Flow(centres, weights, np.ones(len(weights)))

    def including(self, tally: Tally) -> Flow:
        """With the rows of a tally taken at these centres."""
        weights = self.weights + tally.weights
        centres = self.centres + tally.sums / np.where(weights > 0, weights, 1)[:, None]
        return Flow(centres, weights, np.where(tally.counts > 0, 1.0, self.freshness))

    def restarted(self, ids: Array, centres: Array) -> Flow:
        """With these ids, old or next in line, given to clusters that have no past."""
        more = max(0, int(ids.max(initial=-1)) + 1 - len(self.weights))
        weights, freshness = (np.pad(each, (0, more)) for each in (self.weights, self.freshness))
        flow = Flow(np.pad(self.centres, [(0, more), (0, 0)]), weights, freshness)
        flow.centres[ids], flow.weights[ids], flow.freshness[ids] = centres, 0.0, 1.0
        return flow


def absorb(
    rows: Rows, distance: Euclidean, flow: Flow, k: int, decay: float, exchange: bool, seed: Any
) -> tuple[Flow, list[int]]:
    """The flow after one more batch, and the ids that now stand for new clusters."""
    flow = replace(flow, weights=flow.weights * decay, freshness=flow.freshness * decay)
    tally, renewed = _tally(rows, distance, flow), set[int]()
    dead = (tally.counts == 0) & ((flow.freshness <= _DEAD) | (flow.weights == 0))
    vacant = np.concatenate([np.flatnonzero(dead), np.arange(len(dead), k)])
    if not (exchange or len(vacant)):
        return flow.including(tally), []
    candidates = _candidates(rows, distance, flow.centres, k, seed)
    if len(vacant):
        alive = flow.centres[~dead]
        found = extend(candidates, distance, alive, k, (seed, "vacant"))[len(alive) :]
        flow = flow.restarted(vacant[: len(found)], found)
        renewed.update(vacant[: len(found)].tolist())
        tally = _tally(rows, distance, flow)
    wanted = 2 + k // 32
    for attempt in range(_ROUNDS if exchange and len(flow.weights) > 1 else 0):
        flow, ids = _exchanged(rows, candidates, distance, flow, wanted, (seed, attempt))
        if not ids:
            break
        renewed.update(ids)
        tally, wanted = _tally(rows, distance, flow), min(k, max(wanted, 3 * len(ids)))
    return flow.including(tally), sorted(renewed)


def _tally(rows: Rows, distance: Euclidean, flow: Flow) -> Tally:
    return distance.measure(rows, [Step(flow.centres, 0)])[0]


def _candidates(rows: Rows, distance: Euclidean, centres: Array, k: int, seed: Any) -> MemoryRows:
    """Where to look for new centres: a sample that keeps the rows that are served badly."""
    size = max(4096, 20 * k)
    if rows.info.count <= size:
        return MemoryRows.split(distinct(collect(rows)))
    pilot = sample(rows, size // 4, (seed, "pilot"))
    return MemoryRows.split(coreset(rows, distance, centres, pilot, size, (seed, "pool")))


def _exchanged(
    rows: Rows, candidates: Rows, distance: Euclidean, flow: Flow, wanted: int, seed: Any
) -> tuple[Flow, list[int]]:
    """Try some new centres, and free an id for each good one by merging two clusters."""
    k = len(flow.weights)
    found = extend(candidates, distance, flow.centres, k + wanted, seed)[k:]
    if not len(found):
        return flow, []
    trial = flow.restarted(np.arange(k, k + len(found)), found)
    trial = trial.including(_tally(rows, distance, trial))
    # A new centre is worth the cost of merging it into the nearest centre that came before it.
    ids = np.arange(k, k + len(found))
    gaps = distance.table(trial.centres[k:], trial.centres)
    gaps[np.arange(len(trial.weights)) >= ids[:, None]] = np.inf
    hosts = gaps.argmin(axis=1)
    worth = _ward(trial.weights[k:], trial.weights[hosts], gaps.min(axis=1))
    partners, prices = _cheapest_merges(distance, trial.centres[:k], trial.weights[:k])

    centres, weights, freshness = flow.centres.copy(), flow.weights.copy(), flow.freshness.copy()
    waiting, busy = np.argsort(-worth, kind="stable"), np.zeros(k, bool)
    freed: list[int] = []
    for one in np.argsort(prices, kind="stable"):
        if len(freed) == len(waiting) or worth[waiting[len(freed)]] <= _MARGIN * prices[one]:
            break
        pair = np.array([one, partners[one]])
        if busy[pair].any():
            continue
        goes, stays = pair[np.argsort(trial.weights[pair], kind="stable")]
        if weights[pair].sum() > 0:
            centres[stays] = np.average(centres[pair], axis=0, weights=weights[pair])
        weights[stays], freshness[stays] = weights[pair].sum(), freshness[pair].max()
        busy[pair] = True
        freed.append(int(goes))
    taken = trial.centres[k:][waiting[: len(freed)]]
    return Flow(centres, weights, freshness).restarted(np.array(freed, int), taken), freed


def _ward(left: Array, right: Array, squared_gaps: Array) -> Array:
    return left * (right / np.maximum(left + right, 1e-300)) * squared_gaps


def _cheapest_merges(distance: Euclidean, centres: Array, weights: Array) -> tuple[Array, Array]:
    partners, prices = np.empty(len(centres), int), np.empty(len(centres))
    for part, table in distance.tables(Block.of(centres), centres):
        costs = _ward(weights[part, None], weights, table)
        np.fill_diagonal(costs[:, part], np.inf)
        partners[part], prices[part] = costs.argmin(axis=1), costs.min(axis=1)
    return partners, prices
