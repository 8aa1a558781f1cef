"""A sample that has all the rows nearest to each boundary, and fewer of those farther away."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...rows import Array, Block, Rows
from ..sampling import capacity, priority_sample
from .assignment import by_value
from .offsets import Offset

_TINY = 1e-150


@dataclass(frozen=True)
class Boundaries:
    """A row is drawn with a chance inverse to its margin, in a unit of its own boundary.

    Margins may differ by many orders from one boundary to the next, so the unit is their median
    there. A boundary through a sparse region must move farther to pass as many rows, so half of the
    sample goes by how far the latest changes of the offsets have moved each.
    """

    family: Offset
    centres: Array
    pairs: Array  # the boundaries that the guide has rows at, in order
    medians: Array  # of the margins at each
    by_cluster: Array  # (k,) medians, for the other boundaries
    changes: list[Array]  # each (k,), scaled so that they move a row's boundary by a median or so

    @staticmethod
    def of(family: Offset, centres: Array, guide: Block, changes: list[Array]) -> Boundaries:
        k, (choices, margins) = len(centres), family.margins(guide, centres)
        pairs, which = np.unique(_pairs(choices, k), return_inverse=True)
        by_cluster = _medians(margins, choices[0], k)
        least = np.minimum(*(by_cluster[side] for side in np.divmod(pairs, k)))
        medians = np.maximum(_medians(margins, which, len(pairs)), least)
        usual = np.mean(_moves(choices, changes) / medians[which]) or 1.0
        return Boundaries(family, centres, pairs, medians, by_cluster, [x / usual for x in changes])

    def sample(self, rows: Rows, size: int, seed: Any) -> Block:
        return by_value(priority_sample(rows, _scores, (self, seed), capacity(rows, size), seed))


def _scores(block: Block, shared: tuple[Boundaries, Any]) -> Array:
    known, seed = shared
    choices, margins = known.family.margins(block, known.centres)
    pairs = _pairs(choices, len(known.centres))
    at = np.minimum(np.searchsorted(known.pairs, pairs), len(known.pairs) - 1)
    units = np.where(known.pairs[at] == pairs, known.medians[at], known.by_cluster[choices[0]])
    shares = margins / (units + _moves(choices, known.changes))
    return block.uniform(seed) * np.clip(shares, 1e-100, 1e100) / block.weights


def _moves(choices: Array, changes: list[Array]) -> Array:
    return np.sum([np.abs(change[choices[0]] - change[choices[1]]) for change in changes], axis=0)


def _pairs(choices: Array, k: int) -> Array:
    """A number for each row's boundary, the same from both sides."""
    return np.minimum(*choices).astype(np.int64) * k + np.maximum(*choices)


def _medians(values: Array, groups: Array, count: int) -> Array:
    """The upper median of each group, or of all for an empty one. None is zero."""
    ordered, sizes = values[np.lexsort((values, groups))], np.bincount(groups, minlength=count)
    middles = np.minimum(np.cumsum(sizes) - (sizes + 1) // 2, len(values) - 1)
    return np.maximum(np.where(sizes > 0, ordered[middles], np.median(values)), _TINY)
