"""ISODATA (Ball and Hall 1965): discard small clusters, split wide ones, and merge close ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ...distances import Distance
from ...distances.ranking import nearest_others
from ...rows import Array, Block, Rows, dense, is_sparse, slices
from ..checkpoints import Watch
from ..choose_k.sweep import judge_for, likeliest
from ..fit import Plan, fit
from ..lloyd import Run, Stop
from ..local_search.across_k import SETTLE
from ..numbering import by_size
from ..variants.merge_and_drop import Limits, below, fewer
from .grow import grow, last

_PIECE_VALUES = 1 << 18


@dataclass(frozen=True)
class Isodata:
    k: int | None  # to start from; None for the number of separate groups
    most: int
    rounds: int
    thresholds: dict[str, Any]  # those of the `Rules` that are not to come from the data
    stop: Stop
    seed: Any

    def fit(
        self, rows: Rows, distance: Distance, watch: Watch, room: int
    ) -> tuple[Run, int, Rules]:
        """The result, the k that it started from, and the rules that it followed.

        `room` is the most centres that the search for separate groups may hold at once.
        """
        judge = judge_for(rows, distance, [max(self.most, 100)], self.seed)
        sample, groups = judge.pool, None
        if self.k is None or len(self.thresholds) < 3:
            groups = likeliest(judge, distance, Plan(1, self.seed), room)
        found = len(groups.centres) if groups else 1
        k = self.k or min(found, self.most)
        reuse = groups if found == k else None
        start = reuse or fit(sample, distance, Plan(k, self.seed, stop=SETTLE))
        # Thresholds that suit the separate groups, or the start if the data has none.
        guide = groups if groups and found > 1 else start
        rules = Rules.suiting(sample, distance, guide, rows.info.count, self.most, self.rounds)
        if (widest := self.thresholds.get("max_std")) is not None:
            # Halves of a cluster that is just too wide must not merge again.
            rules = replace(rules, merge_distance=min(rules.merge_distance, widest))
        rules = replace(rules, **self.thresholds)
        search = partial(rules.apply, sample, distance, start, SETTLE)
        (run,) = watch.lloyd(rows, distance, lambda: [search().centres], self.stop)
        run = rules.apply(rows, distance, run, self.stop)
        return run.reordered(by_size(run.tally.counts)), k, rules


@dataclass(frozen=True)
class Rules:
    max_std: float  # of any one column in a cluster
    merge_distance: float
    min_size: int
    count: int  # of all the rows, for which a sample may stand
    most: int
    rounds: int

    @staticmethod
    def suiting(
        rows: Rows, distance: Distance, run: Run, count: int, most: int, rounds: int
    ) -> Rules:
        """Rules that would leave this clustering as it is, with some room to spare."""
        widest, sizes = float(_column_spreads(rows, distance, run).max()), _sizes(run, count)
        # The halves of a Gaussian are 1.6 deviations apart, and those of a box 1.7.
        gap = nearest_others(distance, run.centres)[1].min() if len(sizes) > 1 else 4 * widest
        small = min(sizes.min() / 2, max(2, sizes.mean() / 100))
        return Rules(1.2 * widest, 0.7 * float(gap), int(np.ceil(small)), count, most, rounds)

    def apply(self, rows: Rows, distance: Distance, run: Run, stop: Stop) -> Run:
        """Iterate under the rules. No cluster of the result is too small, or too near another.

        Splits and merges can undo each other. So splitting ends when a state comes round again
        or the rounds run out, and every step after that removes a cluster.
        """
        levels = grow(rows, distance, run, partial(self._revised, distance), stop)
        run = last(islice(levels, self.rounds + 1))
        return last(grow(rows, distance, run, lambda _, run: self._fewer(distance, run), stop))

    def _revised(self, distance: Distance, rows: Rows, run: Run) -> Array | None:
        if (centres := self._fewer(distance, run)) is not None:
            return centres
        spreads, tally = _column_spreads(rows, distance, run), run.tally
        widest = spreads.max(axis=1)
        wide = (widest > self.max_std) & (_sizes(run, self.count) >= 2 * max(1, self.min_size))
        room = max(0, self.most - len(widest))
        ids = np.flatnonzero(wide)[np.argsort(-tally.costs[wide], kind="stable")][:room]
        steps = np.zeros((len(ids), spreads.shape[1]))
        steps[np.arange(len(ids)), spreads[ids].argmax(axis=1)] = widest[ids] / 2
        whole, split = np.delete(run.centres, ids, axis=0), run.centres[ids]
        return np.concatenate([whole, split - steps, split + steps]) if len(ids) else None

    def _fewer(self, distance: Distance, run: Run) -> Array | None:
        """The centres after discarding or, failing that, merging; None if neither applies."""
        if len(run.centres) == 1:
            return None
        if len(small := below(_sizes(run, self.count), self.min_size)):
            # The smallest half go first: their rows may lift the others over the limit.
            return np.delete(run.centres, small[: (len(small) + 1) // 2], axis=0)
        centres, kept = fewer(distance, run, Limits(separation=self.merge_distance))
        return None if kept.all() else centres[kept]


def _sizes(run: Run, count: int) -> Array:
    """The rows in each cluster, estimated if the run is on a sample of `count` rows."""
    tally = run.tally
    if tally.counts.sum() == count:
        return tally.counts
    return tally.weights * count / tally.weights.sum()


def _column_spreads(rows: Rows, distance: Distance, run: Run) -> Array:
    """The root mean square of each column about each cluster's centre."""
    squares = rows.aggregate(_column_squares, (distance, run.centres, run.step.slot))
    return np.sqrt(np.maximum(squares, 0) / run.tally.weights[:, None])


def _column_squares(block: Block, shared: tuple[Distance, Array, int | None]) -> Array:
    distance, centres, slot = shared
    with block.state(slot) as state:
        labels = distance.assign(block, centres, state)
    members = csr_array(
        (block.weights, (np.arange(len(block)), labels)), (len(block), len(centres))
    )
    if is_sparse(block.rows):
        sums, squares = (dense(members.T @ x) for x in (block.rows, block.rows * block.rows))
        return squares - centres * (2 * sums - centres * members.sum(axis=0)[:, None])
    squares, size = np.zeros_like(centres), max(len(centres), _PIECE_VALUES // centres.shape[1])
    for part in slices(len(block), size):
        squares += members[part].T @ np.square(block.rows[part] - centres[labels[part]])
    return squares
