"""What a fit found, beside the model itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame

from .features import column


@dataclass
class Summary:
    """MLlib's `KMeansSummary`, and more. Cost and sizes are those of the returned centres."""

    k: int
    trainingCost: float
    clusterSizes: list[int]
    numIter: int
    stopReason: str  # "unchanged", "tol", "movedTol" or "maxIter"
    history: list[dict[str, Any]]
    numRows: int  # trained on
    numInvalid: int = 0
    featuresCol: str = "features"
    predictionCol: str = "prediction"
    # After a start from given centres or an earlier model, by old id; None if it has no successor.
    idMap: dict[int, int | None] | None = None
    centerShifts: dict[int, float] | None = None
    messages: list[str] = field(default_factory=list)
    _labelled: Callable[[], DataFrame] | None = field(default=None, repr=False)

    @property
    def converged(self) -> bool:
        return self.stopReason != "maxIter"

    @cached_property
    def predictions(self) -> DataFrame:
        """The training data with the model's output columns."""
        if self._labelled is None:
            raise RuntimeError("This model was not fitted on a DataFrame.")
        return self._labelled()

    @property
    def cluster(self) -> DataFrame:
        return self.predictions.select(column(self.predictionCol))

    def asDict(self) -> dict[str, Any]:
        """Everything that JSON can hold."""
        public = {f.name: getattr(self, f.name) for f in fields(self) if not f.name.startswith("_")}
        return public | {"converged": self.converged}

    def _note_shortfall(self, wanted: int, cause: str) -> None:
        """Say why, if there are fewer clusters than were wanted."""
        if self.k < wanted:
            self.messages.append(f"The model has {self.k:,} clusters, not {wanted:,}: {cause}.")
