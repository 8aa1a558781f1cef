"""Columns of latitudes and longitudes, and the haversine distance."""

from __future__ import annotations

from dataclasses import replace

from pyspark.sql import functions as F

from kmeans_spark.distances.haversine import LIMITS
from kmeans_spark.errors import InputError
from kmeans_spark.ml.data.columns import column
from kmeans_spark.model.decoding import LARGEST
from kmeans_spark.model.preparation.measurements import position
from kmeans_spark.pipeline.columns.labelling import ModelInput
from kmeans_spark.pipeline.columns.selection import Selection
from kmeans_spark.text import count


def only_position(chosen: Selection, asked: bool) -> Selection:
    """The latitude and then the longitude, by name. Other features stay only if `asked` for."""
    if (pair := position(chosen.numeric)) is None:
        return chosen
    others = [name for name in chosen.numeric if name not in pair]
    if asked:
        return replace(chosen, numeric=pair + others)
    left_out = chosen.left_out | dict.fromkeys(others, "no part of the position")
    return replace(chosen, numeric=pair, left_out=left_out)


def suggestions(chosen: Selection) -> list[str]:
    if (pair := position(chosen.numeric)) is None:
        return []
    return [
        f"{pair[0]} and {pair[1]} look like a position. To cluster by kilometres on the Earth, and"
        " by nothing else, give --distance haversine."
    ]


def require_in_range(rows: ModelInput) -> None:
    """Such values mean other units or swapped columns, so the rest are likely wrong as well."""
    names = rows.features.numeric
    beyond = [
        F.when((F.abs(x) > limit) & (F.abs(x) < LARGEST), x)
        for x, limit in zip((column(name).cast("double") for name in names), LIMITS, strict=False)
    ]
    if len(beyond) != len(LIMITS):
        return
    (found,) = rows.training_rows().agg(*map(F.count, beyond), *map(F.max, beyond)).collect()
    for at, (kind, limit) in enumerate(zip(("latitude", "longitude"), LIMITS, strict=True)):
        if found[at]:
            raise InputError(
                f"a {kind} is from -{limit} to {limit} degrees, but {names[at]} is outside that in"
                f" {count(found[at], 'row')}, with values such as {found[2 + at]:g}. Mend the"
                " input, or leave those rows out with --handle-invalid skip"
            )
