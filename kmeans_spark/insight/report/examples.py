"""The sections that quote rows: typical ones, outlying ones and those left out."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...text import figure
from ..drift import tiny_clusters
from ..sample import DISTANCE, FARTHEST, PREDICTION, REASON, Record
from .run import Run

_COLUMNS = 12
_CHARACTERS = 60


def rows(run: Run) -> dict[str, Any]:
    sample = run.sample
    distances = np.array([row[DISTANCE] for row in sample.rows])
    typical = []
    for cluster in run.detailed:
        members = np.flatnonzero(sample.clusters == cluster)
        nearest = members[np.argsort(distances[members], kind="stable")]
        typical += [sample.rows[at] for at in nearest[: 2 if len(run.detailed) <= 8 else 1]]
    tiny = set(tiny_clusters(run.counts.sizes))
    alone = [row for row in sample.rows if row[PREDICTION] in tiny][:FARTHEST]
    return {
        "typical": _table(run, typical),
        "farthest": _table(run, sample.farthest),
        "alone": _table(run, alone),
    }


def left_out(run: Run) -> dict[str, Any]:
    return {
        "causes": run.counts.causes.most_common(15),
        "examples": _table(run, run.sample.left_out[:FARTHEST]),
        "columns": list(run.summary["columns_left_out"].items())[:60],
    }


def _table(run: Run, records: list[Record]) -> dict[str, Any]:
    features = run.features
    others = [name for name in run.columns if name not in {*features.columns}]
    names = [*run.identifiers[:1], *features.columns[: _COLUMNS - 3], *others]
    names = list(dict.fromkeys([*names, *features.columns]))[:_COLUMNS]
    return {
        "names": names,
        "more": len(run.columns) - len(names),
        "rows": [
            {
                "cluster": row[PREDICTION],
                "distance": figure(row[DISTANCE]),
                "reason": _shorten(row[REASON] or "", 3 * _CHARACTERS),
                "cells": [_cell(run, row[name], name == features.vector) for name in names],
            }
            for row in records
        ],
    }


def _cell(run: Run, value: Any, is_feature: bool) -> str:
    if is_feature and hasattr(value, "indices"):
        heaviest = value.indices[np.argsort(-np.abs(value.values), kind="stable")[:6]]
        value = ", ".join(run.names[at] for at in heaviest if at < len(run.names))
    elif isinstance(value, float):
        value = f"{value:.10g}"
    elif isinstance(value, list) or hasattr(value, "toArray"):
        first = [value[at] for at in range(min(len(value), _CHARACTERS))]
        value = ", ".join(figure(item) if isinstance(item, float) else str(item) for item in first)
    return "" if value is None else _shorten(str(value), _CHARACTERS)


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "\N{HORIZONTAL ELLIPSIS}"
