"""What `insight` needs of labelled rows in Spark: one aggregate, and one bounded sample.

The rows have the model's columns under its own names, and PREDICTION, DISTANCE and REASON.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ...insight.digest import QUANTILE_ERROR, QUANTILES, Digest
from ...insight.sample import (
    DISTANCE,
    DRAW,
    FARTHEST,
    OUTLIER,
    PREDICTION,
    REASON,
    SEED,
    Sample,
    budget,
    rates,
)
from ...model.decoding import LARGEST
from ...model.predictor import Predictor
from .columns import as_number, column

_SUMMED = 32  # features; more would slow the aggregate, so their means come from the sample
_SPARSE_VALUES = 200  # taken to be in a sparse row
_SHOWN = 200  # characters of a cell
_PLAIN = (T.NumericType, T.BooleanType)
_DATED = (T.DateType, T.TimestampType, T.TimestampNTZType)


def digest(
    rows: DataFrame, k: int, with_quantiles: bool, features: Sequence[str], outcomes: Sequence[str]
) -> Digest:
    """With totals for the numeric outcomes, and for the first of these features."""
    kinds = {each.name: each.dataType for each in rows.schema.fields}
    summed = dict.fromkeys([*outcomes, *features[:_SUMMED]])
    summed = {name: None for name in summed if isinstance(kinds[name], _PLAIN + _DATED)}
    values = [as_number(column(name), kinds[name]).cast("double") for name in summed]
    flagged = F.col(OUTLIER) if OUTLIER in kinds else F.lit(False)
    causes = F.when(F.isnull(PREDICTION), F.split(F.regexp_replace(REASON, ': "[^"]*"', ""), "; "))
    # A row that was left out appears once for each of its causes.
    numbered = [f"value{at}" for at in range(len(values))]
    rows = rows.select(PREDICTION, DISTANCE, flagged, *values, F.posexplode_outer(causes))
    rows = rows.toDF("cluster", "distance", "flagged", *numbered, "position", "cause")
    quantiles = f"percentile_approx(distance, array{QUANTILES})" if with_quantiles else "null"
    measures = ["count(*)", "count_if(position = 0)", "count_if(flagged)", "avg(distance)"]
    usable = [f"if(abs({name}) < {LARGEST}, {name}, null)" for name in numbered]
    totals = f"array({', '.join(f'count({each}), sum({each})' for each in usable)})"
    groups = rows.groupBy("cluster", "cause").agg(*map(F.expr, [*measures, quantiles, totals]))

    result, added = Digest([0] * k, [None] * k, [None] * k), np.zeros((k, 2 * len(values)))
    for number, cause, size, first_causes, outliers, mean, distances, sums in groups.collect():
        if number is None:
            result.invalid += first_causes
            result.causes[cause] = size
        else:
            result.sizes[number] = size
            result.mean_distances[number] = mean
            result.quantiles[number] = distances
            result.outliers += outliers
            added[number] = [each or 0 for each in sums]
    result.totals = {name: added[:, 2 * at : 2 * at + 2] for at, name in enumerate(summed)}
    return result


def draw(
    rows: DataFrame, counts: Digest, predictor: Predictor, outcomes: Sequence[str], quotes: bool
) -> Sample:
    """With `quotes`, the sample has every column, and the farthest rows."""
    features = predictor.features
    figured = {*features.numeric, *outcomes} - {*features.categorical}
    if not quotes:
        kept = {*features.columns, *outcomes, PREDICTION, DISTANCE, REASON}
        rows = rows.drop(*(name for name in rows.columns if name not in kept))
    fields = rows.schema.fields
    width = len(predictor.fitted.space.names) if features.vector else 0
    if width > _SPARSE_VALUES and _is_sparse(rows, str(features.vector)):
        width = _SPARSE_VALUES
    size = budget(len(fields) + width)
    chances = rates(counts, size)
    picked = F.col(DRAW) < by_cluster(
        chances.tolist(), F.coalesce(PREDICTION, F.lit(len(chances) - 1))
    )
    rows = rows.select("*", F.rand(SEED).alias(DRAW))
    # One job for both: the sample comes first, and the farthest of the rest fill the places left.
    rows = rows.where(picked | (F.col(DISTANCE) >= _far(counts)) if quotes else picked)
    most = int(1.2 * chances @ [*counts.sizes, counts.invalid]) + 300
    rows = rows.orderBy(picked.desc(), F.desc(DISTANCE)).limit(most)

    # Only columns that are unsafe to collect cost a call into the JVM: a cell may be huge.
    dates = {each.name for each in fields if isinstance(each.dataType, _DATED)} & figured
    changed = {}
    for each in fields:
        if each.name in dates:
            changed[each.name] = as_number(column(each.name), each.dataType)
        elif each.name in features.categorical:
            changed[each.name] = column(each.name).cast("string")
        elif not isinstance(each.dataType, _PLAIN) and (
            each.name != features.vector or features.reads_text
        ):
            changed[each.name] = column(each.name).cast("string").substr(1, _SHOWN)
    names = [*(each.name for each in fields), DRAW]
    found = [dict(zip(names, row, strict=True)) for row in rows.withColumns(changed).collect()]
    dates |= set(predictor.fitted.space.dates)
    return Sample.of(predictor, found, counts, size, outcomes, dates)


def _is_sparse(rows: DataFrame, name: str) -> bool:
    first = rows.select(column(name)).head(5)
    return any(hasattr(row[0], "indices") for row in first)


def _far(counts: Digest) -> float:
    """A distance that the farthest rows are sure to reach, and few others."""
    bounds = [
        distance
        for size, distances in zip(counts.sizes, counts.quantiles, strict=True)
        for level, distance in zip(QUANTILES, distances or (), strict=False)
        if size * (1 - level - QUANTILE_ERROR) >= FARTHEST
    ]
    return max(bounds, default=-np.inf)


def by_cluster(values: list[float], cluster: Column) -> Column:
    """Look a row's value up by its cluster. One literal, however many clusters there are."""
    text = ",".join(repr(float(value)) for value in values).replace("inf", "Infinity")
    return F.split(F.lit(text), ",").cast("array<double>")[cluster]


def name_of(names: Sequence[str], cluster: Column) -> Column:
    return F.from_json(F.lit(json.dumps(list(names))), "array<string>")[cluster]
