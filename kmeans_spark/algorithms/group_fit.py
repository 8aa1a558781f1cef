"""K-means for one of many groups: the search is one compiled call, with effort by the group's size.

`fit` spends a tenth of a second or more on any table, which thousands of groups cannot afford.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..distances import Distance
from ..kernels.hashing import uniforms
from ..kernels.small_kmeans import Points, Settled, draws_needed, search, settle
from ..kernels.sphere import EARTH_RADIUS
from ..rows import Array, Block, Rows, dense, salt
from .fit import Plan
from .lloyd import Run, lloyd
from .numbering import by_size
from .repeats import COUNTERS, totals
from .sampling import coreset, prioritised, sample
from .seeding.modes import filled

# The distances whose centre is the mean of the points, and the sphere, if any, that it is put on.
_RADII = {"euclidean": 0.0, "cosine": 1.0, "haversine": EARTH_RADIUS}
_SEEDINGS = ("k-means++", "k-means||")  # The second only imitates the first in fewer passes.
_LEAST_ROWS, _ROWS_A_CENTRE = 1000, 100  # that the search sees
_SEARCHED_SHARE = 10  # Of more rows it sees a tenth, and takes about as long as the iterations.
_MOST_WORK = 4e6  # rows x k x d: beyond this, the tiled kernels repay the loop in Python
_MOST_CELLS = 1 << 20  # of rows and costs, for the kernel to iterate on: they stay in the cache
_MOST_SWAPS = 4  # for each centre, in a group so small that they cost nothing; otherwise 1


@dataclass(frozen=True)
class GroupFit:
    distance: Distance
    plan: Plan

    @staticmethod
    def of(distance: Distance, plan: Plan | None) -> GroupFit | None:
        """None for a distance, a seeding or a rule to stop by that the kernel does not have."""
        if plan is None or plan.seeding.mode not in _SEEDINGS or plan.stop.moved_tol:
            return None
        return (
            GroupFit(distance, plan)
            if distance.name in _RADII and plan.k**2 <= _MOST_WORK
            else None
        )

    def searched(self, count: int) -> int:
        """How many of so many distinct rows the search sees."""
        least = max(_LEAST_ROWS, _ROWS_A_CENTRE * self.plan.k)
        return min(count, max(least, min(count, COUNTERS) // _SEARCHED_SHARE))

    def suits(self, count: int, width: int) -> bool:
        return self.searched(count) * min(self.plan.k, count) * width <= _MOST_WORK

    def holds(self, count: int, width: int) -> bool:
        """Whether `whole` takes so many distinct rows."""
        return self.suits(count, width) and count * (min(self.plan.k, count) + width) <= _MOST_CELLS

    def whole(self, block: Block) -> tuple[Settled, Array, float]:
        """For distinct points in the order of their keys: the fit, its sizes and its cost."""
        points, stop = self._points(block), self.plan.stop
        searched = points
        if (size := self.searched(len(block))) < len(block):
            rough = self._rough(block[:size])  # Keys are hashes, so these rows are a sample.
            searched = self._points(self._coreset(block, settle(points, rough, 0, 0).costs, size))
        runs = [settle(points, start, stop.max_iter, stop.tol) for start in self._starts(searched)]
        found = min(runs, key=lambda run: (run.costs * points.weights).sum())
        sizes = np.bincount(found.labels, block.copies, len(found.centres)).astype(np.int64)
        cost = (self.distance.costs(block, found.centres, found.labels) * points.weights).sum()
        order = by_size(sizes)[: np.count_nonzero(sizes)]
        return found._replace(centres=found.centres[order]), sizes[order], float(cost)

    def sampled(self, rows: Rows) -> Run:
        """For any number of points: search on a coreset, and finish with the loop on all."""
        plan, size = self.plan, self.searched(totals(rows).distinct)
        block = sample(rows, size, (plan.seed, "pilot"))
        if len(block) < totals(rows).distinct:
            seed = plan.seed, "coreset"
            block = coreset(rows, self.distance, self._rough(block), block, size, seed)
        starts = [filled(x, min(plan.k, len(block))) for x in self._starts(self._points(block))]
        best = min(lloyd(rows, self.distance, starts, plan.stop), key=lambda run: run.cost)
        return best.reordered(by_size(best.tally.counts))

    def _points(self, block: Block) -> Points:
        return Points.of(dense(block.rows), block.weights, _RADII[self.distance.name])

    def _rough(self, block: Block) -> Array:
        return search(self._points(block), self.plan.k, 0, self._draws[0])

    def _starts(self, points: Points) -> list[Array]:
        k = self.plan.k
        swaps = self.plan.refine * k * min(max(1, _LEAST_ROWS // len(points.rows)), _MOST_SWAPS)
        return [search(points, k, swaps, draws) for draws in self._draws]

    def _coreset(self, block: Block, costs: Array, size: int) -> Block:
        """As `sampling.coreset`, without its passes: half by weight, and half by these costs."""
        costs = costs * block.weights
        importance = block.weights / block.weights.sum() + costs / (costs.sum() or 1)
        kept, chances = prioritised(block.uniform((self.plan.seed, "coreset")), importance, size)
        return replace(block[kept], weights=block.weights[kept] / chances)

    @cached_property
    def _draws(self) -> Array:
        """The same for every group, so that a group's model depends on its rows alone."""
        plan = self.plan
        keys = np.arange(draws_needed(plan.k, _MOST_SWAPS * plan.k), dtype=np.uint64)
        return np.array([uniforms(keys, salt((plan.seed, run))) for run in range(plan.restarts)])
