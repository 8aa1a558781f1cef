"""`kmeans-spark predict`."""

from __future__ import annotations

from kmeans_spark.errors import InputError
from kmeans_spark.insight.drift import drift, unseen_messages
from kmeans_spark.pipeline.columns.labelling import ModelInput
from kmeans_spark.pipeline.columns.preview import dry_run
from kmeans_spark.pipeline.commands import saved
from kmeans_spark.pipeline.commands.job import started
from kmeans_spark.pipeline.config.request import Request
from kmeans_spark.pipeline.config.settings import PredictSettings
from kmeans_spark.pipeline.console import display
from kmeans_spark.pipeline.output.outliers import outlier_flag
from kmeans_spark.pipeline.output.writing import ASSIGNMENTS


def run(request: Request) -> None:
    settings = request.settings(PredictSettings)
    if not settings.model:
        raise InputError("give --model, a saved model or the output folder of train")
    with started(request, [ASSIGNMENTS]) as job:
        model = job.load_model(settings.model)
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
        assignments, counts = job.label(rows, model, outlier)
        unseen = rows.unseen(model)
        job.journal.warn(*unseen_messages(unseen))
        summary = {
            "k": model.numClusters,
            "features": features.columns,
            "sizes": counts.sizes,
            "drift": drift(counts, baseline) if baseline else None,
            "unseen_categories": unseen,
            "outliers": None if outlier is None else counts.outliers,
            **job.summary(source, counts, {}),
        }
        job.publish(assignments, summary)
        display.predicted(summary, str(job.output.output))
