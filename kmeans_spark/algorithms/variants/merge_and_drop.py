"""The removal of clusters that are too small or too close."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...distances import Distance
from ...distances.family import Family
from ...distances.ranking import nearest_others
from ...rows import Array, Rows
from ..fit import Plan
from ..lloyd import Run, Stop, lloyd
from ..metrics.labelled import Labelled
from ..repeats import repeated
from ..sampling import capacity, sample
from .trimmed import CutTally, Trimmed
from .trimmed_fit import fit_trimmed

_RETRIES = 5  # A long tail gives another small cluster each time that its end is trimmed.
_MOST_STRAYS = 0.25  # of the weight. More than that in small clusters means that k is too large.
_JUDGED_ROWS = 20_000


@dataclass(frozen=True)
class Limits:
    size: int = 0  # rows
    separation: float = 0.0  # as a distance


def within(
    rows: Rows, distance: Distance, trim: float, run: Run, limits: Limits, plan: Plan
) -> Run:
    """The run without clusters that break the limits, keeping as many centres as it can.

    A few far rows take centres, and once those are dropped they pull the others off their groups.
    So the fit is tried again with as much weight trimmed as they have, and that result is kept if
    the clusters that it regains improve the BIC of the other rows.
    """
    family = Trimmed(distance, trim) if trim else distance
    best, share = cleaned(rows, distance, family, run, limits, plan.stop), trim
    for _ in range(_RETRIES):
        small = run.tally.counts < limits.size
        share += float(run.tally.weights[small].sum()) / rows.info.weight
        if small.all() or not small.any() or share - trim > _MOST_STRAYS or share >= 1:
            break
        trimmed, origin = Trimmed(distance, share), np.append(run.origin[~small], -1)
        again = replace(plan, k=len(small), refine=True, restarts=1)
        run = fit_trimmed(rows, trimmed, again, run.centres[~small])
        run = replace(run, origin=origin[run.origin])
        rival = cleaned(rows, distance, trimmed, run, limits, plan.stop)
        if len(rival.centres) > len(best.centres) and _fits_better(rows, distance, rival, best):
            best = replace(rival, tally=family.measure(rows, [rival.step])[0])
    return best


def _fits_better(rows: Rows, distance: Distance, trimmed: Run, other: Run) -> bool:
    """By the BIC, on a sample of the rows that the trimmed run keeps."""
    assert isinstance(trimmed.tally, CutTally)
    block = repeated(sample(rows, _JUDGED_ROWS, "strays"), capacity(rows, _JUDGED_ROWS))
    block = block[distance.nearest(block, trimmed.centres)[1] <= trimmed.tally.cut.limit]
    ours, theirs = (
        Labelled.of(block, distance.assign(block, run.centres, {})).partition.bic()
        for run in (trimmed, other)
    )
    return ours < theirs


def cleaned(
    rows: Rows, distance: Distance, family: Family, run: Run, limits: Limits, stop: Stop
) -> Run:
    """Remove clusters and run Lloyd again, until the rest are within the limits or one is left."""
    while len(run.centres) > 1:
        centres, kept = fewer(distance, run, limits)
        if kept.all():
            break
        (after,) = lloyd(rows, family, [centres[kept]], stop)
        history = tuple(r | {"iteration": i} for i, r in enumerate(run.history + after.history, 1))
        run = replace(after, origin=run.origin[kept][after.origin], history=history)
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
