"""A set of centres that grows by rows, and each row's cost against it."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...distances.family import Family
from ...rows import Array, Block, Matrix, Rows, slices
from ..sampling import lowest, race

_SLOT = 1  # Slot 0 has the bounds of the run whose centres are being added to.
_DENSE_CELLS = 1 << 22  # added rows become dense centres this many values at a time


@dataclass(frozen=True)
class Seeds:
    """Blocks remember their costs, so each pass measures only what was added since the last."""

    family: Family
    first: Array
    added: tuple[Matrix, ...] = ()  # still rows, and so sparse if they were
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __len__(self) -> int:
        return len(self.first) + sum(rows.shape[0] for rows in self.added)

    def plus(self, rows: Matrix) -> Seeds:
        return replace(self, added=(*self.added, rows))

    def centres(self) -> Array:
        return np.concatenate([self.first, *map(self.family.as_centres, self.added)])

    def nearest(self, block: Block) -> tuple[Array, Array]:
        """Labels and costs, valid until the next call."""
        with block.state(_SLOT) as state:
            name, rounds, labels, costs = state.get(Seeds, (None, 0, None, None))
            if name != self.name or rounds > len(self.added):
                labels, costs = self.family.nearest(block, self.first, 0)
                rounds, labels = 0, labels.copy()
                state.clear()
            offset = len(replace(self, added=self.added[:rounds]))
            for rows in self.added[rounds:]:
                for part in slices(rows.shape[0], _DENSE_CELLS // self.first.shape[1]):
                    centres = self.family.as_centres(rows[part])
                    found, cost = self.family.nearest(block, centres)
                    better = np.flatnonzero(cost < costs)
                    labels[better], costs[better] = found[better] + offset, cost[better]
                    offset += len(centres)
            state[Seeds] = self.name, len(self.added), labels, costs
        return labels, costs

    def draw_far(self, rows: Rows, size: int, seed: Any) -> tuple[Block, Array]:
        """Rows drawn in proportion to weight times cost, and their costs, which are never 0."""
        picked = lowest(rows, _far_race, (self, seed), size)
        times = race(replace(picked.block, weights=picked.drawn_at), seed)
        return picked.block, times / picked.scores


def _far_race(block: Block, shared: tuple[Seeds, Any]) -> Array:
    seeds, seed = shared
    return race(block, seed) / np.maximum(seeds.nearest(block)[1], 0)
