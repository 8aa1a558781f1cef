"""K-means on a small table in two calls, for tables too many to loop over in Python.

Greedy k-means++ (Arthur and Vassilvitskii 2007), then swaps of a centre for a far row (Lattanzi and
Sohler 2019), each judged after Lloyd's iteration. A (k, n) table holds the costs, so that only the
centres that moved are measured again. Inner loops run along the rows, and vectorise.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .jit import Array, compiled, frozen, inlined

_SEARCH_ITERATIONS = 30
_SEARCH_GAIN = 5e-4  # During the search, a move that saves a smaller share of the cost is the last.
_SWAP_TRIALS = 2  # rows drawn for a swap; with more, failed swaps would be tried again
_CANCELLED = 1e-12  # of the radius: a mean this short has no direction
_STOPS = ("maxIter", "unchanged", "tol")


class Points(NamedTuple):
    rows: Array  # (n, d)
    columns: Array  # (d, n)
    weights: Array
    radius: float  # of the sphere on which rows and centres lie; 0 if they lie anywhere

    @staticmethod
    def of(rows: Array, weights: Array, radius: float) -> Points:
        rows = rows.astype(np.float64, copy=False)
        return Points(frozen(rows), frozen(rows.T), frozen(weights), radius)


class Settled(NamedTuple):
    centres: Array
    labels: Array  # (n,) int32
    costs: Array  # (n,) squared distances
    iterations: int
    stop: str


def draws_needed(k: int, swaps: int) -> int:
    return k * _trials(k) + swaps * _SWAP_TRIALS


def _trials(k: int) -> int:
    return 2 + int(np.log(k))


def search(points: Points, k: int, swaps: int, draws: Array) -> Array:
    """Starting centres: k, or one on each distinct row. `draws` are uniform numbers."""
    return _search(points, min(k, len(points.rows)), _trials(k), swaps, draws)


def settle(points: Points, start: Array, max_iter: int, tol: float) -> Settled:
    """Lloyd's iteration, which stops by `tol` as `algorithms.lloyd` does."""
    (n, d), centres = points.rows.shape, start.copy()
    table, labels, costs = np.empty((len(start), n)), np.full(n, -1, np.int32), np.empty(n)
    _, iterations, stop = _lloyd(points, centres, table, labels, costs, max_iter, tol / d, True)
    return Settled(centres, labels, costs, iterations, _STOPS[stop])


@compiled
def _search(points: Points, k: int, trials: int, swaps: int, draws: Array) -> Array:
    rows, columns, weights, _ = points
    n, d = rows.shape
    centres, table, costs = np.empty((k, d)), np.empty((k, n)), np.empty(n)
    labels, spare = np.empty(n, np.int32), np.empty((2, n))
    for i in range(n):
        costs[i], labels[i] = 1.0, -1
    for c in range(k):
        row = _far_row(points, costs, draws[c * trials : c * trials + (trials if c else 1)], spare)
        if row < 0:  # Every row is a centre.
            k, swaps = c, 0
            break
        _copy(rows[row], centres[c])
        _measure(columns, centres[c], table[c])
        for i in range(n):
            costs[i] = min(costs[i], table[c, i]) if c else table[c, i]
    centres, table = centres[:k], table[:k]

    if swaps and k > 1:
        limits: Any = np.int64(_SEARCH_ITERATIONS), _SEARCH_GAIN, np.bool_(False)  # not literals
        least = _lloyd(points, centres, table, labels, costs, *limits)[0]
        tried = np.empty((k, d)), np.empty((k, n)), np.empty(n, np.int32), np.empty(n)
        for swap in range(swaps):
            at = k * trials + swap * _SWAP_TRIALS
            row = _far_row(points, costs, draws[at : at + _SWAP_TRIALS], spare)
            if row < 0:
                break
            new_centres, new_table, new_labels, new_costs = tried
            for c in range(k):
                _copy(centres[c], new_centres[c])
                _copy(table[c], new_table[c])
            _measure(columns, rows[row], spare[0])
            c = _least_missed(table, labels, weights, spare)
            _copy(rows[row], new_centres[c])
            _copy(spare[0], new_table[c])
            for i in range(n):
                new_labels[i] = -1 if labels[i] == c else labels[i]
            cost = _lloyd(points, new_centres, new_table, new_labels, new_costs, *limits)[0]
            if cost < least:
                least, tried = cost, (centres, table, labels, costs)
                centres, table, labels, costs = new_centres, new_table, new_labels, new_costs
    return centres


@inlined
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def _measure(columns: Array, centre: Array, costs: Array) -> None:
    """The squared distance from each row of `columns`, (d, n), to the centre."""
    for i in range(len(costs)):
        costs[i] = 0.0
    for j in range(len(centre)):
        column, at = columns[j], centre[j]
        for i in range(len(costs)):
            costs[i] += (column[i] - at) * (column[i] - at)


@compiled
def _far_row(points: Points, costs: Array, draws: Array, spare: Array) -> int:
    """Of some rows drawn by weight times cost, the one that saves most. -1 if none has a cost."""
    rows, columns, weights, _ = points
    running, own, total = spare[0], spare[1], 0.0
    for i in range(len(costs)):
        total += weights[i] * costs[i]
        running[i] = total
    best, least = -1, np.inf
    for draw in draws if total > 0 else draws[:0]:
        row = 0
        while row < len(costs) - 1 and running[row] <= draw * total:
            row += 1
        _measure(columns, rows[row], own)
        left = 0.0
        for i in range(len(costs)):
            left += weights[i] * min(costs[i], own[i])
        if best < 0 or left < least:
            best, least = row, left
    return best


@compiled
def _least_missed(table: Array, labels: Array, weights: Array, spare: Array) -> int:
    """The centre to remove, once one is added at which the rows cost `spare[0]`."""
    added, without, losses = spare[0], spare[1], np.empty(len(table))
    _copy(added, without)
    for c in range(len(table)):
        losses[c], line = 0.0, table[c]
        for i in range(len(labels)):
            without[i] = min(without[i], line[i] if labels[i] != c else np.inf)
    for i in range(len(labels)):
        losses[labels[i]] += weights[i] * (without[i] - min(table[labels[i], i], added[i]))
    least = 0
    for c in range(len(table)):
        least = c if losses[c] < losses[least] else least
    return least


@compiled
def _lloyd(
    points: Points,
    centres: Array,
    table: Array,
    labels: Array,
    costs: Array,
    max_iter: int,
    gain: float,
    fresh: bool,
) -> tuple[float, int, int]:
    """Iterate in place, until a move saves at most the share `gain` of the cost.

    Unless `fresh`, `table` belongs to the centres. Only a cluster that differs from the given
    `labels` moves. Returns the cost, the iterations, and the position in _STOPS.
    """
    rows, columns, weights, radius = points
    (n, d), k = rows.shape, len(centres)
    nearest, changed, sums = np.empty(n, np.int64), np.empty(k + 1, np.bool_), np.empty((k, d + 1))
    for c in range(k):
        changed[c] = fresh
    slight, iteration = False, 0
    while True:
        for i in range(n):
            costs[i], nearest[i] = np.inf, 0
        for c in range(k):
            if changed[c]:
                _measure(columns, centres[c], table[c])
            changed[c], line = False, table[c]
            for i in range(n):
                nearer = line[i] < costs[i]
                costs[i], nearest[i] = (
                    (line[i] if nearer else costs[i]),
                    (c if nearer else nearest[i]),
                )
        cost, moved = 0.0, False
        for i in range(n):
            cost += weights[i] * costs[i]
            if labels[i] != nearest[i]:  # The label -1 marks the spare last entry.
                changed[labels[i]] = changed[nearest[i]] = moved = True
                labels[i] = nearest[i]
        if slight or not moved or iteration == max_iter:
            return cost, iteration, 1 if not moved else 2 if slight else 0
        saved, iteration = 0.0, iteration + 1

        for c in range(k):
            for j in range(d + 1):
                sums[c, j] = 0.0
        for i in range(n):
            if changed[nearest[i]]:  # Offsets lose nothing when the rows are far from zero.
                row, centre, total = rows[i], centres[nearest[i]], sums[nearest[i]]
                for j in range(d):
                    total[j] += weights[i] * (row[j] - centre[j])
                total[d] += weights[i]
        for c in range(k):
            if changed[c]:
                if sums[c, d] > 0:
                    saved += sums[c, d] * _move(centres[c], sums[c], radius)
                else:
                    _copy(rows[_take_costliest(costs)], centres[c])
                    saved = np.inf
        slight = saved <= gain * cost


@inlined
def _move(centre: Array, sums: Array, radius: float) -> float:
    """To the mean, given the summed offsets and then the weight. Returns the squared move."""
    d, squares, still = len(centre), 0.0, True
    for j in range(d):
        still &= sums[j] == 0
        sums[j] = centre[j] + sums[j] / sums[d]
        squares += sums[j] * sums[j]
    length, move = np.sqrt(squares) / radius if radius else 1.0, 0.0
    if not still and length > _CANCELLED:
        for j in range(d):
            move += (sums[j] / length - centre[j]) ** 2
            centre[j] = sums[j] / length
    return move


@inlined
def _take_costliest(costs: Array) -> int:
    """The row for an empty cluster, which no other can then take."""
    row = 0
    for i in range(len(costs)):
        row = i if costs[i] > costs[row] else row
    costs[row] = 0.0
    return row
