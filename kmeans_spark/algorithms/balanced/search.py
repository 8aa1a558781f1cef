"""Good centres for limited sizes, found on the driver's sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...distances.family import Step, Tally
from ...memory import MemoryRows
from ...rows import Array, Block, Rows, dense, salt
from ..fit import Plan
from ..lloyd import Run, Stop, lloyd
from ..progress import announce
from .assignment import Solver
from .heavy_rows import badness, has_heavy_rows
from .offsets import Offset, joined, parted
from .rounding import rounded
from .sizes import Sizes

_TRIAL = Stop(10, 3e-4)
_COARSE = 20  # rows a cluster, above which one more or less does not matter to the search
# The search's budget in multiply-adds, and what an iteration adds to its own: a row, and in all.
_WORK, _ROW_WORK, _STEP_WORK = 5e9, 4000, 3e6
_LEAST_TRIALS, _MOST_TRIALS = 8, 40
_SWAP_DIVISOR = 8  # At first a swap moves an eighth of the centres.
_SPLIT_STEP = 0.1  # of the way to a row, by which a centre's two halves start apart


@dataclass(frozen=True)
class Solved(Offset):
    """For rows that are all in the solver: each pass is the best assignment within the limits.

    This is the constrained k-means of Bradley, Bennett and Demiriz (2000). A step's offsets are
    only where the solver starts.
    """

    solver: Solver = field(kw_only=True)
    coarse: bool = field(kw_only=True)  # as `Solver.solve` takes it
    found: dict[str, Array] = field(default_factory=dict, kw_only=True)  # offsets, by step's tag

    def measure(self, rows: Rows, steps: Sequence[Step]) -> list[Tally]:
        tallies = []
        for step in steps:
            points, offsets = parted(step.centres)[0], step.centres[:, -1]
            found = self.solver.solve(points, offsets, exact=False, coarse=self.coarse)
            self.found[step.tag], tally = found.offsets, found.tally()
            moved = None
            if step.previous is not None and step.previous_tag is not None:
                old = parted(step.previous)[0], self.found[step.previous_tag]
                before = self.solver.labels(*old).copy()
                moved = int(np.count_nonzero(before != self.solver.labels(points, found.offsets)))
            tallies.append(replace(tally, counts=np.maximum(tally.counts, 1), moved=moved))
        return tallies

    def refit(self, rows: Rows, step: Step, tally: Tally) -> Array:
        return joined(parted(super().refit(rows, step, tally))[0], self.found[step.tag])

    def centres(self, run: Run) -> Array:
        return joined(parted(run.centres)[0], self.found[run.step.tag])


class _Trial(NamedTuple):
    score: float  # the cost, or with heavy rows the badness
    run: Run
    shortlists: Array | None


def searched(block: Block, family: Offset, sizes: Sizes, plan: Plan, seeds: list[Array]) -> Array:
    """Centres with offsets: the best of the seeds, improved by swaps if the plan refines."""
    rows, k, solver = MemoryRows.split(block), sizes.k, Solver(block, sizes)
    solved = Solved(family.distance, solver=solver, coarse=len(block) > _COARSE * k)

    def tried(centres: Array, shortlists: Array | None = None) -> _Trial:
        solver.shortlists = shortlists
        (run,) = lloyd(rows, solved, [centres], _TRIAL)
        score, offsets = run.cost, solved.centres(run)[:, -1]
        if has_heavy_rows(solver):
            score = badness(sizes, rounded(solver, parted(run.centres)[0], offsets))
        return _Trial(score, run, solver.shortlists)

    best = min((tried(joined(each, np.zeros(k))) for each in seeds), key=lambda each: each.score)
    work = len(block) * (k * rows.info.nbytes / len(block) / 8 + _ROW_WORK) + _STEP_WORK
    trials = int(np.clip(_WORK / work / _TRIAL.max_iter, _LEAST_TRIALS, _MOST_TRIALS))
    depth = max(1, k // _SWAP_DIVISOR)
    for turn in range(trials if plan.refine and k > 1 else 0):
        announce("search", turn / trials, f"{turn + 1}, cost {best.run.cost:.6g} on the sample")
        trial = tried(_swapped(solved, best.run, depth, (plan.seed, "swap", turn)), best.shortlists)
        best, depth = (trial, depth) if trial.score < best.score else (best, max(1, depth // 2))
    return solved.centres(best.run)


def _swapped(solved: Solved, run: Run, count: int, seed: Any) -> Array:
    """Move centres that must pay to attract rows into clusters that must turn rows away."""
    centres, block = solved.centres(run), solved.solver.block
    (points, offsets), random = parted(centres), np.random.default_rng(salt(seed))
    labels = solved.solver.labels(points, offsets)
    spread = run.tally.costs / np.maximum(run.tally.weights, 1e-300)
    demand = offsets + spread / points.shape[1]
    order = np.argsort(demand + 0.5 * demand.std() * random.standard_normal(len(demand)))
    for idle, busy in zip(order[:count], order[::-1], strict=False):
        if len(members := np.flatnonzero(labels == busy)):
            step = _SPLIT_STEP * (dense(block.rows[[random.choice(members)]]) - points[busy])
            halves = solved.distance.prepare(points[busy] + np.concatenate([step, -step]))
            centres[[idle, busy]] = joined(halves, centres[[busy, busy], -1])
    return centres
