"""The last step: offsets under which the sizes of all the rows meet the limits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...distances.family import Step, Tally
from ...rows import Array, Rows, salt, steady
from ..lloyd import Run
from .assignment import Solver
from .boundaries import Boundaries
from .heavy_rows import shaken
from .offsets import Offset, joined, parted
from .rounding import Rounded, rounded

_ROUNDS = 24  # Each divides the error by about the root of a cluster's boundary rows.
_GAIN = 10  # A sample that divided the error by this much is used again.
_USUAL_ROUNDS, _GROWTH, _MOST_ROWS = 4, 1.5, 1_000_000  # After so many rounds, the samples grow.
_JITTERS = (1e-6, 1e-4, 1e-2)  # of the clusters' radius


class Settled(NamedTuple):
    centres: Array
    tally: Tally
    tied: bool  # as in `Rounded`


def settled(
    rows: Rows, family: Offset, guide: Solver, complete: bool, run: Run, seed: Any
) -> Settled:
    """Offsets for the run's centres that meet the limits, or miss them by less than one row.

    Unless the guide's rows are `complete`, a round solves on a sample near the boundaries, whose
    sizes the true ones correct. Once the offsets change so little that every row that moves is in
    the sample, the solution is exact.
    """
    sizes, centres, now, history = guide.sizes, run.centres, steady(run.tally.weights), []
    family = replace(family, lift=abs(run.cost) / sizes.total)
    solver, changes, gaining = guide, [], False
    guide.shortlists = None if complete else guide.shortlists  # Margins need the true rivals.
    if not complete:  # The guide's answer is too rough to use, but it has the right size.
        rough = guide.solve(parted(centres)[0], centres[:, -1], now - guide.held(centres))
        changes.append(rough.offsets - centres[:, -1])
    for turn in range(_ROUNDS):
        if not (reused := complete or gaining):
            size = int(len(guide.block) * _GROWTH ** max(0, turn - _USUAL_ROUNDS))
            boundaries = Boundaries.of(family, centres, guide.block, changes[-2:])
            solver = Solver(boundaries.sample(rows, min(size, _MOST_ROWS), (seed, turn)), sizes)
        others = 0.0 if complete else now - solver.held(centres)
        points, found = _untied(solver, family, centres, others, (seed, turn))
        moved, centres = found.offsets - centres[:, -1], joined(points, found.offsets)
        (tally,) = family.measure(rows, [Step(centres, 0)])
        before, now = now, steady(tally.weights)
        history.append((sizes.miss(now), turn, Settled(centres, tally, found.tied)))
        stuck = turn and not reused and np.allclose(before, now, 1e-10, 0)
        if complete or stuck or not sizes.miss(now):
            break
        off, was_off = (np.abs(sizes.misses(each)).sum() for each in (now, before))
        gaining = off < was_off / _GAIN
        changes.append(moved)
    return min(history)[2]


def _untied(
    solver: Solver, family: Offset, centres: Array, others: Array | float, seed: Any
) -> tuple[Array, Rounded]:
    """Rows on a grid may lie along a boundary. Turning it very slightly puts them in an order."""
    start, random = parted(centres)[0], np.random.default_rng(salt(seed))
    tried = [(start, rounded(solver, start, centres[:, -1], others))]
    for share in _JITTERS:
        if not (last := tried[-1][1]).tied:
            break
        points = shaken(solver, family, start, last, share * random.standard_normal(start.shape))
        tried.append((points, rounded(solver, points, last.offsets, others)))
    return min(tried, key=lambda each: (each[1].miss, each[1].tied))
