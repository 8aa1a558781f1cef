"""The map from the input's units to the space in which distances are measured."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..algorithms.columns import UsedColumns
from ..kernels.sphere import in_degrees, on_sphere
from ..rows import Array, Matrix, dense, is_sparse

SCALINGS = ("none", "auto", "standard", "minmax", "whiten")


@dataclass(frozen=True)
class Scaling:
    """(tamed(row) - shift) / scale @ mix, and then only some columns. None leaves a part out.

    Where `knee` is positive, tamed(x) = asinh((x - pivot) / knee): nearly linear within a knee of
    the pivot, and logarithmic beyond. Where it is 0, tamed(x) = x.
    With `sphere`, a latitude and a longitude instead become a point in space.
    """

    shift: Array | None = None
    scale: Array | None = None
    mix: Array | None = None
    knee: Array | None = None
    pivot: Array | None = None  # given with `knee`, and 0 wherever that is
    sphere: bool | None = None
    columns: UsedColumns | None = None  # only while training

    @property
    def is_identity(self) -> bool:
        return all(part is None for part in vars(self).values())

    def apply(self, rows: Matrix) -> Matrix:
        if self.sphere:
            return on_sphere(dense(rows))
        if self.columns:
            return self.columns.narrowed(replace(self, columns=None).apply(rows))
        rows = self.tamed(rows)
        if self.shift is not None:
            rows = _by_column(np.subtract, dense(rows) if is_sparse(rows) else rows, self.shift)
        if self.scale is None:
            return rows
        if is_sparse(rows):
            scaled = rows.data / self.scale[rows.indices]
            return type(rows)((scaled, rows.indices, rows.indptr), rows.shape)
        rows = _by_column(np.divide, rows, self.scale)
        return rows if self.mix is None else rows @ self.mix

    def tamed(self, rows: Matrix) -> Matrix:
        if self.knee is None or self.pivot is None:
            return rows
        rows, bent = np.array(dense(rows)), np.flatnonzero(self.knee)
        rows[:, bent] = np.arcsinh((rows[:, bent] - self.pivot[bent]) / self.knee[bent])
        return rows

    def invert(self, centres: Array) -> Array:
        if self.sphere:
            return in_degrees(centres)
        if self.columns:
            centres = self.columns.widened(centres)
        if self.mix is not None:
            centres = np.linalg.solve(self.mix.T, centres.T).T
        if self.scale is not None:
            centres = centres * self.scale
        if self.shift is not None:
            centres = centres + self.shift
        if self.knee is not None and self.pivot is not None:
            centres, bent = centres.copy(), np.flatnonzero(self.knee)
            centres[:, bent] = np.sinh(centres[:, bent]) * self.knee[bent] + self.pivot[bent]
        return centres


def _by_column(operation: np.ufunc, rows: Array, values: Array) -> Array:
    """NumPy is slow on short rows, so several are taken as one."""
    together = math.gcd(len(rows), 64) if rows.flags.c_contiguous and rows.shape[1] < 64 else 1
    if together == 1 or not len(rows):
        return operation(rows, values)
    long = rows.reshape(len(rows) // together, -1)
    return operation(long, np.tile(values, together)).reshape(rows.shape)
