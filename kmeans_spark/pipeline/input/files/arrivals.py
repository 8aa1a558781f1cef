"""Files that arrive in a folder. Spark's stream only names them; they are read like any input."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming.readwriter import DataStreamReader

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.console.progress import log
from kmeans_spark.pipeline.input.files import paths
from kmeans_spark.pipeline.input.files.listing import Listing, literal

_UNFINISHED = re.compile(r"/[_.][^/]*$|\.(tmp|temp|part|partial|crdownload|filepart)$|~$")
_QUIET_SECONDS, _EMPTY_SECONDS = 2.0, 30.0
_OPEN = 2**62  # a date in the future
_MAX_UNREAD = 1000  # each is looked for in every batch


def stream_reader(spark: SparkSession, files_per_batch: int | None) -> DataStreamReader:
    # By default Spark drops a file whose date is a week before the newest, as a copy's may be.
    reader = spark.readStream.option("maxFileAge", "36500d")
    return reader.option("maxFilesPerTrigger", files_per_batch) if files_per_batch else reader


def arrivals(spark: SparkSession, path: str, files_per_batch: int | None) -> DataFrame:
    """A stream whose batches are the new files, oldest first."""
    place = Location(spark, path)
    if not (place.is_folder() or (paths.WILDCARD.search(path) and not place.exists())):
        raise InputError(f"--input {path} is not a folder; a stream watches one for new files")
    schema = spark.read.format("binaryFile").load([]).schema
    reader = stream_reader(spark, files_per_batch).format("binaryFile").schema(schema)
    pattern = literal(str(place)) if place.exists() else str(place)
    return reader.option("recursiveFileLookup", True).load(pattern).select("path")


@dataclass(frozen=True)
class Progress:
    """How far a stream has read. It is saved with the model, so the two never disagree."""

    entry: int = -1  # the last entry read of Spark's log of files; not a batch number
    unread: Sequence[str] = ()  # files that were gone or empty when offered, by relative path


def arrived(
    spark: SparkSession, path: str, checkpoint: Location, batch: int, before: Progress
) -> tuple[Listing, Progress]:
    """The files of one batch, with any unread one that is back. There may be none."""
    place = Location(spark, path)
    # After a kill between Spark's file log and its offset log, one batch spans several entries.
    last = json.loads((checkpoint / f"offsets/{batch}").read_bytes().splitlines()[-1])["logOffset"]
    named = _logged(checkpoint, before.entry, last)
    offered = _finished(place, named)
    files = sorted(map(str, _once_quiet([*offered, *returned(place, before)])))
    base = f"{paths.base_of(place)}/"
    missed = [*(base + name for name in before.unread), *map(str, offered)]
    read = set(files)
    unread = [file.removeprefix(base) for file in missed if file not in read]
    return Listing(spark, path, files), Progress(last, unread[-_MAX_UNREAD:])


def returned(place: Location, progress: Progress) -> list[Location]:
    """The unread files that now have content. Spark will not offer their names again."""
    files = [place.at(f"{paths.base_of(place)}/{name}") for name in progress.unread]
    return [each for each in files if _state(each)[1]]


def unlearnt(place: Location, checkpoint: Location) -> Progress:
    """For a stream with no model yet: every file that Spark has offered is unread."""
    logs = checkpoint / "sources/0"
    names = [each.name.partition(".")[0] for each in logs.children()] if logs.exists() else []
    named = _logged(checkpoint, -1, max(map(int, filter(str.isdigit, names)), default=-1))
    base = f"{paths.base_of(place)}/"
    return Progress(unread=[str(file).removeprefix(base) for file in _finished(place, named)])


def _finished(place: Location, files: Sequence[str]) -> list[Location]:
    whole = [str(place.at(file)) for file in files if not _UNFINISHED.search(file)]
    return [place.at(file) for file in paths.visible(whole, place)]


def _logged(checkpoint: Location, after: int, last: int) -> list[str]:
    """The files in these entries of Spark's log, which names empty ones too, unlike the batch."""
    paths: list[str] = []
    for number in range(last, after, -1):
        file = checkpoint / f"sources/0/{number}"
        compact = not file.exists()  # It then holds all earlier entries too.
        lines = (file.parent / f"{number}.compact" if compact else file).read_bytes().splitlines()
        entries = map(json.loads, lines[1:])
        paths += [unquote(entry["path"]) for entry in entries if entry["batchId"] > after]
        if compact:
            break
    return sorted(paths)


def _state(file: Location) -> tuple[int, int]:
    """Its date and its size. One that is open for writing counts as empty, and as new."""
    if not file.exists():
        return 0, 0
    return (_OPEN, 0) if file.is_being_written() else (file.modified(), file.size())


def _once_quiet(files: Sequence[Location]) -> list[Location]:
    """Wait while any file is still being written, since Spark offers each name only once."""

    def look() -> list[tuple[int, int]]:
        return [_state(each) for each in files]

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
            state = {0: "gone", _OPEN: "still being written"}.get(at, "empty")
            log.warning("%s is %s. If that changes, a later batch reads it", each.name, state)
    return [each for each, (_, size) in zip(files, seen, strict=True) if size]
