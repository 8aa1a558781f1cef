"""What each column of the input holds, as counts that add up over its parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.pipeline.input import cells as text

_EXACT_DIGITS = 15  # a double holds no longer integer for certain


@dataclass(frozen=True)
class IntegerRun:
    """A stretch of consecutive rows of integers: enough to tell a key from a measurement."""

    length: int = 0
    distinct: int = 0
    low: float = 0
    high: float = 0
    rising: bool = False

    @classmethod
    def of(cls, array: pa.Array) -> IntegerRun:
        values = array.drop_null().to_numpy()
        if not len(values) or not np.isfinite(values).all() or (values % 1).any():
            return cls(len(values))
        rising = bool((np.diff(values) > 0).all())
        return cls(len(values), len(np.unique(values)), values.min(), values.max(), rising)


@dataclass
class Tally:
    """Counts for one column, which add up over parts of the input."""

    written: int = 0  # cells that hold anything
    filled: int = 0  # of those, the ones that are no marker of a missing value
    numbers: Counter[str] = field(default_factory=Counter)  # by decimal mark
    # Seen in numbers: ".", ",", "e", "ornament" (as in $1,200) and "code" (as in 007).
    marks: set[str] = field(default_factory=set)
    word: str | None = None  # a cell that is no number
    marked: str | None = None  # a number with a point or a comma
    run: IntegerRun = IntegerRun()

    def merge(self, other: Tally) -> None:
        self.written += other.written
        self.filled += other.filled
        self.numbers += other.numbers
        self.marks |= other.marks
        self.word = self.word or other.word
        self.marked = self.marked or other.marked
        self.run = max(self.run, other.run, key=lambda run: run.length)

    def add_numbers(self, values: pa.Array, markers: Sequence[str]) -> None:
        self.written += len(values) - values.null_count
        values = text.present(values.cast(pa.float64(), safe=False), markers)
        self.filled += len(values) - values.null_count
        if self.run.length < 1000:
            self.run = max(self.run, IntegerRun.of(values), key=lambda run: run.length)

    def add_text(self, cells: pa.Array, markers: Sequence[str]) -> None:
        given = len(cells) - cells.null_count
        cells = text.without(text.narrowed(cells), markers).drop_null()
        values = text.plain_numbers(cells, ".")
        if values is None or pc.any(pc.is_nan(values)).as_py():
            cells = text.without(cells, text.MISSING).drop_null()
            values = text.plain_numbers(cells, ".")
        self.written += given - len(cells)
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
        other = "," if decimal == "." else "."
        self.numbers[decimal] += len(cells)
        if decimal not in self._add_marks(cells):
            self.numbers[other] += len(cells)
        elif pc.all(text.is_number(cells[:64], other)).as_py():  # else the mark is proven
            self.numbers[other] += text.is_number(cells, other).true_count

    def _add_mixed(self, cells: pa.Array, markers: Sequence[str]) -> None:
        by_mark = {decimal: text.is_number(cells, decimal) for decimal in ".,"}
        self.numbers += {decimal: mask.true_count for decimal, mask in by_mark.items()}
        either = pc.or_(*by_mark.values())
        self.written += either.false_count
        self.filled += either.false_count
        if self.word is None and either.false_count:
            self.word = cells[pc.index(either, False).as_py()].as_py()[:200]
        if either.true_count:
            cells = cells.filter(either)
            self.add_numbers(pc.coalesce(*(text.numbers(cells, mark) for mark in ".,")), markers)
            self._add_marks(cells)
            if text.characters(cells).translate(None, b"0123456789+-.,eE"):
                self.marks.add("ornament")

    def _add_marks(self, cells: pa.Array) -> set[str]:
        raw = text.characters(cells)
        marks = {chr(mark) for mark in b".," if mark in raw}
        if any(letter in raw for letter in b"eEfF"):  # an exponent, or infinity
            marks.add("e")
        if marks & {".", ","} and self.marked is None:
            self.marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))[0].as_py()
        if len(cells) and not marks:
            lengths = pc.binary_length(cells)
            padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
            if pc.any(padded).as_py() or pc.max(lengths).as_py() > _EXACT_DIGITS:
                marks.add("code")
        if b"+" in raw and "e" not in marks:
            marks.add("ornament")
        self.marks |= marks
        return marks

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

    def tally(self, name: str) -> Tally:
        return self.columns.setdefault(name, Tally())

    @classmethod
    def total(cls, parts: Sequence[Survey]) -> Survey:
        whole = cls()
        for part in parts:
            whole.rows += part.rows
            whole.flawed += part.flawed
            whole.repairs += part.repairs
            for name, tally in part.columns.items():
                whole.tally(name).merge(tally)
        return whole
