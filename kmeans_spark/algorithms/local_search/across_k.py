"""Good centres for many values of k, each tried from its neighbours. For the driver's sample."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ...distances import Distance
from ...rows import Array, Rows
from ..lloyd import Run, Stop, lloyd
from ..seeding.kmeans_pp import extend
from .breathing import brief, improve, survivors

SETTLE = Stop(max_iter=20, tol=3e-3)  # close enough to convergence to compare runs


@dataclass
class Ladder:
    """The cheapest run found so far for each number of clusters."""

    rows: Rows
    distance: Distance
    seed: Any
    runs: dict[int, Run] = field(default_factory=dict)
    _tried: set[tuple[int, float]] = field(default_factory=set)

    def keep(self, run: Run) -> None:
        k = len(run.centres)
        if k not in self.runs or run.cost < self.runs[k].cost:
            self.runs[k] = run

    def offer(self, centres: Array) -> None:
        self.keep(lloyd(self.rows, self.distance, [centres], SETTLE)[0])

    def climb(self, ks: Iterable[int]) -> None:
        """Try each k by adding centres to the run below it."""
        for k in sorted(ks):
            if run := self._untried(k, max((j for j in self.runs if j < k), default=0)):
                seed = (self.seed, len(self._tried))
                self.offer(extend(self.rows, self.distance, run.centres, k, seed))

    def descend(self, ks: Iterable[int]) -> None:
        """Try each k by removing the least missed centres from the run above it."""
        for k in sorted(ks, reverse=True):
            if run := self._untried(k, min((j for j in self.runs if j > k), default=0)):
                self.offer(run.centres[survivors(self.rows, self.distance, run.centres, k)])

    def overshoot(self, ks: Iterable[int]) -> None:
        """Try each k by adding a few centres to its own run, and removing as many."""
        for k in sorted(self.runs.keys() & set(ks) - {1}):
            more = extend(self.rows, self.distance, self.runs[k].centres, k + 4, (self.seed, -k))
            (run,) = lloyd(self.rows, self.distance, [more], SETTLE)
            self.offer(run.centres[survivors(self.rows, self.distance, run.centres, k)])

    def polish(self, k: int) -> None:
        """Search around one k by swapping centres. Its neighbours have done much of the work."""
        centres = self.runs[k].centres
        self.offer(improve(self.rows, self.distance, centres, (self.seed, k), brief(k)))

    def _untried(self, k: int, neighbour: int) -> Run | None:
        run = self.runs.get(neighbour)
        if run is None or (k, run.cost) in self._tried:
            return None
        self._tried.add((k, run.cost))
        return run
