"""Models that give each row a share in every cluster. The nearest centre has the largest."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...algorithms.variants.soft import Fuzzy, Mixture
from ...rows import Block
from .centres import Output, Question, Ranked, Scores


@dataclass(frozen=True, eq=False)
class FuzzyCentres(Ranked):
    def outputs(self) -> dict[str, Output]:
        return super().outputs() | {"shares": Output("membershipCol", "array<double>")}

    def score_points(self, block: Block, asked: Question) -> Scores:
        found = super().score_points(block, asked)
        if "shares" in asked.wanted:
            family = Fuzzy(asked.distance, asked.options["m"])
            found["shares"] = family.memberships(block, self.centres)
        return found


@dataclass(frozen=True, eq=False)
class MixtureCentres(Ranked):
    stiffness: float

    keys = ("stiffness",)

    def outputs(self) -> dict[str, Output]:
        return super().outputs() | {"shares": Output("probabilityCol", "array<double>")}

    def score_points(self, block: Block, asked: Question) -> Scores:
        found = super().score_points(block, asked)
        if "shares" in asked.wanted:
            stiffness = np.full(self.count, asked.options.get("stiffness", self.stiffness))
            parameters = np.column_stack([self.centres, stiffness])
            found["shares"] = Mixture(asked.distance).memberships(block, parameters)
        return found
