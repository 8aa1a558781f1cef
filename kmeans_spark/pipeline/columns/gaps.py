"""Tables whose gaps are scattered, so that leaving out incomplete rows would lose too many."""

from __future__ import annotations

from pyspark.sql import functions as F

from kmeans_spark.ml.data.columns import number_array
from kmeans_spark.pipeline.columns.labelling import ModelInput
from kmeans_spark.pipeline.input.source import Source


def scattered_gaps(source: Source, rows: ModelInput, limit: float) -> int:
    """The incomplete rows, if they are over the `limit`'s share and can be mended; else 0.

    A column of words, a mostly empty one, or many rows with no value at all are faults instead.
    """
    names, sound = rows.features.numeric, source.rows - source.flawed
    columns = [source.find(name, "the model") for name in names]
    gaps = [sound - each.tally.filled + each.words for each in columns if each.surveyed]
    words = sum(each.words for each in columns)
    if sum(gaps) <= limit * sound or 2 * max(gaps) > sound or words > limit * sound:
        return 0
    frame = rows.training_rows()
    missing = F.size(F.filter(number_array(frame, names), lambda x: x.isNull() | F.isnan(x)))
    counts = F.count("*"), F.count_if(F.col("gaps") > 0), F.count_if(F.col("gaps") == len(names))
    total, incomplete, empty = frame.select(missing.alias("gaps")).agg(*counts).collect()[0]
    return incomplete if empty <= limit * total < incomplete else 0
