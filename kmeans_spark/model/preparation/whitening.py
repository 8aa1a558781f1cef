"""`scaling="whiten"`: columns without correlations, for the Mahalanobis distance."""

from __future__ import annotations

import numpy as np

from ...distances import Distance
from ...errors import InputError
from ...rows import Array, Block, Rows
from ..scaling import Scaling

WHITEN_WIDTH = 4096
_COLLINEAR = 1e-12  # a direction with this share of the largest variance is rounding noise


def check_whitening(rows: Rows, distance: Distance) -> None:
    if not distance.centred:
        problem = "centres the rows, and this distance depends on the origin"
    elif rows.info.sparse:
        problem = "centres the rows, which would fill sparse ones in"
    elif rows.info.width > WHITEN_WIDTH:
        problem = f"takes at most {WHITEN_WIDTH:,} columns, and there are {rows.info.width:,}"
    else:
        return
    raise InputError(f'scaling="whiten" {problem}. Use "standard".')


def whitener(rows: Rows, scale: Array, numbers: int) -> Array:
    """The inverse square root of the correlations: the whitening that stays nearest the axes.

    Directions without variance are left as they are, like constant columns, so it has an inverse.
    So are the categories' flags, which follow the first `numbers` columns.
    """
    info = rows.info
    shared = (Scaling(info.mean, scale), info.weight)
    moments = rows.aggregate(_moments, shared, result_bytes=8 * info.width**2)
    covariance = moments[1:] - np.outer(moments[0], moments[0])
    constant = (info.high == info.low) | (np.arange(info.width) >= numbers)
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
