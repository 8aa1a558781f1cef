"""From the input options to the source that can read them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pyspark.sql import SparkSession

from kmeans_spark.errors import InputError, NoRows
from kmeans_spark.pipeline.input.delimited import Delimited
from kmeans_spark.pipeline.input.libsvm import Libsvm
from kmeans_spark.pipeline.input.listing import Listing
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.input.typed import Typed
from kmeans_spark.pipeline.settings import InputSettings


def open_source(
    spark: SparkSession,
    settings: InputSettings,
    files: Listing | None,
    known: Mapping[str, Any],
    keep: bool,
) -> Source:
    """Survey the input. `known` describes an earlier source, and fills in what this leaves open."""
    markers = list(dict.fromkeys([*known.get("missing_values", ()), *settings.missing_values]))
    settings = replace(settings, missing_values=tuple(markers))
    source: Source
    if files is None:
        source = Typed(spark, settings, None, keep, "table")
    else:
        format = settings.format or files.format()
        if format in ("csv", "tsv"):
            source = Delimited(settings, files, keep, known.get("decimal"))
        elif format == "libsvm":
            source = Libsvm(settings, files, keep, known.get("width"), known.get("first_index"))
        else:
            source = Typed(spark, settings, files, keep, format)
    if not source.rows:
        source.close()
        raise no_rows(settings)
    source.description["missing_values"] = markers
    return source


def no_rows(settings: InputSettings) -> InputError:
    condition = f" where {settings.where}" if settings.where else ""
    return NoRows(f"{settings.input or settings.table} has no rows{condition}")
