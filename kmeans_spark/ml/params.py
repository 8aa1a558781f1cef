"""The options that several estimators share, in groups to inherit from."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ..algorithms.fit import Plan
from ..algorithms.lloyd import Stop
from ..algorithms.seeding.modes import SEEDINGS, Seeding
from ..distances import DISTANCES, PARAMETERS, Distance, chosen
from ..distances.pruning import PRUNING
from ..errors import InputError
from ..model.features import Features
from ..model.scaling import SCALINGS
from ..options import Option as Plain
from .options import Configurable, Option, option


def _as_column_weights(value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise InputError(
            f'columnWeights must give a number for each name, as in {{"spend": 2}}; got {value!r}.'
        )
    factor: Plain[float] = Plain(1.0, "", at_least=1e-6, at_most=10**6)
    return {
        name: factor.but(name=f"The weight of {name!r}").checked(x) for name, x in value.items()
    }


def _as_group_columns(value: Any) -> list[str]:
    names: Plain[list[str]] = Plain([], "")
    listed = names.but(name="groupCol").checked([value] if isinstance(value, str) else value)
    return list(dict.fromkeys(filter(None, listed)))


class InputOptions(Configurable):
    """Which columns are read and written. Every estimator and model has these."""

    featuresCol: Option[str] = option(default="features", doc="A Vector or array column.")
    featuresCols: Option[list[str] | None] = option(
        default=None, kind=list, doc="Columns of numbers or dates, used instead of featuresCol."
    )
    categoricalCols: Option[list[str] | None] = option(
        default=None, kind=list, doc="Columns to one-hot encode, after featuresCols."
    )
    weightCol: Option[str | None] = option(
        default=None, doc="A column of row weights. A row of weight 0 is ignored."
    )
    idCol: Option[str | None] = option(
        default=None, doc="A column that identifies rows, by which medoids are named."
    )
    predictionCol: Option[str] = option(default="prediction", doc="The output column of ids.")
    distanceCol: Option[str | None] = option(
        default=None, doc="An output column for the distance to the row's centre."
    )
    handleInvalid: Option[str] = option(
        default="error",
        choices=("error", "skip", "impute"),
        doc="For rows with missing values: fail, leave them unlabelled, or use the training mean.",
    )
    scaling: Option[str] = option(
        default="none",
        choices=SCALINGS,
        doc="How columns are scaled; auto tames long tails and gives each column an equal say.",
    )
    columnWeights: Option[dict[str, float] | None] = option(
        default=None,
        kind=dict,
        convert=_as_column_weights,
        doc="Factors by which to multiply some columns after scaling, for more or less say.",
    )
    seed: Option[int] = option(default=0, doc="The same data and seed give the same model.")
    pruning: Option[str] = option(
        default="auto", choices=PRUNING, doc="How work is skipped. It never changes the result."
    )

    def centres_asked(self) -> tuple[int, str]:
        """How many centres a fit must hold, and which options say so. Defaults may give way."""
        names = [name for name in ("k", "nInit") if self.hasParam(name) and self.isDefined(name)]
        return math.prod(map(self.getOrDefault, names)), " x ".join(names)

    def light_widths(self) -> range:
        """Of the rows for which centres may be sent as float32, and no sums be sent back."""
        return range(0)

    def derived_width(self) -> int:
        """Of any rows that a fit derives, which take memory too."""
        return 0

    def features(self) -> Features:
        features = Features.of(self.values())
        if features.vector and self.isSet(self.featuresCols) and not self.isSet(self.featuresCol):
            raise InputError("featuresCols names no columns.")
        return features

    def distance(self) -> Distance:
        return chosen(self.values())

    _distance = distance


class DistanceOptions(Configurable):
    """The distance, and the parameters that any of them declares."""

    distanceMeasure: Option[str] = option(
        default="euclidean",
        choices=DISTANCES,
        doc="The distance, which also decides the centre.",
    )
    vars().update({name: Option(each) for name, each in PARAMETERS.items()})


class NearestOptions(Configurable):
    nearestCol: Option[str | None] = option(
        default=None, doc="An output column for the ids of the nearest centres, in order."
    )
    nearestDistancesCol: Option[str | None] = option(
        default=None, doc="An output column for the distances to those centres."
    )
    numNearest: Option[int] = option(
        default=2, at_least=1, doc="How many centres those columns list, if there are so many."
    )


class GroupOptions(Configurable):
    """An estimator that has these names its `model_class`."""

    groupCol: Option[list[str] | None] = option(
        default=None,
        kind=list,
        convert=_as_group_columns,
        doc="A column, or several, for each of whose values a model of its own is fitted.",
    )


class LoopOptions(Configurable):
    """When the iteration stops."""

    maxIter: Option[int] = option(default=300, at_least=0, doc="The most iterations on all rows.")
    tol: Option[float] = option(
        default=1e-4,
        at_least=0,
        doc="Stop when the centres' mean squared move is at most this share of the variance per "
        "column within clusters.",
    )
    movedTol: Option[float] = option(
        default=0.0,
        at_least=0,
        at_most=1,
        doc="Stop when at most this share of rows changed cluster.",
    )

    def stop_rule(self) -> Stop:
        return Stop(self.value(self.maxIter), self.value(self.tol), self.value(self.movedTol))


class CountOptions(Configurable):
    k: Option[int] = option(default=2, at_least=1, at_most=10**7, doc="The number of clusters.")


class CeilingOptions(Configurable):
    kMax: Option[int] = option(default=100, at_least=1, at_most=10**5, doc="The most clusters.")


class SeedingOptions(Configurable):
    """How starting centres are found."""

    initMode: Option[str] = option(default="k-means||", choices=SEEDINGS, doc="The seeding.")
    initSteps: Option[int] = option(default=5, at_least=1, doc="The rounds of k-means||.")
    oversampling: Option[float] = option(
        default=2.0, above=0, at_most=100, doc="k-means|| draws this many times k rows a round."
    )
    refine: Option[bool | None] = option(
        default=True,
        doc="Improve the seeds by swapping centres. With initialCenters, off unless it is set.",
    )
    nInit: Option[int] = option(
        default=1, at_least=1, doc="Restarts, run in shared passes; the best is kept."
    )

    def seeded_plan(self, k: int, seed: int, stop: Stop) -> Plan:
        mode, steps = self.value(self.initMode), self.value(self.initSteps)
        seeding = Seeding(mode, steps, self.value(self.oversampling))
        return Plan(k, seed, seeding, stop, bool(self.value(self.refine)), self.value(self.nInit))
