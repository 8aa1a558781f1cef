"""Telling a measurement from an identifier, a date or text, by a column's name and tally."""

from __future__ import annotations

import re

from kmeans_spark.pipeline.input.columns import is_unnamed
from kmeans_spark.pipeline.input.source import Field, Source
from kmeans_spark.pipeline.input.survey import IntegerRun
from kmeans_spark.words import excerpt

_KEY_ENDINGS = {"id", "uuid", "guid", "pk", "zip", "zipcode", "postcode", "phone", "ssn", "sku"}
_KEY_NAMES = re.compile(
    r"index|idx|key|no|nr|unnamed \d+|index level \d+|row ?(names?|num|number|no)?|id .*"
    r"|(zip|postal|post) code|.* key"
    r"|(user|customer|cust|client|item|product|order|account|invoice|serial|phone|member|"
    r"employee|patient|store|session|transaction|record|row) ?(id|no|nr|num|number|code)"
)
_TIME_WORDS = {"date", "timestamp", "datetime", "epoch"}
_SERIAL_DAYS = range(36_526, 51_136)  # the years 2000 to 2039


def why_unfit(column: Field, source: Source) -> str | None:
    """Why the column is no feature unless it is asked for."""
    tally = column.tally
    if column.from_folders:
        return "part of the folders' names"
    if column.kind == "vector":
        return None
    if column.kind in ("boolean", "other"):
        return "not numeric"
    if column.surveyed and 2 * tally.filled < source.rows - source.flawed:
        return "mostly empty"
    if column.kind == "text":
        if column.words and 2 * column.words < tally.filled:
            share = column.words / tally.filled
            return f"text ({share:.0%} of it is not numbers, such as {excerpt(tally.word or '')})"
        if not column.words and tally.numbers["."]:
            return "numbers in quotes (name it in --features to use it)"
        return "text"
    if _TIME_WORDS & set(_words(column.name)) and tally.run.low > 20_000:
        return "a date or a time"
    return None


def may_hold_days(column: Field) -> bool:
    """Whether its numbers could be recent dates, as a spreadsheet counts them."""
    return column.tally.run.low in _SERIAL_DAYS and column.tally.run.high in _SERIAL_DAYS


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower())


def why_identifier(column: Field, source: Source) -> str | None:
    """Why the column looks like an identifier. Being distinct is not enough: measurements are."""
    if column.kind not in ("number", "text"):
        return None
    if column.is_index:
        return "the table's index"
    words, run = _words(column.name), column.tally.run
    first = column is source.fields[0]
    named = words and (words[-1] in _KEY_ENDINGS or _KEY_NAMES.fullmatch(" ".join(words)))
    if column.name == "#" or (named and column.name != "NO"):  # nitric oxide
        # The name is no proof if the values are fractions.
        return "an identifier, by its name" if run.distinct or column.kind == "text" else None
    if column.kind == "text":
        return None
    if "code" in column.tally.marks and not column.tally.marks & {".", ",", "e"}:
        return "a code, with leading zeros or too many digits for a number"
    numeric = [each for each in source.fields if each.kind == "number" and each is not column]
    if not numeric:
        return None
    if first and is_unnamed(column.name) and source.description.get("header") and run.distinct:
        return "an unnamed index"
    counts = run.rising and run.high - run.low + 1 == run.length
    if counts and run.length >= 10 and (first or run.low in (0, 1)):
        return "a row counter"
    if first and _is_key(run) and not any(_is_key(each.tally.run) for each in numeric):
        return "an identifier: a first column of distinct integers"
    return None


def _is_key(run: IntegerRun) -> bool:
    if run.length < 20 or run.distinct < 0.95 * run.length or run.low < 0:
        return False
    # Measurements this crowded would coincide, as birthdays do.
    coincidences = run.length**2 / (2 * (run.high - run.low + 1))
    spaced_out = coincidences >= 5 and run.length - run.distinct < coincidences / 4
    same_digits = len(f"{run.low:.0f}") == len(f"{run.high:.0f}") >= 7
    return run.rising or spaced_out or same_digits
