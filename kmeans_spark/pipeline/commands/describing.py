"""What `train` says of its result: warnings, the summary and the report."""

from __future__ import annotations

from typing import Any

from kmeans_spark.distances.cosine import Cosine
from kmeans_spark.errors import InputError
from kmeans_spark.insight.digest import Digest
from kmeans_spark.ml.base import Clusterer
from kmeans_spark.ml.model import ClusterModel
from kmeans_spark.pipeline.columns.labelling import Assignments, ModelInput
from kmeans_spark.pipeline.columns.selection import Selection
from kmeans_spark.pipeline.commands import saved
from kmeans_spark.pipeline.config.request import of_estimator

_MAX_SUMMARY_VALUES = 1_000_000
_TOLD_ELSEWHERE = {"clusterSizes", "history", "idMap", "centerShifts", "moves"}
_TOLD_ELSEWHERE |= {"unseenCategories", "messages"}


def coordinate_names(model: ClusterModel, terms: list[str] | None) -> list[str]:
    """The model's own, or those of --feature-names."""
    vector, count = model.features().vector, model.numFeatures
    if terms is not None and (not vector or len(terms) != count):
        has = f"the vector has {count:,} positions" if vector else "there is no vector"
        raise InputError(f"--feature-names lists {len(terms):,} names, but {has}")
    return terms or model.featureNames


def options_used(estimator: Clusterer[ClusterModel], model: ClusterModel) -> dict[str, Any]:
    """By flag. A warm start hands some down to the model."""
    values = estimator.values() | model.values()
    return {option.flag: values.get(option.name) for option in of_estimator(type(estimator))}


def summary_of(
    model: ClusterModel, algorithm: str, names: list[str], selection: Selection
) -> dict[str, Any]:
    fit, centers = model.summary, saved.centers_of(model)
    changed = {"id_map": fit.idMap, "center_shifts": fit.centerShifts, "moves": fit.moves}
    return {
        "algorithm": algorithm,
        "k": fit.k,
        "features": names,
        "centers": None
        if centers is None or centers.size > _MAX_SUMMARY_VALUES
        else centers.tolist(),
        "sizes": list(fit.clusterSizes),
        "cost": fit.trainingCost,
        "iterations": fit.numIter,
        "converged": fit.converged,
        "stop_reason": fit.stopReason,
        "history": list(fit.history),
        "choice": model.notes.get("choice"),
        "categorical": list(selection.categorical),
        "columns_left_out": selection.left_out,
        "warm_start": None if fit.idMap is None else changed,
        "unseen_categories": fit.unseenCategories,
        "fit": {key: value for key, value in fit.asDict().items() if key not in _TOLD_ELSEWHERE},
    }


def report(
    summary: dict[str, Any],
    model: ClusterModel,
    rows: ModelInput,
    assignments: Assignments,
    counts: Digest,
    earlier: ClusterModel | None,
) -> str:
    from kmeans_spark.insight.report import page, run
    from kmeans_spark.pipeline.output import sample

    is_sparse = summary["input"]["format"] == "libsvm"
    row_values = 200 if is_sparse else len(rows.names) + model.numFeatures
    shares = (saved.baseline_of(earlier) or {}).get("shares") if earlier else None
    return page.render(
        run.Run(
            summary=summary,
            features=rows.features,
            identifiers=rows.features.identifiers,
            columns=rows.names,
            names=summary["features"],
            centers=saved.centers_of(model),
            means=model.featureMeans,
            stds=model.featureStds,
            directions=isinstance(model.distance(), Cosine),
            scaled=not model.fitted.space.scaling.is_identity,
            counts=counts,
            sample=sample.draw(assignments, counts, rows.features, row_values),
            earlier=run.Earlier(saved.centers_of(earlier), shares) if earlier else None,
        )
    )
