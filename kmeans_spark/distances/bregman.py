"""Bregman divergences, whose best centre is always the mean (Banerjee et al. 2005)."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ..kernels.bregman import UNSURE, Planes, log_costs, lowest_planes
from ..kernels.euclidean.sparse import add_sparse
from ..rows import Array, Block, Matrix, Rows, State, dense, is_sparse
from .base import Distance, table_slices
from .family import Step, Tally
from .passes import all_zero, count_where, fingerprint, unit_rows
from .ranking import n_nearest


@dataclass(frozen=True)
class Bregman(Distance):
    """The sum over columns of f(x) - f(c) - f'(c) (x - c). A subclass gives f and f'."""

    centred = False

    @abstractmethod
    def generator(self, values: Array) -> Array:
        """A strictly convex function, value by value."""

    @abstractmethod
    def gradient(self, values: Array) -> Array:
        """Its derivative, finite everywhere in the domain."""

    @property
    def effort(self) -> float:
        return 2.0

    def _terms(self, x: Array, c: Array) -> Array:
        return self.generator(x) - self.generator(c) - self.gradient(c) * (x - c)

    def _omits_zeros(self, rows: Matrix) -> bool:
        """Whether the rows have unstored zeros. If not, zero may be outside the domain."""
        return is_sparse(rows) and rows.nnz < rows.shape[0] * rows.shape[1]

    def _costs_and_sums(
        self, rows: Matrix, centres: Array, labels: Array, weights: Array | None = None
    ) -> tuple[Array, Array]:
        """(n,) costs, and each cluster's (k, d) sum of rows, which is valid only with `weights`."""
        from scipy.sparse import csr_array

        if self._omits_zeros(rows):
            # The cost of a row of zeros, corrected at the stored values.
            lines = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
            x, c = rows.data.astype(np.float64), centres[labels[lines], rows.indices]
            at_zero = self.generator(np.zeros(1))
            changes = self.generator(x) - at_zero - self.gradient(c) * x
            costs = self._zero_row_costs(centres)[labels] + np.bincount(lines, changes, len(labels))
            sums = np.zeros(centres.shape)
            if weights is not None:
                add_sparse(rows, labels, centres, weights, sums)
            return np.maximum(costs, 0), sums
        rows = dense(rows)
        costs = np.maximum(self._terms(rows, centres[labels]).sum(axis=1), 0)
        if weights is None:
            return costs, centres
        members = (weights, (labels, np.arange(len(labels))))
        return costs, csr_array(members, (len(centres), len(labels))) @ rows

    def _zero_row_costs(self, centres: Array) -> Array:
        return self._terms(np.zeros(1), centres).sum(axis=1)

    def _planes(self, centres: Array, sparse: bool) -> Planes:
        """Costs are linear in the row: D(x, c) = D(o, c) - f'(c) (x - o) + a row's term."""
        slopes = self.gradient(centres)
        if sparse:
            return Planes(np.zeros(centres.shape[1]), slopes, self._zero_row_costs(centres))
        # With the centres' lowest corner as the origin, rows far from zero keep their precision.
        origin, labels = centres.min(axis=0), np.arange(len(centres), dtype=np.int32)
        offsets = self._costs_and_sums(np.tile(origin, (len(centres), 1)), centres, labels)[0]
        return Planes(origin, slopes - slopes.max(axis=0), offsets)

    def _scores(self, rows: Matrix, centres: Array) -> Iterator[tuple[slice, Array]]:
        """Tables of costs, each less a term that depends on the row alone."""
        sparse = self._omits_zeros(rows)
        origin, slopes, offsets = self._planes(centres, sparse)
        factors = np.ascontiguousarray(-slopes.T)
        for part in table_slices(rows.shape[0], len(centres)):
            scores = (rows[part] if sparse else dense(rows[part]) - origin) @ factors
            yield part, np.add(scores, offsets, out=scores)

    def tables(self, block: Block, centres: Array) -> Iterator[tuple[slice, Array]]:
        for part, scores in self._scores(block.rows, centres):
            labels = scores.argmin(axis=1).astype(np.int32)
            scores -= np.take_along_axis(scores, labels[:, None], axis=1)
            scores += self._costs_and_sums(block.rows[part], centres, labels)[0][:, None]
            yield part, scores

    def table(self, rows: Matrix, centres: Array) -> Array:
        return np.concatenate([table for _, table in self.tables(Block.of(rows), centres)])

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        key = fingerprint(self, centres)
        if Bregman not in state or state[Bregman][0] != key:
            state[Bregman] = key, self._labels(block, centres)
        return state[Bregman][1]

    def _labels(self, block: Block, centres: Array) -> Array:
        if is_sparse(block.rows):
            found = [scores.argmin(axis=1) for _, scores in self._scores(block.rows, centres)]
            return np.concatenate(found).astype(np.int32)
        labels = lowest_planes(block.rows, self._planes(centres, False), np.ptp(centres, axis=0))
        if len(unsure := np.flatnonzero(labels == UNSURE)):
            labels[unsure] = n_nearest(self, Block.of(block.rows[unsure]), centres, 1)[0][:, 0]
        return labels

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        return self._costs_and_sums(block.rows, centres, labels)[0]

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        # Sums of rows, not of offsets, so that a column of zeros has a mean of exactly zero.
        labels = self.assign(block, centres, state)
        costs, sums = self._costs_and_sums(block.rows, centres, labels, block.weights)
        return Tally.of(block, labels, costs, sums), labels

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return tally.sums / tally.weights[:, None]


@dataclass(frozen=True)
class _Logarithmic(Bregman):
    """The divergences that have a compiled cost."""

    floor: ClassVar[float]  # stands in for smaller values in a logarithm
    burg: ClassVar[bool] = False  # whether f is -log x (Burg's entropy), and not x log x - x

    def _costs_and_sums(
        self, rows: Matrix, centres: Array, labels: Array, weights: Array | None = None
    ) -> tuple[Array, Array]:
        if is_sparse(rows):
            return super()._costs_and_sums(rows, centres, labels, weights)
        return log_costs(rows, labels, centres, self.floor, self.burg, weights)


@dataclass(frozen=True)
class GeneralizedI(_Logarithmic):
    """x log(x / c) - x + c, for counts. A value where the centre has none is costly, but finite."""

    least: Any = field(default=0.0, repr=False, compare=False)  # of a centre, by column

    name = "generalized-i"
    floor = 1e-100
    domain = "a negative value"

    def for_search(self, rows: Rows, k: int) -> GeneralizedI:
        """Smooth the centres, as if each cluster had seen every column about twice.

        Otherwise a document could never leave the only cluster that has its rarest word.
        """
        info = rows.info
        if info.low.all() or not info.high.any():
            return self
        logs, count = rows.aggregate(_positive_logs, None)
        stray = 2.0 ** np.round(logs / count) * 2 * k / info.count
        return replace(self, least=np.where(info.low > 0, 0, np.minimum(stray, info.mean)))

    def as_centres(self, rows: Matrix) -> Array:
        return np.maximum(dense(rows), self.least)

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return np.maximum(super().refit(rows, step, tally), self.least)

    def generator(self, values: Array) -> Array:
        return values * self.gradient(values) - values

    def gradient(self, values: Array) -> Array:
        return np.log(np.maximum(values, self.floor))

    def _zero_row_costs(self, centres: Array) -> Array:
        return centres.sum(axis=1)

    def outside(self, rows: Matrix) -> Array:
        return count_where(rows, lambda values: values < 0) > 0


def _positive_logs(block: Block, _: None) -> Array:
    values = block.rows.data if is_sparse(block.rows) else block.rows
    logs = np.log2(values[values > 0], dtype=np.float64)
    return np.array([logs.sum(), len(logs)])


@dataclass(frozen=True)
class KullbackLeibler(GeneralizedI):
    """x log(x / c), between rows scaled to a sum of one."""

    name = "kl"
    floor = 1e-12
    domain = "a negative value, or only zeros"

    def outside(self, rows: Matrix) -> Array:
        return super().outside(rows) | all_zero(rows)

    def prepare(self, rows: Matrix) -> Matrix:
        return unit_rows(rows, 1)


@dataclass(frozen=True)
class ItakuraSaito(_Logarithmic):
    """x / c - log(x / c) - 1, for power spectra and other values whose ratios matter."""

    name = "itakura-saito"
    floor = 1e-150
    burg = True
    domain = "a zero or negative value (or one below 1e-150)"

    def generator(self, values: Array) -> Array:
        return -np.log(values)

    def gradient(self, values: Array) -> Array:
        return -1 / values

    def outside(self, rows: Matrix) -> Array:
        least = self.floor if rows.dtype == np.float64 else np.finfo(rows.dtype).smallest_subnormal
        return count_where(rows, lambda values: values >= least) < rows.shape[1]
