"""From the input options to the source that can read them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from kmeans_spark.errors import InputError, NoRows
from kmeans_spark.pipeline.config.settings import FeatureSettings, InputSettings
from kmeans_spark.pipeline.console.failures import gist, input_errors_unwrapped
from kmeans_spark.pipeline.input.csv.delimited import Delimited
from kmeans_spark.pipeline.input.files.archives import Unzipped, holds_workbooks
from kmeans_spark.pipeline.input.files.formats import format_of
from kmeans_spark.pipeline.input.files.listing import Listing
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.input.typed.columnar import read_columnar, refuse_unreadable
from kmeans_spark.pipeline.input.typed.json_files import read_json
from kmeans_spark.pipeline.input.typed.libsvm import read_libsvm
from kmeans_spark.pipeline.input.typed.loaded import read_table
from kmeans_spark.pipeline.input.typed.matrices import read_matrices
from kmeans_spark.pipeline.input.typed.source import Typed
from kmeans_spark.pipeline.input.workbooks import Sheets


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
    files, format = _unpacked(files, settings.format) if files else (None, "table")
    if settings.sheet and format != "xlsx":
        raise InputError(f"--sheet is for .xlsx workbooks, but the input's format is {format}")
    source: Source
    with input_errors_unwrapped(), ExitStack() as on_failure:
        if files:
            on_failure.callback(files.release)
        if files and format in ("csv", "tsv"):
            source = Delimited(settings, files, keep, known.get("decimal"), choice)
        elif files and format == "xlsx":
            sheets = Sheets(files, settings)
            source = Delimited(sheets.settings, sheets, keep, known.get("decimal"))
            source.description |= sheets.description
            del source.description["separator"], source.description["encoding"]
        else:
            source = _typed(spark, settings, files, keep, format, known)
        if not source.rows:
            raise no_rows(settings)
        on_failure.pop_all()
    source.description["missing_values"] = markers
    return source


def _typed(
    spark: SparkSession,
    settings: InputSettings,
    files: Listing | None,
    keep: bool,
    format: str,
    known: Mapping[str, Any],
) -> Typed:
    try:
        if files is None:
            loaded = read_table(spark, str(settings.table))
        elif format == "libsvm":
            width, first = known.get("width"), known.get("first_index")
            loaded = read_libsvm(files, settings.encoding, width, first)
        elif format == "json":
            loaded = read_json(files, settings.encoding)
        else:
            loaded = read_matrices(files) if format == "npy" else read_columnar(files, format)
        return Typed(settings, files, keep, format, loaded)
    except AnalysisException as error:
        raise InputError(f"{settings.input or settings.table}: {gist(error)}") from None
    except Exception as error:
        if files and format == "parquet":
            refuse_unreadable(files, error)
        raise


def _unpacked(files: Listing, given: str | None) -> tuple[Listing, str]:
    """The files, or those inside them if they are zip archives, and their format."""
    format = format_of(files, given)
    if format == "zip" and not holds_workbooks(files):
        files = Unzipped(files)
        format = format_of(files, given)
        if format in ("parquet", "orc") or (format == "zip" and not holds_workbooks(files)):
            raise InputError(f"{files.given} holds a {format} file; unzip it first")
    return files, "xlsx" if format == "zip" else format


def no_rows(settings: InputSettings) -> InputError:
    condition = f" where {settings.where}" if settings.where else ""
    return NoRows(f"{settings.input or settings.table} has no rows{condition}")
