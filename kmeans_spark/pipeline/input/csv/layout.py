"""The layout of a delimited file, from its first lines: separator, title rows and header."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.config.settings import InputSettings
from kmeans_spark.pipeline.input.cells import MISSING
from kmeans_spark.pipeline.input.csv.shape import Shape, are_numbers
from kmeans_spark.text import excerpt, plain

NO_SEPARATOR = "\x1f"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "none": NO_SEPARATOR}
# In order of preference. Commas come late, since they are also decimal marks.
_SEPARATORS = "\t;|, "
_ROWS_EXAMINED = 200
_NUL = "\udc00"  # stands in for NUL, which Python 3.10's csv refuses; no decoded text holds it
# Looser than `cells.is_number`, which is slow on a single cell.
_NUMBER_LIKE = re.compile(r"[^\w#]*\d[\d\WeE]*")
Line = tuple[list[str], int]  # a row's cells, and the number of lines up to its end


@dataclass(frozen=True)
class Layout:
    separator: str
    quote: str  # empty if cells are never quoted
    backslash: bool  # a quote inside a quoted cell is \" rather than ""
    skip: int = 0  # lines before the first row of data, the header among them
    header: tuple[str, ...] = ()  # as written; empty if there is none
    names: tuple[str, ...] = ()
    numeric: tuple[int, ...] = field(default=(), compare=False)  # positions, from the first rows
    titles: tuple[str, ...] = field(default=(), compare=False)
    padded: bool = False  # the first row has a space after each separator, so spaces are not data
    quoting_given: bool = False  # --escape says that quotes are meant as quotes

    @property
    def fewest_cells(self) -> int:
        """A shorter row lacks a number."""
        return self.numeric[-1] + 1 if self.numeric else 1

    @property
    def header_is_unmistakable(self) -> bool:
        """Whether a row that equals the header cannot be data, as 0,1,2 can."""
        words = any(cell and not _NUMBER_LIKE.fullmatch(cell) for cell in self.header)
        return words and (bool(self.numeric) or len(self.header) > 1)

    @property
    def quoted_cell(self) -> re.Pattern[str]:
        """Its one group is empty if the text ends before the cell does."""
        quote, stop = re.escape(self.quote), re.escape(self.separator) + r"\n"
        inside = f"[^{quote}]*(?:{quote}{quote}[^{quote}]*)*"
        return re.compile(rf"(?<![^{stop}]) *{quote}{inside}({quote} *|\Z)")

    def escaped_quote(self, text: str) -> int | None:
        """The end of the first \\" that cannot be a cell's end, as in a quoted Windows path."""
        stops = re.escape(self.separator + self.quote)
        found = re.search(rf"\\{re.escape(self.quote)} *[^{stops}\n ]", text)
        return found.end() if found else None

    def is_comment(self, cells: list[str]) -> bool:
        """Whether the line starts with # and cannot be a row, as #1,5.5 and #N/A,2 can."""
        if not self.numeric or not _may_be_comment(cells):
            return False
        if len(cells) != len(self.names):
            return True
        stated = [cells[at] for at in self.numeric if cells[at] not in MISSING]
        return bool(stated) and not any(map(_NUMBER_LIKE.fullmatch, stated))

    def is_row_without_quotes(self, line: str) -> bool:
        """Whether the line is a sound row if its quotes are taken as ordinary characters."""
        cells = line.split() if self.separator == " " else line.split(self.separator)
        if len(cells) != len(self.names) or not self.numeric:
            return not cells or not line
        values = (cells[at].strip() for at in self.numeric)
        return all(cell in MISSING or _NUMBER_LIKE.fullmatch(cell) for cell in values)

    def normalise(self, text: str) -> str:
        """Text with doubled quotes and no padding that a parser could take for cells."""
        if self.backslash:
            text = re.sub(rf"\\([\\{re.escape(self.quote)}])", self._unescape, text)
        if self.separator == " " and any(gap in f"\n{text}" for gap in ("\n ", " \n")):
            text = re.sub(r"(?m)^ +| +$", "", text)
        return text

    def _unescape(self, found: re.Match[str]) -> str:
        return self.quote * 2 if found[1] == self.quote else found[0]

    def rows(self, text: str, trim: bool = True) -> Iterator[Line]:
        csv.field_size_limit(2**31 - 1)
        has_nul = "\0" in text
        reader = csv.reader(
            io.StringIO(text.replace("\0", _NUL) if has_nul else text),
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=trim or self.separator == " ",
        )
        for cells in reader:
            if has_nul:
                cells = [cell.replace(_NUL, "\0") for cell in cells]
            yield [cell.strip() for cell in cells] if trim else cells, reader.line_num


def _may_be_comment(cells: list[str]) -> bool:
    first = cells[0]
    if not first.startswith("#") or first in MISSING:
        return False
    return first[1:2] in ("", " ", "#") or not any(map(_NUMBER_LIKE.fullmatch, cells[1:]))


def sniff(head: str, settings: InputSettings) -> Layout:
    """The layout of a file that starts with `head`. Whatever the settings give is not guessed."""
    skipped = settings.skip_rows or 0
    *titles, text = head.split("\n", skipped)
    layout = _dialect(text, settings)
    if _has_stray_quotes(text, layout):
        layout = replace(layout, quote="", backslash=False)
    lines = ((cells, end) for cells, end in layout.rows(layout.normalise(text)) if any(cells))
    every = list(islice(lines, _ROWS_EXAMINED + text.count("\n#")))
    if not every or len(titles) < skipped:
        return layout
    found, shape = _without_comments(every, settings)
    header, first = _top(found, shape, settings)
    if settings.separator is None and header is None and first and _may_be_one_column(text):
        raise InputError(
            "this is either one column with decimal commas, or two columns below a title;"
            " give --separator none or --separator ,"
        )
    skip = found[first - 1][1] if first else 0
    above = [cells for cells, end in every if end < skip + (header is None)]
    top = text.split("\n")[found[first if header is None else header][1] - 1]
    written = () if header is None else shape.aligned(found[header][0])
    return replace(
        layout,
        skip=skipped + skip,
        header=written,
        padded=top.count(layout.separator) == top.count(f"{layout.separator} ") > 0,
        names=_unique(written or ("",) * shape.width),
        numeric=shape.numeric_columns,
        titles=(*titles, *(" ".join(filter(None, cells)) for cells in above)),
    )


def _without_comments(lines: list[Line], settings: InputSettings) -> tuple[list[Line], Shape]:
    """The lines of the table. Its header may be a comment, as `numpy.savetxt` writes it."""

    def shape_of(some: list[Line]) -> Shape:
        return Shape([cells for cells, _ in some], settings.missing_values)

    table = [line for line in lines if not _may_be_comment(line[0])]
    if len(table) in (0, len(lines)) or not (shape := shape_of(table)).numeric.any():
        return lines, shape_of(lines)
    if settings.header is False or shape.header_row(settings.skip_rows is not None) is not None:
        return table, shape
    top = lines.index(table[0])
    later = [cells for cells, _ in lines[top:] if cells[0] == "#" or cells[0].startswith("# ")]
    for cells, end in reversed(lines[:top]):
        names = cells[1:] if cells[0] == "#" and len(cells) > shape.width else cells
        # Where comments also stand between the rows, the first is just one more.
        alone = settings.header or all(each == cells or len(each) == shape.width for each in later)
        if len(names) == shape.width and alone:
            headed = [(names, end), *table]
            shape_with = shape_of(headed)
            if settings.header or shape_with.header_row(at_top=True) == 0:
                return headed, shape_with
    return table, shape


def _top(lines: list[Line], shape: Shape, settings: InputSettings) -> tuple[int | None, int]:
    """Which line is the header, if any, and which is the first of data."""
    at_top = settings.skip_rows is not None
    header = None if settings.header is False else shape.header_row(at_top)
    if header is None:
        first = 0 if at_top else shape.first_data_row()
        if settings.header:
            return first, first + 1
        if settings.header is None and shape.may_be_header(first):
            raise InputError(
                f"the first row, {excerpt(' | '.join(lines[first][0]))}, could be data or the"
                " columns' names; give --header or --no-header"
            )
        if first and len(above := lines[first - 1][0]) == shape.width and not all(above):
            raise InputError(
                f"{excerpt(' | '.join(above))} could be a title, or a row with empty"
                f" cells; give --skip-rows {lines[first - 1][1]} or --skip-rows 0"
            )
        return None, first
    if header and shape.is_like_data(header - 1) and lines[header][1] == lines[header - 1][1] + 1:
        raise InputError(
            f"{excerpt(' | '.join(lines[header][0]))} could be the header, but the row above it"
            f" looks like data; give --skip-rows {lines[header - 1][1]}, or --no-header, or"
            " --header with --skip-rows 0"
        )
    return header, header + 1


def _has_stray_quotes(text: str, layout: Layout) -> bool:
    """Whether quotes are just characters, as among word vectors: between spaces, with no pair."""
    if layout.separator != " " or not layout.quote or layout.quoting_given:
        return False
    lines = [line for line in text.split("\n") if line.strip()]
    odd = [line for line in lines if line.count(layout.quote) % 2 and not line.startswith("# ")]
    if not odd:
        return False
    shape = Shape([line.split() for line in lines[:_ROWS_EXAMINED]], ())
    unquoted = replace(layout, names=("",) * shape.width, numeric=shape.numeric_columns)
    return all(map(unquoted.is_row_without_quotes, odd))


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
    layout = Layout(separator, quote, False, quoting_given=bool(settings.escape))
    escaped = settings.escape == "backslash" if settings.escape else layout.escaped_quote(text)
    return replace(layout, backslash=bool(quote and escaped))


def _sniff_separator(text: str, quote: str) -> str:
    if declared := re.match(r'"?sep=(.)"?\n', text):
        return declared[1]
    uncommented = re.sub(r"(?m)^#[ #].*\n", "", text)
    text = uncommented if uncommented.strip() else text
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
    numeric = sum(are_numbers(words, marks))
    spaced = 2 * sum(" " in line for line in lines) > len(lines)
    if spaced and 2 * numeric >= len(words):
        return " "
    if 2 * reach[widest] >= len(lines) > 0:
        return widest
    return " " if spaced and numeric >= len(lines) - 1 else NO_SEPARATOR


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
