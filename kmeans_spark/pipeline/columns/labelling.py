"""From the input's rows to a model's, and back again with a cluster or a reason for each."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from kmeans_spark.ml.data.columns import column, number_array
from kmeans_spark.pipeline.columns.selection import Features
from kmeans_spark.pipeline.config.settings import OutputSettings
from kmeans_spark.pipeline.input.source import FLAW, UNREADABLE, Source

PREDICTION, DISTANCE, REASON = "__kmeans_prediction", "__kmeans_distance", "__kmeans_reason"
_ADDED = "__kmeans_added_"  # and the option that names the column
OUTLIER = f"{_ADDED}outlierCol"
_INPUTS = ("featuresCol", "weightCol", "idCol")
_UNPLACED = "the model cannot place the row"


@dataclass
class Assignments:
    frame: DataFrame  # under the names that are written
    written: dict[str, str]  # those names, by the input's names and by the constants above
    notes: list[str]

    def column(self, name: str) -> Column:
        return column(self.written[name])


class ModelInput:
    """The model's columns under its own names, beside the input's under names that cannot clash."""

    def __init__(self, source: Source, features: Features, texts: Sequence[str] = ()) -> None:
        """`texts` are more columns to have beside the features, as text."""
        self.features = features
        self._any_flawed = bool(source.flawed or features.weight)
        wanted = [*features.columns, *texts, *filter(None, [features.id, features.weight])]
        self.spelt = {name: source.find(name, "the model").name for name in wanted}
        numbers = [self.spelt[name] for name in (*features.numeric, features.weight) if name]
        labels = [self.spelt[name] for name in (*features.categorical, *texts)]
        table = source.table(set(numbers), {*labels, *features.identifiers})
        self.names = table.names
        views = {name: table.view(spelt) for name, spelt in self.spelt.items()}
        for name in (*features.categorical, *texts):
            label = views[name].cast("string")  # whichever type tonight's file gives it
            markers = () if name in texts else source.settings.missing_values
            views[name] = F.when(~label.isin("", *markers), label)
        rows = table.frame
        if features.weight:
            rows = rows.withColumn(FLAW, _weight_flaw(features.weight, views[features.weight]))
        self._carried = [f"__kmeans_{position}" for position in range(len(self.names))]
        self._frame = rows.select(*views.values(), "*").toDF(
            *views, *self._carried, FLAW, UNREADABLE
        )

    def training_rows(self) -> DataFrame:
        return self._frame.where(F.isnull(FLAW)).drop(*self._carried, FLAW, UNREADABLE)

    def count(self) -> int:
        """All the rows, flawed or not, but for those that a weight of 0 sets aside."""
        weight = self.features.weight
        counted = ~column(weight).eqNullSafe(0) if weight else F.lit(True)
        return self._frame.where(counted | F.col(FLAW).isNotNull()).count()

    def count_flawed(self) -> int:
        """The rows that `training_rows` leaves out, and that no estimator can therefore count."""
        return self._frame.where(F.col(FLAW).isNotNull()).count() if self._any_flawed else 0

    def unseen(self, model: Any) -> dict[str, int]:
        """By category column: the rows with a value that the model was not trained on."""
        found = model.unseenCategories(self.training_rows())
        return {self.spelt[name]: rows for name, rows in found.items()}

    def label(self, model: Any, settings: OutputSettings, outlier: Column | None) -> Assignments:
        """Every row and column, then what the model adds, then the reason for a null cluster."""
        frame = transformed(model, self._frame)
        extras = [name for name in frame.columns if name.startswith(_ADDED)]
        added = {PREDICTION: settings.prediction_col, DISTANCE: settings.distance_col}
        added |= {name: model.getOrDefault(name.removeprefix(_ADDED)) for name in extras}
        values = {name: column(name) for name in added}
        if outlier is not None:
            own = values.pop(OUTLIER, F.lit(False))
            added[OUTLIER], values[OUTLIER] = added.pop(OUTLIER, "outlier"), outlier | own
        columns = [F.when(F.isnull(FLAW), value) for value in values.values()]
        added[REASON] = "reason"

        written, notes = _make_room(self.names, list(added.values()))
        frame = frame.select(*self._carried, *columns, self._reason(imputes(model)))
        written |= added
        return Assignments(frame.toDF(*written.values()), written, notes)

    def _reason(self, imputed: bool) -> Column:
        """What is wrong with a row, as causes joined by semicolons."""
        features = self.features
        labels = [*features.categorical, *filter(None, [features.whole])]
        present = F.array(*(F.when(column(name).isNotNull(), 0.0) for name in labels))
        values = F.concat(number_array(self._frame, features.numeric), present)
        # One literal, however many columns there are.
        spelt = json.dumps([self.spelt[name] for name in (*features.numeric, *labels)])
        names = F.from_json(F.lit(spelt), "array<string>")

        causes = F.array_join(F.zip_with(values.cast("array<double>"), names, _cause), "; ")
        unplaced = F.isnull(PREDICTION)
        return F.coalesce(
            F.col(FLAW),
            F.when(F.lit(True) if imputed else unplaced, F.when(causes != "", causes)),
            F.when(unplaced, _UNPLACED),
        )


def imputes(stage: Any) -> bool:
    return stage.getHandleInvalid() == "impute"


def transformed(model: Any, rows: DataFrame) -> DataFrame:
    """The rows with PREDICTION and DISTANCE. A bad row gets nulls, even if the model would fail."""
    outputs = [name for name in model.options() if name.endswith("Col") and name not in _INPUTS]
    # Under names that no feature has.
    overrides = {model.getParam(n): _ADDED + n for n in outputs if model.value(model.getParam(n))}
    overrides |= {
        model.predictionCol: PREDICTION,
        model.distanceCol: DISTANCE,
        model.handleInvalid: "impute" if imputes(model) else "skip",
    }
    return model.transform(rows, overrides)


def _cause(value: Column, name: Column) -> Column:
    """What is wrong with one cell, with any text of its own in quotes; null if nothing is."""
    text = F.translate(F.try_element_at(F.col(UNREADABLE), name), '"', "'")
    fault = F.coalesce(
        F.concat(F.lit(' is not a number: "'), text, F.lit('"')),
        F.when(value.isNull() | F.isnan(value), " is missing"),
        F.when(F.abs(value) == float("inf"), " is infinite"),
    )
    return F.concat(name, fault)


def _weight_flaw(name: str, weight: Column) -> Column:
    """A model would label a row whose weight kept it out of training, and nobody would know."""
    weight = weight.cast("double")
    negative = F.when(weight < 0, f"{name} is negative")
    return F.coalesce(F.col(FLAW), _cause(weight, F.lit(name)), negative)


def _make_room(names: list[str], added: list[str]) -> tuple[dict[str, str], list[str]]:
    """Names for the input's columns that leave the added columns theirs."""
    reserved = {name.lower() for name in added}
    taken = reserved | {name.lower() for name in names}
    written, notes = {}, []
    for name in names:
        written[name] = name
        if name.lower() in reserved:
            while written[name].lower() in taken:
                written[name] = f"input_{written[name]}"
            taken.add(written[name].lower())
            notes.append(f"The input's column {name} is written as {written[name]}.")
    return written, notes
