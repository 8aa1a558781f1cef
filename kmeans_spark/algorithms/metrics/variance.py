"""Measures of a clustering that follow from each cluster's weight, mean and sum of squares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...distances.family import Tally
from ...errors import InputError
from ...rows import Array

# Clusters of identical rows keep this share of the total variance, so that scores stay finite.
_FLOOR = 1e-24
_PRIOR_ROWS = 5


class Undefined(InputError):
    """A measure has no value for this clustering."""


@dataclass(frozen=True)
class Partition:
    """A row for each cluster, none of them empty."""

    counts: Array
    weights: Array
    means: Array
    squares: Array  # weighted sums of squared distances to the means

    @staticmethod
    def of(tally: Tally, centres: Array) -> Partition:
        """From an `offset_tally` about any centres; the nearer to the means, the more precise."""
        moves = tally.sums / tally.weights[:, None]
        squares = tally.costs - np.einsum("ij,ij->i", moves, tally.sums)
        return Partition(tally.counts, tally.weights, centres + moves, np.maximum(squares, 0))

    @property
    def k(self) -> int:
        return len(self.counts)

    @property
    def size(self) -> float:
        """The n of the formulas. Weights repeat rows, but never make them count for fewer."""
        return float(max(self.weights.sum(), self.counts.sum()))

    @property
    def sse(self) -> float:
        return float(self.squares.sum())

    @property
    def between(self) -> float:
        gaps = self.means - self.means[0]
        gaps -= self.weights @ gaps / self.weights.sum()
        return float(self.weights @ np.einsum("ij,ij->i", gaps, gaps))

    @property
    def unexplained(self) -> float:
        """One less R-squared, but never quite zero."""
        return max(self.sse / self._total(), _FLOOR)

    def _total(self) -> float:
        if (total := self.sse + self.between) > 0:
            return total
        raise Undefined("All the rows are equal, so there is no variance to explain.")

    def require_several(self, measure: str, spare_rows: bool = False) -> None:
        if self.k < 2:
            raise Undefined(f"{measure} needs at least two clusters, and there is one.")
        if spare_rows and self.size <= self.k:
            raise Undefined(f"{measure} needs more rows than clusters, and each row is alone.")

    def r2(self) -> float:
        return self.between / self._total()

    def calinski_harabasz(self) -> float:
        """The variance between clusters over that within them; SAS's pseudo F."""
        self.require_several("Calinski-Harabasz", spare_rows=True)
        return self.r2() / (self.k - 1) / (self.unexplained / (self.size - self.k))

    def bic(self) -> float:
        """-2 log likelihood + parameters * log n, of round Gaussians that each own their rows.

        This is Pelleg and Moore's (2000) score with a variance for each cluster. A few rows at
        the pooled variance join each, so singletons and identical rows do not score infinitely.
        A cluster with fewer rows than parameters overfits them, and pays for them twice.
        """
        n, (k, d) = self.size, self.means.shape
        sizes, squares = (x * (n / self.weights.sum()) for x in (self.weights, self.squares))
        floor = max(_FLOOR * (self.sse + self.between) / self.weights.sum(), 1e-300)
        pooled = max(squares.sum() / max(n - k, 1), floor) / d
        variances = (squares / d + _PRIOR_ROWS * pooled) / (sizes - 1 + _PRIOR_ROWS)
        parameters = (k + np.count_nonzero(sizes < d + 2)) * (d + 2) - 1
        misfit = sizes @ (d * np.log(2 * np.pi * variances) - 2 * np.log(sizes / n))
        return float(misfit + (squares / variances).sum() + parameters * np.log(n))

    def ccc(self, variances: Array) -> float:
        """The cubic clustering criterion (Sarle 1983): R-squared against that of a uniform box.

        As in SAS's FASTCLUS, the box's sides come from the columns' `variances`.
        """
        self.require_several("The cubic clustering criterion", spare_rows=True)
        n, k, unexplained = self.size, self.k, self.unexplained
        logs = 0.5 * np.log(np.sort(variances[variances > 0])[::-1])
        # Cut the box into k cubes along its p longest sides: as many as are at least a cube long.
        dimensions = np.arange(1, min(len(logs), k - 1) + 1)
        edges = (np.cumsum(logs)[: len(dimensions)] - np.log(k)) / dimensions
        p = dimensions[logs[: len(dimensions)] >= edges].max()
        u = np.exp(logs - edges[p - 1])
        within = (1 / (n + u[:p])).sum() + (u[p:] ** 2 / (n + u[p:])).sum()
        expected = within / (u**2).sum() * (n - k) ** 2 / n * (1 + 4 / n)
        return float(
            np.log(expected / unexplained) * np.sqrt(n * p / 2) / (1.001 - expected) ** 1.2
        )


def last_gain(gains: Mapping[int, tuple[float, float]]) -> int:
    """The largest k with more groups and a lower BIC than every smaller k, from those two by k."""
    best, most, least = min(gains), -np.inf, np.inf
    for k in sorted(gains):
        groups, bic = gains[k]
        if groups > most and bic < least:
            best = k
        most, least = max(most, groups), min(least, bic)
    return best
