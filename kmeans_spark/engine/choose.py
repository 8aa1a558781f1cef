"""Pick the engine for a DataFrame."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pyspark.sql import DataFrame

from ..model.decoding import Decoder
from ..rows import Rows
from .cached import Cached
from .ingest import Report
from .mapped import parquet
from .mapped.staging import Staged, passes_are_local
from .remote import Remote
from .spark_compat import files_can_serve, is_remote


def stage(
    df: DataFrame, decoder: Decoder, small_bytes: int = 0, stored: parquet.Columns | None = None
) -> tuple[Rows, Report]:
    """Read the columns that `read_blocks` expects. The caller closes the rows.

    Rows of at most `small_bytes` may come to the driver with the job that reads them. `stored` are
    the columns that `df` is made of, if it only puts them together.
    """
    engine: Callable[..., Staged | Cached] = Cached
    scan = None
    if files_can_serve(df):
        engine = partial(Remote if is_remote(df) else Staged, small_bytes=small_bytes)
        if stored and not is_remote(df):
            scan = parquet.Scan.of(stored, df.schema["features"].dataType)
    if scan and passes_are_local(df):
        if found := scan.in_threads(decoder):
            return found
        scan = None
    held = engine(df, decoder, scan=scan) if scan else engine(df, decoder)
    try:
        parts = held.load()
        if parts or (scan and not scan.is_whole(held.report)):
            held.close()
            held = engine(df, decoder, parts)
            held.load()
        return held.rows(), held.report
    except BaseException:
        held.close()
        raise
