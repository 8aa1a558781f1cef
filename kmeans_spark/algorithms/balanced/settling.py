"""The last step: offsets under which the sizes of all the rows meet the limits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...distances.family import Step, Tally
from ...distances.ranking import nearest_others
from ...rows import Array, Block, Rows, salt, steady
from ..lloyd import Run
from ..sampling import priority_sample
from .assignment import Solver, by_value
from .heavy_rows import shaken
from .offsets import SQUARED, Offset, joined, parted
from .rounding import Rounded, rounded

_ROUNDS = 24  # Each divides the error by about the root of a cluster's boundary rows.
_GAIN = 10  # A sample that divided the error by this much is used again.
_JITTERS = (1e-6, 1e-4, 1e-2)  # of the clusters' radius


class Settled(NamedTuple):
    centres: Array
    tally: Tally
    tied: bool  # as in `Rounded`


def settled(
    rows: Rows, family: Offset, guide: Solver, complete: bool, run: Run, seed: Any
) -> Settled:
    """Offsets for the run's centres that meet the limits, or miss them by less than one row.

    Unless the guide's rows are `complete`, a round draws as many, each with a chance inverse to
    its margin. The rows nearest to a boundary are then all in the sample, and the rest tell how
    sizes respond to larger changes. The true sizes correct the sample's, so once the offsets change
    little, the solution is exact.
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
            draw = _Boundaries.of(family, centres, changes[-2:], (seed, "boundary", turn))
            drawn = priority_sample(rows, _by_margin, draw, len(guide.block), draw.seed)
            solver = Solver(by_value(drawn), sizes)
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


class _Boundaries(NamedTuple):
    """How a round draws its rows.

    Between far centres, or through a sparse region, a boundary needs a far larger change of offsets
    to pass the same number of rows. So a margin is measured by the latest changes at its boundary.
    """

    family: Offset
    centres: Array
    changes: list[Array]  # of the offsets, each (k,)
    usual: float  # the change between a centre and its nearest neighbour
    seed: Any

    @staticmethod
    def of(family: Offset, centres: Array, changes: list[Array], seed: Any) -> _Boundaries:
        neighbours = nearest_others(SQUARED, parted(centres)[0])[0]
        gaps = np.sum([np.abs(change - change[neighbours]) for change in changes], axis=0)
        usual = np.median(gaps[gaps > 0]) if np.any(gaps) else np.ptp(changes) or 1.0
        return _Boundaries(family, centres, changes, float(usual), seed)


def _by_margin(block: Block, draw: _Boundaries) -> Array:
    (first, second), margins = draw.family.margins(block, draw.centres)
    unit = draw.usual + sum(np.abs(change[first] - change[second]) for change in draw.changes)
    return block.uniform(draw.seed) * np.maximum(margins / unit, 1e-100) / block.weights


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
