"""Fuzzy c-means and soft k-means: every row belongs to every cluster in some measure."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ...algorithms.lloyd import Run
from ...algorithms.variants.after_search import fit_after_search, presettled
from ...algorithms.variants.soft import Blended, Mixture
from ...distances import DISTANCES, Distance
from ...errors import InputError
from ...rows import Array, Block, Matrix
from ..data.training import Training
from ..model import Output, Score
from ..nearest import NearestOptions, RankingModel, with_output
from ..options import Option, option
from ..params import CountOptions, LoopOptions
from ..warm_start import CentreClusterer, CentreOptions


class BlendedOptions(CentreOptions, NearestOptions):
    # Every output row has k shares, and Spark sends 10,000 rows at a time.
    k: Option[int] = option(default=2, at_least=1, at_most=10_000, doc=CountOptions.k.doc)
    # Soft centres creep where hard ones stop, so the same tol would leave them further out.
    tol: Option[float] = option(default=1e-7, at_least=0, doc=LoopOptions.tol.doc)

    @abstractmethod
    def _family(self) -> Blended: ...

    def _distance(self) -> Distance:
        distance = super()._distance()
        if not distance.averaged:
            names = ", ".join(name for name, kind in DISTANCES.items() if kind.averaged)
            raise InputError(
                f"Soft clusters need a distance whose centre is a mean ({names}), "
                f"not {self.getDistanceMeasure()!r}."
            )
        return distance


class BlendedModel(RankingModel, BlendedOptions):
    """The prediction is the nearest centre, which has the largest share."""

    def _parameters(self) -> Array:
        """The centres as the family takes them."""
        return self._centres

    def _scorer(self, wanted: frozenset[str]) -> Score:
        if "shares" not in wanted:
            return super()._scorer(wanted)
        shares = partial(_shares, self._family(), self._parameters())
        return partial(with_output, super()._scorer(wanted), "shares", shares)


def _shares(family: Blended, parameters: Array, points: Matrix, _: dict[str, Array]) -> Array:
    return family.memberships(Block.of(points), parameters)


B = TypeVar("B", bound=BlendedModel)


class BlendedClusterer(CentreClusterer[B], BlendedOptions):
    def _start(self, hard: Run) -> Array:
        return hard.centres

    def _blended(self, kind: type[B], data: Training) -> tuple[B, Run]:
        given, family = self._given(data), self._family()
        plan, watch = self._plan(given), self._watch(data)
        rows, distance = data.rows, family.distance

        def start(hard: Run) -> Array:
            return presettled(rows, distance, family, self._start(hard), plan)

        run = fit_after_search(rows, distance, family, start, plan, given, watch)
        plain = replace(run, step=replace(run.step, centres=family.points(run.centres)))
        model = self._centre_model(kind, data, plain, given)
        if empty := model.summary.clusterSizes.count(0):
            model.summary.messages.append(
                f"{empty:,} of the centres are nearest to no row. They may have run together: "
                "make the clusters less soft."
            )
        return model, run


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
        return Mixture(self._distance(), self.value(self.stiffness))


class SoftKMeansModel(BlendedModel, SoftOptions):
    """The mixture that `SoftKMeans` found."""

    _stiffness = 1.0

    @property
    def fittedStiffness(self) -> float:
        """As given or as estimated, in the units after scaling."""
        return self._stiffness

    def _parameters(self) -> Array:
        stiffness = self.value(self.stiffness) or self._stiffness
        return np.column_stack([self._centres, np.full(self.numClusters, stiffness)])

    def _outputs(self) -> dict[str, Output]:
        shares = Output(self.value(self.probabilityCol), "array<double>")
        return super()._outputs() | {"shares": shares}

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"stiffness": self._stiffness}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._stiffness = state["stiffness"]


class SoftKMeans(BlendedClusterer[SoftKMeansModel], SoftOptions):
    """EM for a mixture of equal, round clusters. The training cost is minus the log-likelihood."""

    def _start(self, hard: Run) -> Array:
        weight = float(hard.tally.weights.sum())
        return self._family().stiffened(hard.centres, hard.cost, weight)

    def _train(self, data: Training) -> SoftKMeansModel:
        model, run = self._blended(SoftKMeansModel, data)
        model._stiffness = float(run.centres[:, -1].max())
        return model
