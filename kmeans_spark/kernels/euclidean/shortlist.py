"""Each row's few likeliest centres, from 8-bit products that are summed in 16 bits.

Rows and centres are rounded to whole numbers with a squared length below 2^15, so by Cauchy and
Schwarz their product fits in 16 bits, and partial sums may wrap. AVX2 then needs no widening, which
doubles its rate. The error is about 0.2% of the product of the lengths, at any width. The whole
numbers are exact, so every processor gives the same lists.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import simd
from ..jit import Array, compiled, inlined
from ..simd import dot_bytes, load, splat, store, where_less
from .codes import RUN, Codes, group

LANES = 16  # centres in a panel
MOST_LANES = 1024  # in which a row keeps scores
_ROWS = 6  # that meet a panel at once: with it, they fill AVX2's registers
_SPAN = RUN // 4  # words of a row that lie together in a tile
MAX_WIDTH = 8192  # Wider vectors of that length would be mostly zeros.
_ZERO = 64  # the unsigned byte for a centre's 0. With seven bits, two products cannot saturate.
_SQUARED_LENGTH = 2**15 - 1
_ID, _SLOPE, _BASE, _STEP = range(4)


class Panels(NamedTuple):
    """Centres, cell by cell. A row's score is slope * |row|^2 + base + step * product."""

    words: Array  # (panels, d / 4, LANES) int32: four unsigned bytes each
    terms: Array  # (panels, 4, LANES) float32: id, slope, base and step
    starts: Array  # (cells + 1,) each cell's first panel


def arrange(centres: Codes, cells: Array, count: int, slopes: Array, offsets: Array) -> Panels:
    """Lay centres out by their `cells`, to score slope * squared distance + offset."""
    members, firsts = group(cells, count)
    starts = np.append(0, np.cumsum(-(-np.diff(firsts) // LANES)))
    places = np.arange(len(members)) + (LANES * starts - firsts)[cells[members]]
    values, facts = _shorten(centres, _ZERO - 1)
    words = simd.aligned(starts[-1], values.shape[1] // 4 * LANES, np.int32)
    words = words.reshape(starts[-1], -1, LANES)
    panel, lane = np.divmod(places, LANES)
    values += _ZERO
    words[panel, :, lane] = values.view(np.int32)[members]
    terms = np.zeros((starts[-1], 4, LANES), np.float32)
    terms[:, _BASE] = np.inf
    each = [
        np.arange(len(cells)),
        slopes,
        slopes * facts[:, 1] + offsets,
        -2 * slopes * facts[:, 0],
    ]
    terms[panel, :, lane] = np.column_stack(each)[members]
    return Panels(words, terms, starts)


def shortlists(codes: Codes, levels: list[tuple[Panels, int]]) -> Array:
    """(n, length) ids, best first, and -1 where there are no more.

    A level is some panels and the length of its lists. The first has one cell, and each level's
    ids are the cells to scan in the next.
    """
    values, facts = _shorten(codes, 127)
    lists = np.zeros((len(values), 1), np.int32)
    for panels, length in levels:
        # A row keeps the best centre in each of these lanes, which takes no branch. Two good
        # centres seldom share one, and the best of all is never lost.
        lanes = min(simd.round_up(4 * length, LANES), LANES * len(panels.words), MOST_LANES)
        best = np.full((len(values), 2, lanes), np.inf, np.float32)
        visits, starts = group(lists.reshape(-1), len(panels.starts) - 1)
        _scan(values.view(np.int32), facts, panels, visits // lists.shape[1], starts, best)
        lists = np.full((len(values), length), -1, np.int32)
        _rank(best, lists)
    return lists


@compiled
def _shorten(codes: Codes, largest: int) -> tuple[Array, Array]:
    """Coarser values of a bounded length; and each row's step, squared length and sum."""
    values, facts = np.empty_like(codes.values), np.empty((len(codes.steps), 3), np.float32)
    width = values.shape[1]
    for i in range(len(values)):
        row, out, norm = codes.values[i], values[i], np.int32(0)
        for j in range(width):
            norm = np.int32(norm + np.int32(row[j]) * np.int32(row[j]))
        room = 0.98 * _SQUARED_LENGTH - width / 12  # Rounding adds a twelfth for each value.
        factor = np.float32(min(largest / 127, np.sqrt(room / max(norm, 1))))
        while True:
            squares, total = np.int32(0), np.int32(0)
            for j in range(width):
                value = np.int32(np.rint(np.float32(row[j]) * factor))
                out[j] = value
                squares, total = np.int32(squares + value * value), np.int32(total + value)
            if squares <= _SQUARED_LENGTH:
                break
            factor *= np.float32(0.95)
        step = codes.steps[i]
        facts[i, 0], facts[i, 1], facts[i, 2] = step / factor, step * step * norm, total
    return values, facts


@simd.vector_op()
def _unwrapped(builder: Any, sums: Any, excess: Any) -> Any:
    """`sums - excess`, given that this fits in 16 bits and that only those bits are right."""
    half = sums.type([16] * LANES)
    return builder.ashr(builder.shl(builder.sub(sums, excess), half), half)


@inlined
def _keep(sums: Any, i: int, facts: Array, terms: Array, panel: int, best: Array, at: int) -> None:
    excess = splat(np.int32(_ZERO * facts[i, 2]), LANES)
    product = simd.to_float(_unwrapped(simd.joined(sums), excess))
    first, lanes = 4 * LANES * panel, best.shape[2]
    score = load(terms, first + _SLOPE * LANES, LANES) * splat(facts[i, 1], LANES)
    score = score + load(terms, first + _BASE * LANES, LANES)
    score = score + load(terms, first + _STEP * LANES, LANES) * splat(facts[i, 0], LANES) * product
    at += 2 * lanes * i
    old, ids = load(best, at, LANES), load(best, at + lanes, LANES)
    store(best, at + lanes, where_less(score, old, load(terms, first + _ID * LANES, LANES), ids))
    store(best, at, simd.smaller(score, old))


@compiled
def _scan(
    rows: Array, facts: Array, panels: Panels, visitors: Array, starts: Array, best: Array
) -> None:
    """Score each cell's visitors. `best` is (n, 2, lanes): the lowest scores, and their ids."""
    words, terms, firsts = panels
    depth = words.shape[1]
    tile = np.empty(depth * _ROWS, np.int32)  # One address for six rows spares registers.
    for cell in range(len(starts) - 1):
        last = starts[cell + 1] - 1
        for first in range(starts[cell], last + 1, _ROWS):
            for r in range(_ROWS):
                at = visitors[min(first + r, last)] * depth
                for j in range(0, depth, _SPAN):
                    store(tile, j * _ROWS + r * _SPAN, load(rows, at + j, _SPAN))
            at = LANES * firsts[cell] % best.shape[2]
            for panel in range(firsts[cell], firsts[cell + 1]):
                s0 = s1 = s2 = s3 = s4 = s5 = splat(np.int32(0), LANES)
                for span in range(0, depth, _SPAN):
                    for j in range(_SPAN):
                        centres = load(words, (panel * depth + span + j) * LANES, LANES)
                        word = np.uint64(span * _ROWS + j)
                        s0 = dot_bytes(centres, splat(tile[word], LANES), s0)
                        s1 = dot_bytes(centres, splat(tile[word + np.uint64(1 * _SPAN)], LANES), s1)
                        s2 = dot_bytes(centres, splat(tile[word + np.uint64(2 * _SPAN)], LANES), s2)
                        s3 = dot_bytes(centres, splat(tile[word + np.uint64(3 * _SPAN)], LANES), s3)
                        s4 = dot_bytes(centres, splat(tile[word + np.uint64(4 * _SPAN)], LANES), s4)
                        s5 = dot_bytes(centres, splat(tile[word + np.uint64(5 * _SPAN)], LANES), s5)
                _keep(s0, visitors[first], facts, terms, panel, best, at)
                _keep(s1, visitors[min(first + 1, last)], facts, terms, panel, best, at)
                _keep(s2, visitors[min(first + 2, last)], facts, terms, panel, best, at)
                _keep(s3, visitors[min(first + 3, last)], facts, terms, panel, best, at)
                _keep(s4, visitors[min(first + 4, last)], facts, terms, panel, best, at)
                _keep(s5, visitors[min(first + 5, last)], facts, terms, panel, best, at)
                at = at + LANES if at + LANES < best.shape[2] else 0


@compiled
def _rank(best: Array, lists: Array) -> None:
    """List each row's ids by their scores. Counting the lower ones takes no branch."""
    lanes, length = best.shape[2], lists.shape[1]
    keys, ranks = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    bits, ranked = keys.view(np.int32), np.empty(lanes, np.int32)
    one, zero = splat(np.float32(1), LANES), splat(np.float32(0), LANES)
    least, most = splat(np.float32(1e-30), LANES), splat(np.float32(1e38), LANES)
    for i in range(len(lists)):
        for first in range(0, lanes, LANES):
            scores = load(best, 2 * lanes * i + first, LANES)
            store(keys, first, simd.smaller(simd.larger(scores, least), most))
        for lane in range(lanes):  # The lane in the last bits leaves no ties.
            bits[lane] = bits[lane] & -MOST_LANES | lane
        for first in range(0, lanes, LANES):
            own, even, odd = load(keys, first, LANES), zero, zero
            for other in range(0, lanes, 2):
                even = even + where_less(splat(keys[np.uint64(other)], LANES), own, one, zero)
                odd = odd + where_less(splat(keys[np.uint64(other + 1)], LANES), own, one, zero)
            store(ranks, first, even + odd)
        for lane in range(lanes):
            ranked[np.uint32(ranks[lane])] = lane
        for rank in range(min(length, lanes)):
            lane = ranked[rank]
            lists[i, rank] = best[i, 1, lane] if best[i, 0, lane] < np.inf else -1
