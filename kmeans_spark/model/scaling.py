"""The map from the input's units to the space in which distances are measured."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..algorithms.columns import UsedColumns
from ..distances import Distance
from ..errors import InputError
from ..rows import Array, Block, Matrix, Rows, dense, is_sparse, steady

SCALINGS = ("none", "standard", "minmax", "whiten")
WHITEN_WIDTH = 4096
_COLLINEAR = 1e-12  # a direction with this share of the largest variance is rounding noise


@dataclass(frozen=True)
class Scaling:
    """(tamed(row) - shift) / scale @ mix, and then only some columns. None leaves a part out.

    Where `knee` is positive, tamed(x) = asinh((x - pivot) / knee): nearly linear within a knee of
    the pivot, and logarithmic beyond. Where it is 0, tamed(x) = x.
    """

    shift: Array | None = None
    scale: Array | None = None
    mix: Array | None = None
    knee: Array | None = None
    pivot: Array | None = None  # given with `knee`, and 0 wherever that is
    columns: UsedColumns | None = None  # only while training

    @staticmethod
    def learn(rows: Rows, name: str, distance: Distance) -> Scaling:
        if name == "none":
            return Scaling()
        info = rows.info
        if name == "minmax":
            if not distance.centred and info.low.any():
                raise InputError(
                    'scaling="minmax" moves the origin unless every column starts at 0, and this '
                    'distance depends on the origin. Use "standard", which only divides here.'
                )
            # No other distance notices the shift, which would fill sparse rows in.
            shifted = distance.centred and not info.sparse
            spans = np.where(info.high > info.low, info.high - info.low, 1.0)
            return Scaling(info.low if shifted else None, spans)
        if name == "whiten":
            _check_whitening(rows, distance)
        scale = steady(
            np.sqrt(np.where((info.high > info.low) & (info.variance > 0), info.variance, 1.0))
        )
        if info.sparse or not distance.centred:
            return Scaling(None, scale)
        # As in `steady`: the mean, to about a millionth of the deviation.
        grid = np.ldexp(1.0, np.frexp(scale)[1] - 20)
        shift = np.round(info.mean / grid) * grid
        return Scaling(shift, scale, _whitener(rows, scale) if name == "whiten" else None)

    @property
    def is_identity(self) -> bool:
        return all(part is None for part in vars(self).values())

    def apply(self, rows: Matrix) -> Matrix:
        if self.columns:
            return self.columns.narrowed(replace(self, columns=None).apply(rows))
        rows = self.tamed(rows)
        if self.shift is not None:
            rows = (dense(rows) if is_sparse(rows) else rows) - self.shift
        if self.scale is None:
            return rows
        if is_sparse(rows):
            scaled = rows.data / self.scale[rows.indices]
            return type(rows)((scaled, rows.indices, rows.indptr), rows.shape)
        return rows / self.scale if self.mix is None else rows / self.scale @ self.mix

    def tamed(self, rows: Matrix) -> Matrix:
        if self.knee is None or self.pivot is None:
            return rows
        rows, bent = np.array(dense(rows)), np.flatnonzero(self.knee)
        rows[:, bent] = np.arcsinh((rows[:, bent] - self.pivot[bent]) / self.knee[bent])
        return rows

    def invert(self, centres: Array) -> Array:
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


def _check_whitening(rows: Rows, distance: Distance) -> None:
    if not distance.centred:
        problem = "centres the rows, and this distance depends on the origin"
    elif rows.info.sparse:
        problem = "centres the rows, which would fill sparse ones in"
    elif rows.info.width > WHITEN_WIDTH:
        problem = f"takes at most {WHITEN_WIDTH:,} columns, and there are {rows.info.width:,}"
    else:
        return
    raise InputError(f'scaling="whiten" {problem}. Use "standard".')


def _whitener(rows: Rows, scale: Array) -> Array:
    """The inverse square root of the correlations: the whitening that stays nearest the axes.

    Directions without variance are left as they are, like constant columns, so it has an inverse.
    """
    info = rows.info
    shared = (Scaling(info.mean, scale), info.weight)
    moments = rows.aggregate(_moments, shared, result_bytes=8 * info.width**2)
    covariance = moments[1:] - np.outer(moments[0], moments[0])
    constant = info.high == info.low
    covariance[constant], covariance[:, constant] = 0, 0
    variances, axes = np.linalg.eigh(covariance)
    real = variances > _COLLINEAR * max(variances[-1], 1)
    return axes / np.sqrt(np.where(real, variances, 1.0)) @ axes.T


def _moments(block: Block, shared: tuple[Scaling, float]) -> Array:
    """The block's share of the means, and below them of the mean products."""
    scaling, weight = shared
    moments = np.zeros((block.rows.shape[1] + 1, block.rows.shape[1]))
    for piece in block.pieces(4096):
        roots = np.sqrt(piece.weights / weight)
        rows = scaling.apply(piece.rows) * roots[:, None]
        moments[0] += roots @ rows
        moments[1:] += rows.T @ rows
    return moments
