"""Columns from the names of folders, such as day=2024-01-31.

Spark's partition discovery is not used: it passes over any file outside the key=value folders,
reads store=007 as 7, and replaces a file's own column by its folder's.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import date
from typing import Any
from urllib.parse import unquote

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.pipeline.input.files.paths import canonical

_NULL = "__HIVE_DEFAULT_PARTITION__"


def carrier(position: int) -> str:
    """A key's temporary column name, which cannot clash with a column of the files."""
    return f"__kmeans_folder_{position}"


class Folders:
    """The keys and values in the folders between `base` and some files."""

    def __init__(self, base: str, files: Sequence[str]) -> None:
        self._depth = len(re.findall("/+", base)) + 1
        self._spellings: dict[str, set[str]] = {}  # of each key, which may differ in case
        self._values: dict[str, set[str]] = {}
        names: dict[str, str] = {}
        folders = sorted({canonical(file).rpartition("/")[0] for file in files})
        below = [folder.removeprefix(base) for folder in folders if folder.startswith(f"{base}/")]
        for key, value in re.findall("/([^/=]+)=([^/]*)", "".join(below)):
            name = names.setdefault(unquote(key).lower(), unquote(key))
            self._spellings.setdefault(name, set()).add(key)
            self._values.setdefault(name, set()).add(unquote(value))
        self.names = list(names.values())
        self._escaped = bool(re.search(r"[^\w/=.+-]", "".join(below), re.ASCII))

    def from_path(self, name: str) -> Column:
        """A key's value as text, or null. Spark skips the files that a filter on it rules out."""
        # The path is a URI, in which a folder's own escapes are escaped again. Decoding is slow.
        decoded = _unescaped if self._escaped else lambda text: text
        keys = "|".join(map(re.escape, sorted(self._spellings[name])))
        pattern = f"^(?:[^/]*+/++){{{self._depth}}}(?:.*/)?(?:{keys})=(?!{_NULL}/)([^/]*)/"
        value = F.regexp_extract(decoded(F.col("_metadata.file_path")), pattern, 1)
        return decoded(F.nullif(value, F.lit("")))

    def type_of(self, name: str) -> T.DataType:
        """Integers, fractions or dates only if each value would be printed as it is written."""
        values = self._values[name] - {"", _NULL}
        if values and _reprinted(values, int):
            largest = max(abs(int(value)) for value in values)
            if largest < 2**63:
                return T.IntegerType() if largest < 2**31 else T.LongType()
        if values and _reprinted(values, date.fromisoformat):
            return T.DateType()
        if values and _reprinted(values, float) and all("." in value for value in values):
            return T.DoubleType()
        return T.StringType()


def _reprinted(values: Collection[str], parse: Callable[[str], Any]) -> bool:
    with suppress(ValueError):
        return all(str(parse(value)) == value for value in values)
    return False


def _unescaped(text: Column) -> Column:
    """As `unquote`: a plus, and a percent sign that starts no escape, stand for themselves."""
    text = F.regexp_replace(text, "%(?![0-9a-fA-F]{2})", "%25")
    return F.url_decode(F.replace(text, F.lit("+"), F.lit("%2B")))
