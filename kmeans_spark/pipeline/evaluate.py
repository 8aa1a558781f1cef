"""`kmeans-spark evaluate`."""

from __future__ import annotations

from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from kmeans_spark.errors import InputError
from kmeans_spark.files import Location
from kmeans_spark.ml.evaluation import ClusteringEvaluator, Metrics
from kmeans_spark.ml.features import column
from kmeans_spark.pipeline import display, saved
from kmeans_spark.pipeline.digest import Digest, require_enough_valid
from kmeans_spark.pipeline.features import Features, choose
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.job import Job, started
from kmeans_spark.pipeline.labelling import PREDICTION, ModelInput, transformed
from kmeans_spark.pipeline.options import Request
from kmeans_spark.pipeline.output.writing import ASSIGNMENTS
from kmeans_spark.pipeline.progress import log, show
from kmeans_spark.pipeline.settings import EvaluateSettings, FeatureSettings, InputSettings
from kmeans_spark.words import count, plain

_MEASURES = {"euclidean": "squaredEuclidean", "cosine": "cosine"}
_ADDED = ("distance", "reason", "outlier", "membership", "probability")  # by train and predict


def run(request: Request) -> None:
    settings = request.settings(EvaluateSettings)
    evaluator = ClusteringEvaluator(
        handleInvalid="skip",
        scaling=settings.scaling,
        sampleSize=settings.sample_size,
        seed=settings.seed,
    )
    with started(request, [], needs_output=False) as job:
        model = _model(job, settings)
        source = job.read(saved.reading_of(model) if model else {})
        labels = settings.label_col and source.find(settings.label_col, "--label-col").name
        predicts = settings.model and "prediction-col" not in request.given
        clusters = (
            None if predicts else source.find(settings.prediction_col, "--prediction-col").name
        )
        judged = [name for name in (clusters, labels) if name]
        features = _features(source, settings, model, judged)
        if job.reading.dry_run:
            display.dry_run(source, features)
            return

        texts = [name for name in dict.fromkeys(judged) if name not in features.columns]
        offered = ModelInput(source, features, texts)
        rows = offered.training_rows()
        if texts and job.reading.missing_values:  # not the model's: its markers are its features'
            rows = rows.withColumns({name: _unmarked(name, job.reading) for name in texts})
        evaluator.setParams(
            **features.as_params(),
            weightCol=features.weight,
            predictionCol=clusters or PREDICTION,
            labelCol=labels,
            distanceMeasure=_MEASURES.get(settings.distance or ""),
        )
        with job.journal.stage("evaluate"):
            metrics = evaluator.metrics(transformed(model, rows) if predicts else rows, model)
            total = offered.count()
        counts = Digest([metrics.rows], [None], [None], total - metrics.rows)
        if counts.invalid:
            counts.causes["the cluster, a feature or the weight is missing"] = counts.invalid
        require_enough_valid(counts.invalid, total, counts.causes, settings.max_invalid)
        if job.writes:
            job.publish(None, _summary(job, source, features, metrics, counts))
        _display(metrics, total)


def _model(job: Job, settings: EvaluateSettings) -> Any:
    """The given model; or the one that made these assignments, unless features are named."""
    own = any(
        flag in job.request.given for flag in ("features", "exclude", "categorical", "scaling")
    )
    path = settings.model
    if path and own:
        raise InputError("--model decides the features and their scaling, so do not give them too")
    if not path and not own and job.reading.input:
        place = Location(job.spark, job.reading.input)
        if place.name == ASSIGNMENTS and (place.parent / saved.MODEL).exists():
            path = str(place.parent)
            job.journal.note(
                "The features and their scaling are those of the model beside the input."
            )
    return job.load_model(path) if path else None


def _unmarked(name: str, reading: InputSettings) -> Column:
    return F.when(~column(name).isin(*reading.missing_values), column(name))


def _features(
    source: Source, settings: EvaluateSettings, model: Any, judged: list[str]
) -> Features:
    if model:
        features = saved.features_in(source, model)
        trained = model.getWeightCol()
        there = trained and any(plain(each.name) == plain(trained) for each in source.fields)
        weight = settings.weight_col or (trained if there else None)
        features.weight = weight and source.find(weight, "--weight-col").name
    else:
        names = {each.name for each in source.fields}
        added = [name for name in _ADDED if name in names and "reason" in names]
        excluded = settings.exclude if settings.features else (*settings.exclude, *judged, *added)
        choice = FeatureSettings(settings.features, excluded, settings.categorical)
        features = choose(source, choice, settings.weight_col)
    for line in features.describe():
        log.info("%s", line)
    return features


def _summary(
    job: Job, source: Source, features: Features, metrics: Metrics, counts: Digest
) -> dict[str, Any]:
    common = job.summary(source, counts, {})
    for name in ("shares", "mean_distance", "mean_distances"):
        del common[name]
    found = {"metrics": metrics.values, "undefined": metrics.undefined}
    return {"k": metrics.k, "features": features.columns, **found, **common}


def _display(metrics: Metrics, rows: int) -> None:
    show(f"{count(metrics.k, 'cluster')} of {metrics.rows:,} of {count(rows, 'row')}\n")
    lines = []
    for name, value in metrics.values.items():
        better = "higher" if ClusteringEvaluator(metricName=name).isLargerBetter() else "lower"
        remark = metrics.undefined.get(name, f"{better} is better")
        lines.append([name, "undefined" if value is None else f"{value:.6g}", remark])
    show(display.table(["measure", "value", ""], lines, "<"))
