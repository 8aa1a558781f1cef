"""LIBSVM files as a label and a sparse vector, with indices from 0 or from 1."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.input.files.folders import carrier
from kmeans_spark.pipeline.input.files.listing import Listing
from kmeans_spark.pipeline.input.lines import pieces, require_all_lines
from kmeans_spark.pipeline.input.passes import Batches, batch_of, scan
from kmeans_spark.pipeline.input.source import require_all_read
from kmeans_spark.pipeline.input.typed.loaded import Loaded
from kmeans_spark.text import count, excerpt

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf))"
_LINE = rf"^{_NUMBER}(?:\s+\d{{1,9}}:{_NUMBER})*$"


@dataclass
class _Extent:
    files: int = 0
    rows: int = 0
    skipped: int = 0  # blank lines and comments
    low: int = 1  # the first index: 0 or 1
    high: int = 0

    def merge(self, other: _Extent) -> None:
        self.files += other.files
        self.rows += other.rows
        self.skipped += other.skipped
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)


def read_libsvm(files: Listing, encoding: str, width: int | None, first: int | None) -> Loaded:
    """A model or a list of names fixes `width`, and a model fixes the `first` index."""
    from pyspark.ml.linalg import VectorUDT

    lines = files.lines(encoding)
    extent, _ = scan(lines, partial(_vectors, encoding, 0, 0), _Extent)
    require_all_read(files, files.files, extent.files)
    first = extent.low if first is None else first
    width = max(1, extent.high + 1 - first) if width is None else width
    if extent.low < first or extent.high >= first + width:
        raise InputError(
            f"{files.given} uses the index {extent.low if extent.low < first else extent.high},"
            f" but the features run from {first} to {first + width - 1}"
        )
    if extent.skipped:
        files.notes.append(f"Skipped {count(extent.skipped, 'line')}: blank, or only a comment.")
    schema = T.StructType().add("label", "double").add("features", VectorUDT())
    for position in range(len(files.folders.names)):
        schema.add(carrier(position), "string")
    rows = lines.mapInArrow(lambda some: _vectors(encoding, first, width, some, _Extent()), schema)
    return Loaded(rows, extent.rows, description={"first_index": first, "width": width})


def _vectors(encoding: str, first: int, width: int, batches: Batches, extent: _Extent) -> Batches:
    for piece in pieces(batches, encoding):
        extent.files += piece.starts_file
        for text in piece.texts:
            labels, starts, indices, values = _parse(text, extent)
            size = len(labels)
            parts = {
                "type": pa.array(np.zeros(size, np.int8)),  # Spark's mark of a sparse vector
                "size": pa.array(np.full(size, width, np.int32)),
                "indices": pa.ListArray.from_arrays(starts, indices - first),
                "values": pa.ListArray.from_arrays(starts, values),
            }
            vectors = pa.StructArray.from_arrays(list(parts.values()), list(parts))
            yield batch_of([labels, vectors], piece.folder_values)


def _parse(text: str, extent: _Extent) -> tuple[np.ndarray, ...]:
    """The labels, and the rows in compressed sparse row form: starts, indices and values."""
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
    require_all_lines(text, len(lines) + filled.false_count)
    indices = pairs[:, 0].astype(np.int32)
    low, high = int(indices.min(initial=1)), int(indices.max(initial=0))
    extent.merge(_Extent(0, len(lines), filled.false_count, low, high))
    return numbers[firsts[:-1]], starts.astype(np.int32), indices, pairs[:, 1]
