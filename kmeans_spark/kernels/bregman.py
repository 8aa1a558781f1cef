"""Bregman divergences of dense rows: the nearest centre by one sgemm, and costs by logarithms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from . import simd
from .euclidean import gemm
from .euclidean.gemm import Centres, Scratch
from .jit import Array, compact, compiled, frozen
from .simd import STEP, TILE, lanes, larger, load, multiply_add, splat, store
from .simd_math import log_ratio

UNSURE = -1


class Planes(NamedTuple):
    """Up to a term that depends on the row alone, cost = offsets - slopes @ (row - origin)."""

    origin: Array  # (d,)
    slopes: Array  # (k, d)
    offsets: Array  # (k,)


def lowest_planes(rows: Array, planes: Planes, reach: Array) -> Array:
    """Each row's label, or UNSURE where float32 cannot tell. Rows are about `reach` from origin.

    A score's rounding error is below g (offset + |z| |slope|). That is subtracted within the
    product, with |z| as one more column, so scores are lower bounds, and a steep centre does not
    loosen them for the others.
    """
    (k, d), tiny = planes.slopes.shape, 2.0**-120
    g = (d + 8) * 2.0**-23
    # Each column is stretched so that its slopes are about 1, and everything is then shrunk.
    stretch = np.abs(planes.slopes).mean(axis=0)
    slopes = planes.slopes / np.where(stretch > 0, stretch, 1)
    offsets = planes.offsets - planes.offsets.min()
    unit, scale = max(offsets.max(), (reach * stretch).max(), 1e-300), 1 / max(reach.max(), 1e-300)
    offsets, stretch = offsets / unit, np.minimum(stretch / scale / unit, 1e300)
    steepness = g * (np.sqrt(np.einsum("ij,ij->i", slopes, slopes)) + tiny)

    layout, scratch = gemm.prepare(np.zeros((k, d + 1)), np.zeros(k), np.arange(k))
    layout.origin[:d] = planes.origin
    layout.factors[:k, :d], layout.factors[:k, d] = -slopes, -steepness
    layout.norms[:k] = offsets * (1 - g) - tiny
    errors = 2 * np.column_stack([g * offsets + tiny, steepness])
    underflow = tiny * (1 + stretch.sum()) + 2.0**-60
    return _label(frozen(rows), layout._replace(scale=scale), scratch, stretch, underflow, errors)


@compiled
def _label(
    rows: Array, layout: Centres, scratch: Scratch, stretch: Array, underflow: float, errors: Array
) -> Array:
    d, tile, found = rows.shape[1], scratch.tile, scratch.found
    picked, labels = np.empty(TILE, np.int64), np.empty(len(rows), np.int32)
    for first in range(0, len(rows), TILE):
        count = gemm.fill_next(rows, first, picked, layout, scratch)
        squares = lanes(0)
        for j in range(d):
            z = load(tile, j * TILE, TILE) * lanes(stretch[j])
            store(tile, j * TILE, z)
            squares = multiply_add(z, z, squares)
        store(found, gemm.NORM * TILE, squares)
        store(tile, d * TILE, simd.root(squares) + lanes(underflow))
        gemm.multiply(layout.factors, layout.norms, len(errors), scratch)
        for lane in range(count):
            c = np.uint32(found[gemm.PLACE, lane])
            highest = found[gemm.BEST, lane] + errors[c, 0] + errors[c, 1] * tile[d, lane]
            sure = found[gemm.NORM, lane] < gemm.FAR and highest < found[gemm.SECOND, lane]
            labels[first + lane] = np.int32(c) if sure else UNSURE
    return labels


def log_costs(
    rows: Array, labels: Array, centres: Array, floor: float, burg: bool, weights: Array | None
) -> tuple[Array, Array]:
    """Each row's cost, and with `weights` each cluster's sum of rows.

    A column costs x log(x / c) - x + c, or with `burg` x / c - log(x / c) - 1. Within the
    logarithm, x and c are at least `floor`.
    """
    exact = simd.padded(centres)
    sums = simd.aligned(0 if weights is None else len(exact), exact.shape[1], np.float64)
    given = compact(np.ones(1) if weights is None else weights)
    costs = _add_up(frozen(rows), given, frozen(labels), exact, floor, burg, sums)
    return costs, sums[:, : centres.shape[1]]


@compiled
def _add_up(
    rows: Array, weights: Array, labels: Array, exact: Array, floor: float, burg: bool, sums: Array
) -> Array:
    d, stride, least, costs = rows.shape[1], exact.shape[1], splat(floor, STEP), np.empty(len(rows))
    for i in range(len(rows)):
        weight, cost = splat(weights[min(i, len(weights) - 1)], STEP), splat(0.0, STEP)
        for j in range(0, d, STEP):
            at = labels[i] * stride + j
            x, centre = simd.load_wide(rows, i * d + j, d - j), load(exact, at, STEP)
            floored = larger(centre, least)
            log, gap = log_ratio(larger(x, least), floored), x - centre
            cost = cost + (gap / floored - log if burg else x * log - gap)
            if len(sums):
                store(sums, at, multiply_add(weight, x, load(sums, at, STEP)))
        costs[i] = max(simd.total(cost), 0.0)
    return costs
