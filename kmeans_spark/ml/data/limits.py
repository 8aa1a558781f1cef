"""The limits on a row's width and on the size of the centres, checked on the first rows read."""

from __future__ import annotations

from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from ...engine.spark_compat import files_can_serve, is_remote, session_setting
from ...errors import InputError

MAX_WIDTH = "spark.kmeans.maxWidth"
MAX_CENTER_VALUES = "spark.kmeans.maxCenterValues"
_WIDTH = 1 << 22  # Column statistics are dense, even for sparse rows.
VALUES = 1 << 25  # Two tasks' sums fit in Spark's default limit of 1 GB on a job's results.
_REMOTE_VALUES = 1 << 23  # Without scratch files, centres travel in a plan of at most 128 MB.
# Where centres go as float32, with an index of a byte a value, and no float64 sums come back.
_LIGHT_VALUES = 1 << 27


@dataclass(frozen=True)
class SizeLimits:
    width: int
    values: int
    light_values: int
    centres: int
    asked_by: str  # the options behind `centres`
    light_widths: range  # of the rows for which `light_values` is the limit

    @staticmethod
    def of(
        df: DataFrame | None, asked: tuple[int, str], light_widths: range = range(0)
    ) -> SizeLimits:
        defaults = VALUES, _LIGHT_VALUES
        if df is not None and is_remote(df):
            in_pieces = light_widths and files_can_serve(df)  # Only ask the server if it matters.
            defaults = _REMOTE_VALUES, _LIGHT_VALUES if in_pieces else _REMOTE_VALUES
        values, light = (setting(df, MAX_CENTER_VALUES, default) for default in defaults)
        return SizeLimits(setting(df, MAX_WIDTH, _WIDTH), values, light, *asked, light_widths)

    def check(self, width: int) -> None:
        if width > self.width:
            raise InputError(
                f"Rows have {width:,} values, and the limit is {self.width:,}. "
                f"Use fewer features, or raise {MAX_WIDTH}."
            )
        limit = self.light_values if width in self.light_widths else self.values
        if self.centres * width > limit:
            raise too_many(self.centres, self.asked_by, width, limit)


def too_many(centres: int, asked_by: str, width: int, limit: int, where: str = "") -> InputError:
    return InputError(
        f"{centres:,} centres ({asked_by}) of {width:,} values are {centres * width:,} numbers, "
        f"and the limit is {limit:,}{where}. Ask for fewer, or raise {MAX_CENTER_VALUES} together "
        "with spark.driver.memory and spark.driver.maxResultSize."
    )


def setting(df: DataFrame | None, name: str, default: int) -> int:
    """A whole number from the session's settings. Rows in memory heed an active one's."""
    session = SparkSession.getActiveSession() if df is None else df.sparkSession
    text = session_setting(session, name) if session else None
    try:
        return int(text) if text else default
    except ValueError:
        raise InputError(f"{name} must be a whole number; got {text!r}.") from None
