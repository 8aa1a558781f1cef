"""X-means (Pelleg and Moore 2000): split the clusters whose halves have the better BIC.

Two halves of many groups look no better than the whole, so the paper's rule stops too early. Here
splitting goes on to the limit, and the best clustering met on the way, or near it, wins.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...distances import Distance
from ...rows import Array, Rows
from ..checkpoints import Watch
from ..fit import Plan, counting_sample, starts
from ..lloyd import Run, Stop
from ..local_search.across_k import SETTLE, Ladder
from ..metrics.variance import Partition, last_gain
from ..numbering import by_size
from ..per_cluster import Nearest, Parents
from .grow import grow
from .two_means import halve

_ROWS_A_CLUSTER = 3  # with fewer, on average, variances cannot be estimated


@dataclass(frozen=True)
class Search:
    least: int
    most: int
    stop: Stop
    seed: Any

    def fit(self, rows: Rows, distance: Distance, watch: Watch) -> tuple[Run, float]:
        """The finalist of the sample that is best on all the rows, and its BIC."""
        runs = watch.lloyd(rows, distance, partial(self._finalists, rows, distance), self.stop)
        by_k = {len(run.centres): run for run in runs}
        best = by_k[_best(runs)]
        return best.reordered(by_size(best.tally.counts)), _bic(best)

    def _finalists(self, rows: Rows, distance: Distance) -> list[Array]:
        most = max(self.least, min(self.most, max(rows.info.count // _ROWS_A_CLUSTER, 2)))
        sample = counting_sample(rows, distance, most, self.seed)
        ladder = Ladder(sample, distance, self.seed)
        (first,) = starts(sample, distance, Plan(self.least, self.seed, refine=False))
        ladder.offer(first)
        (start,) = ladder.runs.values()
        for run in grow(sample, distance, start, partial(self._split, distance, most), SETTLE):
            ladder.keep(run)
        # Levels skip values of k, and keep the mistakes of their splits: work down from above.
        levels, tried = sorted(ladder.runs), set()
        while (best := _best(ladder.runs.values())) not in tried:
            tried.add(best)
            below = max([levels[0], *(k for k in levels if k < best - 1)])
            above = min([levels[-1], *(k for k in levels if k > best + 1)])
            near = range(below, above + 1)
            ladder.descend(near)
            ladder.polish(_best(ladder.runs.values()))
            ladder.climb(near)
            ladder.descend(near)
        found = [run.centres for k, run in sorted(ladder.runs.items()) if abs(k - best) <= 1]
        # If the sample has too few distinct rows, the repair on all rows moves the copies.
        return found if best >= len(first) else [first]

    def _split(self, distance: Distance, most: int, rows: Rows, run: Run) -> Array | None:
        k = len(run.centres)
        if k >= most:
            return None
        parents = Parents(Nearest(distance, run.centres), np.arange(k))
        split = halve(rows, rows, distance, parents, run.centres, Stop(max_iter=0), (self.seed, k))
        if split is None:
            return None
        pairs = np.arange(len(split.centres)).reshape(-1, 2)
        wholes = [Partition.of(run.tally[c], run.centres[c]).bic() for c in split.ids[:, None]]
        halves = [Partition.of(split.tally[pair], split.centres[pair]).bic() for pair in pairs]
        gains = np.subtract(wholes, halves)
        # After the accepted splits come the rejected ones that lower the cost most, until a third
        # of the clusters split.
        saved = run.tally.costs[split.ids] - split.tally.costs[pairs].sum(axis=1)
        count = min(most - k, max(np.count_nonzero(gains > 0), -(-k // 3)))
        chosen = np.lexsort((-saved, gains <= 0))[:count]
        kept = np.delete(run.centres, split.ids[chosen], axis=0)
        return np.concatenate([kept, split.centres[pairs[chosen].ravel()]])


def _best(runs: Iterable[Run]) -> int:
    """The k of the best BIC, where setting one more stray row apart is no gain."""
    return last_gain({len(r.centres): (int((r.tally.counts > 1).sum()), _bic(r)) for r in runs})


def _bic(run: Run) -> float:
    return Partition.of(run.tally, run.centres).bic()
