"""Centres with offsets: a row goes to the least sum of its squared distance and the offset.

An offset is the dual variable of its cluster's limits, and the cells are a power diagram. Any
assignment that is cheapest for its sizes is one (Aurenhammer, Hoffmann and Aronov 1998).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...distances import Distance, Euclidean
from ...distances.cosine import Cosine
from ...distances.euclidean import nearest_tally
from ...distances.family import Family, Step, Tally
from ...distances.pruning import nearest_labels
from ...kernels.euclidean.gains import two_nearest
from ...rows import Array, Block, Rows, State, is_sparse

SQUARED = Euclidean()
# Boundaries creep, so a longer step saves iterations. Below 2, it still lowers the cost.
LONG_STRIDE = 1.6
_GRID_BITS = 30  # of a centre's coordinates that are kept, below the clusters' radius


def joined(points: Array, offsets: Array) -> Array:
    return np.column_stack([points, offsets])


def parted(centres: Array) -> tuple[Array, Array]:
    """The points, and the offsets as the kernels take them: none negative."""
    return np.ascontiguousarray(centres[:, :-1]), centres[:, -1] - centres[:, -1].min()


@dataclass(frozen=True)
class Offset(Family):
    """The offset is a centre's last column. Costs are squared distances, without it.

    Cosine and haversine costs are such too, up to a factor, so `distance` only places the centres.
    """

    distance: Distance
    pruning: str = "auto"
    # Added to every offset. Pruning follows their roots, which then move little when they change.
    lift: float = 0.0
    stride: float = 1.0  # how many times the way to its mean a centre moves, after its first move

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        points, bias = parted(centres)
        return nearest_labels(block.rows, points, state, self.pruning, bias + self.lift)

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        return SQUARED.costs(block, parted(centres)[0], labels)

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        points, bias = parted(centres)
        return nearest_tally(block, points, state, self.pruning, bias + self.lift)

    def margins(self, block: Block, centres: Array) -> tuple[Array, Array]:
        """Each row's first and second choice, (2, n), and how much more it pays at the second."""
        points, bias = parted(centres)
        if not is_sparse(block.rows):
            labels, two = two_nearest(block.rows, points, bias)
            return labels, two[:, 1] - two[:, 0]
        labels, two = np.empty((2, len(block)), np.int32), np.empty((len(block), 2))
        for part, table in SQUARED.tables(block, points):
            table += bias
            best = np.argpartition(table, 1)[:, :2]
            labels[:, part], two[part] = best.T, np.take_along_axis(table, best, 1)
        return labels, two[:, 1] - two[:, 0]

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        """The offsets stay. A cluster with no rows keeps its centre."""
        points = parted(step.centres)[0]
        stride = self.stride if step.previous_tag else 1.0
        means = (
            points + stride * tally.sums / np.where(tally.weights > 0, tally.weights, 1)[:, None]
        )
        # Offsets put rows on the very boundary, where the last bits of a sum, which vary with the
        # partitioning, would decide their clusters.
        if (spread := np.abs(tally.costs).sum() / tally.weights.sum()) > 1e-200:
            grid = 2.0 ** (np.frexp(np.sqrt(spread))[1] - _GRID_BITS)
            means = np.round(means / grid) * grid
        return joined(self.distance.from_means(means, points), step.centres[:, -1])

    def in_own_costs(self, tally: Tally) -> Tally:
        return replace(tally, costs=tally.costs / 2) if isinstance(self.distance, Cosine) else tally

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        """The share of the cost that moving the centres to their means saves."""
        shift = SQUARED.shift(parted(old)[0], parted(new)[0], tally)
        return shift / (new.shape[1] - 1) / self.stride**2
