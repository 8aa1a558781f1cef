"""Chebyshev distance, whose centre is each column's midrange: k-centre."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ...rows import Array, Block, Rows
from ..family import Step, Tally
from .norm import Extremes, Norm


class Radii(Extremes):
    """A cluster's cost is its radius, and the cost of all is the largest of them."""

    @property
    def cost(self) -> float:
        return float(self.costs.max())

    def __add__(self, other: Tally) -> Tally:
        return replace(super().__add__(other), costs=np.maximum(self.costs, other.costs))


@dataclass(frozen=True)
class Chebyshev(Norm):
    """Minimises the largest distance of any row, with midranges as centres: k-centre."""

    p: float = field(default=np.inf, init=False)

    name = "chebyshev"

    def _totalled(self, block: Block, labels: Array, costs: Array, extremes: Array) -> Tally:
        tally, radii = Tally.of(block, labels, costs, extremes), np.zeros(len(extremes))
        np.maximum.at(radii, labels, np.where(block.weights > 0, costs, 0))
        return Radii(tally.counts, tally.weights, radii, extremes)

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return (tally.sums[:, 0] - tally.sums[:, 1]) / 2
