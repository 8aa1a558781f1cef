"""Training where the rows are, for those that the driver cannot hold.

Each batch is one pass, and moves the centres to the running means of their rows, as in mini-batch
k-means (Sculley 2010). Between epochs, the centres that would be missed least go to split the
costliest clusters (Bessa et al. 2026). Tasks return whole numbers, which add up to the same bits
under any partitioning, and only for the clusters that they touched.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...distances.index import Index
from ...kernels.euclidean.codes import Codes, Frame, add_offsets, listed_costs
from ...rows import Array, Block, Rows, slices
from .sample import Draw
from .search import weakest

BATCHES = 4  # in an epoch. Each sends all the centres, so they are few.
_MEMORY = 0.5 / BATCHES  # of a cluster's weight stays behind its mean when an epoch begins
_LISTED = 4  # centres that a row measures
# Whole numbers: what a cluster's expected weight counts as, and the radius of an average cluster.
_SHARES, _STEPS = 2.0**20, 2.0**6
_MOST_OFFSET = 2.0**30  # A cluster whose offsets may add up to more could overflow, and stays.
_WEAK = 0.4  # of the median loss: a centre that would be missed less is moved
_NUDGE = 0.1  # of the last move: how far apart the halves of a split cluster start
_AT_ONCE = 4096  # centres that are updated
WEIGHT, COST, LOSS, REACH = range(4)


def epoch_sizes(held: int, most: int) -> list[int]:
    """The rows in each epoch: doubling from the driver's sample up to the `most`, twice."""
    sizes = [most, most]
    while sizes[0] > 4 * held:
        sizes.insert(0, sizes[0] // 2)
    return sizes


class Touched:
    """Totals of some clusters. Parts are added up only now and then, since that copies them all."""

    def __init__(self, parts: list[tuple[Array, Array, Array]]) -> None:
        self.parts = parts  # each has ids, int64 WEIGHT, COST, LOSS and REACH, and int32 offsets

    def __add__(self, other: Touched) -> Touched:
        both = Touched(self.parts + other.parts)
        waiting = sum(len(part[0]) for part in both.parts[1:])
        return Touched([both.total()]) if waiting > len(both.parts[0][0]) else both

    def total(self) -> tuple[Array, Array, Array]:
        if len(self.parts) == 1:
            return self.parts[0]
        ids = np.unique(np.concatenate([part[0] for part in self.parts]))
        facts, offsets = (np.zeros((len(ids), x.shape[1]), x.dtype) for x in self.parts[0][1:])
        for some, *own in self.parts:
            for part in slices(len(some), _AT_ONCE):
                at = np.searchsorted(ids, some[part])
                facts[at] += own[0][part]
                offsets[at] += own[1][part]
        return ids, facts, offsets

    def __reduce__(self) -> tuple[Any, ...]:
        return Touched, ([self.total()],)


@dataclass(frozen=True)
class _Batch:
    draw: Draw
    number: int
    frame: Frame
    index: Index
    centres: Array  # (k, d padded) float32
    expected: Array  # (k,) the clusters' weights
    radius: float


def _gather(block: Block, batch: _Batch) -> Touched:
    picked, weights = batch.draw.part(block, batch.number, BATCHES)
    codes = batch.frame.encode(block.rows, picked)
    lists = batch.index.search(codes, _LISTED) if len(picked) else np.empty((0, _LISTED), np.int32)
    costs = listed_costs(codes, lists, batch.centres) / batch.radius**2
    labels = lists[np.arange(len(lists)), costs.argmin(axis=1)]
    best, second = np.minimum(np.sort(costs)[:, :2], _SHARES).astype(np.float64).T
    shares = np.rint(np.minimum(weights / batch.expected[labels], 2.0**10) * _SHARES)
    reach = np.minimum(shares * _STEPS * np.sqrt(costs.min(axis=1)), _MOST_OFFSET)
    ids, places = np.unique(labels, return_inverse=True)
    facts = np.zeros((len(ids), 4), np.int64)
    each = np.column_stack([shares, shares * best, shares * (second - best), reach])
    np.add.at(facts, places, np.rint(each).astype(np.int64))
    offsets = np.zeros((len(ids), batch.centres.shape[1]), np.int32)
    factors = np.where(reach < _MOST_OFFSET, shares * _STEPS / batch.radius, 0)
    add_offsets(codes, factors.astype(np.float32), labels, batch.centres, places, offsets)
    return Touched([(ids, facts, offsets)])


@dataclass
class Running:
    """Means that follow the batches. The fields are all that a checkpoint needs."""

    means: Array  # (k, d padded) float32, in the frame
    expected: Array  # (k,) each cluster's weight in the last epoch
    seen: Array  # (k, 3) its WEIGHT, COST and LOSS so far in this one
    radius: float  # of an average cluster

    def update(
        self, rows: Rows, draw: Draw, number: int, frame: Frame, centres: Array, index: Index
    ) -> Array:
        """Take in one batch, whose rows go to the nearest of `centres`; return how means moved."""
        batch = _Batch(draw, number, frame, index, centres, self.expected, self.radius)
        ids, facts, offsets = rows.aggregate(_gather, batch).total()
        scale = self.expected[ids] / _SHARES
        self.seen[ids] += facts[:, :REACH] * scale[:, None] * [1, *[self.radius**2] * 2]
        scale *= facts[:, REACH] < _MOST_OFFSET
        scale /= _MEMORY * self.expected[ids] + self.seen[ids, WEIGHT]
        moves = np.zeros_like(self.means)
        for part in slices(len(ids), _AT_ONCE):
            some = ids[part]
            pull = offsets[part] * (self.radius / _STEPS)
            pull += facts[part, WEIGHT, None] * (centres[some] - self.means[some])
            moves[some] = pull * scale[part, None]
        self.means += moves
        return moves

    def end_epoch(self, moves: Array, index: Index) -> None:
        """Relocate weak centres, given the last `moves`, which point along the clusters' spread."""
        weights, costs, losses = self.seen.T
        self.expected = np.maximum(weights, _MEMORY * self.expected)
        self.seen = np.zeros_like(self.seen)
        k, near = len(costs), index.search(Codes.of(self.means), 2)
        heirs = np.where(near[:, 0] == np.arange(k), near[:, 1], near[:, 0])
        weak = losses < _WEAK * np.median(losses)
        weak = np.flatnonzero(weak & weakest(losses, heirs, int(weak.sum())))
        costs[weak] = 0
        wide = np.argsort(-costs, kind="stable")[: len(weak)]
        self.means[weak] = self.means[wide] + _NUDGE * moves[wide]
        self.means[wide] -= _NUDGE * moves[wide]
        self.expected[weak] = self.expected[wide] = self.expected[wide] / 2
