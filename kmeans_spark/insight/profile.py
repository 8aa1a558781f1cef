"""Clusters by columns. Every figure is of all the rows that have the cluster, trimmed or not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..rows import Array
from .digest import Digest
from .sample import Sample
from .table import Table, Variable, contrasts, quantiles

RANGE = (0.1, 0.9)  # the quantiles `low` and `high`


@dataclass(frozen=True)
class Profile:
    """The arrays are (k + 1, variables): a line for each cluster, and a last for all of them."""

    variables: list[Variable]
    median: Array
    low: Array
    high: Array
    mean: Array
    total: Array
    share_of_total: Array  # NaN for dates, and where some cluster's total is negative
    contrast: Array  # (k, variables), as `contrasts` gives it

    @staticmethod
    def of(table: Table, sample: Sample, counts: Digest) -> Profile:
        """Means and totals are exact for the columns that `counts` has added up."""
        (variables, values), k = table.variables(), len(counts.sizes)
        groups = [values[sample.clusters == cluster] for cluster in range(k)]
        everyone = values[sample.draws < sample.base_rate]
        spread = np.array([quantiles(rows, (0.5, *RANGE)) for rows in (*groups, everyone)])
        scale = (np.array(counts.sizes) / np.maximum(1, [len(rows) for rows in groups]))[:, None]
        present = scale * np.array([(~np.isnan(rows)).sum(axis=0) for rows in groups])
        total = scale * np.array([np.nansum(rows, axis=0) for rows in groups])
        for at, each in enumerate(variables):
            if each.level is None and each.column in counts.totals:
                present[:, at], total[:, at] = counts.totals[each.column].T
        present, total = (np.vstack([part, part.sum(axis=0)]) for part in (present, total))
        adds_up = (total >= 0).all(axis=0) & np.array([v.kind != "date" for v in variables], bool)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean, share = total / present, np.where(adds_up, total / total[-1], np.nan)
        gaps = contrasts(values, sample.clusters, sample.weights, k)
        median, low, high = spread.transpose(1, 0, 2)
        return Profile(variables, median, low, high, mean, total, share, gaps)

    def figures(self, outcomes: bool) -> dict[tuple[str, str], Array]:
        """By a variable's label and the figure's name: its value in each cluster."""
        found: dict[tuple[str, str], Array] = {}
        for at, each in enumerate(self.variables):
            keys = ["mean"] if each.level is not None else ["median", "low", "high", "mean"]
            named = {key: key for key in keys} | ({"rate": "mean"} if each.kind == "flag" else {})
            if outcomes and each.kind != "date":
                named |= {"total": "total", "share_of_total": "share_of_total"}
            if each.level is not None:
                del named["mean"]
            found |= {(each.label, n): getattr(self, key)[:-1, at] for n, key in named.items()}
        return found


def as_frame(features: Profile, outcomes: Profile, counts: Digest, names: Sequence[str]) -> Any:
    """A pandas frame with a row a cluster, and columns by the input's column and the figure."""
    import pandas as pd

    figures: dict[tuple[str, str], Any] = features.figures(False) | outcomes.figures(True)
    dates = {v.column for v in (*features.variables, *outcomes.variables) if v.kind == "date"}
    for key in (key for key in figures if key[0] in dates):
        figures[key] = np.round(figures[key] * 86_400).astype("datetime64[s]")
    first = {("name", ""): names, ("rows", ""): counts.sizes, ("share", ""): counts.shares}
    return pd.DataFrame(first | figures).rename_axis("cluster")


def as_json(features: Profile, outcomes: Profile) -> dict[str, dict[str, list[float]]]:
    result: dict[str, dict[str, list[float]]] = {}
    for (label, name), values in (features.figures(False) | outcomes.figures(True)).items():
        result.setdefault(label, {})[name] = values.tolist()
    return result
