"""Columns from the names of folders, such as day=2024-01-31."""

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
_NOT_ASCII = re.compile(r"%[89a-fA-F][0-9a-fA-F]")  # Spark would decode each byte as a character


def carrier(position: int) -> str:
    """The name under which a key's values travel, which no column of the files can have."""
    return f"__kmeans_folder_{position}"


class Folders:
    """The keys and values in the folders between `base` and some files."""

    def __init__(self, base: str, files: Sequence[str]) -> None:
        self.base = base
        folders = sorted({canonical(file).rpartition("/")[0] for file in files})
        self._paths = [
            folder[len(base) :].split("/")[1:] if folder.startswith(f"{base}/") else []
            for folder in folders
        ]
        self._spellings: dict[str, set[str]] = {}
        self._values: dict[str, set[str]] = {}
        names: dict[str, str] = {}
        for path in self._paths:
            for key, _, value in (folder.partition("=") for folder in path if "=" in folder[1:]):
                name = names.setdefault(unquote(key).lower(), unquote(key))
                self._spellings.setdefault(name, set()).add(key)
                self._values.setdefault(name, set()).add(unquote(value))
        self.names = list(names.values())

    def are_regular(self, columns: Collection[str]) -> bool:
        """Whether Spark's own discovery is right, for files that have these columns.

        It is the quicker, but it passes over any file that lies outside the key=value folders,
        and it replaces a file's column by a folder's.
        """
        if not self.names or {name.lower() for name in columns} & {*map(str.lower, self.names)}:
            return False
        return all(
            [unquote(folder.partition("=")[0]) for folder in path] == self.names
            and all(folder.partition("=")[2] and not _NOT_ASCII.search(folder) for folder in path)
            for path in self._paths
        )

    def from_path(self, name: str) -> Column:
        """A key's value as text, from the path of each row's file; null if it has none."""
        keys = "|".join(map(re.escape, sorted(self._spellings[name])))
        depth = len(re.findall("/+", self.base)) + 1
        pattern = f"^(?:[^/]*/++){{{depth}}}(?:.*/)?(?:{keys})=([^/]*)/"
        value = F.regexp_extract(_unescaped(F.col("_metadata.file_path")), pattern, 1)
        return F.when(~value.isin("", _NULL), _unescaped(value))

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
