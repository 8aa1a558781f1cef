"""From the input options to the source that can read them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pyspark.sql import SparkSession

from kmeans_spark.errors import InputError, NoRows
from kmeans_spark.pipeline.config.settings import FeatureSettings, InputSettings
from kmeans_spark.pipeline.console.failures import input_errors_unwrapped
from kmeans_spark.pipeline.input.csv.delimited import Delimited
from kmeans_spark.pipeline.input.files.archives import Unzipped, holds_workbooks
from kmeans_spark.pipeline.input.files.formats import format_of
from kmeans_spark.pipeline.input.files.listing import Listing
from kmeans_spark.pipeline.input.libsvm import Libsvm
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.input.typed.source import Typed
from kmeans_spark.pipeline.input.workbooks import Workbook


def open_source(
    spark: SparkSession,
    settings: InputSettings,
    files: Listing | None,
    known: Mapping[str, Any],
    keep: bool,
    choice: FeatureSettings | None = None,
) -> Source:
    """Survey the input. `known` describes an earlier source, and fills in what this leaves open.

    `choice` tells a reader of text early which columns will be wanted as numbers.
    """
    markers = list(dict.fromkeys([*known.get("missing_values", ()), *settings.missing_values]))
    settings = replace(settings, missing_values=tuple(markers))
    format = "table"
    if files is not None:
        files, format = _unpacked(files, settings.format)
    if settings.sheet and format != "xlsx":
        raise InputError(f"--sheet is for .xlsx workbooks, but the input's format is {format}")
    source: Source
    with input_errors_unwrapped():
        if files is not None and format in ("csv", "tsv"):
            source = Delimited(settings, files, keep, known.get("decimal"), choice)
        elif files is not None and format == "xlsx":
            source = Workbook(settings, files, keep, known.get("decimal"))
        elif files is not None and format == "libsvm":
            source = Libsvm(settings, files, keep, known.get("width"), known.get("first_index"))
        else:
            source = Typed(spark, settings, files, keep, format)
    if not source.rows:
        source.close()
        raise no_rows(settings)
    source.description["missing_values"] = markers
    return source


def _unpacked(files: Listing, given: str | None) -> tuple[Listing, str]:
    """The files, or those inside them if they are zip archives, and their format."""
    format = format_of(files, given)
    if format != "zip":
        return files, format
    if holds_workbooks(files):
        return files, "xlsx"
    inside = Unzipped(files)
    format = format_of(inside, given)
    if format == "zip" and holds_workbooks(inside):
        return inside, "xlsx"
    if format in ("zip", "parquet", "orc"):
        raise InputError(f"{files.given} holds a {format} file; unzip it first")
    return inside, format


def no_rows(settings: InputSettings) -> InputError:
    condition = f" where {settings.where}" if settings.where else ""
    return NoRows(f"{settings.input or settings.table} has no rows{condition}")
