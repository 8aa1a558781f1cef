"""Lloyd's iteration (Lloyd 1982): one loop, for any family and several runs at once."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..distances.family import Family, Step, Tally
from ..rows import Array, Block, Rows
from .sampling import lowest

_ROUNDING = 1e-24  # a squared shift this small is noise in the last bits
_SLIGHT = 1e-5  # a relative change that float32 rows, or smoothed probabilities, can explain
# Over-relaxation: a step this many times as long, while each shift is over _SLOW of the one before.
# Once no row moves, the shifts fall by (_RELAXED - 1)^2, which is less, so a plain step ends it.
_RELAXED, _SLOW = 1.7, 0.55


@dataclass(frozen=True)
class Stop:
    max_iter: int = 300
    tol: float = 1e-4
    moved_tol: float = 0.0
    # Only for squared Euclidean distance, where any step under twice the way to the mean pays.
    overrelax: bool = False


@dataclass(frozen=True)
class Run:
    """The state of one fit. Its tally always belongs to its centres."""

    step: Step
    tally: Tally
    origin: Array  # each centre's position among the starting centres
    history: tuple[dict[str, Any], ...] = ()  # a `record` for each iteration
    reason: str | None = None  # "unchanged", "tol", "movedTol", "maxIter" or "costRose"

    @property
    def centres(self) -> Array:
        return self.step.centres

    @property
    def cost(self) -> float:
        return self.tally.cost

    def reordered(self, order: Array) -> Run:
        step = Step(self.centres[order], self.step.slot)
        return replace(self, step=step, tally=self.tally[order], origin=self.origin[order])


def lloyd(rows: Rows, family: Family, starts: Sequence[Array], stop: Stop) -> list[Run]:
    """Iterate from each of the starting centres until all have stopped, in shared passes."""
    return finish(rows, family, begin(rows, family, starts), stop)


def begin(rows: Rows, family: Family, starts: Sequence[Array]) -> list[Run]:
    """Measure each start, and repair its empty clusters."""
    steps = [Step(centres, slot, uuid.uuid4().hex) for slot, centres in enumerate(starts)]
    return [
        _repaired(rows, family, Run(step, tally, np.arange(len(step.centres))))
        for step, tally in zip(steps, family.measure(rows, steps), strict=True)
    ]


def finish(
    rows: Rows,
    family: Family,
    runs: list[Run],
    stop: Stop,
    observe: Callable[..., None] | None = None,
) -> list[Run]:
    """Iterate until every run has stopped, showing them to `observe` after each iteration."""
    while active := [
        i for i, run in enumerate(runs) if not run.reason and len(run.history) < stop.max_iter
    ]:
        runs, steps, shifts = list(runs), {}, {}
        for i in active:
            old = runs[i].step
            centres = family.refit(rows, old, runs[i].tally)
            shifts[i] = family.shift(old.centres, centres, runs[i].tally)
            if shifts[i] <= _ROUNDING:
                runs[i] = _recorded(runs[i], 0.0, 0, "unchanged")
            else:
                if _creeps(runs[i], shifts[i], stop):
                    centres = old.centres + _RELAXED * (centres - old.centres)
                previous = old.centres if stop.moved_tol else None
                steps[i] = Step(centres, old.slot, uuid.uuid4().hex, old.tag, previous)
        tallies = family.measure(rows, list(steps.values())) if steps else []
        for (i, step), tally in zip(steps.items(), tallies, strict=True):
            runs[i] = _advanced(rows, family, runs[i], step, tally, shifts[i], stop)
        if observe:
            observe(runs)
    return [run if run.reason else replace(run, reason="maxIter") for run in runs]


def _creeps(run: Run, shift: float, stop: Stop) -> bool:
    """Whether to step past the means, which the last step of a run never does."""
    if not (stop.overrelax and 0 < len(run.history) < stop.max_iter - 1) or stop.moved_tol:
        return False
    return shift > max(stop.tol, _SLOW * (run.history[-1]["shift"] or np.inf))


def _advanced(
    rows: Rows, family: Family, run: Run, step: Step, tally: Tally, shift: float, stop: Stop
) -> Run:
    if tally.cost > run.cost:  # Keep the better centres. A right `refit` can lose only rounding.
        slight = tally.cost - run.cost <= _SLIGHT * abs(run.cost)
        rounding = slight or np.allclose(step.centres, run.centres, rtol=_SLIGHT, atol=0)
        return _recorded(run, 0.0, 0, "unchanged" if rounding else "costRose")
    run, reason = replace(run, step=step, tally=tally), None
    if not tally.counts.all():
        run = _repaired(rows, family, run)
    elif shift <= stop.tol:
        reason = "tol"
    elif step.previous is not None and (tally.moved or 0) <= stop.moved_tol * rows.info.count:
        reason = "movedTol"
    return _recorded(run, shift, tally.moved, reason)


def record(
    iteration: int, cost: float, shift: float | None = None, moved: int | None = None
) -> dict[str, Any]:
    """One entry of a history, as summaries, progress reports and checkpoints hold it."""
    return {"iteration": iteration, "cost": cost, "shift": shift, "moved": moved}


def _recorded(run: Run, shift: float, moved: int | None, reason: str | None) -> Run:
    latest = record(len(run.history) + 1, run.cost, shift, moved)
    return replace(run, history=(*run.history, latest), reason=reason)


def _repaired(rows: Rows, family: Family, run: Run) -> Run:
    """Move empty clusters onto the costliest rows; drop them if no row is left to take."""
    while len(empty := np.flatnonzero(run.tally.counts == 0)):
        shared = (family.capped(run.tally), run.step)
        far = lowest(rows, _by_cost, shared, len(empty), by_value=True).block
        if not len(far):
            break
        centres = run.centres.copy()
        centres[empty[: len(far)]] = family.as_centres(far.rows)
        step = Step(centres, run.step.slot, uuid.uuid4().hex)
        (tally,) = family.measure(rows, [step])
        # Each round must fill a cluster or lower the cost, so the loop ends.
        if (np.sum(tally.counts == 0) >= len(empty) and tally.cost >= run.cost) or (
            tally.cost > run.cost + 1e-12 * abs(run.cost)
        ):
            break
        run = replace(run, step=step, tally=tally)
    return run.reordered(np.flatnonzero(run.tally.counts)) if len(empty) else run


def _by_cost(block: Block, shared: tuple[Family, Step]) -> Array:
    family, step = shared
    costs = family.nearest(block, step.centres, step.slot)[1]
    return np.where(costs > 0, -costs, np.inf)


def best_of_each(runs: Sequence[Run]) -> Array:
    """Each cluster's cheapest centre, among runs in which no row can leave its cluster."""
    best = np.argmin([run.tally.costs for run in runs], axis=0)
    return np.array([run.centres for run in runs])[best, np.arange(len(best))]
