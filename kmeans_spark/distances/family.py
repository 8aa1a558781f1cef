"""What Lloyd's loop needs to know about a kind of cluster, and the pass that it repeats."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..rows import Array, Block, Matrix, Rows, State, add_each, dense


@dataclass(frozen=True)
class Tally:
    """One pass's statistics, a row for each cluster."""

    counts: Array  # (k,) rows
    weights: Array  # (k,)
    costs: Array  # (k,) weighted
    sums: Array  # (k, ...) whatever the family refits from
    moved: int | None = None  # rows that changed cluster, where known
    additive: bool = True  # whether costs add up; if not, as in k-centre, the largest counts

    @classmethod
    def of(cls, block: Block, labels: Array, costs: Array, sums: Array) -> Tally:
        k = len(sums)
        by_cluster = [np.bincount(labels, x, k) for x in (block.weights, block.weights * costs)]
        return cls(np.bincount(labels, minlength=k), by_cluster[0], by_cluster[1], sums)

    @property
    def cost(self) -> float:
        return float(self.costs.sum() if self.additive else self.costs.max())

    def __add__(self, other: Tally) -> Tally:
        moved = None if self.moved is None or other.moved is None else self.moved + other.moved
        counts, weights = self.counts + other.counts, self.weights + other.weights
        costs = (np.add if self.additive else np.maximum)(self.costs, other.costs)
        return type(self)(counts, weights, costs, self.sums + other.sums, moved, self.additive)

    def __getitem__(self, which: Array) -> Tally:
        names = ("counts", "weights", "costs", "sums")
        return replace(self, **{name: getattr(self, name)[which] for name in names})


@dataclass(frozen=True)
class Step:
    """One set of centres to evaluate in a pass."""

    centres: Array  # (k, parameters)
    slot: int | None = None  # where each block keeps its state for this run
    tag: str = ""  # names these centres, so the next pass can tell whose labels it finds
    previous_tag: str | None = None
    previous: Array | None = None  # sent when moved rows must be counted even without state


class LastLabels(NamedTuple):
    """Block state: the labels from the latest pass, and the tag of its step."""

    tag: str
    labels: Array


class Family(ABC):
    """A kind of cluster. Its parameters ("centres") are a float64 array with one row a cluster."""

    @abstractmethod
    def assign(self, block: Block, centres: Array, state: State) -> Array:
        """Each row's cheapest centre as int32, the lowest on a tie. `state` only speeds it up."""

    @abstractmethod
    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        """Each row's cost at its labelled centre, unweighted."""

    @abstractmethod
    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        """The block's statistics, and its labels."""

    @abstractmethod
    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        """The best centres for the clusters that `step` made. It may take further passes."""

    def as_centres(self, rows: Matrix) -> Array:
        """The centre of a cluster of one, for each row: how rows become seeds."""
        return dense(rows)

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        """What `tol` is compared with: the centres' mean move, over the mean column variance.

        Both are measured as costs, so the ratio has no unit.
        """
        moves = self.costs(Block.of(new), old, np.arange(len(new), dtype=np.int32))
        saved = float(moves @ tally.weights)
        return saved * new.shape[1] / tally.cost if tally.cost > 0 else 0.0

    def nearest(self, block: Block, centres: Array, slot: int | None = None) -> tuple[Array, Array]:
        """Each row's label and its cost there, both (n,)."""
        with block.state(slot) as state:
            labels = self.assign(block, centres, state)
        return labels, self.costs(block, centres, labels)

    def capped(self, tally: Tally) -> Family:
        """The family by whose costs to pick rows for new centres, after a pass gave this tally."""
        return self

    def measure(self, rows: Rows, steps: Sequence[Step]) -> list[Tally]:
        """The pass: every step's tally, from one reading of the rows."""
        return rows.aggregate(_measure_block, (self, steps), add_each)


def _measure_block(block: Block, shared: tuple[Family, Sequence[Step]]) -> list[Tally]:
    family, steps = shared
    tallies = []
    for step in steps:
        with block.state(step.slot) as state:
            before, last = None, state.get(LastLabels)
            if last and last.tag == step.previous_tag:
                before = last.labels.copy()
            elif step.previous is not None:
                before = family.assign(block, step.previous, state).copy()
            tally, labels = family.gather(block, step.centres, state)
            state[LastLabels] = LastLabels(step.tag, labels)
        moved = None if before is None else int(np.count_nonzero(before != labels))
        tallies.append(replace(tally, moved=moved))
    return tallies
