"""`insight`'s methods for Spark's frames, and what a fit leaves in its model for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyspark.sql import functions as F

from ..algorithms.sampling import typical
from ..errors import InputError
from ..insight import column_drift, methods, names
from ..insight.digest import Digest
from ..insight.drift import SIZES
from ..insight.sample import DISTANCE, MAX_POSITIONS, PREDICTION, REASON, UNPLACED, Sample, budget
from ..insight.table import Table
from ..model.categories import MISSING
from ..model.kinds.stream import RunningMeans
from ..rows import dense
from .data import labelling, survey
from .data.columns import column, fields
from .data.source import spark_frame
from .data.training import Training
from .summary import Summary


class Insights(methods.Insights):
    _summary: Summary | None

    def _observe(self, data: Any, outcomes: Sequence[str], quotes: bool) -> tuple[Digest, Sample]:
        if (df := spark_frame(data)) is None:
            return super()._observe(data, outcomes, quotes)
        if df.isStreaming:
            raise InputError("This needs a batch DataFrame: call it in foreachBatch.")
        predictor = self.predictor().lenient()
        fields(df, outcomes)
        labelling.check_width(predictor, df)
        rows = labelling.labelled(predictor, df, {"prediction": PREDICTION, "distance": DISTANCE})
        rows = rows.withColumn(REASON, F.when(F.isnull(PREDICTION), UNPLACED))
        counts = survey.digest(rows, self.numClusters, quotes, predictor.features.numeric, outcomes)
        return counts, survey.draw(rows, counts, predictor, outcomes, quotes)

    def _fit_facts(self) -> dict[str, Any]:
        return {} if self._summary is None else fit_facts(self._summary)

    def _named(self, labelled: Any) -> Any:
        if not hasattr(type(labelled), "sparkSession"):
            return super()._named(labelled)
        if (pair := self._name_column(labelled.columns)) is None:
            return labelled
        return labelled.withColumn(pair[1], survey.name_of(self.clusterNames, column(pair[0])))


def fit_facts(fit: Summary) -> dict[str, Any]:
    """As a command's summary and the report have them."""
    changed = {"id_map": fit.idMap, "center_shifts": fit.centerShifts, "moves": fit.moves}
    return {
        "cost": fit.trainingCost,
        "iterations": fit.numIter,
        "converged": fit.converged,
        "stop_reason": fit.stopReason,
        "history": list(fit.history),
        "warm_start": None if fit.idMap is None else changed,
    }


def remember(model: Insights, data: Training) -> None:
    """Keep the columns' distributions, for drift, and suggest names."""
    predictor, space = model.predictor(), data.space
    features, k = predictor.features, model.numClusters
    if isinstance(model.fitted, RunningMeans):  # Its next batch would outdate all this.
        return
    if model._summary is not None:
        model.notes[SIZES] = list(model._summary.clusterSizes)
    if features.reads_text or (features.vector and len(space.names) > MAX_POSITIONS):
        return
    weighted = bool(predictor.options.get("weightCol"))
    rows = dense(typical(data.source, budget(len(space.names)), "baseline", weighted))
    table = Table.decoded(rows, features, space.names, space.dates)
    if k <= names.MOST_CLUSTERS:
        clusters = predictor.score(rows, ["prediction"])["prediction"]
        suggested = names.suggested(table, clusters, np.ones(len(rows)), k, model.notes)
        model.notes[names.SUGGESTED] = suggested

    missing = {}
    for at, cells in data.gaps.items():
        name = space.names[at] if features.vector else features.columns[features.owners(at)]
        missing[name] = cells / (data.raw.count + data.invalid)
        if data.fill is not None and at < len(table.names):
            table.values[np.isclose(rows[:, at], data.fill[at], 1e-7, 0), at] = np.nan
        elif data.fill is not None:
            table.categories[name].codes[rows[:, at] % 1 > 0] = MISSING
    model.notes[column_drift.BASELINE] = column_drift.baseline(table, missing)
