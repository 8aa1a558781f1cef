"""JSON files. Tasks cut them into records and survey their types; Spark parses each record.

Spark's own reader stops without a word after the first value of a line or of a file, and rounds
long integers in a field that has any fraction.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain, islice
from posixpath import basename
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kmeans_spark.errors import InputError, NoRows
from kmeans_spark.pipeline.input.cells import count_true
from kmeans_spark.pipeline.input.files.listing import CONTENT, HEAD_BYTES, MAX_HEAD_BYTES, Listing
from kmeans_spark.pipeline.input.lines import decode, splits_into_lines
from kmeans_spark.pipeline.input.passes import Batches, per_partition
from kmeans_spark.pipeline.input.source import FLAW
from kmeans_spark.pipeline.input.typed import json_records
from kmeans_spark.pipeline.input.typed.json_records import Record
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
    one_a_line: bool = True  # each line is one sound object, or is empty
    seen: Seen = field(default_factory=Seen)
    wrappers: set[str] = field(default_factory=set)

    def merge(self, other: _Findings) -> _Findings:
        self.records += other.records
        self.one_a_line &= other.one_a_line
        self.seen.merge(other.seen)
        self.wrappers |= other.wrappers
        return self


def read_json(files: Listing, encoding: str) -> Loaded:
    texts = _texts(files, encoding)
    for unwrap in (True, False):
        parts = per_partition(texts, partial(_survey, encoding, unwrap))
        found = reduce(_Findings.merge, parts, _Findings())
        wrappers = [json.loads(each) for each in sorted(found.wrappers)]
        # If other records have the same key, that object was a record alone in its file.
        if not any(keys[0] in found.seen.members for keys in wrappers):
            break
    if not found.records:
        raise NoRows(f"{files.given} has no rows")
    schema = found.seen.struct(files.given)
    by_column = all(isinstance(each.dataType, T.StructType) for each in schema)
    if not schema or (found.records == 1 and (by_column or {"columns", "data"} <= {*schema.names})):
        raise InputError(f"{files.given} holds no JSON objects that are rows; {AS_RECORDS}")

    carriers = texts.schema.fields[4:]
    cut = T.StructType(
        [*(T.StructField(name, T.StringType()) for name in (_RECORD, FLAW)), *carriers]
    )
    if found.one_a_line and codecs.lookup(encoding).name == "utf-8":  # nothing to cut
        columns = [F.col(CONTENT).cast("string"), F.lit(None).cast("string")]
        lines = texts.where(F.length(CONTENT) > 0)
        records = lines.select(*columns, *map(F.col, cut.names[2:])).toDF(*cut.names)
    else:
        records = texts.mapInArrow(partial(_cut, encoding, unwrap), cut)
    # Under the explode, Spark parses a record once, and not again for each filter on a field.
    parsed = F.explode(F.array(F.from_json(_RECORD, schema, {"mode": "FAILFAST"})))
    frame = records.withColumn(_RECORD, parsed).select(f"{_RECORD}.*", *cut.names[2:], FLAW)
    notes = [f"Read the records under {'.'.join(keys)}, and nothing else." for keys in wrappers]
    mixed = {name for name, seen in found.seen.members.items() if seen.has_numbers}
    return Loaded(frame, found.records, notes, mixed=mixed)


def _texts(files: Listing, encoding: str) -> DataFrame:
    """The lines of the files that can be split at any line, and the other files whole."""

    def is_by_lines(file: str) -> bool:
        for size in (HEAD_BYTES, MAX_HEAD_BYTES):
            data = files.first_bytes(file, size)
            if len(data) < size or data.count(b"\n") > 2:
                break
        head = data.decode(encoding, "replace").replace("\r", "\n")
        head = head if len(data) < size else head.rpartition("\n")[0]
        return splits_into_lines(encoding) and json_records.is_by_lines(head)

    members: dict[bool, list[str]] = {}
    with ThreadPoolExecutor(8) as pool:
        for file, by_lines in zip(files.files, pool.map(is_by_lines, files.files), strict=True):
            members.setdefault(not by_lines, []).append(file)
    kind, remedy = "JSON that is not one object a line", "save it as JSON Lines"
    files.require_at_most(MAX_DOCUMENT_BYTES, members.get(True, []), kind, remedy)
    frames = [
        files.text(alike, whole).select(F.lit(whole).alias(_WHOLE), "*")
        for whole, alike in members.items()
    ]
    return reduce(DataFrame.union, frames)


def _records(
    encoding: str, unwrap: bool, batch: pa.RecordBatch, wrappers: set[str]
) -> Iterator[tuple[int, Record]]:
    """Each record, with the row of the batch that holds it."""
    wholes, contents, paths = batch.columns[:3]
    for row, (whole, content) in enumerate(
        zip(wholes.to_pylist(), contents.to_pylist(), strict=True)
    ):
        try:
            text = decode(content, encoding)
            if not whole:
                yield from ((row, record) for record in json_records.of_line(text))
                continue
            records = json_records.of_document(text)
            first = list(islice(records, 2))
            alone = len(first) == 1 and text.lstrip("\ufeff \t\n").startswith("{")
            may_wrap = unwrap and alone and not _NEVER_WRAPPED.search(paths[row].as_py())
            if may_wrap and (wrapper := json_records.wrapper_of(first[0].value or {})):
                wrappers.add(wrapper)
                first, records = [], json_records.of_document(text, wrapper)
            yield from ((row, record) for record in chain(first, records))
        except (InputError, RecursionError) as error:
            raise InputError(f"{basename(unquote(paths[row].as_py()))}: {error}") from None


def _survey(encoding: str, unwrap: bool, batches: Batches) -> _Findings:
    found = _Findings()
    for batch in batches:
        objects = 0
        for _, record in _records(encoding, unwrap, batch, found.wrappers):
            found.records += 1
            if record.value is None:
                found.one_a_line = False
            else:
                objects += 1
                found.seen.add_record(record.value, record.text)
        wholes, contents = batch.columns[:2]
        lines = count_true(pc.greater(pc.binary_length(contents), 0))
        opening = count_true(pc.starts_with(contents, "{"))
        found.one_a_line &= not pc.any(wholes).as_py() and objects == lines == opening
    return found


def _cut(encoding: str, unwrap: bool, batches: Batches) -> Batches:
    for batch in batches:
        records = _records(encoding, unwrap, batch, set())
        while some := list(islice(records, _BATCH_RECORDS)):
            rows = pa.array([row for row, _ in some])
            columns = [
                pa.array([record.text for _, record in some], pa.string()),
                pa.array([record.flaw for _, record in some], pa.string()),
                *(values.take(rows) for values in batch.columns[4:]),
            ]
            yield pa.record_batch(columns, [str(position) for position in range(len(columns))])
