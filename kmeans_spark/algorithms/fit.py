"""A whole k-means fit: seed, search on a sample, finish on all rows, and number the clusters."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..distances import Distance
from ..distances.base import Searchable
from ..distances.family import Family, Step
from ..distances.index import widest_indexed
from ..memory import MemoryRows
from ..rows import Array, Block, Rows
from .checkpoints import Watch
from .large_k.effort import EFFORTS
from .large_k.training import Trainer
from .lloyd import Run, Stop
from .local_search import racing
from .local_search.breathing import brief, improve, survivors
from .numbering import by_size, continuing, following
from .progress import announce
from .repeats import distinct, repeated
from .sampling import capacity, collect, coreset, sample
from .seeding.kmeans_pp import extend, kmeans_plus_plus
from .seeding.modes import Seeding, filled

# The search's sample, unless k asks for more. Few centres have few good minima, and to tell those
# apart it takes only so many rows for each, or the least.
_SAMPLE_ROWS, _ROWS_A_CENTRE, _LEAST_ROWS = 60_000, 2000, 20_000
_ROUGH_CENTRES = 256  # enough to tell far rows from ordinary ones
# From these sizes up, clusters of under 2d rows hold their rows by their own pull on the mean.
_STALLING_WIDTH, _STALLING_ROWS, _STALLING_SIZE = 128, 20_000, 50


@dataclass(frozen=True)
class Plan:
    k: int
    seed: Any = 0
    seeding: Seeding = field(default_factory=Seeding)
    stop: Stop = field(default_factory=Stop)
    refine: bool = True
    restarts: int = 1
    follow: bool = False  # whether given centres' ids go with their rows, even if the centres drift


def fit(
    rows: Rows,
    distance: Distance,
    plan: Plan,
    given: Array | None = None,
    watch: Watch | None = None,
    family: Searchable | None = None,
) -> Run:
    """The best of the plan's runs; `family`, if given, takes over from `distance` after seeding.

    With `given` centres, clusters keep their ids, and `origin` holds the given centre that each
    continues, or -1. Otherwise they are numbered by falling size.
    """
    stop = replace(plan.stop, overrelax=plan.refine and not family and distance.partition_is_exact)
    runs = (watch or Watch()).lloyd(
        rows, family or distance, lambda: starts(rows, distance, plan, given, family), stop
    )
    return renumbered(rows, distance, min(runs, key=lambda run: run.cost), plan, given)


def renumbered(rows: Rows, family: Family, run: Run, plan: Plan, given: Array | None) -> Run:
    """The run with the ids that `fit` promises."""
    if given is None:
        return run.reordered(by_size(run.tally.counts))
    if plan.follow or plan.refine or plan.k < len(given):
        run = following(rows, family, given, run)
    run = replace(run, origin=np.where(run.origin < len(given), run.origin, -1))
    return run.reordered(continuing(run.origin))


def starts(
    rows: Rows,
    distance: Distance,
    plan: Plan,
    given: Array | None = None,
    family: Searchable | None = None,
) -> list[Array]:
    """Starting centres for each of the plan's runs."""
    k = min(plan.k, rows.info.count)
    if given is not None and len(given) == plan.k and not plan.refine:
        return [given]
    sampled, passes = rows, np.inf
    may_race = plan.refine and given is None and family is None
    if plan.refine or given is not None or plan.seeding.suits_sample(rows, k):
        announce("sampling")
        size = None if plan.refine else max(_LEAST_ROWS, 30 * k)
        if may_race and racing.small_size(rows, distance, k):
            size = racing.SAMPLE_ROWS
        elif may_race and _ROWS_A_CENTRE * k < _SAMPLE_ROWS < rows.info.count:
            size, passes = max(_LEAST_ROWS, _ROWS_A_CENTRE * k), brief(k)
        sampled = search_sample(rows, distance, k, plan.seed, size)
    found, distance = [], distance.for_search(sampled, k)
    family = family.for_search(sampled, k) if family else distance
    for restart in range(plan.restarts if given is None or plan.refine else 1):
        seed = (plan.seed, restart)
        announce("seeding")
        if given is None:
            centres = plan.seeding.centres(sampled, distance, k, seed)
        else:
            kept = given[survivors(sampled, distance, given, k)]
            centres = extend(sampled, distance, kept, k, seed)
        if plan.refine:
            announce("search")
            if may_race and (size := racing.small_size(sampled, distance, k)):
                seeds = [(seed, "small", i) for i in range(racing.SMALL_SAMPLES)]
                small = [search_sample(sampled, distance, k, each, size) for each in seeds]
                centres = racing.race(sampled, small, distance, centres, seed)
            else:
                centres = search(sampled, distance, centres, seed, family, passes)
        found.append(filled(centres, k))  # The sample may have fewer distinct rows than the data.
    return found


def search(
    rows: Rows,
    distance: Distance,
    centres: Array,
    seed: Any,
    family: Searchable,
    passes: float = np.inf,
) -> Array:
    """The breathing search. Where Lloyd's iteration would stall, Hartigan's method leads it in."""
    (k, d), info = centres.shape, rows.info
    stalls = (
        d >= _STALLING_WIDTH and max(_STALLING_SIZE * k, _STALLING_ROWS) < info.count < 2 * k * d
    )
    if stalls and d <= widest_indexed(distance) and not info.sparse:
        trainer = Trainer(rows, distance, k, EFFORTS["high"], seed)
        if (means := trainer.means({})) is not None and len(means) == k:
            found = [centres, improve(rows, family, trainer.centres(means), seed)]
            tallies = family.measure(rows, [Step(each) for each in found])
            return found[int(np.argmin([tally.cost for tally in tallies]))]
    return improve(rows, family, centres, seed, passes)


def search_sample(
    rows: Rows, distance: Distance, k: int, seed: Any, size: int | None = None
) -> MemoryRows:
    """Distinct, weighted rows on the driver: all of them, or a coreset for k centres."""
    size = capacity(rows, size or max(_SAMPLE_ROWS, min(1000 * k, 250_000), 100 * k))
    if rows.info.count <= size:
        return MemoryRows.split(distinct(collect(rows)))
    k = min(k, _ROUGH_CENTRES)
    pilot = sample(rows, max(2000, 16 * k), (seed, "pilot"))
    rough = kmeans_plus_plus(MemoryRows.split(pilot), distance, k, (seed, "rough"))
    return MemoryRows.split(coreset(rows, distance, rough, pilot, size, (seed, "coreset")))


def counting_sample(rows: Rows, distance: Distance, k: int, seed: Any) -> MemoryRows:
    """A sample with repeated rows left unmerged, for statistics such as the BIC that count rows."""
    size = capacity(rows, max(50_000, 200 * k))
    block = Block.join(search_sample(rows, distance, k, seed, size).blocks)
    return MemoryRows.split(repeated(block, size))
