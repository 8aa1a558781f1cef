"""Weighted column means, spreads and ranges."""

from __future__ import annotations

from typing import Any

import numpy as np

from .euclidean.gemm import aligned, round_up
from .jit import Array, compact, compiled, frozen
from .simd import STEP, load, load_wide, splat, store, where_less


def column_moments(rows: Any, weights: Array) -> tuple[Array, Array, Array, Array]:
    """Each column's mean, weighted sum of squared deviations, minimum and maximum."""
    d, weight = rows.shape[1], weights.sum()
    table = aligned(5, round_up(d, STEP), np.float64)
    shift, sums, squares, low, high = table[:, :d]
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
    d, line = rows.shape[1], table.shape[1]
    for i in range(len(rows)):
        weight = splat(weights[min(i, len(weights) - 1)], STEP)
        for j in range(0, d, STEP):
            value = load_wide(rows, i * d + j, d - j)
            gap = value - load(table, j, STEP)
            store(table, line + j, load(table, line + j, STEP) + weight * gap)
            store(table, 2 * line + j, load(table, 2 * line + j, STEP) + weight * gap * gap)
            low, high = load(table, 3 * line + j, STEP), load(table, 4 * line + j, STEP)
            store(table, 3 * line + j, where_less(value, low, value, low))
            store(table, 4 * line + j, where_less(high, value, value, high))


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
