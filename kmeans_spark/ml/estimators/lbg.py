"""LBG: a codebook for vector quantisation, grown by doubling."""

from __future__ import annotations

from ...algorithms.divisive.lbg import Codebook, mean_cost
from .. import hints
from ..base import Clusterer
from ..data.limits import MAX_CENTER_VALUES
from ..data.training import Training
from ..model import ClusterModel
from ..options import Option, option
from ..params import CountOptions, DistanceOptions, InputOptions, LoopOptions, SeedingOptions

_OPEN_SIZE = 4096  # the limit when only a distortion is given


class LBGOptions(CountOptions, LoopOptions, DistanceOptions, InputOptions):
    targetDistortion: Option[float | None] = option(
        default=None,
        kind=float,
        above=0,
        doc="Stop doubling once the mean cost of a row is at most this. Then k is a limit, "
        f"{_OPEN_SIZE:,} if not given.",
    )
    perturbation: Option[float] = option(
        default=0.01,
        above=0,
        at_most=1,
        doc="A new centre starts this share of the way from its twin to one of their rows.",
    )
    refine: Option[bool | None] = SeedingOptions.refine


class LBGModel(hints.LBGModel, ClusterModel, LBGOptions):
    """The codebook that `LBG` found."""

    @property
    def distortion(self) -> float:
        """The weighted mean cost of a training row."""
        return self.notes["distortion"]


class LBG(hints.LBG, Clusterer[LBGModel], LBGOptions):
    """Doubles the centres by perturbation, up to any size or down to a target distortion."""

    def train(self, data: Training) -> LBGModel:
        target = self.value(self.targetDistortion) or 0.0
        open_ended = target and not self.isSet(self.k)
        k = min(_OPEN_SIZE, data.most_centres) if open_ended else self.value(self.k)
        step, refine = self.value(self.perturbation), bool(self.value(self.refine))
        codebook = Codebook(k, target, step, refine, self.stop_rule(), self.value(self.seed))
        run = codebook.fit(data.rows, self.distance(), self.watcher(data))
        model, size = self.model(LBGModel, data, run), len(run.centres)
        model.notes["distortion"] = mean_cost(data.rows, self.distance(), run)
        if not self.isSet(self.k):
            model._setDefault(k=size)
        if target and model.distortion > target:
            model.summary.messages.append(
                f"The distortion is {model.distortion:.4g} at {size:,} centres, above the target of"
                f" {target:.4g}. Raise {MAX_CENTER_VALUES if k == data.most_centres else 'k'}."
            )
        if not target:
            model.summary.note_shortfall(k, "there are no more distinct rows")
        return model
