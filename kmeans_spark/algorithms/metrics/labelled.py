"""Judge labelled rows by Euclidean geometry: the passes behind each measure."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...distances import Euclidean
from ...distances.euclidean import offset_tally
from ...distances.family import Tally
from ...errors import InputError
from ...memory import MemoryRows
from ...rows import Array, Block, Matrix, Rows, dense, stack
from ..repeats import repeated
from ..sampling import capacity, collect, priority_sample
from .silhouette import pairwise_silhouette, squared_silhouettes
from .variance import Partition, Undefined

# From a block to its points and their int32 labels. It must pickle.
Reader = Callable[[Block], tuple[Block, Array]]

_EUCLIDEAN = Euclidean()
_MEAN_VALUES = 1 << 26


@dataclass(frozen=True)
class Labelled:
    """Rows in clusters 0 to k - 1. `anchors` has a point in or near each, and none is empty."""

    rows: Rows
    read: Reader
    anchors: Array

    @staticmethod
    def of(block: Block, labels: Array) -> Labelled:
        """Rows on the driver, with any labels."""
        _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
        rows = MemoryRows.split(Block.of(block.rows, block.weights))
        return Labelled(
            rows, partial(_by_position, labels.astype(np.int32)), dense(block.rows[first])
        )

    @staticmethod
    def by_codes(rows: Rows, read: Reader) -> Labelled:
        """Rows anywhere, from a reader whose labels are any numbers."""
        codes, members = rows.aggregate(_members, read, _distinct)
        if not len(codes):
            raise InputError(
                f"There are more than {_most(members.shape[1]):,} different predictions, the most"
                " that can be evaluated at this width. Is that the right column?"
            )
        return Labelled(rows, partial(_by_code, read, codes), dense(members))

    @cached_property
    def partition(self) -> Partition:
        """Two passes: one finds the means, and one measures about them, so nothing cancels."""
        found = self.about(self.anchors)
        return self.about(found.means)

    def about(self, centres: Array) -> Partition:
        return Partition.of(self.rows.aggregate(_tally, (self.read, centres)), centres)

    @cached_property
    def _sums(self) -> Array:
        return self.rows.aggregate(_row_scores, (self.read, self.partition))

    def silhouette(self) -> float:
        """The mean silhouette by squared distances, as MLlib defines it. It is linear in rows."""
        self.partition.require_several("The silhouette")
        return float(self._sums[0].sum() / self.partition.weights.sum())

    def davies_bouldin(self) -> float:
        """The mean over clusters of the worst ratio of two radii to the gap between their means."""
        self.partition.require_several("Davies-Bouldin")
        means, radii = self.partition.means, self._sums[1] / self.partition.weights
        worst = np.empty(len(means))
        for part, table in _EUCLIDEAN.tables(Block.of(means), means):
            table[np.arange(len(table)), np.arange(len(means))[part]] = 0
            gaps = np.where(table > 0, np.sqrt(table), np.inf)  # as scikit-learn skips equal means
            worst[part] = ((radii[part, None] + radii) / gaps).max(axis=1)
        return float(worst.mean())

    def classical_silhouette(self, size: int, seed: int, squared: bool = False) -> float:
        """Rousseeuw's (1987), on at most `size` rows, of which small clusters get their share."""
        self.partition.require_several("The silhouette")
        weights = self.partition.weights
        shared = (self.read, 1 / weights.sum() + 1 / (len(weights) * weights), seed)
        size = capacity(self.rows, size)
        if self.rows.info.count <= size:
            drawn = collect(self.rows)
        else:
            drawn = repeated(priority_sample(self.rows, _by_cluster, shared, size, seed), size)
        block, labels = self.read(drawn)
        _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            raise Undefined("The sample holds rows of one cluster only: raise sampleSize.")
        order = np.argsort(labels, kind="stable")
        return pairwise_silhouette(block[order], labels[order], counts, squared)


def _by_position(labels: Array, block: Block) -> tuple[Block, Array]:
    return block, labels[block.keys]


def _members(block: Block, read: Reader) -> tuple[Array, Matrix]:
    block, codes = read(block)
    return _distinct((codes, block.rows))


def _distinct(*parts: tuple[Array, Matrix]) -> tuple[Array, Matrix]:
    """The different codes, in order, and a row of each; none once there are too many."""
    codes, first = np.unique(np.concatenate([codes for codes, _ in parts]), return_index=True)
    rows = stack([rows for _, rows in parts])
    if len(codes) > _most(rows.shape[1]) or not all(len(part) for part, _ in parts):
        return codes[:0], rows[:0]
    return codes, rows[first]


def _most(width: int) -> int:
    return min(100_000, _MEAN_VALUES // width)


def _by_code(read: Reader, codes: Array, block: Block) -> tuple[Block, Array]:
    block, found = read(block)
    return block, np.searchsorted(codes, found).astype(np.int32)


def _tally(block: Block, shared: tuple[Reader, Array]) -> Tally:
    read, centres = shared
    block, labels = read(block)
    return offset_tally(block, centres, labels)


def _by_cluster(block: Block, shared: tuple[Reader, Array, int]) -> Array:
    read, importance, seed = shared
    return block.uniform(seed) / (block.weights * importance[read(block)[1]])


def _row_scores(block: Block, shared: tuple[Reader, Partition]) -> Array:
    read, clusters = shared
    return squared_silhouettes(*read(block), clusters)
