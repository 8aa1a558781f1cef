"""The base of estimators that seed k centres, or continue from given ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from typing_extensions import Self

from ..algorithms.choose_k.recommend import Judge
from ..algorithms.fit import Plan
from ..algorithms.lloyd import Run
from ..algorithms.metrics.variance import Partition
from ..algorithms.numbering import Overlaps
from ..distances import PARAMETERS, parameters_of
from ..distances.family import Step
from ..errors import InputError
from ..insight import names
from ..insight.drift import move_messages
from ..model.decoding import LARGEST
from ..model.space import Space, to_points
from ..rows import Array, Block
from .base import M, Sweepable
from .data.training import Training
from .model import ClusterModel
from .options import Option, option
from .params import CountOptions, DistanceOptions, InputOptions, LoopOptions, SeedingOptions

# The earlier model's own size, how it was searched for, and what `transform` lists.
_NOT_INHERITED = {"k", "refine", "effort", "nInit", "numNearest", "numProbes"}
_ALTERNATIVES = [("decayFactor", "halfLife"), ("halfLife", "decayFactor")]


def _as_centres(value: Any) -> Any:
    if isinstance(value, ClusterModel):
        value._require_one("A warm start")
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


class CentreClusterer(Sweepable[M], CentreOptions):
    """Seeds k centres, or starts from given ones, and iterates."""

    initialCenters: Option[Any] = option(
        default=None,
        kind=object,
        convert=_as_centres,
        doc="Starting centres in the input's units, or an earlier model, whose options and ids "
        "are kept.",
    )

    def _fit(self, dataset: Any) -> M:
        that = self.continued()
        weight = that.value(self.weightCol)
        inherited = weight and not self.isSet(self.weightCol)
        if inherited and weight not in getattr(dataset, "columns", ()):
            raise InputError(
                f"The earlier model was weighted by {weight!r}, and the input has no such column. "
                'Add it, or set weightCol="" for no weights.'
            )
        return super(CentreClusterer, that)._fit(dataset)

    def centres_asked(self) -> tuple[int, str]:
        given, asked = self.value(self.initialCenters), super().centres_asked()
        count = given.numClusters if isinstance(given, ClusterModel) else len(np.atleast_1d(given))
        return (
            asked
            if given is None
            else max((count, "initialCenters"), asked if self.isSet(self.k) else (0, ""))
        )

    def continued(self) -> Self:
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
        if self.isSet(self.distanceMeasure):
            shared -= PARAMETERS.keys() - parameters_of(self.getDistanceMeasure())
        if self._adopts(earlier):
            shared |= {"featuresCol", "featuresCols", "categoricalCols"}
        that = self.copy().setParams(**{name: earlier.value(theirs[name]) for name in shared})
        for name in ("scaling", "columnWeights"):
            if (kept := earlier.value(theirs[name])) != (that.value(mine[name]) or None):
                raise InputError(f"The earlier model's {name} is {kept!r}, and is kept.")
        return that

    def _adopts(self, earlier: ClusterModel) -> bool:
        """Whether to read the earlier model's columns. Any that are named here must be the same."""
        mine, theirs = self.features(), earlier.features()
        if mine.vector is not None:
            return not self.isSet(self.featuresCol)
        if theirs.vector is not None:
            return False
        pairs = (mine.numeric, theirs.numeric), (mine.categorical, theirs.categorical)
        if any(given and set(given) != set(kept) for given, kept in pairs):
            listed = ", ".join(theirs.columns)
            raise InputError(f"The earlier model has other features: {listed}.")
        return True

    def earlier(self) -> Space | None:
        earlier = self.value(self.initialCenters)
        return earlier.fitted.space if isinstance(earlier, ClusterModel) else None

    def start(self, data: Training) -> Array | None:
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
        distance = self.distance()
        if data.space.scaling.shift is not None and not distance.centred:
            raise InputError(
                "The earlier model's scaling moves the origin, which this distance depends on."
            )
        if data.space.scaling.sphere and not distance.on_sphere:
            raise InputError("The earlier model's distance is haversine, and is kept.")
        if (mask := distance.outside(given)) is not None and mask.any():
            raise InputError(f"{mask.sum():,} of the initialCenters have {distance.domain}.")
        return to_points(given, (data.space.scaling, distance))

    def plan(self, given: Array | None = None) -> Plan:
        plan = self.seeded_plan(self.value(self.k), self.value(self.seed), self.stop_rule())
        if given is None:
            return plan
        k = plan.k if self.isSet(self.k) else len(given)
        follow = self.earlier() is not None
        return replace(plan, k=k, refine=plan.refine and self.isSet(self.refine), follow=follow)

    def centre_model(
        self,
        kind: type[M],
        data: Training,
        run: Run,
        given: Array | None,
        found: int | None = None,
        **parts: Any,
    ) -> M:
        """`model`, with a summary that also tells of missing clusters and of old ids.

        `found` is the number of clusters before any clean-up.
        """
        model, k = self.model(kind, data, run, **parts), self.plan(given).k
        summary = model.summary
        if not self.isSet(self.k):
            model._setDefault(k=k)
        found = found or summary.k
        causes = [
            (found < k, "there are no more distinct rows"),
            (summary.k < found, f"{found - summary.k:,} fell to minClusterSize or mergeDistance"),
        ]
        summary.note_shortfall(k, ", and ".join(text for holds, text in causes if holds))
        if given is not None:
            new = np.flatnonzero(run.origin >= 0)
            old, distance = run.origin[new], self.distance()
            moves = distance.costs(Block.of(run.centres[new]), given, old.astype(np.int32))
            summary.idMap = dict.fromkeys(range(len(given)))
            summary.idMap.update(zip(old.tolist(), new.tolist(), strict=True))
            shifts = zip(old.tolist(), distance.distances(moves).tolist(), strict=True)
            summary.centerShifts = dict(sorted(shifts))
            if self.earlier():
                model.notes |= names.carried(self.value(self.initialCenters).notes, summary.idMap)
                table = self.overlaps(data, given, model)
                columns = (part.tolist() for part in (*table.pairs, table.counts))
                summary.moves = list(zip(*columns, strict=True))
                summary.messages += move_messages(summary.moves)
        return model

    def overlaps(self, data: Training, given: Array, model: M) -> Overlaps:
        """The rows by their cluster in the earlier model, whose centres are given, and in this."""
        return Overlaps.of(data.rows, self.distance(), given, Step(data.as_trained(model.fitted)))

    def sweep(
        self, data: Training, judge: Judge, ks: Sequence[int] | None
    ) -> Iterator[tuple[M, Partition | None]]:
        last = None
        for k in ks or self.likely_ks(data, judge):
            tried = [self.at(k).train(data)]
            if last and tried[0].summary.trainingCost > last.summary.trainingCost:
                tried.append(self.at(k)._grown(data, last))
            model = min(tried, key=lambda model: model.summary.trainingCost)
            # Rules that remove clusters can leave a larger k with no more of them.
            if not last or model.summary.k > last.summary.k:
                yield (last := model), None

    def _grown(self, data: Training, smaller: M) -> M:
        """A fit that starts from a smaller model's centres, but is no warm start to its user."""
        model = self.setParams(initialCenters=smaller).train(data)
        told, summary = move_messages(model.summary.moves or []), model.summary
        summary.messages = [message for message in summary.messages if message not in told]
        summary.idMap = summary.centerShifts = summary.moves = None
        return model
