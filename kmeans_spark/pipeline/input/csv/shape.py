"""Which of a delimited file's first rows are titles, the header and data."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.input.cells import MISSING, is_number, narrowed, numbers
from kmeans_spark.text import excerpt

_LONG_SCALE = 5  # so many numbers are not evenly spaced, or even in order, by chance


def are_numbers(cells: list[str], marks: str = ".,") -> NDArray[np.bool_]:
    array = narrowed(pa.array(cells, pa.string()))
    return np.any([is_number(array, mark).to_numpy(zero_copy_only=False) for mark in marks], axis=0)


class Shape:
    """Which cells of the first rows are numbers, and what that says about the top of the file.

    `filled`, `number` and `text` are masks of cells (rows x width). `numeric` marks the columns
    that hold mostly numbers, and `usual` those that most rows fill. A scale is a header made of
    evenly spaced numbers.
    """

    def __init__(self, rows: list[list[str]], markers: tuple[str, ...]) -> None:
        self.rows = rows
        body = slice(len(rows) // 2, None)  # the later half is taken to be data
        lengths = Counter(len(cells) for cells in rows[body])
        overall = Counter(len(cells) for cells in rows)
        self.width = max(lengths, key=lambda length: (overall[length], length))
        flat = [cell for cells in rows for cell in (cells + [""] * self.width)[: self.width]]
        missing = {*MISSING, *markers}
        self.filled = np.array([bool(cell) for cell in flat]).reshape(len(rows), -1)
        self.number = are_numbers(flat).reshape(self.filled.shape)
        stated = np.array([cell not in missing for cell in flat]).reshape(self.filled.shape)
        self.text = stated & ~self.number
        counts = self.number.sum(axis=0)
        self.numeric = (counts > 0) & (
            (self.number[body].sum(axis=0) > self.text[body].sum(axis=0))
            | (counts >= self.text.sum(axis=0))
        )
        self.usual = self.filled[body].mean(axis=0) >= 0.5

    @property
    def numeric_columns(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.numeric).tolist())

    def header_row(self, at_top: bool) -> int | None:
        """The fullest row that names columns, among those above the data."""
        if self._has_pandas_index():
            return 0
        candidates, data_rows, named = [], 0, False
        for row in range(1 if at_top else len(self.rows)):
            # Below a row that names every numeric column, a row with numbers is data.
            if not (named and self.number[row].any()) and self._names_columns(row):
                candidates.append(row)
                named = named or self._names_all(row)
            elif self._holds_data(row):
                data_rows += 1
            # One or two lines such as "Rows:,40" may look like data and still precede the header.
            if data_rows > (0 if candidates else 2) or len(candidates) > 30:
                break
        if not self.numeric.any():
            return candidates[0] if candidates else None
        return max(candidates, key=self._fullness, default=None)

    def _has_pandas_index(self) -> bool:
        """Whether the first row has only its first cell empty, above 0, 1, 2 and so on."""
        first = [cells[0] for cells in self.rows]
        counts = len(first) > 2 and first == ["", *map(str, range(len(first) - 1))]
        return counts and self.width > 1 and bool(self.filled[0, 1:].all())

    def _names_all(self, row: int) -> bool:
        columns = [at for at in self.numeric_columns if at or self.filled[row, 0]]
        if not self.text[row, columns].all():
            return False
        return len({self.rows[row][at] for at in columns}) == len(columns)

    def _fullness(self, row: int) -> tuple[int, int, bool]:
        cells = self.rows[row]
        return len({*cells} - {""}), self.text[row].sum(), not cells[0].endswith(":")

    def first_data_row(self) -> int:
        return next((row for row in range(len(self.rows)) if self._holds_data(row)), 0)

    def _holds_data(self, row: int) -> bool:
        if 2 * self.filled[row].sum() > self.usual.sum():
            return True
        return bool(self.number[row].any() and not self.text[row].any())

    def _names_columns(self, row: int) -> bool:
        # A pandas index has no name; a title has only its first cell.
        if 2 * (self.filled[row].sum() + (not self.filled[row, 0])) <= self.usual.sum():
            return False
        if not self.numeric.any():
            return True
        words, figures = self.text[row, self.numeric].sum(), self.number[row, self.numeric].sum()
        if words > figures or (words and words == figures and self._named_by_words(row)):
            return True
        return self._is_scale(row)

    def _named_by_words(self, row: int) -> bool:
        return row == 0 or not self._holds_data(row - 1)

    def _values(self, row: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The row's numbers (n), and those below them (rows x n; NaN where there is none)."""
        columns = np.flatnonzero(self.number[row])
        padded = (cells + [""] * self.width for cells in self.rows[row:])
        array = narrowed(pa.array([cells[at] for cells in padded for at in columns], pa.string()))
        point, comma = (numbers(array, mark).to_numpy(zero_copy_only=False) for mark in ".,")
        values = np.where(np.isnan(point), comma, point).reshape(len(self.rows) - row, -1)
        values[np.isinf(values)] = np.nan
        return values[0], values[1:]

    def _is_digits(self, row: int) -> bool:
        return all(self.rows[row][at].isdecimal() for at in np.flatnonzero(self.number[row]))

    def _is_scale(self, row: int) -> bool:
        """Whether the row's numbers are surely names: pandas' 0, 1, 2, years or wavelengths."""
        cells = [self.rows[row][column] for column in np.flatnonzero(self.number[row])]
        if len(cells) < 2 or not self._is_digits(row):
            return False
        start, steps = int(cells[0]), {int(b) - int(a) for a, b in pairwise(cells)}
        long = len(cells) >= _LONG_SCALE
        counts = steps == {1} and (start == 0 or 1900 <= start <= 2100)
        if not (counts or (long and start >= 100 and len(steps) == 1 and min(steps) > 0)):
            return False
        own, below = self._values(row)
        below = below[(below != own).any(axis=1)]
        if 2 * _evenly_spaced(below).sum() > len(below) and len(cells) > 2:
            return False
        if long or not self.filled[row, 0] or self.text[row, self.numeric].any():
            return True
        if 2 * (below % 1 > 0).sum() >= below.size > 0:
            return True
        return bool(len(own) + (start > 0) > 2 and _far_from(own, below, spans=0))

    def may_be_header(self, row: int) -> bool:
        """Whether a first row with numbers is so unlike the rest that it could be their names."""
        if not self.number[row].any() or len(self.rows) - row < 3:
            return False
        if (self.text[row] & self.numeric & ~self.text[row + 1 :].any(axis=0)).any():
            return True
        own, below = self._values(row)
        labelled = bool(self.text[row].any() or not self.filled[row, 0])
        if len(set(own)) < len(own) or len(own) + labelled < 2:
            return False
        ordered = _in_order(own[None])[0]
        fractions = below % 1 > 0
        throughout = fractions.any(axis=1).all() and (fractions.mean(axis=0) > 0.5).all()
        if (ordered or labelled) and throughout and self._is_digits(row):
            return True
        if not ordered:
            return False
        others = below[(below != own).any(axis=1)]
        if len(own) + (labelled or own[0] == 0) > 3 and _evenly_spaced(own[None])[0]:
            return bool(2 * _evenly_spaced(others).sum() <= len(others))
        if len(own) >= _LONG_SCALE and not _in_order(others).any():
            return True
        return len(below) >= 3 and _far_from(own, below, spans=3)

    def is_like_data(self, row: int) -> bool:
        """Whether the row has a number in each numeric column, and is no "Rows:,40"."""
        fits = len(self.rows[row]) == self.width and not self.rows[row][0].endswith(":")
        return bool(fits and self.numeric.any() and self.number[row, self.numeric].all())

    def aligned(self, header: list[str]) -> tuple[str, ...]:
        """The header, with one cell for each column of the rows."""
        if header[0] == "#" and len(header) == self.width + 1:  # as numpy.savetxt writes it
            header = header[1:]
        while len(header) > self.width and not header[-1]:
            header = header[:-1]
        if not self.usual[len(header) :].any():
            return (*header, *[""] * (self.width - len(header)))
        first = [cells[0] for cells in self.rows[len(self.rows) // 2 :]]
        counts = all(cell.isdecimal() for cell in first) and all(
            int(b) == int(a) + 1 for a, b in pairwise(first)
        )
        labels = not self.numeric[0] and len(set(first)) == len(first) and not self.numeric.all()
        if len(header) == self.width - 1 and (counts or (labels and self._no_split_numbers())):
            return ("", *header)  # R leaves the column of row names out of the header
        raise InputError(
            f"the header has {len(header)} names but the rows have {self.width} cells, as in"
            f" {excerpt(' | '.join(self.rows[-1]))}; if numbers hold the separator, they need"
            " quotes, else give --separator, or --skip-rows with --no-header"
        )

    def _no_split_numbers(self) -> bool:
        """Whether some number has a decimal point, so that none was cut at a decimal comma."""
        return any("." in self.rows[row][column] for row, column in np.argwhere(self.number))


def _in_order(rows: NDArray[np.float64]) -> NDArray[np.bool_]:
    steps = np.diff(rows, axis=1)
    return np.logical_or((steps > 0).all(axis=1), (steps < 0).all(axis=1))


def _evenly_spaced(rows: NDArray[np.float64]) -> NDArray[np.bool_]:
    steps = np.diff(rows, axis=1)
    return _in_order(rows) & np.isclose(steps, steps[:, :1], atol=0).all(axis=1)


def _far_from(own: NDArray[np.float64], below: NDArray[np.float64], spans: float) -> bool:
    """Whether each number is outside its column's range, by more than `spans` times that range."""
    low = np.fmin.reduce(below, axis=0, initial=np.inf)
    high = np.fmax.reduce(below, axis=0, initial=-np.inf)
    margin = spans * np.maximum(high - low, 1)
    return bool(((own < low - margin) | (own > high + margin)).all())
