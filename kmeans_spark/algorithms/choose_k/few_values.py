"""Columns of two or three values, such as a category's flags, in which every step is a gap."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...rows import Array, Block, is_sparse, steady

_RARE = 0.05  # of the weight


@dataclass(frozen=True)
class FewValues:
    columns: Array  # a mask
    rare_rows: Array  # a mask of those with a rare value in one of the columns
    others: bool  # whether any other column varies

    @staticmethod
    def of(block: Block) -> FewValues | None:
        if is_sparse(block.rows):
            return None
        rows, shares = block.rows, block.weights / block.weights.sum()
        low, high = rows.min(axis=0), rows.max(axis=0)
        between = (rows > low) & (rows < high)
        middle = rows[between.argmax(axis=0), np.arange(len(low))]
        few = (high > low) & ~(between & (rows != middle)).any(axis=0)
        rare = np.zeros(len(block), bool)
        for j in np.flatnonzero(few):
            which = np.unique(rows[:, j], return_inverse=True)[1]
            rare |= (steady(np.bincount(which, shares)) < _RARE)[which]
        return FewValues(few, rare, bool((~few & (high > low)).any())) if few.any() else None

    def blanked(self, block: Block) -> Block:
        return replace(block, rows=np.where(self.columns, 0, block.rows))
