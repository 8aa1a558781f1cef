"""A family whose cost is a distance from a row to a centre."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, TypeVar

import numpy as np

from ..rows import Array, Block, Matrix, Rows, State, slices
from .family import Family, Tally

S = TypeVar("S", bound="Searchable")
_TABLE_CELLS = 1 << 18  # 2 MB of costs, which stay in the cache


def table_slices(n: int, k: int) -> Iterator[slice]:
    """Slices of n rows, each so short that its table of costs at k centres is small."""
    return slices(n, max(16, _TABLE_CELLS // k))


class Searchable(Family):
    """A family whose centres are points of a distance, so that they can be seeded and swapped."""

    @abstractmethod
    def capped(self, tally: Tally) -> Distance:
        """The distance by which to add and remove centres, after a pass gave this tally."""

    def for_search(self: S, rows: Rows, k: int) -> S:
        """The family to search with, if a smoother one leads to better starts."""
        return self

    @property
    def effort(self) -> float:
        """About how many Euclidean iterations one of these takes, so that searches stay bounded."""
        return 1.0


@dataclass(frozen=True)
class Distance(Searchable):
    """Subclasses give `table`, `costs`, `gather` and `refit`; the rest may be made faster.

    A field that is declared with `options.setting` becomes an option of the estimators.
    """

    # In a trimmed fit, the cost above which a row is an outlier, and must attract no centre.
    cost_cap: float = field(default=np.inf, kw_only=True, repr=False)

    name: ClassVar[str] = ""  # as `distanceMeasure` and `--distance` take it
    centred: ClassVar[bool] = True  # whether moving the origin leaves distances unchanged
    on_sphere: ClassVar[bool] = False  # whether rows are latitudes and longitudes
    averaged: ClassVar[bool] = True  # whether the best centre follows from the mean
    # Whether a tally holds exact sums of squares and of offsets, as `Partition.of` needs.
    partition_is_exact: ClassVar[bool] = False
    domain: ClassVar[str] = ""  # completes "N rows have ...", for rows that are `outside`

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Distance:
        """With each field filled from the option of its name, if there is one."""
        return cls(**{f.name: options[f.name] for f in fields(cls) if f.init and f.name in options})

    @property
    def prepares(self) -> bool:
        """Whether `prepare` changes the rows."""
        return type(self).prepare is not Distance.prepare

    @abstractmethod
    def table(self, rows: Matrix, centres: Array) -> Array:
        """The (n, k) costs of a few rows, (n, d), at every centre, (k, d)."""

    def outside(self, rows: Matrix) -> Array | None:
        """A mask of the rows on which the distance is not defined, or None if it always is."""
        return None

    def prepare(self, rows: Matrix) -> Matrix:
        """A row-wise map applied once, after scaling, in training and in `transform`."""
        return rows

    def capped(self, tally: Tally) -> Distance:
        return self

    def check(self, rows: Rows) -> None:
        """Refuse scaled rows whose costs cannot be represented."""

    def from_means(self, means: Array, old: Array) -> Array:
        """For a distance that is `averaged`: the best centres, given the means of their rows."""
        return means

    def distances(self, costs: Array) -> Array:
        """Costs as the distances that users see."""
        return costs

    def tables(self, block: Block, centres: Array) -> Iterator[tuple[slice, Array]]:
        """The block's table of costs, a bounded slice of rows at a time."""
        for part in table_slices(len(block), len(centres)):
            yield part, self.table(block.rows[part], centres)

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        parts = [table.argmin(axis=1) for _, table in self.tables(block, centres)]
        return np.concatenate(parts).astype(np.int32)

    def nearest(self, block: Block, centres: Array, slot: int | None = None) -> tuple[Array, Array]:
        labels, costs = super().nearest(block, centres, slot)
        if self.cost_cap < np.inf:  # Under the cap, so that the costliest row is one that is kept.
            costs = np.where(costs > self.cost_cap, 0.9 * self.cost_cap, costs)
        return labels, costs

    def gains(self, block: Block, current: Array, candidates: Array) -> Array:
        """What each candidate, added alone, would save on rows that now cost `current`."""
        saved = np.zeros(len(candidates))
        for part, table in self.tables(block, candidates):
            saved += block.weights[part] @ np.maximum(current[part, None] - table, 0)
        return saved

    def margins(self, block: Block, centres: Array) -> tuple[Array, Array]:
        """Labels, and about how much more each row would cost without its centre."""
        labels, margins = np.empty(len(block), np.int32), np.empty(len(block))
        for part, table in self.tables(block, centres):
            two = np.partition(table, 1, axis=1)
            labels[part], margins[part] = table.argmin(axis=1), two[:, 1] - two[:, 0]
        return labels, margins

    def removal_losses(self, block: Block, centres: Array) -> Array:
        """(k,): how much the block's cost would rise if each centre, alone, were removed."""
        labels, margins = self.margins(block, centres)
        if self.cost_cap < np.inf:
            margins = np.clip(self.cost_cap - self.costs(block, centres, labels), 0, margins)
        return np.bincount(labels, block.weights * margins, len(centres))
