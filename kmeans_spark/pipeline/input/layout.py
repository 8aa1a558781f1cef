"""The layout of a delimited file, from its first lines: separator, title rows and header."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.input.cells import MISSING, is_number, narrowed
from kmeans_spark.pipeline.settings import InputSettings
from kmeans_spark.words import excerpt, plain

NO_SEPARATOR = "\x1f"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "none": NO_SEPARATOR}
# Commas come late, since they are also decimal marks.
_SEPARATORS = "\t;|, "
_ROWS_EXAMINED = 200


@dataclass(frozen=True)
class Layout:
    separator: str
    quote: str  # empty if cells are never quoted
    backslash: bool  # a quote inside a quoted cell is \" rather than ""
    skip: int = 0  # lines before the first row of data, the header among them
    header: tuple[str, ...] = ()  # as written; empty if there is none
    names: tuple[str, ...] = ()
    fewest_cells: int = field(default=1, compare=False)  # a shorter row lacks a number
    titles: tuple[str, ...] = field(default=(), compare=False)

    def normalise(self, text: str) -> str:
        """Text with doubled quotes and no padding that a parser could take for cells."""
        if self.backslash:
            text = re.sub(rf"\\([\\{re.escape(self.quote)}])", self._unescape, text)
        if self.separator == " " and any(gap in f"\n{text}" for gap in ("\n ", " \n")):
            text = re.sub(r"(?m)^ +| +$", "", text)
        return text

    def _unescape(self, found: re.Match[str]) -> str:
        return self.quote * 2 if found[1] == self.quote else found[0]

    def rows(self, text: str) -> Iterator[tuple[list[str], int]]:
        """Each row's cells, with the number of lines read so far."""
        csv.field_size_limit(2**31 - 1)
        reader = csv.reader(
            io.StringIO(text.replace("\0", "") if "\0" in text else text),
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
        )
        for cells in reader:
            yield [cell.strip() for cell in cells], reader.line_num


def sniff(head: str, settings: InputSettings) -> Layout:
    """The layout of a file that starts with `head`. Whatever the settings give is not guessed."""
    skipped = settings.skip_rows or 0
    *titles, text = head.split("\n", skipped)
    layout = _dialect(text, settings)
    lines = ((cells, end) for cells, end in layout.rows(layout.normalise(text)) if any(cells))
    found = list(islice(lines, _ROWS_EXAMINED))
    if not found or len(titles) < skipped:
        return layout
    rows = [cells for cells, _ in found]
    shape = _Shape(rows, settings.missing_values)

    at_top = settings.skip_rows is not None
    header = None if settings.header is False else shape.header_row(at_top)
    if header is None and settings.header:
        header = 0 if at_top else shape.first_data_row()
    first = header + 1 if header is not None else 0 if at_top else shape.first_data_row()
    titles += [
        " ".join(filter(None, cells)) for cells in rows[: first if header is None else header]
    ]
    if settings.separator is None and header is None and first and _may_be_one_column(text):
        raise InputError(
            "this is either one column with decimal commas, or two columns below a title;"
            " give --separator none or --separator ,"
        )
    written = () if header is None else shape.aligned(rows[header])
    return replace(
        layout,
        skip=skipped + (found[first - 1][1] if first else 0),
        header=written,
        names=_unique(written or ("",) * shape.width),
        fewest_cells=max(np.flatnonzero(shape.numeric).tolist(), default=0) + 1,
        titles=tuple(titles),
    )


def _may_be_one_column(text: str) -> bool:
    return bool(re.fullmatch(r"[^,\n]*\n(?:-?\d+(?:,\d+)?\n+)+", text))


def _dialect(text: str, settings: InputSettings) -> Layout:
    quote = "" if settings.quote == "none" else settings.quote
    given = settings.separator or ("\t" if settings.format == "tsv" else None)
    separator = SEPARATOR_NAMES.get(given, given) if given else _sniff_separator(text, quote)
    if len(separator.encode()) != 1 or len(quote.encode()) > 1 or separator in (quote, "\n"):
        raise InputError(
            "--separator and --quote take two different ASCII characters, or the word none"
        )
    # A backslash before a closing quote may just end a Windows path.
    escaped = re.search(rf"\\{re.escape(quote)}[^{re.escape(separator + quote)}\n]", text)
    backslash = settings.escape == "backslash" if settings.escape else bool(escaped)
    return Layout(separator, quote, backslash and bool(quote))


def _sniff_separator(text: str, quote: str) -> str:
    if declared := re.match(r'"?sep=(.)"?\n', text):
        return declared[1]
    # The sniffer is shown no quotes: it takes whatever stands beside one for the separator.
    mark = re.escape(quote or '"')
    masked = re.sub(
        rf"(?<![^\n{_SEPARATORS}]){mark}[^{mark}]*(?:{mark}{mark}[^{mark}]*)*{mark}|['\"]",
        "x",
        text,
    )
    lines = [re.sub(" +", " ", line.strip(" ")) for line in masked.split("\n") if line.strip()]
    lines = lines[:_ROWS_EXAMINED]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        separator = sniffer.sniff("\n".join(lines), _SEPARATORS).delimiter
    except csv.Error:
        separator = " "
    if separator != " ":
        return separator
    # Rows of unequal length defeat the sniffer, and spaces are often just part of the text.
    reach = {each: sum(each in line for line in lines) for each in _SEPARATORS[:-1]}
    widest = max(reach, key=lambda each: reach[each])
    words = " ".join(lines).split()
    marks = ".," if widest == "," else "."
    numeric = sum(_numbers(words, marks))
    spaced = 2 * sum(" " in line for line in lines) > len(lines)
    if spaced and 2 * numeric >= len(words):
        return " "
    if 2 * reach[widest] >= len(lines) > 0:
        return widest
    return " " if spaced and numeric >= len(lines) - 1 else NO_SEPARATOR


def _numbers(cells: list[str], marks: str = ".,") -> NDArray[np.bool_]:
    array = narrowed(pa.array(cells, pa.string()))
    return np.any([is_number(array, mark).to_numpy(zero_copy_only=False) for mark in marks], axis=0)


class _Shape:
    """Which cells of the first rows are numbers, and what that says about the top of the file."""

    def __init__(self, rows: list[list[str]], markers: tuple[str, ...]) -> None:
        self.rows = rows
        body = slice(len(rows) // 2, None)
        lengths = Counter(len(cells) for cells in rows[body])
        overall = Counter(len(cells) for cells in rows)
        self.width = max(lengths, key=lambda length: (overall[length], length))
        flat = [cell for cells in rows for cell in (cells + [""] * self.width)[: self.width]]
        missing = {*MISSING, *markers}
        self.filled = np.array([bool(cell) for cell in flat]).reshape(len(rows), -1)
        self.number = _numbers(flat).reshape(self.filled.shape)
        stated = np.array([cell not in missing for cell in flat]).reshape(self.filled.shape)
        self.text = stated & ~self.number
        numbers = self.number.sum(axis=0)
        self.numeric = (numbers > 0) & (
            (self.number[body].sum(axis=0) > self.text[body].sum(axis=0))
            | (numbers >= self.text.sum(axis=0))
        )
        self.usual = self.filled[body].mean(axis=0) >= 0.5

    def header_row(self, at_top: bool) -> int | None:
        """The fullest row that names columns, among those above the data."""
        candidates, data_rows = [], 0
        for row in range(1 if at_top else len(self.rows)):
            if self._names_columns(row):
                candidates.append(row)
            elif self._holds_data(row):
                data_rows += 1
            # One or two lines such as "Rows:,40" may look like data and still precede the header.
            if data_rows > (0 if candidates else 2) or len(candidates) > 30:
                break
        if not self.numeric.any():
            return candidates[0] if candidates else None
        return max(candidates, key=self._fullness, default=None)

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
        words, numbers = self.text[row, self.numeric].sum(), self.number[row, self.numeric].sum()
        if words > numbers or (words and words == numbers and self._named_by_words(row)):
            return True
        return self._is_scale(row) and not (row + 1 < len(self.rows) and self._is_scale(row + 1))

    def _named_by_words(self, row: int) -> bool:
        return row == 0 or not self._holds_data(row - 1)

    def _is_scale(self, row: int) -> bool:
        """Whether the row's numbers are names: 0, 1, 2 from pandas, or years, or wavelengths."""
        cells = [self.rows[row][column] for column in np.flatnonzero(self.number[row])]
        if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
            return False
        start, steps = int(cells[0]), {int(b) - int(a) for a, b in pairwise(cells)}
        if steps == {1} and 1900 <= start <= 2100:
            return True
        if start == 0:
            below = [cell for cells in self.rows[row + 1 : row + 6] for cell in cells]
            return steps == {1} and (len(cells) > 2 or any("." in cell for cell in below))
        return start >= 100 and len(cells) > 4 and len(steps) == 1 and min(steps) > 0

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


def _unique(header: tuple[str, ...]) -> tuple[str, ...]:
    """Names that Spark, which ignores case, can tell apart."""
    names: list[str] = []
    taken: set[str] = set()
    written = {plain(cell) for cell in header}
    for position, cell in enumerate(header):
        name = stem = re.sub(r"\s*\n\s*", " ", cell) or f"_c{position}"
        copy = 1
        while plain(name) in taken or (copy > 1 and plain(name) in written):
            copy += 1
            name = f"{stem}_{copy}"
        names.append(name)
        taken.add(plain(name))
    return tuple(names)
