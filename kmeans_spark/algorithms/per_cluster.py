"""Who is in each cluster once the loop has ended: the counts, and the closest rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..distances.family import Family, Step
from ..distances.passes import step_labels
from ..kernels.hashing import row_hashes
from ..rows import Array, Block, Rows
from .lloyd import Run
from .numbering import by_size, continuing


def numbered(rows: Rows, family: Family, run: Run, keep_ids: bool) -> Run:
    """The run with its final ids, and with counts of all rows as `transform` will label them.

    A tie goes to the lowest id, so where ties are common, renumbering changes the counts.
    """
    counts = None if keep_ids else rows.aggregate(_counts, (family, run.step))
    order = continuing(run.origin) if counts is None else by_size(counts)
    if counts is None or (order != np.arange(len(order))).any():
        run = run.reordered(order)
        counts = rows.aggregate(_counts, (family, run.step))
    return replace(run, tally=replace(run.tally, counts=counts))


def _counts(block: Block, shared: tuple[Family, Step]) -> Array:
    family, step = shared
    return np.bincount(step_labels(family, block, step), minlength=len(step.centres))


@dataclass(frozen=True)
class Closest:
    """Some rows of each cluster, in order of cluster and then of cost."""

    block: Block
    labels: Array
    costs: Array


def closest(rows: Rows, place: Callable[[Block], tuple[Array, Array]], k: int, n: int) -> Closest:
    """Each cluster's n cheapest distinct rows, where `place` gives labels and costs."""
    row_bytes = rows.info.nbytes // rows.info.count
    return rows.aggregate(_closest, (place, n), partial(_merged, n=n), k * n * row_bytes)


def _closest(block: Block, shared: tuple[Callable[[Block], tuple[Array, Array]], int]) -> Closest:
    place, n = shared
    return _cheapest(block, *place(block), n)


def _merged(left: Closest, right: Closest, n: int) -> Closest:
    labels, costs = np.append(left.labels, right.labels), np.append(left.costs, right.costs)
    return _cheapest(Block.join([left.block, right.block]), labels, costs, n)


def _cheapest(block: Block, labels: Array, costs: Array, n: int) -> Closest:
    # Equal rows have equal hashes, so a cluster's cheapest in each of n classes of hashes are n
    # distinct rows. The costliest of those bounds the answer, and spares most of the sorting.
    hashes = row_hashes(block.rows)
    cheapest = np.full((labels.max() + 1) * n, np.inf)
    np.minimum.at(cheapest, labels.astype(np.int64) * n + (hashes % n).astype(np.int64), costs)
    order = np.flatnonzero(costs <= cheapest.reshape(-1, n).max(axis=1)[labels])
    order = order[np.lexsort((hashes[order], costs[order], labels[order]))]
    order = order[np.append(True, np.diff(hashes[order]) != 0)]
    order = order[np.arange(len(order)) - np.searchsorted(labels[order], labels[order]) < n]
    return Closest(block[order], labels[order], costs[order])
