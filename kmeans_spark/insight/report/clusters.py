"""The sections that say what each cluster is: its size, its traits and its mix of categories."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from ...rows import Array
from ...text import percent
from .run import Run
from .tables import figure_of

_OUTCOMES = 4
_SLIGHT, _CLEAR, _STRONG = 0.15, 0.3, 0.7  # contrasts
_TRAITS = 5
_TERMS = 10
_CATEGORY_COLUMNS = 4
_CATEGORY_VALUES = 30
_LISTED_CLUSTERS = 2000


def sizes(run: Run) -> dict[str, Any]:
    counts, of = run.counts, run.found.outcomes
    outcomes = []
    if run.sample.predictor.options.get("weightCol") and (
        weights := run.summary.get("fit", {}).get("clusterWeights")
    ):
        title = f"share of all {run.sample.predictor.options['weightCol']}"
        outcomes.append((title, {c: percent(weights[c] / sum(weights)) for c in run.detailed}))
    for at, each in list(enumerate(of.variables))[:_OUTCOMES]:
        if each.kind == "flag" or not np.isfinite(of.share_of_total[:, at]).all():
            cells = {c: figure_of(of, at, c, "mean") for c in run.detailed}
            outcomes.append(
                (f"{each.label} rate" if each.kind == "flag" else f"mean {each.label}", cells)
            )
        else:
            cells = {c: percent(of.share_of_total[c, at]) for c in run.detailed}
            outcomes.append((f"share of all {each.label}", cells))
    return {
        "outcomes": outcomes,
        "bars": [(c, counts.sizes[c], counts.shares[c]) for c in run.detailed],
        "largest": max(1, *counts.sizes),
        "smallest": min(counts.sizes),
        "median": int(np.median(counts.sizes)),
        "others": len(counts.sizes) - len(run.detailed),
    }


def portraits(run: Run) -> dict[str, Any]:
    mixes, weights = _mixes(run), _term_weights(run)

    def portrait(cluster: int, traits: int, terms: int) -> dict[str, Any]:
        return {
            "cluster": cluster,
            "size": run.counts.sizes[cluster],
            "share": run.counts.shares[cluster],
            "traits": _traits(run, cluster, traits),
            "rule": run.found.rules.get(cluster),
            "terms": _top_terms(run, weights[cluster], terms) if weights is not None else [],
            "mixes": mixes.get(cluster, []),
        }

    rest = run.found.by_size[len(run.detailed) : _LISTED_CLUSTERS]
    return {
        "cards": [portrait(cluster, _TRAITS, _TERMS) for cluster in run.detailed],
        "rest": [portrait(cluster, 2, 5) for cluster in rest],
        "unlisted": max(0, len(run.found.by_size) - _LISTED_CLUSTERS),
        "estimated": not run.sample.complete,
    }


def _traits(run: Run, cluster: int, limit: int) -> list[dict[str, Any]]:
    profile = run.found.features
    gaps, traits = profile.contrast[cluster], []
    for at in np.argsort(-np.abs(gaps), kind="stable")[: 3 * limit]:
        value, overall = figure_of(profile, at, cluster), figure_of(profile, at, -1)
        if abs(gaps[at]) < _SLIGHT or value == overall:
            continue
        each, size, up = profile.variables[at], abs(gaps[at]), bool(gaps[at] > 0)
        degree = "much " if size >= _STRONG else "a little " if size < _CLEAR else ""
        pair = ("earlier", "later") if each.kind == "date" else ("lower", "higher")
        trait = {"name": each.label, "value": value, "overall": overall, "up": up}
        traits.append(trait | {"verdict": degree + pair[up]})
    return traits[:limit]


def _term_weights(run: Run) -> Array | None:
    """How much more of each term a cluster has than the whole, for documents and their like."""
    if run.centers is None or not (run.directions or _has_sparse_rows(run)):
        return None
    if len(run.centers) == 1:
        return run.centers
    return run.centers - np.array(run.counts.shares) @ run.centers


def _has_sparse_rows(run: Run) -> bool:
    vector, rows = run.features.vector, run.sample.rows
    return bool(vector) and any(hasattr(row[str(vector)], "indices") for row in rows[:100])


def _top_terms(run: Run, weights: Array, limit: int) -> list[str]:
    return [
        run.coordinates[at] for at in np.argsort(-weights, kind="stable")[:limit] if weights[at] > 0
    ]


def _mixes(run: Run) -> dict[int, list[tuple[str, list[tuple[str, float]]]]]:
    """For each detailed cluster and each category column, the commonest values' shares."""
    rows, features = run.sample.rows, run.features
    taken = {*features.columns, *run.identifiers, *run.sample.outcomes}
    columns = list(features.categorical)
    for name in run.columns:
        if name not in taken and all(isinstance(row[name], str | bool | None) for row in rows):
            values = {row[name] for row in rows} - {None}
            if 2 <= len(values) <= min(_CATEGORY_VALUES, len(rows) / 2):
                columns.append(name)
    mixes: dict[int, list[tuple[str, list[tuple[str, float]]]]] = {}
    for cluster in run.detailed:
        members = [rows[at] for at in np.flatnonzero(run.sample.clusters == cluster)]
        for name in columns[: max(_CATEGORY_COLUMNS, len(features.categorical))] if members else ():
            tally = Counter("(empty)" if row[name] is None else str(row[name]) for row in members)
            shares = [(value, size / len(members)) for value, size in tally.most_common(3)]
            mixes.setdefault(cluster, []).append((name, shares))
    return mixes
