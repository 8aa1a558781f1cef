"""What the Manhattan, Minkowski and Chebyshev distances share: the search, and column extremes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...kernels.jit import frozen
from ...kernels.lp_norms import add_ranges, best_two, fill_costs, fill_table
from ...kernels.simd import STEP, aligned, padded, round_up
from ...rows import Array, Block, Matrix, State, dense, slices
from ..base import Distance
from ..family import Tally
from ..passes import dense_pieces

_TABLE_CELLS = 1 << 17
_SLACK = 1e-11  # covers rounding in the bounds
_TINY, _HUGE = 1e-290, 1e300  # A cost beyond these may have underflowed or overflowed.


class Extremes(Tally):
    """`sums` is (k, statistics, d). The last two statistics are maxima, and merge as such."""

    def __add__(self, other: Tally) -> Tally:
        total = super().__add__(other)
        total.sums[:, -2:] = np.maximum(self.sums[:, -2:], other.sums[:, -2:])
        return total


def blank_planes(centres: Array, count: int, extremes: int = 2) -> Array:
    """(k, count, d padded) accumulators. The last `extremes` of the `count` are for maxima."""
    k, line = len(centres), round_up(centres.shape[1], STEP)
    planes = aligned(k * count, line, np.float64).reshape(k, count, line)
    planes[:, count - extremes :] = -np.inf
    return planes


@dataclass(frozen=True)
class Norm(Distance):
    """The cost is the p-norm of a difference, raised to the power p if that is finite."""

    pruning: str = "auto"
    p: float = 1.0

    averaged = False

    @property
    def effort(self) -> float:
        # Small whole and half powers are multiplied out; others take a logarithm.
        if self.p == np.inf or self.p in range(1, 9):
            return 8.0
        return 30.0 if 2 * self.p in range(1, 17) else 120.0

    def distances(self, costs: Array) -> Array:
        return costs if self.p in (1, np.inf) else costs ** (1 / self.p)

    def _padded_tables(self, rows: Matrix, centres: Array) -> Iterator[tuple[slice, Array]]:
        columns = padded(centres.T)
        for part in slices(rows.shape[0], max(4, _TABLE_CELLS // max(columns.shape))):
            piece = frozen(dense(rows[part]))
            table = np.empty((len(piece), columns.shape[1]))
            fill_table(piece, columns, float(self.p), table)
            yield part, table

    def tables(self, block: Block, centres: Array) -> Iterator[tuple[slice, Array]]:
        for part, table in self._padded_tables(block.rows, centres):
            yield part, table[:, : len(centres)]

    def table(self, rows: Matrix, centres: Array) -> Array:
        return np.concatenate([table for _, table in self.tables(Block.of(rows), centres)])

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        costs, exact, done = np.empty(len(block)), padded(centres), 0
        for rows, _, own in dense_pieces(block, labels):
            fill_costs(rows, own, exact, float(self.p), costs[done:])
            done += len(own)
        return costs

    def _scan(self, rows: Matrix, centres: Array) -> tuple[Array, Array]:
        """Labels, and each row's two lowest costs."""
        labels, two = np.empty(rows.shape[0], np.int32), np.empty((rows.shape[0], 2))
        for part, table in self._padded_tables(rows, centres):
            best_two(table, len(centres), labels[part], two[part])
        for i in np.flatnonzero(~(two[:, 0] < _HUGE)):  # The powers overflowed: shrink them.
            gaps = np.abs(dense(rows[i : i + 1]) - centres)
            with np.errstate(over="ignore"):
                labels[i] = ((gaps / gaps.max(axis=1).min()) ** self.p).sum(axis=1).argmin()
        return labels, two

    def margins(self, block: Block, centres: Array) -> tuple[Array, Array]:
        labels, two = self._scan(block.rows, centres)
        return labels, two[:, 1] - two[:, 0]

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        """Hamerly's lower bound, which holds in any norm, by the triangle inequality."""
        old, labels, lower = state.get((Norm, self.p), (centres[:0], None, None))
        if self.pruning == "none" or not 0 < len(old) <= len(centres):
            labels, two = self._scan(block.rows, centres)
            lower = self._bound(two[:, 1])
        else:
            labels, lower = labels.copy(), self._moved_bounds(block, centres, old, lower)
            own = self.distances(self.costs(block, centres, labels))
            again = np.flatnonzero(~(own * (1 + _SLACK) < lower))
            labels[again], two = self._scan(block.rows[again], centres)
            lower[again] = self._bound(two[:, 1])
        state[Norm, self.p] = (centres, labels, lower)
        return labels

    def _bound(self, costs: Array) -> Array:
        """Distances that are certainly no more than those behind these costs."""
        return self.distances(np.where(costs > _TINY, np.minimum(costs, _HUGE), 0)) * (1 - _SLACK)

    def _moved_bounds(self, block: Block, centres: Array, old: Array, lower: Array) -> Array:
        """The bounds after the old centres have moved, and with the new ones measured."""
        count = len(old)
        moves = self.costs(Block.of(centres[:count]), old, np.arange(count, dtype=np.int32))
        drift = self.distances(moves + _TINY * (moves > 0)).max()
        lower = lower * (1 - _SLACK) - drift * (1 + _SLACK)
        if count < len(centres):
            lower = np.minimum(lower, self._bound(self._scan(block.rows, centres[count:])[1][:, 0]))
        return lower

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        labels = self.assign(block, centres, state)
        return self._tally(block, centres, labels), labels

    def _tally(self, block: Block, centres: Array, labels: Array) -> Tally:
        """Costs, and each cluster's largest x and largest -x by column."""
        planes = blank_planes(centres, 2)
        for piece in dense_pieces(block, labels):
            add_ranges(*piece, planes)
        costs = self.costs(block, centres, labels)
        tally = Extremes.of(block, labels, costs, planes[..., : centres.shape[1]])
        if self.p < np.inf:
            return tally
        radii = np.zeros(len(centres))
        np.maximum.at(radii, labels, np.where(block.weights > 0, costs, 0))
        return replace(tally, costs=radii, additive=False)

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        """The mean squared move, over the square of a row's typical gap in one column."""
        mean = tally.cost if self.p == np.inf else tally.cost / tally.weights.sum() / new.shape[1]
        typical = self.distances(np.asarray(mean))
        if not typical > 0:
            return 0.0
        return float(np.average((((new - old) / typical) ** 2).sum(axis=1), weights=tally.weights))
