"""What each column of the input holds, as counts that add up over its parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.pipeline.input import cells as text
from kmeans_spark.pipeline.input.dates import count_dates
from kmeans_spark.pipeline.input.integers import SAMPLE_SIZE, Integers
from kmeans_spark.pipeline.input.vectors import count_vectors

# Keys come first. Later columns get a small sample, so that a wide table's survey stays small.
_LEADING_COLUMNS, _SMALL_SAMPLE = 16, 32


@dataclass
class Tally:
    """Counts for one column, which add up over parts of the input."""

    written: int = 0  # cells that hold anything
    filled: int = 0  # of those, the ones that are no marker of a missing value
    numbers: Counter[str] = field(default_factory=Counter)  # by decimal mark
    # Seen in numbers: ".", ",", "e", "ornament" (as in $1,200) and "code" (as in 007).
    # Seen in vectors: "struct", for one of Spark's Vectors.
    marks: set[str] = field(default_factory=set)
    word: str | None = None  # a cell that is no number
    marked: str | None = None  # a number with a point or a comma
    integers: Integers = field(default_factory=Integers)
    # The rest is known only of text cells.
    types: set[str] = field(default_factory=set)  # what `exact_type` gave for each batch
    sums: dict[str, float] = field(default_factory=dict)  # by decimal mark
    peaks: dict[str, float] = field(default_factory=dict)  # the largest magnitude, likewise
    vectors: int = 0  # cells such as [0.5, 2]
    dates: Counter[str] = field(default_factory=Counter)  # as `count_dates` gives them

    @property
    def exact_type(self) -> str:
        """Arrow's name for the narrowest type that gives back the text of every cell."""
        return min(self.types) if len(self.types) == 1 else "string"

    @property
    def is_code(self) -> bool:
        return "code" in self.marks and not self.marks & {".", ",", "e"}

    def merge(self, other: Tally) -> None:
        self.written += other.written
        self.filled += other.filled
        self.numbers += other.numbers
        self.marks |= other.marks
        self.word = self.word or other.word
        self.marked = self.marked or other.marked
        self.integers.merge(other.integers)
        self.types |= other.types
        for mark, total in other.sums.items():
            self._add_extent(mark, total, other.peaks[mark])
        self.vectors += other.vectors
        self.dates += other.dates

    def add_numbers(self, values: pa.Array, markers: Sequence[str]) -> None:
        self.written += len(values) - values.null_count
        values = text.present(values.cast(pa.float64(), safe=False), markers)
        self.filled += len(values) - values.null_count
        if self.integers.whole:
            self.integers.add(values.drop_null().to_numpy())

    def add_text(self, cells: pa.Array, markers: Sequence[str]) -> None:
        cells = cells.drop_null()
        given = len(cells)
        if not given:
            return
        if not self.types or self.exact_type != "string":
            self.types.add(text.exact_type(cells))
        cells = text.without(text.narrowed(cells), markers).drop_null()
        values = text.plain_numbers(cells, ".")
        if values is None or pc.any(pc.is_nan(values)).as_py():
            cells = text.without(cells, text.MISSING).drop_null()
            values = text.plain_numbers(cells, ".")
        self.written += given - len(cells)
        if not len(cells):
            return
        if values is not None:
            self._add_plain(cells, values, ".", markers)
        elif (values := text.plain_numbers(cells, ",")) is not None:
            self._add_plain(cells, values, ",", markers)
        else:
            self._add_mixed(cells, markers)

    def _add_plain(
        self, cells: pa.Array, values: pa.Array, decimal: str, markers: Sequence[str]
    ) -> None:
        self.add_numbers(values, markers)
        self._add_marks(cells)
        # Under the other mark, only the integers and such as 1.234 (thousands) are numbers.
        other = "," if decimal == "." else "."
        fractions = text.characters(cells).count(decimal.encode())
        grouped = text.may_be_thousands(cells, decimal) if fractions else np.empty(0, int)
        self.numbers[decimal] += len(cells)
        self.numbers[other] += len(cells) - fractions + len(grouped)
        numbers = values.to_numpy().copy()
        self._add_values(decimal, numbers)
        numbers[grouped] *= 1000
        self._add_values(other, numbers)

    def _add_mixed(self, cells: pa.Array, markers: Sequence[str]) -> None:
        by_mark = {decimal: text.is_number(cells, decimal) for decimal in ".,"}
        self.numbers += {decimal: text.count_true(mask) for decimal, mask in by_mark.items()}
        either = pc.or_(*by_mark.values())
        self.written += either.false_count
        self.filled += either.false_count
        if self.word is None and either.false_count:
            self.word = cells[pc.index(either, False).as_py()].as_py()[:200]
        self.dates += count_dates(cells)
        if b"[" in text.characters(cells):
            lists, structs = count_vectors(cells)
            self.vectors += lists + structs
            self.marks |= {"struct"} if structs else set()
        if text.count_true(either):
            cells = cells.filter(either)
            point, comma = (text.numbers(cells, mark) for mark in ".,")
            self.add_numbers(pc.coalesce(point, comma), markers)
            self._add_values(".", pc.coalesce(point, comma).to_numpy())
            self._add_values(",", pc.coalesce(comma, point).to_numpy())
            self._add_marks(cells)
            if text.characters(cells).translate(None, b"0123456789+-.,eE"):
                self.marks.add("ornament")

    def _add_values(self, mark: str, values: np.ndarray) -> None:
        with np.errstate(all="ignore"):  # a cell may be infinite
            self._add_extent(mark, float(values.sum()), float(np.abs(values).max()))

    def _add_extent(self, mark: str, total: float, peak: float) -> None:
        self.sums[mark] = self.sums.get(mark, 0) + total
        self.peaks[mark] = max(self.peaks.get(mark, 0), peak)

    def _add_marks(self, cells: pa.Array) -> None:
        raw = text.characters(cells)
        marks = {chr(mark) for mark in b".," if mark in raw}
        if any(letter in raw for letter in b"eEfF"):  # an exponent, or infinity
            marks.add("e")
        if marks & {".", ","} and self.marked is None:
            self.marked = next(cell for cell in map(str, cells) if "." in cell or "," in cell)
        if not marks and self.exact_type != "int64" and text.has_codes(cells):
            marks.add("code")
        if b"+" in raw and "e" not in marks:
            marks.add("ornament")
        self.marks |= marks

    def proven_decimal(self) -> str | None:
        """The decimal mark under which more of the cells are numbers."""
        if self.numbers["."] == self.numbers[","]:
            return None
        return max(".,", key=lambda decimal: self.numbers[decimal])


@dataclass
class Survey:
    rows: int = 0
    flawed: int = 0
    columns: dict[str, Tally] = field(default_factory=dict)
    repairs: Counter[str] = field(default_factory=Counter)
    files: int = 0  # whose first line was read
    # Rows with a label such as Total, by label. `resolve_totals` adds them to the counts above.
    labelled: dict[str, Survey] = field(default_factory=dict)

    def tally(self, name: str) -> Tally:
        if name not in self.columns:
            size = SAMPLE_SIZE if len(self.columns) < _LEADING_COLUMNS else _SMALL_SAMPLE
            self.columns[name] = Tally(integers=Integers(size))
        return self.columns[name]

    def merge(self, other: Survey) -> None:
        self.rows += other.rows
        self.flawed += other.flawed
        self.repairs += other.repairs
        self.files += other.files
        for name, tally in other.columns.items():
            self.tally(name).merge(tally)
        for label, rows in other.labelled.items():
            self.labelled.setdefault(label, Survey()).merge(rows)

    @classmethod
    def total(cls, parts: Sequence[Survey]) -> Survey:
        whole = cls()
        for part in parts:
            whole.merge(part)
        return whole
