"""The base of estimators that seed k centres, or continue from given ones."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from pyspark.sql import DataFrame

from ..algorithms.fit import Plan
from ..algorithms.lloyd import Run
from ..algorithms.numbering import Overlaps
from ..distances.family import Step
from ..errors import InputError
from ..model.decoding import LARGEST
from ..model.space import Space, to_points
from ..rows import Array, Block
from .base import Clusterer, M
from .data.columns import Features
from .data.training import Training
from .model import ClusterModel
from .options import Option, option
from .params import CountOptions, DistanceOptions, InputOptions, LoopOptions, SeedingOptions

# The earlier model's own size, how it was searched for, and what `transform` lists.
_NOT_INHERITED = {"k", "refine", "nInit", "numNearest"}
_ALTERNATIVES = [("decayFactor", "halfLife"), ("halfLife", "decayFactor")]


def _as_centres(value: Any) -> Any:
    if isinstance(value, ClusterModel):
        return value
    given = value.clusterCenters() if hasattr(value, "clusterCenters") else value
    try:
        centres = np.array([c.toArray() if hasattr(c, "toArray") else c for c in given], float)
    except (TypeError, ValueError):
        centres = np.empty(0)
    if centres.ndim != 2 or not centres.size or not (np.abs(centres) < LARGEST).all():
        raise InputError("initialCenters must be a model, or equally long rows of finite numbers.")
    return centres


class CentreOptions(CountOptions, SeedingOptions, LoopOptions, DistanceOptions, InputOptions):
    """The options of an estimator that seeds k centres and iterates."""


class CentreClusterer(Clusterer[M], CentreOptions):
    """Seeds k centres, or starts from given ones, and iterates."""

    initialCenters: Option[Any] = option(
        default=None,
        kind=object,
        convert=_as_centres,
        doc="Starting centres in the input's units, or an earlier model, whose options and ids "
        "are kept.",
    )

    def _fit(self, dataset: DataFrame) -> M:
        that = self._continued()
        weight = that.value(self.weightCol)
        if weight and not self.isSet(self.weightCol) and weight not in dataset.columns:
            raise InputError(
                f"The earlier model was weighted by {weight!r}, and the input has no such column. "
                'Add it, or set weightCol="" for no weights.'
            )
        return super(CentreClusterer, that)._fit(dataset)

    def _centres_asked(self) -> tuple[int, str]:
        given, asked = self.value(self.initialCenters), super()._centres_asked()
        count = given.numClusters if isinstance(given, ClusterModel) else len(np.atleast_1d(given))
        return (
            asked
            if given is None
            else max((count, "initialCenters"), asked if self.isSet(self.k) else (0, ""))
        )

    def _continued(self) -> CentreClusterer[M]:
        """A copy with the options that shaped the earlier model, unless they are given again."""
        earlier = self.value(self.initialCenters)
        if not isinstance(earlier, ClusterModel):
            return self
        mine, theirs = self.options(), earlier.options()
        # Another estimator's option of the same name may mean something else.
        shared = {name for name in theirs if mine.get(name) is theirs[name] and earlier.isSet(name)}
        shared = {name for name in shared if not name.endswith(("Col", "Cols"))} - _NOT_INHERITED
        shared |= {"scaling", "distanceMeasure", "weightCol"} & mine.keys() & theirs.keys()
        shared = {name for name in shared if not self.isSet(name)}
        for name, other in _ALTERNATIVES:
            if self.hasParam(name) and self.isSet(name):
                shared.discard(other)
        if self.isSet(self.distanceMeasure) and self.getDistanceMeasure() != "minkowski":
            shared.discard("p")
        if self._adopts(earlier):
            shared |= {"featuresCol", "featuresCols", "categoricalCols"}
        that = self.copy().setParams(**{name: earlier.value(theirs[name]) for name in shared})
        if that.value(self.scaling) != earlier.value(earlier.scaling):
            raise InputError(
                f"The earlier model's scaling is {earlier.getScaling()!r}, and is kept."
            )
        return that

    def _adopts(self, earlier: ClusterModel) -> bool:
        """Whether to read the earlier model's columns. Any that are named here must be the same."""
        mine, theirs = Features.of(self), Features.of(earlier)
        if mine.vector is not None:
            return not self.isSet(self.featuresCol)
        if theirs.vector is not None:
            return False
        pairs = (mine.numeric, theirs.numeric), (mine.categorical, theirs.categorical)
        if any(names and set(names) != set(kept) for names, kept in pairs):
            listed = ", ".join(theirs.numeric + theirs.categorical)
            raise InputError(f"The earlier model has other features: {listed}.")
        return True

    def _earlier(self) -> Space | None:
        earlier = self.value(self.initialCenters)
        return earlier._space if isinstance(earlier, ClusterModel) else None

    def _given(self, data: Training) -> Array | None:
        """The starting centres, as points."""
        given = self.value(self.initialCenters)
        if given is None:
            return None
        if isinstance(given, ClusterModel):
            given = np.array(given.clusterCenters())
        elif self.isSet(self.k) and self.value(self.k) != len(given):
            raise InputError(f"k is {self.getK()}, but initialCenters has {len(given)} centres.")
        if given.shape[1] != data.raw.width:
            raise InputError(
                f"initialCenters have {given.shape[1]:,} values, but rows have {data.raw.width:,}."
            )
        distance = self._distance()
        if data.space.scaling.shift is not None and not distance.centred:
            raise InputError(
                "The earlier model's scaling moves the origin, which this distance depends on."
            )
        if (mask := distance.outside(given)) is not None and mask.any():
            raise InputError(f"{mask.sum():,} of the initialCenters have {distance.domain}.")
        return to_points(given, (data.space.scaling, distance))

    def _plan(self, given: Array | None = None) -> Plan:
        plan = self._seeded_plan(self.value(self.k), self.value(self.seed), self._stop())
        if given is None:
            return plan
        k = plan.k if self.isSet(self.k) else len(given)
        follow = self._earlier() is not None
        return replace(plan, k=k, refine=plan.refine and self.isSet(self.refine), follow=follow)

    def _centre_model(
        self, kind: type[M], data: Training, run: Run, given: Array | None, found: int | None = None
    ) -> M:
        """`_model`, with a summary that also tells of missing clusters and of old ids.

        `found` is the number of clusters before any clean-up.
        """
        model, k = self._model(kind, data, run), self._plan(given).k
        summary = model.summary
        if not self.isSet(self.k):
            model._setDefault(k=k)
        found = found or summary.k
        causes = [
            (found < k, "there are no more distinct rows"),
            (summary.k < found, f"{found - summary.k:,} fell to minClusterSize or mergeDistance"),
        ]
        summary._note_shortfall(k, ", and ".join(text for holds, text in causes if holds))
        if given is not None:
            new = np.flatnonzero(run.origin >= 0)
            old, distance = run.origin[new], self._distance()
            moves = distance.costs(Block.of(run.centres[new]), given, old.astype(np.int32))
            summary.idMap = dict.fromkeys(range(len(given)))
            summary.idMap.update(zip(old.tolist(), new.tolist(), strict=True))
            shifts = zip(old.tolist(), distance.distances(moves).tolist(), strict=True)
            summary.centerShifts = dict(sorted(shifts))
            if self._earlier():
                table = Overlaps.of(data.rows, distance, given, Step(run.centres))
                columns = (part.tolist() for part in (*table.pairs, table.counts))
                summary._note_moves(list(zip(*columns, strict=True)))
        return model
