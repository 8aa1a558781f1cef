"""`kmeans-spark stream`."""

from __future__ import annotations

import dataclasses
import json
import logging
import time
import uuid
from contextlib import ExitStack
from posixpath import basename
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from kmeans_spark.errors import InputError, NoRows
from kmeans_spark.filesystem import Location
from kmeans_spark.ml.data.columns import column
from kmeans_spark.ml.estimators.streaming import StreamingKMeans, StreamingKMeansModel
from kmeans_spark.ml.model import ClusterModel
from kmeans_spark.ml.options import Configurable
from kmeans_spark.ml.registry import load_model
from kmeans_spark.ml.stream_folder import CHECKPOINT, StreamFolder
from kmeans_spark.pipeline.columns.labelling import ModelInput
from kmeans_spark.pipeline.columns.preview import dry_run
from kmeans_spark.pipeline.columns.selection import Selection, cautions, choose
from kmeans_spark.pipeline.commands import resuming, saved
from kmeans_spark.pipeline.commands.accounting import require_all, rows_read
from kmeans_spark.pipeline.config.request import (
    JOB_DEFAULTS,
    Request,
    built,
    converted,
    of_estimator,
    worded_as_flags,
)
from kmeans_spark.pipeline.config.settings import (
    FeatureSettings,
    InputSettings,
    SessionSettings,
    StreamSettings,
)
from kmeans_spark.pipeline.console.progress import log, show
from kmeans_spark.pipeline.input.files.arrivals import (
    arrivals,
    arrived,
    returned,
    stream_reader,
    unlearnt,
)
from kmeans_spark.pipeline.input.files.listing import Listing, roots_of
from kmeans_spark.pipeline.input.opening import open_source
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.output.folder import SUMMARY, OutputFolder
from kmeans_spark.pipeline.session.start import session
from kmeans_spark.pipeline.session.tuning import input_bytes
from kmeans_spark.replacing import replace_file
from kmeans_spark.text import count, figure, listing, plain

_FEW_ROWS = 10  # a share means little in a small batch
_MAX_SUMMARY_VALUES = 100_000


def run(request: Request) -> None:
    reading, settings = request.settings(InputSettings), request.settings(StreamSettings)
    reading.require_origin()
    if not settings.output and not reading.dry_run:
        raise InputError("give --output, the folder for the model and the checkpoint")
    if request.settings(FeatureSettings).feature_names:
        raise InputError("stream writes no report, so it has no use for --feature-names")
    estimator = built(StreamingKMeans, request.estimator)
    with worded_as_flags(StreamingKMeans):
        estimator.check()
    size = input_bytes(reading.input if settings.once else None)
    with session(request.settings(SessionSettings), bool(reading.table), size) as spark:
        if reading.dry_run:
            files = Listing(spark, reading.input) if reading.input else None
            source = open_source(spark, reading, files, {}, False)
            choice = request.settings(FeatureSettings)
            dry_run(source, choose(source, choice, estimator.getWeightCol()))
            return
        folder = OutputFolder(spark, str(settings.output))
        if reading.input:
            resuming.refuse_credentials(reading.input, folder.root)
            folder.protect([], roots_of(Location(spark, reading.input)))
        with folder.held():
            _Stream(spark, request, estimator, folder.root).run()


class _Stream:
    def __init__(
        self, spark: SparkSession, request: Request, estimator: StreamingKMeans, root: Location
    ) -> None:
        self.spark, self.request, self.estimator, self.root = spark, request, estimator, root
        self.reading = request.settings(InputSettings)
        self.settings = request.settings(StreamSettings)
        self.choice = request.settings(FeatureSettings)
        # A restart keeps what the model has, so the job's defaults wait until it has been opened.
        unasked = JOB_DEFAULTS.keys() - converted(of_estimator(StreamingKMeans), request.estimator)
        estimator.setParams(**dict.fromkeys(unasked))
        with worded_as_flags(StreamingKMeans):
            self.folder = StreamFolder(spark, str(root), estimator)
        estimator.setParams(**{name: JOB_DEFAULTS[name] for name in unasked}, idCol=self.choice.id)
        model = estimator.latestModel()
        if (root / SUMMARY).exists() and (
            model is None or not resuming.is_stream_summary(root / SUMMARY)
        ):
            raise InputError(f"{root.name} holds another result; choose another --output")
        self.earlier = model or self._warm_start()
        asked = {plain(name) for name in (*self.choice.features, *self.choice.categorical)}
        if self.earlier:
            columns = self.earlier.features().columns
            kept = {plain(name) for name in columns}
            if not asked <= kept or (self.choice.features and asked != kept):
                raise InputError(f"the model to continue has other features: {listing(columns)}")
        origin = self.reading.table or str(Location(spark, str(self.reading.input)))
        self.origin = resuming.fingerprint(origin)
        # Format 1 also allows the origin in full.
        if model and model.notes.get("stream", origin) not in (origin, self.origin):
            raise InputError(
                f"{root.name} follows another input; choose another --output, with --warm-start"
            )

    def _warm_start(self) -> ClusterModel | None:
        if self.settings.warm_start is None:
            return None
        place = saved.find(self.spark, self.settings.warm_start)
        if place is None:
            raise InputError(f"--warm-start: there is no model in {self.settings.warm_start}")
        model = load_model(str(place))
        saved.unmask(self.estimator, model, self.request)
        baseline = saved.baseline_of(model)
        self.estimator.setParams(
            initialCenters=model, initialWeights=baseline and baseline["sizes"]
        )
        return model

    def run(self) -> None:
        settings, reading = self.settings, self.reading
        if reading.input:
            stream = arrivals(self.spark, reading.input, settings.files_per_batch)
        else:
            stream = stream_reader(self.spark, settings.files_per_batch).table(str(reading.table))
        every = {"processingTime": f"{round(1000 * settings.interval)} milliseconds"}
        # Py4J would print the trace of a batch's error, which is raised again below.
        noisy = logging.getLogger("py4j.clientserver")
        noisy.disabled = True
        if not settings.once:
            self._tell_of_returned(self.estimator.latest)
        trigger = {"availableNow": True} if settings.once else every
        query = self.folder.start(stream, self._learn, trigger, self._saved)
        log.info("Watching %s", reading.input or reading.table)
        try:
            while query.isActive:
                time.sleep(0.1)
            if error := self.folder.failure or query.exception():
                raise error
        except KeyboardInterrupt:  # the usual end of an endless job
            if settings.once:
                raise
        finally:
            query.stop()
            noisy.disabled = False
        # Not the estimator's: an interrupted batch is taken back there, even if it was saved.
        place = saved.find(self.spark, str(self.root))
        model = StreamingKMeansModel.load(str(place)) if place else None
        self._tell_of_returned(model)
        if model is None:
            show("No rows have arrived yet")
            return
        self._summarise(model)
        show(
            f"{count(model.numClusters, 'cluster')} from {count(model.numRows, 'row')}\n\n"
            f"The model is in {settings.output}"
        )

    def _tell_of_returned(self, model: StreamingKMeansModel | None) -> None:
        if not self.reading.input:
            return
        place = Location(self.spark, self.reading.input)
        progress = resuming.progress_of(model) if model else unlearnt(place, self.root / CHECKPOINT)
        if files := returned(place, progress):
            log.warning(
                "Nothing has been learnt from %s. It is read when another file arrives, or at"
                " once if you give it a new name",
                listing([file.name for file in files], 4),
            )

    def _learn(self, batch: DataFrame, number: int) -> StreamingKMeansModel | None:
        files, notes = None, dict[str, Any](stream=self.origin)
        if self.reading.input:
            before, checkpoint = (
                resuming.progress_of(self.estimator.latest),
                self.root / CHECKPOINT,
            )
            files, after = arrived(
                batch.sparkSession, self.reading.input, checkpoint, number, before
            )
            notes["files"] = dataclasses.asdict(after)
        model = self._learn_or_pass(batch, files, number)
        if model is not None:
            model.notes = model.notes | notes
        return model

    def _learn_or_pass(
        self, batch: DataFrame, files: Listing | None, number: int
    ) -> StreamingKMeansModel | None:
        model = self.estimator.latest
        with ExitStack() as cleanup:
            try:
                source = self._open(batch, files, model or self.earlier, cleanup)
                return self._learn_from(source, model or self.earlier, number)
            except NoRows:
                return model and model.skip(number)
            except InputError as error:
                raise InputError(
                    f"batch {number}: {error}. Nothing of it was learnt; mend or remove its input,"
                    " and start again"
                ) from None

    def _open(
        self,
        batch: DataFrame,
        files: Listing | None,
        model: ClusterModel | None,
        cleanup: ExitStack,
    ) -> Source:
        spark, known = batch.sparkSession, saved.reading_of(model) if model else {}
        settings = self.reading
        if files is not None:
            if not files.files:
                raise NoRows
            log.info("Reading %s", listing([basename(file) for file in files.files], 4))
        else:
            settings = dataclasses.replace(settings, table=f"batch_{uuid.uuid4().hex}")
            batch.createTempView(str(settings.table))
            cleanup.callback(spark.catalog.dropTempView, str(settings.table))
        source = open_source(spark, settings, files, known, False)
        cleanup.callback(source.close)
        for note in source.notes:
            log.info("%s", note)
        return source

    def _learn_from(
        self, source: Source, earlier: ClusterModel | None, number: int
    ) -> StreamingKMeansModel | None:
        resumed = self.estimator.latest
        features = self._features(source, earlier, resumed or self.estimator)
        if resumed is None:
            self.estimator.setParams(
                **features.as_options(), idCol=features.id, weightCol=features.weight
            )
        rows = ModelInput(source, features)
        model = self.estimator.update(rows.training_rows(), number)
        if model is not None and model.hasSummary:
            used, invalid = model.summary.numRows, model.summary.numInvalid + rows.count_flawed()
        else:
            used, invalid = 0, rows.count()
        weightless = 0
        if features.weight:
            weightless = rows.training_rows().where(column(features.weight) == 0).count()
        read = rows_read(source, lambda: rows.count() + weightless)
        found = used + invalid + weightless
        require_all(read, found, "learnt or left out", f"batch {number} is not saved")
        allowed = self.settings.max_invalid * (used + invalid)
        if invalid > max(allowed, 0 if "max-invalid" in self.request.given else _FEW_ROWS):
            raise InputError(
                f"{invalid:,} of {used + invalid:,} rows have missing or unreadable values, more"
                f" than --max-invalid {self.settings.max_invalid:g} allows"
            )
        if invalid:
            log.info("Left out %s with missing or unreadable values", count(invalid, "row"))
        if model is not None and resumed is None:
            saved.remember_reading(model, source)
            for line in model.fitted.space.preparation():
                log.info("%s", line)
        return model

    def _features(
        self, source: Source, earlier: ClusterModel | None, options: Configurable
    ) -> Selection:
        """Chosen on the first batch, and the model's own from then on."""
        if earlier is None:
            weight = options.values().get("weightCol")
            features = choose(source, self.choice, weight)
            for line in (*features.describe(), *cautions(source, features)):
                log.info("%s", line)
            return dataclasses.replace(features, weight=weight)
        features = saved.features_in(source, earlier)
        weight, key = (
            saved.column_for(source, options, earlier, name) for name in ("weightCol", "idCol")
        )
        return dataclasses.replace(features, weight=weight, id=key or self.choice.id)

    def _saved(self, model: StreamingKMeansModel) -> None:
        if model.hasSummary:
            summary, replaced = model.summary, listing([str(i) for i in model.replacedIds])
            log.info(
                "Batch %d: %s, cost %s%s",
                model.lastBatchId,
                count(summary.numRows, "row"),
                figure(summary.trainingCost),
                f"; new clusters under the ids {replaced}" if model.replacedIds else "",
            )
        self._summarise(model)

    def _summarise(self, model: StreamingKMeansModel) -> None:
        small = model.numClusters * model.numFeatures <= _MAX_SUMMARY_VALUES
        summary = {
            "k": model.numClusters,
            "features": model.featureNames,
            "centers": [centre.tolist() for centre in model.clusterCenters()] if small else None,
            "weights": model.clusterWeights,
            "rows_used": model.numRows,
            "batches": model.numBatches,
            "last_batch": model.lastBatchId,
            "replaced_ids": model.replacedIds,
        }
        replace_file(self.root, SUMMARY, json.dumps(summary).encode() + b"\n")
