"""What a sample says of a measurement's shape: a long tail, or values that are rare."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...rows import Array, steady

_SKEWNESS, _KURTOSIS = 2, 10  # about those of an exponential distribution
_FEW_VALUES = 5  # or fewer are codes or ratings, which have no tail
_NEAR_ZERO = 4  # A median within so many deviations of zero marks an amount, which grows by ratios.
_BULK = 2  # deviations from the median stay nearly linear


@dataclass(frozen=True)
class Values:
    """Distinct values in rising order, and the share of the weight at each."""

    values: Array
    shares: Array

    @staticmethod
    def of(values: Array, weights: Array) -> Values:
        distinct, which = np.unique(values, return_inverse=True)
        return Values(distinct, np.bincount(which, weights / weights.sum()))

    @property
    def median(self) -> float:
        return float(self.values[np.searchsorted(steady(self.shares.cumsum()), 0.5)])

    @property
    def deviation(self) -> float:
        return float(np.sqrt(self.shares @ (self.values - self.shares @ self.values) ** 2))

    def gaps(self, origin: float) -> Values:
        """How far from `origin` the values are that differ from it."""
        apart = self.values != origin
        return Values.of(np.abs(self.values[apart] - origin), self.shares[apart])

    def has_long_tail(self, deviation: float) -> bool:
        """`deviation` is that of all the rows, and so shows extremes that the sample missed."""
        if len(self.values) <= _FEW_VALUES:
            return False
        offsets = (self.values - self.shares @ self.values) / deviation
        second, third, fourth = (self.shares @ offsets**power for power in (2, 3, 4))
        return bool(
            second < 0.5 or abs(third) > _SKEWNESS * second**1.5 or fourth > _KURTOSIS * second**2
        )

    def bend(self) -> tuple[float, float]:
        """The pivot and the knee that tame the tail."""
        median = self.median
        deviation = self.gaps(median).median
        if abs(median) <= _NEAR_ZERO * deviation:
            return 0.0, self.gaps(0).median
        return median, _BULK * deviation

    def step(self) -> float:
        """The root mean square distance from the median to other values; 0 if there are none."""
        gaps = self.gaps(self.median)
        return float(np.sqrt(gaps.shares @ gaps.values**2))
