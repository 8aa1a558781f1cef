"""How rows differ from those that a model was trained on, and who changed cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..model.local.base import FittedModel
from ..text import count, listing, percent
from . import column_drift
from .digest import Digest
from .sample import Sample

SIZES = "sizes"  # the key in a model's notes, for its clusters' rows in training
TINY_SHARE = 0.05  # of the mean cluster size
_MANY = 0.1  # of the rows, in other clusters after a warm start
Move = tuple[int, int, int]  # the earlier model's cluster, the new one, and the rows


@dataclass(frozen=True)
class Drift:
    """New rows against those of training. A figure is None if the model lacks its counterpart."""

    columns: dict[str, dict[str, Any]]  # as `column_drift.compared` gives them
    drifted: list[str]  # the columns past the threshold, the most changed first
    threshold: float
    basis: str  # what the model keeps of its columns: "quantiles", or only "moments"
    share_shift: float | None
    mean_distance_ratio: float | None
    training_shares: list[float] | None
    training_mean_distance: float | None
    training_mean_distances: list[float | None] | None

    @staticmethod
    def of(sample: Sample, now: Digest, model: FittedModel, threshold: float) -> Drift:
        predictor, notes = model.predictor(), model.notes
        training = notes.get("training", {})
        sizes = training.get("sizes") or notes.get(SIZES)
        columns = notes.get(column_drift.BASELINE) or column_drift.from_moments(
            predictor.fitted.space,
            predictor.features,
            sum(sizes) if sizes else None,
            predictor.options["handleInvalid"] != "error",
        )
        columns = column_drift.compared(sample.uniform, columns, threshold)
        shares = [size / sum(sizes) for size in sizes] if sizes else None
        moved = sum(abs(a - b) for a, b in zip(now.shares, shares or (), strict=False)) / 2
        before = training.get("mean_distance")
        return Drift(
            columns,
            [name for name, entry in columns.items() if entry["drifted"]],
            threshold,
            "quantiles" if notes.get(column_drift.BASELINE) else "moments",
            moved if shares else None,
            now.mean_distance / before if before else None,
            shares,
            before,
            training.get("mean_distances"),
        )

    def asDict(self) -> dict[str, Any]:
        return dict(vars(self))

    def toPandas(self) -> Any:
        """A row for each column."""
        import pandas as pd

        return pd.DataFrame.from_dict(self.columns, orient="index").rename_axis("column")

    def messages(self, limit: int = 10) -> list[str]:
        told = [f"{name} has drifted: {self.columns[name]['change']}." for name in self.drifted]
        more = [f"So have {listing(self.drifted[limit:])}."] if len(told) > limit else []
        return told[:limit] + more

    def __repr__(self) -> str:
        return "\n".join(self.messages()) or f"No drift in {count(len(self.columns), 'column')}."


def tiny_clusters(sizes: list[int], share: float = TINY_SHARE) -> list[int]:
    """The clusters so small that their members are outliers, though near their own centre."""
    mean = sum(sizes) / len(sizes)
    limit = min(max(1, share * mean), mean / 2) if share else -1
    return [cluster for cluster, size in enumerate(sizes) if size <= limit]


def changes(moves: Sequence[Move]) -> list[Move]:
    """The moves to another id, largest first."""
    return sorted((move for move in moves if move[0] != move[1]), key=lambda move: -move[2])


def move_messages(moves: Sequence[Move]) -> list[str]:
    share = sum(move[2] for move in changes(moves)) / sum(move[2] for move in moves)
    largest = [f"{old} to {new} ({count(rows, 'row')})" for old, new, rows in changes(moves)]
    message = (
        f"{percent(share)} of the rows are in another cluster than the earlier model gives them, "
        f"so ids may mean something else now: from {listing(largest, 5)}."
    )
    return [message] if share > _MANY else []


def unseen_messages(unseen: dict[str, int]) -> list[str]:
    return [
        f"In {count(rows, 'row')}, {name} has a value that the model was not trained on, which "
        "counts as none of its categories."
        for name, rows in unseen.items()
    ]
