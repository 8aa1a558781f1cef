"""Cosine distance: spherical k-means (Dhillon and Modha 2001)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..rows import Array, Block, Matrix, Rows, State, is_sparse
from .base import Distance, table_slices
from .euclidean import Euclidean, offset_tally
from .family import Step, Tally
from .passes import all_zero, unit_rows

_CANCELLED = 1e-12  # a mean of unit rows this short has no direction


@dataclass(frozen=True)
class Cosine(Distance):
    """Between unit vectors, 1 - cos is half the squared distance, so the search is Euclidean."""

    pruning: str = "auto"

    name = "cosine"
    centred = False
    domain = "only zeros (which have no direction)"

    @property
    def _euclidean(self) -> Euclidean:
        return Euclidean(self.pruning)

    def outside(self, rows: Matrix) -> Array:
        return all_zero(rows)

    def prepare(self, rows: Matrix) -> Matrix:
        return unit_rows(rows, 2)

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        labels = self._euclidean.assign(block, centres, state)
        if centres.all():
            return labels
        # A row that shares no column with several centres is equally far from them, which is common
        # in text. The lowest must win, not the one whose length happened to round down.
        rows = block.rows
        if is_sparse(rows):
            suspects = np.flatnonzero(centres[labels, rows.indices[rows.indptr[:-1]]] == 0)
        else:
            suspects = np.flatnonzero(np.abs(self.costs(block, centres, labels) - 1) < 1e-6)
        if len(suspects):
            labels, columns = labels.copy(), np.ascontiguousarray(centres.T)
            for some in (suspects[part] for part in table_slices(len(suspects), len(centres))):
                cosines = rows[some] @ columns
                tied = cosines.max(axis=1) == 0
                labels[some[tied]] = cosines[tied].argmax(axis=1)
        return labels

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        return self._euclidean.costs(block, centres, labels) / 2

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        labels = self.assign(block, centres, state)
        tally = offset_tally(block, centres, labels)
        return replace(tally, costs=tally.costs / 2), labels

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return self.from_means(self._euclidean.refit(rows, step, tally), step.centres)

    def from_means(self, means: Array, old: Array) -> Array:
        lengths = np.sqrt(np.einsum("ij,ij->i", means, means))[:, None]
        # Where the rows cancel, every direction costs the same.
        return np.where(lengths > _CANCELLED, means / np.maximum(lengths, _CANCELLED), old)

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        """The Euclidean shift of the means before they are normalised, which magnifies moves."""
        moves = self.costs(Block.of(new), old, np.arange(len(new), dtype=np.int32))
        along = 1 - tally.costs / tally.weights
        lengths = np.minimum(np.abs(along) + moves, 1)  # of the means, roughly
        variance = float(tally.costs @ np.maximum(1 + along, 1))
        moved = 2 * float(tally.weights @ (lengths**2 * moves))
        return moved * new.shape[1] / variance if variance > 0 else 0.0

    def table(self, rows: Matrix, centres: Array) -> Array:
        table = self._euclidean.table(rows, centres)
        return np.multiply(table, 0.5, out=table)

    def gains(self, block: Block, current: Array, candidates: Array) -> Array:
        return self._euclidean.gains(block, 2 * current, candidates) / 2

    def margins(self, block: Block, centres: Array) -> tuple[Array, Array]:
        labels, margins = self._euclidean.margins(block, centres)
        return labels, margins / 2
