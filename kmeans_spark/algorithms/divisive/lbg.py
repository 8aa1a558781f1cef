"""The codebook design of Linde, Buzo and Gray (1980): split every centre, and run Lloyd."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...distances import Distance
from ...distances.family import Step
from ...rows import Array, Block, Rows
from ..checkpoints import Watch
from ..fit import search_sample
from ..lloyd import Run, Stop
from ..local_search.across_k import SETTLE
from ..local_search.breathing import improve
from ..numbering import by_size
from ..per_cluster import Nearest, Parents, draw_each
from ..repeats import totals
from .grow import grow, last, whole

_SAMPLED_K = 512  # the sample is sized for at most this many centres
_ROWS_A_CENTRE = 50  # with fewer in the sample, growth goes on over all the rows


@dataclass(frozen=True)
class Codebook:
    k: int
    distortion: float  # the mean cost of a row at which growth ends
    perturbation: float
    refine: bool
    stop: Stop
    seed: Any

    def fit(self, rows: Rows, distance: Distance, watch: Watch) -> Run:
        (run,) = watch.lloyd(rows, distance, lambda: [self._search(rows, distance)], self.stop)
        run = last(grow(rows, distance, run, partial(self._doubled, distance), self.stop))
        return run.reordered(by_size(run.tally.counts))

    def _search(self, rows: Rows, distance: Distance) -> Array:
        k = min(self.k, _SAMPLED_K) if self.distortion else self.k
        sample = search_sample(rows, distance, k, self.seed)
        count = sample.info.count
        limit = self.k if count == totals(rows).distinct else max(1, count // _ROWS_A_CENTRE)
        # Levels on the sample keep to powers of two, unless they go all the way.
        early = self if self.k <= limit else replace(self, k=2 ** (limit.bit_length() - 1))
        policy = partial(early._doubled, distance)
        centres = last(grow(sample, distance, whole(sample, distance), policy, SETTLE)).centres
        return improve(sample, distance, centres, self.seed) if self.refine else centres

    def _doubled(self, distance: Distance, rows: Rows, run: Run) -> Array | None:
        """Each centre and a twin; where that would pass k, only the costliest get one."""
        k, costs = len(run.centres), run.tally.costs
        if k >= self.k or mean_cost(rows, distance, run) <= self.distortion:
            return None
        ids = np.argsort(-costs, kind="stable")[: min(self.k - k, np.count_nonzero(costs))]
        parents, old = Parents(Nearest(distance, run.centres), ids), run.centres[ids]
        # A step towards a member suits any scale and origin, and stays in the distance's domain.
        members, found = draw_each(rows, distance, parents, old, (self.seed, k))
        twins = (old + self.perturbation * (members - old))[found]
        if not len(twins):
            return None
        return np.concatenate([run.centres, distance.as_centres(distance.prepare(twins))])


def mean_cost(rows: Rows, distance: Distance, run: Run) -> float:
    """The distortion. It takes a pass where the run's cost is the largest row's, not the sum."""
    total = run.cost if run.tally.additive else rows.aggregate(_total_cost, (distance, run.step))
    return total / float(run.tally.weights.sum())


def _total_cost(block: Block, shared: tuple[Distance, Step]) -> float:
    distance, step = shared
    return float(block.weights @ distance.nearest(block, step.centres, step.slot)[1])
