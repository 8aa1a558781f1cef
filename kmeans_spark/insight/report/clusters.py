"""The sections that say what each cluster is: its size, its traits and its mix of categories."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from scipy import sparse

from ...text import figure, percent
from ..drift import changes
from .run import Floats, Run

_TRAITS = 5
_TERMS = 10
_CATEGORY_COLUMNS = 4
_CATEGORY_VALUES = 30
_LISTED_CLUSTERS = 2000


def sizes(run: Run) -> dict[str, Any]:
    counts = run.counts
    return {
        "bars": [(c, counts.sizes[c], counts.shares[c]) for c in run.detailed],
        "largest": max(1, *counts.sizes),
        "smallest": min(counts.sizes),
        "median": int(np.median(counts.sizes)),
        "others": len(counts.sizes) - len(run.detailed),
    }


def portraits(run: Run) -> dict[str, Any]:
    profile, mixes = _profile(run), _mixes(run)
    weights = _term_weights(run)

    def portrait(cluster: int, traits: int, terms: int) -> dict[str, Any]:
        return {
            "cluster": cluster,
            "size": run.counts.sizes[cluster],
            "share": run.counts.shares[cluster],
            "traits": _traits(run, profile, cluster, traits) if profile else [],
            "terms": _top_terms(run, weights[cluster], terms) if weights is not None else [],
            "mixes": mixes.get(cluster, []),
        }

    rest = run.by_size[len(run.detailed) : _LISTED_CLUSTERS]
    return {
        "cards": [portrait(cluster, _TRAITS, _TERMS) for cluster in run.detailed],
        "rest": [portrait(cluster, 2, 5) for cluster in rest],
        "unlisted": max(0, len(run.by_size) - _LISTED_CLUSTERS),
        "estimated": not run.sample.complete and (bool(mixes) or run.centers is None),
    }


def _profile(run: Run) -> tuple[Floats, Floats, Floats] | None:
    """Each cluster's values, and the mean and spread of all rows, in the input's units."""
    values = run.sample.values
    if sparse.issparse(values):
        return None
    if not (run.directions or run.centers is None or run.means is None or run.stds is None):
        return run.centers, run.means, run.stds
    if values is None:
        return None
    values = np.ma.masked_invalid(values)
    overall = values.mean(axis=0).filled(0)
    values = np.where(values.mask, overall, values.data)
    members = np.bincount(run.sample.clusters, minlength=len(run.counts.sizes))
    sums = np.zeros((len(members), values.shape[1]))
    np.add.at(sums, run.sample.clusters, values)
    centers = np.where(members[:, None] > 0, sums / np.maximum(members, 1)[:, None], overall)
    return centers, np.array(run.counts.shares) @ centers, values.std(axis=0)


def _traits(
    run: Run, profile: tuple[Floats, Floats, Floats], cluster: int, limit: int
) -> list[dict[str, Any]]:
    centers, means, stds = profile
    gaps = np.divide(centers[cluster] - means, stds, out=np.zeros(len(means)), where=stds > 0)
    numeric = set(run.features.numeric)
    traits: list[dict[str, Any]] = []
    for at in np.argsort(-np.abs(gaps), kind="stable")[:limit]:
        if abs(gaps[at]) < 0.2 and (traits or not gaps[at]):
            break
        name = run.names[at] if at < len(run.names) else f"position {at}"
        write = percent if run.features.categorical and name not in numeric else figure
        degree = "much " if abs(gaps[at]) >= 1 else "a little " if abs(gaps[at]) < 0.4 else ""
        traits.append(
            {
                "name": name,
                "value": write(centers[cluster, at]),
                "overall": write(means[at]),
                "verdict": degree + ("higher" if gaps[at] > 0 else "lower"),
                "up": gaps[at] > 0,
            }
        )
    return traits


def _term_weights(run: Run) -> Floats | None:
    """How much more of each term a cluster has than the whole, for documents and their like."""
    if run.centers is None or not (run.directions or sparse.issparse(run.sample.values)):
        return None
    if len(run.centers) == 1:
        return run.centers
    return run.centers - np.array(run.counts.shares) @ run.centers


def _top_terms(run: Run, weights: Floats, limit: int) -> list[str]:
    return [run.names[at] for at in np.argsort(-weights, kind="stable")[:limit] if weights[at] > 0]


def _mixes(run: Run) -> dict[int, list[tuple[str, list[tuple[str, float]]]]]:
    """For each detailed cluster and each category column, the commonest values' shares."""
    rows, features = run.sample.rows, run.features
    taken = {*features.columns, *run.identifiers}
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


def change(run: Run) -> dict[str, Any] | None:
    """How each cluster differs from the one with its number in the warm start's model."""
    if run.earlier is None:
        return None
    before, shares = run.earlier.centers, run.earlier.shares or []
    successors = run.summary["warm_start"]["id_map"] or {}
    was = {new: old for old, new in successors.items()}
    lines = []
    for cluster in run.by_size[:_LISTED_CLUSTERS]:
        old = was.get(cluster)
        line = {"cluster": cluster, "old": old, "now": run.counts.shares[cluster], "moved": ""}
        line["before"] = shares[old] if old is not None and old < len(shares) else None
        if old is not None and before is not None and run.centers is not None:
            line["moved"] = _largest_move(run, before[old], run.centers[cluster])
        lines.append(line)
    gone = [old for old, new in successors.items() if new is None]
    moves = changes(run.summary["warm_start"]["moves"] or [])[: len(run.detailed)]
    shown = {"lines": lines[: len(run.detailed)], "rest": lines[len(run.detailed) :]}
    return shown | {"gone": gone, "moves": moves}


def _largest_move(run: Run, before: Floats, now: Floats) -> str:
    if before.shape != now.shape:
        return ""
    spread = np.ones(len(now)) if run.stds is None else np.where(run.stds > 0, run.stds, np.inf)
    at = int(np.argmax(np.abs(now - before) / spread))
    if figure(before[at]) == figure(now[at]):
        return "unchanged"
    return f"{run.names[at]} went from {figure(before[at])} to {figure(now[at])}"
