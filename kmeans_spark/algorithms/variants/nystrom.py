"""Kernels, and the Nystrom map that turns kernel k-means into plain k-means."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...distances.passes import unit_rows
from ...rows import Array, Matrix, is_sparse, slices

KERNELS = ("rbf", "polynomial")
_TILE_CELLS = 1 << 16  # stays in the cache between the two products
_FLOOR = -80.0  # smaller exponents add nothing, and underflow is slow


@dataclass(frozen=True)
class Kernel:
    """exp(-|x - y|^2 / (2 bandwidth^2)), or (x.y / bandwidth^2 + coef0)^degree."""

    name: str
    bandwidth: float
    degree: int = 3
    coef0: float = 1.0

    def diagonal(self, rows: Matrix) -> Array:
        """The kernel of each row with itself."""
        if self.name == "rbf":
            return np.ones(rows.shape[0])
        return (_squares(rows) / self.bandwidth**2 + self.coef0) ** self.degree

    def matrix(self, landmarks: Array) -> Array:
        return Nystrom(self, landmarks, np.eye(len(landmarks)))(landmarks)


@dataclass(frozen=True)
class Nystrom:
    """A row's kernel with each landmark, times a projection (Williams and Seeger 2001)."""

    kernel: Kernel
    landmarks: Array
    projection: Array  # (landmarks, rank)
    normalised: bool = False  # whether points are scaled to unit length

    def __call__(self, rows: Matrix) -> Array:
        kernel, rbf = self.kernel, self.kernel.name == "rbf"
        scale, landmarks, origin = kernel.bandwidth**-2, self.landmarks, None
        if rbf and not is_sparse(rows):
            origin = np.median(landmarks[:: len(landmarks) // 16 + 1], axis=0)
            landmarks = landmarks - origin
        factors = np.ascontiguousarray(scale * landmarks.T)
        offsets = -0.5 * scale * _squares(landmarks) if rbf else kernel.coef0
        points = np.empty((rows.shape[0], self.projection.shape[1]))
        for some in slices(len(points), max(64, _TILE_CELLS // len(landmarks))):
            part = rows[some]
            part = part if origin is None else part - origin
            table = part @ factors
            table += offsets
            if rbf:
                # A row's scale cancels when it is normalised, so even a far row keeps a direction.
                own = table.max(axis=1) if self.normalised else 0.5 * scale * _squares(part)
                table -= own[:, None]
                np.exp(np.clip(table, _FLOOR, 0, out=table), out=table)
            else:
                table = _power(table, kernel.degree)
            np.matmul(table, self.projection, out=points[some])
        return unit_rows(points, 2) if self.normalised else points

    def residuals(self, rows: Matrix, points: Array) -> Array:
        """The squared length of the part of each row's image that the landmarks do not span."""
        if self.normalised:
            return np.zeros(len(points))
        return np.maximum(self.kernel.diagonal(rows) - _squares(points), 0)


def embed(rows: Matrix, nystrom: Nystrom) -> Array:
    return nystrom(rows)


def _squares(rows: Matrix) -> Array:
    if is_sparse(rows):
        return (rows * rows).sum(axis=1)
    return np.einsum("ij,ij->i", rows, rows, dtype=np.float64)


def _power(table: Array, degree: int) -> Array:
    """By multiplying, which is many times faster than NumPy's general power."""
    result = table.copy()
    for _ in range(degree - 1):
        result *= table
    return result
