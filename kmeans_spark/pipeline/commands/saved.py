"""Saved models: where to find one, and what a job keeps in it or can tell from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import SparkSession

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.insight.digest import Digest
from kmeans_spark.ml.model import ClusterModel
from kmeans_spark.ml.options import Configurable
from kmeans_spark.model import files
from kmeans_spark.model.versions import current
from kmeans_spark.pipeline.columns import added
from kmeans_spark.pipeline.columns.selection import Selection, require_numbers
from kmeans_spark.pipeline.config.request import JOB_DEFAULTS, Request, of_estimator
from kmeans_spark.pipeline.input.source import Source
from kmeans_spark.pipeline.output.folder import OutputFolder

MODEL = "model"


def find(spark: SparkSession, path: str) -> Location | None:
    """The model at `path`, or in the result there; restored first if a kill displaced it."""
    place = Location(spark, path)
    OutputFolder(spark, str(place.parent if place.name == MODEL else place)).mend()
    places = map(current, (place / MODEL, place))
    return next(filter(files.is_at, places), None)


def remember(model: ClusterModel, source: Source, counts: Digest) -> None:
    remember_reading(model, source)
    model.notes["training"] = counts.baseline()


def remember_reading(model: ClusterModel, source: Source) -> None:
    kept = ("decimal", "missing_values", "width", "first_index")
    model.notes["input"] = {k: source.description[k] for k in kept if k in source.description}
    # These were not renamed to make room, however they look in the assignments.
    names = [each.name for each in source.fields]
    model.notes["prefixed"] = [name for name in names if name.lower().startswith(added.PREFIX)]


def reading_of(model: ClusterModel) -> dict[str, Any]:
    """How the model's input was read, as far as that bears on another input."""
    width = {"width": model.numFeatures} if model.features().vector else {}
    return width | model.notes.get("input", {})


def baseline_of(model: ClusterModel) -> dict[str, Any] | None:
    return model.notes.get("training")


def features_of(model: ClusterModel) -> Selection:
    features = model.features()
    groups = model.values().get("groupCol") or ()
    return Selection(features.vector, features.numeric, features.categorical, groups=groups)


def features_in(source: Source, model: ClusterModel) -> Selection:
    """The model's features, once it is clear that the source has numbers for the numeric ones."""
    features = features_of(model)
    for name, written in written_names(source, model, features.columns).items():
        if written != name:
            raise InputError(
                f"in assignments, {name} is a column that was added, and the model's feature is"
                f" {written}; give the original input, or rename the columns"
            )
    for name in features.numeric:
        require_numbers(source.find(name, "the model"))
    return features


def written_names(source: Source, model: ClusterModel, columns: Sequence[str]) -> dict[str, str]:
    """What the source calls these columns of the model, which differs only in assignments."""
    return added.written_names(columns, [each.name for each in source.fields], model)


def inherited(estimator: Configurable, earlier: ClusterModel | None, name: str) -> Any:
    """An option's value in a warm start: as given again, or else the earlier model's."""
    if earlier and not estimator.isSet(name) and earlier.hasParam(name):
        return earlier.values().get(name)
    return estimator.values().get(name)


def unmask(estimator: Configurable, earlier: ClusterModel, request: Request) -> None:
    """Take back the job's own defaults wherever the earlier model has a setting to hand down."""
    for option in of_estimator(type(estimator)):
        handed_down = earlier.hasParam(option.name) and earlier.isSet(option.name)
        handed_down |= option.name == "scaling"  # even if it is the library's default
        if handed_down and option.name in JOB_DEFAULTS and option.flag not in request.estimator:
            estimator.setParams(**{option.name: earlier.getOrDefault(option.name)})


def column_for(
    source: Source, estimator: Configurable, earlier: ClusterModel | None, name: str
) -> str | None:
    """The column for `weightCol` or `idCol`. The source must have one that is inherited."""
    column = inherited(estimator, earlier, name)
    flag = {"weightCol": "--weight-col", "idCol": "--id"}[name]
    if column:
        source.find(column, flag if estimator.isSet(name) else f"the earlier model's {flag}")
    return column


def centers_of(model: ClusterModel) -> NDArray[np.float64] | None:
    """The centres in the input's units; None for a model that has no such thing."""
    try:
        return np.array(model.clusterCenters())
    except InputError:
        return None
