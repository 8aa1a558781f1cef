"""Cells, their single-link tree, and the group of each. A row has its nearest cell's group."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from typing_extensions import Self

from ...algorithms.numbering import by_size
from ...algorithms.variants.single_link import Dendrogram
from ...rows import Array, Block
from ..features import Options
from .centres import Centres, Output, Question, Scores

_STRAY_SHARE = 0.02  # of an average group
_USUAL_GROUPS = 4  # for that average, when k is not given


@dataclass(frozen=True, eq=False)
class LinkedCells(Centres):
    """`centres` are the cells', and the other arrays also have a value for each cell."""

    tree: Dendrogram
    sizes: Array
    weights: Array
    groups: Array

    nearest_wins = False
    keys = ("sizes", "weights", "groups")

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def in_input_units(self) -> Array:
        """The weighted mean of each group's cells. It describes the group, but may lie outside."""
        sums = np.zeros((self.count, self.centres.shape[1]))
        np.add.at(sums, self.groups, self.weights[:, None] * self.centres)
        return self.space.scaling.invert(sums / np.bincount(self.groups, self.weights)[:, None])

    def regrouped(self, options: Options) -> LinkedCells:
        return replace(self, groups=grouped(self.tree, self.sizes, self.weights, options))

    def outputs(self) -> dict[str, Output]:
        return super().outputs() | {"cell": Output("cellCol", "int")}

    def score_points(self, block: Block, asked: Question) -> Scores:
        found = super().score_points(block, asked)
        return found | {"cell": found["prediction"], "prediction": self.groups[found["prediction"]]}

    def state(self) -> dict[str, Any]:
        shared = Centres(self.space, self.centres).state()
        return shared | {"merges": self.tree.merges, "links": self.tree.links} | super().state()

    @classmethod
    def restored(cls, state: dict[str, Any], options: Options, **parts: Any) -> Self:
        return super().restored(state, options, tree=Dendrogram(state["merges"], state["links"]))


def grouped(tree: Dendrogram, sizes: Array, weights: Array, options: Options) -> Array:
    """Each cell's group, by falling size, as `k`, `mergeDistance` and `minClusterSize` say."""
    k, reach, least = map(options.get, ("k", "mergeDistance", "minClusterSize"))
    if least is None:
        # Plain single link spends its cuts on stray rows, and leaves the shapes joined.
        average = weights.sum() / (k or _USUAL_GROUPS)
        usual = _STRAY_SHARE * average if reach is None else 0
        least = min(usual, tree.largest_minimum(weights, k or 2))
    groups = tree.cut(weights, k, reach, least)
    return np.argsort(by_size(np.bincount(groups, sizes)))[groups].astype(np.int32)
