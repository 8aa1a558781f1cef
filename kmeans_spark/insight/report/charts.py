"""The two pictures: the rows on a plane, and the cost by iteration."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from ...algorithms.pca import principal_scores
from ...text import figure, percent
from .run import Floats, Run

WIDTH, HEIGHT = 760, 400
_POINTS = 3000


def scatter(run: Run) -> dict[str, Any] | None:
    sample = run.sample
    if sample.values is None or len(sample.rows) < 2:
        return None
    # Undo the sample's favouring of small clusters, but let each show a few rows.
    sizes = np.array(run.counts.sizes)[sample.clusters]
    shown = np.flatnonzero(sample.draws < np.maximum(_POINTS / run.counts.placed, 3 / sizes))
    shown = shown[np.argsort(sample.draws[shown])][: 2 * _POINTS]
    if len(shown) < 2:
        return None
    values, clusters = sample.values[shown], sample.clusters[shown]
    if not sparse.issparse(values):
        masked = np.ma.masked_invalid(values)
        values = np.where(masked.mask, masked.mean(axis=0).filled(0), values)

    axes: list[dict[str, str] | None] = [None, None]
    kept = None
    if values.shape[1] <= 2:
        plane = values.toarray() if sparse.issparse(values) else values
        for at, column in enumerate(plane.T):
            name = run.names[at] if at < len(run.names) else ""
            axes[at] = {"name": name, "low": figure(column.min()), "high": figure(column.max())}
        if plane.shape[1] == 1:
            plane = np.column_stack([plane, np.random.default_rng(0).random(len(plane))])
    else:
        plane, kept = _principal_plane(_as_the_model_sees(values, run))
    x, y = stretch(plane[:, 0], 60, WIDTH - 20), stretch(plane[:, 1], HEIGHT - 45, 15)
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
        "dot_size": 7 if len(shown) < 1000 else 4,
        "x": axes[0],
        "y": axes[1],
        "kept": None if kept is None else percent(kept),
        "shown": len(shown),
    }


def _as_the_model_sees(values: Any, run: Run) -> Any:
    values = values / max(abs(values).max(), 1e-300)  # so that no square overflows
    if run.scaled and not sparse.issparse(values):
        spread = values.std(axis=0)
        values = values / np.where(spread > 0, spread, 1)
    if run.directions:
        lengths = np.sqrt((values * values).sum(axis=1))
        values = sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ values
    return values


def _principal_plane(values: Any) -> tuple[Floats, float]:
    """The first two principal components, and their share of the variance."""
    if not sparse.issparse(values):
        values = values - values.mean(axis=0)
    mean = np.asarray(values.mean(axis=0)).ravel()
    left, strengths, _ = np.linalg.svd(principal_scores(values, 10), full_matrices=False)
    total = (values * values).sum() - values.shape[0] * mean @ mean
    kept = min(1.0, (strengths[:2] ** 2).sum() / total) if total > 0 else 1.0
    return left[:, :2] * strengths[:2], kept


def stretch(values: Floats, start: float, stop: float) -> Floats:
    span = np.ptp(values)
    shares = (values - values.min()) / span if span > 0 else np.full(len(values), 0.5)
    return start + shares * (stop - start)


def convergence(run: Run) -> dict[str, Any]:
    history = run.summary["history"]
    costs = np.array([record.get("cost") for record in history], dtype=float)
    costs = costs[np.isfinite(costs)]
    if len(costs) < 2:
        return {"line": None}
    x = stretch(np.arange(len(costs), dtype=float), 90, WIDTH - 20)
    y = stretch(costs, 130, 15)
    return {
        "line": " ".join(f"{a:.0f},{b:.0f}" for a, b in zip(x, y, strict=True)),
        "high": f"{costs.max():.5g}",
        "low": f"{costs.min():.5g}",
        "rounds": len(costs),
    }
