"""Where there are no separate groups: a number of segments that another sample would give again.

Two random halves of the rows are clustered apart, and both results label all the rows. Their
agreement is the adjusted Rand index, over several such pairs.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...distances import Distance
from ...memory import MemoryRows
from ...rows import Array, Block, salt
from ..local_search.across_k import Ladder
from ..metrics.agreement import adjusted_rand
from ..seeding.kmeans_pp import kmeans_plus_plus

SEGMENTS = range(3, 11)  # as many as a team can act on
LEAST_SHARE = 0.02
STABLE = 0.8
_FIRM = 0.9  # leaves room for the luck of another sample
_PAIRS = 6
_ROWS, _LEAST_ROWS, _BYTES = 10_000, 500, 8 << 20


@dataclass(frozen=True)
class Stability:
    k: int
    mean: float  # of the pairs' agreement
    worst: float
    smallest: float  # the smallest cluster's share, in the median half

    @property
    def stable(self) -> bool:
        return self.worst >= STABLE and self.mean >= _FIRM


@dataclass(frozen=True)
class Split:
    """A practical number of segments."""

    k: int
    stability: float  # the mean agreement between fits on random halves
    stable: bool
    smallest: float  # the smallest segment's share of the rows
    reason: str

    @staticmethod
    def of(found: Stability, smallest: float) -> Split:
        agree = f"fits on random halves agree at an ARI of {found.mean:.2f}"
        reason = f"As a practical split, {found.k} segments are "
        if found.stable:
            reason += f"stable: {agree}."
        else:
            reason += (
                f"offered, but they are less stable: {agree}, and as little as"
                f" {found.worst:.2f}, so another sample may give other segments."
            )
        if smallest < LEAST_SHARE:
            reason += f" No split avoids a segment below {LEAST_SHARE:.0%}: look for outliers."
        return Split(found.k, found.mean, found.stable, smallest, reason)


def stabilities(
    block: Block, distance: Distance, ks: Collection[int], seed: Any
) -> dict[int, Stability]:
    """For those of `ks` that every half has enough different rows for."""
    random = np.random.default_rng(salt((seed, "halves")))
    size = max(_LEAST_ROWS, min(_ROWS, _BYTES * len(block) // block.nbytes) / distance.effort)
    agreements: dict[int, list[tuple[float, float]]] = {k: [] for k in ks}
    for pair in range(_PAIRS if ks and len(block) > 1 else 0):
        some = block[random.permutation(len(block))[: int(size)]]
        halves = (some[np.arange(half, len(some), 2)] for half in (0, 1))
        one, other = (_labels(half, some, distance, ks, (seed, pair)) for half in halves)
        weights = some.weights / some.weights.mean()
        for k in one.keys() & other.keys():
            smallest = np.bincount(one[k], weights, k).min() / len(some)
            agreements[k].append((_agreement(one[k], other[k], weights), smallest))
    found = {k: np.array(pairs).T for k, pairs in agreements.items() if len(pairs) == _PAIRS}
    return {
        k: Stability(k, float(indices.mean()), float(indices.min()), float(np.median(shares)))
        for k, (indices, shares) in found.items()
    }


def _labels(
    half: Block, labelled: Block, distance: Distance, ks: Collection[int], seed: Any
) -> dict[int, Array]:
    """By k, the labels from clustering `half` nearly as well as a whole fit would."""
    ladder = Ladder(MemoryRows.split(half), distance, seed)
    tried = range(min(ks), max(ks) + 1)
    ladder.offer(kmeans_plus_plus(ladder.rows, distance, tried[0], seed))
    ladder.climb(tried)
    ladder.overshoot(tried)
    ladder.descend(tried)
    ladder.climb(tried)
    runs = {k: ladder.runs[k] for k in ks if k in ladder.runs}
    return {k: distance.assign(labelled, run.centres, {}) for k, run in runs.items()}


def _agreement(one: Array, other: Array, weights: Array) -> float:
    one, other = (np.unique(labels, return_inverse=True)[1] for labels in (one, other))
    cells, which = np.unique(one * len(other) + other, return_inverse=True)
    first, second = np.divmod(cells, len(other))
    return float(np.clip(adjusted_rand(first, second, np.bincount(which, weights)), -1, 1))


def by_preference(found: Sequence[Stability]) -> list[Stability]:
    """The most segments that are firmly stable come first, and then the rest by stability."""
    return sorted(
        found, key=lambda s: (-s.k if s.worst >= _FIRM else 0, not s.stable, -s.mean, s.k)
    )
