"""Local search for high-dimensional rows, which stay in a cluster because they pull its mean.

A row is about 2d/m column variances nearer to a mean of m rows for being one of them. That stalls
Lloyd's iteration, but not when each half of the rows is assigned to the other half's means.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...distances import Distance
from ...distances.base import Searchable
from ...distances.family import Step
from ...memory import MemoryRows
from ...rows import Array, Rows
from ..lloyd import Run, Stop, lloyd
from ..sampling import sample
from ..seeding.kmeans_pp import scan_work
from .breathing import improve, split_costliest, survivors

_CYCLES, _ROUNDS = 6, 30  # of splitting and removing; and in each, of alternating between halves
_SPLIT_SHARE = 3 / 8  # of the clusters, in each cycle
_MOST_WORK = 4e10  # in one pass, since there are some hundreds


def search(
    rows: Rows, distance: Distance, centres: Array, seed: Any, family: Searchable | None = None
) -> Array:
    """The breathing search, after split-half cycles where clusters have under 2d rows each."""
    (k, d), info, family = centres.shape, rows.info, family or distance
    stalls = d >= 128 and max(50 * k, 20_000) < info.count < 2 * k * d
    if not stalls or info.sparse or not distance.averaged or scan_work(rows, k) > _MOST_WORK:
        return improve(rows, family, centres, seed)
    found = [centres, improve(rows, family, _exchanged(rows, family, centres, seed), seed)]
    tallies = family.measure(rows, [Step(each) for each in found])
    return found[int(np.argmin([tally.cost for tally in tallies]))]


def _exchanged(rows: Rows, family: Searchable, centres: Array, seed: Any) -> Array:
    """Split costly clusters, alternate until the children have parted, and remove as many."""

    def iterated(start: Array, iterations: int) -> Run:
        return lloyd(rows, family, [start], Stop(iterations, 0))[0]

    k, block = len(centres), sample(rows, rows.info.count, "halves")
    halves = [MemoryRows.split(block[np.arange(first, len(block), 2)]) for first in (0, 1)]
    count = math.ceil(_SPLIT_SHARE * k)
    for cycle in range(_CYCLES):
        run = iterated(centres, 2)
        more = split_costliest(rows, family.capped(run.tally), run, count, (seed, "shaken", cycle))
        run = iterated(_alternated(halves, family, iterated(more, 1).centres), 2)
        centres = run.centres[survivors(rows, family.capped(run.tally), run.centres, k)]
    return centres


def _alternated(halves: Sequence[Rows], family: Searchable, centres: Array) -> Array:
    centres = centres.copy()
    for turn in range(_ROUNDS):
        half = halves[turn % 2]
        (tally,) = family.measure(half, [Step(centres)])
        used = np.flatnonzero(tally.counts > 1)
        centres[used] = family.refit(half, Step(centres[used]), tally[used])
    return centres
