"""Bisecting k-means (Steinbach, Karypis and Kumar 2000), a level of splits at a time.

How a cluster splits does not depend on the others. So each level splits every leaf that may yet
be among the first k - 1, and the tree is then put in the order of one split at a time.
"""

from __future__ import annotations

import heapq
import uuid
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...distances import Distance
from ...distances.family import Step, Tally
from ...rows import Array, Block, Rows, State
from ..checkpoints import Watch
from ..fit import search_sample
from ..lloyd import Run, Stop, record
from ..numbering import by_size
from ..per_cluster import Parents
from .grow import whole
from .two_means import Split, halve, nearer


@dataclass(frozen=True)
class SplitTree:
    """A row for each node. Node 0 is the root, and split i made nodes 2i + 1 and 2i + 2."""

    splits: Array  # the node that each split divided
    centres: Array
    counts: Array
    weights: Array
    costs: Array

    @cached_property
    def first_child(self) -> Array:
        """Of each node; 0 for a leaf."""
        first = np.zeros(len(self.counts), np.int32)
        first[self.splits] = 2 * np.arange(len(self.splits)) + 1
        return first

    @cached_property
    def leaves(self) -> Array:
        """The node of each cluster, by falling size."""
        leaves = np.flatnonzero(self.first_child == 0)
        return leaves[by_size(self.counts[leaves])]

    def arrays(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def only(self, splits: Array) -> SplitTree:
        """The tree of just these splits, in this order. A parent comes before its children."""
        nodes = np.append(0, self.first_child[splits][:, None] + np.arange(2))
        numbers = np.zeros(len(self.counts), np.int64)
        numbers[nodes] = np.arange(len(nodes))
        by_node = self.centres, self.counts, self.weights, self.costs
        return SplitTree(numbers[splits], *(part[nodes] for part in by_node))

    def grown(self, split: Split) -> SplitTree:
        tally = split.tally
        added = split.ids, split.centres, tally.counts, tally.weights, tally.costs
        return SplitTree(*map(np.concatenate, zip(self.arrays().values(), added, strict=True)))

    def descend(self, distance: Distance, block: Block, nodes: Array | None = None) -> Array:
        """Each row's leaf, taking the nearer child at every split below `nodes`, or the root."""
        nodes = np.zeros(len(block), np.int32) if nodes is None else nodes
        while len(moving := np.flatnonzero(first := self.first_child[nodes])):
            piece = block if len(moving) == len(block) else block[moving]
            nodes[moving] = nearer(distance, piece, self.centres, first[moving])[0]
        return nodes

    def run(self, history: tuple[dict[str, Any], ...] = (), reason: str = "unchanged") -> Run:
        """The leaves as a flat clustering."""
        tally = Tally(self.counts, self.weights, self.costs, self.centres)[self.leaves]
        return Run(Step(self.centres[self.leaves]), tally, self.leaves, history, reason)


def _route(tree: SplitTree, distance: Distance, fit: str, block: Block, state: State) -> Array:
    """During one `fit` the tree only grows, so a block resumes from the nodes that it had."""
    owner, known = state.get(SplitTree, (None, None))
    state[SplitTree] = fit, tree.descend(distance, block, known if owner == fit else None)
    return state[SplitTree][1]


@dataclass(frozen=True)
class Bisecting:
    k: int
    largest: bool  # split the heaviest cluster, not the costliest
    divisible: int  # the fewest rows in a cluster that may be split
    stop: Stop
    seed: Any

    def fit(self, rows: Rows, distance: Distance, watch: Watch) -> tuple[SplitTree, Run]:
        """The tree, and its leaves with a record for each level."""
        sample, name = search_sample(rows, distance, self.k, self.seed), uuid.uuid4().hex
        if saved := watch.saved():
            tree, stuck, costs, reason = _restored(saved)
            tree = replace(tree, centres=watch.narrowed(tree.centres))
        else:
            tree, stuck, costs, reason = _root(rows, distance), [], [], "unchanged"
        order = self._order(tree, stuck)
        while len(wanted := order[tree.first_child[order] == 0]):
            parents = Parents(partial(_route, tree, distance, name), wanted)
            seed = (self.seed, len(costs))
            split = halve(rows, sample, distance, parents, tree.centres[wanted], self.stop, seed)
            if split:
                tree = tree.grown(split)
                reason = reason if reason == "maxIter" else split.run.reason or reason
            stuck += wanted[tree.first_child[wanted] == 0].tolist()
            order = self._order(tree, stuck)
            costs.append(tree.only(order[tree.first_child[order] > 0]).run().cost)
            watch.report(_history(costs)[-1], partial(_arrays, tree, stuck, costs, reason))
        tree = tree.only(order)
        return tree, tree.run(_history(costs), reason)

    def _order(self, tree: SplitTree, stuck: list[int]) -> Array:
        """The first k - 1 nodes to split, as far as it is known. `stuck` ones would not split."""
        priority = tree.weights if self.largest else tree.costs
        divisible = (tree.counts >= max(2, self.divisible)) & (tree.costs > 0)
        divisible[stuck] = False
        order: list[int] = []
        waiting = [(0.0, 0)]
        while waiting and len(order) < self.k - 1:
            node = heapq.heappop(waiting)[1]
            if divisible[node]:
                order.append(node)
                first = tree.first_child[node]
                for child in (first, first + 1) if first else ():
                    heapq.heappush(waiting, (-priority[child], child))
        return np.array(order, np.int64)


def _root(rows: Rows, distance: Distance) -> SplitTree:
    run = whole(rows, distance)
    tally = run.tally
    return SplitTree(np.empty(0, np.int64), run.centres, tally.counts, tally.weights, tally.costs)


def _history(costs: list[float]) -> tuple[dict[str, Any], ...]:
    return tuple(record(level, cost) for level, cost in enumerate(costs, 1))


def _arrays(tree: SplitTree, stuck: list[int], costs: list[float], reason: str) -> dict[str, Any]:
    parts = np.array(stuck, np.int64), costs, *tree.arrays().values()
    return {"reason": reason} | {f"arr_{i}": part for i, part in enumerate(parts)}


def _restored(saved: dict[str, Array]) -> tuple[SplitTree, list[int], list[float], str]:
    reason = str(saved.pop("reason", "unchanged"))
    stuck, costs, *arrays = saved.values()
    return SplitTree(*arrays), stuck.tolist(), costs.tolist(), reason
