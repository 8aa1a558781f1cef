"""A group's key: its value in each group column, as one text.

A value is written as Spark casts it to text, with instants in UTC, and with NaN as null. Within one
type, equal values then have equal texts. Between types they are matched by what they spell.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from datetime import date, datetime, timezone
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ...rows import Array
from ..categories import spelling_of, value_of

SEPARATOR, NULL = "|", "%00"
ESCAPES = (("%", "%25"), (SEPARATOR, "%7C"))  # in this order, so no text spells either of the above
UNSEEN = -1


def joined(texts: Sequence[Any]) -> Any:
    """The rows' keys, from an Arrow column of text for each group column."""
    escaped = []
    for column in texts:
        for old, new in ESCAPES:
            column = pc.replace_substring(column, old, new)
        escaped.append(column.fill_null(NULL))
    return escaped[0] if len(texts) == 1 else pc.binary_join_element_wise(*escaped, SEPARATOR)


def texts_of(key: str) -> list[str | None]:
    return [None if part == NULL else _unescaped(part) for part in key.split(SEPARATOR)]


def _unescaped(text: str) -> str:
    for old, new in reversed(ESCAPES):
        text = text.replace(new, old)
    return text


def spelt(texts: Sequence[str | None]) -> str:
    return ", ".join("null" if text is None else text for text in texts)


def shown(key: str) -> str:
    return spelt(texts_of(key))


def _moment(text: str) -> datetime:
    whole, _, fraction = text.partition(".")  # Python 3.10 reads only 3 or 6 digits there.
    found = datetime.fromisoformat(f"{whole}.{fraction:0<6}" if fraction.isdigit() else text)
    return found.astimezone(timezone.utc).replace(tzinfo=None) if found.tzinfo else found


# By the kind of a group column in training: the value that a text stands for.
_READERS: dict[str, Callable[[str], Any]] = {
    "string": str,
    "binary": bytes.fromhex,
    "boolean": lambda text: text == "true",
    "integer": int,
    "decimal": Decimal,
    "float": np.float32,
    "double": float,
    "date": date.fromisoformat,
    "timestamp_ntz": _moment,
    "timestamp": lambda text: _moment(text).replace(tzinfo=timezone.utc),
}


def value(text: str | None, kind: str) -> Any:
    with suppress(ValueError):  # A date that Python cannot hold stays text.
        return None if text is None else _READERS[kind](text)
    return text


def _meaning(text: str, kind: str) -> Hashable:
    """What the texts share that stand for one value of such a column."""
    if kind == "string":  # 1.1 and 1.10 may be versions, but 1.0E7 is how a double is written.
        number = value_of(text) if text[1:2] == "." and "E" in text else text
        return spelling_of(number if isinstance(number, str) else f"{number:f}")
    if kind in ("float", "double") or kind.startswith("timestamp"):
        with np.errstate(over="ignore"):
            return value(text, kind)
    return value_of(text)


class Index:
    """Finds keys among those of training."""

    def __init__(self, keys: Sequence[str], kinds: Sequence[str]) -> None:
        self._places, self._kinds = {key: place for place, key in enumerate(keys)}, kinds

    def places(self, keys: Any) -> Array:
        """For an Arrow column of keys: the position of each, or UNSEEN."""
        coded = pc.dictionary_encode(keys)
        exact, distinct = self._places, coded.dictionary.to_pylist()
        found = [exact[key] if key in exact else self._alike(key) for key in distinct]
        return np.array(found, np.int64)[coded.indices.to_numpy()]

    def _alike(self, key: str) -> int:
        """The group with the same values, spelt as another type spells them."""
        parts = [
            part if part in known else by_meaning.get(_meaning(_unescaped(part), kind), part)
            for part, kind, (known, by_meaning) in zip(
                key.split(SEPARATOR), self._kinds, self._columns, strict=True
            )
        ]
        return self._places.get(SEPARATOR.join(parts), UNSEEN)

    @cached_property
    def _columns(self) -> list[tuple[set[str], dict[Hashable, str]]]:
        """Each column's texts; and by their meaning, those that share it with no other."""
        columns, split = [], [key.split(SEPARATOR) for key in self._places]
        for at, kind in enumerate(self._kinds):
            known = {parts[at] for parts in split} | {NULL}
            meanings = {part: _meaning(_unescaped(part), kind) for part in known - {NULL}}
            times = Counter(meanings.values())
            columns.append((known, {m: part for part, m in meanings.items() if times[m] == 1}))
        return columns
