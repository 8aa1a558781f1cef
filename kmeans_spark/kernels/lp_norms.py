"""Sums of p-th powers of differences, in float64. For an infinite p, the largest difference.

Rows are (n, d), and centres (k, d padded to STEP). `planes` are accumulators by cluster and column,
shaped (k, statistics, d padded).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .jit import Array, compiled, inlined
from .simd import STEP, larger, load, load_wide, prefetch, smaller, splat, store, total, where_less
from .simd_math import greatest, power, separation


@inlined
def _fold(sums: Any, a: Any, b: Any, p: float) -> Any:
    gap = separation(a, b)
    if p == 1:
        return sums + gap
    return larger(gap, sums) if p == np.inf else sums + power(gap, p)


@inlined
def _fill(rows: Array, columns: Array, p: float, table: Array) -> None:
    (count, d), stride = rows.shape, columns.shape[1]
    for first in range(0, count, 4):
        i0, i1 = np.uint64(first), np.uint64(min(first + 1, count - 1))
        i2, i3 = np.uint64(min(first + 2, count - 1)), np.uint64(min(first + 3, count - 1))
        for c in range(0, stride, STEP):
            s0 = s1 = s2 = s3 = splat(0.0, STEP)
            for j in range(d):
                centres = load(columns, j * stride + c, STEP)
                s0 = _fold(s0, splat(rows[i0, j], STEP), centres, p)
                s1 = _fold(s1, splat(rows[i1, j], STEP), centres, p)
                s2 = _fold(s2, splat(rows[i2, j], STEP), centres, p)
                s3 = _fold(s3, splat(rows[i3, j], STEP), centres, p)
            store(table, np.int64(i0) * stride + c, s0)
            store(table, np.int64(i1) * stride + c, s1)
            store(table, np.int64(i2) * stride + c, s2)
            store(table, np.int64(i3) * stride + c, s3)


@compiled
def fill_table(rows: Array, columns: Array, p: float, table: Array) -> None:
    """Each row's cost at each centre. `columns` is the transposed centres, padded like `table`."""
    if p == 1:  # A constant p leaves no branch in the loop.
        _fill(rows, columns, 1.0, table)
    elif p == np.inf:
        _fill(rows, columns, np.inf, table)
    elif p == 3:
        _fill(rows, columns, 3.0, table)
    else:
        _fill(rows, columns, p, table)


@compiled
def fill_costs(rows: Array, labels: Array, centres: Array, p: float, costs: Array) -> None:
    d, stride = rows.shape[1], centres.shape[1]
    for i in range(len(rows)):
        sums = splat(0.0, STEP)
        for j in range(0, d, STEP):
            prefetch(rows, i * d + j + 1024)
            centre = load(centres, labels[i] * stride + j, STEP)
            sums = _fold(sums, load_wide(rows, i * d + j, d - j), centre, p)
        costs[i] = greatest(sums) if p == np.inf else total(sums)


@inlined
def _add(planes: Array, at: int, values: Any) -> None:
    store(planes, at, load(planes, at, STEP) + values)


@inlined
def _raise(planes: Array, at: int, values: Any) -> None:
    store(planes, at, larger(values, load(planes, at, STEP)))


@compiled
def add_ranges(rows: Array, weights: Array, labels: Array, planes: Array) -> None:
    """Two statistics: the largest x, and the largest -x."""
    d, line = rows.shape[1], planes.shape[2]
    for i in range(len(rows)):
        if weights[min(i, len(weights) - 1)] > 0:
            for j in range(0, d, STEP):
                x, at = load_wide(rows, i * d + j, d - j), labels[i] * 2 * line + j
                _raise(planes, at, x)
                _raise(planes, at + line, splat(0.0, STEP) - x)


@compiled
def add_sides(rows: Array, weights: Array, labels: Array, centres: Array, planes: Array) -> None:
    """Five statistics, about each cluster's centre.

    The weight below, the weight above, the weighted distance, the largest x below, and the largest
    -x above.
    """
    d, line = rows.shape[1], planes.shape[2]
    zero, none = splat(0.0, STEP), splat(-np.inf, STEP)
    for i in range(len(rows)):
        if weights[min(i, len(weights) - 1)] > 0:
            weight = splat(weights[min(i, len(weights) - 1)], STEP)
            for j in range(0, d, STEP):
                prefetch(rows, i * d + j + 1024)
                x, at = load_wide(rows, i * d + j, d - j), labels[i] * 5 * line + j
                centre = load(centres, labels[i] * line + j, STEP)
                _add(planes, at, where_less(x, centre, weight, zero))
                _add(planes, at + line, where_less(centre, x, weight, zero))
                _add(planes, at + 2 * line, weight * separation(x, centre))
                _raise(planes, at + 3 * line, where_less(x, centre, x, none))
                _raise(planes, at + 4 * line, where_less(centre, x, zero - x, none))


@compiled
def add_slopes(
    rows: Array, weights: Array, labels: Array, centres: Array, p: float, todo: Array, planes: Array
) -> None:
    """Three statistics: weighted sums of |x - c|^(p-1) below and above c, and of ^(p-2).

    `todo` says, for each cluster and each STEP columns, whether they are wanted.
    """
    d, line = rows.shape[1], planes.shape[2]
    zero, tiny = splat(0.0, STEP), splat(1e-300, STEP)
    for i in range(len(rows)):
        weight = splat(weights[min(i, len(weights) - 1)], STEP)
        for j in range(0, d, STEP):
            if todo[labels[i], j // STEP]:
                x, at = load_wide(rows, i * d + j, d - j), labels[i] * 3 * line + j
                centre = load(centres, labels[i] * line + j, STEP)
                gap = separation(x, centre)
                pull = weight * power(gap, p - 1)
                _add(planes, at, where_less(x, centre, pull, zero))
                _add(planes, at + line, where_less(centre, x, pull, zero))
                _add(planes, at + 2 * line, pull / larger(gap, tiny))


@compiled
def best_two(table: Array, k: int, labels: Array, costs: Array) -> None:
    """Each row's cheapest of the first k columns, and its two lowest costs."""
    stride, none, lane = table.shape[1], splat(np.inf, STEP), load(np.arange(float(STEP)), 0, STEP)
    for i in range(len(table)):
        best, second, place = none, none, lane
        for c in range(0, k, STEP):
            here = lane + splat(float(c), STEP)
            cost = where_less(here, splat(float(k), STEP), load(table, i * stride + c, STEP), none)
            place = where_less(cost, best, here, place)
            best, second = smaller(cost, best), smaller(larger(cost, best), second)
        lowest = _least(best)
        label = _least(where_less(splat(lowest, STEP), best, none, place))
        won = separation(place, splat(label, STEP))
        labels[i], costs[i, 0] = label, lowest
        costs[i, 1] = _least(where_less(won, splat(0.5, STEP), second, best))


@inlined
def _least(values: Any) -> float:
    return 0.0 - greatest(splat(0.0, STEP) - values)


@compiled
def normalise(values: Array, starts: Array, order: int, out: Array) -> None:
    """Scale each run of values to a 1-norm or 2-norm of one. Zeros stay zeros."""
    for i in range(len(starts) - 1):
        run, result = values[starts[i] : starts[i + 1]], out[starts[i] : starts[i + 1]]
        largest = splat(5e-324, STEP)
        for j in range(0, len(run), STEP):
            largest = larger(separation(load_wide(run, j, len(run) - j), splat(0.0, STEP)), largest)
        # Dividing by the largest first avoids underflow, and makes parallel rows equal.
        peak, sums = greatest(largest), splat(0.0, STEP)
        for j in range(0, len(run), STEP):
            x = load_wide(run, j, len(run) - j) / splat(peak, STEP)
            sums = sums + (x if order == 1 else x * x)
        shrink = 1 / max(total(sums) if order == 1 else np.sqrt(total(sums)), 1.0)
        for j in range(len(run)):
            result[j] = run[j] / peak * shrink
