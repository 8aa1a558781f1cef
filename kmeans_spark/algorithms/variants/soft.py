"""Families in which a row belongs in part to every cluster: fuzzy c-means and soft k-means."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ...distances.base import Distance
from ...distances.family import Family, Step, Tally
from ...rows import Array, Block, Matrix, Rows, State, dense, is_sparse

_LOG_CUTOFF = 200.0  # A share below e to minus this is zero: denormal numbers would slow the sums.
_HARD = 1e300  # the stiffness of clusters that have no spread


@dataclass(frozen=True)
class Blended(Family):
    """A tally's weights total the rows' pulls: their weights in a centre's mean, from memberships.

    Its sums, (k, d + 1), total pull * row and then pull * cost. A count is 0 only with no pull.
    """

    distance: Distance

    extras: ClassVar[int] = 0  # columns of other parameters, after a centre's coordinates

    @abstractmethod
    def _shares(self, table: Array, least: Array, centres: Array) -> tuple[Array, Array]:
        """From a table of costs and its row minima: memberships, and each row's objective."""

    def _pulls(self, shares: Array) -> Array:
        return shares

    def points(self, centres: Array) -> Array:
        return np.ascontiguousarray(centres[:, : centres.shape[1] - self.extras])

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        return self.distance.assign(block, self.points(centres), state)

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        return self.distance.costs(block, self.points(centres), labels)

    def as_centres(self, rows: Matrix) -> Array:
        return np.pad(dense(rows), [(0, 0), (0, self.extras)])

    def _tables(self, block: Block, centres: Array) -> Iterator[tuple[slice, Array, Array, Array]]:
        """Tables with labels and least costs. Those are exact, so a row on a centre costs zero."""
        points = self.points(centres)
        for part, table in self.distance.tables(block, points):
            labels = table.argmin(axis=1).astype(np.int32)
            least = self.distance.costs(block[part], points, labels)
            np.maximum(table, least[:, None], out=table)
            table[np.arange(len(table)), labels] = least
            yield part, table, labels, least

    def memberships(self, block: Block, centres: Array) -> Array:
        tables = self._tables(block, centres)
        return np.concatenate([self._shares(t, least, centres)[0] for _, t, _, least in tables])

    def _origin(self, points: Array) -> Array:
        """Sums are of offsets from here, for precision far from zero."""
        return np.median(points, axis=0) * self.distance.centred

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        k, d = len(centres), block.rows.shape[1]
        origin, labels = self._origin(self.points(centres)), np.empty(len(block), np.int32)
        weights, costs, sums = np.zeros(k), np.zeros(k), np.zeros((k, d + 1))
        for part, table, labels[part], least in self._tables(block, centres):
            shares, objective = self._shares(table, least, centres)
            pulls, rows = self._pulls(shares), block.rows[part]
            if not block.unweighted:
                pulls *= block.weights[part, None]
            pulled = np.einsum("ij->j", pulls)
            if is_sparse(rows):
                sums[:, :d] += (rows.T @ pulls).T - np.outer(pulled, origin)
            else:
                sums[:, :d] += pulls.T @ (rows - origin)
            sums[:, d] += np.einsum("ij,ij->j", pulls, table)
            weights += pulled
            costs += np.bincount(labels[part], block.weights[part] * objective, k)
        return Tally(len(block) * (weights > 0), weights, costs, sums), labels

    def _means(self, step: Step, tally: Tally) -> Array:
        origin = self._origin(self.points(step.centres))
        return origin + tally.sums[:, :-1] / tally.weights[:, None]

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return self.distance.from_means(self._means(step, tally), self.points(step.centres))

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        spread = replace(tally, costs=tally.sums[:, -1])
        return self.distance.shift(self.points(old), self.points(new), spread)


@dataclass(frozen=True)
class Fuzzy(Blended):
    """Minimises the sum of membership^m * cost (Bezdek 1981), at the best memberships."""

    m: float = 2.0

    def _shares(self, table: Array, least: Array, centres: Array) -> tuple[Array, Array]:
        # A row on a centre has the ratio 1 there, and 0 elsewhere.
        with np.errstate(invalid="ignore"):
            shares = least[:, None] / table
        if len(on_centre := np.flatnonzero(least == 0)):
            shares[on_centre] = table[on_centre] == 0
        if self.m != 2:
            shares[shares < np.exp(-_LOG_CUTOFF * (self.m - 1))] = 0
            shares **= 1 / (self.m - 1)
        totals = _row_sums(shares)
        shares *= 1 / totals[:, None]
        return shares, least * totals ** (1 - self.m)

    def _pulls(self, shares: Array) -> Array:
        shares **= self.m
        return shares


@dataclass(frozen=True)
class Mixture(Blended):
    """EM for equally likely components of density (b / pi)^(d/2) exp(-b * cost).

    For squared distance, that is a round Gaussian of variance 1 / 2b. For a Bregman divergence it
    is the exponential family's density, up to a factor of the row alone (Banerjee et al. 2005).
    The stiffness b is the extra column, and the objective is the negative log-likelihood.
    """

    stiffness: float | None = None  # None to estimate it

    extras = 1

    def stiffened(self, points: Array, cost: float, weight: float) -> Array:
        """The centres with the given stiffness, or the likeliest for this expected cost."""
        likeliest = min(points.shape[1] / 2 * weight / max(cost, 5e-324), _HARD)
        return np.column_stack([points, np.full(len(points), self.stiffness or likeliest)])

    def _shares(self, table: Array, least: Array, centres: Array) -> tuple[Array, Array]:
        stiffness, k, d = centres[:, -1].max(), len(centres), centres.shape[1] - 1
        shares = least[:, None] - table
        np.maximum(shares, -_LOG_CUTOFF / stiffness, out=shares)
        shares *= stiffness
        np.exp(shares, out=shares)
        shares *= shares > 2 * np.exp(-_LOG_CUTOFF)
        totals = _row_sums(shares)
        shares *= 1 / totals[:, None]
        log_peak = d / 2 * np.log(stiffness / np.pi)  # of a component's density
        with np.errstate(over="ignore"):
            return shares, stiffness * least - np.log(totals / k) - log_peak

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        old, new = self.points(step.centres), super().refit(rows, step, tally)
        # Moving to the mean saves the cost of the move, for each unit of weight.
        each, block = np.arange(len(old), dtype=np.int32), Block.of(self._means(step, tally))
        saved = self.distance.costs(block, old, each) - self.distance.costs(block, new, each)
        before = float(tally.sums[:, -1].sum())
        cost = max(before - float(tally.weights @ saved), 1e-9 * before)
        return self.stiffened(new, cost, float(tally.weights.sum()))

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        stiffening = np.log(new[0, -1] / old[:, -1].max()) ** 2
        return max(super().shift(old, new, tally), float(stiffening))


def _row_sums(table: Array) -> Array:
    return np.einsum("ij->i", table)  # On short rows, several times faster than `sum`.
