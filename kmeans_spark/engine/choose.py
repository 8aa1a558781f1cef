"""Pick the engine for a DataFrame."""

from __future__ import annotations

from functools import partial

from pyspark.sql import DataFrame

from ..memory import MemoryRows
from ..model.decoding import Decoder
from ..rows import Rows
from .cached import Cached, ResentRows
from .ingest import Report
from .mapped.rows import SparkRows, Staged
from .partitioning import is_remote

SCRATCH_FILES = "spark.kmeans.scratchFiles"


def stage(df: DataFrame, decoder: Decoder, small_bytes: int = 0) -> tuple[Rows, Report]:
    """Read the columns that `read_blocks` expects. The caller closes the rows.

    Rows of at most `small_bytes` may come to the driver with the job that reads them.
    """
    engine = partial(Staged, small_bytes=small_bytes) if _files_can_serve(df) else Cached
    held = engine(df, decoder)
    if parts := held.load():
        held = engine(df, decoder, parts)
        held.load()
    if isinstance(held, Cached):
        return ResentRows(held), held.report
    if not held.fetched:
        return SparkRows(held), held.report
    held.close()
    return MemoryRows(held.fetched), held.report


def _files_can_serve(df: DataFrame) -> bool:
    if is_remote(df) or str(df.sparkSession.conf.get(SCRATCH_FILES, None)).lower() == "false":
        return False
    context = df.sparkSession.sparkContext
    # Spark would not encrypt our files, and its limit on a worker's memory counts mapped ones.
    limited = context._conf.contains("spark.executor.pyspark.memory")
    return not (context._encryption_enabled or limited)
