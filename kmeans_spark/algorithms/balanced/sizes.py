"""Limits on the clusters' sizes, and the reasons for which they cannot be met."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...rows import Array, Block, steady
from ...text import count

ROUNDING = 1e-12  # of the total weight: what sums may be off by
_LOOSE = 1.25  # a factor between the mean size and a limit


@dataclass(frozen=True)
class Sizes:
    """Every cluster's weight must be from `low` to `high`."""

    k: int
    total: float
    low: float
    high: float
    whole: bool  # whether sizes count rows
    equal: bool  # whether no limit was given

    @staticmethod
    def of(k: int, total: float, least: float | None, most: float | None, whole: bool) -> Sizes:
        """A limit below 1 is a share. With neither, sizes are equal."""
        total = total if whole else float(steady(np.float64(total)))  # type: ignore[arg-type]
        if least is None and most is None:
            low, high = (total // k, -(-total // k)) if whole else (total / k, total / k)
            return Sizes(k, total, low, high, whole, True)
        low, high = (x * total if x < 1 else x for x in (least or 0, most or math.inf))
        dust, high = ROUNDING * total, min(high, total)
        if whole:
            low, high = math.ceil(low - dust), math.floor(high + dust)
        sizes, slack = Sizes(k, total, low, high, whole, False), 0 if whole else 1e-10 * total
        there = f"and the input has {sizes.amount(total)}"
        if k * low > total + slack:
            raise InputError(
                f"{k:,} clusters of at least {sizes.amount(low)} need {sizes.amount(k * low)}, "
                f"{there}. Lower minSize or k."
            )
        if k * high < total - slack:
            raise InputError(
                f"{k:,} clusters of at most {sizes.amount(high)} hold {sizes.amount(k * high)}, "
                f"{there}. Raise maxSize or k."
            )
        return sizes

    @property
    def loose(self) -> bool:
        """Whether plain k-means is a good start, and may even meet the limits."""
        mean = self.total / self.k
        return self.high > _LOOSE * mean and self.low < mean / _LOOSE

    def amount(self, size: float) -> str:
        return count(round(size), "row") if self.whole else f"a weight of {size:,.10g}"

    def misses(self, sizes: Array) -> Array:
        """How far each size is above the limits, or below them if negative."""
        beyond = sizes - np.clip(sizes, self.low, self.high)
        return np.where(np.abs(beyond) > min(1e-10 * self.total, 1e-6 * self.high), beyond, 0)

    def miss(self, sizes: Array) -> float:
        """The worst of the misses, as a share of the limit. An empty cluster misses by all."""
        misses = self.misses(sizes)
        below = -misses.min() / self.low if self.low else float(not sizes.all())
        return float(steady(np.maximum(misses.max() / self.high, below)))

    def check(self, sample: Block, complete: bool) -> None:
        """Refuse rows that cannot be divided so. Equal rows are one row of the sample.

        A sample that is not `complete` has the heavy rows at their own weights, and the rest at one
        weight that is lower.
        """
        k, dust = self.k, 1e-9 * self.total
        if complete and len(sample) < k:
            raise InputError(f"There are only {len(sample):,} distinct rows for {k:,} clusters.")
        weights = np.sort(sample.weights)[::-1]
        weights = weights if complete else weights[weights > weights[-1] * (1 + 1e-9)]
        if not len(weights):
            return
        copies = 1 if sample.copies is None else sample.copies[sample.weights.argmax()]
        heaviest = (
            f"{copies:,} rows are equal, so they stay together"
            if copies > 1
            else "One row cannot be divided"
        ) + ("" if self.whole else f", with {self.amount(weights[0])}")
        if weights[0] > self.high + dust:
            raise InputError(
                f"{heaviest}, and a cluster may have at most {self.amount(self.high)}. "
                f"{'Lower k, or give' if self.equal else 'Give'} a larger maxSize."
            )
        if self.equal:  # Otherwise sizes are as equal as the rows allow.
            return
        heavy = weights[weights > self.low][: k - 1]
        if (left := self.total - heavy.sum()) < (k - len(heavy)) * self.low - dust:
            others = f" Such rows fill {len(heavy):,} clusters." * (len(heavy) > 1)
            raise InputError(
                f"{heaviest}.{others} That leaves {self.amount(left)} for {k - len(heavy):,} more "
                f"of at least {self.amount(self.low)}. Lower minSize or k."
            )
        # Of the m k + 1 heaviest rows, some cluster has m + 1.
        sums, m = np.append(0, np.cumsum(weights)), np.arange((len(weights) - 1) // k + 1)
        if (least := (sums[m * k + 1] - sums[m * k - m]).max()) > self.high + dust:
            raise InputError(
                f"{'Equal' if copies > 1 else 'Heavy'} rows cannot be divided, so some cluster has "
                f"at least {self.amount(least)}, and may have only {self.amount(self.high)}. "
                "Raise maxSize or k."
            )
