"""Label one tile of rows: a filter decides most of them, and float64 decides the near-ties."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers

from ..jit import Array, inlined
from ..simd import TILE, lanes, load, not_above, smaller, store, where_less
from . import gemm
from .gemm import at_least, at_most, exact_cost, highest_score
from .int8 import Int8Centres, multiply_int8

_trailing_zeros: Any = numbers.trailing_zeros
_ROUNDING = 2.0**-22  # covers storing a bound as float32
# The lines of `Search.lines`: bounds on the best two distances, and the unsure scores' limit.
_LOW, _HIGH, _NEXT, _LIMIT = range(4)


class Bounds(NamedTuple):
    """For each row: its centre (-1 if unknown), and distances to it and to the next nearest."""

    labels: Array  # (n,) int32
    upper: Array  # (n,) float32
    lower: Array  # (n,) float32


class Search(NamedTuple):
    """What one search of a block reads and writes, besides the rows."""

    centres: gemm.Centres
    int8: Int8Centres
    position: Array  # (k,) each centre's place in the scan
    bounds: Bounds
    scratch: gemm.Scratch
    lines: Array  # (4, TILE) float32 working space
    costs: Array  # (3, TILE) float64: the lowest two exact costs; a bound on unscanned centres
    rivals: Array  # (k + 1, 2) uint64: a line of scores, and the rows that it might take


@inlined
def rounded_up(distance: float) -> float:
    return distance * (1 + _ROUNDING) + 1e-37


@inlined
def rounded_down(distance: float) -> float:
    return min(distance * (1 - _ROUNDING) - 1e-37, 3e38)


@inlined
def scan(rows: Array, picked: Array, count: int, length: int, int8: bool, search: Search) -> int:
    """Compare the picked rows with the first `length` centres, and with their own.

    If that is not all centres, the rows' bounds must be current: `upper` for their own centre, and
    `lower` for those left out. Returns the number of exact distances that it took.
    """
    centres, rounded, position, (labels, upper, lower), scratch, lines, costs, _ = search
    d, found = rows.shape[1], scratch.found
    whole, unscale = length == len(centres.order), 1 / centres.scale
    gemm.fill_tile(rows, picked, count, centres, scratch)
    # With many centres, keep one score a panel: all would not stay in the cache.
    pooled = int8 and length > 20 * d
    if int8:
        multiply_int8(rounded, centres.norms, length, scratch, pooled)
    else:
        gemm.multiply(centres.factors, centres.norms, length, scratch)
    norms, best = load(found, gemm.NORM * TILE, TILE), load(found, gemm.BEST * TILE, TILE)
    if not whole:
        store(lines, _LOW * TILE, at_least(best, norms, d))
    store(lines, _HIGH * TILE, at_most(best + load(found, gemm.ERROR * TILE, TILE), norms, d))
    store(lines, _NEXT * TILE, at_least(load(found, gemm.SECOND * TILE, TILE), norms, d))
    unsure = np.uint64(0)
    for lane in range(count):
        i, label = np.uint64(picked[lane]), centres.order[np.uint32(found[gemm.PLACE, lane])]
        near, far = lines[_HIGH, lane] * unscale, lines[_NEXT, lane] * unscale
        if not whole and position[np.uint32(labels[i])] >= length:
            label, near, far = labels[i], upper[i], lines[_LOW, lane] * unscale
        unsure |= np.uint64(not near < far) << np.uint64(lane)
        costs[2, lane] = rest = np.inf if whole else lower[i]
        labels[i], upper[i], lower[i] = label, rounded_up(near), rounded_down(min(far, rest))
    return (
        _exact(rows, picked, unsure, length, gemm.PANEL if pooled else 1, search) if unsure else 0
    )


@inlined
def _exact(rows: Array, picked: Array, unsure: Any, length: int, span: int, search: Search) -> int:
    """Measure each unsure row's label, then every centre whose score could beat that.

    A line of scores stands for `span` centres.
    """
    centres, _, _, (labels, upper, lower), scratch, lines, costs, rivals = search
    d, measured, left = rows.shape[1], 0, unsure
    while left:
        lane, left = next_bit(left)
        cost = exact_cost(rows, picked[lane], centres, labels[picked[lane]])
        measured += 1
        costs[0, lane], costs[1, lane] = cost, np.inf
        first = int(scratch.found[gemm.PLACE, lane])
        for at in range(first + 1, min(first + span, length)):  # The best may be any of its line.
            cost = min(cost, exact_cost(rows, picked[lane], centres, centres.order[at]))
        if span == 1 and centres.order[first] == labels[picked[lane]]:
            scratch.scores[first, lane] = np.inf  # It is no rival to itself.
        scaled = cost * centres.scale * centres.scale
        lines[_LIMIT, lane] = highest_score(scaled, scratch.found[gemm.NORM, lane], d)
    limit, others = load(lines, _LIMIT * TILE, TILE), lanes(np.inf)
    listed = np.uint64(0)
    for line in range((length + span - 1) // span):  # Listed first: a branch here would mispredict.
        scores = load(scratch.scores, line * TILE, TILE)
        others = smaller(where_less(limit, scores, scores, others), others)
        bits = not_above(scores, limit) & unsure
        rivals[listed, 0], rivals[listed, 1] = line, bits
        listed += np.uint64(bits != 0)
    for entry in range(listed):
        first, bits = int(np.int64(rivals[entry, 0])) * span, rivals[entry, 1]
        while bits:
            lane, bits = next_bit(bits)
            i = picked[lane]
            for at in range(first, min(first + span, length)):
                c, label, least = centres.order[at], labels[i], costs[0, lane]
                measured += 1
                if c != label:
                    cost = exact_cost(rows, i, centres, c)
                    labels[i] = c if (cost < least) | ((cost == least) & (c < label)) else label
                    costs[0, lane] = min(cost, least)
                    costs[1, lane] = min(max(cost, least), costs[1, lane])
    store(lines, _NEXT * TILE, at_least(others, load(scratch.found, gemm.NORM * TILE, TILE), d))
    while unsure:
        lane, unsure = next_bit(unsure)
        far = min(np.sqrt(costs[1, lane]), lines[_NEXT, lane] / centres.scale, costs[2, lane])
        upper[picked[lane]] = rounded_up(np.sqrt(costs[0, lane]))
        lower[picked[lane]] = rounded_down(far)
    return measured


@inlined
def next_bit(bits: Any) -> tuple[Any, Any]:
    return np.uint64(_trailing_zeros(bits)), bits & (bits - np.uint64(1))
