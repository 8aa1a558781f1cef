"""The removal of clusters that are too small or too close."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..distances import Distance
from ..distances.family import Family
from ..distances.ranking import nearest_others
from ..rows import Array, Rows
from .lloyd import Run, Stop, lloyd


@dataclass(frozen=True)
class Limits:
    size: int = 0  # rows
    separation: float = 0.0  # as a distance


def cleaned(
    rows: Rows, distance: Distance, family: Family, run: Run, limits: Limits, stop: Stop
) -> Run:
    """Remove clusters and settle again, until the rest are within the limits or one is left."""
    while len(run.centres) > 1:
        centres, kept = fewer(distance, run, limits)
        if kept.all():
            break
        (settled,) = lloyd(rows, family, [centres[kept]], stop)
        history = [*run.history, *settled.history]
        run = replace(
            settled,
            origin=run.origin[kept][settled.origin],
            history=tuple(record | {"iteration": i} for i, record in enumerate(history, 1)),
        )
    return run


def fewer(distance: Distance, run: Run, limits: Limits) -> tuple[Array, Array]:
    """Join close pairs, then drop small clusters: the centres, and a mask of those that remain.

    No centre takes part in two changes at once.
    """
    centres, weights, counts = run.centres.copy(), run.tally.weights, run.tally.counts
    neighbours, gaps = nearest_others(distance, centres)
    kept, changed = np.ones(len(centres), bool), np.zeros(len(centres), bool)
    for c in below(gaps, limits.separation):
        pair = np.array([c, neighbours[c]])
        if not changed[pair].any():
            light, heavy = pair[np.argsort(weights[pair], kind="stable")]
            mean = np.average(centres[pair], axis=0, weights=weights[pair])
            centres[heavy] = distance.from_means(mean[None], centres[[heavy]])[0]
            kept[light], changed[pair] = False, True
    # The neighbour takes over a dropped cluster's rows, and may then be large enough.
    for c in below(counts, limits.size):
        if not changed[c] and kept[neighbours[c]]:
            kept[c], changed[[c, neighbours[c]]] = False, True
    return centres, kept


def below(values: Array, limit: float) -> Array:
    """The positions of the values below the limit, lowest first."""
    return np.argsort(values, kind="stable")[: np.count_nonzero(values < limit)]
