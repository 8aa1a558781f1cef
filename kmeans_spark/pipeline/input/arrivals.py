"""Files that arrive in a folder. Spark's stream only names them; they are read like any input."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Sequence
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming.readwriter import DataStreamReader

from kmeans_spark.errors import InputError
from kmeans_spark.files import Location
from kmeans_spark.pipeline.input.listing import Listing, is_glob, pattern_of
from kmeans_spark.pipeline.progress import log

_UNFINISHED = re.compile(r"/[_.][^/]*$|\.(tmp|temp|part|partial|crdownload|filepart)$|~$")
_QUIET_SECONDS, _EMPTY_SECONDS = 2.0, 30.0


def stream_reader(spark: SparkSession, files_per_batch: int | None) -> DataStreamReader:
    # By default Spark drops a file whose date is a week before the newest, as a copy's may be.
    reader = spark.readStream.option("maxFileAge", "36500d")
    return reader.option("maxFilesPerTrigger", files_per_batch) if files_per_batch else reader


def arrivals(spark: SparkSession, path: str, files_per_batch: int | None) -> DataFrame:
    """A stream whose batches are the new files, oldest first."""
    place = Location(spark, path)
    if not (place.is_folder() or (is_glob(path) and not place.exists())):
        raise InputError(f"--input {path} is not a folder; a stream watches one for new files")
    schema = spark.read.format("binaryFile").load([]).schema
    reader = stream_reader(spark, files_per_batch).format("binaryFile").schema(schema)
    return reader.option("recursiveFileLookup", True).load(pattern_of(place)).select("path")


def arrived(spark: SparkSession, path: str, checkpoint: Location, batch: int) -> Listing:
    """The files of one batch. There may be none."""
    place = Location(spark, path)
    named = [place.at(file) for file in _named(checkpoint, batch) if not _UNFINISHED.search(file)]
    return Listing(spark, path, [str(each) for each in _settled(named)])


def _named(checkpoint: Location, batch: int) -> list[str]:
    """From Spark's log of the batch. Its rows would leave out a file that was still empty."""
    file = checkpoint / f"sources/0/{batch}"
    file = file if file.exists() else checkpoint / f"sources/0/{batch}.compact"
    entries = map(json.loads, file.read_bytes().splitlines()[1:])
    return sorted(unquote(entry["path"]) for entry in entries if entry["batchId"] == batch)


def _settled(files: Sequence[Location]) -> list[Location]:
    """Wait while any file is still being written, since Spark offers each name only once."""

    def look() -> list[tuple[int, int]]:
        return [(each.modified(), each.size()) if each.exists() else (0, 0) for each in files]

    seen, since = look(), time.time()
    # A date in the future comes from another clock, so the wait then counts from first sight.
    while any(
        time.time() - min(at / 1000, since) < (_QUIET_SECONDS if size else _EMPTY_SECONDS)
        for at, size in seen
    ):
        time.sleep(_QUIET_SECONDS / 4)
        if (now := look()) != seen:
            seen, since = now, time.time()
    for each, (at, size) in zip(files, seen, strict=True):
        if not size:
            log.warning(
                "%s is %s, and will not be read later", each.name, "empty" if at else "gone"
            )
    return [each for each, (_, size) in zip(files, seen, strict=True) if size]
