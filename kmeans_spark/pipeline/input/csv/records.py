"""Delimited text as columns of text cells. A row that does not fit is kept, and says why."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.input.cells import characters, keep, trimmed
from kmeans_spark.pipeline.input.csv.layout import Layout
from kmeans_spark.pipeline.input.csv.totals import labels_of
from kmeans_spark.pipeline.input.lines import require_all_lines
from kmeans_spark.text import excerpt

MAX_ROW_CHARACTERS = 64 * 2**20
_SKIPPED = ("blank", "header", "comment")  # the repairs that leave no row


class MaybeSplit(InputError):
    """The text is broken, unless it is just one split of a file and was cut in the wrong place."""


@dataclass
class Records:
    written: list[pa.Array]  # the cells' text, with its surrounding spaces; null where empty
    flaws: pa.Array  # why the row is no row of data; null for most
    repairs: Counter[str]
    breaks: int  # line breaks inside cells
    labels: pa.Array | None = None  # of the sound rows that may be totals

    def __post_init__(self) -> None:
        self.columns = list(map(trimmed, self.written))

    def flaws_with_totals(self, layout: Layout, data_labels: Collection[str]) -> pa.Array:
        if self.labels is None:
            return self.flaws
        flaws = self.flaws.to_pylist()
        for row, label in enumerate(self.labels.to_pylist()):
            if label and label not in data_labels:
                flaws[row] = _flaw("the row is a total", self.cells(row), layout)
        return pa.array(flaws, pa.string())

    def cells(self, row: int) -> list[str]:
        return [column[row].as_py() or "" for column in self.columns]


def parse(texts: Iterable[str], layout: Layout, skip: int) -> Iterator[Records]:
    """The rows of consecutive runs of whole lines, after the first `skip` lines."""
    pending = ""
    for text in texts:
        if skip:
            *skipped, text = text.split("\n", skip)
            skip -= len(skipped)
        text = pending + layout.normalise(_without_byte_order_marks(text))
        pending = ""
        if layout.quote and layout.quote in text:
            _require_known_escapes(text, layout)
            if not _quotes_are_simple(text, layout):
                end = _end_of_whole_rows(text, layout)
                text, pending = _with_tidy_quotes(text[:end], layout), text[end:]
        if text:
            yield _records(text, layout)
        if len(pending) > MAX_ROW_CHARACTERS:
            break
    if pending:
        raise MaybeSplit(_never_closed(pending))
    if skip:
        raise MaybeSplit("a file ends above its first row; it may have changed meanwhile")


def _without_byte_order_marks(text: str) -> str:
    """Files joined end to end have one at the start of a line."""
    mark = "\N{BYTE ORDER MARK}"
    return re.sub(f"(?m)^{mark}+", "", text) if mark in text else text


def _never_closed(text: str) -> str:
    return (
        f"a quote is opened and not closed in the row that starts {excerpt(text)};"
        " mend it, or give --quote none or --escape backslash"
    )


def _require_known_escapes(text: str, layout: Layout) -> None:
    if not (layout.backslash or layout.quoting_given) and (at := layout.escaped_quote(text)):
        raise MaybeSplit(
            f"a quote follows a backslash in {excerpt(text[max(0, at - 30) :])};"
            " give --escape backslash or --escape double"
        )


def _end_of_whole_rows(text: str, layout: Layout) -> int:
    """Where the row that is still inside a quoted cell starts, or the text's length."""
    row_start = outside = 0
    for cell in layout.quoted_cell.finditer(text):
        row_start = max(row_start, text.rfind("\n", outside, cell.start()) + 1)
        outside = cell.end()
        if not cell[1]:
            return row_start
        if "\n" not in cell[0]:
            continue
        # A stray quote would otherwise swallow every row up to the next one.
        if text[outside] not in (layout.separator, "\n") and layout.separator != " ":
            raise MaybeSplit(_never_closed(text[row_start:]))
        lines = text[row_start : text.index("\n", outside)]
        meant = layout.quoting_given or layout.quote * 2 in lines
        if not meant and all(map(layout.is_row_without_quotes, lines.split("\n"))):
            raise MaybeSplit(
                f"the lines from {excerpt(lines)} are either rows with stray quotes, or one"
                " row with line breaks in a cell; give --quote none or --escape double"
            )
    return len(text)


def _quotes_are_simple(text: str, layout: Layout) -> bool:
    """The quick test: the quotes pair up within their lines, and each pair encloses a cell."""
    raw = np.frombuffer(text.encode(), np.uint8)
    quotes = np.flatnonzero(raw == ord(layout.quote))
    if (np.searchsorted(quotes, np.flatnonzero(raw == ord("\n"))) % 2).any():
        return False
    # Before the text's first byte, the index wraps round to its last: a line feed.
    outside = raw[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    return not outside.tobytes().translate(None, f"\n{layout.separator}{layout.quote}".encode())


def _with_tidy_quotes(text: str, layout: Layout) -> str:
    """Drop the spaces outside quotes, and quote `"Best" shop` whole, so that it keeps its own."""
    quote, separator = layout.quote, layout.separator
    if separator == " ":
        return text

    def mend(cell: re.Match[str]) -> str:
        if not cell[2].strip() or separator in cell[0]:
            return cell[0].strip()
        return quote + cell[0].replace(quote, quote * 2) + quote

    return re.sub(rf"{layout.quoted_cell.pattern}([^{re.escape(separator)}\n]*)", mend, text)


def _records(text: str, layout: Layout) -> Records:
    if layout.backslash and "\\\\" in text:
        text = layout.quoted_cell.sub(lambda cell: cell[0].replace("\\\\", "\\"), text)
    records = _regular(text, layout) or _irregular(text, layout)
    if all(column.null_count for column in records.columns):
        blank = np.all([np.asarray(column.is_null()) for column in records.columns], axis=0)
        _drop(records, blank & np.asarray(records.flaws.is_null()), "blank")
    if layout.header_is_unmistakable:
        _drop(records, _repeated_headers(records, layout.header), "header")
    if layout.padded:
        records.written = records.columns
    skipped = sum(records.repairs[repair] for repair in _SKIPPED)
    require_all_lines(text, len(records.flaws) + records.breaks + skipped)
    if (labels := labels_of(records.columns)) is not None:
        records.labels = keep(labels, records.flaws.is_null())
    return records


def _regular(text: str, layout: Layout) -> Records | None:
    """With Arrow's fast parser, if every row has the right number of cells."""
    if layout.separator == " " and "  " in text:
        return None
    names = [str(position) for position in range(len(layout.names))]
    data = text.encode()
    with suppress(pa.ArrowInvalid):
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=layout.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        columns = [column.combine_chunks() for column in table.columns]
        quoted = columns if layout.quote and layout.quote in text else []
        breaks = sum(characters(column).count(b"\n") for column in quoted)
        flaws = pa.nulls(len(table), pa.string())
        records = Records(columns, flaws, Counter(), breaks)
        if b"#" in characters(columns[0]):
            comments = np.array(pc.starts_with(records.columns[0], "#").fill_null(False))
            for row in np.flatnonzero(comments).tolist():
                comments[row] = layout.is_comment(records.cells(row))
            _drop(records, comments, "comment")
        return records
    return None


def _irregular(text: str, layout: Layout) -> Records:
    """With Python's parser, which takes rows of any length."""
    width = len(layout.names)
    rows, flaws, repairs = [], [], Counter[str]()
    breaks = 0
    for written, _ in layout.rows(text, trim=False):
        breaks += "".join(written).count("\n")
        cells = [cell.strip() for cell in written]
        if not any(cells):
            repairs["blank"] += 1
            continue
        if layout.is_comment(cells):
            repairs["comment"] += 1
            continue
        flaw = None
        if len(cells) != width:
            filled = [cell for cell in written if cell.strip()]
            # Under a header that ends in a separator, a shifted cell lands in the unnamed column.
            spare = width - 1 if layout.header and not layout.header[-1] else width
            if layout.fewest_cells <= len(cells) < width:
                repairs["short"] += 1
            elif len(cells) > width and not any(cells[spare:]):
                pass
            elif len(filled) == width and layout.separator == "\t":
                repairs["doubled"] += 1
                written = filled
            else:
                flaw = _flaw(f"the row does not have {width} cells", cells, layout)
            written = (written + [""] * width)[:width]
        rows.append(written)
        flaws.append(flaw)
    columns = [pa.array([row[at] or None for row in rows], pa.string()) for at in range(width)]
    return Records(columns, pa.array(flaws, pa.string()), repairs, breaks)


def _flaw(cause: str, cells: list[str], layout: Layout) -> str:
    """The cause with the row's own text, which its columns may be unable to hold."""
    text = layout.separator.join(cells).replace('"', "'")
    return f'{cause}: "{text}"'


def _repeated_headers(records: Records, header: tuple[str, ...]) -> np.ndarray:
    """Files joined end to end repeat their header."""
    same = np.array(records.flaws.is_null())
    for column, name in zip(records.columns, header, strict=True):
        if not same.any():
            break
        same &= np.asarray(pc.equal(column, name).fill_null(False) if name else column.is_null())
    return same


def _drop(records: Records, rows: np.ndarray, repair: str) -> None:
    if rows.any():
        kept = pa.array(~rows)
        records.columns = [column.filter(kept) for column in records.columns]
        records.written = [column.filter(kept) for column in records.written]
        records.flaws = records.flaws.filter(kept)
        records.repairs[repair] += int(rows.sum())
