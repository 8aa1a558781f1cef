"""`kmeans-spark train`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.ml.registry import ESTIMATORS, load_model
from kmeans_spark.pipeline.columns.labelling import Assignments, ModelInput, imputes
from kmeans_spark.pipeline.columns.selection import Features, cautions, choose, require_numbers
from kmeans_spark.pipeline.commands import choosing, saved
from kmeans_spark.pipeline.commands.job import Job, started
from kmeans_spark.pipeline.commands.saved import MODEL
from kmeans_spark.pipeline.config.request import Request, built, of_estimator, worded_as_flags
from kmeans_spark.pipeline.config.settings import FeatureSettings, TrainSettings
from kmeans_spark.pipeline.console import display
from kmeans_spark.pipeline.console.failures import explain
from kmeans_spark.pipeline.console.progress import iterations, log
from kmeans_spark.pipeline.input.lines import decode
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.output.checkpoints import Checkpoints
from kmeans_spark.pipeline.output.digest import Digest
from kmeans_spark.pipeline.output.writing import ASSIGNMENTS
from kmeans_spark.text import listing, suggestion

REPORT = "report.html"
_MAX_SUMMARY_VALUES = 1_000_000
_DOMINANT_SHARE = 0.9
_TOLD_ELSEWHERE = {
    "clusterSizes",
    "history",
    "idMap",
    "centerShifts",
    "moves",
    "unseenCategories",
    "messages",
}


def run(request: Request) -> None:
    settings, choice = request.settings(TrainSettings), request.settings(FeatureSettings)
    if "algorithm" in request.given or not settings.warm_start or choosing.values_of(request):
        _estimator(request, settings)  # A bad option is refused before Spark starts.
    with started(request, [MODEL, ASSIGNMENTS, REPORT]) as job:
        earlier = _warm_start(job, settings.warm_start)
        if earlier and "algorithm" not in request.given:
            settings = dataclasses.replace(settings, algorithm=_algorithm_of(earlier))
        estimator = _estimator(request, settings)
        if earlier:
            saved.unmask(estimator, earlier, request)
        terms = _read_names(job, choice.feature_names)
        known = saved.reading_of(earlier) if earlier else {}
        source = job.read(known | ({"width": len(terms)} if terms else {}))
        weight = saved.column_for(source, estimator, earlier, "weightCol")
        features = _choose(job, source, choice, weight, earlier)
        if job.reading.dry_run:
            display.dry_run(source, features)
            return
        if not imputes(estimator):
            job.check_early(source, features)

        with job.journal.stage("read"):
            rows = ModelInput(source, features)
        model = _fit(job, _bind(estimator, features, earlier), rows)
        names = _coordinate_names(model, features, terms)
        _warn_of_dominance(job, model, features)
        assignments, counts = job.label(rows, model, model.summary.k)
        with job.journal.stage("save"):
            saved.remember(model, source, counts)
            model.save(str(job.folder.stage / MODEL))

        summary = _summary(model, names, features, settings, earlier)
        summary |= job.summary(source, counts, _options(estimator, model))
        if settings.report:
            with job.journal.stage("report"), _optional(job):
                page = _report(summary, model, names, rows, assignments, counts, earlier)
                (job.folder.stage / REPORT).write_bytes(page.encode(errors="replace"))
        job.publish(assignments, summary)
        choosing.display(summary["choice"])
        display.trained(summary, str(job.output.output))


def _estimator(request: Request, settings: TrainSettings) -> Any:
    name = settings.algorithm
    if name not in ESTIMATORS:
        hint = suggestion(name, ESTIMATORS) or f"; there are {listing(list(ESTIMATORS), 30)}"
        raise InputError(f"there is no --algorithm {name}{hint}")
    options = of_estimator(ESTIMATORS[name])
    if foreign := sorted(request.estimator.keys() - {option.flag for option in options}):
        raise InputError(f"--algorithm {name} has no option --{foreign[0]}")
    estimator = built(ESTIMATORS[name], choosing.without_values(request))
    choosing.check(request, estimator)
    return estimator


def _algorithm_of(earlier: Any) -> str:
    """The one that made the model, if that can start from centres; and else the default."""
    for name, kind in ESTIMATORS.items():
        if type(earlier).__name__ == f"{kind.__name__}Model" and "initialCenters" in kind.options():
            return name
    return TrainSettings.algorithm


@contextmanager
def _optional(job: Job) -> Iterator[None]:
    """A finished fit is worth more than its report."""
    try:
        yield
    except Exception as error:
        (job.folder.stage / REPORT).delete()
        job.journal.warn(f"There is no {REPORT}: {explain(error)[1]}")


def _warm_start(job: Job, path: str | None) -> Any:
    if path is None:
        return None
    if place := saved.find(job.spark, path):
        return load_model(str(place))
    if str(Location(job.spark, path)) not in (str(job.folder.root), str(job.folder.root / MODEL)):
        raise InputError(f"--warm-start: there is no model in {path}")
    job.journal.note("The output holds no model to start from yet, so this run starts afresh.")
    return None


def _read_names(job: Job, path: str | None) -> list[str] | None:
    if path is None:
        return None
    file = Location(job.spark, path)
    if not file.exists() or file.is_folder():
        raise InputError(f"--feature-names: there is no file {path}")
    text = decode(file.read_bytes(), job.reading.encoding).lstrip("\N{BYTE ORDER MARK}")
    return [line.strip() for line in text.rstrip().split("\n")]


def _choose(
    job: Job, source: Source, choice: FeatureSettings, weight: str | None, earlier: Any
) -> Features:
    if earlier:
        # Tonight's file must not change which columns the old centres are taken to describe.
        before = saved.features_of(earlier)
        for name in before.categorical if choice.features else before.columns:
            source.find(name, "the model of --warm-start")
        choice = dataclasses.replace(
            choice,
            features=choice.features or tuple(before.columns),
            categorical=choice.categorical or tuple(before.categorical),
            id=choice.id
            or next((f.name for f in source.fields if f.name == earlier.getIdCol()), None),
        )
    features = choose(source, choice, weight)
    if features.whole and job.request.settings(TrainSettings).algorithm != "sequence":
        column = source.find(features.whole, "--features")
        if column.kind == "text":
            require_numbers(column)
    for line in features.describe():
        log.info("%s", line)
    job.journal.warn(*cautions(source, features))
    return features


def _bind(estimator: Any, features: Features, earlier: Any) -> Any:
    values = {
        **features.as_params(),
        "idCol": features.id,
        "weightCol": features.weight,
        "initialCenters": earlier,
    }
    values = {name: value for name, value in values.items() if value}
    for name, flag in (("initialCenters", "--warm-start"), ("categoricalCols", "--categorical")):
        if name in values and not estimator.hasParam(name):
            raise InputError(f"this --algorithm does not take {flag}")
    return estimator.setParams(**{k: v for k, v in values.items() if estimator.hasParam(k)})


def _fit(job: Job, estimator: Any, rows: ModelInput) -> Any:
    seconds = job.request.settings(TrainSettings).checkpoint_seconds
    checkpoints = Checkpoints(job.folder.work, seconds)
    with job.journal.stage("fit"), iterations() as progress, worded_as_flags(type(estimator)):
        estimator.watch(progress=progress, checkpoints=checkpoints)
        model = choosing.fit(job.request, estimator, rows.training_rows())
    if checkpoints.resumed:
        job.journal.note("Resumed from the checkpoint of an interrupted run.")
    job.journal.warn(*model.summary.messages)
    return model


def _coordinate_names(model: Any, features: Features, terms: list[str] | None) -> list[str]:
    names = list(model.featureNames or features.columns)
    if terms is None:
        return names
    if not features.whole or len(terms) != len(names):
        has = f"the vector has {len(names):,} positions" if features.whole else "there is no vector"
        raise InputError(f"--feature-names lists {len(terms):,} names, but {has}")
    return terms


def _warn_of_dominance(job: Job, model: Any, features: Features) -> None:
    if len(features.columns) < 2 or not features.numeric or _is_scaled(model):
        return
    stds = np.asarray(model.featureStds if model.featureStds is not None else [0.0])
    if not stds.max() > 0:
        return
    share = 1 / ((stds / stds.max()) ** 2).sum()
    if share >= _DOMINANT_SHARE:
        job.journal.warn(
            f"{model.featureNames[int(stds.argmax())]} holds {share:.1%} of the variance, so it"
            " decides the clusters almost alone; --scaling standard gives each column an equal say."
        )


def _is_scaled(model: Any) -> bool:
    return model.getOrDefault("scaling") != "none"


def _options(estimator: Any, model: Any) -> dict[str, Any]:
    """As the fit used them: a warm start hands some down to the model."""
    values = {
        param.name: value
        for each in (estimator, model)
        for param, value in each.extractParamMap().items()
    }
    return {option.flag: values.get(option.name) for option in of_estimator(type(estimator))}


def _summary(
    model: Any, names: list[str], features: Features, settings: TrainSettings, earlier: Any
) -> dict[str, Any]:
    fit, centers = model.summary, saved.centers_of(model)
    if centers is not None and centers.size > _MAX_SUMMARY_VALUES:
        centers = None
    return {
        "algorithm": settings.algorithm,
        "k": fit.k,
        "features": names,
        "centers": None if centers is None else centers.tolist(),
        "sizes": list(fit.clusterSizes),
        "cost": fit.trainingCost,
        "iterations": fit.numIter,
        "converged": fit.converged,
        "stop_reason": fit.stopReason,
        "history": list(fit.history),
        "choice": model.notes.get("choice"),
        "categorical": features.categorical,
        "columns_left_out": features.left_out,
        "warm_start": earlier
        and {"id_map": fit.idMap, "center_shifts": fit.centerShifts, "moves": fit.moves},
        "unseen_categories": fit.unseenCategories,
        "fit": {key: value for key, value in fit.asDict().items() if key not in _TOLD_ELSEWHERE},
    }


def _report(
    summary: dict[str, Any],
    model: Any,
    names: list[str],
    rows: ModelInput,
    assignments: Assignments,
    counts: Digest,
    earlier: Any,
) -> str:
    from kmeans_spark.insight.report import page, run
    from kmeans_spark.pipeline.output import sample

    is_sparse = summary["input"]["format"] == "libsvm"
    row_values = 200 if is_sparse else len(rows.names) + len(names)
    baseline = (earlier and saved.baseline_of(earlier)) or {}
    return page.render(
        run.Run(
            summary=summary,
            features=rows.features,
            columns=rows.names,
            names=names,
            centers=saved.centers_of(model),
            means=model.featureMeans,
            stds=model.featureStds,
            directions=summary["options"].get("distance") == "cosine",
            scaled=_is_scaled(model),
            counts=counts,
            sample=sample.draw(assignments, counts, rows.features, row_values),
            earlier=earlier and run.Earlier(saved.centers_of(earlier), baseline.get("shares")),
        )
    )
