"""K-means, as a drop-in for MLlib's."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from ...algorithms.fit import fit
from ...algorithms.numbering import following
from ...algorithms.per_cluster import numbered
from ...algorithms.variants.merge_and_drop import Limits, within
from ...algorithms.variants.trimmed import CutTally, Trimmed
from ...algorithms.variants.trimmed_fit import fit_trimmed
from ...rows import Array, Matrix
from ..data.training import Training
from ..model import Output, Score
from ..nearest import NearestOptions, RankingModel, with_output
from ..options import Option, option
from ..warm_start import CentreClusterer, CentreOptions


class KMeansOptions(CentreOptions, NearestOptions):
    trim: Option[float] = option(
        default=0.0,
        at_least=0,
        below=1,
        doc="The share of rows, by weight, that is farthest and is left out of the centres.",
    )
    outlierCol: Option[str] = option(
        default="outlier", doc="With trim, the output column that flags rows beyond the cut."
    )
    minClusterSize: Option[int] = option(
        default=0,
        at_least=0,
        doc="Drop clusters of fewer rows; their centres move to any groups that lack one.",
    )
    mergeDistance: Option[float] = option(
        default=0.0,
        at_least=0,
        doc="Join clusters whose centres are closer than this after scaling, and settle again.",
    )
    solver: Option[str] = option(
        default="auto", choices=("auto", "row", "block"), doc="Accepted as in MLlib; no effect."
    )
    intermediateStorageLevel: Option[str] = option(
        default="MEMORY_AND_DISK", doc="Accepted as in MLlib; no effect."
    )
    maxBlockSizeInMB: Option[float] = option(
        default=0.0, at_least=0, doc="Accepted as in MLlib; no effect."
    )


class KMeansModel(RankingModel, KMeansOptions):
    """The centres that `KMeans` found."""

    _cut: float | None = None

    @property
    def outlierDistance(self) -> float | None:
        """After a trimmed fit, the distance to its centre beyond which a row is an outlier."""
        return self._cut

    def _outputs(self) -> dict[str, Output]:
        name = None if self._cut is None else self.value(self.outlierCol)
        return super()._outputs() | {"outlier": Output(name, "boolean")}

    def _scorer(self, wanted: frozenset[str]) -> Score:
        if "outlier" not in wanted:
            return super()._scorer(wanted)
        beyond = partial(_beyond, math.inf if self._cut is None else self._cut)
        return partial(with_output, super()._scorer(wanted | {"distance"}), "outlier", beyond)

    def _state(self) -> dict[str, Any]:
        return super()._state() | ({} if self._cut is None else {"cut": self._cut})

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._cut = state.get("cut")


def _beyond(cut: float, _: Matrix, found: dict[str, Array]) -> Array:
    return found["distance"] > cut * (1 + 1e-12)  # The row at the cut may round otherwise now.


class KMeans(CentreClusterer[KMeansModel], KMeansOptions):
    """K-means with k-means|| seeding, a search by swapping centres, and Lloyd's iteration."""

    def _train(self, data: Training) -> KMeansModel:
        rows, distance, given = data.rows, self._distance(), self._given(data)
        plan, watch, family = self._plan(given), self._watch(data), distance
        if share := self.value(self.trim):
            family = Trimmed(distance, share)
            run = fit_trimmed(rows, family, plan, given, watch)
        else:
            run = fit(rows, distance, plan, given, watch)
        found = len(run.centres)
        limits = Limits(self.value(self.minClusterSize), self.value(self.mergeDistance))
        if limits != Limits():
            run = within(rows, distance, share, run, limits, plan)
            run = run if given is None or not plan.follow else following(rows, distance, given, run)
        cut = run.tally.cut.limit if isinstance(run.tally, CutTally) else None
        if share or limits != Limits() or not distance.averaged:
            run = numbered(rows, family, run, given is not None)
        model = self._centre_model(KMeansModel, data, run, given, found)
        if cut is not None:
            model._cut = float(distance.distances(np.asarray(cut)))
        return model
