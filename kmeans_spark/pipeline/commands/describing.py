"""What a command says of its result: names, the summary and the report."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kmeans_spark.errors import InputError
from kmeans_spark.insight import names as naming
from kmeans_spark.insight import profile
from kmeans_spark.insight.digest import Digest
from kmeans_spark.insight.drift import SIZES
from kmeans_spark.insight.findings import Findings
from kmeans_spark.ml.base import Clusterer
from kmeans_spark.ml.data import survey
from kmeans_spark.ml.insights import fit_facts
from kmeans_spark.ml.model import ClusterModel
from kmeans_spark.pipeline.columns.labelling import Assignments, ModelInput
from kmeans_spark.pipeline.columns.selection import Selection
from kmeans_spark.pipeline.commands import saved
from kmeans_spark.pipeline.config.request import of_estimator

_MAX_SUMMARY_VALUES = 1_000_000
_TOLD_ELSEWHERE = {"clusterSizes", "history", "idMap", "centerShifts", "moves"}
_TOLD_ELSEWHERE |= {"unseenCategories", "messages"}


def names_given(words: Sequence[str], k: Any = None) -> dict[int, str]:
    """The value of --names, by id. It is checked against --k, if that is one number."""
    pairs = [re.fullmatch(r"(\d+)\s*[=:](.*)", word, re.DOTALL) for word in words]
    names = {int(pair[1]): pair[2] for pair in pairs if pair} or dict(enumerate(words))
    if len(names) != len(words):
        raise InputError("--names takes names in order, or each once with its id, as in 0=regulars")
    naming.checked(names, int(k) if str(k).isdecimal() else max(names, default=0) + 1, {})
    return names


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
    return {
        "algorithm": algorithm,
        "k": fit.k,
        "features": names,
        "centers": None
        if centers is None or centers.size > _MAX_SUMMARY_VALUES
        else centers.tolist(),
        "sizes": list(fit.clusterSizes),
        "names": model.clusterNames,
        **fit_facts(fit),
        "preparation": model.fitted.space.treatment,
        "dates": list(model.fitted.space.dates),
        "profile": None,
        "rules": None,
        "choice": model.notes.get("choice"),
        "categorical": list(selection.categorical),
        "columns_left_out": selection.left_out,
        "unseen_categories": fit.unseenCategories,
        "fit": {key: value for key, value in fit.asDict().items() if key not in _TOLD_ELSEWHERE},
    }


def findings(
    model: ClusterModel,
    coordinates: list[str],
    rows: ModelInput,
    assignments: Assignments,
    counts: Digest,
    quotes: bool,
) -> Findings:
    fitted = replace(model.fitted, space=replace(model.fitted.space, names=coordinates))
    predictor = replace(model.predictor(), fitted=fitted)
    sample = survey.draw(assignments.as_read, counts, predictor, rows.outcomes, quotes)
    # The page must use the names that the assignments have, so it suggests no others.
    return Findings(sample, counts, {naming.SUGGESTED: {}} | model.notes)


def insights(found: Findings) -> dict[str, Any]:
    """For the summary."""
    small = found.features.mean.size <= _MAX_SUMMARY_VALUES / 4
    figures = profile.as_json(found.features, found.outcomes) if small else None
    return {"profile": figures, "rules": found.rule_records(), "dates": sorted(found.sample.dates)}


def report(
    found: Findings, summary: dict[str, Any], selection: Selection, earlier: ClusterModel | None
) -> str:
    from kmeans_spark.insight.report import page, run

    before = None
    if earlier:
        sizes = (saved.baseline_of(earlier) or {}).get("sizes") or earlier.notes.get(SIZES, [])
        shares = [size / sum(sizes) for size in sizes]
        before = run.Earlier(saved.centers_of(earlier), shares, earlier.clusterNames)
    return page.render(run.Run(found, summary, selection.identifiers, before))


def drift_page(summary: dict[str, Any]) -> str:
    from kmeans_spark.insight.report import page

    return page.render_drift(summary)
