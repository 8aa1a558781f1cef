"""Per-cluster sums and per-row costs of labelled dense rows, in float64."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..jit import Array, compact, compiled, frozen, inlined
from ..simd import STEP, aligned, load, load_wide, padded, prefetch, splat, store
from .gemm import squared_distance

# Fetched ahead: the rows that fill the next tile, but no more than stay in the second-level cache.
_AHEAD_ROWS, _AHEAD_VALUES = 192, 32_768


class Sums(NamedTuple):
    """Running totals by cluster. Rows are added in their order, so in any number of instalments.

    Summing offsets, not rows, keeps full precision when the data is far from zero.
    """

    weights: Array
    exact: Array  # (k, d padded) the centres
    offsets: Array  # (k, d padded) of weight * (row - centre)
    squares: Array  # (k, STEP) the cost, lane by lane
    sizes: Array  # (k, 2) count and weight
    added: Array  # (1,) the rows so far

    @staticmethod
    def start(weights: Array, centres: Array) -> Sums:
        exact = padded(centres)
        k, width = exact.shape
        totals = aligned(k, width, np.float64), aligned(k, STEP, np.float64), np.zeros((k, 2))
        return Sums(compact(weights), exact, *totals, np.zeros(1, np.int64))

    def finish(self, rows: Array, labels: Array) -> tuple[Array, Array, Array, Array]:
        """Add the rows that are left; return each cluster's count, weight, cost and offsets."""
        _add_rest(frozen(rows), frozen(labels), self)
        counts, weights = self.sizes.T
        offsets = self.offsets[:, : rows.shape[1]]
        return counts.astype(np.int64), weights, self.squares.sum(axis=1), offsets


NO_SUMS = Sums.start(np.empty(0), np.empty((0, 0)))


@compiled
def _add_rest(rows: Array, labels: Array, sums: Sums) -> None:
    add_up(rows, labels, sums, len(rows))


@inlined
def add_up(rows: Array, labels: Array, sums: Sums, end: int) -> None:
    """Add the rows before `end`, and meanwhile fetch those that a search will want next."""
    weights, exact, offsets, costs, sizes, added = sums
    d, stride = rows.shape[1], exact.shape[1]
    ahead = min(_AHEAD_ROWS * d, _AHEAD_VALUES)
    for row in range(added[0], end):
        i = np.uint64(row)
        c, weight = np.uint32(labels[i]), weights[min(i, np.uint64(len(weights) - 1))]
        squares = splat(0.0, STEP)
        for j in range(0, d, STEP):
            prefetch(rows, row * d + j + ahead)
            at = c * stride + j
            gap = load_wide(rows, row * d + j, d - j) - load(exact, at, STEP)
            squares = squares + gap * gap
            store(offsets, at, load(offsets, at, STEP) + gap * splat(weight, STEP))
        store(costs, c * STEP, load(costs, c * STEP, STEP) + squares * splat(weight, STEP))
        sizes[c, 0] += 1
        sizes[c, 1] += weight
    added[0] = end


def row_costs(rows: Array, labels: Array, centres: Array) -> Array:
    """Each row's squared distance to its labelled centre."""
    return _measure(frozen(rows), frozen(labels), padded(centres), np.empty(len(rows)))


@compiled
def _measure(rows: Array, labels: Array, exact: Array, costs: Array) -> Array:
    for i in range(len(rows)):
        costs[i] = squared_distance(rows, i, exact, labels[i], exact.shape[1])
    return costs
