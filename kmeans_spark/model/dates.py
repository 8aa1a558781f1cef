"""Dates and timestamps as features: days since 1970-01-01, with the time of day as a fraction.

An instant counts in UTC, and a time without a zone as it is written, so no session's zone matters.
"""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

MICROS_A_DAY = 86_400e6
_ISO = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?( ?(Z|UTC|[-+]\d\d(:?\d\d)?))?)?$"
_ZONED = r":.*(Z|[-+]\d\d(:?\d\d)?)$"


def date_kind(kind: Any) -> str | None:
    """Spark's name for an Arrow type, if it is one of dates or times."""
    if pa.types.is_timestamp(kind):
        return "timestamp" if kind.tz else "timestamp_ntz"
    return "date" if pa.types.is_date(kind) else None


def days(column: Any) -> Any:
    """Arrow dates, timestamps or ISO 8601 text as doubles. Other text is null."""
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = instants(column)
    zone = getattr(column.type, "tz", None)
    micros = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
    return pc.divide(micros.cast(pa.float64(), safe=False), MICROS_A_DAY)


def instants(texts: Any) -> Any:
    """ISO 8601 text as timestamps in UTC, with null for anything else."""
    texts = pc.utf8_trim_whitespace(texts.cast(pa.string()))
    texts = pc.if_else(pc.match_substring_regex(texts, _ISO), texts, None)
    for old, new in (r" ?UTC$", "Z"), (r" ([-+Z])", r"\1"), (r"(\.\d{6})\d+", r"\1"):
        texts = pc.replace_substring_regex(texts, old, new)
    texts = pc.replace_substring_regex(texts, r"^(.{10})$", r"\1 00:00")
    zoned = pc.match_substring_regex(texts, _ZONED)
    return _parsed(pc.if_else(zoned, texts, pc.binary_join_element_wise(texts, "Z", "")))


def _parsed(texts: Any) -> Any:
    """One impossible date, such as 30 February, fails a whole cast; halving finds it."""
    kind = pa.timestamp("us", "UTC")
    try:
        return texts.cast(kind)
    except pa.ArrowInvalid:
        distinct = pc.unique(texts)
        if len(distinct) == 1:
            return pa.nulls(len(texts), kind)
        halves = distinct[: len(distinct) // 2], distinct[len(distinct) // 2 :]
        return pa.concat_arrays([*map(_parsed, halves)]).take(pc.index_in(texts, distinct))


def as_date(value: float) -> str:
    """A feature's value as the day in which it falls."""
    return (
        (datetime(1970, 1, 1) + timedelta(min(max(value, -719_162), 2_932_896))).date().isoformat()
    )
