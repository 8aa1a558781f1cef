"""Weighted order statistics by narrowing histograms: any number of rows, in bounded space."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .jit import Array, compiled, inlined

WEIGHT, HIGHEST, NEGATED_LOWEST = range(3)  # what a bin holds


class Windows(NamedTuple):
    """For each search, the values it looks at: sign * row[column], between low and high."""

    starts: Array  # cluster c has the searches from starts[c] to starts[c + 1]
    column: Array
    sign: Array
    low: Array
    high: Array


@inlined
def _rank(value: float) -> Any:
    """Half the position among all float64 numbers, so that differences cannot overflow."""
    half = np.float64(abs(value)).view(np.int64) >> 1
    return half if value > 0 else -half


@compiled
def add_to_bins(
    rows: Array, weights: Array, labels: Array, windows: Windows, by_rank: bool, bins: Array
) -> None:
    """Bins are equally wide, or with `by_rank` hold equally many floating-point numbers."""
    starts, column, sign, low, high = windows
    size = bins.shape[1]
    for i in range(len(rows)):
        weight = weights[min(i, len(weights) - 1)]
        if not weight > 0:
            continue
        for at in range(np.uint64(starts[labels[i]]), np.uint64(starts[labels[i] + 1])):
            value = sign[at] * rows[i, np.uint64(column[at])]
            if min(value - low[at], high[at] - value) >= 0:
                if value == high[at]:
                    share = 1.0
                elif by_rank:
                    first = _rank(low[at])
                    share = (_rank(value) - first) / (_rank(high[at]) - first + 1)
                else:
                    share = (value - low[at]) / (high[at] - low[at])
                place = np.uint64(min(int(share * size), size - 1))
                bins[at, place, WEIGHT] += weight
                bins[at, place, HIGHEST] = max(bins[at, place, HIGHEST], value)
                bins[at, place, NEGATED_LOWEST] = max(bins[at, place, NEGATED_LOWEST], -value)


class Searches(NamedTuple):
    """Each looks for the lowest value past a given weight. They are narrowed in place."""

    cluster: Array  # in rising order
    column: Array
    sign: Array
    low: Array  # no value lies between `passed` and this; the answer, once done
    high: Array  # may be a guess
    limit: Array  # the answer is certainly not above this
    skip: Array  # the weight still to pass
    slack: Array  # rounding in that weight
    passed: Array  # the highest value passed
    tied: Array  # once done with more than the slack to skip: the weight of the answer
    done: Array


@compiled
def narrow(searches: Searches, which: Array, bins: Array) -> None:
    """Move each of the chosen searches into the bin where its weight is reached."""
    for at in range(len(which)):
        s, line, chosen = which[at], bins[at], -1
        final = -1  # Rounding must not carry a search past the last value that it can have.
        if searches.high[s] >= searches.limit[s]:
            for place in range(len(line)):
                final = place if line[place, WEIGHT] > 0 else final
        for place in range(len(line)):
            weight = line[place, WEIGHT]
            if weight > 0:
                if weight > searches.skip[s] + searches.slack[s] or place == final:
                    chosen = place
                    break
                searches.skip[s] -= weight
                searches.passed[s] = line[place, HIGHEST]
        if chosen >= 0:
            searches.low[s] = -line[chosen, NEGATED_LOWEST]
            searches.high[s] = searches.limit[s] = line[chosen, HIGHEST]
            searches.tied[s] = line[chosen, WEIGHT]
            alone = searches.low[s] == searches.high[s]
            searches.done[s] = alone or searches.skip[s] <= searches.slack[s]
        elif searches.high[s] < searches.limit[s]:
            searches.low[s] = np.nextafter(searches.high[s], np.inf)
            searches.high[s] = searches.limit[s]
        else:
            searches.low[s], searches.done[s] = searches.passed[s], True
