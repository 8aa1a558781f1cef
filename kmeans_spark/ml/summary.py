"""What a fit found, beside the model itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame

from ..text import count, listing, percent
from .data.columns import column

_MANY = 0.1  # of the rows, in other clusters after a warm start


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
    _labelled: Callable[[], DataFrame] | None = field(default=None, repr=False)

    @property
    def converged(self) -> bool:
        return self.stopReason not in ("maxIter", "costRose")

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

    def _note_unseen(self, unseen: dict[str, int]) -> None:
        self.unseenCategories = unseen
        self.messages += unseen_messages(unseen)

    def _note_moves(self, moves: list[tuple[int, int, int]]) -> None:
        self.moves = moves
        share = sum(rows for _, _, rows in changes(moves)) / self.numRows
        if share > _MANY:
            largest = [
                f"{old} to {new} ({count(rows, 'row')})" for old, new, rows in changes(moves)
            ]
            self.messages.append(
                f"{percent(share)} of the rows are in another cluster than the earlier model gives "
                f"them, so ids may mean something else now: from {listing(largest, 5)}."
            )


def changes(moves: list[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    """The moves to another id, largest first."""
    return sorted((move for move in moves if move[0] != move[1]), key=lambda move: -move[2])


def unseen_messages(unseen: dict[str, int]) -> list[str]:
    return [
        f"In {count(rows, 'row')}, {name} has a value that the model was not trained on, which "
        "counts as none of its categories."
        for name, rows in unseen.items()
    ]
