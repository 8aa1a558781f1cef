"""Exact costs for the searches: what candidate centres would save, and what present ones do.

As in labelling, float32 scores only rule centres out. The rest are measured in float64 and added in
the rows' order, so the results do not depend on the processor's vectors.
"""

from __future__ import annotations

import numpy as np

from ..jit import Array, compact, compiled, frozen, inlined
from ..simd import TILE, lanes, load, not_above, smaller, store, where_less
from . import gemm
from .gemm import Centres, Scratch, at_most, exact_cost, highest_score
from .recheck import next_bit


def gains(rows: Array, weights: Array, current: Array, candidates: Array) -> Array:
    """For each candidate, the sum over rows of weight * max(0, current cost - cost there)."""
    count = len(candidates)
    layout = gemm.prepare(
        candidates, np.zeros(count), np.arange(count), float(np.sqrt(current.max()))
    )
    saved = np.zeros(count)
    _add_gains(frozen(rows), compact(weights), frozen(current), *layout, saved)
    return saved


def margins(rows: Array, centres: Array) -> tuple[Array, Array]:
    """Each row's nearest centre, and how much more its second nearest costs."""
    labels, two = two_nearest(rows, centres, np.zeros(len(centres)))
    return labels[0], two[:, 1] - two[:, 0]


def two_nearest(rows: Array, centres: Array, bias: Array) -> tuple[Array, Array]:
    """By squared distance plus `bias`: the labels, (2, n), and those costs, (n, 2)."""
    labels, two = np.zeros((2, len(rows)), np.int32), np.full((len(rows), 2), np.inf)
    _two_nearest(frozen(rows), *gemm.prepare(centres, bias, np.arange(len(bias))), labels, two)
    return labels, two


@inlined
def _within(scratch: Scratch, c: int, limits: Array, count: int) -> np.uint64:
    """A bit for each of the tile's rows whose score at centre c is within its limit."""
    bits = not_above(load(scratch.scores, c * TILE, TILE), load(limits, 0, TILE))
    return bits & (~np.uint64(0) >> np.uint64(64 - count))


@compiled
def _add_gains(
    rows: Array, weights: Array, current: Array, centres: Centres, scratch: Scratch, saved: Array
) -> None:
    picked, limits = np.empty(TILE, np.int64), np.zeros(TILE, np.float32)
    for first in range(0, len(rows), TILE):
        count = gemm.fill_next(rows, first, picked, centres, scratch)
        gemm.multiply(centres.factors, centres.norms, len(centres.order), scratch)
        for lane in range(count):
            scaled = current[first + lane] * centres.scale * centres.scale
            limits[lane] = highest_score(scaled, scratch.found[gemm.NORM, lane], rows.shape[1])
        for c in range(len(saved)):
            nearer, total = _within(scratch, c, limits, count), saved[c]
            while nearer:
                bit, nearer = next_bit(nearer)
                i = picked[bit]
                gain = max(current[i] - exact_cost(rows, i, centres, c), 0.0)
                total += weights[min(i, len(weights) - 1)] * gain
            saved[c] = total


@compiled
def _two_nearest(
    rows: Array, centres: Centres, scratch: Scratch, labels: Array, two: Array
) -> None:
    d, found, spans = rows.shape[1], scratch.found, np.empty((3, TILE), np.float32)
    picked, limits = np.empty(TILE, np.int64), np.zeros(TILE, np.float32)
    for first in range(0, len(rows), TILE):
        count = gemm.fill_next(rows, first, picked, centres, scratch)
        gemm.multiply(centres.factors, centres.norms, len(centres.order), scratch)
        # Two centres are within this distance, so no farther one matters.
        second = at_most(
            load(found, gemm.SECOND * TILE, TILE), load(found, gemm.NORM * TILE, TILE), d
        )
        store(limits, 0, second)
        for lane in range(count):
            limits[lane] = highest_score(np.float64(limits[lane]) ** 2, found[gemm.NORM, lane], d)
        # Nearly always just two are: the first and the last within the limit, found with no branch.
        limit, low, high, within = (
            load(limits, 0, TILE),
            lanes(len(centres.order)),
            lanes(0),
            lanes(0),
        )
        for c in range(len(centres.order)):
            score = load(scratch.scores, c * TILE, TILE)
            low = where_less(limit, score, low, smaller(low, lanes(c)))
            high = where_less(limit, score, high, lanes(c))
            within = where_less(limit, score, within, within + lanes(1))
        store(spans, 0, low)
        store(spans, TILE, high)
        store(spans, 2 * TILE, within)
        for lane in range(count):
            i, a, b = first + lane, int(spans[0, lane]), int(spans[1, lane])
            for c in range(a, b + 1, b - a if spans[2, lane] == 2 else 1):
                if not scratch.scores[c, lane] > limits[lane]:
                    cost = exact_cost(rows, i, centres, c)
                    other = c if cost < two[i, 1] else labels[1, i]
                    labels[1, i] = labels[0, i] if cost < two[i, 0] else other
                    labels[0, i] = c if cost < two[i, 0] else labels[0, i]
                    two[i, 1] = min(max(cost, two[i, 0]), two[i, 1])
                    two[i, 0] = min(cost, two[i, 0])
