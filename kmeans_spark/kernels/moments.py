"""Weighted column means, spreads and ranges."""

from __future__ import annotations

from typing import Any

import numpy as np

from .jit import Array, compact, compiled, frozen


def column_moments(rows: Any, weights: Array) -> tuple[Array, Array, Array, Array]:
    """Each column's mean, weighted sum of squared deviations, minimum and maximum."""
    d, weight = rows.shape[1], weights.sum()
    table = np.zeros((5, d))
    shift, sums, squares, low, high = table
    low[:], high[:] = np.inf, -np.inf
    if isinstance(rows, np.ndarray):
        # Deviations from the heaviest row: no cancellation when the data is far from zero.
        shift[:] = rows[np.argmax(compact(weights))]
        _dense(frozen(rows), compact(weights), table)
    else:
        stored = np.zeros(d, np.int64)
        data, indices, indptr = map(frozen, (rows.data, rows.indices, rows.indptr))
        _sparse(data, indices, indptr, frozen(weights), table, stored)
        gaps = stored < rows.shape[0]
        low[gaps], high[gaps] = np.minimum(low[gaps], 0), np.maximum(high[gaps], 0)
    step = sums / weight
    return shift + step, np.maximum(squares - sums * step, 0), low.copy(), high.copy()


@compiled
def _dense(rows: Array, weights: Array, table: Array) -> None:
    shift, sums, squares, low, high = table[0], table[1], table[2], table[3], table[4]
    for i in range(len(rows)):
        weight = weights[min(i, len(weights) - 1)]
        for j in range(rows.shape[1]):
            value = np.float64(rows[i, j])
            gap = value - shift[j]
            sums[j] += weight * gap
            squares[j] += weight * gap * gap
            low[j], high[j] = min(low[j], value), max(high[j], value)


@compiled
def _sparse(
    data: Array, indices: Array, indptr: Array, weights: Array, table: Array, stored: Array
) -> None:
    for i in range(len(weights)):
        for at in range(indptr[i], indptr[i + 1]):
            j, value = indices[at], np.float64(data[at])
            table[1, j] += weights[i] * value
            table[2, j] += weights[i] * value * value
            table[3, j], table[4, j] = min(table[3, j], value), max(table[4, j], value)
            stored[j] += 1
