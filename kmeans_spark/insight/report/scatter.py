"""Pictures of the rows: by the two columns that tell most, and by all columns at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...algorithms.pca import principal_scores
from ...rows import Array, Matrix, is_sparse
from ...text import percent
from ..table import quantiles
from ..wording import written
from . import positions
from .axis import TAIL, Axis
from .run import Run

LEFT, RIGHT, TOP, BOTTOM = 92, 520, 12, 352  # of the dots, in a picture 540 by 410
_POINTS = 2500


def pictures(run: Run) -> dict[str, Any] | None:
    sample, values = run.sample, run.sample.values
    if values is None or not values.shape[1] or len(sample.rows) < 2:
        return None
    # Undo the sample's favouring of small clusters, but let each show a few rows.
    sizes = np.array(run.counts.sizes)[sample.clusters]
    shown = np.flatnonzero(sample.draws < np.maximum(_POINTS / run.counts.placed, 3 / sizes))
    shown = shown[np.argsort(sample.draws[shown])][: 2 * _POINTS]
    if len(shown) < 2:
        return None
    values, clusters, found = values[shown], sample.clusters[shown], []
    if not is_sparse(values):
        values = np.where(np.isnan(values), np.nan_to_num(quantiles(values, [0.5])), values)
        if place := positions.columns_of(run, values):
            found.append(_by_position(run, place, values, clusters))
        if (run.features.numeric or values.shape[1] <= 2) and values.shape[1] > len(place or ()):
            found.append(_by_columns(run, values, clusters))
    if values.shape[1] > 2:
        found.append(_by_components(run, values, clusters))
    return {"pictures": found, "shown": len(shown), "legend": sorted(run.detailed[:12])}


def _by_position(run: Run, place: list[int], values: Array, clusters: Array) -> dict[str, Any]:
    north, east = values[:, place].T
    shares, axes = positions.laid_out(north, east, (RIGHT - LEFT) / (BOTTOM - TOP))
    for axis, at in zip(axes, place[::-1], strict=True):
        axis["name"] = run.coordinates[at]
    return _picture(run, shares, axes, clusters) | {"kept": None, "map": True}


def _by_columns(run: Run, values: Array, clusters: Array) -> dict[str, Any]:
    columns, axes = [], []
    for at in _most_telling(values, clusters):
        name = run.coordinates[at]
        kind = "date" if name in run.sample.dates else "number"
        axis = Axis.of(values[:, at], kind == "number")
        ticks = [(axis.shares(x), written(x, kind, axis.high - axis.low)) for x in axis.ticks()]
        axes.append({"name": name + " (log scale)" * bool(axis.knee), "ticks": ticks})
        columns.append(axis.shares(values[:, at]))
    if len(axes) == 1:
        axes.append({"name": "spread at random, to show the rows", "ticks": []})
        columns.append(np.random.default_rng(0).random(len(values)))
    return _picture(run, columns, axes, clusters) | {"kept": None}


def _most_telling(values: Array, clusters: Array) -> list[int]:
    """The column that the clusters explain best, and the best that does not just repeat it."""
    if values.shape[1] <= 2:
        return list(range(values.shape[1]))
    ordered = np.sort(values, axis=0)
    pairs = list(zip(ordered.T, values.T, strict=True))
    ranks = np.array([np.searchsorted(a, b) + np.searchsorted(a, b, "right") for a, b in pairs]).T
    ranks = ranks - ranks.mean(axis=0)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-9)
    groups = (ranks[clusters == each] for each in np.unique(clusters))
    explained = sum(len(rows) * rows.mean(axis=0) ** 2 for rows in groups)
    # A column of a few values would draw as stripes.
    explained *= np.minimum(
        1, (np.diff(ordered, axis=0) > 0).sum(axis=0) / min(100, len(values) / 3)
    )
    first = int(explained.argmax())
    explained *= 1 - (ranks[:, first] @ ranks) ** 2
    explained[first] = -1
    return [first, int(explained.argmax())]


def _by_components(run: Run, values: Matrix, clusters: Array) -> dict[str, Any]:
    points = _as_the_model_sees(run, values)
    plane, kept = principal_plane(points)
    columns, axes = [], []
    for scores in plane.T:
        loadings = points.T @ (scores - scores.mean())
        sign = 1 if loadings[np.abs(loadings).argmax()] >= 0 else -1
        words = []
        for at in np.argsort(-np.abs(loadings), kind="stable")[:2]:
            name, up = run.coordinates[at], bool(sign * loadings[at] > 0)
            pair = ("earlier", "later") if name in run.sample.dates else ("lower", "higher")
            if abs(loadings[at]) >= np.abs(loadings).max() / 2:
                words.append(f"{pair[up]} {name}")
        name = ", ".join(words if len("".join(words)) < 46 else words[:1])
        axes.append({"name": f"{name} \N{RIGHTWARDS ARROW}", "ticks": []})
        columns.append(Axis.of(sign * scores).shares(sign * scores))
    return _picture(run, columns, axes, clusters) | {"kept": percent(kept)}


def _as_the_model_sees(run: Run, values: Matrix) -> Matrix:
    if not is_sparse(values):
        flags = np.tile(run.space.mean[values.shape[1] :], (len(values), 1))
        values = run.space.scaling.apply(np.hstack([values, flags]))[:, : values.shape[1]]
    values = values / max(abs(values).max(), 1e-300)  # so that no square overflows
    if run.directions:
        values = run.sample.predictor.distance.prepare(values)
    if is_sparse(values):
        return values
    # One far row would otherwise have a component to itself.
    low, high = quantiles(values, [2 * TAIL, 1 - 2 * TAIL])
    return np.clip(values, low, high)


def principal_plane(values: Matrix) -> tuple[Array, float]:
    """The first two principal components, and their share of the variance."""
    if not is_sparse(values):
        values = values - values.mean(axis=0)
    mean = np.asarray(values.mean(axis=0)).ravel()
    left, strengths, _ = np.linalg.svd(principal_scores(values, 10), full_matrices=False)
    total = (values * values).sum() - values.shape[0] * mean @ mean
    kept = min(1.0, (strengths[:2] ** 2).sum() / total) if total > 0 else 1.0
    return left[:, :2] * strengths[:2], kept


def _picture(run: Run, shares: list[Array], axes: list[Any], clusters: Array) -> dict[str, Any]:
    x, y = LEFT + shares[0] * (RIGHT - LEFT), BOTTOM + shares[1] * (TOP - BOTTOM)
    for axis, start, stop in zip(axes, (LEFT, BOTTOM), (RIGHT, TOP), strict=True):
        axis["ticks"] = [(round(start + at * (stop - start)), text) for at, text in axis["ticks"]]
    groups = {int(cluster): np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)}
    return {
        "dots": [
            (cluster, "".join(f"M{x[at]:.0f} {y[at]:.0f}h0" for at in members))
            for cluster, members in groups.items()
        ],
        "labels": [
            (cluster, round(np.median(x[groups[cluster]])), round(np.median(y[groups[cluster]])))
            for cluster in run.detailed
            if cluster in groups
        ],
        "dot_size": 6 if len(clusters) < 1000 else 4,
        "x": axes[0],
        "y": axes[1],
    }
