"""Exact counts and distances by cluster."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..rows import Array

QUANTILES = (0, 0.1, 0.25, 0.5, 0.75, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99, 0.995, 0.999, 0.9999, 1)
QUANTILE_ERROR = 1e-4  # in rank, of percentile_approx by default


@dataclass
class Digest:
    sizes: list[int]
    mean_distances: list[float | None]
    quantiles: list[list[float] | None]
    invalid: int = 0
    outliers: int = 0
    causes: Counter[str] = field(default_factory=Counter)
    # For some numeric columns, (k, 2): how many values each cluster has, and their sum.
    totals: dict[str, Array] = field(default_factory=dict)

    @property
    def placed(self) -> int:
        return sum(self.sizes)

    @property
    def rows(self) -> int:
        return self.placed + self.invalid

    @property
    def shares(self) -> list[float]:
        return [size / max(1, self.placed) for size in self.sizes]

    @property
    def mean_distance(self) -> float:
        means = zip(self.shares, self.mean_distances, strict=True)
        return sum(share * (mean or 0) for share, mean in means)

    def baseline(self) -> dict[str, Any]:
        """What a model keeps of its training rows, for `predict` to compare with."""
        return {
            "sizes": self.sizes,
            "shares": self.shares,
            "mean_distance": self.mean_distance,
            "mean_distances": self.mean_distances,
            "quantile_levels": QUANTILES,
            "distance_quantiles": self.quantiles,
        }
