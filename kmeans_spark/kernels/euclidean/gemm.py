"""Scores of a tile of dense rows against centres, in float32 with a bound on the error.

With rows z and centres c moved to a common origin and scaled, |z - c|^2 = |z|^2 + (|c|^2 - 2 z.c).
The bracket is an sgemm, computed six centres by one tile at a time in registers, with the search
for the best two fused in. Its float32 error is below g (|z|^2 + |c|^2), where g grows with the
width. Since |c|^2 <= 2 |z|^2 + 2 |z - c|^2, that is below g (3 |z|^2 + 2 |z - c|^2), so a far
centre does not loosen the bound for near ones.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import simd
from ..jit import Array, compiled, inlined
from ..simd import STEP, TILE, lanes, larger, load, multiply_add, smaller, splat, store, where_less

PANEL = 6  # centres multiplied at once
FAR = 2.0**110  # |z|^2 past which float32 may overflow
TINY = 2.0**-100  # covers underflow
# The rows of `Scratch.found`: |z|^2, the best two scores, the best one's place in the scan, and
# how far below the truth the best may be, beyond float32's rounding.
NORM, BEST, SECOND, PLACE, ERROR = range(5)


class Centres(NamedTuple):
    """Centres ready for scanning. `order`, `factors` and `norms` are by position in the scan."""

    exact: Array  # (k, d padded to STEP) float64
    bias: Array  # (k,) added to the squared distance; not negative
    origin: Array  # (d padded,)
    scale: float  # a power of two
    order: Array  # (k,) the centre at each position
    factors: Array  # (k padded to PANEL, d) float32: -2c
    norms: Array  # (k padded,) float32: |c|^2 + bias, infinite in the padding


class Scratch(NamedTuple):
    """One thread's working space."""

    square: Array  # (STEP, STEP) float32
    tile: Array  # (d padded, TILE) float32: the rows, transposed
    scores: Array  # (k padded, TILE) float32
    found: Array  # (5, TILE) float32


def prepare(
    centres: Array, bias: Array, order: Array, reach: float = 0.0
) -> tuple[Centres, Scratch]:
    """Lay centres out for scanning, at a scale that also holds distances up to `reach`."""
    k, d = centres.shape
    exact = simd.padded(centres)
    # A median stays among the rows when a few centres are far outliers.
    some = np.sort(exact[:: k // 16 + 1], axis=0)
    origin = some[len(some) // 2]
    rows = simd.round_up(k, PANEL)
    factors, norms = np.zeros((rows, d), np.float32), np.full(rows, np.inf, np.float32)
    layout = Centres(exact, bias, origin, 0.0, order, factors, norms)
    space = simd.aligned(len(origin) + rows + 5 + STEP * STEP // 16, TILE)
    tile, scores = space[: len(origin)], space[len(origin) : len(origin) + rows]
    found = space[len(origin) + rows :]
    scratch = Scratch(found[5:], tile, scores, found[:5])
    return layout._replace(scale=_to_float32(layout, max(reach, 1e-140))), scratch


@compiled
def _to_float32(centres: Centres, reach: float) -> float:
    """Fill in `factors` and `norms`, and return the scale that they have."""
    exact, bias, origin, _, order, factors, norms = centres
    k, d = len(exact), factors.shape[1]
    for c in range(k):
        reach = max(reach, np.sqrt(bias[c] + squared_distance(exact, c, origin, 0, len(origin))))
    # Near the top of float32's range, which leaves the most room for centres much nearer in.
    scale = 2.0 ** (40 - np.ceil(np.log2(reach)))
    for at in range(k):
        c = order[at]
        for j in range(d):
            factors[at, j] = -2.0 * scale * (exact[c, j] - origin[j])
        norms[at] = (bias[c] + squared_distance(exact, c, origin, 0, len(origin))) * scale * scale
    return float(scale)


@inlined
def squared_distance(rows: Array, i: int, exact: Array, c: int, stride: int) -> float:
    """From row `i` to padded centre `c`, by differences in float64: the definition of nearest."""
    d = rows.shape[1]
    sums = splat(0.0, STEP)
    for j in range(0, d, STEP):
        gap = simd.load_wide(rows, i * d + j, d - j) - load(exact, c * stride + j, STEP)
        sums = sums + gap * gap
    return simd.total(sums)


@inlined
def exact_cost(rows: Array, i: int, centres: Centres, c: int) -> float:
    return squared_distance(rows, i, centres.exact, c, len(centres.origin)) + centres.bias[c]


@inlined
def fill_tile(rows: Array, picked: Array, count: int, centres: Centres, scratch: Scratch) -> None:
    """Move, scale, round and transpose the first `count` picked rows."""
    d, wide = rows.shape[1], splat(centres.scale, STEP)
    scale = simd.like(rows, wide)
    scale = scale * (scale / scale)  # NaN if out of float32's range, which leaves all to float64
    for first in range(0, count, STEP):
        a, b = _starts(picked, first, count, d), _starts(picked, first + STEP // 2, count, d)
        starts = a + b
        for j in range(0, d, STEP):
            # Float32 rows stay so. What rounding takes from the origin is less than any row's
            # distance from it, and is subtracted afterwards.
            origin = load(centres.origin, j, STEP)
            near = simd.like(rows, origin)
            rest = simd.like(rows, (simd.widened(near) - origin) * wide)
            for r in range(STEP):
                values = simd.load_some(rows, starts[r] + j, d - j)
                store(scratch.square, r * STEP, multiply_add(values - near, scale, rest))
            simd.transpose(scratch.square, scratch.tile, j * TILE + first)
    even, odd = lanes(0), lanes(0)  # two sums, so that neither waits for the other
    for j in range(0, d, 2):
        x, y = load(scratch.tile, j * TILE, TILE), load(scratch.tile, (j + 1) * TILE, TILE)
        even, odd = multiply_add(x, x, even), multiply_add(y, y, odd)
    store(scratch.found, NORM * TILE, even + odd)


@inlined
def _starts(picked: Array, first: int, count: int, d: int) -> tuple[int, int, int, int]:
    """Where four picked rows begin. The last row stands in for any beyond it."""
    at, last = np.uint64(first), np.uint64(count - 1)
    return (
        picked[min(at, last)] * d,
        picked[min(at + np.uint64(1), last)] * d,
        picked[min(at + np.uint64(2), last)] * d,
        picked[min(at + np.uint64(3), last)] * d,
    )


@inlined
def fill_next(rows: Array, first: int, picked: Array, centres: Centres, scratch: Scratch) -> int:
    """`fill_tile` with consecutive rows; return how many there are."""
    count = min(TILE, len(rows) - first)
    for lane in range(count):
        picked[lane] = first + lane
    fill_tile(rows, picked, count, centres, scratch)
    return count


@inlined
def start_search(scratch: Scratch, error: Any) -> None:
    store(scratch.found, ERROR * TILE, error)
    store(scratch.found, BEST * TILE, lanes(np.inf))
    store(scratch.found, SECOND * TILE, lanes(np.inf))
    store(scratch.found, PLACE * TILE, lanes(0))


@inlined
def keep_panel(scratch: Scratch, at: int, scores: Any) -> None:
    """Store a panel's scores, and merge them into the best two."""
    found = scratch.found
    best, second = load(found, BEST * TILE, TILE), load(found, SECOND * TILE, TILE)
    place, first = load(found, PLACE * TILE, TILE), lanes(at)
    for c in range(PANEL):
        score = scores[c]
        store(scratch.scores, (at + c) * TILE, score)
        place = where_less(score, best, first + lanes(c), place)
        second = smaller(larger(score, best), second)
        best = smaller(score, best)
    store(found, BEST * TILE, best)
    store(found, SECOND * TILE, second)
    store(found, PLACE * TILE, place)


@inlined
def pool_panel(scratch: Scratch, at: int, scores: Any) -> None:
    """Keep only a panel's lowest score. The best panel is then known, but not the second centre."""
    found, lowest = scratch.found, scores[0]
    for c in range(1, PANEL):
        lowest = smaller(scores[c], lowest)
    store(scratch.scores, np.uint32(at) // np.uint32(PANEL) * TILE, lowest)
    best, place = load(found, BEST * TILE, TILE), load(found, PLACE * TILE, TILE)
    store(found, BEST * TILE, smaller(lowest, best))
    store(found, SECOND * TILE, lanes(-np.inf))
    store(found, PLACE * TILE, where_less(lowest, best, lanes(at), place))


@compiled
def multiply(factors: Array, norms: Array, count: int, scratch: Scratch) -> None:
    """Score the tile against the first `count` centres, rounded up to a panel."""
    start_search(scratch, lanes(0))
    for first in range(0, count, PANEL):
        at = np.uint32(first)  # Unsigned, so that no index is checked for wrapping.
        s0, s1, s2 = lanes(norms[at]), lanes(norms[at + 1]), lanes(norms[at + 2])
        s3, s4, s5 = lanes(norms[at + 3]), lanes(norms[at + 4]), lanes(norms[at + 5])
        for j in range(factors.shape[1]):
            z = load(scratch.tile, j * TILE, TILE)
            s0 = multiply_add(z, lanes(factors[at, j]), s0)
            s1 = multiply_add(z, lanes(factors[at + 1, j]), s1)
            s2 = multiply_add(z, lanes(factors[at + 2, j]), s2)
            s3 = multiply_add(z, lanes(factors[at + 3, j]), s3)
            s4 = multiply_add(z, lanes(factors[at + 4, j]), s4)
            s5 = multiply_add(z, lanes(factors[at + 5, j]), s5)
        keep_panel(scratch, first, (s0, s1, s2, s3, s4, s5))


@inlined
def relative_error(d: int) -> float:
    """The g of this module's bound, with room for evaluating the bound itself in float32."""
    return (d + 24) * 2.0**-23


@inlined
def at_least(scores: Any, norms: Any, d: int) -> Any:
    """A lower bound on the scaled distances behind a line of scores; 0 where they overflowed."""
    g = relative_error(d)
    squares = (scores + norms * lanes(1 - 3 * g) - lanes(TINY)) * lanes(1 - 2 * g)
    return where_less(norms, lanes(FAR), simd.root(larger(squares, lanes(0))), lanes(0))


@inlined
def at_most(scores: Any, norms: Any, d: int) -> Any:
    g = relative_error(d)
    squares = (scores + norms * lanes(1 + 3 * g) + lanes(TINY)) * lanes(1 + 4 * g)
    return where_less(norms, lanes(FAR), simd.root(squares), lanes(np.inf))


@inlined
def highest_score(cost: float, norm: float, d: int) -> float:
    """The highest score that a centre at this scaled cost can have: `at_least` in reverse."""
    g = relative_error(d)
    return cost / (1 - 2 * g) + (3 * g - 1) * norm + TINY if norm < FAR else np.inf
