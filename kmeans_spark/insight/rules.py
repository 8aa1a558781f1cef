"""A few conditions for each cluster, in the input's units, that pick out about the same rows.

Conditions are added greedily by the F1 score of their conjunction. After each, the earlier ones
are chosen again given the rest, since a cut that is best alone is too tight beside another.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..model.dates import as_date
from ..rows import Array
from .table import Table, Variable, contrasts
from .wording import roundest

MAX_CONDITIONS = 4
_CANDIDATES = 16  # the variables tried for a cluster: half by contrast, half by their best cut
_GAIN = 0.015  # in F1, that one more condition must bring
_ROUNDING = 0.003  # in F1, that a rounder number may cost


class Cut(NamedTuple):
    at: int  # the variable
    above: bool  # > value, or else <= value; a missing value is neither
    value: float


@dataclass(frozen=True)
class Rule:
    phrases: list[str]
    conditions: list[tuple[str, str, float | str]]  # column, one of > <= < >= == !=, and a value
    precision: float  # of the rows that meet it, the share in the cluster
    recall: float  # of the cluster's rows, the share that meet it

    @property
    def text(self) -> str:
        return " and ".join(self.phrases) or "any row"

    @property
    def agreement(self) -> float:
        """The F1 score."""
        both = self.precision + self.recall
        return 2 * self.precision * self.recall / both if both else 0.0


def find(
    table: Table, clusters: Array, weights: Array, k: int, wanted: list[int]
) -> dict[int, Rule]:
    """By cluster, for those of the `wanted` that have rows."""
    variables, values = table.variables()
    if not variables:
        return {}
    gaps, columns = np.abs(contrasts(values, clusters, weights, k)), values.T.copy()
    dated = [each.kind == "date" for each in variables]
    columns[dated] = np.floor(columns[dated])  # A rule names a day, so it cuts between days.
    orders, rules = np.argsort(columns, axis=1), {}
    for cluster in wanted:
        if (inside := clusters == cluster).any():
            search = _Search(columns, orders, weights, inside)
            by_contrast = np.argsort(-gaps[cluster], kind="stable")
            cuts = search.run(search.promising(by_contrast))
            rules[cluster] = _rule(variables, cuts, *search.quality(cuts))
    return rules


@dataclass
class _Search:
    columns: Array  # (variables, rows)
    orders: Array  # that sort each, with NaN last
    weights: Array
    inside: Array

    def meets(self, cuts: list[Cut]) -> Array:
        met = np.ones(len(self.weights), bool)
        for at, above, value in cuts:
            met &= self.columns[at] > value if above else self.columns[at] <= value
        return met

    def quality(self, cuts: list[Cut]) -> tuple[float, float]:
        met = self.weights * self.meets(cuts)
        hits = met[self.inside].sum()
        return float(hits / (met.sum() or 1)), float(hits / self.weights[self.inside].sum())

    def score(self, cuts: list[Cut]) -> float:
        return Rule([], [], *self.quality(cuts)).agreement

    def promising(self, by_contrast: Array) -> list[int]:
        first, rest = by_contrast[: _CANDIDATES // 2], by_contrast[_CANDIDATES // 2 :][:100]
        if len(rest) > _CANDIDATES // 2:
            met = self.meets([])
            rest = rest[np.argsort([-self.scan(at, met)[0].max(initial=0) for at in rest])]
        return [*first.tolist(), *rest[: _CANDIDATES // 2].tolist()]

    def scan(self, at: int, met: Array) -> tuple[Array, Array, Array]:
        """F1 (2, cuts) below and above each cut of the rows `met`, and the values on its sides."""
        order = self.orders[at][met[self.orders[at]]]
        values = self.columns[at][order]
        order = order[: np.searchsorted(values, np.nan)]
        places = np.flatnonzero(values[1:] > values[:-1])
        if not len(places):
            return np.zeros((2, 0)), places, places
        weights = self.weights[order]
        rows, hits = np.cumsum(weights), np.cumsum(weights * self.inside[order])
        size = self.weights @ self.inside
        below = hits[places] / (rows[places] + size)
        above = (hits[-1] - hits[places]) / (rows[-1] - rows[places] + size)
        return 2 * np.array([below, above]), values[places], values[places + 1]

    def best(self, cuts: list[Cut], candidates: list[int]) -> Cut | None:
        """The best cut to add, at the roundest value that is about as good."""
        met = self.meets(cuts)
        scans = {at: found for at in candidates if (found := self.scan(at, met))[0].size}
        if not scans:
            return None
        at = max(scans, key=lambda at: scans[at][0].max())
        scores, lows, highs = scans[at]
        above, place = np.unravel_index(scores.argmax(), scores.shape)
        worse = np.flatnonzero(scores[above] < scores.max() - _ROUNDING)
        first = worse[worse < place].max(initial=-1) + 1
        last = worse[worse > place].min(initial=len(lows)) - 1
        return Cut(at, bool(above), roundest(float(lows[first]), float(highs[last])))

    def run(self, candidates: list[int]) -> list[Cut]:
        cuts: list[Cut] = []
        while len(cuts) < MAX_CONDITIONS and (cut := self.best(cuts, candidates)):
            tried = [*cuts, cut]
            for place in [*range(len(tried))] * 2 if cuts else ():
                others = tried[:place] + tried[place + 1 :]
                again = self.best(others, [tried[place].at])
                if again and self.score([*others, again]) > self.score(tried):
                    tried[place] = again
            if self.score(tried) < self.score(cuts) + _GAIN:
                break
            cuts = tried
        for cut in reversed(cuts):  # A later condition may have made an earlier one idle.
            others = [each for each in cuts if each is not cut]
            cuts = others if self.score(others) > self.score(cuts) - _ROUNDING else cuts
        return cuts


def _rule(variables: list[Variable], cuts: list[Cut], precision: float, recall: float) -> Rule:
    conditions: list[tuple[str, str, float | str]] = []
    words = []
    # A column's two bounds stand together, the lower first.
    columns = [cut.at for cut in cuts]
    for at, above, value in sorted(cuts, key=lambda cut: (columns.index(cut.at), not cut.above)):
        column, kind, level = variables[at]
        if level is not None:
            conditions.append((column, "==" if above else "!=", level))
            words.append(f"{column} is {'' if above else 'not '}{level}")
        elif kind == "flag":
            conditions.append((column, "==", int(above)))
            words.append(f"{column} is {int(above)}")
        elif kind == "date":
            day = as_date(value + 1)
            conditions.append((column, ">=" if above else "<", day))
            words.append(f"{column} {'from' if above else 'before'} {day}")
        else:
            conditions.append((column, ">" if above else "<=", value))
            sign = ">" if above else "\N{LESS-THAN OR EQUAL TO}"
            commas = "" if 1800 < value < 2100 and value % 100 else ","  # A year has none.
            words.append(f"{column} {sign} {value:{commas}.15g}")
    return Rule(words, conditions, precision, recall)
