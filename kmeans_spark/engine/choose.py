"""Pick the engine for a DataFrame."""

from __future__ import annotations

from functools import partial

from pyspark.sql import DataFrame

from ..model.decoding import Decoder
from ..rows import Rows
from .cached import Cached
from .ingest import Report
from .mapped import parquet
from .mapped.staging import Staged, passes_are_local
from .spark_compat import allows_scratch_files, is_remote

SCRATCH_FILES = "spark.kmeans.scratchFiles"


def stage(
    df: DataFrame, decoder: Decoder, small_bytes: int = 0, stored: parquet.Columns | None = None
) -> tuple[Rows, Report]:
    """Read the columns that `read_blocks` expects. The caller closes the rows.

    Rows of at most `small_bytes` may come to the driver with the job that reads them. `stored` are
    the columns that `df` is made of, if it only puts them together.
    """
    if stored and _files_can_serve(df) and passes_are_local(df):
        found = parquet.stage(stored, df.schema["features"].dataType, decoder)
        if found:
            return found
    engine = partial(Staged, small_bytes=small_bytes) if _files_can_serve(df) else Cached
    held = engine(df, decoder)
    try:
        if parts := held.load():
            held.close()
            held = engine(df, decoder, parts)
            held.load()
        return held.rows(), held.report
    except BaseException:
        held.close()
        raise


def _files_can_serve(df: DataFrame) -> bool:
    if is_remote(df) or str(df.sparkSession.conf.get(SCRATCH_FILES, None)).lower() == "false":
        return False
    return allows_scratch_files(df.sparkSession.sparkContext)
