"""One sheet of each workbook, as the CSV that a spreadsheet would save of it."""

from __future__ import annotations

import csv
import io
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time
from functools import partial
from posixpath import basename
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.config.settings import InputSettings
from kmeans_spark.pipeline.input.files.archives import Derived, expanded
from kmeans_spark.pipeline.input.files.listing import CONTENT, PATH, Listing
from kmeans_spark.pipeline.input.files.paths import canonical
from kmeans_spark.text import listing, plain

MAX_WORKBOOK_BYTES = 2**27  # about 20 million cells, which one task holds as text
_START, _FACTS = "_start", "_facts"  # a line's byte offset; on line 1, JSON about the sheet


class Sheets(Derived):
    """`settings` are those with which `Delimited` must read the lines."""

    def __init__(self, stored: Listing, settings: InputSettings) -> None:
        super().__init__(stored)
        stored.require_at_most(MAX_WORKBOOK_BYTES, self.files, "a workbook", "save it as CSV")
        contents = stored.contents(self.files)
        schema = T.StructType().add(CONTENT, "binary").add(_START, "long").add(_FACTS, "string")
        schema = T.StructType([*schema, *contents.schema.fields[1:]])
        convert = partial(expanded, partial(_as_csv, settings.sheet, settings.decimal or "."))
        self._lines = self.cached(contents.mapInArrow(convert, schema))  # parsing is slow
        firsts = self._lines.where(F.col(_FACTS).isNotNull()).select(PATH, _FACTS).collect()
        self._uris = {canonical(unquote(uri)): uri for uri, _ in firsts}
        facts = [json.loads(each) for _, each in sorted(firsts)]
        names = listing(list(dict.fromkeys(each["sheet"] for each in facts)))
        others = listing(list(dict.fromkeys(name for each in facts for name in each["others"])))
        self.description = {"format": "xlsx", "sheet": names}
        hint = f"; --sheet names another: {others}" if others else ""
        self.notes.append(f"Read the sheet {names}{hint}.")
        # A cell that holds a number is never in doubt, whatever the cells of text suggest.
        decimal = settings.decimal or ("." if any(each["fractions"] for each in facts) else None)
        self.settings = replace(
            settings, separator=",", quote='"', escape="double", encoding="utf-8", decimal=decimal
        )

    def first_bytes(self, file: str, size: int) -> bytes:
        lines = self._of([file]).where(F.col(_START) < size).select(CONTENT).collect()
        return b"".join(line + b"\n" for (line,) in lines)[:size]

    def text(self, files: Sequence[str], whole: bool) -> DataFrame:
        return self._of(files).drop(_START, _FACTS)

    def _of(self, files: Sequence[str]) -> DataFrame:
        return self._lines.where(F.col(PATH).isin([self._uris[canonical(each)] for each in files]))


def _as_csv(
    wanted: str | None, decimal: str, stream: IO[bytes], file: str
) -> Iterator[list[pa.Array]]:
    import openpyxl

    rows, fractions = [], False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions that it does not know
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheet = _choose(book.worksheets, wanted, basename(file))
            sheet.reset_dimensions()  # some programs state too few rows
            for cells in sheet.iter_rows():
                row = [_text(cell, decimal) for cell in cells]
                fractions = fractions or any(isinstance(cell.value, float) for cell in cells)
                while row and not row[-1]:
                    row.pop()
                rows.append((_joined(row), max(len(row), 1)))
    except InputError:
        raise
    except Exception as error:  # from the zip, the XML or any cell
        raise InputError(
            f"{basename(file)} is not a sound .xlsx workbook ({error}); save it again, or as CSV"
        ) from None
    width = max((cells for _, cells in rows), default=1)
    padded = (text + "," * (width - cells) + "\n" for text, cells in rows or [("", 1)])
    lines = [line for text in padded for line in text.encode().splitlines()]
    starts = np.cumsum([0, *(len(line) + 1 for line in lines[:-1])])
    others = [each.title for each in book.worksheets if each is not sheet]
    facts = json.dumps({"sheet": sheet.title, "others": others, "fractions": fractions})
    yield [
        pa.array(lines, pa.binary()),
        pa.array(starts, pa.int64()),
        pa.array([facts, *[None] * (len(lines) - 1)], pa.string()),
    ]


def _choose(sheets: Sequence[Any], wanted: str | None, name: str) -> Any:
    for sheet in sheets:
        if plain(sheet.title) == plain(wanted) if wanted else sheet.sheet_state == "visible":
            return sheet
    titles = listing([sheet.title for sheet in sheets])
    raise InputError(f"{name} has no sheet {wanted or 'to show'}; give --sheet one of {titles}")


def _text(cell: Any, decimal: str) -> str:
    """A cell's full value, however few digits are shown. A format such as 00000 makes a code."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if (
        isinstance(value, datetime)
        and value.time() == time()
        and "h" not in cell.number_format.lower()
    ):
        return value.date().isoformat()
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return str(value)


def _joined(row: list[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(row)
    return text.getvalue().removesuffix("\r\n")
