"""Trimmed fits, whose seeding must resist outliers too."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...distances import Distance
from ...distances.family import Step
from ...memory import MemoryRows
from ...rows import Array, Rows
from ..checkpoints import Watch
from ..fit import Plan, fit
from ..lloyd import Run
from ..sampling import draw, sample
from ..seeding.modes import Seeding
from .trimmed import Trimmed


@dataclass(frozen=True)
class _AmongInliers(Seeding):
    """The chosen seeding, without the most isolated rows: far rows are what seedings look for."""

    trim: float = 0.0

    def suits_sample(self, rows: Rows, k: int) -> bool:
        return True

    def centres(self, rows: Rows, distance: Distance, k: int, seed: Any) -> Array:
        share = min(2 * self.trim, (1 + self.trim) / 2)  # Generous, as isolation is only a guess.
        block = sample(rows, rows.info.count, (seed, "all"))
        pivots = distance.as_centres(draw(rows, min(max(100, 8 * k), 2000), (seed, "pivots")).rows)
        # The third nearest, since an outlier may be a pivot itself, or happen to lie near one.
        rank = min(2, len(pivots) - 1)
        isolation = np.concatenate(
            [np.partition(table, rank)[:, rank] for _, table in distance.tables(block, pivots)]
        )
        order = np.argsort(isolation, kind="stable")
        weights = np.cumsum(block.weights[order])
        count = max(k, int(np.searchsorted(weights, (1 - share) * weights[-1], "right")))
        return super().centres(MemoryRows.split(block[np.sort(order[:count])]), distance, k, seed)


def fit_trimmed(
    rows: Rows, trimmed: Trimmed, plan: Plan, given: Array | None, watch: Watch | None = None
) -> Run:
    """Like `fit`. The run's tally is a `CutTally`."""
    distance = trimmed.distance
    if given is not None and len(given) != plan.k:  # Centres come and go under the given ones' cut.
        distance = trimmed.capped(trimmed.measure(rows, [Step(given)])[0])
    plan = replace(plan, seeding=_AmongInliers(**vars(plan.seeding), trim=trimmed.share))
    return fit(rows, distance, plan, given, watch, trimmed)
