"""What a fit found, beside the model itself."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from ..algorithms.lloyd import Run
from ..insight.drift import unseen_messages
from ..model.features import Options
from ..model.groups.fitted import Member
from ..model.predictor import Predictor
from .data.columns import column
from .data.outputs import with_outputs
from .data.training import Training


@dataclass
class Summary:
    """MLlib's `KMeansSummary`, and more. Cost and sizes are those of the returned centres."""

    k: int
    trainingCost: float
    clusterSizes: list[int]
    numIter: int
    stopReason: str  # "unchanged", "tol", "movedTol", "maxIter" or "costRose"
    history: list[dict[str, Any]]
    numRows: int  # trained on
    numInvalid: int = 0
    featuresCol: str = "features"
    predictionCol: str = "prediction"
    # After a start from given centres or an earlier model, by old id; None if it has no successor.
    idMap: dict[int, int | None] | None = None
    centerShifts: dict[int, float] | None = None
    # After a start from a model: the rows for each pair of its cluster and the new one.
    moves: list[tuple[int, int, int]] | None = None
    unseenCategories: dict[str, int] = field(default_factory=dict)  # rows, by column
    messages: list[str] = field(default_factory=list)
    dataset: Any = field(default=None, repr=False)  # as `fit` was given it
    predictor: Predictor | None = field(default=None, repr=False)  # with the options of the fit

    @property
    def converged(self) -> bool:
        return self.stopReason not in ("maxIter", "costRose")

    @cached_property
    def predictions(self) -> Any:
        """The training data with the model's output columns."""
        if self.dataset is None or self.predictor is None:
            raise RuntimeError("This copy of the model does not have the training data.")
        return with_outputs(self.predictor, self.dataset)

    @property
    def cluster(self) -> Any:
        rows = self.predictions
        if hasattr(type(rows), "sparkSession"):
            return rows.select(column(self.predictionCol))
        return rows[[self.predictionCol]] if hasattr(rows, "columns") else rows

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a deep copy leaves the training data behind."""
        return {f.name: getattr(self, f.name) for f in fields(self)} | {"dataset": None}

    def asDict(self) -> dict[str, Any]:
        """Everything that JSON can hold."""
        public = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        return public | {"converged": self.converged}

    def note_shortfall(self, wanted: int, cause: str) -> None:
        """Say why, if there are fewer clusters than were wanted."""
        if self.k < wanted:
            self.messages.append(f"The model has {self.k:,} clusters, not {wanted:,}: {cause}.")


def summarised(run: Run, data: Training, predictor: Predictor) -> Summary:
    return Summary(
        k=len(run.centres),
        trainingCost=run.cost,
        clusterSizes=[int(count) for count in run.tally.counts],
        numIter=len(run.history),
        stopReason=run.reason or "maxIter",
        history=list(run.history),
        numRows=data.raw.count,
        numInvalid=data.invalid,
        featuresCol=predictor.options["featuresCol"],
        predictionCol=predictor.options["predictionCol"],
        unseenCategories=data.unseen,
        messages=[*unseen_messages(data.unseen), *data.messages],
        dataset=data.given,
        predictor=predictor,
    )


def of_group(member: Member, options: Options) -> Summary:
    """What is kept of one group's fit, which is all but its history and its rows."""
    return Summary(
        k=len(member.sizes),
        trainingCost=member.cost,
        clusterSizes=list(member.sizes),
        numIter=member.iterations,
        stopReason=member.stop,
        history=[],
        numRows=member.rows,
        numInvalid=member.invalid,
        featuresCol=options["featuresCol"],
        predictionCol=options["predictionCol"],
        messages=[member.note] if member.note else [],
    )
