"""The steps that the commands share: open, read, label, publish."""

from __future__ import annotations

import platform
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession

from kmeans_spark import __version__
from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.insight.digest import Digest
from kmeans_spark.ml.data.survey import digest
from kmeans_spark.ml.model import ClusterModel
from kmeans_spark.ml.registry import load_model
from kmeans_spark.pipeline.columns.labelling import Assignments, ModelInput
from kmeans_spark.pipeline.columns.selection import Selection
from kmeans_spark.pipeline.commands import saved
from kmeans_spark.pipeline.commands.accounting import require_all, rows_read
from kmeans_spark.pipeline.commands.saved import MODEL
from kmeans_spark.pipeline.config.commands import COMMANDS
from kmeans_spark.pipeline.config.request import Request
from kmeans_spark.pipeline.config.settings import (
    FeatureSettings,
    InputSettings,
    OutputSettings,
    SessionSettings,
)
from kmeans_spark.pipeline.console.failures import explain
from kmeans_spark.pipeline.console.progress import Journal, log
from kmeans_spark.pipeline.console.redact import redact, redacted
from kmeans_spark.pipeline.input.files import lakes
from kmeans_spark.pipeline.input.files.listing import Listing
from kmeans_spark.pipeline.input.opening import no_rows, open_source
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.output import writing
from kmeans_spark.pipeline.output.catalogue import details
from kmeans_spark.pipeline.output.digest import describe_causes, require_enough_valid
from kmeans_spark.pipeline.output.folder import SUMMARY, OutputFolder
from kmeans_spark.pipeline.session.start import session
from kmeans_spark.pipeline.session.tuning import input_bytes
from kmeans_spark.text import count

REPORT = "report.html"


@contextmanager
def started(request: Request, entries: Sequence[str], needs_output: bool = True) -> Iterator[Job]:
    """A job with its session, and its hold on the output folder where it will write `entries`."""
    reading, output = request.settings(InputSettings), request.settings(OutputSettings)
    reading.require_origin()
    if needs_output and not output.output and not reading.dry_run:
        raise InputError("give --output, the folder for the results")
    journal = Journal()
    with ExitStack() as cleanup:
        with journal.stage("start"):
            tables = bool(reading.table or output.output_table)
            spark = cleanup.enter_context(
                session(request.settings(SessionSettings), tables, input_bytes(reading.input))
            )
        job = Job(spark, request, journal, cleanup, [*entries, SUMMARY])
        if job.writes:
            cleanup.enter_context(job.folder.held())
            job.folder.check(job.entries, output.overwrite)
        yield job


class Job:
    def __init__(
        self,
        spark: SparkSession,
        request: Request,
        journal: Journal,
        cleanup: ExitStack,
        entries: list[str],
    ) -> None:
        self.spark = spark
        self.request = request
        self.journal = journal
        self.entries = entries
        self._trains = MODEL in entries
        self.reading = request.settings(InputSettings)
        self.output = request.settings(OutputSettings)
        self.writes = bool(self.output.output) and not self.reading.dry_run
        self.folder = OutputFolder(spark, self.output.output or ".", self.output.output_table)
        self._cleanup = cleanup
        self._source: Source  # once it is read
        self._rows: int  # that must be written, once they are labelled

    def load_model(self, path: str) -> ClusterModel:
        """The model that labels the rows, which this run must therefore not replace."""
        place = saved.find(self.spark, path)
        if place is None:
            raise InputError(f"there is no model in {path}")
        self.protect([str(place)])
        return load_model(str(place))

    def read(self, known: Mapping[str, Any]) -> Source:
        """Survey the input. `known` is how a model's own input was read."""
        settings = self.reading
        keep = self._trains and not settings.dry_run
        with self.journal.stage("read"):
            files = None
            if settings.input is not None:
                place = Location(self.spark, settings.input)
                if place.name == writing.ASSIGNMENTS:
                    OutputFolder(self.spark, str(place.parent)).mend()
                if (lake := lakes.live_rows(self.spark, place)) is None:
                    files = Listing(self.spark, settings.input)
                    self.protect(files.files, files.roots)
                else:
                    self.protect([str(place)], [place])
                    settings = replace(settings, table=self._as_view(lake))
            if self.writes:
                self.folder.require_counterparts(self.entries)
            choice = self.request.settings(FeatureSettings) if self._trains else None
            source = open_source(self.spark, settings, files, known, keep, choice)
            self._cleanup.callback(source.close)
            if files is None:
                self.protect([*source.files, *self._table_location()])
            if self.writes and self.folder.table:
                self.folder.table.rehearse(source.outline())
        log.info("Read %s from %s", count(source.rows, "row"), settings.input or settings.table)
        self.journal.note(*source.notes)
        self._source = source
        return source

    def _as_view(self, rows: DataFrame) -> str:
        rows.createTempView(name := f"input_{uuid.uuid4().hex}")
        self._cleanup.callback(self.spark.catalog.dropTempView, name)
        return name

    def _table_location(self) -> list[str]:
        """Spark cannot list the files of every kind of table, such as Iceberg's."""
        if self.reading.table and self.writes:
            with suppress(AnalysisException):  # Not all that Spark can read is in a catalogue.
                return list(filter(None, [details(self.spark, self.reading.table).get("Location")]))
        return []

    def protect(self, files: Sequence[str], roots: Sequence[Location] = ()) -> None:
        if self.writes:
            self.folder.protect(files, roots)

    def check_early(self, source: Source, features: Selection) -> None:
        """Fail before the fit if one column alone already leaves too many rows out."""
        if self.reading.where and not source.filtered:
            return
        causes = Counter[str]()
        for name in features.numeric:
            field = source.find(name, "the model")
            if field.surveyed:
                unusable = source.rows - source.flawed - field.tally.filled + field.words
                causes[f"{name} is {'no number or ' if field.words else ''}missing"] = unusable
        worst = max(causes.values(), default=0) + source.flawed
        causes["the row does not fit the table"] = source.flawed
        require_enough_valid(worst, source.rows, +causes, self.output.max_invalid, at_least=True)

    def label(
        self, rows: ModelInput, model: ClusterModel, outlier: Column | None = None
    ) -> tuple[Assignments, Digest]:
        """Write the assignments into the stage, and count them."""
        with self.journal.stage("write"):
            labelled = rows.label(model, self.output, outlier)
            assignments = writing.materialise(labelled, self.folder, self.output)
        with self.journal.stage("count"):
            summed = rows.features.numeric if self._trains else ()
            counts = digest(
                assignments.as_read, model.numClusters, self._trains, summed, rows.outcomes
            )
            self._rows = rows_read(self._source, labelled.frame.count)
        self._require_written(counts.rows)
        if not counts.rows:
            raise no_rows(self.reading)
        self.journal.note(*assignments.notes)
        return assignments, counts

    def require_valid(self, counts: Digest) -> None:
        require_enough_valid(counts.invalid, counts.rows, counts.causes, self.output.max_invalid)
        if counts.invalid:
            left_out = count(counts.invalid, "row")
            log.info("No cluster for %s: %s", left_out, describe_causes(counts.causes))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """A finished result is worth more than its report, so a failure here is only a warning."""
        with self.journal.stage("report"):
            try:
                yield
            except Exception as error:
                self.journal.warn(f"There is no {REPORT}: {explain(error)[1]}")

    def write_report(self, page: str) -> None:
        (self.folder.stage / REPORT).write_bytes(page.encode(errors="replace"))

    def _require_written(self, written: int) -> None:
        require_all(self._rows, written, "written", "nothing is published")

    def summary(self, source: Source, counts: Digest, options: Mapping[str, Any]) -> dict[str, Any]:
        """The entries that every command's summary has. `options` are the estimator's."""
        groups: list[Any] = [
            self.request.settings(group) for group in COMMANDS[self.request.command].settings
        ]
        settings = {
            name.replace("_", "-"): value for group in groups for name, value in vars(group).items()
        }
        settings["conf"] = sorted(settings["conf"] or ())  # any value may be a secret
        origin = redact(str(self.reading.input or self.reading.table))
        return {
            "rows": counts.rows,
            "rows_used": counts.placed,
            "rows_invalid": counts.invalid,
            "invalid_reasons": dict(counts.causes.most_common()),
            "shares": counts.shares,
            "mean_distance": counts.mean_distance,
            "mean_distances": counts.mean_distances,
            "input": {
                "name": origin.rstrip("/").rpartition("/")[2],
                "files": len(source.files),
                **source.description,
            },
            "messages": self.journal.messages,
            "warnings": self.journal.warnings,
            "command": self.request.command,
            "options": redacted({**settings, **options}),
            "versions": {
                "kmeans_spark": __version__,
                "spark": self.spark.version,
                "python": platform.python_version(),
                "numpy": np.__version__,
                "pyarrow": pa.__version__,
            },
            "started": datetime.fromtimestamp(self.journal.started, timezone.utc).isoformat(
                timespec="seconds"
            ),
            "seconds": self.journal.seconds,
        }

    def publish(self, assignments: Assignments | None, summary: dict[str, Any]) -> None:
        if assignments:
            with self.journal.stage("write"):
                writing.deliver(assignments, self.folder, self.output, self._require_written)
        self.journal.seconds["total"] = round(time.time() - self.journal.started, 3)
        writing.write_summary(summary, self.folder)
        self.folder.publish(self.entries, self.output.overwrite)
