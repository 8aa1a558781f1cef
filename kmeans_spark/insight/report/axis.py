"""An axis of a picture: its limits, its scale and its ticks."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...rows import Array
from ..wording import roundest

TAIL = 0.005  # of the rows at each end of an axis, that may lie beyond it
_SKEWED = 8  # times as far from the median to one end as to the other, and the axis is compressed


@dataclass(frozen=True)
class Axis:
    """Limits that a few far rows do not move. With a `knee`, it is logarithmic beyond that size."""

    low: float
    high: float
    knee: float = 0.0

    @staticmethod
    def of(values: Array, may_bend: bool = False) -> Axis:
        ordered = np.sort(values)
        skipped = max(int(TAIL * len(values)), len(values) >= 20)
        low, middle, high = ordered[[skipped, len(values) // 2, -1 - skipped]].tolist()
        reach = (high - low) / 4 or math.inf
        low, high = max(ordered[0], low - reach), min(ordered[-1], high + reach)
        if may_bend and high - middle > _SKEWED * (middle - low) and (ordered > 0).sum() > 10:
            knee = float(np.quantile(ordered[ordered > 0], 0.1))
            return Axis(low, high, knee if high > 20 * knee else 0.0)
        return Axis(low, high)

    def bent(self, values: Any) -> Any:
        return np.arcsinh(np.divide(values, self.knee)) if self.knee else np.asarray(values)

    def shares(self, values: Any) -> Array:
        """How far along the axis, from 0 to 1."""
        low, high = self.bent([self.low, self.high])
        along = (
            (self.bent(values) - low) / (high - low) if high > low else 0 * self.bent(values) + 0.5
        )
        return np.clip(along, 0, 1)

    def ticks(self) -> list[float]:
        if not self.high > self.low:
            return [self.low]
        if self.knee:
            powers = range(math.floor(math.log10(self.knee)), math.ceil(math.log10(self.high)) + 1)
            steps = (1, 3) if len(powers) < 5 else (1,)
            found = [0.0, *(step * 10.0**power for power in powers for step in steps)]
        else:
            step = 10.0 ** math.floor(math.log10((self.high - self.low) / 5))
            step *= next(n for n in (1, 2, 5, 10) if (self.high - self.low) / (n * step) <= 5.5)
            found = [(math.ceil(self.low / step) + n) * step for n in range(7)]
        kept: list[float] = []
        for tick in (each for each in found if self.low <= each <= self.high):
            if not kept or np.ptp(self.shares([kept[-1], tick])) > 0.11:
                kept.append(tick)
        return kept or [roundest(self.low, self.high)]
