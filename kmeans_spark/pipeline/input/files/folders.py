"""Columns from the names of folders, such as day=2024-01-31.

Spark's partition discovery is not used: it passes over any file outside the key=value folders,
reads store=007 as 7, and replaces a file's own column by its folder's.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.pipeline.input.cells import exact_type
from kmeans_spark.pipeline.input.files.paths import canonical

_NULL = "__HIVE_DEFAULT_PARTITION__"


def carrier(position: int) -> str:
    """A key's temporary column name, which cannot clash with a column of the files."""
    return f"__kmeans_folder_{position}"


class Folders:
    """The keys and values in the folders between `base` and some files."""

    def __init__(self, base: str, files: Sequence[str]) -> None:
        self._below = sorted(canonical(file).removeprefix(base) for file in files)
        self._depth = len(re.findall("/+", base)) + 1
        self._spellings: dict[str, set[str]] = {}  # of each key, which may differ in case
        self._values: dict[str, set[str]] = {}
        names: dict[str, str] = {}
        for key, value in re.findall("/([^/=\0]+)=([^/\0]*)(?=/)", "\0".join(self._below)):
            name = names.setdefault(unquote(key).lower(), unquote(key))
            self._spellings.setdefault(name, set()).add(key)
            self._values.setdefault(name, set()).add(unquote(value))
        self.names = list(names.values())

    def value_of(self, name: str, uri: Column) -> Column:
        """A key's value as text, or null. Spark skips the files that a filter on it rules out."""
        # This runs for every row. Where each path has the key once and no escapes, it can be
        # cut at the key, which is many times quicker than a pattern.
        cut = f"/{name}="
        plain = re.compile(rf"(?a)(?=/\w+=){re.escape(cut)}(?!{_NULL})[\w.-]+/")
        if all(plain.search(each) and each.lower().count(cut.lower()) == 1 for each in self._below):
            return F.substring_index(F.substring_index(uri, cut, -1), "/", 1)
        keys = "|".join(map(re.escape, sorted(self._spellings[name])))
        pattern = f"^(?:[^/]*+/++){{{self._depth}}}(?:.*/)?(?:{keys})=(?!{_NULL}/)([^/]*)/"
        # In a file's URI, the escapes in a folder's name are escaped again.
        return unescaped(F.nullif(F.regexp_extract(unescaped(uri), pattern, 1), F.lit("")))

    def type_of(self, name: str) -> T.DataType:
        """Integers, fractions or dates only if each value would be printed as it is written."""
        values = self._values[name] - {"", _NULL}
        with suppress(ValueError):
            if values and all(str(date.fromisoformat(value)) == value for value in values):
                return T.DateType()
        kind = exact_type(pa.array(values)) if values else "string"
        if kind == "int64":
            return T.IntegerType() if max(abs(int(v)) for v in values) < 2**31 else T.LongType()
        return T.DoubleType() if kind == "double" else T.StringType()


def unescaped(text: Column) -> Column:
    """As `unquote`: a plus, and a percent sign that starts no escape, stand for themselves."""
    text = F.regexp_replace(text, "%(?![0-9a-fA-F]{2})", "%25")
    return F.url_decode(F.replace(text, F.lit("+"), F.lit("%2B")))
