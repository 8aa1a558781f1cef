"""How clusters are numbered. An order holds, for every new id, the cluster that gets it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from ..distances.family import Family, Step
from ..distances.passes import step_labels
from ..rows import Array, Block, Rows
from .lloyd import Run


def by_size(counts: Array) -> Array:
    return np.argsort(-counts, kind="stable")


def continuing(origin: Array) -> Array:
    """Give each cluster the id that it had (-1 for none) if that still fits, else a free one."""
    order = np.full(len(origin), -1)
    keeps = (origin >= 0) & (origin < len(origin))
    order[origin[keeps]] = np.flatnonzero(keeps)
    order[order < 0] = np.flatnonzero(~keeps)
    return order


@dataclass(frozen=True)
class Overlaps:
    """The filled cells of the table of rows by their old cluster and their new one."""

    cells: Array  # old * 2^32 + new
    counts: Array
    weights: Array

    @staticmethod
    def of(rows: Rows, family: Family, old: Array, new: Step) -> Overlaps:
        return rows.aggregate(_overlaps, (family, old, new))

    @property
    def pairs(self) -> tuple[Array, Array]:
        return np.divmod(self.cells, 1 << 32)

    def __add__(self, other: Overlaps) -> Overlaps:
        return _summed(*map(np.append, vars(self).values(), vars(other).values()))

    def origins(self, prior: Array) -> Array:
        """The old cluster that each new one continues, or -1, so that most weight keeps its id.

        Between equally good answers, and for clusters that share no row, the `prior` ones stand.
        """
        (old, new), k = self.pairs, len(prior)
        known, width = np.flatnonzero(prior >= 0), max(old.max(), prior.max()) + 1
        # A column of its own lets each new cluster go unmatched. Zero would mean no edge.
        worth = [self.weights / self.weights.sum(), np.full(len(known), 1e-9), np.full(k, 1e-12)]
        lines = np.concatenate([new, known, np.arange(k)])
        columns = np.concatenate([old, prior[known], width + np.arange(k)])
        graph = csr_array((np.concatenate(worth), (lines, columns)), (k, width + k))
        graph.data = 2 - graph.data
        graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
        found = min_weight_full_bipartite_matching(graph)[1]
        return np.where(found < width, found, -1)


def _summed(cells: Array, counts: Array | None, weights: Array) -> Overlaps:
    cells, which = np.unique(cells, return_inverse=True)
    return Overlaps(cells, np.bincount(which, counts).astype(np.int64), np.bincount(which, weights))


def _overlaps(block: Block, shared: tuple[Family, Array, Step]) -> Overlaps:
    family, old, new = shared
    after = step_labels(family, block, new).astype(np.int64)
    return _summed(
        (family.assign(block, old, {}).astype(np.int64) << 32) + after, None, block.weights
    )


def following(rows: Rows, family: Family, old: Array, run: Run) -> Run:
    """The run with each cluster's origin among the `old` centres decided by the rows."""
    overlaps = Overlaps.of(rows, family, old, run.step)
    return replace(run, origin=overlaps.origins(np.where(run.origin < len(old), run.origin, -1)))
