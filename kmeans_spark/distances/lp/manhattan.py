"""Manhattan distance, whose centre is each column's weighted median: k-medians."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ...kernels.lp_norms import add_sides
from ...kernels.simd import padded
from ...rows import Array, Block, Rows
from ..family import Step, Tally
from ..passes import dense_pieces, step_labels
from ..quantiles import ROUNDING, searches_of, select
from .norm import Extremes, Norm, blank_planes


@dataclass(frozen=True)
class Manhattan(Norm):
    """Where half the weight lies on each side of a gap, the median is the middle of the gap."""

    p: float = field(default=1.0, init=False)

    name = "manhattan"

    def _tally(self, block: Block, centres: Array, labels: Array) -> Tally:
        (k, d), planes, exact = centres.shape, blank_planes(centres, 5), padded(centres)
        for piece in dense_pieces(block, labels):
            add_sides(*piece, exact, planes)
        totals = np.bincount(labels, minlength=k), np.bincount(labels, block.weights, k)
        return Extremes(*totals, planes[:, 2].sum(axis=1), planes[..., :d])

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        """Walk from the old centre towards the heavier side, until half the weight is passed.

        The tally says how much weight that is, so only values near the old centre are binned.
        """
        # `first_above` comes negated, as `add_sides` gives it.
        below, above, deviation, last_below, first_above = np.moveaxis(tally.sums, 1, 0)
        weights = np.broadcast_to(tally.weights[:, None], below.shape)
        skip, slack = np.maximum(below, above) - weights / 2, ROUNDING * weights
        moves = np.nonzero(skip >= -slack)
        # Values are negated for a walk downwards, so that every walk is upwards.
        up = (above >= below)[moves]
        sign = np.where(up, 1.0, -1.0)
        centre = sign * step.centres[moves]
        low = -np.where(up, first_above[moves], last_below[moves])
        occupied = (weights - below - above > slack)[moves]
        passed = np.where(occupied, centre, np.where(up, last_below[moves], first_above[moves]))
        skip, slack, weight = skip[moves], slack[moves], weights[moves]
        spread = deviation[moves] / weight
        # By Markov's inequality, half the weight is within twice the mean deviation.
        limit = np.maximum(low, np.nextafter(centre + 4 * spread, np.inf))
        # The share of the cluster's rows that a walk should pass, for a first guess at its end.
        expected = skip / weight + 2 / tally.counts[moves[0]]
        searches = searches_of(
            len(sign),
            cluster=moves[0],
            column=moves[1],
            sign=sign,
            low=low,
            high=np.minimum(limit, low + 6 * expected * spread),
            limit=limit,
            skip=skip,
            slack=slack,
            passed=passed,
            done=skip <= slack,
        )
        rows_seen = (expected * tally.counts[moves[0]]).mean() if len(sign) else 0
        select(rows, partial(self._values, step), len(below), searches, int(min(4 * rows_seen, 32)))
        balanced = searches.skip <= slack
        medians = np.where(balanced, (searches.passed + searches.low) / 2, searches.low)
        centres = step.centres.copy()
        centres[moves] = sign * medians + 0.0  # Adding zero turns -0.0 into 0.0.
        return centres

    def _values(self, step: Step, block: Block) -> Iterator[tuple[Array, Array, Array]]:
        return dense_pieces(block, step_labels(self, block, step))
