"""Telling a measurement from an identifier, a date or text, by a column's name and tally."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from kmeans_spark.pipeline.input.csv.columns import is_unnamed
from kmeans_spark.pipeline.input.integers import Integers
from kmeans_spark.pipeline.input.source import Field, Source
from kmeans_spark.text import excerpt

_KEY_ENDINGS = {"id", "uuid", "guid", "pk", "zip", "zipcode", "postcode", "phone", "ssn", "sku"}
_KEY_NAMES = re.compile(
    r"unnamed \d+|index level \d+|row ?(names?|num|number|no)?|id .*"
    r"|(zip|postal|post) code|.* key"
    r"|(user|customer|cust|client|item|product|order|account|invoice|serial|phone|member|"
    r"employee|patient|store|session|transaction|record|row) ?(id|no|nr|num|number|code)"
)
_MAYBE_KEY_NAMES = {"index", "idx", "key", "no", "nr"}  # measurements too: UV index, musical key
_CODE_WORDS = {"code", "cod", "codigo", "código", "codice", "cd", "fips", "ean", "isbn"}
_CLUSTER_NAMES = re.compile(
    r"(input )*(prediction|(k ?means )?cluster( id| label| number| no)?|k ?means( label)?)s?"
)
_ADDED_NAMES = re.compile(
    r"(input )*(prediction name|distance|probability|membership|outlier|reason)"
)
_LONG_KEY = 10**6  # seven digits
_TIME_WORDS = {"date", "timestamp", "datetime", "epoch"}
_SERIAL_DAYS = range(36_526, 51_136)  # the years 2000 to 2039


def why_unfit(column: Field, source: Source) -> str | None:
    """Why the column is no feature unless it is asked for."""
    tally = column.tally
    if column.from_folders:
        return "part of the folders' names"
    if column.is_time:
        return "a duration or a period"
    if column.is_date:
        return "dates (name it in --features to use it)"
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
    if _TIME_WORDS & set(_words(column.name)) and tally.integers and tally.integers.low > 20_000:
        return "a date or a time"
    return None


def may_hold_days(column: Field) -> bool:
    """Whether its numbers could be recent dates, as a spreadsheet counts them."""
    values = column.tally.integers
    return bool(values) and int(values.low) in _SERIAL_DAYS and int(values.high) in _SERIAL_DAYS


def earlier_results(columns: Sequence[Field]) -> set[str]:
    """The columns that hold clusters' numbers, and those that a job wrote right after them."""

    def is_added(column: Field) -> bool:
        return bool(_ADDED_NAMES.fullmatch(" ".join(_words(column.name))))

    found = set()
    for at, column in enumerate(columns):
        if column.tally.integers and _CLUSTER_NAMES.fullmatch(" ".join(_words(column.name))):
            found |= {column.name, *(each.name for each in takewhile(is_added, columns[at + 1 :]))}
    return found


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower())


def why_identifier(column: Field, source: Source) -> str | None:
    """Why the column looks like an identifier. Being distinct is not enough: measurements are."""
    if column.kind not in ("number", "text"):
        return None
    if column.is_index:
        return "the table's index"
    values = column.tally.integers
    if _is_named_as_key(column, len(source.files)):
        return "an identifier, by its name"
    if column.kind == "text":
        return None
    if column.tally.is_code:
        return "a code, with leading zeros or too many digits for a number"
    others = [f for f in source.fields if f.kind == "number" and f is not column]
    if not values or not others:
        return None
    first, headed = column is source.fields[0], source.description.get("header")
    if first and is_unnamed(column.name) and headed:
        return "an unnamed index"
    counts = values.high - values.low + 1 == values.length and values.distinct_share == 1
    if counts and values.length >= 10 and (first or values.low in (0, 1)):
        return "a row counter"
    # Two such columns are more likely coordinates.
    files = len(source.files)
    if first and _is_key(column, files) and not any(_is_key(each, files) for each in others):
        return "an identifier: a first column of distinct integers"
    return None


def _is_named_as_key(column: Field, files: int) -> bool:
    words, values = _words(column.name), column.tally.integers
    name = " ".join(words)
    if column.name == "NO" or name.startswith(("has ", "is ")):  # nitric oxide; has_phone
        return False
    if column.kind == "number" and not values:  # fractions
        return False
    if column.name == "#" or _KEY_ENDINGS & {*words[-1:]} or _KEY_NAMES.fullmatch(name):
        return True
    if column.kind == "text":
        return name in _MAYBE_KEY_NAMES
    if name in _MAYBE_KEY_NAMES:
        return values.distinct_share > 0.5 or values.ascends(files)
    if words[-1:] == ["code"] and "of" not in words:
        return True
    # COD is also chemical oxygen demand, so these words mark a code only if its length is fixed.
    return bool(_CODE_WORDS & {*words}) and _fixed_digits(values) >= 4


def _fixed_digits(values: Integers) -> int:
    """How many digits each number has; 0 if that varies."""
    low, high = (len(f"{each:.0f}") for each in (values.low, values.high))
    return low if low == high and values.low >= 0 else 0


def _is_key(column: Field, files: int) -> bool:
    values = column.tally.integers
    if not values or values.low < 0:
        return False
    # With no name to go by, long numbers that seldom repeat are enough.
    if is_unnamed(column.name) and values.median >= _LONG_KEY and values.distinct_share >= 0.7:
        return True
    if values.length < 20 or values.distinct_share < 0.95:
        return False
    # Measurements in so narrow a range would often repeat (the birthday problem); keys do not.
    sampled = values.times.sum()
    coincidences = sampled * values.length / (2 * (values.high - values.low + 1))
    spaced_out = coincidences >= 5 and sampled - len(values.values) < coincidences / 4
    return values.ascends(files) or spaced_out or _fixed_digits(values) >= 7
