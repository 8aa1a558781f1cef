"""Passes that look inside each cluster: its size, its closest rows, and a row drawn from it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..distances import Distance
from ..distances.family import Family, Step
from ..distances.passes import step_labels
from ..kernels.hashing import row_hashes
from ..rows import Array, Block, Rows, State, is_sparse, slices
from .lloyd import Run
from .numbering import by_size, continuing
from .repeats import Totals, totals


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


# Gives each row's cluster. It must pickle, and may use the state only to be faster.
Router = Callable[[Block, State], Array]
_PIECE_BYTES = 1 << 20  # three kernels read each piece, so it should stay in the cache


@dataclass(frozen=True)
class Nearest:
    """The router of a flat clustering."""

    distance: Distance
    centres: Array

    def __call__(self, block: Block, state: State) -> Array:
        return self.distance.assign(block, self.centres, state)


@dataclass(frozen=True)
class Parents:
    """Some of a router's clusters."""

    route: Router
    ids: Array

    def __getitem__(self, which: Array) -> Parents:
        return Parents(self.route, self.ids[which])

    def places(self, block: Block, state: State) -> Array:
        """Each row's position in `ids`, or -1."""
        lookup = np.full(self.ids.max() + 2, -1, np.int32)
        lookup[self.ids] = np.arange(len(self.ids))
        return lookup.take(self.route(block, state), mode="clip")

    def pieces(self, block: Block, state: State) -> Iterator[tuple[Array, Block, Array]]:
        """The rows of these clusters, in pieces: their positions, themselves, and their places."""
        places = self.places(block, state)
        size = max(_PIECE_BYTES * len(block) // block.nbytes, 32 * len(self.ids))
        size = len(block) if is_sparse(block.rows) else size
        members = np.flatnonzero(places >= 0)
        for part in slices(len(members), size):
            at = members[part]
            piece = block[part if len(members) == len(block) else at]
            yield at, piece, places[at]


def draw_each(
    rows: Rows, distance: Distance, parents: Parents, anchors: Array, seed: Any
) -> tuple[Array, Array]:
    """A row of each parent as a centre, drawn by weight times cost at that parent's anchor.

    Also a mask of the parents that have a row of any cost; the others get their anchor back.
    """
    shared = (distance, parents, anchors, seed, totals(rows))
    times, drawn = rows.aggregate(_race_each, shared, _earlier)
    return drawn, np.isfinite(times)


def _race_each(
    block: Block, shared: tuple[Distance, Parents, Array, Any, Totals]
) -> tuple[Array, Array]:
    distance, parents, anchors, seed, heavy = shared
    block = heavy.weighted(block)
    best, winners = np.full(len(anchors), np.inf), np.full(len(anchors), -1)
    with block.state(0) as state, np.errstate(divide="ignore", over="ignore"):
        for at, piece, places in parents.pieces(block, state):
            rates = piece.weights * np.maximum(distance.costs(piece, anchors, places), 0)
            times = -np.log(piece.uniform(seed)) / np.abs(rates)
            np.minimum.at(best, places, times)
            won = (times == best[places]) & np.isfinite(times)
            winners[places[won]] = at[won]
    drawn, found = anchors.copy(), winners >= 0
    if found.any():
        drawn[found] = distance.as_centres(block.rows[winners[found]])
    return best, drawn


def _earlier(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
    return np.minimum(left[0], right[0]), np.where((right[0] < left[0])[:, None], right[1], left[1])
