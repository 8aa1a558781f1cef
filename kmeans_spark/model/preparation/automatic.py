"""`scaling="auto"` for numeric columns: tame long tails, and give each column an equal say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...algorithms.sampling import sample
from ...rows import Array, Block, RowInfo, Rows, dense
from ..scaling import Scaling
from .measurements import is_place, measurements
from .tails import Values

_SAMPLE_ROWS, _LEAST_ROWS, _SAMPLE_VALUES = 20_000, 500, 1_000_000
AS_IT_IS = "left as is, as one measurement in many columns"


@dataclass(frozen=True)
class Spreads:
    """For the first columns of the rows: how to tame them, and then their centres and spreads."""

    taming: Scaling
    mean: Array
    scale: Array
    words: list[str]


def spreads(rows: Rows, names: Sequence[str], alone: bool) -> Spreads | None:
    """None if the columns are one measurement that needs nothing, and are `alone` in the rows."""
    info, count = rows.info, len(names)
    groups = measurements(names, info.low[:count], info.high[:count]) if count > 1 else []
    grouped = {j for group in groups for j in group}
    groups += [[j] for j in range(count) if j not in grouped]
    size = int(np.clip(_SAMPLE_VALUES // info.width, _LEAST_ROWS, _SAMPLE_ROWS))
    some = sample(rows, size, "preparation")
    knee, pivot = np.zeros((2, info.width))
    for group in groups:
        if len(group) == 1 or not is_place([names[j] for j in group]):
            pivot[group], knee[group] = _bend(some, info, group)
    if alone and len(groups) == 1 and count > 1 and not knee.any():
        return None

    taming = Scaling(knee=knee, pivot=pivot) if knee.any() else Scaling()
    tamed = rows.aggregate(_tamed_info, taming) if knee.any() else info
    some = replace(some, rows=taming.apply(dense(some.rows)))
    scale, words = np.ones(count), [""] * count
    for group in groups:
        varying = [j for j in group if info.high[j] > info.low[j]]
        deviation = np.sqrt(tamed.variance[varying].mean()) if varying else 0.0
        # Standardised, a flag that 1% of the rows have would put them ten deviations out. At half
        # a step, it puts them no farther from the rest than if they were half of the rows.
        steps = [Values.of(some.rows[:, j], some.weights).step() for j in varying]
        steps = [s or tamed.high[j] - tamed.low[j] for s, j in zip(steps, varying, strict=True)]
        least = np.sqrt(np.mean(np.square(steps))) / 2 if varying else 0.0
        scale[group] = max(deviation, least) or 1.0
        said = _words(bool(knee[group[0]]), least > 1.2 * deviation, len(group) > 1)
        for j in group:
            words[j] = said if varying else "the same in every row, so it has no say"
    return Spreads(taming, tamed.mean[:count], scale, words)


def _bend(some: Block, info: RowInfo, group: list[int]) -> tuple[float, float]:
    """The pivot and the knee that the columns share; zeros if they have no long tail."""
    deviation = np.sqrt(info.variance[group].mean() + info.mean[group].var())
    cells = some.rows[:, group].astype(np.float64).ravel()
    values = Values.of(cells, np.repeat(some.weights, len(group)))
    if not deviation or not values.has_long_tail(deviation):
        return 0.0, 0.0
    # An image's empty background is no tail: its ink must have one too.
    if len(group) > 1 and not (ink := values.gaps(values.median)).has_long_tail(ink.deviation):
        return 0.0, 0.0
    return values.bend()


def _tamed_info(block: Block, taming: Scaling) -> RowInfo:
    return RowInfo.of(replace(block, rows=taming.apply(block.rows)), block.keys)


def _words(tamed: bool, rare: bool, shared: bool) -> str:
    scaled = "scaled so that its rare values are no outliers" if rare else "standardised"
    scaled = "scaled together, as one measurement" if shared else scaled
    return f"long tail drawn in, as by a logarithm, then {scaled}" if tamed else scaled
