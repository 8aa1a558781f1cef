"""Nearest centres, costs and sums for CSR rows, in time proportional to the stored values."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import simd
from ..jit import Array, compiled, frozen, inlined
from ..simd import STEP, load, multiply_add, prefetch, splat, store

_LANES = 16


class _Csr(NamedTuple):
    data: Array
    indices: Array
    indptr: Array


class _Dense(NamedTuple):
    centres: Array  # (k, d)
    norms: Array  # (k,) squared
    support: Array  # (k,) the number of non-zeros


def _split(rows: Any, centres: Array) -> tuple[_Csr, _Dense]:
    dense = _Dense(frozen(centres), np.empty(len(centres)), np.empty(len(centres), np.int64))
    _describe(dense)
    return _Csr(frozen(rows.data), frozen(rows.indices), frozen(rows.indptr)), dense


@compiled
def _describe(dense: _Dense) -> None:
    """Fill in the norms and supports, in one reading of centres that do not fit the cache."""
    k, d = dense.centres.shape
    for c in range(k):
        squares, centre, support = splat(0.0, STEP), dense.centres[c], 0
        for j in range(0, d, STEP):
            values = simd.load_wide(centre, j, d - j)
            squares = squares + values * values
        for j in range(d):
            support += centre[j] != 0
        dense.norms[c], dense.support[c] = simd.total(squares), support


@inlined
def _cost(rows: _Csr, i: int, dense: _Dense, c: int) -> float:
    centre, first, end = dense.centres[c], rows.indptr[i], rows.indptr[i + 1]
    inside, covered, met = 0.0, 0.0, 0
    for at in range(first, end):
        value = centre[np.uint32(rows.indices[np.uint64(at)])]
        inside += (rows.data[np.uint64(at)] - value) ** 2
        covered += value * value
        met += value != 0
    if met == dense.support[c]:
        return inside
    outside = dense.norms[c] - covered
    if outside + inside < 1e-4 * dense.norms[c]:  # The subtraction cancelled: add up the rest.
        outside = 0.0
        for j in range(len(centre)):
            if first < end and rows.indices[first] == j:
                first += 1
            else:
                outside += centre[j] * centre[j]
    return inside + outside


def sparse_nearest(rows: Any, centres: Array, bias: Array) -> Array:
    """The label of least squared distance plus bias: a float32 filter, then float64."""
    csr, dense = _split(rows, centres)
    factors = simd.aligned(centres.shape[1], simd.round_up(len(centres), _LANES))
    labels = np.empty(rows.shape[0], np.int32)
    unit = 2.0 ** np.ceil(np.log2(max(np.sqrt(dense.norms.max()), 1e-140)))
    _label(csr, dense, bias, unit, factors, simd.aligned(1, factors.shape[1])[0], labels)
    return labels


@compiled
def _label(
    rows: _Csr, dense: _Dense, bias: Array, unit: float, factors: Array, dots: Array, labels: Array
) -> None:
    k, stride = len(bias), factors.shape[1]
    shrink = 1 / unit
    for j in range(len(factors)):
        for c in range(k):
            factors[j, c] = dense.centres[c, j] * shrink
    last = len(rows.indices) - 1
    for i in range(len(labels)):
        first, end = rows.indptr[i], rows.indptr[i + 1]
        dots[:] = 0
        norm = 0.0
        for at in range(first, end):
            value = np.float64(rows.data[at])
            norm += value * value
            factor, line = splat(np.float32(value * shrink), _LANES), rows.indices[at] * stride
            ahead = rows.indices[min(at + 12, last)] * stride
            for c in range(0, stride, _LANES):
                prefetch(factors, ahead + c)
                column = load(factors, line + c, _LANES)
                store(dots, c, multiply_add(factor, column, load(dots, c, _LANES)))
        # Each score is within g (|x|^2 + |c|^2) of the cost less |x|^2, unless it overflowed.
        g, area = (end - first + 8) * 2.0**-23, unit * unit
        floor = g * norm + 2.0**-60 * area if norm < 2.0**100 * area else np.inf
        limit, rivals = np.inf, 0
        for c in range(k):
            offset = dense.norms[c] + bias[c]
            limit = min(limit, offset * (1 + g) - 2 * area * dots[c] + 2 * floor)
        for c in range(k):
            if not (dense.norms[c] + bias[c]) * (1 - g) - 2 * area * dots[c] > limit:
                labels[i], rivals = c, rivals + 1
        if rivals > 1:
            best = np.inf
            for c in range(k):
                if not (dense.norms[c] + bias[c]) * (1 - g) - 2 * area * dots[c] > limit:
                    cost = _cost(rows, i, dense, c) + bias[c]
                    if cost < best:
                        labels[i], best = c, cost


def sparse_costs(rows: Any, labels: Array, centres: Array) -> Array:
    """Each row's squared distance to its centre."""
    return add_sparse(rows, labels, centres, np.empty(0), np.empty((0, 0)))


def add_sparse(rows: Any, labels: Array, centres: Array, weights: Array, sums: Array) -> Array:
    """Add each weighted row to its cluster's `sums`, (k, d); return its squared distance."""
    # Visiting one cluster at a time keeps its centre and its sum in the cache.
    order = np.argsort(labels.astype(np.min_scalar_type(len(centres))), kind="stable")  # by radix
    return _visit(*_split(rows, centres), frozen(labels), order, frozen(weights), sums)


@compiled
def _visit(
    rows: _Csr, dense: _Dense, labels: Array, order: Array, weights: Array, sums: Array
) -> Array:
    costs = np.empty(len(labels))
    for place, i in enumerate(order):
        ahead = order[min(place + 2, len(order) - 1)]
        for at in range(rows.indptr[ahead], rows.indptr[ahead + 1], 8):
            prefetch(rows.data, at)
            prefetch(rows.indices, at)
        costs[i] = _cost(rows, i, dense, labels[i])
        if len(sums):
            line, weight = sums[labels[i]], weights[i]
            for at in range(rows.indptr[i], rows.indptr[i + 1]):
                line[np.uint32(rows.indices[np.uint64(at)])] += weight * rows.data[np.uint64(at)]
    return costs
