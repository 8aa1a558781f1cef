"""The bounded sample of labelled rows, from which everything but counts and totals is estimated."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..model.categories import codes, levels_of
from ..model.decoding import LARGEST
from ..model.predictor import Predictor
from ..rows import Array, dense, is_sparse
from .digest import Digest
from .table import Category, Table

FARTHEST = 10
MAX_ROWS = 10_000
MAX_VALUES = 600_000
MAX_POSITIONS = 512  # of a vector, that are described one by one
SEED = 0x5A3D_91C7  # not one that the data may itself have been made or split with
_MIN_ROWS = 400
_LEFT_OUT = 40  # rows without a cluster, to quote
# Keys of a record, beside the input's own columns.
PREDICTION, DISTANCE, REASON = "__kmeans_prediction", "__kmeans_distance", "__kmeans_reason"
OUTLIER = "__kmeans_outlier"
DRAW = "__kmeans_draw"  # a uniform number: the row is in the sample if that is below its rate
UNPLACED = "the model cannot place the row"
Record = dict[str, Any]  # by the input's column names, and the keys above


def budget(row_values: int) -> int:
    """The rows in a sample, if each holds about so many values."""
    return int(np.clip(MAX_VALUES // max(1, row_values), _MIN_ROWS, MAX_ROWS))


def rates(counts: Digest, rows: int) -> Array:
    """The chance of being drawn: by cluster, and last for a row without one. Few are favoured."""
    least = [rows / 2 / len(counts.sizes)] * len(counts.sizes) + [_LEFT_OUT]
    favoured = least / np.maximum(1, [*counts.sizes, counts.invalid])
    return np.minimum(1, np.maximum(rows / max(1, counts.rows), favoured))


@dataclass
class Sample:
    """Dates among the features and outcomes are in days, and categories are text."""

    predictor: Predictor
    drawn: list[Record]
    rates: Array
    base_rate: float  # the rows whose draw is below this are a uniform sample
    farthest: list[Record]
    outcomes: Sequence[str] = ()
    dates: Collection[str] = ()

    @staticmethod
    def of(
        predictor: Predictor,
        records: list[Record],
        counts: Digest,
        size: int,
        outcomes: Sequence[str],
        dates: Collection[str],
    ) -> Sample:
        """From the rows that `rates` picks for this `size`, and perhaps the farthest others."""
        chances, base = rates(counts, size), size / max(1, counts.rows)
        placed = [row for row in records if row[PREDICTION] is not None]
        farthest = sorted(placed, key=lambda row: -row[DISTANCE])[:FARTHEST]
        drawn = [
            r for r in records if r[DRAW] < chances[-1 if r[PREDICTION] is None else r[PREDICTION]]
        ]
        return Sample(predictor, drawn, chances, base, farthest, outcomes, dates)

    @property
    def complete(self) -> bool:
        return self.base_rate >= 1

    @cached_property
    def placed(self) -> Array:
        """Which of the drawn rows have a cluster. What follows is of those, unless it says so."""
        return np.array([row[PREDICTION] is not None for row in self.drawn], bool)

    @cached_property
    def rows(self) -> list[Record]:
        return [row for row in self.drawn if row[PREDICTION] is not None]

    @property
    def left_out(self) -> list[Record]:
        return [row for row in self.drawn if row[PREDICTION] is None]

    @cached_property
    def clusters(self) -> Array:
        return np.array([row[PREDICTION] for row in self.rows], np.int64)

    @cached_property
    def draws(self) -> Array:
        return np.array([row[DRAW] for row in self.rows], float)

    @property
    def weights(self) -> Array:
        """How many rows each stands for."""
        return 1 / self.rates[self.clusters]

    @property
    def values(self) -> Any:
        """The numeric features (rows, features), dense or sparse; None for sequences."""
        return None if self._matrix is None else self._matrix[np.flatnonzero(self.placed)]

    @cached_property
    def features(self) -> Table:
        return self._features[self.placed]

    @property
    def uniform(self) -> Table:
        """The features of a uniform sample of all rows, with a cluster or not."""
        return self._features[np.array([row[DRAW] < self.base_rate for row in self.drawn], bool)]

    def others(self, names: Sequence[str]) -> Table:
        """Columns that need not be features. Those with text are categories."""
        texts = [name for name in names if any(isinstance(row[name], str) for row in self.rows)]
        numeric = [name for name in names if name not in texts]
        categories = {name: _category(self.rows, name) for name in texts}
        return Table(numeric, _numbers(self.rows, numeric), categories, self.dates)

    @cached_property
    def _matrix(self) -> Any:
        features, width = self.predictor.features, len(self.predictor.fitted.space.names)
        if features.reads_text:
            return None
        if features.vector is None:
            return _numbers(self.drawn, features.numeric)
        return _vectors([row[features.vector] for row in self.drawn], width)

    @cached_property
    def _features(self) -> Table:
        features, values = self.predictor.features, self._matrix
        if values is None or (is_sparse(values) and values.shape[1] > MAX_POSITIONS):
            return Table([], np.empty((len(self.drawn), 0)))
        pairs = zip(features.categorical, features.levels, strict=True)
        categories = {name: _category(self.drawn, name, levels) for name, levels in pairs}
        names = self.predictor.fitted.space.names[: values.shape[1]]
        return Table(list(names), dense(values), categories, self.dates)


def _numbers(rows: list[Record], names: Sequence[str]) -> Array:
    values = np.array([[row[name] for name in names] for row in rows], float)
    return _usable(values.reshape(len(rows), len(names)))


def _usable(values: Array) -> Array:
    return np.where(np.abs(values) < LARGEST, values, np.nan)


def _category(rows: list[Record], name: str, levels: Sequence[str] | None = None) -> Category:
    texts = pa.array([None if row[name] is None else str(row[name]) for row in rows], pa.string())
    levels = levels_of(texts.drop_null().to_pylist()) if levels is None else levels
    return Category(levels, codes(texts, levels))


def _vectors(cells: list[Any], width: int) -> Any:
    """Lists, arrays or Spark's Vectors. One that is null or of another width counts as missing."""
    cells = [cell if cell is not None and len(cell) == width else None for cell in cells]
    if width <= MAX_POSITIONS or not any(hasattr(cell, "indices") for cell in cells):
        gap = np.full(width, np.nan)
        rows = [gap if c is None else c.toArray() if hasattr(c, "toArray") else c for c in cells]
        return _usable(np.array(rows, float).reshape(len(cells), width))
    from scipy.sparse import csr_array

    values = [np.empty(0) if c is None else np.asarray(getattr(c, "values", c)) for c in cells]
    indices = [getattr(c, "indices", np.arange(len(v))) for c, v in zip(cells, values, strict=True)]
    stored = np.nan_to_num(np.concatenate(values), posinf=0, neginf=0), np.concatenate(indices)
    return csr_array((*stored, np.cumsum([0, *map(len, values)])), shape=(len(cells), width))
