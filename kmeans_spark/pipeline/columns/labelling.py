"""From the input's rows to a model's, and back again with a cluster or a reason for each."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from kmeans_spark.engine.spark_compat import with_udf_inputs
from kmeans_spark.errors import InputError
from kmeans_spark.insight import names as naming
from kmeans_spark.insight.sample import DISTANCE, OUTLIER, PREDICTION, REASON, UNPLACED
from kmeans_spark.ml.data.columns import column
from kmeans_spark.ml.data.labelling import check_width, labelled
from kmeans_spark.ml.data.survey import name_of
from kmeans_spark.ml.model import ClusterModel
from kmeans_spark.model.decoding import FAULTS, LARGEST
from kmeans_spark.model.groups.predictor import NO_MODEL
from kmeans_spark.pipeline.columns.selection import Selection
from kmeans_spark.pipeline.config.settings import OutputSettings
from kmeans_spark.pipeline.input.source import FLAW, UNREADABLE, Source

_ADDED = "__kmeans_"  # and the key of the model's output
_NAME, _FAULTS, _NO_MODEL = f"{_ADDED}name", f"{_ADDED}faults", _ADDED + NO_MODEL
WITHOUT_MODEL = "its group has no model"


@dataclass
class Assignments:
    frame: DataFrame  # under the names that are written
    written: dict[str, str]  # those names, by the input's names and by the constants above
    notes: list[str]
    spelt: dict[str, str] = field(default_factory=dict)  # the input's names, by the model's
    views: dict[str, Column] = field(default_factory=dict)  # by the input's, where values differ

    @cached_property
    def as_read(self) -> DataFrame:
        """With the model's columns as it read them, and the added ones under the constants."""
        rows = self.frame.toDF(*self.written)
        if self.views:  # A view may be a UDF.
            rows = with_udf_inputs(rows, {name: column(name) for name in self.views})
            rows = rows.withColumns(self.views)
        own = {spelt: name for name, spelt in self.spelt.items() if spelt != name}
        return rows.toDF(*(own.get(name, name) for name in self.written)) if own else rows


class ModelInput:
    """The model's columns under its own names, beside the input's under names that cannot clash."""

    def __init__(
        self,
        source: Source,
        features: Selection,
        texts: Sequence[str] = (),
        outcomes: Sequence[str] = (),
    ) -> None:
        """`texts` are more columns to have beside the features, as text; `outcomes` to profile."""
        self.features = features
        self._any_flawed = bool(source.flawed or features.weight)
        others = [*features.groups, *filter(None, [features.id, features.weight])]
        wanted = [*features.columns, *texts, *others]
        self.spelt = {name: source.find(name, "the model").name for name in wanted}
        numbers = [self.spelt[name] for name in (*features.numeric, features.weight) if name]
        labels = [self.spelt[name] for name in (*features.categorical, *texts, *features.groups)]
        own = {spelt: name for name, spelt in self.spelt.items()}
        self.outcomes = list(dict.fromkeys(own.get(name, name) for name in outcomes))
        for each in (source.find(name, "--profile") for name in outcomes):
            if each.kind == "vector":
                raise InputError(f"--profile takes numbers or categories, unlike {each.name}")
            if (each.kind == "number" or each.is_date) and each.name not in labels:
                numbers.append(each.name)
        table = source.table(set(numbers), {*labels, *features.identifiers})
        self.names = table.names
        views = {name: table.view(spelt) for name, spelt in self.spelt.items()}
        for name in (*features.categorical, *texts):
            label = views[name].cast("string")  # whichever type tonight's file gives it
            markers = () if name in texts else source.settings.missing_values
            views[name] = F.when(~label.isin("", *markers), label)
        for name in features.groups:
            if isinstance(table.frame.select(views[name]).schema[0].dataType, StringType):
                views[name] = F.when(
                    ~views[name].isin("", *source.settings.missing_values), views[name]
                )
        self._views = {name: table.views[name] for name in outcomes if name in table.views}
        for name in (*features.columns, *features.groups):
            if name in (*features.categorical, *features.groups) or self.spelt[name] in table.views:
                self._views[self.spelt[name]] = views[name]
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

    def unseen(self, model: ClusterModel, assignments: Assignments) -> dict[str, int]:
        """By category column: the rows with a value that the model was not trained on."""
        found = model.unseenCategories(assignments.as_read.where(~F.isnull(PREDICTION)))
        return {self.spelt[name]: rows for name, rows in found.items()}

    def label(
        self, model: ClusterModel, settings: OutputSettings, outlier: Column | None
    ) -> Assignments:
        """Every row and column, then what the model adds, then the reason for a null cluster."""
        extras = model.predictor().columns()
        added = {PREDICTION: settings.prediction_col, DISTANCE: settings.distance_col}
        added |= {_ADDED + key: name for key, name in extras.items() if _ADDED + key not in added}
        whys = [_FAULTS, _NO_MODEL] if self.features.groups else [_FAULTS]
        frame = transformed(model, self._frame, [*added, *whys])
        values = {name: column(name) for name in added}
        if outlier is not None:
            own = values.pop(OUTLIER, F.lit(False))
            added[OUTLIER], values[OUTLIER] = added.pop(OUTLIER, "outlier"), outlier | own
        if naming.known(model.notes):
            added[_NAME] = settings.prediction_col + naming.SUFFIX
            values[_NAME] = name_of(model.clusterNames, F.col(PREDICTION))
        columns = [F.when(F.isnull(FLAW), value) for value in values.values()]
        added[REASON] = "reason"

        written, notes = _make_room(self.names, list(added.values()))
        frame = frame.select(*self._carried, *columns, self._reason(model))
        written |= added
        return Assignments(frame.toDF(*written.values()), written, notes, self.spelt, self._views)

    def _reason(self, model: ClusterModel) -> Column:
        """What is wrong with a row, or was imputed, as causes joined by semicolons."""
        # One literal, however many columns there are.
        spelt = json.dumps([self.spelt[name] for name in self.features.columns])
        names, faults = F.from_json(F.lit(spelt), "array<string>"), F.array(*map(F.lit, FAULTS))

        def cause(code: Column) -> Column:
            return _cause(names[(code / len(FAULTS)).cast("int")], faults[code % len(FAULTS)])

        causes = F.when(F.size(_FAULTS) > 0, F.array_join(F.transform(_FAULTS, cause), "; "))
        if self.features.groups:  # An invalid row counts as such, whatever its group.
            sound = F.size(_FAULTS) == 0 if model.predictor().fill is None else F.lit(True)
            causes = F.when(F.col(_NO_MODEL) & sound, WITHOUT_MODEL).otherwise(causes)
        unplaced = "the position is out of range" if model.distance().on_sphere else UNPLACED
        return F.coalesce(F.col(FLAW), causes, F.when(F.isnull(PREDICTION), unplaced))


def transformed(model: ClusterModel, rows: DataFrame, added: Sequence[str]) -> DataFrame:
    """With such columns as PREDICTION. A bad row gets nulls, even if the model would fail."""
    predictor = model.predictor().lenient()
    check_width(predictor, rows)
    return labelled(predictor, rows, {name.removeprefix(_ADDED): name for name in added})


def _cause(name: Column, fault: Column) -> Column:
    """A cell's fault in words, or its text in quotes if that was no number."""
    text = F.translate(F.try_element_at(F.col(UNREADABLE), name), '"', "'")
    unreadable = F.concat(F.lit('not a number: "'), text, F.lit('"'))
    return F.concat(name, F.lit(" is "), F.coalesce(unreadable, fault))


def _weight_flaw(name: str, weight: Column) -> Column:
    """A model would label a row whose weight kept it out of training, and nobody would know."""
    weight = weight.cast("double")
    fault = F.when(weight.isNull() | F.isnan(weight), "missing").when(weight < 0, "negative")
    fault = fault.when(weight == float("inf"), "infinite").when(weight >= LARGEST, "too large")
    return F.coalesce(F.col(FLAW), _cause(F.lit(name), fault))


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
