"""Very wide sparse rows without the columns that none of them uses.

Centres are dense, so every step takes time in proportion to the width. Hashed features and large
vocabularies leave most columns empty, and a centre is zero there under every distance.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..rows import Array, Matrix, RowInfo, is_sparse

_LEAST_WIDTH = 1 << 15  # Narrower centres stay in the cache.


@dataclass(frozen=True)
class UsedColumns:
    used: Array  # (width,) bool

    @staticmethod
    def of(info: RowInfo, centres: Array | None = None) -> UsedColumns | None:
        """Those of the rows and of any starting centres; None unless that halves the width."""
        if not info.sparse or info.width < _LEAST_WIDTH:
            return None
        used = (info.low != 0) | (info.high != 0)
        if centres is not None:
            used |= centres.any(axis=0)
        return UsedColumns(used) if 0 < 2 * used.sum() < info.width else None

    def narrowed(self, rows: Matrix) -> Matrix:
        if not is_sparse(rows):
            return np.ascontiguousarray(rows[:, self.used])
        return rows[:, np.flatnonzero(self.used)]

    def widened(self, centres: Array) -> Array:
        wide = np.zeros((len(centres), len(self.used)))
        wide[:, self.used] = centres
        return wide
