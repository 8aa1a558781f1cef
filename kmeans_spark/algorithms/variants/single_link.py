"""Single link over the centres of many small clusters, and the ways to cut its tree."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from ...distances import Distance
from ...rows import Array, Block


@dataclass(frozen=True)
class Dendrogram:
    merges: Array  # SciPy's linkage matrix
    links: Array  # for each merge, the two cells that make it

    @staticmethod
    def of(distance: Distance, centres: Array) -> Dendrogram:
        if len(centres) == 1:
            return Dendrogram(np.empty((0, 4)), np.empty((0, 2), np.int64))
        gaps = _gaps(distance, centres)
        merges = linkage(squareform(gaps, checks=False), "single")
        members, links = {i: np.array([i]) for i in range(len(centres))}, []
        for new, pair in enumerate(merges[:, :2].astype(int), len(centres)):
            left, right = members.pop(pair[0]), members.pop(pair[1])
            i, j = divmod(gaps[np.ix_(left, right)].argmin(), len(right))
            links.append((left[i], right[j]))
            members[new] = np.concatenate([left, right])
        return Dendrogram(merges, np.array(links, np.int64))

    @property
    def heights(self) -> Array:
        return self.merges[:, 2]

    def cut(self, weights: Array, k: int | None, height: float | None, least: float = 0) -> Array:
        """Each cell's group: k of them, those more than `height` apart, or by the largest gap.

        A merge always stands if either side weighs less than `least`.
        """
        count, heights = len(weights), self.heights
        open_to_cut = np.flatnonzero(self._lighter_sides(weights) >= least)
        if k is not None:
            severed = open_to_cut[max(0, len(open_to_cut) - k + 1) :]
        elif height is not None:
            severed = open_to_cut[heights[open_to_cut] > height]
        else:
            floor = heights[np.maximum(open_to_cut[:1] - 1, 0)]
            rises = np.diff(heights[open_to_cut], prepend=floor)
            real = (rises > 1e-9 * heights[open_to_cut]).any()
            severed = open_to_cut[rises.argmax() :] if real else open_to_cut[:0]
        links = np.delete(self.links, severed, axis=0)
        graph = coo_array((np.ones(len(links)), tuple(links.T)), (count, count))
        return connected_components(graph, directed=False)[1]

    def largest_minimum(self, weights: Array, k: int) -> float:
        """The largest `least` that still allows k groups."""
        sides = np.sort(self._lighter_sides(weights))
        return float(sides[1 - k]) if 1 < k <= len(weights) else 0.0

    def _lighter_sides(self, weights: Array) -> Array:
        sides = self.merges[:, :2].astype(int)
        totals = np.concatenate([weights, np.zeros(len(sides))])
        for new, pair in enumerate(sides, len(weights)):
            totals[new] = totals[pair].sum()
        return totals[sides].min(axis=1)


def _gaps(distance: Distance, centres: Array) -> Array:
    """From `costs`, which loses no digits as a table may. A divergence is made symmetric."""
    block, first = Block.of(centres), np.zeros(len(centres), np.int32)
    costs = np.empty((len(centres), len(centres)))
    for i in range(len(centres)):
        costs[i] = distance.costs(block, centres[i : i + 1], first)
    return distance.distances(np.maximum(costs + costs.T, 0) / 2)
