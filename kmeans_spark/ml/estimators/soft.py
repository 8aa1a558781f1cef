"""Soft k-means, and what it shares with fuzzy c-means: a row has a share in every cluster."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import Any, TypeVar

from ...algorithms.lloyd import Run
from ...algorithms.variants.after_search import fit_after_search, presettled
from ...algorithms.variants.soft import Blended, Mixture
from ...distances import DISTANCES, Distance
from ...errors import InputError
from ...model.kinds.soft import MixtureCentres
from ...rows import Array
from .. import hints
from ..data.training import Training
from ..model import ClusterModel
from ..options import Option, option
from ..params import CountOptions, LoopOptions, NearestOptions
from ..warm_start import CentreClusterer, CentreOptions


class BlendedOptions(CentreOptions, NearestOptions):
    # Every output row has k shares, and Spark sends 10,000 rows at a time.
    k: Option[int] = option(default=2, at_least=1, at_most=10_000, doc=CountOptions.k.doc)
    # Soft centres creep where hard ones stop, so the same tol would leave them further out.
    tol: Option[float] = option(default=1e-7, at_least=0, doc=LoopOptions.tol.doc)

    @abstractmethod
    def _family(self) -> Blended: ...

    def distance(self) -> Distance:
        distance = super().distance()
        if not distance.averaged:
            names = ", ".join(name for name, kind in DISTANCES.items() if kind.averaged)
            raise InputError(
                f"Soft clusters need a distance whose centre is a mean ({names}), "
                f"not {self.value(self.distanceMeasure)!r}."
            )
        return distance


B = TypeVar("B", bound=ClusterModel)


class BlendedClusterer(CentreClusterer[B], BlendedOptions):
    def _start(self, hard: Run) -> Array:
        return hard.centres

    def _parts(self, run: Run) -> dict[str, Any]:
        """What was fitted beside the centres."""
        return {}

    def _blended(self, kind: type[B], data: Training) -> B:
        given, family = self.start(data), self._family()
        plan, watch = self.plan(given), self.watcher(data)
        rows, distance = data.rows, family.distance

        def start(hard: Run) -> Array:
            return presettled(rows, distance, family, self._start(hard), plan)

        run = fit_after_search(rows, distance, family, start, plan, given, watch)
        plain = replace(run, step=replace(run.step, centres=family.points(run.centres)))
        model = self.centre_model(kind, data, plain, given, **self._parts(run))
        if empty := model.summary.clusterSizes.count(0):
            model.summary.messages.append(
                f"{empty:,} of the centres are nearest to no row. They may have run together: "
                "make the clusters less soft."
            )
        return model


class SoftOptions(BlendedOptions):
    stiffness: Option[float | None] = option(
        default=None,
        kind=float,
        above=0,
        at_most=1e100,
        doc="Probabilities go as exp(-stiffness * cost): 1 / (2 * variance) for Gaussians. "
        "Estimated unless it is set.",
    )
    probabilityCol: Option[str] = option(
        default="probability", doc="The output column of each row's k probabilities."
    )

    def _family(self) -> Mixture:
        return Mixture(self.distance(), self.value(self.stiffness))


class SoftKMeansModel(hints.SoftKMeansModel, ClusterModel, SoftOptions):
    """The mixture that `SoftKMeans` found."""

    kind = MixtureCentres
    fitted: MixtureCentres

    @property
    def fittedStiffness(self) -> float:
        """As given or as estimated, in the units after scaling."""
        return self.fitted.stiffness


class SoftKMeans(hints.SoftKMeans, BlendedClusterer[SoftKMeansModel], SoftOptions):
    """EM for a mixture of equal, round clusters. The training cost is minus the log-likelihood."""

    def _start(self, hard: Run) -> Array:
        weight = float(hard.tally.weights.sum())
        return self._family().stiffened(hard.centres, hard.cost, weight)

    def train(self, data: Training) -> SoftKMeansModel:
        return self._blended(SoftKMeansModel, data)

    def _parts(self, run: Run) -> dict[str, Any]:
        return {"stiffness": float(run.centres[:, -1].max())}
