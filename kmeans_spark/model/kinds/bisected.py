"""A tree of splits. A row descends it to the nearer child, as in MLlib."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from typing_extensions import Self

from ...algorithms.divisive.bisecting import SplitTree
from ...errors import InputError
from ...rows import Array, Block
from ..features import Options
from .centres import Centres, Question, Scores

_PARTS = ("splits", "centres", "counts", "weights", "costs")


@dataclass(frozen=True)
class Node:
    """A cluster in the tree. A leaf has a `cluster` id, and any other node has two `children`."""

    id: int
    parent: int | None
    children: tuple[int, ...]
    cluster: int | None
    center: Array  # in the input's units
    size: int
    weight: float
    cost: float


@dataclass(frozen=True, eq=False)
class Bisected(Centres):
    tree: SplitTree

    nearest_wins = False

    def nodes(self) -> list[Node]:
        tree = self.tree
        clusters = {node: cluster for cluster, node in enumerate(tree.leaves.tolist())}
        centres = self.space.scaling.invert(tree.centres.copy())
        return [
            Node(
                id=node,
                parent=int(tree.splits[(node - 1) // 2]) if node else None,
                children=(first, first + 1) if first else (),
                cluster=clusters.get(node),
                center=centres[node],
                size=int(tree.counts[node]),
                weight=float(tree.weights[node]),
                cost=float(tree.costs[node]),
            )
            for node, first in enumerate(tree.first_child.tolist())
        ]

    def cut(self, k: int) -> Bisected:
        if k > self.count:
            raise InputError(f"The tree has {self.count:,} leaves, so it has no cut at k={k:,}.")
        tree = self.tree.only(self.tree.splits[: k - 1])
        return Bisected(self.space, tree.centres[tree.leaves], tree)

    def score_points(self, block: Block, asked: Question) -> Scores:
        tree, distance = self.tree, asked.distance
        clusters, nodes = np.zeros(len(tree.counts), np.int32), tree.descend(distance, block)
        clusters[tree.leaves] = np.arange(len(tree.leaves))
        found = {"prediction": clusters[nodes]}
        if "distance" in asked.wanted:
            found["distance"] = distance.distances(distance.costs(block, tree.centres, nodes))
        return found

    def recolumned(self, change: Callable[[Array], Array]) -> Self:
        tree = replace(self.tree, centres=change(self.tree.centres))
        return replace(super().recolumned(change), tree=tree)

    def state(self) -> dict[str, Any]:
        return super().state() | {f"tree.{name}": getattr(self.tree, name) for name in _PARTS}

    @classmethod
    def restored(cls, state: dict[str, Any], options: Options, **parts: Any) -> Self:
        tree = SplitTree(*(state[f"tree.{name}"] for name in _PARTS))
        return super().restored(state, options, tree=tree)
