"""Each row's few nearest centres, in order."""

from __future__ import annotations

import numpy as np

from ..rows import Array, Block, slices
from .base import Distance

_CELLS = 1 << 22  # values of rows copied at once
_TABLE_ERROR = 1e-11  # as a share of a row's typical cost


def n_nearest(distance: Distance, block: Block, centres: Array, n: int) -> tuple[Array, Array]:
    """(rows, n) labels and costs, cheapest first and the lowest label on a tie.

    The table only makes a shortlist, since a matrix product cancels; `costs` then decides.
    """
    n = min(n, len(centres))
    labels, costs = np.empty((len(block), n), np.int32), np.empty((len(block), n))
    size = _CELLS * len(block) // max(1, block.nbytes // 8)
    for part, table in distance.tables(block, centres):
        last = np.partition(table, n - 1, axis=1)[:, n - 1] if n > 1 else table.min(axis=1)
        limit = last + _TABLE_ERROR * table.mean(axis=1)
        row, centre = np.divmod(np.flatnonzero(~(table > limit[:, None])), len(centres))
        rows, centre, exact = block.rows[part], centre.astype(np.int32), np.empty(len(row))
        for some in slices(len(row), size):
            exact[some] = distance.costs(Block.of(rows[row[some]]), centres, centre[some])
        if len(row) == n * len(table):  # No near-ties: a short sort for each row.
            order = np.argsort(exact.reshape(-1, n), axis=1, kind="stable")
            chosen = order + n * np.arange(len(table))[:, None]
        else:
            starts = np.searchsorted(row, np.arange(len(table)))
            chosen = np.lexsort((exact, row))[starts[:, None] + np.arange(n)]
        labels[part], costs[part] = centre[chosen], exact[chosen]
    return labels, costs


def nearest_others(distance: Distance, centres: Array) -> tuple[Array, Array]:
    """For each of two or more centres, the nearest other, and the distance to it."""
    labels, costs = n_nearest(distance, Block.of(centres), centres, 2)
    each = np.arange(len(centres))
    other = (labels[:, 0] == each).astype(int)  # An equal centre may rank before itself.
    return labels[each, other], distance.distances(costs[each, other])
