"""Fit many values of k at once: a search on the sample, then shared passes over all the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from ...distances import Distance
from ...rows import Array, Rows
from ..checkpoints import Watch
from ..fit import Plan, counting_sample, starts
from ..lloyd import Run, lloyd
from ..local_search.across_k import Ladder
from ..numbering import by_size
from ..seeding.kmeans_pp import extend
from ..seeding.modes import filled
from .recommend import Judge

AUTO_LIMIT = 200
_EVERY_K = 20  # an automatic search tries each k up to here, and then steps of a quarter
_STEPS = (25, 31, 39, 49, 61, 76, 95, 119, 149, 175, AUTO_LIMIT)


def judge_for(rows: Rows, distance: Distance, ks: Sequence[int] | None, seed: Any) -> Judge:
    """A judge with a sample that is large enough for these values of k, or for any."""
    k = min(max(ks or [AUTO_LIMIT]), rows.info.count)
    return Judge(counting_sample(rows, distance, k, seed))


def _automatic_ks(count: int, room: int) -> list[int]:
    """The values of k that an automatic search of `count` rows begins with: `room` in all."""
    ks = (*range(1, _EVERY_K + 1), *_STEPS)
    limits = zip(ks, accumulate(ks), strict=True)
    return [k for k, held in limits if k <= max(1, count // 2) and held <= room]


def sweep(
    rows: Rows,
    judge: Judge,
    distance: Distance,
    plan: Plan,
    ks: Sequence[int] | None,
    watch: Watch,
    room: int,
) -> list[Run]:
    """A run for each k that the rows allow, by rising k and never rising cost.

    Without `ks`, they are the values worth comparing with the best on the sample, among
    those that a search with `room` for so many centres can reach.
    """

    def search() -> list[Array]:
        ladder = Ladder(judge.pool, distance, plan.seed)
        if ks is None:
            return _search_freely(ladder, judge, plan, room)
        return _search_among(ladder, judge, plan, sorted({min(k, rows.info.count) for k in ks}))

    runs: list[Run] = []
    for run in sorted(watch.lloyd(rows, distance, search, plan.stop), key=lambda r: len(r.centres)):
        if runs and run.cost > runs[-1].cost:
            more = extend(rows, distance, runs[-1].centres, len(run.centres), plan.seed)
            (run,) = lloyd(rows, distance, [more], plan.stop)
        if not runs or len(run.centres) > len(runs[-1].centres):
            runs.append(run.reordered(by_size(run.tally.counts)))
    return runs


def likeliest(judge: Judge, distance: Distance, plan: Plan, room: int) -> Run:
    """The run on the sample that an automatic search finds best."""
    ladder = Ladder(judge.pool, distance, plan.seed)
    _search_freely(ladder, judge, plan, room)
    return ladder.runs[_best(ladder, judge)]


def _search_among(ladder: Ladder, judge: Judge, plan: Plan, ks: list[int]) -> list[Array]:
    # Neighbours are good starts for each other. The ends, and any k after a gap, need their own.
    for below, k in zip([0, *ks], ks, strict=False):
        if k in (ks[0], ks[-1]) or k - below > 2:
            _seed(ladder, replace(plan, refine=plan.refine and k - below > 2), k)
    _from_neighbours(ladder, ks)
    if plan.refine:
        ladder.overshoot(ks)
        _from_neighbours(ladder, ks)
    _polish(ladder, judge, plan, ks)
    # The sample may have fewer distinct rows than the data.
    return [filled(ladder.runs[max(j for j in ladder.runs if j <= k)].centres, k) for k in ks]


def _search_freely(ladder: Ladder, judge: Judge, plan: Plan, room: int) -> list[Array]:
    grid = _automatic_ks(judge.pool.info.count, room)
    _seed(ladder, plan, 1)
    ladder.climb(grid)
    ladder.descend(grid)
    ladder.overshoot(range(_EVERY_K + 1))
    ks: set[int] = set(grid)
    while not (near := _around(_best(ladder, judge), grid)) <= ks:
        ks |= near
        _from_neighbours(ladder, sorted(near))
    _polish(ladder, judge, plan, sorted(near))
    best = _best(ladder, judge)
    shown = [k for k in grid if k <= max(10, min(2 * best, _EVERY_K), 1.5 * best)]
    return [
        run.centres for k, run in sorted(ladder.runs.items()) if k in shown or abs(k - best) < 3
    ]


def _around(k: int, grid: list[int]) -> set[int]:
    """Every value from the grid step below k to the one above."""
    low = max((j for j in grid if j < k), default=k)
    return set(range(low, min((j for j in grid if j > k), default=k) + 1))


def _seed(ladder: Ladder, plan: Plan, k: int) -> None:
    for centres in starts(ladder.rows, ladder.distance, replace(plan, k=k)):
        ladder.offer(centres)


def _from_neighbours(ladder: Ladder, ks: Sequence[int]) -> None:
    ladder.descend(ks)
    ladder.climb(ks)
    ladder.descend(ks)


def _polish(ladder: Ladder, judge: Judge, plan: Plan, ks: Sequence[int]) -> None:
    if plan.refine:
        ladder.polish(_best(ladder, judge))
        _from_neighbours(ladder, ks)


def _best(ladder: Ladder, judge: Judge) -> int:
    return judge.best(ladder.distance, ladder.runs.values())
