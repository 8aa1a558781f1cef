"""An inverted file over centres: a row scans only those in the few cells nearest to it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..kernels.euclidean.codes import Codes, Frame, average, group
from ..kernels.euclidean.shortlist import MAX_WIDTH, MOST_LANES, Panels, arrange, shortlists
from ..rows import Array, Block, dense, is_sparse, slices
from .base import Distance
from .cosine import Cosine
from .euclidean import Euclidean
from .ranking import n_nearest

# Rows searched at once: few, so that their scores stay in the cache, but some for each cell.
_LEAST_CHUNK, _VISITORS = 2048, 48
_LEAST_CELL = 48  # centres in an average cell. Smaller ones would be mostly padding.
_ROUNDS = 3  # of Lloyd's iteration, to make the cells
_TRIAL_ROWS = 512  # on which a number of probes is chosen
_MOST_PROBED = 0.7  # Past this share of the cells, it is quicker to scan all.
_FRAME_POINTS = 256
_SPARE = 3  # centres that are measured exactly, beyond those that are asked for


def cell_count(k: int) -> int:
    """At most 3 sqrt(k), so that building the index is not quadratic in k."""
    return max(1, min(k // _LEAST_CELL, int(3 * k**0.5)))


def widest_indexed(distance: Distance) -> int:
    """The most values in a row that an index can take: none, for most distances."""
    return MAX_WIDTH if type(distance) in (Euclidean, Cosine) else 0


@dataclass(frozen=True)
class Index:
    guide: Panels  # the cells' means
    panels: Panels  # the centres
    cells: Array  # (k,) each centre's
    probes: int | None = None  # cells that a row scans, unless it is all

    @staticmethod
    def of(
        centres: Codes, seed: int = 0, slopes: Array | None = None, offsets: Array | None = None
    ) -> Index:
        """Centres rank by slope * squared distance + offset, where those are given."""
        k = len(centres.steps)
        count = cell_count(k)
        means = centres.at(np.random.default_rng(seed).choice(k, count, replace=False)).decoded()
        for _ in range(_ROUNDS):
            cells = _searched(centres, [(_one_cell(means), 1)], _LEAST_CHUNK)[:, 0].copy()
            average(centres, np.ones(k), *group(cells, count), means, np.empty((count, 3)))
        used, cells = np.unique(cells, return_inverse=True)
        slopes = np.ones(k) if slopes is None else slopes
        offsets = np.zeros(k) if offsets is None else offsets
        cells = cells.astype(np.int32)
        panels = arrange(centres, cells, len(used), slopes, offsets)
        return Index(_one_cell(means[used]), panels, cells)

    @property
    def count(self) -> int:
        """Of cells."""
        return len(self.panels.starts) - 1

    def probing(self, probes: int) -> Index:
        return replace(self, probes=probes if probes < min(self.count, MOST_LANES) else None)

    def tuned(self, codes: Codes, recall: float, most: int) -> Index:
        """Probing the fewest cells that hold that share of the best two centres of these rows.

        On average, though, a row scans no more than `most` centres.
        """
        trial = codes.at(np.linspace(0, len(codes.steps) - 1, _TRIAL_ROWS).astype(np.int64))
        limit = int(np.clip(most * self.count // len(self.cells), 1, self.count))
        wanted = self.cells[replace(self, probes=None).search(trial, 2)]
        met = shortlists(trial, [(self.guide, limit)])[:, None] == wanted[..., None]
        needed = np.where(met.any(axis=2), met.argmax(axis=2) + 1, limit)
        probes = int(np.quantile(needed, recall, method="higher"))
        return self.probing(probes if probes <= _MOST_PROBED * self.count else self.count)

    @property
    def chunk(self) -> int:
        return max(_LEAST_CHUNK, _VISITORS * self.count // (self.probes or self.count))

    def search(self, codes: Codes, length: int) -> Array:
        """(n, length) int32: about the best centres of each row, in order, and then -1."""
        if self.probes is None:
            whole = self.panels._replace(starts=self.panels.starts[[0, -1]])
            return _searched(codes, [(whole, length)], self.chunk)
        return _searched(codes, [(self.guide, self.probes), (self.panels, length)], self.chunk)


def _one_cell(centres: Array) -> Panels:
    k = len(centres)
    return arrange(Codes.of(centres), np.zeros(k, np.int32), 1, np.ones(k), np.zeros(k))


def _searched(codes: Codes, levels: list[tuple[Panels, int]], chunk: int) -> Array:
    parts = slices(len(codes.steps), chunk)
    return np.concatenate([shortlists(codes.at(part), levels) for part in parts])


@dataclass(frozen=True)
class Prober:
    """Finds a fitted model's nearest centres among some of its cells."""

    centres: Array
    frame: Frame
    index: Index

    @staticmethod
    def of(centres: Array) -> Prober:
        frame = Frame.around(centres[:: -(-len(centres) // _FRAME_POINTS)])
        return Prober(centres, frame, Index.of(frame.encode(centres)))

    def n_nearest(
        self, distance: Distance, block: Block, n: int, probes: int
    ) -> tuple[Array, Array]:
        """As `ranking.n_nearest`, and with exact costs, but a nearer centre may be missed."""
        n, index = min(n, len(self.centres)), self.index.probing(probes)
        if index.probes is None:
            return n_nearest(distance, block, self.centres, n)
        labels, costs = np.empty((len(block), n), np.int32), np.empty((len(block), n))
        for part in slices(len(block), index.chunk):
            rows = dense(block.rows[part]) if is_sparse(block.rows) else block.rows[part]
            lists = index.search(self.frame.encode(rows), n + _SPARE)
            used, places = np.unique(lists, return_inverse=True)
            some, columns = self.centres[used], places.reshape(lists.shape).T.astype(np.int32)
            exact = np.column_stack([distance.costs(Block.of(rows), some, c) for c in columns])
            exact[lists < 0] = np.inf
            best = np.lexsort((lists, exact))[:, :n]
            labels[part], costs[part] = (np.take_along_axis(x, best, 1) for x in (lists, exact))
        if len(short := np.flatnonzero(labels[:, -1] < 0)):  # Their cells hold too few centres.
            labels[short], costs[short] = n_nearest(distance, block[short], self.centres, n)
        return labels, costs
