"""A whole fit of many centres: training on codes, and one exact pass for the sizes and the cost."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..distances import Distance
from ..distances.family import Family, Step, Tally
from ..distances.index import widest_indexed
from ..rows import Array, Block, Matrix, Rows, State
from .checkpoints import Watch
from .fit import Plan
from .large_k.effort import Effort
from .large_k.training import Trainer
from .lloyd import Run, Stop, begin, finish, record
from .numbering import by_size
from .progress import announce
from .repeats import totals
from .seeding.modes import Seeding, filled

# Below any of these, seeding, breathing and Lloyd's iteration are quick enough.
_LEAST_K, _LEAST_WIDTH, _LEAST_VALUES, _LEAST_ROWS = 256, 16, 1 << 15, 20_000
# With more values in the centres than this, they travel as float32 and no sums come back.
LIGHT_VALUES = 1 << 22
_ROUNDING = 1e-4  # of the frame's unit: what float32 may move a centre by


def suited_widths(distance: Distance, plan: Plan) -> range:
    """Of the rows on which these options are for this fit, given enough dense ones."""
    if plan.k < _LEAST_K or not plan.refine or plan.seeding != Seeding():
        return range(0)
    return range(max(_LEAST_WIDTH, -(-_LEAST_VALUES // plan.k)), widest_indexed(distance) + 1)


def fit_large(
    rows: Rows, distance: Distance, plan: Plan, effort: Effort, converge: bool, watch: Watch
) -> Run | None:
    """The best of the plan's runs, or None if the ordinary fit must take over.

    Only with `converge` does Lloyd's iteration follow until the plan's tolerances stop it.
    """
    if rows.info.width not in suited_widths(distance, plan) or rows.info.sparse:
        return None
    saved = watch.saved() or {}
    if "header" in saved or totals(rows).distinct < max(_LEAST_ROWS, plan.k + 1):
        return None
    starts = [saved[name] for i in range(plan.restarts) if (name := f"centres_{i}") in saved]
    while len(starts) < plan.restarts:
        trainer = Trainer(rows, distance, plan.k, effort, (plan.seed, len(starts)), watch)
        trainer.kept = _arrays(starts)
        if (means := trainer.means(saved)) is None:
            return None
        origin, unit = trainer.frame
        light = means.size > LIGHT_VALUES and np.linalg.norm(origin) * 2.0**-24 < _ROUNDING * unit
        centres = trainer.centres(means, np.float32 if light and not converge else np.float64)
        starts.append(centres if len(centres) == plan.k else filled(centres, plan.k))
        saved, means = {}, None
    if converge:
        runs = watch.lloyd(rows, distance, lambda: starts, plan.stop)
    else:
        runs = _finished(
            rows, _Finishing(distance, effort.worth), starts, plan.stop.max_iter, watch
        )
    best = min(runs, key=lambda run: run.cost)
    best = best.reordered(by_size(best.tally.counts))
    return replace(best, step=Step(np.asarray(best.centres, np.float64)))


def _arrays(starts: list[Array]) -> dict[str, Array]:
    return {f"centres_{i}": centres for i, centres in enumerate(starts)}


def _finished(
    rows: Rows, family: Family, starts: list[Array], max_iter: int, watch: Watch
) -> list[Run]:
    def observe(runs: list[Run]) -> None:
        leader = min(runs, key=lambda run: (-len(run.history), run.cost))
        watch.report(leader.history[-1], lambda: _arrays([run.centres for run in runs]))

    announce("iterations")
    runs = finish(rows, family, begin(rows, family, starts), Stop(max_iter, 0), observe)
    for i, run in enumerate(runs):
        if run.reason == "unchanged":  # The loop was told so, but the shift was only too small.
            last = record(len(run.history), run.cost)
            runs[i] = replace(run, history=(*run.history[:-1], last), reason="tol")
    return runs


@dataclass(frozen=True)
class _Finishing(Family):
    """The distance, for a loop that is expected to end after its first pass.

    A pass shows what moving to the exact means would save. That is much only where the codes or
    the sample have missed something, such as a very far row.
    """

    distance: Distance
    worth: float  # the share of the cost that another pass must save

    def assign(self, block: Block, centres: Array, state: State) -> Array:
        return self.distance.assign(block, centres, {})  # Bounds keep a copy of the centres.

    def costs(self, block: Block, centres: Array, labels: Array) -> Array:
        return self.distance.costs(block, centres, labels)

    def gather(self, block: Block, centres: Array, state: State) -> tuple[Tally, Array]:
        if centres.size <= LIGHT_VALUES:
            return self.distance.gather(block, centres, {})
        labels, costs = self.nearest(block, centres)
        return Tally.of(block, labels, costs, np.empty((len(centres), 0))), labels

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return self.distance.refit(rows, step, tally) if tally.sums.size else step.centres

    def shift(self, old: Array, new: Array, tally: Tally) -> float:
        shift = 0.0 if new is old else self.distance.shift(old, new, tally)
        return shift if shift > self.worth * new.shape[1] else 0.0

    def as_centres(self, rows: Matrix) -> Array:
        return self.distance.as_centres(rows)
