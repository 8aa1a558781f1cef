"""Label dense rows, skipping the centres that the triangle inequality rules out.

Each row keeps an upper bound on the distance to its own centre and one lower bound on the distance
to all the others (Hamerly 2010). A centre that moved less than the gap between the two cannot have
taken the row. Centres are scanned in order of falling movement, so a row needs only a prefix of
them: none (Hamerly's case), all, or one of a few lengths between. Rows queue by that length, and
each full queue is one dense tile, so the skipped work costs the sgemm none of its speed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..jit import Array, compiled, frozen, inlined
from ..simd import TILE, prefetch, round_up
from .gemm import PANEL, Centres, exact_cost, prepare
from .int8 import NO_INT8, quantise
from .recheck import Bounds, Search, rounded_down, rounded_up, scan
from .sums import NO_SUMS, Sums, add_up

# A partial scan may use up only this share of a row's gap, which has to last for later passes.
_SPEND = 0.5
_EXACT_PRICE = 24  # one exact distance costs what the 8-bit filter saves on this many centres


class _Levels(NamedTuple):
    """A level is a prefix of the scan, with the queue of rows that need just that prefix."""

    drift: Array  # (k,) how far each centre moved
    length: Array  # centres scanned at each level: 0 first, k last
    rest: Array  # the largest drift among the centres not scanned
    queues: Array  # (levels, TILE) rows waiting for a scan
    waiting: Array  # how many


def nearest(
    rows: Array,
    centres: Array,
    bias: Array,
    bounds: Bounds,
    drift: Array,
    partial: bool = False,
    int8: bool = False,
    sums: Sums = NO_SUMS,
) -> int:
    """Update `bounds` in place for centres that moved by `drift`; return the pairs scanned.

    The cost of a centre is its squared distance plus its `bias`. A new centre's drift is infinite.
    Without `partial`, a row scans all centres or none. With `int8`, long scans use the 8-bit
    filter for as long as it rules out enough. Rows may be added to `sums` as they are labelled,
    while they are still in the cache.
    """
    k = len(centres)
    order = np.argsort(-drift, kind="stable")
    lengths = {0, k}
    if partial:
        # Whole panels, growing by half; and the exact ends of the new and the moved centres.
        steps = [int(PANEL * 1.5**i) for i in range(int(np.log(k / PANEL + 1) / np.log(1.5)))]
        steps += [int(np.isinf(drift).sum()), int(np.count_nonzero(drift))]
        lengths.update(min(k, round_up(step, PANEL)) for step in steps)
    length = np.array(sorted(lengths))
    queues, waiting = np.empty((len(length), TILE), np.int64), np.zeros(len(length), np.int64)
    rest = np.append(drift[order], 0.0)[length]
    levels = _Levels(drift, length, rest, queues, waiting)
    layout, scratch = prepare(centres, bias, order)
    rounded = quantise(layout.factors) if int8 else NO_INT8
    space = np.zeros((4, TILE), np.float32), np.zeros((3, TILE)), np.empty((k + 1, 2), np.uint64)
    search = Search(layout, rounded, np.argsort(order), bounds, scratch, *space)
    return _sweep(frozen(rows), search, levels, sums)


@compiled
def _sweep(rows: Array, search: Search, levels: _Levels, sums: Sums) -> int:
    centres, bounds = search.centres, search.bounds
    done, scanned = 0, 0
    credit = TILE * len(search.int8.steps)  # what the 8-bit filter has saved, less what it has cost
    while True:
        if len(levels.length) == 2:
            done, level = _queue_all_or_none(done, rows, bounds, levels)
        else:
            done, level = _queue_by_prefix(done, rows, centres, bounds, levels)
        if level == 0:  # No rows are left: flush the queues.
            while level < len(levels.length) and not levels.waiting[level]:
                level += 1
            if level == len(levels.length):
                return scanned
        count, length, picked = levels.waiting[level], levels.length[level], levels.queues[level]
        use_int8 = credit > 0 and length >= 2 * _EXACT_PRICE
        measured = scan(rows, picked, count, length, use_int8, search)
        credit += use_int8 * (count * length - _EXACT_PRICE * measured)
        scanned += count * length
        levels.waiting[level] = 0
        if len(sums.sizes) and len(levels.length) == 2:  # No earlier row is waiting.
            add_up(rows, bounds.labels, sums, done)


@inlined
def _queue_all_or_none(first: int, rows: Array, bounds: Bounds, levels: _Levels) -> tuple[int, int]:
    """Go on until a queue is full; return the next row and that level, or level 0 at the end."""
    labels, upper, lower = bounds
    k, farthest, count = np.uint32(len(levels.drift)), levels.rest[0], levels.waiting[1]
    for row in range(first, len(labels)):
        # No branch depends on the row: about half the rows pass, which cannot be predicted.
        i = np.uint64(row)
        label = np.uint32(labels[i])
        own, others = upper[i] + levels.drift[min(label, k - np.uint32(1))], lower[i] - farthest
        upper[i], lower[i] = rounded_up(own), rounded_down(others)
        levels.queues[1, np.uint64(count)] = row
        queued = not ((own < others) & (label < k))
        count += queued
        start = (row if queued else first) * rows.shape[1]  # Scattered rows are slow to fetch late.
        prefetch(rows, start)
        prefetch(rows, start + rows.shape[1] - 1)
        if count == TILE:
            levels.waiting[1] = count
            return row + 1, 1
    levels.waiting[1] = count
    return len(labels), 0


@inlined
def _queue_by_prefix(
    first: int, rows: Array, centres: Centres, bounds: Bounds, levels: _Levels
) -> tuple[int, int]:
    labels, upper, lower = bounds
    k, last = np.uint32(len(levels.drift)), len(levels.length) - 1
    for row in range(first, len(labels)):
        i = np.uint64(row)
        label, level = np.uint32(labels[i]), last
        if label < k:
            own, others = upper[i] + levels.drift[label], np.float64(lower[i])
            if not own < others - levels.rest[0] and 4 * levels.drift[label] > others - own:
                own = np.sqrt(exact_cost(rows, row, centres, int(label)))
            upper[i] = rounded_up(own)
            if own < others - levels.rest[0]:
                lower[i] = rounded_down(others - levels.rest[0])
                continue
            for shorter in range(1, last):
                level -= levels.rest[shorter] < _SPEND * (others - own)
            lower[i] = rounded_down(others - levels.rest[level])
        levels.queues[level, levels.waiting[level]] = row
        levels.waiting[level] += 1
        if levels.waiting[level] == TILE:
            return row + 1, level
    return len(labels), 0
