"""Label one tile of rows: a filter settles most of them, and float64 decides the near-ties."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers

from ..jit import Array, inlined
from ..simd import TILE, load, not_above, store, where_less
from .gemm import (
    BEST,
    DOUBT,
    NORM,
    PANEL,
    PLACE,
    SECOND,
    Centres,
    Scratch,
    at_least,
    at_most,
    exact_cost,
    fill_tile,
    highest_score,
    lanes,
    multiply,
    smaller,
)
from .int8 import Coarse, multiply_coarse

_trailing_zeros: Any = numbers.trailing_zeros
_ROUNDING = 2.0**-22  # covers storing a bound as float32
# The lines of `Verdicts.lines`: bounds on the best two distances, and the doubtful scores' limit.
_LOW, _HIGH, _NEXT, _LIMIT = range(4)


class Bounds(NamedTuple):
    """For each row: its centre (-1 if unknown), and distances to it and to the next nearest."""

    labels: Array  # int32
    upper: Array  # float32
    lower: Array  # float32

    @staticmethod
    def unknown(count: int) -> Bounds:
        return Bounds(np.full(count, -1, np.int32), *np.zeros((2, count), np.float32))


class Verdicts(NamedTuple):
    """Working space for a tile's rows."""

    lines: Array  # (4, TILE) float32
    costs: Array  # (3, TILE) float64: the lowest two exact costs; a bound on unscanned centres

    @staticmethod
    def empty() -> Verdicts:
        return Verdicts(np.zeros((4, TILE), np.float32), np.zeros((3, TILE)))


@inlined
def above(distance: float) -> float:
    return distance * (1 + _ROUNDING) + 1e-37


@inlined
def below(distance: float) -> float:
    return min(distance * (1 - _ROUNDING) - 1e-37, 3e38)


@inlined
def scan(
    rows: Array,
    picked: Array,
    count: int,
    length: int,
    position: Array,
    centres: Centres,
    coarse: Coarse,
    rough: bool,
    scratch: Scratch,
    verdicts: Verdicts,
    bounds: Bounds,
) -> int:
    """Compare the picked rows with the first `length` centres, and with their own.

    If that is not all centres, the rows' bounds must be current: `upper` for their own centre, and
    `lower` for those left out. Returns the number of exact distances that it took.
    """
    labels, upper, lower = bounds
    d, found, lines = rows.shape[1], scratch.found, verdicts.lines
    whole, unscale = length == len(centres.order), 1 / centres.scale
    fill_tile(rows, picked, count, centres, scratch)
    # Many scores would not stay in the cache, and a whole panel of short rows is soon measured.
    pooled = rough and length > 20 * d
    if rough:
        multiply_coarse(coarse, centres.norms, length, scratch, pooled)
    else:
        multiply(centres.factors, centres.norms, length, scratch)
    norms, best = load(found, NORM * TILE, TILE), load(found, BEST * TILE, TILE)
    if not whole:
        store(lines, _LOW * TILE, at_least(best, norms, d))
    store(lines, _HIGH * TILE, at_most(best + load(found, DOUBT * TILE, TILE), norms, d))
    store(lines, _NEXT * TILE, at_least(load(found, SECOND * TILE, TILE), norms, d))
    doubtful = np.uint64(0)
    for lane in range(count):
        i, label = np.uint64(picked[lane]), centres.order[np.uint32(found[PLACE, lane])]
        near, far = lines[_HIGH, lane] * unscale, lines[_NEXT, lane] * unscale
        if not whole and position[np.uint32(labels[i])] >= length:
            label, near, far = labels[i], upper[i], lines[_LOW, lane] * unscale
        doubtful |= np.uint64(not near < far) << np.uint64(lane)
        verdicts.costs[2, lane] = rest = np.inf if whole else lower[i]
        labels[i], upper[i], lower[i] = label, above(near), below(min(far, rest))
    return (
        _settle(
            rows,
            picked,
            doubtful,
            length,
            PANEL if pooled else 1,
            centres,
            scratch,
            verdicts,
            bounds,
        )
        if doubtful
        else 0
    )


@inlined
def _settle(
    rows: Array,
    picked: Array,
    doubtful: np.uint64,
    length: int,
    span: int,
    centres: Centres,
    scratch: Scratch,
    verdicts: Verdicts,
    bounds: Bounds,
) -> int:
    """Measure each doubtful row's label, then every centre whose score could beat that.

    A line of scores stands for `span` centres.
    """
    labels, upper, lower = bounds
    lines, costs = verdicts
    d, measured, left = rows.shape[1], 0, doubtful
    while left:
        lane, left = next_bit(left)
        cost = exact_cost(rows, picked[lane], centres, labels[picked[lane]])
        costs[0, lane], costs[1, lane] = cost, np.inf
        first = int(scratch.found[PLACE, lane])
        for at in range(first + 1, min(first + span, length)):  # The best may be any of its line.
            cost = min(cost, exact_cost(rows, picked[lane], centres, centres.order[at]))
        scaled = cost * centres.scale * centres.scale
        lines[_LIMIT, lane] = highest_score(scaled, scratch.found[NORM, lane], d)
    limit, others = load(lines, _LIMIT * TILE, TILE), lanes(np.inf)
    for line in range((length + span - 1) // span):
        scores = load(scratch.scores, line * TILE, TILE)
        others = smaller(where_less(limit, scores, scores, others), others)
        rivals = not_above(scores, limit) & doubtful
        while rivals:
            lane, rivals = next_bit(rivals)
            for at in range(line * span, min(line * span + span, length)):
                i, c = picked[lane], centres.order[at]
                measured += 1
                if c == labels[i]:
                    continue
                cost = exact_cost(rows, i, centres, c)
                if cost < costs[0, lane] or (cost == costs[0, lane] and c < labels[i]):
                    labels[i], costs[0, lane], cost = c, cost, costs[0, lane]
                costs[1, lane] = min(costs[1, lane], cost)
    store(lines, _NEXT * TILE, at_least(others, load(scratch.found, NORM * TILE, TILE), d))
    while doubtful:
        lane, doubtful = next_bit(doubtful)
        far = min(np.sqrt(costs[1, lane]), lines[_NEXT, lane] / centres.scale, costs[2, lane])
        upper[picked[lane]], lower[picked[lane]] = above(np.sqrt(costs[0, lane])), below(far)
    return measured


@inlined
def next_bit(bits: Any) -> tuple[Any, Any]:
    return np.uint64(_trailing_zeros(bits)), bits & (bits - np.uint64(1))
