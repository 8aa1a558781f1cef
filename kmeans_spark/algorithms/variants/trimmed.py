"""Any distance with the costliest share of the weight left out (Cuesta-Albertos et al. 1997)."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...distances.base import Distance
from ...distances.family import Family, Step, Tally
from ...distances.passes import remembered
from ...distances.quantiles import ROUNDING, searches_of, select
from ...rows import Array, Block, Matrix, RowInfo, Rows, State


class Cut(NamedTuple):
    """Rows that cost more than `limit` are left out; those at it keep a share of their weight."""

    limit: float = np.inf
    kept: float = 1.0


_NO_CUT = Cut()
# What leaving rows out does not change.
_AS_THE_DISTANCE = (
    *("centred", "averaged", "domain", "outside", "prepare", "check"),
    *("as_centres", "from_means", "distances", "tables"),
)


@dataclass(frozen=True)
class CutTally(Tally):
    """The tally of the kept rows, with the cut that chose them."""

    whole: Any = None  # the distance's own kind of tally
    cut: Cut = _NO_CUT

    @staticmethod
    def around(whole: Tally, cut: Cut) -> CutTally:
        return CutTally(**vars(whole), whole=whole, cut=cut)

    @property
    def cost(self) -> float:
        return float(self.whole.cost)

    def __getitem__(self, which: Array) -> Tally:
        return CutTally.around(self.whole[which], self.cut)


@dataclass(frozen=True)
class _Kept(Family):
    """The distance on the rows within a cut. It keeps the distance's state inside its own."""

    distance: Distance
    cut: Cut = _NO_CUT

    def found(self, block: Block, centres: Array, state: State) -> tuple[Array, Array]:
        def compute() -> tuple[Array, Array]:
            labels = self.distance.assign(block, centres, state.setdefault("inner", {})).copy()
            return labels, self.costs(block, centres, labels)

        return remembered(state, _Kept(self.distance), centres, compute)

    def weighted(self, block: Block, costs: Array) -> Block:
        shares = np.where(costs == self.cut.limit, self.cut.kept, costs < self.cut.limit)
        return replace(block, weights=block.weights * shares)

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        return self.found(block, centres, state)[0]

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        return self.distance.costs(block, centres, labels)

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        labels, costs = self.found(block, centres, state)
        block = self.weighted(block, costs)
        tally = self.distance.gather(block, centres, state["inner"])[0]
        counts = np.bincount(labels[block.weights > 0], minlength=len(centres))
        return replace(tally, counts=counts), labels

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return self.distance.refit(_KeptRows(rows, self, step), step, tally)

    def step_costs(self, block: Block, step: Step) -> Array:
        with block.state(step.slot) as state:
            return self.found(block, step.centres, state)[1]


@dataclass(frozen=True)
class _KeptRows:
    """The rows with a weight of zero beyond the cut, for centres that take further passes."""

    rows: Rows
    family: _Kept
    step: Step

    @property
    def info(self) -> RowInfo:
        return self.rows.info

    def aggregate(
        self, fn: Any, shared: Any, merge: Callable[..., Any] = operator.add, result_bytes: int = 0
    ) -> Any:
        return self.rows.aggregate(
            _on_kept, (self.family, self.step, fn, shared), merge, result_bytes
        )

    def derive(self, fn: Any, shared: Any) -> Rows:
        raise TypeError("The cut belongs to the rows as they are.")

    def close(self) -> None:
        """The rows are the caller's."""


def _on_kept(block: Block, shared: tuple[_Kept, Step, Any, Any]) -> Any:
    family, step, fn, argument = shared
    return fn(family.weighted(block, family.step_costs(block, step)), argument)


def _costs(family: _Kept, step: Step, block: Block) -> Iterator[tuple[Array, Array, Array]]:
    yield family.step_costs(block, step)[:, None], block.weights, np.zeros(len(block), np.int32)


@dataclass(frozen=True)
class Trimmed(Distance):
    """Each pass finds the exact cut first, so the trimmed cost never rises.

    Seeding and swaps see costs capped at the latest cut. A far row is then no likelier a seed than
    any other that is left out, and a centre placed on it gains one row's cap.
    """

    distance: Distance
    share: float
    latest: list[Cut] = field(default_factory=lambda: [_NO_CUT], repr=False, compare=False)

    def __post_init__(self) -> None:
        for name in _AS_THE_DISTANCE:
            object.__setattr__(self, name, getattr(self.distance, name))

    @property
    def effort(self) -> float:
        return self.distance.effort + 2

    def for_search(self, rows: Rows, k: int) -> Distance:
        return replace(self, distance=self.distance.for_search(rows, k))

    def measure(self, rows: Rows, steps: Sequence[Step]) -> list[Tally]:
        tallies: list[Tally] = []
        for step in steps:
            self.latest[0] = cut = self._cut(rows, step)
            (tally,) = _Kept(self.distance, cut).measure(rows, [step])
            tallies.append(CutTally.around(tally, cut))
        return tallies

    def _cut(self, rows: Rows, step: Step) -> Cut:
        weight, count = rows.info.weight, rows.info.count
        search = searches_of(
            1, sign=-1, low=-np.finfo(float).max, skip=self.share * weight, slack=ROUNDING * weight
        )
        source = partial(_costs, _Kept(self.distance), step)
        select(rows, source, 1, search, min(count // 8 + 256, 1 << 14), by_rank=True)
        skip = search.skip[0] if search.skip[0] > search.slack[0] else 0.0
        return Cut(abs(float(search.low[0])), max(1 - float(skip / search.tied[0]), ROUNDING))

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        assert isinstance(tally, CutTally)
        return _Kept(self.distance, tally.cut).refit(rows, step, tally.whole)

    def nearest(self, block: Block, centres: Array, slot: int | None = None) -> tuple[Array, Array]:
        with block.state(slot) as state:
            labels, costs = _Kept(self.distance).found(block, centres, state)
        # Just under the cap, so that an empty cluster is moved to a row that is kept.
        limit = self.latest[0].limit
        return labels, np.where(costs > limit, 0.9 * limit, costs)

    def margins(self, block: Block, centres: Array) -> tuple[Array, Array]:
        labels, margins = self.distance.margins(block, centres)
        room = np.maximum(self.latest[0].limit - self.costs(block, centres, labels), 0)
        return labels, np.minimum(margins, room)

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        return _Kept(self.distance).assign(block, centres, state)

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        """Untrimmed: one block cannot know the cut."""
        return _Kept(self.distance).gather(block, centres, state)

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        return self.distance.costs(block, centres, labels)

    def table(self, rows: Matrix, centres: Array) -> Array:
        return self.distance.table(rows, centres)

    def gains(self, block: Block, current: Array, candidates: Array) -> Array:
        return self.distance.gains(block, current, candidates)

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        return self.distance.shift(old, new, tally)
