"""Growing a clustering by splits: the loop, and the rows of the clusters that are to split."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...distances import Distance
from ...rows import Array, Block, Rows, State, is_sparse, slices
from ..lloyd import Run, Stop, lloyd
from ..repeats import Totals, totals
from ..sampling import draw

# Gives each row's cluster. It must pickle, and may use the state only to be faster.
Router = Callable[[Block, State], Array]
# The centres that the next level starts from, or None when the clustering is complete.
Policy = Callable[[Rows, Run], Array | None]

_PIECE_BYTES = 1 << 20  # three kernels read each piece, so it should stay in the cache


def whole(rows: Rows, distance: Distance) -> Run:
    """All the rows as one cluster: where growing starts."""
    return lloyd(rows, distance, [distance.as_centres(draw(rows, 1, "whole").rows)], Stop())[0]


def grow(rows: Rows, distance: Distance, run: Run, policy: Policy, stop: Stop) -> Iterator[Run]:
    """Yield `run` and each level after it, until the policy ends or a level comes round again."""
    seen = set()
    while (level := (len(run.centres), f"{run.cost:.9e}")) not in seen:
        seen.add(level)
        yield run
        if (centres := policy(rows, run)) is None:
            return
        (run,) = lloyd(rows, distance, [centres], stop)


def last(levels: Iterable[Run]) -> Run:
    return deque(levels, maxlen=1)[0]


@dataclass(frozen=True)
class Nearest:
    """The router of a flat clustering."""

    distance: Distance
    centres: Array

    def __call__(self, block: Block, state: State) -> Array:
        return self.distance.assign(block, self.centres, state)


@dataclass(frozen=True)
class Parents:
    """Some of a router's clusters."""

    route: Router
    ids: Array

    def __getitem__(self, which: Array) -> Parents:
        return Parents(self.route, self.ids[which])

    def places(self, block: Block, state: State) -> Array:
        """Each row's position in `ids`, or -1."""
        lookup = np.full(self.ids.max() + 2, -1, np.int32)
        lookup[self.ids] = np.arange(len(self.ids))
        return lookup.take(self.route(block, state), mode="clip")

    def pieces(self, block: Block, state: State) -> Iterator[tuple[Array, Block, Array]]:
        """The rows of these clusters, in pieces: their positions, themselves, and their places."""
        places = self.places(block, state)
        size = max(_PIECE_BYTES * len(block) // block.nbytes, 32 * len(self.ids))
        size = len(block) if is_sparse(block.rows) else size
        members = np.flatnonzero(places >= 0)
        for part in slices(len(members), size):
            at = members[part]
            piece = block[part if len(members) == len(block) else at]
            yield at, piece, places[at]


def draw_each(
    rows: Rows, distance: Distance, parents: Parents, anchors: Array, seed: Any
) -> tuple[Array, Array]:
    """A row of each parent as a centre, drawn by weight times cost at that parent's anchor.

    Also a mask of the parents that have a row of any cost; the others get their anchor back.
    """
    shared = (distance, parents, anchors, seed, totals(rows))
    times, drawn = rows.aggregate(_race_each, shared, _earlier)
    return drawn, np.isfinite(times)


def _race_each(
    block: Block, shared: tuple[Distance, Parents, Array, Any, Totals]
) -> tuple[Array, Array]:
    distance, parents, anchors, seed, heavy = shared
    block = heavy.weighted(block)
    best, winners = np.full(len(anchors), np.inf), np.full(len(anchors), -1)
    with block.state(0) as state, np.errstate(divide="ignore", over="ignore"):
        for at, piece, places in parents.pieces(block, state):
            rates = piece.weights * np.maximum(distance.costs(piece, anchors, places), 0)
            times = -np.log(piece.uniform(seed)) / np.abs(rates)
            np.minimum.at(best, places, times)
            won = (times == best[places]) & np.isfinite(times)
            winners[places[won]] = at[won]
    drawn, found = anchors.copy(), winners >= 0
    if found.any():
        drawn[found] = distance.as_centres(block.rows[winners[found]])
    return best, drawn


def _earlier(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
    return np.minimum(left[0], right[0]), np.where((right[0] < left[0])[:, None], right[1], left[1])
