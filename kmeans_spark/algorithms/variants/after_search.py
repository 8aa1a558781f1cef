"""Fits of another family that begin where hard clustering's search ends."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ...distances import Distance
from ...distances.family import Family
from ...rows import Array, Rows
from ..checkpoints import Watch
from ..fit import Plan, fit, search_sample
from ..lloyd import Run, Stop, lloyd
from ..numbering import by_size, following
from ..per_cluster import numbered
from ..seeding.kmeans_pp import scan_work

_MOST_WORK = 4e9  # in a pass on the driver; past this, the executors are quicker


def fit_after_search(
    rows: Rows,
    distance: Distance,
    family: Family,
    start: Callable[[Run], Array],
    plan: Plan,
    given: Array | None,
    watch: Watch,
) -> Run:
    """`start` turns the best hard start, which has no empty cluster, into the family's own."""
    hard = fit(rows, distance, replace(plan, stop=Stop(max_iter=0)), given)
    if given is None:  # Ties go to the lowest id, which must not depend on how rows are repeated.
        hard = hard.reordered(by_size(hard.tally.weights))
    (run,) = watch.lloyd(rows, family, lambda: [start(hard)], plan.stop)
    run = replace(run, origin=hard.origin[run.origin])
    if plan.follow and given is not None:
        run = following(rows, family, family.as_centres(given), run)
    return numbered(rows, family, run, given is not None)


def presettled(rows: Rows, distance: Distance, family: Family, centres: Array, plan: Plan) -> Array:
    """For a family that converges slowly: the centres after its loop on the search sample."""
    if not plan.refine:
        return centres
    sample = search_sample(rows, distance, len(centres), plan.seed)
    if 2 * sample.info.count > rows.info.count or scan_work(sample, len(centres)) > _MOST_WORK:
        return centres
    return settled(sample, family, centres, plan.stop)


def settled(sample: Rows, family: Family, centres: Array, stop: Stop) -> Array:
    """The centres after the loop on a sample; as they were, if the sample cannot fill them all."""
    (run,) = lloyd(sample, family, [centres], stop)
    return run.centres if len(run.centres) == len(centres) else centres
