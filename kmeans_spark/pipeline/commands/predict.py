"""`kmeans-spark predict`."""

from __future__ import annotations

from kmeans_spark.errors import InputError
from kmeans_spark.insight.column_drift import THRESHOLD
from kmeans_spark.insight.drift import Drift, unseen_messages
from kmeans_spark.ml.data import survey
from kmeans_spark.pipeline.columns.labelling import ModelInput
from kmeans_spark.pipeline.columns.preview import dry_run
from kmeans_spark.pipeline.commands import describing, grouped, saved
from kmeans_spark.pipeline.commands.job import REPORT, started
from kmeans_spark.pipeline.config.request import Request
from kmeans_spark.pipeline.config.settings import PredictSettings
from kmeans_spark.pipeline.console import display
from kmeans_spark.pipeline.console.failures import Drifted
from kmeans_spark.pipeline.output.outliers import outlier_flag
from kmeans_spark.pipeline.output.writing import ASSIGNMENTS
from kmeans_spark.text import listing


def run(request: Request) -> None:
    settings = request.settings(PredictSettings)
    if not settings.model:
        raise InputError("give --model, a saved model or the output folder of train")
    given = describing.names_given(settings.names)
    with started(request, [ASSIGNMENTS, REPORT]) as job:
        model = job.load_model(settings.model)
        if given:
            model.setClusterNames(given)
        if saved.features_of(model).groups:
            grouped.check(request)
        baseline = saved.baseline_of(model)
        outlier = None
        if settings.flag_outliers is not None:
            if baseline is None:
                raise InputError("--flag-outliers needs a model made by kmeans-spark train")
            outlier = outlier_flag(baseline, settings.flag_outliers, settings.tiny_cluster)

        source = job.read(saved.reading_of(model))
        features = saved.features_in(source, model)
        if job.reading.dry_run:
            dry_run(source, features)
            return
        rows = ModelInput(source, features)
        if features.groups:
            grouped.predict(job, model, source, rows, settings.report)
            return
        assignments, counts = job.label(rows, model, outlier)
        # Before rows are refused as invalid, since drift is what explains them.
        with job.journal.stage("drift"):
            sample = survey.draw(assignments.as_read, counts, model.predictor(), (), quotes=False)
            limit = THRESHOLD if settings.max_drift is None else settings.max_drift
            drift = Drift.of(sample, counts, model, limit)
            unseen = rows.unseen(model, assignments)
        job.journal.warn(*unseen_messages(unseen), *drift.messages())
        if settings.max_drift is not None and not drift.columns:
            raise InputError("--max-drift compares columns, not sequences or wide sparse vectors")
        if drift.drifted and settings.max_drift is not None:
            display.drifted(drift.columns)
            raise Drifted(
                f"more drift than --max-drift {limit:g} allows in {listing(drift.drifted)};"
                " nothing is published"
            )
        job.require_valid(counts)
        summary = {
            "k": model.numClusters,
            "features": features.columns,
            "names": model.clusterNames,
            "sizes": counts.sizes,
            "drift": drift.asDict(),
            "unseen_categories": unseen,
            "outliers": None if outlier is None else counts.outliers,
            **job.summary(source, counts, {}),
        }
        if settings.report:
            with job.reporting():
                job.write_report(describing.drift_page(summary))
        job.publish(assignments, summary)
        display.predicted(summary, str(job.output.output))
