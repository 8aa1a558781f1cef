"""Dates in text cells: ISO 8601, or with the year last, as in 31.01.2024 and 1/31/2024 9:30 PM."""

from __future__ import annotations

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.model.dates import instants
from kmeans_spark.pipeline.input.cells import count_true

_TIME = r"(?:[ T]\d\d?:\d\d.*)?$"
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
_NO_MONTH = r"(?:1[3-9]|[23]\d)"
_FORMS = {
    "dates": f"(?:{_YEAR_FIRST}|{_YEAR_LAST}){_TIME}",
    "year last": _YEAR_LAST,
    "day first": rf"^(?:{_NO_MONTH}[-/]\d\d?[-/]|\d\d?\.\d\d?\.)\d{{4}}",  # as always with points
    "month first": rf"^\d\d?[-/]{_NO_MONTH}[-/]\d{{4}}",
}
_HALF_DAY = 12 * 3600 * 10**6


def count_dates(cells: pa.Array) -> Counter[str]:
    """How many cells look like dates, and how many of those show each order of day and month."""
    found = cells.filter(pc.match_substring_regex(cells, _FORMS["dates"]))
    counts = {form: count_true(pc.match_substring_regex(found, p)) for form, p in _FORMS.items()}
    return +Counter(counts)


def order_doubt(name: str, counts: Counter[str]) -> str | None:
    """Why it cannot be told whether the day or the month comes first."""
    if not counts["year last"] or bool(counts["day first"]) != bool(counts["month first"]):
        return None
    why = "some put the day first, and some the month"
    why = why if counts["day first"] else "either the day or the month could be first"
    return f"among the dates in the column {name}, {why}; write them as in 2024-01-31"


def parsed(cells: pa.Array, day_first: bool) -> pa.Array:
    """Microseconds since 1970, in UTC if a cell names a zone; null for what is no date."""
    cells = pc.utf8_trim_whitespace(cells)
    evening = pc.match_substring_regex(cells, "(?i)PM$")
    noon = pc.match_substring_regex(cells, r"(?i) 12:\d\d(:\d\d)? ?[AP]M$")
    for old, new in (
        (r"(?i) ?[AP]M$", ""),
        (_YEAR_LAST, r"\3-\2-\1" if day_first else r"\3-\1-\2"),
        (_YEAR_FIRST, r"\1-\2-\3"),
        (r"^(\d{4})-(\d)-", r"\1-0\2-"),
        (r"^(\d{4}-\d\d)-(\d)($|[ T])", r"\1-0\2\3"),
        (r"^(.{10}[ T])(\d):", r"\10\2:"),
    ):
        cells = pc.replace_substring_regex(cells, old, new)
    # On a twelve-hour clock, 12 stands for 0.
    halves = pc.subtract(evening.cast(pa.int64()), noon.cast(pa.int64()))
    return pc.add(instants(cells).cast(pa.int64()), pc.multiply(halves, _HALF_DAY))
