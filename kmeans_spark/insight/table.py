"""Some rows in the input's units, as numbers and category codes: what every figure is made from."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..model.categories import MISSING, UNSEEN
from ..model.features import Features
from ..rows import Array

_FLAGS = 60  # of one category column, that get figures of their own


class Category(NamedTuple):
    levels: Sequence[str]
    codes: Array  # as `categories.codes` gives them


class Variable(NamedTuple):
    """A numeric column, or the 0/1 flag for one value of a category column."""

    column: str
    kind: str  # "number", "date" or "flag", which a column of only 0 and 1 is too
    level: str | None = None

    @property
    def label(self) -> str:
        return self.column if self.level is None else f"{self.column}: {self.level}"


@dataclass(frozen=True)
class Table:
    names: list[str]
    values: Array  # (rows, names), with NaN where a value is missing
    categories: dict[str, Category] = field(default_factory=dict)
    dates: Collection[str] = ()

    @staticmethod
    def decoded(rows: Array, features: Features, names: list[str], dates: Collection[str]) -> Table:
        """From a model's coordinates, in which categories are one-hot encoded."""
        first = count = len(names) - sum(len(each) for each in features.levels)
        categories = {}
        for name, levels in zip(features.categorical, features.levels, strict=True):
            flags, first = rows[:, first : first + len(levels)], first + len(levels)
            top = flags.max(axis=1)
            codes = np.select([top == 1, top == 0], [flags.argmax(axis=1), UNSEEN], MISSING)
            categories[name] = Category(levels, codes)
        return Table(names[:count], rows[:, :count], categories, dates)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: Array) -> Table:
        kept = {name: Category(c.levels, c.codes[which]) for name, c in self.categories.items()}
        return replace(self, values=self.values[which], categories=kept)

    def variables(self) -> tuple[list[Variable], Array]:
        """The numbers, then flags for the commonest categories; and their (rows, variables)."""
        gaps = np.isnan(self.values)
        binary = (gaps | (self.values == 0) | (self.values == 1)).all(axis=0) & ~gaps.all(axis=0)
        found = [
            Variable(name, "date" if name in self.dates else "flag" if flag else "number")
            for name, flag in zip(self.names, binary, strict=True)
        ]
        parts = [self.values]
        for name, (levels, codes) in self.categories.items():
            sizes = np.bincount(codes[codes >= 0], minlength=len(levels))
            common = np.argsort(-sizes, kind="stable")[:_FLAGS]
            found += [Variable(name, "flag", levels[code]) for code in common]
            parts.append(np.where(codes[:, None] == MISSING, np.nan, codes[:, None] == common))
        return found, np.hstack(parts)


def quantiles(values: Array, levels: Sequence[float]) -> Array:
    """(levels, columns), without the NaNs. Unlike `nanquantile`, it does not loop over columns."""
    if not len(values):
        return np.full((len(levels), values.shape[1]), np.nan)
    ordered, last = np.sort(values, axis=0), np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    at = np.multiply.outer(levels, last)
    low, high = (np.take_along_axis(ordered, f(at).astype(int), 0) for f in (np.floor, np.ceil))
    return low + (high - low) * (at % 1)


def contrasts(values: Array, clusters: Array, weights: Array, k: int) -> Array:
    """(k, variables): how far each cluster's rows lie above the others', from -1 to 1.

    This is Cliff's delta, which goes by ranks, so neither units nor outliers matter. For a flag it
    is the cluster's rate less the others'.
    """
    result = np.zeros((k, values.shape[1]))
    for at, column in enumerate(values.T):
        known = ~np.isnan(column)
        weight, members = weights[known], clusters[known]
        if not len(weight):
            continue
        weight = weight / weight.sum()
        places = np.unique(column[known], return_inverse=True)[1]
        mass = np.bincount(places, weight)
        ranks = (2 * np.cumsum(mass) - mass - 1)[places]
        shares = np.bincount(members, weight, k)
        pairs = shares * (1 - shares)
        np.divide(
            np.bincount(members, weight * ranks, k), pairs, result[:, at], where=pairs > 1e-12
        )
    return result
