"""Centres with offsets, which held the training rows' clusters within limits on their sizes."""

from __future__ import annotations

from dataclasses import dataclass

from ...distances.pruning import nearest_labels
from ...rows import Array, Block
from .centres import Centres, Question, Scores


@dataclass(frozen=True, eq=False)
class OffsetCentres(Centres):
    offsets: Array  # (k,) added to a point's squared distance from each centre; the least is 0

    nearest_wins = False
    keys = ("offsets",)

    def score_points(self, block: Block, asked: Question) -> Scores:
        pruning = asked.options["pruning"]
        found = {"prediction": nearest_labels(block.rows, self.centres, {}, pruning, self.offsets)}
        if "distance" in asked.wanted:
            costs = asked.distance.costs(block, self.centres, found["prediction"])
            found["distance"] = asked.distance.distances(costs)
        return found
