"""Squared Euclidean distance, whose centre is the mean."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..kernels.euclidean.gains import gains, margins
from ..kernels.euclidean.sparse import add_sparse, sparse_costs
from ..kernels.euclidean.sums import Sums, row_costs
from ..rows import Array, Block, Matrix, Rows, State, is_sparse, slices
from .base import Distance
from .family import Step, Tally
from .pruning import nearest_labels

_SLICE_VALUES = 1 << 22  # of centres. As bytes, they stay in the last-level cache.


def offset_tally(block: Block, centres: Array, labels: Array) -> Tally:
    """Squared-distance costs, with the sum of weight * (row - centre) as each cluster's `sums`."""
    if is_sparse(block.rows):
        offsets = centres * -np.bincount(labels, block.weights, len(centres))[:, None]
        costs = add_sparse(block.rows, labels, centres, block.weights, offsets)
        return Tally.of(block, labels, costs, offsets)
    return Tally(*Sums.start(block.weights, centres).finish(block.rows, labels))


def nearest_tally(
    block: Block, centres: Array, state: State, pruning: str, bias: Array | None = None
) -> tuple[Tally, Array]:
    """`offset_tally` of `nearest_labels`, and those labels. Dense rows are read once for both."""
    if is_sparse(block.rows):
        labels = nearest_labels(block.rows, centres, state, pruning, bias)
        return offset_tally(block, centres, labels), labels
    sums = Sums.start(block.weights, centres)
    labels = nearest_labels(block.rows, centres, state, pruning, bias, sums)
    return Tally(*sums.finish(block.rows, labels)), labels


@dataclass(frozen=True)
class Euclidean(Distance):
    pruning: str = "auto"

    name = "euclidean"
    partition_is_exact = True

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        if centres.size > 2 * _SLICE_VALUES and not is_sparse(block.rows):
            state.clear()  # Bounds would come with a copy of the centres, larger than the block.
            return self._assign_by_slices(block, centres)
        return nearest_labels(block.rows, centres, state, self.pruning)

    def _assign_by_slices(self, block: Block, centres: Array) -> Array:
        """A search takes several times its centres' memory, so it gets only some at once."""
        labels, least = np.zeros(len(block), np.int32), np.full(len(block), np.inf)
        for part in slices(len(centres), _SLICE_VALUES // centres.shape[1]):
            found = nearest_labels(block.rows, centres[part], {}, self.pruning)
            costs = self.costs(block, centres[part], found)
            better = costs < least
            labels[better], least[better] = found[better] + part.start, costs[better]
        return labels

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        if is_sparse(block.rows):
            return sparse_costs(block.rows, labels, centres)
        if len(centres) > len(block):  # The kernel copies the centres that it is given.
            centres, labels = centres[labels], np.arange(len(block), dtype=np.int32)
        return row_costs(block.rows, labels, centres)

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        return nearest_tally(block, centres, state, self.pruning)

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        moves = tally.sums / tally.weights[:, None]
        # A settled centre stays where it is to the bit, which lets pruning pass over it.
        moves[np.einsum("ij,ij->i", moves, moves) <= 1e-28 * tally.costs / tally.weights] = 0
        return np.add(moves, step.centres, out=moves)

    def distances(self, costs: Array) -> Array:
        return np.sqrt(costs)

    def table(self, rows: Matrix, centres: Array) -> Array:
        if is_sparse(rows):
            norms, table = (rows * rows).sum(axis=1), rows @ centres.T
            table *= -2
        else:
            origin = np.median(centres[:: len(centres) // 16 + 1], axis=0)
            rows, centres = rows - origin, centres - origin
            norms, table = np.einsum("ij,ij->i", rows, rows), rows @ (-2 * centres.T)
        table += np.einsum("ij,ij->i", centres, centres)
        table += norms[:, None]
        return np.maximum(table, 0, out=table)

    def gains(self, block: Block, current: Array, candidates: Array) -> Array:
        if is_sparse(block.rows):
            return super().gains(block, current, candidates)
        return gains(block.rows, block.weights, current, candidates)

    def margins(self, block: Block, centres: Array) -> tuple[Array, Array]:
        if is_sparse(block.rows):
            return super().margins(block, centres)
        return margins(block.rows, centres)
