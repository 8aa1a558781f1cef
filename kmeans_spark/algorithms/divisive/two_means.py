"""2-means inside many clusters at once, in shared passes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...distances import Distance
from ...distances.euclidean import offset_tally
from ...distances.family import Family, Step, Tally
from ...rows import Array, Block, Rows, State
from ..lloyd import Run, Stop, best_of_each, lloyd
from ..per_cluster import Parents, draw_each

_TRIALS = 3
_SEARCH = Stop(max_iter=40, tol=1e-5)


def nearer(distance: Distance, block: Block, centres: Array, first: Array) -> tuple[Array, Array]:
    """For each row the cheaper of centres `first` and `first + 1`, and its cost there."""
    left, right = (distance.costs(block, centres, first + side) for side in (0, 1))
    return first + (right < left), np.minimum(left, right)


@dataclass(frozen=True)
class Halves(Family):
    """2-means in each parent, for a distance whose centre follows from the mean.

    To the loop, a parent is one cluster, whose parameters are its two children side by side. So
    no cluster is ever empty, and no row leaves its parent. A tally's sums are, for each child, its
    count, weight and cost, and then its sum of offsets.
    """

    distance: Distance
    parents: Parents

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        return self.parents.places(block, state)

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        costs = nearer(self.distance, block, _children(centres), 2 * np.maximum(labels, 0))[1]
        return np.where(labels >= 0, costs, 0)

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        children, labels = _children(centres), np.full(len(block), -1, np.int32)
        table = np.zeros((len(children), 3 + children.shape[1]))
        for at, piece, places in self.parents.pieces(block, state):
            sides, costs = nearer(self.distance, piece, children, 2 * places)
            tally, labels[at] = offset_tally(piece, children, sides), sides
            costs = np.bincount(sides, piece.weights * costs, len(children))
            table += np.column_stack([tally.counts, tally.weights, costs, tally.sums])
        counts, weights, costs = (table[::2, :3] + table[1::2, :3]).T
        sums = table.reshape(len(centres), -1)
        return Tally(counts.astype(np.int64), weights, costs, sums), labels

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        old, halves = _children(step.centres), _halves(tally)
        means = old + halves.sums / np.where(halves.counts, halves.weights, 1)[:, None]
        return self.distance.from_means(means, old).reshape(len(tally.counts), -1)

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        """The share of a parent's cost that the move saves, averaged over the rows."""
        old, new = _children(old), _children(new)
        moves = self.distance.costs(Block.of(new), old, np.arange(len(new), dtype=np.int32))
        saved = (moves * _halves(tally).weights).reshape(-1, 2).sum(axis=1)
        shares = saved / np.where(tally.costs > 0, tally.costs, np.inf)
        return float(np.average(shares, weights=tally.weights))


def _children(centres: Array) -> Array:
    return centres.reshape(2 * len(centres), -1)


def _halves(tally: Tally) -> Tally:
    table = _children(tally.sums)
    return Tally(table[:, 0].astype(np.int64), table[:, 1], table[:, 2], table[:, 3:])


@dataclass(frozen=True)
class Split:
    """Parents that were cut in two. `centres` and `tally` have two rows for each."""

    ids: Array
    centres: Array
    tally: Tally
    run: Run


def halve(
    rows: Rows,
    sample: Rows,
    distance: Distance,
    parents: Parents,
    centres: Array,
    stop: Stop,
    seed: Any,
) -> Split | None:
    """Split every parent that has two different rows: search on `sample`, and finish on `rows`."""
    pairs, found = _search(sample, distance, parents, centres, seed)
    if not found.all() and sample.info.count < rows.info.count:
        rare = ~found  # parents of which the sample has no two different rows
        pairs[rare], found[rare] = _pairs(rows, distance, parents[rare], centres[rare], seed)
    if not found.any():
        return None
    (run,) = lloyd(rows, Halves(distance, parents[found]), [pairs[found]], stop)
    tally = _halves(run.tally)
    both = tally.counts.reshape(-1, 2).all(axis=1)
    kept = np.repeat(both, 2)
    split = Split(parents.ids[found][both], _children(run.centres)[kept], tally[kept], run)
    return split if both.any() else None


def _pairs(
    rows: Rows, distance: Distance, parents: Parents, centres: Array, seed: Any
) -> tuple[Array, Array]:
    """Two far rows of each parent, side by side, and a mask of the parents that have two."""
    first = draw_each(rows, distance, parents, centres, (seed, 0))[0]
    second, found = draw_each(rows, distance, parents, first, (seed, 1))
    return np.hstack([first, second]), found


def _search(
    sample: Rows, distance: Distance, parents: Parents, centres: Array, seed: Any
) -> tuple[Array, Array]:
    """As `_pairs`, but the best of a few runs of 2-means, parent by parent."""
    seeds = [_pairs(sample, distance, parents, centres, (seed, trial)) for trial in range(_TRIALS)]
    pairs, found = seeds[0][0], np.all([mask for _, mask in seeds], axis=0)
    if found.any():
        family = Halves(distance, parents[found])
        runs = lloyd(sample, family, [start[found] for start, _ in seeds], _SEARCH)
        pairs[found] = best_of_each(runs)
    return pairs, found
