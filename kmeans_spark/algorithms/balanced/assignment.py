"""The cheapest assignment of a sample's rows within the limits, and the offsets that give it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...distances.euclidean import offset_tally
from ...distances.family import Tally
from ...distances.pruning import nearest_labels
from ...kernels.hashing import row_hashes
from ...kernels.transport import PLACES, transport
from ...rows import Array, Block, State
from ..repeats import merged
from .offsets import SQUARED, parted
from .sizes import ROUNDING, Sizes

_TRUSTED, _GROWTH = 0.5, 1.5  # of a shortlist's range of costs, and by how much more each round
_PROBED_ROWS = 1000
_MOST_ROUNDS = 200  # of mending. A few do, unless rounding keeps two centres swapping places.


@dataclass(frozen=True)
class Assignment:
    """As the linear program leaves it: fewer than k rows are divided among clusters."""

    block: Block
    points: Array  # (k, d)
    offsets: Array  # (k,)
    ids: Array  # (n, places) each row's shortlist of centres
    costs: Array  # (n, places) its squared distances to them
    flows: Array  # (n, places) its weight at each

    @property
    def divided(self) -> Array:
        """The positions of those rows."""
        rows = np.flatnonzero(self.flows) // self.ids.shape[1]
        return np.unique(rows[1:][rows[1:] == rows[:-1]])

    def tally(self) -> Tally:
        parts = np.flatnonzero(self.flows)
        rows, labels, weights = (
            parts // self.ids.shape[1],
            self.ids.flat[parts],
            self.flows.flat[parts],
        )
        first = np.append(True, rows[1:] != rows[:-1])  # Every row has one, so none is copied.
        block = replace(self.block, weights=weights[first])
        tally = offset_tally(block, self.points, labels[first])
        if first.all():
            return tally
        more = replace(self.block[rows[~first]], weights=weights[~first])
        return tally + offset_tally(more, self.points, labels[~first])


class Solver:
    """Assigns one block again and again, as the centres move.

    A row is offered only the few centres of its shortlist. The nearest-centre kernel then finds any
    row that prefers another, which is added: column generation.
    """

    def __init__(self, block: Block, sizes: Sizes) -> None:
        self.block, self.sizes = replace(block, weights=np.array(block.weights, float)), sizes
        self.shortlists: Array | None = None  # None to draw them up afresh
        self._bounds: State = {}
        self._unit = 0.0 if np.ptp(block.weights) > 1e-9 * block.weights[0] else block.weights[0]

    def labels(self, points: Array, offsets: Array) -> Array:
        return nearest_labels(self.block.rows, points, self._bounds, bias=offsets - offsets.min())

    def held(self, centres: Array) -> Array:
        """The block's weight in each cluster."""
        return np.bincount(self.labels(*parted(centres)), self.block.weights, len(centres))

    def solve(
        self,
        points: Array,
        offsets: Array,
        others: Array | float = 0.0,
        inset: Array | float = 0.0,
        exact: bool = True,
        coarse: bool = False,
    ) -> Assignment:
        """Start from `offsets`. Unless `exact`, the result is the best within the shortlists.

        `others` is the weight that each cluster has beside the block's. Its lower limit is raised
        by a positive `inset`, and its upper limit is lowered by a negative one. With `coarse`, the
        limits are rounded to whole rows if all weigh the same, which saves most of the paths.
        """
        weights, dust = self.block.weights, ROUNDING * self.sizes.total
        low, high = self._limits(np.zeros(len(points)) + others, inset)
        if coarse and self._unit:
            low, high = _in_units(low, high, weights.sum(), self._unit)
        fresh = self.shortlists is None
        ids = self._cheapest(points, offsets) if self.shortlists is None else self.shortlists.copy()
        costs = np.column_stack([SQUARED.costs(self.block, points, each) for each in ids.T])
        found = Assignment(self.block, points, offsets, ids, costs, np.empty(0))
        if not fresh:
            _add(found, self.labels(points, offsets))
        # Beyond about this change of the offsets, the shortlists would mislead.
        some = slice(None, None, 1 + len(ids) // _PROBED_ROWS)
        radius = float(np.ptp(costs[some] + offsets[ids[some]], axis=1).mean()) * _TRUSTED
        radius = radius if radius and len(points) > PLACES else np.inf
        for _ in range(_MOST_ROUNDS):
            flows, offsets, finished, cut_off = transport(
                ids, costs, weights, (low, high), offsets, radius, dust
            )
            if (high - low).max() <= dust:  # Only their differences count, so they could drift.
                offsets -= np.median(offsets)
            found, radius = replace(found, offsets=offsets, flows=flows), radius * _GROWTH
            if finished and not exact:
                break
            if not _add(found, self.labels(points, offsets), only_cheaper=True) and finished:
                break
            if cut_off.any():
                labels = nearest_labels(self.block.rows, points[cut_off], {})
                _add(found, np.flatnonzero(cut_off).astype(np.int32)[labels])
        self.shortlists = ids
        return found

    def _limits(self, others: Array, inset: Array | float) -> tuple[Array, Array]:
        """For the block's own weight. They can always be met, and leave no cluster empty."""
        sizes, total = self.sizes, self.block.weights.sum()
        low = max(sizes.low, self.block.weights.min()) + np.maximum(inset, 0) - others
        high = np.maximum(sizes.high + np.minimum(inset, 0) - others, 0)
        low = np.clip(low, 0, high)
        return low * (total / max(total, low.sum())), high * (total / min(total, high.sum()))

    def _cheapest(self, points: Array, offsets: Array) -> Array:
        ids = np.empty((len(self.block), min(PLACES, len(points))), np.int32)
        for part, table in SQUARED.tables(self.block, points):
            table += offsets
            for place in range(ids.shape[1]):
                ids[part, place] = best = table.argmin(axis=1)
                table[np.arange(len(table)), best] = np.inf
        return ids


def by_value(block: Block) -> Block:
    """Rows that differ in the input may be one point, such as a pole, and no offsets part those."""
    return merged(block, row_hashes(block.rows))


def _in_units(low: Array, high: Array, total: float, unit: float) -> tuple[Array, Array]:
    """The limits as multiples of the unit. Rounding their running sums keeps the totals."""
    if (high - low).max() < 2 * unit:
        low = high = low + (high - low) * (total - low.sum()) / max((high - low).sum(), 1e-300)
    low, high = (np.diff(np.round(np.cumsum(x) / unit), prepend=0) * unit for x in (low, high))
    return np.minimum(low, high), np.maximum(low, high)


def _add(found: Assignment, labels: Array, only_cheaper: bool = False) -> bool:
    """Put each label in its row's shortlist, in place of the dearest; tell whether any was new."""
    new = np.ones(len(labels), bool)
    for each in found.ids.T:
        new &= each != labels
    if not len(rows := np.flatnonzero(new)):
        return False
    costs = SQUARED.costs(found.block[rows], found.points, labels[rows])
    paid = found.costs[rows] + found.offsets[found.ids[rows]]
    kept = costs + found.offsets[labels[rows]] < paid.min(axis=1) if only_cheaper else slice(None)
    rows, dearest = rows[kept], paid.argmax(axis=1)[kept]
    found.ids[rows, dearest], found.costs[rows, dearest] = labels[rows], costs[kept]
    return bool(len(rows))
