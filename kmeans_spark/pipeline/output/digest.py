"""Exact counts and distances by cluster, from one pass over the written assignments."""

from __future__ import annotations

from collections import Counter

from pyspark.sql import Column
from pyspark.sql import functions as F

from kmeans_spark.errors import InputError
from kmeans_spark.insight.digest import QUANTILES, Digest
from kmeans_spark.insight.sample import DISTANCE, PREDICTION, REASON
from kmeans_spark.pipeline.columns.labelling import OUTLIER, Assignments
from kmeans_spark.text import listing


def digest(assignments: Assignments, k: int, with_quantiles: bool) -> Digest:
    cluster, reason = assignments.column(PREDICTION), assignments.column(REASON)
    flagged = assignments.column(OUTLIER) if OUTLIER in assignments.written else F.lit(False)
    causes = F.when(cluster.isNull(), F.split(F.regexp_replace(reason, ': "[^"]*"', ""), "; "))
    # A row that was left out appears once for each of its causes.
    rows = assignments.frame.select(
        cluster, assignments.column(DISTANCE), flagged, F.posexplode_outer(causes)
    ).toDF("cluster", "distance", "flagged", "position", "cause")
    quantiles = f"percentile_approx(distance, array{QUANTILES})" if with_quantiles else "null"
    measures = ["count(*)", "count_if(position = 0)", "count_if(flagged)", "avg(distance)"]
    groups = rows.groupBy("cluster", "cause").agg(*map(F.expr, [*measures, quantiles])).collect()

    result = Digest([0] * k, [None] * k, [None] * k)
    for number, cause, size, first_causes, outliers, mean, distances in groups:
        if number is None:
            result.invalid += first_causes
            result.causes[cause] = size
        else:
            result.sizes[number] = size
            result.mean_distances[number] = mean
            result.quantiles[number] = distances
            result.outliers += outliers
    return result


def describe_causes(causes: Counter[str], limit: int = 6) -> str:
    ranked = sorted(causes.items(), key=lambda item: (-item[1], item[0]))
    return listing([f"{cause} ({rows:,})" for cause, rows in ranked], limit)


def require_enough_valid(
    invalid: int, rows: int, causes: Counter[str], limit: float, at_least: bool = False
) -> None:
    if invalid > limit * rows:
        raise InputError(
            f"{'at least ' if at_least else ''}{invalid:,} of {rows:,} rows cannot be clustered,"
            f" more than --max-invalid {limit:g} allows: {describe_causes(causes)}."
            " Mend or leave out those columns, fill their gaps with --handle-invalid impute when"
            " training, or raise --max-invalid"
        )


def by_cluster(values: list[float], cluster: Column) -> Column:
    """Look a row's value up by its cluster. One literal, however many clusters there are."""
    text = ",".join(repr(float(value)) for value in values).replace("inf", "Infinity")
    return F.split(F.lit(text), ",").cast("array<double>")[cluster]
