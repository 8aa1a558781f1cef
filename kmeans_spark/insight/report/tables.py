"""The sections that set the clusters side by side: by column, and against the previous model."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...text import percent
from ..drift import changes
from ..profile import Profile
from ..wording import written
from .run import Run

_CLUSTERS, _LINES = 12, 40
_LISTED_CLUSTERS = 2000


def figure_of(profile: Profile, at: int, cluster: int, name: str = "median") -> str:
    """As text. A flag has only its rate. Cluster -1 is all of them."""
    kind = profile.variables[at].kind
    values = profile.mean if kind == "flag" else getattr(profile, name)
    return written(float(values[cluster, at]), kind, profile.high[-1, at] - profile.low[-1, at])


def profile(run: Run) -> dict[str, Any] | None:
    found, clusters = run.found, run.detailed[:_CLUSTERS]

    def lines(of: Profile, outcomes: bool) -> list[dict[str, Any]]:
        telling = np.argsort(-np.abs(of.contrast[clusters]).max(axis=0), kind="stable")
        return [
            {
                "name": of.variables[at].label,
                "cells": [cell(of, at, c, outcomes) for c in (*clusters, -1)],
            }
            for at in np.sort(telling[:_LINES])
        ]

    def cell(of: Profile, at: int, cluster: int, outcome: bool) -> dict[str, Any]:
        median, low, high, mean = (
            figure_of(of, at, cluster, name) for name in ("median", "low", "high", "mean")
        )
        notes = [] if low == high else [f"{low} to {high}"]
        if of.variables[at].kind == "number" and mean:
            notes.append(f"mean {mean}")
        if outcome and cluster >= 0 and np.isfinite(share := of.share_of_total[cluster, at]):
            notes.append(f"{percent(share)} of the total")
        gap = float(of.contrast[cluster, at]) if cluster >= 0 else 0.0
        tint = "238, 119, 51" if gap > 0 else "0, 119, 187"
        return {"value": median, "notes": notes, "tint": f"{tint}, {0.3 * gap**2:.2f}"}

    if not found.features.variables and not found.outcomes.variables:
        return None
    return {
        "clusters": clusters,
        "features": lines(found.features, False),
        "outcomes": lines(found.outcomes, True),
        "more": max(0, len(found.features.variables) - _LINES),
        "sampled": None if run.sample.complete else len(run.sample.rows),
    }


def change(run: Run) -> dict[str, Any] | None:
    """How each cluster differs from its forerunner in a warm start, and who moved where."""
    if not (start := run.summary.get("warm_start")) or not start["moves"]:
        return None
    earlier, successors, moves = run.earlier, start["id_map"], start["moves"]
    shares = (earlier.shares if earlier else None) or []
    was = {new: old for old, new in successors.items()}
    lines = []
    for cluster in run.found.by_size[:_LISTED_CLUSTERS]:
        old = was.get(cluster)
        line = {"cluster": cluster, "old": old, "now": run.counts.shares[cluster], "moved": ""}
        line["before"] = shares[old] if old is not None and old < len(shares) else None
        if old is not None and earlier and earlier.centers is not None and run.centers is not None:
            line["moved"] = _largest_move(run, earlier.centers[old], run.centers[cluster])
        lines.append(line)

    def old_name(old: int) -> str:
        new = successors.get(old)
        return (
            earlier.names[old]
            if earlier
            else f"cluster {old}"
            if new is None
            else run.found.names[new]
        )

    sizes = np.bincount([old for old, _, _ in moves], [rows for _, _, rows in moves])
    moved = changes(moves)
    return {
        "lines": lines[: len(run.detailed)],
        "rest": lines[len(run.detailed) :],
        "gone": [old for old, new in successors.items() if new is None],
        "stayed": 1 - sum(rows for _, _, rows in moved) / sizes.sum(),
        "moves": [(a, old_name(a), b, rows, rows / sizes[a]) for a, b, rows in moved[:_CLUSTERS]],
    }


def _largest_move(run: Run, before: Any, now: Any) -> str:
    if before.shape != now.shape:
        return ""
    spread = run.space.std
    at = int(np.argmax(np.abs(now - before) / np.where(spread > 0, spread, np.inf)))
    name, flag = run.coordinates[at], run.features.categorical and at >= len(run.features.numeric)
    kind = "flag" if flag else "date" if name in run.space.dates else "number"
    old, new = (written(float(each[at]), kind, spread[at]) for each in (before, now))
    return "unchanged" if old == new else f"{name} went from {old} to {new}"
