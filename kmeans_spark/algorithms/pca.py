"""Leading principal components by subspace iteration (Halko, Martinsson and Tropp 2011)."""

from __future__ import annotations

import numpy as np

from ..rows import Array, Matrix, is_sparse

_ITERATIONS = 8


def principal_scores(rows: Matrix, rank: int) -> Array:
    """(n, at most rank): the centred rows in an orthonormal basis of about their leading subspace.

    The basis is in no order: an SVD of the result gives single components. Sparse rows stay sparse.
    """
    mean = np.asarray(rows.mean(axis=0)).ravel()
    if not is_sparse(rows):  # Centring first keeps the precision of rows that are far from zero.
        rows, mean = rows - mean, np.zeros_like(mean)
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], rank), np.float32)
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(rows.T @ (rows @ basis - mean @ basis))[0]
    return rows @ basis - mean @ basis
