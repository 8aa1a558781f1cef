"""LIBSVM files as a label and a sparse vector, with indices from 0 or from 1."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.config.settings import InputSettings
from kmeans_spark.pipeline.input.files.listing import Listing
from kmeans_spark.pipeline.input.lines import pieces, require_all_lines
from kmeans_spark.pipeline.input.passes import Batches, per_partition
from kmeans_spark.pipeline.input.source import (
    Field,
    Source,
    Table,
    require_all_read,
    with_sound_rows,
)
from kmeans_spark.text import count, excerpt

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf))"
_LINE = rf"^{_NUMBER}(?:\s+\d{{1,9}}:{_NUMBER})*$"


@dataclass
class _Rows:
    labels: pa.Array
    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    skipped: int  # blank lines and comments


@dataclass
class _Extent:
    files: int = 0
    rows: int = 0
    skipped: int = 0
    low: int = 1  # the first index: 0 or 1
    high: int = 0


class Libsvm(Source):
    def __init__(
        self,
        settings: InputSettings,
        files: Listing,
        keep: bool,
        width: int | None,
        first_index: int | None,
    ) -> None:
        """A model or a list of names fixes `width`, and a model fixes `first_index`."""
        super().__init__(settings, files, keep)
        self._lines = files.lines(settings.encoding)
        extents = per_partition(self._lines, partial(_extent, settings.encoding))
        require_all_read(files, self.files, sum(each.files for each in extents))
        self.rows = sum(each.rows for each in extents)
        if skipped := sum(each.skipped for each in extents):
            self.notes.append(f"Skipped {count(skipped, 'line')}: blank, or only a comment.")
        low = min((each.low for each in extents), default=1)
        high = max((each.high for each in extents), default=0)
        self._first = low if first_index is None else first_index
        self._width = max(1, high + 1 - self._first) if width is None else width
        if low < self._first or high >= self._first + self._width:
            raise InputError(
                f"{settings.input} uses the index {low if low < self._first else high}, but the"
                f" features run from {self._first} to {self._first + self._width - 1}"
            )
        self.fields = [Field("label", "number"), Field("features", "vector")]
        self.description = {"format": "libsvm", "first_index": self._first, "width": self._width}

    def table(self, numbers: Collection[str], labels: Collection[str]) -> Table:
        from pyspark.ml.linalg import VectorUDT

        schema = T.StructType().add("label", T.DoubleType()).add("features", VectorUDT())
        convert = partial(_vectors, self.settings.encoding, self._first, self._width)
        rows = with_sound_rows(self._lines.mapInArrow(convert, schema))
        return Table(self._kept(self._where(rows)))


def _parse(text: str) -> _Rows:
    lines = pa.array(text.removesuffix("\n").split("\n"))
    lines = pc.utf8_trim_whitespace(pc.replace_substring_regex(lines, r"#.*|\sqid:\d+", ""))
    filled = pc.not_equal(lines, "")
    lines = lines.filter(filled)
    if (bad := pc.index(pc.match_substring_regex(lines, _LINE), False).as_py()) >= 0:
        raise InputError(
            f"the line {excerpt(lines[bad].as_py())} is not LIBSVM's label index:value ..."
        )
    words = pc.ascii_split_whitespace(pc.replace_substring(lines, ":", " "))
    numbers = pc.utf8_ltrim(words.flatten(), "+").cast(pa.float64()).to_numpy()
    firsts = words.offsets.to_numpy()
    pairs = np.delete(numbers, firsts[:-1]).reshape(-1, 2)
    starts = (firsts - np.arange(len(firsts))) // 2
    owners = np.repeat(np.arange(len(lines)), np.diff(starts))
    same_row = np.diff(owners) == 0
    if (same_row & (np.diff(pairs[:, 0]) < 0)).any():
        pairs = pairs[np.lexsort((pairs[:, 0], owners))]
    if len(twice := np.flatnonzero(same_row & (np.diff(pairs[:, 0]) == 0))):
        line = lines[int(owners[twice[0]])].as_py()
        raise InputError(f"the line {excerpt(line)} gives an index twice")
    labels = pa.array(numbers[firsts[:-1]])
    require_all_lines(text, len(labels) + filled.false_count)
    indices = pairs[:, 0].astype(np.int32)
    return _Rows(labels, starts.astype(np.int32), indices, pairs[:, 1], filled.false_count)


def _extent(encoding: str, batches: Batches) -> _Extent:
    extent = _Extent()
    for piece in pieces(batches, encoding):
        extent.files += piece.starts_file
        for rows in map(_parse, piece.texts):
            extent.rows += len(rows.labels)
            extent.skipped += rows.skipped
            extent.low = int(rows.indices.min(initial=extent.low))
            extent.high = int(rows.indices.max(initial=extent.high))
    return extent


def _vectors(encoding: str, first: int, width: int, batches: Batches) -> Batches:
    for rows in (_parse(text) for piece in pieces(batches, encoding) for text in piece.texts):
        size = len(rows.labels)
        parts = {
            "type": pa.array(np.zeros(size, np.int8)),  # Spark's mark of a sparse vector
            "size": pa.array(np.full(size, width, np.int32)),
            "indices": pa.ListArray.from_arrays(rows.starts, rows.indices - first),
            "values": pa.ListArray.from_arrays(rows.starts, rows.values),
        }
        vectors = pa.StructArray.from_arrays(list(parts.values()), list(parts))
        yield pa.record_batch([rows.labels, vectors], ["label", "features"])
