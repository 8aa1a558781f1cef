"""`kmeans-spark evaluate`."""

from __future__ import annotations

import dataclasses
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.insight.digest import Digest
from kmeans_spark.insight.sample import PREDICTION
from kmeans_spark.ml.data.columns import column
from kmeans_spark.ml.evaluator import ClusteringEvaluator, Metrics
from kmeans_spark.ml.model import ClusterModel
from kmeans_spark.pipeline.columns.added import added_columns
from kmeans_spark.pipeline.columns.labelling import ModelInput, transformed
from kmeans_spark.pipeline.columns.preview import dry_run
from kmeans_spark.pipeline.columns.selection import Selection, choose, require_numbers
from kmeans_spark.pipeline.commands import saved
from kmeans_spark.pipeline.commands.job import Job, started
from kmeans_spark.pipeline.config.request import Request
from kmeans_spark.pipeline.config.settings import EvaluateSettings, FeatureSettings, InputSettings
from kmeans_spark.pipeline.console import display
from kmeans_spark.pipeline.console.progress import log, show
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.output.digest import require_enough_valid
from kmeans_spark.pipeline.output.folder import SUMMARY
from kmeans_spark.pipeline.output.writing import ASSIGNMENTS
from kmeans_spark.text import count, plain

_MEASURES = {"euclidean": "squaredEuclidean", "cosine": "cosine"}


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
        features, moved = _features(job, source, model, judged)
        if job.reading.dry_run:
            dry_run(source, features)
            return

        texts = [name for name in dict.fromkeys(judged) if name not in features.columns]
        offered = ModelInput(source, features, texts)
        rows = offered.training_rows()
        if texts and job.reading.missing_values:  # not the model's: its markers are its features'
            rows = rows.withColumns({name: _unmarked(name, job.reading) for name in texts})
        # A feature takes back the name that the model knows, so an added column gives it up.
        taken = {name.lower() for name in moved.values()}
        names = moved | {name: f"__kmeans_added_{name}" for name in texts if name.lower() in taken}
        rows = rows.toDF(*(names.get(name, name) for name in rows.columns))
        features = _renamed(features, moved)
        evaluator.setParams(
            **features.as_options(),
            weightCol=features.weight,
            predictionCol=names.get(clusters, clusters) if clusters else PREDICTION,
            labelCol=labels and names.get(labels, labels),
            distanceMeasure=_MEASURES.get(settings.distance or ""),
        )
        with job.journal.stage("evaluate"):
            rows = transformed(model, rows, [PREDICTION]) if model and predicts else rows
            metrics = evaluator.metrics(rows, model)
            total = offered.count()
        counts = Digest([metrics.rows], [None], [None], total - metrics.rows)
        if counts.invalid:
            counts.causes["the cluster, a feature or the weight is missing"] = counts.invalid
        require_enough_valid(counts.invalid, total, counts.causes, settings.max_invalid)
        if job.writes:
            job.publish(None, _summary(job, source, features, metrics, counts))
        _display(metrics, total)


def _model(job: Job, settings: EvaluateSettings) -> ClusterModel | None:
    """The given model; or the one that made these assignments, unless features are named."""
    own = any(
        flag in job.request.given for flag in ("features", "exclude", "categorical", "scaling")
    )
    path = settings.model
    if path and own:
        raise InputError("--model decides the features and their scaling, so do not give them too")
    result = None if path or own else _result(job)
    if result and (result / saved.MODEL).exists():
        path = str(result)
        job.journal.note("The features and their scaling are those of the model beside the input.")
    model = job.load_model(path) if path else None
    if model and (groups := saved.features_of(model).groups):
        raise InputError(
            f"each {' and '.join(groups)} has clusters of its own; evaluate one group, with --where"
            " and --features"
        )
    return model


def _unmarked(name: str, reading: InputSettings) -> Column:
    return F.when(~column(name).isin(*reading.missing_values), column(name))


def _features(
    job: Job, source: Source, model: ClusterModel | None, judged: list[str]
) -> tuple[Selection, dict[str, str]]:
    """The features as the source names them, and the model's name for any that has another."""
    settings, moved = job.request.settings(EvaluateSettings), {}
    if model:
        features = saved.features_of(model)
        trained = model.getWeightCol() or ""
        there = trained and any(plain(each.name) == plain(trained) for each in source.fields)
        written = saved.written_names(source, model, [*features.columns, *filter(None, [trained])])
        moved = {written[name]: name for name in features.columns if written[name] != name}
        features = _renamed(features, written)
        for name in features.numeric:
            require_numbers(source.find(name, "the model"))
        weight = settings.weight_col or (written[trained] if there else None)
        weight = source.find(weight, "--weight-col").name if weight else None
        features = dataclasses.replace(features, weight=weight)
    else:
        result = _result(job)
        added = added_columns([each.name for each in source.fields], result and result / SUMMARY)
        excluded = settings.exclude if settings.features else (*settings.exclude, *judged, *added)
        choice = FeatureSettings(settings.features, excluded, settings.categorical)
        features = choose(source, choice, settings.weight_col)
    for line in features.describe():
        log.info("%s", line)
    return features, moved


def _renamed(features: Selection, names: dict[str, str]) -> Selection:
    return dataclasses.replace(
        features,
        numeric=[names.get(name, name) for name in features.numeric],
        categorical=[names.get(name, name) for name in features.categorical],
        vector=features.vector and names.get(features.vector, features.vector),
    )


def _result(job: Job) -> Location | None:
    """The output folder whose assignments are the input."""
    place = Location(job.spark, job.reading.input) if job.reading.input else None
    return place.parent if place and place.name == ASSIGNMENTS else None


def _summary(
    job: Job, source: Source, features: Selection, metrics: Metrics, counts: Digest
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
