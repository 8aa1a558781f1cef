"""Enough about a column of whole numbers to tell a key from a measurement."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array

SAMPLE_SIZE = 2048
_RISING_SHARE = 0.9  # a sorted table may start again now and then, as joined exports do


@dataclass
class Integers:
    """Holds the values with the lowest hashes, and how often each occurs (a bottom-k sketch).

    That sample is the same however the rows are cut into batches, files and partitions.
    """

    size: int = SAMPLE_SIZE
    length: int = 0
    whole: bool = True  # once a fraction is seen, nothing more is counted
    low: float = math.inf
    high: float = -math.inf
    steps: int = 0  # pairs of neighbouring rows
    rises: int = 0  # those in which the later value is the greater
    last: float | None = None  # the previous row's value
    values: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    times: NDArray[np.number] = field(default_factory=lambda: np.empty(0))

    def __bool__(self) -> bool:
        """Whether the column has numbers, and whole ones only."""
        return self.whole and self.length > 0

    @property
    def distinct_share(self) -> float:
        return len(self.values) / self.times.sum()

    @property
    def median(self) -> float:
        """Of the distinct values."""
        return float(np.median(self.values))

    def ascends(self, files: int) -> bool:
        """Spark reads files in order of size, so a sorted table may fall where each one starts."""
        excused = min(max(files - 1, 0), self.steps / 4)
        return self.rises >= _RISING_SHARE * (self.steps - excused) > 0

    def add(self, values: NDArray[np.float64]) -> None:
        if not self.whole or not len(values):
            return
        if not np.isfinite(values).all() or (values != np.floor(values)).any():
            self.whole = False
            return
        values = values + 0.0  # -0.0 would hash apart from 0.0
        steps = np.diff(values) if self.last is None else np.diff(values, prepend=self.last)
        self.steps += len(steps)
        self.rises += int((steps > 0).sum())
        self.last = values[-1]
        self.length += len(values)
        self.low, self.high = min(self.low, values.min()), max(self.high, values.max())
        if len(self.values) == self.size:
            values = values[hash_array(values) <= hash_array(self.values[-1:])]
        self._sample(*np.unique(values, return_counts=True))

    def merge(self, other: Integers) -> None:
        self.whole &= other.whole
        if self.whole:
            self.size = min(self.size, other.size)
            self.length += other.length
            self.steps += other.steps
            self.rises += other.rises
            self.low, self.high = min(self.low, other.low), max(self.high, other.high)
            self._sample(other.values, other.times)

    def _sample(self, values: NDArray[np.float64], times: NDArray[np.number]) -> None:
        values = np.concatenate([self.values, values])
        _, first, which = np.unique(hash_array(values), return_index=True, return_inverse=True)
        self.times = np.bincount(which, np.concatenate([self.times, times]))[: self.size]
        self.values = values[first[: self.size]]
