"""From an Arrow column of arrays or vectors to a matrix, counting the rows that do not fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from ..rows import Array, Matrix, dense, is_sparse, stack

LARGEST = 1e150  # squares of larger numbers overflow
FAULTS = ("missing", "infinite", "too large")
_SPARSE_WIDTH, _SPARSE_SHARE = 64, 0.2  # narrower or fuller rows are faster dense


@dataclass
class Census:
    """What was read. `problems` counts rows by kind: "null", "ragged", "weight" or "domain"."""

    rows: int = 0
    invalid: int = 0
    widths: Counter[int] = field(default_factory=Counter)
    problems: Counter[str] = field(default_factory=Counter)
    incomplete: int = 0  # rows with a null, NaN, infinite or too large value
    cells: Counter[int] = field(default_factory=Counter)  # such values, by column
    unseen: Counter[int] = field(default_factory=Counter)  # values, by category column
    # The good values in incomplete rows, by column: imputation's means include them.
    good_sums: Counter[int] = field(default_factory=Counter)
    good_weights: Counter[int] = field(default_factory=Counter)

    def __add__(self, other: Census) -> Census:
        total = Census()
        for name, mine in vars(self).items():
            if isinstance(mine, Counter):  # Unlike `+`, update keeps negative sums.
                getattr(total, name).update(mine)
                getattr(total, name).update(getattr(other, name))
            else:
                setattr(total, name, mine + getattr(other, name))
        return total

    def commonest_width(self) -> int | None:
        """The smallest of equally common ones, and 0 only if no row has a value."""
        return max(sorted(self.widths), key=lambda n: (n > 0, self.widths[n]), default=None)

    def count(self, problem: str, mask: Array) -> None:
        if found := int(np.count_nonzero(mask)):
            self.problems[problem] += found

    def note(self, lines: Array, coordinates: Array | int, values: Array | float) -> None:
        """Unusable values, and where they stand in the batch."""


@dataclass
class Inquest(Census):
    """A census of one batch that also keeps each fault: its row, coordinate and place in FAULTS."""

    faults: list[Array] = field(default_factory=list)

    def note(self, lines: Array, coordinates: Array | int, values: Array | float) -> None:
        kinds = np.select([np.isnan(values), np.isinf(values)], [0, 1], 2)
        self.faults.append(np.array(np.broadcast_arrays(lines, coordinates, kinds)))


@dataclass(frozen=True)
class Decoder:
    width: int | None = None  # None: the commonest in each batch
    fill: Array | None = None  # replaces missing values
    outside: Callable[[Matrix], Array | None] | None = None  # the distance's domain
    check_width: Callable[[int], None] | None = None  # refuses rows before any is stored
    survey: bool = False  # gather what `fill` is computed from

    def __call__(
        self, column: Any, census: Census, weights: Array | None = None
    ) -> tuple[Matrix, Array]:
        """The usable rows, and their positions in the column."""
        census.rows += len(column)
        lengths = _lengths(column)
        wanted = usable_weights(len(column), weights, census)
        sizes, counts = _tabulate(lengths[wanted & (lengths >= 0)])
        census.widths.update(dict(zip(sizes.tolist(), counts.tolist(), strict=True)))
        width = self.width or (int(sizes[counts.argmax()]) if len(sizes) else 0)
        null, fits = wanted & (lengths < 0), wanted & (lengths == width) & (width > 0)
        if self.check_width:
            self.check_width(width)
        census.note(np.flatnonzero(null), 0, np.nan)
        census.count("ragged", wanted & ~null & ~fits)
        rows, places = _matrix(column, fits, width)
        rows, places = self._complete(rows, places, census, weights)
        if self.fill is None:
            census.count("null", null)
        elif null.any():
            places = np.concatenate([places, np.flatnonzero(null)])
            rows = stack([rows, np.tile(self.fill, (null.sum(), 1))])
        if self.outside and (mask := self.outside(rows)) is not None and mask.any():
            census.count("domain", mask)
            rows, places = rows[~mask], places[~mask]
        census.invalid += int(wanted.sum()) - len(places)
        return rows, places

    def _complete(
        self, rows: Matrix, places: Array, census: Census, weights: Array | None
    ) -> tuple[Matrix, Array]:
        values = rows.data if is_sparse(rows) else rows.reshape(-1)
        if not len(values) or (float(values.min()) > -LARGEST and float(values.max()) < LARGEST):
            return rows, places
        bad = np.flatnonzero(~(np.abs(values, dtype=np.float64) < LARGEST))
        if is_sparse(rows):
            lines, columns = np.searchsorted(rows.indptr, bad, "right") - 1, rows.indices[bad]
        else:
            lines, columns = np.divmod(bad, rows.shape[1])
        census.note(places[lines], columns, values[bad])
        rows = rows.astype(np.float64) if self.fill is not None else rows.copy()
        values = rows.data if is_sparse(rows) else rows.reshape(-1)
        values[bad] = 0 if self.fill is None else self.fill[columns]
        if self.fill is not None:
            return rows, places
        broken = np.bincount(lines, minlength=len(places)) > 0
        census.incomplete += int(broken.sum())
        census.cells.update(columns.tolist())
        if self.survey:
            weight = np.ones(len(places)) if weights is None else weights[places]
            lost = np.bincount(columns, weight[lines], rows.shape[1])
            census.good_sums.update(dict(enumerate((weight * broken) @ rows)))
            census.good_weights.update(dict(enumerate(weight[broken].sum() - lost)))
        return rows[~broken], places[~broken]


def usable_weights(count: int, weights: Array | None, census: Census) -> Array:
    """A mask of the rows whose weight is positive. Bad weights are counted; zeros are not."""
    if weights is None:
        return np.ones(count, bool)
    bad = ~((weights >= 0) & (weights < LARGEST))
    census.count("weight", bad)
    census.invalid += int(bad.sum())
    return ~bad & (weights != 0)


def numbers(column: Any) -> Array:
    """An Arrow array as NumPy, with NaN for null."""
    return column.to_numpy(zero_copy_only=False)


def _tabulate(lengths: Array) -> tuple[Array, Array]:
    if len(lengths) and lengths.min() == lengths.max():
        return lengths[:1], np.array([len(lengths)])
    return np.unique(lengths, return_counts=True)


def _lengths(column: Any) -> Array:
    """Each row's width, or -1 for null. A struct is an unwrapped Vector, of type 0 if sparse."""
    if pa.types.is_struct(column.type):
        lengths = np.diff(numbers(column.field("values").offsets))
        sparse = numbers(column.field("type")) == 0
        if sparse.any():
            lengths[sparse] = numbers(column.field("size").fill_null(-1))[sparse]
    else:
        lengths = np.diff(numbers(column.offsets))
    if column.null_count:
        lengths[numbers(column.is_null())] = -1
    return lengths


def _matrix(column: Any, keep: Array, width: int) -> tuple[Matrix, Array]:
    places = np.flatnonzero(keep)
    if len(places) < len(column):
        column = column.take(places)
    if not pa.types.is_struct(column.type):
        return numbers(column.flatten()).reshape(len(places), width), places
    sparse = numbers(column.field("type")) == 0
    if not sparse.any():
        return _matrix(column.field("values"), ~sparse, width)[0], places
    from scipy.sparse import csr_array

    part = column if sparse.all() else column.filter(pa.array(sparse))
    offsets = numbers(part.field("values").offsets)
    stored = numbers(part.field("values").flatten()), numbers(part.field("indices").flatten())
    rows = csr_array((*stored, offsets - offsets[0]), (len(part), width))
    rows.check_format()  # The kernels do not check indices.
    full = (len(column) - len(part)) * width
    if width <= _SPARSE_WIDTH or rows.nnz + full > _SPARSE_SHARE * len(column) * width:
        rows = dense(rows)
    if full:
        rows = stack([rows, _matrix(column.field("values"), ~sparse, width)[0]])
    return rows, np.concatenate([places[sparse], places[~sparse]])
