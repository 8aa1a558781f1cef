"""A whole fit within limits: search on a sample, iterate on all rows, and settle the offsets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from ...distances.family import Step, Tally
from ...errors import InputError
from ...memory import MemoryRows
from ...rows import Array, Rows, steady
from ..checkpoints import Watch
from ..fit import Plan, fit, renumbered, starts
from ..lloyd import Run, Stop, lloyd
from ..progress import announce
from ..sampling import capacity, sample
from ..seeding.modes import filled
from .assignment import Solver, by_value
from .heavy_rows import has_heavy_rows, turned
from .offsets import LONG_STRIDE, Offset, joined, parted
from .search import Solved, searched
from .settling import settled
from .sizes import Sizes

# The samples, each as rows a cluster and the least and most rows in all.
_GUIDE, _SEARCH = (300, 50_000, 400_000), (32, 4000, 100_000)
_LEAST_ROWS = 16  # a cluster, without which a sample cannot tell how sizes respond to offsets
_ON_THE_GUIDE = Stop(30, 3e-4)
_FINER = 10  # Iterations on the driver are cheap, so they go on to this fraction of `tol`.


@dataclass(frozen=True)
class Guided(Offset):
    """For more rows than the solver holds. A pass only adds them up, under given offsets.

    The next offsets come from the solver's sample, with its sizes corrected by the pass's, so
    that it only has to estimate the change. Sizes are then close to the limits, and the cost is
    Lagrange's: it includes what meeting them would add.
    """

    solver: Solver = field(kw_only=True)

    def measure(self, rows: Rows, steps: Sequence[Step]) -> list[Tally]:
        sizes, tallies = self.solver.sizes, Offset(self.distance, self.pruning).measure(rows, steps)
        for at, (step, tally) in enumerate(zip(steps, tallies, strict=True)):
            offsets = step.centres[:, -1]
            owed = offsets * (tally.weights - np.where(offsets > 0, sizes.high, sizes.low))
            # An offset refills an empty cluster, so the loop must not move or drop it.
            tallies[at] = replace(
                tally, counts=np.maximum(tally.counts, 1), costs=tally.costs + owed
            )
        return tallies

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        points = parted(super().refit(rows, step, tally))[0]
        others = steady(tally.weights) - self.solver.held(step.centres)
        found = self.solver.solve(points, step.centres[:, -1], others, coarse=True)
        return joined(points, found.offsets)


def fit_balanced(
    rows: Rows,
    family: Offset,
    sizes: Sizes,
    plan: Plan,
    given: Array | None = None,
    watch: Watch | None = None,
) -> Run:
    """A run whose centres end in their offsets, as `given` ones do. Numbered as by `fit`."""
    k, watch = sizes.k, watch or Watch()
    announce("sampling")
    size = capacity(rows, _rows(_GUIDE, k))
    if size < min(rows.info.count, _LEAST_ROWS * k):
        raise InputError(
            f"The driver holds {size:,} rows of this width, which can balance at most "
            f"{size // _LEAST_ROWS:,} clusters. Lower k, or use fewer features."
        )
    block = by_value(sample(rows, size, (plan.seed, "guide")))
    complete = (len(block) if block.copies is None else block.copies.sum()) == rows.info.count
    sizes.check(block, complete)
    solver, held = Solver(block, sizes), MemoryRows.split(block)
    solved = Solved(
        family.distance, stride=1 if complete else LONG_STRIDE, solver=solver, coarse=not complete
    )
    guided = Guided(family.distance, family.pruning, stride=LONG_STRIDE, solver=solver)
    points = None if given is None else parted(given)[0]
    as_given = given is not None and len(given) == k and not plan.refine

    @cache
    def plain() -> Run:
        run = fit(rows, family.distance, plan, points)
        return replace(run, step=Step(joined(filled(run.centres, k), np.zeros(k))))

    if sizes.loose and not as_given and not watch.saved():
        (tally,) = family.measure(rows, [plain().step])
        if not sizes.miss(steady(tally.weights)) and tally.counts.all():
            return replace(plain(), tally=family.in_own_costs(tally))

    @cache
    def on_the_driver() -> list[Array]:
        if points is not None and as_given:
            return [joined(points, np.zeros(k))]
        few = sample(held, _rows(_SEARCH, k), (plan.seed, "search"))
        if sizes.loose:
            seeds = [parted(plain().centres)[0]]
        else:
            seeds = starts(
                MemoryRows.split(few), family.distance, replace(plan, refine=False), points
            )
        return [searched(few, family, sizes, plan, seeds)]

    def for_all_rows() -> list[Array]:
        (run,) = lloyd(held, solved, on_the_driver(), Stop(0) if as_given else _ON_THE_GUIDE)
        step = Step(solved.centres(run), 0)
        if as_given and not plan.stop.max_iter:
            return [step.centres]
        # Costs can be compared only once the offsets have been corrected by the true sizes.
        return [guided.refit(rows, step, family.measure(rows, [step])[0])]

    if complete:
        stop = replace(plan.stop, tol=plan.stop.tol / _FINER)
        (run,) = watch.lloyd(held, solved, on_the_driver, stop)
        centres = solved.centres(run)
    else:
        (run,) = watch.lloyd(rows, guided, for_all_rows, plan.stop)
        # The cost rises once the centres move less than the sample can follow.
        run, centres = replace(run, reason="tol") if run.reason == "costRose" else run, run.centres
    if plan.stop.max_iter and has_heavy_rows(solver):
        # The iterations may have taken a boundary to a heavy row that the search had kept it off.
        centres = turned(solver, family, [centres, *on_the_driver()], (plan.seed, "turns"))
    if centres is not run.centres:
        run = replace(run, step=(step := Step(centres, 0)), tally=family.measure(rows, [step])[0])
    last = settled(rows, family, solver, complete, run, plan.seed) if k > 1 else None
    run = replace(run, step=Step(last.centres, 0), tally=last.tally) if last else run
    run = renumbered(rows, family, run, plan, given)
    # A row that ties goes to the lowest id, which may now be another.
    (tally,) = family.measure(rows, [run.step]) if not last or last.tied else [run.tally]
    return replace(run, tally=family.in_own_costs(tally))


def _rows(rule: tuple[int, int, int], k: int) -> int:
    return int(np.clip(rule[0] * k, *rule[1:]))
