"""From an assignment with divided rows to whole ones, and offsets that label each row so."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ...rows import Array
from .assignment import Assignment, Solver

# By how much a row's own centre must beat the rest, as shares of its cost. Each is far above
# rounding, so every engine agrees. The smaller are for boundaries that are crowded with rows.
_MARGINS = (1e-5, 1e-7, 1e-9, 1e-11)
_CROWDED = 20  # A margin times the rows and the clusters that is above this is not worth trying.
_TIGHTENINGS = 6


class Rounded(NamedTuple):
    offsets: Array
    sizes: Array
    miss: float  # as `Sizes.miss` gives it
    cost: float
    tied: bool  # whether different rows tie between two centres, so that no offsets part them


def rounded(solver: Solver, points: Array, offsets: Array, others: Array | float = 0.0) -> Rounded:
    """Whole rows may take a cluster past a limit. Where there is slack, it is then aimed inside."""
    sizes, weights, inset, tried = solver.sizes, solver.block.weights, np.zeros(len(points)), []
    for _ in range(_TIGHTENINGS):
        found = solver.solve(points, offsets, others, inset)
        offsets, places = found.offsets, _whole(found)
        rows = np.arange(len(places))
        cost, apart = float(weights @ found.costs[rows, places]), _apart(found, places)
        labels = solver.labels(points, offsets if apart is None else apart)
        held = others + np.bincount(labels, weights, len(points))
        miss = sizes.miss(held)
        tried.append(Rounded(offsets if apart is None else apart, held, miss, cost, apart is None))
        if not miss or apart is None or not len(found.divided):
            break
        misses = np.where(held > 0, sizes.misses(held), -1)
        inset -= np.sign(misses) * weights[found.divided].max() / 3
        raised, lowered = np.maximum(inset, 0).sum(), np.minimum(inset, 0).sum()
        if not sizes.k * sizes.low + raised <= sizes.total <= sizes.k * sizes.high + lowered:
            break
    return min(tried, key=lambda each: each.miss)


def _whole(found: Assignment) -> Array:
    """Each row's place in its shortlist, such that no size changes by as much as one row.

    Divided rows and their clusters form a forest (Lenstra, Shmoys and Tardos 1990). Going down it,
    a cluster keeps or gives away each row below it, whichever leaves it nearer to its size.
    """
    places, error = found.flows.argmax(axis=1), np.zeros(len(found.points))
    weights, rows_of = found.block.weights, defaultdict[int, list[int]](list)
    for row in sorted(found.divided.tolist(), key=lambda row: -weights[row]):
        for cluster in found.ids[row, found.flows[row] > 0].tolist():
            rows_of[cluster].append(row)
    pending, done = list(rows_of)[::-1], set()
    while pending:
        cluster = pending.pop()
        for row in (row for row in rows_of[cluster] if row not in done):
            done.add(row)
            ids, flows = found.ids[row], found.flows[row]
            own = ids == cluster
            keeps = error[cluster] - flows[own].sum() + weights[row] / 2 <= 0
            places[row] = own.argmax() if keeps else np.where(own, 0, flows).argmax()
            error[ids] -= flows
            error[ids[places[row]]] += weights[row]
            pending += ids[(flows > 0) & ~own].tolist()
    return places


def _apart(found: Assignment, places: Array) -> Array | None:
    """Offsets under which each row prefers its place by a margin; None if there are none.

    These are difference constraints, which Bellman and Ford's method meets in k rounds if at all.
    """
    k, rows = len(found.points), np.arange(len(places))
    paid = found.costs + found.offsets[found.ids]
    gaps = paid - paid[rows, places][:, None]
    gaps[rows, places] = np.inf
    costs = found.costs[rows, places]
    units = costs + np.median(costs) + 1e-3 * np.ptp(found.offsets)  # The offsets round too.
    for share in (share for share in _MARGINS if share * len(rows) * k <= _CROWDED):
        close, rival = np.nonzero(gaps < (k + 1) * share * units.max())
        own, other = found.ids[close, places[close]], found.ids[close, rival]
        needed, lift = share * units[close] - gaps[close, rival], np.zeros(k)
        for _ in range(k + 1):
            before = lift.copy()
            np.maximum.at(lift, other, before[own] + needed)
            if np.array_equal(lift, before):
                return found.offsets + lift
    return None
