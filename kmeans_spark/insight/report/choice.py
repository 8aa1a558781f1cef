"""Why this many clusters: the table and the plots of the values of k that were tried."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...text import figure
from .charts import stretch
from .run import Run

_COLUMNS = {
    "k": "k",
    "cost": "cost",
    "r2": "R-squared",
    "groups": "groups",
    "bic": "BIC",
    "silhouette": "silhouette",
    "calinskiHarabasz": "Calinski-Harabasz",
    "daviesBouldin": "Davies-Bouldin",
    "ccc": "CCC",
    "smallest": "smallest",
}
_PLOTS = {
    "groups": ("Separate groups", "stops rising once clusters only cut through groups"),
    "cost": ("Cost", "always falls; look for where it levels off"),
    "bic": ("BIC", "lower is better"),
    "silhouette": ("Silhouette", "higher is better"),
}
_LEFT, _RIGHT, _TOP, _BOTTOM = 96, 428, 14, 136  # of the points, in a picture 440 by 170


def cells(choice: dict[str, Any]) -> tuple[list[str], dict[int, list[str]]]:
    """The table's header, and its rows by k, as text."""
    lines = {trial["k"]: [figure(trial[key]) for key in _COLUMNS] for trial in choice["table"]}
    return list(_COLUMNS.values()), lines


def section(run: Run) -> dict[str, Any] | None:
    choice = run.summary.get("choice")
    if not choice:
        return None
    split = choice.get("split")
    if split and choice["k"] != split["k"] == run.found.k:  # the model of the practical split
        choice = choice | {"k": split["k"], "reason": split["reason"]}
    names, lines = cells(choice)
    return {
        "choice": choice,
        "names": names,
        "lines": list(lines.items()),
        "plots": [plot for key in _PLOTS if (plot := _plot(choice, key))],
    }


def _plot(choice: dict[str, Any], key: str) -> dict[str, Any] | None:
    ks = np.array([trial["k"] for trial in choice["table"]])
    values = np.array([trial[key] for trial in choice["table"]], dtype=float)
    known = np.isfinite(values)
    if known.sum() < 2:
        return None
    x = dict(zip(ks.tolist(), stretch(ks.astype(float), _LEFT, _RIGHT).round(1), strict=True))
    y = stretch(values[known], _BOTTOM, _TOP).round(1)
    ticks = [choice["k"]]
    for k in [ks[0], ks[-1], *ks]:
        if all(abs(x[k] - x[other]) >= 30 for other in ticks):
            ticks.append(k)
    levels = {y[at]: figure(values[known][at]) for at in (y.argmin(), y.argmax())}
    return {
        "title": _PLOTS[key][0],
        "hint": _PLOTS[key][1],
        "points": [(k, x[k], height) for k, height in zip(ks[known], y, strict=True)],
        "ticks": [(k, x[k]) for k in ticks],
        "levels": list(levels.items()),
        "chosen": x[choice["k"]],
    }
