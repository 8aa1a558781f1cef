"""`kmeans-spark train`."""

from __future__ import annotations

import dataclasses

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.ml.base import Clusterer
from kmeans_spark.ml.model import ClusterModel
from kmeans_spark.ml.registry import ESTIMATORS, load_model
from kmeans_spark.model.groups.fitted import Groups
from kmeans_spark.pipeline.columns import positions
from kmeans_spark.pipeline.columns.gaps import scattered_gaps
from kmeans_spark.pipeline.columns.labelling import ModelInput
from kmeans_spark.pipeline.columns.preview import dry_run
from kmeans_spark.pipeline.columns.selection import Selection, cautions, choose, require_numbers
from kmeans_spark.pipeline.commands import choosing, describing, grouped, saved
from kmeans_spark.pipeline.commands.job import REPORT, Job, started
from kmeans_spark.pipeline.commands.saved import MODEL
from kmeans_spark.pipeline.config.request import (
    Request,
    built,
    of_estimator,
    with_flags,
    worded_as_flags,
)
from kmeans_spark.pipeline.config.settings import FeatureSettings, TrainSettings
from kmeans_spark.pipeline.console import display
from kmeans_spark.pipeline.console.progress import iterations, log
from kmeans_spark.pipeline.input.lines import decode
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.output.checkpoints import Checkpoints
from kmeans_spark.pipeline.output.writing import ASSIGNMENTS
from kmeans_spark.text import count, listing, suggestion

Estimator = Clusterer[ClusterModel]


def run(request: Request) -> None:
    settings = request.settings(TrainSettings)
    if request.estimator.get("group-col"):
        grouped.check(request)
    if "algorithm" in request.given or not settings.warm_start or choosing.values_of(request):
        _estimator(request, settings.algorithm)  # A bad option is refused before Spark starts.
    given = describing.names_given(settings.names, request.estimator.get("k"))
    with started(request, [MODEL, ASSIGNMENTS, REPORT]) as job:
        earlier = _warm_start(job, settings.warm_start)
        algorithm = _algorithm(request, earlier)
        estimator = _estimator(request, algorithm)
        if earlier:
            saved.unmask(estimator, earlier, request)
        terms = _read_names(job, request.settings(FeatureSettings).feature_names)
        known = saved.reading_of(earlier) if earlier else {}
        source = job.read(known | ({"width": len(terms)} if terms else {}))
        outcomes = [source.find(name, "--profile").name for name in settings.profile]
        features = _choose(job, source, estimator, earlier, outcomes)
        if job.reading.dry_run:
            dry_run(source, features)
            return
        with job.journal.stage("read"):
            rows = ModelInput(source, features, outcomes=outcomes)
            _meet_gaps(job, estimator, source, rows)
        model = _fit(job, estimator, rows)
        names = describing.coordinate_names(model, terms)
        if given:
            model.setClusterNames(given)
        assignments, counts = job.label(rows, model)
        if features.groups:
            grouped.require_valid(job, counts)
        else:
            job.require_valid(counts)
        with job.journal.stage("save"):
            saved.remember(model, source, counts)
            model.save(str(job.folder.stage / MODEL))

        summary = describing.summary_of(model, algorithm, names, features)
        summary |= job.summary(source, counts, describing.options_used(estimator, model))
        if isinstance(model.fitted, Groups):
            summary["groups"] = grouped.trained(model, model.fitted)
            grouped.publish(job, assignments, summary, settings.report)
            return
        if settings.report or outcomes:
            with job.reporting():
                found = describing.findings(
                    model, names, rows, assignments, counts, settings.report
                )
                summary |= describing.insights(found)
                if settings.report:
                    job.write_report(describing.report(found, summary, features, earlier))
        job.publish(assignments, summary)
        choosing.display(summary["choice"])
        display.trained(summary, str(job.output.output))


def _algorithm(request: Request, earlier: ClusterModel | None) -> str:
    """As given; or the one that made the earlier model, if that can start from centres."""
    for name, kind in ESTIMATORS.items() if "algorithm" not in request.given else ():
        if type(earlier).__name__ == f"{kind.__name__}Model" and "initialCenters" in kind.options():
            return name
    return request.settings(TrainSettings).algorithm


def _estimator(request: Request, name: str) -> Estimator:
    if name not in ESTIMATORS:
        hint = suggestion(name, ESTIMATORS) or f"; there are {listing(list(ESTIMATORS), 30)}"
        raise InputError(f"there is no --algorithm {name}{hint}")
    options = of_estimator(ESTIMATORS[name])
    if foreign := sorted(request.estimator.keys() - {option.flag for option in options}):
        raise InputError(f"--algorithm {name} has no option --{foreign[0]}")
    estimator = built(ESTIMATORS[name], choosing.without_values(request))
    choosing.check(request, estimator)
    return estimator


def _warm_start(job: Job, path: str | None) -> ClusterModel | None:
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
    job: Job,
    source: Source,
    estimator: Estimator,
    earlier: ClusterModel | None,
    outcomes: list[str],
) -> Selection:
    """Choose the features, and give them to the estimator."""
    choice = job.request.settings(FeatureSettings)
    if earlier:
        if not estimator.hasParam("initialCenters"):
            raise InputError("this --algorithm does not take --warm-start")
        # Tonight's file must not change which columns the old centres are taken to describe.
        before, names = earlier.features(), [each.name for each in source.fields]
        for name in before.categorical if choice.features else before.columns:
            source.find(name, "the model of --warm-start")
        choice = dataclasses.replace(
            choice,
            features=choice.features or tuple(before.columns),
            categorical=choice.categorical or tuple(before.categorical),
            id=choice.id or (earlier.getIdCol() if earlier.getIdCol() in names else None),
        )
        estimator.setParams(initialCenters=earlier)
    named = {source.find(name, "--categorical").name for name in choice.categorical}
    aside = [] if choice.features else [name for name in outcomes if name not in named]
    choice = dataclasses.replace(choice, exclude=(*choice.exclude, *aside))
    weight = saved.column_for(source, estimator, earlier, "weightCol")
    chosen = choose(source, choice, weight, estimator.values().get("groupCol", ()))
    chosen.left_out.update(dict.fromkeys(aside, "an outcome (name it in --features to use it)"))
    if _on_a_map(estimator):
        chosen = positions.only_position(chosen, bool(choice.features))
    elif not earlier and "distance" not in job.request.given and _may_use_a_map(estimator):
        job.journal.note(*positions.suggestions(chosen))
    given = chosen.as_options() | {"idCol": chosen.id, "weightCol": chosen.weight}
    given["groupCol"] = chosen.groups
    estimator.setParams(**{name: value for name, value in given.items() if value})
    whole = source.find(chosen.vector, "--features") if chosen.vector else None
    if whole and whole.kind == "text" and not estimator.features().reads_text:
        require_numbers(whole)
    for line in chosen.describe():
        log.info("%s", line)
    job.journal.warn(*cautions(source, chosen))
    return chosen


def _on_a_map(estimator: Estimator) -> bool:
    given = estimator.given()
    earlier = given["initialCenters"].values() if "initialCenters" in given else {}
    return (earlier | given).get("distanceMeasure") == "haversine"


def _may_use_a_map(estimator: Estimator) -> bool:
    distance = estimator.options().get("distanceMeasure")
    return distance is not None and "haversine" in distance.choices


def _meet_gaps(job: Job, estimator: Estimator, source: Source, rows: ModelInput) -> None:
    """If too many rows are incomplete, impute unless told what to do; or else fail now."""
    if estimator.getHandleInvalid() == "impute":
        return
    told = job.request.given.keys() & {"handle-invalid", "max-invalid"}
    continues = choosing.continues(estimator)  # New gaps are then a sign of a broken export.
    if (on_a_map := _on_a_map(estimator)) and not told:
        positions.require_in_range(rows)
    if not (told or continues or on_a_map) and (
        incomplete := scattered_gaps(source, rows, job.output.max_invalid)
    ):
        estimator.setHandleInvalid("impute")
        job.journal.warn(
            f"{count(incomplete, 'row')} with gaps would be too many to leave out, so each gap is"
            " filled with its column's mean, as with --handle-invalid impute."
        )
    else:
        job.check_early(source, rows.features)


def _fit(job: Job, estimator: Estimator, rows: ModelInput) -> ClusterModel:
    seconds = job.request.settings(TrainSettings).checkpoint_seconds
    checkpoints = Checkpoints(job.folder.work, seconds)
    with job.journal.stage("fit"), iterations() as progress, worded_as_flags(type(estimator)):
        estimator.watch(progress=progress, checkpoints=checkpoints)
        model = choosing.fit(job.request, estimator, rows.training_rows())
    if checkpoints.resumed:
        job.journal.note("Resumed from the checkpoint of an interrupted run.")
    for line in model.fitted.space.preparation():
        log.info("%s", line)
    job.journal.warn(*map(with_flags, model.summary.messages))
    return model
