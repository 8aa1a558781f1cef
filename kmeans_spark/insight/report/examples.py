"""The sections that quote rows, and say what became of the input's rows and columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...text import figure, listing
from ..drift import tiny_clusters
from ..sample import DISTANCE, FARTHEST, PREDICTION, REASON, Record
from ..wording import rounded, written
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


def inputs(run: Run) -> dict[str, Any]:
    return {
        "causes": run.counts.causes.most_common(15),
        "examples": _table(run, run.sample.left_out[:FARTHEST]),
        "columns": _grouped(run.summary.get("columns_left_out", {})),
        "unscaled": run.space.scaling.is_identity,
        "scaling": run.sample.predictor.options["scaling"],
        "treatment": _grouped(run.space.treatment),
    }


def _grouped(words: Mapping[str, str]) -> list[tuple[str, str]]:
    """Lists of the columns of which the same is said, each with that."""
    alike: dict[str, list[str]] = {}
    for name, said in words.items():
        alike.setdefault(said, []).append(name)
    return [(listing(names, 40), said) for said, names in alike.items()][:60]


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
                "distance": rounded(row[DISTANCE]),
                "reason": _shorten(row[REASON] or "", 3 * _CHARACTERS),
                "cells": [_cell(run, name, row[name]) for name in names],
            }
            for row in records
        ],
    }


def _cell(run: Run, name: str, value: Any) -> str:
    if name in run.sample.dates:
        return written(value, "date")
    if name == run.features.vector and hasattr(value, "indices"):
        heaviest = value.indices[np.argsort(-np.abs(value.values), kind="stable")[:6]]
        value = ", ".join(run.coordinates[at] for at in heaviest if at < len(run.coordinates))
    elif isinstance(value, float):
        value = (
            ""
            if value != value
            else f"{round(value, 2):.15g}"
            if abs(value) >= 10
            else f"{value:.4g}"
        )
    elif isinstance(value, list | np.ndarray) or hasattr(value, "toArray"):
        first = [value[at] for at in range(min(len(value), _CHARACTERS))]
        value = ", ".join(figure(item) if isinstance(item, float) else str(item) for item in first)
    return "" if value is None else _shorten(str(value), _CHARACTERS)


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "\N{HORIZONTAL ELLIPSIS}"
