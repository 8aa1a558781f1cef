"""Rousseeuw's (1987) silhouette: from all pairs of rows, or by squared distances in one pass."""

from __future__ import annotations

import numpy as np

from ...distances import Euclidean
from ...rows import Array, Block, Matrix, dense, is_sparse
from .variance import Partition

_EUCLIDEAN = Euclidean()
_PAIRS = 1 << 20  # distances held at once


def _silhouettes(own: Array, others: Array, company: Array, alone: Array) -> Array:
    """From the summed distance to the own cluster's `company`, and the mean one to the next."""
    alone = alone | (company <= 0)
    inner = own / np.where(alone, 1, company)
    larger = np.maximum(inner, others)
    return np.where(alone, 0, (others - inner) / np.where(larger > 0, larger, 1))


def squared_silhouettes(block: Block, labels: Array, clusters: Partition) -> Array:
    """(2, k): by cluster, the weighted sums of silhouettes and of distances to the mean."""
    # The mean squared distance to a cluster's rows is that to its mean, plus its spread.
    means, spreads = clusters.means, clusters.squares / clusters.weights
    rivals = np.empty(len(block), np.int32)
    for part, table in _EUCLIDEAN.tables(block, means):
        table += spreads
        table[np.arange(len(table)), labels[part]] = np.inf
        rivals[part] = table.argmin(axis=1)
    own, weight = _EUCLIDEAN.costs(block, means, labels), clusters.weights[labels]
    scores = _silhouettes(
        (own + spreads[labels]) * weight,
        _EUCLIDEAN.costs(block, means, rivals) + spreads[rivals],
        weight - block.weights,
        clusters.counts[labels] == 1,
    )
    return np.array(
        [np.bincount(labels, block.weights * x, clusters.k) for x in (scores, np.sqrt(own))]
    )


def pairwise_silhouette(block: Block, labels: Array, counts: Array, squared: bool) -> float:
    """The mean silhouette of rows that are sorted by label."""
    rows: Matrix = block.rows if is_sparse(block.rows) else dense(block.rows)
    if not is_sparse(rows):
        rows = rows - rows.mean(axis=0)
    norms, weights, across = (rows * rows).sum(axis=1), block.weights, rows.T * -2
    totals, edges = np.bincount(labels, weights), np.cumsum(counts) - counts
    scores = np.empty(len(block))
    for part in np.array_split(np.arange(len(block)), -(-(len(block) ** 2) // _PAIRS)):
        table, lines, own = dense(rows[part] @ across), np.arange(len(part)), labels[part]
        table += norms
        table += norms[part, None]
        table[table < 1e-15 * norms[part, None]] = 0  # rounding, which a root would magnify
        table[lines, part] = 0
        sums = np.add.reduceat((table if squared else np.sqrt(table)) * weights, edges, axis=1)
        inner = sums[lines, own]
        sums[lines, own] = np.inf
        company, alone = totals[own] - weights[part], counts[own] == 1
        scores[part] = _silhouettes(inner, (sums / totals).min(axis=1), company, alone)
    return float(weights @ scores / weights.sum())
