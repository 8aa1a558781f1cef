"""Chebyshev distance, whose centre is each column's midrange: k-centre."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...rows import Array, Rows
from ..family import Step, Tally
from .norm import Norm


@dataclass(frozen=True)
class Chebyshev(Norm):
    """Minimises the largest distance of any row, with midranges as centres: k-centre."""

    p: float = field(default=np.inf, init=False)

    name = "chebyshev"

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return (tally.sums[:, 0] - tally.sums[:, 1]) / 2
