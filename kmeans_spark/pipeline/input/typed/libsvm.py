"""LIBSVM files as a label and a sparse vector, with indices from 0 or from 1."""

from __future__ import annotations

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
from kmeans_spark.pipeline.input.survey import Survey
from kmeans_spark.pipeline.input.typed.loaded import Loaded
from kmeans_spark.text import count, excerpt

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf))"
_LINE = rf"^{_NUMBER}(?:\s+\d{{1,9}}:{_NUMBER})*$"


def read_libsvm(files: Listing, encoding: str, width: int | None, first: int | None) -> Loaded:
    """A model or a list of names fixes `width`, and a model fixes the `first` index."""
    from pyspark.ml.linalg import VectorUDT

    lines = files.lines(encoding)
    survey, _ = scan(lines, partial(_vectors, encoding, 0, 0), Survey)
    require_all_read(files, files.files, survey.files)
    indices = survey.tally("index").integers
    low, high = int(min(indices.low, 1)), int(max(indices.high, 0))
    first = low if first is None else first
    width = max(1, high + 1 - first) if width is None else width
    if low < first or high >= first + width:
        raise InputError(
            f"{files.given} uses the index {low if low < first else high}, but the features run"
            f" from {first} to {first + width - 1}"
        )
    if skipped := survey.repairs["skipped"]:
        files.notes.append(f"Skipped {count(skipped, 'line')}: blank, or only a comment.")
    schema = T.StructType().add("label", "double").add("features", VectorUDT())
    for position in range(len(files.folders.names)):
        schema.add(carrier(position), "string")
    rows = lines.mapInArrow(lambda some: _vectors(encoding, first, width, some, Survey()), schema)
    return Loaded(rows, survey.rows, description={"first_index": first, "width": width})


def _vectors(encoding: str, first: int, width: int, batches: Batches, survey: Survey) -> Batches:
    for piece in pieces(batches, encoding):
        survey.files += piece.starts_file
        for text in piece.texts:
            labels, starts, indices, values = _parse(text, survey)
            size = len(labels)
            parts = {
                "type": pa.array(np.zeros(size, np.int8)),  # Spark's mark of a sparse vector
                "size": pa.array(np.full(size, width, np.int32)),
                "indices": pa.ListArray.from_arrays(starts, indices - first),
                "values": pa.ListArray.from_arrays(starts, values),
            }
            vectors = pa.StructArray.from_arrays(list(parts.values()), list(parts))
            yield batch_of([labels, vectors], piece.folder_values)


def _parse(text: str, survey: Survey) -> tuple[np.ndarray, ...]:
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
    survey.rows += len(lines)
    survey.repairs["skipped"] += filled.false_count
    if len(indices):
        survey.tally("index").integers.add(np.array([indices.min(), indices.max()], float))
    return numbers[firsts[:-1]], starts.astype(np.int32), indices, pairs[:, 1]
