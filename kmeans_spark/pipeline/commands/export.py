"""`kmeans-spark export`. Spark starts only for a path on another file system."""

from __future__ import annotations

import csv
import io
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from kmeans_spark import load
from kmeans_spark.errors import InputError
from kmeans_spark.model import files
from kmeans_spark.model.local.base import FittedModel
from kmeans_spark.model.local.folders import LocalFolder, local_path
from kmeans_spark.model.parts import DATA, METADATA
from kmeans_spark.model.versions import Folder
from kmeans_spark.pipeline.config.export import FORMATS, ExportSettings
from kmeans_spark.pipeline.config.request import Request
from kmeans_spark.pipeline.config.settings import SessionSettings
from kmeans_spark.pipeline.console.progress import log
from kmeans_spark.pipeline.output.spreadsheets import inert
from kmeans_spark.replacing import replace_file

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def run(request: Request) -> None:
    settings = request.settings(ExportSettings)
    if not settings.model:
        raise InputError("give --model, a saved model or the output folder of train")
    kind = _format(settings)
    with ExitStack() as stack:

        @cache
        def spark() -> SparkSession:
            from kmeans_spark.pipeline.session.start import session

            return stack.enter_context(session(request.settings(SessionSettings), False, True))

        content = _content(_model(settings.model, spark), kind, settings.dialect or "spark")
        if settings.output:
            _write(*_place(settings.output, spark), content, settings.overwrite)
        else:
            sys.stdout.buffer.write(content)
            sys.stdout.flush()


def _format(settings: ExportSettings) -> str:
    extension = PurePosixPath(settings.output or ".sql").name.rpartition(".")[2].lower()
    kind = settings.format or (
        "sql" if settings.dialect and extension not in FORMATS else extension
    )
    if kind not in FORMATS:
        raise InputError("give --format, or an --output that ends in .sql, .csv or .npy")
    if settings.dialect and kind != "sql":
        raise InputError(f"--dialect is for SQL, and the format is {kind}")
    if kind == "npy" and not settings.output:
        raise InputError("--format npy needs --output")
    return kind


def _model(path: str, spark: Callable[[], SparkSession]) -> FittedModel:
    if local_path(path):
        return load(path)
    from kmeans_spark.ml.registry import load_model
    from kmeans_spark.pipeline.commands import saved

    if (place := saved.find(spark(), path)) is None:
        raise InputError(f"there is no model in {path}")
    return load_model(str(place))


def _content(model: FittedModel, kind: str, dialect: str) -> bytes:
    if kind == "sql":
        return f"{model.toSQL(dialect)}\n".encode()
    if kind == "csv" and model.values().get("groupCol"):
        return _by_group(model)
    centres = np.array(model.clusterCenters(), np.float64)
    if kind == "npy":
        np.save(binary := io.BytesIO(), centres)
        return binary.getvalue()
    names, first = [inert(name) for name in model.featureNames], "cluster"
    while first in map(str.lower, names):
        first += "_id"
    rows = ([cluster, *centre] for cluster, centre in enumerate(centres.tolist()))
    csv.writer(text := io.StringIO()).writerows([[first, *names], *rows])
    return text.getvalue().encode()


def _by_group(model: FittedModel) -> bytes:
    table = model.centers().reset_index(allow_duplicates=True)
    table = table.map(lambda cell: inert(cell) if isinstance(cell, str) else cell)
    return table.rename(columns=inert).to_csv(index=False, lineterminator="\r\n").encode()


def _place(path: str, spark: Callable[[], SparkSession]) -> tuple[Folder, Folder, str]:
    """The two folders above a file, the outer first, and its name."""
    if (local := local_path(path)) is None:
        from kmeans_spark.filesystem import Location

        place = Location(spark(), path)
        return place.parent.parent, place.parent, place.name
    if local.exists() and not local.is_file():
        raise InputError(f"--output {path} is not a file")
    if any(each.is_file() for each in local.parents):
        raise InputError(f"--output {path} is inside a file")
    local = local.resolve()
    return LocalFolder(local.parent.parent), LocalFolder(local.parent), local.name


def _write(outer: Folder, folder: Folder, name: str, content: bytes, overwrite: bool) -> None:
    if (folder / name).is_folder():
        raise InputError(f"--output {name} is not a file")
    if folder.name in (DATA, METADATA) and files.is_at(outer):
        raise InputError("--output is inside a saved model; choose another folder")
    if (folder / name).exists() and not overwrite:
        raise InputError(f"{name} already exists; give --overwrite to replace it")
    replace_file(folder.without_checksums(), name, content)
    log.info("wrote %s", name)
