"""Any distance with the costliest share of the weight left out (Cuesta-Albertos et al. 1997)."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...distances.base import Distance, Searchable
from ...distances.family import Step, Tally
from ...distances.passes import fingerprint
from ...distances.quantiles import ROUNDING, searches_of, select
from ...rows import Array, Block, RowInfo, Rows, State


class Cut(NamedTuple):
    """Rows that cost more than `limit` are left out; those at it keep a share of their weight."""

    limit: float = np.inf
    kept: float = 1.0

    def applied(self, block: Block, costs: Array) -> Block:
        """The block with a weight of zero beyond the cut."""
        shares = np.where(costs == self.limit, self.kept, costs < self.limit)
        return replace(block, weights=block.weights * shares)


_NO_CUT = Cut()


@dataclass(frozen=True)
class CutTally(Tally):
    """The tally of the kept rows, with the cut that chose them."""

    cut: Cut = _NO_CUT


@dataclass(frozen=True)
class Trimmed(Searchable):
    """Each pass finds the exact cut first, so the trimmed cost never rises."""

    distance: Distance
    share: float
    cut: Cut = _NO_CUT  # on the copy that is sent to the blocks, since no block can find it alone

    @property
    def effort(self) -> float:
        return self.distance.effort + 2  # Finding the cut takes about two passes.

    def for_search(self, rows: Rows, k: int) -> Trimmed:
        return replace(self, distance=self.distance.for_search(rows, k))

    def capped(self, tally: Tally) -> Distance:
        """A far row is then no likelier a seed than any other outlier, and saves only the cap."""
        assert isinstance(tally, CutTally)
        return replace(self.distance, cost_cap=tally.cut.limit)

    def measure(self, rows: Rows, steps: Sequence[Step]) -> list[Tally]:
        tallies: list[Tally] = []
        for step in steps:
            cut = self._find_cut(rows, step)
            (tally,) = Searchable.measure(replace(self, cut=cut), rows, [step])
            tallies.append(CutTally(**vars(tally), cut=cut))
        return tallies

    def _find_cut(self, rows: Rows, step: Step) -> Cut:
        """The weighted quantile of the costs, counted from the highest."""
        weight, count = rows.info.weight, rows.info.count
        search = searches_of(
            1, sign=-1, low=-np.finfo(float).max, skip=self.share * weight, slack=ROUNDING * weight
        )
        source = partial(self._as_one_column, step)
        select(rows, source, 1, search, min(count // 8 + 256, 1 << 14), by_rank=True)
        skip = search.skip[0] if search.skip[0] > search.slack[0] else 0.0
        return Cut(abs(float(search.low[0])), max(1 - float(skip / search.tied[0]), ROUNDING))

    def _as_one_column(self, step: Step, block: Block) -> Iterator[tuple[Array, Array, Array]]:
        costs = self.nearest(block, step.centres, step.slot)[1]
        yield costs[:, None], block.weights, np.zeros(len(block), np.int32)

    def _labels_and_costs(self, block: Block, centres: Array, state: State) -> tuple[Array, Array]:
        """Computed once for a step's several passes. The distance gets a state of its own."""
        key = fingerprint(self.distance, centres)
        if Trimmed not in state or state[Trimmed][0] != key:
            labels = self.distance.assign(block, centres, state.setdefault(Distance, {})).copy()
            state[Trimmed] = key, (labels, self.costs(block, centres, labels))
        return state[Trimmed][1]

    def nearest(self, block: Block, centres: Array, slot: int | None = None) -> tuple[Array, Array]:
        with block.state(slot) as state:
            return self._labels_and_costs(block, centres, state)

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        return self._labels_and_costs(block, centres, state)[0]

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        return self.distance.costs(block, centres, labels)

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        labels, costs = self._labels_and_costs(block, centres, state)
        block = self.cut.applied(block, costs)
        tally = self.distance.gather(block, centres, state[Distance])[0]
        counts = np.bincount(labels[block.weights > 0], minlength=len(centres))
        return replace(tally, counts=counts), labels

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        assert isinstance(tally, CutTally)
        kept = _KeptRows(rows, replace(self, cut=tally.cut), step)
        return self.distance.refit(kept, step, tally)

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        return self.distance.shift(old, new, tally)


@dataclass(frozen=True)
class _KeptRows(Rows):
    """The rows with a weight of zero beyond the cut, for centres that take further passes."""

    rows: Rows
    family: Trimmed
    step: Step

    @property
    def info(self) -> RowInfo:
        return self.rows.info

    def run(self, work: Callable[[Block], Any], merge: Any, result_bytes: int) -> Any:
        return self.rows.run(partial(_on_kept, self.family, self.step, work), merge, result_bytes)

    def derive(self, fn: Any, shared: Any) -> Rows:
        raise TypeError("The cut belongs to the rows as they are.")


def _on_kept(family: Trimmed, step: Step, work: Callable[[Block], Any], block: Block) -> Any:
    return work(family.cut.applied(block, family.nearest(block, step.centres, step.slot)[1]))
