"""JSON files. Tasks cut them into records and survey their types; Spark parses each record.

Spark's own reader stops without a word after the first value of a line or of a file, and rounds
long integers in a field that has any fraction.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain, islice
from posixpath import basename
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.errors import InputError, NoRows
from kmeans_spark.pipeline.input.files.listing import Listing
from kmeans_spark.pipeline.input.lines import decode, splits_into_lines
from kmeans_spark.pipeline.input.passes import Batches, batch_of, scan
from kmeans_spark.pipeline.input.source import FLAW
from kmeans_spark.pipeline.input.typed import json_records
from kmeans_spark.pipeline.input.typed.json_types import AS_RECORDS, Seen
from kmeans_spark.pipeline.input.typed.loaded import Loaded

MAX_DOCUMENT_BYTES = 2**30
_BATCH_RECORDS = 4096
_RECORD, _WHOLE = "__kmeans_record", "__kmeans_whole"
# Files that hold records one a line, even if they hold just one.
_NEVER_WRAPPED = re.compile(r"/part-\d[^/]*$|\.(jsonl|ndjson)(\.\w+)?$", re.IGNORECASE)


@dataclass
class _Findings:
    records: int = 0
    seen: Seen = field(default_factory=Seen)
    wrappers: set[tuple[str, ...]] = field(default_factory=set)  # see `json_records.wrapper_of`

    def merge(self, other: _Findings) -> None:
        self.records += other.records
        self.seen.merge(other.seen)
        self.wrappers |= other.wrappers


def read_json(files: Listing, encoding: str) -> Loaded:
    texts = _texts(files, encoding)
    added = [T.StructField(name, T.StringType()) for name in (_RECORD, FLAW)]
    cut = T.StructType([*added, *texts.schema.fields[4:]])
    for unwrap in (True, False):
        files.release()
        found, records = scan(texts, partial(_cut, encoding, unwrap), _Findings, cut, files.cached)
        # If other records have the same key, that object was a record alone in its file.
        if not any(keys[0] in found.seen.members for keys in found.wrappers):
            break
    if not found.records:
        raise NoRows(f"{files.given} has no rows")
    schema = found.seen.struct(files.given)
    by_column = all(isinstance(each.dataType, T.StructType) for each in schema)
    if not schema or (found.records == 1 and (by_column or {"columns", "data"} <= {*schema.names})):
        raise InputError(f"{files.given} holds no JSON objects that are rows; {AS_RECORDS}")
    # Under the explode, Spark parses a record once, and not again for each filter on a field.
    parsed = F.explode(F.array(F.from_json(_RECORD, schema, {"mode": "FAILFAST"})))
    frame = records.withColumn(_RECORD, parsed).select(f"{_RECORD}.*", *cut.names[2:], FLAW)
    for keys in sorted(found.wrappers):
        files.notes.append(f"Read the records under {'.'.join(keys)}, and nothing else.")
    mixed = {name for name, seen in found.seen.members.items() if seen.has_numbers}
    return Loaded(frame, found.records, mixed=mixed)


def _texts(files: Listing, encoding: str) -> DataFrame:
    """The lines of the files that can be split at any line, and the other files whole."""

    def is_document(file: str) -> bool:
        head = files.head(file, encoding)
        return not (splits_into_lines(encoding) and json_records.is_by_lines(head))

    members = files.grouped(is_document)
    kind, remedy = "JSON that is not one object a line", "save it as JSON Lines"
    files.require_at_most(MAX_DOCUMENT_BYTES, members.get(True, []), kind, remedy)
    frames = [
        files.text(alike, whole).select(F.lit(whole).alias(_WHOLE), "*")
        for whole, alike in members.items()
    ]
    return reduce(DataFrame.union, frames)


def _cut(encoding: str, unwrap: bool, batches: Batches, found: _Findings) -> Batches:
    """Each record's text, its flaw and its folders' values."""
    for batch in batches:
        records = _records(encoding, unwrap, batch, found)
        while some := list(islice(records, _BATCH_RECORDS)):
            found.records += len(some)
            rows, texts, flaws = zip(*some, strict=True)
            columns = [pa.array(texts, pa.string()), pa.array(flaws, pa.string())]
            yield batch_of([*columns, *(values.take(list(rows)) for values in batch.columns[4:])])


def _records(
    encoding: str, unwrap: bool, batch: pa.RecordBatch, found: _Findings
) -> Iterator[tuple[int, str, str | None]]:
    """Each record's text and flaw, after the row of the batch that holds it."""
    columns = (values.to_pylist() for values in batch.columns[:3])
    for row, (whole, content, path) in enumerate(zip(*columns, strict=True)):
        try:
            text = decode(content, encoding)
            records = json_records.of_document(text) if whole else iter(json_records.of_line(text))
            first = list(islice(records, 2))
            alone = whole and len(first) == 1 and text.lstrip("\ufeff \t\n").startswith("{")
            may_wrap = unwrap and alone and not _NEVER_WRAPPED.search(path)
            if may_wrap and (wrapper := json_records.wrapper_of(first[0].value)):
                found.wrappers.add(wrapper)
                first, records = [], json_records.of_document(text, wrapper)
            for record in chain(first, records):
                found.seen.add_record(record.value, record.text)
                yield row, record.text, record.flaw
        except (InputError, RecursionError) as error:
            raise InputError(f"{basename(unquote(path))}: {error}") from None
