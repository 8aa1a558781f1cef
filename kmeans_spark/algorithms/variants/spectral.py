"""Kernel k-means and spectral clustering: from weighted landmarks to the map of all rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

from ...distances import Euclidean
from ...errors import InputError
from ...memory import MemoryRows
from ...rows import Array, Block, Rows
from ..lloyd import Stop, lloyd
from ..seeding.kmeans_pp import kmeans_plus_plus
from .cells import cells
from .nystrom import Kernel, Nystrom

_NOISE = 1e-12  # an eigenvalue below this share of the largest is rounding
_STRAY_SHARE = 0.01  # of an average cluster
_REACH = 3.0  # in bandwidths: farther landmarks hardly feel each other
_UNEVEN = 0.3  # the weight of unequal sizes against loose clusters, in choosing a bandwidth
_AS_GOOD = 0.003  # a difference in that score which does not count
_RATIO, _MOST_BANDWIDTHS = 1.4, 24  # of the geometric series of bandwidths that is tried
_TRIAL_LANDMARKS = 1000  # Each bandwidth that is tried takes time as the cube of their number.
_FARTHEST = 12.0  # in bandwidths: smaller affinities add nothing, and underflow is slow


def usual_bandwidth(name: str, landmarks: Array, weights: Array) -> float:
    """Half the median distance between rows; for a polynomial, their root mean square length."""
    if name != "rbf":
        return float(np.sqrt(np.average((landmarks**2).sum(axis=1), weights=weights))) or 1.0
    return _half_median_gap(pdist(landmarks), weights)


def _half_median_gap(gaps: Array, weights: Array) -> float:
    """Over the weighted pairs of different landmarks; 1 if there are none."""
    pairs = squareform(np.outer(weights, weights), checks=False)[gaps > 0]
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return 1.0
    order = np.argsort(gaps)
    below = np.cumsum(pairs[order])
    return float(gaps[order[np.searchsorted(below, below[-1] / 2)]]) / 2


def principal_map(kernel: Kernel, landmarks: Array, weights: Array, rank: int) -> Nystrom:
    """Onto the `rank` directions of feature space that hold most of the landmarks' weight.

    At full rank this is the projection onto their span, which loses nothing of a landmark.
    """
    # Weights only choose among directions, and very unequal ones would hide some in rounding.
    roots = np.sqrt(weights / weights.sum()) if rank < len(weights) else np.ones(len(weights))
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = kernel.matrix(landmarks)
    if not matrix.max() < 1e280:
        raise InputError("The kernel's values overflow: lower degree, or raise bandwidth.")
    values, vectors = _leading(matrix, roots, rank)
    kept = values > _NOISE * values[0]
    projection = roots[:, None] * vectors[:, kept] / np.sqrt(values[kept])
    return Nystrom(kernel, landmarks, projection if kept.any() else np.zeros((len(roots), 1)))


def spectral_map(
    landmarks: Array, weights: Array, k: int, bandwidth: float | None, seed: Any
) -> Nystrom:
    """Onto the k leading eigenvectors of the normalised kernel (Ng, Jordan and Weiss 2001).

    With no bandwidth, several are tried on the landmarks. As in that paper the tightest
    clusters win, but here less so if they are uneven, and the widest of near-equals is taken.
    """
    if bandwidth is None and len(landmarks) > (most := max(_TRIAL_LANDMARKS, 2 * k)):
        fewer = cells(MemoryRows.split(Block.of(landmarks, weights)), Euclidean(), most, seed)
        bandwidth = spectral_map(*fewer, k, None, seed).kernel.bandwidth
    gaps, weights = pdist(landmarks), weights / weights.sum()
    distances = squareform(gaps)
    if bandwidth is not None:
        return _spectrum(landmarks, distances, weights, k, bandwidth)[0]
    widest = _half_median_gap(gaps, weights)
    nearest = np.where(distances > 0, distances, np.inf).min(axis=1)
    narrowest = min(widest / 2, float(np.median(nearest)) / 2)
    count = min(_MOST_BANDWIDTHS, 1 + int(np.log(widest / narrowest) / np.log(_RATIO)))
    tried: list[tuple[float, Nystrom]] = []
    for width in np.geomspace(widest, narrowest, count):
        nystrom, disconnected = _spectrum(landmarks, distances, weights, k, float(width))
        if disconnected and tried:
            break
        tried.append((_looseness(nystrom(landmarks), weights, k, seed), nystrom))
    best = min(score for score, _ in tried)
    return next(nystrom for score, nystrom in tried if score <= best + _AS_GOOD)


def _spectrum(
    landmarks: Array, distances: Array, weights: Array, k: int, bandwidth: float
) -> tuple[Nystrom, bool]:
    """The map, and whether the graph falls into more than k parts, which makes it arbitrary."""
    # A stray row would be a part of its own. Out of the graph, it follows its nearest landmarks.
    parts = connected_components(distances < _REACH * bandwidth, directed=False)[1]
    kept = np.bincount(parts, weights)[parts] >= _STRAY_SHARE / k
    if kept.sum() > k and weights[kept].sum() > 0.95:
        landmarks, distances, weights = landmarks[kept], distances[kept][:, kept], weights[kept]
    matrix = np.exp(-0.5 * np.minimum(distances / bandwidth, _FARTHEST) ** 2)
    roots = np.sqrt(weights / (matrix @ weights))
    values, vectors = _leading(matrix, roots, k + 1)
    used = np.flatnonzero(values[:k] > _NOISE)
    projection = roots[:, None] * vectors[:, used] / values[used]
    nystrom = Nystrom(Kernel("rbf", bandwidth), landmarks, projection, normalised=True)
    return nystrom, len(values) > k and values[k] > 1 - 1e-9


def _leading(matrix: Array, roots: Array, count: int) -> tuple[Array, Array]:
    """The largest eigenvalues, falling, and their vectors, of the matrix scaled on both sides."""
    # LAPACK's drivers for a subset can lose vectors when many eigenvalues are equal.
    values, vectors = np.linalg.eigh(matrix * roots * roots[:, None])
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _looseness(points: Array, weights: Array, k: int, seed: Any) -> float:
    """The cost of k-means on the points, and a charge that is 0 if the clusters weigh the same."""
    pool, distance = MemoryRows.split(Block.of(points, weights)), Euclidean()
    starts = [kmeans_plus_plus(pool, distance, k, (seed, attempt)) for attempt in range(2)]
    run = min(lloyd(pool, distance, starts, Stop(max_iter=20, tol=1e-2)), key=lambda run: run.cost)
    shares = run.tally.weights
    return run.cost + _UNEVEN * (1 - float(np.exp(-shares @ np.log(shares))) / k)


def lost_cost(rows: Rows, points: Rows, nystrom: Nystrom) -> float:
    """What every clustering costs beyond its cost on the points: the weighted residuals."""
    if nystrom.normalised:
        return 0.0
    info = points.info
    kept = info.squares.sum() + info.weight * info.mean @ info.mean
    return max(0.0, float(rows.aggregate(_trace, nystrom.kernel) - kept))


def _trace(block: Block, kernel: Kernel) -> float:
    return float(block.weights @ kernel.diagonal(block.rows))
