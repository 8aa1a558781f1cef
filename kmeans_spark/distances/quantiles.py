"""Exact weighted quantiles of distributed values, in passes of bounded size."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..kernels.jit import compact, frozen
from ..kernels.quantiles import WEIGHT, Searches, Windows, add_to_bins, narrow
from ..rows import Array, Block, Rows, slices

# Gives a block's values in pieces, as (rows, weights, labels).
Source = Callable[[Block], Iterable[tuple[Array, Array, Array]]]

ROUNDING = 1e-12  # of a total weight
PASS_BINS = 1 << 20  # of 24 bytes each
# Bins of equal width narrow slowly on values of many magnitudes, so later rounds bin by rank.
_EVEN_ROUNDS = 3


def select(
    rows: Rows, source: Source, k: int, searches: Searches, size: int, by_rank: bool = False
) -> None:
    """Finish the searches, starting with `size` bins each. A pass shrinks each to one bin."""
    for round_ in itertools.count():
        pending = np.flatnonzero(~searches.done)
        if not len(pending):
            return
        if round_:  # Few searches are left, so they can have more bins at the same price.
            size = max(size, min(8 * size, 1 << 16, PASS_BINS // 8 // len(pending)))
        size = max(8, min(size, PASS_BINS // len(pending)))
        for part in slices(len(pending), PASS_BINS // size):
            which = pending[part]
            starts = np.searchsorted(searches.cluster[which], np.arange(k + 1))
            bounds = (searches.column, searches.sign, searches.low, searches.high)
            windows = Windows(starts, *(each[which] for each in bounds))
            shared = (source, windows, size, by_rank or round_ >= _EVEN_ROUNDS)
            narrow(searches, which, rows.aggregate(_bins, shared, _merged, 24 * size * len(which)))


def _bins(block: Block, shared: tuple[Source, Windows, int, bool]) -> Array:
    source, windows, size, by_rank = shared
    bins = np.full((len(windows.low), size, 3), -np.inf)
    bins[..., WEIGHT] = 0
    windows = Windows(*map(frozen, windows))
    for values, weights, labels in source(block):
        add_to_bins(frozen(values), compact(weights), frozen(labels), windows, by_rank, bins)
    return bins


def _merged(left: Array, right: Array) -> Array:
    bins = np.maximum(left, right)
    np.add(left[..., WEIGHT], right[..., WEIGHT], out=bins[..., WEIGHT])
    return bins


def searches_of(count: int, **given: Any) -> Searches:
    """`count` searches, from arrays or from numbers that they share."""
    kinds = {"cluster": np.int64, "column": np.int64, "done": np.bool_}
    fields = [(given.get(name, 0), kinds.get(name, np.float64)) for name in Searches._fields]
    return Searches(*(np.full(count, value, kind) for value, kind in fields))
